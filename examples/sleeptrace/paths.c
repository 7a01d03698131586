// SPDX-License-Identifier: MIT
#include "paths.h"

#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "table.h"

/* The path of one stack in one role. */
struct known_path {
	const struct perfring_entry *entry;
	struct path path;
	enum path_role role;
	uint32_t user_reading;		     /* as `reading`, for the user steps alone */
	const struct known_path *next_alike; /* another that was sampled with these user steps */
};

/* The sleepers' paths that were sampled with the same user steps, one for each reading. */
struct alike_list {
	const struct perfring_entry *entry;
	const struct known_path *first;
};

struct paths {
	struct perfring_system *system;
	struct table known, alike, missing_files;
	struct perfring_profile *readings; /* interns stacks of names, and has no entries */
};

static void release_path(void *item)
{
	free(((struct known_path *)item)->path.steps);
}

/* These tables are keyed by one label, and count how often they are asked. */
static const char *const key_label[] = { "key", NULL };
static const struct perfring_measure uses[] = { { "uses", "count" }, { 0 } };
static const uint64_t once = 1;

static const struct table_shape known_shape = { key_label, uses, sizeof(struct known_path),
						release_path };
static const struct table_shape alike_shape = { key_label, uses, sizeof(struct alike_list) };
static const struct table_shape file_shape = { key_label, uses,
					       sizeof(const struct perfring_entry *) };

static int init_tables(struct paths *paths, struct perfring_error *error)
{
	int ret = table_init(&paths->known, paths->system, &known_shape, error);

	if (ret < 0)
		return ret;
	ret = table_init(&paths->alike, NULL, &alike_shape, error);
	if (ret < 0)
		return ret;
	ret = table_init(&paths->missing_files, NULL, &file_shape, error);
	if (ret < 0)
		return ret;
	return perfring_profile_new(&paths->readings, paths->system, NULL, error);
}

int paths_new(struct paths **paths, struct perfring_system *system, struct perfring_error *error)
{
	struct paths *made = calloc(1, sizeof(*made));

	if (!made)
		return out_of_memory(error);
	made->system = system;

	const int ret = init_tables(made, error);

	if (ret < 0) {
		paths_free(made);
		return ret;
	}
	*paths = made;
	return 0;
}

void paths_free(struct paths *paths)
{
	if (!paths)
		return;
	table_free(&paths->known);
	table_free(&paths->alike);
	table_free(&paths->missing_files);
	perfring_profile_free(paths->readings);
	free(paths);
}

void paths_reset(struct paths *paths)
{
	table_reset(&paths->known);
	table_reset(&paths->alike);
	table_reset(&paths->missing_files);
	perfring_profile_reset(paths->readings);
}

static void append_mark(struct path *path, const char *name)
{
	path->steps[path->depth++] = (struct step){ .name = name, .file = "" };
}

static int append_frame(struct paths *paths, struct path *path, perfring_frame frame,
			struct perfring_error *error)
{
	const struct perfring_symbol *symbol;
	const int ret = perfring_system_symbol(paths->system, frame, &symbol, error);

	if (ret < 0)
		return ret;
	if (symbol->lacks_file &&
	    !table_add(&paths->missing_files, NULL, &symbol->path, &once, error))
		return -error->code;
	path->steps[path->depth++] =
		(struct step){ symbol->name, symbol->path, frame,
			       perfring_frame_mode(frame) == PERFRING_MODE_KERNEL };
	return 0;
}

static const struct step *innermost(const struct path *path)
{
	return &path->steps[path->depth - 1];
}

static void drop_tracing_steps(struct path *path)
{
	const size_t whole_depth = path->depth;

	while (path->depth > 0 && step_is_tracing(innermost(path)))
		path->depth--;
	/* Linux 5.10 gives the function that holds a tracepoint twice. */
	if (path->depth == whole_depth && path->depth >= 2 && innermost(path)->in_kernel &&
	    strcmp(innermost(path)->name, path->steps[path->depth - 2].name) == 0)
		path->depth--;
}

/* What lies outside an interrupt's entry belongs to the thread that happened to be running. */
static void drop_interrupted_steps(struct path *path)
{
	for (size_t at = path->depth; at-- > 0;) {
		if (step_is_interrupt_entry(&path->steps[at])) {
			path->depth -= at;
			memmove(path->steps, path->steps + at, path->depth * sizeof(*path->steps));
			return;
		}
	}
}

static int name_steps(struct paths *paths, const struct perfring_stack *stack, enum path_role role,
		      struct path *path, struct perfring_error *error)
{
	if (stack->cut)
		append_mark(path, "[cut]");
	for (uint32_t i = stack->depth; i-- > 0;) {
		const int ret = append_frame(paths, path, stack->frames[i], error);

		if (ret < 0)
			return ret;
	}
	drop_tracing_steps(path);
	if (role == PATH_INTERRUPT)
		drop_interrupted_steps(path);
	return 0;
}

/* Numbers a sequence of names that follows the sequence numbered `before`. */
static int find_reading(struct paths *paths, const struct step *steps, size_t count,
			const char *before, uint32_t *reading, struct perfring_error *error)
{
	perfring_frame *names = calloc(count + 1, sizeof(*names));
	const struct perfring_stack *interned;
	int ret;

	if (!names)
		return out_of_memory(error);
	for (size_t i = 0; i <= count; i++) {
		ret = perfring_profile_text_frame(
			paths->readings, i < count ? steps[i].name : before, &names[i], error);
		if (ret < 0)
			goto out;
	}
	ret = perfring_profile_stack(paths->readings, names, count + 1, false, &interned, error);
	if (ret < 0)
		goto out;
	*reading = interned->id;
out:
	free(names);
	return ret;
}

static int find_readings(struct paths *paths, struct known_path *known,
			 struct perfring_error *error)
{
	struct path *path = &known->path;
	const int ret = find_reading(paths, path->steps, path->user_depth, "user",
				     &known->user_reading, error);

	if (ret < 0)
		return ret;
	return find_reading(paths, path->steps + path->user_depth, path->depth - path->user_depth,
			    number_label(known->user_reading).text, &path->reading, error);
}

static int make_path(struct paths *paths, const struct perfring_stack *stack,
		     struct known_path *known, struct perfring_error *error)
{
	struct path *path = &known->path;

	/* There is room for one mark. */
	path->steps = calloc((stack ? stack->depth : 0) + 1, sizeof(*path->steps));
	if (!path->steps)
		return out_of_memory(error);
	if (stack) {
		const int ret = name_steps(paths, stack, known->role, path, error);

		if (ret < 0)
			return ret;
	}
	if (path->depth == 0 && known->role == PATH_SLEEPER)
		append_mark(path, stack ? "[unknown]" : "[unattributed]");
	while (path->user_depth < path->depth && !path->steps[path->user_depth].in_kernel)
		path->user_depth++;
	return find_readings(paths, known, error);
}

int paths_get(struct paths *paths, const struct perfring_stack *stack, enum path_role role,
	      const struct path **path, struct perfring_error *error)
{
	const struct number_label label = number_label(role);
	struct known_path *known =
		table_add(&paths->known, stack, (const char *[]){ label.text }, &once, error);

	if (!known)
		return -error->code;
	*path = &known->path;
	if (known->path.steps)
		return 0;
	known->role = role;
	return make_path(paths, stack, known, error);
}

static bool has_kernel_steps(const struct known_path *known)
{
	return known->role == PATH_SLEEPER && known->path.depth > known->path.user_depth;
}

static bool was_sampled(const struct known_path *known)
{
	return has_kernel_steps(known) && strcmp(innermost(&known->path)->name, "__schedule") == 0;
}

static struct alike_list *find_alike(struct paths *paths, const struct known_path *known,
				     struct perfring_error *error)
{
	const struct number_label label = number_label(known->user_reading);

	return table_add(&paths->alike, NULL, (const char *[]){ label.text }, &once, error);
}

static void add_to_list(struct alike_list *list, struct known_path *known)
{
	for (const struct known_path *other = list->first; other; other = other->next_alike)
		if (other->path.reading == known->path.reading)
			return;
	known->next_alike = list->first;
	list->first = known;
}

/* Whether `whole` has the kernel steps of `partial`, in order, and perhaps others among them. */
static bool has_steps_of(const struct path *whole, const struct path *partial)
{
	size_t matched = partial->user_depth;

	for (size_t i = whole->user_depth; i < whole->depth && matched < partial->depth; i++)
		if (strcmp(whole->steps[i].name, partial->steps[matched].name) == 0)
			matched++;
	return matched == partial->depth;
}

/* Returns the path of the list that adds least to `partial`, or NULL. */
static const struct path *find_closest(const struct alike_list *list, const struct path *partial)
{
	const struct path *closest = NULL;

	for (const struct known_path *other = list->first; other; other = other->next_alike)
		if (has_steps_of(&other->path, partial) &&
		    (!closest || other->path.depth <= closest->depth))
			closest = &other->path;
	return closest;
}

static int take_kernel_steps(struct path *path, const struct path *whole,
			     struct perfring_error *error)
{
	struct step *steps = reallocarray(path->steps, whole->depth, sizeof(*steps));

	if (!steps)
		return out_of_memory(error);
	memcpy(steps + path->user_depth, whole->steps + path->user_depth,
	       (whole->depth - path->user_depth) * sizeof(*steps));
	*path = (struct path){ steps, whole->depth, path->user_depth, whole->reading };
	return 0;
}

static int list_sampled_paths(struct paths *paths, struct perfring_error *error)
{
	for (size_t i = 0; i < paths->known.count; i++) {
		struct known_path *known = paths->known.items[i];

		if (!was_sampled(known))
			continue;

		struct alike_list *list = find_alike(paths, known, error);

		if (!list)
			return -error->code;
		add_to_list(list, known);
	}
	return 0;
}

static int complete_path(struct paths *paths, struct known_path *known,
			 struct perfring_error *error)
{
	if (!has_kernel_steps(known) || was_sampled(known))
		return 0;

	const struct alike_list *list = find_alike(paths, known, error);

	if (!list)
		return -error->code;

	const struct path *whole = find_closest(list, &known->path);

	return whole ? take_kernel_steps(&known->path, whole, error) : 0;
}

int paths_complete(struct paths *paths, struct perfring_error *error)
{
	int ret = list_sampled_paths(paths, error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < paths->known.count; i++) {
		ret = complete_path(paths, paths->known.items[i], error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

const char *paths_missing_file(const struct paths *paths, size_t index)
{
	const struct perfring_entry *entry =
		perfring_profile_entry(paths->missing_files.profile, index);

	return entry ? entry->labels[0] : NULL;
}
