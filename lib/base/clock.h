/* SPDX-License-Identifier: MIT */
/*
 * The time as records have it. A time namespace shifts what clock_gettime returns, but not what the
 * kernel stamps on a record, so the library reads every clock through these calls.
 */
#ifndef PFR_BASE_CLOCK_H
#define PFR_BASE_CLOCK_H

#include <perfring/base.h>

#define PFR_MICROSECOND UINT64_C(1000)
#define PFR_MILLISECOND UINT64_C(1000000)
#define PFR_SECOND UINT64_C(1000000000)

/*
 * Reads `clock` in nanoseconds, without the offset of the caller's time namespace. The first call
 * in a process looks that offset up. Later ones are async-signal-safe.
 */
uint64_t pfr_clock_read(clockid_t clock);

/* The same for CLOCK_MONOTONIC, by which captures order their records. */
uint64_t pfr_now(void);

/* Looks the offsets up again, in case the process has entered another namespace. */
void pfr_clock_refresh(void);

#endif
