/* SPDX-License-Identifier: MIT */
/* Which CPUs are online, as they come and go. */
#ifndef PFR_BASE_HOTPLUG_H
#define PFR_BASE_HOTPLUG_H

#include "base/cpus.h"

struct pfr_hotplug;

/* `chosen` lists CPUs that must be online now, or is NULL for all that the machine may have. */
int pfr_hotplug_new(struct pfr_hotplug **hotplug, const char *chosen, struct perfring_error *error);
void pfr_hotplug_free(struct pfr_hotplug *hotplug);

/* As of the last update. */
const struct pfr_cpus *pfr_hotplug_online(const struct pfr_hotplug *hotplug);

/* Those that the machine had at the start, online or not. */
const struct pfr_cpus *pfr_hotplug_present(const struct pfr_hotplug *hotplug);

/* Whether some CPU was offline at the start, or may yet be added. */
bool pfr_hotplug_may_grow(const struct pfr_hotplug *hotplug);

/* Has pfr_hotplug_update tell when this CPU goes offline, however briefly. */
int pfr_hotplug_watch(struct pfr_hotplug *hotplug, int cpu, struct perfring_error *error);

/*
 * Reads the state again. `left` gets the watched CPUs that have been offline, and ends their watch.
 */
int pfr_hotplug_update(struct pfr_hotplug *hotplug, struct pfr_cpus *left,
		       struct perfring_error *error);

#endif
