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

/*
 * The offsets of the one-word fields, or 0 for those that are absent. In a sample they count from
 * the record's header. In a trailer they count from one header's size before it.
 */
struct pfr_offsets {
	uint8_t ip, tid, time, id, stream_id, cpu, period;
	uint8_t end; /* the offset after the last of them */
	/* These common cases spare the decoder a few tests. */
	bool has_task_and_time; /* side by side, and there is no stream id */
	bool lacks_id_and_cpu;
};

/* What follows a sample's one-word fields. */
enum pfr_tail {
	PFR_TAIL_NONE,
	PFR_TAIL_CALLCHAIN,
	PFR_TAIL_MORE,
};

struct perfring_layout {
	/* These members are copied into each record in one piece, so they have its order. */
	struct pfr_record_source {
		const struct perfring_attr *attr;
		const struct perfring_origin *origin;
		void *context;
		uint32_t event;
		uint32_t flags;
	} source;
	struct pfr_offsets sample;
	struct pfr_offsets trailer;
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

/* Fills the members that every record has. `base` is what the offsets count from. */
static PFR_ALWAYS_INLINE void pfr_decode_common(struct perfring_record *restrict record,
						const struct perfring_layout *layout,
						const struct perf_event_header *header,
						const struct pfr_offsets *offsets, const void *base)
{
	unsigned char *view = (unsigned char *)record;

	memcpy(view, header, sizeof(*header));
	record->header = header;
	memcpy(view + offsetof(struct perfring_record, attr), &layout->source,
	       sizeof(layout->source));
	if (PFR_LIKELY(offsets->has_task_and_time)) {
		/* One copy of 16 bytes fills pid, tid and time. */
		memcpy(view + offsetof(struct perfring_record, pid),
		       (const unsigned char *)base + offsets->tid, 16);
		record->stream_id = 0;
	} else {
		record->pid = offsets->tid ? pfr_load32(base, offsets->tid) : -1;
		record->tid = offsets->tid ? pfr_load32(base, offsets->tid + 4U) : -1;
		record->time = offsets->time ? pfr_load64(base, offsets->time) : 0;
		record->stream_id = offsets->stream_id ? pfr_load64(base, offsets->stream_id) : 0;
	}
	if (PFR_LIKELY(offsets->lacks_id_and_cpu)) {
		record->id = 0;
		record->cpu = -1;
	} else {
		record->id = offsets->id ? pfr_load64(base, offsets->id) : 0;
		record->cpu = offsets->cpu ? pfr_load32(base, offsets->cpu) : -1;
	}
}

/* The slow paths of pfr_decode: a sample with more than a callchain, and any other record. */
int pfr_decode_tail(struct perfring_record *record, const struct perfring_layout *layout,
		    struct perfring_error *error);
int pfr_decode_other(struct perfring_record *record, const struct perfring_layout *layout,
		     const struct perf_event_header *header, struct perfring_error *error);

/* This is perfring_record_decode for the library's own loops, which keep records aligned. */
static PFR_ALWAYS_INLINE int pfr_decode(struct perfring_record *restrict record,
					const struct perfring_layout *layout,
					const struct perf_event_header *header,
					struct perfring_error *error)
{
	const struct pfr_offsets *offsets = &layout->sample;
	const size_t size = header->size;

	if (PFR_UNLIKELY(header->type != PERF_RECORD_SAMPLE || size < offsets->end))
		return pfr_decode_other(record, layout, header, error);

	pfr_decode_common(record, layout, header, offsets, header);
	record->sample.ip = PFR_LIKELY(offsets->ip) ? pfr_load64(header, offsets->ip) : 0;
	record->sample.period = PFR_LIKELY(offsets->period) ? pfr_load64(header, offsets->period)
							    : layout->fixed_period;
	if (PFR_LIKELY(layout->tail == PFR_TAIL_NONE)) {
		record->sample.callchain = (struct perfring_callchain){ NULL, 0 };
		return 0;
	}

	const size_t words_left = (size - offsets->end) / 8;
	const uint64_t *count = (const uint64_t *)(const void *)header + offsets->end / 8;

	if (layout->tail == PFR_TAIL_CALLCHAIN &&
	    PFR_LIKELY(words_left > 0 && *count < words_left)) {
		record->sample.callchain = (struct perfring_callchain){ count + 1, (size_t)*count };
		return 0;
	}
	return pfr_decode_tail(record, layout, error);
}

/* Returns the time of a record without decoding it, or 0 if it has none. */
static inline uint64_t pfr_peek_time(const struct perfring_layout *layout,
				     const struct perf_event_header *header)
{
	if (PFR_LIKELY(header->type == PERF_RECORD_SAMPLE)) {
		if (PFR_UNLIKELY(!layout->sample.time || header->size < layout->sample.end))
			return 0;
		return pfr_load64(header, layout->sample.time);
	}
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
