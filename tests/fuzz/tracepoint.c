// SPDX-License-Identifier: MIT
/* A byte of options, a format, a NUL, then a sample's raw data. */
#include <string.h>

#include <perfring/tracepoint.h>

#include "fuzz/fuzz.h"
#include "tracepoint/texts.h"

static void read_fields(const struct perfring_tracepoint *tracepoint, struct perfring_bytes raw)
{
	const struct perfring_field *field, *again;
	char letters[PERFRING_STATE_TEXT_SIZE];
	struct perfring_bytes bytes;
	int64_t number;

	for (size_t i = 0; (field = perfring_tracepoint_field_at(tracepoint, i)); i++) {
		FUZZ_ASSERT(perfring_tracepoint_field(tracepoint, field->name, &again, NULL) == 0);
		if (perfring_field_number(field, raw, &number))
			perfring_tracepoint_state(tracepoint, number, letters);
		if (!perfring_field_bytes(field, raw, &bytes))
			continue;
		const size_t start = (size_t)((const char *)bytes.data - (const char *)raw.data);
		const size_t count = bytes.size / field->element_size;

		FUZZ_ASSERT(start <= raw.size && bytes.size <= raw.size - start);
		FUZZ_ASSERT(count == 0 || perfring_field_element(field, raw, count - 1, &number));
		FUZZ_ASSERT(!perfring_field_element(field, raw, count, &number));
	}
	perfring_tracepoint_hit(tracepoint, raw);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perfring_tracepoint *tracepoint;
	struct perfring_error error;

	if (size == 0)
		return 0;
	const char *text = (const char *)data + 1;
	const struct perfring_tracepoint_source source = { "fuzz", text, strnlen(text, size - 1),
							   data[0] & 1 ? 4 : 8, data[0] & 2 };

	if (perfring_tracepoint_new_from_source(&tracepoint, &source, &error) == 0)
		read_fields(tracepoint, (struct perfring_bytes){ text + source.length,
								 size - 1 - source.length });
	perfring_tracepoint_free(tracepoint);
	return 0;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	static const char *const formats[] = {
		EVERY_KIND_FORMAT,
		OLD_SWITCH_FORMAT,
		NEW_SWITCH_FORMAT,
		FORMAT("sched_waking",
		       FIELD("pid_t pid", 8, 4, 1) FIELD("__data_loc cpumask_t cpus", 12, 4, 0),
		       ""),
	};

	for (size_t i = 0; i < sizeof(formats) / sizeof(formats[0]); i++) {
		char seed[2048] = "";
		const int length = snprintf(seed, sizeof(seed), "%c%s", (int)('0' + i), formats[i]);

		add(seed, (size_t)length + 64);
	}
}
