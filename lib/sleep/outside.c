// SPDX-License-Identifier: MIT
/* Reading sleepers from outside, and putting what was seen into the stream as notes. */
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "capture/capture.h"
#include "sleep/tracer.h"
#include "task/procfs.h"

/* A younger sleep will most likely be over before it has been read. */
#define YOUNGEST (200 * PFR_MICROSECOND)
#define LOOKS_A_SECOND 4000.0
#define LOOKS_IN_RESERVE 20000.0
/* The rings are not read meanwhile. */
#define LONGEST_SWEEP (500 * PFR_MICROSECOND)
#define MOST_ENTRIES 4096U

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
	default:
		return PFR_NOTE_ASLEEP;
	}
}

struct chain {
	uint64_t entries[MOST_ENTRIES];
	size_t count;
};

/* Appends a stack's kernel part, or the rest of it. Returns 0 or a negative errno. */
static int append(struct chain *chain, struct perfring_system *system,
		  const struct perfring_stack *stack, pid_t pid, bool kernel_part,
		  struct perfring_error *error)
{
	struct perfring_callchain whole;
	const int ret = perfring_system_callchain(system, stack, pid, &whole, error);
	bool in_kernel = true;

	for (size_t i = 0; ret >= 0 && i < whole.count && chain->count < MOST_ENTRIES; i++) {
		in_kernel &= whole.entries[i] != PERF_CONTEXT_USER;
		if (in_kernel == kernel_part)
			chain->entries[chain->count++] = whole.entries[i];
	}
	return ret;
}

/* Leaves the chain empty if the thread has woken, ended or may not be read. */
static int read_chain(struct perfring_tracer *tracer, const struct pfr_thread *thread,
		      struct chain *chain, struct perfring_error *error)
{
	struct perfring_system *system = tracer->sleeps->system;
	const struct perfring_stack *sampled = thread->clues.stack, *stack;
	const pid_t pid = thread->totals.pid;
	struct perfring_error cause;
	int ret = perfring_system_read_stack(system, pid, thread->totals.tid, &stack, &cause);

	if (ret == 0 && stack->stop == PERFRING_STOP_UNMAPPED && tracer->is_polling)
		pfr_poller_doubt_mappings(&tracer->poller, pid);
	/* /proc leaves out the scheduler's own frames, which a sample that was cut still has. */
	if (ret == 0)
		ret = append(chain, system, sampled ? sampled : stack, pid, true, &cause);
	if (ret == 0)
		ret = append(chain, system, stack, pid, false, &cause);
	if (ret < 0)
		chain->count = 0;
	if (ret == -EPERM && !tracer->was_refused)
		pfr_capture_note(tracer->capture, "some sleeps have no stack: %s", cause.message);
	tracer->was_refused |= ret == -EPERM;
	return ret == -ENOMEM ? PFR_NO_MEMORY(error) : 0;
}

static int look_at(struct perfring_tracer *tracer, struct pfr_thread *thread,
		   struct perfring_error *error)
{
	const uint64_t start = pfr_now();
	const pid_t pid = thread->totals.pid, tid = thread->totals.tid;
	struct pfr_thread_status status;
	const int state = pfr_thread_status(&status, pid, tid) < 0 ? -1 : status.state;
	const bool has_ended = state < 0 || state == 'Z' || state == 'X';
	struct perfring_detail detail = { .addr = note_for((char)state) };
	struct chain chain;
	int ret = 0;

	chain.count = 0;
	thread->clues.looked_at = true;
	if (has_ended || (state == 'R' && thread->phase != PFR_PHASE_UNSEEN))
		return 0;
	if (state != 'R')
		ret = read_chain(tracer, thread, &chain, error);

	const struct perfring_record record = {
		.type = PERF_RECORD_SAMPLE,
		.misc = PERF_RECORD_MISC_USER,
		.pid = pid,
		.tid = tid,
		.time = pfr_now(),
		.sample.callchain = { chain.entries, chain.count },
	};

	detail.weight = record.time - start;
	return ret < 0 ? ret
		       : perfring_capture_emit(tracer->capture, (size_t)tracer->notes, &record,
					       &detail, error);
}

int pfr_tracer_look(struct perfring_tracer *tracer, bool at_all, struct perfring_error *error)
{
	struct perfring_sleeps *sleeps = tracer->sleeps;
	const uint64_t start = pfr_now();
	bool has_time = true;
	size_t kept = 0;
	int ret = 0;

	pfr_allowance_top_up(&tracer->looks, start, LOOKS_A_SECOND, LOOKS_IN_RESERVE);
	for (size_t i = 0; i < sleeps->wanted.count; i++) {
		struct pfr_thread *thread = pfr_thread_find(sleeps, sleeps->wanted.items[i]);

		if (!thread)
			continue;

		const bool is_ripe = tracer->is_polling || thread->began + YOUNGEST <= start;

		if (ret == 0 && pfr_thread_needs_a_look(thread) &&
		    (at_all || (is_ripe && has_time && tracer->looks.left >= 1))) {
			ret = look_at(tracer, thread, error);
			tracer->looks.left--;
			has_time = pfr_now() - start < LONGEST_SWEEP;
		}
		thread->is_wanted = pfr_thread_needs_a_look(thread);
		if (thread->is_wanted)
			sleeps->wanted.items[kept++] = thread->totals.tid;
	}
	sleeps->wanted.count = kept;
	return ret;
}

int pfr_tracer_prepare_looks(struct perfring_tracer *tracer, struct perfring_error *error)
{
	const struct perfring_record anywhere = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
						  .sample.ip = UINT64_C(0xffffffff81000000) };
	const struct perfring_stack *stack;
	const struct perfring_symbol *symbol;
	const int ret = perfring_system_stack(tracer->sleeps->system, &anywhere, &stack, error);

	return ret < 0 || stack->depth == 0
		       ? ret
		       : perfring_system_symbol(tracer->sleeps->system, stack->frames[0], &symbol,
						error);
}

/* No record names a task outside the targets. Its wake-up comes before the sleep is given. */
int pfr_tracer_name_waker(struct perfring_tracer *tracer, const struct perfring_record *record,
			  struct perfring_error *error)
{
	char name[PFR_NAME_SIZE + 1];
	const struct perfring_record comm = {
		.type = PERF_RECORD_COMM,
		.pid = record->pid,
		.tid = record->tid,
		.time = record->time,
		.comm = { record->pid, record->tid, name },
	};

	if (record->tid <= 0 ||
	    pfr_read_text(name, sizeof(name), "%s/%d/comm", pfr_procfs(), record->tid) < 0)
		return 0;

	const char *known = perfring_system_thread_name(tracer->sleeps->system, record->tid);

	if (known && strncmp(known, name, PFR_NAME_SIZE - 1) == 0)
		return 0;
	return perfring_capture_emit(tracer->capture, (size_t)tracer->notes, &comm, NULL, error);
}
