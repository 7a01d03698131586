/* SPDX-License-Identifier: MIT */
/* The one descriptor that a capture waits on: its rings, its targets' ends, a stop and a timer. */
#ifndef PFR_CAPTURE_POLLER_H
#define PFR_CAPTURE_POLLER_H

#include <perfring/base.h>

struct pfr_poller;

enum pfr_watch {
	PFR_WATCH_RING,	     /* readable when it has records */
	PFR_WATCH_COUNTER,   /* an eventfd or a timerfd, which the poller reads */
	PFR_WATCH_PIDFD,     /* ends when it is readable */
	PFR_WATCH_EVENT,     /* ends when it hangs up */
	PFR_WATCH_INTERRUPT, /* the caller's own, which the poller only reports */
};

/* Hears of a descriptor that has ended, and is no longer watched. */
typedef void pfr_ended_fn(int fd, void *context);

int pfr_poller_new(struct pfr_poller **poller, struct perfring_error *error);
void pfr_poller_free(struct pfr_poller *poller);

int pfr_poller_fd(const struct pfr_poller *poller);

int pfr_poller_watch(struct pfr_poller *poller, int fd, enum pfr_watch kind,
		     struct perfring_error *error);

/* Closing `fd` is not enough, since a forked child may hold a copy of it. */
void pfr_poller_unwatch(struct pfr_poller *poller, int fd);

/* Waits until something is ready, but no longer than `timeout_ns`. Returns 1 for an interrupt. */
int pfr_poller_wait(struct pfr_poller *poller, uint64_t timeout_ns, pfr_ended_fn *ended,
		    void *context, struct perfring_error *error);

/* Ends a wait. It is async-signal-safe. */
void pfr_poller_wake(const struct pfr_poller *poller);

#endif
