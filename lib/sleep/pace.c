// SPDX-License-Identifier: MIT
/*
 * Keeps stacks within a budget of switches a second. Above it they are off, but for short bursts at
 * random times. The kernel's frequency mode is no substitute: it starves a quiet thread beside a
 * busy one, and stays slow long after a busy phase.
 */
#include <time.h>

#include "base/host.h"
#include "sleep/tracer.h"

/* A flurry of half a second's budget still gets every stack. */
#define RESERVE_SECONDS 0.5
#define RATE_WINDOW (10 * PFR_MILLISECOND)
/* Once stacks are estimated anyway, a part of the budget serves nearly as well as all of it. */
#define SHARE_OF_BUDGET 0.5
#define SWITCHES_A_BURST 96
#define SHORTEST_BURST (100 * PFR_MICROSECOND)
#define LONGEST_BURST PFR_MILLISECOND
/* With thousands of threads, turning events on and off is itself a cost. */
#define GAP_PER_TOGGLE 20

static int toggle(struct perfring_tracer *tracer, bool on, struct perfring_error *error)
{
	int (*const set)(struct perfring_capture *, size_t, struct perfring_error *) =
		on ? perfring_capture_enable : perfring_capture_disable;
	/* The notes enclose all the time in which some thread may have had no stack. */
	int ret = on ? 0 : pfr_tracer_note(tracer, PFR_NOTE_STACKS_OFF, pfr_now(), error);

	if (ret == 0)
		ret = set(tracer->capture, (size_t)tracer->stacks, error);
	if (ret == 0 && tracer->all_wakers >= 0)
		ret = set(tracer->capture, (size_t)tracer->all_wakers, error);
	return ret == 0 && on ? pfr_tracer_note(tracer, PFR_NOTE_STACKS_ON, pfr_now(), error) : ret;
}

int pfr_pacer_count(struct perfring_tracer *tracer, const struct perfring_record *record,
		    struct perfring_error *error)
{
	struct pfr_pacer *pacer = &tracer->pacer;

	if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		pacer->switches += record->context_switch.out && record->tid != 0;
	if (record->type != PERF_RECORD_SAMPLE || (int)record->event != tracer->stacks ||
	    record->tid == 0 || !pacer->budget)
		return 0;
	pfr_allowance_top_up(&pacer->stacks, record->time, pacer->budget,
			     pacer->budget * RESERVE_SECONDS);
	pacer->stacks.left = PFR_MAX(pacer->stacks.left - 1, 0);
	if (pacer->stacks.left > 0 || pacer->is_thinning)
		return 0;
	pacer->is_thinning = true;
	pacer->switches = 0;
	pacer->counted_from = record->time;
	pacer->next_burst_at = UINT64_MAX;
	return toggle(tracer, false, error);
}

static uint64_t burst_length(const struct pfr_pacer *pacer)
{
	return PFR_MIN(PFR_MAX((uint64_t)(SWITCHES_A_BURST * 1e9 / pacer->rate), SHORTEST_BURST),
		       LONGEST_BURST);
}

/* Random gaps cannot fall into step with a program's loop. */
static void plan_burst(struct perfring_tracer *tracer, uint64_t now, uint64_t last_length,
		       uint64_t toggle_cost)
{
	struct pfr_pacer *pacer = &tracer->pacer;
	const double gap =
		PFR_MAX((double)last_length * (pacer->rate / (pacer->budget * SHARE_OF_BUDGET) - 1),
			(double)(toggle_cost * GAP_PER_TOGGLE));

	pacer->next_burst_at = now + (uint64_t)(gap * 2 * pfr_tracer_random(tracer));
}

static int burst(struct perfring_tracer *tracer, uint64_t start, struct perfring_error *error)
{
	const uint64_t length = burst_length(&tracer->pacer);
	int ret = toggle(tracer, true, error);
	const uint64_t toggle_cost = pfr_now() - start;

	if (ret < 0)
		return ret;
	nanosleep(&(struct timespec){ 0, (long)length }, NULL);
	ret = toggle(tracer, false, error);

	const uint64_t now = pfr_now();

	/* If we were held up the burst was longer, but one stall must not silence us for seconds.
	 */
	plan_burst(tracer, now, PFR_MIN(now - start, 4 * length),
		   PFR_MIN(toggle_cost, 50 * PFR_MILLISECOND));
	return ret;
}

int pfr_pacer_run(struct perfring_tracer *tracer, uint64_t now, struct perfring_error *error)
{
	struct pfr_pacer *pacer = &tracer->pacer;
	const uint64_t horizon = perfring_capture_horizon(tracer->capture);

	if (!pacer->is_thinning)
		return 0;
	if (horizon >= pacer->counted_from + RATE_WINDOW) {
		pacer->rate =
			(double)pacer->switches * 1e9 / (double)(horizon - pacer->counted_from);
		pacer->switches = 0;
		pacer->counted_from = horizon;
		if (pacer->rate < pacer->budget) {
			pacer->is_thinning = false;
			return toggle(tracer, true, error);
		}
		if (pacer->next_burst_at == UINT64_MAX)
			pacer->next_burst_at = now;
	}
	return now >= pacer->next_burst_at ? burst(tracer, now, error) : 0;
}
