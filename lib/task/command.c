// SPDX-License-Identifier: MIT
/* A child that waits between fork and exec. One socket lets it go, and carries back a failure. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/task.h>

#include "base/error.h"
#include "base/host.h"

#define NOT_REAPED (-1)

struct perfring_command {
	pid_t pid;
	int socket; /* -1 once the child has been let go */
	int status;
	char name[256];
};

/* Only async-signal-safe calls: another thread of the parent may have held any lock. */
static _Noreturn void wait_then_exec(int socket, char *const argv[], const sigset_t *mask)
{
	char go;

	/* The parent's handlers must not run in this copy of it. */
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	}
	pthread_sigmask(SIG_SETMASK, mask, NULL);
	if (PFR_RETRY(read(socket, &go, 1)) == 1) {
		execvp(argv[0], argv);

		const int code = errno;

		send(socket, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(127);
}

static int start(struct perfring_command *command, char *const argv[])
{
	sigset_t all, mask;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	command->pid = fork();
	if (command->pid == 0) {
		close(pair[0]);
		wait_then_exec(pair[1], argv, &mask);
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	pfr_close(pair[1]);
	command->socket = pair[0];
	if (command->pid < 0)
		pfr_close(pair[0]);
	return command->pid;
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
	if (start(made, argv) < 0) {
		const int ret = PFR_FAIL_ERRNO(error, "cannot start a process for %s", argv[0]);

		free(made);
		return ret;
	}
	*command = made;
	return 0;
}

pid_t perfring_command_pid(const struct perfring_command *command)
{
	return command->pid;
}

int perfring_command_run(struct perfring_command *command, struct perfring_error *error)
{
	int code = 0;

	if (command->socket < 0)
		return PFR_FAIL(error, EALREADY, "%s has been run already", command->name);
	if (PFR_RETRY(send(command->socket, "", 1, MSG_NOSIGNAL)) < 0)
		return PFR_FAIL_ERRNO(error, "cannot let %s start", command->name);

	/* An exec that works closes the other end. */
	const ssize_t got = PFR_RETRY(read(command->socket, &code, sizeof(code)));

	if (got < 0)
		return PFR_FAIL_ERRNO(error, "cannot tell whether %s started", command->name);
	pfr_close(command->socket);
	command->socket = -1;
	if (got == 0)
		return 0;
	perfring_command_wait(command, NULL);
	errno = code;
	return PFR_FAIL_ERRNO(error, "cannot run %s", command->name);
}

int perfring_command_wait(struct perfring_command *command, struct perfring_error *error)
{
	int status;

	if (command->status != NOT_REAPED)
		return command->status;
	if (command->socket >= 0)
		return PFR_FAIL(error, EINVAL, "%s has not been run", command->name);
	if (PFR_RETRY(waitpid(command->pid, &status, 0)) < 0)
		return PFR_FAIL_ERRNO(error, "cannot wait for %s", command->name);
	command->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return command->status;
}

void perfring_command_free(struct perfring_command *command)
{
	if (!command)
		return;
	if (command->socket >= 0) {
		pfr_close(command->socket);
		command->socket = -1;
		kill(command->pid, SIGKILL);
		perfring_command_wait(command, NULL);
	} else if (command->status == NOT_REAPED) {
		waitpid(command->pid, NULL, WNOHANG);
	}
	free(command);
}
