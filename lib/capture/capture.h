/* SPDX-License-Identifier: MIT */
/* What higher layers may do with a capture, besides its public calls. */
#ifndef PFR_CAPTURE_CAPTURE_H
#define PFR_CAPTURE_CAPTURE_H

#include <perfring/capture.h>

#include "base/compiler.h"

/* Adds a notice. */
void pfr_capture_note(struct perfring_capture *capture, const char *format, ...) PFR_PRINTF(2);

/* As perfring_capture_attach_ring, for a ring that is mapped. It must outlive the capture. */
int pfr_capture_add_ring(struct perfring_capture *capture, size_t index, struct perfring_ring *ring,
			 struct perfring_error *error);

/*
 * As perfring_capture_run, through CPU-wide events. They see the child just before its exec, too.
 */
int pfr_capture_run_cpu_wide(struct perfring_capture *capture, struct perfring_command *command,
			     struct perfring_error *error);

/* Whether the capture would pass on a record of this task, as of the last one that it delivered. */
bool pfr_capture_follows(const struct perfring_capture *capture, pid_t pid, pid_t tid);

/* Whether a thread is a target by itself, and its process is none. */
bool pfr_capture_has_lone_thread(const struct perfring_capture *capture, pid_t pid, pid_t tid);

/* While `fd` is readable, perfring_stream_next gives -EAGAIN in place of waiting. */
int pfr_capture_interrupt_on(struct perfring_capture *capture, int fd,
			     struct perfring_error *error);

#endif
