/* SPDX-License-Identifier: MIT */
/* The files of tracefs. None of this needs libtraceevent. */
#ifndef PFR_TRACEPOINT_TRACEFS_H
#define PFR_TRACEPOINT_TRACEFS_H

#include <perfring/base.h>

#define PFR_FORMAT_LIMIT (256U << 10)

/* Opens the "events" folder. */
int pfr_tracefs_open(struct perfring_error *error);

/* The same, but a mount that has to be made for it is not read-only. */
int pfr_tracefs_open_writable(struct perfring_error *error);

/* Reads a file such as "header_page" of that folder into a new string, and returns its length. */
ssize_t pfr_tracefs_read(int events, const char *path, char **text, struct perfring_error *error);

struct pfr_tracefs_entry {
	char system[128];
	char name[128];
	uint64_t id;
};

/* Finds "system:name", in any letter case. -ENOENT means that there is no such tracepoint. */
int pfr_tracefs_find(int events, const char *name, struct pfr_tracefs_entry *entry,
		     struct perfring_error *error);

/* A result other than 0 ends the walk and is passed on. */
typedef int pfr_tracefs_fn(const struct pfr_tracefs_entry *entry, void *context);

/* Visits the tracepoints that match a "system:name" with wildcards, in alphabetical order. */
int pfr_tracefs_walk(int events, const char *pattern, pfr_tracefs_fn *visit, void *context,
		     struct perfring_error *error);

#endif
