// SPDX-License-Identifier: MIT
/* A profile for programs: one object on one line. docs/profiles.md describes its members. */
#include "report/lines.h"
#include "report/notes.h"
#include "report/printer.h"

static void print_summary(struct perfring_printer *json, const struct pfr_report *report)
{
	const struct pfr_schema *schema = &report->schema;
	char buffer[PFR_NOTE_SIZE];
	const char *note;

	if (report->options.time_ns)
		perfring_printer_unsigned(json, "time_ns", report->options.time_ns);
	perfring_printer_unsigned(json, "duration_ns", report->options.duration_ns);
	if (report->options.period)
		perfring_printer_unsigned(json, "period", report->options.period);
	perfring_printer_open(json, "units", '{');
	for (size_t i = 0; i < schema->value_count; i++)
		perfring_printer_string(json, schema->values[i].name, schema->values[i].unit);
	perfring_printer_close(json, '}');
	perfring_printer_open(json, "notes", '[');
	for (size_t i = 0; (note = pfr_report_note(report, i, buffer)); i++)
		perfring_printer_string(json, NULL, note);
	perfring_printer_close(json, ']');
}

static void print_line(struct perfring_printer *json, const struct pfr_schema *schema,
		       const struct pfr_report_line *line)
{
	perfring_printer_open(json, NULL, '{');
	perfring_printer_open(json, "labels", '{');
	for (size_t i = 0; i < schema->label_count; i++)
		perfring_printer_string(json, schema->labels[i], line->names[i]->text);
	perfring_printer_close(json, '}');
	perfring_printer_open(json, "values", '{');
	for (size_t i = 0; i < schema->value_count; i++)
		perfring_printer_unsigned(json, schema->values[i].name, line->values[i]);
	perfring_printer_close(json, '}');
	perfring_printer_open(json, "stack", '[');
	for (size_t i = schema->label_count; i < line->length; i++)
		perfring_printer_sized_string(json, NULL, line->names[i]->text,
					      line->names[i]->size);
	perfring_printer_close(json, ']');
	perfring_printer_close(json, '}');
}

static int print_profile(const struct pfr_report *report, const struct pfr_report_lines *lines)
{
	struct perfring_printer *json;
	int ret = pfr_printer_new(&json, report->sink->write, report->sink->context,
				  PERFRING_SYNTAX_JSON, report->error);

	if (ret < 0)
		return ret;
	perfring_printer_open(json, NULL, '{');
	print_summary(json, report);
	perfring_printer_open(json, "stacks", '[');
	for (size_t i = 0; i < lines->count; i++)
		print_line(json, &report->schema, &lines->items[i]);
	perfring_printer_close(json, ']');
	perfring_printer_close(json, '}');
	perfring_printer_raw(json, "\n", 1);
	ret = perfring_printer_flush(json, report->error);
	perfring_printer_free(json);
	return ret;
}

int pfr_write_json(const struct pfr_report *report)
{
	struct pfr_label_list all = { .count = report->schema.label_count };
	struct pfr_report_lines *lines;

	for (size_t i = 0; i < all.count; i++)
		all.items[i] = i;

	int ret = pfr_report_lines_new(&lines, report, &all, PFR_NAMING_RAW);

	if (ret < 0)
		return ret;
	ret = print_profile(report, lines);
	pfr_report_lines_free(lines);
	return ret;
}
