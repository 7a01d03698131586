// SPDX-License-Identifier: MIT
/* Records from and for machines of the other byte order. */
#include "base/error.h"
#include "record/format.h"
#include "record/layout.h"

static void swap_body_and_trailer(struct pfr_codec *codec, struct perfring_record *record)
{
	const size_t size = codec->size;
	const uint64_t fields = record->attr->sample_id_all ? record->attr->sample_type : 0;
	const size_t trailer_size = pfr_words_size(pfr_trailer_order, fields);

	if (trailer_size > size - codec->at) {
		pfr_codec_fail(codec, pfr_codec_overrun);
		return;
	}
	codec->size -= trailer_size;
	pfr_format_body(codec, record);
	/* A READ's trailer follows its values. Any other is at the end. */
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
	/* These hold the counts and sizes that later fields depend on. */
	struct perfring_record record = { .attr = attr };
	struct perfring_detail detail = { 0 };

	PFR_FIELD(&codec, record.type);
	PFR_FIELD(&codec, record.misc);
	PFR_FIELD(&codec, record.size);
	if (record.size < sizeof(*header))
		return PFR_FAIL_FIXED(error, EBADMSG, pfr_codec_overrun);
	codec.size = record.size;
	if (record.type == PERF_RECORD_SAMPLE) {
		pfr_format_words(&codec, pfr_sample_order, &record, &detail);
		pfr_format_tail(&codec, attr, &record.sample.callchain, &detail);
	} else if (record.type < PFR_RECORD_TOOL_TYPES) {
		swap_body_and_trailer(&codec, &record);
	}
	return codec.fault ? PFR_FAIL_FIXED(error, EBADMSG, codec.fault) : 0;
}
