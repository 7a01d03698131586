/* SPDX-License-Identifier: MIT */
/* This machine: the small files of /proc and /sys. */
#ifndef PFR_BASE_HOST_H
#define PFR_BASE_HOST_H

#include <perfring/base.h>

#include "base/clock.h"
#include "base/compiler.h"

/* "/proc" and "/sys", unless the environment names other places. */
const char *pfr_procfs(void);
const char *pfr_sysfs(void);

/* Fails with -EXDEV if /proc is of another pid namespace, where the ids mean other tasks. */
int pfr_check_procfs(struct perfring_error *error);

/* Opens a formatted path, close-on-exec. Returns the descriptor or a negative errno. */
int pfr_open(int flags, const char *format, ...) PFR_PRINTF(2);

/* Closes `fd` unless it is negative, and preserves errno. */
void pfr_close(int fd);

/* Reads `fd` to its end into a new NUL-terminated buffer. Returns the size; -EFBIG past `limit`. */
ssize_t pfr_read_all(int fd, size_t limit, char **text);

/* Reads the start of a file into `text`, NUL-terminated and less trailing white space. */
ssize_t pfr_read_text(char *text, size_t capacity, const char *format, ...) PFR_PRINTF(3);

/* Reads a file that starts with a decimal number. */
int pfr_read_number(int64_t *number, const char *format, ...) PFR_PRINTF(2);

#endif
