// SPDX-License-Identifier: MIT
#include "file/read/damage.h"

#include <inttypes.h>

#include "base/error.h"

struct pfr_damage {
	struct pfr_header *header;
	struct perfring_error first;
	uint64_t records_left_out;
};

int pfr_damage_new(struct pfr_damage **damage, struct pfr_header *header,
		   struct perfring_error *error)
{
	*damage = calloc(1, sizeof(**damage));
	if (!*damage)
		return PFR_NO_MEMORY(error);
	(*damage)->header = header;
	return 0;
}

void pfr_damage_free(struct pfr_damage *damage)
{
	free(damage);
}

void pfr_damage_add(struct pfr_damage *damage, const struct pfr_input *input, uint64_t offset,
		    const struct perfring_error *cause)
{
	const char *name = pfr_input_name(input);

	if (cause->code == ENODATA)
		pfr_header_set_incomplete(damage->header);
	if (damage->first.code)
		return;
	damage->first = *cause;
	pfr_error_prefix(&damage->first, "at offset %" PRIu64 "%s%s", offset, *name ? " of " : "",
			 name);
}

void pfr_damage_add_record(struct pfr_damage *damage, const struct pfr_input *input,
			   uint64_t offset, const struct perfring_error *cause)
{
	pfr_damage_add(damage, input, offset, cause);
	damage->records_left_out++;
}

int pfr_damage_report(const struct pfr_damage *damage, struct perfring_error *error)
{
	const struct perfring_error *first = &damage->first;

	if (first->code == 0)
		return 0;
	if (damage->records_left_out > 1)
		return PFR_FAIL(error, first->code, "%s; %" PRIu64 " records were left out",
				first->message, damage->records_left_out);
	return PFR_FAIL_FIXED(error, first->code, first->message);
}
