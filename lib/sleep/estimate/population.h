/* SPDX-License-Identifier: MIT */
/* The data that passes through the estimator's steps. */
#ifndef PFR_SLEEP_ESTIMATE_POPULATION_H
#define PFR_SLEEP_ESTIMATE_POPULATION_H

#include <perfring/sleep.h>

#include "base/compiler.h"
#include "sleep/estimate/name.h"

/* Lengths are put in buckets: sixteen to an octave, from a microsecond to a second. */
#define PFR_BUCKETS_AN_OCTAVE 16U
#define PFR_FIRST_OCTAVE 10U
#define PFR_BUCKETS (20 * PFR_BUCKETS_AN_OCTAVE)

static inline unsigned int pfr_bucket_of(uint64_t length)
{
	if (length >> PFR_FIRST_OCTAVE == 0)
		return 0;

	const unsigned int octave = 63 - (unsigned int)__builtin_clzll(length);
	/* These are the four bits below the highest. */
	const unsigned int step = (unsigned int)(length >> (octave - 4)) % PFR_BUCKETS_AN_OCTAVE;

	return PFR_MIN((octave - PFR_FIRST_OCTAVE) * PFR_BUCKETS_AN_OCTAVE + step, PFR_BUCKETS - 1);
}

static inline uint64_t pfr_bucket_start(unsigned int bucket)
{
	const unsigned int octave = PFR_FIRST_OCTAVE + bucket / PFR_BUCKETS_AN_OCTAVE;

	return (uint64_t)(PFR_BUCKETS_AN_OCTAVE + bucket % PFR_BUCKETS_AN_OCTAVE) << (octave - 4);
}

/* The skipped sleeps of one subject in one bucket. */
struct pfr_bin {
	uint64_t subject; /* one thread under one name, and either its sleeps or its preemptions */
	uint64_t unit;	  /* settling sets this */
	unsigned int bucket;
	pid_t pid, tid;
	bool is_preemption;
	struct pfr_name name;

	uint64_t count, time;
	uint64_t unreadable; /* how many an outside read was tried on, in vain */
	uint64_t unmatched;  /* how many have no specimen yet */
	struct {
		uint64_t count, time, longest;
	} wanted; /* those that pass the filters */
};

/* A sleep that has its own stack: a sample from a burst, or an outside read. */
struct pfr_specimen {
	uint64_t subject;
	uint64_t unit; /* settling sets this */
	uint64_t start, length;
	uint64_t burst; /* specimens with the same were not chosen independently */
	double weight;	/* in proportion to the sleeps that it stands for */
	size_t site;	/* matching sets this */
	bool in_first_thread, is_preemption;
	struct pfr_name name;

	enum perfring_state state;
	const struct perfring_stack *stack;
	struct perfring_waker waker;
	struct pfr_name waker_name;
};

struct pfr_bins {
	struct pfr_bin *items;
	size_t count;
};

struct pfr_specimens {
	struct pfr_specimen *items;
	size_t count;
};

/* Skipped sleeps, with the specimens that may stand for them. */
struct pfr_population {
	struct pfr_bins bins;
	struct pfr_specimens samples, reads;
};

/*
 * Takes all that comes before `bucket` of `unit` off the front of `rest`, which must be sorted by
 * unit and then by length.
 */
struct pfr_population pfr_take_before(struct pfr_population *rest, uint64_t unit,
				      unsigned int bucket);

/* `number` must not be negative. */
static inline uint64_t pfr_round(double number)
{
	return (uint64_t)(2 * number + 1) / 2;
}

#endif
