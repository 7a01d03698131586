/* SPDX-License-Identifier: MIT */
/* What a capture follows: a command, running tasks, a cgroup or everything. */
#ifndef PFR_CAPTURE_TARGETS_H
#define PFR_CAPTURE_TARGETS_H

#include "capture/parts.h"

struct pfr_targets;

int pfr_targets_new(struct pfr_targets **targets, const struct pfr_capture_parts *parts,
		    struct perfring_error *error);
void pfr_targets_free(struct pfr_targets *targets);

/* Each as the public call of that name. The first seals the plan and maps the rings. */
int pfr_targets_run(struct pfr_targets *targets, struct perfring_command *command, bool is_cpu_wide,
		    struct perfring_error *error);
int pfr_targets_attach_process(struct pfr_targets *targets, pid_t pid,
			       struct perfring_error *error);
int pfr_targets_attach_thread(struct pfr_targets *targets, pid_t tid, struct perfring_error *error);
int pfr_targets_attach_cgroup(struct pfr_targets *targets, const char *path,
			      struct perfring_error *error);
int pfr_targets_attach_system(struct pfr_targets *targets, struct perfring_error *error);

/* A pfr_ended_fn, whose context is the targets. */
void pfr_targets_note_end(int fd, void *context);

/* Whether the stream should end. */
bool pfr_targets_have_ended(const struct pfr_targets *targets);

/* Collects the rings at `now`, and keeps up with the tasks and CPUs that have come and gone. */
int pfr_targets_collect(struct pfr_targets *targets, uint64_t now, struct perfring_error *error);

/* The same for the last time, with the events disabled. */
int pfr_targets_collect_last(struct pfr_targets *targets, struct perfring_error *error);

#endif
