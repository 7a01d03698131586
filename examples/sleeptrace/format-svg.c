// SPDX-License-Identifier: MIT
/* A flame graph in one file. It is whole without its script, which adds zoom and search. */
#include <stdlib.h>
#include <string.h>

#include "formats.h"

#define WIDTH 1200.0
#define MARGIN 10.0
#define ROW 17
#define HEADER 62
#define LETTER 6.7
/* Narrower boxes would stay invisible even when zoomed in a hundredfold. */
#define NARROWEST 0.01

static const char style[] =
	"text{font:11px monospace;fill:#111;pointer-events:none}"
	"#boxes g{cursor:pointer}#boxes g:hover rect{stroke:#111}rect{stroke:#fff;stroke-width:.5}"
	"#boxes .found rect{fill:#e879f9}.above{opacity:.5}.hidden{display:none}"
	"#title{font:bold 16px sans-serif}.note{font:11px sans-serif;fill:#555}"
	".button{font:12px sans-serif;fill:#0b57d0;cursor:pointer;pointer-events:all}";

static const char script[] =
	"const M=10,W=1180,LETTER=6.7,$=id=>document.getElementById(id);\n"
	"const boxes=[...$('boxes').children].map(g=>({g,tip:g.children[0],rect:g.children[1],\n"
	"  label:g.children[2],name:g.dataset.name,from:+g.dataset.from,size:+g.dataset.size,\n"
	"  row:+g.dataset.row}));\n"
	"function zoom(to){\n"
	"  for(const b of boxes){\n"
	"    const overlap=Math.min(b.from+b.size,to.from+to.size)-Math.max(b.from,to.from);\n"
	"    b.g.classList.toggle('hidden',overlap<=0);\n"
	"    b.g.classList.toggle('above',b.row<to.row);\n"
	"    if(overlap<=0)continue;\n"
	"    const x=M+Math.max(b.from-to.from,0)/to.size*W,width=overlap/to.size*W;\n"
	"    const room=Math.floor((width-6)/LETTER),letters=[...b.name];\n"
	"    b.rect.setAttribute('x',x);b.rect.setAttribute('width',width);\n"
	"    b.label.setAttribute('x',x+3);\n"
	"    b.label.textContent=letters.length<=room?b.name:room<3?'':\n"
	"      letters.slice(0,room-1).join('')+'\\u2026';\n"
	"  }\n"
	"  $('reset').classList.toggle('hidden',to===boxes[0]);\n"
	"}\n"
	"function search(term){\n"
	"  let found=0,end=0,pattern=null;\n"
	"  try{pattern=new RegExp(term,'i')}catch{}\n"
	"  for(const b of boxes){\n"
	"    const hit=!!term&&(b.name.includes(term)||!!pattern&&pattern.test(b.name));\n"
	"    b.g.classList.toggle('found',hit);\n"
	"    if(hit&&b.from>=end){found+=b.size;end=b.from+b.size}\n"
	"  }\n"
	"  $('search').textContent=term?`${(100*found/boxes[0].size).toFixed(1)}% "
	"match`:'Search';\n"
	"}\n"
	"const ask=()=>search(prompt('Search for a name or a regular expression')||'');\n"
	"for(const b of boxes){\n"
	"  b.g.onclick=()=>zoom(b);\n"
	"  b.g.onmouseenter=()=>$('detail').textContent=b.tip.textContent;\n"
	"}\n"
	"$('reset').onclick=()=>zoom(boxes[0]);$('search').onclick=ask;\n"
	"onkeydown=e=>{\n"
	"  if(e.key=='/'||e.key=='f'&&(e.ctrlKey||e.metaKey)){e.preventDefault();ask()}\n"
	"  if(e.key=='Escape'){search('');zoom(boxes[0])}\n"
	"};\n";

struct graph {
	const struct report *report;
	const struct site **sites; /* sorted, so that those under one box are neighbours */
	size_t rows;
};

/* Row 0 is everything, row 1 the thread, and then come the steps. NULL is past the last. */
static const char *name_at(const struct site *site, size_t row)
{
	if (row < 2)
		return row == 0 ? "all" : site->thread;
	return row - 2 < site->path->depth ? site->path->steps[row - 2].name : NULL;
}

static bool in_kernel_at(const struct site *site, size_t row)
{
	return row >= 2 && site->path->steps[row - 2].in_kernel;
}

static int compare_at(const struct site *first, const struct site *second, size_t row)
{
	const char *left = name_at(first, row), *right = name_at(second, row);

	if (!left || !right)
		return !!left - !!right;
	if (in_kernel_at(first, row) != in_kernel_at(second, row))
		return in_kernel_at(first, row) ? 1 : -1;
	return strcmp(left, right);
}

static int by_names(const void *left, const void *right)
{
	const struct site *first = *(const struct site *const *)left,
			  *second = *(const struct site *const *)right;
	int order = 0;

	for (size_t row = 1; order == 0 && (name_at(first, row) || name_at(second, row)); row++)
		order = compare_at(first, second, row);
	return order;
}

static void write_label(FILE *out, const char *name, double width)
{
	const size_t room = width > 6 ? (size_t)((width - 6) / LETTER) : 0;
	char start[256]; /* more than the widest box holds */
	size_t length = strlen(name);

	if (length > room && room < 3)
		return;
	if (length > room)
		for (length = room - 1; length > 0 && (name[length] & 0xc0) == 0x80;)
			length--;
	snprintf(start, sizeof(start), "%.*s", (int)length, name);
	text_write(out, start, TEXT_XML);
	fputs(name[length] ? "…" : "", out);
}

struct box {
	uint64_t from, total, count, estimated;
	size_t row;
};

/* Blue for user code, amber for the kernel and grey for the rest; the shade follows the name. */
static void write_colour(FILE *out, const struct site *site, size_t row)
{
	const char *name = name_at(site, row);
	unsigned int shade = 0;

	for (const char *next = name; *next; next++)
		shade = (shade * 31 + (unsigned char)*next) % 1009;
	if (row < 2 || !*site->path->steps[row - 2].file)
		fputs("#d4d4d8", out);
	else
		fprintf(out, "hsl(%u,80%%,%u%%)", (in_kernel_at(site, row) ? 30 : 198) + shade % 16,
			70 + shade / 16 % 12);
}

static void write_box(const struct graph *graph, const struct site *site, const struct box *box)
{
	const double scale = (WIDTH - 2 * MARGIN) / (double)graph->report->profile->total;
	const double x = MARGIN + (double)box->from * scale, width = (double)box->total * scale;
	const size_t y = HEADER + (graph->rows - 1 - box->row) * ROW;
	const char *name = name_at(site, box->row);
	FILE *out = graph->report->out;

	fprintf(out, "<g data-from=\"%ju\" data-size=\"%ju\" data-row=\"%zu\" data-name=\"",
		(uintmax_t)box->from, (uintmax_t)box->total, box->row);
	text_write(out, name, TEXT_XML);
	fputs("\"><title>", out);
	text_write(out, name, TEXT_XML);
	fprintf(out, "%s: %s%s, %.1f%%, %ju sleep%s</title>",
		in_kernel_at(site, box->row) ? " (kernel)" : "", box->estimated ? "~" : "",
		time_text(box->total).text, width * 100 / (WIDTH - 2 * MARGIN),
		(uintmax_t)box->count, box->count == 1 ? "" : "s");
	fprintf(out, "<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"", x,
		y, width, ROW);
	write_colour(out, site, box->row);
	fprintf(out, "\"/><text x=\"%.2f\" y=\"%zu\">", x + 3, y + ROW - 5);
	write_label(out, name, width);
	fputs("</text></g>\n", out);
}

static bool is_visible(const struct profile *profile, uint64_t total)
{
	return (double)total * WIDTH >= NARROWEST * (double)profile->total;
}

/* Draws one row above the sites from `first` to `end`, which agree below it, and all above that. */
static void draw(const struct graph *graph, size_t first, size_t end, size_t row, uint64_t from)
{
	for (size_t next = first; first < end; first = next) {
		struct box box = { from, .row = row };

		for (; next < end && compare_at(graph->sites[first], graph->sites[next], row) == 0;
		     next++) {
			box.total += graph->sites[next]->durations.total;
			box.count += graph->sites[next]->durations.count;
			box.estimated += graph->sites[next]->estimated;
		}
		from += box.total;
		if (!name_at(graph->sites[first], row) ||
		    !is_visible(graph->report->profile, box.total))
			continue;
		write_box(graph, graph->sites[first], &box);
		draw(graph, first, next, row + 1, box.from);
	}
}

int write_svg(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct graph graph = { report, calloc(profile->site_count + 1, sizeof(*graph.sites)), 1 };
	struct caveats caveats;
	FILE *out = report->out;

	if (!graph.sites)
		return out_of_memory(report->error);
	for (size_t i = 0; i < profile->site_count; i++) {
		graph.sites[i] = profile->sites[i];
		if (graph.rows < profile->sites[i]->path->depth + 2)
			graph.rows = profile->sites[i]->path->depth + 2;
	}
	qsort(graph.sites, profile->site_count, sizeof(*graph.sites), by_names);
	caveats_find(&caveats, profile);

	const size_t bottom = HEADER + graph.rows * ROW, height = bottom + 28 + caveats.count * 15;

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%zu\" "
		"viewBox=\"0 0 %.0f %zu\">\n<style>%s</style>\n",
		WIDTH, height, WIDTH, height, style);
	fprintf(out, "<rect width=\"%.0f\" height=\"%zu\" fill=\"#fff\"/>\n", WIDTH, height);
	fprintf(out, "<text id=\"title\" x=\"10\" y=\"24\">%s off the CPU",
		time_text(profile->total).text);
	fprintf(out, ", in a trace of %s</text>\n",
		time_text(profile->window.end - profile->window.start).text);
	fputs("<text class=\"note\" x=\"10\" y=\"44\">Width is time. Callers are below; the kernel "
	      "is amber. Click to zoom, / to search, Esc to reset.</text>\n"
	      "<text id=\"reset\" class=\"button hidden\" x=\"1090\" y=\"24\" "
	      "text-anchor=\"end\">Reset zoom</text>\n"
	      "<text id=\"search\" class=\"button\" x=\"1190\" y=\"24\" "
	      "text-anchor=\"end\">Search</text>\n<g id=\"boxes\">\n",
	      out);
	draw(&graph, 0, profile->site_count, 0, 0);
	fprintf(out, "</g>\n<text id=\"detail\" x=\"10\" y=\"%zu\"></text>\n", bottom + 17);
	for (size_t i = 0; i < caveats.count; i++) {
		fprintf(out, "<text class=\"note\" x=\"10\" y=\"%zu\">", bottom + 34 + i * 15);
		text_write(out, caveats.lines[i], TEXT_XML);
		fputs("</text>\n", out);
	}
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	free(graph.sites);
	return 0;
}
