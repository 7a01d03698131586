// SPDX-License-Identifier: MIT
/* What sleeptrace finds, against the traced program's own clock. */
#include "report.h"

/* Emulation makes the system calls around a sleep, which the program's clock includes, slow. */
#define TOLERANCE (test_in_guest() ? 0.1 : 0.02)
/* A timer is armed before its thread switches out, so a stall between the two shortens the sleep.
 */
#define AT_LEAST(milliseconds) ((milliseconds)*MILLISECOND * (1 - TOLERANCE))

/* Returns how many of the workload's four sites the report lacks, and checks the others. */
static int assert_sites_that_are_there(double tolerance)
{
	static const char *const sites[] = { "wait_for_mutex", "wait_for_pipe", "wait_for_timer",
					     "wait_for_child" };
	int absent = 0;

	for (size_t i = 0; i < PFR_COUNT(sites); i++) {
		if (strstr(report, sites[i]))
			assert_site(sites[i], tolerance);
		else
			absent++;
	}
	return absent;
}

static void assert_four_sites(double tolerance)
{
	ck_assert_msg(assert_sites_that_are_there(tolerance) == 0, "%.3000s", report);
}

TEST(python_sleeps_from_start_to_schedule)
{
	test_need_root();
	test_need_program("python3");
	MUST_RUN("$TRACE -f folded -- \"$(python3 -c 'import sys; print(sys.executable)')\" -c "
		 "'import time; time.sleep(1)'");
	ck_assert_double_eq_tol(folded("python*;_start;*Eval*nanosleep*;schedule_\\[k\\]*"),
				1020 * MILLISECOND, 22 * MILLISECOND);
}

TEST(each_site_matches_the_programs_clock)
{
	test_need_root();
	MUST_RUN("before=$(cat /proc/sys/kernel/sched_schedstats /proc/mounts); $TRACE -f folded "
		 "$W sites && "
		 "[ \"$before\" = \"$(cat /proc/sys/kernel/sched_schedstats /proc/mounts)\" ]");
	assert_four_sites(TOLERANCE);
	ck_assert(folded("workload;_start;*;main;run_sites;wait_for_timer;nap;*;schedule_\\[k\\];__"
			 "schedule_\\[k\\]") > AT_LEAST(200));
	ck_assert(folded("helper;*;help;nap;*") > AT_LEAST(550));
}

TEST_EACH(the_waker_is_the_code_that_held_the_lock, 2)
{
	test_need_root();
	choose_source_but_bpf_only_on_host(_i);
	MUST_RUN("$TRACE -f wakeups $W sites");
	ck_assert(folded("workload;*;wait_for_mutex;*;--;try_to_wake_up_\\[k\\];*;release_mutex;"
			 "help;*;helper") > 200 * MILLISECOND);
	ck_assert(folded("workload;*;wait_for_pipe;*;--;*;feed_pipe;help;*;helper") >
		  200 * MILLISECOND);
	ck_assert(folded("*;wait_for_timer;*;--;*\\[not observed\\]") +
			  folded("*;wait_for_timer;*;--;*\\[interrupt\\]") >
		  AT_LEAST(200));
	MUST_RUN("$TRACE -f wakeups --wakers none $W names");
	ck_assert(folded("*;wait_for_timer;*;--;\\[not observed\\]") > AT_LEAST(200));
	ck_assert(folded("*;--;\\[not observed\\]") == folded("*"));
	ASSERT_LACKS(complaints, "akers");
}

TEST(a_sleep_that_nobody_ended_has_no_waker)
{
	test_need_root();
	MUST_RUN("$TRACE --save saved -f wakeups $W desert");
	ck_assert_msg(folded("backwards;*;lock_first;*;--;\\[ended by exit\\]") > 150 * MILLISECOND,
		      "%s", report);
	MUST_RUN("$TRACE -i saved --thread backwards && $S -o - -f json -i saved");
	ASSERT_HAS(report, "100% ended by exit");
	ASSERT_HAS(answer, "\"kind\":\"ended by exit\"");

	const pid_t pid = start_workload("deadlock");

	MUST_RUN("$TRACE -d 0.1 -p %d && $S -o - -f wakeups --wakers none -d 0.1 -p %d", pid, pid);
	ASSERT_HAS(report, "100% still asleep");
	ASSERT_LACKS(report, "not observed");
	ASSERT_HAS(answer, ";--;[still asleep] ");
}

TEST(a_process_is_traced_with_the_children_that_it_has)
{
	test_need_root();

	const pid_t pid = start_workload("family");

	MUST_RUN("$TRACE -f folded -d 0.3 -p %d", pid);
	ck_assert_msg(folded("grandchild;*") > 250 * MILLISECOND, "%s", report);
	ck_assert(folded("backwards;*") > 250 * MILLISECOND);
	MUST_RUN("$TRACE -f folded -d 0.3 -p %d --no-children", pid);
	ck_assert(folded("grandchild;*") == 0 && folded("backwards;*") > 250 * MILLISECOND);
	MUST_RUN("$TRACE -f folded --no-children sh -c 'sleep 0.2; :'");
	ck_assert(folded("sleep;*") == 0 && folded("sh;*") > 150 * MILLISECOND);
}

TEST_EACH(a_timer_is_not_blamed_on_the_thread_that_it_interrupts, 2)
{
	test_need_root();
	choose_source_but_bpf_only_on_host(_i);
	MUST_RUN("$TRACE -f wakeups $W timer 400");
	ck_assert(folded("*;wait_for_timer;*") > AT_LEAST(200));
	ck_assert(folded("*;wait_for_timer;*;--;*keep_spinning*") +
			  folded("*;wait_for_timer;*;workload") ==
		  0);
	/* On a busy machine it may land on somebody else. */
	ck_assert(folded("*;wait_for_timer;*;--;*hrtimer*;\\[interrupt\\]") > 0 ||
		  (!test_in_guest() && folded("*;wait_for_timer;*;--;\\[not observed\\]") > 0));
}

TEST_EACH(all_wakers_name_outsiders_without_their_user_stacks, 2)
{
	test_need_guest();
	choose_source(_i);
	MUST_RUN("{ until [ -e ready ]; do sleep 0.1; done; sleep 0.3; echo; sleep 1; :; } | "
		 "$TRACE -f wakeups --wakers all -- sh -c ': >ready; read x; exec $0 disk 10' $W");
	ck_assert_msg(folded("sh;*;--;*pipe_write*_\\[k\\];sh") > 0, "%.3000s", report);
	ck_assert(folded("*;wait_for_timer;*;--;*hrtimer*;\\[interrupt\\]") > AT_LEAST(200));
	ck_assert(folded("*;wait_for_disk;*;--;*nvme*;\\[interrupt\\]") > 0);
	ck_assert(folded("*;--;*[^]];sh") == 0);
}

TEST_EACH(states_are_told_apart, 2)
{
	test_need_guest();
	choose_source(_i);
	MUST_RUN("$TRACE -f folded --state uninterruptible $W disk 20");
	ck_assert(folded("*;wait_for_disk;*") > 0 && folded("*;wait_for_timer;*") == 0);
	MUST_RUN("$TRACE -f folded --state interruptible $W disk 20");
	ck_assert(folded("*;wait_for_disk;*") == 0 && folded("*;wait_for_timer;*") > 0);
}

TEST(a_preempted_spinner_is_runnable_and_not_asleep)
{
	test_need_host();
	test_need_root();
	MUST_RUN("$TRACE --save saved -f json $W spinners 400");
	ck_assert(json_number("\"threads\"", "waiting_ns") > 100 * MILLISECOND);
	MUST_RUN("$TRACE -i saved -f folded");
	/* Only the wait for the other spinner to end is a sleep. */
	ck_assert(folded("*;keep_spinning;*") == 0);
	ck_assert(folded("*") > 0 || strstr(complaints, "no sleep to show"));
	MUST_RUN("$TRACE -i saved -f folded --state runnable");
	ck_assert(folded("*;keep_spinning;*") > 200 * MILLISECOND);
}

TEST(filters_select_threads_and_durations)
{
	test_need_host();
	test_need_root();
	MUST_RUN("$S --save saved $W sites && $TRACE -i saved -f folded --thread 'HELP*'");
	ck_assert(folded("helper;*") == folded("*") && folded("*") > 0);
	MUST_RUN("$TRACE -i saved -f folded --min 280MS --max '0.6 s'");
	ck_assert(folded("*;wait_for_child;*") > 0 && folded("*;wait_for_timer;*") == 0);
	MUST_RUN("$TRACE -i saved -f folded --max 280ms");
	ck_assert(folded("*;wait_for_child;*") == 0 && folded("*;wait_for_timer;*") > 0);
}

static void assert_deadlock(pid_t pid, double least)
{
	MUST_RUN("$TRACE -f folded -d 0.3 -p %d", pid);
	ck_assert_msg(folded("workload;_start;*;run_deadlock;lock_second;*") > least, "%s", report);
	ck_assert_msg(folded("backwards;*;lock_backwards;lock_first;*") > least, "%s", report);
	ck_assert(folded("*unattributed*") == 0 && folded("*\\[cut\\]*") == 0);
}

TEST_EACH(a_deadlocked_process_shows_whole_stacks_for_the_whole_window, 2)
{
	test_need_root();
	choose_source_but_bpf_only_on_host(_i);

	const pid_t pid = start_workload("deadlock");

	assert_deadlock(pid, 299 * MILLISECOND);
	MUST_RUN("$TRACE -f json -d 0.2 -t %d", pid);
	ck_assert(json_number("\"threads\"", "asleep_ns") == json_number("", "duration_ns"));
	ck_assert(json_number("\"stacks\"", "total_ns") == json_number("", "duration_ns"));
	ASSERT_LACKS(report, "backwards");
	MUST_RUN("$TRACE -f json -d 0.5 --interval 0.2 -p %d && grep -c "
		 "'\"duration_ns\":200000000,.*lock_first' report",
		 pid);
	ck_assert_int_ge(strtol(answer, NULL, 10), 2);
}

TEST_EACH(a_stack_that_the_kernel_cut_is_completed, 2)
{
	test_need_root();
	choose_source_but_bpf_only_on_host(_i);
	MUST_RUN("$TRACE -f folded $W buffer");
	ck_assert_msg(
		folded("workload;_start;*;run_buffer;read_into_fresh_buffer;*;schedule_\\[k\\]*") >
			400 * MILLISECOND,
		"%s", report);
}

TEST_EACH(a_thread_that_execs_is_followed_under_its_new_id, 2)
{
	test_need_root();
	choose_source(_i);
	MUST_RUN("$TRACE -f folded $W exec");
	assert_site("wait_for_timer", TOLERANCE);
}

TEST_EACH(in_a_pid_namespace_ids_are_local_and_wakers_are_found, 2)
{
	test_need_root();
	choose_source_but_bpf_only_on_host(_i);
	test_need_program("unshare");
	if (run("unshare -pf --mount-proc true") != 0)
		test_skip("no pid namespace can be made");
	MUST_RUN("unshare -pf --mount-proc $TRACE --save saved -f folded $W sites");
	assert_four_sites(TOLERANCE);
	MUST_RUN("$TRACE -i saved -f json");
	ck_assert(json_number("\"name\":\"helper\"", "tid") < 10);
	MUST_RUN("$TRACE -i saved -f wakeups");
	ck_assert(folded("*;wait_for_mutex;*;--;*;release_mutex;*;helper") > 200 * MILLISECOND);
}

TEST(the_system_and_a_cgroup_can_be_targets)
{
	test_need_guest();

	const pid_t pid = start_workload("deadlock");

	MUST_RUN("$TRACE -f json -a -d 0.5");
	ASSERT_HAS(report, "lock_backwards");
	ASSERT_HAS(report, "kthreadd");
	ASSERT_LACKS(report, "\"tid\":0");
	ASSERT_LACKS(report, "\"tid\":-1");
	MUST_RUN("cd /sys/fs/cgroup && echo +pids >cgroup.subtree_control && mkdir -p stuck && "
		 "echo %d >stuck/cgroup.procs && "
		 "cd - && $TRACE -f folded --cgroup /stuck -d 0.3",
		 pid);
	ck_assert(folded("*;lock_first;*") + folded("*;lock_second;*") == folded("*") &&
		  folded("*") > 0);
	MUST_RUN("here=$PWD && cd /sys/fs/cgroup/stuck && $S -o $here/report -f folded --cgroup . "
		 "-d 0.3");
	ck_assert(folded("*;lock_first;*") + folded("*;lock_second;*") == folded("*") &&
		  folded("*") > 0);
	MUST_RUN("$TRACE -f folded --cpu-wide -p %d -d 0.3", pid);
	ck_assert(folded("*;lock_first;*") + folded("*;lock_second;*") == folded("*") &&
		  folded("*") > 0);
}

/* Below the budget nothing is estimated. Above it the account still closes. */
TEST(sampling_starts_at_the_budget_and_keeps_the_totals)
{
	test_need_root();
	MUST_RUN("$TRACE --source perf -f json $W pingpong 500");
	ck_assert(json_number("\"name\":\"echo\"", "sleeps") > 400);
	ck_assert(json_number("", "skipped_stacks") == 0 &&
		  json_number("\"stacks\"", "estimated_ns") == 0);

	MUST_RUN("$TRACE --source perf --save saved -f json --budget 100 $W pingpong %d",
		 test_in_guest() ? 8000 : 50000);
	ck_assert(json_number("", "skipped_stacks") > 0);
	/* Under emulation a stack lengthens a sleep out of its class, which is then unattributed.
	 */
	ck_assert(test_in_guest() || json_number("\"stacks\"", "estimated_ns") > 0);
	ck_assert(json_number("", "switches") >= own_clock("switches"));
	ASSERT_HAS(report, "placed by estimate");

	const double asleep = json_number("\"name\":\"echo\"", "asleep_ns");

	MUST_RUN("$TRACE -i saved -f folded --thread echo");
	ck_assert(asleep > 0);
	ck_assert_double_eq_tol(folded("*"), asleep, 10000);
}

TEST(sampled_stacks_find_every_site)
{
	test_need_root();
	test_need_host();
	MUST_RUN("$TRACE --source perf -f folded $W mixed 20000");
	assert_site("ask_once", 0.1);
	assert_site("beside_longer", 0.25);
	assert_site("after_longer", 0.25);
	ck_assert(folded("*;ask_slowly;*") > folded("*;ask_quickly;*") &&
		  folded("*;ask_quickly;*") > 0);
}

/* The sleeps of the JSON report's stacks that have `words` among their frames. */
static double count_with_stack(const char *words)
{
	double sum = 0;

	for (const char *site = report; (site = strstr(site, "{\"thread\":")); site++) {
		const char *found = strstr(site, words);

		if (found && found < strstr(site, "\"distribution\":"))
			sum += strtod(strstr(site, "\"count\":") + strlen("\"count\":"), NULL);
	}
	return sum;
}

TEST(exact_takes_every_stack_or_counts_the_loss)
{
	test_need_host();
	test_need_root();
	MUST_RUN("$TRACE --source perf -f json --exact --thread echo $W pingpong 20000");
	ck_assert(json_number("", "skipped_stacks") == 0);

	/* The thread sleeps once for each byte, unless it is preempted until the next one comes. */
	const double lost = json_number("", "lost_records");

	ASSERT_HAS(report, "\"echo\",\"take\"");
	ck_assert_double_gt(count_with_stack("\"take\"") + lost, 19000);
	/* A lost record costs one sleep its stack at most. */
	ck_assert_double_le(count_with_stack("[unattributed]"), lost);
}

/* The command stops sleeptrace until the rings have overflowed. */
TEST(totals_are_not_called_exact_beside_lost_records)
{
	test_need_host();
	test_need_root();
	MUST_RUN("$TRACE --source perf sh -c 'sleep 0.1; kill -STOP $PPID; $0 pingpong 20000; kill "
		 "-CONT $PPID; "
		 "sleep 0.1; $0 pingpong 30000' $W");
	ASSERT_HAS(report, "records were lost");
	ASSERT_HAS(report, "placed by estimate");
	ASSERT_LACKS(report, "totals are exact");
}

/* Traces a short and a ten times longer job. `job` is a shell command in which $1 is the size. */
static void assert_flat_and_closed(const char *job, long size, long threads_each)
{
	double peaks[2];

	for (int i = 0; i < 2; i++) {
		/* At its end the shell asks how much its parent holds, besides rings. */
		MUST_RUN("$TRACE -f json -- sh -c '%s; grep RssAnon /proc/$PPID/status' $W %ld",
			 job, i ? size : size / 10);
		peaks[i] = own_clock("RssAnon:");
	}
	/* A sanitizer holds on to what was freed. */
	ck_assert_msg(getenv("PERFRING_TEST_QUICK") || peaks[1] < peaks[0] + 4096,
		      "%.0f and %.0f KiB", peaks[0], peaks[1]);
	ck_assert_double_ge(sum_of(",\"threads\":"), (double)(size * threads_each));
	/* Some kernels do not run BPF programs at every switch. */
	ck_assert_double_lt(sum_of("\"unknown_ns\":"), sum_of("\"asleep_ns\":") / 50);
	/* Each stack's total is there twice: once more, split among its wakers. */
	ck_assert_double_eq(sum_of("\"total_ns\":"), 2 * sum_of("\"asleep_ns\":"));
}

TEST(a_storm_of_processes_keeps_flat_memory_and_a_closed_account)
{
	test_need_host();
	test_need_root();
	assert_flat_and_closed("$0 storm $1", getenv("PERFRING_TEST_QUICK") ? 200 : 50000, 1);
}

TEST(a_parallel_build_keeps_flat_memory_and_a_closed_account)
{
	static const char makefile[] = "all: $(shell seq -f %g.o $(N))\n"
				       "%.o:\n\tcc -O2 -D_GNU_SOURCE -c -o $@ unit.c\n";
	static const char unit[] =
		"#include <stdio.h>\nint greet(void) { return puts(\"hello\"); }\n";

	test_need_host();
	test_need_root();
	test_need_program("make");
	test_write_file(test_scratch("Makefile"), makefile, strlen(makefile));
	test_write_file(test_scratch("unit.c"), unit, strlen(unit));
	assert_flat_and_closed("make -srB -j8 N=$1", getenv("PERFRING_TEST_QUICK") ? 20 : 200, 3);
}

TEST(the_report_names_its_source_and_one_that_cannot_work_says_why)
{
	test_need_root();
	test_need_bpf_built();
	choose_source(0);
	MUST_RUN("$TRACE -f json sleep 0.01");
	ASSERT_HAS(report, "\"source\":\"perf\"");
	ck_assert_int_eq(run("$TRACE --source bpf touch ran"), 1);
	ASSERT_HAS(complaints, "the bpf source cannot work here");
	ck_assert_int_ne(access(test_scratch("ran"), F_OK), 0);
}

TEST(with_bpf_each_window_is_replayed_as_it_was_live)
{
	choose_source(1);
	MUST_RUN("$TRACE -f json --interval 0.1 --save saved $W names && "
		 "$S -o again -f json --interval 0.1 -i saved && cmp report again");
	ASSERT_HAS(report, "\"source\":\"bpf\"");
	ASSERT_HAS(strchr(report, '\n'), "wait_for_timer");
}

TEST(without_root_times_are_exact_and_stacks_are_read_from_outside)
{
	become_user(2);
	MUST_RUN("$TRACE -f folded $W sites");
	assert_four_sites(TOLERANCE);
	ck_assert(folded("workload;_start;*;main;run_sites;wait_for_timer;*") > 0);
	ASSERT_HAS(complaints, "Root or CAP_PERFMON would add");
	MUST_RUN("$TRACE -f folded $W pingpong 2000");
	ck_assert(folded("echo;\\[unattributed\\]") > 0);
}

TEST(where_perf_events_are_forbidden_proc_is_sampled)
{
	become_user(3);
	MUST_RUN("$TRACE -f folded $W sites");
	assert_four_sites(0.35);
	ASSERT_HAS(complaints, "estimates from sampling /proc");
	assert_deadlock(start_workload("deadlock"), 200 * MILLISECOND);
	ck_assert_int_eq(run("$TRACE -a -d 0.1"), 1);
	ASSERT_HAS(complaints, "perf_event_paranoid");
}

TEST(the_demo_works_for_an_ordinary_user_under_yama)
{
	test_need_guest();
	ck_assert_int_eq(test_shell(NULL, "echo 1 >/proc/sys/kernel/yama/ptrace_scope && cp %s %s",
				    test_built("examples/convoy"), test_scratch(".")),
			 0);
	become_user(3);
	MUST_RUN("$TRACE ./convoy");
	ASSERT_HAS(report, "worker in append_to_log");
}

TEST(the_schedstat_method_agrees_with_the_default)
{
	test_need_root();
	if (test_in_guest())
		MUST_RUN("echo 0 >/proc/sys/kernel/sched_schedstats");
	else if (run("grep -q 1 /proc/sys/kernel/sched_schedstats") == 0)
		test_need_guest();
	ck_assert_int_eq(run("$TRACE --method schedstat $W sites"), 1);
	ck_assert(strstr(complaints, "schedstats is off") ||
		  strstr(complaints, "has no schedstats"));
	if (!test_in_guest())
		return;
	MUST_RUN("echo 1 >/proc/sys/kernel/sched_schedstats; $TRACE --method schedstat --save "
		 "saved -f folded $W sites");

	/* From 6.12 on it can miss a sleep, and must then say so. Each site has only one. */
	const int absent = assert_sites_that_are_there(TOLERANCE);

	ck_assert_int_lt(absent, test_guest_is("6.12") ? 4 : 1);
	ck_assert(absent == 0 || strstr(complaints, "schedstats missed"));
	MUST_RUN("$TRACE -i saved -f json");
	ck_assert_double_ge(json_number("", "missed_sleeps"), absent);
	ASSERT_HAS(report, "\"method\":\"schedstat\"");
}
