// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "intercept.h"
#include "sampler.h"

#define REFUSED(name, change, words)                                                               \
	do {                                                                                       \
		struct perfring_attr attr = parsed(name);                                          \
		change;                                                                            \
		ASSERT_FAILS(open_self(&attr), EINVAL, words);                                     \
		ASSERT_FAILS(open_self(&attr), EINVAL, name);                                      \
	} while (0)

TEST(an_attr_that_cannot_work_is_refused_with_its_name)
{
	REFUSED("cs:u", (void)0, "only in the kernel");
	REFUSED("faults",
		(attr.sample_stack_user = 65528,
		 attr.sample_type = PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT),
		"later fields");
	REFUSED("faults", attr.freq = 1, "frequency of 0");
	REFUSED("faults", attr.sample_period = 1ULL << 63, "2^63");
	REFUSED("faults", attr.sample_type |= PERF_SAMPLE_REGS_USER, "sample_regs_user");
	REFUSED("faults", attr.sample_type |= PERF_SAMPLE_REGS_INTR, "sample_regs_intr");
	REFUSED("faults", (attr.sample_stack_user = 12, attr.sample_type = PERF_SAMPLE_STACK_USER),
		"multiple of 8");
	REFUSED("faults", attr.sample_type = PERF_SAMPLE_BRANCH_STACK, "kind of branch");
	REFUSED("faults", attr.sample_type = PERF_SAMPLE_WEIGHT | PERFRING_SAMPLE_WEIGHT_STRUCT,
		"not both");
	REFUSED("faults", (attr.inherit = 1, attr.sample_type = PERF_SAMPLE_READ), "TID");
	REFUSED("faults", attr.exclude_host = 1, "nothing to count");
	REFUSED("faults", attr.inherit_thread = 1, "needs inherit");
	REFUSED("faults", attr.sigtrap = 1, "remove_on_exec");
	REFUSED("faults", perfring_attr_set_sigtrap(&attr, 0), "period");
	REFUSED("faults", attr.remove_on_exec = attr.enable_on_exec = 1, "enable_on_exec");
	REFUSED("faults:D", attr.joins_group = true, "first event");
	REFUSED("faults", memset(attr.filter, 'x', sizeof(attr.filter)), "no end");
	REFUSED("mem:0x1000:wx", (void)0, "execution alone");
	REFUSED("mem:0x1000/0:w", (void)0, "length");
}

#define EXPLAINED(name, change, code, words)                                                       \
	do {                                                                                       \
		struct perfring_attr attr = parsed(name);                                          \
		pid_t pid = 0;                                                                     \
		int cpu = -1, group = -1;                                                          \
		change;                                                                            \
		ASSERT_FAILS(perfring_event_open(&attr, pid, cpu, group, 0, &test_error), code,    \
			     words);                                                               \
	} while (0)

TEST(the_kernels_refusals_are_explained)
{
	const struct perfring_attr leader = parsed("dummy:u");

	test_need_root();

	const int leader_fd = ASSERT_OK(open_self(&leader));
	const size_t descriptors = test_count_descriptors();

	EXPLAINED("faults", pid = INT32_MAX, ESRCH, "no task 2147483647");
	EXPLAINED("faults", cpu = 8000, EINVAL, "CPU 8000 is not online");
	EXPLAINED("faults", pid = -1, EINVAL, "needs a CPU");
	EXPLAINED("faults", group = STDERR_FILENO, EBADF, "descriptor");
	EXPLAINED("faults", (group = leader_fd, attr.inherit = 1), EINVAL, "not in this group");
	EXPLAINED("cpu-clock/freq=100000000/", (void)0, EINVAL, "perf_event_max_sample_rate");
	EXPLAINED("faults/max-stack=60000/", attr.sample_type = PERF_SAMPLE_CALLCHAIN, EOVERFLOW,
		  "perf_event_max_stack");
	EXPLAINED("faults", attr.clockid = CLOCK_PROCESS_CPUTIME_ID, EINVAL, "that clock");
	EXPLAINED("faults", perfring_attr_sample_branches(&attr, 0), EOPNOTSUPP, "branch stack");
	EXPLAINED("faults", attr.future_flags = 1 << 23, EINVAL, "lacks a flag");
	EXPLAINED("faults", attr.sample_type |= 1ULL << 62, EINVAL, "lacks a field in sample_type");
	EXPLAINED("faults", attr.future_fields[13] = 1, E2BIG, "newer than this kernel");
	EXPLAINED("faults/config=999/", (void)0, ENOENT, "no such event");
	EXPLAINED("mem:0x1000/9:w", (void)0, EINVAL, "aligned");
	ck_assert_uint_eq(test_count_descriptors(), descriptors);

	const struct perfring_attr breakpoint = parsed("mem:0x1000:w");
	int ret;

	while ((ret = open_self(&breakpoint)) >= 0)
		continue;
	ASSERT_FAILS(ret, ENOSPC, "breakpoint registers");
}

TEST(the_descriptor_limit_is_named)
{
	const struct perfring_attr attr = parsed("dummy:u");
	struct rlimit limit;

	test_need_perf_events();
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, limit.rlim_max });

	const int ret = open_self(&attr);

	setrlimit(RLIMIT_NOFILE, &limit);
	ASSERT_FAILS(ret, EMFILE, "all 3 descriptors");
}

TEST(a_pmu_that_only_counts_says_so)
{
	struct perfring_attr tsc;

	test_need_root();
	if (perfring_attr_parse(&tsc, "msr/tsc/", NULL) < 0)
		test_skip("needs the msr PMU");

	const int fd = ASSERT_OK(open_self(&tsc));

	spin(1);
	ck_assert_uint_gt(value_of(fd), 100000);
	EXPLAINED("msr/tsc/u", (void)0, EINVAL, "drop the modifiers");
	EXPLAINED("msr/tsc,period=1000/", (void)0, EINVAL, "cannot take samples");
}

static int answer;

static int fail_all(struct perfring_attr *attr __attribute__((unused)),
		    int *cpu __attribute__((unused)))
{
	return answer;
}

TEST(no_pmu_is_told_from_no_permission)
{
	setenv("PERFRING_SYSFS", test_scratch("empty"), 1);
	intercept_open = fail_all;
	answer = ENOENT;
	EXPLAINED("cycles", (void)0, ENOENT,
		  "cannot open cycles: not supported: there is no hardware PMU");
	answer = EPERM;
	EXPLAINED("cycles", (void)0, EPERM, "cannot open cycles: forbidden: a seccomp filter");
}

TEST(an_old_kernel_is_said_to_lack_the_field)
{
	test_need_guest();
	EXPLAINED("faults", attr.defer_callchain = 1, EINVAL, "lacks defer_callchain");
	EXPLAINED("faults", attr.config4 = 1, E2BIG, "lacks config4");
	if (test_guest_is("5.10"))
		EXPLAINED("faults", attr.build_id = 1, EINVAL, "lacks build_id");
	if (test_guest_is("amd64"))
		EXPLAINED("cycles", (void)0, ENOENT, "no hardware PMU");
}

TEST(an_unprivileged_user_is_told_what_would_do)
{
	int64_t level;

	test_need_host();
	test_need_root();
	ASSERT_OK(pfr_read_number(&level, "/proc/sys/kernel/perf_event_paranoid"));
	if (level != 2)
		test_skip("needs perf_event_paranoid 2");
	test_drop_privileges();
	EXPLAINED("faults", (void)0, EACCES, "is 2 and measuring the kernel needs 1 or less");
	EXPLAINED("faults", (void)0, EACCES, "CAP_PERFMON; or measure user space alone");
	EXPLAINED("faults:u", pid = getppid(), EACCES, "another user's");
}

static void become_nobody(bool keep_perfmon)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	const uint32_t high = keep_perfmon ? 1U << (CAP_PERFMON - 32) : 0;
	const struct __user_cap_data_struct data[2] = { { 0 }, { high, high, 0 } };

	prctl(PR_SET_KEEPCAPS, 1);
	test_drop_privileges();
	ck_assert_int_eq(syscall(SYS_capset, &header, data), 0);
}

TEST_EACH(each_paranoid_level_allows_what_the_messages_say, 10)
{
	static const struct {
		const char *name;
		pid_t pid;
		int highest_level;
	} cases[] = { { "faults:u", 0, 2 },
		      { "faults", 0, 1 },
		      { "faults", -1, 0 },
		      { "sched:sched_switch", 0, -1 } };
	const int level = _i / 2 - 1;
	const bool has_perfmon = _i % 2;
	struct perfring_attr attrs[PFR_COUNT(cases)];
	char words[64];

	test_need_guest();
	snprintf(words, sizeof(words), "%d", level);
	test_write_file("/proc/sys/kernel/perf_event_paranoid", words, strlen(words));
	for (size_t i = 0; i < PFR_COUNT(cases); i++)
		attrs[i] = parsed(cases[i].name);
	become_nobody(has_perfmon);
	for (size_t i = 0; i < PFR_COUNT(cases); i++) {
		const int ret = perfring_event_open(&attrs[i], cases[i].pid, 0, -1, 0, &test_error);

		if (level < 3 && (has_perfmon || level <= cases[i].highest_level)) {
			ASSERT_OK(ret);
			continue;
		}
		snprintf(words, sizeof(words), " %d or less", cases[i].highest_level);
		ck_assert_ptr_nonnull(
			strstr(test_error.message, level < 3 ? "CAP_PERFMON" : "CAP_SYS_ADMIN"));
		ASSERT_FAILS(ret, ret == -EPERM ? EPERM : EACCES, words);
	}
	ASSERT_FAILS(perfring_attr_parse(attrs, "sched:sched_switch", &test_error), EPERM,
		     "run as root");
}
