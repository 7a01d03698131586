// SPDX-License-Identifier: MIT
#include "file/read/header.h"

#include "base/options.h"
#include "file/read/arena.h"
#include "file/read/fields.h"

/* Far above any machine, and low enough that matching the two lists is quick. */
#define CORE_TYPE_LIMIT 16U
#define PMU_LIMIT 4096U

struct pfr_header {
	struct perfring_header view;
	struct perfring_origin origin;
	struct pfr_arena arena;
	struct perfring_file_pmu *pmus; /* the view's, which a later feature adds to */
	PFR_VECTOR(struct perfring_origin_file) files;
	bool is_of_folder;
	bool is_unfinished;
};

static const char *const no_strings[] = { NULL };

static const char *const feature_names[] = {
	[PFR_FEATURE_TRACING_DATA] = "tracing data",
	[PFR_FEATURE_BUILD_ID] = "build id",
	[PFR_FEATURE_HOSTNAME] = "host name",
	[PFR_FEATURE_OSRELEASE] = "kernel release",
	[PFR_FEATURE_VERSION] = "version",
	[PFR_FEATURE_ARCH] = "architecture",
	[PFR_FEATURE_NRCPUS] = "CPU count",
	[PFR_FEATURE_CPUDESC] = "CPU description",
	[PFR_FEATURE_CPUID] = "CPU id",
	[PFR_FEATURE_TOTAL_MEM] = "memory",
	[PFR_FEATURE_CMDLINE] = "command line",
	[PFR_FEATURE_EVENT_DESC] = "event name",
	[PFR_FEATURE_CPU_TOPOLOGY] = "CPU topology",
	[PFR_FEATURE_NUMA_TOPOLOGY] = "NUMA topology",
	[PFR_FEATURE_PMU_MAPPINGS] = "PMU",
	[PFR_FEATURE_GROUP_DESC] = "group",
	[PFR_FEATURE_DIR_FORMAT] = "folder",
	[PFR_FEATURE_COMPRESSED] = "compression",
	[PFR_FEATURE_CLOCK_DATA] = "clock",
	[PFR_FEATURE_HYBRID_TOPOLOGY] = "hybrid topology",
	[PFR_FEATURE_SIMPLEPERF_META] = "simpleperf",
};

int pfr_header_new(struct pfr_header **header, struct perfring_error *error)
{
	struct pfr_header *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->origin = (struct perfring_origin){
		.arch = "",
		.hostname = "",
		.kernel_release = "",
		.boot_id = "",
	};
	made->view = (struct perfring_header){
		.origin = &made->origin,
		.tool_version = "",
		.command_line = no_strings,
		.cpu_description = "",
		.cpu_id = "",
		.socket_cpus = no_strings,
		.core_cpus = no_strings,
		.clockid = -1,
	};
	*header = made;
	return 0;
}

void pfr_header_free(struct pfr_header *header)
{
	if (!header)
		return;
	pfr_arena_free(&header->arena);
	free(header->files.items);
	free(header);
}

const struct perfring_header *pfr_header_view(const struct pfr_header *header)
{
	return &header->view;
}

void pfr_header_set_mode(struct pfr_header *header, bool pipe, bool swapped)
{
	header->view.pipe = pipe;
	header->view.swapped = swapped;
}

void pfr_header_set_compressed(struct pfr_header *header)
{
	header->view.compressed = true;
}

void pfr_header_set_incomplete(struct pfr_header *header)
{
	header->view.incomplete = true;
}

bool pfr_header_is_unfinished(const struct pfr_header *header)
{
	return header->is_unfinished;
}

void pfr_header_set_unfinished(struct pfr_header *header)
{
	header->is_unfinished = true;
}

bool pfr_header_is_of_folder(const struct pfr_header *header)
{
	return header->is_of_folder;
}

static const char *copy_string(struct pfr_header *header, const char *string)
{
	return pfr_arena_text(&header->arena, pfr_cursor_over(string, strlen(string)));
}

int pfr_header_set_machine(struct pfr_header *header, const struct utsname *machine,
			   struct perfring_error *error)
{
	header->origin.arch = copy_string(header, machine->machine);
	header->origin.hostname = copy_string(header, machine->nodename);
	header->origin.kernel_release = copy_string(header, machine->release);
	return pfr_arena_check(&header->arena, error);
}

static const char *read_string(struct pfr_header *header, struct pfr_cursor *bytes)
{
	return pfr_arena_text(&header->arena, pfr_take_string(bytes));
}

static const char *const *read_strings(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_take_count(bytes, 4);
	const char **strings = pfr_arena_array(&header->arena, count, sizeof(*strings));

	if (!strings)
		return no_strings;
	for (uint32_t i = 0; i < count; i++)
		strings[i] = read_string(header, bytes);
	return strings;
}

/* Before Linux 2.6.35 no pid came first, so the path started four bytes earlier. */
static bool build_id_has_pid(struct pfr_cursor body)
{
	pfr_cursor_take(&body, sizeof(struct pfr_disk_build_id) -
				       offsetof(struct pfr_disk_build_id, bytes));
	return !pfr_cursor_starts_with(&body, "/") && !pfr_cursor_starts_with(&body, "[");
}

/* Older tools state no size, and pad an id of 8 or 16 bytes with zeros. */
static uint8_t unpadded_size(const struct perfring_build_id *id)
{
	if (pfr_all_zero(id->bytes + 8, sizeof(id->bytes) - 8))
		return 8;
	return pfr_all_zero(id->bytes + 16, sizeof(id->bytes) - 16) ? 16 : sizeof(id->bytes);
}

int pfr_header_add_build_id(struct pfr_header *header, uint16_t misc, struct pfr_cursor body,
			    struct perfring_error *error)
{
	struct perfring_origin_file file = { .cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK };
	struct perfring_build_id *id = &file.build_id;

	if (build_id_has_pid(body))
		pfr_cursor_u32(&body);
	pfr_cursor_copy(&body, id->bytes, sizeof(id->bytes));
	pfr_cursor_copy(&body, &id->size, sizeof(id->size));
	pfr_cursor_take(&body, 3);
	if (!(misc & PFR_MISC_BUILD_ID_SIZE))
		id->size = unpadded_size(id);
	if (body.failed || id->size > sizeof(id->bytes))
		return PFR_FAIL_FIXED(error, EBADMSG, "a build id is malformed");
	file.path = pfr_arena_text(&header->arena, body);

	const int ret = pfr_arena_check(&header->arena, error);

	if (ret < 0)
		return ret;
	if (!PFR_VECTOR_PUSH(&header->files, file))
		return PFR_NO_MEMORY(error);
	header->origin.files = header->files.items;
	header->origin.file_count = header->files.count;
	return 0;
}

static int read_build_ids(struct pfr_header *header, struct pfr_cursor bytes,
			  struct perfring_error *error)
{
	while (pfr_cursor_left(&bytes) > 0) {
		const struct perf_event_header entry = pfr_take_record_header(&bytes);
		/* A size that is too small wraps, and so fails the cursor. */
		const struct pfr_cursor body =
			pfr_cursor_take(&bytes, (uint64_t)entry.size - sizeof(entry));
		const int ret = pfr_header_add_build_id(header, entry.misc, body, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

/* In our own recordings, a struct pfr_disk_version follows the text. */
static int read_version(struct pfr_header *header, struct pfr_cursor *bytes,
			struct perfring_error *error)
{
	struct pfr_cursor text = pfr_take_string(bytes);

	header->view.tool_version = pfr_arena_text(&header->arena, text);
	if (!pfr_cursor_starts_with(&text, PFR_FILE_TOOL))
		return 0;
	pfr_cursor_take(&text, PFR_ROUND_UP(pfr_cursor_text_length(&text) + 1, 4));

	const uint32_t format = pfr_cursor_u32(&text);
	const bool is_finished = pfr_cursor_u32(&text) != 0;

	if (format > PFR_FILE_FORMAT)
		return PFR_FAIL(error, EPROTONOSUPPORT,
				"it has format %u, which needs a libperfring newer than %s", format,
				PFR_VERSION);
	/* Format 0 means that another tool has rewritten the string, and left zeros after it. */
	header->is_unfinished = format > 0 && !is_finished;
	header->origin.boot_id = pfr_arena_text(&header->arena, text);
	return 0;
}

/* Whether a feature is one string, with no padding and next to nothing after it. */
static bool is_single_string(struct pfr_cursor bytes)
{
	const struct pfr_cursor text = pfr_take_string(&bytes);

	return !bytes.failed && pfr_cursor_text_length(&text) + 1 == pfr_cursor_left(&text) &&
	       pfr_cursor_left(&bytes) < 8;
}

/* perf writes a list of words, and hiperf the whole line as one string. */
static const char *const *read_command_line(struct pfr_header *header, struct pfr_cursor *bytes)
{
	if (!is_single_string(*bytes))
		return read_strings(header, bytes);

	const char **line = pfr_arena_array(&header->arena, 1, sizeof(*line));

	if (!line)
		return no_strings;
	line[0] = read_string(header, bytes);
	return line;
}

/* Steps over the lists of each die's CPUs, and gives the ids of `count` dies if they follow. */
static struct pfr_cursor find_die_ids(struct pfr_cursor bytes, size_t count)
{
	for (uint32_t lists = pfr_take_count(&bytes, 4); lists > 0; lists--)
		pfr_take_string(&bytes);
	return pfr_cursor_take(&bytes, (uint64_t)count * 4);
}

/* The feature has grown with perf: lists of CPUs, then core and socket ids, then dies. */
static void read_topology(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const size_t count = header->view.cpus_available;

	header->view.socket_cpus = read_strings(header, bytes);
	header->view.core_cpus = read_strings(header, bytes);
	if (count == 0 || count > pfr_cursor_left(bytes) / 8)
		return;

	struct pfr_cursor ids = pfr_cursor_take(bytes, count * 8);
	struct pfr_cursor dies = find_die_ids(*bytes, count);
	struct perfring_file_cpu *cpus = pfr_arena_array(&header->arena, count, sizeof(*cpus));

	if (!cpus)
		return;
	for (size_t i = 0; i < count; i++) {
		cpus[i].core = (int32_t)pfr_cursor_u32(&ids);
		cpus[i].socket = (int32_t)pfr_cursor_u32(&ids);
		cpus[i].die = dies.failed ? -1 : (int32_t)pfr_cursor_u32(&dies);
	}
	header->view.cpus = cpus;
	header->view.cpu_count = count;
}

static void read_nodes(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_take_count(bytes, 24);
	struct perfring_file_node *nodes = pfr_arena_array(&header->arena, count, sizeof(*nodes));

	if (!nodes)
		return;
	for (uint32_t i = 0; i < count; i++) {
		nodes[i].id = pfr_cursor_u32(bytes);
		nodes[i].memory = pfr_cursor_u64(bytes) * PFR_KIB;
		nodes[i].memory_free = pfr_cursor_u64(bytes) * PFR_KIB;
		nodes[i].cpus = read_string(header, bytes);
	}
	header->view.nodes = nodes;
	header->view.node_count = count;
}

static void read_pmus(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_take_count(bytes, 8);
	struct perfring_file_pmu *pmus = pfr_arena_array(&header->arena, count, sizeof(*pmus));

	if (!pmus)
		return;
	for (uint32_t i = 0; i < count; i++) {
		pmus[i].type = pfr_cursor_u32(bytes);
		pmus[i].name = read_string(header, bytes);
		pmus[i].cpus = "";
	}
	header->pmus = pmus;
	header->view.pmus = pmus;
	header->view.pmu_count = count;
}

static void read_core_types(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_take_count(bytes, 8);

	for (uint32_t i = 0; i < PFR_MIN(count, CORE_TYPE_LIMIT); i++) {
		const char *name = read_string(header, bytes);
		const char *cpus = read_string(header, bytes);

		for (size_t pmu = 0; pmu < PFR_MIN(header->view.pmu_count, PMU_LIMIT); pmu++)
			if (strcmp(header->pmus[pmu].name, name) == 0)
				header->pmus[pmu].cpus = cpus;
	}
}

/* Tools disagree on which count comes first, and hiperf leaves one at 0. */
static void read_cpu_counts(struct perfring_header *view, struct pfr_cursor *bytes)
{
	const uint32_t first = pfr_cursor_u32(bytes);
	const uint32_t second = pfr_cursor_u32(bytes);
	const uint32_t smaller = PFR_MIN(first, second);

	view->cpus_available = PFR_MAX(first, second);
	view->cpus_online = smaller > 0 ? smaller : view->cpus_available;
}

static void read_compression(struct perfring_header *view, struct pfr_cursor *bytes)
{
	pfr_cursor_u32(bytes); /* a version, which the algorithm follows */
	view->compressed = pfr_cursor_u32(bytes) != 0;
}

static void read_clock(struct perfring_header *view, struct pfr_cursor *bytes)
{
	if (pfr_cursor_u32(bytes) != PFR_CLOCK_DATA_VERSION)
		return;
	view->clockid = (int32_t)pfr_cursor_u32(bytes);
	view->wall_time = pfr_cursor_u64(bytes);
	view->clock_time = pfr_cursor_u64(bytes);
}

static int read_feature(struct pfr_header *header, struct pfr_catalog *catalog,
			enum pfr_feature feature, struct pfr_cursor *bytes,
			struct perfring_error *error)
{
	switch (feature) {
	case PFR_FEATURE_TRACING_DATA:
		return pfr_catalog_add_tracing_data(catalog, *bytes, error);
	case PFR_FEATURE_EVENT_DESC:
	case PFR_FEATURE_GROUP_DESC:
	case PFR_FEATURE_SIMPLEPERF_META:
		pfr_catalog_add_feature(catalog, feature, pfr_arena_bytes(&header->arena, *bytes));
		break;
	case PFR_FEATURE_BUILD_ID:
		return read_build_ids(header, *bytes, error);
	case PFR_FEATURE_VERSION:
		return read_version(header, bytes, error);
	case PFR_FEATURE_HOSTNAME:
		header->origin.hostname = read_string(header, bytes);
		break;
	case PFR_FEATURE_OSRELEASE:
		header->origin.kernel_release = read_string(header, bytes);
		break;
	case PFR_FEATURE_ARCH:
		header->origin.arch = read_string(header, bytes);
		break;
	case PFR_FEATURE_NRCPUS:
		read_cpu_counts(&header->view, bytes);
		break;
	case PFR_FEATURE_CPUDESC:
		header->view.cpu_description = read_string(header, bytes);
		break;
	case PFR_FEATURE_CPUID:
		header->view.cpu_id = read_string(header, bytes);
		break;
	case PFR_FEATURE_TOTAL_MEM:
		header->view.memory = pfr_cursor_u64(bytes) * PFR_KIB;
		break;
	case PFR_FEATURE_CMDLINE:
		header->view.command_line = read_command_line(header, bytes);
		break;
	case PFR_FEATURE_CPU_TOPOLOGY:
		read_topology(header, bytes);
		break;
	case PFR_FEATURE_NUMA_TOPOLOGY:
		read_nodes(header, bytes);
		break;
	case PFR_FEATURE_PMU_MAPPINGS:
		read_pmus(header, bytes);
		break;
	case PFR_FEATURE_DIR_FORMAT:
		header->is_of_folder = true;
		break;
	case PFR_FEATURE_COMPRESSED:
		read_compression(&header->view, bytes);
		break;
	case PFR_FEATURE_CLOCK_DATA:
		read_clock(&header->view, bytes);
		break;
	case PFR_FEATURE_HYBRID_TOPOLOGY:
		read_core_types(header, bytes);
		break;
	default:
		break;
	}
	return 0;
}

bool pfr_header_wants_feature(uint64_t feature)
{
	return feature < PFR_COUNT(feature_names) && feature_names[feature];
}

int pfr_header_add_feature(struct pfr_header *header, struct pfr_catalog *catalog, uint64_t feature,
			   struct pfr_cursor bytes, struct perfring_error *error)
{
	/* perf leaves a feature empty when the machine does not tell. */
	if (!pfr_header_wants_feature(feature) || pfr_cursor_left(&bytes) == 0)
		return 0;

	int ret = read_feature(header, catalog, (enum pfr_feature)feature, &bytes, error);

	if (ret < 0)
		return ret;
	ret = pfr_check_feature(&bytes, feature_names[feature], error);
	if (ret < 0)
		return ret;
	return pfr_arena_check(&header->arena, error);
}
