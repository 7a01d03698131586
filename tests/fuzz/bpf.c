// SPDX-License-Identifier: MIT
/*
 * What the kernel's half of the BPF source sends, on its way through the slots, the check of the
 * rules and the records to the join. An input is what a ring holds. A record whose type is MMAP
 * changes its process's mappings instead.
 */
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <perfring/sleep.h>

#include "fuzz/fuzz.h"
#include "stream/source.h"
#include "tracer/bpf/records.h"

#define FILE_CODE UINT64_C(0x7f0000000000)
#define JIT_CODE UINT64_C(0x7e0000000000)
#define STACK UINT64_C(0x7ffc00000000)
#define KERNEL UINT64_C(0xffffffff81000000)
#define PID 1

static struct pfr_bpf_rules rules;
static struct perfring_stream *stream;
static struct perfring_system *system_;
static struct perfring_sleeps *sleeps;
static struct pfr_bpf_stacks *stacks;
static struct pfr_bpf_records *records;
static size_t whole_sleeps;

static int on_sleep(const struct perfring_sleep *sleep, void *unused)
{
	(void)unused;
	FUZZ_ASSERT(sleep->waker.cpu_wait <= sleep->duration);
	FUZZ_ASSERT(!sleep->waker.name || strlen(sleep->waker.name) <= 16);
	whole_sleeps += sleep->stack && sleep->waker.kind != PERFRING_WAKER_UNOBSERVED;
	return 0;
}

static size_t add_event(enum pfr_payload_event kind)
{
	struct perfring_attr attr;

	pfr_bpf_records_attr(&attr, kind);
	attr.sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr.sample_id_all = 1;

	const int index = pfr_events_add(pfr_stream_events(stream), &attr, NULL, NULL);

	FUZZ_ASSERT(index >= 0);
	FUZZ_ASSERT(pfr_events_add_id(pfr_stream_events(stream), (size_t)index, kind, NULL) == 0);
	return (size_t)index;
}

/* This machine's files, and another kernel: reading our own one's symbols would take most of a run.
 */
static void update_system(struct perfring_record record)
{
	static struct utsname host;
	static const struct perfring_origin origin = { host.machine, host.nodename, "", "" };

	FUZZ_ASSERT(uname(&host) == 0);
	record.origin = &origin;
	FUZZ_ASSERT(perfring_system_update(system_, &record, NULL) == 0);
}

static void map(uint64_t address, const char *path)
{
	struct perfring_record record = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER };
	struct stat status = { 0 };

	stat(path, &status);
	record.mmap = (struct perfring_mmap){ PID,
					      PID,
					      address,
					      1 << 16,
					      0,
					      major(status.st_dev),
					      minor(status.st_dev),
					      status.st_ino,
					      .filename = path };
	update_system(record);
}

/* Names that mean something to the source or to the join. */
static void name_kernel_functions(void)
{
	static const char *const names[] = { "bpf_prog",	"hrtimer_wakeup",
					     "process_backlog", "__local_bh_enable_ip",
					     "irq_exit",	"zap_other_threads" };

	for (size_t i = 0; i < PFR_COUNT(names); i++)
		update_system((struct perfring_record){
			PERF_RECORD_KSYMBOL, .ksymbol = { KERNEL + 8 * i, 8, .name = names[i] } });
}

/* A small library with unwind tables, which is built beside this program. */
static const char *specimen(void)
{
	static char path[PATH_MAX + 32];
	char self[PATH_MAX] = "";

	if (!path[0] && readlink("/proc/self/exe", self, sizeof(self) - 1) > 0)
		snprintf(path, sizeof(path), "%s/unwind-specimen.elf", dirname(self));
	return path;
}

static void open_all(void)
{
	const struct perfring_sleeps_options options = { .size = sizeof(options),
							 .on_sleep = on_sleep,
							 .preemptions = true };

	memset(&rules, 0, sizeof(rules));
	FUZZ_ASSERT(pfr_stream_new(&stream, &(struct pfr_stream_setup){ 0 }, NULL) == 0);

	const size_t switches = add_event(PFR_PAYLOAD_SWITCHES);
	const size_t wake_ups = add_event(PFR_PAYLOAD_WAKE_UPS);

	FUZZ_ASSERT(perfring_system_new(&system_, NULL, NULL) == 0);
	FUZZ_ASSERT(perfring_sleeps_new(&sleeps, system_, &options, NULL) == 0);
	FUZZ_ASSERT(pfr_bpf_stacks_new(&stacks, system_, &rules, NULL) == 0);
	FUZZ_ASSERT(pfr_bpf_records_new(&records, stream, switches, wake_ups, NULL) == 0);
	name_kernel_functions();
	map(FILE_CODE, specimen());
	map(JIT_CODE, "//anon");
}

static void close_all(void)
{
	FUZZ_ASSERT(perfring_sleeps_finish(sleeps, NULL) == 0);
	pfr_bpf_records_free(records);
	pfr_bpf_stacks_free(stacks);
	perfring_sleeps_free(sleeps);
	perfring_system_free(system_);
	pfr_stream_free(stream);
}

/* A recording holds the bytes, so they must say what the join is told. */
static void check_bytes(const struct perfring_record *record)
{
	const struct perfring_layout *layout =
		&pfr_events_at(pfr_stream_events(stream), record->event)->layout;
	struct perfring_record again;

	FUZZ_ASSERT(perfring_record_decode(&again, layout, record->header, NULL) == 0);
	FUZZ_ASSERT(again.pid == record->pid && again.tid == record->tid &&
		    again.time == record->time && again.cpu == record->cpu);
}

static void take(const struct pfr_bpf_record *sent)
{
	struct perfring_record record = { .type = PERF_RECORD_SAMPLE,
					  .pid = sent->pid,
					  .tid = sent->tid,
					  .time = sent->time,
					  .cpu = (int32_t)(sent->cpu % 4) };
	const struct pfr_bpf_stack *stack = NULL;
	struct pfr_bpf_view view;

	if (pfr_bpf_message_decode(&view, (const void *)sent, NULL) < 0 ||
	    view.message->kind == PFR_BPF_FILLER)
		return;
	if (view.message->flags & PFR_BPF_HAS_STACK)
		FUZZ_ASSERT(pfr_bpf_stacks_take(stacks, &record, &view, &stack, NULL) == 0);
	FUZZ_ASSERT(pfr_bpf_records_make(records, &record, view.message, stack, NULL) == 0);
	check_bytes(&record);
	FUZZ_ASSERT(perfring_sleeps_update(sleeps, stream, &record, NULL) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_event_header header;

	open_all();
	for (; size >= sizeof(header); data += header.size, size -= header.size) {
		memcpy(&header, data, sizeof(header));
		if (header.size < sizeof(header) || header.size > size)
			break;
		if (header.type == PERF_RECORD_MMAP) {
			map(header.misc & 1 ? FILE_CODE : JIT_CODE,
			    header.misc & 2 ? specimen() : "/missing");
			continue;
		}

		/* Of the exact size, so that a sanitizer sees a read past its end. */
		struct pfr_bpf_record *sent = malloc(header.size);

		FUZZ_ASSERT(sent);
		memcpy(sent, data, header.size);
		if (header.size >= sizeof(*sent))
			take(sent);
		else
			FUZZ_ASSERT(pfr_bpf_message_decode(&(struct pfr_bpf_view){ 0 },
							   (void *)sent, NULL) < 0);
		free(sent);
	}
	close_all();
	return 0;
}

struct full_record {
	struct pfr_bpf_record record;
	struct pfr_bpf_body body;
	uint64_t kernel_frames[2];
	struct pfr_bpf_step steps[3];
	uint64_t registers[PFR_BPF_REGISTERS];
	uint64_t dump[8];
};

static struct pfr_bpf_record bare(uint64_t time, enum pfr_bpf_kind kind, uint16_t flags,
				  int32_t tid)
{
	return (struct pfr_bpf_record){
		.type = PERF_RECORD_SAMPLE,
		.size = sizeof(struct pfr_bpf_record),
		.pid = PID,
		.tid = tid,
		.time = time,
		.message = { (uint16_t)kind, flags, PID, 3 - tid, .state = 1, .slot = kind },
	};
}

static struct full_record full(struct pfr_bpf_record record, uint64_t leaf, enum pfr_bpf_end end)
{
	const union pfr_bpf_rule chain = { .cfa_and_kind = 16 | PFR_BPF_RULE_CHAIN,
					   .pc = -1,
					   .fp = -2 };
	struct full_record made = {
		record,
		{ "name", .kernel_depth = 2, .user_depth = 3, .dump_size = sizeof(made.dump),
		  .end = (uint16_t)end },
		{ KERNEL + 8, KERNEL + 16 },
		{ { leaf, chain }, { JIT_CODE + 16, chain }, { FILE_CODE + 0x300 } },
		.dump = { STACK + 16, JIT_CODE + 17, STACK + 32, FILE_CODE + 0x301 },
	};

	made.record.size = sizeof(made);
	made.record.message.flags |= PFR_BPF_HAS_STACK | PFR_BPF_HAS_BODY;
	/* The frame pointer, the stack pointer and the instruction, on x86-64 and on arm64. */
	made.registers[4] = made.registers[19] = made.registers[29] = made.registers[31] = STACK;
	made.registers[16] = made.registers[32] = leaf;
	return made;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	const uint16_t fills = PFR_BPF_FROM_TARGET | PFR_BPF_FILLS_SLOT;
	const uint16_t refers = PFR_BPF_FROM_TARGET | PFR_BPF_HAS_STACK;
	const uint16_t dumps = PFR_BPF_FROM_TARGET | PFR_BPF_HAS_DUMP;

	for (unsigned int i = 0; i < 2 * (PFR_BPF_END_UNUSUAL + 1); i++) {
		const enum pfr_bpf_end end = (enum pfr_bpf_end)(i / 2);
		const uint64_t leaf = i % 2 ? FILE_CODE + UINT64_C(0x40) * i : JIT_CODE + 8;
		const struct {
			struct full_record with_bodies[3];
			struct perf_event_header remap;
			struct pfr_bpf_record without[5];
		} input = {
			{
				full(bare(100, PFR_BPF_SWITCH, dumps, 1), leaf, end),
				full(bare(200, PFR_BPF_WAKE_UP, i % 3 ? fills : PFR_BPF_FILLS_SLOT,
					  2),
				     leaf, end),
				full(bare(300, PFR_BPF_SWITCH, fills, 2), leaf, end),
			},
			{ PERF_RECORD_MMAP, (uint16_t)i, sizeof(input.remap) },
			{
				bare(400, PFR_BPF_WAKE_UP, refers | PFR_BPF_ON_IRQ_STACK, 1),
				bare(500, PFR_BPF_SWITCH, refers, 1),
				bare(600, PFR_BPF_FILLER, 0, 0),
				bare(700, PFR_BPF_SWITCH, PFR_BPF_FROM_TARGET | PFR_BPF_NO_ROOM, 2),
				bare(800, PFR_BPF_SWITCH, 0, 1),
			},
		};

		whole_sleeps = 0;
		add(&input, sizeof(input));
		FUZZ_ASSERT(whole_sleeps > 0);
	}
}
