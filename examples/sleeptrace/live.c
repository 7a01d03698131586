// SPDX-License-Identifier: MIT
#include "live.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command.h"
#include "failure.h"
#include "quantity.h"
#include "save.h"
#include "signals.h"
#include "status.h"

#define STATUS_PERIOD (250 * MILLISECOND_NS)

/* This is the kernel's struct sched_attr, whose header clashes with libc's. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns, deadline, period;
};

static bool has_started;

bool live_has_started(void)
{
	return has_started;
}

/* The command has been forked by now, so it gets none of this. */
static void take_resources(void)
{
	const struct scheduling prompt = { sizeof(prompt), .nice = -20,
					   .slice_ns = 300 * MICROSECOND_NS };
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	/* A reader that waits for a CPU loses records. Without privilege this does nothing. */
	syscall(SYS_sched_setattr, 0, &prompt, 0);
}

/* The library's advice names a member of its options, where our user has a flag. */
static void name_our_flag(struct perfring_error *error)
{
	const struct perfring_error original = *error;
	const char *member = strstr(original.message, "cpu_wide");

	if (!member)
		return;

	const size_t at = (size_t)(member - original.message);

	snprintf(error->message + at, sizeof(error->message) - at, "--cpu-wide%.400s",
		 member + strlen("cpu_wide"));
}

static int follow(struct perfring_tracer *tracer, const struct perfring_window *window,
		  struct recording *recording, struct perfring_error *error)
{
	uint64_t status_at = 0;

	for (;;) {
		struct perfring_record record;
		int ret = perfring_tracer_next(tracer, &record, -1, error);

		if (ret == -EINTR)
			continue;
		if (ret <= 0)
			return ret;
		if (recording) {
			ret = save_record(recording, &record, window->end, error);
			if (ret < 0)
				return ret;
		}
		if (window->end == 0 || window->end < status_at)
			continue;
		/* A short trace gets no status line. */
		if (status_at != 0)
			status_show(window);
		status_at = window->end + STATUS_PERIOD;
	}
}

static int trace(struct perfring_tracer *tracer, struct perfring_sleeps *sleeps,
		 struct recording *recording, struct perfring_error *error)
{
	int ret;

	if (recording) {
		ret = save_events(recording, perfring_tracer_stream(tracer), error);
		if (ret < 0)
			return ret;
	}
	signals_stop_tracer(tracer);
	ret = follow(tracer, perfring_sleeps_window(sleeps), recording, error);
	signals_stop_tracer(NULL);
	status_hide();
	return ret;
}

/* Each step is taken whatever failed before it, and the first failure is the one to tell. */
static int trace_and_finish(struct perfring_tracer *tracer, struct perfring_sleeps *sleeps,
			    struct recording *recording, struct perfring_error *error)
{
	int ret = trace(tracer, sleeps, recording, error);

	if (recording && ret < 0)
		save_finish(recording, NULL);
	else if (recording)
		ret = save_finish(recording, error);

	/* The callbacks write to `error` too. */
	const struct perfring_error first = *error;
	const int finished = perfring_sleeps_finish(sleeps, error);

	for (size_t i = 0; perfring_tracer_notice(tracer, i); i++)
		complain(perfring_tracer_notice(tracer, i));
	if (ret >= 0)
		return finished;
	*error = first;
	return ret;
}

int live_run(const struct options *options, char **argv, struct perfring_system *system,
	     struct perfring_sleeps *sleeps, struct perfring_error *error)
{
	struct recording *recording = NULL;
	struct perfring_tracer *tracer = NULL;
	int ret;

	take_resources();
	signals_defer();
	if (options->save) {
		ret = save_open(&recording, options->save, argv, system, error);
		if (ret < 0)
			goto out;
	}
	ret = perfring_tracer_new(&tracer, sleeps, &options->tracer, error);
	if (ret < 0) {
		name_our_flag(error);
		goto out;
	}
	if (command_was_cancelled())
		goto out;
	has_started = true;
	ret = trace_and_finish(tracer, sleeps, recording, error);
out:
	save_free(recording);
	perfring_tracer_free(tracer);
	/* A start that a signal upset is no failure to complain of. */
	if (!has_started && signals_received()) {
		command_free();
		signals_end_process();
	}
	return ret;
}
