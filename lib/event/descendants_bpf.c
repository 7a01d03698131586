// SPDX-License-Identifier: MIT
/*
 * Tasks are known by their addresses, which raw tracepoints give, so the programs need neither the
 * layout of the kernel's structs nor tracefs. Each function here writes the code for what its
 * comment says.
 */
#include "event/descendants_bpf.h"

#include <sched.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/host.h"
#include "event/bpf.h"

/* Helpers take their arguments in ARG1 to ARG5, and preserve only the registers from STATE on. */
enum {
	RESULT,
	ARG1,
	ARG2,
	ARG3,
	ARG4,
	ARG5,
	STATE,
	INDEX,
	INODE,
	CONTEXT,
	FRAME
};

/* The local variables, as offsets from FRAME. */
enum {
	TASK_KEY = -8,
	TASK_VALUE = -16,
	TID = -24, /* with PID, a struct bpf_pidns_info */
	PID = -20,
	ROOT_KEY = -32, /* with ROOT_ID, a struct pfr_root */
	ROOT_ID = -28,
};

enum {
	SEARCH_ROOTS,
	NEXT_NAMESPACE,
	TRY_PROCESS,
	ROOT_MOVED,
	STATE_KNOWN,
	RELATED,
	UNRELATED,
	STORED,
	END
};

_Static_assert(END < PFR_BPF_LABEL_LIMIT, "a program has no room for so many labels");

#define SETTING(member) ((int16_t)offsetof(struct pfr_follower_settings, member))

static void point_at_local(struct pfr_bpf_code *code, uint8_t target, int local)
{
	pfr_bpf_with_register(code, BPF_MOV, target, FRAME);
	pfr_bpf_with_number(code, BPF_ADD, target, local);
}

/* RESULT = helper(map, &key, ...) */
static void call_on_map(struct pfr_bpf_code *code, enum bpf_func_id helper, int map, int key)
{
	pfr_bpf_point_at_map(code, ARG1, map);
	point_at_local(code, ARG2, key);
	pfr_bpf_call(code, helper);
}

/* STATE = map[key], or jumps to `missing`. */
static void look_up_state(struct pfr_bpf_code *code, int map, int key, int16_t missing)
{
	call_on_map(code, BPF_FUNC_map_lookup_elem, map, key);
	pfr_bpf_jump_if(code, RESULT, BPF_JEQ, 0, missing);
	pfr_bpf_load(code, BPF_DW, STATE, RESULT, 0);
}

/* tasks[TASK_KEY] = STATE, or else sets `overflow`. Ends with the label `done`. */
static void store_state(struct pfr_bpf_code *code, const struct pfr_follower *maps, int16_t done)
{
	pfr_bpf_store(code, BPF_DW, FRAME, TASK_VALUE, STATE);
	point_at_local(code, ARG3, TASK_VALUE);
	pfr_bpf_with_number(code, BPF_MOV, ARG4, BPF_ANY);
	call_on_map(code, BPF_FUNC_map_update_elem, maps->tasks, TASK_KEY);
	pfr_bpf_jump_if(code, RESULT, BPF_JEQ, 0, done);
	pfr_bpf_point_at_value(code, ARG1, maps->overflow);
	pfr_bpf_store(code, BPF_DW, ARG1, 0, STATE);
	pfr_bpf_label(code, done);
}

/* Fills INODE, TID and PID for the current task, or jumps to `missing` if no root is near it. */
static void find_namespace(struct pfr_bpf_code *code, const struct pfr_follower *maps,
			   int16_t missing)
{
	pfr_bpf_with_number(code, BPF_MOV, INDEX, 0);
	pfr_bpf_label(code, NEXT_NAMESPACE);
	pfr_bpf_jump_if(code, INDEX, BPF_JGE, PFR_NAMESPACE_LIMIT * sizeof(uint64_t), missing);
	pfr_bpf_point_at_value(code, ARG2, maps->settings);
	pfr_bpf_load(code, BPF_DW, ARG1, ARG2, SETTING(namespace_device));
	pfr_bpf_with_register(code, BPF_ADD, ARG2, INDEX);
	pfr_bpf_load(code, BPF_DW, INODE, ARG2, SETTING(namespaces));
	pfr_bpf_jump_if(code, INODE, BPF_JEQ, 0, missing);
	pfr_bpf_with_number(code, BPF_ADD, INDEX, sizeof(uint64_t));

	pfr_bpf_with_register(code, BPF_MOV, ARG2, INODE);
	point_at_local(code, ARG3, TID);
	pfr_bpf_with_number(code, BPF_MOV, ARG4, sizeof(struct bpf_pidns_info));
	pfr_bpf_call(code, BPF_FUNC_get_ns_current_pid_tgid);
	pfr_bpf_jump_if(code, RESULT, BPF_JNE, 0, NEXT_NAMESPACE);
}

/* STATE = the current task's, and TASK_KEY = its address. */
static void find_state(struct pfr_bpf_code *code, const struct pfr_follower *maps)
{
	pfr_bpf_with_number(code, BPF_MOV, STATE, PFR_TASK_UNRELATED);
	pfr_bpf_call(code, BPF_FUNC_get_current_task);
	pfr_bpf_store(code, BPF_DW, FRAME, TASK_KEY, RESULT);
	look_up_state(code, maps->tasks, TASK_KEY, SEARCH_ROOTS);
	pfr_bpf_jump(code, STATE_KNOWN);

	pfr_bpf_label(code, SEARCH_ROOTS);
	find_namespace(code, maps, STATE_KNOWN);
	pfr_bpf_store(code, BPF_W, FRAME, ROOT_KEY, INODE);
	pfr_bpf_load(code, BPF_W, RESULT, FRAME, TID);
	pfr_bpf_store(code, BPF_W, FRAME, ROOT_ID, RESULT);
	look_up_state(code, maps->roots, ROOT_KEY, TRY_PROCESS);
	/* A thread moves from `roots` to `tasks`, so that a later one with its id is no root. */
	store_state(code, maps, ROOT_MOVED);
	call_on_map(code, BPF_FUNC_map_delete_elem, maps->roots, ROOT_KEY);
	pfr_bpf_jump(code, STATE_KNOWN);

	pfr_bpf_label(code, TRY_PROCESS);
	pfr_bpf_load(code, BPF_W, RESULT, FRAME, PID);
	pfr_bpf_with_number(code, BPF_OR, RESULT, PFR_ROOT_PROCESS);
	pfr_bpf_store(code, BPF_W, FRAME, ROOT_ID, RESULT);
	look_up_state(code, maps->roots, ROOT_KEY, STATE_KNOWN);
	pfr_bpf_label(code, STATE_KNOWN);
}

/* TASK_KEY = the task that is the tracepoint's first argument. */
static void take_argument(struct pfr_bpf_code *code)
{
	pfr_bpf_load(code, BPF_DW, RESULT, CONTEXT, 0);
	pfr_bpf_store(code, BPF_DW, FRAME, TASK_KEY, RESULT);
}

/* A probe's hit counts if RESULT is 1, as PFR_TASK_FOLLOWED is. */
static void on_hit(struct pfr_bpf_code *code, const struct pfr_follower *maps)
{
	find_state(code, maps);
	pfr_bpf_with_register(code, BPF_MOV, RESULT, STATE);
	pfr_bpf_jump_if(code, STATE, BPF_JNE, PFR_TASK_AWAITS_EXEC, END);
	pfr_bpf_point_at_value(code, ARG1, maps->settings);
	pfr_bpf_load(code, BPF_DW, RESULT, ARG1, SETTING(ignores_exec));
}

/* The new task gets its parent's state, before it first runs. */
static void on_new_task(struct pfr_bpf_code *code, const struct pfr_follower *maps)
{
	find_state(code, maps);
	take_argument(code);
	pfr_bpf_jump_if(code, STATE, BPF_JEQ, PFR_TASK_UNRELATED, UNRELATED);
	pfr_bpf_point_at_value(code, ARG1, maps->settings);
	pfr_bpf_load(code, BPF_DW, RESULT, ARG1, SETTING(leaves_out_children));
	pfr_bpf_jump_if(code, RESULT, BPF_JEQ, 0, RELATED);
	/* The second argument has the flags of clone(2). */
	pfr_bpf_load(code, BPF_DW, RESULT, CONTEXT, sizeof(uint64_t));
	pfr_bpf_with_number(code, BPF_AND, RESULT, CLONE_THREAD);
	pfr_bpf_jump_if(code, RESULT, BPF_JEQ, 0, UNRELATED);

	pfr_bpf_label(code, RELATED);
	store_state(code, maps, STORED);
	pfr_bpf_jump(code, END);

	/* The kernel skips a program that is running already, so a dead task may be left over. */
	pfr_bpf_label(code, UNRELATED);
	call_on_map(code, BPF_FUNC_map_delete_elem, maps->tasks, TASK_KEY);
}

/* A task that awaited its exec is followed from now on. */
static void on_exec(struct pfr_bpf_code *code, const struct pfr_follower *maps)
{
	find_state(code, maps);
	pfr_bpf_jump_if(code, STATE, BPF_JNE, PFR_TASK_AWAITS_EXEC, END);
	pfr_bpf_with_number(code, BPF_MOV, STATE, PFR_TASK_FOLLOWED);
	store_state(code, maps, STORED);
}

/* A dead task is forgotten. */
static void on_free(struct pfr_bpf_code *code, const struct pfr_follower *maps)
{
	take_argument(code);
	call_on_map(code, BPF_FUNC_map_delete_elem, maps->tasks, TASK_KEY);
}

typedef void writer_fn(struct pfr_bpf_code *code, const struct pfr_follower *maps);

static const struct hook {
	const char *tracepoint;
	writer_fn *write;
} hooks[PFR_FOLLOWER_HOOKS] = {
	{ "sched_process_free", on_free },
	{ "sched_process_exit", find_state }, /* so that no thread's root outlives it */
	{ "sched_process_exec", on_exec },
	{ "task_newtask", on_new_task },
};

static int load(writer_fn *write, enum bpf_prog_type type, const struct pfr_follower *maps)
{
	struct pfr_bpf_code code = { 0 };

	pfr_bpf_with_register(&code, BPF_MOV, CONTEXT, ARG1);
	write(&code, maps);
	pfr_bpf_label(&code, END);
	if (type == BPF_PROG_TYPE_RAW_TRACEPOINT)
		pfr_bpf_with_number(&code, BPF_MOV, RESULT, 0);
	return pfr_bpf_program_new(&code, type);
}

static int attach(const struct hook *hook, const struct pfr_follower *maps)
{
	const int program = load(hook->write, BPF_PROG_TYPE_RAW_TRACEPOINT, maps);

	if (program < 0)
		return program;

	const int link = pfr_bpf_attach(program, hook->tracepoint);

	close(program);
	return link;
}

static int open_descriptors(struct pfr_follower *follower)
{
	const uint32_t index = sizeof(uint32_t), word = sizeof(uint64_t);

	follower->settings =
		pfr_bpf_map_new(BPF_MAP_TYPE_ARRAY, index, sizeof(struct pfr_follower_settings), 1);
	if (follower->settings < 0)
		return follower->settings;
	follower->overflow = pfr_bpf_map_new(BPF_MAP_TYPE_ARRAY, index, word, 1);
	if (follower->overflow < 0)
		return follower->overflow;
	follower->roots =
		pfr_bpf_map_new(BPF_MAP_TYPE_HASH, sizeof(struct pfr_root), word, PFR_ROOT_LIMIT);
	if (follower->roots < 0)
		return follower->roots;
	follower->tasks = pfr_bpf_map_new(BPF_MAP_TYPE_HASH, word, word, PFR_TASK_LIMIT);
	if (follower->tasks < 0)
		return follower->tasks;

	for (size_t i = 0; i < PFR_COUNT(hooks); i++) {
		follower->hooks[i] = attach(&hooks[i], follower);
		if (follower->hooks[i] < 0)
			return follower->hooks[i];
	}
	follower->filter = load(on_hit, BPF_PROG_TYPE_KPROBE, follower);
	return PFR_MIN(follower->filter, 0);
}

int pfr_follower_start(struct pfr_follower *follower)
{
	*follower = (struct pfr_follower){ -1, -1, -1, -1, -1, { -1, -1, -1, -1 } };

	const int ret = open_descriptors(follower);

	if (ret < 0)
		pfr_follower_stop(follower);
	return ret;
}

void pfr_follower_stop(struct pfr_follower *follower)
{
	for (size_t i = 0; i < PFR_COUNT(hooks); i++)
		pfr_close(follower->hooks[i]);
	pfr_close(follower->filter);
	pfr_close(follower->tasks);
	pfr_close(follower->roots);
	pfr_close(follower->overflow);
	pfr_close(follower->settings);
}
