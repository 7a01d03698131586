/* SPDX-License-Identifier: MIT */
/* A recording being written. describe.c makes its header, and mappings.c what names its frames. */
#ifndef PFR_FILE_WRITER_H
#define PFR_FILE_WRITER_H

#include <perfring/file.h>

#include "file/output.h"
#include "file/tracing.h"

/* Records are compressed this much at a time, so that each piece fits one record of its own. */
#define PFR_PACK_SIZE ((size_t)60 << 10)

struct perfring_writer {
	struct perfring_writer_options options;
	const struct perfring_origin *origin; /* of the records; NULL for this machine */
	struct pfr_output output;
	struct pfr_events events;
	struct pfr_formats formats;
	bool started;
	struct perfring_error failure; /* once set, every call fails with it */

	/* A file's features. Their contents stand before the data, and their list after it. */
	uint64_t features;
	struct pfr_disk_section sections[64];
	uint64_t finished_at;	   /* where the flag of that name is */
	struct pfr_builder ending; /* the record that sets that flag in a pipe */

	struct pfr_builder records; /* not yet flushed */
	struct pfr_builder packed;
	struct ZSTD_CCtx_s *zstd;
	uint64_t newest, flushed_time, round_time;
	size_t round_size;

	bool adds_unwind_tables;
	struct pfr_table programs;    /* by inode */
	struct pfr_table ids_by_path; /* of struct perfring_build_id */
	struct pfr_builder build_ids; /* BUILD_ID records not yet written */
	size_t copied_ids;	      /* of `origin`, which may grow */
};

/* Makes all that comes before the first record, and a pipe's `ending`. */
int pfr_describe_start(struct perfring_writer *writer, struct pfr_builder *out,
		       struct perfring_error *error);

/* Makes a file's list of features. */
void pfr_describe_features(const struct perfring_writer *writer, struct pfr_builder *out);

/* Encodes a record into `records`, in the layout of its declared event. */
int pfr_writer_put(struct perfring_writer *writer, const struct perfring_record *record,
		   const struct perfring_detail *detail, struct perfring_error *error);

/* Adds the kernel's mappings and build id, if the records come from this machine. */
int pfr_mappings_start(struct perfring_writer *writer, struct perfring_error *error);

/* Otherwise the build ids are those of the records' origin. */
void pfr_mappings_copy(struct perfring_writer *writer);

/* Adds what goes with a mapping. Returns 1 if the record had to take its build id itself. */
int pfr_mappings_note(struct perfring_writer *writer, struct perfring_record *record,
		      struct perfring_error *error);

#endif
