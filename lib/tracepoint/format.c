// SPDX-License-Identifier: MIT
#include "tracepoint/format.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "tracepoint/tracefs.h"

#ifdef PFR_HAVE_TRACEEVENT
#include <event-parse.h>
#include <pthread.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
#define FIELD_LIMIT 1024

/*
 * libtraceevent trusts its input: it divides by zero in a print fmt, and leaks or crashes on broken
 * declarations. So it only sees lines that were checked and written anew here.
 */
struct screened {
	PFR_VECTOR(char) text;
	unsigned int lines, fields;
	bool past_common;
};

/* Accepts words and stars, then at most one [length]. A length that is an expression is dropped. */
static bool screen_declaration(char *declaration)
{
	char *at = declaration, *name = NULL;
	unsigned int words = 0;

	while (*(at += strspn(at, " "))) {
		const size_t length = strspn(at, WORD);

		if (length > 0 && (*at < '0' || *at > '9')) {
			name = at;
			at += length;
			words++;
		} else if (*at == '*' && words > 0) {
			name = NULL;
			at++;
		} else {
			break;
		}
	}
	if (!name || words < 2 || *at == '\0')
		return name && words >= 2;
	char *close = strchr(at, ']');

	if (*at != '[' || !close)
		return false;
	const char *rest = close + 1 + strspn(close + 1, " ");

	/* A dynamic array has its name last: "__data_loc char[] name". */
	if (*rest && *rest != '[')
		return close == at + 1 && (*rest < '0' || *rest > '9') && !rest[strspn(rest, WORD)];
	if (*rest || close - at > 6 || at + 1 + strspn(at + 1, "0123456789") != close)
		memcpy(at, "[]", 3);
	return true;
}

static void drop_attributes(char *declaration)
{
	char *start, *end;

	while ((start = strstr(declaration, "__attribute__((")) && (end = strstr(start, "))"))) {
		end += strspn(end, ")");
		memmove(start, end, strlen(end) + 1);
	}
}

/* Writes the line for libtraceevent to `clean`, or returns false. */
static bool screen_line(struct screened *screened, const char *line, char *clean, size_t capacity)
{
	char text[256], offset[6], size[6], sign[2] = "0";

	switch (screened->lines++) {
	case 0:
		/* The real name may be no C identifier. */
		return snprintf(clean, capacity, "name: tracepoint\n");
	case 1:
		return sscanf(line, "ID: %9[0-9]", text) == 1 &&
		       snprintf(clean, capacity, "ID: %lu\n", strtoul(text, NULL, 10));
	case 2:
		return strncmp(line, "format:", 7) == 0 && snprintf(clean, capacity, "format:\n");
	default:
		break;
	}
	if (line[strspn(line, " \t\r")] == '\0') {
		snprintf(clean, capacity, "%s", screened->past_common ? "" : "\n");
		screened->past_common = true;
		return screened->fields > 0;
	}
	if (sscanf(line, " field: %255[^;]; offset:%5[0-9]; size:%5[0-9]; signed:%1[01]", text,
		   offset, size, sign) < 3)
		return false;
	drop_attributes(text);
	/* Its tokenizer has special cases for these. */
	if (strstr(text, "_PR_FMT") || strstr(text, "__attribute__"))
		return false;
	return ++screened->fields <= FIELD_LIMIT && screen_declaration(text) &&
	       snprintf(clean, capacity, "\tfield:%s;\toffset:%lu;\tsize:%lu;\tsigned:%s;\n", text,
			strtoul(offset, NULL, 10), strtoul(size, NULL, 10), sign);
}

static bool append(struct screened *screened, const char *text)
{
	const size_t length = strlen(text);

	if (!PFR_VECTOR_RESERVE(&screened->text, screened->text.count + length + 1))
		return false;
	memcpy(screened->text.items + screened->text.count, text, length + 1);
	screened->text.count += length;
	return true;
}

static int screen(struct screened *screened, const char *text, struct perfring_error *error)
{
	char line[512], clean[512];

	while (*text && strncmp(text, "print fmt:", 10) != 0) {
		const size_t length = strcspn(text, "\n");

		snprintf(line, sizeof(line), "%.*s", (int)length, text);
		if (!screen_line(screened, line, clean, sizeof(clean)))
			return PFR_FAIL(error, EBADMSG, "line %u of its format is malformed",
					screened->lines);
		if (!append(screened, clean))
			return PFR_NO_MEMORY(error);
		text += length + (text[length] == '\n');
	}
	if (!screened->past_common || !*text)
		return PFR_FAIL(error, EBADMSG, "its format is cut short");
	return append(screened, "\nprint fmt: \"\"\n") ? 0 : PFR_NO_MEMORY(error);
}

static bool is_number_size(unsigned int size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static bool add_field(struct perfring_tracepoint *tracepoint, const struct tep_format_field *parsed,
		      bool is_common)
{
	const bool is_dynamic = (parsed->flags & TEP_FIELD_IS_DYNAMIC) && parsed->size == 4;
	const bool is_array = (parsed->flags & TEP_FIELD_IS_ARRAY) || is_dynamic;
	/* libtraceevent also takes u8 arrays, such as addresses, for strings. */
	const bool is_text = is_array && !strchr(parsed->type, '*') &&
			     strstr(parsed->type, "char") && !strstr(parsed->type, "signed");
	const unsigned int unit = is_array ? parsed->elementsize : (unsigned int)parsed->size;
	const struct perfring_field field = {
		.name = strdup(parsed->name),
		.type = strdup(parsed->type),
		.kind = is_text				    ? PERFRING_FIELD_STRING
			: is_array || !is_number_size(unit) ? PERFRING_FIELD_ARRAY
							    : PERFRING_FIELD_NUMBER,
		.offset = (uint32_t)parsed->offset,
		.size = (uint32_t)parsed->size,
		.element_size = is_number_size(unit) && !is_text ? unit : 1,
		.is_signed = parsed->flags & TEP_FIELD_IS_SIGNED,
		.is_pointer = parsed->flags & TEP_FIELD_IS_POINTER,
		.is_common = is_common,
		.is_dynamic = is_dynamic,
		.is_relative = is_dynamic && strncmp(parsed->type, "__rel_loc", 9) == 0,
		.is_swapped =
			tracepoint->source.big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__),
	};

	if (field.name && field.type && PFR_VECTOR_PUSH(&tracepoint->fields, field))
		return true;
	free((void *)field.name);
	free((void *)field.type);
	return false;
}

static bool add_fields(struct perfring_tracepoint *tracepoint, const struct tep_format_field *field,
		       bool are_common)
{
	while (field && add_field(tracepoint, field, are_common))
		field = field->next;
	return !field;
}

/* libtraceevent crashes if an allocation fails, so first see that far more than it needs is there.
 */
static bool has_room_to_parse(const struct screened *screened)
{
	void *volatile room = malloc(32768 + 16 * screened->text.count);
	const bool has_room = room != NULL;

	free(room);
	return has_room;
}

static int parse_screened(struct perfring_tracepoint *tracepoint, const struct screened *screened,
			  struct perfring_error *error)
{
	/* The parser keeps its position in globals. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct tep_handle *handle = has_room_to_parse(screened) ? tep_alloc() : NULL;
	struct tep_event *event = NULL;
	int ret = 0;

	if (!handle)
		return PFR_NO_MEMORY(error);
	tep_set_long_size(handle, (int)tracepoint->source.long_size);
	pthread_mutex_lock(&lock);
	const bool failed = tep_parse_format(handle, &event, screened->text.items,
					     screened->text.count, "system") != 0;

	pthread_mutex_unlock(&lock);

	if (failed || !event)
		ret = PFR_FAIL(error, EBADMSG, "libtraceevent cannot parse its fields");
	else if (!add_fields(tracepoint, event->format.common_fields, true) ||
		 !add_fields(tracepoint, event->format.fields, false))
		ret = PFR_NO_MEMORY(error);
	else if (tracepoint->fields.count != screened->fields)
		ret = PFR_FAIL(error, EBADMSG, "libtraceevent cannot parse one of its fields");
	else
		tracepoint->id = (uint64_t)event->id;
	tep_free(handle);
	return ret;
}

static int parse_fields(struct perfring_tracepoint *tracepoint, struct perfring_error *error)
{
	struct screened screened = { 0 };
	int ret = screen(&screened, tracepoint->source.text, error);

	if (ret == 0)
		ret = parse_screened(tracepoint, &screened, error);
	free(screened.text.items);
	return ret;
}
#else
static int parse_fields(struct perfring_tracepoint *tracepoint, struct perfring_error *error)
{
	(void)tracepoint;
	return PFR_NOT_BUILT(error, "reading fields", "traceevent");
}
#endif

static int parse(struct perfring_tracepoint *tracepoint,
		 const struct perfring_tracepoint_source *source, struct perfring_error *error)
{
	char name[128];

	tracepoint->source = *source;
	tracepoint->source.system = strdup(source->system);
	tracepoint->source.text = strndup(source->text, source->length);
	if (!tracepoint->source.system || !tracepoint->source.text)
		return PFR_NO_MEMORY(error);
	tracepoint->source.length = strlen(tracepoint->source.text);
	if (sscanf(tracepoint->source.text, "name: %127[!-~]", name) != 1)
		return PFR_FAIL(error, EBADMSG, "a tracepoint format does not start with its name");
	tracepoint->name = strdup(name);
	if (!tracepoint->name)
		return PFR_NO_MEMORY(error);

	const int ret = parse_fields(tracepoint, error);

	if (ret < 0)
		pfr_error_prefix(error, "tracepoint %s", name);
	else
		pfr_tracepoint_resolve(tracepoint);
	return ret;
}

int perfring_tracepoint_new_from_source(struct perfring_tracepoint **tracepoint,
					const struct perfring_tracepoint_source *source,
					struct perfring_error *error)
{
	*tracepoint = NULL;
	if (source->length > PFR_FORMAT_LIMIT)
		return PFR_FAIL(error, EFBIG, "a tracepoint format is over the limit of %u KiB",
				PFR_FORMAT_LIMIT >> 10);
	if (source->long_size != 4 && source->long_size != 8)
		return PFR_FAIL(error, EBADMSG, "a long has 4 or 8 bytes, not %u",
				source->long_size);

	struct perfring_tracepoint *made = calloc(1, sizeof(*made));
	const int ret = made ? parse(made, source, error) : PFR_NO_MEMORY(error);

	if (ret < 0)
		perfring_tracepoint_free(made);
	else
		*tracepoint = made;
	return ret;
}

void perfring_tracepoint_free(struct perfring_tracepoint *tracepoint)
{
	if (!tracepoint)
		return;
	PFR_FOR_EACH(field, &tracepoint->fields) {
		free((void *)field->name);
		free((void *)field->type);
	}
	free(tracepoint->fields.items);
	free((void *)tracepoint->source.system);
	free((void *)tracepoint->source.text);
	free(tracepoint->name);
	free(tracepoint);
}

uint64_t perfring_tracepoint_id(const struct perfring_tracepoint *tracepoint)
{
	return tracepoint->id;
}

const char *perfring_tracepoint_name(const struct perfring_tracepoint *tracepoint)
{
	return tracepoint->name;
}

const struct perfring_tracepoint_source *
perfring_tracepoint_format(const struct perfring_tracepoint *tracepoint)
{
	return &tracepoint->source;
}
