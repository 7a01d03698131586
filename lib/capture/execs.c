// SPDX-License-Identifier: MIT
#include "capture/execs.h"

#include <stdio.h>

#define NAME_SIZE 16U

void pfr_execs_watch(struct pfr_execs *execs, const struct perfring_record *record,
		     struct pfr_notices *notices)
{
	const uint64_t key = (uint32_t)record->pid;

	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		char *name = pfr_table_insert(&execs->names, key, NAME_SIZE);

		if (name)
			snprintf(name, NAME_SIZE, "%s", record->comm.comm);
		return;
	}
	if (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_MMAP2)
		return;

	const char *name = pfr_table_find(&execs->names, key);

	if (name && record->type == PERF_RECORD_EXIT)
		pfr_notices_add(notices,
				"%s went out of view: the kernel ends tracing at the exec of a "
				"program that is privileged, as by set-user-ID, or unreadable",
				name);
	pfr_table_remove(&execs->names, key);
}

void pfr_execs_reset(struct pfr_execs *execs)
{
	pfr_table_free(&execs->names);
}
