// SPDX-License-Identifier: MIT
/* What time order costs: samples dealt at random to the rings, read with and without it. */
#include <stdio.h>
#include <stdlib.h>

#include <perfring/capture.h>

#include "readers.h"

#define MOST_RINGS 256
#define SAMPLES_A_RING 4096U

struct deck {
	size_t count;
	struct perfring_producer *producers[MOST_RINGS];
	struct perfring_ring *rings[MOST_RINGS];
	struct perfring_capture *capture;
	struct perfring_layout *layout;
};

static uint64_t round_start;

static void start_round(void *context)
{
	(void)context;
	round_start += 1U << 24;
}

static void deal(void *context)
{
	const struct deck *deck = context;
	uint64_t state = round_start;

	for (uint64_t i = 0; i < deck->count * SAMPLES_A_RING; i++) {
		state = state * 6364136223846793005U + 1442695040888963407U;

		struct perfring_producer *producer = deck->producers[(state >> 33) % deck->count];
		uint64_t *words = (void *)perfring_producer_reserve(producer, 56);

		/* A capture's layout: id, ip, tid, time, CPU and period. */
		*(struct perf_event_header *)words =
			(struct perf_event_header){ PERF_RECORD_SAMPLE, 0, 56 };
		words[1] = words[5] = words[6] = 0;
		words[2] = words[3] = state;
		words[4] = round_start + i;
		perfring_producer_commit(producer);
	}
}

static struct bench_result run_ordered(void *context)
{
	const struct deck *deck = context;
	struct perfring_stream *stream = perfring_capture_stream(deck->capture);
	struct bench_result result = { 0 };
	struct perfring_record record;

	while (result.items < deck->count * SAMPLES_A_RING &&
	       perfring_stream_next(stream, &record, 0, &bench_error) > 0)
		add_decoded(&result, &record);
	while (perfring_stream_next(stream, &record, 0, &bench_error) > 0)
		bench_fail("a record too many");
	if (perfring_stream_stats(stream)->late > 0)
		bench_fail("a record out of order");
	return result;
}

static struct bench_result run_unordered(void *context)
{
	const struct deck *deck = context;
	struct bench_result result = { 0 };

	for (size_t i = 0; i < deck->count; i++)
		result = decode_ours(deck->rings[i], deck->layout, result);
	return result;
}

static void open_deck(struct deck *deck, size_t count, bool ordered)
{
	const struct perfring_capture_event_options emitted = { sizeof(emitted), .emitted = true };
	const struct perfring_attr *attr = &(struct perfring_attr){ .sample_type = SMALL_SAMPLE };

	deck->count = count;
	bench_ok(perfring_capture_new(&deck->capture, NULL, &bench_error));
	bench_ok(perfring_capture_add(deck->capture, attr, NULL, &bench_error));
	bench_ok(perfring_capture_configure(deck->capture, 0, &emitted, &bench_error));
	attr = perfring_stream_event_at(perfring_capture_stream(deck->capture), 0)->attr;
	bench_ok(perfring_layout_new(&deck->layout, attr, NULL, &bench_error));
	for (size_t i = 0; i < count; i++) {
		bench_ok(perfring_producer_new(&deck->producers[i], attr, NULL, &bench_error));

		const int fd = perfring_producer_fd(deck->producers[i]);

		bench_ok(ordered ? perfring_capture_attach_ring(deck->capture, 0, fd, -1,
								&bench_error)
				 : perfring_ring_new(&deck->rings[i], fd, NULL, &bench_error));
	}
	/* Once round each ring, so that no run pays for page faults. */
	for (int lap = 0; lap < 3; lap++) {
		start_round(NULL);
		deal(deck);
		(ordered ? run_ordered : run_unordered)(deck);
	}
}

static void race(size_t rings, size_t rounds)
{
	struct deck *decks = calloc(2, sizeof(*decks));
	char title[100];

	if (!decks)
		bench_fail("out of memory");
	open_deck(&decks[0], rings, true);
	open_deck(&decks[1], rings, false);
	snprintf(title, sizeof(title), "Time order over %zu rings, %s library", rings,
		 bench_linkage());
	bench_run(&(struct bench_race){
		title,
		"sample",
		rounds,
		NULL,
		start_round,
		deal,
		{
			{ "perfring_stream_next", BENCH_OURS, run_ordered, &decks[0] },
			{ "unordered drain and decode", BENCH_LIMIT, run_unordered, &decks[1] },
		} });
	free(decks);
}

int main(void)
{
	bench_pin(0);
	race(2, 501);
	race(MOST_RINGS, 21);
	return 0;
}
