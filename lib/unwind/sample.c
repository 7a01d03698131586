// SPDX-License-Identifier: MIT
#include "unwind/sample.h"

#include "base/error.h"
#include "base/host.h"
#include "unwind/libunwind.h"
#include "unwind/precise.h"
#include "unwind/walk.h"

/* kernel.perf_event_max_stack, unless someone has changed it. */
#define USUAL_MAX_STACK 127U
#define PREFETCHED_BYTES 2048U

/* The kernel's numbers for two of arm64's registers. */
#define SAMPLED_ARM64_SP 31
#define SAMPLED_ARM64_VG 46

struct pfr_unwinder {
	struct pfr_rules *rules;
	struct pfr_locator *locator;
	const struct pfr_trust *trust;
	struct pfr_libunwind *libunwind; /* NULL unless it was chosen */
	struct pfr_precise *precise;
	size_t max_stack; /* of this machine */
};

int pfr_unwinder_new(struct pfr_unwinder **unwinder, enum perfring_unwinder choice,
		     struct pfr_rules *rules, const struct pfr_trust *trust,
		     struct perfring_error *error)
{
	struct pfr_unwinder *made = calloc(1, sizeof(*made));
	int64_t max_stack;
	int ret;

	*unwinder = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->rules = rules;
	made->locator = rules->locator;
	made->trust = trust;
	if (pfr_read_number(&max_stack, "%s/sys/kernel/perf_event_max_stack", pfr_procfs()) < 0)
		max_stack = USUAL_MAX_STACK;
	made->max_stack = (size_t)max_stack;
	made->precise = pfr_precise_new(rules);
	if (!made->precise) {
		ret = PFR_NO_MEMORY(error);
		goto fail;
	}
	if (choice == PERFRING_UNWINDER_LIBUNWIND) {
		ret = pfr_libunwind_new(&made->libunwind, error);
		if (ret < 0)
			goto fail;
	}
	*unwinder = made;
	return 0;

fail:
	pfr_unwinder_free(made);
	return ret;
}

void pfr_unwinder_free(struct pfr_unwinder *unwinder)
{
	if (!unwinder)
		return;
	pfr_libunwind_free(unwinder->libunwind);
	pfr_precise_free(unwinder->precise);
	free(unwinder);
}

static PFR_ALWAYS_INLINE int frame_of(struct pfr_locator *locator, const struct pfr_space *space,
				      enum perfring_mode mode, uint64_t address,
				      perfring_frame *frame)
{
	if (mode == PERFRING_MODE_USER)
		return pfr_locate(locator, space, address, frame);
	*frame = pfr_frame(mode, address);
	return 0;
}

/* Callchains. */

static size_t max_stack_of(const struct pfr_unwinder *unwinder, const struct perfring_attr *attr)
{
	if (attr && attr->sample_max_stack)
		return attr->sample_max_stack;
	return unwinder->trust->same_host ? unwinder->max_stack : USUAL_MAX_STACK;
}

/* Why a callchain ends, which had `count` entries and gave `depth` frames. */
static PFR_ALWAYS_INLINE enum perfring_stop callchain_stop(const struct pfr_unwinder *unwinder,
							   const struct perfring_record *record,
							   const struct perfring_walk *end,
							   size_t count, size_t depth)
{
	size_t markers = 0;

	if (count > PFR_CALLCHAIN_LIMIT)
		return PERFRING_STOP_DEPTH;
	while (markers < count && *(end->next - 1 - markers) == (uint64_t)PERF_CONTEXT_USER)
		markers++;
	if (markers >= PFR_STOP_MARKERS && markers - PFR_STOP_MARKERS <= PERFRING_STOP_ARCHITECTURE)
		return (enum perfring_stop)(markers - PFR_STOP_MARKERS);
	/* The user frames were deferred, and never came. */
	if (end->cookie)
		return PERFRING_STOP_MEMORY;
	if (depth == max_stack_of(unwinder, record->attr))
		return PERFRING_STOP_DEPTH;
	return PERFRING_STOP_CALLCHAIN;
}

/* A sample that has no callchain has only its own address. */
static int take_ip(struct pfr_locator *locator, const struct pfr_space *space,
		   const struct perfring_record *record, enum perfring_mode mode,
		   struct pfr_frames *frames)
{
	if (record->type != PERF_RECORD_SAMPLE || record->sample.ip == 0)
		return 0;
	frames->depth = 1;
	return frame_of(locator, space, mode, record->sample.ip, &frames->items[0]);
}

/* After its first entry, a context has only return addresses, which lie just after their calls. */
static PFR_ALWAYS_INLINE int take_callers(struct pfr_locator *locator,
					  const struct pfr_space *space, enum perfring_mode mode,
					  struct perfring_walk *walk, perfring_frame **next)
{
	const uint64_t *entry = walk->next, *const end = entry + walk->left;
	perfring_frame *frame = *next;

	for (; entry < end && *entry < (uint64_t)PERF_CONTEXT_MAX; entry++) {
		const int ret = frame_of(locator, space, mode, *entry - 1, frame++);

		if (ret < 0)
			return ret;
	}
	walk->next = entry;
	walk->left = (size_t)(end - entry);
	*next = frame;
	return 0;
}

/* Takes a record's own frames. Unless `with_user`, it ends where the user frames start. */
static PFR_ALWAYS_INLINE int take_callchain(const struct pfr_unwinder *unwinder,
					    const struct pfr_space *space,
					    const struct perfring_record *record, bool with_user,
					    struct pfr_frames *frames)
{
	struct pfr_locator *const locator = unwinder->locator;
	struct perfring_walk walk = perfring_walk_begin(record);
	const size_t count = walk.left;
	perfring_frame *next = frames->items;

	frames->depth = 0;
	frames->stop = PERFRING_STOP_CALLCHAIN;
	if (count == 0) {
		if (!with_user && walk.mode == PERFRING_MODE_USER)
			return 0;
		return take_ip(locator, space, record, walk.mode, frames);
	}
	walk.left = PFR_MIN(count, PFR_CALLCHAIN_LIMIT);
	while (perfring_walk_next(&walk) && (with_user || walk.mode != PERFRING_MODE_USER)) {
		int ret = frame_of(locator, space, walk.mode, walk.address, next++);

		if (ret < 0)
			return ret;
		/* With the mode as a constant, the loop over user frames does not test it. */
		if (walk.mode == PERFRING_MODE_USER)
			ret = take_callers(locator, space, PERFRING_MODE_USER, &walk, &next);
		else
			ret = take_callers(locator, space, walk.mode, &walk, &next);
		if (ret < 0)
			return ret;
	}
	frames->depth = (size_t)(next - frames->items);
	if (with_user)
		frames->stop = callchain_stop(unwinder, record, &walk, count, frames->depth);
	return 0;
}

/* For the callers that are not worth a copy of it. */
static PFR_NOINLINE int take_whole_callchain(const struct pfr_unwinder *unwinder,
					     const struct pfr_space *space,
					     const struct perfring_record *record,
					     struct pfr_frames *frames)
{
	return take_callchain(unwinder, space, record, true, frames);
}

/* Returns how many frames come before the first that is the user's. */
static size_t count_kernel_frames(const struct pfr_frames *frames)
{
	size_t count = 0;

	while (count < frames->depth &&
	       perfring_frame_mode(frames->items[count]) != PERFRING_MODE_USER &&
	       !pfr_frame_is_provisional(frames->items[count]))
		count++;
	return count;
}

/* Precise samples. */

static bool is_precise(const struct perfring_record *record)
{
	return record->misc & PERF_RECORD_MISC_EXACT_IP && record->type == PERF_RECORD_SAMPLE &&
	       record->sample.ip != 0;
}

static PFR_NOINLINE int put_exact_ip_first(struct pfr_unwinder *unwinder,
					   const struct pfr_space *space,
					   const struct perfring_record *record,
					   struct pfr_frames *frames)
{
	const enum perfring_mode mode = perfring_walk_begin(record).mode;
	perfring_frame exact;
	const int ret = frame_of(unwinder->locator, space, mode, record->sample.ip, &exact);

	if (ret < 0)
		return ret;
	return pfr_precise_undo_skid(unwinder->precise, exact, frames);
}

/* Branch stacks, in which the CPU keeps the calls that have not returned. */

static bool has_call_stack(const struct perfring_record *record)
{
	return record->attr && record->attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       record->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && record->header &&
	       record->type == PERF_RECORD_SAMPLE;
}

/* No record says how many branches the CPU has room for. These are the sizes that exist. */
static bool may_be_full(size_t count)
{
	return count == 8 || count == 16 || count == 32 || count == 64;
}

static int judge_call_stack(struct pfr_unwinder *unwinder, size_t count, struct pfr_frames *frames)
{
	const uint16_t machine = unwinder->trust->machine;
	const struct pfr_arch *arch =
		pfr_arch(machine == PFR_UNSTATED_MACHINE ? EM_X86_64 : machine);
	const struct pfr_rule *rule;

	frames->stop = may_be_full(count) ? PERFRING_STOP_DEPTH : PERFRING_STOP_CALLCHAIN;
	if (!arch)
		return 0;

	const int ret = pfr_rules_get(unwinder->rules, arch, frames->items[frames->depth - 1],
				      false, &rule);

	if (ret < 0)
		return ret;
	if (rule->kind == PFR_RULE_STOP && rule->cfa == PERFRING_STOP_ROOT)
		frames->stop = PERFRING_STOP_ROOT;
	return 0;
}

/* The callchain gives the kernel frames and the first user frame, and the branches the callers. */
static PFR_NOINLINE int take_call_stack(struct pfr_unwinder *unwinder,
					const struct pfr_space *space,
					const struct perfring_record *record,
					struct pfr_frames *frames)
{
	const enum perfring_mode mode = perfring_walk_begin(record).mode;
	struct perfring_detail detail;
	int ret = take_whole_callchain(unwinder, space, record, frames);

	perfring_record_detail(record, &detail);
	if (ret < 0 || detail.branches.count == 0)
		return ret;

	const struct perfring_branch *calls = detail.branches.entries;
	const size_t count = PFR_MIN(detail.branches.count, PFR_DEPTH_LIMIT - 1);
	size_t depth = count_kernel_frames(frames);

	if (mode == PERFRING_MODE_USER && record->sample.ip != 0) {
		depth = 0;
		ret = pfr_locate(unwinder->locator, space, record->sample.ip, &frames->items[0]);
	} else if (depth == frames->depth) {
		ret = pfr_locate(unwinder->locator, space, calls[0].to, &frames->items[depth]);
	}
	if (ret < 0)
		return ret;
	depth++;
	for (size_t i = 0; i < count; i++) {
		/* The callchain already has the calls within the kernel. */
		if (calls[i].from > PFR_ADDRESS_MASK)
			continue;
		ret = pfr_locate(unwinder->locator, space, calls[i].from, &frames->items[depth++]);
		if (ret < 0)
			return ret;
	}
	frames->depth = depth;
	return judge_call_stack(unwinder, count, frames);
}

/* Stack dumps. */

/* Returns NULL if the registers are of code that cannot be unwound. */
static const struct pfr_arch *arch_of(const struct pfr_trust *trust,
				      const struct perfring_regs *sampled)
{
	if (!(sampled->abi & PERF_SAMPLE_REGS_ABI_64))
		return NULL;
	if (trust->machine != PFR_UNSTATED_MACHINE)
		return pfr_arch(trust->machine);
	/* x86-64 has no register with that number. */
	return pfr_arch(sampled->mask >> SAMPLED_ARM64_SP & 1 ? EM_AARCH64 : EM_X86_64);
}

/* Returns false if the pc or the stack pointer was not sampled. */
static bool take_registers(const struct pfr_arch *arch, const struct perfring_regs *sampled,
			   struct pfr_registers *registers)
{
	const uint64_t *next = sampled->values;
	uint64_t known = 0;

	registers->values[arch->fp] = 0;
	registers->in_call = false;
	for (uint64_t left = sampled->mask & ((1ULL << PFR_REGISTERS) - 1); left;
	     left &= left - 1) {
		const unsigned int number = arch->sampled[__builtin_ctzll(left)];

		registers->values[number] = *next++;
		known |= 1ULL << number;
	}
	registers->known = known & ((2ULL << arch->pc) - 1);
	return pfr_register_is_known(registers, arch->pc) &&
	       pfr_register_is_known(registers, arch->sp);
}

/* Falls back on the callchain. If that has no user callers either, `why` is the stop. */
static int do_without_dump(const struct pfr_unwinder *unwinder, const struct pfr_space *space,
			   const struct perfring_record *record, enum perfring_stop why,
			   struct pfr_frames *frames)
{
	const int ret = take_whole_callchain(unwinder, space, record, frames);

	if (ret < 0)
		return ret;

	const size_t user_frames = frames->depth - count_kernel_frames(frames);

	if (frames->stop == PERFRING_STOP_CALLCHAIN && user_frames < 2)
		frames->stop = why;
	return 0;
}

static PFR_NOINLINE int take_dump(struct pfr_unwinder *unwinder, const struct pfr_space *space,
				  const struct perfring_record *record, struct pfr_frames *frames)
{
	struct perfring_detail detail;
	struct pfr_registers registers;
	struct pfr_walk walk;

	/* Another CPU wrote the dump, and each frame's load waits for the one before it. */
	for (size_t at = 64; at < PFR_MIN(record->size, PREFETCHED_BYTES); at += 64)
		__builtin_prefetch((const char *)record->header + at);
	perfring_record_detail(record, &detail);

	const struct perfring_regs *sampled = &detail.regs_user;
	const struct pfr_arch *arch = arch_of(unwinder->trust, sampled);

	/* Only a kernel thread has no user registers. */
	if (sampled->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return do_without_dump(unwinder, space, record, PERFRING_STOP_ROOT, frames);
	if (!arch)
		return do_without_dump(unwinder, space, record, PERFRING_STOP_ARCHITECTURE, frames);
	if (!take_registers(arch, sampled, &registers))
		return do_without_dump(unwinder, space, record, PERFRING_STOP_REGISTER, frames);

	const int ret = take_callchain(unwinder, space, record, false, frames);

	if (ret < 0)
		return ret;
	pfr_walk_init(&walk, unwinder->rules, space, arch);
	walk.frames = frames->items + frames->depth;
	walk.thread.memory.fetch = NULL;
	pfr_memory_set(&walk.thread.memory, registers.values[arch->sp], detail.stack_user.data,
		       detail.stack_user.size);
	if (arch->machine == EM_AARCH64)
		perfring_regs_get(sampled, SAMPLED_ARM64_VG, &walk.thread.vg);

	const int stop = unwinder->libunwind
				 ? pfr_libunwind_walk(unwinder->libunwind, &walk, &registers)
				 : pfr_walk(&walk, &registers);

	if (stop < 0)
		return stop;

	const size_t first = frames->depth;

	frames->depth += walk.depth;
	frames->stop = (enum perfring_stop)stop;
	/* While a thread is in the kernel, its user registers and its stack stand still. */
	if (PFR_UNLIKELY(is_precise(record)) &&
	    perfring_walk_begin(record).mode == PERFRING_MODE_USER)
		return pfr_precise_check_callers(unwinder->precise, first, frames);
	return 0;
}

int pfr_unwind_sample(struct pfr_unwinder *unwinder, const struct pfr_space *space,
		      const struct perfring_record *record, struct pfr_frames *frames)
{
	int ret;

	if (pfr_has_stack_dump(record))
		ret = take_dump(unwinder, space, record, frames);
	else if (PFR_UNLIKELY(has_call_stack(record)))
		ret = take_call_stack(unwinder, space, record, frames);
	else
		ret = take_callchain(unwinder, space, record, true, frames);
	if (ret < 0 || PFR_LIKELY(!is_precise(record)))
		return ret;
	return put_exact_ip_first(unwinder, space, record, frames);
}
