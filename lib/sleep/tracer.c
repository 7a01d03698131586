// SPDX-License-Identifier: MIT
/* The tracer as an object, and its loop: records as they come, and chores between the batches. */
#include "sleep/tracer.h"

#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "task/procfs.h"

/*
 * What the join needs in order is cause and effect, and a cause is in its ring before its effect is
 * stamped. So the slack can be tiny, and then stack dumps need not wait in the rings.
 */
#define SLACK (100 * PFR_MICROSECOND)
#define BRISK_PERIOD PFR_MILLISECOND
#define CALM_PERIOD (20 * PFR_MILLISECOND)
/* Lets the join's clock, and a recording, move on while nothing happens. */
#define TICK_PERIOD (100 * PFR_MILLISECOND)
/* After a stack that the kernel cut, sleepers are looked at briskly for this long. */
#define CUT_MEMORY PFR_SECOND

double pfr_tracer_random(struct perfring_tracer *tracer)
{
	return erand48(tracer->random_state);
}

int pfr_tracer_note(struct perfring_tracer *tracer, enum pfr_note note, uint64_t time,
		    struct perfring_error *error)
{
	const struct perfring_record record = { .type = PERF_RECORD_SAMPLE,
						.misc = PERF_RECORD_MISC_USER,
						.time = time };

	tracer->last_note_at = time;
	return perfring_capture_emit(tracer->capture, (size_t)tracer->notes, &record,
				     &(struct perfring_detail){ .addr = note }, error);
}

static int poll_target(struct perfring_tracer *tracer, pid_t id, bool is_thread,
		       struct perfring_error *error)
{
	const int pid = pfr_process_of(id, error);

	return pid < 0 ? pid : pfr_poller_add(&tracer->poller, pid, is_thread ? id : 0, error);
}

static int start_command(struct perfring_tracer *tracer, struct perfring_command *command,
			 struct perfring_error *error)
{
	if (!tracer->is_polling)
		return perfring_capture_run(tracer->capture, command, error);
	tracer->poller.command = perfring_command_pid(command);

	const int ret = pfr_poller_add(&tracer->poller, tracer->poller.command, 0, error);

	return ret < 0 ? ret : perfring_command_run(command, error);
}

static int start_targets(struct perfring_tracer *tracer,
			 const struct perfring_tracer_options *options,
			 struct perfring_error *error)
{
	struct perfring_capture *capture = tracer->capture;
	int ret = options->system ? perfring_capture_attach_system(capture, error) : 0;

	if (ret >= 0 && options->cgroup)
		ret = perfring_capture_attach_cgroup(capture, options->cgroup, error);
	for (size_t i = 0; ret >= 0 && i < options->process_count; i++)
		ret = tracer->is_polling ? poll_target(tracer, options->processes[i], false, error)
					 : perfring_capture_attach_process(
						   capture, options->processes[i], error);
	for (size_t i = 0; ret >= 0 && i < options->thread_count; i++)
		ret = tracer->is_polling
			      ? poll_target(tracer, options->threads[i], true, error)
			      : perfring_capture_attach_thread(capture, options->threads[i], error);
	if (ret >= 0 && tracer->is_polling)
		ret = pfr_tracer_note(tracer, PFR_NOTE_POLLING, pfr_now(), error);
	/* Last, so that it does not run if anything else fails. */
	return ret >= 0 && options->command ? start_command(tracer, options->command, error) : ret;
}

static int start(struct perfring_tracer *tracer, const struct perfring_tracer_options *options,
		 struct perfring_error *error)
{
	const struct perfring_capture_options how = { sizeof(how), .slack_ns = SLACK,
						      .cpu_wide = options->cpu_wide };
	const uint64_t seed = pfr_now();
	int probe = -1;

	if (!options->command && !options->process_count && !options->thread_count &&
	    !options->cgroup && !options->system)
		return PFR_FAIL(error, EINVAL, "there is nothing to trace");
	memcpy(tracer->random_state, &seed, sizeof(tracer->random_state));
	/* By schedstat a sleep with no sample would have the stack of an earlier one. */
	if (options->budget != PERFRING_TRACER_EXACT && !options->schedstat)
		tracer->pacer.budget = options->budget ? options->budget : PERFRING_TRACER_BUDGET;

	int ret = perfring_capture_new(&tracer->capture, &how, error);

	if (ret == 0) {
		tracer->stream = perfring_capture_stream(tracer->capture);
		ret = pfr_tracer_choose_events(tracer, options, &probe, error);
	}
	if (ret == 0)
		ret = pfr_tracer_prepare_looks(tracer, error);
	if (ret == 0)
		ret = start_targets(tracer, options, error);
	pfr_close(probe);
	tracer->end_at = options->duration_ns
				 ? pfr_now() + PFR_MIN(options->duration_ns, (uint64_t)INT64_MAX)
				 : UINT64_MAX;
	return PFR_MIN(ret, 0);
}

int perfring_tracer_new(struct perfring_tracer **tracer, struct perfring_sleeps *sleeps,
			const struct perfring_tracer_options *given, struct perfring_error *error)
{
	struct perfring_tracer_options options;
	int ret = PFR_OPTIONS_LOAD(&options, given, error);

	*tracer = NULL;
	if (ret < 0)
		return ret;

	struct perfring_tracer *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	*made = (struct perfring_tracer){ .sleeps = sleeps, .stacks = -1, .all_wakers = -1 };
	sleeps->has_tracer = true;
	ret = start(made, &options, error);
	if (ret < 0)
		perfring_tracer_free(made);
	else
		*tracer = made;
	return ret;
}

void perfring_tracer_free(struct perfring_tracer *tracer)
{
	if (!tracer)
		return;
	tracer->sleeps->has_tracer = false;
	perfring_capture_free(tracer->capture);
	pfr_table_free(&tracer->poller.processes);
	pfr_table_free(&tracer->poller.threads);
	free(tracer);
}

void perfring_tracer_stop(struct perfring_tracer *tracer)
{
	__atomic_store_n(&tracer->stop_is_asked, 1, __ATOMIC_RELAXED);
}

const struct perfring_stream *perfring_tracer_stream(const struct perfring_tracer *tracer)
{
	return tracer->stream;
}

const char *perfring_tracer_notice(const struct perfring_tracer *tracer, size_t index)
{
	return perfring_capture_notice(tracer->capture, index);
}

/* A SWITCH record wakes nobody, so sleeps that need a look are found only by asking often. */
static uint64_t chores_period(const struct perfring_tracer *tracer, uint64_t now)
{
	const struct perfring_sleeps *sleeps = tracer->sleeps;
	const bool is_brisk = tracer->stacks < 0 || tracer->pacer.is_thinning ||
			      sleeps->wanted.count > 0 ||
			      (sleeps->last_cut_at && now - sleeps->last_cut_at < CUT_MEMORY);

	return is_brisk ? BRISK_PERIOD : CALM_PERIOD;
}

static int do_chores(struct perfring_tracer *tracer, uint64_t now, struct perfring_error *error)
{
	bool is_over =
		now >= tracer->end_at || __atomic_load_n(&tracer->stop_is_asked, __ATOMIC_RELAXED);
	int ret = pfr_tracer_look(tracer, is_over, error);

	if (ret == 0 && tracer->is_polling) {
		ret = pfr_poller_run(tracer, pfr_now(), error);
		is_over |= ret == 0;
	}
	if (ret >= 0 && !is_over)
		ret = pfr_pacer_run(tracer, pfr_now(), error);
	if (ret >= 0 && tracer->sleeps->started_at && now - tracer->last_note_at >= TICK_PERIOD)
		ret = pfr_tracer_note(tracer, PFR_NOTE_TICK, pfr_now(), error);
	if (is_over)
		perfring_stream_stop(tracer->stream);
	tracer->next_chores_at =
		is_over ? UINT64_MAX : PFR_MIN(now + chores_period(tracer, now), tracer->end_at);
	return PFR_MIN(ret, 0);
}

static int take(struct perfring_tracer *tracer, const struct perfring_record *record,
		struct perfring_error *error)
{
	int ret = pfr_pacer_count(tracer, record, error);

	if (ret == 0)
		ret = perfring_sleeps_update(tracer->sleeps, tracer->stream, record, error);
	if (ret == 0 && tracer->sleeps->woke_from_outside)
		ret = pfr_tracer_name_waker(tracer, record, error);
	tracer->sleeps->woke_from_outside = false;
	return ret < 0 ? ret : 1;
}

/* Chores wait for the end of a batch, when the join is up to date, unless we are far behind. */
static bool is_overdue(const struct perfring_tracer *tracer)
{
	return tracer->sleeps->window.end > tracer->next_chores_at &&
	       tracer->sleeps->window.end - tracer->next_chores_at > CALM_PERIOD;
}

int perfring_tracer_next(struct perfring_tracer *tracer, struct perfring_record *record,
			 int timeout_ms, struct perfring_error *error)
{
	uint64_t deadline = 0;
	int wait_ms = 0, ret = is_overdue(tracer) ? do_chores(tracer, pfr_now(), error) : 0;

	while (ret == 0) {
		ret = perfring_stream_next(tracer->stream, record, wait_ms, error);
		if (ret > 0)
			return take(tracer, record, error);
		if (ret == 0 && !tracer->has_ended) {
			tracer->has_ended = true;
			ret = pfr_tracer_note(tracer, PFR_NOTE_TICK,
					      perfring_capture_horizon(tracer->capture), error);
			continue;
		}
		if (ret != -EAGAIN)
			return ret;

		uint64_t now = pfr_now();

		if (!deadline)
			deadline = timeout_ms < 0 ? UINT64_MAX
						  : now + (uint64_t)timeout_ms * PFR_MILLISECOND;
		/* What the last batch showed may call for haste. */
		if (tracer->next_chores_at != UINT64_MAX &&
		    tracer->next_chores_at > now + BRISK_PERIOD &&
		    chores_period(tracer, now) == BRISK_PERIOD)
			tracer->next_chores_at = now;
		ret = now >= tracer->next_chores_at ? do_chores(tracer, now, error) : 0;
		now = pfr_now();
		if (ret == 0 && now >= deadline)
			return PFR_FAIL_FIXED(error, EAGAIN, "no record is ready yet");

		const uint64_t until =
			PFR_MIN(PFR_MIN(deadline, tracer->next_chores_at), now + CALM_PERIOD);

		wait_ms = until > now ? (int)((until - now + PFR_MILLISECOND - 1) / PFR_MILLISECOND)
				      : 0;
	}
	return ret;
}
