// SPDX-License-Identifier: MIT
/* A wrong name is worse than none: which files, kernels and JIT maps are believed. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "stack/rig.h"

#define PID 5000000

/* Two files with different names at the same offset. */
static uint64_t function_address(void)
{
	const uint64_t offset = rig_offset(rig_subject("-first.so"), "in_first");

	ck_assert_uint_eq(rig_offset(rig_subject("-second.so"), "in_second"), offset);
	return RIG_BASE + offset;
}

static const char *install(const char *which, const char *how)
{
	static char path[512];

	snprintf(path, sizeof(path), "%s", test_scratch("plugin"));
	/* File times are coarse. */
	usleep(25000);
	ck_assert_int_eq(test_shell(NULL, "%s '%s' '%s'", how, rig_subject(which), path), 0);
	return path;
}

TEST(a_file_that_is_not_the_mapped_inode_gives_no_names)
{
	struct perfring_system *system = rig_system(NULL);
	struct perfring_record map = rig_map(PID, install("-first.so", "cp"));
	const int fd = open(map.mmap.filename, O_RDONLY);
	long generation = 0;

	map.mmap.ino++;
	rig_feed(system, map);
	ASSERT_HAS(rig_name(system, PID, function_address()), "plugin+0x");
	map.mmap.ino--;
	if (ioctl(fd, _IOR('v', 1, long), &generation) == 0) {
		map.mmap.ino_generation = (uint32_t)generation ^ 1;
		rig_feed(system, map);
		ASSERT_HAS(rig_name(system, PID, function_address()), "plugin+0x");
	}
	map.mmap.ino_generation = (uint32_t)generation;
	rig_feed(system, map);
	ck_assert_str_eq(rig_name(system, PID, function_address()), "in_first");
	close(fd);
	perfring_system_free(system);
}
END_TEST

TEST(a_file_that_is_overwritten_in_place_never_names_the_old_one)
{
	const struct perfring_attr attr = { .use_clockid = 1, .clockid = CLOCK_MONOTONIC };
	struct perfring_system *system = rig_system(NULL), *late = rig_system(NULL);
	struct perfring_record map = rig_map(PID, install("-first.so", "cp"));

	map.attr = &attr;
	map.time = pfr_now();
	rig_feed(system, map);

	const perfring_frame old = rig_frame(system, PID, function_address());

	install("-second.so", "cp");
	rig_feed(late, map);
	ASSERT_HAS(rig_name(late, PID, function_address()), "plugin+0x");
	map.time = pfr_now();
	rig_feed(system, map);
	rig_feed(late, map);
	ck_assert_str_eq(rig_name(system, PID, function_address()), "in_second");
	ck_assert_str_eq(rig_name(late, PID, function_address()), "in_second");
	ck_assert_str_ne(rig_symbol(system, old)->name, "in_second");
	perfring_system_free(system);
	perfring_system_free(late);
}
END_TEST

TEST(a_file_that_is_truncated_in_use_or_is_a_fifo_does_no_harm)
{
	struct perfring_system *system = rig_system(NULL);
	const char *path = install("-first.so", "cp");
	const struct perfring_source *lines;

	rig_feed(system, rig_map(PID, path));
	ck_assert(truncate(path, 100) == 0);
	ASSERT_HAS(rig_name(system, PID, function_address()), "plugin+0x");
	ck_assert_int_eq(perfring_system_source(system, rig_frame(system, PID, function_address()),
						&lines, NULL),
			 0);
	ck_assert(mkfifo(test_scratch("fifo"), 0600) == 0);
	rig_feed(system, rig_map(PID, test_scratch("fifo")));
	ck_assert_str_eq(rig_name(system, PID, RIG_BASE + 16), "fifo+0x10");
	perfring_system_free(system);
}
END_TEST

TEST(hundreds_of_files_take_few_descriptors_and_keep_their_names)
{
	test_need_host();

	const size_t descriptors = test_count_descriptors();
	struct perfring_system *system = rig_system(NULL);
	const uint64_t address = function_address();
	perfring_frame frames[200];

	test_shell(NULL, "for i in $(seq 0 199); do cp '%s' '%s'$i; done", rig_subject("-first.so"),
		   test_scratch("copy"));
	for (int i = 0; i < 200; i++)
		rig_feed(system, rig_map(PID + i, test_scratch("copy%d", i)));
	for (int i = 0; i < 200; i++) {
		frames[i] = rig_frame(system, PID + i, address);
		unlink(test_scratch("copy%d", i));
	}
	ck_assert_uint_le(test_count_descriptors(), descriptors + 64);
	for (int i = 0; i < 200; i++)
		ck_assert_str_eq(rig_symbol(system, frames[i])->name, "in_first");
	perfring_system_free(system);
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
}
END_TEST

static void expect_recorded_name(const struct perfring_origin *origin, struct perfring_record map,
				 const char *name)
{
	struct perfring_system *system = rig_system(NULL);

	map.origin = origin;
	rig_feed(system, map);
	ASSERT_HAS(rig_name(system, PID, function_address()), name);
	perfring_system_free(system);
}

TEST(a_recording_needs_the_build_id_or_this_hosts_inode)
{
	struct perfring_record map = rig_map(PID, install("-first.so", "cp"));
	struct perfring_origin_file file = { .path = map.mmap.filename };
	struct perfring_origin origin = { "", "elsewhere", "", "", &file, 0 };
	struct utsname host;

	perfring_system_free(rig_system(NULL));
	uname(&host);
	file.build_id = rig_build_id(file.path);
	expect_recorded_name(&origin, map, "plugin+0x");
	origin.file_count = 1;
	expect_recorded_name(&origin, map, "in_first");
	origin.hostname = host.nodename;
	file.build_id.bytes[3]++;
	expect_recorded_name(&origin, map, "plugin+0x");
	origin.file_count = 0;
	expect_recorded_name(&origin, map, "in_first");
}
END_TEST

static const char kallsyms[] = "ffffffff81000000 T _text\n"
			       "ffffffff81000000 T startup\n"
			       "ffffffff81000100 T __pfx_schedule\n"
			       "ffffffff81000110 T __sched_text_start\n"
			       "ffffffff81000110 T schedule\n"
			       "ffffffff81000200 T _etext\n"
			       "ffffffff81000300 D jiffies\n"
			       "ffffffffc0001000 t vcpu_run\t[kvm_amd]\n"
			       "ffffffffc0100000 t bpf_prog_1_filter\t[bpf]\n";

static void fake_kernel(void)
{
	static const char modules[] = "kvm_amd 8192 0 - Live 0xffffffffc0001000\n";

	test_write_file(test_scratch("proc/kallsyms"), kallsyms, strlen(kallsyms));
	test_write_file(test_scratch("proc/modules"), modules, strlen(modules));
	test_write_file(test_scratch("proc/sys/kernel/random/boot_id"), "today\n", 6);
	setenv("PERFRING_PROCFS", test_scratch("proc"), 1);
}

TEST(kernel_module_and_bpf_names)
{
	struct perfring_system *system = rig_system(NULL);
	struct perfring_record program = {
		PERF_RECORD_KSYMBOL, .ksymbol = { 0xffffffffc0200000, 64, .name = "bpf_prog_2" }
	};

	fake_kernel();
	ck_assert_str_eq(rig_name(system, 0, 0xffffffff81000010), "startup");
	ck_assert_str_eq(rig_name(system, 0, 0xffffffff8100010f), "schedule");
	ck_assert_str_eq(rig_name(system, 0, 0xffffffff810001ff), "schedule");
	ck_assert_str_eq(rig_name(system, 0, 0xffffffff81000200), "[kernel]+0xffffffff81000200");
	ck_assert_str_eq(rig_name(system, 0, 0xffffffffc0001010), "vcpu_run");
	ASSERT_HAS(rig_name(system, 0, 0xffffffffc0080000), "[kernel]+");
	ck_assert_str_eq(rig_name(system, 0, 0xffffffffc0100010), "bpf_prog_1_filter");
	rig_feed(system, program);
	ck_assert_str_eq(rig_name(system, 0, 0xffffffffc020003f), "bpf_prog_2");
	ASSERT_HAS(rig_name(system, 0, 0xffffffffc0200040), "[kernel]+");
	program.ksymbol.name = "bpf_prog_3";
	rig_feed(system, program);
	ASSERT_HAS(rig_name(system, 0, 0xffffffffc020003f), "[kernel]+");
	perfring_system_free(system);
}
END_TEST

static const struct {
	const char *host, *release, *boot; /* NULL for this machine's */
	uint64_t text, module;
	bool core, modules;
} recordings[] = {
	{ NULL, NULL, "today", 0, 0, true, true },
	{ NULL, NULL, "yesterday", 0xffffffff81000000, 0xffffffffc0001000, false, false },
	{ NULL, NULL, "", 0xffffffff81000000, 0xffffffffc0001000, true, true },
	{ NULL, NULL, "", 0xffffffff81000000, 0xffffffffc0000000, true, false },
	{ NULL, NULL, "", 0xffffffff9a000000, 0xffffffffc0001000, false, false },
	{ NULL, NULL, "", 0, 0, false, false },
	{ "elsewhere", NULL, "", 0xffffffff81000000, 0xffffffffc0001000, false, false },
	{ NULL, "2.6.32", "", 0xffffffff81000000, 0xffffffffc0001000, false, false },
};

TEST_EACH(only_a_recording_of_this_boot_takes_kernel_names, PFR_COUNT(recordings))
{
	struct perfring_system *system = rig_system(NULL);
	struct utsname host;

	uname(&host);
	fake_kernel();

	const struct perfring_origin origin = {
		"x86_64", recordings[_i].host ? recordings[_i].host : host.nodename,
		recordings[_i].release ? recordings[_i].release : host.release, recordings[_i].boot
	};
	struct perfring_record map = { PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
				       .origin = &origin };

	map.mmap = (struct perfring_mmap){ .pgoff = recordings[_i].text,
					   .filename = "[kernel.kallsyms]_text" };
	rig_feed(system, map);
	map.mmap = (struct perfring_mmap){ .addr = recordings[_i].module,
					   .filename = "/lib/kvm-amd.ko.xz" };
	rig_feed(system, map);
	ASSERT_HAS(rig_name(system, 0, 0xffffffff81000120),
		   recordings[_i].core ? "schedule" : "[kernel]+");
	ASSERT_HAS(rig_name(system, 0, 0xffffffffc0001010),
		   recordings[_i].modules ? "vcpu_run" : "[kernel]+");
	ASSERT_HAS(rig_name(system, 0, 0xffffffffc0100010), "[kernel]+");
	perfring_system_free(system);
}
END_TEST

enum map_flaw {
	SOUND,
	SOMEONE_ELSES,
	SYMBOLIC_LINK,
	FIFO,
	STALE,
	MAP_FLAWS
};

TEST_EACH(a_jit_map_must_be_the_processs_own, MAP_FLAWS)
{
	static const char lines[] = "7f0000000000 100 old code\n"
				    "not a line\n"
				    "0x7f0000000010 0x10 JS:*new code\r\n"
				    "7f0000000200 10 unfinish";
	static const char *const flaws[MAP_FLAWS] = { "true", "chown 12345 $m",
						      "mv $m $m.real && ln -s $m.real $m",
						      "rm $m && mkfifo $m",
						      "touch -t 197001020000 $m" };
	char path[64];

	test_need_root();

	struct perfring_system *system = rig_system(NULL);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	test_write_file(path, lines, strlen(lines));
	ck_assert_int_eq(test_shell(NULL, "m=%s; %s", path, flaws[_i]), 0);
	rig_feed(system, rig_map(getpid(), "//anon"));

	const char *old = rig_name(system, getpid(), RIG_BASE + 0x20);
	const char *newer = rig_name(system, getpid(), RIG_BASE + 0x1f);
	const char *partial = rig_name(system, getpid(), RIG_BASE + 0x200);

	if (_i == SOUND)
		test_shell(NULL, "echo ed >>%s", path);
	test_shell(NULL, "rm -f %s %s.real", path, path);
	ck_assert_str_eq(old, _i == SOUND ? "old code" : "[jit]+0x7f0000000020");
	ck_assert_str_eq(newer, _i == SOUND ? "JS:*new code" : "[jit]+0x7f000000001f");
	ck_assert_str_eq(partial, "[jit]+0x7f0000000200");
	ck_assert_str_eq(rig_name(system, getpid(), RIG_BASE + 0x200),
			 _i == SOUND ? "unfinished" : partial);
	perfring_system_free(system);
}
END_TEST
