// SPDX-License-Identifier: MIT
/* Threads, processes and their address spaces, as the records tell of them. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "stack/system.h"
#include "task/procfs.h"

/* Executable mappings of one process: vm.max_map_count, which counts all, starts just below this.
 */
#define MAPPING_LIMIT 65536

struct thread {
	uint64_t process; /* its serial */
	uint64_t exit;	  /* its number among the exits, or 0 while it lives */
	bool named;
	char name[47];
};

static struct thread *find_thread(const struct perfring_system *system, pid_t tid)
{
	return pfr_table_find(&system->threads, (uint32_t)tid);
}

const char *perfring_system_thread_name(const struct perfring_system *system, pid_t tid)
{
	const struct thread *thread = find_thread(system, tid);

	return thread && thread->named ? thread->name : NULL;
}

static void free_process(struct pfr_process *process)
{
	free(process->mappings.items);
	free(process->jits.items);
	free(process);
}

void pfr_processes_free(struct perfring_system *system)
{
	PFR_TABLE_FOR_EACH(struct pfr_process *, process, &system->processes)
		free_process(*process);
	pfr_table_free(&system->processes);
	pfr_table_free(&system->threads);
}

static int forget_process(struct perfring_system *system, pid_t pid)
{
	struct pfr_process *process = pfr_process_find(system, pid);

	if (process == &system->nobody)
		return 0;
	PFR_FOR_EACH(module, &process->jits) {
		const int result = pfr_jit_end((*module)->jit, system);

		if (result < 0)
			return result;
	}
	pfr_table_remove(&system->processes, (uint32_t)pid);
	free_process(process);
	return 0;
}

/* Makes the process if it is new. NULL if memory ran out. */
static struct pfr_process *get_process(struct perfring_system *system, pid_t pid)
{
	struct pfr_process *process = pfr_process_find(system, pid);

	if (process != &system->nobody)
		return process;
	process = calloc(1, sizeof(*process));

	struct pfr_process **slot =
		process ? pfr_table_insert(&system->processes, (uint32_t)pid, sizeof(*slot)) : NULL;

	if (!slot) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	process->serial = process->layout = ++system->serials;
	return *slot = process;
}

/* Makes `tid` a live thread of `process`. NULL if memory ran out, now or for `process`. */
static struct thread *join(struct perfring_system *system, struct pfr_process *process, pid_t tid)
{
	struct thread *thread =
		process ? pfr_table_insert(&system->threads, (uint32_t)tid, sizeof(*thread)) : NULL;

	if (thread && (thread->process != process->serial || thread->exit)) {
		thread->process = process->serial;
		thread->exit = 0;
		process->live_threads++;
	}
	return thread;
}

int pfr_process_fork(struct perfring_system *system, const struct perfring_record *record)
{
	const struct perfring_task *task = &record->task;
	const bool real = !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
	const bool copies = real && task->pid != task->ppid;
	const int result = copies ? forget_process(system, task->pid) : 0;

	if (result < 0)
		return result;

	struct pfr_process *process = get_process(system, task->pid);
	struct thread *thread = join(system, process, task->tid);
	const struct thread *creator = find_thread(system, task->ptid);
	const struct pfr_process *parent = pfr_process_find(system, task->ppid);

	if (!thread)
		return -ENOMEM;
	if (real) {
		thread->named = creator && creator->named;
		if (thread->named)
			memmove(thread->name, creator->name, sizeof(thread->name));
	}
	if (!copies)
		return 0;
	process->parent = task->ppid;
	process->born_ns = pfr_trust_time(&system->trust, record);
	if (!PFR_VECTOR_RESERVE(&process->mappings, parent->mappings.count))
		return -ENOMEM;
	PFR_FOR_EACH(mapping, &parent->mappings)
		process->mappings.items[process->mappings.count++] = *mapping;
	process->recorded = parent->recorded;
	/* Until either changes its mappings, the two share what is remembered of them. */
	process->layout = parent->layout;
	return 0;
}

/* A task is forgotten some exits later, since its last samples follow its EXIT. */
int pfr_process_exit(struct perfring_system *system, pid_t pid, pid_t tid)
{
	struct pfr_system_exit *oldest = &system->exited[system->exits % PFR_EXITED_COUNT];
	const uint64_t expired = system->exits + 1 - PFR_EXITED_COUNT;
	struct pfr_process *process = pfr_process_find(system, oldest->pid);
	struct thread *thread = find_thread(system, oldest->tid);

	if (system->exits >= PFR_EXITED_COUNT) {
		const bool ended = process->live_threads == 0 && process->last_exit == expired;
		const int result =
			ended && oldest->pid != pid ? forget_process(system, oldest->pid) : 0;

		if (result < 0)
			return result;
		if (thread && thread->exit == expired && oldest->tid != tid)
			pfr_table_remove(&system->threads, (uint32_t)oldest->tid);
	}
	*oldest = (struct pfr_system_exit){ pid, tid };
	system->exits++;
	process = pfr_process_find(system, pid);
	process->last_exit = system->exits;
	thread = find_thread(system, tid);
	if (thread && !thread->exit && thread->process == process->serial)
		process->live_threads--;
	if (thread)
		thread->exit = system->exits;
	return 0;
}

int pfr_process_comm(struct perfring_system *system, const struct perfring_record *record)
{
	const struct perfring_comm *comm = &record->comm;
	const bool exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	const pid_t parent = pfr_process_find(system, comm->pid)->parent;
	const int result = exec ? forget_process(system, comm->pid) : 0;

	if (result < 0)
		return result;

	struct pfr_process *process = get_process(system, comm->pid);
	struct thread *thread = join(system, process, comm->tid);

	if (!thread)
		return -ENOMEM;
	thread->named = true;
	snprintf(thread->name, sizeof(thread->name), "%s", comm->comm);
	if (exec) {
		process->parent = parent;
		process->born_ns = pfr_trust_time(&system->trust, record);
	}
	return 0;
}

/* The index of the first mapping that ends after `address`. */
static size_t search(const struct pfr_process *process, uint64_t address)
{
	size_t low = 0;

	for (size_t high = process->mappings.count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (process->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct pfr_mapping *pfr_process_mapping(const struct pfr_process *process, uint64_t address)
{
	const size_t at = search(process, address);

	return at < process->mappings.count && process->mappings.items[at].start <= address
		       ? &process->mappings.items[at]
		       : NULL;
}

/* Puts `mapping` over whatever was there. With no module, it leaves a hole. */
static bool overlay(struct pfr_process *process, struct pfr_mapping mapping)
{
	if (!PFR_VECTOR_RESERVE(&process->mappings, process->mappings.count + 2))
		return false;

	struct pfr_mapping *all = process->mappings.items;
	const size_t total = process->mappings.count, first = search(process, mapping.start);
	struct pfr_mapping pieces[3];
	size_t after = first, count = 0;

	while (after < total && all[after].start < mapping.end)
		after++;
	if (after > first && all[first].start < mapping.start) {
		pieces[count] = all[first];
		pieces[count++].end = mapping.start;
	}
	if (mapping.module)
		pieces[count++] = mapping;
	if (after > first && all[after - 1].end > mapping.end) {
		pieces[count] = all[after - 1];
		pieces[count++].start = mapping.end;
	}
	/* Past the limit, what does not fit becomes a hole. */
	count = PFR_MIN(count, MAPPING_LIMIT - (total - (after - first)));
	memmove(all + first + count, all + after, (total - after) * sizeof(*all));
	memcpy(all + first, pieces, count * sizeof(*all));
	process->mappings.count = first + count + total - after;
	return true;
}

int pfr_process_mmap(struct perfring_system *system, const struct perfring_record *record)
{
	const struct perfring_mmap *map = &record->mmap;
	struct pfr_mapping mapping = { map->addr, map->addr + map->len };

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA || (map->prot && !(map->prot & PROT_EXEC)) ||
	    mapping.end <= mapping.start)
		return 0;

	struct pfr_process *process = get_process(system, map->pid);

	if (!process)
		return -ENOMEM;

	const int result = pfr_module_for(&mapping.module, system, process, record);

	if (result < 0)
		return result;
	if (mapping.module)
		mapping.bias =
			mapping.module->first +
			(mapping.module->jit ? -mapping.module->base : map->pgoff - map->addr);
	process->recorded = true;
	process->layout = ++system->serials;
	return overlay(process, mapping) ? 0 : -ENOMEM;
}

perfring_frame pfr_locate_slowly(struct perfring_system *system, const struct pfr_process *process,
				 uint64_t address, struct pfr_recent *recent)
{
	const struct pfr_mapping *mapping = pfr_process_mapping(process, address);

	if (!mapping)
		return PFR_UNKNOWN_FRAME;

	const int result = pfr_module_use(system, process, mapping);

	if (result < 0)
		system->shortage = result;
	else
		*recent = (struct pfr_recent){ process->layout, mapping->start,
					       mapping->end - mapping->start, mapping->bias };
	return address + mapping->bias;
}

static int receive(const struct perfring_record *record, void *system)
{
	return perfring_system_update(system, record, NULL);
}

static int look_up_mappings(struct perfring_system *system, pid_t pid, pid_t tid)
{
	struct pfr_process_facts facts = { 0 };
	struct pfr_process *process = pfr_process_find(system, pid);
	int result = pfr_shortage(pfr_process_facts(&facts, pid));

	if (result == 0 && process->started_ns && process->started_ns != facts.started_ns)
		result = forget_process(system, pid);
	if (result < 0)
		return result;
	process = get_process(system, pid);
	if (!process)
		return -ENOMEM;
	process->started_ns = facts.started_ns;
	process->mappings.count = 0;
	process->layout = ++system->serials;
	result = pfr_describe_mappings(pid, tid, receive, system, NULL);
	process->recorded = false;
	return pfr_shortage(result);
}

int pfr_process_look_up(struct perfring_system *system, pid_t pid, pid_t tid, bool mappings)
{
	const struct thread *thread = find_thread(system, tid);
	const bool announced = thread && !thread->exit;
	int result = mappings ? look_up_mappings(system, pid, tid) : 0;

	if (result < 0 || announced)
		return result;
	result = pfr_shortage(pfr_describe_thread(pid, tid, receive, system, NULL));

	/* No EXIT will come for it, so it is kept only as long as one that has exited. */
	const int buried = pfr_process_exit(system, pid, tid);

	return result < 0 ? result : buried;
}
