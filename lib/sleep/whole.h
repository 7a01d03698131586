/* SPDX-License-Identifier: MIT */
/* Takes the samples that have a payload, each of which tells of a whole switch or wake-up. */
#ifndef PFR_SLEEP_WHOLE_H
#define PFR_SLEEP_WHOLE_H

#include "sleep/threads.h"

struct pfr_whole;

/* Returns NULL if memory ran out. The arguments must outlive it. Release it with free(). */
struct pfr_whole *pfr_whole_new(struct pfr_thread_context *context, struct pfr_threads *threads,
				struct pfr_wakers *wakers);

/* Each ignores a sample whose payload is missing or malformed. */
int pfr_whole_take_switch(struct pfr_whole *whole, const struct perfring_record *sample,
			  struct perfring_error *error);
int pfr_whole_take_wake_up(struct pfr_whole *whole, const struct perfring_record *sample,
			   struct perfring_error *error);

#endif
