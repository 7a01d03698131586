// SPDX-License-Identifier: MIT
/* Real recordings: ours as perf sees them, and perf's as we do. */
#include <sys/stat.h>

#include "base/clock.h"
#include "examples/commands.h"
#include "file/agree.h"

#define SPIN "spinner 100 >/dev/null 2>&1"

static const char *const our_forms[] = {
	"-g -o out",
	"-g -o - >out",
	"--call-graph dwarf -o out",
#ifdef PFR_HAVE_ZSTD
	"--call-graph dwarf -z -o - >out",
#endif
};

static void need_events(void)
{
	test_need_root();
	test_need_perf_events();
}

/* The spinner's own stack must have most of the samples, and the counts must add up to all. */
static void assert_folds_to_the_spinner(void)
{
	const struct reading reading = read_path(test_scratch("out"), DEFAULTS);
	uint64_t total = 0, spinning = 0;
	char *lines = strdup(run(0, "perfring-dump --folded out 2>/dev/null"));

	for (char *rest = lines, *line; *(line = strsep(&rest, "\n"));) {
		const uint64_t count = strtoull(strrchr(line, ' '), NULL, 10);

		total += count;
		if (strncmp(line, "spinner;", 8) == 0 && strstr(line, ";main;") &&
		    strstr(line, ";spin_inner"))
			spinning += count;
	}
	ASSERT_OK(reading.result);
	ck_assert(total == reading.samples && reading.backwards == 0);
	ck_assert_msg(spinning > 0 && (test_in_guest() || spinning > total / 2), "%.2000s", lines);
	free(lines);
}

TEST_EACH(our_recording_folds_to_named_stacks, PFR_COUNT(our_forms))
{
	struct stat status;

	if (_i != 2)
		test_need_host();
	need_events();
	assert_has(run(0, "record %s -- spinner 200", our_forms[_i]), "spun\n");
	assert_folds_to_the_spinner();
	if (strstr(our_forms[_i], "-o out")) {
		ck_assert_int_eq(stat(test_scratch("out"), &status), 0);
		ck_assert_uint_eq(status.st_mode & 0777, 0600);
	}
}
END_TEST

TEST_EACH(perf_names_our_samples_without_a_warning, PFR_COUNT(our_forms))
{
	need_events();
	test_need_program("perf");
	run(0,
	    "record -F 2000 %s -- sh -c 'spinner 50; dd if=/dev/zero of=/dev/null bs=1M "
	    "count=500'",
	    our_forms[_i]);
	ck_assert(agrees_with_perf(test_scratch("out")));
	ck_assert_str_eq(run(0, "perf report --stdio --no-inline -i out >report"), "");
	ck_assert_str_eq(run(0, "perf script --no-inline -i out >script"), "");
	run(0, "grep -q spin_inner report && grep -q 'vfs_read+' script");
	run(0, "grep -A2 ' spin_inner+' script | grep -q ' main+'");
	/* That command does not unpack a pipe, even perf's own. */
	if (!strstr(our_forms[_i], "-z -o -"))
		assert_has(run(0, "perf buildid-list -i out"), "/spinner\n");
}
END_TEST

#ifdef PFR_HAVE_TRACEEVENT
TEST_EACH(tracepoints_keep_their_formats, 2)
{
	if (_i == 1)
		test_need_host();
	need_events();
	run(0, "record -e cpu-clock,sched:sched_process_exec %s -- sh -c 'exec spinner 20'",
	    _i ? "-o - >out" : "-o out");
	assert_has(run(0, "perfring-dump out"), "/spinner\" pid=");
	if (!test_in_guest()) {
		test_need_program("perf");
		assert_has(run(0, "perf script -i out 2>warnings"), "/spinner pid=");
		ck_assert_str_eq(run(0, "cat warnings"), "");
	}
}
END_TEST
#endif

TEST(a_run_that_fails_to_start_leaves_the_old_file)
{
	test_need_host();
	need_events();
	run(0, "echo precious >perf.data");
	assert_has(run(1, "record -- no-such-program"), "no-such-program");
	assert_has(run(1, "record -e no-such-event -- true"), "no-such-event");
	ck_assert_str_eq(run(0, "cat perf.data; ls -A"), "precious\nperf.data\n");
	run(7, "record -- sh -c 'exit 7'");
	run(0, "perfring-dump perf.data");
}
END_TEST

TEST_EACH(a_signal_leaves_a_readable_recording, 2)
{
	test_need_host();
	need_events();
	run(0,
	    "spinner 20000 & spinner=$!; record -o out -p $spinner & recorder=$!; "
	    "for try in $(seq 300); do perfring-dump --stats out 2>&1 | grep -q SAMPLE && break; "
	    "sleep 0.05; done; kill -%s $recorder; wait $recorder; kill $spinner",
	    _i ? "KILL" : "TERM");
	assert_has(run(_i, "perfring-dump --stats out"), _i ? "is incomplete" : "SAMPLE");
	assert_has(run(_i, "perfring-dump --folded out"), "spinner;spin_inner ");
}
END_TEST

TEST(a_full_disk_is_an_error_and_leaves_what_was_written)
{
	need_events();
	test_need_program("unshare");

	const char *text =
		run(0, "mkdir small; unshare -m sh -c 'mount -t tmpfs -o size=700k none small; "
		       "record --call-graph dwarf -F 4000 -o small/out -- spinner 400 >/dev/null; "
		       "echo status $?; cp small/out .'");

	assert_has(text, "No space left on device\nstatus 1\n");
	assert_has(assert_has(run(1, "perfring-dump --stats out"), "SAMPLE"), "is incomplete");
}
END_TEST

static const char *const perfs_forms[] = {
	"-g -o - >out",
	"-g --threads -o out",
#ifdef PFR_HAVE_ZSTD
	"--call-graph dwarf -z -o out",
	"-g -z --threads -o out",
#endif
};

TEST_EACH(a_fresh_recording_of_perf_agrees_and_folds, PFR_COUNT(perfs_forms))
{
	need_events();
	test_need_program("perf");
	run(0,
	    "perf record -N --no-bpf-event -e cpu-clock -F 1000 %s -- sh -c '" SPIN " & " SPIN
	    "; wait'",
	    perfs_forms[_i]);
	ck_assert(agrees_with_perf(test_scratch("out")));
	assert_folds_to_the_spinner();
}
END_TEST

#define PERF_RECORD "perf record -N --no-bpf-event"

static struct perfring_file *open_scratch(const char *name)
{
	struct perfring_file *file;

	ASSERT_OK(perfring_file_new(&file, test_scratch("%s", name), NULL, &test_error));
	return file;
}

TEST(perf_reads_the_copy_of_a_program_whose_path_looks_like_a_module)
{
	need_events();
	test_need_program("perf");
	run(0, "mkdir .konan && cp $(command -v spinner) .konan/app && " PERF_RECORD
	       " -e cpu-clock -o original .konan/app 100");
	copy_recording(open_scratch("original"), test_scratch("out"), false);
	run(0, "for f in original out; do perf script -F ip,sym,dso -i $f >$f.txt || exit; done");
	run(0, "grep -q spin_inner out.txt && cmp original.txt out.txt");
}
END_TEST

#if defined(PFR_HAVE_TRACEEVENT) && defined(PFR_HAVE_ELFUTILS)
/* Each leaves a file without features: by a cut, or as a killed perf does, with no size either. */
static const char *const cuts[] = {
	"head -c $(($(wc -c <whole) / 2)) whole >out",
	"head -c $(($(wc -c <whole) / 2)) whole >out && "
	"dd if=/dev/zero of=out bs=8 seek=6 count=1 conv=notrunc",
};

TEST_EACH(a_recording_that_lost_its_features_keeps_its_stacks, PFR_COUNT(cuts))
{
	need_events();
	test_need_program("perf");
	test_need_program("unshare");
	run(0, "unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; " PERF_RECORD
	       " --call-graph dwarf -e sched:sched_switch --switch-events -o whole "
	       "sh -c \"for i in \\$(seq 40); do sleep 0.005; done\"'");
	run(0, "%s", cuts[_i]);

	struct perfring_file *file = open_scratch("out");

	ck_assert_ptr_nonnull(perfring_stream_event_at(perfring_file_stream(file), 0)->tracepoint);
	perfring_file_free(file);
	/* A name from libc, and then one from the kernel. */
	run(1, "sleeptrace -i out -f folded -o folded");
	run(0, "grep -q 'clock_nanosleep;.*do_nanosleep' folded");
}
END_TEST
#endif

TEST_EACH(only_the_leader_of_a_sampled_group_samples, 2)
{
	need_events();
	test_need_program("perf");
	run(0, "record -e '{cpu-clock,page-faults}:S' %s -- spinner 100",
	    _i ? "-o - >out" : "-o out");

	struct perfring_file *file = open_scratch("out");
	struct perfring_stream *stream = perfring_file_stream(file);
	struct perfring_record record;

	while (ASSERT_OK(perfring_stream_next(stream, &record, -1, &test_error)) > 0)
		ck_assert(record.type != PERF_RECORD_SAMPLE || record.event == 0);
	perfring_file_free(file);
	/* perf makes the member's samples from the counts in the leader's. */
	assert_has(run(0, "perf script -F event -i out"), "page-faults");
}
END_TEST

TEST(the_clock_in_the_header_is_that_of_the_records_in_a_time_namespace)
{
	test_need_host();
	need_events();
	test_need_program("unshare");
	if (test_shell(NULL, "unshare -T --monotonic 500 -f true 2>/dev/null") != 0)
		test_skip("no time namespaces");

	const uint64_t before = pfr_now();

	run(0, "unshare -T --monotonic 500 -f record -o out -- spinner 20");

	struct perfring_file *file = open_scratch("out");
	const uint64_t clock_time = perfring_file_header(file)->clock_time;

	ck_assert(clock_time >= before && clock_time <= pfr_now());
	perfring_file_free(file);
}
END_TEST

#ifdef PFR_HAVE_ELFUTILS
/* Whether the recording "out" gives `function`, when it is read with `home` and `options`. */
static bool finds_name(const char *function, const char *home, const char *options)
{
	return strstr(
		run(0, "HOME=$PWD/%s perfring-dump --folded %s out 2>/dev/null", home, options),
		function);
}

TEST(what_perf_finds_in_its_cache_is_found)
{
	need_events();
	test_need_program("perf");
	test_need_program("unshare");
	/* Under another host name, so that this machine's kallsyms is not trusted. */
	run(0, "cp $(command -v spinner) app && unshare -u sh -c 'hostname elsewhere; "
	       "perf record --no-bpf-event -e cpu-clock -g -o out sh -c "
	       "\"./app 50; dd if=/dev/zero of=/dev/null bs=1M count=500\"' && rm app");
	ck_assert(finds_name("spin_inner", ".", "") && finds_name("vfs_read", ".", ""));

	run(0, "mkdir -p other/.debug");
	ck_assert(!finds_name("spin_inner", "other", "") && !finds_name("vfs_read", "other", ""));
	/* These are the files that `perf archive` packs, without the time that it takes to. */
	run(0, "perf buildid-list --with-hits -i out | while read id path; do "
	       "link=.build-id/$(echo $id | sed 's,..,&/,'); "
	       "echo $link; realpath --relative-to=.debug .debug/$link; done >manifest");
	run(0, "tar c -C .debug -T manifest | tar x -C other/.debug");
	ck_assert(finds_name("spin_inner", "other", "") && finds_name("vfs_read", "other", ""));
	ck_assert(finds_name("spin_inner", "none", "--sysroot other"));
	run(0, "HOME=$PWD/other perf script -F ip,sym -i out | grep -q spin_inner");

	/* Another program has taken the copy's place. */
	run(0, "objcopy -R .note.gnu.build-id other/.debug$PWD/app/*/elf");
	ck_assert(!finds_name("spin_inner", "other", ""));
}
END_TEST

TEST_EACH(a_sysroot_is_believed_only_where_no_build_id_was_recorded, 2)
{
	const bool has_build_ids = _i == 1;

	need_events();
	test_need_program("perf");
	run(0, "cp $(command -v spinner) app && " PERF_RECORD " -e cpu-clock %s ./app 50",
	    has_build_ids ? "-o out" : "-B -o out");
	run(0, "mkdir -p root$PWD && mv app root$PWD");
	ck_assert(!finds_name("spin_inner", ".", ""));
	ck_assert(finds_name("spin_inner", ".", "--sysroot root"));
	run(0, "objcopy -R .note.gnu.build-id root$PWD/app");
	ck_assert(finds_name("spin_inner", ".", "--sysroot root") == !has_build_ids);
}
END_TEST
#endif
