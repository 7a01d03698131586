// SPDX-License-Identifier: MIT
/* Decoding a record's bytes into a view. layout.h has the path that most samples take. */
#include "base/error.h"
#include "record/format.h"
#include "record/layout.h"

/* Inlines the format into each caller, where the pass is a constant. */
#define SPECIALISED __attribute__((flatten))

#define FIELDS_BEFORE_ADDR                                                                         \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

static struct pfr_codec reader(const void *bytes, size_t at, size_t size)
{
	/* A decoding pass never writes through it. */
	return (struct pfr_codec){ PFR_DECODE, (unsigned char *)bytes, at, size };
}

static SPECIALISED PFR_NOINLINE struct pfr_codec try_tail(const struct perfring_record *record,
							  size_t start, bool short_branches,
							  struct perfring_callchain *chain,
							  struct perfring_detail *detail)
{
	struct pfr_codec codec = reader(record->header, start, record->size);

	codec.short_branches = short_branches;
	*chain = (struct perfring_callchain){ 0 };
	*detail = (struct perfring_detail){ 0 };
	pfr_format_tail(&codec, record->attr, chain, detail);
	return codec;
}

static bool fits_exactly(struct pfr_codec codec)
{
	return !codec.fault && codec.at == codec.size;
}

/* Returns what is wrong, or NULL. Bytes may follow the last field, since some tools pad samples. */
static const char *read_tail(const struct perfring_record *record, size_t start,
			     struct perfring_callchain *chain, struct perfring_detail *detail)
{
	const struct pfr_codec full = try_tail(record, start, false, chain, detail);

	if (fits_exactly(full) || !(record->attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return full.fault;
	if (fits_exactly(try_tail(record, start, true, chain, detail)))
		return NULL;
	/* Neither form fills the record, so take it for the full one with padding. */
	return try_tail(record, start, false, chain, detail).fault;
}

int pfr_decode_tail(struct perfring_record *record, const struct perfring_layout *layout,
		    struct perfring_error *error)
{
	struct perfring_detail detail;
	const char *fault =
		read_tail(record, layout->sample.end, &record->sample.callchain, &detail);

	return fault ? PFR_FAIL_FIXED(error, EBADMSG, fault) : 0;
}

SPECIALISED int pfr_decode_other(struct perfring_record *record,
				 const struct perfring_layout *layout,
				 const struct perf_event_header *header,
				 struct perfring_error *error)
{
	static const struct pfr_offsets no_trailer = { .end = sizeof(*header) };
	const struct pfr_offsets *trailer =
		header->type < PFR_RECORD_TOOL_TYPES ? &layout->trailer : &no_trailer;

	if (header->type == PERF_RECORD_SAMPLE || header->size < trailer->end)
		return PFR_FAIL_FIXED(error, EBADMSG, pfr_codec_overrun);

	const size_t body_end = sizeof(*header) + header->size - trailer->end;
	struct pfr_codec codec = reader(header, sizeof(*header), body_end);

	/* The body's format needs the header's fields and the attr. `mmap` is the largest body. */
	memcpy(record, header, sizeof(*header));
	memset(&record->mmap, 0, sizeof(record->mmap));
	record->attr = &layout->attr;
	pfr_format_body(&codec, record);
	if (codec.fault)
		return PFR_FAIL_FIXED(error, EBADMSG, codec.fault);

	/* Linux 5.10 sizes a group's READ for more members than it writes before the trailer. */
	const size_t trailer_at = header->type == PERF_RECORD_READ ? codec.at : body_end;

	pfr_decode_common(record, layout, header, trailer,
			  codec.bytes + trailer_at - sizeof(*header));
	return 0;
}

int perfring_record_decode(struct perfring_record *record, const struct perfring_layout *layout,
			   const struct perf_event_header *header, struct perfring_error *error)
{
	if (PFR_UNLIKELY((uintptr_t)header % 8 != 0))
		return PFR_FAIL_FIXED(error, EINVAL, "a record must be 8-byte aligned in memory");
	return pfr_decode(record, layout, header, error);
}

void perfring_record_detail(const struct perfring_record *record, struct perfring_detail *detail)
{
	if (record->type != PERF_RECORD_SAMPLE) {
		*detail = (struct perfring_detail){ 0 };
		return;
	}

	const uint64_t fields = record->attr->sample_type;
	const size_t words_start = sizeof(*record->header);
	struct perfring_callchain chain;

	if (read_tail(record, words_start + pfr_words_size(pfr_sample_order, fields), &chain,
		      detail))
		*detail = (struct perfring_detail){ 0 };
	if (fields & PERF_SAMPLE_ADDR) {
		const size_t before = pfr_words_size(pfr_sample_order, fields & FIELDS_BEFORE_ADDR);

		detail->addr = pfr_load64(record->header, words_start + before);
	}
}

int perfring_values_decode(struct perfring_values *values, uint64_t format, const uint64_t *words,
			   size_t size, struct perfring_error *error)
{
	struct pfr_codec codec = reader(words, 0, size);

	*values = (struct perfring_values){ 0 };
	pfr_format_values(&codec, format, values);
	if (!codec.fault)
		return 0;
	*values = (struct perfring_values){ 0 };
	return PFR_FAIL_FIXED(error, EBADMSG, "the values are too short for their read format");
}
