// SPDX-License-Identifier: MIT
/*
 * The ring's readers, plain and ordered, against a producer that writes anything. An input is a
 * tail, three steps of the head, and the ring's contents from the tail on.
 */
#include <errno.h>
#include <string.h>

#include <perfring/capture.h>

#include "fuzz/fuzz.h"
#include "ring/ring.h"

struct script {
	uint64_t tail;
	uint64_t steps[3];
};

static const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_CALLCHAIN,
					   .defer_callchain = 1 };
static struct perfring_producer *producer;
/* The test's own way into the producer's memory. */
static struct perfring_ring *memory;

static void lay_out(const struct script *script, const uint8_t *contents, size_t size)
{
	memset(memory->data.bytes, 0, memory->data.size);
	for (size_t i = 0; i < size; i++)
		*pfr_area_at(&memory->data, script->tail + i) = contents[i];
	memory->control->data_head = memory->control->data_tail = script->tail;
	memory->control->aux_tail = script->tail;
}

static void read_plainly(const struct script *script)
{
	static unsigned char copy[PERFRING_RECORD_SIZE_MAX];
	const struct perf_event_header *header;
	struct perfring_ring *ring;

	FUZZ_ASSERT(perfring_ring_new(&ring, perfring_producer_fd(producer), NULL, NULL) == 0);
	for (size_t i = 0; i < PFR_COUNT(script->steps); i++) {
		memory->control->aux_head = memory->control->data_head += script->steps[i];

		const uint64_t tail = memory->control->data_tail;
		struct perfring_cursor cursor = perfring_ring_begin(ring);
		uint64_t read = 0;

		for (; (header = perfring_ring_next(ring, &cursor)); read += header->size)
			memcpy(copy, header, header->size);
		if (perfring_ring_end(ring, cursor, NULL) == 0)
			FUZZ_ASSERT(tail + read == memory->control->data_head);
		FUZZ_ASSERT(read <= memory->data.size && tail + read == memory->control->data_tail);
		FUZZ_ASSERT(perfring_ring_read_aux(ring, copy, sizeof(copy), NULL) <=
			    (ssize_t)memory->aux.size);
	}
	perfring_ring_free(ring);
}

static void read_in_order(const struct script *script)
{
	const struct perfring_capture_event_options emitted = { sizeof(emitted), .emitted = true };
	struct perfring_capture *capture;
	struct perfring_record record;

	FUZZ_ASSERT(perfring_capture_new(&capture, NULL, NULL) == 0);
	FUZZ_ASSERT(perfring_capture_add(capture, &attr, NULL, NULL) == 0);
	FUZZ_ASSERT(perfring_capture_configure(capture, 0, &emitted, NULL) == 0);
	FUZZ_ASSERT(perfring_capture_attach_ring(capture, 0, perfring_producer_fd(producer), -1,
						 NULL) == 0);
	for (size_t i = 0; i < PFR_COUNT(script->steps); i++) {
		int ret = 1;

		memory->control->data_head += script->steps[i];
		if (i == PFR_COUNT(script->steps) - 1)
			perfring_stream_stop(perfring_capture_stream(capture));
		for (int errors = 0; ret != 0 && ret != -EAGAIN && errors < 8; errors += ret < 0)
			ret = perfring_stream_next(perfring_capture_stream(capture), &record, 0,
						   NULL);
	}
	perfring_capture_free(capture);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct perfring_producer_options options = { sizeof(options), 1, 1 };
	struct script script;

	if (!producer) {
		FUZZ_ASSERT(perfring_producer_new(&producer, &attr, &options, NULL) == 0);
		FUZZ_ASSERT(perfring_ring_new(&memory, perfring_producer_fd(producer), NULL,
					      NULL) == 0);
	}
	if (size < sizeof(script))
		return 0;
	memcpy(&script, data, sizeof(script));
	lay_out(&script, data + sizeof(script), size - sizeof(script));
	read_plainly(&script);
	lay_out(&script, data + sizeof(script), size - sizeof(script));
	read_in_order(&script);
	return 0;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	static const uint64_t chain[] = { 1, PERFRING_CONTEXT_USER_DEFERRED, 5 };
	struct perfring_attr full = attr;
	struct {
		struct script script;
		uint64_t contents[448];
	} input = { { 4000 } };
	size_t used = 0;

	full.sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	full.sample_id_all = 1;
	for (size_t i = 0; i < 36; i++) {
		struct perfring_record record = { PERF_RECORD_SAMPLE, .attr = &full,
						  .time = i * 7 % 11 +
							  ((uint64_t)(i / 6 % 2) << 62),
						  .sample.callchain = { chain, 3 } };

		if (i % 4 == 3) {
			record.type = PERFRING_RECORD_CALLCHAIN_DEFERRED;
			record.deferred = (struct perfring_deferred){ 5, { chain, 1 } };
		}

		const size_t size = (size_t)perfring_record_encode(
			&record, NULL, input.contents + used / 8, 96, NULL);

		used += size;
		input.script.steps[i / 12] += size;
		add(&input, sizeof(input.script) + used);
	}
}
