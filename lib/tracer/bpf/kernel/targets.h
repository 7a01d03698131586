/* SPDX-License-Identifier: MIT */
/* Which tasks are targets. Every switch on the machine asks, so the usual answer is one load. */
#ifndef PFR_TRACER_BPF_KERNEL_TARGETS_H
#define PFR_TRACER_BPF_KERNEL_TARGETS_H

#include "tracer/bpf/kernel/memory.h"

#define DEEPEST_CGROUP 32

/* In the tracer's pid namespace. A task outside it has 0, like the idle task. */
struct ids {
	int32_t pid, tid;
};

static __always_inline uint64_t upid_at(const struct pid *pid, uint32_t level, size_t member)
{
	const char *upid = (const char *)pid + bpf_core_field_offset(struct pid, numbers) +
			   level * bpf_core_type_size(struct upid);
	uint64_t word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), upid + member);
	return word;
}

static __noinline int32_t local_id(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const uint32_t level = shared.namespace_level;

	if (!pid || BPF_CORE_READ(pid, level) < level)
		return 0;
	if (upid_at(pid, level, bpf_core_field_offset(struct upid, ns)) != shared.namespace_address)
		return 0;
	return (int32_t)upid_at(pid, level, bpf_core_field_offset(struct upid, nr));
}

static __always_inline struct ids ids_of(const struct task_struct *task)
{
	if (shared.namespace_level == 0)
		return (struct ids){ task->tgid, task->pid };
	return (struct ids){ local_id(task->group_leader), local_id(task) };
}

static __always_inline uint64_t *word_of(uint64_t *bitmap, int32_t id)
{
	return &bitmap[(uint32_t)id % PFR_BPF_ID_LIMIT / 64];
}

static __always_inline uint64_t bit_of(int32_t id)
{
	return 1ULL << (uint32_t)id % 64;
}

/* Follows the perf_event controller, as a perf event on a cgroup does, in either hierarchy. */
static __noinline bool is_in_cgroup(const struct task_struct *task)
{
	const int controller = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
	const char *states = (const char *)BPF_CORE_READ(task, cgroups) +
			     bpf_core_field_offset(struct css_set, subsys);
	const struct cgroup_subsys_state *state = NULL;

	bpf_probe_read_kernel(&state, sizeof(state), states + controller * sizeof(state));
	for (int depth = 0; state && depth < DEEPEST_CGROUP; depth++) {
		if (BPF_CORE_READ(state, cgroup, kn, id) == settings.cgroup_id)
			return true;
		state = BPF_CORE_READ(state, parent);
	}
	return false;
}

static __always_inline bool is_target(const struct task_struct *task, struct ids ids)
{
	if (ids.tid == 0)
		return false;
	if (settings.whole_system || *word_of(shared.target_processes, ids.pid) & bit_of(ids.pid))
		return true;
	if (settings.has_threads && *word_of(shared.target_threads, ids.tid) & bit_of(ids.tid))
		return true;
	return settings.cgroup_id && is_in_cgroup(task);
}

/* A bit stays set after its task has ended, and is put right here when the id is used again. */
static __always_inline void inherit_target(struct ids parent, struct ids child)
{
	uint64_t *process = word_of(shared.target_processes, child.pid);
	const bool is_child_of_target =
		settings.children &&
		*word_of(shared.target_processes, parent.pid) & bit_of(parent.pid);

	if (settings.has_threads)
		__sync_fetch_and_and(word_of(shared.target_threads, child.tid), ~bit_of(child.tid));
	if (child.pid == 0 || child.pid != child.tid)
		return;
	if (is_child_of_target)
		__sync_fetch_and_or(process, bit_of(child.pid));
	else if (*process & bit_of(child.pid))
		__sync_fetch_and_and(process, ~bit_of(child.pid));
}

#endif
