// SPDX-License-Identifier: MIT
/* sleeptrace: where a program sleeps, for how long, and who wakes it. This file is the wiring. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "output.h"
#include "save.h"
#include "status.h"

#define STATUS_PERIOD 250000000U
/* How long a command has to end by itself after Ctrl-C. */
#define GRACE_MS 2000

static struct options options;
static struct output output;
static struct profile profile;
static struct perfring_error error;
static struct perfring_command *command;
static struct perfring_tracer *volatile running_tracer;
static volatile sig_atomic_t stop_signal, command_pid;

static int on_sleep(const struct perfring_sleep *sleep, void *unused)
{
	const struct kind *kind;
	const int ret = profile_add_sleep(&profile, sleep, &kind, &error);

	(void)unused;
	if (ret == 0 && output.timeline && sleep->start &&
	    (kind ||
	     (sleep->basis == PERFRING_BASIS_SKIPPED && profile_wants_sleep(&profile, sleep))))
		trace_keep(output.timeline, sleep, kind);
	return ret;
}

static int on_thread(const struct perfring_thread *thread, void *unused)
{
	(void)unused;
	return profile_add_thread(&profile, thread, &error);
}

static int on_window(const struct perfring_window *window, void *unused)
{
	int ret = profile_resolve(&profile, window, &error);

	(void)unused;
	status_hide();
	/* Past the terminal's "^C". */
	if (stop_signal == SIGINT && isatty(STDERR_FILENO))
		fputc('\n', stderr);
	if (ret == 0)
		ret = output_report(&output, &profile, &error);
	profile_clear(&profile);
	return ret;
}

static int replay(struct perfring_sleeps *sleeps)
{
	struct perfring_file *file;
	struct perfring_record record;
	int ret = strcmp(options.input, "-") == 0
			  ? perfring_file_new_fd(&file, STDIN_FILENO, NULL, &error)
			  : perfring_file_new(&file, options.input, NULL, &error);

	if (ret < 0)
		return ret;

	struct perfring_stream *stream = perfring_file_stream(file);

	while (ret >= 0 && (ret = perfring_stream_next(stream, &record, -1, &error)) > 0)
		ret = perfring_sleeps_update(sleeps, stream, &record, &error);

	/* A damaged recording still gets the report of what could be read. */
	const struct perfring_error damage = error;
	const bool has_switches =
		perfring_sleeps_window(sleeps)->evidence != PERFRING_EVIDENCE_NONE;
	const int reported = has_switches ? perfring_sleeps_finish(sleeps, &error) : 0;

	perfring_file_free(file);
	if (ret < 0)
		error = damage;
	else if (!has_switches)
		return fail(&error, 0,
			    "%s holds no context switches; make it with sleeptrace --save, or with "
			    "perf record -g -e sched:sched_switch --switch-events",
			    options.input);
	return ret < 0 ? ret : reported;
}

static void on_signal(int number, siginfo_t *info, void *unused)
{
	const int saved = errno;

	(void)unused;
	stop_signal = number;
	if (running_tracer)
		perfring_tracer_stop(running_tracer);
	/* The terminal's own signals reach the command without us. */
	if (command_pid && info->si_code != SI_KERNEL)
		kill(command_pid, number);
	errno = saved;
}

/* The kernel's struct sched_attr, whose header clashes with libc's. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns, deadline, period;
};

/* The command has been forked by now, so it gets none of this. */
static void prepare_process(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	struct sigaction old;
	struct rlimit limit;

	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++)
		if (sigaction(signals[i], &action, &old) == 0 && signals[i] == SIGHUP &&
		    old.sa_handler == SIG_IGN)
			sigaction(SIGHUP, &old, NULL);
	/* An ignored SIGCHLD would throw away the command's status. */
	signal(SIGCHLD, SIG_DFL);
	/* A reader that leaves must not cost the recording its end. */
	signal(SIGPIPE, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	/* A reader that waits for a CPU loses records. Without privilege this does nothing. */
	syscall(SYS_sched_setattr, 0,
		&(struct scheduling){ sizeof(struct scheduling), .nice = -20, .slice_ns = 300000 },
		0);
}

static int follow(struct perfring_tracer *tracer, struct perfring_sleeps *sleeps,
		  struct perfring_writer *writer)
{
	const struct perfring_window *window = perfring_sleeps_window(sleeps);
	struct perfring_record record;
	uint64_t status_at = 0;
	int ret = writer ? save_events(writer, perfring_tracer_stream(tracer), &error) : 0;

	while (ret >= 0 && (ret = perfring_tracer_next(tracer, &record, -1, &error)) != 0) {
		if (ret > 0 && writer)
			ret = save_record(writer, profile.system, record, window->end, &error);
		if (ret == -EINTR)
			ret = 0;
		if (window->end < status_at || window->end == 0)
			continue;
		if (status_at)
			status_show(window);
		status_at = window->end + STATUS_PERIOD;
	}
	status_hide();
	return ret;
}

static int trace(struct perfring_sleeps *sleeps, char **argv, bool *could_not_run)
{
	const struct perfring_writer_options saving = { sizeof(saving), .command_line = argv };
	struct perfring_writer *writer = NULL;
	struct perfring_tracer *tracer = NULL;
	const char *notice;
	int ret = options.command ? perfring_command_new(&command, options.command, &error) : 0;

	options.tracer.command = command;
	prepare_process();
	if (ret == 0 && options.save)
		ret = perfring_writer_new(&writer, options.save, &saving, &error);
	if (ret == 0)
		ret = perfring_tracer_new(&tracer, sleeps, &options.tracer, &error);
	if (ret < 0) {
		/* A command that could not exec has been reaped, so it has a status. */
		*could_not_run = command && perfring_command_wait(command, NULL) >= 0;
		perfring_writer_free(writer);
		return ret;
	}
	command_pid = command ? perfring_command_pid(command) : 0;
	running_tracer = tracer;
	if (stop_signal)
		perfring_tracer_stop(tracer);
	ret = follow(tracer, sleeps, writer);
	running_tracer = NULL;

	/* What was traced is reported whatever ended the trace, a full disk included. */
	struct perfring_error cause = error;
	const int saved = writer ? perfring_writer_finish(writer, ret < 0 ? NULL : &cause) : 0;
	const int reported = perfring_sleeps_finish(sleeps, &error);

	ret = ret < 0 ? ret : saved;

	for (size_t i = 0; (notice = perfring_tracer_notice(tracer, i)); i++)
		complain(notice);
	perfring_writer_free(writer);
	perfring_tracer_free(tracer);
	if (ret < 0)
		error = cause;
	return ret < 0 ? ret : reported;
}

/* The trace can end first. We then wait with the command, unless we were told to stop. */
static int await_command(void)
{
	for (int waited_ms = 0; waited_ms < GRACE_MS; waited_ms += stop_signal ? 10 : 0) {
		siginfo_t ended = { 0 };

		if (waitid(P_PID, (id_t)command_pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 ||
		    ended.si_pid) {
			command_pid = 0;
			return perfring_command_wait(command, &error);
		}
		usleep(10000);
	}
	return 128 + stop_signal;
}

int main(int argc, char **argv)
{
	struct perfring_system_options where = { .size = sizeof(where) };
	struct perfring_sleeps *sleeps = NULL;
	bool could_not_run = false;

	options_parse(&options, argc, argv);
	setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
	options.join.on_sleep = on_sleep;
	options.join.on_thread = on_thread;
	options.join.on_window = on_window;
	/* A recording serves any later --state, and is joined in the same way again. */
	options.join.preemptions =
		options.states & 1U << PERFRING_STATE_RUNNABLE || options.save || options.input;
	profile.options = &options;
	where.sysroot = options.sysroot;

	int ret = output_open(&output, &options, &error);

	if (ret == 0)
		ret = perfring_system_new(&profile.system, &where, &error);
	if (ret == 0)
		ret = perfring_sleeps_new(&sleeps, profile.system, &options.join, &error);
	if (ret == 0)
		ret = options.input ? replay(sleeps) : trace(sleeps, argv, &could_not_run);
	output_close(&output);
	if (ret < 0)
		complain(error.message);

	const int status = command_pid ? await_command() : 0;
	profile_clear(&profile);
	perfring_command_free(command);
	perfring_sleeps_free(sleeps);
	perfring_system_free(profile.system);
	if (could_not_run)
		return ret == -ENOENT ? 127 : 126;
	return ret < 0 || status < 0 ? 1 : status;
}
