/* SPDX-License-Identifier: MIT */
/* A buffer in front of a callback. Writing cannot fail: the first failure is kept for the end. */
#ifndef PFR_REPORT_SINK_H
#define PFR_REPORT_SINK_H

#include <string.h>

#include <perfring/report.h>

#include "base/compiler.h"

#define PFR_SINK_SIZE (256U << 10)

struct pfr_sink {
	char *next;
	perfring_sink_fn *write;
	void *context;
	int failure; /* a negative errno; from then on, bytes are dropped */
	char bytes[PFR_SINK_SIZE];
};

/* Returns a sink to pass to free(), or NULL if memory ran out. */
struct pfr_sink *pfr_sink_new(perfring_sink_fn *write, void *context);

/* The callback for a `FILE *`. It flushes the file. */
int pfr_write_to_file(const void *bytes, size_t size, void *file);

/* Empties the buffer. */
void pfr_sink_drain(struct pfr_sink *sink);

/* Empties the buffer, and fails if any write has. */
int pfr_sink_flush(struct pfr_sink *sink, struct perfring_error *error);

static inline size_t pfr_sink_left(const struct pfr_sink *sink)
{
	return (size_t)(sink->bytes + PFR_SINK_SIZE - sink->next);
}

/* Returns room for `size` bytes, at most PFR_SINK_SIZE. Set `next` to the end of what you write. */
static inline char *pfr_sink_room(struct pfr_sink *sink, size_t size)
{
	if (PFR_UNLIKELY(size > pfr_sink_left(sink)))
		pfr_sink_drain(sink);
	return sink->next;
}

void pfr_sink_put_long(struct pfr_sink *sink, const char *bytes, size_t size);

static inline void pfr_sink_put(struct pfr_sink *sink, const void *bytes, size_t size)
{
	char *out = sink->next;

	if (PFR_UNLIKELY(size > pfr_sink_left(sink))) {
		pfr_sink_put_long(sink, bytes, size);
		return;
	}
	sink->next = out + size;
	memcpy(out, bytes, size);
}

static inline void pfr_sink_put_string(struct pfr_sink *sink, const char *text)
{
	pfr_sink_put(sink, text, strlen(text));
}

static inline void pfr_sink_put_char(struct pfr_sink *sink, char byte)
{
	char *out = pfr_sink_room(sink, 1);

	*out = byte;
	sink->next = out + 1;
}

/* Writes `number` with a point before its last `places` digits, of which there are at most 19. */
void pfr_sink_put_number(struct pfr_sink *sink, uint64_t number, unsigned int places);

#endif
