// SPDX-License-Identifier: MIT
/* Records written out word by word, so that the decoder is not only held against the encoder. */
#include <errno.h>

#include <perfring/record.h>

#include "harness/harness.h"

#define PAIR(first, second) ((uint64_t)(second) << 32 | (first))

static struct perfring_layout *layout;
static struct perfring_record record;
static struct perfring_detail detail;

/* The first word is left for the header. */
static int decode(const struct perfring_attr *attr, uint32_t type, uint64_t *words, size_t size)
{
	const struct perf_event_header header = { type, PERF_RECORD_MISC_USER, (uint16_t)size };

	memcpy(words, &header, sizeof(header));
	perfring_layout_free(layout);
	ASSERT_OK(perfring_layout_new(&layout, attr, &detail, &test_error));

	const int ret = perfring_record_decode(&record, layout, (const void *)words, &test_error);

	if (ret == 0)
		perfring_record_detail(&record, &detail);
	return ret;
}

#define DECODE(attr, type, words) decode(attr, type, words, sizeof(words))

TEST(a_sample_with_every_field)
{
	const struct perfring_attr attr = {
		.sample_type =
			(PERFRING_SAMPLE_WEIGHT_STRUCT * 2 - 1) & ~(uint64_t)PERF_SAMPLE_WEIGHT,
		.read_format = PERFRING_FORMAT_LOST * 2 - 1,
		.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | PERFRING_SAMPLE_BRANCH_COUNTERS,
		.sample_regs_user = 1 << 7 | 1 << 8,
		.sample_regs_intr = 1,
	};
	/* clang-format off */
	uint64_t words[] = {
		0, 10, 11, PAIR(12, 13), 14, 15, 10, 16, PAIR(17, 0), 18,
		2, 20, 21, 22, 23, 24, 25, 26, 27,	/* a group of two */
		2, 30, 31,				/* callchain */
		PAIR(4, 40),				/* raw */
		1, 50, 51, 52, 53, 54,			/* branches: index, entry, counter */
		2, 60, 61,				/* user registers */
		16, 70, 71, 8,				/* stack */
		PAIR(80, 82 << 16 | 81), 83, 84,
		2, 90,					/* interrupt registers */
		91, 92, 93, 94,
		8, 95,					/* AUX */
	};
	/* clang-format on */
	uint64_t ip = 0;

	ASSERT_OK(DECODE(&attr, PERF_RECORD_SAMPLE, words));
	ck_assert_ptr_eq(record.context, &detail);
	ck_assert(record.id == 10 && record.sample.ip == 11 && record.pid == 12 &&
		  record.tid == 13);
	ck_assert(record.time == 14 && detail.addr == 15 && record.stream_id == 16);
	ck_assert(record.cpu == 17 && record.sample.period == 18);

	const struct perfring_value second = perfring_values_get(&detail.values, 1);

	ck_assert(second.time_enabled == 20 && second.time_running == 21);
	ck_assert(second.value == 25 && second.id == 26 && second.lost == 27);
	ck_assert(record.sample.callchain.count == 2 && record.sample.callchain.entries[1] == 31);
	ck_assert(detail.raw.size == 4 && *(const uint32_t *)detail.raw.data == 40);
	ck_assert(detail.branches.hw_idx == 50 && detail.branches.entries[0].to == 52);
	ck_assert(detail.branches.counters[0] == 54);
	ck_assert(perfring_regs_get(&detail.regs_user, 8, &ip) && ip == 61);
	ck_assert(!perfring_regs_get(&detail.regs_user, 6, &ip));
	ck_assert(detail.stack_user.size == 8 && detail.stack_user_room == 16);
	ck_assert(detail.weight == 80 && detail.weight2 == 81 && detail.weight3 == 82);
	ck_assert(detail.data_src == 83 && detail.transaction == 84 &&
		  detail.regs_intr.values[0] == 90);
	ck_assert(detail.phys_addr == 91 && detail.cgroup == 92);
	ck_assert(detail.data_page_size == 93 && detail.code_page_size == 94);
	ck_assert(detail.aux.size == 8 && *(const uint64_t *)detail.aux.data == 95);
}

TEST(a_branch_stack_may_lack_its_index_or_counters)
{
	const struct perfring_attr attr = {
		.sample_type = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_DATA_SRC,
		.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | PERFRING_SAMPLE_BRANCH_COUNTERS,
	};
	uint64_t no_branches[] = { 0, 0, 77 }, no_counters[] = { 0, 1, 5, 1, 2, 3, 78 };

	ASSERT_OK(DECODE(&attr, PERF_RECORD_SAMPLE, no_branches));
	ck_assert_uint_eq(detail.data_src, 77);
	ASSERT_OK(DECODE(&attr, PERF_RECORD_SAMPLE, no_counters));
	ck_assert(detail.branches.hw_idx == 5 && !detail.branches.counters &&
		  detail.data_src == 78);
}

TEST(an_oversized_read_has_its_trailer_after_the_values)
{
	const struct perfring_attr attr = {
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
		.sample_id_all = 1,
	};
	uint64_t words[] = { 0, PAIR(5, 6), 1, 1000, 9, 12345, 9, 0xdead, 0xdead };

	ASSERT_OK(DECODE(&attr, PERF_RECORD_READ, words));
	ck_assert(record.time == 12345 && record.id == 9 && record.read.tid == 6);
	ck_assert_uint_eq(perfring_values_get(&record.read.values, 0).value, 1000);
}

TEST(malformed_records_name_their_fault)
{
	struct perfring_attr attr = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	uint64_t huge_chain[] = { 0, UINT64_C(1) << 61, 1 }, endless[] = { 0, 1, UINT64_MAX };
	uint64_t long_dump[] = { 0, 8, 0, 16 }, vector_regs[] = { 0, 6, 0 };

	ASSERT_FAILS(DECODE(&attr, PERF_RECORD_SAMPLE, huge_chain), EBADMSG, "too short");
	ASSERT_FAILS(DECODE(&attr, PERF_RECORD_COMM, endless), EBADMSG, "string with no end");
	ASSERT_FAILS(decode(&attr, PERF_RECORD_COMM, endless, 0), EBADMSG, "too short");
	attr.sample_type = PERF_SAMPLE_STACK_USER;
	ASSERT_FAILS(DECODE(&attr, PERF_RECORD_SAMPLE, long_dump), EBADMSG, "longer than its room");
	attr.sample_type = PERF_SAMPLE_REGS_USER;
	ASSERT_FAILS(DECODE(&attr, PERF_RECORD_SAMPLE, vector_regs), EBADMSG, "newer");
	attr.sample_type = UINT64_C(1) << 40;
	perfring_layout_free(layout);
	ASSERT_FAILS(perfring_layout_new(&layout, &attr, NULL, &test_error), EOPNOTSUPP, "bit 40");
}

TEST(an_unknown_type_is_handed_over_raw)
{
	const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1 };
	uint64_t words[] = { 0, 1, 2, 99 };

	ASSERT_OK(DECODE(&attr, 40, words));
	ck_assert(record.type == 40 && record.size == 32 && record.time == 99);
	ck_assert_ptr_eq(record.header, words);
	ck_assert_ptr_null(perfring_record_type_name(40));
}

TEST(a_walk_gives_each_frame_its_mode_at_any_depth)
{
	static const struct {
		uint64_t marker;
		enum perfring_mode mode;
	} parts[] = {
		{ PERF_CONTEXT_HV, PERFRING_MODE_HYPERVISOR },
		{ PERF_CONTEXT_GUEST_KERNEL, PERFRING_MODE_GUEST_KERNEL },
		{ PERF_CONTEXT_GUEST_USER, PERFRING_MODE_GUEST_USER },
		{ PERF_CONTEXT_KERNEL, PERFRING_MODE_KERNEL },
		{ PERF_CONTEXT_USER, PERFRING_MODE_USER },
	};
	enum {
		EACH = 1500,
		ENTRIES = PFR_COUNT(parts) * (EACH + 1) + 2
	};
	const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_CALLCHAIN };
	static uint64_t words[2 + ENTRIES] = { 0, ENTRIES };
	uint64_t *next = words + 2;
	size_t frames = 0;

	for (size_t i = 0; i < PFR_COUNT(parts) * EACH; i++) {
		if (i % EACH == 0)
			*next++ = parts[i / EACH].marker;
		*next++ = 0x1000 + i;
	}
	*next++ = PERFRING_CONTEXT_USER_DEFERRED;
	*next = 42;
	ASSERT_OK(DECODE(&attr, PERF_RECORD_SAMPLE, words));

	struct perfring_walk walk = perfring_walk_begin(&record);

	for (; perfring_walk_next(&walk); frames++)
		ASSERT_QUIETLY(walk.address == 0x1000 + frames &&
			       walk.mode == parts[frames / EACH].mode);
	ck_assert_uint_eq(frames, PFR_COUNT(parts) * EACH);
	ck_assert_uint_eq(walk.cookie, 42);
}

TEST(the_other_byte_order_has_its_bit_fields_mirrored)
{
	const struct perfring_attr attr = { .sample_type =
						    PERF_SAMPLE_TID | PERF_SAMPLE_BRANCH_STACK };
	/* As a big-endian machine writes it: a mispredicted branch of 0x1234 cycles. */
	/* clang-format off */
	_Alignas(8) unsigned char bytes[] = {
		0, 0, 0, 9, 0, 2, 0, 48,	0, 0, 1, 0, 0, 0, 1, 1,
		0, 0, 0, 0, 0, 0, 0, 1,		0, 0, 0, 0, 0, 0, 0, 5,
		0, 0, 0, 0, 0, 0, 0, 6,		0x81, 0x23, 0x40, 0, 0, 0, 0, 0,
	};
	/* clang-format on */
	struct perf_branch_entry branch;

	ASSERT_OK(perfring_record_swap((void *)bytes, &attr, PERFRING_SWAP_TO_NATIVE, &test_error));
	ASSERT_OK(decode(&attr, PERF_RECORD_SAMPLE, (void *)bytes, sizeof(bytes)));
	memcpy(&branch, detail.branches.entries, sizeof(branch));
	ck_assert(record.pid == 256 && record.tid == 257 && branch.from == 5 && branch.to == 6);
	ck_assert(branch.mispred && !branch.predicted && branch.cycles == 0x1234);
}

TEST(a_raw_attr_goes_in_and_comes_back)
{
	const struct perf_event_attr raw = {
		.size = sizeof(raw),
		.config = 7,
		.exclude_kernel = 1,
		.precise_ip = 2,
		.use_clockid = 1,
		.text_poke = 1,
		.clockid = 4,
		.aux_sample_size = 8,
	};
	struct perf_event_attr back;
	struct perfring_attr attr;
	unsigned char future[300] = { [200] = 1 };

	ASSERT_OK(perfring_attr_from_raw(&attr, &raw, sizeof(raw), &test_error));
	ck_assert(attr.exclude_kernel && attr.precise_ip == 2 && attr.use_clockid &&
		  attr.text_poke);
	ck_assert(!attr.exclude_user && !attr.build_id);
	ASSERT_OK(perfring_attr_to_raw(&attr, &back, sizeof(back), &test_error));
	ck_assert_mem_eq(&back, &raw, sizeof(raw));
	ASSERT_FAILS(perfring_attr_to_raw(&attr, &back, PERF_ATTR_SIZE_VER0, &test_error), E2BIG,
		     "do not hold");
	ASSERT_OK(perfring_attr_from_raw(&attr, future, sizeof(future), &test_error));
	future[299] = 1;
	ASSERT_FAILS(perfring_attr_from_raw(&attr, future, sizeof(future), &test_error), E2BIG,
		     "past byte 256");
}
