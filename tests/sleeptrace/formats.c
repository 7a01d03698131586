// SPDX-License-Identifier: MIT
/* Each format, as the programs that read it see it. */
#include "report.h"

TEST(a_hostile_name_stays_text)
{
	test_need_host();
	MUST_RUN("$S -o /dev/null --save saved $W names >/dev/null && "
		 "$TRACE -i saved -f folded && $S -o - -i saved");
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

/* Viewers add a start and a duration in floating point, as Python does. */
TEST(the_slices_of_a_trace_nest)
{
	static const char check[] = "import json\n"
				    "slices = [e for e in "
				    "json.load(open('a.trace'))['traceEvents'] if e['ph'] == 'X']\n"
				    "open_ends, nested = {}, 0\n"
				    "for e in sorted(slices, key=lambda e: (e['ts'], -e['dur'])):\n"
				    "    ends = open_ends.setdefault(e['tid'], [])\n"
				    "    while ends and ends[-1] <= e['ts']:\n"
				    "        ends.pop()\n"
				    "    assert not ends or e['ts'] + e['dur'] <= ends[-1], e\n"
				    "    nested += len(ends) > 0\n"
				    "    ends.append(e['ts'] + e['dur'])\n"
				    "assert nested > 500, nested\n";

	test_need_root();
	test_need_program("python3");
	test_write_file(test_scratch("check.py"), check, strlen(check));
	MUST_RUN("$S --exact -o a.trace $W pingpong 500 && python3 check.py");
}

TEST(a_full_temporary_folder_is_named)
{
	test_need_host();
	test_need_root();
	ck_assert_int_eq(run("mkdir small && TMPDIR=small unshare -m sh -c "
			     "'mount -t tmpfs -o size=4k none small && exec \"$@\"' - "
			     "$S -o a.trace $W pingpong 1000"),
			 1);
	ASSERT_HAS(complaints, "timeline in small");
	ASSERT_HAS(complaints, "No space left");
	MUST_RUN("[ ! -e a.trace ]");
}

TEST(go_shows_where_the_program_waits)
{
	test_need_host();
	test_need_program("go");
	MUST_RUN("$S -o a.pb.gz $W sites >clock && HOME=. go tool pprof -unit=ns -top "
		 "-tagfocus thread=workload a.pb.gz >report && cat clock");
	ASSERT_LACKS(report, "schedule");
	ASSERT_LACKS(report, "nanosleep");

	/* The first column is a function's own time. Only pthread_mutex_lock lies below this one.
	 */
	const double expected = own_clock("wait_for_mutex");

	MUST_RUN("HOME=. go tool pprof -unit=ns -top a.pb.gz | "
		 "awk '$6 == \"wait_for_mutex\" { print \"flat\", $1 }'");
	ck_assert_double_eq_tol(own_clock("flat"), expected, expected / 20);
	MUST_RUN("HOME=. go tool pprof -source_path=%s -list wait_for_mutex a.pb.gz",
		 test_built("."));
	ASSERT_HAS(answer, "SITE(wait_for_mutex, pthread_mutex_lock(&first_lock))");
}

/* The probe runs in the picture itself, after the picture's own script. */
TEST(a_browser_zooms_and_searches_the_svg)
{
	static const char probe[] =
		"<script>\n"
		"const box = document.querySelector('[data-name=wait_for_pipe]');\n"
		"const width = () => box.querySelector('rect').getBBox().width, before = width();\n"
		"box.dispatchEvent(new MouseEvent('mouseenter'));\n"
		"box.dispatchEvent(new MouseEvent('click'));\n"
		"window.prompt = () => 'WAIT_FOR_(pipe|mutex)';\n"
		"document.getElementById('search').dispatchEvent(new MouseEvent('click'));\n"
		"document.getElementById('title').textContent = 'grew ' + width() / before +\n"
		"  ' found ' + document.querySelectorAll('.found').length;\n"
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
