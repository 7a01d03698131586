// SPDX-License-Identifier: MIT
/* What perf needs to name frames, and the kernel does not write: its own mappings, and build ids.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/host.h"
#include "file/writer.h"
#include "image/file.h"
#include "image/identity.h"
#include "image/image.h"

#define LONGEST_PATH 4096U

static void list_build_id(struct perfring_writer *writer, const char *path, uint16_t mode,
			  const struct perfring_build_id *id)
{
	const size_t path_size = PFR_ROUND_UP(strlen(path) + 1 + 4, 8) - 4;
	struct pfr_disk_build_id entry = {
		.header = { PFR_TOOL_BUILD_ID, mode | PFR_MISC_BUILD_ID_SIZE,
			    (uint16_t)(sizeof(entry) + path_size) },
		.pid = -1,
		.size = id->size,
	};

	if (id->size == 0 || strlen(path) >= LONGEST_PATH)
		return;
	memcpy(entry.bytes, id->bytes, id->size);
	pfr_build(&writer->build_ids, &entry, sizeof(entry));
	pfr_build(&writer->build_ids, path, strlen(path));
	pfr_build(&writer->build_ids, NULL, path_size - strlen(path));
}

static int put_kernel_mapping(struct perfring_writer *writer, const char *name, uint64_t start,
			      uint64_t size, uint64_t pgoff, struct perfring_error *error)
{
	const struct perfring_record record = {
		.type = PERF_RECORD_MMAP,
		.misc = PERF_RECORD_MISC_KERNEL,
		.mmap = { .pid = -1, .addr = start, .len = size, .pgoff = pgoff, .filename = name },
	};

	return pfr_writer_put(writer, &record, NULL, error);
}

/* Returns 0 with no file if the kernel has none, or does not show it. */
static int open_proc(FILE **file, const char *name, struct perfring_error *error)
{
	char path[LONGEST_PATH];

	snprintf(path, sizeof(path), "%s/%s", pfr_procfs(), name);
	do
		*file = fopen(path, "re");
	while (!*file && errno == EINTR);
	if (!*file && (errno == ENOMEM || errno == EMFILE || errno == ENFILE))
		return PFR_FAIL_ERRNO(error, "cannot read %s", path);
	return 0;
}

/* Lowers `*kernel_end` to the first module above `kernel_start`. */
static int put_modules(struct perfring_writer *writer, uint64_t kernel_start, uint64_t *kernel_end,
		       struct perfring_error *error)
{
	FILE *modules;
	char line[LONGEST_PATH], name[128];
	int ret = open_proc(&modules, "modules", error);

	while (ret == 0 && modules && fgets(line, sizeof(line), modules)) {
		const char *address = strstr(line, " 0x");
		const int length = (int)strcspn(line, " ");
		const uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (start == 0)
			continue;
		if (start > kernel_start)
			*kernel_end = PFR_MIN(*kernel_end, start);
		snprintf(name, sizeof(name), "[%.*s]", length, line);
		ret = put_kernel_mapping(writer, name, start, strtoull(line + length, NULL, 10), 0,
					 error);
	}
	if (modules)
		fclose(modules);
	return ret;
}

static int put_kernel(struct perfring_writer *writer, struct perfring_error *error)
{
	FILE *symbols;
	char line[LONGEST_PATH];
	const char *name = NULL;
	int ret = open_proc(&symbols, "kallsyms", error);

	while (!name && symbols && fgets(line, sizeof(line), symbols))
		if (strstr(line, " _text\n"))
			name = PFR_KERNEL_NAME "_text";
		else if (strstr(line, " _stext\n"))
			name = PFR_KERNEL_NAME "_stext";
	if (symbols)
		fclose(symbols);
	if (!name)
		return ret;

	/* Finding the true end would take all of kallsyms, and perf does not need it. */
	const uint64_t start = strtoull(line, NULL, 16);
	uint64_t end = UINT64_MAX;

	if (start == 0 || (ret = put_modules(writer, start, &end, error)) < 0)
		return ret;
	return put_kernel_mapping(writer, name, start, end - start, start, error);
}

static int no_build_id(int code, const char *path, struct perfring_error *error)
{
	return PFR_FAIL(error, -code, "cannot read the build id of %s: %s", path, strerror(-code));
}

int pfr_mappings_start(struct perfring_writer *writer, struct perfring_error *error)
{
	struct perfring_build_id id;
	bool sees_kernel = false, dumps_stacks = false, maps_data = false;

	if (writer->origin)
		return 0;
	PFR_FOR_EACH(event, &writer->events.all) {
		const struct perfring_attr *attr = (*event)->view.attr;

		sees_kernel |= !attr->exclude_kernel;
		dumps_stacks |= !!(attr->sample_type & PERF_SAMPLE_STACK_USER);
		maps_data |= attr->mmap_data;
	}
	writer->adds_unwind_tables = dumps_stacks && !maps_data;
	if (!sees_kernel)
		return 0;

	const int ret = pfr_kernel_build_id(&id);

	if (ret < 0)
		return no_build_id(ret, "the kernel", error);
	list_build_id(writer, PFR_KERNEL_NAME, PERF_RECORD_MISC_KERNEL, &id);
	return put_kernel(writer, error);
}

void pfr_mappings_copy(struct perfring_writer *writer)
{
	for (; writer->origin && writer->copied_ids < writer->origin->file_count;
	     writer->copied_ids++) {
		const struct perfring_origin_file *file =
			&writer->origin->files[writer->copied_ids];
		const bool kernel = strncmp(file->path, "[kernel.", 8) == 0 ||
				    strstr(file->path, "vmlinux") || strstr(file->path, ".ko");

		list_build_id(writer, file->path,
			      kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
			      &file->build_id);
	}
}

/* What is known of one inode. */
struct program {
	struct perfring_build_id build_id;
	struct pfr_extent code;
	struct pfr_extent data[2]; /* the first segment, and the one with the unwind tables */
};

static void read_segments(struct program *program, const struct pfr_image *image)
{
	PFR_FOR_EACH(segment, &image->segments) {
		const struct pfr_extent extent = segment->extent;

		if (segment->executable)
			program->code = program->code.size ? program->code : extent;
		else if (segment == image->segments.items)
			program->data[0] = extent;
		else if (image->eh_frame_header.address - extent.address < extent.size)
			program->data[1] = extent;
	}
}

/* Each file is read once, however many processes map it. */
static int find_program(struct perfring_writer *writer, const struct perfring_mmap *mapping,
			uint64_t path_key, struct program **program)
{
	const uint64_t inode[] = { mapping->maj, mapping->min, mapping->ino,
				   mapping->ino_generation };
	const uint64_t key =
		pfr_hash(inode, sizeof(inode),
			 pfr_hash(&mapping->build_id, sizeof(mapping->build_id), path_key));
	struct pfr_image *image = NULL;

	*program = pfr_table_find(&writer->programs, key);
	if (*program)
		return 0;

	const int fd = mapping->filename[0] == '/' ? pfr_file_open_mapped(mapping, mapping->pid)
						   : pfr_file_from_vdso();
	const int ret = pfr_shortage(fd < 0 ? fd : pfr_image_new(&image, fd, "", NULL));

	if (ret == 0)
		*program = pfr_table_insert(&writer->programs, key, sizeof(**program));
	if (*program && image) {
		(*program)->build_id = image->build_id;
		read_segments(*program, image);
	}
	pfr_image_free(image);
	if (*program && mapping->build_id.size)
		(*program)->build_id = mapping->build_id;
	return *program ? 0 : ret < 0 ? ret : -ENOMEM;
}

/*
 * perf reads unwind tables through the recorded mappings, so it records every mapping of data when
 * it dumps stacks. The two that it needs follow from where the code is.
 */
static int put_unwind_tables(struct perfring_writer *writer, const struct perfring_record *code,
			     const struct program *program, struct perfring_error *error)
{
	const struct perfring_mmap *mapping = &code->mmap;
	const uint64_t bias =
		mapping->addr - mapping->pgoff + program->code.offset - program->code.address;
	struct perfring_record data = *code;
	int ret = 0;

	if (program->code.offset - mapping->pgoff >= mapping->len)
		return 0;
	data.misc |= PERF_RECORD_MISC_MMAP_DATA;
	data.mmap.prot = PROT_READ;
	for (size_t i = 0; ret == 0 && i < PFR_COUNT(program->data); i++) {
		data.mmap.addr = bias + program->data[i].address;
		data.mmap.len = program->data[i].size;
		data.mmap.pgoff = program->data[i].offset;
		if (data.mmap.len && (data.mmap.addr >= mapping->addr + mapping->len ||
				      data.mmap.addr + data.mmap.len <= mapping->addr))
			ret = pfr_writer_put(writer, &data, NULL, error);
	}
	return ret;
}

static bool names_code(const struct perfring_record *record)
{
	const char *path = record->mmap.filename;

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA || !path)
		return false;
	/* A 32-bit process has another vDSO than ours. */
	if (strcmp(path, "[vdso]") == 0)
		return (record->mmap.addr > UINT32_MAX) == (sizeof(void *) == 8);
	return path[0] == '/' && path[1] != '/';
}

int pfr_mappings_note(struct perfring_writer *writer, struct perfring_record *record,
		      struct perfring_error *error)
{
	struct perfring_mmap *mapping = &record->mmap;
	struct program *program;

	if (writer->origin || !names_code(record))
		return 0;

	const uint64_t key = pfr_hash(mapping->filename, strlen(mapping->filename), 0);
	int ret = find_program(writer, mapping, key, &program);

	if (ret < 0)
		return no_build_id(ret, mapping->filename, error);

	const struct perfring_build_id id = program->build_id;
	struct perfring_build_id *listed = pfr_table_find(&writer->ids_by_path, key);

	if (!listed) {
		listed = pfr_table_insert(&writer->ids_by_path, key, sizeof(*listed));
		if (!listed)
			return PFR_NO_MEMORY(error);
		*listed = id;
		list_build_id(writer, mapping->filename, PERF_RECORD_MISC_USER, &id);
	}

	/* The path names another file now. Zeros for "none" still keep the listed id off it. */
	const bool replaced =
		record->type == PERF_RECORD_MMAP2 && memcmp(&id, listed, sizeof(id)) != 0;

	if (replaced) {
		mapping->build_id = id.size ? id : (struct perfring_build_id){ sizeof(id.bytes) };
		record->misc |= PERFRING_RECORD_MISC_MMAP_BUILD_ID;
	}
	if (writer->adds_unwind_tables)
		ret = put_unwind_tables(writer, record, program, error);
	return ret < 0 ? ret : replaced;
}
