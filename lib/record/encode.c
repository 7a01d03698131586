// SPDX-License-Identifier: MIT
/* Encoding a view into the bytes that the kernel would write. */
#include "base/error.h"
#include "record/format.h"

__attribute__((flatten)) int perfring_record_encode(const struct perfring_record *record,
						    const struct perfring_detail *detail,
						    void *buffer, size_t capacity,
						    struct perfring_error *error)
{
	struct pfr_codec codec = {
		.pass = PFR_ENCODE,
		.bytes = buffer,
		.size = buffer ? PFR_MIN(capacity, PERFRING_RECORD_SIZE_MAX)
			       : PERFRING_RECORD_SIZE_MAX,
	};
	/* The format takes its fields by address, for the sake of the other passes. */
	struct perfring_record fields = *record;

	if (!record->attr)
		return PFR_FAIL_FIXED(error, EINVAL, "a record needs an attr to be encoded");
	if (!perfring_record_type_name(record->type))
		return PFR_FAIL_FIXED(error, EINVAL,
				      "only the kernel's record types can be encoded");

	pfr_codec_take(&codec, 1, sizeof(struct perf_event_header));
	if (record->type == PERF_RECORD_SAMPLE) {
		struct perfring_detail rest = detail ? *detail : (struct perfring_detail){ 0 };

		pfr_format_words(&codec, pfr_sample_order, &fields, &rest);
		pfr_format_tail(&codec, record->attr, &fields.sample.callchain, &rest);
	} else {
		pfr_format_body(&codec, &fields);
		if (record->attr->sample_id_all)
			pfr_format_words(&codec, pfr_trailer_order, &fields, NULL);
	}
	if (codec.fault == pfr_codec_overrun)
		return PFR_FAIL_FIXED(error, EMSGSIZE,
				      "the record is larger than its buffer or 64 KiB");
	if (codec.fault)
		return PFR_FAIL_FIXED(error, EINVAL, codec.fault);
	if (buffer)
		*(struct perf_event_header *)buffer =
			(struct perf_event_header){ record->type, record->misc,
						    (uint16_t)codec.at };
	return (int)codec.at;
}
