/* SPDX-License-Identifier: MIT */
/* The id and the fields that the text of a format gives, parsed by libtraceevent. */
#ifndef PFR_TRACEPOINT_FORMAT_H
#define PFR_TRACEPOINT_FORMAT_H

#include <perfring/tracepoint.h>

#include "base/vector.h"

struct pfr_format {
	uint64_t id;
	PFR_VECTOR(struct perfring_field) fields;
};

/* Fills `format`, which starts as zeros, from a text that ends in NUL. Free it whatever the result.
 */
int pfr_format_parse(struct pfr_format *format, const struct perfring_tracepoint_source *source,
		     struct perfring_error *error);

void pfr_format_free(struct pfr_format *format);

#endif
