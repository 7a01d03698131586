// SPDX-License-Identifier: MIT
#include "file/read/salvage.h"

#include <stdio.h>

#include "base/error.h"
#include "base/host.h"
#include "file/read/repair.h"
#include "image/file.h"
#include "image/kallsyms.h"

/* How far into the records of all inputs together, and at how many mapped files, this looks. */
#define SCAN_SIZE (64 * PFR_MIB)
#define MAPPED_FILE_LIMIT 64U
/* Each takes a search of tracefs. */
#define TRACEPOINT_LIMIT 32U

#define COMM_SIZE 16U

/* The raw data of sched_switch on a 64-bit kernel. */
struct sched_switch {
	uint16_t common_type;
	uint8_t common_flags, common_preempt_count;
	int32_t common_pid;
	char prev_comm[COMM_SIZE];
	int32_t prev_pid, prev_prio;
	int64_t prev_state;
	char next_comm[COMM_SIZE];
	int32_t next_pid, next_prio;
};

/* What the first records show. */
struct findings {
	size_t scanned_size;
	size_t mapped_file_count;
	bool maps_our_file; /* a mapping has the device and the inode that its path has here */

	char kernel_symbol[32]; /* the one at `kernel_symbol_address` */
	uint64_t kernel_symbol_address, kernel_end;

	size_t unseen_tracepoints; /* how many of those events have had no sample yet */
	bool was_sampled[PFR_EVENT_LIMIT];
	bool is_sched_switch[PFR_EVENT_LIMIT];

	uint64_t copy[(UINT16_MAX + PFR_REPAIR_GROWTH) / 8 + 1];
};

static void examine_kernel_mapping(struct findings *findings, const struct perfring_mmap *mapping)
{
	if (strncmp(mapping->filename, PFR_KERNEL_NAME, strlen(PFR_KERNEL_NAME)) != 0)
		return;
	snprintf(findings->kernel_symbol, sizeof(findings->kernel_symbol), "%s",
		 mapping->filename + strlen(PFR_KERNEL_NAME));
	findings->kernel_symbol_address = mapping->pgoff;
	findings->kernel_end = mapping->addr + mapping->len;
}

static bool wants_mapped_file(const struct findings *findings)
{
	return !findings->maps_our_file && findings->mapped_file_count < MAPPED_FILE_LIMIT;
}

/* Fails only with a pfr_shortage. */
static int examine_user_mapping(struct findings *findings, const struct perfring_mmap *mapping)
{
	if (!wants_mapped_file(findings) || mapping->ino == 0 || mapping->filename[0] != '/')
		return 0;
	findings->mapped_file_count++;

	const int fd = pfr_file_open(0, "%s", mapping->filename);

	if (fd < 0)
		return pfr_shortage(fd);
	findings->maps_our_file = pfr_file_is_mapped(fd, mapping);
	pfr_close(fd);
	return 0;
}

static bool is_comm(const char comm[static COMM_SIZE])
{
	return comm[0] != '\0' && memchr(comm, '\0', COMM_SIZE);
}

/* From -1, for a deadline task, to 139. */
static bool is_priority(int32_t priority)
{
	return priority >= -1 && priority < 140;
}

/* No other tracepoint has this size, and names the running task and then a second one like this. */
static bool looks_like_sched_switch(const struct perfring_record *sample)
{
	struct perfring_detail detail;
	struct sched_switch raw;

	perfring_record_detail(sample, &detail);
	/* The kernel pads the data, so that it and its 32-bit size make whole words. */
	if (detail.raw.size != sizeof(raw) + sizeof(uint32_t))
		return false;
	memcpy(&raw, detail.raw.data, sizeof(raw));
	return raw.common_type == sample->attr->config && raw.prev_pid == raw.common_pid &&
	       raw.next_pid != raw.prev_pid && is_comm(raw.prev_comm) && is_comm(raw.next_comm) &&
	       is_priority(raw.prev_prio) && is_priority(raw.next_prio);
}

static void examine_sample(struct findings *findings, const struct perfring_record *sample)
{
	if (sample->attr->type != PERF_TYPE_TRACEPOINT || findings->was_sampled[sample->event])
		return;
	findings->was_sampled[sample->event] = true;
	findings->is_sched_switch[sample->event] = looks_like_sched_switch(sample);
	findings->unseen_tracepoints--;
}

static int examine(struct findings *findings, const struct pfr_events *events,
		   const struct pfr_stored_record *stored)
{
	const uint32_t type = stored->header.type;
	const bool is_mapping = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
	struct perfring_record record;

	if (!is_mapping && type != PERF_RECORD_SAMPLE)
		return 0;
	if (pfr_repair_kernel_record(events, stored, (void *)findings->copy, &record, NULL) < 0)
		return 0;
	if (!is_mapping)
		examine_sample(findings, &record);
	else if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		examine_kernel_mapping(findings, &record.mmap);
	else
		return examine_user_mapping(findings, &record.mmap);
	return 0;
}

/* The kernel's mapping needs no waiting for, since perf writes it before all others. */
static bool wants_more(const struct findings *findings)
{
	return findings->scanned_size < SCAN_SIZE &&
	       (wants_mapped_file(findings) || findings->unseen_tracepoints > 0);
}

/* Damage ends the scan quietly: it is reported when the records are read. */
static int scan(struct findings *findings, const struct pfr_events *events,
		const struct pfr_input *input, struct perfring_error *error)
{
	struct pfr_input *twin;
	int ret = pfr_input_new_twin(&twin, input, error);

	if (ret < 0)
		return ret;
	while (wants_more(findings)) {
		struct pfr_stored_record stored;

		ret = pfr_input_next(twin, &stored, NULL);
		if (ret == 0 && (ret = pfr_input_fill(twin, 0, NULL)) > 0)
			continue;
		if (ret <= 0)
			break;
		findings->scanned_size += stored.header.size;
		ret = examine(findings, events, &stored);
		if (ret < 0)
			break;
	}
	pfr_input_free(twin);
	if (pfr_shortage(ret))
		return PFR_FAIL(error, -ret, "cannot examine the recording: %s", strerror(-ret));
	return 0;
}

/*
 * Returns 1 if the kernel's mapping starts and ends where the running kernel does. The start tells
 * boots apart if addresses are random, and the end tells builds apart.
 */
static int is_running_kernel(const struct findings *findings, struct perfring_error *error)
{
	char *kallsyms;

	if (findings->kernel_symbol_address == 0 || findings->kernel_end == 0)
		return 0;

	const int ret = (int)PFR_MIN(pfr_kallsyms_read(&kallsyms), 0);

	if (pfr_shortage(ret))
		return PFR_FAIL(error, -ret, "cannot read kallsyms: %s", strerror(-ret));
	if (ret < 0)
		return 0;

	const bool starts_alike = pfr_kallsyms_find(kallsyms, findings->kernel_symbol) ==
				  findings->kernel_symbol_address;
	/* Versions of perf differ in which end they take. */
	const bool ends_alike = pfr_kallsyms_find(kallsyms, "_etext") == findings->kernel_end ||
				pfr_kallsyms_find(kallsyms, "_edata") == findings->kernel_end;

	free(kallsyms);
	return starts_alike && ends_alike;
}

/*
 * Takes an event's format from the running kernel. Only the scheduler's are certain to be the same:
 * the id of a probe, or of a module's tracepoint, may have gone to another since.
 */
static int load_tracepoint(struct pfr_catalog *catalog, const struct pfr_event *event,
			   struct perfring_error *error)
{
	struct perfring_tracepoint *tracepoint;
	int ret = perfring_tracepoint_new_from_attr(&tracepoint, event->view.attr, error);

	/* Reading tracefs takes privilege. */
	if (ret < 0)
		return pfr_shortage(ret);
	if (strcmp(perfring_tracepoint_format(tracepoint)->system, "sched") == 0)
		ret = pfr_catalog_add_tracepoint(catalog, tracepoint, error);
	perfring_tracepoint_free(tracepoint);
	return ret;
}

static bool lacks_format(const struct pfr_event *event)
{
	return event->view.attr->type == PERF_TYPE_TRACEPOINT && !event->view.tracepoint;
}

static int load_tracepoints(const struct pfr_recording *recording, struct perfring_error *error)
{
	size_t searches = 0;

	for (size_t i = 0; i < pfr_events_count(recording->events); i++) {
		const struct pfr_event *event = pfr_events_at(recording->events, i);

		if (!lacks_format(event))
			continue;
		if (searches++ == TRACEPOINT_LIMIT)
			break;

		const int ret = load_tracepoint(recording->catalog, event, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static int adopt_this_machine(const struct pfr_recording *recording,
			      const struct findings *findings, struct perfring_error *error)
{
	const int is_same_kernel = is_running_kernel(findings, error);
	struct utsname machine = { 0 };

	if (is_same_kernel < 0)
		return is_same_kernel;
	uname(&machine);
	if (!is_same_kernel)
		machine.release[0] = '\0';

	const int ret = pfr_header_set_machine(recording->header, &machine, error);

	if (ret < 0 || !is_same_kernel)
		return ret;
	return load_tracepoints(recording, error);
}

static void name_sched_switch(const struct pfr_events *events, const struct findings *findings)
{
	for (size_t i = 0; i < pfr_events_count(events); i++) {
		struct pfr_event *event = pfr_events_at(events, i);

		if (findings->is_sched_switch[i] && lacks_format(event))
			strcpy(event->layout.attr.name, "sched:sched_switch");
	}
}

static int salvage(const struct pfr_recording *recording, const struct pfr_intake *intake,
		   struct findings *findings, struct perfring_error *error)
{
	const struct pfr_input *input;

	for (size_t i = 0; i < pfr_events_count(recording->events); i++)
		if (pfr_events_at(recording->events, i)->view.attr->type == PERF_TYPE_TRACEPOINT)
			findings->unseen_tracepoints++;
	for (size_t i = 0; (input = pfr_intake_input(intake, i)); i++) {
		const int ret = pfr_input_can_seek(input)
					? scan(findings, recording->events, input, error)
					: 0;

		if (ret < 0)
			return ret;
	}
	if (findings->maps_our_file) {
		const int ret = adopt_this_machine(recording, findings, error);

		if (ret < 0)
			return ret;
	}
	name_sched_switch(recording->events, findings);
	return 0;
}

/* A cut among the features leaves those before it, and the host name is one of the first. */
static bool has_lost_features(const struct perfring_header *header)
{
	return header->incomplete && !header->pipe && !*header->origin->hostname &&
	       !*header->tool_version;
}

int pfr_salvage(const struct pfr_recording *recording, const struct pfr_intake *intake,
		struct perfring_error *error)
{
	if (!has_lost_features(pfr_header_view(recording->header)))
		return 0;

	struct findings *findings = calloc(1, sizeof(*findings));

	if (!findings)
		return PFR_NO_MEMORY(error);

	const int ret = salvage(recording, intake, findings, error);

	free(findings);
	return ret;
}
