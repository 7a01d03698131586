/* SPDX-License-Identifier: MIT */
/*
 * What the tasks that are born during an attach have inherited. The kernel does not tell. A fork
 * copies its parent's events near its start, and writes its FORK record near its end, so a child
 * may have none, some or all of a set that was being opened. It surely has them all if, after the
 * last was open, its parent was seen asleep or finished an earlier fork. All zeros is the start.
 */
#ifndef PFR_CAPTURE_BIRTHS_H
#define PFR_CAPTURE_BIRTHS_H

#include <perfring/record.h>

#include "base/table.h"
#include "task/procfs.h"

/* A fork that is under way is taken to end within this time. */
#define PFR_LONGEST_FORK UINT64_C(1000000000)

struct pfr_births {
	struct pfr_table tasks;
	pfr_pids recent; /* the threads born since the caller last emptied this */
	bool ran_out_of_memory;
};

enum pfr_inheritance {
	PFR_INHERITED_NOTHING,
	PFR_INHERITED_UNKNOWN,
	PFR_INHERITED_ALL,
};

/* Takes FORK and EXIT records, in any order, and whether the stream will deliver each. */
void pfr_births_note_record(struct pfr_births *births, const struct perfring_record *record,
			    bool is_delivered);

/* A set was opened on `tid` between these two times. It replaces any earlier one. */
int pfr_births_note_opened(struct pfr_births *births, pid_t tid, uint64_t from, uint64_t to);

/* At `time`, after its set was open, `tid` was in no fork. */
void pfr_births_note_settled(struct pfr_births *births, pid_t tid, uint64_t time);

bool pfr_births_is_settled(const struct pfr_births *births, pid_t tid);

enum pfr_inheritance pfr_births_inheritance(const struct pfr_births *births, pid_t tid);

/* The process of a thread whose FORK has been seen, or 0. */
pid_t pfr_births_process_of(const struct pfr_births *births, pid_t tid);

/* Makes the FORK of a thread whose birth was seen but will not be delivered, or returns false. */
bool pfr_births_missing_fork(const struct pfr_births *births, pid_t tid,
			     struct perfring_record *record);

/* Whether the stream will deliver the thread's EXIT. */
bool pfr_births_saw_exit(const struct pfr_births *births, pid_t tid);

/* Leaves it all zeros. */
void pfr_births_free(struct pfr_births *births);

#endif
