/* SPDX-License-Identifier: MIT */
/* Which of the kernel's records a capture keeps from its caller. */
#ifndef PFR_CAPTURE_FILTER_H
#define PFR_CAPTURE_FILTER_H

#include "capture/repeats.h"

struct pfr_filter;

int pfr_filter_new(struct pfr_filter **filter, struct perfring_stream *stream,
		   struct pfr_repeats *repeats, struct pfr_notices *notices,
		   struct perfring_error *error);
void pfr_filter_free(struct pfr_filter *filter);

/* Sees the records of the targets' events in turn, and returns false for one to drop. */
bool pfr_filter_passes(struct pfr_filter *filter, const struct perfring_record *record);

enum pfr_audience {
	PFR_PASS_EVERY_TASK,
	PFR_PASS_TARGETS,
	PFR_PASS_TARGETS_AND_CHILDREN,
};

/* For events that see more tasks than were asked for. At first every task passes. */
void pfr_filter_set_audience(struct pfr_filter *filter, enum pfr_audience audience);

/* Each names a target. */
int pfr_filter_add_process(struct pfr_filter *filter, pid_t pid, struct perfring_error *error);
int pfr_filter_add_thread(struct pfr_filter *filter, pid_t tid, struct perfring_error *error);

bool pfr_filter_has_task(const struct pfr_filter *filter, pid_t pid, pid_t tid);
bool pfr_filter_has_lone_thread(const struct pfr_filter *filter, pid_t pid, pid_t tid);

/* From now on, some thread may have an event twice. */
void pfr_filter_expect_repeats(struct pfr_filter *filter);

/* Drops what a descriptor has written so far. Without memory, that passes. */
void pfr_filter_discard_id(struct pfr_filter *filter, uint64_t id);
bool pfr_filter_discards_id(const struct pfr_filter *filter, uint64_t id);

/* Drops the records of a thread that has now ended, with its FORK. */
int pfr_filter_discard_thread(struct pfr_filter *filter, pid_t tid, struct perfring_error *error);

/* Forgets what was to be discarded, once the stream has been delivered well past it. */
void pfr_filter_expire(struct pfr_filter *filter, uint64_t horizon);

#endif
