// SPDX-License-Identifier: MIT
/* perfring-dump's profiles of real programs, held to perf and to pprof. */
#include "examples/commands.h"

static const char source[] =
	"#include <sys/mman.h>\n"
	"#include <time.h>\n"
	"static volatile unsigned long sum;\n"
	"static inline __attribute__((always_inline)) void inner(void)\n"
	"{\n"
	"	for (int i = 0; i < 1000000; i++) sum += i; /* hot */\n"
	"}\n"
	"__attribute__((noinline)) void outer(void)\n"
	"{\n"
	"	inner();\n"
	"}\n"
	"__attribute__((noinline)) void fault(volatile char *page)\n"
	"{\n"
	"	*page = 1;\n"
	"	madvise((void *)page, 4096, MADV_DONTNEED);\n"
	"}\n"
	"int main(int argc, char **argv)\n"
	"{\n"
	"	char *page = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
	"	while (clock() < CLOCKS_PER_SEC / 10)\n"
	"		outer();\n"
	"	for (int i = 0; argc > 1 && i < 20000; i++)\n"
	"		fault(page);\n"
	"	return 0;\n"
	"}\n";

static void build_app(const char *options)
{
#ifndef PFR_HAVE_ELFUTILS
	test_skip("built without elfutils");
#endif
	test_need_host();
	test_need_perf_events();
	test_need_program("cc");
	test_write_file(test_scratch("app.c"), source, strlen(source));
	run(0, "cc -O1 -g -Wl,--build-id=0x0123456789abcdef %s app.c -o app", options);
}

static uint64_t number_from(const char *command)
{
	const uint64_t number = strtoull(run(0, "%s", command), NULL, 10);

	ck_assert_msg(number > 0, "%s gave no number", command);
	return number;
}

#define SUM_OF_LAST_COLUMN " 2>/dev/null | awk '{ sum += $NF } END { printf \"%.0f\", sum }'"

TEST(unequal_periods_are_summed_as_perf_does)
{
	test_need_program("perf");
	build_app("");
	run(0, "perf record -q -N -e page-faults:u -F 500 -o data ./app faults");

	const uint64_t samples = number_from("perf script -i data -F period 2>/dev/null | wc -l");
	const uint64_t faults = number_from("perf script -i data -F period" SUM_OF_LAST_COLUMN);

	ck_assert_uint_gt(faults, samples);
	ck_assert_uint_eq(number_from("perfring-dump --folded data" SUM_OF_LAST_COLUMN), faults);
	ck_assert_uint_eq(number_from("perfring-dump --folded --samples data" SUM_OF_LAST_COLUMN),
			  samples);
}
END_TEST

TEST(a_member_of_a_sampling_group_has_its_own_profile)
{
	test_need_root();
	test_need_program("perf");
	build_app("");
	run(0, "perf record -q -N -e '{cpu-clock,page-faults}:S' -F 999 -o data ./app faults");

	const uint64_t faults = number_from("perf script -i data -F period,event 2>/dev/null | "
					    "awk '/page-faults/ { sum += $1 } END { print sum }'");

	ck_assert_uint_gt(faults, 10000);
	ck_assert_uint_eq(
		number_from("perfring-dump --folded --event page-faults data" SUM_OF_LAST_COLUMN),
		faults);
	/* Most of the leader's samples are in `outer`, which takes no fault. */
	ck_assert_uint_gt(number_from("perfring-dump --folded --event page-faults data | "
				      "grep -v outer" SUM_OF_LAST_COLUMN),
			  faults * 9 / 10);
}
END_TEST

/* Each process's counts are its own, though all have the same ids. */
TEST(a_member_of_an_inherited_group_weighs_what_each_task_counted)
{
	build_app("");
	if (!strstr(run(0, "record -e '{cpu-clock,task-clock}:Su' -o data -- true 2>&1 && echo "
			   "works; :"),
		    "works"))
		test_skip("inherited events cannot have counts in their samples before Linux 6.12");
	run(0, "record -e '{cpu-clock,task-clock}:Su' -o data -- "
	       "sh -c 'for i in 1 2 3 4 5 6 7 8; do ./app & done; wait'");

	/* The last count of each task on each CPU. */
	const uint64_t counted =
		number_from("perfring-dump data | "
			    "sed -n 's/.* SAMPLE .* tid=\\([0-9]*\\) cpu=\\([0-9]*\\) "
			    ".*{value=\\([0-9]*\\) .*/\\1,\\2 \\3/p' | "
			    "awk '{ last[$1] = $2 } END { for (key in last) print last[key] "
			    "}'" SUM_OF_LAST_COLUMN);

	ck_assert_uint_eq(
		number_from("perfring-dump --folded --event task-clock:Su data" SUM_OF_LAST_COLUMN),
		counted);
}
END_TEST

TEST(inlined_calls_are_frames_when_asked_for)
{
	build_app("");
	run(0, "record -e cpu-clock:u --call-graph dwarf -o data -- ./app");
	assert_has(run(0, "perfring-dump --folded --inline data"), ";main;outer;inner ");
	assert_has(run(0, "perfring-dump --inline data | grep -A2 inner"),
		   "\tinner (inlined)\n\touter\n\tmain\n");
	run(0, "perfring-dump --svg --inline data | grep 'data-name=\"inner\"' >/dev/null");
	ck_assert_ptr_null(strstr(run(0, "perfring-dump --folded data"), ";inner"));
}
END_TEST

TEST(pprof_has_source_lines_build_ids_and_times)
{
	test_need_program("go");
	build_app("");
	run(0, "record -e cpu-clock:u -F 1000 --call-graph dwarf -o data -- ./app && "
	       "perfring-dump --pprof data >out && perfring-dump --pprof --no-source data >quick");
	assert_has(run(0, "go tool pprof -list '^inner$' out | grep 'ms  *6:'"), "/* hot */");
	assert_has(run(0, "go tool pprof -top out | grep -A1 flat%%"), "inner (inline)");
	assert_has(run(0, "go tool pprof -top quick | grep -A1 flat%%"), "outer");

	const char *raw = run(0, "go tool pprof -raw out");

	assert_has(raw, "PeriodType: cpu nanoseconds\nPeriod: 1000000\nTime: 2");
	assert_has(raw, "\nDuration: ");
	assert_has(raw, "thread:[app]");
	assert_has(raw, "/app 0123456789abcdef [FN][FL][LN][IN]\n");
}
END_TEST

/* Each lays a file out in its own way. */
static const char *const links[] = { "-fPIE -pie", "-no-pie", "-fPIE -pie -Wl,-z,noseparate-code",
				     "-fuse-ld=lld" };

TEST_EACH(pprof_names_a_stripped_program_from_its_original, PFR_COUNT(links))
{
	test_need_program("go");
	test_need_program("strip");
	if (strstr(links[_i], "lld"))
		test_need_program("ld.lld");
	build_app(links[_i]);
	run(0, "strip -o stripped app && record -e cpu-clock:u --call-graph dwarf -o data -- "
	       "./stripped && perfring-dump --pprof --no-source data >out && rm stripped");
	assert_has(run(0, "go tool pprof -top out | grep -A1 flat%%"), "[stripped]");
	assert_has(run(0, "go tool pprof -top app out | grep -A1 flat%%"), "outer");
}
END_TEST
