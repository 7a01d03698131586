/* SPDX-License-Identifier: MIT */
/* Profiles made of text frames, which need no system. */
#ifndef TESTS_PROFILE_SKETCH_H
#define TESTS_PROFILE_SKETCH_H

#include <errno.h>

#include <perfring/report.h>

#include "guest/guest.h"

#define REPORT(...)                                                                                \
	(&(struct perfring_report_options){ sizeof(struct perfring_report_options), __VA_ARGS__ })

/* With the labels "thread" and "state", and the values "sleeps" and "off_cpu". */
static inline struct perfring_profile *sketch_new(void)
{
	const struct perfring_profile_options options = {
		.size = sizeof(options),
		.labels = (const char *const[]){ "thread", "state", NULL },
		.values = (const struct perfring_measure[]){ { "sleeps", "count" },
							     { "off_cpu", "nanoseconds" },
							     { NULL } },
	};
	struct perfring_profile *profile;

	ASSERT_OK(perfring_profile_new(&profile, NULL, &options, &test_error));
	return profile;
}

/* `names` are outermost first, with '/' between them. A '/' at the start means that it is cut. */
static inline const struct perfring_stack *sketch_stack(struct perfring_profile *profile,
							const char *names)
{
	const bool is_cut = names[0] == '/';
	char *const copy = strdup(names + is_cut);
	const struct perfring_stack *stack;
	perfring_frame frames[16];
	size_t first = PFR_COUNT(frames);

	for (char *rest = copy; rest && *rest;)
		ASSERT_QUIETLY(perfring_profile_text_frame(profile, strsep(&rest, "/"),
							   &frames[--first], NULL) == 0);
	ASSERT_QUIETLY(perfring_profile_stack(profile, frames + first, PFR_COUNT(frames) - first,
					      is_cut, &stack, NULL) == 0);
	free(copy);
	return stack;
}

/* Adds one sleep, and returns its entry's index. `names` may be NULL for no stack. */
static inline int sketch_add(struct perfring_profile *profile, const char *thread,
			     const char *state, const char *names, uint64_t time)
{
	const int index = perfring_profile_add(profile, names ? sketch_stack(profile, names) : NULL,
					       (const char *const[]){ thread, state },
					       (const uint64_t[]){ 1, time }, NULL);

	ASSERT_QUIETLY(index >= 0);
	return index;
}

/* The text is valid until the next call. */
static inline const char *sketch_report(struct perfring_profile *profile,
					enum perfring_report format,
					const struct perfring_report_options *options)
{
	static char *text;
	size_t size;

	free(text);

	FILE *file = open_memstream(&text, &size);

	ASSERT_OK(perfring_profile_write(profile, format, file, options, &test_error));
	fclose(file);
	return text;
}

static inline void assert_contains(const char *text, const char *part)
{
	ck_assert_msg(strstr(text, part), "no '%s' in: %.3000s", part, text);
}

#endif
