// SPDX-License-Identifier: MIT
#include "tracepoint/format.h"

#include <string.h>

#include "base/error.h"

#ifdef PFR_HAVE_TRACEEVENT
#include <event-parse.h>
#include <pthread.h>

#include "tracepoint/sanitize.h"

static bool is_number_size(unsigned int size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* libtraceevent also takes arrays of u8, such as addresses, for strings. */
static bool is_type_of_text(const char *type)
{
	return strstr(type, "char") && !strstr(type, "signed") && !strchr(type, '*');
}

/* All of a field but its strings and where it stands. */
static struct perfring_field describe_field(const struct tep_format_field *parsed)
{
	const bool is_dynamic = (parsed->flags & TEP_FIELD_IS_DYNAMIC) && parsed->size == 4;
	const bool is_array = (parsed->flags & TEP_FIELD_IS_ARRAY) || is_dynamic;
	const unsigned int element_size =
		is_array ? parsed->elementsize : (unsigned int)parsed->size;
	struct perfring_field field = {
		.kind = PERFRING_FIELD_ARRAY,
		.offset = (uint32_t)parsed->offset,
		.size = (uint32_t)parsed->size,
		.element_size = 1,
		.is_signed = parsed->flags & TEP_FIELD_IS_SIGNED,
		.is_pointer = parsed->flags & TEP_FIELD_IS_POINTER,
		.is_dynamic = is_dynamic,
		.is_relative =
			is_dynamic && strncmp(parsed->type, "__rel_loc", strlen("__rel_loc")) == 0,
	};

	if (is_array && is_type_of_text(parsed->type)) {
		field.kind = PERFRING_FIELD_STRING;
	} else if (is_number_size(element_size)) {
		field.kind = is_array ? PERFRING_FIELD_ARRAY : PERFRING_FIELD_NUMBER;
		field.element_size = element_size;
	}
	return field;
}

/* False if memory ran out. */
static bool add_fields(struct pfr_format *format, const struct tep_format_field *parsed,
		       bool are_common, bool are_swapped)
{
	for (; parsed; parsed = parsed->next) {
		if (!PFR_VECTOR_PUSH(&format->fields, describe_field(parsed)))
			return false;

		struct perfring_field *field = &format->fields.items[format->fields.count - 1];

		field->is_common = are_common;
		field->is_swapped = are_swapped;
		field->name = strdup(parsed->name);
		field->type = strdup(parsed->type);
		if (!field->name || !field->type)
			return false;
	}
	return true;
}

static int copy_event(struct pfr_format *format, const struct tep_event *event, size_t fields,
		      bool is_big_endian, struct perfring_error *error)
{
	const bool is_swapped = is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	if (!add_fields(format, event->format.common_fields, true, is_swapped) ||
	    !add_fields(format, event->format.fields, false, is_swapped))
		return PFR_NO_MEMORY(error);
	if (format->fields.count != fields)
		return PFR_FAIL(error, EBADMSG, "libtraceevent cannot parse one of its fields");
	format->id = (uint64_t)event->id;
	return 0;
}

/* libtraceevent crashes if an allocation fails, so this looks for far more than it needs. */
static bool has_room_to_parse(const struct pfr_sanitized *sanitized)
{
	void *volatile room = malloc(32768 + 16 * sanitized->text.count);
	const bool has_room = room != NULL;

	free(room);
	return has_room;
}

static int parse_sanitized(struct pfr_format *format, const struct pfr_sanitized *sanitized,
			   const struct perfring_tracepoint_source *source,
			   struct perfring_error *error)
{
	/* The parser keeps its position in globals. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct tep_handle *handle = has_room_to_parse(sanitized) ? tep_alloc() : NULL;
	struct tep_event *event = NULL;
	int ret;

	if (!handle)
		return PFR_NO_MEMORY(error);
	tep_set_long_size(handle, (int)source->long_size);

	pthread_mutex_lock(&lock);
	const bool is_parsed = tep_parse_format(handle, &event, sanitized->text.items,
						sanitized->text.count, "system") == 0;
	pthread_mutex_unlock(&lock);

	if (is_parsed && event)
		ret = copy_event(format, event, sanitized->fields, source->big_endian, error);
	else
		ret = PFR_FAIL(error, EBADMSG, "libtraceevent cannot parse its fields");
	tep_free(handle);
	return ret;
}

int pfr_format_parse(struct pfr_format *format, const struct perfring_tracepoint_source *source,
		     struct perfring_error *error)
{
	struct pfr_sanitized sanitized = { 0 };
	int ret = pfr_format_sanitize(&sanitized, source->text, error);

	if (ret == 0)
		ret = parse_sanitized(format, &sanitized, source, error);
	free(sanitized.text.items);
	return ret;
}
#else
int pfr_format_parse(struct pfr_format *format, const struct perfring_tracepoint_source *source,
		     struct perfring_error *error)
{
	(void)format, (void)source;
	return PFR_NOT_BUILT(error, "reading fields", "traceevent");
}
#endif

void pfr_format_free(struct pfr_format *format)
{
	PFR_FOR_EACH(field, &format->fields) {
		free((void *)field->name);
		free((void *)field->type);
	}
	PFR_VECTOR_FREE(&format->fields);
}
