// SPDX-License-Identifier: MIT
/* The examples count, count-region, numa and watch. */
#include <stdio.h>

#include "guest/guest.h"

static char *output;

static int run(const char *program, const char *arguments)
{
	test_need_root();
	free(output);
	return test_shell(&output, "%s %s 2>&1", test_built("%s", program), arguments);
}

#define ASSERT_SAYS(words) ck_assert_msg(strstr(output, words), "no \"%s\" in: %s", words, output)

/* The number that starts the first line after `from` that holds `words`. */
static double figure(const char *from, const char *words)
{
	const char *at = strstr(from, words);

	ck_assert_msg(at, "no \"%s\" in: %s", words, from);
	while (at > from && at[-1] != '\n')
		at--;
	return strtod(at, NULL);
}

TEST(count_follows_children_and_keeps_the_status)
{
	char arguments[1024];

	snprintf(arguments, sizeof(arguments),
		 "-e '{faults,task-clock}' -e cs -- sh -c '%s >/dev/null; sleep 0.01; exit 3'",
		 test_built("examples/count-region"));
	ck_assert_int_eq(run("examples/count", arguments), 3);
	ck_assert(figure(output, "faults") > 1000);
	ck_assert(figure(output, "task-clock") > 100000);
	ck_assert(figure(output, " cs") >= 2);
}

TEST(count_agrees_with_perf)
{
	const char *job = "-e raw_syscalls:sys_enter -- env -i dd if=/dev/zero of=/dev/null "
			  "count=500 status=none";
	char *perf;

	test_need_program("perf");
	test_need_program("unshare");
	ck_assert_int_eq(run("examples/count", job), 0);
	if (test_shell(&perf,
		       "unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; perf stat -x, "
		       "%s' 2>&1",
		       job) != 0)
		test_skip("perf cannot see tracefs");
	ck_assert(figure(output, "sys_enter") > 1000);
	ck_assert_double_eq_tol(figure(output, "sys_enter"), figure(perf, "sys_enter"), 20);
	free(perf);
}

TEST(count_explains_mistakes)
{
	ck_assert_int_eq(run("examples/count", "-e task-clok -- true"), 2);
	ASSERT_SAYS("did you mean task-clock?");
	ck_assert_int_eq(run("examples/count", "-- /no/such/program"), 127);
	ASSERT_SAYS("/no/such/program");
	ck_assert_int_eq(run("examples/count", "-e cs:u -- echo has-run"), 1);
	ck_assert_ptr_null(strstr(output, "has-run"));
	ck_assert_int_eq(run("examples/count", "-e cs"), 2);
	ASSERT_SAYS("usage:");
}

TEST(count_lists_events)
{
	test_need_host();
	ck_assert_int_eq(run("examples/count", "--list"), 0);
	ASSERT_SAYS("\ntask-clock\n");
}

TEST(count_covers_every_cpu)
{
	test_need_guest();
	ck_assert_int_eq(run("examples/count", "-a -e cpu-clock -- sleep 0.1"), 0);
	ck_assert(figure(output, "cpu-clock") >= 2e8);
}

TEST(count_region_sees_only_first_writes_fault)
{
	ck_assert_int_eq(run("examples/count-region", ""), 0);
	ck_assert(figure(output, "page-faults") >= 1000);
	ASSERT_SAYS("again");
	ck_assert(figure(strstr(output, "again"), "page-faults") < 50);
}

TEST(numa_says_when_it_cannot_count)
{
	/* This stand-in is given no events. */
	ck_assert_int_eq(run("tests/examples/numa-stand-in", "-- true"), 1);
	ASSERT_SAYS("cannot be counted here");
	ASSERT_SAYS("not supported");
	ck_assert_int_eq(run("examples/numa", ""), 2);
	ASSERT_SAYS("usage:");
}

/* The codes are those of perf's tables for each CPU. */
static const struct {
	const char *cpuinfo, *arm_remote_alias, *first, *remote;
} numa_machines[] = {
	{ "vendor_id\t: GenuineIntel\ncpu family\t: 6\n", NULL, "6", "10006" },
	{ "vendor_id\t: AuthenticAMD\ncpu family\t: 21\n", NULL, "6", "10006" },
	{ "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\n", NULL, "843", "4043" },
	{ "vendor_id\t: AuthenticAMD\ncpu family\t: 23\nmodel\t\t: 49\n", NULL, "843", "4043" },
	{ "CPU implementer\t: 0x41\n", "remote_access", "37", "31" },
	{ "CPU implementer\t: 0x41\n", "remote_access_rd", "37", "38" },
};

static void write_arm_pmu_file(const char *folder, const char *name, const char *text)
{
	test_write_file(test_scratch("sys/bus/event_source/devices/armv8_pmuv3/%s%s", folder, name),
			text, strlen(text));
}

TEST_EACH(numa_splits_the_loads_of_a_stand_in_pmu, PFR_COUNT(numa_machines))
{
	char terms[32];

	test_write_file(test_scratch("proc/cpuinfo"), numa_machines[_i].cpuinfo,
			strlen(numa_machines[_i].cpuinfo));
	if (numa_machines[_i].arm_remote_alias) {
		snprintf(terms, sizeof(terms), "config=0x%s", numa_machines[_i].remote);
		write_arm_pmu_file("", "type", "50");
		write_arm_pmu_file("", "cpus", "0-1");
		write_arm_pmu_file("events/", "ll_cache_miss_rd", "config=0x37");
		write_arm_pmu_file("events/", numa_machines[_i].arm_remote_alias, terms);
	}
	setenv("PERFRING_PROCFS", test_scratch("proc"), 1);
	setenv("PERFRING_SYSFS", test_scratch("sys"), 1);
	setenv("NUMA_FIRST", numa_machines[_i].first, 1);
	setenv("NUMA_REMOTE", numa_machines[_i].remote, 1);
	ck_assert_int_eq(run("tests/examples/numa-stand-in", "-- sh -c 'exit 4'"), 4);
	ck_assert(figure(output, "remote loads") > 10);
	ck_assert(figure(output, "local loads") > 100 * figure(output, "remote loads"));
}

TEST(watch_names_each_writer)
{
#ifndef PFR_HAVE_ELFUTILS
	test_skip("built without elfutils");
#endif
	ck_assert_int_eq(run("examples/watch", ""), 0);
	ASSERT_SAYS("thread clerk wrote to balance in embezzle");
	ASSERT_SAYS("thread watch wrote to balance in deposit, called from ");

	size_t lines = 0;

	for (const char *at = output; (at = strchr(at, '\n')); at++)
		lines++;
	ck_assert_uint_eq(lines, 3);
}
