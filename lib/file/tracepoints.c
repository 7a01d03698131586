// SPDX-License-Identifier: MIT
#include "file/tracepoints.h"

#include <stdio.h>

#include <perfring/event.h>

#include "base/error.h"

const struct perfring_tracepoint *pfr_tracepoints_find(const struct pfr_tracepoints *tracepoints,
						       uint64_t id)
{
	struct perfring_tracepoint *const *found = pfr_table_find(&tracepoints->by_id, id);

	return found ? *found : NULL;
}

int pfr_tracepoints_add(struct pfr_tracepoints *tracepoints, uint64_t id,
			const struct perfring_tracepoint_source *source,
			struct perfring_error *error)
{
	struct perfring_tracepoint *parsed;

	if (pfr_tracepoints_find(tracepoints, id))
		return 0;

	const int ret = perfring_tracepoint_new_from_source(&parsed, source, error);

	if (ret < 0)
		return ret;
	if (!PFR_VECTOR_PUSH(&tracepoints->all, parsed)) {
		perfring_tracepoint_free(parsed);
		return PFR_NO_MEMORY(error);
	}

	struct perfring_tracepoint **slot =
		pfr_table_insert(&tracepoints->by_id, id, sizeof(*slot));

	if (!slot)
		return PFR_NO_MEMORY(error);
	*slot = parsed;
	return 0;
}

void pfr_tracepoints_free(struct pfr_tracepoints *tracepoints)
{
	PFR_FOR_EACH(tracepoint, &tracepoints->all)
		perfring_tracepoint_free(*tracepoint);
	PFR_VECTOR_FREE(&tracepoints->all);
	pfr_table_free(&tracepoints->by_id);
}

void pfr_event_name_by_default(struct pfr_event *event)
{
	const struct perfring_tracepoint *tracepoint = event->view.tracepoint;
	struct perfring_attr *attr = &event->layout.attr;
	struct perfring_attr generic;

	if (attr->name[0])
		return;
	if (tracepoint) {
		snprintf(attr->name, sizeof(attr->name), "%s:%s",
			 perfring_tracepoint_format(tracepoint)->system,
			 perfring_tracepoint_name(tracepoint));
		return;
	}
	perfring_attr_init(&generic, attr->type, attr->config);
	memcpy(attr->name, generic.name, sizeof(attr->name));
}
