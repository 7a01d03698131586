// SPDX-License-Identifier: MIT
#include "report/pprof_output.h"

#include "base/error.h"
#include "report/gzip.h"
#include "report/text.h"

#define LONGEST_VARINT 10U
/* What one step adds to a field at most: a tag and a number. */
#define ROOM (2 * LONGEST_VARINT)

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_SIZED = 2,
};

struct lasting {
	const char *suffix;
	uint32_t index;
};

struct pfr_pprof_output {
	struct pfr_sink *gzip;
	PFR_VECTOR(uint8_t) field; /* the profile's field that is being made */
	size_t depth;		   /* how many messages have begun and not ended */
	struct pfr_set strings;
	struct pfr_table lasting; /* by the address of the text */
	PFR_VECTOR(char) text;
	bool lacks_memory;
};

static uint8_t *put_varint(uint8_t *out, uint64_t number)
{
	for (; number > 0x7f; number >>= 7)
		*out++ = (uint8_t)(number | 0x80);
	*out++ = (uint8_t)number;
	return out;
}

static uint64_t tag(unsigned int field, enum wire_type type)
{
	return field << 3 | type;
}

static PFR_NOINLINE bool grow_field(struct pfr_pprof_output *output)
{
	if (PFR_VECTOR_RESERVE(&output->field, output->field.count + ROOM))
		return true;
	output->lacks_memory = true;
	return false;
}

static bool make_room(struct pfr_pprof_output *output)
{
	return output->field.capacity - output->field.count >= ROOM || grow_field(output);
}

/* Needs the room. */
static void append_varint(struct pfr_pprof_output *output, uint64_t number)
{
	uint8_t *const start = output->field.items;

	output->field.count = (size_t)(put_varint(start + output->field.count, number) - start);
}

void pfr_pprof_packed(struct pfr_pprof_output *output, uint64_t number)
{
	if (make_room(output))
		append_varint(output, number);
}

static void send_if_whole(struct pfr_pprof_output *output)
{
	if (output->depth > 0 || output->lacks_memory)
		return;
	pfr_sink_put(output->gzip, output->field.items, output->field.count);
	output->field.count = 0;
}

void pfr_pprof_number(struct pfr_pprof_output *output, unsigned int field, uint64_t number)
{
	if (number == 0 || !make_room(output))
		return;
	append_varint(output, tag(field, WIRE_VARINT));
	append_varint(output, number);
	send_if_whole(output);
}

size_t pfr_pprof_begin(struct pfr_pprof_output *output, unsigned int field)
{
	output->depth++;
	if (!make_room(output))
		return 0;
	append_varint(output, tag(field, WIRE_SIZED));
	/* One byte for the size, which is enough for most messages. */
	append_varint(output, 0);
	return output->field.count;
}

void pfr_pprof_end(struct pfr_pprof_output *output, size_t begun)
{
	output->depth--;
	if (output->lacks_memory || !make_room(output))
		return;

	uint8_t *const content = output->field.items + begun;
	const size_t size = output->field.count - begun;
	uint8_t varint[LONGEST_VARINT];
	const size_t more = (size_t)(put_varint(varint, size) - varint) - 1;

	if (more > 0)
		memmove(content + more, content, size);
	put_varint(content - 1, size);
	output->field.count += more;
	send_if_whole(output);
}

/* It goes straight to the sink, ahead of any field that is being made. */
static void send_string(struct pfr_pprof_output *output, const struct pfr_member *string)
{
	uint8_t head[2 * LONGEST_VARINT];
	uint8_t *end = put_varint(head, tag(PFR_PPROF_STRING, WIRE_SIZED));

	end = put_varint(end, string->size);
	pfr_sink_put(output->gzip, head, (size_t)(end - head));
	pfr_sink_put(output->gzip, string->key, string->size);
}

uint32_t pfr_pprof_string(struct pfr_pprof_output *output, const char *text, const char *suffix)
{
	const size_t size = strlen(text), known = output->strings.members.count;
	const struct pfr_member *string = NULL;

	if (PFR_VECTOR_RESERVE(&output->text, PFR_TEXT_ROOM(size) + strlen(suffix) + 1)) {
		char *const start = output->text.items;
		char *end = pfr_text_escape(start, text, size, PFR_TEXT_TERMINAL);

		end = stpcpy(end, suffix);
		string = pfr_set_add(&output->strings, start, (size_t)(end - start), 0);
	}
	if (!string) {
		output->lacks_memory = true;
		return 0;
	}
	if (string->index == known)
		send_string(output, string);
	return string->index;
}

uint32_t pfr_pprof_lasting_string(struct pfr_pprof_output *output, const char *text,
				  const char *suffix)
{
	struct lasting *known = pfr_table_insert(&output->lasting, (uintptr_t)text, sizeof(*known));

	if (!known) {
		output->lacks_memory = true;
		return 0;
	}
	if (known->suffix != suffix)
		*known = (struct lasting){ suffix, pfr_pprof_string(output, text, suffix) };
	return known->index;
}

const char *pfr_pprof_string_at(const struct pfr_pprof_output *output, uint32_t index)
{
	return output->strings.members.items[index]->key;
}

struct pfr_pprof_output *pfr_pprof_output_new(struct pfr_sink *sink)
{
	struct pfr_pprof_output *output = calloc(1, sizeof(*output));

	if (!output)
		return NULL;
	output->gzip = pfr_gzip_new(sink);
	if (!output->gzip)
		goto fail;
	/* String 0 must be the empty one. */
	pfr_pprof_string(output, "", "");
	if (output->lacks_memory)
		goto fail;
	return output;

fail:
	pfr_pprof_output_free(output);
	return NULL;
}

int pfr_pprof_output_finish(struct pfr_pprof_output *output, struct perfring_error *error)
{
	if (output->lacks_memory)
		return PFR_NO_MEMORY(error);
	pfr_gzip_finish(output->gzip);
	return 0;
}

void pfr_pprof_output_free(struct pfr_pprof_output *output)
{
	if (!output)
		return;
	pfr_gzip_free(output->gzip);
	PFR_VECTOR_FREE(&output->field);
	PFR_VECTOR_FREE(&output->text);
	pfr_set_free(&output->strings);
	pfr_table_free(&output->lasting);
	free(output);
}
