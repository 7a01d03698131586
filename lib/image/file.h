/* SPDX-License-Identifier: MIT */
/*
 * Files whose names come from a traced process or a recording. They are read and never mapped,
 * since a mapped file that shrinks raises SIGBUS.
 */
#ifndef PFR_IMAGE_FILE_H
#define PFR_IMAGE_FILE_H

#include <errno.h>
#include <sys/stat.h>

#include <perfring/record.h>

#include "base/compiler.h"

/* No table that is read from a file, or decompressed, is larger. */
#define PFR_TABLE_LIMIT (1U << 30)

/*
 * A file that is missing or malformed only costs names. Running out of memory or descriptors is an
 * error, so this gives `result` for that and 0 for anything else.
 */
static inline int pfr_shortage(int result)
{
	return result == -ENOMEM || result == -EMFILE || result == -ENFILE ? result : 0;
}

/* Opens a regular file for reading, without blocking, and without opening anything else. */
int pfr_file_open(int flags, const char *format, ...) PFR_PRINTF(2);

/* A nameless file that holds a copy of `bytes`. */
int pfr_file_from_memory(const void *bytes, size_t size);

/* Such a file with the caller's own vDSO. */
int pfr_file_from_vdso(void);

/* Reads up to `size` bytes. Returns how many there were. */
size_t pfr_file_read(int fd, uint64_t offset, void *bytes, size_t size);

/* Whether `fd` is the inode that an MMAP2 record names. */
bool pfr_file_is_mapped(int fd, const struct perfring_mmap *mapping);

/*
 * Opens the file of a live mapping: by its path, or else as its process or `parent` sees it. If
 * the mapping has an inode, it is that inode.
 */
int pfr_file_open_mapped(const struct perfring_mmap *mapping, pid_t parent);

/* Whether `fd` is still the file that `before` describes, with the same contents. */
bool pfr_file_unchanged(int fd, const struct stat *before);

#endif
