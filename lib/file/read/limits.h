/* SPDX-License-Identifier: MIT */
/* What the reader refuses, so that no recording can exhaust memory or time. */
#ifndef PFR_FILE_READ_LIMITS_H
#define PFR_FILE_READ_LIMITS_H

#include "base/error.h"
#include "file/format.h"

#define PFR_FILE_ID_LIMIT (1U << 21)
#define PFR_FILE_ATTR_LIMIT 4096U
#define PFR_FILE_FOLDER_LIMIT 4096U	      /* files data.N */
#define PFR_FILE_FEATURE_LIMIT (32 * PFR_MIB) /* one feature that is read, or tracing data */
#define PFR_FILE_HEADER_LIMIT (32 * PFR_MIB)  /* all that is kept of the features */
#define PFR_FILE_SPILL_LIMIT (2048ULL * PFR_MIB)
/* Compressed data may grow by this ratio, and by the allowance besides. */
#define PFR_FILE_UNPACK_RATIO 8192U
#define PFR_FILE_UNPACK_ALLOWANCE (64 * PFR_MIB)

/* `what` is a subject, such as "tracing data". */
static inline int pfr_check_feature_size(uint64_t size, const char *what,
					 struct perfring_error *error)
{
	if (size > PFR_FILE_FEATURE_LIMIT)
		return PFR_FAIL(error, EFBIG, "%s is over the limit of %zu MiB", what,
				PFR_FILE_FEATURE_LIMIT / PFR_MIB);
	return 0;
}

#endif
