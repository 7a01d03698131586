/* SPDX-License-Identifier: MIT */
/* What the tool says on standard error. */
#ifndef DUMP_MESSAGE_H
#define DUMP_MESSAGE_H

#include <errno.h>

#include <perfring/report.h>

#define MESSAGE_PREFIX "perfring-dump: "

/* Both are escaped. `about` may be NULL. */
static inline void complain(const char *about, const char *message)
{
	fputs(MESSAGE_PREFIX, stderr);
	if (about) {
		perfring_text_write(stderr, about);
		fputs(": ", stderr);
	}
	perfring_text_write(stderr, message);
	fputc('\n', stderr);
}

static inline int out_of_memory(struct perfring_error *error)
{
	*error = (struct perfring_error){ ENOMEM, "out of memory" };
	return -ENOMEM;
}

#endif
