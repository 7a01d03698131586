/* SPDX-License-Identifier: MIT */
/* Whole reads and writes. They return a negative errno if they fail. */
#ifndef PFR_FILE_IO_H
#define PFR_FILE_IO_H

#include <perfring/base.h>

/* Returns fewer than `size` bytes only at the end of the file. */
ssize_t pfr_read_at(int fd, void *bytes, size_t size, uint64_t offset);

int pfr_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

/* At the descriptor's own position. It waits for room, and raises no SIGPIPE. */
int pfr_write(int fd, const void *bytes, size_t size);

/* Creates a file with mode 0600, at a `path` whose last six characters it chooses. As open(2). */
int pfr_create_unique(char *path);

/* Opens a new file without a name in TMPDIR. */
int pfr_scratch_file(struct perfring_error *error);

#endif
