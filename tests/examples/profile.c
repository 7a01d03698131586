// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "stack/rig.h"

TEST(names_the_top_functions_and_passes_on_the_status)
{
	char *output;
	double self, total;
	unsigned int samples, cut;

	perfring_system_free(rig_system(NULL));
	test_need_perf_events();
	ck_assert_int_eq(test_shell(&output, "'%s' -- sh -c \"'%s' count; exit 7\"",
				    test_built("examples/profile"), rig_subject("")),
			 7);
	ck_assert_int_eq(sscanf(output, "%u samples, %u with a cut stack", &samples, &cut), 2);
	ck_assert(samples > 20 && cut < samples / 4);
	ASSERT_HAS(output, "%  count\n");

	const char *line = strstr(output, "%  count\n") - strlen(" 100.0%  100.0");

	ck_assert_int_eq(sscanf(line, "%lf%% %lf", &self, &total), 2);
	ck_assert(self > 30 && total >= self);
	free(output);
}
END_TEST

TEST(says_what_is_wrong_with_its_arguments)
{
	char *output;

	test_need_perf_events();
	ck_assert_int_eq(test_shell(&output, "'%s' 2>&1", test_built("examples/profile")), 2);
	ASSERT_HAS(output, "usage");
	free(output);
	ck_assert_int_eq(
		test_shell(&output, "'%s' no-such-command 2>&1", test_built("examples/profile")),
		1);
	ASSERT_HAS(output, "no-such-command");
	free(output);
}
END_TEST
