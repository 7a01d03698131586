/* SPDX-License-Identifier: MIT */
/* What someone who feeds the join live may ask of it, so as to supply what the records lack. */
#ifndef PFR_SLEEP_LIVE_H
#define PFR_SLEEP_LIVE_H

#include <perfring/sleep.h>

struct perfring_system *pfr_sleeps_system(const struct perfring_sleeps *sleeps);

bool pfr_sleeps_gives_preemptions(const struct perfring_sleeps *sleeps);

/* A thread that is asleep, or may be, and has no whole stack. */
struct pfr_sleeper {
	pid_t pid, tid;
	uint64_t since;
	const struct perfring_stack *cut_stack; /* its sample's, or NULL if it has no sample */
};

/* Has the join keep a list of such threads, or stop doing so. */
void pfr_sleeps_list_sleepers(struct perfring_sleeps *sleeps, bool is_on);

/* Whether the list has any entry. The entry's thread may have woken since the last visit. */
bool pfr_sleeps_has_sleepers(const struct perfring_sleeps *sleeps);

/* Returns 1 to take the sleeper off the list, 0 to leave it there, or a negative errno. */
typedef int pfr_sleeper_fn(const struct pfr_sleeper *sleeper, void *context,
			   struct perfring_error *error);

/* Shows `visit` each sleeper on the list. It must not feed the join. */
int pfr_sleeps_visit_sleepers(struct perfring_sleeps *sleeps, pfr_sleeper_fn *visit, void *context,
			      struct perfring_error *error);

/* Returns the time of the last sample whose stack dump was too short, or 0. */
uint64_t pfr_sleeps_last_cut(const struct perfring_sleeps *sleeps);

/* Whether the last sample showed a target being woken by a thread that is no target. */
bool pfr_sleeps_saw_untraced_waker(const struct perfring_sleeps *sleeps);

#endif
