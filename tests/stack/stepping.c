// SPDX-License-Identifier: MIT
/*
 * Steps a program one instruction at a time, and unwinds at each. The answer to compare with comes
 * from watching its calls and returns, and so owes nothing to any unwinder.
 */
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/module.h"
#include "stack/rig.h"
#include "stack/system.h"
#include "unwind/arch.h"

#if defined(__x86_64__) || defined(__aarch64__)

struct stepper {
	struct perfring_system *system;
	pid_t pid;
	uint64_t pc, sp, fp, link; /* `link` is where a call that just happened will return */
	const struct perfring_stack *stack;
	/* What a callchain would hold after the pc, outermost first, and the pc that ends each. */
	struct {
		uint64_t entry, resumes;
	} calls[64];
	size_t depth;
};

static void observe(struct stepper *stepper)
{
	static uint64_t dump[4096];
	struct user_regs_struct r;
	struct iovec local = { &r, sizeof(r) };

	ASSERT_QUIETLY(ptrace(PTRACE_GETREGSET, stepper->pid, NT_PRSTATUS, &local) == 0);
#ifdef __x86_64__
	const uint64_t values[] = { r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
				    r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 };
	const struct perfring_regs regs = { PERF_SAMPLE_REGS_ABI_64, 0xff01ff, values };

	stepper->pc = r.rip;
	stepper->sp = r.rsp;
	stepper->fp = r.rbp;
#else
	uint64_t values[33];
	const struct perfring_regs regs = { PERF_SAMPLE_REGS_ABI_64, 0x1ffffffff, values };

	memcpy(values, &r, sizeof(values));
	stepper->pc = r.pc;
	stepper->sp = r.sp;
	stepper->fp = r.regs[29];
	stepper->link = r.regs[30];
#endif
	const struct iovec remote = { (void *)stepper->sp, sizeof(dump) };

	local = (struct iovec){ dump, sizeof(dump) };

	const ssize_t size = process_vm_readv(stepper->pid, &local, 1, &remote, 1, 0);

	ASSERT_QUIETLY(size >= 8);
#ifdef __x86_64__
	stepper->link = dump[0];
#endif
	stepper->stack = rig_unwind(stepper->system, stepper->pid, NULL, regs, dump, (size_t)size);
}

static void push(struct stepper *stepper, uint64_t entry, uint64_t resumes)
{
	ASSERT_QUIETLY(stepper->depth < PFR_COUNT(stepper->calls));
	stepper->calls[stepper->depth].entry = entry;
	stepper->calls[stepper->depth++].resumes = resumes;
}

static void step(struct stepper *stepper, int signal)
{
	const struct stepper before = *stepper;
	int status;

	ASSERT_QUIETLY(ptrace(PTRACE_SINGLESTEP, stepper->pid, NULL, (void *)(long)signal) == 0 &&
		       waitpid(stepper->pid, &status, 0) > 0 && WIFSTOPPED(status));
	observe(stepper);
#ifdef __x86_64__
	const bool called = stepper->sp == before.sp - 8 && stepper->link - before.pc - 2 < 7 &&
			    stepper->pc - before.pc - 1 >= stepper->link - before.pc - 1;
#else
	const bool called =
		stepper->link == before.pc + 4 &&
		(stepper->link != before.link || stepper->pc != stepper->link) &&
		(ptrace(PTRACE_PEEKTEXT, stepper->pid, before.pc, NULL) & 0xfffffc1f) != 0xd65f0000;
#endif
	if (signal) {
		/* Neither the interrupted code nor the trampoline made a call. */
		push(stepper, before.pc + 1, before.pc);
		push(stepper, stepper->link + 1, stepper->link);
	} else if (called) {
		push(stepper, stepper->link, stepper->link);
	} else if (stepper->pc == stepper->calls[stepper->depth - 1].resumes) {
		stepper->depth--;
	}
}

static struct perfring_callchain callchain(const struct stepper *stepper)
{
	struct perfring_callchain chain;

	ASSERT_QUIETLY(perfring_system_callchain(stepper->system, stepper->stack, stepper->pid,
						 &chain, &test_error) == 0);
	return chain;
}

/* Outside reads rely on this distance wherever a row starts from the frame pointer. */
static void check_frame_size(const struct stepper *stepper)
{
	uint64_t address;
	struct pfr_image *image = pfr_modules_image(pfr_system_modules(stepper->system),
						    stepper->stack->frames[0], &address);
	const struct pfr_arch *arch = image ? pfr_arch(pfr_image_machine(image)) : NULL;
	struct pfr_row row;
	uint32_t size;

	if (!arch || pfr_cfi_row(image, address, &row) != 1 ||
	    row.cfa.kind != PFR_PLACE_IN_REGISTER || row.cfa.base != arch->fp)
		return;

	const struct pfr_function function = { row.function, row.function_end };

	if (arch->instructions->frame_size(image, function, address, &size) == 1 &&
	    size != stepper->fp - stepper->sp)
		ck_abort_msg("a frame of %u bytes at %jx in %s", size, (uintmax_t)address,
			     rig_text(stepper->system, stepper->stack));
}

/* A stack that is marked as cut may end early, but has no wrong frame either. */
static void check(const struct stepper *stepper)
{
	const struct perfring_callchain chain = callchain(stepper);
	const size_t callers = stepper->stack->depth - 1;
	bool right = chain.entries[1] == stepper->pc &&
		     (stepper->stack->cut ? callers <= stepper->depth : callers == stepper->depth);

	check_frame_size(stepper);
	for (size_t i = 0; right && i < callers; i++)
		right = chain.entries[2 + i] == stepper->calls[stepper->depth - 1 - i].entry;
	if (!right)
		ck_abort_msg("at offset %jx, %zu calls deep, it gave %s and %s",
			     (uintmax_t)perfring_system_offset(stepper->system,
							       stepper->stack->frames[0]),
			     stepper->depth, rig_text(stepper->system, stepper->stack),
			     perfring_stop_text(stepper->stack->stop));

	uint64_t copy[128];

	memcpy(copy, chain.entries, chain.count * sizeof(*copy));
	ASSERT_QUIETLY(rig_chain(stepper->system, stepper->pid, copy, chain.count) ==
		       stepper->stack);
}

static void begin(struct stepper *stepper, const char *program)
{
	int status;

	*stepper = (struct stepper){ .system = rig_system(NULL), .pid = fork() };
	if (stepper->pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execl(program, program, "tour", NULL);
		_exit(127);
	}
	waitpid(stepper->pid, &status, 0);
	ptrace(PTRACE_CONT, stepper->pid, NULL, NULL);
	waitpid(stepper->pid, &status, 0);
	ck_assert(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
	rig_describe(stepper->system, stepper->pid);
	observe(stepper);
	ASSERT_HAS(rig_text(stepper->system, stepper->stack), ";main;kill;");

	const struct perfring_callchain chain = callchain(stepper);

	for (size_t i = stepper->stack->depth; i > 1; i--)
		push(stepper, chain.entries[i], chain.entries[i]);
}

enum expectation {
	PLT = 1,      /* strlen is called through a stub */
	VDSO = 2,     /* clock_getres enters the vDSO */
	ROOTLESS = 4, /* the C library's first frames have neither tables nor symbols */
};

static void tour(const char *program, int expected)
{
	struct stepper stepper;
	size_t steps = 0, cut = 0, size;
	bool signalled = false, in_vdso = false;
	char *seen;
	FILE *log = open_memstream(&seen, &size);

	begin(&stepper, program);
	for (const char *name = ""; strcmp(name, "finished") != 0; steps++) {
		const bool signal = !signalled && strcmp(name, "interrupted") == 0;

		step(&stepper, signal ? SIGUSR1 : 0);
		check(&stepper);
		signalled |= signal;

		const struct perfring_symbol *symbol =
			rig_symbol(stepper.system, stepper.stack->frames[0]);
		const char *text = rig_text(stepper.system, stepper.stack);

		if (symbol->name != name)
			fprintf(log, "%s\n", strstr(text, ";main;") ? strstr(text, ";main;") : "");
		name = symbol->name;
		in_vdso |= strcmp(symbol->path, "[vdso]") == 0;
		cut += expected & ROOTLESS ? !strstr(text, ";main;") : stepper.stack->cut;
	}
	fclose(log);
	kill(stepper.pid, SIGKILL);
	waitpid(stepper.pid, NULL, 0);
	ck_assert_uint_gt(steps, 300);
	ck_assert_msg(cut * 100 <= steps, "%zu of %zu stacks are cut", cut, steps);
	ASSERT_HAS(seen, ";main;tour;realigned;use;\n");
	ASSERT_HAS(seen, ";main;tour;interrupted;");
	ASSERT_HAS(seen, ";handler;\n");
	ASSERT_HAS(seen, ";main;tour;recurse;recurse;recurse;use;\n");
	ASSERT_HAS(seen, ";main;tour;ends_in_a_call;finished;\n");
	if (expected & PLT)
		ASSERT_HAS(seen, ";main;tour;strlen@plt;\n");
	ck_assert(in_vdso || !(expected & VDSO));
	free(seen);
	perfring_system_free(stepper.system);
}

TEST_EACH(every_instruction_of_this_build, 2)
{
	rig_need_host_or_arm64();
	tour(rig_subject(_i ? "-fp" : ""), PLT | VDSO);
}
END_TEST

#define NO_TABLES " -fno-asynchronous-unwind-tables -fno-unwind-tables"

static const struct {
	const char *command, *linker;
	int expected;
} builds[] = {
	{ "gcc -O2 -no-pie", "ld", PLT | VDSO },
	{ "gcc -O2 -fuse-ld=lld", "ld.lld", PLT | VDSO },
	{ "gcc -O2 -fuse-ld=lld -no-pie", "ld.lld", PLT | VDSO },
	{ "gcc -O2 -fuse-ld=mold", "mold", PLT | VDSO },
	{ "gcc -O2 -fuse-ld=mold -no-pie", "mold", PLT | VDSO },
	{ "gcc -O0 -Wl,-z,now", "ld", PLT | VDSO },
	{ "gcc -O2 -static", "ld", PLT },
	{ "gcc -O2 -Wl,--no-eh-frame-hdr", "ld", PLT | VDSO },
	{ "gcc -O2 -g -gz" NO_TABLES, "ld", PLT | VDSO },
	{ "clang -O2", "ld", PLT | VDSO },
#ifdef __x86_64__
	{ "gcc -O2 -fcf-protection -Wl,-z,ibtplt", "ld", PLT | VDSO },
	{ "gcc -O2 -fno-omit-frame-pointer" NO_TABLES, "ld", PLT | VDSO },
	{ "clang -O2" NO_TABLES, "ld", PLT | VDSO },
	{ "musl-gcc -O2 -static", "ld", 0 },
	{ "musl-gcc -O2", "ld", PLT | ROOTLESS },
#endif
};

TEST_EACH(every_instruction_of_each_toolchain, PFR_COUNT(builds))
{
	test_need_host();
	test_need_program(builds[_i].linker);
	tour(rig_build("subject", builds[_i].command), builds[_i].expected);
}
END_TEST

#endif
