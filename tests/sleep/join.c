// SPDX-License-Identifier: MIT
/* The join on scripts whose answers can be worked out by hand. Times are in nanoseconds. */
#include "harness/harness.h"
#include "sleep/stage.h"

#define DEFAULTS ((struct perfring_sleeps_options){ 0 })
#define US UINT64_C(1000)

static void play(const struct step *steps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		stage_play(steps[i]);
	stage_close();
}

#define PLAY(...)                                                                                  \
	play((const struct step[]){ __VA_ARGS__ },                                                 \
	     PFR_COUNT(((const struct step[]){ __VA_ARGS__ })))

static void assert_totals(int32_t tid, uint64_t running, uint64_t asleep, uint64_t waiting,
			  uint64_t unknown)
{
	ck_assert_uint_eq(outcome.threads[tid].running, running);
	ck_assert_uint_eq(outcome.threads[tid].asleep, asleep);
	ck_assert_uint_eq(outcome.threads[tid].waiting, waiting);
	ck_assert_uint_eq(outcome.threads[tid].unknown, unknown);
}

/* The same in a pid namespace, where tracepoints use other ids. */
TEST_EACH(a_sleep_has_its_stack_state_and_waker, 2)
{
	const int32_t offset = _i * 1000;

	stage_open(DEFAULTS, CAST_TRACER, offset);
	PLAY({ 100, ACT_EXEC, 1 }, { 110, ACT_FORK, 2 }, { 130, ACT_IN, 2 },
	     { 195, ACT_SAMPLE, 1, 3, 2 }, { 200, ACT_OUT, 1 },
	     { 680, ACT_WAKE, 2, 4, 1U + (uint32_t)offset }, { 700, ACT_IN, 1 },
	     { 750, ACT_EXIT, 2 }, { 800, ACT_EXIT, 1 });
	assert_totals(1, 200, 500, 0, 0);
	assert_totals(2, 620, 0, 20, 0);
	ck_assert(outcome.given == 1 && outcome.by_place[3] == 500 && outcome.last.start == 200);
	ck_assert(outcome.last.state == PERFRING_STATE_UNINTERRUPTIBLE && !outcome.last.clipped);
	ck_assert(outcome.last.waker.kind == PERFRING_WAKER_THREAD && outcome.last.waker.tid == 2);
	ck_assert_uint_eq(outcome.last.waker.cpu_wait, 20);
}

TEST(an_interrupt_is_not_the_thread_that_it_landed_on)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 100, ACT_EXEC, 2 }, { 200, ACT_OUT, 1 },
	     { 300, ACT_INTERRUPT, 2, 4, 1 }, { 400, ACT_IN, 1 });
	ck_assert(outcome.last.waker.kind == PERFRING_WAKER_INTERRUPT &&
		  outcome.last.waker.tid == 0);
}

TEST_EACH(a_waking_just_before_the_switch_counts_and_an_old_one_does_not, 2)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 1, ACT_EXEC, 1 }, { (_i ? 99 : 10) * US, ACT_WAKE, 2, 4, 1 },
	     { 100 * US, ACT_OUT, 1 }, { 110 * US, ACT_IN, 1 });
	ck_assert_int_eq(outcome.last.waker.kind,
			 _i ? PERFRING_WAKER_THREAD : PERFRING_WAKER_UNOBSERVED);
}

TEST(sleeps_are_clipped_to_the_trace)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_DESCRIBE, 1 }, { 100, ACT_DESCRIBE, 2 }, { 100, ACT_DESCRIBE, 3 },
	     { 100, ACT_DESCRIBE, 4 }, { 150, ACT_READ, 2, 5, 10 },
	     { 150, ACT_NOTE, 3, 0, PFR_NOTE_RUNNING }, { 300, ACT_IN, 1 },
	     { 600, ACT_SAMPLE, 4, 6, 1 }, { 600, ACT_OUT, 4 },
	     { 1000, ACT_NOTE, 0, 0, PFR_NOTE_TICK });
	assert_totals(1, 700, 200, 0, 0);
	assert_totals(2, 0, 900, 0, 0);
	assert_totals(3, 900, 0, 0, 0);
	assert_totals(4, 500, 400, 0, 0);
	ck_assert(outcome.by_place[0] == 200 && outcome.by_place[5] == 900 &&
		  outcome.by_place[6] == 400);
	ck_assert(outcome.last.clipped);
}

TEST(an_old_mapping_does_not_start_the_trace)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 0, ACT_DESCRIBE, 1 }, { 5, ACT_MAP, 1 }, { 1000, ACT_IN, 1 }, { 1200, ACT_EXIT, 1 });
	assert_totals(1, 200, 0, 0, 0);
	ck_assert_uint_eq(outcome.window.start, 1000);
}

TEST(an_outside_read_that_may_be_of_another_sleep_is_dropped)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_OUT, 1 }, { 300, ACT_IN, 1 }, { 310, ACT_OUT, 1 },
	     { 320, ACT_READ, 1, 5, 30 }, { 400, ACT_IN, 1 }, { 410, ACT_READ, 1, 5, 5 },
	     { 500, ACT_OUT, 1 }, { 600, ACT_IN, 1 });
	ck_assert(outcome.by_place[5] == 0 && outcome.by_place[0] == 290);
}

TEST(preemption_is_no_sleep_and_the_idle_task_is_no_thread)
{
	stage_open((struct perfring_sleeps_options){ .preemptions = true }, CAST_TRACER, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_PREEMPTED, 1 }, { 200, ACT_IN, 0 },
	     { 250, ACT_OUT, -1 }, { 300, ACT_OUT, 0 }, { 300, ACT_IN, 1 }, { 400, ACT_EXIT, 1 },
	     { 410, ACT_OUT, 1 }, { 500, ACT_IN, 0 });
	assert_totals(1, 200, 0, 100, 0);
	ck_assert(outcome.rows == 1 && outcome.preempted == 100 && outcome.by_place[0] == 0);
}

TEST(lost_and_late_records_make_no_false_time)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 190, ACT_SAMPLE, 1, 3, 1 }, { 200, ACT_OUT, 1 },
	     { 490, ACT_LOST, 0, 0, 2 }, { 500, ACT_OUT, 1 }, { 600, ACT_IN, 1 },
	     { 700, ACT_IN, 1 }, { 800, ACT_OUT, 1 }, { 750, ACT_IN, 1 }, { 900, ACT_EXIT, 1 });
	assert_totals(1, 300, 100, 0, 400);
	ck_assert(outcome.by_place[3] == 0 && outcome.window.lost == 2);
}

TEST(windows_share_out_a_long_sleep)
{
	stage_open((struct perfring_sleeps_options){ .interval_ns = 1000 * US }, CAST_TRACER, 0);
	PLAY({ US, ACT_EXEC, 1 }, { 500 * US, ACT_SAMPLE, 1, 3, 1 }, { 501 * US, ACT_OUT, 1 },
	     { 3501 * US, ACT_IN, 1 });
	ck_assert(outcome.windows == 4 && outcome.given == 4 && outcome.by_place[3] == 3000 * US);
	ck_assert(outcome.last.duration == 500 * US && outcome.last.clipped);
}

TEST(a_filter_judges_the_whole_of_a_sleep_that_spans_windows)
{
	static const struct {
		uint64_t shortest, longest, kept;
	} filters[] = { { 2000, 0, 3000 }, { 4000, 0, 0 }, { 0, 2000, 0 }, { 0, 4000, 3000 } };

	for (size_t i = 0; i < PFR_COUNT(filters); i++) {
		stage_open(
			(struct perfring_sleeps_options){ .interval_ns = 1000 * US,
							  .shortest_ns = filters[i].shortest * US,
							  .longest_ns = filters[i].longest * US },
			CAST_TRACER, 0);
		PLAY({ US, ACT_EXEC, 1 }, { 501 * US, ACT_OUT, 1 }, { 3501 * US, ACT_IN, 1 });
		ck_assert_uint_eq(outcome.by_place[0], filters[i].kept * US);
	}
}

TEST(schedstat_gives_the_duration_and_misses_are_counted)
{
	stage_open(DEFAULTS, CAST_SCHEDSTAT, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 190, ACT_SAMPLE, 1, 3, 1 }, { 200, ACT_OUT, 1 },
	     { 480, ACT_STAT, 1, 0, 285 }, { 500, ACT_IN, 1 }, { 590, ACT_SAMPLE, 1, 4, 1 },
	     { 600, ACT_OUT, 1 }, { 700, ACT_IN, 1 });
	ck_assert(outcome.by_place[3] == 285 && outcome.by_place[4] == 0 &&
		  outcome.window.missed == 1);
	assert_totals(1, 200, 400, 0, 0);
}

TEST(a_sleep_that_goes_on_is_still_asleep_unless_it_has_been_woken)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ US, ACT_EXEC, 1 }, { US, ACT_EXEC, 2 }, { US, ACT_EXEC, 3 },
	     { 100 * US, ACT_OUT, 1 }, { 300 * US, ACT_OUT, 2 }, { 900 * US, ACT_WAKE, 3, 4, 2 },
	     { 1000 * US, ACT_NOTE, 0, 0, PFR_NOTE_TICK });
	ck_assert_uint_eq(outcome.by_ending[PERFRING_ENDING_STILL_ASLEEP], 900 * US);
	ck_assert_uint_eq(outcome.by_ending[PERFRING_ENDING_WOKEN], 700 * US);
}

TEST(a_thread_that_was_dead_before_the_trace_is_left_out)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_DESCRIBE, 1 }, { 100, ACT_DESCRIBE, 2 },
	     { 150, ACT_NOTE, 1, 0, PFR_NOTE_GONE }, { 160, ACT_READ, 2, 5, 5 },
	     { 1000, ACT_NOTE, 0, 0, PFR_NOTE_TICK });
	ck_assert(outcome.rows == 1 && outcome.by_place[0] == 0 && outcome.by_place[5] == 900);
}

TEST(a_new_thread_that_is_never_seen_again_is_not_said_to_wait)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 100, ACT_FORK, 2 }, { 100, ACT_FORK, 3 }, { 400, ACT_EXIT, 3 },
	     { 1000000 * US + 100, ACT_NOTE, 0, 0, PFR_NOTE_TICK });
	assert_totals(2, 0, 0, 0, 1000000 * US);
	assert_totals(3, 0, 0, 0, 300);
}

TEST(a_thread_that_exits_without_waking_has_lost_a_switch)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_OUT, 1 }, { 900, ACT_EXIT, 1 });
	assert_totals(1, 100, 0, 0, 700);
	ck_assert_uint_eq(outcome.given, 0);
}

/* CPU 1 is out of sight from 300 to 600. Thread 1 runs there, 2 elsewhere, and 3 and 4 sleep. */
TEST(time_that_a_cpu_was_not_watched_is_unknown)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	PLAY({ 100, ACT_FORK, 1 }, { 100, ACT_FORK, 2 }, { 100, ACT_EXEC, 3 }, { 100, ACT_EXEC, 4 },
	     { 100, ACT_IN, 1, .cpu = 1 }, { 100, ACT_IN, 2 }, { 200, ACT_OUT, 3 },
	     { 200, ACT_OUT, 4 }, { 300, ACT_LOST, -1, .cpu = 1 }, { 600, ACT_LOST, -1, .cpu = 1 },
	     { 700, ACT_OUT, 1, .cpu = 1 }, { 700, ACT_READ, 3, 5, 10 }, { 800, ACT_IN, 4 },
	     { 1000, ACT_NOTE, 0, 0, PFR_NOTE_TICK });
	assert_totals(1, 200, 300, 0, 400);
	assert_totals(2, 900, 0, 0, 0);
	assert_totals(3, 100, 400, 0, 400);
	assert_totals(4, 300, 100, 0, 500);
	ck_assert_uint_eq(outcome.by_place[5], 300);
}

/* Thread 7 is switched to, but is no target. With schedstats off, its event has no sample. */
TEST_EACH(sched_switch_alone_gives_durations, 2)
{
	stage_open(DEFAULTS, _i ? CAST_PERF_SCHEDSTAT : CAST_PERF_TRACEPOINTS, 0);
	PLAY({ 100, ACT_SAMPLE, 0 }, { 100, ACT_EXEC, 1 }, { 200, ACT_SAMPLE, 1, 3, 1, .next = 7 },
	     { 650, ACT_INTERRUPT, 0, 4, 1 }, { 700, ACT_SAMPLE, 0, 0, 0, .next = 1 },
	     { 800, ACT_SAMPLE, 1, 4, 0 }, { 850, ACT_SAMPLE, 0, 0, 0, .next = 1 },
	     { 900, ACT_EXIT, 1 });
	assert_totals(1, 250, 500, 50, 0);
	ck_assert(outcome.rows == 1 && outcome.by_place[3] == 500);
	ck_assert(outcome.last.waker.kind == PERFRING_WAKER_INTERRUPT);
	ck_assert(outcome.window.evidence == PERFRING_EVIDENCE_WAKERS);
	ck_assert(!outcome.window.by_schedstat && !outcome.window.from_tracer);
}

TEST(the_wait_of_perfs_child_before_its_exec_has_a_row_of_its_own)
{
	stage_open(DEFAULTS, CAST_PERF_TRACEPOINTS, 0);
	PLAY({ 10, ACT_FORK, 1 }, { 100, ACT_SAMPLE, 0 }, { 400, ACT_SAMPLE, 0, .next = 1 },
	     { 450, ACT_EXEC, 1 }, { 500, ACT_SAMPLE, 1, 3, 1 }, { 700, ACT_SAMPLE, 0, .next = 1 },
	     { 750, ACT_EXEC, 1 }, { 800, ACT_EXIT, 1 });
	assert_totals(1, 200, 500, 0, 0);
	ck_assert_uint_eq(outcome.rows, 2);
}

TEST(switches_out_alone_are_no_evidence)
{
	stage_open(DEFAULTS, CAST_PERF_TRACEPOINTS, 0);
	PLAY({ 100, ACT_SAMPLE, 0 }, { 100, ACT_EXEC, 1 }, { 200, ACT_SAMPLE, 1, 3, 1 },
	     { 700, ACT_SAMPLE, 1, 3, 1 }, { 900, ACT_EXIT, 1 });
	assert_totals(1, 100, 0, 0, 700);
	ck_assert(outcome.window.evidence == PERFRING_EVIDENCE_NONE);
}

TEST(schedstat_needs_no_switch_records)
{
	stage_open(DEFAULTS, CAST_PERF_SCHEDSTAT, 0);
	PLAY({ 100, ACT_SAMPLE, 0 }, { 100, ACT_EXEC, 1 }, { 200, ACT_SAMPLE, 1, 3, 1 },
	     { 500, ACT_STAT, 1, 0, 300 }, { 600, ACT_SAMPLE, 1, 4, 1 },
	     { 800, ACT_STAT, 1, 0, 200 }, { 900, ACT_EXIT, 1 });
	ck_assert(outcome.by_place[3] == 300 && outcome.by_place[4] == 200);
	ck_assert(outcome.window.by_schedstat && outcome.window.missed == 0);
	assert_totals(1, 100, 500, 0, 200);
}

/* Saved recordings hold these numbers, as the manual gives them. */
TEST(the_notes_of_format_1_keep_their_meaning)
{
	static const enum perfring_state states[] = {
		PERFRING_STATE_UNKNOWN,
		PERFRING_STATE_INTERRUPTIBLE,
		PERFRING_STATE_UNINTERRUPTIBLE,
		PERFRING_STATE_STOPPED,
		PERFRING_STATE_IDLE,
	};

	ck_assert_uint_eq(PFR_NOTE_MAGIC, 0x676e697266726570);
	for (uint64_t i = 0; i < PFR_COUNT(states); i++) {
		stage_open(DEFAULTS, CAST_TRACER, 0);
		PLAY({ 100, ACT_NOTE, 0, 0, 4 }, { 100, ACT_DESCRIBE, 1 },
		     { 100, ACT_NOTE, 1, 0, 16 }, { 150, ACT_NOTE, 0, 0, 2 }, { 200, ACT_OUT, 1 },
		     { 300, ACT_IN, 1 }, { 350, ACT_NOTE, 0, 0, 3 }, { 400, ACT_OUT, 1 },
		     { 450, ACT_NOTE, 1, 5, 17 + i }, { 500, ACT_IN, 1 },
		     { 600, ACT_NOTE, 0, 0, 1 });
		assert_totals(1, 300, 200, 0, 0);
		ck_assert(outcome.window.evidence == PERFRING_EVIDENCE_POLLS &&
			  outcome.window.skipped == 1);
		ck_assert(outcome.by_place[5] == 100 && outcome.last.state == states[i]);
	}
}

#define ASLEEP PERFRING_STATE_INTERRUPTIBLE
#define BY_TARGET PFR_PAYLOAD_FROM_TARGET

TEST(one_payload_ends_a_run_and_begins_another)
{
	stage_open(DEFAULTS, CAST_PAYLOADS, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 110, ACT_FORK, 2 },
	     { 200, ACT_SAMPLE, 1, 3, ASLEEP, .next = 2, .flags = PFR_PAYLOAD_KERNEL_BORROWED },
	     { 680, ACT_WAKE, 2, 4, 1, .flags = BY_TARGET },
	     { 700, ACT_SAMPLE, 2, 0, PERFRING_STATE_DEAD, .next = 1 }, { 800, ACT_EXIT, 1 });
	assert_totals(1, 200, 500, 0, 0);
	assert_totals(2, 500, 0, 90, 0);
	ck_assert(outcome.given == 1 && outcome.by_place[3] == 500 && outcome.last.state == ASLEEP);
	ck_assert(outcome.last.waker.tid == 2 && outcome.last.waker.cpu_wait == 20);
	ck_assert(outcome.last.kernel_is_estimated && !outcome.last.waker.kernel_is_estimated);
	ck_assert_int_eq(outcome.window.source, PERFRING_SOURCE_BPF);
}

TEST_EACH(without_its_switch_in_a_sleep_is_known_up_to_its_wake_up, 2)
{
	const uint64_t woken = _i ? 1 : 5;

	stage_open(DEFAULTS, CAST_PAYLOADS, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_SAMPLE, 1, 3, ASLEEP },
	     { 500, ACT_INTERRUPT, 0, 4, woken }, { 900, ACT_SAMPLE, 1, 0, PERFRING_STATE_DEAD });
	assert_totals(1, 100, _i ? 300 : 0, 0, _i ? 400 : 700);
	ck_assert_uint_eq(outcome.by_place[3], _i ? 300 : 0);
	ck_assert(!_i ||
		  (outcome.last.clipped && outcome.last.waker.kind == PERFRING_WAKER_INTERRUPT));
}

TEST(a_serial_stands_for_a_stack_but_not_for_the_thread_that_wakes)
{
	stage_open(DEFAULTS, CAST_PAYLOADS, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_SAMPLE, 1, 3, ASLEEP, .serial = 7 },
	     { 250, ACT_WAKE, 2, 4, 1, .flags = BY_TARGET, .serial = 8 }, { 300, ACT_IN, 1 },
	     { 400, ACT_SAMPLE, 1, 3, ASLEEP, .serial = 7 },
	     { 450, ACT_WAKE, 3, 4, 1, .flags = BY_TARGET | PFR_PAYLOAD_KERNEL_BORROWED,
	       .serial = 8 },
	     { 500, ACT_IN, 1 });
	ck_assert_uint_eq(outcome.by_place[3], 200);
	ck_assert(outcome.last.waker.tid == 3 && outcome.last.waker.kernel_is_estimated);
}

TEST(a_payload_without_room_for_its_stack_is_counted_and_keeps_its_time)
{
	stage_open(DEFAULTS, CAST_PAYLOADS, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_SAMPLE, 1, 0, ASLEEP, .flags = PFR_PAYLOAD_SKIPPED },
	     { 300, ACT_IN, 1 });
	ck_assert(outcome.window.skipped == 1 && outcome.by_place[0] == 100);
	ck_assert_int_eq(outcome.last.basis, PERFRING_BASIS_UNATTRIBUTED);
}

/* However long before the switch it came, since with payloads no later one can have been missed. */
TEST(a_wake_up_that_overtook_its_switch_still_ends_the_sleep)
{
	stage_open(DEFAULTS, CAST_PAYLOADS, 0);
	PLAY({ 1, ACT_EXEC, 1 }, { 10 * US, ACT_WAKE, 2, 4, 1, .flags = BY_TARGET },
	     { 100 * US, ACT_SAMPLE, 1, 3, ASLEEP }, { 110 * US, ACT_IN, 1 });
	ck_assert(outcome.last.waker.tid == 2 && outcome.last.waker.cpu_wait == 10 * US);
}
