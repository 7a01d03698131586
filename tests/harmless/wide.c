// SPDX-License-Identifier: MIT
/* A machine with 32 CPUs and little memory, whose CPUs come and go. */
#include <inttypes.h>

#include <perfring/sleep.h>

#include "../capture/rig.h"
#include "tracer/need-bpf.h"

static void set_online(int cpu, bool online)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
	test_write_file(path, online ? "1" : "0", 1);
}

static uint64_t shell_number(const char *command)
{
	char *output;

	ck_assert_int_eq(test_shell(&output, "%s", command), 0);

	const uint64_t number = strtoull(output, NULL, 10);

	free(output);
	return number;
}

static uint64_t bytes_in_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uint64_t total = 0;
	char line[512], *end;

	ck_assert_ptr_nonnull(maps);
	while (fgets(line, sizeof(line), maps)) {
		const uint64_t start = strtoull(line, &end, 16);

		if (strstr(line, "[perf_event]"))
			total += strtoull(end + 1, NULL, 16) - start;
	}
	fclose(maps);
	return total;
}

TEST_EACH(default_rings_take_a_small_share_of_the_memory, 2)
{
	const uint64_t cgroup_limit = 64 << 20;
	struct perfring_attr attr;

	test_need_wide_guest();

	uint64_t available = shell_number("awk '/MemAvailable/ { print $2 }' /proc/meminfo") << 10;

	if (_i) {
		ck_assert_int_eq(
			test_shell(NULL,
				   "cd /sys/fs/cgroup && echo +memory >cgroup.subtree_control && "
				   "mkdir -p small && echo %" PRIu64 " >small/memory.max && "
				   "echo %d >small/cgroup.procs",
				   cgroup_limit, getpid()),
			0);
		available = cgroup_limit;
	}
	ASSERT_OK(perfring_attr_parse(&attr, "context-switches", &test_error));
	perfring_attr_set_period(&attr, 1);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);
	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	stream = perfring_capture_stream(capture);
	ASSERT_OK(perfring_capture_spawn(capture, (char *[]){ "sleep", "0.1", NULL }, &test_error));
	ck_assert(bytes_in_rings() > available / 32 && bytes_in_rings() < available / 7);
	ck_assert(rig_has_notice("of memory is available"));
	rig_drain();
	ck_assert_uint_gt(tally.types[PERF_RECORD_SAMPLE], 0);
}

static void pin(pid_t pid, int cpu)
{
	ck_assert_int_eq(test_shell(NULL,
				    "for task in /proc/%d/task/*; do taskset -p %x ${task##*/} "
				    ">/dev/null; done",
				    pid, 1U << cpu),
			 0);
}

/* Reads the stream up to now, and counts the gaps on `cpu`. */
static size_t catch_up(int cpu)
{
	const uint64_t now = perfring_now();
	size_t gaps = 0;

	while (perfring_capture_horizon(capture) < now + 200 * PFR_MILLISECOND) {
		const int ret = rig_next(20);

		ASSERT_QUIETLY(ret > 0 || ret == -EAGAIN);
		if (ret > 0 && record.type == PERF_RECORD_LOST && record.lost.lost == 0)
			gaps += record.cpu == cpu;
	}
	return gaps;
}

/* A task's own events and CPU-wide ones, on a CPU that starts offline or leaves for a moment. */
TEST_EACH(a_cpu_that_comes_online_is_covered, 4)
{
	const bool cpu_wide = _i / 2, starts_offline = _i % 2;
	const int cpu = 20 + _i;
	int go;

	test_need_wide_guest();
	if (starts_offline)
		set_online(cpu, false);
	rig_new((struct perfring_capture_options){ .cpu_wide = cpu_wide, .ring_size = 256 << 10 });

	const pid_t pid = rig_start("idle", 20, &go);

	ASSERT_OK(perfring_capture_attach_process(capture, pid, &test_error));
	if (!starts_offline)
		set_online(cpu, false);
	set_online(cpu, true);
	/* Only CPU-wide events have missed anything. */
	ck_assert_int_eq(catch_up(cpu) > 0, cpu_wide);
	ck_assert_uint_eq(catch_up(cpu), 0);
	pin(pid, cpu);
	close(go);
	rig_drain();
	rig_assert_faults(5, 20);
	ck_assert(tally.cpus >> cpu & 1);
}

TEST(a_trace_survives_cpus_that_keep_coming_and_going)
{
	static char script[] = "for cpu in 3 9 31 3; do "
			       "online=/sys/devices/system/cpu/cpu$cpu/online; "
			       "taskset -c $cpu true; echo 0 >$online; echo 1 >$online; "
			       "taskset -c $cpu $0 plain 10; done";
	char *const argv[] = { "sh", "-c", script, (char *)test_built("tests/capture/subject"),
			       NULL };
	struct perfring_value count;

	test_need_wide_guest();
	rig_new((struct perfring_capture_options){ .ring_size = 512 << 10 });
	ASSERT_OK(perfring_capture_spawn(capture, argv, &test_error));
	rig_drain();
	ck_assert(tally.faults[0] == 40 && tally.types[PERF_RECORD_LOST] == 0);
	ASSERT_OK(perfring_capture_read(capture, 0, &count, &test_error));
	ck_assert_uint_eq(count.value, tally.samples);
}

static int count_timer_sleep(const struct perfring_sleep *sleep, void *count)
{
	*(int *)count += sleep->name && strcmp(sleep->name, "sleep") == 0 && sleep->stack &&
			 sleep->waker.interrupt == PERFRING_INTERRUPT_TIMER;
	return 0;
}

/* Rings and maps are counted whole, whether or not this process has touched their pages. */
static uint64_t bytes_of_tracer(void)
{
	char command[128];

	snprintf(command, sizeof(command), "awk '/^RssAnon/ { print $2 }' /proc/%d/status",
		 getpid());

	const uint64_t own = shell_number(command) << 10;

	snprintf(command, sizeof(command),
		 "cat /proc/%d/fdinfo/* | awk '/^memlock/ { sum += $2 } END { print sum }'",
		 getpid());

	const uint64_t in_bpf = shell_number(command);

	ck_assert_uint_gt(in_bpf, 8 << 20);
	return own + in_bpf + bytes_in_rings();
}

TEST(the_bpf_source_is_small_and_covers_a_cpu_that_comes_online)
{
	static char script[] = "echo 1 >/sys/devices/system/cpu/cpu25/online; "
			       "usleep 500000; exec taskset -c 25 sleep 0.5";
	struct perfring_tracer_options options = { .size = sizeof(options),
						   .source = PERFRING_SOURCE_BPF };
	int count = 0;
	const struct perfring_sleeps_options callbacks = { .size = sizeof(callbacks),
							   .on_sleep = count_timer_sleep,
							   .context = &count };
	struct perfring_system *system;
	struct perfring_sleeps *sleeps;
	struct perfring_tracer *tracer;
	char *const argv[] = { "sh", "-c", script, NULL };

	test_need_wide_guest();
	test_need_bpf();
	set_online(25, false);
	ASSERT_OK(perfring_system_new(&system, NULL, &test_error));
	ASSERT_OK(perfring_sleeps_new(&sleeps, system, &callbacks, &test_error));
	ASSERT_OK(perfring_command_new(&options.command, argv, &test_error));
	ASSERT_OK(perfring_tracer_new(&tracer, sleeps, &options, &test_error));
	while (ASSERT_OK(perfring_tracer_next(tracer, &record, -1, &test_error)) > 0)
		continue;
	ASSERT_OK(perfring_sleeps_finish(sleeps, &test_error));
	fprintf(stderr, "%" PRIu64 " KiB\n", bytes_of_tracer() >> 10);
	ck_assert_uint_lt(bytes_of_tracer(), 64 << 20);
	ck_assert_int_eq(count, 1);
}
