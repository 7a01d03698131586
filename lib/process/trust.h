/* SPDX-License-Identifier: MIT */
/* How far this machine's files, kernel and clocks can speak for the machine that wrote the records.
 */
#ifndef PFR_PROCESS_TRUST_H
#define PFR_PROCESS_TRUST_H

#include <elf.h>
#include <time.h>

#include "base/table.h"
#include "process/frame.h"

#if defined(__x86_64__) || defined(__i386__)
#define PFR_HOST_MACHINE EM_X86_64
#elif defined(__aarch64__) || defined(__arm__)
#define PFR_HOST_MACHINE EM_AARCH64
#else
#define PFR_HOST_MACHINE EM_NONE
#endif

/* The machine of a recording that does not name its architecture. */
#define PFR_UNSTATED_MACHINE EM_NUM

/* Other files may read the members down to `same_kernel`. */
struct pfr_trust {
	uint16_t machine; /* EM_X86_64, EM_AARCH64, PFR_UNSTATED_MACHINE, or EM_NONE for another */
	bool is_recording;
	bool same_host, same_boot;
	bool same_kernel; /* the same build on the same host, and not known to be another boot */

	const struct perfring_origin *origin; /* only to compare with, since it may be gone */
	size_t file_count;		      /* how many of its files are in `build_ids` */
	struct pfr_table build_ids;	      /* by the hash of a path */
};

/* Starts with live records, which are of this boot. */
void pfr_trust_init(struct pfr_trust *trust);
void pfr_trust_free(struct pfr_trust *trust);

int pfr_trust_adopt(struct pfr_trust *trust, const struct perfring_origin *origin);

/* Takes note of a record's origin, which may be NULL. Fails only with a pfr_shortage. */
static inline int pfr_trust_update(struct pfr_trust *trust, const struct perfring_origin *origin)
{
	if (!origin || (origin == trust->origin && origin->file_count == trust->file_count))
		return 0;
	return pfr_trust_adopt(trust, origin);
}

/* The build id that the recording's header gives for `path`. Its size is 0 if there is none. */
struct perfring_build_id pfr_trust_build_id(const struct pfr_trust *trust, const char *path);

/* Whether the header lists two different files at `path`, which then identifies neither. */
bool pfr_trust_is_ambiguous(const struct pfr_trust *trust, const char *path);

/* When `record` was written. If its clock is not ours, that is any time up to now. */
struct pfr_moment pfr_trust_moment(const struct pfr_trust *trust,
				   const struct perfring_record *record);

/* The same on the wall clock, to compare with a file's times. Returns 0 if it cannot be told. */
uint64_t pfr_trust_wall_time(const struct pfr_trust *trust, const struct perfring_record *record);

static inline uint64_t pfr_nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

#endif
