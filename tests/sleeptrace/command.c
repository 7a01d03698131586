// SPDX-License-Identifier: MIT
/* sleeptrace as a command: streams, statuses, files and recordings. */
#include <sys/stat.h>

#include "report.h"

TEST(the_command_keeps_its_streams_status_and_limits)
{
	test_need_host();
	ck_assert_int_eq(run("echo in | $S -- sh -c 'cat; sleep 0.1; exit 7'"), 7);
	ck_assert_str_eq(answer, "in\n");
	ASSERT_HAS(complaints, "ASLEEP");
	ck_assert_int_eq(run("$S -o - sh -c 'sleep 0.1; kill -9 $$'"), 128 + SIGKILL);
	ASSERT_HAS(answer, "ASLEEP");
	MUST_RUN("ulimit -S -n 200; $W limits >plain; $S $W limits | cmp - plain");
}

TEST(a_command_that_cannot_run_destroys_nothing)
{
	test_need_host();
	ck_assert_int_eq(
		run("echo old >report; echo old >saved; $TRACE --save saved no-such-command"), 127);
	ASSERT_HAS(complaints, "cannot run no-such-command");
	ck_assert_str_eq(report, "old\n");
	ck_assert_int_eq(run("$S -o new ./saved"), 126);
	MUST_RUN("grep -qx old saved && [ ! -e new ]");
	ck_assert_int_eq(run("$S -o no/such/folder touch ran"), 1);
	ck_assert_int_eq(run("$S -o saved -i saved"), 1);
	ck_assert_int_eq(run("$S -o saved -i - <saved"), 1);
	ASSERT_HAS(complaints, "would overwrite");
	MUST_RUN("grep -qx old saved && [ ! -e ran ]");
	ck_assert_int_eq(run("$S -o /dev/full true"), 1);
	ASSERT_HAS(complaints, "No space left");
}

TEST(tracing_ends_with_the_command_though_it_leaves_a_daemon)
{
	test_need_host();
	MUST_RUN("$TRACE -- sh -c 'sleep 100 >/dev/null 2>&1 & echo $!; sleep 0.2'");
	ck_assert_int_eq(kill((pid_t)strtol(answer, NULL, 10), SIGKILL), 0);
	ASSERT_HAS(report, "ASLEEP");
}

TEST(a_reader_that_leaves_costs_neither_the_recording_nor_the_wait)
{
	test_need_host();
	MUST_RUN("$S --interval 50ms --save saved -o - sh -c 'sleep 0.5; : >ended' | head -1; [ -e "
		 "ended ] && $TRACE -i saved");
}

TEST(a_changed_file_and_an_empty_filter_are_explained)
{
	test_need_host();
	test_need_root();
	MUST_RUN("cp $W program && $S --save saved ./program sites && $TRACE -i saved --thread "
		 "'nobody, help*'");
	ASSERT_HAS(report, "1 thread slept");
	MUST_RUN("$TRACE -i saved --thread help");
	ASSERT_HAS(report, "No thread matches");
	/* perf's build-id cache, which is in the home folder, may hold a copy of the workload. */
	setenv("HOME", test_scratch("."), 1);
	MUST_RUN("cp $S program && $TRACE -i saved");
	ASSERT_HAS(report, "/program is missing or has changed");
	MUST_RUN("%s --folded saved", test_built("examples/perfring-dump"));
	ASSERT_HAS(complaints, "/program: missing or changed");
	ASSERT_LACKS(answer, "[unknown];[unknown]");
}

TEST(a_program_that_is_overwritten_before_the_report_keeps_its_names_or_is_named)
{
	test_need_host();
	test_need_root();
	MUST_RUN(
		"$TRACE -f folded sh -c 'for i in 1 2 3 4 5; do cp $0 program$i; ./program$i names "
		"& done; wait; for i in 1 2 3 4 5; do echo >program$i; done' $W");
	ck_assert(folded("*") > 1000 * MILLISECOND);
	/* Names that were read in time are as good as a word. */
	if (folded("*;wait_for_timer;*") < 950 * MILLISECOND)
		ASSERT_HAS(complaints, "is missing or has changed");
}

/* Copies of one program would count as one file, so each has a build id of its own. */
TEST(missing_files_are_named_or_counted)
{
	static const char source[] = "#include <unistd.h>\nint main(void) { usleep(50000); }\n";

	test_need_host();
	test_need_root();
	test_need_program("cc");
	test_write_file(test_scratch("nap.c"), source, strlen(source));
	MUST_RUN("for i in 1 2 3 4 5; do cc -Wl,--build-id=uuid -o program$i nap.c; done; "
		 "$TRACE --save saved sh -c 'for p in ./program?; do $p & done; wait' && "
		 "rm program? && $TRACE -i saved");
	ASSERT_HAS(report, "is missing or has changed");
	ASSERT_HAS(report, "The same goes for 2 more files");
}

/* The reader starts late, and the report is larger than a pipe holds. */
TEST(a_stream_that_the_command_made_non_blocking_gets_the_whole_report)
{
	test_need_host();
	test_need_root();
	MUST_RUN("$S -f trace -o - $W unblocked 500 | { sleep 1; tail -c 3; }");
	ck_assert_str_eq(answer, "]}\n");
}

TEST(a_closed_stream_gets_no_output_by_its_number)
{
	test_need_host();
	MUST_RUN("$TRACE -f folded --min 1h sh -c 'sleep 0.1; : >ended' >&- 2>&- && [ -e ended ]");
	ck_assert_str_eq(report, "");
}

TEST(a_setuid_command_is_reported)
{
	test_need_root();
	MUST_RUN("cp $W privileged && chown 65534 privileged && chmod u+s privileged && $TRACE "
		 "./privileged limits");
	ASSERT_HAS(complaints, "privileged went out of view");
}

TEST_EACH(a_saved_trace_gives_the_same_report, 2)
{
	struct stat status;

	test_need_root();
	choose_source(_i);
	MUST_RUN("$S -o live.json --budget 200 --save saved $W mixed 1000 && $S -o again.JSON -i "
		 "saved && cmp live.json again.JSON && "
		 "$S -o - -f json -i - <saved | cmp live.json - && grep -q ask_slowly live.json");
	ck_assert(stat(test_scratch("saved"), &status) == 0 && (status.st_mode & 0777) == 0600);
	ck_assert_int_eq(run("head -c %ld saved >cut && $TRACE -i cut", (long)status.st_size / 2),
			 1);
	ASSERT_HAS(report, "ASLEEP");
}

TEST_EACH(perf_opens_a_saved_trace_which_has_no_stack_memory, 2)
{
	test_need_root();
	choose_source_but_bpf_only_on_host(_i);
	test_need_program("perf");
	MUST_RUN("$S -o /dev/null --save saved $W sites >/dev/null && perf evlist -v -i saved "
		 ">report && perf script -i saved && perf report --stdio -i saved >/dev/null");
	ck_assert_str_eq(complaints, "");
	ASSERT_LACKS(report, "STACK_USER");
	ASSERT_HAS(answer, "wait_for_mutex");
	ASSERT_HAS(answer, "release_mutex");
}

TEST(a_recording_by_perf_is_read)
{
	test_need_root();
	test_need_program("perf");
	MUST_RUN("unshare -m sh -c 'mount -t tracefs tracefs /sys/kernel/tracing; exec perf record "
		 "-q -N -e sched:sched_switch --switch-events "
		 "--call-graph dwarf -o saved $0 sites' $W && $TRACE -f folded -i saved");
	assert_site("wait_for_mutex", 0.02);
	assert_site("wait_for_child", 0.02);
	ASSERT_HAS(complaints, "-e sched:sched_waking");
	ASSERT_LACKS(complaints, "root");
}

/* None of these shows when a thread came back to a CPU. */
TEST_EACH(a_recording_that_can_show_no_sleeps_says_what_to_record, 4)
{
	static const char *const events[] = { "cpu-clock", "context-switches -c 1 -g",
					      "sched:sched_waking", "sched:sched_switch -g" };

	test_need_root();
	test_need_program("perf");
	MUST_RUN("unshare -m sh -c 'mount -t tracefs tracefs /sys/kernel/tracing; exec perf record "
		 "-q -N -e %s -o saved sleep 0.1'",
		 events[_i]);
	ck_assert_int_eq(run("$TRACE --interval 10ms -i saved"), 1);
	ASSERT_HAS(complaints, "-e sched:sched_switch --switch-events");
	ck_assert_str_eq(report, "");
}

TEST_EACH(public_off_cpu_recordings_are_read, 2)
{
	MUST_RUN("$TRACE -f json -i %s",
		 test_corpus(_i ? "arm64-simpleperf-offcpu-switch.data"
				: "x86_64-offcpu-sched-switch-dwarf-zstd-p5.18.data"));
	ck_assert(json_number("\"stacks\"", "total_ns") > 0);
	ck_assert(json_number("\"threads\"", "asleep_ns") <= json_number("", "duration_ns"));
	ASSERT_HAS(report, "\"evidence\":\"stacks\"");
}
