// SPDX-License-Identifier: MIT
#include "file/write/tracing.h"

#include <stdio.h>

#include "file/format.h"

#define TRACING_PAGE_SIZE 4096U

/* A copy of a file of tracefs, after its 64-bit size. */
static void build_file(struct pfr_builder *out, const char *text, size_t length)
{
	pfr_build_u64(out, length);
	pfr_build(out, text, length);
}

/* perf takes the size of a long from this description of ftrace's pages, and nothing else. */
static void build_preface(struct pfr_builder *out, unsigned int long_size)
{
	const uint8_t machine[] = { PFR_HOST_IS_BIG_ENDIAN, (uint8_t)long_size };
	char page[256];

	snprintf(page, sizeof(page),
		 "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		 "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
		 "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
		 "\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:1;\n",
		 long_size, 8 + long_size, TRACING_PAGE_SIZE - 8 - long_size);
	pfr_build_text(out, PFR_TRACING_MAGIC "0.6", 1);
	pfr_build(out, machine, sizeof(machine));
	pfr_build_u32(out, TRACING_PAGE_SIZE);
	pfr_build_text(out, "header_page", 1);
	build_file(out, page, strlen(page));
	pfr_build_text(out, "header_event", 1);
	build_file(out, "", 0);
}

void pfr_tracing_build(struct pfr_builder *out, const struct pfr_tracepoints *tracepoints)
{
	if (tracepoints->all.count == 0)
		return;
	build_preface(out, perfring_tracepoint_format(tracepoints->all.items[0])->long_size);
	pfr_build_u32(out, 0); /* ftrace's own events, which can be a system like any other */

	/* A system may come more than once, so each format is a system of its own. */
	pfr_build_u32(out, tracepoints->all.count);
	PFR_FOR_EACH(tracepoint, &tracepoints->all) {
		const struct perfring_tracepoint_source *source =
			perfring_tracepoint_format(*tracepoint);

		pfr_build_text(out, source->system, 1);
		pfr_build_u32(out, 1);
		build_file(out, source->text, source->length);
	}
	pfr_build_u32(out, 0); /* the size of the kernel's symbols */
	pfr_build_u32(out, 0); /* of the printk formats */
	pfr_build_u64(out, 0); /* of the tasks' names */
}
