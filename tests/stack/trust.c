// SPDX-License-Identifier: MIT
/* A wrong name is worse than none: which files and kernels are believed. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "stack/rig.h"

#define PID 5000000
/* CLONE_NEWTIME, which old headers lack. */
#define NEW_TIME_NAMESPACE 0x80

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

TEST(a_file_that_is_overwritten_before_the_report_keeps_its_names)
{
	struct perfring_system *system = rig_system(NULL);

	rig_feed(system, rig_map(PID, install("-first.so", "cp")));

	const perfring_frame frame = rig_frame(system, PID, function_address());

	install("-second.so", "cp");
	ck_assert_str_eq(rig_symbol(system, frame)->name, "in_first");
	perfring_system_free(system);
}
END_TEST

TEST(a_file_that_turns_up_later_names_the_earlier_frames)
{
	struct perfring_system *system = rig_system(NULL);
	struct perfring_record map = rig_map(PID, install("-first.so", "cp"));
	const char *path = map.mmap.filename;

	map.mmap.filename = "/no/such/plugin";
	rig_feed(system, map);

	const perfring_frame frame = rig_frame(system, PID, function_address());

	ck_assert(rig_symbol(system, frame)->lacks_file);
	rig_feed(system, rig_map(PID + 1, path));
	ck_assert_str_eq(rig_symbol(system, frame)->name, "in_first");
	perfring_system_free(system);
}
END_TEST

/* Runs in a child, since a time namespace applies only to those. */
static bool names_a_fresh_file_when_shifted(const char *path, uint64_t mapped_at)
{
	const struct perfring_attr attr = { .use_clockid = 1, .clockid = CLOCK_MONOTONIC };
	struct perfring_record map = rig_map(PID, path);

	pfr_clock_refresh();

	struct perfring_system *system = rig_system(NULL);

	map.attr = &attr;
	map.time = mapped_at;
	rig_feed(system, map);
	return strcmp(rig_name(system, PID, function_address()), "in_first") == 0;
}

TEST(a_time_namespace_does_not_make_files_look_overwritten)
{
	static const char offsets[] = "monotonic 500 0\n";
	int status;

	test_need_root();
	perfring_system_free(rig_system(NULL));

	const char *path = install("-first.so", "cp");
	const uint64_t mapped_at = pfr_now();

	ck_assert_int_eq(unshare(NEW_TIME_NAMESPACE), 0);

	const int fd = open("/proc/self/timens_offsets", O_WRONLY);

	ck_assert(write(fd, offsets, strlen(offsets)) > 0 && close(fd) == 0);

	const pid_t child = fork();

	if (child == 0)
		_exit(names_a_fresh_file_when_shifted(path, mapped_at) ? 0 : 1);
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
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
	ck_assert(rig_symbol(system, rig_frame(system, PID, function_address()))->lacks_file);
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

	const struct perfring_symbol *schedule =
		rig_symbol(system, rig_frame(system, 0, 0xffffffff8100010f));

	ck_assert(schedule->start == 0xffffffff81000110 && schedule->size == 0xf0);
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

/* Nothing after the first zeros is read, so the line that no kernel would write stays unseen. */
TEST(kallsyms_is_not_read_through_by_those_who_see_no_addresses)
{
	static const char zeros[] = "0000000000000000 T _text\n"
				    "ffffffff81000000 T unseen\n";
	struct perfring_system *system = rig_system(NULL);

	fake_kernel();
	test_write_file(test_scratch("proc/kallsyms"), zeros, strlen(zeros));
	ASSERT_HAS(rig_name(system, 0, 0xffffffff81000010), "[kernel]+");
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
