// SPDX-License-Identifier: MIT
/* Reads the features: the sections after a file's data, or the FEATURE records of a pipe. */
#include "base/error.h"
#include "base/options.h"
#include "file/header.h"

/* Far above any machine, and low enough that matching the two lists is quick. */
#define CORE_TYPE_LIMIT 16U
#define PMU_LIMIT 4096U

static const char *const no_strings[] = { NULL };

void pfr_header_init(struct pfr_header *header, struct pfr_events *events)
{
	*header = (struct pfr_header){
		.view = { .origin = &header->origin,
			  .tool_version = "",
			  .command_line = no_strings,
			  .cpu_description = "",
			  .cpu_id = "",
			  .socket_cpus = no_strings,
			  .core_cpus = no_strings,
			  .clockid = -1 },
		.origin = { .arch = "", .hostname = "", .kernel_release = "", .boot_id = "" },
		.events = events,
	};
}

void pfr_header_free(struct pfr_header *header)
{
	PFR_FOR_EACH(kept, &header->kept)
		free(*kept);
	pfr_formats_free(&header->formats);
	free(header->kept.items);
	free(header->files.items);
	free(header->split.items);
}

/* Zeroed memory that lasts as long as the header. After NULL, `keep_failure` says why. */
static void *keep(struct pfr_header *header, size_t count, size_t item_size)
{
	const uint64_t cost = (uint64_t)count * item_size + 32;

	if (!header->keep_failure && cost > PFR_FILE_HEADER_LIMIT - header->kept_size)
		header->keep_failure = EFBIG;
	if (header->keep_failure)
		return NULL;

	void *memory = calloc(count + 1, item_size);

	if (!memory || !PFR_VECTOR_PUSH(&header->kept, memory)) {
		free(memory);
		header->keep_failure = ENOMEM;
		return NULL;
	}
	header->kept_size += (size_t)cost;
	return memory;
}

static int check_kept(const struct pfr_header *header, struct perfring_error *error)
{
	if (header->keep_failure == EFBIG)
		return PFR_FAIL(error, EFBIG, "the header is over the limit of %zu MiB",
				PFR_FILE_HEADER_LIMIT / PFR_MIB);
	return header->keep_failure ? PFR_NO_MEMORY(error) : 0;
}

static const char *keep_text(struct pfr_header *header, struct pfr_cursor text)
{
	const size_t length = pfr_cursor_length(text);
	char *copy = keep(header, length, 1);

	return copy ? memcpy(copy, text.next, length) : "";
}

static const char *keep_string(struct pfr_header *header, struct pfr_cursor *bytes)
{
	return keep_text(header, pfr_cursor_string(bytes));
}

static const char *const *keep_strings(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_cursor_count(bytes, 4);
	const char **strings = keep(header, count, sizeof(*strings));

	for (uint32_t i = 0; strings && i < count; i++)
		strings[i] = keep_string(header, bytes);
	return strings ? strings : no_strings;
}

static struct pfr_cursor keep_bytes(struct pfr_header *header, struct pfr_cursor bytes)
{
	unsigned char *copy = keep(header, bytes.left, 1);

	if (!copy)
		return (struct pfr_cursor){ 0 };
	bytes.next = memcpy(copy, bytes.next, bytes.left);
	return bytes;
}

int pfr_header_build_id(struct pfr_header *header, uint16_t misc, struct pfr_cursor body,
			struct perfring_error *error)
{
	struct perfring_origin_file file = { .build_id.size = sizeof(file.build_id.bytes) };
	struct pfr_cursor old_path = body;
	uint8_t size[4];

	/* Before Linux 2.6.35 no pid came first, so the path starts where padding is now. */
	pfr_cursor_take(&old_path, sizeof(file.build_id.bytes) + sizeof(size));
	if (!pfr_cursor_starts(old_path, "/") && !pfr_cursor_starts(old_path, "["))
		pfr_cursor_u32(&body);
	pfr_cursor_copy(&body, file.build_id.bytes, sizeof(file.build_id.bytes));
	pfr_cursor_copy(&body, size, sizeof(size));
	if (misc & PFR_MISC_BUILD_ID_SIZE)
		file.build_id.size = size[0];
	else if (pfr_all_zero(file.build_id.bytes + 16, 4)) /* older tools padded short ones */
		file.build_id.size = pfr_all_zero(file.build_id.bytes + 8, 8) ? 8 : 16;
	if (body.overrun || file.build_id.size > sizeof(file.build_id.bytes))
		return PFR_FAIL_FIXED(error, EBADMSG, "a build id is malformed");
	file.path = keep_text(header, body);
	if (header->keep_failure)
		return check_kept(header, error);
	if (!PFR_VECTOR_PUSH(&header->files, file))
		return PFR_NO_MEMORY(error);
	header->origin.files = header->files.items;
	header->origin.file_count = header->files.count;
	return 0;
}

static int read_build_ids(struct pfr_header *header, struct pfr_cursor bytes,
			  struct perfring_error *error)
{
	int ret = 0;

	while (ret == 0 && bytes.left > 0) {
		const struct perf_event_header entry = pfr_cursor_header(&bytes);
		const uint64_t size = (uint64_t)entry.size - sizeof(entry);

		ret = pfr_header_build_id(header, entry.misc, pfr_cursor_take(&bytes, size), error);
	}
	return ret;
}

static int read_version(struct pfr_header *header, struct pfr_cursor *bytes,
			struct perfring_error *error)
{
	struct pfr_cursor text = pfr_cursor_string(bytes);

	header->view.tool_version = keep_text(header, text);
	if (!pfr_cursor_starts(text, PFR_FILE_TOOL))
		return 0;
	pfr_cursor_take(&text, PFR_ROUND_UP(pfr_cursor_length(text) + 1, 4));

	/* A tool that rewrote the string has left zeros here. */
	const uint32_t format = pfr_cursor_u32(&text);

	if (format > PFR_FILE_FORMAT)
		return PFR_FAIL(error, EPROTONOSUPPORT,
				"it has format %u, which needs a libperfring newer than %s", format,
				PFR_VERSION);
	header->unfinished = format > 0 && !pfr_cursor_u32(&text);
	header->origin.boot_id = keep_text(header, text);
	return 0;
}

static void read_command_line(struct pfr_header *header, struct pfr_cursor *bytes)
{
	struct pfr_cursor single = *bytes;
	const struct pfr_cursor text = pfr_cursor_string(&single);

	/* hiperf writes one string in place of the list. */
	if (!single.overrun && text.left > 0 && pfr_cursor_length(text) == text.left - 1 &&
	    single.left < 8) {
		const char **line = keep(header, 1, sizeof(*line));

		if (line) {
			line[0] = keep_text(header, text);
			header->view.command_line = line;
		}
	} else {
		header->view.command_line = keep_strings(header, bytes);
	}
}

/* Each newer perf appends a part: the ids of cores and sockets, then those of dies. */
static void read_topology(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const size_t count = header->view.cpus_available;

	header->view.socket_cpus = keep_strings(header, bytes);
	header->view.core_cpus = keep_strings(header, bytes);
	if (count == 0 || count > bytes->left / 8)
		return;

	struct perfring_file_cpu *cpus = keep(header, count, sizeof(*cpus));
	struct pfr_cursor dies = *bytes;

	if (!cpus)
		return;
	pfr_cursor_take(&dies, count * 8);
	for (uint32_t lists = pfr_cursor_count(&dies, 4); lists > 0; lists--)
		pfr_cursor_string(&dies);

	const bool has_dies = dies.left / 4 >= count;

	for (size_t i = 0; i < count; i++) {
		cpus[i].core = (int32_t)pfr_cursor_u32(bytes);
		cpus[i].socket = (int32_t)pfr_cursor_u32(bytes);
		cpus[i].die = has_dies ? (int32_t)pfr_cursor_u32(&dies) : -1;
	}
	header->view.cpus = cpus;
	header->view.cpu_count = count;
}

static void read_nodes(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_cursor_count(bytes, 24);
	struct perfring_file_node *nodes = keep(header, count, sizeof(*nodes));

	for (uint32_t i = 0; nodes && i < count; i++) {
		nodes[i].id = pfr_cursor_u32(bytes);
		nodes[i].memory = pfr_cursor_u64(bytes) * 1024;
		nodes[i].memory_free = pfr_cursor_u64(bytes) * 1024;
		nodes[i].cpus = keep_string(header, bytes);
	}
	header->view.nodes = nodes;
	header->view.node_count = nodes ? count : 0;
}

static void read_pmus(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_cursor_count(bytes, 8);

	header->pmus = keep(header, count, sizeof(*header->pmus));
	for (uint32_t i = 0; header->pmus && i < count; i++) {
		header->pmus[i].type = pfr_cursor_u32(bytes);
		header->pmus[i].name = keep_string(header, bytes);
		header->pmus[i].cpus = "";
	}
	header->view.pmus = header->pmus;
	header->view.pmu_count = header->pmus ? count : 0;
}

static void read_core_types(struct pfr_header *header, struct pfr_cursor *bytes)
{
	const uint32_t count = pfr_cursor_count(bytes, 8);

	for (uint32_t i = 0; i < PFR_MIN(count, CORE_TYPE_LIMIT); i++) {
		const char *name = keep_string(header, bytes);
		const char *cpus = keep_string(header, bytes);

		for (size_t pmu = 0; pmu < PFR_MIN(header->view.pmu_count, PMU_LIMIT); pmu++)
			if (strcmp(header->pmus[pmu].name, name) == 0)
				header->pmus[pmu].cpus = cpus;
	}
}

static void read_cpu_counts(struct pfr_header *header, struct pfr_cursor *bytes)
{
	/* Tools disagree on which comes first, and hiperf leaves one at 0. */
	const uint32_t one = pfr_cursor_u32(bytes), other = pfr_cursor_u32(bytes);

	header->view.cpus_available = PFR_MAX(one, other);
	header->view.cpus_online = one && other ? PFR_MIN(one, other) : PFR_MAX(one, other);
}

static void read_clock(struct pfr_header *header, struct pfr_cursor *bytes)
{
	if (pfr_cursor_u32(bytes) != 1)
		return;
	header->view.clockid = (int32_t)pfr_cursor_u32(bytes);
	header->view.wall_time = pfr_cursor_u64(bytes);
	header->view.clock_time = pfr_cursor_u64(bytes);
}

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

bool pfr_header_reads_feature(uint64_t feature)
{
	return feature < PFR_COUNT(feature_names) && feature_names[feature];
}

static int read_feature(struct pfr_header *header, enum pfr_feature feature,
			struct pfr_cursor *bytes, struct perfring_error *error)
{
	switch (feature) {
	case PFR_FEATURE_TRACING_DATA:
		return pfr_formats_read(&header->formats, header->events, *bytes, error);
	case PFR_FEATURE_BUILD_ID:
		return read_build_ids(header, *bytes, error);
	case PFR_FEATURE_VERSION:
		return read_version(header, bytes, error);
	case PFR_FEATURE_HOSTNAME:
		header->origin.hostname = keep_string(header, bytes);
		break;
	case PFR_FEATURE_OSRELEASE:
		header->origin.kernel_release = keep_string(header, bytes);
		break;
	case PFR_FEATURE_ARCH:
		header->origin.arch = keep_string(header, bytes);
		break;
	case PFR_FEATURE_NRCPUS:
		read_cpu_counts(header, bytes);
		break;
	case PFR_FEATURE_CPUDESC:
		header->view.cpu_description = keep_string(header, bytes);
		break;
	case PFR_FEATURE_CPUID:
		header->view.cpu_id = keep_string(header, bytes);
		break;
	case PFR_FEATURE_TOTAL_MEM:
		header->view.memory = pfr_cursor_u64(bytes) * 1024;
		break;
	case PFR_FEATURE_CMDLINE:
		read_command_line(header, bytes);
		break;
	case PFR_FEATURE_EVENT_DESC:
		header->names = keep_bytes(header, *bytes);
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
	case PFR_FEATURE_GROUP_DESC:
		header->groups = keep_bytes(header, *bytes);
		break;
	case PFR_FEATURE_DIR_FORMAT:
		header->in_folder = true;
		break;
	case PFR_FEATURE_COMPRESSED:
		pfr_cursor_u32(bytes);
		header->view.compressed = pfr_cursor_u32(bytes) != 0;
		break;
	case PFR_FEATURE_CLOCK_DATA:
		read_clock(header, bytes);
		break;
	case PFR_FEATURE_HYBRID_TOPOLOGY:
		read_core_types(header, bytes);
		break;
	case PFR_FEATURE_SIMPLEPERF_META:
		header->simpleperf_meta = keep_bytes(header, *bytes);
		break;
	default:
		break;
	}
	return 0;
}

int pfr_header_feature(struct pfr_header *header, uint64_t feature, struct pfr_cursor bytes,
		       struct perfring_error *error)
{
	/* perf leaves a feature empty when the machine does not tell. */
	if (!pfr_header_reads_feature(feature) || bytes.left == 0)
		return 0;

	const int ret = read_feature(header, (enum pfr_feature)feature, &bytes, error);

	if (ret < 0)
		return ret;
	if (bytes.overrun)
		return PFR_FAIL(error, EBADMSG, "the %s feature is shorter than its contents",
				feature_names[feature]);
	return check_kept(header, error);
}
