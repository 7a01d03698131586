// SPDX-License-Identifier: MIT
#include "file/write/features.h"

#include "base/options.h"
#include "file/write/compress.h"
#include "file/write/tracing.h"

/* Leaves a FEATURE record room for the rest of itself. */
#define COMMAND_LINE_LIMIT ((size_t)60 << 10)
/* A string's size, its NUL and its padding take no more than this. */
#define STRING_OVERHEAD 8U

#define COMPRESSION_ZSTD 1U

size_t pfr_shortest_attr_size(const struct pfr_events *events, size_t least)
{
	size_t size = least;

	for (size_t i = 0; i < pfr_events_count(events); i++) {
		const char *attr = (const char *)pfr_events_at(events, i)->view.attr;

		while (!pfr_all_zero(attr + size, PFR_ATTR_KERNEL_SIZE - size))
			size += 8;
	}
	return size;
}

void pfr_build_attr(struct pfr_builder *out, const struct pfr_event *event, size_t size)
{
	uint8_t raw[PFR_ATTR_KERNEL_SIZE];

	perfring_attr_to_raw(event->view.attr, raw, size, NULL);
	pfr_build(out, raw, size);
}

void pfr_build_event_ids(struct pfr_builder *out, const struct pfr_event *event)
{
	pfr_build(out, event->view.ids, event->view.id_count * sizeof(uint64_t));
}

void pfr_build_version(struct pfr_builder *out, const char *boot_id, bool finished)
{
	static const char text[] = PFR_FILE_TOOL PFR_VERSION;
	struct pfr_disk_version version = { .format = PFR_FILE_FORMAT, .finished = finished };

	memcpy(version.boot_id, boot_id, strnlen(boot_id, sizeof(version.boot_id) - 1));
	pfr_build_u32(out, PFR_ROUND_UP(sizeof(text), 4) + sizeof(version));
	pfr_build_text(out, text, 4);
	pfr_build(out, &version, sizeof(version));
}

static void build_string_if_known(struct pfr_builder *out, const char *text)
{
	if (text && *text)
		pfr_build_string(out, text);
}

static void build_cpu_counts(struct pfr_builder *out, const struct perfring_header *header)
{
	if (header->cpus_available == 0)
		return;
	pfr_build_u32(out, header->cpus_available);
	pfr_build_u32(out, header->cpus_online);
}

static size_t count_words_that_fit(const char *const *words)
{
	size_t count = 0;

	for (size_t size = 0; words && words[count]; count++) {
		size += strlen(words[count]) + STRING_OVERHEAD;
		if (size > COMMAND_LINE_LIMIT)
			break;
	}
	return count;
}

static void build_command_line(struct pfr_builder *out, const char *const *words)
{
	const size_t count = count_words_that_fit(words);

	if (count == 0)
		return;
	pfr_build_u32(out, count);
	for (size_t i = 0; i < count; i++)
		pfr_build_string(out, words[i]);
}

static void build_event_descriptions(struct pfr_builder *out, const struct pfr_events *events,
				     size_t attr_size)
{
	pfr_build_u32(out, pfr_events_count(events));
	pfr_build_u32(out, attr_size);
	for (size_t i = 0; i < pfr_events_count(events); i++) {
		const struct pfr_event *event = pfr_events_at(events, i);

		pfr_build_attr(out, event, attr_size);
		pfr_build_u32(out, event->view.id_count);
		pfr_build_string(out, event->view.attr->name);
		pfr_build_event_ids(out, event);
	}
}

/* How many events the group has that event `leader` leads, itself included. */
static size_t group_size(const struct pfr_events *events, size_t leader)
{
	size_t end = leader + 1;

	while (end < pfr_events_count(events) && pfr_events_at(events, end)->view.attr->joins_group)
		end++;
	return end - leader;
}

static size_t count_groups(const struct pfr_events *events)
{
	size_t count = 0;

	for (size_t leader = 0, size; leader < pfr_events_count(events); leader += size) {
		size = group_size(events, leader);
		if (size > 1)
			count++;
	}
	return count;
}

static void build_groups(struct pfr_builder *out, const struct pfr_events *events)
{
	const size_t count = count_groups(events);

	if (count == 0)
		return;
	pfr_build_u32(out, count);
	for (size_t leader = 0, size; leader < pfr_events_count(events); leader += size) {
		size = group_size(events, leader);
		if (size == 1)
			continue;
		pfr_build_string(out, "{anon_group}");
		pfr_build_u32(out, leader);
		pfr_build_u32(out, size);
	}
}

static void build_compression(struct pfr_builder *out, int level)
{
	if (level == 0)
		return;
	pfr_build_u32(out, 0); /* the version of this layout */
	pfr_build_u32(out, COMPRESSION_ZSTD);
	pfr_build_u32(out, (size_t)level);
	pfr_build_u32(out, 0);				 /* the ratio, which is not known yet */
	pfr_build_u32(out, 2 * PFR_COMPRESS_PIECE_SIZE); /* the room that one record may need */
}

static void build_clock(struct pfr_builder *out, const struct perfring_header *header)
{
	if (header->wall_time == 0)
		return;
	pfr_build_u32(out, PFR_CLOCK_DATA_VERSION);
	pfr_build_u32(out, (uint32_t)header->clockid);
	pfr_build_u64(out, header->wall_time);
	pfr_build_u64(out, header->clock_time);
}

void pfr_build_feature(struct pfr_builder *out, const struct pfr_description *description,
		       enum pfr_feature feature)
{
	const struct perfring_header *header = description->header;

	switch (feature) {
	case PFR_FEATURE_TRACING_DATA:
		pfr_tracing_build(out, description->tracepoints);
		break;
	case PFR_FEATURE_HOSTNAME:
		build_string_if_known(out, header->origin->hostname);
		break;
	case PFR_FEATURE_OSRELEASE:
		build_string_if_known(out, header->origin->kernel_release);
		break;
	case PFR_FEATURE_VERSION:
		pfr_build_version(out, header->origin->boot_id, false);
		break;
	case PFR_FEATURE_ARCH:
		build_string_if_known(out, header->origin->arch);
		break;
	case PFR_FEATURE_NRCPUS:
		build_cpu_counts(out, header);
		break;
	case PFR_FEATURE_CPUDESC:
		build_string_if_known(out, header->cpu_description);
		break;
	case PFR_FEATURE_CPUID:
		build_string_if_known(out, header->cpu_id);
		break;
	case PFR_FEATURE_TOTAL_MEM:
		if (header->memory)
			pfr_build_u64(out, header->memory / PFR_KIB);
		break;
	case PFR_FEATURE_CMDLINE:
		build_command_line(out, description->command_line);
		break;
	case PFR_FEATURE_EVENT_DESC:
		build_event_descriptions(out, description->events, description->attr_size);
		break;
	case PFR_FEATURE_GROUP_DESC:
		build_groups(out, description->events);
		break;
	case PFR_FEATURE_COMPRESSED:
		build_compression(out, description->compression);
		break;
	case PFR_FEATURE_CLOCK_DATA:
		build_clock(out, header);
		break;
	default:
		break;
	}
}
