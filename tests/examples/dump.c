// SPDX-License-Identifier: MIT
/* perfring-dump on recordings that are made up. */
#include <poll.h>
#include <pty.h>
#include <unistd.h>

#include "examples/commands.h"

#define HOSTILE "a;\"\033[2J\xff\n"

static void save_small(bool pipe_mode)
{
	struct forge_recording recording = { .pipe = pipe_mode };

	forge_all_features(&recording);
	forge_sample(&recording.data, FORGE_ID + 1, UINT64_C(12345678901234567890), 0xabcdef0);
	forge_comm(&recording.data, 1000000001, HOSTILE);
	forge_sample(&recording.data, FORGE_ID, 2000000000, UINT64_MAX - 5000);
	forge_round(&recording.data);
	forge_end(&recording.data, forge_begin(&recording.data, 40000));
	save_forged("my perf.data", forge_finish(&recording));
}

TEST_EACH(text_has_the_header_and_every_record, 2)
{
	test_need_host();

	save_small(_i);

	const char *text = run(0, "cat 'my perf.data' | perfring-dump -");

	assert_has(text, "# command      perf record\n# host         host\n# architecture s390x\n");
	assert_has(text, "# core type    cpu_atom: CPUs 1\n");
	assert_has(text, "#   with       second: type 1, config 0x2, period 1000, 1 ids, IP|TID|");
	assert_has(text, "7477656e7479206279746573206f662068617368 /bin/demo\n");
	assert_has(text, "\n1.000000001 COMM pid=7 tid=8 id=100 comm=\"a;\"\\x1b[2J\\xff\\x0a\" ");
	assert_has(text, "\n12345678901.234567890 SAMPLE comm=");
	assert_has(text, "\n- TYPE40000 size=8\n");
	ck_assert_ptr_null(strchr(text, '\033'));
}
END_TEST

TEST(json_stats_and_folded_are_exact)
{
	save_small(false);
	ck_assert_str_eq(run(0, "perfring-dump --stats 'my perf.data'"),
			 "COMM 1\nSAMPLE 2\nFINISHED_ROUND 1\nTYPE40000 1\n");
	ck_assert_str_eq(
		run(0, "perfring-dump 'my perf.data' --json --file-order | head -n 2"),
		"{\"type\":\"SAMPLE\",\"event\":\"second\",\"pid\":7,\"tid\":8,"
		"\"time\":12345678901234567890,\"id\":101,\"misc\":2,\"ip\":\"0xabcdef0\","
		"\"period\":1000}\n"
		"{\"type\":\"COMM\",\"pid\":7,\"tid\":8,\"time\":1000000001,\"id\":100,\"misc\":2,"
		"\"comm\":\"a;\\\"\\u001b[2J\\ufffd\\u000a\",\"exec\":false}\n");
	assert_has(run(0, "perfring-dump --folded 'my perf.data'"), "--event picks one");
	assert_has(run(0, "perfring-dump --folded --event second 'my perf.data'"),
		   "a:\"\\x1b[2J\\xff\\x0a;[unknown] 1\n");
	assert_has(run(2, "perfring-dump --event third 'my perf.data'"), "\n  second\n");
}
END_TEST

static const struct {
	struct perfring_record record;
	const char *json;
} bodies[] = {
	{ { PERF_RECORD_READ, .read = { 1, 2, { (const uint64_t[]){ 5, 6, 7, 8 }, 7, 1 } } },
	  "\"values\":[{\"value\":5,\"time_enabled\":6,\"time_running\":7,\"id\":8}]" },
	{ { PERF_RECORD_TEXT_POKE, .text_poke = { 0x10, 1, 2, (const uint8_t *)"\x90\xeb\xfe" } },
	  "\"addr\":\"0x10\",\"old_len\":1,\"new_len\":2,\"bytes\":\"90ebfe\"" },
	{ { PERFRING_RECORD_CALLCHAIN_DEFERRED,
	    .deferred = { 9, { (const uint64_t[]){ 1, 0 }, 2 } } },
	  "\"cookie\":\"0x9\",\"callchain\":[\"0x1\",\"0x0\"]" },
	{ { PERF_RECORD_FORK, .time = 5, .tid = 9, .pid = 9, .task = { 1, 2, 3, 4, 6 } },
	  "\"pid\":1,\"tid\":3,\"sample_pid\":9,\"sample_tid\":9,\"cpu\":0,\"time\":5,\"body_"
	  "time\":6" },
	{ { PERF_RECORD_LOST, .id = 3, .lost = { 4, 100000000 } },
	  "\"id\":4,\"sample_id\":3,\"misc\":0,\"lost\":100000000" },
	{ { PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, .context_switch = { -1, 4 } },
	  "\"next_prev_pid\":-1,\"next_prev_tid\":4,\"out\":true,\"preempt\":false" },
};

TEST_EACH(json_names_the_fields_of_rare_records, PFR_COUNT(bodies))
{
	test_need_host();

	struct perfring_writer *writer;
	struct perfring_attr attr;

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.exclude_kernel = 1;
	ASSERT_OK(perfring_writer_new(&writer, test_scratch("rare"), NULL, &test_error));
	ASSERT_OK(
		perfring_writer_add(writer, &(struct perfring_stream_event){ &attr }, &test_error));
	ASSERT_OK(perfring_writer_encode(writer, &bodies[_i].record, NULL, &test_error));
	ASSERT_OK(perfring_writer_finish(writer, &test_error));
	perfring_writer_free(writer);
	assert_has(run(0, "perfring-dump --json rare"), bodies[_i].json);
	if (bodies[_i].record.type == PERF_RECORD_LOST)
		assert_has(run(0, "perfring-dump --folded rare"), "100000000 records were lost");
}
END_TEST

#ifdef PFR_HAVE_ZSTD
TEST(every_public_recording_gives_text_profiles_and_valid_json)
{
	test_need_host();
	test_need_program("python3");
	run(0,
	    "for file in %s/*.data; do perfring-dump $file >/dev/null && "
	    "perfring-dump --folded $file >/dev/null && perfring-dump --svg $file >/dev/null && "
	    "perfring-dump --pprof $file >/dev/null && perfring-dump --json $file >>all || exit; "
	    "done 2>/dev/null; python3 -c 'import json, sys\n"
	    "def pairs(items): assert len(dict(items)) == len(items), items; return dict(items)\n"
	    "parse = json.JSONDecoder(object_pairs_hook=pairs).decode\n"
	    "assert sum(parse(line)[\"type\"] == \"SAMPLE\" for line in sys.stdin) > 70000' <all",
	    test_corpus("."));
}
END_TEST
#endif

TEST(bad_input_gives_what_can_be_read_then_the_offset_and_a_failure)
{
	test_need_host();

	save_small(false);
	ck_assert_str_eq(run(1, "head -c 480 'my perf.data' >cut; perfring-dump --stats cut"),
			 "SAMPLE 1\nperfring-dump: cut: at offset 448: the recording is cut short "
			 "inside a record\n");
	assert_has(run(1, "echo 'just some words of text' | perfring-dump -"),
		   "at offset 0: it is not");
	assert_has(run(1, "perfring-dump missing"), "cannot open missing: No such file");
	assert_has(run(1, "perfring-dump 'my perf.data' >/dev/full"), "No space left");
	assert_has(run(2, "perfring-dump --json --stats cut"), "choose one");
	assert_has(run(2, "perfring-dump --svg --pprof cut"), "choose one");
	assert_has(run(1, "perfring-dump --pprof 'my perf.data' >/dev/full"), "No space left");
	assert_has(run(2, "perfring-dump"), "usage:");
	assert_has(run(0, "perfring-dump --help"), "--folded");
}
END_TEST

TEST(an_event_without_samples_is_an_error)
{
	struct forge_recording recording = { 0 };

	test_need_host();
	forge_all_features(&recording);
	forge_sample(&recording.data, FORGE_ID, 1, 1);
	save_forged("one", forge_finish(&recording));
	assert_has(run(1, "perfring-dump --folded --event second one"),
		   "second: the recording has no samples of this event");
}
END_TEST

TEST(pprof_is_refused_on_a_terminal)
{
	int terminal, line;

	test_need_host();
	save_small(false);
	ck_assert_int_eq(openpty(&terminal, &line, NULL, NULL, NULL), 0);
	assert_has(run(2, "perfring-dump --pprof 'my perf.data' >%s", ttyname(line)), "not text");
	ck_assert_int_eq(poll(&(struct pollfd){ terminal, POLLIN }, 1, 0), 0);
}
END_TEST

TEST(a_slow_recording_shows_progress_on_a_terminal_alone)
{
	struct forge_recording recording = { .pipe = true };
	char seen[256] = "";
	int terminal, line;

	test_need_host();
	for (uint64_t i = 1; i <= 5000; i++)
		forge_sample(&recording.data, FORGE_ID, i, i);
	save_forged("slow", forge_finish(&recording));
	ck_assert_int_eq(openpty(&terminal, &line, NULL, NULL, NULL), 0);

	/* The first part is more than a pipe holds, so the reader has started before the pause. */
	static const char slowly[] = "(head -c 150000 slow; sleep 0.5; tail -c +150001 slow)";

	ck_assert_str_eq(run(0, "%s | perfring-dump --stats -", slowly), "SAMPLE 5000\nATTR 1\n");
	run(0, "%s | perfring-dump --stats - 2>%s", slowly, ttyname(line));
	ck_assert_int_eq(poll(&(struct pollfd){ terminal, POLLIN }, 1, 5000), 1);
	ck_assert_int_gt(read(terminal, seen, sizeof(seen) - 1), 0);
	assert_has(seen, "MiB read");
}
END_TEST
