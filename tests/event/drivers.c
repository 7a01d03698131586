// SPDX-License-Identifier: MIT
/* The rules of Linux 6.12's drivers for real PMUs, on stand-ins that end in software events. */
#include <errno.h>
#include <unistd.h>

#include "base/host.h"
#include "event/user_read.h"
#include "intercept.h"
#include "machines.h"
#include "sampler.h"

static struct perfring_attr accepted;

static int accept_as_software(struct perfring_attr *attr)
{
	accepted = *attr;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_TASK_CLOCK;
	attr->config1 = 0;
	attr->precise_ip = 0;
	attr->exclude_kernel = 1;
	return 0;
}

static void use_driver(const char *machine, int (*driver)(struct perfring_attr *, int *))
{
	test_need_perf_events();
	use_machine(machine);
	intercept_open = driver;
}

/* Precise events go to IBS, which has two levels, only samples, and excludes nothing. */
static int amd(struct perfring_attr *attr, int *cpu __attribute__((unused)))
{
	const bool excludes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
			      attr->exclude_idle || attr->exclude_host || attr->exclude_guest;

	if (attr->precise_ip > 2)
		return EOPNOTSUPP;
	if (attr->precise_ip > 0 && (excludes || attr->sample_period == 0))
		return EINVAL;
	return accept_as_software(attr);
}

static int open_sampling(const char *name)
{
	struct perfring_attr attr = parsed(name);

	perfring_attr_set_period(&attr, 1000000);
	return open_self(&attr);
}

static const struct {
	const char *name;
	unsigned int precise_ip;
	bool exclude_guest;
} amd_cases[] = {
	{ "cycles", 0, true },	  { "cycles:p", 1, false }, { "cycles:pp", 2, false },
	{ "cycles:P", 2, false }, { "r76:p", 1, false },    { "cycles:Pu", 0, true },
	{ "cycles:PH", 0, true },
};

TEST_EACH(amd_is_as_precise_as_the_modifiers_allow, PFR_COUNT(amd_cases))
{
	use_driver(AMD_MACHINE, amd);
	ASSERT_OK(open_sampling(amd_cases[_i].name));
	ck_assert_uint_eq(accepted.precise_ip, amd_cases[_i].precise_ip);
	ck_assert_int_eq(accepted.exclude_guest, amd_cases[_i].exclude_guest);
}

TEST(amd_drops_no_exclusion_that_was_asked_for)
{
	struct perfring_counters *counters;

	use_driver(AMD_MACHINE, amd);
	ASSERT_FAILS(open_sampling("cycles:pu"), EINVAL, "only if nothing is excluded");
	ASSERT_FAILS(open_sampling("cycles:pH"), EINVAL, "only if nothing is excluded");
	ASSERT_FAILS(open_sampling("cycles:ppp"), EOPNOTSUPP, "cannot be that precise");

	struct perfring_attr attr = parsed("cycles");

	perfring_attr_set_frequency(&attr, 99);
	perfring_attr_set_precise(&attr, PERFRING_PRECISE_BEST);
	ASSERT_OK(open_self(&attr));
	ck_assert_uint_eq(accepted.precise_ip, 2);

	/* A count has no ip to be precise about. */
	attr = parsed("cycles:ppu");
	ASSERT_OK(perfring_counters_new(&counters, &attr, 1, NULL, &test_error));
	perfring_counters_free(counters);
}

static int sapphire_rapids(struct perfring_attr *attr, int *cpu __attribute__((unused)))
{
	const bool follows_aux = intercept_leader && intercept_leader->config == 0x8203;

	if (attr->config == 0x1cd && (attr->sample_type & PERF_SAMPLE_DATA_SRC) && !follows_aux)
		return ENODATA;
	return accept_as_software(attr);
}

TEST(mem_loads_names_the_group_that_it_needs)
{
	struct perfring_attr *attrs;

	use_driver(INTEL_MACHINE "cpu/events/mem-loads-aux event=0x03,umask=0x82\n",
		   sapphire_rapids);
	ASSERT_OK(perfring_attr_parse_list(&attrs, "{mem-loads-aux,mem-loads}", &test_error));
	attrs[1].sample_type |= PERF_SAMPLE_DATA_SRC;
	ASSERT_FAILS(open_self(&attrs[1]), ENODATA, "{mem-loads-aux,mem-loads}");
	ASSERT_OK(
		perfring_event_open(&attrs[1], 0, -1, ASSERT_OK(open_self(attrs)), 0, &test_error));
	free(attrs);
}

/* The kernel checks the privilege before it finds that a software event has no branches. */
TEST(branches_of_user_space_need_no_privilege)
{
	struct perfring_attr attr = parsed("cpu-clock");
	int64_t level;

	test_need_host();
	test_need_root();
	ASSERT_OK(pfr_read_number(&level, "/proc/sys/kernel/perf_event_paranoid"));
	if (level != 2)
		test_skip("needs perf_event_paranoid 2");
	test_drop_privileges();
	attr.exclude_kernel = 1;
	perfring_attr_sample_branches(&attr, 0);
	ASSERT_FAILS(open_self(&attr), EOPNOTSUPP, "cannot record such a branch stack");
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	ASSERT_FAILS(open_self(&attr), EACCES, "exclude_hv");
}

TEST(an_uncore_count_covers_every_socket_whatever_the_cpus)
{
	const struct perfring_counters_options options = { sizeof(options), .cpus = "0" };
	struct perfring_counters *counters;
	struct perfring_count count;

	test_need_guest();
	/* The CPU clock of each of the two CPUs stands in for a socket. */
	use_machine("socket/type 1\nsocket/cpumask 0,1\n");

	const struct perfring_attr attr = parsed("socket/config=0/");
	const size_t descriptors = test_count_descriptors();

	ASSERT_OK(perfring_counters_new(&counters, &attr, 1, &options, &test_error));
	ck_assert_uint_eq(test_count_descriptors(), descriptors + 2);
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	usleep(50000);
	ASSERT_OK(perfring_counters_read(counters, &count, &test_error));
	ck_assert_uint_ge(count.value, 100000000);
	perfring_counters_free(counters);
}

#if defined(__x86_64__) || defined(__i386__)
/* Executing rdpmc here would end the test with SIGSEGV. */
TEST(topdown_metrics_are_not_read_as_a_counter)
{
	const struct perf_event_mmap_page page = {
		.index = (1U << 29) + 1,
		.cap_user_rdpmc = 1,
		.cap_user_time = 1,
		.pmc_width = 48,
	};
	struct perfring_value value;

	ck_assert(!pfr_user_read(&page, &value));
}
#endif
