// SPDX-License-Identifier: MIT
#include "status.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "durations.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
/* Down and up again: scrolls if the cursor is on the last row, and keeps its column. */
#define MAKE_ROOM "\033D\033M"

static unsigned int reserved_row;

static void send(const char *codes)
{
	fputs(codes, stderr);
	fflush(stderr);
}

void status_show(const struct perfring_window *window)
{
	const char *terminal = getenv("TERM");
	struct winsize size;
	char line[120], codes[256];

	if (!terminal || strcmp(terminal, "dumb") == 0 || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
	    ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row < 3 || size.ws_col < 2)
		return;
	if (reserved_row != size.ws_row) {
		status_hide();
		reserved_row = size.ws_row;
		snprintf(codes, sizeof(codes), MAKE_ROOM SAVE_CURSOR "\033[1;%ur" RESTORE_CURSOR,
			 reserved_row - 1);
		send(codes);
	}
	snprintf(line, sizeof(line),
		 "sleeptrace: %s, %" PRIu64 " switches, %" PRIu64 " lost%s. Ctrl-C reports.",
		 time_text(window->end - window->start).text, window->switches, window->lost,
		 window->skipped ? ", sampling stacks" : "");
	snprintf(codes, sizeof(codes), SAVE_CURSOR "\033[%u;1H%.*s\033[K" RESTORE_CURSOR,
		 reserved_row, size.ws_col - 1, line);
	send(codes);
}

void status_hide(void)
{
	char codes[64];

	if (!reserved_row)
		return;
	snprintf(codes, sizeof(codes), SAVE_CURSOR "\033[r\033[%u;1H\033[K" RESTORE_CURSOR,
		 reserved_row);
	send(codes);
	reserved_row = 0;
}
