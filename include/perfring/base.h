/* SPDX-License-Identifier: MIT */
/**
 * base - errors, and the rules that hold for every call
 *
 * Errors: a call that fails returns a negative errno. If it takes a `struct perfring_error`, it
 * also writes the cause and the remedy there. That argument comes last and may be NULL.
 *
 * Objects are opaque. A constructor returns its object through its first argument, and every
 * `_free` accepts NULL. An object belongs to one thread at a time. The library never prints,
 * exits, installs a signal handler or starts a thread, and its descriptors are close-on-exec.
 *
 * An object that holds descriptors, mappings or a child belongs to the process that made it. A
 * forked child may free its copy, and its other calls fail with -EPERM.
 *
 * Option structs start with `size`, which the caller sets to `sizeof` the struct. A zero member
 * means its default, and a NULL struct means all the defaults.
 *
 * The environment variables PERFRING_PROCFS, PERFRING_SYSFS and PERFRING_TRACEFS name other
 * places for /proc, /sys and tracefs. Set-user-ID programs ignore them.
 */
#ifndef PERFRING_BASE_H
#define PERFRING_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PERFRING_API __attribute__((visibility("default")))

/* The library compiles each inline function once more, so that other languages can call it. */
#ifndef PERFRING_INLINE
#define PERFRING_INLINE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** Why a call failed. */
struct perfring_error {
	int code;	   /* the positive errno */
	char message[508]; /* the cause and the remedy, for a person; no final newline */
};

/** Returns the version of the library that is running, such as "1.0.0". */
PERFRING_API const char *perfring_version(void);

/**
 * Returns the time in nanoseconds as a capture's records have it: CLOCK_MONOTONIC, less the offset
 * of the caller's time namespace, which the kernel leaves out of records. Use it to stamp records
 * that you emit or produce, and to compare with a record's time or a capture's horizon. After its
 * first call in a process it is async-signal-safe.
 */
PERFRING_API uint64_t perfring_now(void);

#ifdef __cplusplus
}
#endif

#endif
