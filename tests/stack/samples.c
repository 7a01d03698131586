// SPDX-License-Identifier: MIT
/* Samples as only some hardware gives them, made up over the code of a real program. */
#include <stdio.h>

#include "stack/rig.h"

#define PID 5000000
#define KERNEL_CODE 0xffffffff81000010

static uint64_t start_of(const char *program, const char *function)
{
	return RIG_BASE + rig_offset(program, function);
}

#ifdef __x86_64__
/* The address after the first direct call of `callee` in `caller`, as objdump finds it. */
static uint64_t after_call(const char *caller, const char *callee)
{
	char *text;

	test_need_host();
	test_need_program("objdump");
	test_shell(&text, "objdump --disassemble=%s '%s' | awk '/call.*<%s>/ { print $1; exit }'",
		   caller, rig_subject(""), callee);

	const uint64_t call = strtoull(text, NULL, 16);

	free(text);
	ck_assert_uint_ne(call, 0);
	return RIG_BASE + call + 5;
}

static struct perfring_system *system_with_subject(void)
{
	struct perfring_system *system = rig_system(NULL);

	rig_feed(system, rig_map(PID, rig_subject("")));
	return system;
}

static const struct perfring_stack *from_branches(struct perfring_system *system, uint16_t misc,
						  struct perfring_callchain chain,
						  const struct perfring_branch *calls, size_t count)
{
	const struct perfring_attr attr = {
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN |
			       PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK,
	};
	const struct perfring_detail detail = { .branches = { calls, count } };
	const struct perfring_record record = { PERF_RECORD_SAMPLE, misc, .attr = &attr, .pid = PID,
						.sample = { chain.entries[1], 1, chain } };

	return rig_sample(system, record, &detail);
}

TEST(the_callers_come_from_a_branch_stack_of_calls)
{
	struct perfring_system *system = system_with_subject();
	const char *subject = rig_subject("");
	const uint64_t inner = start_of(subject, "inner"), middle = start_of(subject, "middle");
	const uint64_t entries[] = { PERF_CONTEXT_KERNEL, KERNEL_CODE, PERF_CONTEXT_USER,
				     inner + 1 };
	struct perfring_branch calls[32] = { { middle + 1, inner },
					     { start_of(subject, "outer") + 1, middle } };
	const struct perfring_callchain user = { entries + 2, 2 }, both = { entries, 4 };
	const struct perfring_callchain kernel = { entries, 2 };
	const struct perfring_stack *stack;

	stack = from_branches(system, PERF_RECORD_MISC_USER, user, calls, 2);
	ck_assert_str_eq(rig_text(system, stack), ";outer;middle;inner;");
	ck_assert_int_eq(stack->stop, PERFRING_STOP_CALLCHAIN);
	for (int i = 0; i < 2; i++) {
		stack = from_branches(system, PERF_RECORD_MISC_KERNEL, i ? both : kernel, calls, 2);
		ASSERT_HAS(rig_text(system, stack), ";outer;middle;inner;");
		ck_assert(stack->depth == 4 &&
			  stack->frames[0] == rig_frame(system, 0, KERNEL_CODE));
	}

	/* A full branch stack has lost its oldest calls, unless the last is the root. */
	for (size_t i = 2; i < PFR_COUNT(calls); i++)
		calls[i] = calls[1];
	stack = from_branches(system, PERF_RECORD_MISC_USER, user, calls, 32);
	ck_assert(stack->depth == 33 && stack->cut);
	calls[31].from = start_of(subject, "_start") + 8;
	stack = from_branches(system, PERF_RECORD_MISC_USER, user, calls, 32);
	ck_assert_int_eq(stack->stop, PERFRING_STOP_ROOT);
	perfring_system_free(system);
}
END_TEST

#define CHAIN(...)                                                                                 \
	((struct perfring_callchain){ (const uint64_t[]){ __VA_ARGS__ },                           \
				      sizeof((const uint64_t[]){ __VA_ARGS__ }) / 8 })

static const struct perfring_stack *skidded(struct perfring_system *system, uint64_t ip,
					    struct perfring_callchain chain)
{
	const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							   PERF_SAMPLE_CALLCHAIN };
	const struct perfring_record record = { PERF_RECORD_SAMPLE,
						PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
						.attr = &attr, .pid = PID,
						.sample = { ip, 1, chain } };
	const struct perfring_stack *stack = rig_sample(system, record, NULL);

	ck_assert(stack->frames[0] == rig_frame(system, PID, ip));
	return stack;
}

TEST(a_precise_sample_has_the_stack_of_its_exact_instruction)
{
	const uint64_t user = PERF_CONTEXT_USER;
	const uint64_t in_outer = after_call("outer", "middle");
	const uint64_t in_middle = after_call("middle", "untouched");
	const uint64_t after_use = after_call("untouched", "use");
	const uint64_t after_inner = after_call("untouched", "inner");
	const uint64_t use = start_of(rig_subject(""), "use");
	const uint64_t inner = start_of(rig_subject(""), "inner");
	struct perfring_system *system = system_with_subject();
	const struct perfring_stack *stack;

	/* The CPU stayed in the function, went into the kernel, or made a call. */
	stack = skidded(system, after_use, CHAIN(user, after_inner, in_middle, in_outer));
	ck_assert_str_eq(rig_text(system, stack), ";outer;middle;untouched;");
	ck_assert_ptr_eq(skidded(system, after_use,
				 CHAIN(PERF_CONTEXT_KERNEL, KERNEL_CODE, user, after_inner,
				       in_middle, in_outer)),
			 stack);
	ck_assert_ptr_eq(
		skidded(system, after_use, CHAIN(user, inner, after_inner, in_middle, in_outer)),
		stack);

	/* It returned, and then also made another call. */
	stack = skidded(system, use, CHAIN(user, after_use, in_middle, in_outer));
	ck_assert_str_eq(rig_text(system, stack), ";outer;middle;untouched;use;");
	ck_assert(stack->frames[1] == rig_frame(system, PID, after_use - 1) && !stack->cut);
	ck_assert_ptr_eq(skidded(system, use, CHAIN(user, inner, after_inner, in_middle, in_outer)),
			 stack);

	/* Nothing shows who called it. */
	stack = skidded(system, use, CHAIN(user, in_outer));
	ck_assert(stack->depth == 1 && stack->cut);
	perfring_system_free(system);
}
END_TEST

/* The pc is the first instruction of `use`, so the word at the stack pointer is its caller. */
static const struct perfring_stack *precise_dump(struct perfring_system *system, uint64_t top)
{
	const uint64_t values[] = { 0x7000, start_of(rig_subject(""), "use") };
	const struct perfring_attr attr = { .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							   PERF_SAMPLE_REGS_USER |
							   PERF_SAMPLE_STACK_USER,
					    .sample_regs_user = 0x180,
					    .sample_stack_user = 8 };
	const struct perfring_detail detail = {
		.regs_user = { PERF_SAMPLE_REGS_ABI_64, attr.sample_regs_user, values },
		.stack_user = { &top, sizeof(top) },
		.stack_user_room = sizeof(top),
	};
	const struct perfring_record record = { PERF_RECORD_SAMPLE,
						PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP,
						.attr = &attr, .pid = PID, .sample.ip = values[1] };

	return rig_sample(system, record, &detail);
}

TEST(a_precise_sample_takes_no_caller_from_a_later_stack)
{
	const uint64_t right = after_call("untouched", "use");
	const uint64_t other_call = after_call("middle", "untouched");
	const uint64_t no_call = start_of(rig_subject(""), "middle") + 1;
	struct perfring_system *system = system_with_subject();

	ck_assert_str_eq(rig_text(system, precise_dump(system, right)), ";untouched;use;");
	ck_assert_str_eq(rig_text(system, precise_dump(system, other_call)), ";use;");
	ck_assert_str_eq(rig_text(system, precise_dump(system, no_call)), ";use;");
	ck_assert(precise_dump(system, no_call)->cut);
	perfring_system_free(system);
}
END_TEST
#endif

/* The compiler writes the table, for a frame whose size depends on the length of the vectors. */
TEST(an_sve_frame_unwinds_if_vg_was_sampled)
{
	static const char source[] =
		"#include <arm_sve.h>\n"
		"__attribute__((noipa)) int leaf(void) {\n"
		"  volatile svint64_t spilled = svdup_s64(1);\n"
		"  __asm__ volatile(\".globl here\\n.type here, %%function\\nhere: nop\\n\"\n"
		"                   \".size here, 4\" ::: \"memory\");\n"
		"  return svaddv(svptrue_b64(), spilled); }\n"
		"int main(void) { return leaf() + 1; }\n";
	struct perfring_origin_file file = { 0 };
	const struct perfring_origin origin = { "aarch64", "elsewhere", "6.1", "", &file, 1 };
	char program[512], *row;

	test_need_host();
	test_need_program("aarch64-linux-gnu-gcc");
	snprintf(program, sizeof(program), "%s", test_scratch("sve"));
	test_write_file(test_scratch("sve.c"), source, strlen(source));
	ck_assert_int_eq(
		test_shell(&row,
			   "aarch64-linux-gnu-gcc -O2 -march=armv8-a+sve '%s.c' -o '%s' && "
			   "readelf -wf '%s' | grep -E 'bregx:? 46'",
			   program, program, program),
		0);
	free(row);

	struct perfring_system *system = rig_system(NULL);
	struct perfring_record map = rig_map(PID, program);
	/* These are x30, sp, pc and vg. */
	const uint64_t values[] = { start_of(program, "main") + 4, 0x7000,
				    start_of(program, "here"), 4 };
	const uint64_t dump[16] = { 0 };
	struct perfring_regs regs = { PERF_SAMPLE_REGS_ABI_64, 7ULL << 30, values };
	const struct perfring_stack *stack;

	file = (struct perfring_origin_file){ program, rig_build_id(program) };
	map.origin = &origin;
	rig_feed(system, map);
	stack = rig_unwind(system, PID, &origin, regs, dump, sizeof(dump));
	ck_assert(stack->depth == 1 && stack->stop == PERFRING_STOP_REGISTER);
	regs.mask |= 1ULL << 46;
	stack = rig_unwind(system, PID, &origin, regs, dump, sizeof(dump));
	ASSERT_HAS(rig_text(system, stack), ";main;here;");
	perfring_system_free(system);
}
END_TEST
