// SPDX-License-Identifier: MIT
/* From a mapping to the file that it maps, and never to another file that has taken its name. */
#include "process/elf.h"

#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "process/text.h"
#include "task/procfs.h"

/* Reading the symbols of a larger file in the middle of a trace could let the rings overflow. */
#define EARLY_SYMBOLS_FILE_SIZE (64 << 20)

struct elf_module {
	struct pfr_module module;
	struct pfr_mapped_files *files;
	struct perfring_mmap identity; /* as it was first mapped, but `filename` is `path` */
	uint64_t mapped_ns;	       /* on the wall clock, or 0 */
	struct pfr_image *image;       /* NULL if the file was not found */
	bool is_copy;		       /* the image is not the inode that was mapped */
	bool is_used;		       /* some frame is in it */
	bool is_lost; /* the file was found, but went before its tables were read */
	char path[];
};

struct pfr_mapped_files {
	struct pfr_modules *modules;
	const struct pfr_trust *trust;
	const struct pfr_search *search;
	struct pfr_table newest; /* the newest module of each identity */
	struct elf_module *open[PFR_OPEN_FILE_LIMIT];
	size_t opened;
};

static struct elf_module *elf_of(const struct pfr_module *module)
{
	return (struct elf_module *)module;
}

/* Finding the file. Each of the open_ functions returns a descriptor or a negative errno. */

static int open_vdso(const struct pfr_trust *trust, const struct perfring_mmap *map)
{
	/* A 32-bit process has another vDSO, below 4 GiB. */
	const bool has_our_word_size = (map->addr > UINT32_MAX) == (sizeof(long) > 4);

	if (map->build_id.size || (trust->same_kernel && has_our_word_size))
		return pfr_file_from_vdso();
	return -ENOENT;
}

static int open_live(const struct perfring_mmap *map, pid_t parent)
{
	const int fd = pfr_file_open_mapped(map, parent);
	struct perfring_mmap through_thread = *map;

	if (fd != -ENOENT)
		return fd;
	/* Once its first thread has exited, /proc/PID no longer leads to a process's files. */
	through_thread.pid = pfr_live_thread(map->pid);
	if (through_thread.pid == map->pid)
		return -ENOENT;
	return pfr_file_open_mapped(&through_thread, parent);
}

static int open_recorded(const struct perfring_mmap *map)
{
	const int fd = pfr_file_open(0, "%s", map->filename);

	if (fd < 0 || map->build_id.size || pfr_file_is_mapped(fd, map))
		return fd;
	pfr_close(fd);
	return -ENOENT;
}

static int open_original(const struct pfr_trust *trust, const struct perfring_mmap *map,
			 pid_t parent)
{
	const bool can_be_checked = map->build_id.size || (map->ino && trust->same_host);

	if (strcmp(map->filename, "[vdso]") == 0)
		return open_vdso(trust, map);
	if (map->filename[0] != '/' || !can_be_checked)
		return -ENOENT;
	return trust->is_recording ? open_recorded(map) : open_live(map, parent);
}

/* Leaves `*found` NULL unless the file is where it was mapped from, and has its build id. */
static int find_original(const struct elf_module *elf, const struct perfring_mmap *map,
			 pid_t parent, struct pfr_image **found)
{
	const struct perfring_build_id *id = &elf->identity.build_id;
	const int fd = open_original(elf->files->trust, map, parent);

	if (fd < 0)
		return pfr_shortage(fd);

	const int ret = pfr_image_new(found, fd, elf->path, elf->files->search);

	if (ret < 0)
		return pfr_shortage(ret);
	if (id->size && !pfr_build_id_equal(id, pfr_image_build_id(*found))) {
		pfr_image_free(*found);
		*found = NULL;
	}
	return 0;
}

/* A copy has to have the build id. Where a recording gives none, the user's sysroot is believed. */
static bool may_use_copy(const struct elf_module *elf)
{
	const struct pfr_trust *trust = elf->files->trust;

	if (elf->identity.build_id.size)
		return true;
	return trust->is_recording && elf->path[0] == '/' &&
	       !pfr_trust_is_ambiguous(trust, elf->path);
}

static bool is_known_by_inode(const struct elf_module *elf)
{
	return elf->identity.build_id.size == 0 && elf->identity.ino != 0;
}

/* Writing in place keeps the inode. Either of a file's times alone can move for harmless reasons.
 */
static bool was_written_since(const struct stat *status, uint64_t wall_time)
{
	const uint64_t changed = pfr_nanoseconds(status->st_ctim);
	const uint64_t modified = pfr_nanoseconds(status->st_mtim);

	return wall_time != 0 && changed > wall_time && modified > wall_time &&
	       changed <= pfr_clock_read(CLOCK_REALTIME);
}

/* Whether `found` holds other bytes than those that the module stands for. */
static bool has_new_contents(const struct elf_module *elf, const struct pfr_image *found,
			     bool is_copy)
{
	if (elf->identity.build_id.size)
		return false;
	if (elf->image && (is_copy || is_known_by_inode(elf)))
		return !pfr_file_unchanged(pfr_image_fd(found), pfr_image_status(elf->image));
	return !is_copy && is_known_by_inode(elf) &&
	       was_written_since(pfr_image_status(found), elf->mapped_ns);
}

static bool is_open(const struct elf_module *elf)
{
	return elf->image && pfr_image_fd(elf->image) >= 0;
}

static int close_file(struct elf_module *elf)
{
	if (elf->is_used) {
		const int ret = pfr_image_load(elf->image);

		if (ret < 0)
			return ret;
		if (!pfr_image_readable(elf->image))
			elf->is_lost = true;
	}
	pfr_image_close(elf->image);
	return 0;
}

/* Counts `elf` among the open files, in place of the one that has been open longest. */
static int reserve_descriptor(struct elf_module *elf)
{
	struct pfr_mapped_files *files = elf->files;
	struct elf_module **slot = &files->open[files->opened % PFR_OPEN_FILE_LIMIT];

	if (*slot) {
		const int ret = close_file(*slot);

		if (ret < 0)
			return ret;
	}
	*slot = elf;
	files->opened++;
	return 0;
}

/* Takes over `found`, even if it fails. */
static int adopt_image(struct elf_module *elf, struct pfr_image *found, bool is_copy)
{
	const int ret = has_new_contents(elf, found, is_copy) ? -ESTALE : reserve_descriptor(elf);

	if (ret < 0) {
		pfr_image_free(found);
		return ret;
	}
	elf->is_copy = is_copy;
	if (elf->image) {
		pfr_image_reopen(elf->image, found);
		pfr_image_free(found);
		return 0;
	}
	elf->image = found;
	/* Its frames so far are remembered as having no rule and no name. */
	if (elf->is_used)
		pfr_modules_revise(elf->files->modules);
	return 0;
}

/* Opens the file if it can, as `map` shows it now. Fails with -ESTALE if it has new contents. */
static int acquire(struct elf_module *elf, const struct perfring_mmap *map, pid_t parent)
{
	struct pfr_image *found = NULL;
	int ret;

	if (is_open(elf)) {
		const bool is_original = is_known_by_inode(elf) && !elf->is_copy;

		return is_original && !pfr_image_readable(elf->image) ? -ESTALE : 0;
	}
	if (may_use_copy(elf)) {
		ret = pfr_image_new_copy(&found, elf->files->search, elf->path,
					 &elf->identity.build_id);
		if (ret < 0)
			return ret;
		if (found)
			return adopt_image(elf, found, true);
	}
	ret = find_original(elf, map, parent, &found);
	if (ret < 0 || !found)
		return ret;
	return adopt_image(elf, found, false);
}

/* The operations. */

static void elf_free(struct pfr_module *module)
{
	pfr_image_free(elf_of(module)->image);
	free(module);
}

static uint64_t elf_offset(const struct pfr_module *module, perfring_frame frame)
{
	return frame - module->first;
}

static struct pfr_image *elf_image(const struct pfr_module *module, perfring_frame frame,
				   uint64_t *address)
{
	struct pfr_image *image = elf_of(module)->image;

	return image && pfr_image_address(image, elf_offset(module, frame), address) ? image : NULL;
}

static int elf_reopen(struct pfr_module *module)
{
	struct elf_module *elf = elf_of(module);

	if (!elf->image || is_open(elf))
		return 0;
	return pfr_shortage(acquire(elf, &elf->identity, 0));
}

/* Package managers rename a new file into place, which leaves the open one as it was. */
static bool is_packaged(const char *path)
{
	if (pfr_starts_with(path, "/usr/"))
		return !pfr_starts_with(path, "/usr/local/");
	return pfr_starts_with(path, "/lib") || pfr_starts_with(path, "/bin/") ||
	       pfr_starts_with(path, "/sbin/");
}

/* Symbols can usually wait for the report, but not if `cp` may write over the file before then. */
static bool needs_symbols_early(const struct elf_module *elf)
{
	return !elf->files->trust->is_recording && elf->path[0] == '/' && !is_packaged(elf->path) &&
	       pfr_image_status(elf->image)->st_size <= EARLY_SYMBOLS_FILE_SIZE;
}

/* The first frame is the last chance to find the file through its process. */
static int elf_use(const struct pfr_mapping *mapping, pid_t pid, pid_t parent)
{
	struct elf_module *elf = elf_of(mapping->module);

	if (elf->is_used)
		return 0;
	/* In a pipe, a build id can come after the mapping. */
	if (!elf->identity.build_id.size)
		elf->identity.build_id = pfr_trust_build_id(elf->files->trust, elf->path);

	struct perfring_mmap map = elf->identity;

	map.pid = pid;
	map.addr = mapping->start;
	map.len = mapping->end - mapping->start;

	int ret = pfr_shortage(acquire(elf, &map, parent));

	if (ret < 0)
		return ret;
	if (is_open(elf) && needs_symbols_early(elf)) {
		ret = pfr_image_load_symbols(elf->image);
		if (ret < 0)
			return ret;
	}
	elf->is_lost = elf->image && !is_open(elf);
	elf->is_used = true;
	return 0;
}

static bool lacks_symbols_of_file(const struct elf_module *elf)
{
	if (!elf->image)
		return true;
	if (pfr_image_symbols(elf->image)->ranges.count > 0)
		return false;
	return elf->is_lost || (is_open(elf) && !pfr_image_readable(elf->image));
}

static int elf_name(struct pfr_module *module, perfring_frame frame, struct pfr_name *name)
{
	const struct pfr_range *symbol = NULL;
	uint64_t address;
	struct pfr_image *image = elf_image(module, frame, &address);

	if (image) {
		const int ret = pfr_image_symbol(image, address, &symbol);

		if (ret < 0)
			return ret;
	}
	if (!symbol) {
		name->lacks_file = lacks_symbols_of_file(elf_of(module));
		return 0;
	}
	name->text = pfr_symbol_name(pfr_image_symbols(image), symbol);
	name->start = symbol->start;
	name->size = symbol->size;
	return 0;
}

static void elf_describe(const struct pfr_module *module, perfring_frame frame,
			 struct perfring_module *description, uint64_t *address)
{
	const struct elf_module *elf = elf_of(module);
	const struct perfring_mmap *first = &elf->identity;
	struct pfr_extent extent = { .size = PFR_OFFSET_MASK + 1 };

	if (elf_image(module, frame, address))
		extent = pfr_image_code_segment(elf->image, *address);
	else if (*address - first->pgoff < first->len)
		extent = (struct pfr_extent){ first->pgoff, first->pgoff, first->len };
	description->start = extent.address;
	description->limit = extent.address + extent.size;
	description->offset = extent.offset;
	description->build_id = elf->image ? *pfr_image_build_id(elf->image) : first->build_id;
	description->lacks_file = !elf->image;
}

static int elf_lines(struct pfr_module *module, perfring_frame frame,
		     struct pfr_line lines[PFR_INLINE_LIMIT])
{
	uint64_t address;
	struct pfr_image *image = elf_image(module, frame, &address);

	if (!image)
		return 0;
	if (!pfr_image_has_loaded_lines(image)) {
		const int ret = elf_reopen(module);

		if (ret < 0)
			return ret;
	}
	return pfr_image_lines(image, address, lines);
}

static const struct pfr_module_kind elf_kind = {
	.id = PERFRING_MODULE_ELF,
	.free = elf_free,
	.offset = elf_offset,
	.name = elf_name,
	.use = elf_use,
	.describe = elf_describe,
	.lines = elf_lines,
	.image = elf_image,
	.reopen = elf_reopen,
};

bool pfr_elf_module_has_file(const struct pfr_module *module)
{
	return elf_of(module)->image != NULL;
}

uint64_t pfr_elf_module_inode(const struct pfr_module *module)
{
	return module->kind == &elf_kind ? elf_of(module)->identity.ino : 0;
}

/* One module for each file. */

struct pfr_mapped_files *pfr_mapped_files_new(struct pfr_modules *modules,
					      const struct pfr_trust *trust,
					      const struct pfr_search *search)
{
	struct pfr_mapped_files *files = malloc(sizeof(*files));

	if (files)
		*files = (struct pfr_mapped_files){ .modules = modules,
						    .trust = trust,
						    .search = search };
	return files;
}

void pfr_mapped_files_free(struct pfr_mapped_files *files)
{
	if (!files)
		return;
	pfr_table_free(&files->newest);
	free(files);
}

static uint64_t identity_key(const struct perfring_mmap *map)
{
	enum {
		BY_PATH_32,
		BY_PATH_64,
		BY_BUILD_ID,
		BY_INODE
	};
	const struct perfring_build_id *id = &map->build_id;
	const uint64_t inode[] = { map->maj, map->min, map->ino };

	if (id->size)
		return pfr_hash(id->bytes, PFR_MIN(id->size, sizeof(id->bytes)), BY_BUILD_ID);
	if (map->ino)
		return pfr_hash(inode, sizeof(inode), BY_INODE);
	/* There is one "[vdso]" for each word size. */
	return pfr_hash(map->filename, strlen(map->filename),
			map->addr > UINT32_MAX ? BY_PATH_64 : BY_PATH_32);
}

/* The kernel adds a word to the path of a file that has been deleted. */
static size_t path_length(const char *filename)
{
	static const char deleted[] = " (deleted)";
	const size_t length = strlen(filename), extra = sizeof(deleted) - 1;

	if (length >= extra && strcmp(filename + length - extra, deleted) == 0)
		return length - extra;
	return length;
}

/* Leaves `*made` NULL past the limit on modules. */
static int make_module(struct pfr_mapped_files *files, const struct perfring_mmap *map,
		       uint64_t mapped_ns, struct elf_module **made)
{
	const size_t length = path_length(map->filename);
	struct elf_module *elf = calloc(1, sizeof(*elf) + length + 1);

	*made = NULL;
	if (!elf)
		return -ENOMEM;
	memcpy(elf->path, map->filename, length);
	elf->module = (struct pfr_module){ .kind = &elf_kind, .path = elf->path };
	elf->files = files;
	elf->identity = *map;
	elf->identity.filename = elf->path;
	elf->mapped_ns = mapped_ns;

	const int ret = pfr_modules_add(files->modules, &elf->module);

	if (!elf->module.first) {
		free(elf);
		return ret;
	}
	*made = elf;
	return 0;
}

/* A live file may be gone soon. A recording's can wait until a frame is in it. */
static int acquire_if_live(struct elf_module *elf, const struct perfring_mmap *map, pid_t parent)
{
	return elf->files->trust->is_recording ? 0 : acquire(elf, map, parent);
}

/* Fails with -ESTALE if the inode has become another file since `elf` was made. */
static int reuse_module(struct elf_module *elf, const struct perfring_mmap *map, pid_t parent)
{
	uint64_t *generation = &elf->identity.ino_generation;

	/* /proc does not show generations, so either may lack one. */
	if (*generation == 0)
		*generation = map->ino_generation;
	if (!map->build_id.size && map->ino_generation != 0 && map->ino_generation != *generation)
		return -ESTALE;
	return acquire_if_live(elf, map, parent);
}

int pfr_elf_module_for(struct pfr_mapped_files *files, const struct perfring_record *record,
		       pid_t parent, struct pfr_module **module)
{
	struct perfring_mmap map = record->mmap;
	int ret;

	*module = NULL;
	if (map.pgoff > PFR_OFFSET_MASK || map.len > PFR_OFFSET_MASK - map.pgoff)
		return 0;
	if (!map.build_id.size)
		map.build_id = pfr_trust_build_id(files->trust, map.filename);

	struct elf_module **newest =
		pfr_table_insert(&files->newest, identity_key(&map), sizeof(*newest));

	if (!newest)
		return -ENOMEM;
	if (*newest) {
		ret = reuse_module(*newest, &map, parent);
		if (ret != -ESTALE) {
			*module = &(*newest)->module;
			return ret;
		}
	}
	ret = make_module(files, &map, pfr_trust_wall_time(files->trust, record), newest);
	if (!*newest)
		return ret;
	*module = &(*newest)->module;
	return pfr_shortage(acquire_if_live(*newest, &map, parent));
}
