// SPDX-License-Identifier: MIT
/* The BPF source's stacks, against those of the perf source with no budget. */
#include <inttypes.h>

#include "base/host.h"
#include "sleep/live.h"
#include "sleep/payload.h"
#include "tracer/shapes.h"
#include "tracer/subject.h"

/* One program has no frame pointers, and execs another that has. */
#define BLOCKS ((size_t)2 * SHAPE_COUNT * SHAPE_ROUNDS)

struct block {
	struct shape_notice notice;
	uint64_t asleep_at;
	char *frames; /* of its sleep, or NULL if there is none */
	/* Of the sample that began the sleep. A dump always has a new serial. */
	uint32_t serial;
	bool sample_is_cut;
};

static int notices[2], answers[2];

static void run_shapes(void)
{
	char *const argv[] = { strdup(test_built("tests/tracer/shapes")),
			       strdup(test_built("tests/stack/subject-first.so")),
			       strdup(test_built("tests/stack/subject-second.so")),
			       strdup(test_built("tests/tracer/shapes-fp")), NULL };

	/* Each CPU has slots of its own. */
	test_pin(0);
	dup2(answers[0], STDIN_FILENO);
	dup2(notices[1], STDOUT_FILENO);
	await_tracer();
	execv(argv[0], argv);
	_exit(1);
}

static void note_sample(struct block *block, const struct perfring_record *record)
{
	const struct perfring_stack *stack;
	struct perfring_detail detail;
	struct pfr_payload payload;

	if (record->type != PERF_RECORD_SAMPLE || record->tid != block->notice.tid ||
	    record->attr->config1 != PFR_PAYLOAD_MAGIC ||
	    record->attr->config2 != PFR_PAYLOAD_SWITCHES)
		return;
	perfring_record_detail(record, &detail);
	memcpy(&payload, detail.raw.data, sizeof(payload));
	ASSERT_QUIETLY(perfring_system_stack(found.system, record, &stack, NULL) == 0);
	block->serial = payload.serial;
	block->sample_is_cut = stack->cut;
}

/* The tracer works only when it is called, so it gets all the time that it needs. */
static void let_tracer_see(struct perfring_tracer *tracer, struct block *block)
{
	struct perfring_record record;
	char call[256];

	/* The kernel shows a thread's system call only once it is off its CPU. */
	while (pfr_read_text(call, sizeof(call), "/proc/%d/syscall", block->notice.tid) < 0 ||
	       call[0] == 'r' || strtol(call, NULL, 10) != SYS_read)
		nap(MS / 10);
	block->asleep_at = pfr_now();
	for (int quiet = 0; quiet < 2 || pfr_sleeps_has_sleepers(found.join);) {
		const int ret = perfring_tracer_next(tracer, &record, 1, NULL);

		ASSERT_QUIETLY(ret > 0 || ret == -EAGAIN);
		if (ret > 0)
			note_sample(block, &record);
		else
			quiet++;
	}
}

/* Lists the user frames by their places in their files, which are the same in every run. */
static char *describe(const struct perfring_stack *stack)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (uint32_t i = 0; stack && i < stack->depth; i++) {
		const struct perfring_symbol *symbol;

		if (perfring_frame_mode(stack->frames[i]) != PERFRING_MODE_USER)
			continue;
		ASSERT_QUIETLY(
			perfring_system_symbol(found.system, stack->frames[i], &symbol, NULL) == 0);
		if (symbol->path[0] == '[')
			fprintf(out, "%s ", symbol->path);
		else
			fprintf(out, "%s+%" PRIx64 " ", symbol->name,
				perfring_system_offset(found.system, stack->frames[i]));
	}
	fputs(stack && !stack->cut ? "(whole)" : "(cut)", out);
	fclose(out);
	return text;
}

static void trace_shapes(enum perfring_tracer_source source, struct block *blocks)
{
	const struct perfring_tracer_options options = {
		.source = source,
		.budget = source == PERFRING_SOURCE_PERF ? PERFRING_TRACER_EXACT : 0,
	};

	ck_assert(pipe(notices) == 0 && pipe(answers) == 0);

	struct perfring_tracer *tracer = begin_trace(start_subject(run_shapes), options, 0);

	close(notices[1]);
	for (struct block *block = blocks; block < blocks + BLOCKS; block++) {
		ASSERT_QUIETLY(read(notices[0], &block->notice, sizeof(block->notice)) > 0);
		let_tracer_see(tracer, block);
		ASSERT_QUIETLY(write(answers[1], "", 1) == 1);
	}
	finish_trace(tracer);
	for (struct block *block = blocks; block < blocks + BLOCKS; block++)
		PFR_FOR_EACH(sleep, &found.sleeps)
			if (sleep->tid == block->notice.tid &&
			    block->asleep_at - sleep->start < sleep->duration)
				block->frames = describe(sleep->stack);
}

/* Returns whether it is as it should be, and prints why not. */
static bool check_block(const struct block *block, const struct block *reference)
{
	const struct shape_notice *notice = &block->notice;
	const char *frames = block->frames;
	const char *wanted = reference->frames ? reference->frames : "(no sleep)";

	if (strcmp(frames, wanted) != 0 || !strstr(frames, "block+")) {
		fprintf(stderr, "%s, round %d:\n  bpf:  %.600s\n  perf: %.600s\n", notice->name,
			notice->round, frames, wanted);
		return false;
	}
	if (!strstr(frames, "(whole)") && strcmp(notice->name, "jit") != 0) {
		fprintf(stderr, "%s, round %d is cut: %.600s\n", notice->name, notice->round,
			frames);
		return false;
	}
	if (notice->is_plain && notice->round == SHAPE_ROUNDS - 1 &&
	    (block->sample_is_cut || block->serial == 0 ||
	     (block[-1].frames && block->serial != block[-1].serial))) {
		fprintf(stderr, "%s: the kernel's walk has not learnt it\n", notice->name);
		return false;
	}
	return true;
}

TEST(stacks_are_those_of_the_perf_source_at_first_sight_and_later)
{
	static struct block by_perf[BLOCKS], by_bpf[BLOCKS];
	size_t wrong = 0, missed = 0;

	test_need_bpf();
	need_tracepoints();
	trace_shapes(PERFRING_SOURCE_PERF, by_perf);
	trace_shapes(PERFRING_SOURCE_BPF, by_bpf);
	for (size_t i = 0; i < BLOCKS; i++) {
		if (!by_bpf[i].frames)
			missed++;
		else if (!check_block(&by_bpf[i], &by_perf[i]))
			wrong++;
	}
	ck_assert_uint_eq(wrong, 0);
	ck_assert_uint_le(missed, may_be_missed(BLOCKS));
}
