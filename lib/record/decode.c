// SPDX-License-Identifier: MIT
/* Bytes to views. layout.h has the path that most samples take. */
#include "base/error.h"
#include "record/format.h"
#include "record/layout.h"

/* Inlines the format into each caller, where the pass is a constant. */
#define SPECIALISED __attribute__((flatten))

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

/* Returns the fault, if any. Bytes after the last field are none: some tools pad their samples. */
static const char *read_tail(const struct perfring_record *record, size_t start,
			     struct perfring_callchain *chain, struct perfring_detail *detail)
{
	const struct pfr_codec full = try_tail(record, start, false, chain, detail);

	if (fits_exactly(full) || !(record->attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return full.fault;
	if (fits_exactly(try_tail(record, start, true, chain, detail)))
		return NULL;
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
	static const struct pfr_places no_trailer = { .end = sizeof(*header) };
	const struct pfr_places *trailer =
		header->type < PFR_RECORD_TOOL_TYPES ? &layout->trailer : &no_trailer;

	if (header->type == PERF_RECORD_SAMPLE || header->size < trailer->end)
		return PFR_FAIL_FIXED(error, EBADMSG, pfr_codec_overrun);

	const size_t body_end = sizeof(*header) + header->size - trailer->end;
	struct pfr_codec codec = reader(header, sizeof(*header), body_end);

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
	const uint64_t fields = record->type == PERF_RECORD_SAMPLE ? record->attr->sample_type : 0;
	struct perfring_callchain chain;
	size_t at = sizeof(*record->header);
	uint64_t addr = 0;

	for (const uint64_t *field = pfr_sample_order; *field; field++) {
		if (*field & fields & PERF_SAMPLE_ADDR)
			addr = pfr_load64(record->header, at);
		at += *field & fields ? 8 : 0;
	}
	if (!fields || read_tail(record, at, &chain, detail))
		*detail = (struct perfring_detail){ 0 };
	detail->addr = addr;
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
