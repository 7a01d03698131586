// SPDX-License-Identifier: MIT
/* Reading a tracepoint's fields, once they have been looked up. */
#include <event-parse.h>
#include <stdio.h>
#include <string.h>

#include <perfring/tracepoint.h>

#include "harness.h"

#define HITS 256
#define PASSES 2000

static const char *const names[] = { "prev_pid", "prev_state", "next_pid" };
static const struct perfring_field *ours[PFR_COUNT(names)];
static struct tep_format_field *theirs[PFR_COUNT(names)];
static unsigned char hits[HITS][128];

static struct bench_result read_ours(void *unused __attribute__((unused)))
{
	uint64_t sum = 0;
	int64_t number;

	for (size_t i = 0; i < PASSES * HITS; i++)
		for (size_t j = 0; j < PFR_COUNT(names); j++)
			if (perfring_field_number(
				    ours[j],
				    (struct perfring_bytes){ hits[i % HITS], sizeof(hits[0]) },
				    &number))
				sum += (uint64_t)number;
	return (struct bench_result){ PASSES * HITS * PFR_COUNT(names), sum, 0 };
}

static struct bench_result read_theirs(void *unused __attribute__((unused)))
{
	unsigned long long number;
	uint64_t sum = 0;

	for (size_t i = 0; i < PASSES * HITS; i++)
		for (size_t j = 0; j < PFR_COUNT(names); j++)
			if (tep_read_number_field(theirs[j], hits[i % HITS], &number) == 0)
				sum += number;
	return (struct bench_result){ PASSES * HITS * PFR_COUNT(names), sum, 0 };
}

int main(void)
{
	struct perfring_tracepoint *tracepoint;
	struct tep_handle *handle = tep_alloc();
	struct tep_event *event;
	char title[80];

	bench_ok(perfring_tracepoint_new(&tracepoint, "sched:sched_switch", &bench_error));

	const struct perfring_tracepoint_source *format = perfring_tracepoint_format(tracepoint);

	if (tep_parse_format(handle, &event, format->text, format->length, format->system) != 0)
		bench_fail("libtraceevent cannot parse sched_switch");
	for (size_t j = 0; j < PFR_COUNT(names); j++) {
		bench_ok(perfring_tracepoint_field(tracepoint, names[j], &ours[j], &bench_error));
		theirs[j] = tep_find_field(event, names[j]);
	}
	for (size_t i = 0; i < sizeof(hits); i++)
		hits[i / sizeof(hits[0])][i % sizeof(hits[0])] = (unsigned char)(i % 127);
	snprintf(title, sizeof(title), "Read fields of sched_switch (%s)", bench_linkage());
	bench_run(&(struct bench_race){
		.title = title,
		.item = "field",
		.rounds = 15,
		.contenders = { { "perfring_field_number", BENCH_OURS, read_ours },
				{ "libtraceevent", BENCH_PEER, read_theirs, NULL,
				  "checks no bounds" } },
	});
	tep_free(handle);
	perfring_tracepoint_free(tracepoint);
	return 0;
}
