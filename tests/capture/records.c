// SPDX-License-Identifier: MIT
/* The rarer records, as this kernel writes them. */
#include "rig.h"

static bool kernel_takes(const struct perfring_attr *attr)
{
	const int fd = perfring_event_open(attr, 0, -1, -1, 0, NULL);

	pfr_close(fd);
	return fd >= 0;
}

/* Adds a counter of page faults that writes READ records, alone or with a second as a group. */
static void add_reading_counters(size_t count, bool at_exec)
{
	struct perfring_attr attr;

	ASSERT_OK(perfring_attr_parse(&attr, "minor-faults:u", &test_error));
	attr.inherit = attr.inherit_stat = 1;
	attr.remove_on_exec = at_exec;
	if (!kernel_takes(&attr))
		test_skip("this kernel cannot remove an event at exec");
	attr.read_format |= count > 1 ? PERF_FORMAT_GROUP : 0;
	for (size_t i = 0; i < count; i++, attr.joins_group = true)
		ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
}

/* Returns the sum of the leader's values, after checking that every id is of an event of ours. */
static uint64_t sum_reads(pid_t parent, size_t group_size)
{
	uint64_t sum = 0;

	while (ASSERT_OK(rig_next(-1)) > 0) {
		if (record.type != PERF_RECORD_READ)
			continue;
		ck_assert(record.read.tid != parent && record.event >= 1 &&
			  record.event <= group_size);
		ck_assert_int_eq(perfring_stream_find_id(stream, record.id), (int)record.event);
		ck_assert(record.time > 0 && record.time < pfr_now());
		for (size_t i = 0; i < record.read.values.count; i++)
			ck_assert_int_ge(
				perfring_stream_find_id(
					stream, perfring_values_get(&record.read.values, i).id),
				1);
		sum += record.event == 1 ? perfring_values_get(&record.read.values, 0).value : 0;
	}
	return sum;
}

TEST_EACH(a_task_that_exits_writes_read_where_the_kernel_does, 2)
{
	rig_new(DEFAULTS);
	add_reading_counters(1 + (size_t)_i, false);

	const uint64_t sum = sum_reads(rig_spawn("family", 1000), 1 + (size_t)_i);

	if (test_in_guest())
		ck_assert_int_eq(tally.types[PERF_RECORD_READ] > 0, test_guest_is("5.10"));
	else if (tally.types[PERF_RECORD_READ] == 0)
		test_skip("this kernel writes no READ at exit");
	/* The thread and the child, and not the parent. */
	ck_assert(tally.types[PERF_RECORD_READ] == 0 || (sum >= 2000 && sum < 2500));
}

TEST_EACH(a_child_that_execs_writes_read, 2)
{
	rig_new(DEFAULTS);
	add_reading_counters(1 + (size_t)_i, true);
	ASSERT_OK(perfring_capture_attach_process(capture, 0, &test_error));
	ck_assert_int_eq(test_shell(NULL, "true"), 0);
	perfring_stream_stop(stream);
	sum_reads(getpid(), 1 + (size_t)_i);
	ck_assert_uint_gt(tally.types[PERF_RECORD_READ], 0);
}

TEST(deferred_callchains_are_stitched_to_their_samples)
{
	struct perfring_attr attr;
	size_t stitched = 0;

	test_need_root();
	rig_new(DEFAULTS);
	ASSERT_OK(perfring_attr_parse(&attr, "context-switches", &test_error));
	perfring_attr_set_period(&attr, 1);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_FRAME_POINTER);
	attr.defer_callchain = attr.defer_output = 1;
	if (!kernel_takes(&attr))
		test_skip("this kernel cannot defer callchains");
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_OK(
		perfring_capture_spawn(capture, (char *[]){ "sleep", "0.05", NULL }, &test_error));
	while (ASSERT_OK(rig_next(-1)) > 0) {
		struct perfring_walk walk = perfring_walk_begin(&record);
		unsigned int modes = 0;

		while (perfring_walk_next(&walk))
			modes |= 1U << walk.mode;
		stitched += record.flags & PERFRING_RECORD_STITCHED && !walk.cookie &&
			    modes == (1U << PERFRING_MODE_KERNEL | 1U << PERFRING_MODE_USER);
	}
	ck_assert(stitched > 0 && tally.types[PERFRING_RECORD_CALLCHAIN_DEFERRED] > 0);
}

/* Turning a tracepoint on patches the kernel's code; arm64 does not report that. */
TEST(system_wide_side_band_is_decoded)
{
	struct perfring_attr attr;
	bool saw_cgroup = false;

	test_need_guest();
	rig_new(DEFAULTS);
	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.text_poke = attr.cgroup = attr.namespaces = attr.context_switch = 1;
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_OK(perfring_capture_attach_system(capture, &test_error));
	ASSERT_OK(perfring_attr_parse(&attr, "sched:sched_process_wait", &test_error));
	ck_assert(kernel_takes(&attr));
	ck_assert_int_eq(
		test_shell(NULL, "cd /sys/fs/cgroup && mkdir announced && rmdir announced"), 0);
	perfring_stream_stop(stream);
	while (ASSERT_OK(rig_next(-1)) > 0) {
		saw_cgroup |= record.type == PERF_RECORD_CGROUP &&
			      strcmp(record.cgroup.path, "/announced") == 0;
		if (record.type == PERF_RECORD_TEXT_POKE && record.text_poke.old_len > 0)
			ASSERT_QUIETLY(record.text_poke.addr >> 63 &&
				       record.text_poke.new_len <= 16);
		if (record.type == PERF_RECORD_NAMESPACES)
			ASSERT_QUIETLY(record.namespaces.entries[MNT_NS_INDEX].inode != 0);
		if (record.type == PERF_RECORD_SWITCH_CPU_WIDE)
			ASSERT_QUIETLY(record.context_switch.next_prev_tid != record.tid ||
				       record.tid < 0);
	}
	ck_assert(saw_cgroup && tally.types[PERF_RECORD_NAMESPACES] &&
		  tally.types[PERF_RECORD_SWITCH_CPU_WIDE]);
	ck_assert(tally.types[PERF_RECORD_TEXT_POKE] > 0 || test_guest_is("arm64"));
}
