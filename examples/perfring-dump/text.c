// SPDX-License-Identifier: MIT
/* For people: the header, then a line for each record, and a sample's frames below it. */
#include <stdlib.h>
#include <string.h>

#include "fields.h"
#include "header.h"
#include "message.h"
#include "output.h"

#define NANOSECOND_PLACES 9

/* A frame's whole line, escaped. */
struct line {
	char *bytes;
	size_t size;
};

struct text {
	struct perfring_printer *out;
	/* Two for each symbol id, since "[unknown]" is one symbol in the kernel and out of it. */
	struct line *lines;
	size_t line_count;
};

static void print(const struct text *text, const char *bytes)
{
	perfring_printer_raw(text->out, bytes, strlen(bytes));
}

static bool is_in_kernel(perfring_frame frame)
{
	const enum perfring_mode mode = perfring_frame_mode(frame);

	return mode == PERFRING_MODE_KERNEL || mode == PERFRING_MODE_GUEST_KERNEL;
}

static bool make_line(struct line *line, const char *name, const char *ending)
{
	line->bytes = malloc(strlen("\t") + 4 * strlen(name) + strlen(ending) + 1);
	if (!line->bytes)
		return false;
	line->bytes[0] = '\t';

	const char *end = stpcpy(perfring_text_escape(line->bytes + 1, name), ending);

	line->size = (size_t)(end - line->bytes);
	return true;
}

static bool grow_lines(struct text *text, size_t count)
{
	struct line *larger = reallocarray(text->lines, count, sizeof(*larger));

	if (!larger)
		return false;
	memset(larger + text->line_count, 0, (count - text->line_count) * sizeof(*larger));
	text->lines = larger;
	text->line_count = count;
	return true;
}

static int print_frame(struct text *text, struct dump *dump, perfring_frame frame)
{
	const struct perfring_symbol *symbol;
	const int ret = perfring_system_symbol(dump->system, frame, &symbol, &dump->error);

	if (ret < 0)
		return ret;

	const size_t index = 2 * (size_t)symbol->id + is_in_kernel(frame);

	if (index >= text->line_count && !grow_lines(text, 2 * index + 64))
		return out_of_memory(&dump->error);

	struct line *line = &text->lines[index];

	if (!line->bytes && !make_line(line, symbol->name, is_in_kernel(frame) ? "_[k]\n" : "\n"))
		return out_of_memory(&dump->error);
	perfring_printer_raw(text->out, line->bytes, line->size);
	return 0;
}

static int print_inlined_calls(const struct text *text, struct dump *dump, perfring_frame frame)
{
	const struct perfring_source *calls;
	const int count = perfring_system_source(dump->system, frame, &calls, &dump->error);

	if (count < 0)
		return count;
	/* The last is the frame's own function. */
	for (int i = 0; i < count - 1; i++) {
		const char *name = *calls[i].function ? calls[i].function : "[unknown]";
		struct line line;

		if (!make_line(&line, name, " (inlined)\n"))
			return out_of_memory(&dump->error);
		perfring_printer_raw(text->out, line.bytes, line.size);
		free(line.bytes);
	}
	return 0;
}

static int print_stack(struct text *text, struct dump *dump, const struct perfring_stack *stack)
{
	const bool wants_inlined = dump->options.inlined;

	for (uint32_t i = 0; i < stack->depth; i++) {
		int ret = wants_inlined ? print_inlined_calls(text, dump, stack->frames[i]) : 0;

		if (ret < 0)
			return ret;
		ret = print_frame(text, dump, stack->frames[i]);
		if (ret < 0)
			return ret;
	}
	if (stack->cut) {
		print(text, "\t[cut] ");
		print(text, perfring_stop_text(stack->stop));
		print(text, "\n");
	}
	return 0;
}

static void print_record(const struct text *text, const struct dump *dump,
			 const struct perfring_record *record, const char *thread)
{
	char buffer[TYPE_NAME_SIZE];

	if (record->time)
		perfring_printer_decimal(text->out, NULL, record->time, NANOSECOND_PLACES);
	else
		print(text, "-");
	print(text, " ");
	print(text, type_name(dump, record->type, buffer));
	if (thread)
		perfring_printer_string(text->out, "comm", thread);
	print_fields(text->out, PERFRING_SYNTAX_PLAIN, dump->stream, record);
	print(text, "\n");
}

static int take(void *state, struct dump *dump, const struct perfring_record *record)
{
	const struct perfring_stack *stack;

	if (record->type != PERF_RECORD_SAMPLE) {
		print_record(state, dump, record, NULL);
		return perfring_system_update(dump->system, record, &dump->error);
	}

	const int ret = perfring_system_stack(dump->system, record, &stack, &dump->error);

	if (ret < 0)
		return ret;
	print_record(state, dump, record, perfring_system_thread_name(dump->system, record->tid));
	return print_stack(state, dump, stack);
}

static int start(void *state, struct dump *dump)
{
	struct text *text = state;

	print_header(dump->file);
	return perfring_printer_new(&text->out, stdout, PERFRING_SYNTAX_PLAIN, &dump->error);
}

static int flush(void *state, struct dump *dump)
{
	const struct text *text = state;

	return perfring_printer_flush(text->out, &dump->error);
}

static void free_state(void *state)
{
	const struct text *text = state;

	for (size_t i = 0; i < text->line_count; i++)
		free(text->lines[i].bytes);
	free(text->lines);
	perfring_printer_free(text->out);
}

const struct output text_output = {
	.state_size = sizeof(struct text),
	.start = start,
	.take = take,
	.flush = flush,
	.finish = flush,
	.free = free_state,
};
