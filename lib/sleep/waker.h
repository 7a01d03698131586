/* SPDX-License-Identifier: MIT */
/* Who is behind a wake-up: a thread, an interrupt, or the end of a process. */
#ifndef PFR_SLEEP_WAKER_H
#define PFR_SLEEP_WAKER_H

#include <perfring/sleep.h>

#include "base/table.h"
#include "sleep/payload.h"

/* Set `system`, and release it with pfr_wakers_free. */
struct pfr_wakers {
	struct perfring_system *system;
	struct pfr_table causes; /* what a stack's frames showed, by the stack's id */
};

struct pfr_wakeup {
	struct perfring_waker waker; /* without its name and `cpu_wait` */
	bool is_exit; /* the sleeper is woken only so that it dies with its process */
	char name[sizeof(((struct pfr_payload *)0)->name) + 1]; /* "" if the system knows it */
};

/*
 * `writer_is_target` says whether the thread that wrote the sample is traced. If it is not, the
 * stack has only the kernel's frames.
 */
int pfr_wakers_explain(struct pfr_wakers *wakers, const struct perfring_record *sample,
		       const struct perfring_hit *hit, bool writer_is_target, pid_t sleeper_pid,
		       struct pfr_wakeup *wakeup, struct perfring_error *error);

/* The same for a sample with a payload. */
int pfr_wakers_explain_payload(struct pfr_wakers *wakers, const struct perfring_record *sample,
			       const struct pfr_payload *payload, struct pfr_wakeup *wakeup,
			       struct perfring_error *error);

void pfr_wakers_free(struct pfr_wakers *wakers);

#endif
