// SPDX-License-Identifier: MIT
#include "file/read/tracing.h"

#include "file/read/fields.h"

struct parser {
	struct pfr_cursor bytes;
	struct perfring_tracepoint_source source;
	struct pfr_table wanted; /* its keys are the ids that the events have */
	struct pfr_tracepoints *tracepoints;
};

static struct pfr_cursor take_text(struct pfr_cursor *bytes)
{
	return pfr_cursor_take(bytes, pfr_cursor_text_length(bytes) + 1);
}

/* A copy of a file of tracefs, after its 64-bit size. */
static struct pfr_cursor take_file(struct pfr_cursor *bytes)
{
	return pfr_cursor_take(bytes, pfr_cursor_u64(bytes));
}

/* Parsing is slow, and a recording may hold every format of its kernel, so look at the id first. */
static bool is_wanted(const struct parser *parser, struct pfr_cursor format, uint64_t *id)
{
	static const char label[] = "\nID:";
	char text[512];
	const struct pfr_cursor start =
		pfr_cursor_take(&format, PFR_MIN(pfr_cursor_left(&format), sizeof(text)));

	pfr_cursor_copy_text(&start, text, sizeof(text));

	const char *line = strstr(text, label);

	if (!line)
		return false;
	*id = strtoull(line + strlen(label), NULL, 10);
	return pfr_table_find(&parser->wanted, *id);
}

static int read_system(struct parser *parser, const char *system, struct perfring_error *error)
{
	struct perfring_tracepoint_source source = parser->source;

	source.system = system;
	for (uint32_t count = pfr_take_count(&parser->bytes, 8); count > 0; count--) {
		const struct pfr_cursor format = take_file(&parser->bytes);
		uint64_t id;

		if (!is_wanted(parser, format, &id))
			continue;
		source.text = (const char *)format.at;
		source.length = pfr_cursor_left(&format);
		/* The samples are still good without a format that cannot be parsed. */
		if (pfr_tracepoints_add(parser->tracepoints, id, &source, NULL) == -ENOMEM)
			return PFR_NO_MEMORY(error);
	}
	return 0;
}

/* What comes before the formats tells the byte order and the size of a long. */
static void read_preface(struct parser *parser)
{
	static const char wide_commit[] = "commit;\toffset:8;\tsize:8;";
	struct pfr_cursor *bytes = &parser->bytes;

	take_text(bytes); /* the magic number and a version */
	parser->source.big_endian = pfr_cursor_unsigned(bytes, 1);
	parser->source.long_size = (unsigned int)pfr_cursor_unsigned(bytes, 1);
	bytes->swapped = parser->source.big_endian != PFR_HOST_IS_BIG_ENDIAN;
	pfr_cursor_u32(bytes); /* the size of a page */
	take_text(bytes);      /* "header_page" */

	/* A 32-bit perf may have run on a 64-bit kernel. The page header has the kernel's long. */
	const struct pfr_cursor page = take_file(bytes);

	if (memmem(page.at, pfr_cursor_left(&page), wide_commit, strlen(wide_commit)))
		parser->source.long_size = 8;
	take_text(bytes); /* "header_event" */
	take_file(bytes);
}

static int read_systems(struct parser *parser, struct perfring_error *error)
{
	int ret = read_system(parser, "ftrace", error);

	if (ret < 0)
		return ret;
	for (uint32_t count = pfr_take_count(&parser->bytes, 5); count > 0; count--) {
		const struct pfr_cursor name = take_text(&parser->bytes);
		char system[256];

		pfr_cursor_copy_text(&name, system, sizeof(system));
		ret = read_system(parser, system, error);
		if (ret < 0)
			return ret;
	}
	if (parser->bytes.failed)
		return PFR_FAIL_FIXED(error, EBADMSG, "tracing data is shorter than its contents");
	return 0;
}

static bool list_wanted_ids(struct pfr_table *wanted, const struct pfr_events *events)
{
	for (size_t i = 0; i < pfr_events_count(events); i++) {
		const struct perfring_attr *attr = pfr_events_at(events, i)->view.attr;

		if (attr->type == PERF_TYPE_TRACEPOINT &&
		    !pfr_table_insert(wanted, attr->config, sizeof(bool)))
			return false;
	}
	return true;
}

int pfr_tracing_read(struct pfr_tracepoints *tracepoints, const struct pfr_events *events,
		     struct pfr_cursor bytes, struct perfring_error *error)
{
	struct parser parser = { .bytes = bytes, .tracepoints = tracepoints };

	if (!pfr_cursor_starts_with(&bytes, PFR_TRACING_MAGIC))
		return PFR_FAIL_FIXED(error, EBADMSG, "tracing data lacks its magic number");
	read_preface(&parser);

	const int ret = list_wanted_ids(&parser.wanted, events) ? read_systems(&parser, error)
								: PFR_NO_MEMORY(error);

	pfr_table_free(&parser.wanted);
	return ret;
}
