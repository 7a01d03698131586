// SPDX-License-Identifier: MIT
/* Samples of real programs. */
#include <stdio.h>
#include <sys/stat.h>

#include "process/module.h"
#include "stack/recording.h"
#include "stack/rig.h"
#include "stack/system.h"
#include "unwind/arch.h"

static size_t count_lines_with(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text = strchr(text, '\n'))
		count++;
	return count;
}

TEST_EACH(samples_in_the_vdso_reach_the_root, 3)
{
	const struct perfring_system_options options = {
		sizeof(options), .unwinder = (enum perfring_unwinder)(_i == 2)
	};
	char *argv[] = { (char *)rig_subject(_i == 1 ? "-fp" : ""), "spin", NULL };
	size_t samples, cut;

#ifndef PFR_HAVE_LIBUNWIND
	if (_i == 2)
		test_skip("built without libunwind");
#endif
	struct perfring_system *system = rig_system(&options);
	char *text = rig_profile(system, argv, &samples, &cut);

	ASSERT_HAS(text, ";main;outer;middle;spin;clock_gettime;");
	if (options.unwinder == PERFRING_UNWINDER_RULES) {
		ck_assert_uint_le(cut, 1 + samples / 100);
		ck_assert_uint_ge(count_lines_with(text, ";main;") + 1 + samples / 100,
				  count_lines_with(text, ";clock_gettime;"));
	}
	free(text);
	perfring_system_free(system);
}
END_TEST

/* Whether a frame is the last byte of a call, or else follows a signal's trampoline or is one. */
static bool is_caller(struct perfring_system *system, const struct perfring_stack *stack, size_t at)
{
	uint64_t address, target;
	uint8_t code[8];

	for (size_t i = at - 1; i <= at; i++) {
		struct pfr_image *image =
			pfr_modules_image(pfr_system_modules(system), stack->frames[i], &address);
		struct pfr_row row;

		if (image && pfr_cfi_row(image, address, &row) > 0 && row.signal)
			return true;
	}

	const struct pfr_image *image =
		pfr_modules_image(pfr_system_modules(system), stack->frames[at], &address);

	return image && pfr_image_read(image, address - 7, code, 8) == 8 &&
	       pfr_arch(pfr_image_machine(image))
		       ->instructions->ends_in_call(code, address + 1, &target);
}

static bool has_no_table(struct perfring_system *system, perfring_frame frame)
{
	struct pfr_row row;
	uint64_t address;
	struct pfr_image *image = pfr_modules_image(pfr_system_modules(system), frame, &address);

	return image && pfr_cfi_row(image, address, &row) == 0;
}

/*
 * libunwind is the wrong one if it stopped early on our path, or parted from it at code with no
 * table, where it guesses. Even then our stack must be whole, and made of calls throughout.
 */
static bool is_explained(struct perfring_system *system, const struct perfring_stack *ours,
			 const struct perfring_stack *theirs)
{
	size_t same = 0;

	while (same < ours->depth && same < theirs->depth &&
	       ours->frames[same] == theirs->frames[same])
		same++;
	if (same == 0 || (same < theirs->depth && !has_no_table(system, ours->frames[same - 1])))
		return false;
	for (size_t at = same; at < ours->depth; at++)
		if (!is_caller(system, ours, at))
			return false;
	return ours->stop == PERFRING_STOP_ROOT || same == theirs->depth ||
	       (ours->stop == PERFRING_STOP_MEMORY && ours->depth > same);
}

TEST_EACH(frame_for_frame_the_same_as_libunwind, WORKLOAD_COUNT)
{
	const struct perfring_system_options options = { sizeof(options),
							 .unwinder = PERFRING_UNWINDER_LIBUNWIND };
	const size_t wanted = getenv("PERFRING_TEST_QUICK") ? 5000 : 25000;
	const struct perfring_stack *a, *b;
	struct recording recording;
	size_t differing = 0, cut = 0;

#ifndef PFR_HAVE_LIBUNWIND
	test_skip("built without libunwind");
#endif
	test_need_host();
	test_need_root();
	test_need_perf_events();
	test_need_program(workloads[_i].needs);
	ASSERT_OK(recording_make(&recording, &workloads[_i], test_scratch("programs"), wanted,
				 &test_error));
	ck_assert_uint_eq(recording.samples, wanted);

	struct perfring_system *ours = rig_system(NULL), *theirs = rig_system(&options);

	PFR_FOR_EACH(record, &recording.records) {
		rig_feed(ours, *record);
		rig_feed(theirs, *record);
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		ASSERT_QUIETLY(perfring_system_stack(ours, record, &a, &test_error) == 0);
		ASSERT_QUIETLY(perfring_system_stack(theirs, record, &b, &test_error) == 0);
		cut += a->cut;
		if (a->depth == b->depth &&
		    memcmp(a->frames, b->frames, a->depth * sizeof(*a->frames)) == 0)
			continue;
		differing++;
		if (!is_explained(ours, a, b)) {
			printf("# libunwind: %s\n", rig_text(theirs, b));
			ck_abort_msg("ours: %.3000s %s", rig_text(ours, a),
				     perfring_stop_text(a->stop));
		}
	}
	printf("# %s: %zu of %zu differ, %zu are cut\n", workloads[_i].name, differing, wanted,
	       cut);
	ck_assert_uint_le(differing, wanted / 100);
	/* The usual share is far lower, but chance must not fail the test. */
	ck_assert_uint_le(cut, wanted / 50);
	perfring_system_free(ours);
	perfring_system_free(theirs);
	recording_free(&recording);
}
END_TEST

TEST(javascript_names_stand_between_native_frames)
{
	static const char script[] =
		"function leaf(n) { let s = 0; for (let i = 0; i < n; i++) s += "
		"JSON.parse('[1]')[0]; return s; }\n"
		"function branch() { let s = 0; for (let i = 0; i < 300; i++) s += leaf(2000); "
		"return s; }\n"
		"branch(); require('fs').writeFileSync('pid', String(process.pid));\n";
	size_t samples, cut;

	test_need_program("node");
	test_write_file(test_scratch("script.js"), script, strlen(script));

	char command[] = "cd \"$0\" && exec node --perf-basic-prof "
			 "--interpreted-frames-native-stack script.js";
	char *argv[] = { "sh", "-c", command, (char *)test_scratch("."), NULL };
	struct perfring_system *system = rig_system(NULL);
	char *text = rig_profile(system, argv, &samples, &cut), *rest;
	size_t between = 0;

	test_shell(NULL, "rm /tmp/perf-$(cat '%s').map", test_scratch("pid"));
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		static const char *const order[] = { ";_start;", "node::Start", "branch ",
						     "JsonParse" };

		for (size_t i = 0; line && i < PFR_COUNT(order); i++)
			line = strstr(line, order[i]);
		between += line != NULL;
	}
	ck_assert_msg(between > samples / 10, "only %zu of %zu", between, samples);
	ck_assert_msg(cut < samples / 10, "%zu of %zu are cut", cut, samples);
	free(text);
	perfring_system_free(system);
}
END_TEST

TEST_EACH(go_with_and_without_debug_frame, 2)
{
	static const char source[] =
		"package main\nvar sink int\n"
		"//go:noinline\nfunc leaf(n int) { for i := 0; i < n; i++ { sink += i } }\n"
		"//go:noinline\nfunc branch() { for i := 0; i < 100000; i++ { leaf(2000) } }\n"
		"func main() { branch() }\n";
	size_t samples, cut;

	test_need_program("go");
	test_write_file(test_scratch("main.go"), source, strlen(source));
	ck_assert_int_eq(test_shell(NULL,
				    "cd '%s' && GOCACHE=$PWD/cache GOPROXY=off go build %s main.go",
				    test_scratch("."), _i ? "-ldflags=-w" : ""),
			 0);

	char *argv[] = { (char *)test_scratch("main"), NULL };
	struct perfring_system *system = rig_system(NULL);
	char *text = rig_profile(system, argv, &samples, &cut);

	ASSERT_HAS(text, ";runtime.main;main.main;main.branch;main.leaf;\n");
	ck_assert_uint_eq(count_lines_with(text, ";main.main;main.leaf;"), 0);
	ck_assert_msg(cut < samples / 4, "%zu of %zu are cut: %.500s", cut, samples, text);
	free(text);
	perfring_system_free(system);
}
END_TEST

TEST(gos_scheduler_has_no_callers_from_earlier_calls)
{
	static const char source[] =
		"package main\nimport \"runtime\"\n"
		"func init() { runtime.GOMAXPROCS(1) }\n"
		"func main() { for i := 0; i < 2000000; i++ { runtime.Gosched() } }\n";
	size_t samples, cut;

	test_need_program("go");
	test_write_file(test_scratch("main.go"), source, strlen(source));
	ck_assert_int_eq(test_shell(NULL,
				    "cd '%s' && GOCACHE=$PWD/cache GOPROXY=off go build main.go",
				    test_scratch(".")),
			 0);

	char *argv[] = { (char *)test_scratch("main"), NULL };
	struct perfring_system *system = rig_system(NULL);
	char *text = rig_profile(system, argv, &samples, &cut);
	const size_t scheduling = count_lines_with(text, ";runtime.mcall;runtime.gosched_m;");

	ck_assert_uint_gt(scheduling, 0);
	for (const char *at = text; (at = strstr(at, ";runtime.mcall;runtime.gosched_m;")); at++)
		ck_assert_msg(at == text || at[-1] == '\n', "mcall has a caller: %.500s", text);
	free(text);
	perfring_system_free(system);
}
END_TEST

TEST(short_processes_keep_their_names_though_their_files_are_deleted)
{
	char *argv[] = { "sh",
			 "-c",
			 "cp \"$0\" \"$1\" && \"$1\" spin && sleep 0.3 && rm \"$1\"",
			 (char *)rig_subject(""),
			 (char *)test_scratch("brief"),
			 NULL };
	struct perfring_system *system = rig_system(NULL);
	size_t samples, cut;
	char *text = rig_profile(system, argv, &samples, &cut);

	ASSERT_HAS(text, ";main;outer;middle;spin;");
	free(text);
	perfring_system_free(system);
}
END_TEST

TEST(an_arm64_sample_with_signed_return_addresses_unwinds_anywhere)
{
	static uint64_t dump[8000];
	struct perfring_origin_file file = { .path = "/bin/subject" };
	const struct perfring_origin origin = { "aarch64", "elsewhere", "6.1", "", &file, 1 };

	test_need_program("qemu-aarch64");
	ck_assert(mkdir(test_scratch("bin"), 0700) == 0);

	const char *program = rig_build(
		"bin/subject", "aarch64-linux-gnu-gcc -O2 -static -mbranch-protection=standard");
	const struct perfring_system_options options = { sizeof(options),
							 .sysroot = test_scratch(".") };
	struct perfring_system *system = rig_system(&options);
	struct perfring_record map = rig_map(1, program);

	ck_assert_int_eq(test_shell(NULL, "env -i qemu-aarch64 -cpu max '%s' dump >'%s'", program,
				    test_scratch("dump")),
			 0);

	FILE *in = fopen(test_scratch("dump"), "r");
	const size_t size = fread(dump, 1, sizeof(dump), in);

	fclose(in);
	file.build_id = rig_build_id(program);
	map.origin = &origin;
	map.mmap.addr = 0x400000;
	map.mmap.filename = file.path;
	rig_feed(system, map);
	/* Its libraries would be near the top of a 48-bit space, which is what tells the
	 * signature's bits. */
	map.mmap = (struct perfring_mmap){ 1, 1, 0xffff80000000, 4096, .filename = "[vdso]" };
	rig_feed(system, map);

	const struct perfring_regs regs = { PERF_SAMPLE_REGS_ABI_64, 0xfULL << 29, dump };
	const struct perfring_stack *stack =
		rig_unwind(system, 1, &origin, regs, dump + 4, size - 32);

	ASSERT_HAS(rig_text(system, stack), ";main;outer;middle;dump;");
	ck_assert_int_eq(stack->stop, PERFRING_STOP_ROOT);

	/* The same with too little of the stack. */
	stack = rig_unwind(system, 1, &origin, regs, dump + 4, 64);
	ck_assert(stack->cut && stack->stop == PERFRING_STOP_MEMORY);
	perfring_system_free(system);
}
END_TEST

TEST(libunwind_never_reaches_a_link_line)
{
	char *output;

	test_need_host();
	test_need_program("readelf");
	ck_assert_int_eq(
		test_shell(
			&output,
			"cd '%s' && cat pkgconfig/perfring.pc && readelf -dW lib/libperfring.so && "
			"nm -u lib/libperfring.a | grep ' U ' | grep -v pfr_",
			test_built(".")),
		0);
	ASSERT_HAS(output, "-lperfring");
	ASSERT_HAS(output, "NEEDED");
	ck_assert(!strstr(output, "unwind") && !strstr(output, " _Ux86") &&
		  !strstr(output, " _Uaarch"));
	free(output);
}
END_TEST
