// SPDX-License-Identifier: MIT
/* Attaching to a program that forks and starts threads without pause. */
#include <linux/hw_breakpoint.h>

#include "base/table.h"
#include "rig.h"

#define FAULTS 3

/* Adds a group, and a dummy event that hears from every task that runs. */
static void add_group_and_switches(void)
{
	struct perfring_attr attr;

	ASSERT_OK(perfring_attr_parse(&attr, "minor-faults:u", &test_error));
	attr.joins_group = true;
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_OK(perfring_attr_parse(&attr, "dummy:u", &test_error));
	perfring_attr_add_side_band(&attr);
	attr.context_switch = 1;
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
}

/*
 * Adds an event that writes no records, and counts one for each task that lasts. -1 if it cannot.
 */
static int add_silent_counter(void)
{
	struct perfring_attr attr;

	perfring_attr_init_breakpoint(&attr, SUBJECT_MARK, 4, HW_BREAKPOINT_W);
	perfring_attr_set_period(&attr, 0);
	attr.exclude_kernel = attr.exclude_hv = 1;

	const int fd = perfring_event_open(&attr, 0, -1, -1, 0, NULL);

	pfr_close(fd);
	return fd < 0 ? -1 : ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
}

struct life {
	int births, exits;
};

/* Every task that the stream tells of is born once and exits once. */
static void drain_and_check_lives(void)
{
	struct pfr_table lives = { 0 };

	while (ASSERT_OK(rig_next(-1)) > 0) {
		const bool is_task =
			record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT;
		const pid_t tid = is_task ? record.task.tid : record.tid;
		struct life *life = pfr_table_insert(&lives, (uint32_t)tid, sizeof(*life));

		ASSERT_QUIETLY(record.type != PERF_RECORD_LOST);
		life->births += record.type == PERF_RECORD_FORK;
		life->exits += record.type == PERF_RECORD_EXIT;
	}
	PFR_TABLE_FOR_EACH(const struct life, life, &lives)
		if (life->births != 1 || life->exits != 1)
			ck_abort_msg("task %d has %d FORK and %d EXIT records",
				     (int)pfr_table_key(life), life->births, life->exits);
	pfr_table_free(&lives);
}

/* Returns whether the count was whole. It may miss a task whose fork outlasted the attach. */
static bool attach_once(void)
{
	struct perfring_value count = { 0 };
	int go, status;

	tally = (struct tally){ 0 };
	rig_new((struct perfring_capture_options){ .descendants = true, .ring_size = 2 << 20 });
	add_group_and_switches();

	const int silent = add_silent_counter();
	const pid_t pid = rig_start("storm", FAULTS, &go);

	ASSERT_OK(perfring_capture_attach_process(capture, pid, &test_error));
	/* A fork that was held up is caught up with when the stream is read. */
	usleep(1000);
	close(go);
	drain_and_check_lives();
	ck_assert(waitpid(pid, &status, 0) == pid && WIFEXITED(status));

	const uint64_t lasting = (uint64_t)WEXITSTATUS(status);
	uint64_t heard = 0;

	for (size_t slot = 0; slot < SUBJECT_SLOTS; slot++) {
		ASSERT_QUIETLY(tally.faults[slot] <= FAULTS);
		heard += tally.faults[slot];
	}
	if (silent >= 0)
		ASSERT_OK(perfring_capture_read(capture, (size_t)silent, &count, &test_error));
	ck_assert_uint_le(count.value, lasting);
	perfring_capture_free(capture);
	return heard == lasting * FAULTS && (silent < 0 || count.value == lasting);
}

TEST(attaching_to_a_storm_gives_no_failure_phantom_or_double)
{
	static const char *const held[] = { "page-faults:u", "minor-faults:u" };
	const int attaches = getenv("PERFRING_TEST_QUICK") ? 8 : 200;
	struct perfring_attr attr;
	int whole = 0;

	test_need_perf_events();
	/*
	 * The kernel patches its code for the first event of a kind and after the last. That is
	 * slow, and can hang QEMU while the storm runs through that code, so these stay open.
	 */
	for (size_t i = 0; i < PFR_COUNT(held); i++) {
		ASSERT_OK(perfring_attr_parse(&attr, held[i], &test_error));
		ASSERT_OK(perfring_event_open(&attr, 0, -1, -1, 0, &test_error));
	}
	for (int i = 0; i < attaches; i++)
		whole += attach_once();
	ck_assert_int_ge(whole, test_in_guest() ? attaches / 2 : attaches * 3 / 4);
}
