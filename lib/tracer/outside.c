// SPDX-License-Identifier: MIT
#include "tracer/outside.h"

#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "capture/capture.h"
#include "sleep/live.h"
#include "task/procfs.h"
#include "tracer/allowance.h"

#define READS_A_SECOND 4000.0
#define READS_IN_RESERVE 20000.0
/* The rings are not drained during a sweep. */
#define LONGEST_SWEEP (500 * PFR_MICROSECOND)
/* Nearly all that a record holds, and far more than the deepest stack that the system gives. */
#define MOST_ENTRIES 8000U
/* The kernel's TASK_COMM_LEN. */
#define COMM_SIZE 16U

struct pfr_outside {
	struct pfr_trace *trace;
	struct perfring_system *system;
	struct pfr_outside_options options;
	struct pfr_allowance reads;
	bool has_told_of_refusal;

	/* The sweep that is going on. */
	uint64_t sweep_began;
	bool sweeps_all, is_out_of_time;

	/* The callchain of the sleeper that is being read. */
	size_t entry_count;
	uint64_t entries[MOST_ENTRIES];
};

static bool may_see_kernel_stacks(void)
{
	char text[8];

	return pfr_read_text(text, sizeof(text), "%s/self/stack", pfr_procfs()) >= 0;
}

int pfr_outside_new(struct pfr_outside **outside, struct pfr_trace *trace,
		    const struct pfr_outside_options *options, struct perfring_error *error)
{
	*outside = NULL;
	/* /proc gives kernel frames as names, which the system turns into addresses. */
	if (may_see_kernel_stacks()) {
		const int ret = pfr_trace_load_kernel_symbols(trace, error);

		if (ret < 0)
			return ret;
	}

	struct pfr_outside *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->trace = trace;
	made->system = pfr_sleeps_system(trace->sleeps);
	made->options = *options;
	made->reads = (struct pfr_allowance){ READS_A_SECOND, READS_IN_RESERVE };

	/* In the /proc of another pid namespace, our ids are other threads'. */
	struct perfring_error why;

	if (pfr_check_procfs(&why) < 0)
		pfr_capture_note(trace->capture, "no stack is read from outside: %s", why.message);
	else
		pfr_sleeps_list_sleepers(trace->sleeps, true);
	*outside = made;
	return 0;
}

void pfr_outside_free(struct pfr_outside *outside)
{
	if (!outside)
		return;
	pfr_sleeps_list_sleepers(outside->trace->sleeps, false);
	free(outside);
}

/* `state` is a letter as ps(1) shows it. */
static enum pfr_note note_for(char state)
{
	switch (state) {
	case 'R':
		return PFR_NOTE_RUNNING;
	case 'S':
		return PFR_NOTE_INTERRUPTIBLE;
	case 'D':
		return PFR_NOTE_UNINTERRUPTIBLE;
	case 'T':
	case 't':
		return PFR_NOTE_STOPPED;
	case 'I':
	case 'P':
		return PFR_NOTE_IDLE;
	case 'X':
	case 'Z':
		return PFR_NOTE_GONE;
	default:
		return PFR_NOTE_ASLEEP;
	}
}

/* Appends the kernel's entries of a stack's callchain, or the others. */
static int append(struct pfr_outside *outside, const struct perfring_stack *stack, pid_t pid,
		  enum perfring_mode mode, struct perfring_error *error)
{
	struct perfring_callchain chain;
	size_t kernel_count = 0;
	const int ret = perfring_system_callchain(outside->system, stack, pid, &chain, error);

	if (ret < 0)
		return ret;
	while (kernel_count < chain.count && chain.entries[kernel_count] != PERF_CONTEXT_USER)
		kernel_count++;

	const size_t first = mode == PERFRING_MODE_KERNEL ? 0 : kernel_count;
	const size_t end = mode == PERFRING_MODE_KERNEL ? kernel_count : chain.count;

	/* Its last entries say whether it is cut, so a part of it would be a lie. */
	if (end - first > MOST_ENTRIES - outside->entry_count)
		return PFR_FAIL(error, EMSGSIZE, "a stack is too deep for a record");
	for (size_t i = first; i < end; i++)
		outside->entries[outside->entry_count++] = chain.entries[i];
	return 0;
}

static int read_callchain(struct pfr_outside *outside, const struct pfr_sleeper *sleeper,
			  struct perfring_error *error)
{
	const struct perfring_stack *stack;
	int ret = perfring_system_read_stack(outside->system, sleeper->pid, sleeper->tid, &stack,
					     error);

	if (ret < 0)
		return ret;
	if (stack->stop == PERFRING_STOP_UNMAPPED && outside->options.on_unmapped)
		outside->options.on_unmapped(sleeper->pid, outside->options.context);

	/* /proc leaves out the scheduler's own frames, which a sample that was cut still has. */
	ret = append(outside, sleeper->cut_stack ? sleeper->cut_stack : stack, sleeper->pid,
		     PERFRING_MODE_KERNEL, error);
	if (ret < 0)
		return ret;
	return append(outside, stack, sleeper->pid, PERFRING_MODE_USER, error);
}

/* Leaves the callchain empty if the thread has woken, has ended or may not be read. */
static int try_callchain(struct pfr_outside *outside, const struct pfr_sleeper *sleeper,
			 struct perfring_error *error)
{
	struct perfring_error cause;
	const int ret = read_callchain(outside, sleeper, &cause);

	if (ret >= 0)
		return 0;
	outside->entry_count = 0;
	if (ret == -ENOMEM)
		return PFR_NO_MEMORY(error);
	if (ret == -EPERM && !outside->has_told_of_refusal) {
		outside->has_told_of_refusal = true;
		pfr_capture_note(outside->trace->capture, "some sleeps have no stack: %s",
				 cause.message);
	}
	return 0;
}

static int read_sleeper(struct pfr_outside *outside, const struct pfr_sleeper *sleeper,
			struct perfring_error *error)
{
	const uint64_t began = pfr_now();
	struct pfr_thread_status status;
	int ret = pfr_thread_status(&status, sleeper->pid, sleeper->tid);

	/* /proc can hide another user's threads, so one that is missing need not have ended. */
	if (ret < 0)
		return 0;

	const enum pfr_note note = note_for(status.state);

	outside->entry_count = 0;
	if (note != PFR_NOTE_RUNNING && note != PFR_NOTE_GONE) {
		ret = try_callchain(outside, sleeper, error);
		if (ret < 0)
			return ret;
	}

	const struct perfring_record record = {
		.type = PERF_RECORD_SAMPLE,
		.misc = PERF_RECORD_MISC_USER,
		.pid = sleeper->pid,
		.tid = sleeper->tid,
		.time = pfr_now(),
		.sample.callchain = { outside->entries, outside->entry_count },
	};
	const struct perfring_detail detail = { .addr = note, .weight = record.time - began };

	outside->is_out_of_time = record.time - outside->sweep_began >= LONGEST_SWEEP;
	return pfr_trace_emit(outside->trace, &record, &detail, error);
}

static bool may_read_now(const struct pfr_outside *outside, const struct pfr_sleeper *sleeper)
{
	if (outside->sweeps_all)
		return true;
	if (outside->is_out_of_time || outside->reads.left < 1)
		return false;
	return sleeper->since + outside->options.least_age <= outside->sweep_began;
}

static int visit_sleeper(const struct pfr_sleeper *sleeper, void *context,
			 struct perfring_error *error)
{
	struct pfr_outside *outside = context;

	if (!may_read_now(outside, sleeper))
		return 0;
	pfr_allowance_spend(&outside->reads);

	const int ret = read_sleeper(outside, sleeper, error);

	return ret < 0 ? ret : 1;
}

static int sweep(struct pfr_outside *outside, bool all, struct perfring_error *error)
{
	outside->sweep_began = pfr_now();
	outside->sweeps_all = all;
	outside->is_out_of_time = false;
	pfr_allowance_top_up(&outside->reads, outside->sweep_began);
	return pfr_sleeps_visit_sleepers(outside->trace->sleeps, visit_sleeper, outside, error);
}

int pfr_outside_sweep(struct pfr_outside *outside, struct perfring_error *error)
{
	return sweep(outside, false, error);
}

int pfr_outside_sweep_all(struct pfr_outside *outside, struct perfring_error *error)
{
	return sweep(outside, true, error);
}

int pfr_outside_name_thread(struct pfr_outside *outside, const struct perfring_record *record,
			    struct perfring_error *error)
{
	char name[COMM_SIZE + 1];

	if (record->tid <= 0 ||
	    pfr_read_text(name, sizeof(name), "%s/%d/comm", pfr_procfs(), record->tid) < 0)
		return 0;

	const char *known = perfring_system_thread_name(outside->system, record->tid);

	if (known && strncmp(known, name, COMM_SIZE - 1) == 0)
		return 0;

	const struct perfring_record comm = {
		.type = PERF_RECORD_COMM,
		.pid = record->pid,
		.tid = record->tid,
		.time = record->time,
		.comm = { record->pid, record->tid, name },
	};

	return pfr_trace_emit(outside->trace, &comm, NULL, error);
}
