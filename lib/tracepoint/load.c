// SPDX-License-Identifier: MIT
/* Formats from the running kernel. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <perfring/tracepoint.h>

#include "base/error.h"
#include "base/host.h"
#include "tracepoint/tracefs.h"

/* A 32-bit program may run on a 64-bit kernel. The ring's commit counter is a kernel long. */
static int read_long_size(int events, struct perfring_error *error)
{
	char *text = NULL;
	const ssize_t length = pfr_tracefs_read(events, "header_page", &text, error);

	if (length < 0)
		return length == -ENOENT ? (int)sizeof(long) : (int)length;
	const int size = strstr(text, "commit;\toffset:8;\tsize:4;") ? 4 : 8;

	free(text);
	return size;
}

static int load(struct perfring_tracepoint **tracepoint, int events,
		const struct pfr_tracefs_entry *entry, struct perfring_error *error)
{
	char path[sizeof(entry->system) + sizeof(entry->name) + 8];
	char *text = NULL;
	const int long_size = read_long_size(events, error);

	if (long_size < 0)
		return long_size;
	snprintf(path, sizeof(path), "%s/%s/format", entry->system, entry->name);
	const ssize_t length = pfr_tracefs_read(events, path, &text, error);

	if (length < 0)
		return (int)length;
	const struct perfring_tracepoint_source source = {
		.system = entry->system,
		.text = text,
		.length = (size_t)length,
		.long_size = (unsigned int)long_size,
		.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
	};
	const int ret = perfring_tracepoint_new_from_source(tracepoint, &source, error);

	free(text);
	return ret;
}

int perfring_tracepoint_new(struct perfring_tracepoint **tracepoint, const char *name,
			    struct perfring_error *error)
{
	struct pfr_tracefs_entry entry;
	const int events = pfr_tracefs_open(error);

	*tracepoint = NULL;
	if (events < 0)
		return events;

	int ret = pfr_tracefs_find(events, name, &entry, error);

	if (ret == 0)
		ret = load(tracepoint, events, &entry, error);
	pfr_close(events);
	return ret;
}

static int match_id(const struct pfr_tracefs_entry *entry, void *context)
{
	struct pfr_tracefs_entry *wanted = context;

	if (entry->id != wanted->id)
		return 0;
	*wanted = *entry;
	return 1;
}

/* Tries the attr's name first, which spares the search of all of tracefs. */
static int find_by_id(int events, const struct perfring_attr *attr, struct pfr_tracefs_entry *entry,
		      struct perfring_error *error)
{
	char name[sizeof(attr->name)];

	snprintf(name, sizeof(name), "%.255s", attr->name);

	char *colon = strchr(name, ':');

	/* A second colon starts the modifiers. */
	if (colon)
		*strchrnul(colon + 1, ':') = '\0';
	entry->id = attr->config;

	int ret = pfr_tracefs_walk(events, name, match_id, entry, error);

	if (ret == 0)
		ret = pfr_tracefs_walk(events, "*:*", match_id, entry, error);
	if (ret == 0)
		return PFR_FAIL(error, ENOENT, "this kernel has no tracepoint with id %" PRIu64,
				attr->config);
	return PFR_MIN(ret, 0);
}

int perfring_tracepoint_new_from_attr(struct perfring_tracepoint **tracepoint,
				      const struct perfring_attr *attr,
				      struct perfring_error *error)
{
	struct pfr_tracefs_entry entry = { 0 };

	*tracepoint = NULL;
	if (attr->type != PERF_TYPE_TRACEPOINT)
		return PFR_FAIL(error, EINVAL, "%.255s is not a tracepoint", attr->name);

	const int events = pfr_tracefs_open(error);

	if (events < 0)
		return events;

	int ret = find_by_id(events, attr, &entry, error);

	if (ret == 0)
		ret = load(tracepoint, events, &entry, error);
	pfr_close(events);
	return ret;
}
