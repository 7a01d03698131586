/* SPDX-License-Identifier: MIT */
/* What was wrong with a recording. Reading goes on, and the stream ends with the first fault. */
#ifndef PFR_FILE_READ_DAMAGE_H
#define PFR_FILE_READ_DAMAGE_H

#include "file/read/header.h"
#include "file/read/input.h"

struct pfr_damage;

/* A fault with the code ENODATA marks `header` as incomplete. */
int pfr_damage_new(struct pfr_damage **damage, struct pfr_header *header,
		   struct perfring_error *error);
void pfr_damage_free(struct pfr_damage *damage);

void pfr_damage_add(struct pfr_damage *damage, const struct pfr_input *input, uint64_t offset,
		    const struct perfring_error *cause);

/* The same, for a record that is left out. */
void pfr_damage_add_record(struct pfr_damage *damage, const struct pfr_input *input,
			   uint64_t offset, const struct perfring_error *cause);

/* Returns 0 if there has been no fault. */
int pfr_damage_report(const struct pfr_damage *damage, struct perfring_error *error);

#endif
