// SPDX-License-Identifier: MIT
/*
 * Made the recordings in this folder, when it was linked with libperfring 1.0.0. They stand for
 * what users have kept, so they are never made again: a new format gets a folder of its own.
 *
 * Each holds the same invented run, laid out as `sleeptrace --save` does: a thread that sleeps for
 * 2 ms and then for 5 ms.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <perfring/perfring.h>

#define PID 100
#define MILLISECOND UINT64_C(1000000)
#define START (1000 * MILLISECOND)
#define TRACEPOINT_ID 300

enum event {
	SWITCHES,
	SCHED_SWITCH,
	NOTES,
	EVENT_COUNT,
};

static const char format_text[] =
	"name: sched_switch\n"
	"ID: 300\n"
	"format:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
	"\n"
	"\tfield:int prev_pid;\toffset:8;\tsize:4;\tsigned:1;\n"
	"\tfield:int prev_state;\toffset:12;\tsize:4;\tsigned:1;\n"
	"\tfield:int next_pid;\toffset:16;\tsize:4;\tsigned:1;\n"
	"\n"
	"print fmt: \"prev_pid=%d prev_state=%s\", REC->prev_pid, "
	"__print_flags(REC->prev_state, \"|\", { 1, \"S\" }, { 2, \"D\" })\n";

static struct perfring_error error;

static void check(int result)
{
	if (result < 0) {
		fprintf(stderr, "%s\n", error.message);
		exit(1);
	}
}

static void add_events(struct perfring_writer *writer)
{
	const struct perfring_tracepoint_source source = { "sched", format_text,
							   strlen(format_text), 8, false };
	static const char *const names[] = { "context-switch-records", "sched:sched_switch",
					     "notes" };
	struct perfring_tracepoint *tracepoint;

	check(perfring_tracepoint_new_from_source(&tracepoint, &source, &error));
	for (int i = 0; i < EVENT_COUNT; i++) {
		const uint64_t ids[] = { 10 + (uint64_t)i, 20 + (uint64_t)i };
		struct perfring_attr attr = {
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.sample_period = 1,
			.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
				       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD,
			.sample_id_all = 1,
			.use_clockid = 1,
			.clockid = CLOCK_MONOTONIC,
		};
		struct perfring_stream_event event = { &attr, NULL, ids, 2 };

		snprintf(attr.name, sizeof(attr.name), "%s", names[i]);
		if (i == SWITCHES) {
			attr.context_switch = attr.comm = attr.task = attr.mmap = attr.mmap2 = 1;
		} else if (i == SCHED_SWITCH) {
			attr.type = PERF_TYPE_TRACEPOINT;
			attr.config = TRACEPOINT_ID;
			attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
			attr.joins_group = true;
			event.tracepoint = tracepoint;
		} else {
			attr.config1 = UINT64_C(0x676e697266726570);
			attr.sample_type |=
				PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT;
		}
		check(perfring_writer_add(writer, &event, &error));
	}
	perfring_tracepoint_free(tracepoint);
}

static void add(struct perfring_writer *writer, uint64_t milliseconds,
		struct perfring_record record, const struct perfring_detail *detail)
{
	record.time = START + milliseconds * MILLISECOND;
	record.pid = record.tid = record.event == NOTES ? 0 : PID;
	record.cpu = 1;
	check(perfring_writer_encode(writer, &record, detail, &error));
}

static void add_sleep(struct perfring_writer *writer, uint64_t from, uint64_t to, int32_t state)
{
	const uint64_t callchain[] = { PERF_CONTEXT_USER, 0x401100 + from, 0x401200 };
	const int32_t raw[] = { TRACEPOINT_ID, PID, PID, state, 0 };
	const struct perfring_record sample = {
		.type = PERF_RECORD_SAMPLE,
		.misc = PERF_RECORD_MISC_USER,
		.event = SCHED_SWITCH,
		.sample = { .ip = callchain[1], .period = 1, .callchain = { callchain, 3 } },
	};
	const struct perfring_record out = {
		.type = PERF_RECORD_SWITCH,
		.misc = PERF_RECORD_MISC_SWITCH_OUT,
		.context_switch.out = true,
	};

	add(writer, from, sample, &(struct perfring_detail){ .raw = { raw, sizeof(raw) } });
	add(writer, from, out, NULL);
	add(writer, to, (struct perfring_record){ .type = PERF_RECORD_SWITCH }, NULL);
}

static void add_records(struct perfring_writer *writer)
{
	const struct perfring_record comm = {
		.type = PERF_RECORD_COMM,
		.misc = PERF_RECORD_MISC_COMM_EXEC,
		.comm = { .pid = PID, .tid = PID, .comm = "napper" },
	};
	const struct perfring_record mapping = {
		.type = PERF_RECORD_MMAP2,
		.misc = PERF_RECORD_MISC_USER,
		.mmap = { .pid = PID,
			  .tid = PID,
			  .addr = 0x401000,
			  .len = 0x1000,
			  .pgoff = 0x1000,
			  .prot = 5,
			  .filename = "/example/napper" },
	};
	const struct perfring_record tick = { .type = PERF_RECORD_SAMPLE, .event = NOTES };
	const struct perfring_record end = {
		.type = PERF_RECORD_EXIT,
		.task = { .pid = PID, .tid = PID, .time = START + 12 * MILLISECOND },
	};

	add(writer, 0, comm, NULL);
	add(writer, 1, mapping, NULL);
	add_sleep(writer, 2, 4, 1);
	add(writer, 5, tick, &(struct perfring_detail){ .addr = 1 });
	add_sleep(writer, 6, 11, 2);
	add(writer, 12, end, NULL);
}

static void make(const char *path, bool pipe, int compression, bool finished)
{
	static const struct perfring_origin_file program = {
		.path = "/example/napper",
		.build_id = { 20, "twenty bytes of hash" },
	};
	static const struct perfring_origin origin = {
		"x86_64", "example", "6.1.0", "00000000-1111-4222-8333-444444444444", &program, 1,
	};
	const struct perfring_header header = {
		.origin = &origin,
		.command_line = (const char *[]){ "sleeptrace", "--save", "out", "napper", NULL },
		.cpu_description = "Example CPU",
		.cpus_online = 2,
		.cpus_available = 4,
		.memory = 1U << 30,
		.clockid = CLOCK_MONOTONIC,
		.clock_time = START,
		.wall_time = UINT64_C(1700000000000000000),
	};
	const struct perfring_writer_options options = {
		.size = sizeof(options),
		.header = &header,
		.compression = compression,
		.pipe = pipe,
	};
	struct perfring_writer *writer;

	check(perfring_writer_new(&writer, path, &options, &error));
	add_events(writer);
	add_records(writer);
	check(finished ? perfring_writer_finish(writer, &error)
		       : perfring_writer_flush(writer, &error));
	perfring_writer_free(writer);
}

int main(void)
{
	make("file.data", false, 0, true);
	make("file-unfinished.data", false, 0, false);
	make("file-zstd.data", false, 1, true);
	make("pipe.data", true, 0, true);
	make("pipe-unfinished.data", true, 0, false);
	make("pipe-zstd.data", true, 1, true);
	return 0;
}
