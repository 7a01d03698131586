// SPDX-License-Identifier: MIT
/* Names from perf maps: whose map is believed, which line holds when, and what is kept of it. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "stack/rig.h"

#define UNNAMED "[jit]+0x7f0000000008"

static const char *map_path(pid_t pid)
{
	static char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
	return path;
}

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
	static const char lines[] = "7f0000000020 100 old code\n"
				    "not a line\n"
				    "0x7f0000000010 0x10 JS:*new code\r\n"
				    "7f0000000200 10 unfinish";
	static const char *const flaws[MAP_FLAWS] = { "true", "chown 12345 $m",
						      "mv $m $m.real && ln -s $m.real $m",
						      "rm $m && mkfifo $m",
						      "touch -t 197001020000 $m" };
	test_need_root();

	struct perfring_system *system = rig_system(NULL);

	const char *path = map_path(getpid());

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

/* `mode` is fopen's. */
static void write_map(pid_t pid, const char *mode, const char *text)
{
	FILE *map = fopen(map_path(pid), mode);

	ASSERT_QUIETLY(map && fputs(text, map) >= 0 && fclose(map) == 0);
}

/* The frame of a sample at the one address that these tests use. */
static perfring_frame sample_at(struct perfring_system *system, pid_t pid, uint64_t time)
{
	static const struct perfring_attr attr = { .use_clockid = 1, .clockid = CLOCK_MONOTONIC };
	const struct perfring_record record = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
						.attr = &attr,	    .pid = pid,
						.time = time,	    .sample.ip = RIG_BASE + 8 };
	const struct perfring_stack *stack;

	ASSERT_QUIETLY(perfring_system_stack(system, &record, &stack, &test_error) == 0);
	return stack->frames[0];
}

static void feed_task(struct perfring_system *system, uint32_t type, pid_t pid, pid_t parent)
{
	rig_feed(system, (struct perfring_record){ type, .task = { pid, parent, pid, parent } });
}

/* Some runtimes append to their map, and others write it anew. */
TEST_EACH(a_reused_address_has_the_name_of_its_time_or_none, 2)
{
	struct perfring_system *system = rig_system(NULL);
	const pid_t pid = getpid();

	write_map(pid, "w", "7f0000000000 10 first\n");
	rig_feed(system, rig_map(pid, "//anon"));

	const uint64_t early = pfr_now();
	const perfring_frame first = sample_at(system, pid, early);
	const uint64_t unsure = pfr_now();

	write_map(pid, _i ? "w" : "a", "7f0000000004 20 second\n");

	/* These records come late, after the second line. */
	const perfring_frame between = sample_at(system, pid, unsure);
	const perfring_frame first_again = sample_at(system, pid, early);
	const perfring_frame second = sample_at(system, pid, pfr_now());
	const perfring_frame timeless = sample_at(system, pid, 0);

	unlink(map_path(pid));
	ck_assert_str_eq(rig_symbol(system, first)->name, "first");
	ck_assert(first_again == first);
	ck_assert_str_eq(rig_symbol(system, between)->name, UNNAMED);
	ck_assert_str_eq(rig_symbol(system, second)->name, "second");
	ck_assert_str_eq(rig_symbol(system, timeless)->name, UNNAMED);
	ck_assert(perfring_system_offset(system, second) == RIG_BASE + 8);
	perfring_system_free(system);
}
END_TEST

static const struct {
	const char *before, *after, *name;
} late_lines[] = {
	{ "", "7f0000000000 10 only\n", "only" },
	{ "", "7f0000000000 10 same\n7f0000000000 20 same\n", "same" },
	{ "", "7f0000000000 10 first\n7f0000000000 10 second\n", UNNAMED },
	/* A line that breaks off shows that the runtime holds more in a buffer. */
	{ "7f0000000000 10 first\n7f00", "00000000 10 second\n", UNNAMED },
	{ "7f0000000000 10 first\n7f00", "00000100 10 another\n", "first" },
};

TEST_EACH(lines_that_come_after_their_samples_name_them_if_they_agree, PFR_COUNT(late_lines))
{
	const size_t descriptors = test_count_descriptors();
	struct perfring_system *system = rig_system(NULL);
	const pid_t pid = getpid();

	write_map(pid, "w", late_lines[_i].before);
	feed_task(system, PERF_RECORD_FORK, pid, 0);
	rig_feed(system, rig_map(pid, "//anon"));

	const perfring_frame frame = sample_at(system, pid, pfr_now());

	write_map(pid, "a", late_lines[_i].after);
	unlink(map_path(pid));
	feed_task(system, PERF_RECORD_EXIT, pid, 0);
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
	ck_assert_str_eq(rig_symbol(system, frame)->name, late_lines[_i].name);
	perfring_system_free(system);
}
END_TEST

/* No real process has these ids, and no other test uses their maps. */
static pid_t made_up_pid(int index)
{
	return 10000000 + 4 * getpid() + index;
}

/* A JVM makes its map when it is told to, or as it exits. */
TEST_EACH(a_frame_that_was_reported_without_a_name_gets_one_from_a_later_map, 2)
{
	struct perfring_system *system = rig_system(NULL);
	const pid_t pid = made_up_pid(0);

	feed_task(system, PERF_RECORD_FORK, pid, 0);
	rig_feed(system, rig_map(pid, "//anon"));

	const perfring_frame frame = sample_at(system, pid, pfr_now());

	ck_assert_str_eq(rig_symbol(system, frame)->name, UNNAMED);
	write_map(pid, "w", "7f0000000000 10 late\n");
	if (_i)
		feed_task(system, PERF_RECORD_EXIT, pid, 0);
	else
		usleep(2000);

	const char *name = rig_symbol(system, frame)->name;

	unlink(map_path(pid));
	ck_assert_str_eq(name, "late");
	perfring_system_free(system);
}
END_TEST

TEST(a_forked_child_has_its_parents_names_until_it_gives_its_own)
{
	struct perfring_system *system = rig_system(NULL);
	const pid_t parent = made_up_pid(0), child = made_up_pid(1), writer = made_up_pid(2);

	write_map(parent, "w", "7f0000000000 10 inherited\n");
	write_map(writer, "w", "7f0000000000 10 own\n");
	feed_task(system, PERF_RECORD_FORK, parent, 0);
	rig_feed(system, rig_map(parent, "//anon"));
	feed_task(system, PERF_RECORD_FORK, child, parent);
	feed_task(system, PERF_RECORD_FORK, writer, parent);
	feed_task(system, PERF_RECORD_EXIT, parent, 0);
	unlink(map_path(parent));

	const perfring_frame inherited = sample_at(system, child, pfr_now());
	const perfring_frame own = sample_at(system, writer, pfr_now());

	unlink(map_path(writer));
	ck_assert_str_eq(rig_symbol(system, inherited)->name, "inherited");
	ck_assert_str_eq(rig_symbol(system, own)->name, "own");
	perfring_system_free(system);
}
END_TEST

/* Each has a map of 200 KB. With samples, what stays is a stack and a name for each. */
TEST_EACH(processes_that_have_ended_leave_their_maps_behind, 2)
{
	enum {
		PROCESSES = 200,
		LINES = 4000
	};
	static char lines[LINES * 64];
	const pid_t pid = made_up_pid(0);
	perfring_frame frame = 0;
	char *end = lines;

	test_need_host();

	struct perfring_system *system = rig_system(NULL);
	const size_t before = rig_heap_size();

	for (unsigned int i = 0; i < LINES; i++)
		end += sprintf(end, "%llx 10 JS:*function_number_%u /app/file.js:1\n",
			       RIG_BASE + 16ULL * i, i);
	write_map(pid, "w", lines);
	for (int i = 0; i < PROCESSES; i++) {
		feed_task(system, PERF_RECORD_FORK, pid, 0);
		rig_feed(system, rig_map(pid, "//anon"));
		if (_i)
			frame = sample_at(system, pid, pfr_now());
		feed_task(system, PERF_RECORD_EXIT, pid, 0);
	}
	unlink(map_path(pid));
	ck_assert_uint_le(rig_heap_size(), before + (_i ? 200000 + PROCESSES * 2000 : 10000));
	if (_i)
		ASSERT_HAS(rig_symbol(system, frame)->name, "function_number_0 ");
	perfring_system_free(system);
}
END_TEST

struct replay {
	struct perfring_system *system;
	const struct perfring_origin *origin;
	uint64_t shift;
};

static int replay_record(const struct perfring_record *described, void *context)
{
	const struct replay *replay = context;
	struct perfring_record record = *described;

	record.origin = replay->origin;
	if (record.type == PERF_RECORD_MMAP2)
		record.mmap.addr += replay->shift;
	return perfring_system_update(replay->system, &record, &test_error);
}

/* In the second case the recording is of an earlier process with that id, and other addresses. */
TEST_EACH(a_recording_uses_the_map_of_a_container_that_still_runs, 2)
{
	test_need_root();
	test_need_host();
	test_need_program("unshare");

	struct utsname host;
	const struct rig_child child =
		rig_start("exec unshare -m sh -c 'exec 3<$0 && mount -t tmpfs none /tmp && "
			  "echo 7f0000000000 10 contained >/tmp/perf-$$.map && exec /dev/fd/3' %s",
			  rig_subject(""));

	uname(&host);

	const struct perfring_origin origin = { host.machine, host.nodename, host.release, "" };
	struct replay replay = { rig_system(NULL), &origin, _i ? 0x10000 : 0 };
	struct perfring_record map = rig_map(child.pid, "//anon");

	ASSERT_OK(perfring_process_describe(child.pid, replay_record, &replay, &test_error));
	map.origin = &origin;
	map.mmap.len = 4096;
	rig_feed(replay.system, map);

	const char *name = rig_name(replay.system, child.pid, RIG_BASE + 8);

	rig_end(child);
	ck_assert_str_eq(name, _i ? UNNAMED : "contained");
	perfring_system_free(replay.system);
}
END_TEST
