// SPDX-License-Identifier: MIT
/* Two types of core, one CPU of each. The task clock on that CPU stands in for its counters. */
#include <errno.h>
#include <stdio.h>

#include "event/open.h"
#include "intercept.h"
#include "machines.h"
#include "sampler.h"

#define BIG 4
#define SMALL 60

static int big_cpu, small_cpu;
static uint64_t last_core_type;

#define SLOTS 0x400
#define TOPDOWN_RETIRING 0x8000

static uint64_t core_type_of(const struct perfring_attr *attr)
{
	if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE)
		return attr->type;
	return attr->config >> 32 ? attr->config >> 32 : BIG;
}

/* The rules of Linux 6.12 for Alder Lake. Only the small cores have L1-icache-loads. */
static int check_rules(const struct perfring_attr *attr)
{
	const struct perfring_attr *leader = intercept_leader;
	const uint32_t l1d_load_misses = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
	const uint32_t lacked =
		core_type_of(attr) == SMALL ? l1d_load_misses : PERF_COUNT_HW_CACHE_L1I;

	if (attr->type == PERF_TYPE_HW_CACHE && (uint32_t)attr->config == lacked)
		return ENOENT;
	if (leader && leader->type != PERF_TYPE_SOFTWARE &&
	    core_type_of(leader) != core_type_of(attr))
		return EINVAL;
	if (attr->type == BIG && attr->config == TOPDOWN_RETIRING &&
	    (!leader || leader->config != SLOTS))
		return EINVAL;
	return 0;
}

static int emulate(struct perfring_attr *attr, int *cpu)
{
	const struct perfring_attr *leader = intercept_leader;

	if (attr->type == PERF_TYPE_SOFTWARE) {
		/* A member must share the CPU that its leader's stand-in was tied to. */
		if (leader && leader->type != PERF_TYPE_SOFTWARE)
			*cpu = core_type_of(leader) == SMALL ? small_cpu : big_cpu;
		return 0;
	}

	const int refusal = check_rules(attr);

	if (refusal)
		return refusal;
	last_core_type = core_type_of(attr);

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
	char files[1024];

	test_need_perf_events();
	test_need_two_cpus();
	small_cpu = test_pin(1);
	big_cpu = test_pin(0);
	snprintf(files, sizeof(files),
		 "cpu_core/type %d\ncpu_core/cpus %d\ncpu_atom/type %d\ncpu_atom/cpus %d\n"
		 "cpu_core/events/slots config=0x400\n"
		 "cpu_core/events/topdown-retiring config=0x8000\n"
		 "cpu_atom/events/topdown-retiring config=0xc2\n",
		 BIG, big_cpu, SMALL, small_cpu);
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

/* Counts `names` over 30 ms on each type of core. Returns how many events they are. */
static int count_on_both(const char *names, struct perfring_attr **attrs,
			 struct perfring_count *counts)
{
	const int count = ASSERT_OK(perfring_attr_parse_list(attrs, names, &test_error));
	struct perfring_counters *counters;

	ASSERT_OK(perfring_counters_new(&counters, *attrs, (size_t)count, NULL, &test_error));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	spin(30);
	test_pin(1);
	spin(30);
	ASSERT_OK(perfring_counters_read(counters, counts, &test_error));
	perfring_counters_free(counters);
	return count;
}

TEST(a_group_of_aliases_becomes_one_for_each_core_type)
{
	static const char *const names[] = {
		"slots:u",	"cpu_core/topdown-retiring/u", "cpu_core/cycles/u",
		"task-clock:u", "cpu_atom/topdown-retiring/u", "cpu_atom/cycles/u",
	};
	struct perfring_count counts[PFR_COUNT(names)];
	struct perfring_attr *attrs;

	use_hybrid();
	ck_assert_int_eq(
		count_on_both("{slots,topdown-retiring,cycles,task-clock}:u", &attrs, counts),
		PFR_COUNT(names));
	for (size_t i = 0; i < PFR_COUNT(names); i++) {
		ck_assert_str_eq(attrs[i].name, names[i]);
		ck_assert_int_eq(attrs[i].joins_group, i != 0 && i != 4);
		ck_assert_uint_ge(counts[i].value, 25000000);
	}
	free(attrs);
}

TEST(an_event_that_one_core_type_lacks_is_counted_on_the_other_and_marked)
{
	struct perfring_count counts[3];
	struct perfring_attr *attrs;

	use_hybrid();
	count_on_both("{L1-dcache-load-misses,cycles}:uD,L1-icache-loads:u", &attrs, counts);
	ck_assert(counts[0].partial && !counts[1].partial && counts[2].partial);
	ck_assert_uint_ge(counts[0].value, 25000000);
	ck_assert_uint_ge(counts[2].value, 25000000);
	ck_assert_uint_ge(counts[1].value, counts[0].value + 25000000);
	ck_assert(counts[0].scaled == (double)counts[0].value);

	/* A capture keeps to the CPUs that have it. */
	ck_assert_int_eq(pfr_attr_narrow_to_cores(&attrs[0], &test_error), 1);
	ck_assert(pfr_attr_serves_cpu(&attrs[0], big_cpu) &&
		  !pfr_attr_serves_cpu(&attrs[0], small_cpu));
	ck_assert_int_eq(pfr_attr_narrow_to_cores(&attrs[1], &test_error), 0);
	free(attrs);
}

static int find_icache_loads(const struct perfring_event_info *event, void *found)
{
	*(bool *)found |= strcmp(event->name, "L1-icache-loads") == 0;
	return 0;
}

TEST(an_event_of_the_small_cores_alone_is_listed)
{
	bool found = false;

	use_hybrid();
	ASSERT_OK(
		perfring_event_list(PERFRING_EVENTS_CACHE, find_icache_loads, &found, &test_error));
	ck_assert(found);
}

TEST_EACH(counters_put_slots_ahead_of_a_topdown_event, 2)
{
	struct perfring_count counts[3];
	struct perfring_attr *attrs;

	use_hybrid();

	const int count = count_on_both(_i ? "{topdown-retiring,slots}:uD" : "topdown-retiring:u",
					&attrs, counts);

	ck_assert_int_eq(count, 2 + _i);
	for (int i = 0; i < count; i++)
		ck_assert_uint_ge(counts[i].value, 25000000);

	const struct perfring_attr alone = parsed("cpu_core/topdown-retiring/u");

	ASSERT_FAILS(open_self(&alone), EINVAL, "{slots,topdown-retiring}");
	free(attrs);
}

#if defined(PFR_HAVE_LIBPFM) && defined(__x86_64__)
TEST(an_architectural_vendor_event_is_counted_on_both_core_types)
{
	struct perfring_count counts[2];
	struct perfring_attr *attrs;

	use_hybrid();
	setenv("LIBPFM_FORCE_PMU", "ix86arch", 1);
	ck_assert_int_eq(count_on_both("INSTRUCTION_RETIRED:u,task-clock:u", &attrs, counts), 2);
	ck_assert_uint_eq(attrs[0].config, 0xc0);
	ck_assert_double_eq_tol((double)counts[0].value / counts[1].scaled, 1, 0.15);
	free(attrs);
}

TEST(a_vendor_event_of_one_core_type_is_named_after_it)
{
	use_hybrid();
	setenv("LIBPFM_FORCE_PMU", "skl", 1);

	const struct perfring_attr attr = parsed("uops_issued.any:u");

	ck_assert_str_eq(attr.name, "skl::uops_issued.any:u");
	ck_assert(pfr_attr_serves_cpu(&attr, big_cpu) && !pfr_attr_serves_cpu(&attr, small_cpu));
}
#endif
