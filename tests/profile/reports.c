// SPDX-License-Identifier: MIT
/* What the formats write, and how a report fails. */
#include "profile/sketch.h"

#define FORMATS 4

TEST(folded_lines_are_merged_sorted_and_marked_when_cut)
{
	struct perfring_profile *profile = sketch_new();

	sketch_add(profile, "b;c", "S", NULL, 1);
	sketch_add(profile, "a\n", "S", "/", 2);
	sketch_add(profile, "b:c", "D", "", 4);
	sketch_add(profile, NULL, "S", NULL, 8);
	sketch_add(profile, "d", "S", "main/f;g", 16);
	sketch_add(profile, "d", "S", "main", 32);
	ck_assert_str_eq(sketch_report(profile, PERFRING_REPORT_FOLDED, NULL),
			 "[unknown];[unknown] 8\na\\x0a;[cut];[unknown] 2\nb:c;[unknown] 5\n"
			 "d;main 32\nd;main;f:g 16\n");
	/* 1 and 4 round to 1 together, and to 0 apart. */
	ck_assert_str_eq(sketch_report(profile, PERFRING_REPORT_FOLDED, REPORT(.divisor = 10)),
			 "[unknown];[unknown] 1\nb:c;[unknown] 1\nd;main 3\nd;main;f:g 2\n");
	ck_assert_str_eq(
		sketch_report(
			profile, PERFRING_REPORT_FOLDED,
			REPORT(.value = "sleeps", .roots = (const char *const[]){ "state", NULL })),
		"D;[unknown] 1\nS;[cut];[unknown] 1\nS;[unknown] 2\nS;main 1\nS;main;f:g 1\n");
	perfring_profile_free(profile);
}
END_TEST

TEST(json_has_every_label_and_value)
{
	struct perfring_profile *profile = sketch_new();

	sketch_add(profile, "a\"", "S", "main/\033f", 5);
	sketch_add(profile, "a\"", "D", "/f", 7);
	ck_assert_str_eq(
		sketch_report(profile, PERFRING_REPORT_JSON,
			      REPORT(.notes = (const char *const[]){ "Mind\xff.", NULL })),
		"{\"duration_ns\":0,\"units\":{\"sleeps\":\"count\",\"off_cpu\":\"nanoseconds\"},"
		"\"notes\":[\"Mind\\ufffd.\"],\"stacks\":["
		"{\"labels\":{\"thread\":\"a\\\"\",\"state\":\"D\"},"
		"\"values\":{\"sleeps\":1,\"off_cpu\":7},\"stack\":[\"[cut]\",\"f\"]},"
		"{\"labels\":{\"thread\":\"a\\\"\",\"state\":\"S\"},"
		"\"values\":{\"sleeps\":1,\"off_cpu\":5},\"stack\":[\"main\",\"\\u001bf\"]}]}\n");
	perfring_profile_free(profile);
}
END_TEST

static void describe(char *text, size_t size, const uint64_t *values, double percent, void *context)
{
	snprintf(text, size, "%s %d, %.0f", (const char *)context, (int)values[0], percent);
}

TEST(a_box_is_as_wide_as_the_stacks_through_it)
{
	struct perfring_profile *profile = sketch_new();

	sketch_add(profile, "t", "S", "main", 1000000);
	sketch_add(profile, "t", "S", "main/<a>", 2000000);
	sketch_add(profile, "t", "D", "main/<a>", 1000000);
	sketch_add(profile, "u", "S", "main/<a>", 4000000);

	const char *svg = sketch_report(profile, PERFRING_REPORT_SVG, NULL);

	assert_contains(svg, "<g data-from=\"0\" data-size=\"4000000\" data-row=\"2\" data-name="
			     "\"main\"><title>main: 50.0%, 3 sleeps, 4.000 ms off_cpu</title>");
	assert_contains(svg, "<title>&lt;a&gt;: 37.5%, 2 sleeps, 3.000 ms off_cpu</title>"
			     "<rect x=\"12.5000%\" y=\"62\" width=\"37.5000%\"");
	svg = sketch_report(profile, PERFRING_REPORT_SVG,
			    REPORT(.title = "A & B", .describe = describe, .context = "<"));
	assert_contains(svg, ">A &amp; B</text>");
	assert_contains(svg, "<title>all: &lt; 4, 100</title>");
	perfring_profile_free(profile);
}
END_TEST

TEST(a_flame_graph_of_very_many_stacks_says_what_it_leaves_out)
{
	struct perfring_profile *profile = sketch_new();
	char names[64];

	test_need_host();
	for (int i = 0; i < 20000; i++) {
		snprintf(names, sizeof(names), "%d/a/b/c", i);
		sketch_add(profile, "t", "S", names, 1);
	}
	sketch_add(profile, "t", "S", "wide", 100);

	const char *svg = sketch_report(profile, PERFRING_REPORT_SVG, NULL);

	assert_contains(svg, "Boxes under 1/15000 of the width are left out.");
	assert_contains(svg, "data-size=\"20100\" data-row=\"1\"");
	assert_contains(svg, "data-name=\"wide\"");
	ck_assert_uint_lt(strlen(svg), 10000);
	perfring_profile_free(profile);
}
END_TEST

static int refuse(const void *bytes, size_t size, void *calls)
{
	ck_assert(bytes && size > 0);
	++*(int *)calls;
	return -EDQUOT;
}

TEST_EACH(a_failed_write_ends_the_report, FORMATS)
{
	const enum perfring_report format = (enum perfring_report)_i;
	struct perfring_profile *profile = sketch_new();
	FILE *full = fopen("/dev/full", "we");
	uint64_t state = 1;
	char name[4096] = "";
	int calls = 0;

	/* Several buffers' worth, even when compressed. */
	for (int i = 0; i < 200; i++) {
		for (size_t at = 0; at < sizeof(name) - 1; at++)
			name[at] = (char)('A' + test_random(&state) % 58);
		sketch_add(profile, name, "S", NULL, 1);
	}
	ASSERT_FAILS(perfring_profile_send(profile, format, refuse, &calls, NULL, &test_error),
		     EDQUOT, "cannot write");
	ck_assert_int_eq(calls, 1);
	ASSERT_FAILS(perfring_profile_write(profile, format, full, NULL, &test_error), ENOSPC,
		     "No space left");
	fclose(full);
	perfring_profile_free(profile);
}
END_TEST

TEST(wrong_options_are_named)
{
	struct perfring_profile *profile = sketch_new();
	const char *const roots[] = { "kind", NULL };

	ASSERT_FAILS(perfring_profile_write(profile, PERFRING_REPORT_SVG, stdout,
					    REPORT(.value = "cpu"), &test_error),
		     EINVAL, "no value named 'cpu'");
	ASSERT_FAILS(perfring_profile_write(profile, PERFRING_REPORT_SVG, stdout,
					    REPORT(.roots = roots), &test_error),
		     EINVAL, "no label named 'kind'");
	ASSERT_FAILS(perfring_profile_write(profile, (enum perfring_report)FORMATS, stdout, NULL,
					    &test_error),
		     EINVAL, "no report format");
	perfring_profile_free(profile);
}
END_TEST
