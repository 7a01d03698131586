// SPDX-License-Identifier: MIT
/* Reports as pprof and a browser show them. */
#include "profile/sketch.h"

static void save(struct perfring_profile *profile, enum perfring_report format, const char *name,
		 const struct perfring_report_options *options)
{
	FILE *file = fopen(test_scratch("%s", name), "we");

	ck_assert_ptr_nonnull(file);
	ASSERT_OK(perfring_profile_write(profile, format, file, options, &test_error));
	fclose(file);
	perfring_profile_free(profile);
}

/* The output is valid until the next call. */
static const char *shell(const char *command)
{
	static char *output;

	free(output);

	const int status = test_shell(&output, "cd %s; export HOME=$PWD; { %s; } 2>&1",
				      test_scratch("."), command);

	ck_assert_msg(status == 0, "%s gave %d: %.2000s", command, status, output);
	return output;
}

static size_t hide_two(const struct perfring_entry *entry, void *context)
{
	(void)context;
	return strcmp(entry->labels[1], "S") == 0 ? 2 : 0;
}

TEST(pprof_charges_the_caller_of_hidden_frames)
{
	test_need_host();
	test_need_program("go");

	struct perfring_profile *profile = sketch_new();

	sketch_add(profile, "t", "S", "main/load/a+b::wait(int)/__schedule_[k]", 4000000000);
	sketch_add(profile, "t", "S", "main/store/once(int)/__schedule_[k]", 2000000000);
	sketch_add(profile, "\033", "R", "main/once(char)/init", 1000000000);
	save(profile, PERFRING_REPORT_PPROF, "out",
	     REPORT(.hidden_frames = hide_two, .notes = (const char *const[]){ "A note.", NULL }));
	ck_assert_str_eq(
		shell("go tool pprof -top out 2>&1 | awk '$1 ~ /^[0-9]s$/ { print $1, $6 }'"),
		"4s load\n2s once(int)\n1s init\n");
	assert_contains(shell("go tool pprof -comments out"), "A note.");
	assert_contains(shell("go tool pprof -tags out"), ": \\x1b\n");
}
END_TEST

TEST(an_empty_profile_is_valid_in_every_format)
{
	test_need_host();
	test_need_program("go");
	test_need_program("python3");
	save(sketch_new(), PERFRING_REPORT_FOLDED, "folded", NULL);
	save(sketch_new(), PERFRING_REPORT_PPROF, "pprof", NULL);
	save(sketch_new(), PERFRING_REPORT_SVG, "svg", NULL);
	save(sketch_new(), PERFRING_REPORT_JSON, "json", NULL);
	assert_contains(
		shell("test ! -s folded && python3 -c 'import json, xml.dom.minidom as dom;"
		      "json.load(open(\"json\")); dom.parse(\"svg\")' && go tool pprof -raw pprof"),
		"sleeps/count off_cpu/nanoseconds[dflt]");
}
END_TEST

TEST(the_flame_graph_fills_the_window_and_zooms)
{
	static const char probe[] =
		"<script>const width = box => Math.round(100 * "
		"box.rect.getBoundingClientRect().width / innerWidth);"
		"const thin = boxes.find(box => box.name == 'thin'), before = width(thin);"
		"thin.g.onclick(); search('^thi');"
		"$('detail').textContent = ['probe', innerWidth > 1800, width(boxes[0]), before,"
		"width(thin), thin.label.textContent, $('search').textContent].join(' ');"
		"</script></svg>";

	test_need_host();
	test_need_program("chromium");

	struct perfring_profile *profile = sketch_new();

	sketch_add(profile, "t", "S", "main/]]><script>alert(1)\001", 99);
	sketch_add(profile, "t", "S", "main/thin", 1);
	save(profile, PERFRING_REPORT_SVG, "plain.svg", NULL);
	test_write_file(test_scratch("probe"), probe, strlen(probe));
	assert_contains(shell("sed '$d' plain.svg | cat - probe >probed.svg; chromium --headless "
			      "--no-sandbox --disable-gpu --disable-background-networking "
			      "--window-size=2000,600 --dump-dom probed.svg | grep '>probe'"),
			">probe true 98 1 98 thin 1.0% match<");
}
END_TEST
