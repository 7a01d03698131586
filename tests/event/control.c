// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event/bpf.h"
#include "sampler.h"

/* Sanitizers and first calls fault in a few pages of their own. */
#define ASSERT_FAULTS(value, expected) ck_assert_uint_le((value) - (expected), 60)

TEST(a_group_is_switched_reset_and_read_by_id)
{
	struct perfring_attr attr = parsed("page-faults:u");
	struct perfring_value values[2];
	uint64_t ids[2];
	int fds[2] = { -1, -1 };

	test_need_perf_events();
	attr.read_format |= PERF_FORMAT_GROUP;
	attr.disabled = 1;
	for (int i = 0; i < 2; i++) {
		fds[i] = ASSERT_OK(perfring_event_open(&attr, 0, -1, fds[0], 0, &test_error));
		ASSERT_OK(perfring_event_id(fds[i], &ids[i], &test_error));
	}
	fault(500);
	ASSERT_OK(perfring_event_enable(fds[0], PERF_IOC_FLAG_GROUP, &test_error));
	usleep(1000); /* some kernels start a member only when its task is next switched in */
	fault(200);
	ASSERT_OK(perfring_event_disable(fds[0], PERF_IOC_FLAG_GROUP, &test_error));
	fault(500);
	ASSERT_OK(perfring_event_reset(fds[0], 0, &test_error));
	ck_assert_int_eq(perfring_event_read(fds[0], attr.read_format, values, 2, &test_error), 2);
	ck_assert(values[0].id == ids[0] && values[1].id == ids[1]);
	ck_assert_uint_eq(values[0].value, 0);
	ASSERT_FAULTS(values[1].value, 200);
	ASSERT_FAILS(perfring_event_read(fds[0], attr.read_format, values, 1, &test_error), ENOSPC,
		     "2 counters");
	ASSERT_FAILS(perfring_event_enable(STDERR_FILENO, 0, &test_error), ENOTTY,
		     "not a perf event");
}

TEST(refresh_gives_that_many_samples)
{
	struct perfring_attr attr = parsed("page-faults/period=50/u");
	struct sampler sampler;

	test_need_perf_events();
	attr.disabled = 1;
	sampler_open(&sampler, &attr, 0, -1);
	ASSERT_OK(perfring_event_refresh(sampler.fd, 3, &test_error));
	fault(1000);
	ck_assert_uint_eq(sampler_count(&sampler), 3);
	sampler_close(&sampler);
	attr.inherit = 1;
	ASSERT_FAILS(perfring_event_refresh(open_self(&attr), 1, &test_error), EINVAL, "inherit");
}

TEST(the_period_changes_and_output_pauses)
{
	const struct perfring_attr attr = parsed("page-faults/period=10/u");
	struct sampler sampler;

	test_need_perf_events();
	sampler_open(&sampler, &attr, 0, -1);
	ASSERT_OK(perfring_event_set_period(sampler.fd, 100, &test_error));
	fault(1000);
	ck_assert_uint_le(sampler_count(&sampler) - 9, 8);
	ASSERT_OK(perfring_event_pause_output(sampler.fd, true, &test_error));
	sampler_count(&sampler);
	fault(1000);
	ck_assert_uint_eq(sampler_count(&sampler), 0);
	ASSERT_OK(perfring_event_pause_output(sampler.fd, false, &test_error));
	fault(1000);
	ck_assert_uint_ge(sampler_count(&sampler), 9);
	ASSERT_FAILS(perfring_event_set_period(sampler.fd, 0, &test_error), EINVAL, "above 0");
	sampler_close(&sampler);
}

TEST(output_goes_to_another_ring_and_back)
{
	const struct perfring_attr owner = parsed("dummy/period=100/u");
	const struct perfring_attr attr = parsed("page-faults/period=100/u");
	struct sampler sampler;

	test_need_perf_events();
	sampler_open(&sampler, &owner, 0, -1);

	const int fd = ASSERT_OK(open_self(&attr));

	ASSERT_FAILS(perfring_event_set_output(open_self(&owner), fd, &test_error), EINVAL,
		     "mapped");
	ASSERT_OK(perfring_event_set_output(fd, sampler.fd, &test_error));
	fault(1000);
	ASSERT_OK(perfring_event_set_output(fd, -1, &test_error));
	ck_assert_uint_ge(sampler_count(&sampler), 10);
	fault(1000);
	ck_assert_uint_eq(sampler_count(&sampler), 0);
	sampler_close(&sampler);
}

TEST(a_breakpoint_counts_writes_and_moves)
{
	static volatile int first, second;
	struct perfring_attr attr;

	test_need_perf_events();
	perfring_attr_init_breakpoint(&attr, (uintptr_t)&first, sizeof(first), HW_BREAKPOINT_W);
	attr.exclude_kernel = 1;

	const int fd = ASSERT_OK(open_self(&attr));

	for (int i = 0; i < 10; i++)
		first = second;
	ck_assert_uint_eq(value_of(fd), 10);
	attr.bp_addr = (uintptr_t)&second;
	ASSERT_OK(perfring_event_modify(fd, &attr, &test_error));
	first = 1;
	second = 1;
	ck_assert_uint_eq(value_of(fd), 11);
	attr.exclude_idle = 1;
	ASSERT_FAILS(perfring_event_modify(fd, &attr, &test_error), EINVAL, "only a breakpoint's");
}

TEST(a_filter_is_in_place_from_the_start)
{
	struct perfring_attr attr;
	char long_filter[600] = "";

	need_tracepoints();
	ASSERT_OK(perfring_attr_init_tracepoint(&attr, "raw_syscalls:sys_enter", &test_error));
	snprintf(long_filter, sizeof(long_filter), "id == %d", SYS_getppid);
	ASSERT_OK(perfring_attr_set_filter(&attr, long_filter, &test_error));

	const int fd = ASSERT_OK(open_self(&attr));

	for (int i = 0; i < 7; i++)
		syscall(i % 2 ? SYS_getppid : SYS_getpid);
	ck_assert_uint_eq(value_of(fd), 3);

	const size_t descriptors = test_count_descriptors();

	ASSERT_OK(perfring_attr_set_filter(&attr, "nonesuch == 1", &test_error));
	ASSERT_FAILS(open_self(&attr), EINVAL, "\"nonesuch == 1\"");
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
	memset(long_filter, 'x', sizeof(long_filter) - 1);
	ASSERT_FAILS(perfring_attr_set_filter(&attr, long_filter, &test_error), E2BIG, "511");
}

/* In a guest, as the program runs for every task that hits the tracepoint. */
TEST(a_bpf_program_is_attached_and_listed)
{
	static const struct bpf_insn keep_the_hit[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load;
	uint32_t id = 0;

	test_need_guest();
	load.prog_type = BPF_PROG_TYPE_TRACEPOINT;
	load.insns = (uintptr_t)keep_the_hit;
	load.insn_cnt = PFR_COUNT(keep_the_hit);
	load.license = (uintptr_t) "MIT";

	const struct perfring_attr attr = parsed("sched:sched_process_fork");
	const int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	const int fd = ASSERT_OK(open_self(&attr));

	ck_assert_int_ge(program, 0);
	ck_assert_int_eq(perfring_event_query_bpf(fd, &id, 1, &test_error), 0);
	ASSERT_OK(perfring_event_set_bpf(fd, program, &test_error));
	ck_assert_int_eq(perfring_event_query_bpf(fd, &id, 1, &test_error), 1);
	ck_assert_uint_ne(id, 0);
}

/* Loads a program that writes `payload` to the first event of `events`. */
static int load_output_program(int events, int32_t payload)
{
	struct pfr_bpf_code code = { 0 };

	pfr_bpf_with_number(&code, BPF_MOV, BPF_REG_0, payload);
	pfr_bpf_store(&code, BPF_W, BPF_REG_10, -4, BPF_REG_0);
	pfr_bpf_point_at_map(&code, BPF_REG_2, events);
	pfr_bpf_with_number(&code, BPF_MOV, BPF_REG_3, 0);
	pfr_bpf_with_register(&code, BPF_MOV, BPF_REG_4, BPF_REG_10);
	pfr_bpf_with_number(&code, BPF_ADD, BPF_REG_4, -4);
	pfr_bpf_with_number(&code, BPF_MOV, BPF_REG_5, sizeof(payload));
	pfr_bpf_call(&code, BPF_FUNC_perf_event_output);
	return pfr_bpf_program_new(&code, BPF_PROG_TYPE_RAW_TRACEPOINT);
}

TEST(bpf_output_carries_its_payload)
{
	const struct perfring_attr attr = parsed("bpf-output");
	const int32_t payload = 0x12345678;
	static union bpf_attr run;
	struct sampler sampler;

	test_need_root();
	sampler_open(&sampler, &attr, 0, -1);

	const int events = ASSERT_OK(pfr_bpf_map_new(BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, 1));

	ASSERT_OK(pfr_bpf_map_set(events, &(uint32_t){ 0 }, &sampler.fd));
	run.test.prog_fd = (uint32_t)ASSERT_OK(load_output_program(events, payload));
	ck_assert_int_eq(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)), 0);
	ck_assert(sampler_next(&sampler));
	ck_assert_uint_eq(sampler.detail.raw.size, sizeof(payload));
	ck_assert_mem_eq(sampler.detail.raw.data, &payload, sizeof(payload));
	ck_assert_uint_eq(attr.sample_period, 1);
	sampler_close(&sampler);
}
