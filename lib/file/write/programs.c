// SPDX-License-Identifier: MIT
#include "file/write/programs.h"

#include <sys/mman.h>

#include "base/error.h"
#include "file/write/build_ids.h"
#include "file/write/encode.h"
#include "image/elf.h"

/* What is known of one file. All of it is zero if the file could not be read. */
struct program {
	struct perfring_build_id build_id;
	struct pfr_extent code;
	struct pfr_extent headers,
		unwind_tables; /* the segments that hold those, unless `code` does */
};

struct pfr_programs {
	const struct pfr_events *events;
	struct pfr_builder *records, *build_ids;
	bool adds_data_mappings;
	struct pfr_table by_file;    /* of struct program */
	struct pfr_table listed_ids; /* of struct perfring_build_id, by path */
};

/*
 * perf reads unwind tables through the recorded mappings, so it records every mapping of data when
 * it dumps stacks. We do not, since the two that it needs follow from where the code is.
 */
static bool needs_data_mappings(const struct pfr_events *events)
{
	bool dumps_stacks = false;

	for (size_t i = 0; i < pfr_events_count(events); i++) {
		const struct perfring_attr *attr = pfr_events_at(events, i)->view.attr;

		if (attr->mmap_data)
			return false;
		if (attr->sample_type & PERF_SAMPLE_STACK_USER)
			dumps_stacks = true;
	}
	return dumps_stacks;
}

int pfr_programs_new(struct pfr_programs **programs, const struct pfr_events *events,
		     struct pfr_builder *records, struct pfr_builder *build_ids,
		     struct perfring_error *error)
{
	*programs = malloc(sizeof(**programs));
	if (!*programs)
		return PFR_NO_MEMORY(error);
	**programs = (struct pfr_programs){
		.events = events,
		.records = records,
		.build_ids = build_ids,
		.adds_data_mappings = needs_data_mappings(events),
	};
	return 0;
}

void pfr_programs_free(struct pfr_programs *programs)
{
	if (!programs)
		return;
	pfr_table_free(&programs->by_file);
	pfr_table_free(&programs->listed_ids);
	free(programs);
}

static void describe(struct program *program, const struct pfr_elf_headers *elf)
{
	program->build_id = elf->build_id;
	PFR_FOR_EACH(segment, &elf->segments) {
		const struct pfr_extent extent = segment->extent;

		if (segment->executable) {
			if (program->code.size == 0)
				program->code = extent;
		} else if (segment == elf->segments.items) {
			program->headers = extent;
		} else if (pfr_extent_holds(&extent, elf->eh_frame_header.address)) {
			program->unwind_tables = extent;
		}
	}
}

/* Fails only with a pfr_shortage. */
static int read_program(struct program *program, const struct perfring_mmap *mapping)
{
	const bool is_vdso = mapping->filename[0] != '/';
	const int fd = is_vdso ? pfr_file_from_vdso() : pfr_file_open_mapped(mapping, mapping->pid);
	struct pfr_elf *elf;
	const int ret = pfr_elf_new(&elf, fd);

	if (ret < 0)
		return pfr_shortage(ret);
	describe(program, pfr_elf_headers(elf));
	pfr_elf_free(elf);
	return 0;
}

static uint64_t path_key(const struct perfring_mmap *mapping)
{
	return pfr_hash(mapping->filename, strlen(mapping->filename), 0);
}

static uint64_t file_key(const struct perfring_mmap *mapping)
{
	const uint64_t inode[] = { mapping->maj, mapping->min, mapping->ino,
				   mapping->ino_generation };
	const uint64_t key = pfr_hash(inode, sizeof(inode), path_key(mapping));

	return pfr_hash(&mapping->build_id, sizeof(mapping->build_id), key);
}

/* Each file is read once, however many processes map it. Fails only with a pfr_shortage. */
static int find_program(struct pfr_programs *programs, const struct perfring_mmap *mapping,
			struct program *program)
{
	const uint64_t key = file_key(mapping);
	struct program *known = pfr_table_find(&programs->by_file, key);

	if (known) {
		*program = *known;
		return 0;
	}
	*program = (struct program){ 0 };

	const int ret = read_program(program, mapping);

	if (ret < 0)
		return ret;
	if (mapping->build_id.size)
		program->build_id = mapping->build_id;
	known = pfr_table_insert(&programs->by_file, key, sizeof(*known));
	if (!known)
		return -ENOMEM;
	*known = *program;
	return 0;
}

/* Returns the build id that the mapping's path is listed with, or NULL if memory ran out. */
static const struct perfring_build_id *list_path(struct pfr_programs *programs,
						 const struct perfring_mmap *mapping,
						 const struct perfring_build_id *id)
{
	const struct perfring_origin_file file = { mapping->filename, *id, PERF_RECORD_MISC_USER };
	const uint64_t key = path_key(mapping);
	struct perfring_build_id *listed = pfr_table_find(&programs->listed_ids, key);

	if (listed)
		return listed;
	listed = pfr_table_insert(&programs->listed_ids, key, sizeof(*listed));
	if (!listed)
		return NULL;
	*listed = *id;
	pfr_build_id_record(programs->build_ids, &file);
	return listed;
}

static bool overlap(const struct perfring_mmap *a, const struct perfring_mmap *b)
{
	return a->addr < b->addr + b->len && b->addr < a->addr + a->len;
}

static int build_data_mappings(const struct pfr_programs *programs,
			       const struct perfring_record *code, const struct program *program,
			       struct perfring_error *error)
{
	const struct pfr_extent segments[] = { program->headers, program->unwind_tables };
	const uint64_t code_offset = program->code.offset - code->mmap.pgoff;
	/* What the loader added to the file's own addresses. */
	const uint64_t bias = code->mmap.addr + code_offset - program->code.address;
	struct perfring_record data = *code;

	/* This is some other part of the file than the start of its code. */
	if (code_offset >= code->mmap.len)
		return 0;
	data.misc |= PERF_RECORD_MISC_MMAP_DATA;
	data.mmap.prot = PROT_READ;
	for (size_t i = 0; i < PFR_COUNT(segments); i++) {
		data.mmap.addr = bias + segments[i].address;
		data.mmap.len = segments[i].size;
		data.mmap.pgoff = segments[i].offset;
		if (data.mmap.len == 0 || overlap(&data.mmap, &code->mmap))
			continue;

		const int ret =
			pfr_build_record(programs->records, programs->events, &data, NULL, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static bool maps_code_of_file(const struct perfring_record *record)
{
	const char *path = record->mmap.filename;

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA || !path)
		return false;
	if (strcmp(path, "[vdso]") == 0) {
		const bool is_64_bit = record->mmap.addr > UINT32_MAX;

		/* A process of the other width has another vDSO than ours. */
		return is_64_bit == (sizeof(void *) == 8);
	}
	/* The kernel calls anonymous memory "//anon". */
	return path[0] == '/' && path[1] != '/';
}

static void put_build_id(struct perfring_record *record, const struct perfring_build_id *id)
{
	/* For a file without one, an id of zeros still keeps the listed id from being applied. */
	const struct perfring_build_id zeros = { .size = sizeof(zeros.bytes) };

	record->mmap.build_id = id->size ? *id : zeros;
	record->misc |= PERFRING_RECORD_MISC_MMAP_BUILD_ID;
}

int pfr_programs_add_mapping(struct pfr_programs *programs, struct perfring_record *record,
			     struct perfring_error *error)
{
	struct program program;

	if (!maps_code_of_file(record))
		return 0;

	int ret = find_program(programs, &record->mmap, &program);

	if (ret < 0)
		return pfr_build_id_failure(ret, record->mmap.filename, error);

	const struct perfring_build_id *listed =
		list_path(programs, &record->mmap, &program.build_id);

	if (!listed)
		return PFR_NO_MEMORY(error);

	/* Only an MMAP2 record has room for a build id. */
	const bool takes_own_id = record->type == PERF_RECORD_MMAP2 &&
				  memcmp(&program.build_id, listed, sizeof(*listed)) != 0;

	if (takes_own_id)
		put_build_id(record, &program.build_id);
	if (programs->adds_data_mappings) {
		ret = build_data_mappings(programs, record, &program, error);
		if (ret < 0)
			return ret;
	}
	return takes_own_id;
}
