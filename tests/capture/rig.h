/* SPDX-License-Identifier: MIT */
/* A capture of page faults, and a tally of what it delivers. Each test has its own process. */
#ifndef TESTS_CAPTURE_RIG_H
#define TESTS_CAPTURE_RIG_H

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/capture.h>
#include <perfring/event.h>

#include "base/host.h"
#include "guest/guest.h"
#include "subject.h"

#define DEFAULTS ((struct perfring_capture_options){ 0 })

extern struct perfring_capture *capture;
extern struct perfring_stream *stream;
extern struct perfring_record record;

extern struct tally {
	uint64_t types[32];
	uint64_t samples;		/* of the page-fault event */
	uint64_t faults[SUBJECT_SLOTS]; /* of those, the subject's deliberate ones */
	uint64_t out_of_turn;		/* faults that did not follow their thread's last */
	uint64_t cpus;			/* a bit for each that was heard from */
} tally;

/* The page-fault event is number 0, and its context is the tally. */
void rig_new(struct perfring_capture_options options);

/* Each waits for the capture as long as `timeout_ms` says, and counts what comes. */
int rig_next(int timeout_ms);
void rig_drain(void);

pid_t rig_spawn(const char *mode, long count);

/* Starts the subject untraced, and waits until it is ready. It goes on when `*go` is closed. */
pid_t rig_start(const char *mode, long count, int *go);

/* Exactly `threads` threads made `each` faults. */
void rig_assert_faults(size_t threads, uint64_t each);

bool rig_has_notice(const char *words);

#endif
