// SPDX-License-Identifier: MIT
#include "file/write/build_ids.h"

#include <limits.h>

#include "base/error.h"
#include "file/format.h"
#include "image/kallsyms.h"

#define HOST_PID (-1)
#define DEFAULT_GUEST_PID 0

/*
 * perf loads a file as kernel or as user code by this mode, and crashes on the wrong one. A path
 * does not tell them apart, so it decides only for the kernel's core.
 */
static uint16_t cpumode_of(const struct perfring_origin_file *file)
{
	if (file->cpumode != PERF_RECORD_MISC_CPUMODE_UNKNOWN)
		return file->cpumode;
	return strcmp(file->path, PFR_KERNEL_NAME) == 0 ? PERF_RECORD_MISC_KERNEL
							: PERF_RECORD_MISC_USER;
}

static bool is_guest(uint16_t cpumode)
{
	return cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER;
}

void pfr_build_id_record(struct pfr_builder *out, const struct perfring_origin_file *file)
{
	const size_t start = out->count;
	const size_t path_size = strlen(file->path) + 1;
	const uint16_t cpumode = cpumode_of(file);
	struct pfr_disk_build_id entry = {
		.header.type = PFR_TOOL_BUILD_ID,
		.header.misc = cpumode | PFR_MISC_BUILD_ID_SIZE,
		.header.size = (uint16_t)PFR_ROUND_UP(sizeof(entry) + path_size, 8),
		.pid = is_guest(cpumode) ? DEFAULT_GUEST_PID : HOST_PID,
		.size = file->build_id.size,
	};

	if (entry.size == 0 || path_size > PATH_MAX)
		return;
	memcpy(entry.bytes, file->build_id.bytes, PFR_MIN(entry.size, sizeof(entry.bytes)));
	pfr_build(out, &entry, sizeof(entry));
	pfr_build(out, file->path, path_size);
	pfr_build_padding(out, start, 8);
}

int pfr_build_id_failure(int shortage, const char *what, struct perfring_error *error)
{
	return PFR_FAIL(error, -shortage, "cannot read the build id of %s: %s", what,
			strerror(-shortage));
}
