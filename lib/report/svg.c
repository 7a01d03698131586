// SPDX-License-Identifier: MIT
/*
 * A flame graph in one file. It is whole without its script, which adds zoom and search. Widths are
 * percentages, so it fills whatever shows it.
 */
#include "base/error.h"
#include "base/table.h"
#include "base/vector.h"
#include "report/lines.h"
#include "report/notes.h"

#define ROW_HEIGHT 17U
#define NOTE_HEIGHT 15U
#define HEADER_HEIGHT 62U
#define FOOTER_HEIGHT 28U
/* A box with a smaller share would stay invisible even when zoomed in a hundredfold. */
#define LEAST_SHARE (1.0 / 120000)
/* A box with a smaller share has no room for its name. The script has the same figure. */
#define LEAST_NAMED_SHARE 0.015
/* Browsers crawl with more, so the narrowest are left out. */
#define BOX_LIMIT 50000U
#define DESCRIPTION_SIZE 256U

static const char style[] =
	"text{font:11px monospace;fill:#111;pointer-events:none}"
	"#boxes g{cursor:pointer}#boxes g:hover rect{stroke:#111}rect{stroke:#fff;stroke-width:.5}"
	"#boxes .found rect{fill:#e879f9}.above{opacity:.5}.hidden{display:none}"
	"#title{font:bold 16px sans-serif}.note{font:11px sans-serif;fill:#555}"
	".button{font:12px sans-serif;fill:#0b57d0;cursor:pointer;pointer-events:all}";

static const char script[] =
	"const $ = id => document.getElementById(id);\n"
	"const boxes = [...$('boxes').children].map(g => ({\n"
	"  g, tip: g.children[0], rect: g.children[1], label: g.children[2],\n"
	"  name: g.dataset.name, from: +g.dataset.from, size: +g.dataset.size,\n"
	"  row: +g.dataset.row}));\n"
	"function addLabel(box) {\n"
	"  box.label = box.g.appendChild(boxes[0].label.cloneNode(true));\n"
	"  box.label.setAttribute('y', box.rect.getAttribute('y'));\n"
	"  box.label.firstChild.textContent = box.name;\n"
	"}\n"
	"function zoom(to) {\n"
	"  for (const box of boxes) {\n"
	"    const from = Math.max(box.from, to.from);\n"
	"    const share = (Math.min(box.from + box.size, to.from + to.size) - from) / to.size;\n"
	"    box.g.classList.toggle('hidden', share <= 0);\n"
	"    box.g.classList.toggle('above', box.row < to.row);\n"
	"    if (share <= 0) continue;\n"
	"    if (share >= .015 && !box.label) addLabel(box);\n"
	"    box.label?.classList.toggle('hidden', share < .015);\n"
	"    for (const element of [box.rect, box.label]) {\n"
	"      element?.setAttribute('x', 100 * (from - to.from) / to.size + '%');\n"
	"      element?.setAttribute('width', 100 * share + '%');\n"
	"    }\n"
	"  }\n"
	"  $('reset').classList.toggle('hidden', to === boxes[0]);\n"
	"}\n"
	"function search(term) {\n"
	"  let found = 0, end = 0, pattern = null;\n"
	"  try { pattern = new RegExp(term, 'i') } catch {}\n"
	"  for (const box of boxes) {\n"
	"    const hit = !!term && (box.name.includes(term) || !!pattern?.test(box.name));\n"
	"    box.g.classList.toggle('found', hit);\n"
	"    if (hit && box.from >= end) { found += box.size; end = box.from + box.size }\n"
	"  }\n"
	"  const percent = found && 100 * found / boxes[0].size;\n"
	"  $('search').textContent = term ? percent.toFixed(1) + '% match' : 'Search';\n"
	"}\n"
	"const ask = () => search(prompt('Search for a name or a regular expression') || '');\n"
	"for (const box of boxes) {\n"
	"  box.g.onclick = () => zoom(box);\n"
	"  box.g.onmouseenter = () => $('detail').textContent = box.tip.textContent;\n"
	"}\n"
	"$('reset').onclick = () => zoom(boxes[0]);\n"
	"$('search').onclick = ask;\n"
	"onkeydown = event => {\n"
	"  if (event.key == '/' || event.key == 'f' && (event.ctrlKey || event.metaKey)) {\n"
	"    event.preventDefault();\n"
	"    ask();\n"
	"  }\n"
	"  if (event.key == 'Escape') { search(''); zoom(boxes[0]) }\n"
	"};\n";

/* The lines that agree in their first `row` names. Row 0 is one box, for all of them. */
struct box {
	size_t first_line, end_line;
	size_t row;
	uint64_t from, size; /* in the report's value */
};

struct graph {
	const struct pfr_report *report;
	struct pfr_sink *sink;
	struct pfr_report_lines *lines;
	PFR_VECTOR(struct box) boxes; /* each before those above it */
	uint64_t total;
	double least_share;
	size_t rows;
};

/* How one line stands to the lines before it. */
struct position {
	size_t shared_rows; /* with the line just before */
	uint64_t from;
};

static double share_of(const struct graph *graph, uint64_t value)
{
	return (double)value / (double)graph->total;
}

static void drop_narrow_boxes(struct graph *graph)
{
	size_t kept = 0;

	graph->least_share *= 2;
	PFR_FOR_EACH(box, &graph->boxes)
		if (share_of(graph, box->size) >= graph->least_share)
			graph->boxes.items[kept++] = *box;
	graph->boxes.count = kept;
}

/* Adds the boxes that begin with line `first`: those above the rows that it shares. */
static bool add_boxes(struct graph *graph, const struct position *positions, size_t first)
{
	const size_t top_row = graph->lines->items[first].length;

	for (size_t row = positions[first].shared_rows; row <= top_row; row++) {
		size_t end = first + 1;

		while (positions[end].shared_rows > row)
			end++;

		const uint64_t size = positions[end].from - positions[first].from;

		if (share_of(graph, size) < graph->least_share)
			break;
		if (!PFR_VECTOR_PUSH(&graph->boxes,
				     (struct box){ first, end, row, positions[first].from, size }))
			return false;
	}
	/* The boxes of the whole width stay, however deep they go. */
	while (graph->boxes.count > BOX_LIMIT && graph->least_share < 0.5)
		drop_narrow_boxes(graph);
	return true;
}

static int lay_out(struct graph *graph)
{
	const struct pfr_report_line *lines = graph->lines->items;
	const size_t count = graph->lines->count;
	/* One more, which shares no row, ends the last boxes. */
	struct position *positions = calloc(count + 1, sizeof(*positions));
	bool has_memory = true;

	if (!positions)
		return PFR_NO_MEMORY(graph->report->error);
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			positions[i].shared_rows =
				1 + pfr_report_lines_shared(&lines[i - 1], &lines[i]);
		positions[i + 1].from = pfr_saturating_add(positions[i].from,
							   lines[i].values[graph->report->value]);
	}
	graph->total = positions[count].from;
	for (size_t i = 0; has_memory && graph->total > 0 && i < count; i++)
		has_memory = add_boxes(graph, positions, i);
	free(positions);
	PFR_FOR_EACH(box, &graph->boxes)
		graph->rows = PFR_MAX(graph->rows, box->row + 1);
	return has_memory ? 0 : PFR_NO_MEMORY(graph->report->error);
}

static inline void put(const struct graph *graph, const char *markup)
{
	pfr_sink_put_string(graph->sink, markup);
}

static void put_text(const struct graph *graph, const char *text)
{
	pfr_text_put(graph->sink, text, strlen(text), PFR_TEXT_XML);
}

static void put_name(const struct graph *graph, const struct pfr_name *name)
{
	pfr_text_put(graph->sink, name->text, name->size, PFR_TEXT_XML);
}

static inline void put_number(const struct graph *graph, const char *before, uint64_t number)
{
	put(graph, before);
	pfr_sink_put_number(graph->sink, number, 0);
}

/* By hand, since printf would follow the program's locale. */
static void put_percent(const struct graph *graph, uint64_t value, unsigned int places)
{
	double percent = 100 * share_of(graph, value);

	for (unsigned int i = 0; i < places; i++)
		percent *= 10;
	pfr_sink_put_number(graph->sink, (uint64_t)(percent + 0.5), places);
	put(graph, "%");
}

/* Such as "12 samples", "1.250 s cpu" or "4096 bytes allocated". */
static void put_amount(const struct graph *graph, const struct perfring_measure *measure,
		       uint64_t value)
{
	if (strcmp(measure->unit, "nanoseconds") == 0) {
		const bool is_short = value < 1000000000;

		pfr_sink_put_number(graph->sink, value / (is_short ? 1000 : 1000000), 3);
		put(graph, is_short ? " ms " : " s ");
	} else {
		pfr_sink_put_number(graph->sink, value, 0);
		put(graph, " ");
		if (strcmp(measure->unit, "count") != 0) {
			put_text(graph, measure->unit);
			put(graph, " ");
		}
	}
	put_text(graph, measure->name);
}

static void put_description(const struct graph *graph, const struct box *box)
{
	const struct pfr_report *report = graph->report;
	uint64_t values[PFR_VALUE_LIMIT] = { 0 };

	for (size_t i = box->first_line; i < box->end_line; i++)
		pfr_add_values(values, graph->lines->items[i].values, report->schema.value_count);
	if (report->options.describe) {
		char text[DESCRIPTION_SIZE] = "";

		report->options.describe(text, sizeof(text), values,
					 100 * share_of(graph, box->size), report->options.context);
		pfr_text_put(graph->sink, text, strnlen(text, sizeof(text)), PFR_TEXT_XML);
		return;
	}
	put_percent(graph, box->size, 1);
	for (size_t i = 0; i < report->schema.value_count; i++) {
		put(graph, ", ");
		put_amount(graph, &report->schema.values[i], values[i]);
	}
}

/* Blue for user code, amber for the kernel and grey for the rest. The shade follows the name. */
static void put_colour(const struct graph *graph, const struct pfr_name *name)
{
	const unsigned int amber = 30, blue = 198;

	if (name->kind == PFR_NAME_TEXT) {
		put(graph, "#d4d4d8");
		return;
	}

	const uint64_t shade = pfr_hash(name->text, name->size, 0);

	put_number(graph, "hsl(", (name->kind == PFR_NAME_KERNEL ? amber : blue) + shade % 16);
	put_number(graph, ",80%,", 70 + shade / 16 % 12);
	put(graph, "%)");
}

/* Leaves the value of the last attribute open. */
static void put_bounds(const struct graph *graph, const struct box *box)
{
	put(graph, " x=\"");
	put_percent(graph, box->from, 4);
	put_number(graph, "\" y=\"", HEADER_HEIGHT + (graph->rows - 1 - box->row) * ROW_HEIGHT);
	put(graph, "\" width=\"");
	put_percent(graph, box->size, 4);
	put_number(graph, "\" height=\"", ROW_HEIGHT);
}

/* The colour tells that a function is the kernel's, so its name has no mark. */
static struct pfr_name name_of(const struct graph *graph, const struct box *box)
{
	if (box->row == 0)
		return (struct pfr_name){ "all", strlen("all"), PFR_NAME_TEXT };

	struct pfr_name name = *graph->lines->items[box->first_line].names[box->row - 1];

	if (box->row <= graph->report->roots.count)
		name.kind = PFR_NAME_TEXT;
	if (name.kind == PFR_NAME_KERNEL)
		name.size -= strlen(PFR_KERNEL_MARK);
	return name;
}

static void put_box(const struct graph *graph, const struct box *box)
{
	const struct pfr_name name = name_of(graph, box);

	put_number(graph, "<g data-from=\"", box->from);
	put_number(graph, "\" data-size=\"", box->size);
	put_number(graph, "\" data-row=\"", box->row);
	put(graph, "\" data-name=\"");
	put_name(graph, &name);
	put(graph, "\"><title>");
	put_name(graph, &name);
	put(graph, name.kind == PFR_NAME_KERNEL ? " (kernel): " : ": ");
	put_description(graph, box);
	put(graph, "</title><rect");
	put_bounds(graph, box);
	put(graph, "\" rx=\"2\" fill=\"");
	put_colour(graph, &name);
	put(graph, "\"/>");
	if (share_of(graph, box->size) >= LEAST_NAMED_SHARE) {
		/* An inner svg element clips the name at any width. */
		put(graph, "<svg");
		put_bounds(graph, box);
		put(graph, "\"><text x=\"3\" y=\"12\">");
		put_name(graph, &name);
		put(graph, "</text></svg>");
	}
	put(graph, "</g>\n");
}

static size_t count_notes(const struct graph *graph)
{
	char buffer[PFR_NOTE_SIZE];
	size_t count = 0;

	while (pfr_report_note(graph->report, count, buffer))
		count++;
	return count;
}

static size_t bottom_of_boxes(const struct graph *graph)
{
	return HEADER_HEIGHT + graph->rows * ROW_HEIGHT;
}

static void put_header(const struct graph *graph)
{
	const struct pfr_report *report = graph->report;
	const struct perfring_measure *measure = &report->schema.values[report->value];

	put_number(graph, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%\" height=\"",
		   bottom_of_boxes(graph) + FOOTER_HEIGHT + count_notes(graph) * NOTE_HEIGHT);
	put(graph, "\">\n<style>");
	put(graph, style);
	put(graph, "</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
		   "<svg x=\"0.8%\" width=\"98.4%\">\n<text id=\"title\" y=\"24\">");
	if (report->options.title)
		put_text(graph, report->options.title);
	else
		put_amount(graph, measure, graph->total);
	put(graph, "</text>\n<text class=\"note\" y=\"44\">Width is ");
	put_text(graph, strcmp(measure->unit, "nanoseconds") == 0 ? "time" : measure->name);
	put(graph, ". Callers are below; the kernel is amber. Click to zoom, / to search, Esc to "
		   "reset.");
	if (graph->least_share > LEAST_SHARE) {
		put_number(graph, " Boxes under 1/", (uint64_t)(1 / graph->least_share + 0.5));
		put(graph, " of the width are left out.");
	}
	put(graph, "</text>\n<text id=\"reset\" class=\"button hidden\" x=\"100%\" dx=\"-100\" "
		   "y=\"24\" text-anchor=\"end\">Reset zoom</text>\n"
		   "<text id=\"search\" class=\"button\" x=\"100%\" y=\"24\" "
		   "text-anchor=\"end\">Search</text>\n");
}

static void put_footer(const struct graph *graph)
{
	const size_t detail_y = bottom_of_boxes(graph) + ROW_HEIGHT;
	char buffer[PFR_NOTE_SIZE];
	const char *note;

	put_number(graph, "<text id=\"detail\" y=\"", detail_y);
	put(graph, "\"></text>\n");
	for (size_t i = 0; (note = pfr_report_note(graph->report, i, buffer)); i++) {
		put_number(graph, "<text class=\"note\" y=\"",
			   detail_y + ROW_HEIGHT + i * NOTE_HEIGHT);
		put(graph, "\">");
		put_text(graph, note);
		put(graph, "</text>\n");
	}
	put(graph, "</svg>\n<script><![CDATA[\n");
	put(graph, script);
	put(graph, "]]></script>\n</svg>\n");
}

int pfr_write_svg(const struct pfr_report *report)
{
	struct graph graph = { .report = report, .sink = report->sink, .least_share = LEAST_SHARE };
	int ret = pfr_report_lines_new(&graph.lines, report, &report->roots, PFR_NAMING_RAW);

	if (ret < 0)
		return ret;
	ret = lay_out(&graph);
	if (ret < 0)
		goto out;
	put_header(&graph);
	put(&graph, "<g id=\"boxes\">\n");
	PFR_FOR_EACH(box, &graph.boxes)
		put_box(&graph, box);
	put(&graph, "</g>\n");
	put_footer(&graph);
out:
	PFR_VECTOR_FREE(&graph.boxes);
	pfr_report_lines_free(graph.lines);
	return ret;
}
