// SPDX-License-Identifier: MIT
/* Converting between struct perfring_attr and the kernel's struct perf_event_attr of any size. */
#include <assert.h>
#include <string.h>

#include "base/error.h"
#include "base/options.h"
#include "record/layout.h"

#define SAME_PLACE(member)                                                                         \
	static_assert(offsetof(struct perfring_attr, member) ==                                    \
			      offsetof(struct perf_event_attr, member),                            \
		      #member " is where the kernel has it")

SAME_PLACE(config);
SAME_PLACE(sample_period);
SAME_PLACE(sample_type);
SAME_PLACE(read_format);
SAME_PLACE(wakeup_events);
SAME_PLACE(bp_type);
SAME_PLACE(config1);
SAME_PLACE(config2);
SAME_PLACE(branch_sample_type);
SAME_PLACE(sample_regs_user);
SAME_PLACE(sample_stack_user);
SAME_PLACE(clockid);
SAME_PLACE(sample_regs_intr);
SAME_PLACE(aux_watermark);
SAME_PLACE(sample_max_stack);
SAME_PLACE(aux_sample_size);
#ifdef PERF_ATTR_SIZE_VER7
SAME_PLACE(sig_data);
static_assert(PERFRING_SAMPLE_DATA_PAGE_SIZE == PERF_SAMPLE_DATA_PAGE_SIZE &&
		      PERFRING_SAMPLE_CODE_PAGE_SIZE == PERF_SAMPLE_CODE_PAGE_SIZE &&
		      PERFRING_SAMPLE_WEIGHT_STRUCT == PERF_SAMPLE_WEIGHT_STRUCT,
	      "the constants of Linux 5.13");
#endif
#ifdef PERF_ATTR_SIZE_VER8
SAME_PLACE(config3);
static_assert(PERFRING_FORMAT_LOST == PERF_FORMAT_LOST &&
		      PERFRING_RECORD_AUX_OUTPUT_HW_ID == PERF_RECORD_AUX_OUTPUT_HW_ID &&
		      PERFRING_SAMPLE_BRANCH_PRIV_SAVE == PERF_SAMPLE_BRANCH_PRIV_SAVE,
	      "the constants of Linux 6.3");
#endif
#ifdef PERF_ATTR_SIZE_VER9
SAME_PLACE(config4);
static_assert(PERFRING_SAMPLE_BRANCH_COUNTERS == PERF_SAMPLE_BRANCH_COUNTERS &&
		      PERFRING_RECORD_CALLCHAIN_DEFERRED == PERF_RECORD_CALLCHAIN_DEFERRED &&
		      PERFRING_CONTEXT_USER_DEFERRED == PERF_CONTEXT_USER_DEFERRED,
	      "the constants of Linux 6.19");
#endif
static_assert(offsetof(struct perfring_attr, future_fields) == PERFRING_ATTR_RAW_SIZE,
	      "every field up to config4 has a name");
static_assert(PFR_ATTR_KERNEL_SIZE == 256, "the kernel's part has room to grow");

int perfring_attr_from_raw(struct perfring_attr *attr, const void *raw, size_t size,
			   struct perfring_error *error)
{
	const size_t kept = PFR_MIN(size, PFR_ATTR_KERNEL_SIZE);

	if (size < PERF_ATTR_SIZE_VER0)
		return PFR_FAIL(error, EINVAL, "an attr has at least %d bytes, not %zu",
				PERF_ATTR_SIZE_VER0, size);
	if (!pfr_all_zero((const char *)raw + kept, size - kept))
		return PFR_FAIL(error, E2BIG, "the attr sets a field past byte %zu", kept);
	memset(attr, 0, sizeof(*attr));
	memcpy(attr, raw, kept);
	return 0;
}

int perfring_attr_to_raw(const struct perfring_attr *attr, void *raw, size_t size,
			 struct perfring_error *error)
{
	const size_t kept = PFR_MIN(size, PFR_ATTR_KERNEL_SIZE);
	const uint32_t stated = (uint32_t)size;

	if (size < PERF_ATTR_SIZE_VER0 ||
	    !pfr_all_zero((const char *)attr + kept, PFR_ATTR_KERNEL_SIZE - kept))
		return PFR_FAIL(error, E2BIG, "the attr sets a field that %zu bytes do not hold",
				size);
	memset(raw, 0, size);
	memcpy(raw, attr, kept);
	memcpy((char *)raw + offsetof(struct perfring_attr, size), &stated, sizeof(stated));
	return 0;
}
