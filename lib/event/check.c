// SPDX-License-Identifier: MIT
/* Attrs that the kernel would refuse without a reason, or accept and do nothing with. */
#include "event/check.h"

#include <string.h>

#include "base/error.h"

/* A sample has its fields in the order of their bits, except that IDENTIFIER comes first. */
#define FIELDS_AFTER_STACK                                                                         \
	(~(uint64_t)(2 * PERF_SAMPLE_STACK_USER - 1) & ~(uint64_t)PERF_SAMPLE_IDENTIFIER)
#define IS_TERMINATED(member) (memchr(member, '\0', sizeof(member)) != NULL)

const char *pfr_attr_name(const struct perfring_attr *attr)
{
	return attr->name[0] && IS_TERMINATED(attr->name) ? attr->name : "the event";
}

bool pfr_attr_is_kernel_only(const struct perfring_attr *attr)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return strncmp(attr->name, "sched:", 6) == 0;
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
		attr->config == PERFRING_COUNT_SW_CGROUP_SWITCHES);
}

static const char *breakpoint_mistake(const struct perfring_attr *attr)
{
	if (attr->bp_type == HW_BREAKPOINT_X)
		return NULL;
	if (attr->bp_type == 0 || attr->bp_type > HW_BREAKPOINT_RW)
		return "a breakpoint watches reads, writes or both, or else execution alone";
	if (attr->bp_len == 0)
		return "a breakpoint needs a length: 1, 2, 4 or 8 bytes";
	return NULL;
}

static const char *sample_mistake(const struct perfring_attr *attr)
{
	const uint64_t fields = attr->sample_type;

	if (attr->freq && attr->sample_freq == 0)
		return "a frequency of 0 takes no samples";
	if (!attr->freq && attr->sample_period >> 63)
		return "the period must be below 2^63";
	if ((fields & PERF_SAMPLE_REGS_USER) && !attr->sample_regs_user)
		return "PERF_SAMPLE_REGS_USER needs registers in sample_regs_user";
	if ((fields & PERF_SAMPLE_REGS_INTR) && !attr->sample_regs_intr)
		return "PERF_SAMPLE_REGS_INTR needs registers in sample_regs_intr";
	if ((fields & PERF_SAMPLE_STACK_USER) &&
	    (attr->sample_stack_user % 8 || attr->sample_stack_user > PERFRING_RECORD_SIZE_MAX))
		return "sample_stack_user must be a multiple of 8, and at most 65528";
	/* The kernel trims a dump to fill the record, and then adds these past its 16-bit size. */
	if ((fields & PERF_SAMPLE_STACK_USER) && (fields & FIELDS_AFTER_STACK) &&
	    attr->sample_stack_user > PERFRING_STACK_DUMP_SIZE)
		return "sample_stack_user must be at most 61440 to leave room for the later fields";
	if ((fields & PERF_SAMPLE_BRANCH_STACK) &&
	    !(attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		return "PERF_SAMPLE_BRANCH_STACK needs a kind of branch in branch_sample_type";
	if ((fields & PERF_SAMPLE_WEIGHT) && (fields & PERFRING_SAMPLE_WEIGHT_STRUCT))
		return "a sample has WEIGHT or WEIGHT_STRUCT, not both";
	if (attr->inherit && (fields & PERF_SAMPLE_READ) && !(fields & PERF_SAMPLE_TID))
		return "PERF_SAMPLE_READ with inherit needs PERF_SAMPLE_TID";
	return NULL;
}

static const char *find_mistake(const struct perfring_attr *attr)
{
	if (!IS_TERMINATED(attr->name) || !IS_TERMINATED(attr->probe) ||
	    !IS_TERMINATED(attr->filter) || !IS_TERMINATED(attr->cpus))
		return "a string in the attr has no end; start it with perfring_attr_init";
	if (attr->exclude_kernel && pfr_attr_is_kernel_only(attr))
		return "it happens only in the kernel, so with exclude_kernel (:u) it stays at 0";
	if (attr->exclude_host && attr->exclude_guest)
		return "exclude_host with exclude_guest leaves nothing to count";
	if (attr->inherit_thread && !attr->inherit)
		return "inherit_thread needs inherit";
	if (attr->remove_on_exec && attr->enable_on_exec)
		return "remove_on_exec, which sigtrap needs, rules out enable_on_exec";
	if (attr->sigtrap && !attr->remove_on_exec)
		return "sigtrap needs remove_on_exec";
	if (attr->sigtrap && !attr->sample_period)
		return "sigtrap needs a period";
	if (attr->joins_group && (attr->pinned || attr->exclusive))
		return "only the first event of a group can be pinned or exclusive";

	const char *reason = attr->type == PERF_TYPE_BREAKPOINT ? breakpoint_mistake(attr) : NULL;

	return reason ? reason : sample_mistake(attr);
}

int perfring_attr_check(const struct perfring_attr *attr, struct perfring_error *error)
{
	const char *reason = find_mistake(attr);

	if (reason)
		return PFR_FAIL(error, EINVAL, "%s cannot work: %s", pfr_attr_name(attr), reason);
	return 0;
}
