// SPDX-License-Identifier: MIT
/* sleeptrace as a command: streams, statuses, signals, files and formats. */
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

/* A shell would start a background job with SIGINT ignored, so the command sends it. */
TEST(an_interrupt_still_gives_a_report)
{
	test_need_host();
	ck_assert_int_eq(
		run("$TRACE -f folded -- sh -c 'sleep 0.3; kill -INT $PPID; exec sleep 100'"),
		128 + SIGINT);
	ck_assert(folded("sleep;*") > 200 * MILLISECOND);
}

TEST(the_command_carries_on_if_sleeptrace_is_killed)
{
	test_need_host();
	run("$TRACE -- sh -c 'kill -9 $PPID; sleep 0.2; echo alive'");
	ck_assert_str_eq(answer, "alive\n");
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
	MUST_RUN("cp $S program && $TRACE -i saved");
	ASSERT_HAS(report, "/program is missing or has changed");
	MUST_RUN("%s --folded saved", test_built("examples/perfring-dump"));
	ASSERT_HAS(complaints, "/program: missing or changed");
	ASSERT_LACKS(answer, "[unknown];[unknown]");
}

TEST(a_setuid_command_is_reported)
{
	test_need_root();
	MUST_RUN("cp $W privileged && chown 65534 privileged && chmod u+s privileged && $TRACE "
		 "./privileged limits");
	ASSERT_HAS(complaints, "privileged went out of view");
}

TEST(a_mistake_names_its_cause)
{
	static const char *const cases[][2] = {
		{ "", "give a command" },
		{ "--format xml true", "choose from text, folded" },
		{ "--min 5 true", "needs a unit" },
		{ "-d 1,5 true", "no unit" },
		{ "-d -1 true", "takes a number" },
		{ "-p 12x", "takes a number" },
		{ "-p 99999999999", "out of range" },
		{ "-i saved -p 1", "takes no target" },
		{ "-p 1 2", "put commas" },
		{ "--save - true", "needs a file" },
		{ "--min 1s --max 1ms true", "less than --min" },
		{ "-o x.HTML true", "no format for x.HTML" },
		{ "-o x.SVG --interval 1 true", "svg format holds one report" },
	};

	test_need_host();
	for (size_t i = 0; i < PFR_COUNT(cases); i++) {
		ck_assert_int_eq(run("$S %s", cases[i][0]), 2);
		ASSERT_HAS(complaints, cases[i][1]);
	}
	ck_assert_int_eq(run("$S -p 2147483000"), 1);
	ASSERT_HAS(complaints, "no process or thread 2147483000");
	MUST_RUN("$S --help && $S --version");
	ASSERT_HAS(answer, "usage: sleeptrace");
	ASSERT_HAS(answer, perfring_version());
}

TEST(a_saved_trace_gives_the_same_report)
{
	struct stat status;

	test_need_root();
	MUST_RUN("$S -o live.json --budget 200 --save saved $W mixed 1000 && $S -o again.JSON -i "
		 "saved && cmp live.json again.JSON && "
		 "$S -o - -f json -i - <saved | cmp live.json - && grep -q ask_slowly live.json");
	ck_assert(stat(test_scratch("saved"), &status) == 0 && (status.st_mode & 0777) == 0600);
	ck_assert_int_eq(run("head -c %ld saved >cut && $TRACE -i cut", (long)status.st_size / 2),
			 1);
	ASSERT_HAS(report, "ASLEEP");
}

TEST(perf_opens_a_saved_trace_which_has_no_stack_memory)
{
	test_need_root();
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
	ck_assert_int_eq(run("perf record -q -N -e cpu-clock -o other true && $TRACE -i other"), 1);
	ASSERT_HAS(complaints, "holds no context switches");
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

#define SAVE_HOSTILE_NAME "$S -o /dev/null --save saved $W names >/dev/null && "

TEST(a_hostile_name_stays_text)
{
	test_need_host();
	MUST_RUN(SAVE_HOSTILE_NAME "$TRACE -i saved -f folded && $S -o - -i saved");
	ck_assert(folded("a:<b>\"\\\\x0a\\\\x1b\\[2J&\\\\xff;*") > 0);
	ck_assert(!strchr(answer, '\033') && strstr(answer, "a;<b>\"\\x0a\\x1b[2J&\\xff"));
}

TEST(json_svg_and_trace_are_well_formed)
{
	static const char check[] =
		"import json, xml.dom.minidom\n"
		"assert any(t['name'].startswith('a;<b>\"\\n') for t in "
		"json.load(open('a.json'))['threads'])\n"
		"titles = xml.dom.minidom.parse('a.svg').getElementsByTagName('title')\n"
		"assert any(t.firstChild.data.startswith('a;<b>\"') for t in titles)\n"
		"events = json.load(open('a.trace.json'))['traceEvents']\n"
		"names = {e['tid']: e['args']['name'] for e in events if e['name'] == "
		"'thread_name'}\n"
		"ends = {e['id']: names[e['tid']] for e in events if e['ph'] == 'f'}\n"
		"arrows = [(names[e['tid']], ends[e['id']]) for e in events if e['ph'] == 's']\n"
		"assert arrows.count(('helper', 'workload')) >= 2, arrows\n"
		"assert any(e.get('dur', 0) > 200000 and 'wait_for_mutex' in e.get('args', "
		"{}).get('stack', '') for e in events)\n";

	test_need_root();
	test_need_program("python3");
	test_write_file(test_scratch("check.py"), check, strlen(check));
	MUST_RUN("$S --save saved sh -c '$0 names & $0 sites; wait' $W && for f in json svg "
		 "trace.json; do $S -i saved -o a.$f; done && python3 check.py");
}

TEST(go_reads_the_pprof)
{
	test_need_host();
	test_need_program("go");
	MUST_RUN("$S -o a.pb.gz $W sites >/dev/null && HOME=. go tool pprof -unit=ms -top -cum "
		 "-tagfocus thread=workload a.pb.gz | grep ' wait_for_timer$' | "
		 "awk '{ print \"milliseconds\", $4 }'");
	ck_assert_double_eq_tol(own_clock("milliseconds"), 220, 25);
}

/* The probe runs in the picture itself, after the picture's own script. */
TEST(a_browser_zooms_and_searches_the_svg)
{
	static const char probe[] =
		"<script>const "
		"b=boxes.find(b=>b.name=='wait_for_pipe'),before=+b.rect.getAttribute('width');"
		"b.g.dispatchEvent(new MouseEvent('mouseenter'));b.g.dispatchEvent(new "
		"MouseEvent('click'));"
		"window.prompt=()=>'WAIT_FOR_(pipe|mutex)';$('search').dispatchEvent(new "
		"MouseEvent('click'));"
		"$('title').textContent=`grew ${b.rect.getAttribute('width')/before} found "
		"${document.querySelectorAll('.found').length}`"
		"</script></svg>";

	test_need_host();
	test_need_program("chromium");
	test_write_file(test_scratch("probe"), probe, strlen(probe));
	MUST_RUN("$S -o a.svg $W sites >/dev/null && sed '$d' a.svg | cat - probe >b.svg && "
		 "HOME=$PWD chromium --headless --disable-gpu --no-first-run "
		 "--disable-background-networking --disable-component-update --disable-sync "
		 "--disable-quic --user-data-dir=profile %s "
		 "--dump-dom file://$PWD/b.svg",
		 geteuid() == 0 ? "--no-sandbox" : "");
	ck_assert(own_clock(">grew") > 3 && strstr(answer, "found 2<"));
	ASSERT_HAS(answer, "% match<");
	ASSERT_HAS(strstr(answer, "id=\"detail\""), ">wait_for_pipe: ");
}

TEST(a_terminal_gets_colour_and_a_status_line)
{
	test_need_host();
	test_need_program("script");
	MUST_RUN("TERM=xterm NO_COLOR= script -qec 'stty rows 24 cols 80; $S sleep 0.8' /dev/null "
		 "</dev/null");
	ASSERT_HAS(answer, "\033[24;1Hsleeptrace: ");
	ASSERT_HAS(answer, "\033[r");
	ASSERT_HAS(answer, "\033[0;1m");
	MUST_RUN("TERM=xterm NO_COLOR=1 script -qec '$S sleep 0.1' /dev/null </dev/null");
	ASSERT_LACKS(answer, "\033[0");
}
