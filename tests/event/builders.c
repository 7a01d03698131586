// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "event/open.h"
#include "intercept.h"
#include "sampler.h"

TEST(default_samples_say_who_when_and_where)
{
	struct perfring_attr attr;
	struct sampler sampler;
	uint64_t id;

	test_need_perf_events();
	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	ck_assert_str_eq(attr.name, "page-faults");
	attr.exclude_kernel = 1;
	perfring_attr_set_period(&attr, 1);

	const int cpu = test_pin(0);
	const uint64_t start = pfr_now();

	sampler_open(&sampler, &attr, 0, -1);
	fault(1);
	ck_assert(sampler_next(&sampler));
	ASSERT_OK(perfring_event_id(sampler.fd, &id, &test_error));
	ck_assert_uint_eq(sampler.record.id, id);
	ck_assert_int_eq(sampler.record.tid, getpid());
	ck_assert_int_eq(sampler.record.cpu, cpu);
	ck_assert(sampler.record.time >= start && sampler.record.time <= pfr_now());
	ck_assert(fcntl(sampler.fd, F_GETFD) & FD_CLOEXEC);
	sampler_close(&sampler);
}

TEST(a_software_period_thins_the_samples)
{
	struct perfring_attr attr = parsed("page-faults:u");
	struct sampler sampler;

	test_need_perf_events();
	perfring_attr_set_frequency(&attr, 99);
	perfring_attr_set_period(&attr, 100);
	sampler_open(&sampler, &attr, 0, -1);
	fault(1000);
	ASSERT_OK(perfring_event_disable(sampler.fd, 0, &test_error));
	ck_assert(sampler_next(&sampler));
	ck_assert_uint_eq(sampler.record.sample.period, 100);
	ck_assert_uint_eq(1 + sampler_count(&sampler), value_of(sampler.fd) / 100);
	sampler_close(&sampler);
}

TEST(a_frequency_gives_samples_with_their_period)
{
	struct perfring_attr attr = parsed("cpu-clock:u");
	struct sampler sampler;

	test_need_perf_events();
	perfring_attr_set_frequency(&attr, 500);
	sampler_open(&sampler, &attr, 0, -1);
	spin(100);
	ck_assert(sampler_next(&sampler));
	ck_assert_uint_eq(sampler.record.sample.period, 2000000);
	sampler_close(&sampler);
}

TEST(dwarf_stacks_need_no_privilege)
{
	struct perfring_attr attr = parsed("page-faults/period=1/u");
	struct sampler sampler;
	uint64_t mask, pc;

	test_need_host();
	test_need_perf_events();
	test_drop_privileges();
	test_need_perf_events();
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);
	sampler_open(&sampler, &attr, 0, -1);
	fault(1);
	ck_assert(sampler_next(&sampler));
	ck_assert_uint_eq(sampler.detail.stack_user_room, PERFRING_STACK_DUMP_SIZE);
	ck_assert_uint_eq(sampler.record.sample.callchain.count, 0);
	if (perfring_regs_parse(&mask, NULL, "ip", NULL) < 0)
		ASSERT_OK(perfring_regs_parse(&mask, NULL, "pc", &test_error));
	ck_assert(perfring_regs_get(&sampler.detail.regs_user, (unsigned int)__builtin_ctzll(mask),
				    &pc));
	ck_assert_uint_eq(pc, sampler.record.sample.ip);
	sampler_close(&sampler);
}

TEST(the_kernel_takes_all_registers_and_a_stack_depth)
{
	struct perfring_attr attr = parsed("page-faults/period=1,max-stack=1/u");
	struct sampler sampler;
	size_t depth = 0;

	test_need_perf_events();
	ASSERT_OK(perfring_attr_sample_regs(&attr, PERFRING_REGS_USER, "all", &test_error));
	ASSERT_OK(perfring_attr_sample_regs(&attr, PERFRING_REGS_INTERRUPT, "sp", &test_error));
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_FRAME_POINTER);
	sampler_open(&sampler, &attr, 0, -1);
	fault(1);
	ck_assert(sampler_next(&sampler));
	ck_assert_int_ge(__builtin_popcountll(sampler.detail.regs_user.mask), 12);
	ck_assert_uint_lt((uintptr_t)__builtin_frame_address(0) -
				  sampler.detail.regs_intr.values[0],
			  1 << 20);
	for (struct perfring_walk walk = perfring_walk_begin(&sampler.record);
	     perfring_walk_next(&walk);)
		depth++;
	ck_assert_uint_eq(depth, 1);
	sampler_close(&sampler);
}

TEST(registers_have_the_kernels_numbers)
{
	uint64_t mask;

	ASSERT_OK(perfring_regs_parse(&mask, "x86_64", " RIP, sp,r8 r15,xmm1", &test_error));
	ck_assert_uint_eq(mask, 1 << 8 | 1 << 7 | 1 << 16 | 1 << 23 | 3ULL << 34);
	ASSERT_OK(perfring_regs_parse(&mask, "aarch64", "x0,fp,lr,sp,pc", &test_error));
	ck_assert_uint_eq(mask, 1 | 0xfULL << 29);
	ck_assert_str_eq(perfring_regs_name("x86_64", 6), "bp");
	ck_assert_ptr_null(perfring_regs_name("aarch64", 33));
	ASSERT_FAILS(perfring_regs_parse(&mask, "x86_64", "ip,x0", &test_error), EINVAL, "\"x0\"");
	ASSERT_FAILS(perfring_regs_parse(&mask, "x86_64", " ", &test_error), EINVAL, "empty");
	ASSERT_FAILS(perfring_regs_parse(&mask, "vax", "pc", &test_error), EOPNOTSUPP, "vax");
}

TEST(builders_fill_the_kernels_fields)
{
	struct perfring_attr attr;

	perfring_attr_init_cache(&attr, PERF_COUNT_HW_CACHE_NODE, PERF_COUNT_HW_CACHE_OP_PREFETCH,
				 PERF_COUNT_HW_CACHE_RESULT_MISS);
	ck_assert_uint_eq(attr.config, 0x10206);
	ck_assert_str_eq(attr.name, "node-prefetch-misses");
	perfring_attr_init_raw(&attr, 0x1b7, 0x10001, 3);
	ck_assert(attr.type == PERF_TYPE_RAW && attr.config1 == 0x10001 && attr.config2 == 3);
	perfring_attr_sample_branches(&attr, PERF_SAMPLE_BRANCH_USER);
	ck_assert_uint_eq(attr.branch_sample_type,
			  PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY);
	perfring_attr_add_side_band(&attr);
	ck_assert(attr.task && attr.comm && attr.comm_exec && attr.mmap && attr.mmap2);
	perfring_attr_set_clock(&attr, PERFRING_CLOCK_PERF);
	ck_assert(!attr.use_clockid);
	perfring_attr_set_clock(&attr, CLOCK_REALTIME);
	ck_assert(attr.use_clockid && attr.clockid == CLOCK_REALTIME);
	ck_assert_uint_eq(pfr_attr_size(&attr), 80);
	attr.config4 = 1;
	ck_assert_uint_eq(pfr_attr_size(&attr), PERFRING_ATTR_RAW_SIZE);
}

static unsigned int precision;

static int allow_precision_two(struct perfring_attr *attr, int *cpu __attribute__((unused)))
{
	precision = attr->precise_ip;
	return precision > 2 ? EOPNOTSUPP : 0;
}

TEST(only_best_precise_settles_for_less)
{
	struct perfring_attr attr = parsed("cpu-clock:u");

	test_need_perf_events();
	intercept_open = allow_precision_two;
	perfring_attr_set_precise(&attr, PERFRING_PRECISE_BEST);
	ASSERT_OK(open_self(&attr));
	ck_assert_uint_eq(precision, 2);
	perfring_attr_set_precise(&attr, 3);
	ASSERT_FAILS(open_self(&attr), EOPNOTSUPP, "that precise");
}

static volatile sig_atomic_t trap_data;

static void on_trap(int signal __attribute__((unused)), siginfo_t *info,
		    void *context __attribute__((unused)))
{
	/* si_perf_data, which the C library does not name, follows the address. */
	trap_data = (sig_atomic_t)((const unsigned long *)&info->si_addr)[1];
}

TEST(sigtrap_delivers_its_data)
{
	struct perfring_attr attr = parsed("page-faults/period=500/u");

	test_need_perf_events();
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
		  NULL);
	perfring_attr_set_sigtrap(&attr, 77);
	if (test_guest_is("5.10")) {
		ASSERT_FAILS(open_self(&attr), E2BIG, "this kernel lacks");
		return;
	}
	const int fd = ASSERT_OK(open_self(&attr));

	fault(600);
	close(fd);
	ck_assert_int_eq(trap_data, 77);
}

TEST(the_probe_for_format_lost_agrees_with_an_open)
{
	struct perfring_attr attr = parsed("dummy:u");

	test_need_perf_events();
	attr.read_format |= PERFRING_FORMAT_LOST;
	ck_assert(pfr_has_format_lost() == (open_self(&attr) >= 0));
}

TEST(data_sources_read_as_words)
{
	const uint64_t remote = PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) |
				PERF_MEM_S(LVLNUM, RAM) | PERF_MEM_S(REMOTE, REMOTE) |
				PERF_MEM_S(TLB, MISS);
	char text[PERFRING_DATA_SRC_TEXT_SIZE];

	ck_assert_str_eq(perfring_data_src_describe(text, sizeof(text), remote),
			 "load, remote RAM hit, TLB miss");
	/* A load from an Intel CPU, and the value that the kernel gives when it knows nothing. */
	ck_assert_str_eq(perfring_data_src_describe(text, sizeof(text), 0x68100142),
			 "load, L1 hit, L1 or L2 TLB hit");
	ck_assert_str_eq(perfring_data_src_describe(text, sizeof(text), 0x1e05080021), "unknown");
	ck_assert_str_eq(perfring_data_src_describe(text, 5, remote), "load");

	ck_assert_ptr_nonnull(strstr(perfring_data_src_describe(text, sizeof(text), ~(4ULL << 43)),
				     "blocked by address"));
}
