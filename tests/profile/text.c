// SPDX-License-Identifier: MIT
/* Escaping, and the printer. */
#include <inttypes.h>

#include "guest/guest.h"
#include "report/text.h"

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
	char out[128], written[128] = "";

	for (enum pfr_text_style style = PFR_TEXT_TERMINAL; style <= PFR_TEXT_FOLDED; style++) {
		*pfr_text_escape(out, texts[_i].raw, size, style) = '\0';
		ck_assert_str_eq(out, expected[style] ? expected[style] : expected[0]);
		ck_assert_uint_le(strlen(out), PFR_TEXT_ROOM(size));
	}

	FILE *file = fmemopen(written, sizeof(written), "w");
	const size_t columns = perfring_text_write(file, texts[_i].raw);

	fclose(file);
	ck_assert_str_eq(written, texts[_i].terminal);
	/* An emoji is two columns wide. */
	ck_assert_uint_eq(columns, _i == 0 ? 7 : strlen(written));
	ck_assert_ptr_eq(perfring_text_escape(out, texts[_i].raw), out + strlen(written));
	ck_assert_str_eq(out, written);
}
END_TEST

TEST(wide_characters_take_two_columns_and_accents_none)
{
	test_need_host();

	FILE *file = fopen("/dev/null", "w");

	ck_assert_uint_eq(perfring_text_write(file, "\xe6\x97\xa5\xe6\x9c\xac"), 4);
	ck_assert_uint_eq(perfring_text_write(file, "e\xcc\x81"), 1);
	fclose(file);
}
END_TEST

struct page {
	struct perfring_printer *printer;
	FILE *file;
	char *text;
	size_t size;
};

static void open_page(struct page *page, enum perfring_syntax syntax)
{
	page->file = open_memstream(&page->text, &page->size);
	ASSERT_OK(perfring_printer_new(&page->printer, page->file, syntax, &test_error));
}

/* Leaves the text, to be freed. */
static void close_page(struct page *page)
{
	ASSERT_OK(perfring_printer_flush(page->printer, &test_error));
	perfring_printer_free(page->printer);
	fclose(page->file);
}

TEST_EACH(the_printer_separates_and_escapes, 2)
{
	static const char *const expected[] = {
		[PERFRING_SYNTAX_JSON] = "{\"a \\\"name\\\" that is "
					 "long\":\"\\u000a\",\"list\":[-9223372036854775808,"
					 "true,{}],\"at\":[\"0x0\",\"0xff\"],\"none\":[],\"hex\":"
					 "\"00fe\",\"cut\":\"ab\"}\n"
					 "0.005",
		[PERFRING_SYNTAX_PLAIN] =
			"{a \"name\" that is long=\"\\x0a\" list=[-9223372036854775808,true,{}] "
			"at=[0x0,0xff] none=[] hex=\"00fe\" cut=\"ab\"}\n0.005",
	};
	struct page page;

	open_page(&page, (enum perfring_syntax)_i);
	perfring_printer_open(page.printer, NULL, '{');
	perfring_printer_string(page.printer, "a \"name\" that is long", "\n");
	perfring_printer_open(page.printer, "list", '[');
	perfring_printer_signed(page.printer, NULL, INT64_MIN);
	perfring_printer_bool(page.printer, NULL, true);
	perfring_printer_open(page.printer, NULL, '{');
	perfring_printer_close(page.printer, '}');
	perfring_printer_close(page.printer, ']');
	perfring_printer_addresses(page.printer, "at", (const uint64_t[]){ 0, 255 }, 2);
	perfring_printer_addresses(page.printer, "none", NULL, 0);
	perfring_printer_hex(page.printer, "hex", "\0\xfe", 2);
	perfring_printer_sized_string(page.printer, "cut", "abc", 2);
	perfring_printer_close(page.printer, '}');
	perfring_printer_raw(page.printer, "\n", 1);
	perfring_printer_decimal(page.printer, NULL, 5, 3);
	close_page(&page);
	ck_assert_str_eq(page.text, expected[_i]);
	free(page.text);
}
END_TEST

/* There are enough of them to cross the end of the buffer at many different points. */
TEST(numbers_and_strings_come_out_as_from_printf)
{
	static char euros[3 * 3000 + 1];
	struct page page, expected;
	uint64_t state = 1, addresses[1000];

	test_need_host();
	for (size_t i = 0; i < sizeof(euros) - 1; i++)
		euros[i] = "\xe2\x82\xac"[i % 3];
	open_page(&page, PERFRING_SYNTAX_PLAIN);
	expected.file = open_memstream(&expected.text, &expected.size);
	for (size_t i = 0; i < 100000; i++) {
		const uint64_t number = test_random(&state) >> i % 64;
		const unsigned int places = 1 + (unsigned int)(i % 19);
		uint64_t unit = 1;

		for (unsigned int place = 0; place < places; place++)
			unit *= 10;
		perfring_printer_unsigned(page.printer, "u", number);
		perfring_printer_address(page.printer, "x", number);
		perfring_printer_decimal(page.printer, "d", number, places);
		fprintf(expected.file, " u=%" PRIu64 " x=0x%" PRIx64 " d=%" PRIu64 ".%0*" PRIu64,
			number, number, number / unit, (int)places, number % unit);
		addresses[i % 1000] = number;
		if (i % 1000 != 999)
			continue;
		perfring_printer_string(page.printer, "s", euros);
		perfring_printer_addresses(page.printer, "a", addresses, 1000);
		fprintf(expected.file, " s=\"%s\" a=[", euros);
		for (size_t at = 0; at < 1000; at++)
			fprintf(expected.file, "0x%" PRIx64 "%c", addresses[at],
				at < 999 ? ',' : ']');
	}
	close_page(&page);
	fclose(expected.file);
	ck_assert(strcmp(page.text, expected.text) == 0);
	free(page.text);
	free(expected.text);
}
END_TEST
