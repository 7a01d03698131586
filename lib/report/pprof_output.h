/* SPDX-License-Identifier: MIT */
/*
 * The protocol buffer of a pprof profile, with its table of strings. A profile's fields may come in
 * any order, so each goes out as soon as it is made. Running out of memory is told at the end.
 */
#ifndef PFR_REPORT_PPROF_OUTPUT_H
#define PFR_REPORT_PPROF_OUTPUT_H

#include "profile/set.h"
#include "report/sink.h"

/* The field numbers of profile.proto's Profile. */
enum pfr_pprof_field {
	PFR_PPROF_SAMPLE_TYPE = 1,
	PFR_PPROF_SAMPLE = 2,
	PFR_PPROF_MAPPING = 3,
	PFR_PPROF_LOCATION = 4,
	PFR_PPROF_FUNCTION = 5,
	PFR_PPROF_STRING = 6,
	PFR_PPROF_DROP_FRAMES = 7,
	PFR_PPROF_TIME = 9,
	PFR_PPROF_DURATION = 10,
	PFR_PPROF_PERIOD_TYPE = 11,
	PFR_PPROF_PERIOD = 12,
	PFR_PPROF_COMMENT = 13,
	PFR_PPROF_DEFAULT_SAMPLE_TYPE = 14,
};

struct pfr_pprof_output;

/* Returns NULL if memory ran out. */
struct pfr_pprof_output *pfr_pprof_output_new(struct pfr_sink *sink);
void pfr_pprof_output_free(struct pfr_pprof_output *output);
int pfr_pprof_output_finish(struct pfr_pprof_output *output, struct perfring_error *error);

/* Begins a message, or a packed list of numbers, and returns what pfr_pprof_end needs. */
size_t pfr_pprof_begin(struct pfr_pprof_output *output, unsigned int field);
void pfr_pprof_end(struct pfr_pprof_output *output, size_t begun);

/* Adds a field. Readers take a missing one for 0, so that is left out. */
void pfr_pprof_number(struct pfr_pprof_output *output, unsigned int field, uint64_t number);

/* Adds a number to a packed list. */
void pfr_pprof_packed(struct pfr_pprof_output *output, uint64_t number);

/* Returns the index of `text`, escaped as for a terminal, with `suffix` after it. */
uint32_t pfr_pprof_string(struct pfr_pprof_output *output, const char *text, const char *suffix);

/* The same for a `text` that will not move or change, which is quicker from the second time. */
uint32_t pfr_pprof_lasting_string(struct pfr_pprof_output *output, const char *text,
				  const char *suffix);

/* Returns the string that has `index`, as it is in the file. */
const char *pfr_pprof_string_at(const struct pfr_pprof_output *output, uint32_t index);

#endif
