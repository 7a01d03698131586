// SPDX-License-Identifier: MIT
/* Folded stacks, for flame-graph tools: "thread;outermost;...;innermost VALUE". */
#include "report/lines.h"

static uint64_t divide_and_round(uint64_t value, uint64_t divisor)
{
	const uint64_t remainder = value % divisor;

	return value / divisor + (remainder >= divisor - remainder);
}

static void write_line(const struct pfr_report *report, const struct pfr_report_line *line)
{
	const uint64_t value =
		divide_and_round(line->values[report->value], report->options.divisor);

	if (value == 0)
		return;
	for (size_t i = 0; i < line->length; i++) {
		pfr_sink_put(report->sink, line->names[i]->text, line->names[i]->size);
		pfr_sink_put_char(report->sink, i + 1 < line->length ? ';' : ' ');
	}
	pfr_sink_put_number(report->sink, value, 0);
	pfr_sink_put_char(report->sink, '\n');
}

int pfr_write_folded(const struct pfr_report *report)
{
	struct pfr_report_lines *lines;
	const int ret = pfr_report_lines_new(&lines, report, &report->roots, PFR_NAMING_FOLDED);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < lines->count; i++)
		write_line(report, &lines->items[i]);
	pfr_report_lines_free(lines);
	return 0;
}
