// SPDX-License-Identifier: MIT
#include "unwind/libunwind.h"

#include "base/error.h"
#include "process/trust.h"

#ifdef PFR_HAVE_LIBUNWIND
#include <dlfcn.h>
#include <libunwind.h>

#define TEXT(name) #name
#define EXPANDED(name) TEXT(name)
#define LIBRARY "libunwind-" EXPANDED(UNW_TARGET) ".so.8"

/* Where the search table starts in .eh_frame_hdr. */
#define TABLE_START 12

/* An image as a process has loaded it. Any of the pointers may be NULL. */
struct loaded_image {
	struct pfr_image *image;
	uint64_t bias; /* to add to its own addresses to get the process's */
	const struct pfr_section *frames, *header;
};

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

	/* The walk that is under way, for the callbacks. */
	struct pfr_walk *walk;
	const struct pfr_registers *registers;
	struct loaded_image current; /* of the frame that is being left */
	bool is_past_dump;
	int shortage; /* which a callback cannot return through libunwind */
};

static struct loaded_image image_at(struct pfr_libunwind *self, uint64_t address)
{
	const struct pfr_rules *rules = self->walk->rules;
	struct loaded_image found = { 0 };
	perfring_frame frame;
	uint64_t own;
	int ret = pfr_locate(rules->locator, self->walk->space, address, &frame);

	if (ret >= 0)
		found.image = pfr_modules_image(rules->modules, frame, &own);
	if (found.image) {
		found.bias = address - own;
		ret = pfr_image_eh_frame(found.image, &found.frames, &found.header);
	}
	if (ret >= 0)
		return found;
	self->shortage = ret;
	return (struct loaded_image){ 0 };
}

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *procedure,
			  int with_unwind_info, void *context)
{
	struct pfr_libunwind *self = context;
	const struct loaded_image found = image_at(self, pc);

	if (!found.header)
		return -UNW_ENOINFO;

	const uint64_t header = found.bias + found.header->address;
	unw_dyn_info_t table = {
		.start_ip = pc,
		.end_ip = pc + 1,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = header,
			   .table_data = header + TABLE_START,
			   .table_len = (found.header->size - TABLE_START) / sizeof(unw_word_t) },
	};

	self->current = found;
	return self->search(space, pc, &table, procedure, with_unwind_info, context);
}

static bool read_section(const struct pfr_section *section, uint64_t address, unw_word_t *value)
{
	if (!section)
		return false;

	const uint64_t into = address - section->address;

	if (into >= section->size || section->size - into < sizeof(*value))
		return false;
	memcpy(value, section->bytes + into, sizeof(*value));
	return true;
}

static bool read_image(struct loaded_image loaded, uint64_t address, unw_word_t *value)
{
	const uint64_t own = address - loaded.bias;

	if (read_section(loaded.frames, own, value) || read_section(loaded.header, own, value))
		return true;
	return loaded.image && pfr_image_read(loaded.image, own, value, sizeof(*value)) > 0;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *context)
{
	struct pfr_libunwind *self = context;

	(void)space;
	if (write)
		return -UNW_EINVAL;
	if (pfr_memory_read(&self->walk->thread.memory, address, value))
		return 0;
	/* Tables are not in executable mappings, so they are found through their code. */
	if (read_image(self->current, address, value))
		return 0;
	if (read_image(image_at(self, address), address, value))
		return 0;
	self->is_past_dump = true;
	return -UNW_EINVAL;
}

/* libunwind numbers the registers of both architectures as DWARF does. */
static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
			   int write, void *context)
{
	const struct pfr_libunwind *self = context;

	(void)space;
	if (write || !pfr_register_is_known(self->registers, (uint64_t)number))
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
	struct pfr_libunwind *self = calloc(1, sizeof(*self));

	*libunwind = self;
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
	if (!self)
		return;
	if (self->space)
		self->destroy(self->space);
	if (self->library)
		dlclose(self->library);
	free(self);
}

/* Appends the frame at `pc`, and says whether the next one will be in a call. */
static int add_frame(struct pfr_libunwind *self, uint64_t pc, bool *in_call)
{
	struct pfr_walk *walk = self->walk;
	const struct pfr_rule *rule;
	perfring_frame frame;
	int ret = pfr_locate(walk->rules->locator, walk->space, pc - *in_call, &frame);

	if (ret < 0)
		return ret;
	if (frame == PFR_UNKNOWN_FRAME) {
		if (walk->depth == 0)
			walk->frames[walk->depth++] = frame;
		return PERFRING_STOP_UNMAPPED;
	}
	if (walk->depth == PFR_DEPTH_LIMIT)
		return PERFRING_STOP_DEPTH;

	/* libunwind finds the addresses, but cannot be relied on to tell a trampoline. */
	ret = pfr_rules_get(walk->rules, walk->thread.arch, frame, *in_call, &rule);
	if (ret < 0)
		return ret;

	const bool is_trampoline = rule->kind == PFR_RULE_SIGNAL;

	/* No call comes before a trampoline: a handler returns to its first instruction. */
	walk->frames[walk->depth++] = is_trampoline && *in_call ? frame + 1 : frame;
	*in_call = !is_trampoline;
	return PFR_GO_ON;
}

static int follow_cursor(struct pfr_libunwind *self, unw_cursor_t *cursor)
{
	bool in_call = false;
	unw_word_t pc;
	int more = 1;

	while (more > 0 && self->get(cursor, UNW_REG_IP, &pc) == 0) {
		pc &= self->walk->thread.code_mask;

		const int stop = add_frame(self, pc, &in_call);

		if (stop != PFR_GO_ON)
			return stop;
		self->is_past_dump = false;
		self->current = image_at(self, pc);
		more = self->step(cursor);
	}
	if (self->is_past_dump)
		return PERFRING_STOP_MEMORY;
	return more == 0 ? PERFRING_STOP_ROOT : PERFRING_STOP_NO_RULE;
}

int pfr_libunwind_walk(struct pfr_libunwind *self, struct pfr_walk *walk,
		       const struct pfr_registers *registers)
{
	unw_cursor_t cursor;

	if (walk->thread.arch->machine != PFR_HOST_MACHINE)
		return PERFRING_STOP_ARCHITECTURE;
	if (self->layout != walk->space->layout)
		self->flush(self->space, 0, 0);
	self->layout = walk->space->layout;
	self->walk = walk;
	self->registers = registers;
	self->shortage = 0;
	if (self->init(&cursor, self->space, self) != 0)
		return PERFRING_STOP_NO_RULE;

	const int stop = follow_cursor(self, &cursor);

	return self->shortage < 0 ? self->shortage : stop;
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

int pfr_libunwind_walk(struct pfr_libunwind *self, struct pfr_walk *walk,
		       const struct pfr_registers *registers)
{
	(void)self, (void)walk, (void)registers;
	return PERFRING_STOP_NO_RULE;
}

#endif
