/* SPDX-License-Identifier: MIT */
/*
 * Takes the records from a recording's inputs. The kernel's are checked and put in order, and the
 * tool's own are read for the header. A fault goes to the recording's damage.
 */
#ifndef PFR_FILE_READ_INTAKE_H
#define PFR_FILE_READ_INTAKE_H

#include "file/read/recording.h"

struct pfr_intake;

/* With `delivers_tool_records`, those go to the stream too. */
int pfr_intake_new(struct pfr_intake **intake, const struct pfr_recording *recording,
		   bool delivers_tool_records, struct perfring_error *error);
void pfr_intake_free(struct pfr_intake *intake);

/* Takes over `input`, even if it fails. The first one is the main file. */
int pfr_intake_add_input(struct pfr_intake *intake, struct pfr_input *input,
			 struct perfring_error *error);

/* Returns NULL if there are not that many. */
struct pfr_input *pfr_intake_input(const struct pfr_intake *intake, size_t index);

/* Reads the tool's records that come first, since they may hold the rest of the header. */
void pfr_intake_read_preamble(struct pfr_intake *intake);

bool pfr_intake_has_ended(const struct pfr_intake *intake);

/* Makes some progress and returns 0. A pipe that stays empty gives -EAGAIN, and a signal -EINTR. */
int pfr_intake_read(struct pfr_intake *intake, int timeout_ms);

#endif
