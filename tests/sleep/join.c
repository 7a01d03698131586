// SPDX-License-Identifier: MIT
/* The join on scripts whose answers can be worked out by hand. Times are in nanoseconds. */
#include "guest/guest.h"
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

	stage_open(DEFAULTS, false, offset);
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
	stage_open(DEFAULTS, false, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 100, ACT_EXEC, 2 }, { 200, ACT_OUT, 1 },
	     { 300, ACT_INTERRUPT, 2, 4, 1 }, { 400, ACT_IN, 1 });
	ck_assert(outcome.last.waker.kind == PERFRING_WAKER_INTERRUPT &&
		  outcome.last.waker.tid == 0);
}

TEST_EACH(a_waking_just_before_the_switch_counts_and_an_old_one_does_not, 2)
{
	stage_open(DEFAULTS, false, 0);
	PLAY({ 1, ACT_EXEC, 1 }, { (_i ? 99 : 10) * US, ACT_WAKE, 2, 4, 1 },
	     { 100 * US, ACT_OUT, 1 }, { 110 * US, ACT_IN, 1 });
	ck_assert_int_eq(outcome.last.waker.kind,
			 _i ? PERFRING_WAKER_THREAD : PERFRING_WAKER_UNOBSERVED);
}

TEST(sleeps_are_clipped_to_the_trace)
{
	stage_open(DEFAULTS, false, 0);
	PLAY({ 100, ACT_DESCRIBE, 1 }, { 100, ACT_DESCRIBE, 2 }, { 100, ACT_DESCRIBE, 3 },
	     { 100, ACT_DESCRIBE, 4 }, { 150, ACT_LOOK, 2, 5, 10 },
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

TEST(a_look_that_may_be_of_another_sleep_is_dropped)
{
	stage_open(DEFAULTS, false, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_OUT, 1 }, { 300, ACT_IN, 1 }, { 310, ACT_OUT, 1 },
	     { 320, ACT_LOOK, 1, 5, 30 }, { 400, ACT_IN, 1 }, { 410, ACT_LOOK, 1, 5, 5 },
	     { 500, ACT_OUT, 1 }, { 600, ACT_IN, 1 });
	ck_assert(outcome.by_place[5] == 0 && outcome.by_place[0] == 290);
}

TEST(preemption_is_no_sleep_and_the_idle_task_is_no_thread)
{
	stage_open((struct perfring_sleeps_options){ .preemptions = true }, false, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 200, ACT_PREEMPTED, 1 }, { 200, ACT_IN, 0 },
	     { 250, ACT_OUT, -1 }, { 300, ACT_OUT, 0 }, { 300, ACT_IN, 1 }, { 400, ACT_EXIT, 1 },
	     { 410, ACT_OUT, 1 }, { 500, ACT_IN, 0 });
	assert_totals(1, 200, 0, 100, 0);
	ck_assert(outcome.rows == 1 && outcome.preempted == 100 && outcome.by_place[0] == 0);
}

TEST(lost_and_late_records_make_no_false_time)
{
	stage_open(DEFAULTS, false, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 190, ACT_SAMPLE, 1, 3, 1 }, { 200, ACT_OUT, 1 },
	     { 490, ACT_LOST, 0, 0, 2 }, { 500, ACT_OUT, 1 }, { 600, ACT_IN, 1 },
	     { 700, ACT_IN, 1 }, { 800, ACT_OUT, 1 }, { 750, ACT_IN, 1 }, { 900, ACT_EXIT, 1 });
	assert_totals(1, 300, 100, 0, 400);
	ck_assert(outcome.by_place[3] == 0 && outcome.window.lost == 2);
}

TEST(windows_share_out_a_long_sleep)
{
	stage_open((struct perfring_sleeps_options){ .interval_ns = 1000 * US }, false, 0);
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
			false, 0);
		PLAY({ US, ACT_EXEC, 1 }, { 501 * US, ACT_OUT, 1 }, { 3501 * US, ACT_IN, 1 });
		ck_assert_uint_eq(outcome.by_place[0], filters[i].kept * US);
	}
}

/* The skipped sleep is most like the one at place 1, which the filter leaves out. */
TEST(a_filter_does_not_move_an_estimate)
{
	stage_open((struct perfring_sleeps_options){ .shortest_ns = 10000 * US }, false, 0);
	PLAY({ US, ACT_EXEC, 1 }, { US, ACT_NOTE, 0, 0, PFR_NOTE_STACKS_OFF },
	     { US, ACT_SAMPLE, 1, 1, 1 }, { US, ACT_OUT, 1 }, { 9900 * US, ACT_IN, 1 },
	     { 10000 * US, ACT_SAMPLE, 1, 2, 1 }, { 10000 * US, ACT_OUT, 1 },
	     { 22000 * US, ACT_IN, 1 }, { 30000 * US, ACT_OUT, 1 }, { 40100 * US, ACT_IN, 1 },
	     { 50000 * US, ACT_OUT, 1 }, { 62000 * US, ACT_IN, 1 });
	ck_assert_uint_eq(outcome.by_place[1], 10100 * US);
	ck_assert_uint_eq(outcome.by_place[2], 24000 * US);
}

TEST(a_busy_phase_that_ends_before_any_burst_is_still_estimated)
{
	stage_open(DEFAULTS, false, 0);
	stage_play((struct step){ US, ACT_EXEC, 1 });
	for (uint64_t turn = 1; turn <= 200; turn++) {
		if (turn == 101)
			stage_play((struct step){ turn * 10 * US, ACT_NOTE, 0, 0,
						  PFR_NOTE_STACKS_OFF });
		if (turn <= 100)
			stage_play((struct step){ turn * 10 * US, ACT_SAMPLE, 1, 3, 1 });
		stage_play((struct step){ turn * 10 * US, ACT_OUT, 1 });
		stage_play((struct step){ (turn * 10 + 5) * US, ACT_IN, 1 });
	}
	stage_close();
	ck_assert(outcome.by_place[3] == 1000 * US && outcome.estimated == 500 * US);
}

TEST(schedstat_gives_the_duration_and_misses_are_counted)
{
	stage_open(DEFAULTS, true, 0);
	PLAY({ 100, ACT_EXEC, 1 }, { 190, ACT_SAMPLE, 1, 3, 1 }, { 200, ACT_OUT, 1 },
	     { 480, ACT_STAT, 1, 0, 285 }, { 500, ACT_IN, 1 }, { 590, ACT_SAMPLE, 1, 4, 1 },
	     { 600, ACT_OUT, 1 }, { 700, ACT_IN, 1 });
	ck_assert(outcome.by_place[3] == 285 && outcome.by_place[4] == 0 &&
		  outcome.window.missed == 1);
	assert_totals(1, 200, 400, 0, 0);
}

struct site {
	uint64_t duration;
	unsigned int one_in; /* how rare; the other turns go round the rest */
};

/* Phases of up to three sites each. Places count on through the phases. */
static const struct site programs[][2][3] = {
	{ { { 3 * US }, { 11 * US } } },
	{ { { 3 * US }, { 3 * US }, { 60 * US, 100 } } },
	{ { { 3 * US }, { 5 * US }, { 700 * US, 500 } } },
	{ { { 2 * US }, { 4 * US } }, { { 20 * US }, { 40 * US }, { 90 * US } } },
};

static size_t pick_site(const struct site *sites, uint64_t turn, uint64_t *seed)
{
	if (sites[2].one_in)
		return test_random(seed) % sites[2].one_in == 0 ? 2 : turn % 2;
	return (size_t)(turn % (sites[2].duration ? 3 : 2));
}

/* Stacks are on for 300 us in about every 10 ms, and then make each sleep 8 us longer. */
TEST_EACH(estimates_are_within_three_points, PFR_COUNT(programs))
{
	uint64_t truth[STAGE_PLACES] = { 0 }, total = 0, time = 1, change_at = 0, seed = 5;
	bool is_on = true;

	test_need_host();
	stage_open(DEFAULTS, false, 0);
	stage_play((struct step){ time, ACT_EXEC, 1 });
	for (size_t phase = 0; phase < 2 && programs[_i][phase][0].duration; phase++) {
		for (uint64_t turn = 0, end = time + 2000000 * US; time < end; turn++) {
			const size_t site = pick_site(programs[_i][phase], turn, &seed),
				     place = 1 + 3 * phase + site;

			if (time >= change_at) {
				is_on = !is_on;
				change_at = time +
					    (is_on ? 300 * US : test_random(&seed) % (20000 * US));
				stage_play((struct step){ time, ACT_NOTE, 0, 0,
							  is_on ? PFR_NOTE_STACKS_ON
								: PFR_NOTE_STACKS_OFF });
			}

			const uint64_t duration = programs[_i][phase][site].duration *
							  (90 + test_random(&seed) % 21) / 100 +
						  (is_on ? 8 * US : 0);

			if (is_on)
				stage_play((struct step){ time, ACT_SAMPLE, 1, place, 1 });
			stage_play((struct step){ time += 2 * US, ACT_OUT, 1 });
			stage_play((struct step){ time += duration, ACT_IN, 1 });
			truth[place] += duration;
			total += duration;
		}
	}
	stage_close();
	ck_assert_uint_eq(outcome.threads[1].asleep, total);
	ck_assert_uint_gt(outcome.estimated, total / 10 * 9);
	for (size_t place = 0; place < STAGE_PLACES; place++)
		ck_assert_double_eq_tol((double)outcome.by_place[place] / (double)total,
					(double)truth[place] / (double)total, 0.03);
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
		stage_open(DEFAULTS, false, 0);
		PLAY({ 100, ACT_NOTE, 0, 0, 4 }, { 100, ACT_DESCRIBE, 1 },
		     { 100, ACT_NOTE, 1, 0, 16 }, { 150, ACT_NOTE, 0, 0, 2 }, { 200, ACT_OUT, 1 },
		     { 300, ACT_IN, 1 }, { 350, ACT_NOTE, 0, 0, 3 }, { 400, ACT_OUT, 1 },
		     { 450, ACT_NOTE, 1, 5, 17 + i }, { 500, ACT_IN, 1 },
		     { 600, ACT_NOTE, 0, 0, 1 });
		assert_totals(1, 300, 200, 0, 0);
		ck_assert(outcome.window.evidence == PERFRING_EVIDENCE_POLLS &&
			  outcome.window.skipped == 1);
		ck_assert(outcome.by_place[5] == 200 && outcome.last.state == states[i]);
	}
}
