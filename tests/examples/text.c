// SPDX-License-Identifier: MIT
/* The escaping and folding that the examples share. */
#include <stdlib.h>

#include "folded.h"
#include "guest/guest.h"

static const struct {
	const char *raw, *terminal, *json, *xml, *folded;
} texts[] = {
	{ "caf\xc3\xa9 \xf0\x9f\x98\x80", "caf\xc3\xa9 \xf0\x9f\x98\x80" },
	{ "\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f", "\\u001b[2J\\u000a\\u007f" },
	{ "<a&'\"\\>;", "<a&'\"\\>;", "<a&'\\\"\\\\>;", "&lt;a&amp;&#39;&quot;\\&gt;;",
	  "<a&'\"\\>:" },
	/* A control in UTF-8, a line separator, and a change of direction with its end. */
	{ "\xc2\x9b\xe2\x80\xa8", "\\xc2\\x9b\\xe2\\x80\\xa8", "\\u009b\\u2028" },
	{ "\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac", "\\u202e\\u202c" },
	/* Too long a form, a surrogate, past the last code point, and cut short. */
	{ "\xc0\xaf", "\\xc0\\xaf", "\\ufffd\\ufffd" },
	{ "\xed\xa0\x80", "\\xed\\xa0\\x80", "\\ufffd\\ufffd\\ufffd" },
	{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\\ufffd\\ufffd\\ufffd\\ufffd" },
	{ "a\xe2\x82", "a\\xe2\\x82", "a\\ufffd\\ufffd" },
};

TEST_EACH(any_bytes_stay_text, PFR_COUNT(texts))
{
	test_need_host();

	const char *const expected[] = { texts[_i].terminal, texts[_i].json, texts[_i].xml,
					 texts[_i].folded };
	const size_t size = strlen(texts[_i].raw);

	for (enum text_style style = TEXT_TERMINAL; style <= TEXT_FOLDED; style++) {
		char out[128], written[128] = "";
		FILE *file = fmemopen(written, sizeof(written), "w");

		*text_escape(out, texts[_i].raw, size, style) = '\0';
		ck_assert_str_eq(out, expected[style] ? expected[style] : expected[0]);
		ck_assert_uint_le(strlen(out), TEXT_ROOM(size));

		const size_t characters = text_write(file, texts[_i].raw, style);

		fclose(file);
		ck_assert_str_eq(written, out);
		ck_assert_uint_eq(characters, _i == 0 ? 6 : strlen(out));
	}
}
END_TEST

TEST(folded_lines_are_merged_sorted_and_marked_when_cut)
{
	const struct perfring_stack cut = { .cut = true };
	struct folded *folded;
	char text[256] = "";
	FILE *file = fmemopen(text, sizeof(text), "w");
	struct labels labels = { .style = TEXT_FOLDED };

	ASSERT_OK(folded_new(&folded, &test_error));
	ASSERT_OK(folded_add(folded, "b;c", NULL, 1, &test_error));
	ASSERT_OK(folded_add(folded, "a\n", &cut, 2, &test_error));
	ASSERT_OK(folded_add(folded, "b:c", NULL, 4, &test_error));
	ASSERT_OK(folded_add(folded, NULL, NULL, 8, &test_error));
	ASSERT_OK(folded_write(folded, &labels, file, &test_error));
	labels_free(&labels);
	fclose(file);
	ck_assert_str_eq(text,
			 "[unknown];[unknown] 8\na\\x0a;[cut];[unknown] 2\nb:c;[unknown] 5\n");
	folded_free(folded);
}
END_TEST
