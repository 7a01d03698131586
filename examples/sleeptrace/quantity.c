// SPDX-License-Identifier: MIT
#include "quantity.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"

#define LONGEST_TEXT 127
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)

/* A list of units ends with one that has no names. */
struct unit {
	const char *names; /* in lower case, with a space before and after each */
	uint64_t factor;
};

static const struct unit time_units[] = {
	{ " ns nsec nsecs nano nanos nanosec nanosecs nanosecond nanoseconds ", 1 },
	{ " us usec usecs micro micros microsec microsecs microsecond microseconds ",
	  MICROSECOND_NS },
	{ " ms msec msecs milli millis millisec millisecs millisecond milliseconds ",
	  MILLISECOND_NS },
	{ " s sec secs second seconds ", SECOND_NS },
	{ " m min mins minute minutes ", MINUTE_NS },
	{ " h hr hrs hour hours ", HOUR_NS },
	{ " d day days ", 24 * HOUR_NS },
	{ 0 },
};

static const struct unit size_units[] = {
	{ " b byte bytes ", 1 },
	{ " k ki kb kib kbyte kbytes kilobyte kilobytes kibibyte kibibytes ", 1U << 10 },
	{ " m mi mb mib mbyte mbytes megabyte megabytes mebibyte mebibytes ", 1U << 20 },
	{ " g gi gb gib ", 1U << 30 },
	{ 0 },
};

static const struct unit count_units[] = {
	{ " hz ", 1 },
	{ " k khz thousand ", 1000 },
	{ " m mhz million ", 1000000 },
	{ 0 },
};

/* Keyboards and web pages have several ways to write "micro" and a space. */
static const struct {
	const char *spelling;
	char plain;
} lookalikes[] = {
	{ "\u00b5", 'u' }, { "\u03bc", 'u' }, { "\u039c", 'u' },
	{ "\u00a0", ' ' }, { "\u2009", ' ' }, { "\u202f", ' ' },
};

/* Returns the character at `*text` in lower-case ASCII, where it has that form, and passes it. */
static char take_plain(const char **text)
{
	for (size_t i = 0; i < sizeof(lookalikes) / sizeof(*lookalikes); i++) {
		const size_t length = strlen(lookalikes[i].spelling);

		if (strncmp(*text, lookalikes[i].spelling, length) == 0) {
			*text += length;
			return lookalikes[i].plain;
		}
	}

	const unsigned char byte = (unsigned char)*(*text)++;

	return (char)(isspace(byte) ? ' ' : tolower(byte));
}

/* Copies `text` in plain form, with no space at either end. */
static int make_plain(char plain[LONGEST_TEXT + 1], const char *text, struct perfring_error *error)
{
	size_t length = 0;

	while (*text && length < LONGEST_TEXT) {
		const char next = take_plain(&text);

		if (next != ' ' || length > 0)
			plain[length++] = next;
	}
	while (length > 0 && plain[length - 1] == ' ')
		length--;
	plain[length] = '\0';
	return *text ? fail(error, 0, "it is too long") : 0;
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

/* Returns the factor of the unit whose name is the first `length` bytes of `name`, or 0. */
static uint64_t find_unit(const struct unit *units, const char *name, size_t length)
{
	char padded[LONGEST_TEXT + 3];

	snprintf(padded, sizeof(padded), " %.*s ", (int)length, name);
	for (; units->names; units++)
		if (strstr(units->names, padded))
			return units->factor;
	return 0;
}

/* Whether `text` starts with one of `marks` and exactly three digits, as in ",000". */
static bool is_group_of_thousands(const char *text, const char *marks)
{
	return *text && strchr(marks, *text) && strspn(text + 1, DIGITS) == 3;
}

static bool is_comma_in_number(const char *text)
{
	return text[0] == ',' && isdigit((unsigned char)text[1]);
}

/*
 * Reads the number at `*text`, and passes it. One of `marks` before three digits groups thousands.
 * Any other comma between digits is a decimal point.
 */
static int take_number(const char **text, const char *marks, double *number,
		       struct perfring_error *error)
{
	const char *next = *text + (**text == '+');
	char digits[LONGEST_TEXT + 1], *end;
	size_t length = 0;

	if (*next == '-')
		return fail(error, 0, "it cannot be negative");
	while (isdigit((unsigned char)*next)) {
		digits[length++] = *next++;
		if (digits[0] != '0' && is_group_of_thousands(next, marks))
			next++;
	}
	if (length > 0 && digits[0] != '0' && is_group_of_thousands(next, ","))
		return fail(
			error, 0,
			"the comma could mark thousands or decimals; leave it out, or use a point");

	/* The fraction and the exponent are left to strtod. */
	snprintf(digits + length, sizeof(digits) - length, "%s", next);
	if (is_comma_in_number(next))
		digits[length] = '.';
	*number = strtod(digits, &end);
	if (end == digits || (length == 0 && digits[0] != '.'))
		return *next ? fail(error, 0, "a number is needed at \"%s\"", next)
			     : fail(error, 0, "a number is needed");
	*text = skip_spaces(next + (end - (digits + length)));
	return 0;
}

static uint64_t nearest_integer(double number)
{
	return number < 0x1p63 ? (uint64_t)(number + 0.5) : UINT64_MAX;
}

static int read_clock_time(const char *text, double *total, struct perfring_error *error)
{
	unsigned int hours, minutes;
	double seconds;
	int length = 0;

	if (text[strspn(text, DIGITS ":.")] != '\0' ||
	    sscanf(text, "%9u:%2u:%lf%n", &hours, &minutes, &seconds, &length) != 3 ||
	    text[length] != '\0')
		return fail(error, 0,
			    "it could be minutes and seconds, or hours and minutes; write such as "
			    "1m30s, 1h30m or 0:01:30");
	*total = (hours * 3600.0 + minutes * 60.0 + seconds) * (double)SECOND_NS;
	return 0;
}

/* Passes what stands between two terms, as in "1 hour, 5 minutes and 30 seconds". */
static const char *skip_conjunction(const char *text)
{
	text += strspn(text, " ,");
	return strncmp(text, "and ", 4) == 0 ? skip_spaces(text + 4) : text;
}

static int read_terms(const char *text, uint64_t bare_unit, double *total,
		      struct perfring_error *error)
{
	bool is_first = true;

	do {
		double number = 0;
		const int ret = take_number(&text, "_' ", &number, error);

		if (ret < 0)
			return ret;

		const size_t length = strspn(text, LETTERS);
		const bool is_bare = *text == '\0';
		const uint64_t unit = is_bare ? bare_unit : find_unit(time_units, text, length);

		if (is_bare && !is_first)
			return fail(error, 0, "the last number needs a unit too");
		if (is_bare && !unit && number != 0)
			return fail(error, 0, "it needs a unit, such as %gus or %gms", number,
				    number);
		if (!is_bare && !unit)
			return fail(error, 0,
				    "\"%s\" is no unit of time; use ns, us, ms, s, m, h or d",
				    text);
		*total += number * (double)unit;
		text = skip_conjunction(text + length);
		is_first = false;
	} while (*text);
	return 0;
}

int quantity_time(const char *text, uint64_t bare_unit, uint64_t *value,
		  struct perfring_error *error)
{
	char plain[LONGEST_TEXT + 1];
	double total = 0;
	int ret = make_plain(plain, text, error);

	if (ret < 0)
		return ret;
	if (strchr(plain, ':'))
		ret = read_clock_time(plain, &total, error);
	else
		ret = read_terms(plain, bare_unit, &total, error);
	*value = nearest_integer(total);
	return ret;
}

/* Reads a number with at most one unit. `advice` names the units. */
static int read_scaled(const char *text, const struct unit *units, const char *advice,
		       double *number, struct perfring_error *error)
{
	const int ret = take_number(&text, ",_' ", number, error);

	if (ret < 0 || *text == '\0')
		return ret;

	const uint64_t unit = strchr(text, ' ') ? 0 : find_unit(units, text, strlen(text));

	if (!unit)
		return fail(error, 0, "\"%s\" is no unit here; use %s", text, advice);
	*number *= (double)unit;
	return 0;
}

int quantity_size(const char *text, uint64_t *value, struct perfring_error *error)
{
	char plain[LONGEST_TEXT + 1];
	double number = 0;
	int ret = make_plain(plain, text, error);

	if (ret < 0)
		return ret;
	ret = read_scaled(plain, size_units, "k for 1,024 bytes", &number, error);
	*value = nearest_integer(number);
	return ret;
}

/* Takes "/s" or "/second" off the end of a rate. */
static void drop_per_second(char *text)
{
	char *slash = strchr(text, '/');
	const char *unit = slash ? skip_spaces(slash + 1) : "";

	if (!slash || find_unit(time_units, unit, strlen(unit)) != SECOND_NS)
		return;
	while (slash > text && slash[-1] == ' ')
		slash--;
	*slash = '\0';
}

/* A product such as 1.1 times 1,000 is whole but for its rounding. */
static bool is_whole(double number)
{
	const double excess = number - (double)nearest_integer(number);

	return number >= 0x1p52 || (excess > -1e-6 && excess < 1e-6);
}

int quantity_count(const char *text, uint64_t *value, struct perfring_error *error)
{
	char plain[LONGEST_TEXT + 1];
	double number = 0;
	int ret = make_plain(plain, text, error);

	if (ret < 0)
		return ret;
	drop_per_second(plain);
	ret = read_scaled(plain, count_units, "k for thousands or M for millions", &number, error);
	if (ret < 0)
		return ret;
	if (!is_whole(number))
		return fail(error, 0, "it is not a whole number");
	*value = nearest_integer(number);
	return 0;
}

bool quantity_is_unit(const char *word)
{
	struct perfring_error ignored;
	char plain[LONGEST_TEXT + 1];

	if (make_plain(plain, word, &ignored) < 0 || strchr(plain, ' '))
		return false;
	return find_unit(time_units, plain, strlen(plain)) ||
	       find_unit(size_units, plain, strlen(plain)) ||
	       find_unit(count_units, plain, strlen(plain));
}
