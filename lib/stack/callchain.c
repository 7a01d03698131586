// SPDX-License-Identifier: MIT
#include "stack/callchain.h"

#include "base/error.h"

/* `*hint` is the index of the mapping that had the frame before, which is the likeliest. */
static bool find_in_mappings(const struct pfr_space *space, perfring_frame frame, size_t *hint,
			     uint64_t *address)
{
	for (size_t tried = 0; tried < space->mappings.count; tried++) {
		const struct pfr_mapping *mapping = &space->mappings.items[*hint];

		*address = frame - mapping->bias;
		if (*address >= mapping->start && *address < mapping->end)
			return true;
		*hint = *hint + 1 < space->mappings.count ? *hint + 1 : 0;
	}
	return false;
}

/* Returns false if the process does not map the frame. */
static bool find_address(const struct pfr_space *space, const struct pfr_module *module,
			 perfring_frame frame, size_t *hint, uint64_t *address)
{
	/* Only numbered modules are ever mapped. The others are the same in every process. */
	if (module->first && !module->kind->resolve)
		return find_in_mappings(space, frame, hint, address);
	*address = module->kind->offset(module, frame);
	if (!module->first)
		return true;

	const struct pfr_mapping *mapping = pfr_space_find(space, *address);

	return mapping && mapping->module == module;
}

size_t pfr_callchain_write_stop(uint64_t *entries, enum perfring_stop stop)
{
	const size_t count = PFR_STOP_MARKERS + (size_t)stop;

	for (size_t i = 0; i < count; i++)
		entries[i] = PERF_CONTEXT_USER;
	return count;
}

int pfr_callchain_write(uint64_t entries[PFR_CALLCHAIN_LIMIT], const struct perfring_stack *stack,
			const struct pfr_modules *modules, const struct pfr_space *space, pid_t pid,
			struct perfring_error *error)
{
	static const uint64_t markers[] = {
		[PERFRING_MODE_UNKNOWN] = PERF_CONTEXT_GUEST,
		[PERFRING_MODE_KERNEL] = PERF_CONTEXT_KERNEL,
		[PERFRING_MODE_USER] = PERF_CONTEXT_USER,
		[PERFRING_MODE_HYPERVISOR] = PERF_CONTEXT_HV,
		[PERFRING_MODE_GUEST_KERNEL] = PERF_CONTEXT_GUEST_KERNEL,
		[PERFRING_MODE_GUEST_USER] = PERF_CONTEXT_GUEST_USER,
	};
	size_t count = 0, hint = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		const perfring_frame frame = stack->frames[i];
		const struct pfr_module *module = pfr_modules_find(modules, frame);
		const enum perfring_mode mode = perfring_frame_mode(frame);
		uint64_t address;

		if (count + 2 + PFR_LONGEST_STOP > PFR_CALLCHAIN_LIMIT)
			return PFR_FAIL(error, EMSGSIZE, "%u frames do not fit a record",
					stack->depth);
		if (!find_address(space, module, frame, &hint, &address))
			return PFR_FAIL(error, ENOENT,
					"process %d does not map the stack's frame in %s", pid,
					module->path);
		/* A context starts with an instruction, and goes on with return addresses. */
		if (i == 0 || mode != perfring_frame_mode(stack->frames[i - 1])) {
			entries[count++] = markers[mode];
			entries[count++] = address;
		} else {
			entries[count++] = address + 1;
		}
	}
	return (int)(count + pfr_callchain_write_stop(entries + count, stack->stop));
}
