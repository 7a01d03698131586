// SPDX-License-Identifier: MIT
/*
 * sleeptrace: where a program sleeps, for how long, and who wakes it.
 *
 * Records come from a tracer (live.c) or a recording (replay.c), and the library's join makes
 * sleeps of them. Those are added up (summary.c), and each window becomes a report (output.c).
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "failure.h"
#include "live.h"
#include "output.h"
#include "replay.h"
#include "signals.h"
#include "stall.h"
#include "status.h"
#include "summary.h"

/* After a signal, the command has this long to end before we leave it running. */
#define GRACE_MS 2000

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

static struct options options;
static struct perfring_error error;
static struct summary *summary;
static struct output *output;
static bool has_seen_sleeps;

static int on_sleep(const struct perfring_sleep *sleep, void *unused)
{
	const struct group *group;
	const int ret = summary_add_sleep(summary, sleep, &group, &error);

	(void)unused;
	has_seen_sleeps = true;
	if (ret <= 0)
		return ret;
	return output_add_sleep(output, sleep, group, &error);
}

static int on_thread(const struct perfring_thread *thread, void *unused)
{
	(void)unused;
	return summary_add_thread(summary, thread, &error);
}

/* A recording without the right events must not read as a program that never slept. */
static bool can_show_sleeps(const struct perfring_window *window)
{
	if (!options.input)
		return true;
	if (window->evidence == PERFRING_EVIDENCE_NONE)
		return false;
	return window->from_tracer || window->switches > 0 || has_seen_sleeps;
}

static int report(const struct perfring_window *window)
{
	const struct findings *findings;
	const int ret = summary_finish(summary, window, &findings, &error);

	if (ret < 0)
		return ret;
	status_hide();
	/* The terminal has echoed "^C". */
	if (signals_received() == SIGINT && isatty(STDERR_FILENO))
		stall_write_if_ready("\n");
	return output_report(output, findings, &error);
}

static int on_window(const struct perfring_window *window, void *unused)
{
	const int ret = can_show_sleeps(window) ? report(window) : 0;

	(void)unused;
	summary_reset(summary);
	return ret;
}

static int replay(struct perfring_sleeps *sleeps)
{
	const int ret = replay_run(options.input, sleeps, &error);

	if (ret < 0 || output_has_report(output))
		return ret;
	return fail(
		&error, 0,
		"%s holds no context switches that show how long a thread slept; make it with "
		"sleeptrace --save, or with perf record -g -e sched:sched_switch --switch-events",
		options.input);
}

static int run(char **argv)
{
	const struct perfring_system_options where = { sizeof(where), .sysroot = options.sysroot };
	struct perfring_system *system;
	struct perfring_sleeps *sleeps = NULL;
	int ret = perfring_system_new(&system, &where, &error);

	if (ret < 0)
		return ret;
	ret = summary_new(&summary, &options, system, &error);
	if (ret < 0)
		goto out;

	options.join.on_sleep = on_sleep;
	options.join.on_thread = on_thread;
	options.join.on_window = on_window;
	ret = perfring_sleeps_new(&sleeps, system, &options.join, &error);
	if (ret < 0)
		goto out;
	ret = options.input ? replay(sleeps) : live_run(&options, argv, system, sleeps, &error);
out:
	perfring_sleeps_free(sleeps);
	summary_free(summary);
	perfring_system_free(system);
	return ret;
}

static int open_and_run(char **argv)
{
	int ret;

	if (options.command) {
		ret = command_fork(&options.tracer.command, options.command, argv, &error);
		if (ret < 0)
			return ret;
	}
	signals_catch();
	ret = output_open(&output, &options, &error);
	if (ret < 0)
		return ret;
	ret = run(argv);
	output_close(output);
	return ret;
}

/* The trace can end first. We then wait for the command, but only briefly after a signal. */
static int await_command(void)
{
	while (!signals_received() && !command_has_ended(GRACE_MS))
		continue;
	for (int waited_ms = 0; !command_has_ended(GRACE_MS / 20); waited_ms += GRACE_MS / 20) {
		if (waited_ms >= GRACE_MS) {
			complain("the command has not ended, and is left running");
			return EXIT_BY_SIGNAL + signals_received();
		}
	}

	const int status = command_status(&error);

	if (status < 0)
		complain(error.message);
	return status < 0 ? EXIT_FAILURE : status;
}

/* Two slips look like a program that does not exist. */
static void advise_on_command(const char *program)
{
	if (access(program, F_OK) == 0 || !*program)
		return;
	if (program[strspn(program, "0123456789")] == '\0')
		complain("to trace a running process, put -p before its id");
	else if (strchr(program, ' '))
		complain("leave out the quotes around a command, or put sh -c before them");
}

static int exit_status(int ret)
{
	if (ret >= 0)
		return await_command();
	complain(error.message);
	if (live_has_started()) {
		await_command();
		return EXIT_FAILURE;
	}
	if (!command_could_not_run())
		return EXIT_FAILURE;
	advise_on_command(options.command[0]);
	return ret == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/*
 * A descriptor of ours must not take the number of a standard stream that is closed, and with it
 * the output. The command still finds the stream closed.
 */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	/* Each message goes out in one write, and so stays whole among the command's own. */
	setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
	fill_closed_streams();
	options_parse(&options, argc, argv);

	const int status = exit_status(open_and_run(argv));

	command_free();
	options_free(&options);
	return status;
}
