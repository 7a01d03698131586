// SPDX-License-Identifier: MIT
#include "relay.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "failure.h"

#define RELAY_NAME "signal-relay"
/* timeout(1) signals its child first and the group just after. Such a pair counts as one. */
#define SETTLING_MICROSECONDS 20000

static pid_t relay_pid;
static volatile sig_atomic_t relay_socket = -1;

/* Whoever signals sleeptrace by its name must miss the relay, or that would look like a group. */
static void take_own_name(char **argv)
{
	const size_t room = strlen(argv[0]);

	for (char **word = argv; *word; word++)
		memset(*word, 0, strlen(*word));
	strncpy(argv[0], RELAY_NAME, room);
	prctl(PR_SET_NAME, RELAY_NAME);
}

/* Whether the relay has this signal pending too. It has not afterwards. */
static bool take_pending(int number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	return sigtimedwait(&only, NULL, &(struct timespec){ 0 }) == number;
}

static void pass_on(pid_t command, int number)
{
	const bool went_to_group = take_pending(number);

	if (!went_to_group || getpgid(command) != getpgrp())
		kill(command, number);
}

/* Each byte on the socket is a signal's number. The socket closes when sleeptrace ends. */
static _Noreturn void run_relay(int socket, pid_t command)
{
	unsigned char numbers[64];

	while (recv(socket, numbers, 1, MSG_PEEK) == 1) {
		usleep(SETTLING_MICROSECONDS);

		const ssize_t count = recv(socket, numbers, sizeof(numbers), 0);

		for (ssize_t i = 0; i < count; i++)
			if (!memchr(numbers, numbers[i], (size_t)i))
				pass_on(command, numbers[i]);
	}
	_exit(0);
}

int relay_start(pid_t command, char **argv, struct perfring_error *error)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return fail(error, errno, "cannot make a socket");

	const pid_t pid = fork();

	if (pid < 0) {
		const int ret = fail(error, errno, "cannot start a process to pass signals on");

		close(pair[0]);
		close(pair[1]);
		return ret;
	}
	if (pid == 0) {
		close(pair[0]);
		take_own_name(argv);
		run_relay(pair[1], command);
	}
	close(pair[1]);
	relay_pid = pid;
	relay_socket = pair[0];
	return 0;
}

void relay_signal(int number)
{
	const unsigned char byte = (unsigned char)number;

	if (relay_socket >= 0)
		send(relay_socket, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void relay_stop(void)
{
	const int socket = relay_socket;

	if (socket < 0)
		return;
	relay_socket = -1;
	close(socket);
	kill(relay_pid, SIGKILL);
	waitpid(relay_pid, NULL, 0);
}
