// SPDX-License-Identifier: MIT
#include "tracer/bpf/hooks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/error.h"
#include "tracer/bpf/object.h"

struct pfr_hooks {
	struct bpf_object *object;
	struct bpf_link *links[3];
	struct ring_buffer *doorbell;
	struct pfr_bpf_shared *shared;
	uint8_t *cpu_memory;
	size_t cpu_size, cpu_count;
};

/* In the order in which they are attached, so that no fork is missed once switches are seen. */
static const char *const hook_names[] = { "on_fork", "on_switch", "on_waking" };

static struct bpf_map *map_named(const struct pfr_hooks *hooks, const char *name)
{
	return bpf_object__find_map_by_name(hooks->object, name);
}

static struct bpf_program *program_named(const struct pfr_hooks *hooks, const char *name)
{
	return bpf_object__find_program_by_name(hooks->object, name);
}

static int explain(int result, const char *what, struct perfring_error *error)
{
	if (result == -EPERM)
		return PFR_FAIL(error, EPERM,
				"loading BPF programs is not permitted: it needs root, or CAP_BPF "
				"and CAP_PERFMON outside any user namespace");
	if (result == -ENOMEM || result == -EMFILE || result == -ENFILE)
		return PFR_FAIL(error, -result, "cannot %s: %s", what, strerror(-result));
	return PFR_FAIL(error, EOPNOTSUPP,
			"cannot %s (%s): the BPF source needs Linux 5.18 or later, built with "
			"CONFIG_DEBUG_INFO_BTF and CONFIG_BPF_EVENTS, and not locked down",
			what, strerror(-result));
}

static int load(struct pfr_hooks *hooks, const struct pfr_bpf_settings *settings,
		struct perfring_error *error)
{
	const struct bpf_object_open_opts options = { .sz = sizeof(options),
						      .object_name = "perfring" };

	hooks->object = bpf_object__open_mem(pfr_bpf_object, pfr_bpf_object_size, &options);
	if (!hooks->object)
		return explain(pfr_negative_errno(), "read the BPF programs", error);

	struct bpf_map *cpus = map_named(hooks, "cpus");

	/* These fail only for an object that has been loaded, or that is not the one built here. */
	bpf_map__set_initial_value(map_named(hooks, ".rodata"), settings, sizeof(*settings));
	bpf_map__set_value_size(cpus, (uint32_t)hooks->cpu_size);
	bpf_map__set_max_entries(cpus, (uint32_t)hooks->cpu_count);
	bpf_program__set_autoload(program_named(hooks, "on_waking"), settings->wakers);

	const int ret = bpf_object__load(hooks->object);

	return ret < 0 ? explain(ret, "load the BPF programs", error) : 0;
}

static void *map_memory(const struct pfr_hooks *hooks, const char *name, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map_named(hooks, name)), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int ignore_ring(void *context, void *data, size_t size)
{
	(void)context;
	(void)data;
	(void)size;
	return 0;
}

static int share_memory(struct pfr_hooks *hooks, struct perfring_error *error)
{
	hooks->shared = map_memory(hooks, ".bss", sizeof(*hooks->shared));
	if (!hooks->shared)
		return explain(pfr_negative_errno(), "map the BPF programs' variables", error);
	hooks->cpu_memory = map_memory(hooks, "cpus", hooks->cpu_size * hooks->cpu_count);
	if (!hooks->cpu_memory)
		return explain(pfr_negative_errno(), "map the BPF programs' rings", error);
	hooks->doorbell = ring_buffer__new(bpf_map__fd(map_named(hooks, "doorbell")), ignore_ring,
					   NULL, NULL);
	if (!hooks->doorbell)
		return explain(pfr_negative_errno(), "map the BPF programs' doorbell", error);
	return 0;
}

static int attach(struct pfr_hooks *hooks, struct perfring_error *error)
{
	struct bpf_test_run_opts once = { .sz = sizeof(once) };
	const int ret = PFR_RETRY(bpf_prog_test_run_opts(
		bpf_program__fd(program_named(hooks, "find_namespace")), &once));

	if (ret < 0)
		return explain(ret, "run a BPF program", error);
	for (size_t i = 0; i < PFR_COUNT(hook_names); i++) {
		const struct bpf_program *program = program_named(hooks, hook_names[i]);

		if (!bpf_program__autoload(program))
			continue;
		hooks->links[i] = bpf_program__attach(program);
		if (!hooks->links[i])
			return explain(pfr_negative_errno(), "attach a BPF program", error);
	}
	return 0;
}

static int set_up(struct pfr_hooks *hooks, const struct pfr_bpf_settings *settings,
		  struct perfring_error *error)
{
	int ret = load(hooks, settings, error);

	if (ret < 0)
		return ret;
	ret = share_memory(hooks, error);
	if (ret < 0)
		return ret;
	return attach(hooks, error);
}

int pfr_hooks_new(struct pfr_hooks **hooks, const struct pfr_bpf_settings *settings, uint32_t cpus,
		  struct perfring_error *error)
{
	struct pfr_hooks *made = calloc(1, sizeof(*made));
	struct rlimit memlock;

	*hooks = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->cpu_size = (size_t)settings->page_size + settings->ring_size + PFR_BPF_STATE_SIZE;
	made->cpu_count = cpus;

	/* libbpf prints, and on an old kernel raises a limit. The host program asked for neither.
	 */
	const libbpf_print_fn_t hosts_printer = libbpf_set_print(NULL);

	getrlimit(RLIMIT_MEMLOCK, &memlock);

	const int ret = set_up(made, settings, error);

	setrlimit(RLIMIT_MEMLOCK, &memlock);
	libbpf_set_print(hosts_printer);
	if (ret < 0) {
		pfr_hooks_free(made);
		return ret;
	}
	*hooks = made;
	return 0;
}

void pfr_hooks_free(struct pfr_hooks *hooks)
{
	if (!hooks)
		return;
	for (size_t i = 0; i < PFR_COUNT(hooks->links); i++)
		bpf_link__destroy(hooks->links[i]);
	ring_buffer__free(hooks->doorbell);
	if (hooks->shared)
		munmap(hooks->shared, sizeof(*hooks->shared));
	if (hooks->cpu_memory)
		munmap(hooks->cpu_memory, hooks->cpu_size * hooks->cpu_count);
	bpf_object__close(hooks->object);
	free(hooks);
}

void pfr_hooks_turn_on(struct pfr_hooks *hooks, uint64_t event_id)
{
	hooks->shared->event_id = event_id;
	__atomic_store_n(&hooks->shared->is_on, true, __ATOMIC_SEQ_CST);
}

void pfr_hooks_turn_off(struct pfr_hooks *hooks)
{
	__atomic_store_n(&hooks->shared->is_on, false, __ATOMIC_SEQ_CST);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
static void set_bit(uint64_t *bitmap, pid_t id)
{
	const uint32_t index = (uint32_t)id % PFR_BPF_ID_LIMIT;

	__atomic_fetch_or(&bitmap[index / 64], UINT64_C(1) << index % 64, __ATOMIC_SEQ_CST);
}

void pfr_hooks_mark_process(struct pfr_hooks *hooks, pid_t pid)
{
	set_bit(hooks->shared->target_processes, pid);
}

void pfr_hooks_mark_thread(struct pfr_hooks *hooks, pid_t tid)
{
	set_bit(hooks->shared->target_threads, tid);
}

struct pfr_bpf_rules *pfr_hooks_rules(const struct pfr_hooks *hooks)
{
	return &hooks->shared->rules;
}

struct pfr_bpf_control *pfr_hooks_control(const struct pfr_hooks *hooks, uint32_t cpu)
{
	return (struct pfr_bpf_control *)(void *)(hooks->cpu_memory + cpu * hooks->cpu_size);
}

int pfr_hooks_doorbell(const struct pfr_hooks *hooks)
{
	return ring_buffer__epoll_fd(hooks->doorbell);
}

bool pfr_hooks_clear_doorbell(struct pfr_hooks *hooks)
{
	return ring_buffer__consume(hooks->doorbell) > 0;
}
