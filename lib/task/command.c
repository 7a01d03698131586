// SPDX-License-Identifier: MIT
/* A child that waits between fork and exec. One socket lets it go, and carries back a failure. */
#include "task/command.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/owner.h"

#define NOT_REAPED (-1)
/* A shell's exit statuses. */
#define NOT_RUN 127
#define FIRST_SIGNAL_STATUS 128

struct perfring_command {
	struct pfr_owner owner;
	pid_t pid;
	int socket; /* -1 once the child has been let go */
	int status;
	char name[256];
};

/* The parent's handlers must not run in this copy of it. */
static void reset_handlers(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	}
}

/* The socket stays open after the parent's death if another child of it holds a copy. */
static bool is_let_go(int socket, int parent_pidfd)
{
	struct pollfd waits[] = { { socket, POLLIN }, { parent_pidfd, POLLIN } };
	char go;

	if (PFR_RETRY(poll(waits, PFR_COUNT(waits), -1)) > 0 && waits[0].revents == 0)
		return false;
	return PFR_RETRY(read(socket, &go, 1)) == 1;
}

/* Only async-signal-safe calls: another thread of the parent may have held any lock. */
static _Noreturn void wait_then_exec(int socket, int parent_pidfd, char *const argv[],
				     const sigset_t *mask)
{
	reset_handlers();
	pthread_sigmask(SIG_SETMASK, mask, NULL);
	if (is_let_go(socket, parent_pidfd)) {
		execvp(argv[0], argv);

		const int code = errno;

		send(socket, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(NOT_RUN);
}

static int start(struct perfring_command *command, char *const argv[], struct perfring_error *error)
{
	sigset_t all, mask;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return PFR_FAIL_ERRNO(error, "cannot start a process for %s", argv[0]);

	/* Where this is forbidden, the socket alone tells of our death. */
	const int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	command->pid = fork();
	if (command->pid == 0) {
		close(pair[0]);
		wait_then_exec(pair[1], pidfd, argv, &mask);
	}

	const int ret = command->pid < 0
				? PFR_FAIL_ERRNO(error, "cannot start a process for %s", argv[0])
				: 0;

	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	pfr_close(pidfd);
	pfr_close(pair[1]);
	if (ret < 0)
		pfr_close(pair[0]);
	command->socket = pair[0];
	return ret;
}

int perfring_command_new(struct perfring_command **command, char *const argv[],
			 struct perfring_error *error)
{
	*command = NULL;
	if (!argv || !argv[0])
		return PFR_FAIL(error, EINVAL, "there is no command to run");

	struct perfring_command *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->status = NOT_REAPED;
	snprintf(made->name, sizeof(made->name), "%s", argv[0]);

	int ret = pfr_owner_claim(&made->owner, error);

	if (ret < 0)
		goto fail;
	ret = start(made, argv, error);
	if (ret < 0)
		goto fail;
	*command = made;
	return 0;
fail:
	free(made);
	return ret;
}

pid_t perfring_command_pid(const struct perfring_command *command)
{
	return command->pid;
}

static void close_socket(struct perfring_command *command)
{
	pfr_close(command->socket);
	command->socket = -1;
}

static int reap(struct perfring_command *command, struct perfring_error *error)
{
	int status;

	if (command->status != NOT_REAPED)
		return command->status;
	if (PFR_RETRY(waitpid(command->pid, &status, 0)) < 0)
		return PFR_FAIL_ERRNO(error, "cannot wait for %s", command->name);
	command->status =
		WIFEXITED(status) ? WEXITSTATUS(status) : FIRST_SIGNAL_STATUS + WTERMSIG(status);
	return command->status;
}

static int end_waiting_child(struct perfring_command *command)
{
	if (command->socket >= 0) {
		kill(command->pid, SIGKILL);
		close_socket(command);
	}
	return reap(command, NULL);
}

int pfr_command_explain_early_end(struct perfring_command *command, struct perfring_error *error)
{
	const int status = end_waiting_child(command);

	if (status > FIRST_SIGNAL_STATUS)
		return PFR_FAIL(error, ECANCELED, "%s was ended by signal %d before it started",
				command->name, status - FIRST_SIGNAL_STATUS);
	return PFR_FAIL(error, ECANCELED, "%s ended before it started", command->name);
}

int perfring_command_run(struct perfring_command *command, struct perfring_error *error)
{
	const int ret = pfr_owner_check(&command->owner, "command", error);
	int code = 0;

	if (ret < 0)
		return ret;
	if (command->socket < 0)
		return PFR_FAIL(error, EALREADY, "%s has been run already", command->name);
	if (PFR_RETRY(send(command->socket, "", 1, MSG_NOSIGNAL)) < 0)
		return errno == EPIPE ? pfr_command_explain_early_end(command, error)
				      : PFR_FAIL_ERRNO(error, "cannot let %s start", command->name);

	/*
	 * An exec that works closes the other end. A death that leaves our byte unread resets it.
	 */
	const ssize_t got = PFR_RETRY(read(command->socket, &code, sizeof(code)));

	if (got < 0 && errno == ECONNRESET)
		return pfr_command_explain_early_end(command, error);
	if (got < 0)
		return PFR_FAIL_ERRNO(error, "cannot tell whether %s started", command->name);
	close_socket(command);
	if (got == 0)
		return 0;
	reap(command, NULL);
	errno = code;
	return PFR_FAIL_ERRNO(error, "cannot run %s", command->name);
}

int perfring_command_wait(struct perfring_command *command, struct perfring_error *error)
{
	const int ret = pfr_owner_check(&command->owner, "command", error);

	if (ret < 0)
		return ret;
	if (command->socket >= 0)
		return PFR_FAIL(error, EINVAL, "%s has not been run", command->name);
	return reap(command, error);
}

void perfring_command_free(struct perfring_command *command)
{
	if (!command)
		return;
	if (!pfr_owner_is_caller(&command->owner))
		pfr_close(command->socket);
	else if (command->socket >= 0)
		end_waiting_child(command);
	else if (command->status == NOT_REAPED)
		waitpid(command->pid, NULL, WNOHANG);
	free(command);
}
