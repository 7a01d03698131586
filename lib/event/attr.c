// SPDX-License-Identifier: MIT
/* The builders that need no other library. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/host.h"
#include "event/generic.h"
#include "tracepoint/tracefs.h"

static bool is_bpf_output(const struct perfring_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;
}

void perfring_attr_init(struct perfring_attr *attr, uint32_t type, uint64_t config)
{
	memset(attr, 0, sizeof(*attr));
	attr->type = type;
	attr->config = config;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			    PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->read_format =
		PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
	attr->sample_id_all = 1;
	/* As perf does. Most other PMUs refuse every exclusion. */
	attr->exclude_guest = type < PERF_TYPE_MAX;
	perfring_attr_set_clock(attr, CLOCK_MONOTONIC);
	if (type == PERF_TYPE_TRACEPOINT || is_bpf_output(attr)) {
		attr->sample_type |= PERF_SAMPLE_RAW;
		perfring_attr_set_period(attr, 1);
	}
	if (type == PERF_TYPE_BREAKPOINT) {
		attr->sample_type |= PERF_SAMPLE_ADDR;
		perfring_attr_set_period(attr, 1);
	}
	pfr_generic_name(attr->name, sizeof(attr->name), type, config);
}

void perfring_attr_init_cache(struct perfring_attr *attr, enum perf_hw_cache_id cache,
			      enum perf_hw_cache_op_id operation,
			      enum perf_hw_cache_op_result_id result)
{
	perfring_attr_init(attr, PERF_TYPE_HW_CACHE, pfr_cache_config(cache, operation, result));
}

void perfring_attr_init_raw(struct perfring_attr *attr, uint64_t config, uint64_t config1,
			    uint64_t config2)
{
	perfring_attr_init(attr, PERF_TYPE_RAW, config);
	attr->config1 = config1;
	attr->config2 = config2;
}

void perfring_attr_init_breakpoint(struct perfring_attr *attr, uint64_t address, uint64_t length,
				   uint32_t access)
{
	perfring_attr_init(attr, PERF_TYPE_BREAKPOINT, 0);
	attr->bp_addr = address;
	attr->bp_len = length;
	attr->bp_type = access;
	snprintf(attr->name, sizeof(attr->name), "mem:0x%" PRIx64 "/%" PRIu64 ":%s%s%s", address,
		 length, access & HW_BREAKPOINT_R ? "r" : "", access & HW_BREAKPOINT_W ? "w" : "",
		 access & HW_BREAKPOINT_X ? "x" : "");
}

int perfring_attr_init_tracepoint(struct perfring_attr *attr, const char *name,
				  struct perfring_error *error)
{
	struct pfr_tracefs_entry entry;
	const int events = pfr_tracefs_open(error);

	if (events < 0)
		return events;

	const int ret = pfr_tracefs_find(events, name, &entry, error);

	pfr_close(events);
	if (ret < 0)
		return ret;
	perfring_attr_init(attr, PERF_TYPE_TRACEPOINT, entry.id);
	snprintf(attr->name, sizeof(attr->name), "%s:%s", entry.system, entry.name);
	return 0;
}

/* The two clocks run on timers, and so sample as hardware events do. */
static bool is_counted_in_software(const struct perfring_attr *attr)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config > PERF_COUNT_SW_TASK_CLOCK;
	return attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT ||
	       attr->probe[0];
}

void perfring_attr_set_period(struct perfring_attr *attr, uint64_t period)
{
	attr->freq = 0;
	attr->sample_period = period;
	/*
	 * With the PERIOD field the kernel samples every software hit, whatever the period. Without
	 * it, a period of 1 makes a sample for each nanosecond of a sched_stat hit.
	 */
	if (period > 1 && is_counted_in_software(attr))
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	else
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

void perfring_attr_set_frequency(struct perfring_attr *attr, uint64_t hertz)
{
	attr->freq = 1;
	attr->sample_freq = hertz;
	attr->sample_type |= PERF_SAMPLE_PERIOD;
}

void perfring_attr_set_precise(struct perfring_attr *attr, int level)
{
	attr->best_precise = level < 0;
	attr->precise_ip = attr->best_precise ? 0 : (unsigned int)PFR_MIN(level, 3) & 3U;
}

void perfring_attr_set_clock(struct perfring_attr *attr, int clock)
{
	attr->use_clockid = clock != PERFRING_CLOCK_PERF;
	attr->clockid = attr->use_clockid ? clock : 0;
}

int perfring_attr_set_filter(struct perfring_attr *attr, const char *filter,
			     struct perfring_error *error)
{
	if (strlen(filter) >= sizeof(attr->filter))
		return PFR_FAIL(error, E2BIG,
				"an attr's filter has at most %zu bytes; give a longer one to "
				"perfring_event_set_filter",
				sizeof(attr->filter) - 1);
	strncpy(attr->filter, filter, sizeof(attr->filter));
	return 0;
}

void perfring_attr_set_sigtrap(struct perfring_attr *attr, uint64_t data)
{
	attr->sigtrap = 1;
	attr->remove_on_exec = 1;
	attr->sig_data = data;
}

void perfring_attr_add_side_band(struct perfring_attr *attr)
{
	attr->task = 1;
	attr->comm = 1;
	attr->comm_exec = 1;
	attr->mmap = 1;
	attr->mmap2 = 1;
	attr->ksymbol = 1;
}

void perfring_attr_sample_branches(struct perfring_attr *attr, uint64_t kinds)
{
	const uint64_t levels = kinds & PERF_SAMPLE_BRANCH_PLM_ALL;

	if (kinds == levels)
		kinds |= PERF_SAMPLE_BRANCH_ANY;
	/* The kernel would add the hypervisor's branches, which need as much privilege as its own.
	 */
	if (!levels && attr->exclude_kernel && !attr->exclude_user && !attr->exclude_hv)
		kinds |= PERF_SAMPLE_BRANCH_USER;
	attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = kinds;
}
