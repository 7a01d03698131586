// SPDX-License-Identifier: MIT
#include "report/pprof_locations.h"

#include "base/error.h"
#include "profile/stacks.h"

/* Readers expect a mapping to start and end on a page, as one from mmap does. */
#define PAGE UINT64_C(4096)
/* Mappings that would overlap are moved by a multiple of this. */
#define MAPPING_STEP (UINT64_C(1) << 32)

/* The field numbers of profile.proto. */
enum {
	MAPPING_ID = 1,
	MAPPING_START = 2,
	MAPPING_LIMIT = 3,
	MAPPING_OFFSET = 4,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILENAMES = 8,
	MAPPING_HAS_LINE_NUMBERS = 9,
	MAPPING_HAS_INLINE_FRAMES = 10,
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
	FUNCTION_FILE = 4,
};

struct mapping {
	const struct perfring_module *module;
	uint64_t lowest, highest; /* of its frames' addresses */
	uint64_t shift;		  /* added to them in the file */
	uint64_t uses;		  /* of its frames, in all stacks */
	uint32_t id;
	bool has_named_frames, has_unnamed_frames, has_source;
};

struct location {
	perfring_frame frame; /* 0 if it stands for no frame */
	const struct perfring_symbol *symbol;
	const struct perfring_source *source; /* innermost first */
	size_t source_count;
	struct mapping *mapping; /* NULL if it is no code */
	uint64_t address;
	uint64_t uses;
	size_t first_name, name_count;
};

struct pfr_locations {
	const struct pfr_report *report;
	struct pfr_pprof_output *output;
	PFR_VECTOR(struct location) locations; /* an id is the index plus one */
	struct pfr_table id_by_frame;
	struct pfr_set mappings; /* by the address of their module */
	struct pfr_set functions;
	PFR_VECTOR(uint32_t) names;
};

/* A function, as indexes of strings. */
struct function {
	uint32_t name, system_name, file;
};

static bool count_use(struct pfr_locations *all, perfring_frame frame)
{
	uint32_t *id = pfr_table_find(&all->id_by_frame, frame);

	if (!id) {
		id = pfr_table_insert(&all->id_by_frame, frame, sizeof(*id));
		if (!id || !PFR_VECTOR_PUSH(&all->locations, (struct location){ .frame = frame }))
			return false;
		*id = (uint32_t)all->locations.count;
	}
	all->locations.items[*id - 1].uses++;
	return true;
}

static bool collect_frames(struct pfr_locations *all)
{
	static const struct perfring_symbol cut = { .name = PFR_CUT };
	static const struct perfring_symbol unknown = { .name = PFR_UNKNOWN };
	const struct perfring_entry *entry;

	if (!PFR_VECTOR_PUSH(&all->locations, (struct location){ .symbol = &cut }) ||
	    !PFR_VECTOR_PUSH(&all->locations, (struct location){ .symbol = &unknown }))
		return false;
	for (size_t i = 0; (entry = perfring_profile_entry(all->report->profile, i)); i++) {
		const size_t depth = entry->stack ? entry->stack->depth : 0;

		if (depth == 0)
			all->locations.items[PFR_LOCATION_UNKNOWN - 1].uses++;
		if (entry->stack && entry->stack->cut)
			all->locations.items[PFR_LOCATION_CUT - 1].uses++;
		for (size_t at = 0; at < depth; at++)
			if (!count_use(all, entry->stack->frames[at]))
				return false;
	}
	return true;
}

static int find_source(const struct pfr_report *report, struct location *location)
{
	if (report->options.no_source)
		return 0;

	const int count = perfring_system_source(pfr_profile_system(report->profile),
						 location->frame, &location->source, report->error);

	/* A build without libdw has no source lines, and its mappings say so. */
	if (count == -EOPNOTSUPP)
		return 0;
	if (count < 0)
		return count;
	location->source_count = (size_t)count;
	return 0;
}

static bool is_named(const struct location *location)
{
	return location->symbol->mangled || location->source_count > 0;
}

static int find_mapping(struct pfr_locations *all, struct location *location)
{
	const struct pfr_report *report = all->report;
	const struct perfring_module *module;
	const int ret = perfring_system_module(pfr_profile_system(report->profile), location->frame,
					       &module, &location->address, report->error);

	if (ret < 0)
		return ret;

	struct pfr_member *member =
		pfr_set_add(&all->mappings, &module, sizeof(module), sizeof(struct mapping));

	if (!member)
		return PFR_NO_MEMORY(report->error);

	struct mapping *mapping = pfr_member_value(member);

	if (!mapping->module)
		*mapping = (struct mapping){ .module = module, .lowest = UINT64_MAX };
	mapping->lowest = PFR_MIN(mapping->lowest, location->address);
	mapping->highest = PFR_MAX(mapping->highest, location->address);
	mapping->uses += location->uses;
	mapping->has_named_frames |= is_named(location);
	mapping->has_unnamed_frames |= !is_named(location);
	mapping->has_source |= location->source_count > 0;
	location->mapping = mapping;
	return 0;
}

static int look_up(struct pfr_locations *all, struct location *location)
{
	const struct pfr_report *report = all->report;

	if (location->symbol)
		return 0;

	int ret = perfring_profile_symbol(report->profile, location->frame, &location->symbol,
					  report->error);

	if (ret < 0)
		return ret;
	if (pfr_is_text_frame(location->frame))
		return 0;
	ret = find_source(report, location);
	if (ret < 0)
		return ret;
	return find_mapping(all, location);
}

static bool is_file(const struct perfring_module *module)
{
	return module->kind == PERFRING_MODULE_ELF && module->path[0] == '/';
}

/* A recording does not say which file is a process's program, so the name has to tell. */
static bool is_program(const struct perfring_module *module)
{
	if (!is_file(module))
		return false;

	const char *name = strrchr(module->path, '/');
	const char *extension = strrchr(name, '.');

	return !strstr(name, ".so.") && !(extension && strcmp(extension, ".so") == 0);
}

/*
 * Whether the reader is asked to name the frames, from a copy of the file that has symbols. Not for
 * a library that has some names: pprof would find the same file, and take the nearest symbol.
 */
static bool needs_names(const struct mapping *mapping)
{
	if (!is_file(mapping->module) || !mapping->has_unnamed_frames)
		return false;
	return is_program(mapping->module) || !mapping->has_named_frames;
}

/* pprof takes the first mapping for the program, so the busiest program comes first. */
static int compare_mappings(const void *left, const void *right)
{
	struct pfr_member *const *left_member = left, *const *right_member = right;
	const struct mapping *first = pfr_member_value(*left_member);
	const struct mapping *second = pfr_member_value(*right_member);

	if (is_program(first->module) != is_program(second->module))
		return is_program(first->module) ? -1 : 1;
	if (first->uses != second->uses)
		return first->uses > second->uses ? -1 : 1;
	return (*left_member)->index < (*right_member)->index ? -1 : 1;
}

static uint32_t build_id_string(struct pfr_pprof_output *output, const struct perfring_build_id *id)
{
	char text[2 * sizeof(id->bytes) + 1] = "";

	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return pfr_pprof_string(output, text, "");
}

struct bounds {
	uint64_t start, limit, offset;
};

static struct bounds find_bounds(const struct mapping *mapping)
{
	const struct perfring_module *module = mapping->module;
	const uint64_t after_frames = pfr_saturating_add(mapping->highest, 1);

	if (module->kind != PERFRING_MODULE_ELF)
		return (struct bounds){ mapping->lowest, after_frames, 0 };

	const uint64_t lead = PFR_MIN(module->start % PAGE, module->offset);
	const uint64_t limit = module->limit == UINT64_MAX ? after_frames : module->limit;

	return (struct bounds){ module->start - lead, PFR_ROUND_UP(limit, PAGE),
				module->offset - lead };
}

/*
 * lld and mold start code in the middle of a page. Go 1.19's pprof takes a mapping's start for the
 * code's, and later ones for the page's. All of them know a mapping of the whole address space to
 * mean that the addresses are the file's own.
 */
static bool needs_whole_space(const struct mapping *mapping)
{
	return mapping->id == 1 && needs_names(mapping) && !mapping->module->lacks_file &&
	       mapping->module->start % PAGE != 0;
}

/*
 * A file keeps its own addresses unless an earlier one has them, since pprof looks some things up
 * by the address alone. `*taken` is where those of the earlier files end.
 */
static void write_mapping(struct pfr_pprof_output *output, struct mapping *mapping, uint64_t *taken)
{
	const struct perfring_module *module = mapping->module;
	struct bounds bounds = find_bounds(mapping);

	if (module->kind == PERFRING_MODULE_ELF) {
		if (bounds.start < *taken)
			mapping->shift = PFR_ROUND_UP(*taken, MAPPING_STEP);
		*taken = bounds.limit + mapping->shift;
	}
	if (needs_whole_space(mapping))
		bounds = (struct bounds){ 0, UINT64_MAX, 0 };

	const size_t begun = pfr_pprof_begin(output, PFR_PPROF_MAPPING);
	const bool has_source = mapping->has_source && !needs_names(mapping);

	pfr_pprof_number(output, MAPPING_ID, mapping->id);
	pfr_pprof_number(output, MAPPING_START, bounds.start + mapping->shift);
	pfr_pprof_number(output, MAPPING_LIMIT, bounds.limit + mapping->shift);
	pfr_pprof_number(output, MAPPING_OFFSET, bounds.offset);
	pfr_pprof_number(output, MAPPING_FILE, pfr_pprof_string(output, module->path, ""));
	pfr_pprof_number(output, MAPPING_BUILD_ID, build_id_string(output, &module->build_id));
	pfr_pprof_number(output, MAPPING_HAS_FUNCTIONS, !needs_names(mapping));
	pfr_pprof_number(output, MAPPING_HAS_FILENAMES, has_source);
	pfr_pprof_number(output, MAPPING_HAS_LINE_NUMBERS, has_source);
	pfr_pprof_number(output, MAPPING_HAS_INLINE_FRAMES, has_source);
	pfr_pprof_end(output, begun);
}

static void write_mappings(struct pfr_locations *all)
{
	struct pfr_member **members = all->mappings.members.items;
	const size_t count = all->mappings.members.count;
	uint64_t taken = 0;

	if (count == 0)
		return;
	qsort(members, count, sizeof(*members), compare_mappings);
	for (size_t i = 0; i < count; i++) {
		struct mapping *mapping = pfr_member_value(members[i]);

		mapping->id = (uint32_t)i + 1;
		write_mapping(all->output, mapping, &taken);
	}
}

/* Describes the function of a location's line `index`. The outermost keeps its symbol's name. */
static struct function function_at(struct pfr_pprof_output *output, const struct location *location,
				   size_t index)
{
	const struct perfring_symbol *symbol = location->symbol;
	const struct perfring_source *line =
		index < location->source_count ? &location->source[index] : NULL;
	const bool is_inlined = index + 1 < location->source_count;
	const char *mark = pfr_is_kernel_frame(location->frame) ? PFR_KERNEL_MARK : "";
	const char *name = is_inlined ? PFR_UNKNOWN : symbol->name;
	const char *mangled = is_inlined ? NULL : symbol->mangled;
	struct function function = { 0 };

	if (!mangled && line && *line->function)
		name = line->function;
	function.name = pfr_pprof_lasting_string(output, name, mark);
	if (mangled)
		function.system_name = pfr_pprof_lasting_string(output, mangled, "");
	if (line)
		function.file = pfr_pprof_string(output, line->file, "");
	return function;
}

/* Returns the id of the function of a location's line `index`, or 0 if memory ran out. */
static uint32_t function_id(struct pfr_locations *all, const struct location *location,
			    size_t index)
{
	const struct function function = function_at(all->output, location, index);
	const struct pfr_member *member =
		pfr_set_add(&all->functions, &function, sizeof(function), 0);

	if (!member || !PFR_VECTOR_PUSH(&all->names, function.name))
		return 0;
	return member->index + 1;
}

static size_t count_lines(const struct location *location)
{
	if (location->mapping && !is_named(location) && needs_names(location->mapping))
		return 0;
	return PFR_MAX(location->source_count, 1);
}

static bool write_location(struct pfr_locations *all, struct location *location)
{
	struct pfr_pprof_output *output = all->output;
	const size_t begun = pfr_pprof_begin(output, PFR_PPROF_LOCATION);

	pfr_pprof_number(output, LOCATION_ID, (uint64_t)(location - all->locations.items) + 1);
	if (location->mapping) {
		pfr_pprof_number(output, LOCATION_MAPPING, location->mapping->id);
		pfr_pprof_number(output, LOCATION_ADDRESS,
				 location->address + location->mapping->shift);
	}
	location->first_name = all->names.count;
	location->name_count = count_lines(location);
	for (size_t i = 0; i < location->name_count; i++) {
		const uint32_t function = function_id(all, location, i);

		if (function == 0)
			return false;

		const size_t line = pfr_pprof_begin(output, LOCATION_LINE);

		pfr_pprof_number(output, LINE_FUNCTION, function);
		if (i < location->source_count)
			pfr_pprof_number(output, LINE_NUMBER, location->source[i].line);
		pfr_pprof_end(output, line);
	}
	pfr_pprof_end(output, begun);
	return true;
}

static void write_function(struct pfr_pprof_output *output, const struct pfr_member *member)
{
	const struct function *function = (const void *)member->key;
	const size_t begun = pfr_pprof_begin(output, PFR_PPROF_FUNCTION);

	pfr_pprof_number(output, FUNCTION_ID, member->index + 1);
	pfr_pprof_number(output, FUNCTION_NAME, function->name);
	pfr_pprof_number(output, FUNCTION_SYSTEM_NAME, function->system_name);
	pfr_pprof_number(output, FUNCTION_FILE, function->file);
	pfr_pprof_end(output, begun);
}

static int write_all(struct pfr_locations *all)
{
	if (!collect_frames(all))
		return PFR_NO_MEMORY(all->report->error);
	PFR_FOR_EACH(location, &all->locations) {
		const int ret = look_up(all, location);

		if (ret < 0)
			return ret;
	}
	write_mappings(all);
	PFR_FOR_EACH(location, &all->locations)
		if (location->uses > 0 && !write_location(all, location))
			return PFR_NO_MEMORY(all->report->error);
	PFR_FOR_EACH(member, &all->functions.members)
		write_function(all->output, *member);
	return 0;
}

int pfr_locations_write(struct pfr_locations **locations, const struct pfr_report *report,
			struct pfr_pprof_output *output)
{
	struct pfr_locations *all = calloc(1, sizeof(*all));

	if (!all)
		return PFR_NO_MEMORY(report->error);
	all->report = report;
	all->output = output;

	const int ret = write_all(all);

	if (ret < 0) {
		pfr_locations_free(all);
		return ret;
	}
	*locations = all;
	return 0;
}

void pfr_locations_free(struct pfr_locations *locations)
{
	if (!locations)
		return;
	PFR_VECTOR_FREE(&locations->locations);
	PFR_VECTOR_FREE(&locations->names);
	pfr_table_free(&locations->id_by_frame);
	pfr_set_free(&locations->mappings);
	pfr_set_free(&locations->functions);
	free(locations);
}

uint32_t pfr_location_id(const struct pfr_locations *locations, perfring_frame frame)
{
	const uint32_t *id = pfr_table_find(&locations->id_by_frame, frame);

	return id ? *id : PFR_LOCATION_UNKNOWN;
}

size_t pfr_location_names(const struct pfr_locations *locations, uint32_t id,
			  const uint32_t **names)
{
	const struct location *location = &locations->locations.items[id - 1];

	*names = location->name_count ? locations->names.items + location->first_name : NULL;
	return location->name_count;
}
