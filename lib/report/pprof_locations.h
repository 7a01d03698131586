/* SPDX-License-Identifier: MIT */
/* The locations of a pprof profile, one for each frame, with their functions and mappings. */
#ifndef PFR_REPORT_PPROF_LOCATIONS_H
#define PFR_REPORT_PPROF_LOCATIONS_H

#include "report/format.h"
#include "report/pprof_output.h"

/* The ids of the locations that stand for no frame. */
enum {
	PFR_LOCATION_CUT = 1,
	PFR_LOCATION_UNKNOWN,
};

struct pfr_locations;

/* Names every frame of the profile, and writes the locations, functions and mappings. */
int pfr_locations_write(struct pfr_locations **locations, const struct pfr_report *report,
			struct pfr_pprof_output *output);

void pfr_locations_free(struct pfr_locations *locations);

/* `frame` is one of the profile's. */
uint32_t pfr_location_id(const struct pfr_locations *locations, perfring_frame frame);

/*
 * Gives the string indexes of the names of a location's functions, innermost first, and returns
 * how many. There are none if naming it is left to the reader.
 */
size_t pfr_location_names(const struct pfr_locations *locations, uint32_t id,
			  const uint32_t **names);

#endif
