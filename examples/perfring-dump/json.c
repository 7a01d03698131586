// SPDX-License-Identifier: MIT
/* One JSON object for each record. */
#include "fields.h"
#include "output.h"

struct json {
	struct perfring_printer *out;
};

static int start(void *state, struct dump *dump)
{
	struct json *json = state;

	return perfring_printer_new(&json->out, stdout, PERFRING_SYNTAX_JSON, &dump->error);
}

static int take(void *state, struct dump *dump, const struct perfring_record *record)
{
	const struct json *json = state;
	char buffer[TYPE_NAME_SIZE];

	perfring_printer_open(json->out, NULL, '{');
	perfring_printer_string(json->out, "type", type_name(dump, record->type, buffer));
	print_fields(json->out, PERFRING_SYNTAX_JSON, dump->stream, record);
	perfring_printer_close(json->out, '}');
	perfring_printer_raw(json->out, "\n", 1);
	return 0;
}

static int flush(void *state, struct dump *dump)
{
	const struct json *json = state;

	return perfring_printer_flush(json->out, &dump->error);
}

static void free_state(void *state)
{
	const struct json *json = state;

	perfring_printer_free(json->out);
}

const struct output json_output = {
	.state_size = sizeof(struct json),
	.start = start,
	.take = take,
	.flush = flush,
	.finish = flush,
	.free = free_state,
};
