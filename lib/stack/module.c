// SPDX-License-Identifier: MIT
/* From a mapping to the file that it maps, and never to another file that has taken its name. */
#include <string.h>
#include <time.h>

#include "base/host.h"
#include "stack/system.h"

/* A 48-bit address space has half as many regions. */
#define JIT_REGION_LIMIT 1024

static const char deleted[] = " (deleted)";

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Memory that a program fills with code of its own making. */
static bool is_anonymous(const char *path)
{
	static const char *const starts[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
					      "[anon",	"[heap]",    "[stack" };

	for (size_t i = 0; i < PFR_COUNT(starts); i++)
		if (starts_with(path, starts[i]))
			return true;
	return !*path;
}

static int new_module(struct pfr_module **module, struct perfring_system *system, const char *path)
{
	const size_t index = system->modules.count + 1, length = strlen(path);

	*module = NULL;
	if (index == PFR_MODULE_LIMIT)
		return 0;

	struct pfr_module *made = calloc(1, sizeof(*made) + length + 1);

	if (!made || !PFR_VECTOR_PUSH(&system->modules, made)) {
		free(made);
		return -ENOMEM;
	}
	made->first = pfr_frame(PERFRING_MODE_USER, (uint64_t)index << PFR_MODULE_SHIFT);
	memcpy(made->path, path, length + 1);
	if (length >= strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
		made->path[length - strlen(deleted)] = '\0';
	*module = made;
	return 0;
}

void pfr_modules_free(struct perfring_system *system)
{
	PFR_FOR_EACH(module, &system->modules) {
		pfr_image_free((*module)->image);
		pfr_jit_free((*module)->jit);
		free(*module);
	}
	free(system->modules.items);
	pfr_table_free(&system->files);
}

struct pfr_image *pfr_image_of(const struct perfring_system *system, perfring_frame frame,
			       uint64_t *address)
{
	const struct pfr_module *module = pfr_module_of(system, frame);

	return module && module->image &&
			       pfr_image_address(module->image, frame & PFR_OFFSET_MASK, address)
		       ? module->image
		       : NULL;
}

static int jit_module(struct pfr_module **module, struct perfring_system *system,
		      struct pfr_process *process, const struct perfring_mmap *map)
{
	const uint64_t base = map->addr & ~(PFR_OFFSET_MASK >> 1);

	if (map->len > PFR_OFFSET_MASK >> 1 || process->jits.count == JIT_REGION_LIMIT)
		return 0;
	PFR_FOR_EACH(known, &process->jits)
		if ((*known)->base == base)
			*module = *known;
	if (!*module) {
		struct pfr_jit *jit = pfr_jit_new(process);
		const int result =
			jit && PFR_VECTOR_RESERVE(&process->jits, process->jits.count + 1)
				? new_module(module, system, "[jit]")
				: -ENOMEM;

		if (!*module) {
			pfr_jit_free(jit);
			return result;
		}
		(*module)->jit = jit;
		(*module)->base = base;
		process->jits.items[process->jits.count++] = *module;
	}
	return pfr_jit_watch((*module)->jit, system);
}

/* Takes `fd`, which may be an error, as `*found` if it has the mapping's build id, if any. */
static int consider(struct pfr_image **found, int fd, const struct perfring_system *system,
		    const struct pfr_module *module)
{
	const struct perfring_build_id *id = &module->identity.build_id;
	const int result = fd < 0 ? fd : pfr_image_new(found, fd, module->path, &system->search);

	if (*found && id->size && !pfr_build_id_equal(id, &(*found)->build_id)) {
		pfr_image_free(*found);
		*found = NULL;
	}
	return pfr_shortage(result);
}

/* Copies of the file, as a sysroot or perf's build-id cache holds them. */
static int find_copy(struct pfr_image **found, const struct perfring_system *system,
		     const struct pfr_module *module)
{
	static const char *const suffixes[] = { "", "/elf", "/vdso" };
	const struct pfr_search *search = &system->search;
	int result = 0;

	if (*search->sysroot)
		result = consider(found, pfr_file_open(0, "%s/%s", search->sysroot, module->path),
				  system, module);
	for (size_t i = 0; result == 0 && !*found && i < PFR_COUNT(suffixes); i++)
		result = pfr_image_by_build_id(found, search, &module->identity.build_id,
					       suffixes[i]);
	if (*found) {
		(*found)->path = module->path;
		(*found)->search = search;
	}
	return result;
}

static int open_file(const struct pfr_trust *trust, const struct perfring_mmap *map, pid_t parent)
{
	/* A 32-bit process has another vDSO, below 4 GiB. */
	if (strcmp(map->filename, "[vdso]") == 0)
		return map->build_id.size || (trust->same_kernel &&
					      (map->addr > UINT32_MAX) == (sizeof(long) > 4))
			       ? pfr_file_from_vdso()
			       : -ENOENT;
	if (map->filename[0] != '/' || (!map->build_id.size && !(map->ino && trust->same_host)))
		return -ENOENT;
	if (!trust->origin)
		return pfr_file_open_mapped(map, parent);

	const int fd = pfr_file_open(0, "%s", map->filename);

	if (fd < 0 || map->build_id.size || pfr_file_is_mapped(fd, map))
		return fd;
	pfr_close(fd);
	return -ENOENT;
}

/* Writing in place keeps the inode. Either time alone can move for harmless reasons. */
static bool written_since(const struct stat *status, uint64_t time)
{
	const uint64_t changed = pfr_nanoseconds(status->st_ctim);

	return time != 0 && changed > time && pfr_nanoseconds(status->st_mtim) > time &&
	       changed <= pfr_wall_time(CLOCK_MONOTONIC, pfr_now());
}

/* Closes the file that has been open longest, so that `module` can keep its own open. */
static int keep_open(struct perfring_system *system, struct pfr_module *module)
{
	struct pfr_module **slot = &system->open_files[system->opened % PFR_OPEN_FILE_COUNT];

	if (*slot) {
		struct pfr_image *image = (*slot)->image;
		const int result = (*slot)->used ? pfr_image_load(image) : 0;

		if (result < 0)
			return result;
		pfr_close(image->fd);
		image->fd = -1;
	}
	*slot = module;
	system->opened++;
	return 0;
}

/* Opens the module's file, as `map` shows it now. -ESTALE if the inode has new contents. */
static int acquire(struct perfring_system *system, struct pfr_module *module,
		   const struct perfring_mmap *map, pid_t parent)
{
	const bool by_inode = module->identity.build_id.size == 0 && module->identity.ino != 0;
	struct pfr_image *found = NULL;

	if (module->image && module->image->fd >= 0)
		return by_inode && !pfr_image_readable(module->image) ? -ESTALE : 0;

	int result = module->identity.build_id.size ? find_copy(&found, system, module) : 0;

	if (result == 0 && !found)
		result = consider(&found, open_file(&system->trust, map, parent), system, module);
	if (!found)
		return result;
	if (by_inode && (module->image ? !pfr_file_unchanged(found->fd, &module->image->status)
				       : written_since(&found->status, module->mapped_ns)))
		result = -ESTALE;
	else
		result = keep_open(system, module);
	if (result == 0 && !module->image) {
		module->image = found;
		/* Its frames so far were remembered as having no rule and no name. */
		if (module->used) {
			pfr_table_free(&system->rules);
			memset(system->seen, 0, sizeof(system->seen));
			pfr_table_free(&system->named);
		}
		return 0;
	}
	if (result == 0) {
		module->image->fd = found->fd;
		module->image->status = found->status;
		found->fd = -1;
	}
	pfr_image_free(found);
	return result;
}

static uint64_t identity_key(const struct perfring_mmap *map)
{
	const uint64_t inode[] = { map->maj, map->min, map->ino };

	if (map->build_id.size)
		return pfr_hash(map->build_id.bytes,
				PFR_MIN(map->build_id.size, sizeof(map->build_id.bytes)), 1);
	return map->ino ? pfr_hash(inode, sizeof(inode), 2)
			: pfr_hash(map->filename, strlen(map->filename), map->addr > UINT32_MAX);
}

static int file_module(struct pfr_module **module, struct perfring_system *system,
		       const struct pfr_process *process, const struct perfring_record *record,
		       const struct perfring_mmap *map)
{
	struct pfr_module **slot =
		pfr_table_insert(&system->files, identity_key(map), sizeof(*slot));

	if (!slot)
		return -ENOMEM;

	int result = -ESTALE;

	if (*slot) {
		/* /proc does not show generations, so either may lack one. */
		uint64_t *generation = &(*slot)->identity.ino_generation;

		if (*generation == 0)
			*generation = map->ino_generation;
		if (map->build_id.size || !map->ino_generation ||
		    *generation == map->ino_generation)
			result = system->trust.origin
					 ? 0
					 : acquire(system, *slot, map, process->parent);
	}
	if (result == -ESTALE) {
		result = new_module(slot, system, map->filename);
		if (*slot) {
			(*slot)->identity = *map;
			(*slot)->identity.filename = (*slot)->path;
			(*slot)->mapped_ns = pfr_trust_time(&system->trust, record);
			/* A live file may be gone soon. A recording's can wait until it is needed.
			 */
			if (!system->trust.origin)
				result = acquire(system, *slot, map, process->parent);
		}
	}
	*module = *slot;
	return pfr_shortage(result);
}

int pfr_module_for(struct pfr_module **module, struct perfring_system *system,
		   struct pfr_process *process, const struct perfring_record *record)
{
	struct perfring_mmap map = record->mmap;

	*module = NULL;
	if (is_anonymous(map.filename))
		return jit_module(module, system, process, &map);
	if (map.pgoff > PFR_OFFSET_MASK || map.len > PFR_OFFSET_MASK - map.pgoff)
		return 0;
	if (!map.build_id.size)
		map.build_id = pfr_trust_build_id(&system->trust, map.filename);

	const int result = file_module(module, system, process, record, &map);

	/* Some runtimes write their code into a memfd, and others load libraries from one. */
	if (result < 0 || !*module || (*module)->image || !starts_with(map.filename, "/memfd:"))
		return result;
	*module = NULL;
	return jit_module(module, system, process, &map);
}

int pfr_module_use(struct perfring_system *system, const struct pfr_process *process,
		   const struct pfr_mapping *mapping)
{
	struct pfr_module *module = mapping->module;

	if (module->jit)
		return pfr_jit_watch(module->jit, system);
	if (module->used)
		return 0;

	struct perfring_mmap map = module->identity;

	map.pid = process->pid;
	map.addr = mapping->start;
	map.len = mapping->end - mapping->start;

	const int result = pfr_shortage(acquire(system, module, &map, process->parent));

	module->used = result == 0;
	return result;
}

int pfr_module_reopen(struct perfring_system *system, struct pfr_module *module)
{
	if (!module->image || module->image->fd >= 0)
		return 0;
	return pfr_shortage(acquire(system, module, &module->identity, 0));
}
