// SPDX-License-Identifier: MIT
/* The example that lists a command's busiest functions. */
#include "examples/commands.h"

static void need_names(void)
{
#ifndef PFR_HAVE_ELFUTILS
	test_skip("built without elfutils");
#endif
	test_need_perf_events();
}

TEST(names_the_top_functions_and_passes_on_the_status)
{
	double self, total;
	unsigned int samples, cut;

	need_names();

	const char *output = run(7, "profile -- sh -c 'spinner %d >/dev/null; exit 7'",
				 test_in_guest() ? 2000 : 200);
	const char *end = strstr(assert_has(output, "%  spin_inner\n"), "%  spin_inner\n");

	ck_assert_int_eq(sscanf(output, "%u samples, %u with a cut stack", &samples, &cut), 2);
	ck_assert_msg(samples > 20 && cut < samples / 4, "%s", output);
	ck_assert_int_eq(sscanf(end - strlen(" 100.0%  100.0"), "%lf%% %lf", &self, &total), 2);
	ck_assert_msg(self > 30 && total >= self, "%s", output);
}
END_TEST

/* The command sends the signal, so that it comes while the command runs. */
TEST(sigterm_ends_the_command_and_the_report_follows)
{
	need_names();
	assert_has(run(128 + 15, "profile -- sh -c 'kill $PPID; exec sleep 20'"), "self   total");
}
END_TEST

TEST(says_what_is_wrong_with_its_arguments)
{
	test_need_perf_events();
	assert_has(run(2, "profile"), "usage");
	assert_has(run(1, "profile no-such-command"), "no-such-command");
}
END_TEST
