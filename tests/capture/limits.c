// SPDX-License-Identifier: MIT
/* What a capture takes from the machine: descriptors and memory. */
#include "rig.h"

TEST_EACH(targets_that_have_ended_give_their_descriptors_back, 2)
{
	const int targets = getenv("PERFRING_TEST_QUICK") ? 12 : 60;
	struct perfring_value count;
	size_t descriptors = 0;
	int anchor, go;

	rig_new(DEFAULTS);
	ASSERT_OK(perfring_capture_attach_thread(capture, rig_start("idle", 0, &anchor),
						 &test_error));
	for (int i = 0; i < targets; i++) {
		const pid_t pid = rig_start("idle", 2, &go);

		ASSERT_OK(_i ? perfring_capture_attach_thread(capture, pid, &test_error)
			     : perfring_capture_attach_process(capture, pid, &test_error));
		if (i == 0)
			descriptors = test_count_descriptors();
		ck_assert_uint_eq(test_count_descriptors(), descriptors);
		close(go);
		ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
		while (rig_next(0) > 0)
			continue;
	}
	close(anchor);
	rig_drain();
	ck_assert_uint_eq(tally.faults[_i ? 4 : 0], 2 * (uint64_t)targets);
	ASSERT_OK(perfring_capture_read(capture, 0, &count, &test_error));
	ck_assert_uint_eq(count.value, tally.samples);
}

static void write_text(const char *path, const char *text)
{
	test_write_file(test_scratch("%s", path), text, strlen(text));
}

/* One CPU, and 16 MiB left on the machine or in an outer cgroup. */
static void pretend_memory(bool in_cgroup)
{
	write_text("sys/devices/system/cpu/online", "0\n");
	write_text("proc/meminfo",
		   in_cgroup ? "MemAvailable: 9000000 kB\n" : "MemAvailable: 16384 kB\n");
	write_text("proc/self/cgroup", "0::/outer/inner\n");
	write_text("sys/fs/cgroup/outer/inner/memory.max", "max\n");
	write_text("sys/fs/cgroup/outer/memory.max", in_cgroup ? "33554432\n" : "max\n");
	write_text("sys/fs/cgroup/outer/memory.current", "25165824\n");
	write_text("sys/fs/cgroup/outer/memory.stat", "anon 1\ninactive_file 8388608\n");
	setenv("PERFRING_SYSFS", test_scratch("sys"), 1);
	setenv("PERFRING_PROCFS", test_scratch("proc"), 1);
}

TEST_EACH(rings_fit_the_memory_that_is_there, 2)
{
	const struct perfring_capture_event_options large = { sizeof(large), 128 << 20 };
	struct perfring_attr attr;

	test_need_root();
	pretend_memory(_i);
	rig_new((struct perfring_capture_options){ .ring_size = 32 << 20 });
	ASSERT_FAILS(perfring_capture_spawn(capture, (char *[]){ "true", NULL }, &test_error),
		     ENOMEM, "take 32 MiB, and only 16 MiB of memory is available");
	perfring_capture_free(capture);

	ASSERT_OK(perfring_attr_parse(&attr, "dummy:u", &test_error));
	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_OK(perfring_capture_configure(capture, 0, &large, &test_error));
	rig_spawn("plain", 0);
	ck_assert(rig_has_notice("the rings shrank to 2048 KiB: only 16 MiB"));
}
