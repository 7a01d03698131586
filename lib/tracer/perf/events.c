// SPDX-License-Identifier: MIT
#include "tracer/perf/events.h"

#include <unistd.h>

#include <perfring/event.h>

#include "base/error.h"
#include "base/host.h"
#include "sleep/live.h"

/* Switches have rings of their own, so that stack dumps never crowd them out. */
enum lane {
	SWITCH_LANE,
	STACK_LANE,
};

/* This is less than a profiler needs, since a sleeper with a deeper stack is read from outside. */
#define STACK_SIZE 16384U

#define MIB ((size_t)1 << 20)
#define SWITCH_RING_SIZE (4 * MIB)
#define STACK_RING_SIZE (16 * MIB)
#define EXACT_STACK_RING_SIZE (128 * MIB)

/* A task that is preempted has the state 0 in user code, and 256 inside the kernel. */
#define ONLY_SLEEPS "prev_state != 0 && prev_state != 256"

uint32_t pfr_perf_budget(const struct perfring_tracer_options *options)
{
	/* By schedstat, a sleep with no sample would get the stack of an earlier one. */
	if (options->budget == PERFRING_TRACER_EXACT || options->schedstat)
		return 0;
	return options->budget ? options->budget : PERFRING_TRACER_BUDGET;
}

/*
 * One reader drains all the rings, and the budget is for all the CPUs together, so more CPUs bring
 * no more work. Their rings shrink, down to what one CPU can write while the reader wakes up.
 */
static size_t share_of_cpu(size_t ring_size)
{
	const long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	if (cpus <= 4)
		return ring_size;
	return cpus <= 8 ? ring_size / 2 : ring_size / 4;
}

/* Opens the event on the caller, switched off, to see whether that is permitted. */
static int probe(const struct perfring_attr *attr, struct perfring_error *error)
{
	struct perfring_attr disabled = *attr;

	disabled.disabled = 1;
	return perfring_event_open(&disabled, 0, -1, -1, 0, error);
}

static int init_tracepoint(struct perfring_attr *attr, const char *name,
			   struct perfring_error *error)
{
	const int ret = perfring_attr_init_tracepoint(attr, name, error);

	if (ret < 0)
		return ret;
	/* Without it, a hit of sched_stat counts as one sample for each nanosecond. */
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	return 0;
}

static void sample_stacks(struct perfring_attr *attr, const struct pfr_trace *trace)
{
	const uint32_t size = trace->options.stack_size;

	attr->sample_stack_user = size ? size : STACK_SIZE;
	perfring_attr_sample_stacks(attr, PERFRING_STACKS_DWARF);
}

static int add_switch_records(struct pfr_trace *trace, bool *is_refused,
			      struct perfring_error *error)
{
	const struct perfring_capture_event_options placement = {
		.lane = SWITCH_LANE,
		.ring_size = share_of_cpu(SWITCH_RING_SIZE),
	};
	struct perfring_attr attr;

	pfr_attr_init_dummy(&attr, "context-switch-records");
	perfring_attr_add_side_band(&attr);
	attr.context_switch = 1;

	const int fd = probe(&attr, error);

	if (fd < 0) {
		*is_refused = pfr_is_refusal(fd);
		return fd;
	}
	pfr_close(fd);
	return pfr_trace_add_event(trace, &attr, placement, error);
}

/* Adds `attr` as the event that samples switches, if it is permitted. */
static int add_stacks(struct pfr_perf_events *events, struct pfr_trace *trace,
		      struct perfring_attr *attr, struct perfring_error *error)
{
	const struct perfring_capture_event_options placement = {
		.lane = STACK_LANE,
		.ring_size = pfr_perf_budget(&trace->options) ? share_of_cpu(STACK_RING_SIZE)
							      : EXACT_STACK_RING_SIZE,
	};
	int ret = probe(attr, error);

	if (ret < 0)
		return ret;
	pfr_close(events->probe_fd);
	events->probe_fd = ret;
	sample_stacks(attr, trace);
	ret = pfr_trace_add_event(trace, attr, placement, error);
	if (ret < 0)
		return ret;
	events->stacks = ret;
	return 0;
}

/* A sample of sched_switch gives both the stack and the state. */
static int add_sched_switch(struct pfr_perf_events *events, struct pfr_trace *trace,
			    struct perfring_error *error)
{
	struct perfring_attr attr;
	int ret = init_tracepoint(&attr, "sched:sched_switch", error);

	if (ret < 0)
		return ret;
	if (!pfr_sleeps_gives_preemptions(trace->sleeps)) {
		ret = perfring_attr_set_filter(&attr, ONLY_SLEEPS, error);
		if (ret < 0)
			return ret;
	}
	return add_stacks(events, trace, &attr, error);
}

/* It gives only the stack. Where it is refused too, all stacks are read from outside. */
static int add_context_switches(struct pfr_perf_events *events, struct pfr_trace *trace,
				struct perfring_error *error)
{
	struct perfring_attr attr;

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
	perfring_attr_set_period(&attr, 1);

	const int ret = add_stacks(events, trace, &attr, error);

	return pfr_is_refusal(ret) ? 0 : ret;
}

static int add_wakers(struct pfr_perf_events *events, struct pfr_trace *trace,
		      struct perfring_error *error)
{
	struct perfring_capture_event_options placement = { .lane = STACK_LANE };
	struct perfring_attr by_anyone;
	int ret = init_tracepoint(&by_anyone, "sched:sched_waking", error);

	if (ret < 0)
		return ret;

	/* The join tells some kinds of waker by the names of their kernel frames. */
	ret = pfr_trace_load_kernel_symbols(trace, error);
	if (ret < 0)
		return ret;

	struct perfring_attr by_targets = by_anyone;

	sample_stacks(&by_targets, trace);
	by_targets.joins_group = true;
	ret = pfr_trace_add_event(trace, &by_targets, placement, error);
	if (ret < 0)
		return ret;
	if (trace->options.wakers != PERFRING_WAKERS_ALL || trace->options.system)
		return 0;

	/* The user stack of a task that is no target is never read. */
	perfring_attr_sample_stacks(&by_anyone, PERFRING_STACKS_FRAME_POINTER);
	by_anyone.exclude_callchain_user = 1;
	placement.system_wide = true;
	ret = pfr_trace_add_event(trace, &by_anyone, placement, error);
	if (ret < 0)
		return ret;
	events->all_wakers = ret;
	return 0;
}

static int add_schedstats(struct pfr_trace *trace, struct perfring_error *error)
{
	static const char *const names[] = { "sched:sched_stat_sleep", "sched:sched_stat_blocked" };
	/* Current kernels count these for the sleeper's own events, but give those no sample. */
	const struct perfring_capture_event_options placement = {
		.lane = STACK_LANE,
		.system_wide = true,
	};
	int64_t is_on;

	if (pfr_read_number(&is_on, "%s/sys/kernel/sched_schedstats", pfr_procfs()) < 0)
		return PFR_FAIL(error, EOPNOTSUPP,
				"this kernel has no schedstats (CONFIG_SCHEDSTATS); the default "
				"method needs none");
	if (!is_on)
		return PFR_FAIL(error, EOPNOTSUPP,
				"schedstats is off; run sysctl kernel.sched_schedstats=1, or use "
				"the default method, which needs none");
	for (size_t i = 0; i < PFR_COUNT(names); i++) {
		struct perfring_attr attr;
		int ret = init_tracepoint(&attr, names[i], error);

		if (ret < 0)
			return ret;
		ret = pfr_trace_add_event(trace, &attr, placement, error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

int pfr_perf_add_events(struct pfr_perf_events *events, struct pfr_trace *trace, bool *is_refused,
			struct perfring_error *error)
{
	const struct perfring_tracer_options *options = &trace->options;
	const bool needs_tracepoints = options->schedstat || options->wakers == PERFRING_WAKERS_ALL;

	*events = (struct pfr_perf_events){ .stacks = -1, .all_wakers = -1, .probe_fd = -1 };

	int ret = add_switch_records(trace, is_refused, error);

	if (ret < 0)
		return ret;
	ret = add_sched_switch(events, trace, error);
	if (pfr_is_refusal(ret) && !needs_tracepoints)
		return add_context_switches(events, trace, error);
	if (ret < 0)
		return ret;
	if (options->wakers != PERFRING_WAKERS_NONE) {
		ret = add_wakers(events, trace, error);
		if (ret < 0)
			return ret;
	}
	return options->schedstat ? add_schedstats(trace, error) : 0;
}
