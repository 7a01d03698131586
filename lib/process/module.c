// SPDX-License-Identifier: MIT
#include "process/module.h"

#include "base/cursor.h"

struct pfr_modules {
	PFR_VECTOR(struct pfr_module *) numbered; /* from number 1 on */
	struct pfr_module *kernel;
	uint64_t revision;
};

uint64_t pfr_module_plain_address(const struct pfr_module *module, perfring_frame frame)
{
	(void)module;
	return pfr_sign_extend(frame, PFR_MODE_SHIFT);
}

static int give_no_name(struct pfr_module *module, perfring_frame frame, struct pfr_name *name)
{
	(void)module;
	(void)frame;
	(void)name;
	return 0;
}

/* Modules of this kind have no state, so all systems share them. */
static const struct pfr_module_kind unknown_kind = {
	.id = PERFRING_MODULE_UNKNOWN,
	.offset = pfr_module_plain_address,
	.name = give_no_name,
};

static struct pfr_module unknown = { .kind = &unknown_kind, .path = "[unknown]" };
static struct pfr_module hypervisor = { .kind = &unknown_kind, .path = "[hypervisor]" };
static struct pfr_module guest_kernel = { .kind = &unknown_kind, .path = "[guest kernel]" };
static struct pfr_module guest_user = { .kind = &unknown_kind, .path = "[guest]" };

struct pfr_modules *pfr_modules_new(void)
{
	return calloc(1, sizeof(struct pfr_modules));
}

void pfr_modules_free(struct pfr_modules *modules)
{
	if (!modules)
		return;
	PFR_FOR_EACH(module, &modules->numbered)
		(*module)->kind->free(*module);
	if (modules->kernel)
		modules->kernel->kind->free(modules->kernel);
	free(modules->numbered.items);
	free(modules);
}

int pfr_modules_add(struct pfr_modules *modules, struct pfr_module *module)
{
	const uint64_t number = modules->numbered.count + 1;

	if (number == PFR_MODULE_LIMIT)
		return 0;
	if (!PFR_VECTOR_PUSH(&modules->numbered, module))
		return -ENOMEM;
	module->first = pfr_frame(PERFRING_MODE_USER, number << PFR_MODULE_SHIFT);
	return 0;
}

void pfr_modules_set_kernel(struct pfr_modules *modules, struct pfr_module *kernel)
{
	modules->kernel = kernel;
}

struct pfr_module *pfr_modules_find(const struct pfr_modules *modules, perfring_frame frame)
{
	const uint64_t number = (frame & PFR_ADDRESS_MASK) >> PFR_MODULE_SHIFT;

	switch (perfring_frame_mode(frame)) {
	case PERFRING_MODE_USER:
		if (number == 0 || number > modules->numbered.count)
			return &unknown;
		return modules->numbered.items[number - 1];
	case PERFRING_MODE_KERNEL:
		return modules->kernel;
	case PERFRING_MODE_HYPERVISOR:
		return &hypervisor;
	case PERFRING_MODE_GUEST_KERNEL:
		return &guest_kernel;
	case PERFRING_MODE_GUEST_USER:
		return &guest_user;
	default:
		return &unknown;
	}
}

struct pfr_image *pfr_modules_image(const struct pfr_modules *modules, perfring_frame frame,
				    uint64_t *address)
{
	const struct pfr_module *module = pfr_modules_find(modules, frame);

	return module->kind->image ? module->kind->image(module, frame, address) : NULL;
}

int pfr_modules_reopen(const struct pfr_modules *modules, perfring_frame frame)
{
	struct pfr_module *module = pfr_modules_find(modules, frame);

	return module->kind->reopen ? module->kind->reopen(module) : 0;
}

uint64_t pfr_modules_revision(const struct pfr_modules *modules)
{
	return modules->revision;
}

void pfr_modules_revise(struct pfr_modules *modules)
{
	modules->revision++;
}
