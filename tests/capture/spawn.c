// SPDX-License-Identifier: MIT
/* Capturing a command: order, accounts, limits and the ways to wait. */
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <time.h>

#include "event/open.h"
#include "rig.h"

static pid_t spawn_shell(const char *script)
{
	return ASSERT_OK(perfring_capture_spawn(
		capture, (char *[]){ "sh", "-c", (char *)script, NULL }, &test_error));
}

/* Leaves the child to be reaped. */
static void wait_for_exit(pid_t pid)
{
	siginfo_t ignored;

	ck_assert_int_eq(waitid(P_PID, (id_t)pid, &ignored, WEXITED | WNOWAIT), 0);
}

TEST(threads_and_children_are_followed)
{
	struct perfring_attr clock;
	struct perfring_value count;
	uint64_t ticks = 0;

	rig_new(DEFAULTS);
	ASSERT_OK(perfring_attr_parse(&clock, "task-clock:u", &test_error));
	perfring_attr_set_period(&clock, 100000);
	ck_assert_int_eq(perfring_capture_add(capture, &clock, &ticks, &test_error), 1);
	rig_spawn("family", 5000);
	while (ASSERT_OK(rig_next(-1)) > 0) {
		ASSERT_QUIETLY(perfring_stream_find_id(stream, record.id) == (int)record.event);
		ASSERT_QUIETLY(record.context == (record.event == 0   ? (void *)&tally
						  : record.event == 1 ? &ticks
								      : NULL));
		ticks += record.event == 1;
	}
	rig_assert_faults(3, 5000);
	ck_assert_uint_gt(ticks, 0);
	ck_assert(tally.types[PERF_RECORD_FORK] == 2 && tally.types[PERF_RECORD_EXIT] == 3);
	ck_assert(tally.types[PERF_RECORD_COMM] == 1 && tally.types[PERF_RECORD_MMAP2] > 0);
	ASSERT_OK(perfring_capture_read(capture, 0, &count, &test_error));
	ck_assert_uint_eq(count.value, tally.samples);
	ck_assert_int_eq(perfring_capture_wait(capture, &test_error), 0);
}

TEST(inheritance_can_be_left_out)
{
	rig_new((struct perfring_capture_options){ .no_inherit = true, .no_side_band = true });
	rig_spawn("family", 10);
	rig_drain();
	rig_assert_faults(1, 10);
	ck_assert_uint_eq(perfring_stream_stats(stream)->records, tally.samples);
}

/* The reader sleeps through the whole run, so the kernel never gets to write a LOST record. */
TEST_EACH(delivered_plus_lost_is_what_happened, 2)
{
	const bool stalls_to_the_end = _i;
	struct perfring_value count;

	rig_new((struct perfring_capture_options){ .ring_size = 4096, .no_side_band = true });
	if (!pfr_has_format_lost())
		test_skip("this kernel does not count lost records");

	const pid_t pid = rig_spawn("family", 5000);

	if (stalls_to_the_end)
		wait_for_exit(pid);
	while (ASSERT_OK(rig_next(-1)) > 0)
		if (tally.samples % 64 == 0)
			usleep(1000);
	ASSERT_OK(perfring_capture_read(capture, 0, &count, &test_error));
	ck_assert_uint_gt(count.value, 15000);
	ck_assert(count.lost > 0 || !stalls_to_the_end);
	ck_assert_uint_eq(perfring_stream_stats(stream)->lost, count.lost);
	ck_assert_uint_eq(tally.samples + count.lost, count.value);
}

TEST(a_few_events_arrive_and_then_the_end)
{
	rig_new(DEFAULTS);
	rig_spawn("plain", 3);
	rig_drain();
	rig_assert_faults(1, 3);
	ck_assert_int_eq(rig_next(-1), 0);
}

TEST(a_thread_that_hops_between_cpus_is_in_order)
{
	test_need_two_cpus();
	rig_new(DEFAULTS);
	rig_spawn("hop", test_in_guest() ? 200 : 1000);
	rig_drain();
	rig_assert_faults(1, test_in_guest() ? 200 : 1000);

	struct perfring_value count;

	ASSERT_OK(perfring_capture_read(capture, 0, &count, &test_error));
	ck_assert_double_eq_tol((double)count.time_running / (double)count.time_enabled, 1, 0.3);
	ck_assert_uint_eq(tally.cpus & 3, 3);
}

/* Far more passes through the busy CPU's ring than it holds, so output cannot have waited. */
TEST(an_idle_cpu_does_not_hold_up_a_busy_one)
{
	const long count = test_in_guest() ? 20000 : 400000;

	test_pin(0);
	rig_new((struct perfring_capture_options){ .ring_size =
							   test_in_guest() ? 512 << 10 : 4 << 20 });
	rig_spawn("plain", count);
	rig_drain();
	rig_assert_faults(1, (uint64_t)count);
}

TEST(the_end_comes_with_the_command_and_not_its_daemon)
{
	pid_t daemon = 0;

	rig_new(DEFAULTS);
	spawn_shell("sleep 100 >/dev/null 2>&1 & exit 7");
	while (ASSERT_OK(rig_next(-1)) > 0)
		daemon = record.type == PERF_RECORD_FORK ? record.task.pid : daemon;
	ck_assert_int_eq(perfring_capture_wait(capture, &test_error), 7);
	ck_assert(daemon > 0 && kill(daemon, SIGKILL) == 0);
}

/* A thread target hangs up at once, while the capture goes on. */
TEST(the_one_descriptor_serves_a_loop_without_spinning)
{
	int go, ret = -EAGAIN;
	uint64_t wakeups = 0;

	rig_new(DEFAULTS);
	ASSERT_OK(perfring_capture_attach_thread(capture, rig_start("idle", 3, &go), &test_error));
	close(go);

	const uint64_t start = pfr_now();

	spawn_shell("sleep 0.5");
	for (; ret == -EAGAIN; wakeups++) {
		ASSERT_QUIETLY(poll(&(struct pollfd){ perfring_capture_fd(capture), POLLIN, 0 }, 1,
				    -1) == 1);
		while ((ret = rig_next(0)) > 0)
			continue;
	}
	ck_assert_int_eq(ret, 0);
	ck_assert_uint_gt(tally.samples, 3);
	ck_assert_uint_lt(wakeups, 20 + (pfr_now() - start) / (10 * PFR_MILLISECOND));
}

static volatile sig_atomic_t stops;

static void on_alarm(int number)
{
	(void)number;
	if (stops)
		perfring_stream_stop(stream);
}

TEST(a_timeout_a_signal_and_a_stop_are_told_apart)
{
	const struct itimerval often = { { 0, 3000 }, { 0, 3000 } };
	int ret;

	rig_new(DEFAULTS);
	ASSERT_FAILS(rig_next(0), EINVAL, "no target");

	const pid_t pid = spawn_shell("exec sleep 100");

	while ((ret = rig_next(30)) > 0)
		continue;
	ck_assert_int_eq(ret, -EAGAIN);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	while ((ret = rig_next(-1)) > 0)
		continue;
	ck_assert_int_eq(ret, -EINTR);
	stops = 1;
	while ((ret = rig_next(-1)) > 0 || ret == -EINTR)
		continue;
	ck_assert_int_eq(ret, 0);
	ck_assert_int_eq(kill(pid, SIGKILL), 0);
	ck_assert_int_eq(perfring_capture_wait(capture, &test_error), 128 + SIGKILL);
}

TEST(signals_lose_nothing)
{
	const struct itimerval often = { { 0, 1000 }, { 0, 1000 } };
	int ret;

	rig_new(DEFAULTS);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	rig_spawn("family", 2000);
	while ((ret = rig_next(-1)) != 0)
		ASSERT_QUIETLY(ret > 0 || ret == -EINTR);
	rig_assert_faults(3, 2000);
}

TEST(a_command_that_cannot_run_is_an_error)
{
	const size_t descriptors = test_count_descriptors();

	rig_new(DEFAULTS);
	ASSERT_FAILS(
		perfring_capture_spawn(capture, (char *[]){ "no-such-command", NULL }, &test_error),
		ENOENT, "cannot run no-such-command");
	ck_assert(wait(NULL) < 0 && errno == ECHILD);
	rig_spawn("plain", 3);
	rig_drain();
	rig_assert_faults(1, 3);
	perfring_capture_free(capture);
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
}

TEST(an_event_that_cannot_sample_is_refused)
{
	struct perfring_attr attr;

	ASSERT_OK(perfring_attr_parse(&attr, "page-faults:u", &test_error));
	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_FAILS(perfring_capture_spawn(capture, (char *[]){ "true", NULL }, &test_error),
		     EINVAL, "give it a period");
}

TEST(a_setuid_exec_is_reported)
{
	const char *copy = test_scratch("privileged");
	struct statvfs mount;

	test_need_root();
	ck_assert_int_eq(test_shell(NULL, "cp %s %s", test_built("tests/capture/subject"), copy),
			 0);
	ck_assert(chown(copy, 65534, 65534) == 0 && chmod(copy, 04755) == 0 &&
		  statvfs(copy, &mount) == 0);
	if (mount.f_flag & ST_NOSUID)
		test_skip("the scratch folder ignores set-user-ID bits");
	rig_new(DEFAULTS);
	ASSERT_OK(perfring_capture_spawn(capture, (char *[]){ (char *)copy, "plain", "3", NULL },
					 &test_error));
	rig_drain();
	rig_assert_faults(0, 0);
	ck_assert(rig_has_notice("privileged went out of view"));
}

TEST(a_low_memlock_limit_shrinks_only_default_rings)
{
	struct perfring_attr stacks;

	if (test_in_guest())
		test_write_file("/proc/sys/kernel/perf_event_paranoid", "2", 1);
	test_drop_privileges();
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }), 0);
	rig_new((struct perfring_capture_options){ .ring_size = 64 << 20 });

	const size_t descriptors = test_count_descriptors();

	ASSERT_FAILS(perfring_capture_spawn(capture, (char *[]){ "true", NULL }, &test_error),
		     EPERM, "perf_event_mlock_kb) and then 0 KiB (ulimit -l)");
	ck_assert(test_count_descriptors() == descriptors && wait(NULL) < 0);
	perfring_capture_free(capture);

	rig_new(DEFAULTS);
	ASSERT_OK(perfring_attr_parse(&stacks, "cpu-clock:u", &test_error));
	perfring_attr_set_frequency(&stacks, 99);
	perfring_attr_sample_stacks(&stacks, PERFRING_STACKS_DWARF);
	ASSERT_OK(perfring_capture_add(capture, &stacks, NULL, &test_error));
	spawn_shell("true");
	rig_drain();
	ck_assert(rig_has_notice("the rings shrank") && tally.samples > 0);
}

TEST(only_the_online_cpus_are_opened)
{
	test_need_two_cpus();
	test_write_file(test_scratch("devices/system/cpu/online"), "1\n", 2);
	setenv("PERFRING_SYSFS", test_scratch("."), 1);
	rig_new(DEFAULTS);
	rig_spawn("hop", 100);
	rig_drain();
	ck_assert_uint_eq(perfring_stream_event_at(stream, 0)->id_count, 1);
	ck_assert(tally.cpus == 2 && tally.faults[0] == 50);
}

/* The kernel has the CPU online all along, which is as if it came online at once. */
TEST(a_cpu_that_is_offline_at_the_start_is_covered)
{
	test_need_two_cpus();
	test_write_file(test_scratch("devices/system/cpu/online"), "1\n", 2);
	test_write_file(test_scratch("devices/system/cpu/present"), "0-1\n", 4);
	setenv("PERFRING_SYSFS", test_scratch("."), 1);
	rig_new(DEFAULTS);
	rig_spawn("hop", 100);
	rig_drain();
	rig_assert_faults(1, 100);
}

TEST(a_cpu_that_is_added_later_is_a_gap)
{
	test_write_file(test_scratch("devices/system/cpu/online"), "0  \n", 4);
	test_write_file(test_scratch("devices/system/cpu/possible"), "0-1\n", 4);
	setenv("PERFRING_SYSFS", test_scratch("."), 1);
	rig_new(DEFAULTS);
	spawn_shell("printf 0-1 1<>$PERFRING_SYSFS/devices/system/cpu/online");
	while (ASSERT_OK(rig_next(-1)) > 0)
		if (record.type == PERF_RECORD_LOST)
			ck_assert(record.cpu == 1 && record.lost.lost == 0);
	ck_assert(tally.types[PERF_RECORD_LOST] >= 2 && rig_has_notice("CPU 1 came online"));
}

TEST(a_loss_is_told_when_it_began)
{
	uint64_t told = 0;

	rig_new((struct perfring_capture_options){ .ring_size = 4096, .no_side_band = true });
	if (!pfr_has_format_lost())
		test_skip("this kernel does not count lost records");
	wait_for_exit(rig_spawn("plain", 1000));

	const uint64_t ended_at = perfring_now();

	while (ASSERT_OK(rig_next(-1)) > 0)
		if (record.type == PERF_RECORD_LOST && record.time < ended_at)
			told += record.lost.lost;
	ck_assert(told > 800 && told == perfring_stream_stats(stream)->lost);
}

TEST(children_can_be_left_out)
{
	rig_new((struct perfring_capture_options){ .no_children = true });
	rig_spawn("family", 10);
	rig_drain();
	rig_assert_faults(2, 10);
	ck_assert(tally.types[PERF_RECORD_FORK] == 1 && tally.types[PERF_RECORD_EXIT] == 2);
}

TEST(a_stop_keeps_a_command_from_starting)
{
	char *const argv[] = { "sh", "-c", ": >\"$TEST_SCRATCH/ran\"", NULL };

	rig_new(DEFAULTS);
	test_scratch(".");
	perfring_stream_stop(stream);
	ASSERT_FAILS(perfring_capture_spawn(capture, argv, &test_error), ECANCELED, "stopped");
	ck_assert(wait(NULL) < 0 && access(test_scratch("ran"), F_OK) < 0);
}

TEST(a_command_that_is_killed_while_it_waits_says_so)
{
	struct perfring_command *command;

	rig_new(DEFAULTS);
	ASSERT_OK(perfring_command_new(&command, (char *[]){ "true", NULL }, &test_error));
	kill(perfring_command_pid(command), SIGTERM);
	wait_for_exit(perfring_command_pid(command));
	ASSERT_FAILS(perfring_capture_run(capture, command, &test_error), ECANCELED,
		     "true was ended by signal 15 before it started");
	ck_assert_int_eq(perfring_command_wait(command, &test_error), 128 + SIGTERM);
	perfring_command_free(command);
}

/* Returns an exit status. */
static int use_in_forked_child(void)
{
	struct perfring_value value;
	char *mine[64];

	if (rig_next(0) != -EPERM || perfring_capture_read(capture, 0, &value, NULL) != -EPERM ||
	    perfring_capture_disable(capture, 0, NULL) != -EPERM ||
	    perfring_capture_attach_thread(capture, 0, NULL) != -EPERM ||
	    perfring_capture_wait(capture, NULL) != -EPERM)
		return 1;
	perfring_stream_stop(stream);
	/* These take the addresses that the rings have in the parent. */
	for (size_t i = 0; i < PFR_COUNT(mine); i++)
		mine[i] = mmap(NULL, 256 << 10, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	perfring_capture_free(capture);
	for (size_t i = 0; i < PFR_COUNT(mine); i++)
		*(volatile char *)mine[i] = 1;
	return 0;
}

TEST(a_forked_child_can_only_free_a_capture)
{
	int go, status;

	rig_new(DEFAULTS);
	ASSERT_OK(perfring_capture_attach_process(capture, rig_start("idle", 9, &go), &test_error));
	spawn_shell("sleep 0.2");
	ASSERT_OK(rig_next(-1));

	const pid_t child = fork();

	if (child == 0)
		_exit(use_in_forked_child());
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	close(go);
	ck_assert_int_ne(wait(NULL), -1);
	ck_assert_int_ne(wait(NULL), -1);
	rig_drain();
	rig_assert_faults(5, 9);
}

static void check_clock_against_records(void)
{
	rig_new(DEFAULTS);

	const uint64_t start = perfring_now();

	rig_spawn("plain", 3);
	while (ASSERT_OK(rig_next(-1)) > 0)
		ck_assert(record.time > start && record.time < perfring_now());
	ck_assert_uint_lt(perfring_capture_horizon(capture), perfring_now());
	rig_assert_faults(1, 3);
}

TEST(the_clock_agrees_with_records_in_a_time_namespace)
{
	static const char offsets[] = "monotonic 500 7\n";
	const int clone_newtime = 0x80;
	struct timespec shifted;
	int status;

	test_need_root();
	perfring_now();
	if (unshare(clone_newtime) < 0)
		test_skip("this kernel has no time namespaces");
	test_write_file("/proc/self/timens_offsets", offsets, strlen(offsets));

	const pid_t child = fork();

	if (child == 0) {
		clock_gettime(CLOCK_MONOTONIC, &shifted);
		ck_assert_uint_gt((uint64_t)shifted.tv_sec, perfring_now() / PFR_SECOND + 400);
		check_clock_against_records();
		_exit(0);
	}
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	/* Only its children are in the namespace. */
	check_clock_against_records();
}
