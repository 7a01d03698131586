// SPDX-License-Identifier: MIT
#include "status.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "durations.h"
#include "stall.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
/* Down and up again scrolls if the cursor is on the last row, and keeps its column. */
#define MAKE_ROOM "\033D\033M"
#define SCROLL_ROWS_UP_TO "\033[1;%ur"
#define SCROLL_ALL_ROWS "\033[r"
#define GO_TO_ROW "\033[%u;1H"
#define ERASE_REST_OF_ROW "\033[K"

/* The row that does not scroll, or 0, and the codes that give it back. */
static volatile unsigned int reserved_row;
static char release_codes[64];

bool is_capable_terminal(int fd)
{
	const char *name = getenv("TERM");

	return name && strcmp(name, "dumb") != 0 && isatty(fd);
}

static bool has_room_for_status(struct winsize *size)
{
	if (!is_capable_terminal(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp())
		return false;
	return ioctl(STDERR_FILENO, TIOCGWINSZ, size) == 0 && size->ws_row >= 3 &&
	       size->ws_col >= 2;
}

static bool reserve_row(unsigned int row)
{
	char codes[64];

	status_hide_if_ready();
	snprintf(codes, sizeof(codes), MAKE_ROOM SAVE_CURSOR SCROLL_ROWS_UP_TO RESTORE_CURSOR,
		 row - 1);
	if (!stall_write_if_ready(codes))
		return false;
	snprintf(release_codes, sizeof(release_codes),
		 SAVE_CURSOR SCROLL_ALL_ROWS GO_TO_ROW ERASE_REST_OF_ROW RESTORE_CURSOR, row);
	reserved_row = row;
	return true;
}

/* It never waits for the terminal, since records would be lost meanwhile. */
void status_show(const struct perfring_window *window)
{
	struct winsize size;
	char line[120], codes[256];

	if (!has_room_for_status(&size))
		return;
	if (reserved_row != size.ws_row && !reserve_row(size.ws_row))
		return;
	snprintf(line, sizeof(line),
		 "sleeptrace: %s, %" PRIu64 " switch%s, %" PRIu64 " lost%s. Ctrl-C reports.",
		 time_text(window->end - window->start).text, window->switches,
		 window->switches == 1 ? "" : "es", window->lost,
		 window->skipped ? ", sampling stacks" : "");
	snprintf(codes, sizeof(codes),
		 SAVE_CURSOR GO_TO_ROW "%.*s" ERASE_REST_OF_ROW RESTORE_CURSOR, reserved_row,
		 size.ws_col - 1, line);
	stall_write_if_ready(codes);
}

void status_hide(void)
{
	if (!reserved_row)
		return;
	stall_enter();
	fputs(release_codes, stderr);
	fflush(stderr);
	stall_leave();
	reserved_row = 0;
}

void status_hide_if_ready(void)
{
	if (reserved_row && stall_write_if_ready(release_codes))
		reserved_row = 0;
}
