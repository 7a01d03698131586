// SPDX-License-Identifier: MIT
/* Checks a report's options, fills in their defaults, and runs the format. */
#include <stdlib.h>

#include "base/error.h"
#include "base/options.h"
#include "report/format.h"

static int (*const formats[])(const struct pfr_report *report) = {
	[PERFRING_REPORT_FOLDED] = pfr_write_folded,
	[PERFRING_REPORT_PPROF] = pfr_write_pprof,
	[PERFRING_REPORT_SVG] = pfr_write_svg,
	[PERFRING_REPORT_JSON] = pfr_write_json,
};

static int choose_value(struct pfr_report *report)
{
	const char *name = report->options.value;

	if (!name) {
		const bool has_one_period = perfring_profile_stats(report->profile)->period != 0;

		report->value = has_one_period ? 0 : report->schema.value_count - 1;
		return 0;
	}
	for (report->value = 0; report->value < report->schema.value_count; report->value++)
		if (strcmp(report->schema.values[report->value].name, name) == 0)
			return 0;
	return PFR_FAIL(report->error, EINVAL, "the profile has no value named '%s'", name);
}

static int add_root(struct pfr_report *report, const char *name)
{
	if (report->roots.count == PFR_LABEL_LIMIT)
		return PFR_FAIL(report->error, EINVAL, "a report has at most %u roots",
				PFR_LABEL_LIMIT);
	for (size_t i = 0; i < report->schema.label_count; i++) {
		if (strcmp(report->schema.labels[i], name) == 0) {
			report->roots.items[report->roots.count++] = i;
			return 0;
		}
	}
	return PFR_FAIL(report->error, EINVAL, "the profile has no label named '%s'", name);
}

static int choose_roots(struct pfr_report *report)
{
	const char *const *names = report->options.roots;

	if (!names)
		return report->schema.label_count ? add_root(report, report->schema.labels[0]) : 0;
	for (; *names; names++) {
		const int ret = add_root(report, *names);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static uint64_t mean_period(const struct pfr_report *report)
{
	const struct perfring_profile_totals *stats = perfring_profile_stats(report->profile);
	const struct perfring_entry *entry;
	uint64_t sum = 0;

	if (stats->samples == 0 || stats->period != 0)
		return stats->period;
	for (size_t i = 0; (entry = perfring_profile_entry(report->profile, i)); i++)
		sum = pfr_saturating_add(sum, entry->values[report->schema.value_count - 1]);
	return sum / stats->samples;
}

static void fill_in_defaults(struct pfr_report *report)
{
	const struct perfring_profile_totals *stats = perfring_profile_stats(report->profile);
	struct perfring_report_options *options = &report->options;

	if (!options->divisor)
		options->divisor = 1;
	if (!options->time_ns)
		options->time_ns = pfr_profile_wall_time(report->profile);
	if (!options->duration_ns)
		options->duration_ns = stats->end - stats->start;
	if (!options->period)
		options->period = mean_period(report);
}

static int prepare(struct pfr_report *report, const struct perfring_report_options *options)
{
	int ret = PFR_OPTIONS_LOAD(&report->options, options, report->error);

	if (ret < 0)
		return ret;
	if (!pfr_all_zero(report->options.reserved, sizeof(report->options.reserved)))
		return PFR_FAIL(report->error, E2BIG,
				"an option is set that is newer than libperfring %s", PFR_VERSION);
	ret = choose_value(report);
	if (ret < 0)
		return ret;
	fill_in_defaults(report);
	return choose_roots(report);
}

int perfring_profile_send(struct perfring_profile *profile, enum perfring_report format,
			  perfring_sink_fn *sink, void *context,
			  const struct perfring_report_options *options,
			  struct perfring_error *error)
{
	struct pfr_report report = {
		.profile = profile,
		.schema = pfr_profile_schema(profile),
		.error = error,
	};

	if ((size_t)format >= PFR_COUNT(formats))
		return PFR_FAIL(error, EINVAL, "there is no report format %d", (int)format);

	int ret = prepare(&report, options);

	if (ret < 0)
		return ret;
	report.sink = pfr_sink_new(sink, context);
	if (!report.sink)
		return PFR_NO_MEMORY(error);
	ret = formats[format](&report);
	if (ret < 0)
		goto out;
	ret = pfr_sink_flush(report.sink, error);
out:
	free(report.sink);
	return ret;
}

int perfring_profile_write(struct perfring_profile *profile, enum perfring_report format,
			   FILE *file, const struct perfring_report_options *options,
			   struct perfring_error *error)
{
	return perfring_profile_send(profile, format, pfr_write_to_file, file, options, error);
}
