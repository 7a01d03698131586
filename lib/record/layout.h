/* SPDX-License-Identifier: MIT */
/* An attr's sample_type, interpreted once into offsets, and the decoder that runs on them. */
#ifndef PFR_RECORD_LAYOUT_H
#define PFR_RECORD_LAYOUT_H

#include <string.h>

#include <perfring/record.h>

#include "base/compiler.h"

#define PFR_ATTR_KERNEL_SIZE offsetof(struct perfring_attr, name)

/* From here on, types belong to the tool that wrote a file, and have no trailer. */
#define PFR_RECORD_TOOL_TYPES 64U

/* Where the one-word fields are, from the start of a sample or of a trailer. 0 is absent. */
struct pfr_places {
	uint8_t ip, tid, time, id, stream_id, cpu, period;
	uint8_t end;
	/* Each spares the decoder a few tests. */
	bool is_usual; /* the task and the time lie side by side, and there is no stream id */
	bool is_plain; /* there is no id and no CPU */
};

/* What follows a sample's one-word fields. */
enum pfr_tail {
	PFR_TAIL_NONE,
	PFR_TAIL_CALLCHAIN,
	PFR_TAIL_MORE,
};

struct perfring_layout {
	/* Copied into each record, in the record's order. */
	struct pfr_record_source {
		const struct perfring_attr *attr;
		const struct perfring_origin *origin;
		void *context;
		uint32_t event;
		uint32_t flags;
	} owner;
	struct pfr_places sample;
	struct pfr_places trailer; /* as if a header came before it */
	enum pfr_tail tail;
	uint64_t fixed_period;
	struct perfring_attr attr;
};

/* The layout points into itself, so it must not move afterwards. */
int pfr_layout_init(struct perfring_layout *layout, const struct perfring_attr *attr, void *context,
		    struct perfring_error *error);

static inline size_t pfr_trailer_size(const struct perfring_layout *layout)
{
	return layout->trailer.end - sizeof(struct perf_event_header);
}

static inline uint64_t pfr_load64(const void *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const unsigned char *)bytes + offset, sizeof(word));
	return word;
}

static inline int32_t pfr_load32(const void *bytes, size_t offset)
{
	int32_t word;

	memcpy(&word, (const unsigned char *)bytes + offset, sizeof(word));
	return word;
}

/* Fills what every record has. `base` is what `places` count from. */
static PFR_ALWAYS_INLINE void pfr_decode_common(struct perfring_record *restrict record,
						const struct perfring_layout *layout,
						const struct perf_event_header *header,
						const struct pfr_places *places, const void *base)
{
	unsigned char *view = (unsigned char *)record;

	memcpy(view, header, sizeof(*header));
	record->header = header;
	memcpy(view + offsetof(struct perfring_record, attr), &layout->owner,
	       sizeof(layout->owner));
	if (PFR_LIKELY(places->is_usual)) {
		memcpy(view + offsetof(struct perfring_record, pid),
		       (const unsigned char *)base + places->tid, 16);
		record->stream_id = 0;
	} else {
		record->pid = places->tid ? pfr_load32(base, places->tid) : -1;
		record->tid = places->tid ? pfr_load32(base, places->tid + 4U) : -1;
		record->time = places->time ? pfr_load64(base, places->time) : 0;
		record->stream_id = places->stream_id ? pfr_load64(base, places->stream_id) : 0;
	}
	if (PFR_LIKELY(places->is_plain)) {
		record->id = 0;
		record->cpu = -1;
	} else {
		record->id = places->id ? pfr_load64(base, places->id) : 0;
		record->cpu = places->cpu ? pfr_load32(base, places->cpu) : -1;
	}
}

/* The halves of pfr_decode for a sample with more than a callchain, and for everything else. */
int pfr_decode_tail(struct perfring_record *record, const struct perfring_layout *layout,
		    struct perfring_error *error);
int pfr_decode_other(struct perfring_record *record, const struct perfring_layout *layout,
		     const struct perf_event_header *header, struct perfring_error *error);

/* perfring_record_decode, for the library's own loops. */
static PFR_ALWAYS_INLINE int pfr_decode(struct perfring_record *restrict record,
					const struct perfring_layout *layout,
					const struct perf_event_header *header,
					struct perfring_error *error)
{
	const struct pfr_places *places = &layout->sample;
	const size_t size = header->size;

	if (PFR_UNLIKELY(header->type != PERF_RECORD_SAMPLE || size < places->end))
		return pfr_decode_other(record, layout, header, error);

	pfr_decode_common(record, layout, header, places, header);
	record->sample.ip = PFR_LIKELY(places->ip) ? pfr_load64(header, places->ip) : 0;
	record->sample.period = PFR_LIKELY(places->period) ? pfr_load64(header, places->period)
							   : layout->fixed_period;
	if (PFR_LIKELY(layout->tail == PFR_TAIL_NONE)) {
		record->sample.callchain = (struct perfring_callchain){ NULL, 0 };
		return 0;
	}

	const size_t words_left = (size - places->end) / 8;
	const uint64_t *count = (const uint64_t *)(const void *)header + places->end / 8;

	if (layout->tail == PFR_TAIL_CALLCHAIN &&
	    PFR_LIKELY(words_left > 0 && *count < words_left)) {
		record->sample.callchain = (struct perfring_callchain){ count + 1, (size_t)*count };
		return 0;
	}
	return pfr_decode_tail(record, layout, error);
}

/* The time of a record of at least 8 bytes without decoding it, or 0 if it has none. */
static inline uint64_t pfr_peek_time(const struct perfring_layout *layout,
				     const struct perf_event_header *header)
{
	if (PFR_LIKELY(header->type == PERF_RECORD_SAMPLE))
		return layout->sample.time && header->size >= layout->sample.end
			       ? pfr_load64(header, layout->sample.time)
			       : 0;
	if (!layout->trailer.time || header->size < layout->trailer.end ||
	    header->type >= PFR_RECORD_TOOL_TYPES)
		return 0;
	if (PFR_UNLIKELY(header->type == PERF_RECORD_READ)) {
		/* Its trailer is not always at the end. */
		struct perfring_record read;

		return pfr_decode_other(&read, layout, header, NULL) < 0 ? 0 : read.time;
	}
	return pfr_load64(header,
			  (size_t)header->size - layout->trailer.end + layout->trailer.time);
}

#endif
