// SPDX-License-Identifier: MIT
#include "folded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN "[unknown]"
#define KERNEL_MARK "_[k]"

struct folded {
	struct tally names;  /* of threads, as they were given */
	struct tally places; /* keyed by struct place */
	const struct tally_entry *last_thread;
};

struct place {
	const struct tally_entry *thread;
	const struct perfring_stack *stack;
};

/* Many places come out as one line, so lines are merged as label numbers before they are text. */
struct lines {
	struct labels *labels;
	struct tally lines;
	uint32_t *line;
	size_t length, capacity;
};

static char *escaped(const char *text, const char *suffix, enum text_style style)
{
	const size_t size = strlen(text);
	char *copy = malloc(TEXT_ROOM(size) + strlen(suffix) + 1);

	if (copy)
		memcpy(text_escape(copy, text, size, style), suffix, strlen(suffix) + 1);
	return copy;
}

static bool in_kernel(perfring_frame frame)
{
	return perfring_frame_mode(frame) == PERFRING_MODE_KERNEL ||
	       perfring_frame_mode(frame) == PERFRING_MODE_GUEST_KERNEL;
}

int labels_get(struct labels *labels, perfring_frame frame, const struct tally_entry **label,
	       struct perfring_error *error)
{
	const struct perfring_symbol *symbol;
	const int ret = perfring_system_symbol(labels->system, frame, &symbol, error);

	if (ret < 0)
		return ret;

	/* "[unknown]" is one symbol in the kernel and out of it. */
	const size_t at = 2 * (size_t)symbol->id + in_kernel(frame);

	if (at >= labels->capacity) {
		const size_t size = sizeof(struct tally_entry *), capacity = 2 * at + 64;
		struct tally_entry **larger = reallocarray(labels->by_symbol, capacity, size);

		if (!larger)
			return out_of_memory(error);
		memset(larger + labels->capacity, 0, (capacity - labels->capacity) * size);
		labels->by_symbol = larger;
		labels->capacity = capacity;
	}
	if (!labels->by_symbol[at]) {
		char *text =
			escaped(symbol->name, in_kernel(frame) ? KERNEL_MARK : "", labels->style);

		if (symbol->lacks_file)
			labels->missing_file = symbol->path;
		labels->by_symbol[at] = text ? tally_get(&labels->texts, text, strlen(text)) : NULL;
		free(text);
	}
	*label = labels->by_symbol[at];
	return *label ? 0 : out_of_memory(error);
}

void labels_free(struct labels *labels)
{
	tally_free(&labels->texts);
	free(labels->by_symbol);
}

int folded_new(struct folded **folded, struct perfring_error *error)
{
	*folded = calloc(1, sizeof(**folded));
	return *folded ? 0 : out_of_memory(error);
}

void folded_free(struct folded *folded)
{
	if (!folded)
		return;
	tally_free(&folded->names);
	tally_free(&folded->places);
	free(folded);
}

int folded_add(struct folded *folded, const char *thread, const struct perfring_stack *stack,
	       uint64_t weight, struct perfring_error *error)
{
	if (!thread || !*thread)
		thread = UNKNOWN;
	if (!folded->last_thread || strcmp(folded->last_thread->key, thread) != 0)
		folded->last_thread = tally_get(&folded->names, thread, strlen(thread));

	const struct place place = { folded->last_thread, stack };

	if (!place.thread)
		return out_of_memory(error);

	struct tally_entry *entry = tally_get(&folded->places, &place, sizeof(place));

	if (!entry)
		return out_of_memory(error);
	entry->sum += weight;
	return 0;
}

/* Takes `label`, which is NULL if memory ran out. */
static int append_label(struct lines *lines, char *label, struct perfring_error *error)
{
	const struct tally_entry *entry =
		label ? tally_get(&lines->labels->texts, label, strlen(label)) : NULL;

	free(label);
	if (!entry)
		return out_of_memory(error);
	lines->line[lines->length++] = entry->index;
	return 0;
}

static int append_frame(struct lines *lines, perfring_frame frame, struct perfring_error *error)
{
	const struct tally_entry *label;
	const int ret = labels_get(lines->labels, frame, &label, error);

	if (ret == 0)
		lines->line[lines->length++] = label->index;
	return ret;
}

static int merge_place(struct lines *lines, const struct tally_entry *entry,
		       struct perfring_error *error)
{
	const struct place *place = (const void *)entry->key;
	size_t depth = place->stack ? place->stack->depth : 0;

	if (depth + 3 > lines->capacity) {
		free(lines->line);
		lines->capacity = 2 * (depth + 3);
		lines->line = calloc(lines->capacity, sizeof(*lines->line));
	}
	if (!lines->line)
		return out_of_memory(error);
	lines->length = 0;

	int ret = append_label(lines, escaped(place->thread->key, "", TEXT_FOLDED), error);

	if (ret == 0 && place->stack && place->stack->cut)
		ret = append_label(lines, strdup(FOLDED_CUT), error);
	while (ret == 0 && depth > 0)
		ret = append_frame(lines, place->stack->frames[--depth], error);
	if (ret == 0 && (!place->stack || place->stack->depth == 0))
		ret = append_label(lines, strdup(UNKNOWN), error);
	if (ret < 0)
		return ret;

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the caller frees lines->line. */
	struct tally_entry *line =
		tally_get(&lines->lines, lines->line, lines->length * sizeof(*lines->line));

	if (!line)
		return out_of_memory(error);
	line->sum += entry->sum;
	return 0;
}

static int compare_lines(const void *left, const void *right, void *context)
{
	struct tally_entry *const *labels = context;
	const struct tally_entry *a = *(struct tally_entry *const *)left;
	const struct tally_entry *b = *(struct tally_entry *const *)right;
	const uint32_t *in_a = (const void *)a->key, *in_b = (const void *)b->key;

	for (size_t i = 0; i < a->size / sizeof(*in_a) && i < b->size / sizeof(*in_b); i++)
		if (in_a[i] != in_b[i])
			return strcmp(labels[in_a[i]]->key, labels[in_b[i]]->key);
	return (a->size > b->size) - (a->size < b->size);
}

static void write_line(const struct tally_entry *line, const struct tally *labels, FILE *out)
{
	const uint32_t *numbers = (const void *)line->key;

	for (size_t i = 0; i < line->size / sizeof(*numbers); i++) {
		const struct tally_entry *label = labels->entries[numbers[i]];

		if (i > 0)
			putc_unlocked(';', out);
		fwrite_unlocked(label->key, 1, label->size, out);
	}
	fprintf(out, " %" PRIu64 "\n", line->sum);
}

int folded_write(struct folded *folded, struct labels *labels, FILE *out,
		 struct perfring_error *error)
{
	struct lines lines = { labels };
	int ret = 0;

	for (size_t i = 0; ret == 0 && i < folded->places.count; i++)
		ret = merge_place(&lines, folded->places.entries[i], error);
	if (ret == 0 && lines.lines.count > 0) {
		qsort_r(lines.lines.entries, lines.lines.count, sizeof(struct tally_entry *),
			compare_lines, labels->texts.entries);
		for (size_t i = 0; i < lines.lines.count; i++)
			write_line(lines.lines.entries[i], &labels->texts, out);
	}
	tally_free(&lines.lines);
	free(lines.line);
	return ret;
}
