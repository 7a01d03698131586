// SPDX-License-Identifier: MIT
/* Two types of core, one CPU of each. The task clock on that CPU stands in for its counters. */
#include <errno.h>
#include <stdio.h>

#include "intercept.h"
#include "machines.h"
#include "sampler.h"

#define BIG 4
#define SMALL 60

static int big_cpu, small_cpu;
static uint64_t last_core_type;

static int emulate(struct perfring_attr *attr, int *cpu)
{
	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	last_core_type = attr->type == PERF_TYPE_HARDWARE ? attr->config >> 32 : attr->type;

	const int served = last_core_type == SMALL ? small_cpu : big_cpu;

	if (*cpu >= 0 && *cpu != served)
		return ENOENT;
	*cpu = served;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_TASK_CLOCK;
	return 0;
}

static void use_hybrid(void)
{
	char files[256];

	test_need_perf_events();
	test_need_two_cpus();
	small_cpu = test_pin(1);
	big_cpu = test_pin(0);
	snprintf(files, sizeof(files),
		 "cpu_core/type %d\ncpu_core/cpus %d\ncpu_atom/type %d\ncpu_atom/cpus %d\n", BIG,
		 big_cpu, SMALL, small_cpu);
	use_machine(files);
	/* Another PMU's list of CPUs, however long, is of no concern to the cores. */
	test_write_file(test_scratch("sys/bus/event_source/devices/cstate_core/type"), "70", 2);
	test_write_file(test_scratch("sys/bus/event_source/devices/cstate_core/cpumask"),
			memset((char[4000]){ 0 }, '1', 4000), 4000);
	intercept_open = emulate;
}

TEST_EACH(an_event_goes_to_the_core_type_of_its_cpu, 2)
{
	use_hybrid();

	const struct perfring_attr attr = parsed(_i ? "rc0:u" : "instructions:u");

	ASSERT_OK(perfring_event_open(&attr, 0, small_cpu, -1, 0, &test_error));
	ck_assert_uint_eq(last_core_type, SMALL);
	/* What sysfs said is remembered. */
	setenv("PERFRING_SYSFS", test_scratch("gone"), 1);
	ASSERT_OK(perfring_event_open(&attr, 0, big_cpu, -1, 0, &test_error));
	ck_assert_uint_eq(last_core_type, BIG);
	ASSERT_FAILS(open_self(&attr), EINVAL, "several types of core");
}

TEST(a_core_type_can_be_named)
{
	use_hybrid();

	const struct perfring_attr attr = parsed("cpu_atom/instructions/u");

	ck_assert_uint_eq(attr.type, PERF_TYPE_HARDWARE);
	ck_assert_uint_eq(attr.config, (uint64_t)SMALL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	ASSERT_OK(open_self(&attr));
}

TEST(counters_sum_the_core_types_without_scaling_them_up)
{
	struct perfring_counters *counters;
	struct perfring_attr *attrs;
	struct perfring_count counts[4];

	use_hybrid();
	ASSERT_OK(perfring_attr_parse_list(&attrs, "{cycles,rc0}:u,cpu_atom/cycles/u,task-clock:u",
					   &test_error));
	ASSERT_OK(perfring_counters_new(&counters, attrs, 4, NULL, &test_error));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	spin(100);
	test_pin(1);
	spin(100);
	ASSERT_OK(perfring_counters_read(counters, counts, &test_error));
	ck_assert_double_eq_tol(counts[0].scaled / counts[3].scaled, 1, 0.15);
	ck_assert_double_eq_tol((double)counts[1].value / counts[3].scaled, 1, 0.15);
	ck_assert(counts[2].scaled == (double)counts[2].value);
	ck_assert_uint_le(counts[2].value, counts[3].value - 90000000);
	perfring_counters_free(counters);
	free(attrs);
}
