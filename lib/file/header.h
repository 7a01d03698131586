/* SPDX-License-Identifier: MIT */
/* What a recording says of itself and its events, in its header or in the tool's records. */
#ifndef PFR_FILE_HEADER_H
#define PFR_FILE_HEADER_H

#include <perfring/file.h>

#include "file/cursor.h"
#include "file/format.h"
#include "file/tracing.h"

struct pfr_header {
	struct perfring_header view;
	struct perfring_origin origin;
	struct pfr_events *events;
	size_t id_count;
	size_t event_types; /* how many events have been named in the old way */
	bool in_folder;	    /* the records are in files beside this one */
	bool unfinished;    /* its writer has not said that it is whole */

	PFR_VECTOR(void *) kept; /* all that the view points to, replaced or not */
	size_t kept_size;
	int keep_failure;
	struct perfring_file_pmu *pmus;
	PFR_VECTOR(struct perfring_origin_file) files;
	struct pfr_formats formats;

	/* Features about events wait here, since a pipe may declare the events after them. */
	struct pfr_cursor names, groups, simpleperf_meta;
	PFR_VECTOR(unsigned char) split; /* the pieces of one of simpleperf's long records */
	bool splits_other;		 /* a record that is not tracing data */
};

void pfr_header_init(struct pfr_header *header, struct pfr_events *events);
void pfr_header_free(struct pfr_header *header);

bool pfr_header_reads_feature(uint64_t feature);
int pfr_header_feature(struct pfr_header *header, uint64_t feature, struct pfr_cursor bytes,
		       struct perfring_error *error);

/* `body` follows the record's header. */
int pfr_header_build_id(struct pfr_header *header, uint16_t misc, struct pfr_cursor body,
			struct perfring_error *error);

/* Declares the event of a stored attr, and returns its index. */
int pfr_header_attr(struct pfr_header *header, struct pfr_cursor stored,
		    struct perfring_error *error);

/* Refuses `count` more ids if they are past the limit. */
int pfr_header_check_ids(const struct pfr_header *header, uint64_t count,
			 struct perfring_error *error);
int pfr_header_ids(struct pfr_header *header, size_t event, struct pfr_cursor ids,
		   struct perfring_error *error);

/* Names an event as perf did before 3.12: by its `config`. */
void pfr_header_event_type(struct pfr_header *header, struct pfr_cursor entry);

/* Learns from a record of the tool's own, whatever its type. */
int pfr_header_record(struct pfr_header *header, struct perf_event_header record,
		      struct pfr_cursor body, struct perfring_error *error);

/* Names an event that has no name after what it counts. */
void pfr_name_event(struct pfr_event *event);

/* Gives the events their names and groups, once all are declared. */
int pfr_header_settle(struct pfr_header *header, struct perfring_error *error);

#endif
