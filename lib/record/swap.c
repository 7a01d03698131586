// SPDX-License-Identifier: MIT
/* Records from and for machines of the other byte order. */
#include "base/error.h"
#include "record/format.h"
#include "record/layout.h"

static void swap_body_and_trailer(struct pfr_codec *codec, struct perfring_record *record)
{
	const size_t size = codec->size;
	size_t trailer_size = 0;

	for (const uint64_t *field = pfr_trailer_order; record->attr->sample_id_all && *field;
	     field++)
		trailer_size += *field & record->attr->sample_type ? 8 : 0;
	if (trailer_size > size - codec->at) {
		pfr_codec_fail(codec, pfr_codec_overrun);
		return;
	}
	codec->size -= trailer_size;
	pfr_format_body(codec, record);
	if (record->type != PERF_RECORD_READ)
		codec->at = codec->size;
	codec->size = size;
	if (trailer_size)
		pfr_format_words(codec, pfr_trailer_order, record, NULL);
}

int perfring_record_swap(struct perf_event_header *header, const struct perfring_attr *attr,
			 enum perfring_swap direction, struct perfring_error *error)
{
	struct pfr_codec codec = {
		.pass = direction == PERFRING_SWAP_TO_NATIVE ? PFR_SWAP_TO_NATIVE
							     : PFR_SWAP_TO_FOREIGN,
		.bytes = (unsigned char *)header,
		.size = sizeof(*header),
	};
	/* Holds the counts and sizes that later fields depend on. */
	struct perfring_record record = { .attr = attr };
	struct perfring_detail detail = { 0 };

	PFR_FIELD(&codec, record.type);
	PFR_FIELD(&codec, record.misc);
	PFR_FIELD(&codec, record.size);
	codec.size = PFR_MAX(record.size, sizeof(*header));
	if (record.size < sizeof(*header)) {
		pfr_codec_fail(&codec, pfr_codec_overrun);
	} else if (record.type == PERF_RECORD_SAMPLE) {
		pfr_format_words(&codec, pfr_sample_order, &record, &detail);
		pfr_format_tail(&codec, attr, &record.sample.callchain, &detail);
	} else if (record.type < PFR_RECORD_TOOL_TYPES) {
		swap_body_and_trailer(&codec, &record);
	}
	return codec.fault ? PFR_FAIL_FIXED(error, EBADMSG, codec.fault) : 0;
}
