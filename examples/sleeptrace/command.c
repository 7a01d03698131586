// SPDX-License-Identifier: MIT
#include "command.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "failure.h"
#include "relay.h"

static struct perfring_command *forked;
/* It is 0 once the id may be another process's. */
static volatile sig_atomic_t pid;
/* The command alone has the other end of this pipe, and loses it when it execs. */
static volatile sig_atomic_t exec_pipe = -1;
static volatile sig_atomic_t was_cancelled;

static int start_relay(char **argv, struct perfring_error *error)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);

	const int ret = relay_start(pid, argv, error);

	sigprocmask(SIG_SETMASK, &before, NULL);
	return ret;
}

int command_fork(struct perfring_command **command, char *const words[], char **argv,
		 struct perfring_error *error)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(error, errno, "cannot make a pipe");

	const int ret = perfring_command_new(&forked, words, error);

	close(ends[1]);
	exec_pipe = ends[0];
	if (ret < 0)
		return ret;
	*command = forked;
	pid = perfring_command_pid(forked);
	/* An ignored SIGCHLD would throw away the command's status. */
	signal(SIGCHLD, SIG_DFL);
	return start_relay(argv, error);
}

static bool is_waiting_to_start(void)
{
	return poll(&(struct pollfd){ .fd = exec_pipe }, 1, 0) == 0;
}

void command_signal(int number)
{
	if (!pid)
		return;
	if (!is_waiting_to_start()) {
		relay_signal(number);
		return;
	}
	/* It may have been born with this signal ignored. */
	kill(pid, SIGKILL);
	was_cancelled = true;
}

bool command_was_cancelled(void)
{
	return was_cancelled;
}

static void stop_signalling(void)
{
	pid = 0;
	relay_stop();
}

bool command_could_not_run(void)
{
	if (!forked)
		return false;
	stop_signalling();
	/* One that failed to exec has a status, and one that was never let go has none. */
	return perfring_command_wait(forked, NULL) >= 0;
}

/* It leaves the command unreaped. A failure counts as an end, which command_status explains. */
static bool is_zombie(void)
{
	siginfo_t ended = { 0 };

	return waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended.si_pid;
}

bool command_has_ended(int timeout_ms)
{
	const struct timespec timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
	sigset_t child_signal;

	/* Blocked, a SIGCHLD that comes after the first check still ends the wait. */
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, NULL);
	if (!pid || is_zombie())
		return true;
	sigtimedwait(&child_signal, NULL, &timeout);
	return is_zombie();
}

int command_status(struct perfring_error *error)
{
	if (!pid)
		return 0;
	stop_signalling();
	return perfring_command_wait(forked, error);
}

void command_free(void)
{
	stop_signalling();
	perfring_command_free(forked);
	forked = NULL;
	if (exec_pipe >= 0)
		close(exec_pipe);
	exec_pipe = -1;
}
