/* SPDX-License-Identifier: MIT */
/**
 * profile - stacks with labels and values, added up
 *
 * A profile has one entry for each distinct stack and labels, which holds the sums of its values.
 * Adding names no frame, so it is quick, and memory follows the number of entries.
 *
 * For a profile of samples, make one with no options and pass every record to
 * `perfring_profile_update`. For anything else, choose labels and values, and call
 * `perfring_profile_add`. Then `perfring_profile_write` makes a report of it.
 */
#ifndef PERFRING_PROFILE_H
#define PERFRING_PROFILE_H

#include <perfring/stack.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_profile;

/** What a value measures, in pprof's words: such as "samples" in "count". */
struct perfring_measure {
	const char *name;
	const char *unit; /* such as "count", "nanoseconds" or "bytes" */
};

/** What each entry has, with at most 16 labels and 16 values. The profile copies all of it. */
struct perfring_profile_options {
	size_t size;
	const char *const *labels; /* their names, then NULL; by default "thread" alone */
	/* Then one whose name is NULL. By default the samples, and the sum of their periods. */
	const struct perfring_measure *values;
};

/** Makes an empty profile. `system` must outlive it, and may be NULL if it gets no stacks. */
PERFRING_API int perfring_profile_new(struct perfring_profile **profile,
				      struct perfring_system *system,
				      const struct perfring_profile_options *options,
				      struct perfring_error *error);

/** Frees a profile, with its entries and the frames and stacks that it made. */
PERFRING_API void perfring_profile_free(struct perfring_profile *profile);

/** Makes a profile as it was when new. Its entries, frames and stacks are gone. */
PERFRING_API void perfring_profile_reset(struct perfring_profile *profile);

/**
 * Takes the next record. A sample is added with its thread's name, 1 and its period, and any other
 * record is passed to the system. Fails with -EINVAL unless there are one label and two values.
 */
PERFRING_API int perfring_profile_update(struct perfring_profile *profile,
					 const struct perfring_record *record,
					 struct perfring_error *error);

/**
 * Adds `values` to the entry of `stack` and `labels`, and returns the entry's index. Indexes count
 * from 0 as entries are made, so an array of your own can keep more about each.
 *
 * The arrays are in the order of the options. Labels are copied, and NULL is the same as "". The
 * stack is kept by its address, and may be NULL. A sum stops at UINT64_MAX.
 */
PERFRING_API int perfring_profile_add(struct perfring_profile *profile,
				      const struct perfring_stack *stack, const char *const *labels,
				      const uint64_t *values, struct perfring_error *error);

/**
 * Adds the entries of `other`. Fails with -EINVAL unless both have the same system, labels and
 * values. If memory runs out, some entries have been added.
 */
PERFRING_API int perfring_profile_merge(struct perfring_profile *profile,
					const struct perfring_profile *other,
					struct perfring_error *error);

/** A stack and labels, with their sums. Only the library makes one, and it never moves. */
struct perfring_entry {
	size_t index;
	const struct perfring_stack *stack; /* or NULL */
	const char *const *labels;	    /* never NULL; equal labels are the same pointer */
	const uint64_t *values;
};

/** Returns entry `index`, or NULL after the last one. */
PERFRING_API const struct perfring_entry *
perfring_profile_entry(const struct perfring_profile *profile, size_t index);

/** What a profile holds, and what it lacks. Only the library makes one. */
struct perfring_profile_totals {
	size_t entries;
	const char *missing_file; /* of the frames named so far, a file that is gone or changed */

	/* The rest is what `perfring_profile_update` has seen. */
	uint64_t samples;
	uint64_t cut;	     /* samples whose stack lacks its outer frames */
	uint64_t lost;	     /* records */
	uint64_t start, end; /* the times of the first sample and the last */
	uint64_t period;     /* of every sample, or 0 if they differ */
	bool mixes_events;   /* the samples are of events with different names */
};

/** Returns the profile's account, which lives as long as the profile and stays current. */
PERFRING_API const struct perfring_profile_totals *
perfring_profile_stats(const struct perfring_profile *profile);

/**
 * Gives a frame that is no code and reads as `text`, such as "[idle]". Equal texts give the same
 * frame. It has a meaning in this profile only.
 */
PERFRING_API int perfring_profile_text_frame(struct perfring_profile *profile, const char *text,
					     perfring_frame *frame, struct perfring_error *error);

/**
 * Gives a stack of your own choosing: the system's frames and text frames, innermost first. Equal
 * stacks are the same pointer, and their ids count from 0 in each profile. Another profile can
 * take it while it lives, unless it has a text frame.
 */
PERFRING_API int perfring_profile_stack(struct perfring_profile *profile,
					const perfring_frame *frames, size_t depth, bool cut,
					const struct perfring_stack **stack,
					struct perfring_error *error);

/**
 * Names a frame as `perfring_system_symbol` does, and a text frame too. The symbol of a text frame
 * has the path "", and its id counts from 0 in each profile.
 */
PERFRING_API int perfring_profile_symbol(struct perfring_profile *profile, perfring_frame frame,
					 const struct perfring_symbol **symbol,
					 struct perfring_error *error);

#ifdef __cplusplus
}
#endif

#endif
