/* SPDX-License-Identifier: MIT */
/* Attaching to running processes: finding their threads and descendants, and describing them. */
#ifndef PFR_CAPTURE_ATTACH_H
#define PFR_CAPTURE_ATTACH_H

#include "capture/tasks.h"

/* Opens events on all of a process, and on its descendants if the options say so, or on none. */
int pfr_attach_process(const struct pfr_capture_parts *parts, struct pfr_tasks *tasks, pid_t pid,
		       pfr_pids *attached, struct perfring_error *error);

/* After a collection: covers the tasks whose forks were still under way when an attach ended. */
int pfr_attach_late_births(const struct pfr_capture_parts *parts, struct pfr_tasks *tasks,
			   struct perfring_error *error);

#endif
