/* SPDX-License-Identifier: MIT */
/*
 * Declares a recording's events to its stream. Tools spread what they say of an event over attrs,
 * lists of ids, features and records, and the catalog brings those together.
 */
#ifndef PFR_FILE_READ_CATALOG_H
#define PFR_FILE_READ_CATALOG_H

#include <perfring/tracepoint.h>

#include "base/cursor.h"
#include "file/format.h"
#include "stream/events.h"

struct pfr_catalog;

int pfr_catalog_new(struct pfr_catalog **catalog, struct pfr_events *events,
		    struct perfring_error *error);
void pfr_catalog_free(struct pfr_catalog *catalog);

/* Declares the event of a stored attr, and returns its index. */
int pfr_catalog_add_attr(struct pfr_catalog *catalog, struct pfr_cursor stored,
			 struct perfring_error *error);

/* Refuses `count` more ids if they are past the limit. */
int pfr_catalog_check_ids(const struct pfr_catalog *catalog, uint64_t count,
			  struct perfring_error *error);

int pfr_catalog_add_ids(struct pfr_catalog *catalog, uint64_t event, struct pfr_cursor ids,
			struct perfring_error *error);

/* Names an event as perf did before 3.12. `entry` holds a `config` and a name. */
void pfr_catalog_add_event_type(struct pfr_catalog *catalog, struct pfr_cursor entry);

/* Applies the body of an EVENT_UPDATE record. */
int pfr_catalog_update(struct pfr_catalog *catalog, struct pfr_cursor body,
		       struct perfring_error *error);

/* Gives the tracepoint events their formats. */
int pfr_catalog_add_tracing_data(struct pfr_catalog *catalog, struct pfr_cursor bytes,
				 struct perfring_error *error);

/* Gives the events of one tracepoint a copy of its format. */
int pfr_catalog_add_tracepoint(struct pfr_catalog *catalog,
			       const struct perfring_tracepoint *tracepoint,
			       struct perfring_error *error);

/*
 * Takes the EVENT_DESC, GROUP_DESC or SIMPLEPERF_META feature. A pipe may declare its events
 * later, so `bytes` must last until pfr_catalog_complete().
 */
void pfr_catalog_add_feature(struct pfr_catalog *catalog, enum pfr_feature feature,
			     struct pfr_cursor bytes);

/* Whether the EVENT_DESC feature has been added. */
bool pfr_catalog_has_descriptions(const struct pfr_catalog *catalog);

/* Gives the events their names and groups, once all are declared. */
int pfr_catalog_complete(struct pfr_catalog *catalog, struct perfring_error *error);

#endif
