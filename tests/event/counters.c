// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "intercept.h"
#include "sampler.h"

static struct perfring_counters *counters;
static struct perfring_count counts[4];

static int make(const char *events, struct perfring_counters_options options)
{
	struct perfring_attr *attrs;
	const int count = ASSERT_OK(perfring_attr_parse_list(&attrs, events, &test_error));

	test_need_perf_events();
	options.size = sizeof(options);

	const int ret =
		perfring_counters_new(&counters, attrs, (size_t)count, &options, &test_error);

	free(attrs);
	return ret;
}

#define MAKE(events, ...) make(events, (struct perfring_counters_options){ __VA_ARGS__ })
#define READ() ASSERT_OK(perfring_counters_read(counters, counts, &test_error))

TEST(singles_and_groups_count_only_while_enabled)
{
	ASSERT_OK(MAKE("faults:u,{task-clock,minor-faults,major-faults}:u", 0));
	fault(300);
	READ();
	for (size_t i = 0; i < 4; i++)
		ck_assert(!counts[i].counted && counts[i].value == 0);

	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault(500);
	spin(20);
	ASSERT_OK(perfring_counters_disable(counters, &test_error));
	fault(300);
	READ();
	ck_assert_uint_le(counts[0].value - 500, 60);
	ck_assert_uint_le(counts[2].value - 500, 60);
	ck_assert_uint_ge(counts[1].value, 19000000);
	ck_assert(counts[3].counted && counts[3].value < 60);
	ck_assert(counts[0].scaled == (double)counts[0].value);
	ck_assert_uint_eq(counts[1].time_running, counts[3].time_enabled);
	ck_assert(counts[0].id != 0 && counts[1].id != counts[2].id);
	perfring_counters_free(counters);
}

static void fault_in_a_child(size_t count)
{
	if (fork() == 0) {
		fault(count);
		_exit(0);
	}
	wait(NULL);
}

TEST_EACH(children_count_with_inherit_and_reset_forgets_them, 2)
{
	ASSERT_OK(MAKE("{faults,task-clock}:u", .inherit = _i));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault_in_a_child(2000);
	spin(50);
	READ();
	ck_assert_int_eq(counts[0].value >= 2000, _i);

	const uint64_t time = counts[0].time_enabled;

	ASSERT_OK(perfring_counters_reset(counters, &test_error));
	READ();
	ck_assert_uint_lt(counts[0].value, 60);
	ck_assert_uint_lt(counts[0].time_enabled, time);
	perfring_counters_free(counters);
}

/* An event that is tied to a CPU stops running when its task leaves, as a multiplexed one does. */
static int tied_cpu;

static int tie_to_one_cpu(struct perfring_attr *attr __attribute__((unused)), int *cpu)
{
	*cpu = tied_cpu;
	return 0;
}

TEST(a_count_that_ran_part_of_the_time_is_scaled)
{
	test_need_two_cpus();
	tied_cpu = test_pin(0);
	intercept_open = tie_to_one_cpu;
	test_pin(1);
	ASSERT_OK(MAKE("task-clock:u", 0));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	spin(30);
	READ();
	ck_assert(!counts[0].counted && counts[0].time_enabled > 0 && counts[0].scaled == 0);

	test_pin(0);
	spin(30);
	READ();
	ck_assert(counts[0].counted);
	ck_assert_uint_ge(counts[0].time_enabled - counts[0].time_running, 25000000);
	ck_assert_double_eq_tol(counts[0].scaled / (double)counts[0].time_enabled, 1, 0.1);
	perfring_counters_free(counters);
}

TEST(user_read_falls_back_for_software_events)
{
	ASSERT_OK(MAKE("faults:u", .user_read = true));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault(100);
	READ();
	ck_assert(counts[0].value >= 100 && !counts[0].user_read);
	perfring_counters_free(counters);
}

TEST(a_failure_leaves_nothing_open)
{
	const size_t descriptors = test_count_descriptors();

	ASSERT_FAILS(MAKE("faults:u,{task-clock,cs}:u", 0), EINVAL, "cs:u");
	ck_assert_ptr_null(counters);
	ASSERT_FAILS(MAKE("faults:u", .pid = 1, .user_read = true), EINVAL, "calling thread");
	ASSERT_FAILS(MAKE("faults:u", .pid = 1, .cpus = "0"), EINVAL, "whole CPUs");
	ASSERT_FAILS(MAKE("faults:u", .cpus = "8000"), ENODEV, "CPU 8000");
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
}

TEST_EACH(whole_cpus_are_summed, 2)
{
	test_need_guest();
	test_pin(0);
	ASSERT_OK(MAKE("cpu-clock,faults", .cpus = _i ? "1" : NULL, .system_wide = true));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault_in_a_child(2000);
	usleep(100000);
	READ();
	ck_assert_int_eq(counts[1].value >= 2000, !_i);
	ck_assert_uint_ge(counts[0].value, _i ? 100000000 : 200000000);
	ck_assert_uint_eq(counts[0].time_enabled, counts[0].time_running);
	perfring_counters_free(counters);
}

TEST(a_package_event_counts_on_its_cpus_in_its_unit)
{
	struct perfring_attr attr = parsed("cpu-clock");

	test_need_guest();
	strcpy(attr.cpus, "1");
	attr.scale = 1e-9;
	ASSERT_OK(perfring_counters_new(&counters, &attr, 1, NULL, &test_error));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	usleep(100000);
	READ();
	ck_assert(counts[0].scaled >= 0.1 && counts[0].scaled < 60);
	perfring_counters_free(counters);
}
