// SPDX-License-Identifier: MIT
#include "stall.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t current;

void stall_enter(void)
{
	static sig_atomic_t last;

	last = last == SIG_ATOMIC_MAX ? 1 : last + 1;
	current = last;
}

void stall_leave(void)
{
	current = 0;
}

int stall_current(void)
{
	return current;
}

bool stall_write_if_ready(const char *text)
{
	struct pollfd output = { STDERR_FILENO, POLLOUT };

	if (poll(&output, 1, 0) != 1 || output.revents != POLLOUT)
		return false;
	return write(STDERR_FILENO, text, strlen(text)) >= 0;
}
