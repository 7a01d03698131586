// SPDX-License-Identifier: MIT
/* The start of a recording: its events, and the features that describe it. */
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "file/writer.h"

/* perf refuses a file with longer attrs than its own. Before 6.6 a pipe's had to be as long. */
#define LEAST_FILE_ATTR_SIZE 112U
#define LEAST_PIPE_ATTR_SIZE 128U
/* Leaves a FEATURE record room for the rest of itself. */
#define COMMAND_LINE_LIMIT ((size_t)60 << 10)

struct machine {
	struct perfring_header header;
	struct perfring_origin origin;
	struct utsname names;
	char boot_id[64];
	char cpu_info[1024];
};

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * PFR_SECOND + (uint64_t)now.tv_nsec;
}

static void describe_machine(struct machine *machine, const struct perfring_attr *attr)
{
	static const char model_key[] = "model name\t: ";
	struct sysinfo system = { 0 };

	uname(&machine->names);
	sysinfo(&system);
	pfr_read_text(machine->boot_id, sizeof(machine->boot_id), "%s/sys/kernel/random/boot_id",
		      pfr_procfs());
	pfr_read_text(machine->cpu_info, sizeof(machine->cpu_info), "%s/cpuinfo", pfr_procfs());

	char *model = strstr(machine->cpu_info, model_key);

	if (model)
		model[strcspn(model, "\n")] = '\0';
	machine->origin = (struct perfring_origin){ machine->names.machine, machine->names.nodename,
						    machine->names.release, machine->boot_id };
	machine->header.origin = &machine->origin;
	machine->header.cpu_description = model ? model + strlen(model_key) : "";
	machine->header.cpus_available = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
	machine->header.cpus_online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	machine->header.memory = (uint64_t)system.totalram * system.mem_unit;
	if (attr->use_clockid) {
		machine->header.clockid = attr->clockid;
		machine->header.clock_time = read_clock(attr->clockid);
		machine->header.wall_time = read_clock(CLOCK_REALTIME);
	}
}

static size_t attr_size(const struct perfring_writer *writer)
{
	size_t size = writer->output.pipe ? LEAST_PIPE_ATTR_SIZE : LEAST_FILE_ATTR_SIZE;

	PFR_FOR_EACH(event, &writer->events.all)
		while (!pfr_all_zero((const char *)(*event)->view.attr + size,
				     PFR_ATTR_KERNEL_SIZE - size))
			size += 8;
	return size;
}

static void put_attr(struct pfr_builder *out, const struct pfr_event *event, size_t size)
{
	unsigned char raw[PFR_ATTR_KERNEL_SIZE];

	perfring_attr_to_raw(event->view.attr, raw, size, NULL);
	pfr_build(out, raw, size);
}

static void put_text(struct pfr_builder *out, const char *text)
{
	if (text && *text)
		pfr_build_string(out, text);
}

/* Returns where the note's `finished` is. */
static size_t put_version(struct pfr_builder *out, const char *boot_id, bool finished)
{
	static const char version[] = PFR_FILE_TOOL PFR_VERSION;
	struct pfr_disk_note note = { PFR_FILE_FORMAT, finished };

	memcpy(note.boot_id, boot_id, strnlen(boot_id, sizeof(note.boot_id) - 1));
	pfr_build_u32(out, PFR_ROUND_UP(sizeof(version), 4) + sizeof(note));
	pfr_build_text(out, version, 4);
	pfr_build(out, &note, sizeof(note));
	return out->count - sizeof(note) + offsetof(struct pfr_disk_note, finished);
}

static void put_command_line(struct pfr_builder *out, const char *const *words)
{
	size_t count = 0;

	for (size_t size = 0; words && words[count]; count++)
		if ((size += strlen(words[count]) + 8) > COMMAND_LINE_LIMIT)
			break;
	if (count > 0)
		pfr_build_u32(out, count);
	for (size_t i = 0; i < count; i++)
		pfr_build_string(out, words[i]);
}

static void put_names(struct pfr_builder *out, const struct perfring_writer *writer)
{
	const size_t size = attr_size(writer);

	pfr_build_u32(out, writer->events.all.count);
	pfr_build_u32(out, size);
	PFR_FOR_EACH(event, &writer->events.all) {
		put_attr(out, *event, size);
		pfr_build_u32(out, (*event)->ids.count);
		pfr_build_string(out, (*event)->view.attr->name);
		pfr_build(out, (*event)->ids.items, (*event)->ids.count * 8);
	}
}

static void put_groups(struct pfr_builder *out, const struct pfr_events *events)
{
	const size_t start = out->count;
	uint32_t count = 0;

	for (size_t leader = 0, end = 1; leader < events->all.count; leader = end++) {
		while (end < events->all.count && events->all.items[end]->view.attr->joins_group)
			end++;
		if (end - leader == 1)
			continue;
		if (count++ == 0)
			pfr_build_u32(out, 0);
		pfr_build_at(out, start, &count, sizeof(count));
		pfr_build_string(out, "{anon_group}");
		pfr_build_u32(out, leader);
		pfr_build_u32(out, end - leader);
	}
}

/* Adds nothing for a feature that does not apply. */
static void put_feature(struct perfring_writer *writer, const struct perfring_header *header,
			enum pfr_feature feature, struct pfr_builder *out)
{
	switch (feature) {
	case PFR_FEATURE_HOSTNAME:
		put_text(out, header->origin->hostname);
		break;
	case PFR_FEATURE_OSRELEASE:
		put_text(out, header->origin->kernel_release);
		break;
	case PFR_FEATURE_VERSION:
		writer->finished_at = put_version(out, header->origin->boot_id, false);
		break;
	case PFR_FEATURE_ARCH:
		put_text(out, header->origin->arch);
		break;
	case PFR_FEATURE_NRCPUS:
		if (header->cpus_available)
			pfr_build(out, (uint32_t[]){ header->cpus_available, header->cpus_online },
				  8);
		break;
	case PFR_FEATURE_CPUDESC:
		put_text(out, header->cpu_description);
		break;
	case PFR_FEATURE_CPUID:
		put_text(out, header->cpu_id);
		break;
	case PFR_FEATURE_TOTAL_MEM:
		if (header->memory)
			pfr_build_u64(out, header->memory / 1024);
		break;
	case PFR_FEATURE_CMDLINE:
		put_command_line(out, writer->options.command_line
					      ? (const char *const *)writer->options.command_line
					      : header->command_line);
		break;
	case PFR_FEATURE_EVENT_DESC:
		put_names(out, writer);
		break;
	case PFR_FEATURE_GROUP_DESC:
		put_groups(out, &writer->events);
		break;
	case PFR_FEATURE_COMPRESSED:
		/* Its version, zstd, the level, the ratio, and the most that a record unpacks to.
		 */
		if (writer->options.compression)
			pfr_build(out,
				  (uint32_t[]){ 0, 1, (uint32_t)writer->options.compression, 0,
						2 * PFR_PACK_SIZE },
				  20);
		break;
	case PFR_FEATURE_CLOCK_DATA:
		if (header->wall_time) {
			pfr_build(out, (int32_t[]){ 1, header->clockid }, 8);
			pfr_build(out, (uint64_t[]){ header->wall_time, header->clock_time }, 16);
		}
		break;
	default:
		break;
	}
}

void pfr_describe_features(const struct perfring_writer *writer, struct pfr_builder *out)
{
	for (unsigned int feature = 0; feature < PFR_COUNT(writer->sections); feature++)
		if (writer->features >> feature & 1)
			pfr_build(out, &writer->sections[feature],
				  sizeof(writer->sections[feature]));
}

static void start_file(struct perfring_writer *writer, const struct perfring_header *header,
		       struct pfr_builder *out)
{
	struct pfr_disk_header *disk = &writer->output.disk;
	const size_t size = attr_size(writer);
	struct pfr_disk_section ids = { sizeof(*disk), 0 };

	*disk = (struct pfr_disk_header){ PFR_FILE_MAGIC, sizeof(*disk), size + sizeof(ids) };
	pfr_build(out, NULL, sizeof(*disk));
	PFR_FOR_EACH(event, &writer->events.all)
		pfr_build(out, (*event)->ids.items, (*event)->ids.count * 8);
	disk->attrs =
		(struct pfr_disk_section){ out->count, disk->attr_size * writer->events.all.count };
	PFR_FOR_EACH(event, &writer->events.all) {
		ids = (struct pfr_disk_section){ ids.offset + ids.size, (*event)->ids.count * 8 };
		put_attr(out, *event, size);
		pfr_build(out, &ids, sizeof(ids));
	}
	for (unsigned int feature = 0; feature < PFR_COUNT(writer->sections); feature++) {
		const size_t start = out->count;

		if (feature == PFR_FEATURE_TRACING_DATA)
			pfr_formats_write(&writer->formats, out);
		put_feature(writer, header, feature, out);
		writer->sections[feature] = (struct pfr_disk_section){ start, out->count - start };
		writer->features |= (uint64_t)(out->count > start) << feature;
	}
	pfr_build(out, NULL, -out->count % 8);
	pfr_describe_features(writer, out);
	pfr_build_u64(out, writer->features);
	pfr_build(out, PFR_EARLY_LIST_MAGIC, 8);
	disk->data.offset = out->count;
}

static size_t open_record(struct pfr_builder *out)
{
	pfr_build(out, NULL, sizeof(struct perf_event_header));
	return out->count - sizeof(struct perf_event_header);
}

/* Takes the record back, and returns false, if it has become too long. */
static bool close_record(struct pfr_builder *out, size_t start, uint32_t type)
{
	pfr_build(out, NULL, (start - out->count) % 8);

	const size_t size = out->count - start;

	pfr_build_at(out, start, &(struct perf_event_header){ type, 0, (uint16_t)size }, 8);
	if (size > PERFRING_RECORD_SIZE_MAX)
		out->count = start;
	return size <= PERFRING_RECORD_SIZE_MAX;
}

static void put_tracing_record(struct pfr_builder *out, const struct pfr_formats *formats)
{
	const size_t start = open_record(out);

	pfr_build_u64(out, 0);
	close_record(out, start, PFR_TOOL_TRACING_DATA);
	pfr_formats_write(formats, out);
	pfr_build(out, NULL, -out->count % 8);

	const uint32_t size = (uint32_t)(out->count - start - 16);

	pfr_build_at(out, start + 8, &size, sizeof(size));
	if (size == 0)
		out->count = start;
}

static int start_pipe(struct perfring_writer *writer, const struct perfring_header *header,
		      struct pfr_builder *out, struct perfring_error *error)
{
	const size_t size = attr_size(writer);

	pfr_build(out, (uint64_t[]){ PFR_FILE_MAGIC, PFR_PIPE_HEADER_SIZE }, PFR_PIPE_HEADER_SIZE);
	PFR_FOR_EACH(event, &writer->events.all) {
		size_t start = open_record(out);

		put_attr(out, *event, size);
		pfr_build(out, (*event)->ids.items, (*event)->ids.count * 8);
		if (!close_record(out, start, PFR_TOOL_ATTR))
			return PFR_FAIL(
				error, E2BIG,
				"%s has %zu descriptors, too many for pipe mode: write a file",
				(*event)->view.attr->name, (*event)->ids.count);
		if ((*event)->ids.count == 0)
			continue;
		/* The feature with all the names may not fit a record. */
		start = open_record(out);
		pfr_build(out, (uint64_t[]){ PFR_UPDATE_NAME, (*event)->ids.items[0] }, 16);
		pfr_build_text(out, (*event)->view.attr->name, 8);
		close_record(out, start, PFR_TOOL_EVENT_UPDATE);
	}
	for (unsigned int feature = 0; feature < PFR_COUNT(writer->sections); feature++) {
		const size_t start = open_record(out);

		pfr_build_u64(out, feature);
		put_feature(writer, header, feature, out);
		if (out->count == start + 16)
			out->count = start;
		else
			close_record(out, start, PFR_TOOL_FEATURE);
	}
	put_tracing_record(out, &writer->formats);
	return 0;
}

int pfr_describe_start(struct perfring_writer *writer, struct pfr_builder *out,
		       struct perfring_error *error)
{
	struct machine machine = { .header.origin = writer->origin };
	const struct perfring_header *header =
		writer->options.header ? writer->options.header : &machine.header;

	if (!writer->origin)
		describe_machine(&machine, writer->events.all.items[0]->view.attr);
	if (!writer->output.pipe) {
		start_file(writer, header, out);
		return 0;
	}

	const size_t start = open_record(&writer->ending);

	pfr_build_u64(&writer->ending, PFR_FEATURE_VERSION);
	put_version(&writer->ending, header->origin->boot_id, true);
	close_record(&writer->ending, start, PFR_TOOL_FEATURE);
	return start_pipe(writer, header, out, error);
}
