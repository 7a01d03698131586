// SPDX-License-Identifier: MIT
/* The tracer's events: the best set that the kernel lets this caller have. */
#include <stdio.h>
#include <string.h>

#include <perfring/event.h>

#include "base/error.h"
#include "base/host.h"
#include "sleep/tracer.h"

/* Switches have rings of their own, so that stack dumps never crowd them out. */
enum lane {
	SWITCH_LANE,
	STACK_LANE
};

/* Smaller than a profiler needs, since a sleeper with a deeper stack is read from outside. */
#define STACK_SIZE 16384U
#define SWITCH_RING_SIZE ((size_t)4 << 20)
#define STACK_RING_SIZE ((size_t)16 << 20)
#define EXACT_STACK_RING_SIZE ((size_t)128 << 20)

static int add(struct perfring_tracer *tracer, const struct perfring_attr *attr,
	       struct perfring_capture_event_options options, struct perfring_error *error)
{
	const int index = perfring_capture_add(tracer->capture, attr, NULL, error);

	options.size = sizeof(options);
	if (index < 0)
		return index;

	const int ret = perfring_capture_configure(tracer->capture, (size_t)index, &options, error);

	return ret < 0 ? ret : index;
}

static void init_dummy(struct perfring_attr *attr, const char *name)
{
	perfring_attr_init(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	perfring_attr_set_period(attr, 1);
	attr->exclude_kernel = attr->exclude_hv = 1;
	snprintf(attr->name, sizeof(attr->name), "%s", name);
}

/* Opens the event on the caller, switched off, to see whether that is permitted. */
static int try_out(struct perfring_attr attr, int *probe, struct perfring_error *error)
{
	attr.disabled = 1;

	const int fd = perfring_event_open(&attr, 0, -1, -1, 0, error);

	/* Closing the last user of a tracepoint is slow, so the first probe stays open for now. */
	if (*probe < 0)
		*probe = fd;
	else
		pfr_close(fd);
	return PFR_MIN(fd, 0);
}

/* Whether a failure means that a lesser event should be tried, and not that we ran short. */
static bool is_refusal(int result)
{
	return result == -EACCES || result == -EPERM || result == -ENOENT || result == -ENOSYS ||
	       result == -ENODEV || result == -EOPNOTSUPP;
}

static int init_tracepoint(struct perfring_attr *attr, const char *name,
			   struct perfring_error *error)
{
	const int ret = perfring_attr_init_tracepoint(attr, name, error);

	/* Without it, a hit of sched_stat counts as one sample for each nanosecond. */
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	return ret;
}

static void sample_stacks(struct perfring_attr *attr, const struct perfring_tracer_options *options)
{
	attr->sample_stack_user = options->stack_size ? options->stack_size : STACK_SIZE;
	perfring_attr_sample_stacks(attr, PERFRING_STACKS_DWARF);
}

static int add_schedstats(struct perfring_tracer *tracer, struct perfring_error *error)
{
	static const char *const names[] = { "sched:sched_stat_sleep", "sched:sched_stat_blocked" };
	/* Current kernels count these for the sleeper's own events, but give those no sample. */
	const struct perfring_capture_event_options everywhere = { .lane = STACK_LANE,
								   .system_wide = true };
	struct perfring_attr attr;
	int64_t is_on;
	int ret = 0;

	if (pfr_read_number(&is_on, "%s/sys/kernel/sched_schedstats", pfr_procfs()) < 0)
		return PFR_FAIL(error, EOPNOTSUPP,
				"this kernel has no schedstats (CONFIG_SCHEDSTATS); the default "
				"method needs none");
	if (!is_on)
		return PFR_FAIL(error, EOPNOTSUPP,
				"schedstats is off; run sysctl kernel.sched_schedstats=1, or use "
				"the default method, which needs none");
	for (size_t i = 0; ret >= 0 && i < PFR_COUNT(names); i++)
		if ((ret = init_tracepoint(&attr, names[i], error)) == 0)
			ret = add(tracer, &attr, everywhere, error);
	return ret;
}

static int add_wakers(struct perfring_tracer *tracer, const struct perfring_tracer_options *options,
		      struct perfring_error *error)
{
	struct perfring_capture_event_options placement = { .lane = STACK_LANE };
	struct perfring_attr bare;
	int ret = init_tracepoint(&bare, "sched:sched_waking", error);
	struct perfring_attr own = bare;

	sample_stacks(&own, options);
	own.joins_group = true;
	if (ret == 0)
		ret = add(tracer, &own, placement, error);
	if (ret < 0 || options->wakers != PERFRING_WAKERS_ALL || options->system)
		return ret;
	perfring_attr_sample_stacks(&bare, PERFRING_STACKS_FRAME_POINTER);
	bare.exclude_callchain_user = 1;
	placement.system_wide = true;
	return tracer->all_wakers = add(tracer, &bare, placement, error);
}

/* One sample of sched_switch gives both the stack and the state; context-switches only the stack.
 */
static int add_stacks(struct perfring_tracer *tracer, const struct perfring_tracer_options *options,
		      int *probe, struct perfring_error *error)
{
	const struct perfring_capture_event_options placement = {
		.lane = STACK_LANE,
		.ring_size = tracer->pacer.budget ? STACK_RING_SIZE : EXACT_STACK_RING_SIZE,
	};
	const bool needs_tracepoints = options->schedstat || options->wakers == PERFRING_WAKERS_ALL;
	struct perfring_attr attr;
	int ret = init_tracepoint(&attr, "sched:sched_switch", error);

	/* Whatever the other states are numbered, 0 is a preemption. */
	if (ret == 0 && !tracer->sleeps->options.preemptions)
		ret = perfring_attr_set_filter(&attr, "prev_state != 0", error);
	if (ret == 0)
		ret = try_out(attr, probe, error);

	const bool has_tracepoints = ret == 0;

	if (is_refusal(ret) && !needs_tracepoints) {
		perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
		perfring_attr_set_period(&attr, 1);
		ret = try_out(attr, probe, error);
		if (is_refusal(ret))
			return 0;
	}
	sample_stacks(&attr, options);
	if (ret == 0)
		ret = tracer->stacks = add(tracer, &attr, placement, error);
	if (ret >= 0 && has_tracepoints && options->wakers != PERFRING_WAKERS_NONE)
		ret = add_wakers(tracer, options, error);
	return ret >= 0 && options->schedstat ? add_schedstats(tracer, error) : ret;
}

int pfr_tracer_choose_events(struct perfring_tracer *tracer,
			     const struct perfring_tracer_options *options, int *probe,
			     struct perfring_error *error)
{
	const bool can_poll = !options->system && !options->cgroup && !options->schedstat &&
			      options->wakers != PERFRING_WAKERS_ALL;
	struct perfring_attr attr;
	int unwanted = -1;

	init_dummy(&attr, "context-switch-records");
	perfring_attr_add_side_band(&attr);
	attr.context_switch = 1;

	int ret = try_out(attr, &unwanted, error);

	pfr_close(unwanted);
	tracer->is_polling = is_refusal(ret) && can_poll;
	if (ret == 0)
		ret = add(tracer, &attr,
			  (struct perfring_capture_event_options){ .ring_size = SWITCH_RING_SIZE },
			  error);
	if (ret >= 0)
		ret = add_stacks(tracer, options, probe, error);
	if (ret < 0 && !tracer->is_polling)
		return ret;
	init_dummy(&attr, "notes");
	attr.config1 = PFR_NOTE_MAGIC;
	attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT;
	tracer->notes = add(tracer, &attr,
			    (struct perfring_capture_event_options){ .emitted = true }, error);
	return PFR_MIN(tracer->notes, 0);
}
