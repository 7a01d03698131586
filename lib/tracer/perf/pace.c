// SPDX-License-Identifier: MIT
#include "tracer/perf/pace.h"

#include <stdlib.h>
#include <time.h>

#include "base/host.h"
#include "tracer/allowance.h"

/* A flurry of half a second's budget still gets every stack. */
#define RESERVE_SECONDS 0.5
#define RATE_WINDOW (10 * PFR_MILLISECOND)
/* Once stacks are estimated anyway, half the budget serves nearly as well as all of it. */
#define SHARE_OF_BUDGET 0.5
#define MOST_SWITCHES_A_BURST 96U
#define FEWEST_SWITCHES_A_BURST 12U
#define SHORTEST_BURST (100 * PFR_MICROSECOND)
#define LONGEST_BURST PFR_MILLISECOND
/* With thousands of threads, turning events on and off is itself a cost. */
#define GAP_PER_TOGGLE 20
/* If the tracer is held up in a burst, that one stall must not silence it for seconds. */
#define MOST_OVERRUN 4
#define DEAREST_TOGGLE (50 * PFR_MILLISECOND)

struct pfr_pacer {
	struct pfr_trace *trace;
	struct pfr_perf_events events;
	bool samples_preemptions;
	struct pfr_allowance stacks;

	bool is_thinning;
	uint64_t next_burst_at; /* UINT64_MAX until the rate is known */
	unsigned int switches_a_burst;

	/* The switches since `counted_from`: those that would be sampled, and the others. */
	uint64_t sampled, filtered;
	uint64_t counted_from;
	double rate; /* of the work that bursts would do, in stacks a second */
};

struct pfr_pacer *pfr_pacer_new(struct pfr_trace *trace, const struct pfr_perf_events *events,
				uint32_t budget)
{
	struct pfr_pacer *pacer = malloc(sizeof(*pacer));

	if (!pacer)
		return NULL;

	const struct perfring_stream_event *stacks = perfring_stream_event_at(
		perfring_capture_stream(trace->capture), (size_t)events->stacks);

	*pacer = (struct pfr_pacer){
		.trace = trace,
		.events = *events,
		.samples_preemptions = stacks->attr->filter[0] == '\0',
		.stacks = { .per_second = budget, .reserve = budget * RESERVE_SECONDS },
		.switches_a_burst = MOST_SWITCHES_A_BURST,
	};
	return pacer;
}

bool pfr_pacer_is_thinning(const struct pfr_pacer *pacer)
{
	return pacer->is_thinning;
}

/* `set` is perfring_capture_enable or perfring_capture_disable. */
static int set_events(struct pfr_pacer *pacer,
		      int (*set)(struct perfring_capture *, size_t, struct perfring_error *),
		      struct perfring_error *error)
{
	const int ret = set(pacer->trace->capture, (size_t)pacer->events.stacks, error);

	if (ret < 0 || pacer->events.all_wakers < 0)
		return ret;
	return set(pacer->trace->capture, (size_t)pacer->events.all_wakers, error);
}

/* The two notes enclose all the time in which some thread may have had no stack. */
static int turn_off(struct pfr_pacer *pacer, struct perfring_error *error)
{
	const int ret = pfr_trace_note(pacer->trace, PFR_NOTE_STACKS_OFF, pfr_now(), error);

	return ret < 0 ? ret : set_events(pacer, perfring_capture_disable, error);
}

static int turn_on(struct pfr_pacer *pacer, struct perfring_error *error)
{
	const int ret = set_events(pacer, perfring_capture_enable, error);

	return ret < 0 ? ret : pfr_trace_note(pacer->trace, PFR_NOTE_STACKS_ON, pfr_now(), error);
}

static void count_from(struct pfr_pacer *pacer, uint64_t time)
{
	pacer->sampled = 0;
	pacer->filtered = 0;
	pacer->counted_from = time;
}

static int take_stack(struct pfr_pacer *pacer, uint64_t time, struct perfring_error *error)
{
	pfr_allowance_top_up(&pacer->stacks, time);
	pfr_allowance_spend(&pacer->stacks);
	if (pacer->stacks.left > 0 || pacer->is_thinning)
		return 0;
	pacer->is_thinning = true;
	count_from(pacer, time);
	pacer->next_burst_at = UINT64_MAX;
	return turn_off(pacer, error);
}

static void count_switch(struct pfr_pacer *pacer, const struct perfring_switch *change)
{
	if (!change->out)
		return;
	if (change->preempted && !pacer->samples_preemptions)
		pacer->filtered++;
	else
		pacer->sampled++;
}

/* Nothing drains the rings during a burst, so one that has lost stacks was too long. */
static void shorten_bursts(struct pfr_pacer *pacer)
{
	if (pacer->is_thinning && pacer->next_burst_at != UINT64_MAX)
		pacer->switches_a_burst =
			PFR_MAX(pacer->switches_a_burst * 3 / 4, FEWEST_SWITCHES_A_BURST);
}

int pfr_pacer_take(struct pfr_pacer *pacer, const struct perfring_record *record,
		   struct perfring_error *error)
{
	const bool is_idle_task = record->tid == 0;

	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (!is_idle_task)
			count_switch(pacer, &record->context_switch);
		return 0;
	case PERF_RECORD_SAMPLE:
		if (is_idle_task || (int)record->event != pacer->events.stacks)
			return 0;
		return take_stack(pacer, record->time, error);
	case PERF_RECORD_LOST:
		if (record->lost.lost > 0 && !record->attr->context_switch)
			shorten_bursts(pacer);
		return 0;
	default:
		return 0;
	}
}

static uint64_t burst_length(const struct pfr_pacer *pacer)
{
	const uint64_t length = (uint64_t)(pacer->switches_a_burst * 1e9 / pacer->rate);

	return PFR_MIN(PFR_MAX(length, SHORTEST_BURST), LONGEST_BURST);
}

/* Gaps are random, so that bursts cannot fall into step with a program's loop. */
static uint64_t gap_after(struct pfr_pacer *pacer, uint64_t length, uint64_t toggle_cost)
{
	const double sampled_share = pacer->stacks.per_second * SHARE_OF_BUDGET / pacer->rate;
	const double for_budget = (double)length * (1 / sampled_share - 1);
	const double for_toggling = (double)(toggle_cost * GAP_PER_TOGGLE);

	return (uint64_t)(PFR_MAX(for_budget, for_toggling) * 2 * pfr_trace_random(pacer->trace));
}

static int run_burst(struct pfr_pacer *pacer, struct perfring_error *error)
{
	const uint64_t planned = burst_length(pacer);
	const struct timespec pause = { .tv_nsec = (long)planned };
	const uint64_t began = pfr_now();
	int ret = turn_on(pacer, error);

	if (ret < 0)
		return ret;

	const uint64_t toggle_cost = pfr_now() - began;

	nanosleep(&pause, NULL);
	ret = turn_off(pacer, error);
	if (ret < 0)
		return ret;

	const uint64_t ended = pfr_now();

	pacer->next_burst_at =
		ended + gap_after(pacer, PFR_MIN(ended - began, MOST_OVERRUN * planned),
				  PFR_MIN(toggle_cost, DEAREST_TOGGLE));
	return 0;
}

int pfr_pacer_step(struct pfr_pacer *pacer, struct perfring_error *error)
{
	if (!pacer->is_thinning)
		return 0;

	const uint64_t horizon = perfring_capture_horizon(pacer->trace->capture);

	if (horizon >= pacer->counted_from + RATE_WINDOW) {
		const double seconds = (double)(horizon - pacer->counted_from) / 1e9;
		const bool is_calm = (double)pacer->sampled / seconds < pacer->stacks.per_second;

		/* A wake-up that preempts its waker is sampled, even though the switch is not. */
		pacer->rate = (double)(pacer->sampled + PFR_MIN(pacer->filtered, pacer->sampled)) /
			      seconds;
		count_from(pacer, horizon);
		if (is_calm) {
			pacer->is_thinning = false;
			return turn_on(pacer, error);
		}
		if (pacer->next_burst_at == UINT64_MAX)
			return run_burst(pacer, error);
	}
	return pfr_now() >= pacer->next_burst_at ? run_burst(pacer, error) : 0;
}
