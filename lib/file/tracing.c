// SPDX-License-Identifier: MIT
#include "file/tracing.h"

#include <stdio.h>

#include "base/error.h"
#include "file/format.h"

#define BIG_ENDIAN_HOST (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static struct perfring_tracepoint **slot_for(struct pfr_formats *formats, uint64_t id)
{
	return pfr_table_insert(&formats->by_id, id, sizeof(struct perfring_tracepoint *));
}

static struct pfr_cursor take_text(struct pfr_cursor *bytes)
{
	return pfr_cursor_take(bytes, pfr_cursor_length(*bytes) + 1);
}

static struct pfr_cursor take_file(struct pfr_cursor *bytes)
{
	return pfr_cursor_take(bytes, pfr_cursor_u64(bytes));
}

/* Parsing is slow, and a recording may hold every format of its kernel, so look at the id first. */
static struct perfring_tracepoint **wanted_slot(const struct pfr_formats *formats,
						struct pfr_cursor format)
{
	char start[512];

	pfr_cursor_text(pfr_cursor_take(&format, PFR_MIN(format.left, sizeof(start))), start,
			sizeof(start));

	const char *id = strstr(start, "\nID:");

	return id ? pfr_table_find(&formats->by_id, strtoull(id + 4, NULL, 10)) : NULL;
}

static int read_system(struct pfr_formats *formats, struct perfring_tracepoint_source source,
		       struct pfr_cursor *bytes, struct perfring_error *error)
{
	for (uint32_t count = pfr_cursor_count(bytes, 8); count > 0; count--) {
		const struct pfr_cursor format = take_file(bytes);
		struct perfring_tracepoint **slot = wanted_slot(formats, format);

		source.text = (const char *)format.next;
		source.length = format.left;
		/* The samples are still good without a format that cannot be parsed. */
		if (slot && !*slot &&
		    perfring_tracepoint_new_from_source(slot, &source, NULL) == -ENOMEM)
			return PFR_NO_MEMORY(error);
	}
	return 0;
}

static int read_systems(struct pfr_formats *formats, struct pfr_cursor bytes,
			struct perfring_error *error)
{
	struct perfring_tracepoint_source source = { .system = "ftrace" };
	uint8_t machine[6]; /* its byte order, the size of a long, and that of a page */
	char system[256];

	take_text(&bytes);
	pfr_cursor_copy(&bytes, machine, sizeof(machine));
	source.big_endian = machine[0];
	source.long_size = machine[1];
	bytes.swapped = source.big_endian != BIG_ENDIAN_HOST;
	take_text(&bytes);

	/* A 32-bit perf may have run on a 64-bit kernel. The page header has the kernel's long. */
	const struct pfr_cursor page = take_file(&bytes);
	static const char wide_commit[] = "commit;\toffset:8;\tsize:8;";

	if (memmem(page.next, page.left, wide_commit, strlen(wide_commit)))
		source.long_size = 8;
	take_text(&bytes);
	take_file(&bytes);

	int ret = read_system(formats, source, &bytes, error);

	source.system = system;
	for (uint32_t count = pfr_cursor_count(&bytes, 5); ret == 0 && count > 0; count--) {
		pfr_cursor_text(take_text(&bytes), system, sizeof(system));
		ret = read_system(formats, source, &bytes, error);
	}
	if (ret == 0 && bytes.overrun)
		return PFR_FAIL_FIXED(error, EBADMSG, "tracing data is shorter than its contents");
	return ret;
}

int pfr_formats_read(struct pfr_formats *formats, struct pfr_events *events,
		     struct pfr_cursor bytes, struct perfring_error *error)
{
	if (!pfr_cursor_starts(bytes, PFR_TRACING_MAGIC))
		return PFR_FAIL_FIXED(error, EBADMSG, "tracing data lacks its magic number");
	PFR_FOR_EACH(event, &events->all)
		if ((*event)->layout.attr.type == PERF_TYPE_TRACEPOINT &&
		    !slot_for(formats, (*event)->layout.attr.config))
			return PFR_NO_MEMORY(error);

	const int ret = read_systems(formats, bytes, error);

	PFR_FOR_EACH(event, &events->all)
		if ((*event)->layout.attr.type == PERF_TYPE_TRACEPOINT)
			(*event)->view.tracepoint =
				*slot_for(formats, (*event)->layout.attr.config);
	return ret;
}

int pfr_formats_copy(struct pfr_formats *formats, struct pfr_event *event,
		     const struct perfring_tracepoint *tracepoint, struct perfring_error *error)
{
	const struct perfring_tracepoint_source *source = perfring_tracepoint_format(tracepoint);

	if (source->big_endian != BIG_ENDIAN_HOST)
		return PFR_FAIL_FIXED(error, EOPNOTSUPP,
				      "tracepoints of the other byte order cannot be written");

	struct perfring_tracepoint **slot = slot_for(formats, perfring_tracepoint_id(tracepoint));

	if (!slot)
		return PFR_NO_MEMORY(error);

	const int ret = *slot ? 0 : perfring_tracepoint_new_from_source(slot, source, error);

	event->view.tracepoint = *slot;
	return ret;
}

static void write_file(struct pfr_builder *out, const char *text, size_t length)
{
	pfr_build_u64(out, length);
	pfr_build(out, text, length);
}

/* perf takes the size of a long from this description of ftrace's pages, and nothing else. */
static void write_preface(struct pfr_builder *out, unsigned int long_size)
{
	char page[256];

	snprintf(page, sizeof(page),
		 "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		 "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
		 "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
		 "\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:1;\n",
		 long_size, 8 + long_size, 4096 - 8 - long_size);
	pfr_build_text(out, PFR_TRACING_MAGIC "0.6", 1);
	pfr_build(out, (uint8_t[]){ BIG_ENDIAN_HOST, (uint8_t)long_size }, 2);
	pfr_build_u32(out, 4096);
	pfr_build_text(out, "header_page", 1);
	write_file(out, page, strlen(page));
	pfr_build_text(out, "header_event", 1);
	write_file(out, "", 0);
	pfr_build_u32(out, 0); /* ftrace's own events, which can be a system like any other */
}

void pfr_formats_write(const struct pfr_formats *formats, struct pfr_builder *out)
{
	size_t count = 0, count_at = 0;

	PFR_TABLE_FOR_EACH(struct perfring_tracepoint *, slot, &formats->by_id) {
		if (!*slot)
			continue;

		const struct perfring_tracepoint_source *source = perfring_tracepoint_format(*slot);

		if (count++ == 0) {
			write_preface(out, source->long_size);
			count_at = out->count;
			pfr_build_u32(out, 0);
		}
		/* A system may come more than once. */
		pfr_build_text(out, source->system, 1);
		pfr_build_u32(out, 1);
		write_file(out, source->text, source->length);
	}
	if (count == 0)
		return;
	pfr_build_at(out, count_at, &(uint32_t){ (uint32_t)count }, 4);
	pfr_build(out, NULL, 4 + 4 + 8); /* no kernel symbols, printk formats or task names */
}

void pfr_formats_free(struct pfr_formats *formats)
{
	PFR_TABLE_FOR_EACH(struct perfring_tracepoint *, slot, &formats->by_id)
		perfring_tracepoint_free(*slot);
	pfr_table_free(&formats->by_id);
}
