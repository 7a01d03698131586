// SPDX-License-Identifier: MIT
/* Named values, as JSON or as name=value. */
#include "report/printer.h"

#include <stdlib.h>

#include "base/error.h"
#include "report/digits.h"
#include "report/text.h"

/* A longer name or string takes the slow way. */
#define SHORT_STRING 16
/* A separator, a quoted name, a colon, and in quotes a number or a short string. */
#define VALUE_ROOM (SHORT_STRING + PFR_NUMBER_ROOM + 8)

struct perfring_printer {
	struct pfr_sink *sink;
	size_t depth; /* how many objects and arrays are open */
	bool is_json;
	bool needs_separator;
	bool is_safe_byte[256]; /* needs no escaping in any syntax */
};

int pfr_printer_new(struct perfring_printer **printer, perfring_sink_fn *write, void *context,
		    enum perfring_syntax syntax, struct perfring_error *error)
{
	*printer = NULL;
	if (syntax != PERFRING_SYNTAX_JSON && syntax != PERFRING_SYNTAX_PLAIN)
		return PFR_FAIL(error, EINVAL, "there is no syntax %d", (int)syntax);

	struct perfring_printer *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->sink = pfr_sink_new(write, context);
	if (!made->sink) {
		free(made);
		return PFR_NO_MEMORY(error);
	}
	made->is_json = syntax == PERFRING_SYNTAX_JSON;
	made->needs_separator = !made->is_json;
	for (size_t byte = ' '; byte <= '~'; byte++)
		made->is_safe_byte[byte] = byte != '"' && byte != '\\';
	*printer = made;
	return 0;
}

int perfring_printer_new(struct perfring_printer **printer, FILE *file, enum perfring_syntax syntax,
			 struct perfring_error *error)
{
	return pfr_printer_new(printer, pfr_write_to_file, file, syntax, error);
}

void perfring_printer_free(struct perfring_printer *printer)
{
	if (!printer)
		return;
	free(printer->sink);
	free(printer);
}

int perfring_printer_flush(struct perfring_printer *printer, struct perfring_error *error)
{
	return pfr_sink_flush(printer->sink, error);
}

static void put_escaped(struct perfring_printer *printer, const char *text, size_t size)
{
	pfr_text_put(printer->sink, text, size,
		     printer->is_json ? PFR_TEXT_JSON : PFR_TEXT_TERMINAL);
}

static PFR_NOINLINE char *put_any_string(struct perfring_printer *printer, char *out,
					 const char *text)
{
	printer->sink->next = out;
	put_escaped(printer, text, strlen(text));
	return pfr_sink_room(printer->sink, VALUE_ROOM);
}

/* Most strings are short and need no escaping, so they are copied as they are measured. */
static PFR_ALWAYS_INLINE char *put_string(struct perfring_printer *printer, char *out,
					  const char *text)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < SHORT_STRING; i++) {
		const unsigned char byte = (unsigned char)text[i];

		if (!printer->is_safe_byte[byte])
			return byte == '\0' ? out + i : put_any_string(printer, out + i, text + i);
		out[i] = (char)byte;
	}
	return put_any_string(printer, out + SHORT_STRING, text + SHORT_STRING);
}

/* Writes the separator and the name, and returns room for a number after them. */
static PFR_ALWAYS_INLINE char *begin_value(struct perfring_printer *printer, const char *name)
{
	const bool is_json = printer->is_json;
	char *out = pfr_sink_room(printer->sink, VALUE_ROOM);

	if (printer->needs_separator && (printer->depth > 0 || name))
		*out++ = is_json || !name ? ',' : ' ';
	printer->needs_separator = true;
	if (!name)
		return out;
	if (is_json)
		*out++ = '"';
	out = put_string(printer, out, name);
	if (is_json)
		*out++ = '"';
	*out++ = is_json ? ':' : '=';
	return out;
}

void perfring_printer_open(struct perfring_printer *printer, const char *name, char bracket)
{
	char *out = begin_value(printer, name);

	*out = bracket;
	printer->sink->next = out + 1;
	printer->needs_separator = false;
	printer->depth++;
}

void perfring_printer_close(struct perfring_printer *printer, char bracket)
{
	pfr_sink_put_char(printer->sink, bracket);
	printer->needs_separator = true;
	printer->depth--;
}

static PFR_ALWAYS_INLINE void begin_string(struct perfring_printer *printer, const char *name)
{
	char *out = begin_value(printer, name);

	*out = '"';
	printer->sink->next = out + 1;
}

void perfring_printer_sized_string(struct perfring_printer *printer, const char *name,
				   const char *text, size_t size)
{
	begin_string(printer, name);
	put_escaped(printer, text, size);
	pfr_sink_put_char(printer->sink, '"');
}

void perfring_printer_string(struct perfring_printer *printer, const char *name, const char *text)
{
	char *out = begin_value(printer, name);

	*out = '"';
	out = put_string(printer, out + 1, text);
	*out = '"';
	printer->sink->next = out + 1;
}

void perfring_printer_unsigned(struct perfring_printer *printer, const char *name, uint64_t number)
{
	char *out = begin_value(printer, name);

	printer->sink->next = pfr_put_decimal(out, number);
}

void perfring_printer_signed(struct perfring_printer *printer, const char *name, int64_t number)
{
	char *out = begin_value(printer, name);
	uint64_t magnitude = (uint64_t)number;

	if (number < 0) {
		*out++ = '-';
		magnitude = -magnitude;
	}
	printer->sink->next = pfr_put_decimal(out, magnitude);
}

void perfring_printer_decimal(struct perfring_printer *printer, const char *name, uint64_t number,
			      unsigned int places)
{
	char *out = begin_value(printer, name);

	printer->sink->next = pfr_put_fixed_point(out, number, PFR_MIN(places, PFR_MOST_PLACES));
}

static PFR_ALWAYS_INLINE char *put_address(char *out, uint64_t address, bool is_quoted)
{
	if (!is_quoted)
		return pfr_put_hex(out, address);
	*out = '"';
	out = pfr_put_hex(out + 1, address);
	*out = '"';
	return out + 1;
}

void perfring_printer_address(struct perfring_printer *printer, const char *name, uint64_t address)
{
	char *out = begin_value(printer, name);

	printer->sink->next = put_address(out, address, printer->is_json);
}

void perfring_printer_addresses(struct perfring_printer *printer, const char *name,
				const uint64_t *addresses, size_t count)
{
	const size_t most_at_once = PFR_SINK_SIZE / 16 / PFR_NUMBER_ROOM;
	const bool is_json = printer->is_json;

	perfring_printer_open(printer, name, '[');
	for (size_t done = 0; done < count;) {
		const size_t stop = done + PFR_MIN(count - done, most_at_once);
		char *out = pfr_sink_room(printer->sink, most_at_once * PFR_NUMBER_ROOM);

		for (; done < stop; done++) {
			out = put_address(out, addresses[done], is_json);
			*out++ = ',';
		}
		/* No comma follows the last. */
		printer->sink->next = done == count ? out - 1 : out;
	}
	perfring_printer_close(printer, ']');
}

void perfring_printer_hex(struct perfring_printer *printer, const char *name, const void *bytes,
			  size_t size)
{
	static const char digits[] = "0123456789abcdef";
	struct pfr_sink *sink = printer->sink;
	const unsigned char *byte = bytes;

	begin_string(printer, name);
	for (size_t i = 0; i < size; i++) {
		const unsigned int value = byte[i];
		char *out = pfr_sink_room(sink, 2);

		out[0] = digits[value >> 4];
		out[1] = digits[value & 15];
		sink->next = out + 2;
	}
	pfr_sink_put_char(sink, '"');
}

void perfring_printer_bool(struct perfring_printer *printer, const char *name, bool value)
{
	char *out = begin_value(printer, name);

	printer->sink->next = stpcpy(out, value ? "true" : "false");
}

void perfring_printer_raw(struct perfring_printer *printer, const char *bytes, size_t size)
{
	pfr_sink_put(printer->sink, bytes, size);
}
