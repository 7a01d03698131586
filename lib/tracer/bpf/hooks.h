/* SPDX-License-Identifier: MIT */
/*
 * The kernel's half as an object: its programs, and the memory that it shares with us. Nothing is
 * pinned, so the kernel drops all of it when the process ends, however that happens.
 */
#ifndef PFR_TRACER_BPF_HOOKS_H
#define PFR_TRACER_BPF_HOOKS_H

#include <perfring/base.h>

#include "tracer/bpf/protocol.h"

struct pfr_hooks;

/* Loads and attaches the programs. They send nothing until they are turned on. */
int pfr_hooks_new(struct pfr_hooks **hooks, const struct pfr_bpf_settings *settings, uint32_t cpus,
		  struct perfring_error *error);
void pfr_hooks_free(struct pfr_hooks *hooks);

void pfr_hooks_turn_on(struct pfr_hooks *hooks, uint64_t event_id);
void pfr_hooks_turn_off(struct pfr_hooks *hooks);

/* From now on, the children that a marked process starts are marked too. */
void pfr_hooks_mark_process(struct pfr_hooks *hooks, pid_t pid);
void pfr_hooks_mark_thread(struct pfr_hooks *hooks, pid_t tid);

struct pfr_bpf_rules *pfr_hooks_rules(const struct pfr_hooks *hooks);

/* The ring's data starts a page after its control. */
struct pfr_bpf_control *pfr_hooks_control(const struct pfr_hooks *hooks, uint32_t cpu);

/* Readable when a ring is filling up or a rule is missing, until it is cleared. */
int pfr_hooks_doorbell(const struct pfr_hooks *hooks);
/* Returns whether it had rung. */
bool pfr_hooks_clear_doorbell(struct pfr_hooks *hooks);

#endif
