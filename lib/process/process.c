// SPDX-License-Identifier: MIT
#include "process/process.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/exits.h"
#include "process/elf.h"
#include "process/jit.h"
#include "process/kernel.h"
#include "process/text.h"
#include "task/procfs.h"

struct thread {
	uint64_t process; /* its serial */
	uint64_t exit;	  /* the serial of its exit, or 0 while it lives */
	bool has_name;
	char name[47];
};

struct process {
	struct pfr_space space;
	uint64_t serial;    /* tells it from others with its id, and from itself before an exec */
	uint64_t born_ns;   /* on the wall clock, or 0 */
	uint64_t last_exit; /* the serial of the latest exit among its threads */
	size_t live_threads;
	bool is_followed;
	uint64_t started_ns; /* as /proc has it, if it was looked up there */
};

struct pfr_processes {
	struct pfr_table by_pid;  /* of pointers */
	struct pfr_table threads; /* by tid */
	struct pfr_space empty;
	uint64_t serials; /* numbers both processes and layouts */

	struct pfr_modules *modules;
	const struct pfr_trust *trust;
	const struct pfr_search *search;
	struct pfr_mapped_files *files;
	struct pfr_module *kernel;

	struct pfr_exits exits;
};

/* Returns NULL until the process maps code of its own making. */
static struct pfr_module *jit_of(const struct process *process)
{
	return process->space.changing_code;
}

static struct process *find_process(const struct pfr_processes *processes, pid_t pid)
{
	struct process **found = pfr_table_find(&processes->by_pid, (uint32_t)pid);

	return found ? *found : NULL;
}

static struct thread *find_thread(const struct pfr_processes *processes, pid_t tid)
{
	return pfr_table_find(&processes->threads, (uint32_t)tid);
}

const struct pfr_space *pfr_processes_space(const struct pfr_processes *processes, pid_t pid)
{
	struct process **found = pfr_table_find(&processes->by_pid, (uint32_t)pid);

	return found ? &(*found)->space : &processes->empty;
}

const char *pfr_processes_thread_name(const struct pfr_processes *processes, pid_t tid)
{
	const struct thread *thread = find_thread(processes, tid);

	return thread && thread->has_name ? thread->name : NULL;
}

bool pfr_processes_is_followed(const struct pfr_processes *processes, pid_t pid)
{
	const struct process *process = find_process(processes, pid);

	return process && process->is_followed;
}

static void free_process(struct process *process)
{
	if (jit_of(process))
		pfr_jit_release(jit_of(process));
	free(process->space.mappings.items);
	free(process);
}

struct pfr_processes *pfr_processes_new(struct pfr_modules *modules, const struct pfr_trust *trust,
					const struct pfr_search *search)
{
	struct pfr_processes *processes = calloc(1, sizeof(*processes));

	if (!processes)
		return NULL;
	processes->empty.layout = ++processes->serials;
	processes->modules = modules;
	processes->trust = trust;
	processes->search = search;
	processes->files = pfr_mapped_files_new(modules, trust, search);
	processes->kernel = pfr_kernel_new(modules, trust, search);
	pfr_modules_set_kernel(modules, processes->kernel);
	if (!processes->files || !processes->kernel) {
		pfr_processes_free(processes);
		return NULL;
	}
	return processes;
}

void pfr_processes_free(struct pfr_processes *processes)
{
	if (!processes)
		return;
	PFR_TABLE_FOR_EACH(struct process *, process, &processes->by_pid)
		free_process(*process);
	pfr_table_free(&processes->by_pid);
	pfr_table_free(&processes->threads);
	pfr_mapped_files_free(processes->files);
	free(processes);
}

static int forget_process(struct pfr_processes *processes, pid_t pid)
{
	struct process *process = find_process(processes, pid);

	if (!process)
		return 0;
	if (jit_of(process)) {
		const int ret = pfr_jit_exit(jit_of(process));

		if (ret < 0)
			return ret;
	}
	pfr_table_remove(&processes->by_pid, (uint32_t)pid);
	free_process(process);
	return 0;
}

/* Makes the process if it is new. Returns NULL if memory ran out. */
static struct process *get_process(struct pfr_processes *processes, pid_t pid)
{
	struct process *process = find_process(processes, pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;

	struct process **slot = pfr_table_insert(&processes->by_pid, (uint32_t)pid, sizeof(*slot));

	if (!slot) {
		free(process);
		return NULL;
	}
	process->serial = ++processes->serials;
	process->space.layout = process->serial;
	process->space.pid = pid;
	*slot = process;
	return process;
}

static bool is_live_in(const struct thread *thread, const struct process *process)
{
	return thread->process == process->serial && !thread->exit;
}

/* Makes `tid` a live thread of process `pid`, and that if it is new. NULL if memory ran out. */
static struct thread *get_thread(struct pfr_processes *processes, pid_t pid, pid_t tid)
{
	struct process *process = get_process(processes, pid);

	if (!process)
		return NULL;

	struct thread *thread =
		pfr_table_insert(&processes->threads, (uint32_t)tid, sizeof(*thread));

	if (!thread || is_live_in(thread, process))
		return thread;
	thread->process = process->serial;
	thread->exit = 0;
	process->live_threads++;
	return thread;
}

static int make_jit(struct pfr_processes *processes, struct process *process)
{
	const struct pfr_jit_setting setting = {
		.modules = processes->modules,
		.trust = processes->trust,
		.sysroot = pfr_search_sysroot(processes->search),
		.space = &process->space,
	};

	if (!jit_of(process))
		process->space.changing_code = pfr_jit_new(setting, process->born_ns);
	return jit_of(process) ? 0 : -ENOMEM;
}

/* FORK and COMM. */

static int copy_space(struct pfr_processes *processes, const struct perfring_record *fork)
{
	const struct process *parent = find_process(processes, fork->task.ppid);
	struct process *child = find_process(processes, fork->task.pid);
	struct pfr_space *space = &child->space;

	space->parent = fork->task.ppid;
	child->born_ns = pfr_trust_wall_time(processes->trust, fork);
	if (!parent)
		return 0;
	if (!PFR_VECTOR_RESERVE(&space->mappings, parent->space.mappings.count))
		return -ENOMEM;
	if (jit_of(parent)) {
		const int ret = make_jit(processes, child);

		if (ret < 0)
			return ret;
		pfr_jit_inherit(jit_of(child), jit_of(parent),
				pfr_trust_moment(processes->trust, fork));
	}
	PFR_FOR_EACH(mapping, &parent->space.mappings) {
		struct pfr_mapping *copy = &space->mappings.items[space->mappings.count++];

		*copy = *mapping;
		if (copy->module == jit_of(parent))
			copy->module = jit_of(child);
	}
	/* Until either changes its mappings, the two share what is cached about them. */
	space->layout = parent->space.layout;
	child->is_followed = parent->is_followed;
	return 0;
}

static int learn_fork(struct pfr_processes *processes, const struct perfring_record *record)
{
	const struct perfring_task *task = &record->task;
	/* Such a record describes a task that was already there. Its name and mappings follow. */
	const bool is_synthesised = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	const bool is_new_process = !is_synthesised && task->pid != task->ppid;

	if (is_new_process) {
		const int ret = forget_process(processes, task->pid);

		if (ret < 0)
			return ret;
	}

	struct thread *thread = get_thread(processes, task->pid, task->tid);

	if (!thread)
		return -ENOMEM;
	if (is_synthesised)
		return 0;

	const struct thread *creator = find_thread(processes, task->ptid);

	thread->has_name = creator && creator->has_name;
	if (thread->has_name)
		memmove(thread->name, creator->name, sizeof(thread->name));
	return is_new_process ? copy_space(processes, record) : 0;
}

/* After an exec, only a process's id and its parent are as before. */
static int restart_process(struct pfr_processes *processes, const struct perfring_record *exec)
{
	const pid_t parent = pfr_processes_space(processes, exec->comm.pid)->parent;
	const int ret = forget_process(processes, exec->comm.pid);

	if (ret < 0)
		return ret;

	struct process *process = get_process(processes, exec->comm.pid);

	if (!process)
		return -ENOMEM;
	process->space.parent = parent;
	process->born_ns = pfr_trust_wall_time(processes->trust, exec);
	return 0;
}

static int learn_comm(struct pfr_processes *processes, const struct perfring_record *record)
{
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		const int ret = restart_process(processes, record);

		if (ret < 0)
			return ret;
	}

	struct thread *thread = get_thread(processes, record->comm.pid, record->comm.tid);

	if (!thread)
		return -ENOMEM;
	thread->has_name = true;
	snprintf(thread->name, sizeof(thread->name), "%s", record->comm.comm);
	return 0;
}

/* EXIT. A task is forgotten only some exits later, since its last samples follow the record. */

/* Forgets what `old` was the last news of, unless the new exit of `tid` in `pid` is about it too.
 */
static int expire(struct pfr_processes *processes, const struct pfr_exit *old, pid_t pid, pid_t tid)
{
	const struct process *process = find_process(processes, old->pid);
	const struct thread *thread = find_thread(processes, old->tid);

	if (thread && thread->exit == old->serial && old->tid != tid)
		pfr_table_remove(&processes->threads, (uint32_t)old->tid);
	if (!process || process->live_threads > 0 || process->last_exit != old->serial)
		return 0;
	return old->pid == pid ? 0 : forget_process(processes, old->pid);
}

/* Returns 1 if that was the last of the process's threads. */
static int note_exit(struct pfr_processes *processes, pid_t pid, pid_t tid)
{
	const struct pfr_exit *old = pfr_exits_expiring(&processes->exits);
	const int ret = old ? expire(processes, old, pid, tid) : 0;

	if (ret < 0)
		return ret;

	const uint64_t serial = pfr_exits_add(&processes->exits, pid, tid);
	struct process *process = find_process(processes, pid);
	struct thread *thread = find_thread(processes, tid);
	const bool was_live = process && thread && is_live_in(thread, process);

	if (thread)
		thread->exit = serial;
	if (process)
		process->last_exit = serial;
	if (!was_live)
		return 0;
	process->live_threads--;
	return process->live_threads == 0;
}

static int learn_exit(struct pfr_processes *processes, const struct perfring_task *task)
{
	const int was_last = note_exit(processes, task->pid, task->tid);

	if (was_last <= 0)
		return was_last;

	const struct process *process = find_process(processes, task->pid);

	return jit_of(process) ? pfr_jit_exit(jit_of(process)) : 0;
}

/* MMAP and MMAP2. */

static bool is_anonymous(const char *path)
{
	static const char *const starts[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
					      "[anon",	"[heap]",    "[stack" };

	for (size_t i = 0; i < PFR_COUNT(starts); i++)
		if (pfr_starts_with(path, starts[i]))
			return true;
	return !*path;
}

static int choose_jit(struct pfr_processes *processes, struct process *process,
		      struct pfr_mapping *mapping)
{
	if (mapping->end > PFR_ADDRESS_MASK)
		return 0;

	const int ret = make_jit(processes, process);

	if (ret < 0)
		return ret;
	mapping->module = jit_of(process);
	mapping->bias = PFR_PROVISIONAL;
	return pfr_jit_mapped(jit_of(process));
}

/* Sets the mapping's module and bias. It gets no module if it is past a limit. */
static int choose_module(struct pfr_processes *processes, struct process *process,
			 const struct perfring_record *record, struct pfr_mapping *mapping)
{
	const struct perfring_mmap *map = &record->mmap;
	struct pfr_module *file;

	if (is_anonymous(map->filename))
		return choose_jit(processes, process, mapping);

	const int ret = pfr_elf_module_for(processes->files, record, process->space.parent, &file);

	if (ret < 0 || !file)
		return ret;
	/* Some runtimes write their code into a memfd, and others load libraries from one. */
	if (pfr_starts_with(map->filename, "/memfd:") && !pfr_elf_module_has_file(file))
		return choose_jit(processes, process, mapping);
	mapping->module = file;
	mapping->bias = file->first + map->pgoff - map->addr;
	return 0;
}

static bool maps_code(const struct perfring_record *record)
{
	const uint32_t prot = record->mmap.prot;

	/* An MMAP record has no `prot`. */
	return !(record->misc & PERF_RECORD_MISC_MMAP_DATA) && (prot == 0 || prot & PROT_EXEC);
}

static int learn_mapping(struct pfr_processes *processes, const struct perfring_record *record)
{
	const unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const struct perfring_mmap *map = &record->mmap;
	struct pfr_mapping mapping = { .start = map->addr, .end = map->addr + map->len };

	if (mode == PERF_RECORD_MISC_KERNEL)
		return pfr_kernel_map(processes->kernel, map);
	if (mode > PERF_RECORD_MISC_USER || !maps_code(record) || mapping.end <= mapping.start)
		return 0;

	struct process *process = get_process(processes, map->pid);

	if (!process)
		return -ENOMEM;

	const int ret = choose_module(processes, process, record, &mapping);

	if (ret < 0)
		return ret;
	process->is_followed = true;
	process->space.layout = ++processes->serials;
	return pfr_space_map(&process->space, mapping);
}

int pfr_processes_update(struct pfr_processes *processes, const struct perfring_record *record)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
		return learn_fork(processes, record);
	case PERF_RECORD_EXIT:
		return learn_exit(processes, &record->task);
	case PERF_RECORD_COMM:
		return learn_comm(processes, record);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return learn_mapping(processes, record);
	case PERF_RECORD_KSYMBOL:
		return pfr_kernel_announce(processes->kernel, &record->ksymbol);
	default:
		return 0;
	}
}

/* /proc, for a process that no record tells of. */

static int receive(const struct perfring_record *record, void *processes)
{
	return pfr_processes_update(processes, record);
}

int pfr_processes_look_up_mappings(struct pfr_processes *processes, pid_t pid, pid_t tid)
{
	struct pfr_process_facts facts = { 0 };
	struct process *process = find_process(processes, pid);
	int ret = pfr_shortage(pfr_process_facts(&facts, pid));

	if (ret < 0)
		return ret;
	/* Another process has taken the id. */
	if (process && process->started_ns && process->started_ns != facts.started_ns) {
		ret = forget_process(processes, pid);
		if (ret < 0)
			return ret;
	}
	process = get_process(processes, pid);
	if (!process)
		return -ENOMEM;
	process->started_ns = facts.started_ns;
	process->space.mappings.count = 0;
	process->space.layout = ++processes->serials;
	ret = pfr_shortage(pfr_describe_mappings(pid, tid, receive, processes, NULL));
	process->is_followed = false;
	return ret;
}

int pfr_processes_look_up_thread(struct pfr_processes *processes, pid_t pid, pid_t tid)
{
	const struct thread *thread = find_thread(processes, tid);

	if (thread && !thread->exit)
		return 0;

	const int described = pfr_shortage(pfr_describe_thread(pid, tid, receive, processes, NULL));
	/* No EXIT will come for it, so it is kept only as long as a thread that has exited. */
	const int noted = note_exit(processes, pid, tid);

	return described < 0 ? described : PFR_MIN(noted, 0);
}

int pfr_processes_look_up_process(struct pfr_processes *processes, pid_t pid)
{
	const int ret = pfr_processes_look_up_mappings(processes, pid, pfr_live_thread(pid));

	return ret < 0 ? ret : pfr_processes_look_up_thread(processes, pid, pid);
}

int pfr_processes_kernel_stack(struct pfr_processes *processes, const struct pfr_blocked *task,
			       struct pfr_frames *frames)
{
	return pfr_kernel_stack(processes->kernel, task, frames);
}
