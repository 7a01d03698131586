/* SPDX-License-Identifier: MIT */
/*
 * What a recording says of itself, from its features: the sections after a file's data, or the
 * FEATURE records of a pipe. Features about events are passed on to the catalog.
 */
#ifndef PFR_FILE_READ_HEADER_H
#define PFR_FILE_READ_HEADER_H

#include <sys/utsname.h>

#include <perfring/file.h>

#include "file/read/catalog.h"

struct pfr_header;

int pfr_header_new(struct pfr_header **header, struct perfring_error *error);
void pfr_header_free(struct pfr_header *header);

const struct perfring_header *pfr_header_view(const struct pfr_header *header);

/* Whether a feature is of any use. Others need not be loaded. */
bool pfr_header_wants_feature(uint64_t feature);

int pfr_header_add_feature(struct pfr_header *header, struct pfr_catalog *catalog, uint64_t feature,
			   struct pfr_cursor bytes, struct perfring_error *error);

/* `body` is what follows the header of a BUILD_ID record, and `misc` is that header's. */
int pfr_header_add_build_id(struct pfr_header *header, uint16_t misc, struct pfr_cursor body,
			    struct perfring_error *error);

/* For a recording that lost these features, and proves to come from this machine. */
int pfr_header_set_machine(struct pfr_header *header, const struct utsname *machine,
			   struct perfring_error *error);

void pfr_header_set_mode(struct pfr_header *header, bool pipe, bool swapped);
void pfr_header_set_compressed(struct pfr_header *header);
void pfr_header_set_incomplete(struct pfr_header *header);

/* Whether the writer has yet to say that the recording is whole. A pipe says so at its end. */
bool pfr_header_is_unfinished(const struct pfr_header *header);
void pfr_header_set_unfinished(struct pfr_header *header);

/* Whether the records are in the files beside this one. */
bool pfr_header_is_of_folder(const struct pfr_header *header);

#endif
