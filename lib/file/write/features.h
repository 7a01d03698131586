/* SPDX-License-Identifier: MIT */
/* The attrs and features that describe a recording. They are the same in file and pipe mode. */
#ifndef PFR_FILE_WRITE_FEATURES_H
#define PFR_FILE_WRITE_FEATURES_H

#include <perfring/file.h>

#include "file/format.h"
#include "file/tracepoints.h"
#include "file/write/builder.h"

/* Every feature that is written has a lower number. */
#define PFR_WRITTEN_FEATURE_LIMIT 64U

struct pfr_description {
	const struct perfring_header *header;
	const char *const *command_line; /* may be NULL */
	const struct pfr_events *events;
	const struct pfr_tracepoints *tracepoints;
	size_t attr_size;
	int compression;
};

/* The shortest size, from `least` up, that holds the attrs of all events. */
size_t pfr_shortest_attr_size(const struct pfr_events *events, size_t least);

void pfr_build_attr(struct pfr_builder *out, const struct pfr_event *event, size_t size);
void pfr_build_event_ids(struct pfr_builder *out, const struct pfr_event *event);

/* Adds nothing for a feature that does not apply. Its VERSION says that it is unfinished. */
void pfr_build_feature(struct pfr_builder *out, const struct pfr_description *description,
		       enum pfr_feature feature);

/* The VERSION feature, which ends with a struct pfr_disk_version. */
void pfr_build_version(struct pfr_builder *out, const char *boot_id, bool finished);

#endif
