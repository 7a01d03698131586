/* SPDX-License-Identifier: MIT */
/* A bar on stderr, which appears once a file has taken long enough to wonder about. */
#ifndef DUMP_PROGRESS_H
#define DUMP_PROGRESS_H

#include <perfring/file.h>

struct progress {
	bool enabled, drawn;
	uint64_t next_ms;
};

/* There is none unless stderr is a terminal, nor if records are being printed there too. */
struct progress progress_start(bool prints_records);
void progress_update(struct progress *progress, const struct perfring_file *file);
void progress_clear(struct progress *progress);

#endif
