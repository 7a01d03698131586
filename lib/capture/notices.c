// SPDX-License-Identifier: MIT
#include "capture/notices.h"

#include <stdio.h>
#include <string.h>

#define NOTICE_LIMIT 32U

static bool has_notice(const struct pfr_notices *notices, const char *text)
{
	PFR_FOR_EACH(notice, &notices->texts)
		if (strcmp(*notice, text) == 0)
			return true;
	return false;
}

void pfr_notices_add_list(struct pfr_notices *notices, const char *format, va_list args)
{
	char text[600];

	vsnprintf(text, sizeof(text), format, args);
	if (notices->texts.count == NOTICE_LIMIT || has_notice(notices, text))
		return;

	char *kept = strdup(text);

	if (kept && !PFR_VECTOR_PUSH(&notices->texts, kept))
		free(kept);
}

void pfr_notices_add(struct pfr_notices *notices, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pfr_notices_add_list(notices, format, args);
	va_end(args);
}

const char *pfr_notices_at(const struct pfr_notices *notices, size_t index)
{
	return index < notices->texts.count ? notices->texts.items[index] : NULL;
}

void pfr_notices_free(struct pfr_notices *notices)
{
	PFR_FOR_EACH(notice, &notices->texts)
		free(*notice);
	PFR_VECTOR_FREE(&notices->texts);
}
