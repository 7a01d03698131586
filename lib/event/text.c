// SPDX-License-Identifier: MIT
#include "event/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

char *pfr_trim(char *text)
{
	text += strspn(text, PFR_SPACE);

	size_t length = strlen(text);

	while (length > 0 && strchr(PFR_SPACE, text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

bool pfr_is_made_of(const char *text, const char *set)
{
	return *text && text[strspn(text, set)] == '\0';
}

bool pfr_has_prefix(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool pfr_parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, pfr_has_prefix(text, "0x") ? 16 : 10);
	return isdigit((unsigned char)*text) && *end == '\0' && errno == 0;
}
