// SPDX-License-Identifier: MIT
/* Estimates, on simulated programs whose true times are known. The same seeds give the same run. */
#include <stdio.h>
#include <stdlib.h>

#include "guest/guest.h"
#include "sleep/stage.h"

#define DEFAULTS ((struct perfring_sleeps_options){ 0 })
#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define MOST_THREADS 64

/* Threads that sleep at places 1 and 2, under a tracer that is over its budget. */
struct program {
	uint64_t lengths[2];
	unsigned int first_in_100; /* how often a sleep is at place 1 */
	unsigned int threads;
	unsigned int life;	  /* a thread is replaced after so many sleeps, or never */
	uint64_t phase;		  /* the places take turns within this period, or come at random */
	unsigned int slow_in_100; /* how often a woken thread waits up to 2 ms for a CPU */
	uint64_t stack_cost;	  /* what a sample adds to a sleep; 6 us by default */
	uint64_t interval;
};

struct worker {
	int32_t tid;
	unsigned int sleeps;
	uint64_t place; /* 0 while it runs */
	uint64_t began, woken_at, due;
	bool has_stack, was_tried;
};

static struct simulation {
	const struct program *program;
	struct worker workers[MOST_THREADS];
	int32_t last_tid;
	uint64_t seed;
	bool stacks_are_on;
	uint64_t toggle_at, sweep_at;
	uint64_t truth[3];
} run;

static uint64_t random_below(uint64_t limit)
{
	return test_random(&run.seed) % limit;
}

static void start_worker(struct worker *worker, uint64_t time)
{
	*worker =
		(struct worker){ .tid = ++run.last_tid, .due = time + US + random_below(20 * US) };
	stage_play((struct step){ time, ACT_FORK, worker->tid });
	stage_play((struct step){ time, ACT_IN, worker->tid });
}

static void fall_asleep(struct worker *worker, uint64_t time)
{
	const struct program *program = run.program;
	const uint64_t lot = program->phase ? time * 100 / program->phase % 100 : random_below(100);

	worker->place = lot < program->first_in_100 ? 1 : 2;
	worker->began = time;
	worker->woken_at =
		time + program->lengths[worker->place - 1] * (95 + random_below(11)) / 100;
	worker->has_stack = run.stacks_are_on;
	worker->was_tried = false;
	if (run.stacks_are_on) {
		stage_play((struct step){ time, ACT_SAMPLE, worker->tid, worker->place, 1 });
		worker->woken_at += program->stack_cost ? program->stack_cost : 6 * US;
	}
	worker->due = worker->woken_at;
	if (random_below(100) < program->slow_in_100)
		worker->due += random_below(2 * MS);
	stage_play((struct step){ time, ACT_OUT, worker->tid });
}

static void wake_up(struct worker *worker, uint64_t time)
{
	stage_play((struct step){ time, ACT_IN, worker->tid });
	run.truth[worker->place] += time - worker->began;
	worker->place = 0;
	worker->due = time + 2 * US;
	if (++worker->sleeps == run.program->life) {
		stage_play((struct step){ time, ACT_EXIT, worker->tid });
		start_worker(worker, time);
	}
}

/* As beside 200,000 other switches a second: bursts of 480 us take one sleep in eighty. */
static void toggle(uint64_t time)
{
	run.stacks_are_on = !run.stacks_are_on;
	run.toggle_at = time + (run.stacks_are_on ? 480 * US : 1 + random_below(76 * MS));
	stage_play((struct step){ time, ACT_NOTE, 0, 0,
				  run.stacks_are_on ? PFR_NOTE_STACKS_ON : PFR_NOTE_STACKS_OFF });
}

/* It has time for four reads, of sleeps that are old enough. */
static void sweep(uint64_t time)
{
	const uint64_t first = random_below(run.program->threads);
	unsigned int reads = 0;

	run.sweep_at = time + MS + random_below(200 * US);
	for (unsigned int i = 0; i < run.program->threads && reads < 4; i++) {
		struct worker *worker = &run.workers[(first + i) % run.program->threads];

		if (!worker->place || worker->has_stack || worker->was_tried ||
		    time - worker->began < 250 * US)
			continue;
		worker->was_tried = true;
		reads++;
		if (time < worker->woken_at)
			stage_play((struct step){ time, ACT_READ, worker->tid, worker->place });
		else
			stage_play(
				(struct step){ time, ACT_NOTE, worker->tid, 0, PFR_NOTE_RUNNING });
	}
}

static struct worker *next_worker(void)
{
	struct worker *next = run.workers;

	for (unsigned int i = 1; i < run.program->threads; i++)
		if (run.workers[i].due < next->due)
			next = &run.workers[i];
	return next;
}

static void simulate(const struct program *program, uint64_t seed)
{
	const uint64_t end = 3000 * MS;

	run = (struct simulation){ .program = program,
				   .last_tid = 1,
				   .seed = seed,
				   .stacks_are_on = true,
				   .toggle_at = US,
				   .sweep_at = MS };
	stage_open((struct perfring_sleeps_options){ .interval_ns = program->interval },
		   CAST_TRACER, 0);
	stage_play((struct step){ US, ACT_EXEC, 1 });
	for (unsigned int i = 0; i < program->threads; i++)
		start_worker(&run.workers[i], US);
	for (struct worker *worker = next_worker(); worker->due != UINT64_MAX;
	     worker = next_worker()) {
		if (run.toggle_at <= PFR_MIN(worker->due, run.sweep_at))
			toggle(run.toggle_at);
		else if (run.sweep_at <= worker->due)
			sweep(run.sweep_at);
		else if (worker->place)
			wake_up(worker, worker->due);
		else if (worker->due < end)
			fall_asleep(worker, worker->due);
		else
			worker->due = UINT64_MAX;
	}
	stage_close();
}

static void assert_fair(const struct program *program, uint64_t seed)
{
	simulate(program, seed);

	const uint64_t total = run.truth[1] + run.truth[2];
	const double point = (double)total / 100;
	const double unattributed = (double)outcome.by_place[0] / point;
	char what[160];

	snprintf(what, sizeof(what), "%.0f and %.0f us, %u in 100, %u threads, life %u, seed %d",
		 (double)program->lengths[0] / US, (double)program->lengths[1] / US,
		 program->first_in_100, program->threads, program->life, (int)seed);
	ck_assert_uint_eq(outcome.by_place[0] + outcome.by_place[1] + outcome.by_place[2], total);
	for (size_t place = 1; place <= 2; place++) {
		const double given = (double)outcome.by_place[place] / point;
		const double truth = (double)run.truth[place] / point;

		ck_assert_msg(given <= truth + 5, "%s: place %zu has %.1f%% and is given %.1f%%",
			      what, place, truth, given);
	}
	ck_assert_msg(unattributed <= 25, "%s: %.1f%% is unattributed", what, unattributed);
}

static const uint64_t pairs[][2] = {
	{ 5, 8 },      { 5, 500 },     { 20, 60 },    { 50, 50 },     { 80, 100 },
	{ 150, 150 },  { 300, 300 },   { 300, 400 },  { 300, 900 },   { 700, 1200 },
	{ 600, 1500 }, { 1000, 1000 }, { 100, 5000 }, { 2000, 5000 },
};

TEST_EACH(no_site_gets_too_much_and_little_is_unattributed, PFR_COUNT(pairs))
{
	static const struct program shapes[] = {
		{ .first_in_100 = 80, .threads = 1, .life = 20 },
		{ .first_in_100 = 50, .threads = 1 },
		{ .first_in_100 = 30, .threads = 8 },
		{ .first_in_100 = 95, .threads = 8, .life = 3 },
		{ .first_in_100 = 70, .threads = 8, .life = 200, .slow_in_100 = 10 },
		{ .first_in_100 = 50, .threads = MOST_THREADS, .life = 50 },
	};
	const size_t count = getenv("PERFRING_TEST_QUICK") ? 1 : PFR_COUNT(shapes);

	test_need_host();
	for (size_t i = 0; i < count; i++) {
		struct program program = shapes[i];

		program.lengths[0] = pairs[_i][0] * US;
		program.lengths[1] = pairs[_i][1] * US;
		/* These would be millions of sleeps: slow to play, and easy to estimate. */
		if (program.threads * 10 * US > program.lengths[0] && program.threads > 1)
			continue;
		assert_fair(&program, 1);
	}
}

static const struct program hard_programs[] = {
	/* Short sleeps that wait for a CPU seem long, but cannot be read from outside. */
	{ { 50 * US, 1500 * US }, 90, 8, .slow_in_100 = 20 },
	/* A burst sees one place only. */
	{ { 30 * US, 30 * US }, 50, 1, .phase = 20 * MS },
	/* Under emulation, a stack takes a short sleep into the lengths of the long ones. */
	{ { 100 * US, 400 * US }, 80, 8, .stack_cost = 300 * US },
	{ { 40 * US, 90 * US }, 70, 2, .interval = 100 * MS },
};

TEST_EACH(what_could_mislead_an_estimate_does_not, PFR_COUNT(hard_programs))
{
	test_need_host();
	assert_fair(&hard_programs[_i], 1);
}

/* Plays `count` sleeps, which are sampled unless `place` is 0. Returns the time after. */
static uint64_t play_sleeps(uint64_t time, int32_t tid, uint64_t place, uint64_t length,
			    unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		time += US;
		if (place)
			stage_play((struct step){ time, ACT_SAMPLE, tid, place, 1 });
		stage_play((struct step){ time, ACT_OUT, tid });
		time += length;
		stage_play((struct step){ time, ACT_IN, tid });
	}
	return time;
}

static void turn_stacks_off(uint64_t time)
{
	stage_play((struct step){ time, ACT_NOTE, 0, 0, PFR_NOTE_STACKS_OFF });
}

TEST(a_busy_phase_that_ends_before_any_burst_is_still_estimated)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	stage_play((struct step){ US, ACT_EXEC, 1 });

	/* Only the end of the calm is like what follows. */
	uint64_t time = play_sleeps(US, 1, 2, 5 * US, 1000);

	time = play_sleeps(time, 1, 3, 5 * US, 300);
	turn_stacks_off(time);
	play_sleeps(time, 1, 0, 5 * US, 100);
	stage_close();
	ck_assert(outcome.by_place[3] == 2000 * US && outcome.estimated == 500 * US);
}

TEST(one_sample_does_not_explain_a_thousand_sleeps)
{
	stage_open(DEFAULTS, CAST_TRACER, 0);
	stage_play((struct step){ US, ACT_EXEC, 1 });

	const uint64_t time = play_sleeps(US, 1, 2, 50 * US, 1);

	turn_stacks_off(time);
	play_sleeps(time, 1, 0, 50 * US, 1000);
	stage_close();
	ck_assert_uint_gt(outcome.by_place[0], outcome.by_place[2]);
}

/* Threads 2 and 3 have samples enough, 4 and 5 share theirs, and 6 has another name. */
TEST(a_stack_passes_only_among_threads_of_one_name_that_have_few)
{
	uint64_t time = US;

	stage_open(DEFAULTS, CAST_TRACER, 0);
	for (int32_t tid = 2; tid <= 6; tid++)
		stage_play((struct step){ time, ACT_EXEC, tid, 0, tid == 6 });
	time = play_sleeps(time, 2, 2, 50 * US, 100);
	time = play_sleeps(time, 3, 3, 50 * US, 100);
	time = play_sleeps(time, 4, 4, 50 * US, 10);
	turn_stacks_off(time);
	for (int32_t tid = 2; tid <= 6; tid++) {
		time = play_sleeps(time, tid, 0, 50 * US, tid <= 3 ? 1000 : 100);
		stage_play((struct step){ time, ACT_EXIT, tid });
	}
	stage_close();
	ck_assert_uint_eq(outcome.by_thread[2][2], 55 * MS);
	ck_assert_uint_eq(outcome.by_thread[3][3], 55 * MS);
	ck_assert_uint_eq(outcome.by_thread[5][4], 5 * MS);
	ck_assert_uint_eq(outcome.by_thread[6][0], 5 * MS);
	ck_assert_uint_eq(outcome.given_after_totals, 0);
}

/* The skipped sleeps of 10.01 ms are like those at place 1, which the filter leaves out. */
TEST(a_filter_does_not_move_an_estimate)
{
	stage_open((struct perfring_sleeps_options){ .shortest_ns = 10 * MS }, CAST_TRACER, 0);
	stage_play((struct step){ US, ACT_EXEC, 1 });

	uint64_t time = play_sleeps(US, 1, 1, 9990 * US, 100);

	time = play_sleeps(time, 1, 2, 40 * MS, 100);
	turn_stacks_off(time);
	time = play_sleeps(time, 1, 0, 10010 * US, 10);
	play_sleeps(time, 1, 0, 40 * MS, 10);
	stage_close();
	ck_assert_uint_eq(outcome.by_place[1], 100100 * US);
	ck_assert_uint_eq(outcome.by_place[2], 4400 * MS);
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
	stage_open(DEFAULTS, CAST_TRACER, 0);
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
