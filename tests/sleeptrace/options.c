// SPDX-License-Identifier: MIT
/* The command line: what people type is understood, and a mistake names its cause. */
#include <inttypes.h>

#include "quantity.h"
#include "report.h"

struct reading {
	const char *text;
	uint64_t value;
};

TEST(times_are_read_as_people_type_them)
{
	static const struct reading cases[] = {
		{ "2", 2000000000 },
		{ "2sec", 2000000000 },
		{ " 2 Seconds\n", 2000000000 },
		{ "1m30s", 90000000000 },
		{ "1 hour, 2 mins and 3.5 s", 3723500000000 },
		{ "1:02:03.5", 3723500000000 },
		{ "1.5h", 5400000000000 },
		{ "1d", 86400000000000 },
		{ "5\u00b5s", 5000 },
		{ "5\u03bcs", 5000 },
		{ "5\u00a0usec", 5000 },
		{ "280MS", 280000000 },
		{ ".5", 500000000 },
		{ "+1e-3s", 1000000 },
		{ "1,5", 1500000000 },
		{ "0,250 s", 250000000 },
		{ "1_000ms", 1000000000 },
		{ "1e99h", UINT64_MAX },
	};

	for (size_t i = 0; i < PFR_COUNT(cases); i++) {
		uint64_t value;

		ASSERT_OK(quantity_time(cases[i].text, SECOND_NS, &value, &test_error));
		ck_assert_msg(value == cases[i].value, "%s is %" PRIu64, cases[i].text, value);
	}
}

TEST(sizes_and_counts_are_read_as_people_type_them)
{
	static const struct reading sizes[] = {
		{ "4096", 4096 },    { "16K", 16384 },	      { "16 KiB", 16384 }, { "0.5kb", 512 },
		{ "0x4000", 16384 }, { "8,192 bytes", 8192 }, { "1M", 1048576 },
	};
	static const struct reading counts[] = {
		{ "10k", 10000 },     { "1.1K", 1100 },	   { "2M", 2000000 },
		{ "1e4", 10000 },     { "10,000", 10000 }, { "1 000 000", 1000000 },
		{ "10k / s", 10000 }, { "5 kHz", 5000 },
	};
	uint64_t value;

	for (size_t i = 0; i < PFR_COUNT(sizes); i++) {
		ASSERT_OK(quantity_size(sizes[i].text, &value, &test_error));
		ck_assert_msg(value == sizes[i].value, "%s is %" PRIu64, sizes[i].text, value);
	}
	for (size_t i = 0; i < PFR_COUNT(counts); i++) {
		ASSERT_OK(quantity_count(counts[i].text, &value, &test_error));
		ck_assert_msg(value == counts[i].value, "%s is %" PRIu64, counts[i].text, value);
	}
}

TEST(a_mistake_names_its_cause)
{
	static const char *const cases[][2] = {
		{ "", "give a command" },
		{ "--format xml true", "choose from text, folded" },
		{ "--min 5 true", "needs a unit" },
		{ "-d 1,500ms true", "thousands or decimals" },
		{ "-d 1:30 true", "minutes and seconds, or hours and minutes" },
		{ "-d 1m30 true", "last number needs a unit" },
		{ "-d 2weeks true", "\"weeks\" is no unit of time" },
		{ "-d -1 true", "cannot be negative" },
		{ "-d inf true", "a number is needed" },
		{ "-d '' true", "a number is needed" },
		{ "-d 0 true", "more than 0" },
		{ "--interval 10us true", "1 ms or more" },
		{ "--budget 12.5 true", "not a whole number" },
		{ "--budget 10k/m true", "no unit here" },
		{ "--stack-size 1M true", "from 256 bytes to 64k" },
		{ "--state , true", "needs a state" },
		{ "--thread '' true", "needs a name" },
		{ "-p nginx", "pidof" },
		{ "-p 99999999999", "out of range" },
		{ "-i saved -p 1", "takes no target" },
		{ "--no-children --cgroup none", "goes with -p" },
		{ "--save - true", "needs a file" },
		{ "--min 1s --max 1ms true", "less than --min" },
		{ "-o x.HTML true", "no format for x.HTML" },
		{ "-o x.SVG --interval 1 true", "svg format holds one report" },
	};

	test_need_host();
	for (size_t i = 0; i < PFR_COUNT(cases); i++) {
		ck_assert_msg(run("$S %s", cases[i][0]) == 2, "no mistake: %s", cases[i][0]);
		ASSERT_HAS(complaints, cases[i][1]);
	}
	ck_assert_int_eq(run("$S -p 2147483000"), 1);
	ASSERT_HAS(complaints, "no process or thread 2147483000");
	ck_assert_int_eq(run("PATH=. $S 1234"), 127);
	ASSERT_HAS(complaints, "put -p before");
	ck_assert_int_eq(run("PATH=. $S 'sleep 1'"), 127);
	ASSERT_HAS(complaints, "sh -c");
	MUST_RUN("$S --help && $S --version");
	ASSERT_HAS(answer, "usage: sleeptrace");
	ASSERT_HAS(answer, perfring_version());
}

TEST(units_and_lists_need_no_quotes)
{
	test_need_host();

	const pid_t first = start_workload("deadlock"), second = start_workload("deadlock");

	MUST_RUN("$TRACE -f=JSON -p %d, %d -d 200 millis --min 1 ms --budget 10k --top all "
		 "--state 's|D' --thread 'Backwards , other'",
		 first, second);
	ck_assert_double_eq(sum_of(",\"threads\":"), 2);
	ck_assert(json_number("", "duration_ns") > 190 * MILLISECOND &&
		  json_number("", "duration_ns") < 10000 * MILLISECOND);
	/* A program that is named like a unit is still the command. */
	MUST_RUN("cp /bin/echo sec && PATH=$PWD:$PATH $TRACE -d 2 sec hello");
	ck_assert_str_eq(answer, "hello\n");
}

TEST(the_advice_on_descriptors_names_the_flag)
{
	test_need_host();
	test_need_root();

	const pid_t pid = start_workload("crowd");

	ck_assert_int_eq(run("ulimit -n 100; $TRACE --source perf -d 0.1 -p %d", pid), 1);
	ASSERT_HAS(complaints, "--cpu-wide");
	ASSERT_LACKS(complaints, "cpu_wide");
}
