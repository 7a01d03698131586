// SPDX-License-Identifier: MIT
/* The examples children and flight-recorder. */
#include "report.h"

TEST(children_gives_each_childs_count_or_says_why_not)
{
	test_need_perf_events();
	MUST_RUN("%s -e page-faults:u -- %s family 1000 >all && cat all && grep 'in all' all "
		 ">report",
		 test_built("examples/children"), test_built("tests/capture/subject"));
	ck_assert_msg(strtol(report, NULL, 10) >= 3000 && strtol(report, NULL, 10) < 4500, "%s",
		      answer);
	if (test_in_guest())
		ck_assert_int_eq(strstr(answer, "wrote no READ") == NULL, test_guest_is("5.10"));
	if (strstr(answer, "2 of 2 threads and children wrote no READ")) {
		ASSERT_LACKS(answer, "subject");
		return;
	}

	/* A thread, a child, and the command itself. */
	const char *line = answer;

	for (int i = 0; i < 3; i++, line = strchr(line, '\n') + 1)
		ck_assert_msg(strtol(line, NULL, 10) >= 1000 && strtol(line, NULL, 10) < 1500, "%s",
			      answer);
}

TEST(the_flight_recorder_shows_what_came_last)
{
	char touch[64];

	test_need_perf_events();
	MUST_RUN("%s", test_built("examples/flight-recorder"));
	ASSERT_HAS(answer, "trouble at ");
	snprintf(touch, sizeof(touch), "touched %s",
		 strstr(answer, "trouble at ") + strlen("trouble at "));
	ASSERT_HAS(answer, touch);
	ck_assert_uint_lt(strlen(answer), 200000);
}
