/* SPDX-License-Identifier: MIT */
/* Opening events: what the capture needs to know, and the parts of perfring_event_open. */
#ifndef PFR_EVENT_OPEN_H
#define PFR_EVENT_OPEN_H

#include <perfring/event.h>

/* Whether the attr's PMU serves `cpu`. */
bool pfr_attr_serves_cpu(const struct perfring_attr *attr, int cpu);

/* Whether this kernel has PERFRING_FORMAT_LOST. It asks the kernel once. */
bool pfr_has_format_lost(void);

/* The other arguments of perf_event_open(2). */
struct pfr_target {
	pid_t pid;
	int cpu;
	int group_fd;
	unsigned long flags;
};

/* The bare system call. Returns the descriptor or a negative errno. */
int pfr_event_open(const struct perfring_attr *attr, const struct pfr_target *target);

/* The size of the oldest struct perf_event_attr that holds all that is set. */
uint32_t pfr_attr_size(const struct perfring_attr *attr);

/* Says why the kernel answered with the positive `code`. */
void pfr_event_explain(const struct perfring_attr *attr, const struct pfr_target *target, int code,
		       struct perfring_error *error);

/* For messages: the attr's name, or a stand-in. */
const char *pfr_attr_name(const struct perfring_attr *attr);

/* Whether the event happens only in the kernel, so that `exclude_kernel` leaves nothing. */
bool pfr_attr_is_kernel_only(const struct perfring_attr *attr);

#endif
