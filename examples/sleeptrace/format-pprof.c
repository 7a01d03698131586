// SPDX-License-Identifier: MIT
/* pprof's profile.proto, compressed with gzip. The numbers below are its field numbers. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "formats.h"

#ifdef HAVE_ZLIB
#include <zlib.h>

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3
};
enum {
	MAPPING_ID = 1,
	MAPPING_HAS_FUNCTIONS = 7
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4
};

/* A message in the making. */
struct message {
	unsigned char *bytes;
	size_t size;
	bool has_failed;
};

struct encoder {
	gzFile out;
	struct tally strings, steps;
	bool has_failed;
};

static void put_bytes(struct message *message, const void *bytes, size_t size)
{
	unsigned char *larger = realloc(message->bytes, message->size + size + 1);

	message->has_failed |= !larger;
	if (!larger)
		return;
	message->bytes = larger;
	if (size > 0)
		memcpy(larger + message->size, bytes, size);
	message->size += size;
}

static void put_varint(struct message *message, uint64_t number)
{
	unsigned char bytes[10];
	size_t size = 0;

	do
		bytes[size++] = (unsigned char)((number & 0x7f) | (number > 0x7f ? 0x80 : 0));
	while (number >>= 7);
	put_bytes(message, bytes, size);
}

static void put_number(struct message *message, unsigned int field, uint64_t number)
{
	put_varint(message, field << 3);
	put_varint(message, number);
}

/* Frees the inner message. */
static void put_message(struct message *message, unsigned int field, struct message inner)
{
	put_varint(message, field << 3 | 2);
	put_varint(message, inner.size);
	put_bytes(message, inner.bytes, inner.size);
	message->has_failed |= inner.has_failed;
	free(inner.bytes);
}

/* A profile's fields can come in any order, so each goes out as soon as it is made. */
static void flush(struct encoder *encoder, struct message fields)
{
	encoder->has_failed |= fields.has_failed;
	gzwrite(encoder->out, fields.bytes, (unsigned int)fields.size);
	free(fields.bytes);
}

static void emit(struct encoder *encoder, unsigned int field, struct message inner)
{
	struct message outer = { 0 };

	put_message(&outer, field, inner);
	flush(encoder, outer);
}

static uint64_t string_number(struct encoder *encoder, const char *text, const char *suffix)
{
	const size_t known = encoder->strings.count;
	struct message string = { malloc(TEXT_ROOM(strlen(text)) + 1) };

	if (string.bytes)
		string.size = (size_t)(text_escape((char *)string.bytes, text, strlen(text),
						   TEXT_TERMINAL) -
				       (char *)string.bytes);
	put_bytes(&string, suffix, strlen(suffix));

	const struct tally_entry *entry =
		string.bytes ? tally_get(&encoder->strings, string.bytes, string.size) : NULL;

	encoder->has_failed |= !entry;
	if (encoder->strings.count > known)
		emit(encoder, PROFILE_STRING, string);
	else
		free(string.bytes);
	return entry ? entry->index : 0;
}

/* A value's type and a label are both a pair of strings. */
static struct message pair(struct encoder *encoder, const char *first, const char *second)
{
	struct message message = { 0 };

	put_number(&message, 1, string_number(encoder, first, ""));
	put_number(&message, 2, string_number(encoder, second, ""));
	return message;
}

/* Each step is one function, with one location of the same number. */
static uint64_t step_number(struct encoder *encoder, const struct step *step)
{
	struct tally_entry *entry = tally_get(&encoder->steps, step, sizeof(*step));
	struct message function = { 0 }, location = { 0 }, line = { 0 };

	encoder->has_failed |= !entry;
	if (!entry || entry->sum)
		return entry ? entry->sum : 0;
	entry->sum = entry->index + 1;
	put_number(&function, FUNCTION_ID, entry->sum);
	put_number(&function, FUNCTION_NAME,
		   string_number(encoder, step->name, step->in_kernel ? "_[k]" : ""));
	put_number(&function, FUNCTION_FILE, string_number(encoder, step->file, ""));
	emit(encoder, PROFILE_FUNCTION, function);
	put_number(&line, LINE_FUNCTION, entry->sum);
	put_number(&location, LOCATION_ID, entry->sum);
	put_number(&location, LOCATION_MAPPING, 1);
	put_message(&location, LOCATION_LINE, line);
	emit(encoder, PROFILE_LOCATION, location);
	return entry->sum;
}

static void emit_sample(struct encoder *encoder, const struct waker *waker)
{
	const struct site *site = waker->site;
	struct message sample = { 0 };

	for (size_t i = site->path->depth; i > 0; i--)
		put_number(&sample, SAMPLE_LOCATION,
			   step_number(encoder, &site->path->steps[i - 1]));
	put_number(&sample, SAMPLE_VALUE, waker->count);
	put_number(&sample, SAMPLE_VALUE, waker->total);
	put_message(&sample, SAMPLE_LABEL, pair(encoder, "thread", site->thread));
	put_message(&sample, SAMPLE_LABEL, pair(encoder, "state", state_name(site->state)));
	put_message(&sample, SAMPLE_LABEL, pair(encoder, "waker", waker->name));
	emit(encoder, PROFILE_SAMPLE, sample);
}

static void emit_header(struct encoder *encoder, const struct profile *profile)
{
	const uint64_t duration = profile->window.end - profile->window.start;
	struct message fields = { 0 }, mapping = { 0 };
	struct caveats caveats;

	string_number(encoder, "", "");
	put_message(&fields, PROFILE_SAMPLE_TYPE, pair(encoder, "sleeps", "count"));
	put_message(&fields, PROFILE_SAMPLE_TYPE, pair(encoder, "off_cpu", "nanoseconds"));
	put_number(&fields, PROFILE_DEFAULT_TYPE, string_number(encoder, "off_cpu", ""));
	put_number(&fields, PROFILE_DURATION, duration);
	if (!profile->options->input)
		put_number(&fields, PROFILE_TIME, (uint64_t)time(NULL) * 1000000000 - duration);
	caveats_find(&caveats, profile);
	for (size_t i = 0; i < caveats.count; i++)
		put_number(&fields, PROFILE_COMMENT, string_number(encoder, caveats.lines[i], ""));
	/* Tells readers that the names are final. */
	put_number(&mapping, MAPPING_ID, 1);
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_message(&fields, PROFILE_MAPPING, mapping);
	flush(encoder, fields);
}

int write_pprof(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct encoder encoder = { gzdopen(dup(fileno(report->out)), "w1") };

	if (!encoder.out)
		return out_of_memory(report->error);
	emit_header(&encoder, profile);
	for (size_t i = 0; i < profile->waker_index.count; i++)
		emit_sample(&encoder, profile->wakers[i]);
	tally_free(&encoder.strings);
	tally_free(&encoder.steps);
	if (gzclose(encoder.out) != Z_OK)
		return fail(report->error, errno, "cannot write the report");
	return encoder.has_failed ? out_of_memory(report->error) : 0;
}

#else

int write_pprof(const struct report *report)
{
	return fail(report->error, EOPNOTSUPP, "pprof needs sleeptrace built with -Dzlib=enabled");
}

#endif
