// SPDX-License-Identifier: MIT
#include "profile.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Further threads are summed up by name, so that a storm of processes takes no more memory. */
#define MOST_ROWS 4096U

const char *state_name(enum perfring_state state)
{
	static const char *const names[] = {
		[PERFRING_STATE_UNKNOWN] = "asleep",
		[PERFRING_STATE_RUNNABLE] = "runnable",
		[PERFRING_STATE_INTERRUPTIBLE] = "interruptible",
		[PERFRING_STATE_UNINTERRUPTIBLE] = "uninterruptible",
		[PERFRING_STATE_STOPPED] = "stopped",
		[PERFRING_STATE_DEAD] = "exiting",
		[PERFRING_STATE_IDLE] = "idle",
	};

	return names[state];
}

/* Equal names get the same pointer. */
static const char *intern(struct profile *profile, const char *name)
{
	const char *text = name && *name ? name : "[unknown]";
	const struct tally_entry *entry = tally_get(&profile->names, text, strlen(text));

	return entry ? entry->key : NULL;
}

static bool wants_thread(const struct profile *profile, int32_t tid, const char *name)
{
	const struct options *options = profile->options;

	for (size_t i = 0; i < options->thread_filter_count; i++) {
		const char *filter = options->thread_filters[i];
		char *end;

		if (strtol(filter, &end, 10) == tid && *end == '\0')
			return true;
		/* The kernel keeps 15 bytes of a name. */
		if (name &&
		    (fnmatch(filter, name, FNM_CASEFOLD) == 0 || strncmp(filter, name, 15) == 0))
			return true;
	}
	return options->thread_filter_count == 0;
}

bool profile_wants_sleep(const struct profile *profile, const struct perfring_sleep *sleep)
{
	return profile->options->states >> sleep->state & 1 &&
	       wants_thread(profile, sleep->tid, sleep->name);
}

static const char *waker_name(const struct perfring_waker *waker)
{
	if (waker->kind == PERFRING_WAKER_THREAD)
		return waker->tid ? waker->name : "[outside the namespace]";
	return waker->kind == PERFRING_WAKER_INTERRUPT ? "[interrupt]" : "[not observed]";
}

int profile_add_sleep(struct profile *profile, const struct perfring_sleep *sleep,
		      const struct kind **added, struct perfring_error *error)
{
	*added = NULL;
	if (sleep->basis == PERFRING_BASIS_SKIPPED)
		return 0;
	if (!profile_wants_sleep(profile, sleep)) {
		if (sleep->state == PERFRING_STATE_UNKNOWN &&
		    profile->options->states != 1U << PERFRING_STATE_RUNNABLE &&
		    wants_thread(profile, sleep->tid, sleep->name))
			profile->stateless += sleep->duration;
		return 0;
	}

	const struct kind_key key = {
		intern(profile, sleep->name),
		intern(profile, waker_name(&sleep->waker)),
		sleep->stack,
		sleep->waker.stack,
		sleep->state,
		sleep->waker.kind,
	};
	struct kind *kind = key.thread && key.waker_name
				    ? tally_value(&profile->kinds, &key, sizeof(key), sizeof(*kind))
				    : NULL;

	if (!kind ||
	    !durations_add(&kind->durations, sleep->duration, sleep->count, sleep->longest))
		return out_of_memory(error);
	kind->key = key;
	kind->cpu_wait += sleep->waker.cpu_wait;
	kind->estimated += sleep->basis == PERFRING_BASIS_ESTIMATED ? sleep->duration : 0;
	*added = kind;
	return 0;
}

void row_add(struct row *row, const struct perfring_thread *totals, uint64_t threads)
{
	row->threads += threads;
	row->totals.running += totals->running;
	row->totals.asleep += totals->asleep;
	row->totals.waiting += totals->waiting;
	row->totals.unknown += totals->unknown;
	row->totals.sleeps += totals->sleeps;
	row->totals.preemptions += totals->preemptions;
}

int profile_add_thread(struct profile *profile, const struct perfring_thread *thread,
		       struct perfring_error *error)
{
	if (!wants_thread(profile, thread->tid, thread->name))
		return 0;

	const bool has_room = profile->row_index.count < MOST_ROWS;
	const struct {
		const char *name;
		int32_t pid, tid;
	} key = { intern(profile, thread->name), has_room ? thread->pid : 0,
		  has_room ? thread->tid : 0 };
	struct row *row =
		key.name ? tally_value(&profile->row_index, &key, sizeof(key), sizeof(*row)) : NULL;

	if (!row)
		return out_of_memory(error);
	row->totals.name = key.name;
	row->totals.pid = key.pid;
	row->totals.tid = key.tid;
	row_add(row, thread, 1);
	return 0;
}

static int add_to_waker(struct profile *profile, const struct kind *kind,
			struct perfring_error *error)
{
	struct {
		const void *site, *name;
		const struct path *path;
	} key = { kind->site, kind->key.waker_name, NULL };
	const int ret = paths_of_waker(&profile->paths, kind->key.waker_stack, kind->key.waker_kind,
				       &key.path, error);
	struct waker *waker =
		ret < 0 ? NULL
			: tally_value(&profile->waker_index, &key, sizeof(key), sizeof(*waker));

	if (!waker)
		return ret < 0 ? ret : out_of_memory(error);
	*waker = (struct waker){
		kind->site,
		kind->key.waker_kind,
		kind->key.waker_name,
		key.path,
		waker->total + kind->durations.total,
		waker->count + kind->durations.count,
		waker->cpu_wait + kind->cpu_wait,
	};
	return 0;
}

static int add_to_site(struct profile *profile, struct kind *kind, struct perfring_error *error)
{
	const struct perfring_stack *stack = kind->key.stack;
	struct {
		const char *thread;
		const struct path *path;
		uintptr_t state;
	} key = { kind->key.thread, NULL, kind->key.state };
	const int ret = paths_of_sleep(&profile->paths, stack, &key.path, error);

	if (ret < 0)
		return ret;
	key.path = paths_completed(&profile->paths, key.path);

	struct site *site = tally_value(&profile->site_index, &key, sizeof(key), sizeof(*site));

	if (!site || !durations_merge(&site->durations, &kind->durations))
		return out_of_memory(error);
	site->thread = key.thread;
	site->path = key.path;
	site->state = kind->key.state;
	site->has_stack = stack != NULL;
	site->estimated += kind->estimated;
	kind->site = site;
	profile->total += kind->durations.total;
	profile->estimated += kind->estimated;
	profile->unattributed += stack ? 0 : kind->durations.total;
	profile->cut += stack && stack->cut ? kind->durations.total : 0;
	return add_to_waker(profile, kind, error);
}

static uint64_t site_weight(const void *site)
{
	return ((const struct site *)site)->durations.total;
}

static uint64_t waker_weight(const void *waker)
{
	return ((const struct waker *)waker)->total;
}

static uint64_t row_weight(const void *row)
{
	const struct perfring_thread *totals = &((const struct row *)row)->totals;

	return totals->running + totals->asleep + totals->waiting;
}

struct ranked {
	uint64_t weight;
	const struct tally_entry *entry;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct ranked *first = left, *second = right;

	if (first->weight != second->weight)
		return first->weight < second->weight ? 1 : -1;
	return (first->entry->index > second->entry->index) -
	       (first->entry->index < second->entry->index);
}

/* Returns an array of the tally's values, or NULL. */
static void *rank(const struct tally *tally, uint64_t (*weight)(const void *value))
{
	struct ranked *order = calloc(tally->count + 1, sizeof(*order));
	void **values = order ? calloc(tally->count + 1, sizeof(*values)) : NULL;

	for (size_t i = 0; values && i < tally->count; i++)
		order[i] = (struct ranked){ weight(tally->entries[i]->value), tally->entries[i] };
	if (values)
		qsort(order, tally->count, sizeof(*order), heaviest_first);
	for (size_t i = 0; values && i < tally->count; i++)
		values[i] = order[i].entry->value;
	free(order);
	return values;
}

/* Gives each site its stretch of one array. */
static bool deal_wakers(struct profile *profile)
{
	const size_t count = profile->waker_index.count;
	struct waker **ranked = rank(&profile->waker_index, waker_weight);
	struct waker **next = profile->wakers = ranked ? calloc(count + 1, sizeof(*next)) : NULL;

	for (size_t i = 0; next && i < count; i++)
		ranked[i]->site->waker_count++;
	for (size_t i = 0; next && i < profile->site_count; i++) {
		profile->sites[i]->wakers = next;
		next += profile->sites[i]->waker_count;
		profile->sites[i]->waker_count = 0;
	}
	for (size_t i = 0; next && i < count; i++)
		ranked[i]->site->wakers[ranked[i]->site->waker_count++] = ranked[i];
	free(ranked);
	return next != NULL;
}

int profile_resolve(struct profile *profile, const struct perfring_window *window,
		    struct perfring_error *error)
{
	const struct path *path;
	int ret = 0;

	profile->window = *window;
	profile->paths.system = profile->system;
	/* A path can be completed only when all are known. */
	for (size_t i = 0; ret == 0 && i < profile->kinds.count; i++)
		ret = paths_of_sleep(
			&profile->paths,
			((const struct kind *)profile->kinds.entries[i]->value)->key.stack, &path,
			error);
	for (size_t i = 0; ret == 0 && i < profile->kinds.count; i++)
		ret = add_to_site(profile, profile->kinds.entries[i]->value, error);
	if (ret < 0)
		return ret;
	profile->sites = rank(&profile->site_index, site_weight);
	profile->rows = rank(&profile->row_index, row_weight);
	profile->site_count = profile->site_index.count;
	profile->row_count = profile->row_index.count;
	return profile->sites && profile->rows && deal_wakers(profile) ? 0 : out_of_memory(error);
}

void profile_clear(struct profile *profile)
{
	for (size_t i = 0; i < profile->kinds.count; i++)
		if (profile->kinds.entries[i]->value)
			durations_free(
				&((struct kind *)profile->kinds.entries[i]->value)->durations);
	for (size_t i = 0; i < profile->site_index.count; i++)
		if (profile->site_index.entries[i]->value)
			durations_free(
				&((struct site *)profile->site_index.entries[i]->value)->durations);
	tally_free(&profile->names);
	tally_free(&profile->kinds);
	tally_free(&profile->row_index);
	tally_free(&profile->site_index);
	tally_free(&profile->waker_index);
	paths_free(&profile->paths);
	free(profile->sites);
	free(profile->wakers);
	free(profile->rows);
	*profile = (struct profile){ profile->options, profile->system };
}
