/* SPDX-License-Identifier: MIT */
/* The attrs and names of kprobes and uprobes. */
#ifndef PFR_EVENT_PROBE_H
#define PFR_EVENT_PROBE_H

#include <perfring/event.h>

/* Whether `name` starts with "kprobe:" or its like. */
bool pfr_is_probe_name(const char *name);

/* Parses such a name, which it cuts up. */
int pfr_probe_parse(struct perfring_attr *attr, char *name, struct perfring_error *error);

#endif
