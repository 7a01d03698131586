// SPDX-License-Identifier: MIT
/*
 * Where perf events are forbidden: samples /proc, and makes up the records that would explain what
 * it sees. A thread counts as doing what it was seen to do until the next look, which is fair on
 * average, since the looks come at random times.
 */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "sleep/tracer.h"
#include "task/procfs.h"

#define MEAN_PERIOD (2 * PFR_MILLISECOND)
/* Polling takes no more than a tenth of a CPU. */
#define PERIOD_PER_COST 10

struct polled_process {
	bool whole;	    /* all its threads and children, not only threads that were named */
	uint64_t code_size; /* changes with an exec or a library; 0 has the mappings read again */
	uint64_t round;
};

struct polled_thread {
	pid_t pid;
	bool is_known, is_asleep;
	uint64_t sleeps;
	uint64_t round;
	uint64_t name_hash;
};

struct round {
	struct perfring_tracer *tracer;
	uint64_t time;
	struct perfring_error *error;
};

int pfr_poller_add(struct pfr_poller *poller, pid_t pid, pid_t tid, struct perfring_error *error)
{
	struct polled_process *process =
		pfr_table_insert(&poller->processes, (uint32_t)pid, sizeof(*process));
	struct polled_thread *thread =
		process ? pfr_table_insert(&poller->threads, (uint32_t)(tid ? tid : pid),
					   sizeof(*thread))
			: NULL;

	if (!thread)
		return PFR_NO_MEMORY(error);
	process->whole |= tid == 0;
	thread->pid = pid;
	return 0;
}

void pfr_poller_doubt_mappings(struct pfr_poller *poller, pid_t pid)
{
	struct polled_process *process = pfr_table_find(&poller->processes, (uint32_t)pid);

	if (process)
		process->code_size = 0;
}

static int emit(const struct perfring_record *record, void *context)
{
	const struct round *round = context;
	struct perfring_record dated = *record;

	dated.time = round->time;
	return perfring_capture_emit(round->tracer->capture, (size_t)round->tracer->notes, &dated,
				     NULL, round->error);
}

static int emit_for(struct round *round, pid_t pid, pid_t tid, uint32_t type, uint16_t misc)
{
	const struct perfring_record record = { type, misc, .pid = pid, .tid = tid,
						.task = { pid, 0, tid, 0, round->time } };

	return emit(&record, round);
}

static int emit_changes(struct round *round, pid_t tid, struct polled_thread *thread,
			const struct pfr_thread_status *status)
{
	const uint64_t name_hash = pfr_hash(status->name, strlen(status->name), 0);
	const bool is_asleep = status->state != 'R';
	const bool has_run = !thread->is_asleep || !is_asleep || status->sleeps != thread->sleeps;
	int ret = 0;

	if (!thread->is_known || name_hash != thread->name_hash)
		ret = pfr_describe_thread(thread->pid, tid, emit, round, round->error);
	if (ret == 0 && has_run && (thread->is_asleep || !thread->is_known))
		ret = emit_for(round, thread->pid, tid, PERF_RECORD_SWITCH, 0);
	if (ret == 0 && has_run && is_asleep)
		ret = emit_for(round, thread->pid, tid, PERF_RECORD_SWITCH,
			       PERF_RECORD_MISC_SWITCH_OUT);
	*thread = (struct polled_thread){
		thread->pid, true, is_asleep, status->sleeps, round->tracer->poller.round, name_hash
	};
	return ret;
}

static int add_children(struct pfr_poller *poller, pid_t pid, pid_t tid,
			struct perfring_error *error)
{
	char list[4096], *next = list;
	int ret = 0;

	pfr_read_text(list, sizeof(list), "%s/%d/task/%d/children", pfr_procfs(), pid, tid);
	for (pid_t child; ret == 0 && (child = (pid_t)strtol(next, &next, 10)) > 0;)
		ret = pfr_poller_add(poller, child, 0, error);
	return ret;
}

static int poll_thread(struct round *round, pid_t pid, pid_t tid)
{
	struct pfr_poller *poller = &round->tracer->poller;
	struct polled_process *process = pfr_table_find(&poller->processes, (uint32_t)pid);
	struct pfr_thread_status status;

	if (!process->whole && !pfr_table_find(&poller->threads, (uint32_t)tid))
		return 0;
	if (pfr_thread_status(&status, pid, tid) < 0 || status.state == 'Z' || status.state == 'X')
		return 0;

	struct polled_thread *thread =
		pfr_table_insert(&poller->threads, (uint32_t)tid, sizeof(*thread));

	if (!thread)
		return PFR_NO_MEMORY(round->error);
	thread->pid = pid;

	int ret = emit_changes(round, tid, thread, &status);

	/* New mappings replace those that they overlap, and no frame leads to the others. */
	if (ret == 0 && process->round != poller->round && process->code_size != status.code_size) {
		process->code_size = status.code_size;
		ret = pfr_describe_mappings(pid, tid, emit, round, round->error);
		ret = PFR_MIN(ret, 0);
	}
	process->round = poller->round;
	return ret == 0 && process->whole ? add_children(poller, pid, tid, round->error) : ret;
}

static int list_keys(pfr_pids *ids, const struct pfr_table *table, struct perfring_error *error)
{
	ids->count = 0;
	PFR_TABLE_FOR_EACH(const char, value, table)
		if (!PFR_VECTOR_PUSH(ids, (pid_t)pfr_table_key(value)))
			return PFR_NO_MEMORY(error);
	return 0;
}

static int poll_process(struct round *round, pid_t pid, pfr_pids *tids)
{
	struct pfr_poller *poller = &round->tracer->poller;
	int ret = pfr_list_threads(tids, pid, round->error);

	for (size_t i = 0; ret == 0 && i < tids->count; i++)
		ret = poll_thread(round, pid, tids->items[i]);
	if (((struct polled_process *)pfr_table_find(&poller->processes, (uint32_t)pid))->round !=
	    poller->round)
		pfr_table_remove(&poller->processes, (uint32_t)pid);
	return ret == -ESRCH ? 0 : ret;
}

static int bury_threads(struct round *round, pfr_pids *tids)
{
	struct pfr_poller *poller = &round->tracer->poller;
	int ret = list_keys(tids, &poller->threads, round->error);

	for (size_t i = 0; ret == 0 && i < tids->count; i++) {
		const pid_t tid = tids->items[i];
		const struct polled_thread *thread =
			pfr_table_find(&poller->threads, (uint32_t)tid);

		/* A child that was found in this round is first polled in the next. */
		if (thread->round == poller->round ||
		    (!thread->is_known &&
		     pfr_table_find(&poller->processes, (uint32_t)thread->pid)))
			continue;
		if (thread->is_known)
			ret = emit_for(round, thread->pid, tid, PERF_RECORD_EXIT, 0);
		pfr_table_remove(&poller->threads, (uint32_t)tid);
	}
	return ret;
}

int pfr_poller_run(struct perfring_tracer *tracer, uint64_t now, struct perfring_error *error)
{
	struct pfr_poller *poller = &tracer->poller;
	struct round round = { tracer, now, error };
	pfr_pids pids = { 0 }, tids = { 0 };

	if (now < poller->next_poll_at)
		return 1;
	poller->round++;

	int ret = list_keys(&pids, &poller->processes, error);

	for (size_t i = 0; ret == 0 && i < pids.count; i++)
		ret = poll_process(&round, pids.items[i], &tids);
	if (ret == 0)
		ret = bury_threads(&round, &tids);
	free(pids.items);
	free(tids.items);

	/* The cheaper of two rounds, so that one stall does not leave a long blind spot. */
	const uint64_t cost = pfr_now() - now, usual_cost = PFR_MIN(cost, poller->last_cost);
	const uint64_t period = PFR_MAX(MEAN_PERIOD, usual_cost * PERIOD_PER_COST);

	poller->last_cost = cost;
	poller->next_poll_at = now + (uint64_t)((double)period * (0.5 + pfr_tracer_random(tracer)));
	if (ret < 0)
		return ret;
	return poller->command
		       ? pfr_table_find(&poller->processes, (uint32_t)poller->command) != NULL
		       : poller->processes.count > 0;
}
