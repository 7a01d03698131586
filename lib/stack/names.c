// SPDX-License-Identifier: MIT
/* Frames to symbols and source lines, each looked up once. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "image/cursor.h"
#include "stack/system.h"

struct interned_symbol {
	struct perfring_symbol symbol;
	char text[];
};

struct source_lines {
	int count;
	struct perfring_source lines[]; /* their strings follow them */
};

uint64_t perfring_system_offset(const struct perfring_system *system, perfring_frame frame)
{
	const struct pfr_module *module = pfr_module_of(system, frame);

	return module ? module->base + (frame & PFR_OFFSET_MASK)
		      : pfr_sign_extend(frame, PFR_MODE_SHIFT);
}

/* `text` is a symbol's own name if `covered`, and otherwise what stands in for one. */
static int intern(const struct perfring_symbol **symbol, struct perfring_system *system,
		  const char *path, const char *text, bool covered, bool lacks_file,
		  struct pfr_range place)
{
	char buffer[PFR_NAME_LIMIT];
	const size_t length = strnlen(text, PFR_NAME_LIMIT - 1);
	uint64_t key = pfr_hash(text, length, (uintptr_t)path + place.start);
	struct interned_symbol **slot;

	for (; (slot = pfr_table_find(&system->symbols, key)); key++) {
		*symbol = &(*slot)->symbol;
		if ((*symbol)->path == path && (*symbol)->start == place.start &&
		    strncmp((*slot)->text, text, PFR_NAME_LIMIT - 1) == 0)
			return 0;
	}

	const char *name = covered ? pfr_demangle(text, buffer) : text;
	size_t name_length = strnlen(name, PFR_NAME_LIMIT - 1);
	const char *version = covered && path[0] == '/' ? strchr(name, '@') : NULL;

	if (version && version > name && strcmp(version, "@plt") != 0)
		name_length = PFR_MIN(name_length, (size_t)(version - name));

	struct interned_symbol *made = calloc(1, sizeof(*made) + length + name_length + 2);

	slot = made ? pfr_table_insert(&system->symbols, key, sizeof(*slot)) : NULL;
	if (!slot) {
		free(made);
		return -ENOMEM;
	}
	memcpy(made->text, text, length);
	made->symbol = (struct perfring_symbol){
		.name = memcpy(made->text + length + 1, name, name_length),
		.mangled = covered ? made->text : NULL,
		.path = path,
		.id = (uint32_t)system->symbols.count - 1,
		.lacks_file = lacks_file,
		.start = place.start,
		.size = place.size,
	};
	*slot = made;
	*symbol = &made->symbol;
	return 0;
}

static int find_name(const char **name, struct pfr_range *range, struct perfring_system *system,
		     perfring_frame frame)
{
	const struct pfr_module *module = pfr_module_of(system, frame);
	const uint64_t offset = perfring_system_offset(system, frame);
	const struct pfr_range *symbol = NULL;
	uint64_t address;

	if (perfring_frame_mode(frame) == PERFRING_MODE_KERNEL)
		return pfr_kernel_name(&system->kernel, &system->trust, offset, name);
	if (module && module->jit)
		return pfr_jit_name(module->jit, system, offset, name);

	struct pfr_image *image = pfr_image_of(system, frame, &address);
	const int result = image ? pfr_image_symbol(image, address, &symbol) : 0;

	if (symbol)
		*range = *symbol;
	*name = symbol ? pfr_symbol_name(&image->symbols, symbol) : NULL;
	return result;
}

static PFR_NOINLINE int name_frame(struct perfring_system *system, perfring_frame frame,
				   const struct perfring_symbol **symbol)
{
	/* By a frame's top three bits. */
	static const char *const owners[8] = { "[unknown]", "[unknown]",    "[kernel]",
					       "[unknown]", "[hypervisor]", "[guest kernel]",
					       "[guest]",   "[unknown]" };
	const struct pfr_module *module = pfr_module_of(system, frame);
	const char *path = module ? module->path : owners[frame >> PFR_MODE_SHIFT];
	const char *slash = strrchr(path, '/'), *name;
	char place[300];
	struct pfr_range range = { 0 };
	int result = find_name(&name, &range, system, frame);

	if (result < 0)
		return result;
	if (!name)
		snprintf(place, sizeof(place), "%.255s+0x%" PRIx64, slash ? slash + 1 : path,
			 perfring_system_offset(system, frame));
	result = intern(symbol, system, path,
			name			     ? name
			: frame == PFR_UNKNOWN_FRAME ? path
						     : place,
			name, !name && module && !module->jit && !module->image, range);
	/* The runtime may yet write the line for this code. */
	if (result < 0 || (!name && module && module->jit && module->jit->fd >= 0))
		return result;

	const struct perfring_symbol **slot =
		pfr_table_insert(&system->named, frame, sizeof(*slot));

	if (!slot)
		return -ENOMEM;
	*slot = *symbol;
	return 0;
}

int perfring_system_symbol(struct perfring_system *system, perfring_frame frame,
			   const struct perfring_symbol **symbol, struct perfring_error *error)
{
	const struct perfring_symbol **known = pfr_table_find(&system->named, frame);

	if (PFR_UNLIKELY(!known))
		return pfr_system_report(name_frame(system, frame, symbol), error);
	*symbol = *known;
	return 0;
}

/* Copies `lines`, with their functions' names demangled, into one allocation. */
static struct source_lines *copy_lines(const struct pfr_line *lines, int count)
{
	char buffer[PFR_NAME_LIMIT];
	size_t size = sizeof(struct source_lines) + (size_t)count * sizeof(struct perfring_source);

	for (int i = 0; i < count; i++)
		size += strlen(pfr_demangle(lines[i].function, buffer)) + strlen(lines[i].file) + 2;

	struct source_lines *copy = malloc(size);

	if (!copy)
		return NULL;

	char *text = (char *)(copy->lines + count);

	copy->count = count;
	for (int i = 0; i < count; i++) {
		copy->lines[i] =
			(struct perfring_source){ text, NULL, lines[i].line, lines[i].column };
		text = stpcpy(text, pfr_demangle(lines[i].function, buffer)) + 1;
		copy->lines[i].file = text;
		text = stpcpy(text, lines[i].file) + 1;
	}
	return copy;
}

static int find_lines(struct source_lines **found, struct perfring_system *system,
		      perfring_frame frame)
{
	struct pfr_line lines[PFR_INLINE_LIMIT];
	uint64_t address;
	struct pfr_image *image = pfr_image_of(system, frame, &address);
	int count = 0;

	if (image) {
		const int result =
			image->lines ? 0 : pfr_module_reopen(system, pfr_module_of(system, frame));

		count = result < 0 ? result : pfr_image_lines(image, address, lines);
	}
	if (count < 0)
		return count;
	*found = copy_lines(lines, count);
	return *found ? 0 : -ENOMEM;
}

int perfring_system_source(struct perfring_system *system, perfring_frame frame,
			   const struct perfring_source **lines, struct perfring_error *error)
{
	*lines = NULL;
#ifndef PFR_HAVE_ELFUTILS
	return PFR_NOT_BUILT(error, "finding source lines", "elfutils");
#endif
	struct source_lines **slot = pfr_table_insert(&system->sources, frame, sizeof(*slot));
	const int result = !slot ? -ENOMEM : *slot ? 0 : find_lines(slot, system, frame);

	if (result < 0)
		return pfr_system_report(result, error);
	*lines = (*slot)->lines;
	return (*slot)->count;
}

static struct perfring_module describe(const struct perfring_system *system, perfring_frame frame,
				       uint64_t *address)
{
	const struct pfr_module *module = pfr_module_of(system, frame);
	const struct pfr_image *image = pfr_image_of(system, frame, address);
	struct perfring_module found = { .path = "[unknown]", .limit = UINT64_MAX };

	if (!image)
		*address = perfring_system_offset(system, frame);
	if (perfring_frame_mode(frame) == PERFRING_MODE_KERNEL) {
		found.path = "[kernel]";
		found.kind = PERFRING_MODULE_KERNEL;
	}
	if (!module)
		return found;
	found.path = module->path;
	found.kind = module->jit ? PERFRING_MODULE_JIT : PERFRING_MODULE_ELF;
	if (module->jit)
		return found;
	found.build_id = module->image ? module->image->build_id : module->identity.build_id;
	found.lacks_file = !module->image;
	found.limit = PFR_OFFSET_MASK + 1;
	if (!image)
		return found;
	PFR_FOR_EACH(segment, &image->segments) {
		if (segment->executable &&
		    *address - segment->extent.address < segment->extent.size) {
			found.start = segment->extent.address;
			found.limit = found.start + segment->extent.size;
			found.offset = segment->extent.offset;
		}
	}
	return found;
}

int perfring_system_module(struct perfring_system *system, perfring_frame frame,
			   const struct perfring_module **module, uint64_t *address,
			   struct perfring_error *error)
{
	const struct perfring_module found = describe(system, frame, address);
	const uint64_t key[] = { (uintptr_t)found.path, found.start, found.limit };
	struct perfring_module **slot =
		pfr_table_insert(&system->described, pfr_hash(key, sizeof(key), 0), sizeof(*slot));

	if (slot && !*slot && (*slot = malloc(sizeof(found)))) {
		**slot = found;
		(*slot)->id = (uint32_t)system->described.count - 1;
	}
	*module = slot ? *slot : NULL;
	return *module ? 0 : PFR_NO_MEMORY(error);
}

int perfring_system_frame(struct perfring_system *system, pid_t pid, enum perfring_mode mode,
			  uint64_t address, perfring_frame *frame, struct perfring_error *error)
{
	*frame = pfr_frame(mode, address);
	if (mode != PERFRING_MODE_USER)
		return 0;
	system->shortage = 0;
	if (!system->trust.origin && !pfr_process_find(system, pid)->recorded)
		system->shortage = pfr_process_look_up(system, pid, pid, true);
	*frame = pfr_locate(system, pfr_process_find(system, pid), address);
	if (system->shortage)
		return pfr_system_report(system->shortage, error);
	if (*frame == PFR_UNKNOWN_FRAME)
		return PFR_FAIL(error, ENOENT, "process %d has no code at 0x%" PRIx64, pid,
				address);
	return 0;
}
