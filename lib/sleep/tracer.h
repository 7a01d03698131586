/* SPDX-License-Identifier: MIT */
/* The parts of a tracer. */
#ifndef PFR_SLEEP_TRACER_H
#define PFR_SLEEP_TRACER_H

#include "sleep/join.h"
#include "sleep/notes.h"

/* Work that may be done at a steady rate, with some in reserve for a flurry. */
struct pfr_allowance {
	double left;
	uint64_t topped_up_at;
};

static inline void pfr_allowance_top_up(struct pfr_allowance *allowance, uint64_t now,
					double per_second, double most)
{
	if (now <= allowance->topped_up_at)
		return;
	allowance->left += (double)(now - allowance->topped_up_at) * per_second / 1e9;
	allowance->left = PFR_MIN(allowance->left, most);
	allowance->topped_up_at = now;
}

struct pfr_pacer {
	uint32_t budget; /* 0 if every stack is taken */
	struct pfr_allowance stacks;
	bool is_thinning;
	uint64_t next_burst_at;
	/* The rate of switches, by the records' clock. */
	uint64_t switches, counted_from;
	double rate;
};

struct pfr_poller {
	struct pfr_table processes; /* by pid, of struct polled_process */
	struct pfr_table threads;   /* by tid, of struct polled_thread */
	uint64_t round;
	uint64_t next_poll_at, last_cost;
	pid_t command;
};

struct perfring_tracer {
	struct perfring_sleeps *sleeps;
	struct perfring_capture *capture;
	struct perfring_stream *stream;
	bool is_polling; /* perf events are forbidden */
	/* Indexes of events, or -1. The targets' wakers are in the group of `stacks`. */
	int notes, stacks, all_wakers;

	uint64_t end_at;
	uint64_t next_chores_at;
	uint64_t last_note_at;
	int stop_is_asked;
	bool has_ended;
	bool was_refused;
	unsigned short random_state[3];

	struct pfr_pacer pacer;
	struct pfr_allowance looks;
	struct pfr_poller poller;
};

/* tracer.c */
int pfr_tracer_note(struct perfring_tracer *tracer, enum pfr_note note, uint64_t time,
		    struct perfring_error *error);
/* From 0 up to 1. */
double pfr_tracer_random(struct perfring_tracer *tracer);

/* events.c: adds the best events that are permitted. `*probe` is to be closed after they open. */
int pfr_tracer_choose_events(struct perfring_tracer *tracer,
			     const struct perfring_tracer_options *options, int *probe,
			     struct perfring_error *error);

/* pace.c */
int pfr_pacer_count(struct perfring_tracer *tracer, const struct perfring_record *record,
		    struct perfring_error *error);
int pfr_pacer_run(struct perfring_tracer *tracer, uint64_t now, struct perfring_error *error);

/* outside.c: looks at some of the sleepers that need it or, at the end, at all. */
int pfr_tracer_look(struct perfring_tracer *tracer, bool at_all, struct perfring_error *error);
/* Loads the kernel's symbols, or the first look would take longer than most sleeps. */
int pfr_tracer_prepare_looks(struct perfring_tracer *tracer, struct perfring_error *error);
int pfr_tracer_name_waker(struct perfring_tracer *tracer, const struct perfring_record *record,
			  struct perfring_error *error);

/* poll.c. A `tid` of 0 means the whole process, with its children. */
int pfr_poller_add(struct pfr_poller *poller, pid_t pid, pid_t tid, struct perfring_error *error);
void pfr_poller_doubt_mappings(struct pfr_poller *poller, pid_t pid);
/* Returns 0 once the targets have ended. */
int pfr_poller_run(struct perfring_tracer *tracer, uint64_t now, struct perfring_error *error);

#endif
