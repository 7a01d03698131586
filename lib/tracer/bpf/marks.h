/* SPDX-License-Identifier: MIT */
/* Tells the kernel's half which tasks the options name. */
#ifndef PFR_TRACER_BPF_MARKS_H
#define PFR_TRACER_BPF_MARKS_H

#include <perfring/sleep.h>

#include "tracer/bpf/hooks.h"

/* Fills in the settings that say which tasks are targets. */
int pfr_marks_describe(struct pfr_bpf_settings *settings,
		       const struct perfring_tracer_options *options, struct perfring_error *error);

/* Marks the command, the processes and the threads. The capture judges whether they exist. */
int pfr_marks_set(struct pfr_hooks *hooks, const struct perfring_tracer_options *options,
		  struct perfring_error *error);

#endif
