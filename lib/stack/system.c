// SPDX-License-Identifier: MIT
/* The public calls. They check their arguments, hand the work to a layer below, and word errors. */
#include "stack/system.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "base/owner.h"
#include "process/elf.h"
#include "process/process.h"
#include "stack/callchain.h"
#include "stack/intern.h"
#include "symbol/lines.h"
#include "symbol/names.h"
#include "symbol/segments.h"
#include "unwind/outside.h"
#include "unwind/sample.h"

#ifdef PFR_HAVE_ELFUTILS
#define HAVE_ELFUTILS true
#else
#define HAVE_ELFUTILS false
#endif

struct perfring_system {
	struct pfr_owner owner;
	struct pfr_search *search;
	struct pfr_trust trust;
	struct pfr_modules *modules;
	struct pfr_processes *processes;

	struct pfr_rules *rules;
	struct pfr_unwinder *unwinder;
	struct pfr_stacks stacks;

	struct pfr_frame_names names;
	struct pfr_frame_lines lines;
	struct pfr_segments segments;

	uint64_t *callchain; /* the entries that perfring_system_callchain() gave last */
	struct pfr_locator locator;
	struct pfr_frames unwound; /* the stack that is on its way to `stacks` */
};

static int check_owner(const struct perfring_system *system, struct perfring_error *error)
{
	return pfr_owner_check(&system->owner, "system", error);
}

static int explain_shortage(int shortage, struct perfring_error *error)
{
	if (shortage == -ENOMEM)
		return PFR_NO_MEMORY(error);
	return PFR_FAIL(error, -shortage,
			"out of descriptors for the traced programs' files, of which %u are "
			"kept open; raise ulimit -n",
			PFR_OPEN_FILE_LIMIT);
}

/* For the result of a call that fails only with a pfr_shortage. */
static int explained(int ret, struct perfring_error *error)
{
	return ret < 0 ? explain_shortage(ret, error) : ret;
}

static int set_up(struct perfring_system *system, const struct perfring_system_options *options,
		  struct perfring_error *error)
{
	int ret = pfr_owner_claim(&system->owner, error);

	if (ret < 0)
		return ret;
	ret = pfr_search_new(&system->search, options->sysroot, options->debug_folders, error);
	if (ret < 0)
		return ret;
	pfr_trust_init(&system->trust);
	system->modules = pfr_modules_new();
	if (!system->modules)
		return PFR_NO_MEMORY(error);
	system->processes = pfr_processes_new(system->modules, &system->trust, system->search);
	system->rules = pfr_rules_new(system->modules, &system->locator);
	if (!system->processes || !system->rules)
		return PFR_NO_MEMORY(error);
	return pfr_unwinder_new(&system->unwinder, options->unwinder, system->rules, &system->trust,
				error);
}

int perfring_system_new(struct perfring_system **system,
			const struct perfring_system_options *options, struct perfring_error *error)
{
	struct perfring_system_options chosen;
	int ret = PFR_OPTIONS_LOAD(&chosen, options, error);

	*system = NULL;
	if (ret < 0)
		return ret;
	if ((unsigned int)chosen.unwinder > PERFRING_UNWINDER_LIBUNWIND)
		return PFR_FAIL(error, EINVAL, "there is no unwinder %d", (int)chosen.unwinder);

	struct perfring_system *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	ret = set_up(made, &chosen, error);
	if (ret < 0) {
		perfring_system_free(made);
		return ret;
	}
	*system = made;
	return 0;
}

/* In a forked child this only closes the child's own descriptors, so it needs no check. */
void perfring_system_free(struct perfring_system *system)
{
	if (!system)
		return;
	free(system->callchain);
	pfr_segments_free(&system->segments);
	pfr_frame_lines_free(&system->lines);
	pfr_frame_names_free(&system->names);
	pfr_stacks_free(&system->stacks);
	pfr_unwinder_free(system->unwinder);
	pfr_rules_free(system->rules);
	pfr_processes_free(system->processes);
	pfr_modules_free(system->modules);
	pfr_trust_free(&system->trust);
	pfr_search_free(system->search);
	free(system);
}

/* New mappings and kernel symbols can change the answers about frames that are known already. */
static void refresh(struct perfring_system *system)
{
	pfr_rules_refresh(system->rules);
	pfr_frame_names_refresh(&system->names, system->modules);
}

static bool tells_of_system(const struct perfring_record *record)
{
	switch (record->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_KSYMBOL:
		return true;
	default:
		return false;
	}
}

static PFR_NOINLINE int learn(struct perfring_system *system, const struct perfring_record *record,
			      struct perfring_error *error)
{
	int ret = check_owner(system, error);

	if (ret < 0)
		return ret;
	ret = pfr_trust_update(&system->trust, record->origin);
	if (ret < 0)
		return explain_shortage(ret, error);
	ret = pfr_processes_update(system->processes, record);
	refresh(system);
	return explained(ret, error);
}

int perfring_system_update(struct perfring_system *system, const struct perfring_record *record,
			   struct perfring_error *error)
{
	if (tells_of_system(record) || PFR_UNLIKELY(!pfr_owner_is_caller(&system->owner)))
		return learn(system, record, error);
	return 0;
}

const char *perfring_system_thread_name(const struct perfring_system *system, pid_t tid)
{
	if (!pfr_owner_is_caller(&system->owner))
		return NULL;
	return pfr_processes_thread_name(system->processes, tid);
}

/* Stacks. */

static int intern_unwound(struct perfring_system *system, const struct perfring_stack **stack,
			  struct perfring_error *error)
{
	*stack = pfr_stacks_intern(&system->stacks, &system->unwound);
	return *stack ? 0 : PFR_NO_MEMORY(error);
}

int perfring_system_stack(struct perfring_system *system, const struct perfring_record *record,
			  const struct perfring_stack **stack, struct perfring_error *error)
{
	int ret = check_owner(system, error);

	*stack = NULL;
	if (ret < 0)
		return ret;
	if (record->type != PERF_RECORD_SAMPLE &&
	    record->type != PERFRING_RECORD_CALLCHAIN_DEFERRED)
		return PFR_FAIL(error, EINVAL, "a record of type %u has no stack", record->type);
	if (!HAVE_ELFUTILS && pfr_has_stack_dump(record))
		return PFR_NOT_BUILT(error, "unwinding a stack dump", "elfutils");
	ret = pfr_trust_update(&system->trust, record->origin);
	if (ret < 0)
		return explain_shortage(ret, error);

	const struct pfr_space *space = pfr_processes_space(system->processes, record->pid);

	ret = pfr_unwind_sample(system->unwinder, space, record, &system->unwound);
	if (ret < 0)
		return explain_shortage(ret, error);
	if (space->changing_code) {
		ret = pfr_space_resolve(space, system->unwound.items, system->unwound.depth,
					pfr_trust_moment(&system->trust, record));
		if (ret < 0)
			return explain_shortage(ret, error);
	}
	return intern_unwound(system, stack, error);
}

/* For code that is there now. Every name that has been written so far came before it. */
static struct pfr_moment the_present(void)
{
	return (struct pfr_moment){ .earliest = UINT64_MAX, .latest = pfr_now() };
}

static int read_blocked(struct perfring_system *system, const struct pfr_blocked *task)
{
	struct pfr_frames *frames = &system->unwound;
	const int ret = pfr_unwind_blocked(system->rules, system->processes, task, frames);

	refresh(system);
	if (ret < 0)
		return ret;
	return pfr_space_resolve(pfr_processes_space(system->processes, task->pid), frames->items,
				 frames->depth, the_present());
}

int perfring_system_read_stack(struct perfring_system *system, pid_t pid, pid_t tid,
			       const struct perfring_stack **stack, struct perfring_error *error)
{
	struct pfr_blocked task;
	int ret = check_owner(system, error);

	*stack = NULL;
	if (ret < 0)
		return ret;
	if (!HAVE_ELFUTILS)
		return PFR_NOT_BUILT(error, "reading a thread's stack", "elfutils");
	if (system->trust.is_recording)
		return PFR_FAIL_FIXED(
			error, EINVAL,
			"this system holds a recording; read live threads with another");
	ret = pfr_blocked_begin(&task, pid, tid, error);
	if (ret < 0)
		return ret;

	const int failure = read_blocked(system, &task);

	ret = pfr_blocked_end(&task, failure, error);
	if (pfr_shortage(failure))
		return explain_shortage(failure, error);
	if (ret < 0)
		return ret;
	return intern_unwound(system, stack, error);
}

int perfring_system_callchain(struct perfring_system *system, const struct perfring_stack *stack,
			      pid_t pid, struct perfring_callchain *callchain,
			      struct perfring_error *error)
{
	const int ret = check_owner(system, error);

	*callchain = (struct perfring_callchain){ 0 };
	if (ret < 0)
		return ret;
	if (!system->callchain)
		system->callchain = malloc(PFR_CALLCHAIN_LIMIT * sizeof(*system->callchain));
	if (!system->callchain)
		return PFR_NO_MEMORY(error);

	const int count =
		pfr_callchain_write(system->callchain, stack, system->modules,
				    pfr_processes_space(system->processes, pid), pid, error);

	if (count < 0)
		return count;
	*callchain = (struct perfring_callchain){ system->callchain, (size_t)count };
	return 0;
}

/* Frames. */

static int locate_now(struct perfring_system *system, pid_t pid, uint64_t address,
		      perfring_frame *frame)
{
	const bool is_recording = system->trust.is_recording;
	int ret;

	if (!is_recording && !pfr_processes_is_followed(system->processes, pid)) {
		ret = pfr_processes_look_up_process(system->processes, pid);
		refresh(system);
		if (ret < 0)
			return ret;
	}

	const struct pfr_space *space = pfr_processes_space(system->processes, pid);

	ret = pfr_locate(&system->locator, space, address, frame);
	if (ret < 0)
		return ret;
	/* The address may come from any sample so far. */
	return pfr_space_resolve(space, frame, 1, (struct pfr_moment){ 0, pfr_now() });
}

int perfring_system_frame(struct perfring_system *system, pid_t pid, enum perfring_mode mode,
			  uint64_t address, perfring_frame *frame, struct perfring_error *error)
{
	perfring_frame found;
	int ret = check_owner(system, error);

	*frame = PFR_UNKNOWN_FRAME;
	if (ret < 0)
		return ret;
	if ((unsigned int)mode > PERFRING_MODE_GUEST_USER)
		return PFR_FAIL(error, EINVAL, "there is no mode %d", (int)mode);
	if (mode != PERFRING_MODE_USER) {
		*frame = pfr_frame(mode, address);
		return 0;
	}
	ret = locate_now(system, pid, address, &found);
	if (ret < 0)
		return explain_shortage(ret, error);
	if (found == PFR_UNKNOWN_FRAME)
		return PFR_FAIL(error, ENOENT, "process %d has no code at 0x%" PRIx64, pid,
				address);
	*frame = found;
	return 0;
}

static PFR_NOINLINE int name_frame(struct perfring_system *system, perfring_frame frame,
				   const struct perfring_symbol **symbol,
				   struct perfring_error *error)
{
	const int ret = check_owner(system, error);

	*symbol = NULL;
	if (ret < 0)
		return ret;
	return explained(pfr_frame_names_learn(&system->names, system->modules, frame, symbol),
			 error);
}

int perfring_system_symbol(struct perfring_system *system, perfring_frame frame,
			   const struct perfring_symbol **symbol, struct perfring_error *error)
{
	const struct perfring_symbol *const *known = pfr_frame_names_recall(&system->names, frame);

	if (PFR_UNLIKELY(!known || !pfr_owner_is_caller(&system->owner)))
		return name_frame(system, frame, symbol, error);
	*symbol = *known;
	return 0;
}

uint64_t perfring_system_offset(const struct perfring_system *system, perfring_frame frame)
{
	const struct pfr_module *module = pfr_modules_find(system->modules, frame);

	return module->kind->offset(module, frame);
}

int perfring_system_module(struct perfring_system *system, perfring_frame frame,
			   const struct perfring_module **module, uint64_t *address,
			   struct perfring_error *error)
{
	const int ret = check_owner(system, error);

	*module = NULL;
	if (ret < 0)
		return ret;
	return explained(
		pfr_segments_get(&system->segments, system->modules, frame, module, address),
		error);
}

int perfring_system_source(struct perfring_system *system, perfring_frame frame,
			   const struct perfring_source **lines, struct perfring_error *error)
{
	const int ret = check_owner(system, error);

	*lines = NULL;
	if (ret < 0)
		return ret;
	if (!HAVE_ELFUTILS)
		return PFR_NOT_BUILT(error, "finding source lines", "elfutils");
	return explained(pfr_frame_lines_get(&system->lines, system->modules, frame, lines), error);
}

/* For the rest of the library. */

static struct pfr_simple_rule simplify(const struct pfr_rule *rule)
{
	static const enum pfr_simple_rule_kind kinds[] = {
		[PFR_RULE_FROM_SP] = PFR_SIMPLE_FROM_SP,
		[PFR_RULE_FROM_FP] = PFR_SIMPLE_FROM_FP,
		[PFR_RULE_CHAIN] = PFR_SIMPLE_CHAIN,
	};

	if (rule->kind <= PFR_RULE_CHAIN)
		return (struct pfr_simple_rule){ kinds[rule->kind], rule->cfa, rule->pc, rule->fp };
	if (rule->kind == PFR_RULE_STOP)
		return (struct pfr_simple_rule){ PFR_SIMPLE_STOP,
						 .stop = (enum perfring_stop)rule->cfa };
	return (struct pfr_simple_rule){ .kind = PFR_NOT_SIMPLE };
}

int pfr_system_simple_rule(struct perfring_system *system, pid_t pid, uint64_t address,
			   bool in_call, struct pfr_simple_rule *rule, struct perfring_error *error)
{
	const struct pfr_arch *arch = pfr_arch(system->trust.machine);
	const struct pfr_rule *found;
	perfring_frame frame;
	int ret = check_owner(system, error);

	*rule = (struct pfr_simple_rule){ .kind = PFR_NOT_SIMPLE };
	if (ret < 0 || !arch)
		return ret;
	ret = pfr_locate(&system->locator, pfr_processes_space(system->processes, pid),
			 in_call ? address - 1 : address, &frame);
	if (ret < 0)
		return explain_shortage(ret, error);
	if (frame == PFR_UNKNOWN_FRAME) {
		*rule = (struct pfr_simple_rule){ PFR_SIMPLE_STOP, .stop = PERFRING_STOP_UNMAPPED };
		return 0;
	}
	ret = pfr_rules_get(system->rules, arch, frame, in_call, &found);
	if (ret < 0)
		return explain_shortage(ret, error);
	*rule = simplify(found);
	return 0;
}

uint64_t pfr_system_layout(const struct perfring_system *system, pid_t pid)
{
	return pfr_processes_space(system->processes, pid)->layout;
}

bool pfr_system_has_changing_code(const struct perfring_system *system, pid_t pid)
{
	return pfr_processes_space(system->processes, pid)->changing_code;
}

const struct pfr_modules *pfr_system_modules(const struct perfring_system *system)
{
	return system->modules;
}
