// SPDX-License-Identifier: MIT
#include <errno.h>

#include <perfring/tracepoint.h>

#include "guest/guest.h"
#include "texts.h"

static struct perfring_tracepoint *tracepoint;

static int parse(const char *text, bool big_endian)
{
	const struct perfring_tracepoint_source source = { "made", text, strlen(text), 4,
							   big_endian };

	perfring_tracepoint_free(tracepoint);
	return perfring_tracepoint_new_from_source(&tracepoint, &source, &test_error);
}

#ifdef PFR_HAVE_TRACEEVENT
static const struct perfring_field *field(const char *name)
{
	const struct perfring_field *found;

	ASSERT_OK(perfring_tracepoint_field(tracepoint, name, &found, &test_error));
	return found;
}

static void put(uint8_t *at, uint64_t value, size_t size, bool big_endian)
{
	for (size_t i = 0; i < size; i++)
		at[big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

static void assert_element(const char *name, struct perfring_bytes raw, size_t index,
			   int64_t expected)
{
	int64_t number;

	ck_assert(perfring_field_element(field(name), raw, index, &number));
	ck_assert_int_eq(number, expected);
}

static void assert_text(const char *name, struct perfring_bytes raw, const char *expected)
{
	struct perfring_bytes text;

	ck_assert_int_eq(field(name)->kind, PERFRING_FIELD_STRING);
	ck_assert(perfring_field_bytes(field(name), raw, &text));
	ck_assert_uint_eq(text.size, strlen(expected));
	ck_assert_mem_eq(text.data, expected, text.size);
}

TEST_EACH(each_kind_of_field_is_read_in_either_byte_order, 2)
{
	uint8_t data[52] = { [14] = 0, 200, [20] = 'f', 'u', 'l', 'l', [40] = '/', 'a' };
	struct perfring_bytes raw = { data, sizeof(data) }, bytes;
	int64_t number;

	put(data + 8, (uint64_t)-2, 2, _i);
	put(data + 12, 0xfffe, 2, _i);
	put(data + 16, 0x80000000, 4, _i);
	put(data + 24, 3 << 16 | 40, 4, _i);
	put(data + 28, 8 << 16 | 12, 4, _i);
	put(data + 32, (uint64_t)-5000000000, 8, _i);
	put(data + 48, 70000, 4, _i);
	ASSERT_OK(parse(EVERY_KIND_FORMAT, _i));
	ck_assert_uint_eq(perfring_tracepoint_id(tracepoint), 42);
	ck_assert_str_eq(perfring_tracepoint_name(tracepoint), "9p_kinds");
	ck_assert_str_eq(perfring_tracepoint_format(tracepoint)->text, EVERY_KIND_FORMAT);
	ck_assert(perfring_field_number(field("small"), raw, &number) && number == -2);
	ck_assert(perfring_field_number(field("wide"), raw, &number) && number == -5000000000);
	ck_assert(perfring_field_number(field("where"), raw, &number) && number == 0x80000000);
	ck_assert(field("where")->is_pointer);
	assert_element("pair", raw, 1, 0xfffe);
	assert_element("address", raw, 1, 200);
	assert_element("words", raw, 1, 70000);
	assert_text("comm", raw, "full");
	assert_text("path", raw, "/a");
	assert_text("rest", raw, "/a");

	ck_assert(!perfring_field_number(field("comm"), raw, &number));
	ck_assert(!perfring_field_element(field("words"), raw, 2, &number));
	raw.size = 51;
	ck_assert(!perfring_field_bytes(field("words"), raw, &bytes));
	raw.size = 39;
	ck_assert(!perfring_field_number(field("wide"), raw, &number));
}

TEST(fields_are_listed_in_order)
{
	const struct perfring_field *missing;

	ASSERT_OK(parse(EVERY_KIND_FORMAT, false));
	ck_assert(perfring_tracepoint_field_at(tracepoint, 2)->is_common);
	ck_assert_ptr_eq(perfring_tracepoint_field_at(tracepoint, 3), field("small"));
	ck_assert(!field("small")->is_common);
	ck_assert_ptr_null(perfring_tracepoint_field_at(tracepoint, 12));
	ASSERT_FAILS(perfring_tracepoint_field(tracepoint, "big", &missing, &test_error), ENOENT,
		     "it has: small pair");
}

static void assert_state(int64_t value, enum perfring_state state, const char *expected)
{
	char letters[PERFRING_STATE_TEXT_SIZE];

	ck_assert_int_eq(perfring_tracepoint_state(tracepoint, value, letters), state);
	ck_assert_str_eq(letters, expected);
}

TEST(states_follow_the_format_at_hand)
{
	ASSERT_OK(parse(OLD_SWITCH_FORMAT, false));
	ck_assert_uint_eq(field("prev_state")->offset, 12);
	assert_state(0, PERFRING_STATE_RUNNABLE, "R");
	assert_state(1, PERFRING_STATE_INTERRUPTIBLE, "S");
	assert_state(130, PERFRING_STATE_UNINTERRUPTIBLE, "D|K");
	assert_state(1026, PERFRING_STATE_IDLE, "D|N");
	assert_state(16, PERFRING_STATE_DEAD, "Z");
	assert_state(256, PERFRING_STATE_UNKNOWN, "W");
	assert_state(2048, PERFRING_STATE_RUNNABLE, "R+");
	ASSERT_OK(parse(NEW_SWITCH_FORMAT, false));
	assert_state(128, PERFRING_STATE_IDLE, "I");
	assert_state(256, PERFRING_STATE_RUNNABLE, "R+");
	ASSERT_OK(parse(EVERY_KIND_FORMAT, false));
	assert_state(1, PERFRING_STATE_UNKNOWN, "?");
}

TEST(a_malformed_format_is_refused)
{
	static char huge[300 << 10];

	ASSERT_FAILS(parse("", false), EBADMSG, "name");
	ASSERT_FAILS(parse("name: a\nID: 1\n", false), EBADMSG, "cut short");
	ASSERT_FAILS(parse(FORMAT("a", FIELD("int x[", 8, 4, 1), ""), false), EBADMSG, "line 8");
	ASSERT_FAILS(parse(FORMAT("a", FIELD("int x", -8, 4, 1), ""), false), EBADMSG, "line 8");
	ASSERT_FAILS(parse(memset(huge, 'x', sizeof(huge) - 1), false), EFBIG, "256 KiB");
	ck_assert_ptr_null(tracepoint);
}

TEST(tracefs_can_be_elsewhere)
{
	const struct perfring_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = 42 };

	setenv("PERFRING_TRACEFS", test_scratch("tracing"), 1);
	ASSERT_FAILS(perfring_tracepoint_new(&tracepoint, "made:up", &test_error), ENOENT,
		     "PERFRING_TRACEFS");
	test_write_file(test_scratch("tracing/events/made/up/id"), "42\n", 3);
	test_write_file(test_scratch("tracing/events/made/up/format"), NEW_SWITCH_FORMAT,
			strlen(NEW_SWITCH_FORMAT));
	ASSERT_FAILS(perfring_tracepoint_new(&tracepoint, "made:down", &test_error), ENOENT,
		     "made:down");
	ASSERT_FAILS(perfring_tracepoint_new(&tracepoint, "made", &test_error), EINVAL,
		     "one tracepoint");
	ASSERT_OK(perfring_tracepoint_new(&tracepoint, " Made:UP\n", &test_error));
	perfring_tracepoint_free(tracepoint);
	ASSERT_OK(perfring_tracepoint_new_from_attr(&tracepoint, &attr, &test_error));
	ck_assert_str_eq(perfring_tracepoint_format(tracepoint)->system, "made");
}
#else
TEST(fields_need_libtraceevent)
{
	ASSERT_FAILS(parse(EVERY_KIND_FORMAT, false), EOPNOTSUPP, "-Dtraceevent");
}
#endif
