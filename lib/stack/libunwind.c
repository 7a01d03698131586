// SPDX-License-Identifier: MIT
/*
 * libunwind as the second unwinder. It exports _Unwind_*, and on a program's link line it takes
 * over C++ exceptions and thread exits. So it is loaded privately, and only when it is chosen.
 */
#include "base/error.h"
#include "stack/unwind.h"

#ifdef PFR_HAVE_LIBUNWIND
#include <dlfcn.h>
#include <libunwind.h>

#define TEXT(name) #name
#define EXPANDED(name) TEXT(name)
#define LIBRARY "libunwind-" EXPANDED(UNW_TARGET) ".so.8"

struct pfr_libunwind {
	void *library;
	__typeof__(unw_create_addr_space) *create;
	__typeof__(unw_destroy_addr_space) *destroy;
	__typeof__(unw_set_caching_policy) *set_policy;
	__typeof__(unw_flush_cache) *flush;
	__typeof__(unw_init_remote) *init;
	__typeof__(unw_step) *step;
	__typeof__(unw_get_reg) *get;
	/* Exported for perf's sake, but in no header. */
	int (*search)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
		      void *);

	unw_addr_space_t space;
	uint64_t layout; /* of the process that its cache is about */

	struct pfr_unwind *unwind;
	const struct pfr_registers *registers;
	const struct pfr_image *image; /* of the frame that is being left */
	uint64_t bias;
	bool past_dump;
};

/* The image at a process's `address`, and what to add to its own addresses to get the process's. */
static struct pfr_image *image_at(const struct pfr_unwind *unwind, uint64_t address, uint64_t *bias)
{
	uint64_t own = 0;
	struct pfr_image *image = pfr_image_of(
		unwind->system, pfr_locate(unwind->system, unwind->process, address), &own);

	*bias = address - own;
	return image;
}

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *procedure,
			  int with_unwind_info, void *context)
{
	struct pfr_libunwind *self = context;
	struct pfr_row row;
	uint64_t bias;
	struct pfr_image *image = image_at(self->unwind, pc, &bias);
	const int result =
		image && !image->eh_frame.loaded ? pfr_cfi_row(image, pc - bias, &row) : 0;

	if (result < 0)
		self->unwind->system->shortage = result;
	if (!image || image->eh_frame.header.size < 12 || image->eh_frame.index.count > 0)
		return -UNW_ENOINFO;

	const struct pfr_section *header = &image->eh_frame.header;
	unw_dyn_info_t table = {
		.start_ip = pc,
		.end_ip = pc + 1,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = bias + header->address,
			   .table_data = bias + header->address + 12,
			   .table_len = (header->size - 12) / sizeof(unw_word_t) },
	};

	self->image = image;
	self->bias = bias;
	return self->search(space, pc, &table, procedure, with_unwind_info, context);
}

static bool read_section(const struct pfr_section *section, uint64_t address, unw_word_t *value)
{
	const uint64_t into = address - section->address;

	if (into >= section->size || section->size - into < sizeof(*value))
		return false;
	memcpy(value, section->bytes + into, sizeof(*value));
	return true;
}

static bool read_image(const struct pfr_image *image, uint64_t address, unw_word_t *value)
{
	return image && (read_section(&image->eh_frame.frames, address, value) ||
			 read_section(&image->eh_frame.header, address, value) ||
			 pfr_image_read(image, address, value, sizeof(*value)) > 0);
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *context)
{
	struct pfr_libunwind *self = context;
	uint64_t bias;

	(void)space;
	if (write)
		return -UNW_EINVAL;
	/* Tables are not in executable mappings, so they are found from the code that they are for.
	 */
	if (pfr_unwind_read(self->unwind, address, value) ||
	    read_image(self->image, address - self->bias, value))
		return 0;

	const struct pfr_image *image = image_at(self->unwind, address, &bias);

	if (read_image(image, address - bias, value))
		return 0;
	self->past_dump = true;
	return -UNW_EINVAL;
}

/* libunwind numbers the registers of both architectures as DWARF does. */
static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
			   int write, void *context)
{
	const struct pfr_libunwind *self = context;

	(void)space;
	if (write || !pfr_register_known(self->registers, (uint64_t)number))
		return -UNW_EBADREG;
	*value = self->registers->values[number];
	return 0;
}

static void put_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *context)
{
	(void)space, (void)procedure, (void)context;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static int no_dynamic_info(unw_addr_space_t space, unw_word_t *address, void *context)
{
	(void)space, (void)address, (void)context;
	return -UNW_ENOINFO;
}

static bool bind(const struct pfr_libunwind *self, void *function, const char *name)
{
	void *address = dlsym(self->library, name);

	memcpy(function, &address, sizeof(address));
	return address;
}

int pfr_libunwind_new(struct pfr_libunwind **libunwind, struct perfring_error *error)
{
	unw_accessors_t accessors = { .find_proc_info = find_procedure,
				      .put_unwind_info = put_procedure,
				      .get_dyn_info_list_addr = no_dynamic_info,
				      .access_mem = access_memory,
				      .access_reg = access_register };
	struct pfr_libunwind *self = *libunwind = calloc(1, sizeof(*self));

	if (!self)
		return PFR_NO_MEMORY(error);
	/* It keeps pools for the whole process, which unloading would leak. */
	self->library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	if (!self->library || !bind(self, &self->create, EXPANDED(unw_create_addr_space)) ||
	    !bind(self, &self->destroy, EXPANDED(unw_destroy_addr_space)) ||
	    !bind(self, &self->set_policy, EXPANDED(unw_set_caching_policy)) ||
	    !bind(self, &self->flush, EXPANDED(unw_flush_cache)) ||
	    !bind(self, &self->init, EXPANDED(unw_init_remote)) ||
	    !bind(self, &self->step, EXPANDED(unw_step)) ||
	    !bind(self, &self->get, EXPANDED(unw_get_reg)) ||
	    !bind(self, &self->search, EXPANDED(UNW_OBJ(dwarf_search_unwind_table))))
		return PFR_FAIL(error, ENOENT, "cannot load libunwind; install it: %s", dlerror());
	self->space = self->create(&accessors, 0);
	if (!self->space)
		return PFR_NO_MEMORY(error);
	self->set_policy(self->space, UNW_CACHE_GLOBAL);
	return 0;
}

void pfr_libunwind_free(struct pfr_libunwind *self)
{
	if (self && self->space)
		self->destroy(self->space);
	if (self && self->library)
		dlclose(self->library);
	free(self);
}

enum perfring_stop pfr_libunwind(struct pfr_libunwind *self, struct pfr_unwind *unwind,
				 const struct pfr_registers *registers)
{
	unw_cursor_t cursor;
	unw_word_t pc;
	bool in_call = false;

	if (unwind->arch->machine != PFR_HOST_MACHINE)
		return PERFRING_STOP_ARCHITECTURE;
	if (self->layout != unwind->process->layout)
		self->flush(self->space, 0, 0);
	self->layout = unwind->process->layout;
	self->unwind = unwind;
	self->registers = registers;

	int more = self->init(&cursor, self->space, self) == 0 ? 1 : -1;

	for (; more > 0 && self->get(&cursor, UNW_REG_IP, &pc) == 0; more = self->step(&cursor)) {
		const perfring_frame frame = pfr_locate(unwind->system, unwind->process,
							(pc & unwind->code_mask) - in_call);

		if (frame == PFR_UNKNOWN_FRAME || unwind->depth == PFR_DEPTH_LIMIT) {
			if (unwind->depth == 0)
				unwind->frames[unwind->depth++] = frame;
			return frame == PFR_UNKNOWN_FRAME ? PERFRING_STOP_UNMAPPED
							  : PERFRING_STOP_DEPTH;
		}

		/* libunwind finds the addresses, but cannot be relied on to tell a trampoline. */
		const bool signal = pfr_rule_of(unwind, frame, in_call).kind == PFR_RULE_SIGNAL;

		unwind->frames[unwind->depth++] = frame + (signal && in_call);
		in_call = !signal;
		self->past_dump = false;
		self->image = image_at(unwind, pc & unwind->code_mask, &self->bias);
	}
	return self->past_dump ? PERFRING_STOP_MEMORY
	       : more == 0     ? PERFRING_STOP_ROOT
			       : PERFRING_STOP_NO_RULE;
}

#else

int pfr_libunwind_new(struct pfr_libunwind **libunwind, struct perfring_error *error)
{
	*libunwind = NULL;
	return PFR_NOT_BUILT(error, "the libunwind unwinder", "libunwind");
}

void pfr_libunwind_free(struct pfr_libunwind *self)
{
	(void)self;
}

enum perfring_stop pfr_libunwind(struct pfr_libunwind *self, struct pfr_unwind *unwind,
				 const struct pfr_registers *registers)
{
	(void)self, (void)unwind, (void)registers;
	return PERFRING_STOP_NO_RULE;
}

#endif
