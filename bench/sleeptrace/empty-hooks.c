// SPDX-License-Identifier: MIT
/* The least that a BPF tracer with wakers can cost: two programs that only return, until SIGINT. */
#include <poll.h>
#include <signal.h>
#include <string.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "../harness.h"

static int must(int result, const char *what, const char *tracepoint)
{
	if (result < 0)
		bench_fail("cannot %s %s: %s", what, tracepoint, strerror(-result));
	return result;
}

/* This is a tp_btf program, as sleeptrace's are. It stays attached until the process ends. */
static void attach(const char *tracepoint)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	const int id =
		must(libbpf_find_vmlinux_btf_id(tracepoint, BPF_TRACE_RAW_TP), "find", tracepoint);
	struct bpf_prog_load_opts options;

	/* libbpf wants the padding to be zero too. */
	memset(&options, 0, sizeof(options));
	options.sz = sizeof(options);
	options.expected_attach_type = BPF_TRACE_RAW_TP;
	options.attach_btf_id = (uint32_t)id;

	const int program = must(bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "Dual MIT/GPL",
					       return_zero, PFR_COUNT(return_zero), &options),
				 "load a program for", tracepoint);

	must(bpf_raw_tracepoint_open(NULL, program), "attach to", tracepoint);
}

static void interrupt(int number)
{
	(void)number;
}

int main(void)
{
	attach("sched_switch");
	attach("sched_waking");
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	poll(NULL, 0, -1);
	return 0;
}
