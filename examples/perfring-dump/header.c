// SPDX-License-Identifier: MIT
#include "header.h"

#include <inttypes.h>
#include <time.h>

#include <perfring/report.h>

#define MIB (1U << 20)

/* By their bits in an attr's sample_type. */
static const char *const sample_fields[] = {
	"IP",
	"TID",
	"TIME",
	"ADDR",
	"READ",
	"CALLCHAIN",
	"ID",
	"CPU",
	"PERIOD",
	"STREAM_ID",
	"RAW",
	"BRANCH_STACK",
	"REGS_USER",
	"STACK_USER",
	"WEIGHT",
	"DATA_SRC",
	"IDENTIFIER",
	"TRANSACTION",
	"REGS_INTR",
	"PHYS_ADDR",
	"AUX",
	"CGROUP",
	"DATA_PAGE_SIZE",
	"CODE_PAGE_SIZE",
	"WEIGHT_STRUCT",
};

static void begin_line(const char *title, const char *text)
{
	printf("# %-12s ", title);
	perfring_text_write(stdout, text);
}

static void print_text(const char *title, const char *text)
{
	if (!*text)
		return;
	begin_line(title, text);
	putchar('\n');
}

static void print_list(const char *title, const char *const *words)
{
	if (!*words)
		return;
	begin_line(title, *words);
	for (words++; *words; words++) {
		putchar(' ');
		perfring_text_write(stdout, *words);
	}
	putchar('\n');
}

static void print_machine(const struct perfring_header *header)
{
	print_text("cpu", header->cpu_description);
	print_text("cpu id", header->cpu_id);
	if (header->cpus_available) {
		begin_line("cpus", "");
		printf("%u online of %u\n", header->cpus_online, header->cpus_available);
	}
	print_list("sockets", header->socket_cpus);
	print_list("cores", header->core_cpus);
	for (size_t i = 0; i < header->pmu_count; i++) {
		if (!*header->pmus[i].cpus)
			continue;
		begin_line("core type", header->pmus[i].name);
		fputs(": CPUs ", stdout);
		perfring_text_write(stdout, header->pmus[i].cpus);
		putchar('\n');
	}
	if (header->memory) {
		begin_line("memory", "");
		printf("%" PRIu64 " MiB\n", header->memory / MIB);
	}
	for (size_t i = 0; i < header->node_count; i++) {
		begin_line("node", "");
		printf("%u: %" PRIu64 " MiB, CPUs ", header->nodes[i].id,
		       header->nodes[i].memory / MIB);
		perfring_text_write(stdout, header->nodes[i].cpus);
		putchar('\n');
	}
}

static void print_clock(const struct perfring_header *header)
{
	const time_t seconds = (time_t)(header->wall_time / 1000000000);
	struct tm parts;
	char date[64];

	if (!header->wall_time || !gmtime_r(&seconds, &parts))
		return;
	strftime(date, sizeof(date), "%F %T", &parts);
	begin_line("clock", "");
	printf("clockid %d read %" PRIu64 ".%09" PRIu64 " at %s.%09" PRIu64 " UTC\n",
	       header->clockid, header->clock_time / 1000000000, header->clock_time % 1000000000,
	       date, header->wall_time % 1000000000);
}

static void print_event(const struct perfring_stream_event *event)
{
	const struct perfring_attr *attr = event->attr;
	char separator = ' ';

	begin_line(attr->joins_group ? "  with" : "event", attr->name);
	printf(": type %u, config 0x%" PRIx64 ", %s %" PRIu64 ", %zu ids,", attr->type,
	       attr->config, attr->freq ? "frequency" : "period", attr->sample_period,
	       event->id_count);
	for (size_t bit = 0; bit < sizeof(sample_fields) / sizeof(*sample_fields); bit++) {
		if (attr->sample_type >> bit & 1) {
			printf("%c%s", separator, sample_fields[bit]);
			separator = '|';
		}
	}
	putchar('\n');
}

void print_header(struct perfring_file *file)
{
	const struct perfring_header *header = perfring_file_header(file);
	const struct perfring_stream *stream = perfring_file_stream(file);
	const struct perfring_origin *origin = header->origin;

	begin_line("format", header->pipe ? "pipe mode" : "file mode");
	printf("%s%s%s\n", header->compressed ? ", zstd" : "",
	       header->swapped ? ", other byte order" : "",
	       header->incomplete ? ", incomplete" : "");
	print_text("written by", header->tool_version);
	print_list("command", header->command_line);
	print_text("host", origin->hostname);
	print_text("architecture", origin->arch);
	print_text("kernel", origin->kernel_release);
	print_text("boot", origin->boot_id);
	print_machine(header);
	print_clock(header);
	for (size_t i = 0; i < perfring_stream_event_count(stream); i++)
		print_event(perfring_stream_event_at(stream, i));
	for (size_t i = 0; i < origin->file_count; i++) {
		begin_line("build id", "");
		for (size_t byte = 0; byte < origin->files[i].build_id.size; byte++)
			printf("%02x", origin->files[i].build_id.bytes[byte]);
		putchar(' ');
		perfring_text_write(stdout, origin->files[i].path);
		putchar('\n');
	}
}
