// SPDX-License-Identifier: MIT
/* The decoder, the swapper and the encoder, on any bytes under any attr. An input is both. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "record/layout.h"
#include "record/specimen.h"

#define HEADER_SIZE sizeof(struct perf_event_header)

static uint64_t read_everything(const struct perfring_record *record,
				const struct perfring_detail *detail)
{
	const struct perfring_values *values =
		record->type == PERF_RECORD_READ ? &record->read.values : &detail->values;
	struct perfring_walk walk = perfring_walk_begin(record);
	uint64_t sum = 0, value;

	while (perfring_walk_next(&walk))
		sum += walk.address;
	for (size_t i = 0; i <= values->count; i++)
		sum += perfring_values_get(values, i).lost;
	for (unsigned int i = 0; i <= 64; i++)
		sum += perfring_regs_get(&detail->regs_user, i, &value) ? value : 0;
	return sum;
}

/* What decodes, encodes; and that is a form which a second trip leaves as it is. */
static void encode_twice(const struct perfring_layout *layout, struct perfring_record record)
{
	static uint64_t first[8192], second[8192];
	struct perfring_detail detail;

	perfring_record_detail(&record, &detail);
	first[0] = read_everything(&record, &detail);

	const int size = perfring_record_encode(&record, &detail, first, sizeof(first), NULL);

	if (size < 0)
		return;
	FUZZ_ASSERT(perfring_record_decode(&record, layout, (const void *)first, NULL) == 0);
	perfring_record_detail(&record, &detail);
	FUZZ_ASSERT(perfring_record_encode(&record, &detail, second, sizeof(second), NULL) == size);
	FUZZ_ASSERT(memcmp(first, second, (size_t)size) == 0);
}

/* Into a buffer that may be too small, and for attrs that the record may not suit. */
static void encode_awkwardly(struct perfring_record record)
{
	static uint64_t buffer[8192];
	struct perfring_attr other = *record.attr;
	struct perfring_detail detail;

	perfring_record_detail(&record, &detail);
	FUZZ_ASSERT(perfring_record_encode(&record, NULL, buffer, record.size / 2, NULL) <=
		    record.size / 2);
	other.sample_type = ~other.sample_type | record.time;
	other.read_format ^= record.misc;
	other.sample_regs_user ^= record.misc;
	record.attr = record.misc % 16 ? &other : NULL;

	const int size = perfring_record_encode(&record, &detail, NULL, 0, NULL);

	FUZZ_ASSERT(perfring_record_encode(&record, &detail, buffer, sizeof(buffer), NULL) == size);
}

static void try_record(const struct perfring_layout *layout, const uint8_t *bytes, uint16_t size)
{
	/* Exactly as large as the record, so that the sanitizer sees an overrun. */
	struct perf_event_header *header = malloc(size);
	struct perfring_record record;
	struct perfring_values values;
	struct perfring_error error;

	FUZZ_ASSERT(header);
	memcpy(header, bytes, size);
	header->size = header->size < size ? header->size : size;
	const uint64_t time = header->size >= HEADER_SIZE ? pfr_peek_time(layout, header) : 0;

	FUZZ_ASSERT(perfring_record_decode(&record, layout, (const void *)((char *)header + 4),
					   NULL) < 0);
	if (perfring_record_decode(&record, layout, header, &error) == 0) {
		FUZZ_ASSERT(time == record.time);
		encode_twice(layout, record);
		encode_awkwardly(record);
	}
	if (perfring_values_decode(&values, layout->attr.read_format, (const void *)header, size,
				   &error) == 0)
		FUZZ_ASSERT(perfring_values_get(&values, values.count).value == 0);
	perfring_record_swap(header, &layout->attr, PERFRING_SWAP_TO_FOREIGN, &error);
	perfring_record_swap(header, &layout->attr, PERFRING_SWAP_TO_NATIVE, &error);
	free(header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const size_t attr_size = PFR_MIN(size, PERFRING_ATTR_RAW_SIZE);
	unsigned char raw[PERFRING_ATTR_RAW_SIZE];
	struct perfring_layout *layout;
	struct perfring_attr attr;

	if (perfring_attr_from_raw(&attr, data, attr_size, NULL) < 0)
		return 0;
	FUZZ_ASSERT(perfring_attr_to_raw(&attr, raw, attr_size, NULL) == 0);
	perfring_attr_to_raw(&attr, raw, PERF_ATTR_SIZE_VER0, NULL);
	if (perfring_layout_new(&layout, &attr, NULL, NULL) == 0 && size >= attr_size + HEADER_SIZE)
		try_record(layout, data + attr_size,
			   (uint16_t)PFR_MIN(size - attr_size, UINT16_MAX));
	perfring_layout_free(layout);
	return 0;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	static struct specimen specimen;
	uint64_t input[512], *record = input + PERFRING_ATTR_RAW_SIZE / 8;

	for (uint32_t seed = 0; seed < 4 * SPECIMEN_LAST_TYPE; seed++) {
		const uint32_t type =
			seed % 2 ? PERF_RECORD_SAMPLE : 1 + seed / 2 % SPECIMEN_LAST_TYPE;

		specimen_make(&specimen, type,
			      (seed * 0x9e3779b9U) >> (32 - SPECIMEN_SAMPLE_FIELDS), seed);
		perfring_attr_to_raw(&specimen.attr, input, PERFRING_ATTR_RAW_SIZE, NULL);

		const int size = perfring_record_encode(&specimen.record, &specimen.detail, record,
							2048, NULL);

		FUZZ_ASSERT(size > 0);
		add(input, PERFRING_ATTR_RAW_SIZE + (size_t)size);
	}
}
