// SPDX-License-Identifier: MIT
#include "tracer/trace.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <perfring/event.h>

#include "capture/capture.h"
#include "sleep/live.h"

bool pfr_is_refusal(int result)
{
	return result == -EACCES || result == -EPERM || result == -ENOENT || result == -ENOSYS ||
	       result == -ENODEV || result == -EOPNOTSUPP;
}

void pfr_attr_init_dummy(struct perfring_attr *attr, const char *name)
{
	perfring_attr_init(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	perfring_attr_set_period(attr, 1);
	attr->exclude_kernel = 1;
	attr->exclude_hv = 1;
	snprintf(attr->name, sizeof(attr->name), "%s", name);
}

int pfr_trace_add_event(struct pfr_trace *trace, const struct perfring_attr *attr,
			struct perfring_capture_event_options placement,
			struct perfring_error *error)
{
	const int index = perfring_capture_add(trace->capture, attr, NULL, error);

	if (index < 0)
		return index;
	placement.size = sizeof(placement);

	const int ret =
		perfring_capture_configure(trace->capture, (size_t)index, &placement, error);

	return ret < 0 ? ret : index;
}

int pfr_trace_add_notes(struct pfr_trace *trace, struct perfring_error *error)
{
	const struct perfring_capture_event_options placement = { .emitted = true };
	struct perfring_attr attr;

	pfr_attr_init_dummy(&attr, "notes");
	attr.config1 = PFR_NOTE_MAGIC;
	if (trace->options.wakers == PERFRING_WAKERS_NONE)
		attr.config2 = PFR_NOTES_WAKERS_DECLINED;
	attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT;

	const int index = pfr_trace_add_event(trace, &attr, placement, error);

	if (index < 0)
		return index;
	trace->notes = (size_t)index;
	return 0;
}

/* Naming any address loads them. */
int pfr_trace_load_kernel_symbols(struct pfr_trace *trace, struct perfring_error *error)
{
	struct perfring_system *system = pfr_sleeps_system(trace->sleeps);
	const uint64_t any_address = UINT64_C(0xffffffff81000000);
	const struct perfring_symbol *symbol;
	perfring_frame frame;
	const int ret =
		perfring_system_frame(system, 0, PERFRING_MODE_KERNEL, any_address, &frame, error);

	return ret < 0 ? ret : perfring_system_symbol(system, frame, &symbol, error);
}

int pfr_trace_attach(struct pfr_trace *trace, struct perfring_error *error)
{
	const struct perfring_tracer_options *options = &trace->options;
	struct perfring_capture *capture = trace->capture;
	int ret;

	if (options->system) {
		ret = perfring_capture_attach_system(capture, error);
		if (ret < 0)
			return ret;
	}
	if (options->cgroup) {
		ret = perfring_capture_attach_cgroup(capture, options->cgroup, error);
		if (ret < 0)
			return ret;
	}
	for (size_t i = 0; i < options->process_count; i++) {
		ret = perfring_capture_attach_process(capture, options->processes[i], error);
		if (ret < 0)
			return ret;
	}
	for (size_t i = 0; i < options->thread_count; i++) {
		ret = perfring_capture_attach_thread(capture, options->threads[i], error);
		if (ret < 0)
			return ret;
	}
	if (options->command) {
		if (trace->runs_cpu_wide)
			ret = pfr_capture_run_cpu_wide(capture, options->command, error);
		else
			ret = perfring_capture_run(capture, options->command, error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

int pfr_trace_emit(struct pfr_trace *trace, const struct perfring_record *record,
		   const struct perfring_detail *detail, struct perfring_error *error)
{
	return perfring_capture_emit(trace->capture, trace->notes, record, detail, error);
}

int pfr_trace_note(struct pfr_trace *trace, enum pfr_note note, uint64_t time,
		   struct perfring_error *error)
{
	const struct perfring_record record = {
		.type = PERF_RECORD_SAMPLE,
		.misc = PERF_RECORD_MISC_USER,
		.time = time,
	};
	const struct perfring_detail detail = { .addr = note };

	return pfr_trace_emit(trace, &record, &detail, error);
}

double pfr_trace_random(struct pfr_trace *trace)
{
	return erand48(trace->random_state);
}
