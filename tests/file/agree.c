// SPDX-License-Identifier: MIT
#include "file/agree.h"

#include <stdlib.h>

#include "base/table.h"
#include "file/reading.h"

struct summary {
	uint64_t samples;
	uint64_t sum;
};

/* Each value is hashed with its sample's time and its place in the sample. */
struct adder {
	struct summary summary;
	uint64_t key;
};

static void add(struct adder *adder, uint64_t value)
{
	adder->key = pfr_hash(&value, sizeof(value), adder->key);
	adder->summary.sum += adder->key;
}

static void add_sample(struct adder *adder, const uint64_t fields[static 7])
{
	adder->summary.samples++;
	adder->key = 0;
	for (size_t i = 0; i < 7; i++)
		add(adder, fields[i]);
}

struct shown {
	bool cpu, period;
};

static struct summary ours(const char *path, struct shown *shown)
{
	struct perfring_record record;
	struct perfring_detail detail;
	struct perfring_file *file;
	struct adder adder = { 0 };

	ASSERT_OK(perfring_file_new(&file, path, NULL, &test_error));

	struct perfring_stream *stream = perfring_file_stream(file);

	*shown = (struct shown){ true, true };
	for (size_t i = 0; i < perfring_stream_event_count(stream); i++) {
		const struct perfring_attr *attr = perfring_stream_event_at(stream, i)->attr;

		shown->cpu &= !!(attr->sample_type & PERF_SAMPLE_CPU);
		shown->period &= attr->sample_type & PERF_SAMPLE_PERIOD || !attr->freq;
	}
	while (perfring_stream_next(stream, &record, -1, NULL) > 0) {
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		perfring_record_detail(&record, &detail);
		add_sample(&adder,
			   (uint64_t[]){ record.time, shown->cpu ? (uint32_t)record.cpu : 0,
					 (uint32_t)record.pid, (uint32_t)record.tid,
					 record.sample.ip, shown->period ? record.sample.period : 0,
					 detail.addr });
		if (record.attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
			continue;
		for (size_t i = 0; i < record.sample.callchain.count; i++)
			add(&adder, record.sample.callchain.entries[i]);
		for (size_t i = 0; i < detail.branches.count; i++) {
			add(&adder, detail.branches.entries[i].from);
			add(&adder, detail.branches.entries[i].to);
		}
	}
	perfring_file_free(file);
	return adder.summary;
}

static uint64_t number_after(const char *line, const char *words, int base)
{
	const char *at = strstr(line, words);

	return at ? strtoull(at + strlen(words), NULL, base) : 0;
}

/* "[CPU] TIME OFFSET [SIZE]: PERF_RECORD_SAMPLE(IP, MISC): PID/TID: IP period: N addr: ADDR" */
static void parse_sample(struct adder *adder, const char *line, struct shown shown)
{
	char *rest;
	const uint64_t first = strtoull(line, &rest, 10), second = strtoull(rest, NULL, 10);
	const char *task = strstr(line, "): ");

	add_sample(adder, (uint64_t[]){ second ? second : first, shown.cpu ? first : 0,
					(uint32_t)number_after(task, " ", 10),
					(uint32_t)number_after(task, "/", 10),
					number_after(task + 3, ": ", 16),
					shown.period ? number_after(line, "period: ", 10) : 0,
					number_after(line, "addr: ", 16) });
}

bool agrees_with_perf(const char *path)
{
	struct shown shown;
	const struct summary expected = ours(path, &shown);
	struct adder adder = { 0 };
	bool in_list = false;
	char *output;

	test_shell(&output,
		   "LC_ALL=C; { perf script -f -D --no-itrace -F event -i %s 2>/dev/null || echo "
		   "failed; } "
		   "| grep -a -e 'PERF_RECORD_SAMPLE(' -e '^\\.\\.\\.' -e '^failed'",
		   path);

	const bool failed = strstr(output, "failed\n");
	const bool call_stack = strstr(output, "LBR call chain");

	for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
		if (strstr(line, "PERF_RECORD_SAMPLE(")) {
			parse_sample(&adder, line, shown);
		} else if (strncmp(line, "... ", 4) == 0) {
			in_list = !call_stack &&
				  (strstr(line, "FP chain") || strstr(line, "branch stack"));
		} else if (in_list && strncmp(line, "..... ", 6) == 0) {
			add(&adder, number_after(line, ": ", 16));
			if (strstr(line, "-> "))
				add(&adder, number_after(line, "-> ", 16));
		}
	}
	free(output);
	if (failed || adder.summary.samples == 0)
		return false;
	ck_assert_msg(adder.summary.samples == expected.samples,
		      "perf finds %d samples in %s, not %d", (int)adder.summary.samples, path,
		      (int)expected.samples);
	ck_assert_msg(adder.summary.sum == expected.sum, "perf reads other fields in %s", path);
	return true;
}
