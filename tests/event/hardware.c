// SPDX-License-Identifier: MIT
/* The arm64 guest has an emulated PMU that counts exactly. The other guests have none. */
#include <errno.h>
#include <pthread.h>

#include "sampler.h"

#define LOOPS 5000000

static struct perfring_counters *counters;
static struct perfring_count counts[12];

/* Runs twice LOOPS instructions. */
static void loop(void)
{
#ifdef __aarch64__
	unsigned long left = LOOPS;

	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(left) : : "cc");
#endif
}

static void need_pmu(void)
{
	test_need_guest();
	if (!test_guest_is("arm64"))
		test_skip("needs a hardware PMU");
}

static void start(const char *events, bool user_read)
{
	const struct perfring_counters_options options = { sizeof(options),
							   .user_read = user_read };
	struct perfring_attr *attrs;
	const int count = ASSERT_OK(perfring_attr_parse_list(&attrs, events, &test_error));

	ASSERT_OK(perfring_counters_new(&counters, attrs, (size_t)count, &options, &test_error));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	free(attrs);
}

static void *measure(void *unused)
{
	perfring_counters_reset(counters, NULL);
	loop();
	ASSERT_OK(perfring_counters_read(counters, counts, &test_error));
	return unused;
}

TEST(hardware_counts_a_known_loop_under_each_name)
{
	need_pmu();
	start("{instructions,cycles}:u,r8:u,armv8_pmuv3/inst_retired/u", false);
	measure(NULL);
	for (size_t i = 0; i < 4; i++)
		ck_assert_double_eq_tol(counts[i].scaled / (2 * LOOPS), 1, 0.01);
	perfring_counters_free(counters);
}

TEST(hardware_samples_at_its_period)
{
	struct sampler sampler;

	need_pmu();

	const struct perfring_attr attr = parsed("cycles/period=1000000/uP");

	sampler_open(&sampler, &attr, 0, -1);
	loop();
	ck_assert_uint_le(sampler_count(&sampler) - 9, 2);
	sampler_close(&sampler);
}

TEST(twelve_events_share_seven_counters)
{
	need_pmu();
	start("{cycles}:u,r11:u,r11:u,r11:u,r11:u,r11:u,r11:u,r11:u,r11:u,r11:u,r11:u,r11:u",
	      false);
	for (int i = 0; i < 20; i++)
		loop();
	ASSERT_OK(perfring_counters_read(counters, counts, &test_error));
	for (size_t i = 0; i < 12; i++) {
		ck_assert(counts[i].counted);
		ck_assert_uint_lt(counts[i].time_running, counts[i].time_enabled * 8 / 10);
		ck_assert_uint_lt(counts[i].value, 40 * LOOPS * 8 / 10);
		ck_assert_double_eq_tol(counts[i].scaled / (40 * LOOPS), 1, 0.1);
	}
	perfring_counters_free(counters);
}

TEST(a_group_that_cannot_fit_and_a_missing_event_are_explained)
{
	struct perfring_attr *attrs;

	need_pmu();
	ASSERT_OK(perfring_attr_parse_list(&attrs, "{r8,r8,r8,r8,r8,r8,r8,r8},node-loads",
					   &test_error));
	ASSERT_FAILS(perfring_counters_new(&counters, attrs, 8, NULL, &test_error), EINVAL,
		     "not in this group");
	ASSERT_FAILS(open_self(&attrs[8]), ENOENT, "this CPU has no such event");
	free(attrs);
}

TEST_EACH(reads_skip_the_system_call_where_allowed, 2)
{
	pthread_t other;

	need_pmu();
	test_write_file("/proc/sys/kernel/perf_user_access", _i ? "1" : "0", 1);
	start("{instructions,cycles}:u,instructions:u", true);
	measure(NULL);
	for (size_t i = 0; i < 3; i++) {
		ck_assert_int_eq(counts[i].user_read, _i);
		ck_assert_double_eq_tol(counts[i].scaled / (2 * LOOPS), 1, 0.01);
		/* The emulator runs one instruction a nanosecond. */
		ck_assert_double_eq_tol((double)counts[i].time_enabled / (2 * LOOPS), 1, 0.5);
	}
	/* Another thread must not look at its own CPU's counters. */
	ck_assert_int_eq(pthread_create(&other, NULL, measure, NULL), 0);
	pthread_join(other, NULL);
	ck_assert(!counts[0].user_read && counts[0].value < LOOPS);
	perfring_counters_free(counters);
}

TEST(hardware_samples_hold_the_vector_length_for_unwinding)
{
	enum {
		VG = 46
	};
	struct sampler sampler;
	uint64_t granules;

	need_pmu();

	struct perfring_attr cycles = parsed("cycles:u"), clock = parsed("cpu-clock:u");

	perfring_attr_set_period(&cycles, LOOPS / 2);
	perfring_attr_sample_stacks(&cycles, PERFRING_STACKS_DWARF);
	cycles.sample_stack_user = 64;
	sampler_open(&sampler, &cycles, 0, -1);
	loop();
	ck_assert(sampler_next(&sampler));
	/* The emulated CPU has SVE. */
	ck_assert(perfring_regs_get(&sampler.detail.regs_user, VG, &granules));
	ck_assert(granules >= 2 && granules <= 32 && granules % 2 == 0);
	sampler_close(&sampler);

	/* The kernel would refuse the register here. */
	perfring_attr_set_frequency(&clock, 99);
	perfring_attr_sample_stacks(&clock, PERFRING_STACKS_DWARF);
	ASSERT_OK(open_self(&clock));
}
