// SPDX-License-Identifier: MIT
/*
 * Draining and decoding one real kernel ring, which a CPU clock has filled with samples of this
 * program. Its tail is wound back for each pass, so that every contender reads the same bytes.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libperf-reader.h"
#include "ring/ring.h"

#define RING_SIZE ((size_t)512 << 10)
#define BYTES_A_RUN ((size_t)16 << 20)

static struct perf_buffer *libbpf_buffer;
static struct bench_result libbpf_result;
static struct perf_mmap *libperf_ring;
static struct perfring_ring *ring;
static struct perfring_layout *layout;
static uint64_t tail, head;

static enum bpf_perf_event_ret on_libbpf_record(void *context, int cpu,
						struct perf_event_header *header)
{
	(void)cpu;
	add_cast(context, header);
	return LIBBPF_PERF_EVENT_CONT;
}

/* libbpf reads only rings of its own, so all share one. Its event has no program, and is silent. */
static int open_ring(void)
{
	struct perf_event_attr silent = { .type = PERF_TYPE_SOFTWARE,
					  .size = sizeof(silent),
					  .config = PERF_COUNT_SW_BPF_OUTPUT };
	int zero = 0;
	const struct perf_buffer_raw_opts options = { sizeof(options), 1, &zero, &zero };
	const int map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, 4, 4, 1, NULL);

	libbpf_buffer = perf_buffer__new_raw(map, RING_SIZE / (size_t)getpagesize(), &silent,
					     on_libbpf_record, &libbpf_result, &options);
	if (!libbpf_buffer)
		bench_fail("libbpf cannot make a ring; run this as root");

	const int fd = perf_buffer__buffer_fd(libbpf_buffer, 0);

	libperf_ring = libperf_map(fd, RING_SIZE);
	bench_ok(perfring_ring_new(&ring, fd, NULL, &bench_error));
	return fd;
}

/* System calls give the samples callchains of many lengths. */
static void fill(int ring_fd, uint64_t fields, size_t bytes)
{
	const struct perf_event_attr raw = { .type = PERF_TYPE_SOFTWARE,
					     .size = sizeof(raw),
					     .config = PERF_COUNT_SW_CPU_CLOCK,
					     .sample_period = 20000,
					     .sample_type = fields };
	struct perfring_attr attr;
	char text[4096];

	tail = pfr_acquire(&ring->control->data_head);
	pfr_release(&ring->control->data_tail, tail);

	const int fd = bench_ok(syscall(SYS_perf_event_open, &raw, 0, 0, ring_fd,
					PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP));

	while (pfr_acquire(&ring->control->data_head) - tail < bytes) {
		const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);

		bench_ok(read(file, text, sizeof(text)));
		close(file);
	}
	close(fd);
	head = pfr_acquire(&ring->control->data_head);
	bench_ok(perfring_attr_from_raw(&attr, &raw, sizeof(raw), &bench_error));
	perfring_layout_free(layout);
	bench_ok(perfring_layout_new(&layout, &attr, NULL, &bench_error));
}

static struct bench_result pass_ours(struct bench_result result)
{
	return drain_ours(ring, result);
}

static struct bench_result pass_decode(struct bench_result result)
{
	return decode_ours(ring, layout, result);
}

static struct bench_result pass_libperf(struct bench_result result)
{
	return drain_libperf(libperf_ring, result);
}

static struct bench_result pass_libbpf(struct bench_result result)
{
	libbpf_result = result;
	perf_buffer__consume_buffer(libbpf_buffer, 0);
	return libbpf_result;
}

/* No check at all, and one release for the whole batch. */
static PFR_ALWAYS_INLINE struct bench_result bare_loop(struct bench_result result, bool prefetch)
{
	const uint64_t end = pfr_acquire(&ring->control->data_head);
	uint64_t position = ring->control->data_tail;

	while (position != end) {
		const unsigned char *next = pfr_area_at(&ring->data, position), *start = next;
		const size_t straight =
			PFR_MIN(pfr_area_straight(&ring->data, position), end - position);
		const unsigned char *limit = next + straight;
		const struct perf_event_header *header = (const void *)next;

		while (next < limit && (header = (const void *)next)->size <= limit - next) {
			if (prefetch)
				__builtin_prefetch(next + 1024);
			add_cast(&result, header);
			next += header->size;
		}
		position += (size_t)(next - start);
		if (next != limit) {
			pfr_area_copy(ring->copy, &ring->data, position, header->size);
			add_cast(&result, ring->copy);
			position += header->size;
		}
	}
	pfr_release(&ring->control->data_tail, position);
	return result;
}

static struct bench_result pass_bare(struct bench_result result)
{
	return bare_loop(result, true);
}

static struct bench_result pass_cast(struct bench_result result)
{
	return bare_loop(result, false);
}

struct reader {
	struct bench_result (*pass)(struct bench_result result);
};

static struct bench_result run(void *context)
{
	const struct reader *reader = context;
	struct bench_result result = { 0 };

	for (size_t done = 0; done < BYTES_A_RUN; done += head - tail) {
		ring->control->data_tail = ring->published = tail;
		libperf_rewind(libperf_ring, tail);
		result = reader->pass(result);
	}
	return result;
}

#define READER(pass)                                                                               \
	&(struct reader)                                                                           \
	{                                                                                          \
		pass                                                                               \
	}

static void race(int ring_fd, uint64_t fields, size_t bytes)
{
	char what[100], title[200];

	fill(ring_fd, fields, bytes);
	ring->published = tail;
	snprintf(what, sizeof(what), "%.0f-byte samples in batches of %zu KiB, %s library",
		 (double)(head - tail) / (double)pass_ours((struct bench_result){ 0 }).items,
		 bytes >> 10, bench_linkage());
	snprintf(title, sizeof(title), "Drain: %s", what);
	bench_run(&(struct bench_race){
		title, "sample", 101,
		.contenders = {
			{ "perfring_ring_next", BENCH_OURS, run, READER(pass_ours) },
			{ "libperf", BENCH_PEER, run, READER(pass_libperf) },
			{ "libbpf", BENCH_PEER, run, READER(pass_libbpf) },
			{ "bare loop with prefetch", BENCH_LIMIT, run, READER(pass_bare),
			  "checks nothing" },
		} });
	snprintf(title, sizeof(title), "Drain and checked decode: %s", what);
	bench_run(&(struct bench_race){
		title, "sample", 101,
		.contenders = {
			{ "perfring_record_decode", BENCH_OURS, run, READER(pass_decode) },
			{ "cast to a fixed struct", BENCH_LIMIT, run, READER(pass_cast),
			  "checks nothing, and knows the layout" },
		} });
}

int main(void)
{
	bench_pin(0);

	const int ring_fd = open_ring();

	race(ring_fd, SMALL_SAMPLE, 500 << 10);
	race(ring_fd, SMALL_SAMPLE, 4 << 10);
	race(ring_fd, SMALL_SAMPLE | PERF_SAMPLE_CALLCHAIN, 500 << 10);
	return 0;
}
