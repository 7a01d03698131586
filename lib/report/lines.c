// SPDX-License-Identifier: MIT
#include "report/lines.h"

#include "base/error.h"
#include "profile/stacks.h"

struct builder {
	struct pfr_report_lines lines; /* first, so that it leads back here */
	const struct pfr_report *report;
	enum pfr_naming naming;
	struct pfr_set names;	    /* from a text to its struct pfr_name */
	struct pfr_set merged;	    /* from a line's names to its values */
	struct pfr_table by_frame;  /* the name of each frame's function */
	struct pfr_table by_source; /* names by the address of a label, symbol or source line */
	PFR_VECTOR(const struct pfr_name *) line;
	PFR_VECTOR(char) text;
};

/* Each function that returns a name gives NULL if memory ran out. */
static const struct pfr_name *intern_name(struct builder *builder, const char *text,
					  enum pfr_name_kind kind)
{
	const size_t size = strlen(text);

	if (!PFR_VECTOR_RESERVE(&builder->text, PFR_TEXT_ROOM(size) + sizeof(PFR_KERNEL_MARK)))
		return NULL;

	char *const start = builder->text.items;
	char *end = builder->naming == PFR_NAMING_FOLDED
			    ? pfr_text_escape(start, text, size, PFR_TEXT_FOLDED)
			    : mempcpy(start, text, size);

	if (kind == PFR_NAME_KERNEL)
		end = stpcpy(end, PFR_KERNEL_MARK);

	struct pfr_member *member =
		pfr_set_add(&builder->names, start, (size_t)(end - start), sizeof(struct pfr_name));

	if (!member)
		return NULL;

	struct pfr_name *name = pfr_member_value(member);

	name->text = member->key;
	name->size = member->size;
	/* A thread may well be named after a function. */
	name->kind = PFR_MAX(name->kind, kind);
	return name;
}

/* `text` must not move or change, since its address is what is remembered. */
static const struct pfr_name *find_name(struct builder *builder, const char *text,
					enum pfr_name_kind kind)
{
	/* One symbol, "[unknown]", is both in the kernel and out of it. */
	const uint64_t key = (uint64_t)(uintptr_t)text << 2 | kind;
	const struct pfr_name **known = pfr_table_insert(&builder->by_source, key, sizeof(*known));

	if (!known)
		return NULL;
	if (!*known)
		*known = intern_name(builder, text, kind);
	return *known;
}

static int append_text(struct builder *builder, const char *text, enum pfr_name_kind kind)
{
	const struct pfr_name *name = find_name(builder, text, kind);

	if (!name || !PFR_VECTOR_PUSH(&builder->line, name))
		return PFR_NO_MEMORY(builder->report->error);
	return 0;
}

static enum pfr_name_kind kind_of(perfring_frame frame)
{
	if (pfr_is_text_frame(frame))
		return PFR_NAME_TEXT;
	return pfr_is_kernel_frame(frame) ? PFR_NAME_KERNEL : PFR_NAME_USER;
}

static PFR_NOINLINE int append_new_frame(struct builder *builder, perfring_frame frame)
{
	const struct pfr_report *report = builder->report;
	const struct perfring_symbol *symbol;
	int ret = perfring_profile_symbol(report->profile, frame, &symbol, report->error);

	if (ret < 0)
		return ret;
	ret = append_text(builder, symbol->name, kind_of(frame));
	if (ret < 0)
		return ret;

	const struct pfr_name **slot = pfr_table_insert(&builder->by_frame, frame, sizeof(*slot));

	if (!slot)
		return PFR_NO_MEMORY(report->error);
	*slot = builder->line.items[builder->line.count - 1];
	return 0;
}

static int append_frame(struct builder *builder, perfring_frame frame)
{
	const struct pfr_name *const *known = pfr_table_find(&builder->by_frame, frame);

	if (!known)
		return append_new_frame(builder, frame);
	if (!PFR_VECTOR_PUSH(&builder->line, *known))
		return PFR_NO_MEMORY(builder->report->error);
	return 0;
}

static int append_inlined_calls(struct builder *builder, perfring_frame frame)
{
	const struct pfr_report *report = builder->report;
	const struct perfring_source *calls;
	const int count = perfring_system_source(pfr_profile_system(report->profile), frame, &calls,
						 report->error);

	if (count < 0)
		return count;
	/* The last is the function itself, which the frame has named. */
	for (int i = count - 2; i >= 0; i--) {
		const char *function = *calls[i].function ? calls[i].function : PFR_UNKNOWN;
		const int ret = append_text(builder, function, kind_of(frame));

		if (ret < 0)
			return ret;
	}
	return 0;
}

static int append_stack(struct builder *builder, const struct perfring_stack *stack)
{
	const bool wants_inlined = builder->report->options.inlined;
	int ret;

	if (stack && stack->cut) {
		ret = append_text(builder, PFR_CUT, PFR_NAME_TEXT);
		if (ret < 0)
			return ret;
	}
	if (!stack || stack->depth == 0)
		return append_text(builder, PFR_UNKNOWN, PFR_NAME_TEXT);
	for (size_t i = stack->depth; i > 0; i--) {
		const perfring_frame frame = stack->frames[i - 1];

		ret = append_frame(builder, frame);
		if (ret < 0)
			return ret;
		if (!wants_inlined || pfr_is_text_frame(frame))
			continue;
		ret = append_inlined_calls(builder, frame);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int merge_entry(struct builder *builder, const struct perfring_entry *entry,
		       const struct pfr_label_list *labels)
{
	const size_t value_count = builder->report->schema.value_count;
	int ret;

	builder->line.count = 0;
	for (size_t i = 0; i < labels->count; i++) {
		const char *label = entry->labels[labels->items[i]];

		ret = append_text(builder, *label ? label : PFR_UNKNOWN, PFR_NAME_TEXT);
		if (ret < 0)
			return ret;
	}
	ret = append_stack(builder, entry->stack);
	if (ret < 0)
		return ret;

	struct pfr_member *line = pfr_set_add(&builder->merged, builder->line.items,
					      builder->line.count * sizeof(*builder->line.items),
					      value_count * sizeof(uint64_t));

	if (!line)
		return PFR_NO_MEMORY(builder->report->error);
	pfr_add_values(pfr_member_value(line), entry->values, value_count);
	return 0;
}

static int compare_names(const void *left, const void *right)
{
	const struct pfr_member *const *first = left, *const *second = right;

	return strcmp((*first)->key, (*second)->key);
}

static int compare_lines(const void *left, const void *right)
{
	const struct pfr_report_line *first = left, *second = right;
	const size_t shared = pfr_report_lines_shared(first, second);

	if (shared == first->length)
		return shared == second->length ? 0 : -1;
	if (shared == second->length)
		return 1;
	return first->names[shared]->rank < second->names[shared]->rank ? -1 : 1;
}

/* Names are put in order once, so that comparing two lines compares no text. */
static void rank_names(struct pfr_set *names)
{
	qsort(names->members.items, names->members.count, sizeof(*names->members.items),
	      compare_names);
	for (size_t i = 0; i < names->members.count; i++) {
		struct pfr_name *name = pfr_member_value(names->members.items[i]);

		name->rank = (uint32_t)i;
	}
}

static int sort_lines(struct builder *builder)
{
	struct pfr_report_lines *lines = &builder->lines;

	if (builder->merged.members.count == 0)
		return 0;
	lines->items = calloc(builder->merged.members.count, sizeof(*lines->items));
	if (!lines->items)
		return PFR_NO_MEMORY(builder->report->error);
	PFR_FOR_EACH(member, &builder->merged.members)
		lines->items[lines->count++] = (struct pfr_report_line){
			.names = (const void *)(*member)->key,
			.length = (*member)->size / sizeof(struct pfr_name *),
			.values = pfr_member_value(*member),
		};
	rank_names(&builder->names);
	qsort(lines->items, lines->count, sizeof(*lines->items), compare_lines);
	return 0;
}

int pfr_report_lines_new(struct pfr_report_lines **lines, const struct pfr_report *report,
			 const struct pfr_label_list *labels, enum pfr_naming naming)
{
	struct builder *builder = calloc(1, sizeof(*builder));
	const struct perfring_entry *entry;
	int ret;

	if (!builder)
		return PFR_NO_MEMORY(report->error);
	builder->report = report;
	builder->naming = naming;
	for (size_t i = 0; (entry = perfring_profile_entry(report->profile, i)); i++) {
		ret = merge_entry(builder, entry, labels);
		if (ret < 0)
			goto fail;
	}
	ret = sort_lines(builder);
	if (ret < 0)
		goto fail;
	*lines = &builder->lines;
	return 0;

fail:
	pfr_report_lines_free(&builder->lines);
	return ret;
}

void pfr_report_lines_free(struct pfr_report_lines *lines)
{
	struct builder *builder = (struct builder *)lines;

	free(lines->items);
	pfr_set_free(&builder->names);
	pfr_set_free(&builder->merged);
	pfr_table_free(&builder->by_frame);
	pfr_table_free(&builder->by_source);
	PFR_VECTOR_FREE(&builder->line);
	PFR_VECTOR_FREE(&builder->text);
	free(builder);
}
