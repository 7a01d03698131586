/* SPDX-License-Identifier: MIT */
/* The traced threads and processes, as the records tell of them. */
#ifndef PFR_PROCESS_PROCESS_H
#define PFR_PROCESS_PROCESS_H

#include "process/space.h"
#include "process/trust.h"
#include "task/blocked.h"

struct pfr_processes;

/* The arguments must outlive the result, which is NULL if memory ran out. */
struct pfr_processes *pfr_processes_new(struct pfr_modules *modules, const struct pfr_trust *trust,
					const struct pfr_search *search);
void pfr_processes_free(struct pfr_processes *processes);

/* Learns from a FORK, EXIT, COMM, MMAP, MMAP2 or KSYMBOL record. */
int pfr_processes_update(struct pfr_processes *processes, const struct perfring_record *record);

/* Valid until the next update or look-up. A process that is unknown has an empty space. */
const struct pfr_space *pfr_processes_space(const struct pfr_processes *processes, pid_t pid);

/* Returns NULL if the name is unknown. */
const char *pfr_processes_thread_name(const struct pfr_processes *processes, pid_t tid);

/* Whether records keep the mappings of process `pid` up to date. If not, /proc has to. */
bool pfr_processes_is_followed(const struct pfr_processes *processes, pid_t pid);

/* Reads the process's mappings from /proc, through thread `tid`, in place of what was known. */
int pfr_processes_look_up_mappings(struct pfr_processes *processes, pid_t pid, pid_t tid);

/*
 * Reads the thread's name from /proc, unless records tell of the thread. Call it after each use of
 * a process that is not followed: it also decides how long that is kept.
 */
int pfr_processes_look_up_thread(struct pfr_processes *processes, pid_t pid, pid_t tid);

/* Does both, for a process of which no particular thread is wanted. */
int pfr_processes_look_up_process(struct pfr_processes *processes, pid_t pid);

/* Appends the kernel frames of a blocked thread, as far as the caller may see them. */
int pfr_processes_kernel_stack(struct pfr_processes *processes, const struct pfr_blocked *task,
			       struct pfr_frames *frames);

#endif
