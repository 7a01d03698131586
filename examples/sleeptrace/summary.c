// SPDX-License-Identifier: MIT
#include "summary.h"

#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include <perfring/report.h>

#include "failure.h"
#include "table.h"

/* Further threads are summed up by name, so that a storm of processes takes no more memory. */
#define MOST_ROWS 4096U
/* The kernel keeps this much of a thread's name. */
#define LONGEST_THREAD_NAME 15
#define RECENT_GROUPS 1024U

struct summary {
	const struct options *options;
	struct table groups, sites, wakers, rows;
	struct group *recent_groups[RECENT_GROUPS];
	void *matched_threads; /* a tsearch tree of the ids whose sleeps --thread has let through */
	struct paths *paths;
	struct findings findings;
};

static const struct perfring_measure sums[SUM_COUNT + 1] = {
	[SUM_SLEEPS] = { "sleeps", "count" },
	[SUM_OFF_CPU] = { "off_cpu", "nanoseconds" },
	[SUM_ESTIMATED] = { "estimated", "nanoseconds" },
	[SUM_CPU_WAIT] = { "cpu_wait", "nanoseconds" },
	[SUM_KERNEL_ESTIMATED] = { "kernel_estimated", "nanoseconds" },
	[SUM_WAKER_KERNEL_ESTIMATED] = { "waker_kernel_estimated", "nanoseconds" },
};

static const struct perfring_measure row_sums[ROW_COUNT + 1] = {
	[ROW_THREADS] = { "threads", "count" },
	[ROW_RUNNING] = { "running", "nanoseconds" },
	[ROW_ASLEEP] = { "asleep", "nanoseconds" },
	[ROW_WAITING] = { "waiting", "nanoseconds" },
	[ROW_UNKNOWN] = { "unknown", "nanoseconds" },
	[ROW_SLEEPS] = { "sleeps", "count" },
	[ROW_PREEMPTIONS] = { "preemptions", "count" },
	[ROW_KNOWN_TIME] = { "known", "nanoseconds" },
};

static void release_group(void *group)
{
	durations_free(&((struct group *)group)->durations);
}

static void release_site(void *site)
{
	durations_free(&((struct site *)site)->durations);
}

/* The last label of each is a number_label of whatever else tells two items apart. */
static const char *const group_labels[] = { "thread", "waker", "rest", NULL };
static const char *const site_labels[] = { "thread", "rest", NULL };
static const char *const waker_labels[] = { "waker", "site", "rest", NULL };
static const char *const row_labels[] = { "thread", "ids", NULL };

static const struct table_shape group_shape = { group_labels, sums, sizeof(struct group),
						release_group };
static const struct table_shape site_shape = { site_labels, sums, sizeof(struct site),
					       release_site };
static const struct table_shape waker_shape = { waker_labels, sums, sizeof(struct waker) };
static const struct table_shape row_shape = { row_labels, row_sums, sizeof(struct row) };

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

	return (size_t)state < sizeof(names) / sizeof(*names) ? names[state] : "asleep";
}

static int init_tables(struct summary *summary, struct perfring_system *system,
		       struct perfring_error *error)
{
	int ret = table_init(&summary->groups, system, &group_shape, error);

	if (ret < 0)
		return ret;
	ret = table_init(&summary->sites, NULL, &site_shape, error);
	if (ret < 0)
		return ret;
	ret = table_init(&summary->wakers, NULL, &waker_shape, error);
	if (ret < 0)
		return ret;
	ret = table_init(&summary->rows, NULL, &row_shape, error);
	if (ret < 0)
		return ret;
	return paths_new(&summary->paths, system, error);
}

int summary_new(struct summary **summary, const struct options *options,
		struct perfring_system *system, struct perfring_error *error)
{
	struct summary *made = calloc(1, sizeof(*made));

	if (!made)
		return out_of_memory(error);
	made->options = options;
	made->findings.system = system;

	const int ret = init_tables(made, system, error);

	if (ret < 0) {
		summary_free(made);
		return ret;
	}
	*summary = made;
	return 0;
}

static void clear_findings(struct findings *findings)
{
	free(findings->groups);
	free(findings->sites);
	free(findings->rows);
	*findings = (struct findings){ .system = findings->system };
}

void summary_reset(struct summary *summary)
{
	clear_findings(&summary->findings);
	memset(summary->recent_groups, 0, sizeof(summary->recent_groups));
	table_reset(&summary->groups);
	table_reset(&summary->sites);
	table_reset(&summary->wakers);
	table_reset(&summary->rows);
	paths_reset(summary->paths);
}

static void keep_key(void *key)
{
	(void)key;
}

void summary_free(struct summary *summary)
{
	if (!summary)
		return;
	clear_findings(&summary->findings);
	table_free(&summary->groups);
	table_free(&summary->sites);
	table_free(&summary->wakers);
	table_free(&summary->rows);
	tdestroy(summary->matched_threads, keep_key);
	paths_free(summary->paths);
	free(summary);
}

static bool matches_thread(const char *filter, int32_t tid, const char *name)
{
	char *end;

	if (strtol(filter, &end, 10) == tid && *end == '\0')
		return true;
	if (!name)
		return false;
	if (fnmatch(filter, name, FNM_CASEFOLD) == 0 ||
	    strncasecmp(filter, name, LONGEST_THREAD_NAME) == 0)
		return true;

	/* People copy a name from the report, where some bytes are escaped. */
	char printed[4 * LONGEST_THREAD_NAME + 1];

	if (!strchr(filter, '\\') || strlen(name) > LONGEST_THREAD_NAME)
		return false;
	perfring_text_escape(printed, name);
	return strcasecmp(filter, printed) == 0;
}

static bool wants_thread(const struct options *options, int32_t tid, const char *name)
{
	for (size_t i = 0; i < options->thread_filter_count; i++)
		if (matches_thread(options->thread_filters[i], tid, name))
			return true;
	return options->thread_filter_count == 0;
}

static int compare_keys(const void *left, const void *right)
{
	return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static const void *key_of(int32_t tid)
{
	return (const void *)(uintptr_t)(uint32_t)tid;
}

/* Whether --state might have selected a sleep, had its state been known. */
static bool may_be_wanted(const struct options *options, enum perfring_state state)
{
	return state == PERFRING_STATE_UNKNOWN &&
	       options->states != STATE_BIT(PERFRING_STATE_RUNNABLE);
}

static const char *name_or_unknown(const char *name)
{
	return name && *name ? name : "[unknown]";
}

static enum end end_of(const struct perfring_sleep *sleep)
{
	/* A preempted thread is not asleep, and nobody wakes it. */
	if (sleep->state == PERFRING_STATE_RUNNABLE)
		return END_UNOBSERVED;
	if (sleep->ending == PERFRING_ENDING_STILL_ASLEEP)
		return END_STILL_ASLEEP;
	if (sleep->ending == PERFRING_ENDING_EXIT)
		return END_EXIT;
	if (sleep->waker.kind == PERFRING_WAKER_THREAD)
		return END_THREAD;
	return sleep->waker.kind == PERFRING_WAKER_INTERRUPT ? END_INTERRUPT : END_UNOBSERVED;
}

static const char *waker_name(enum end end, const struct perfring_waker *waker)
{
	static const char *const names[] = {
		[END_UNOBSERVED] = "[not observed]",
		[END_INTERRUPT] = "[interrupt]",
		[END_STILL_ASLEEP] = "[still asleep]",
		[END_EXIT] = "[ended by exit]",
	};

	if (end != END_THREAD)
		return names[end];
	return waker->tid ? name_or_unknown(waker->name) : "[outside the namespace]";
}

/* Makes one label of a number and a value of an enum, which is below 16. */
static uint64_t with_enum(uint64_t number, unsigned int value)
{
	return number << 4 | value;
}

static uint64_t stack_number(const struct perfring_stack *stack)
{
	return stack ? stack->id + UINT64_C(1) : 0;
}

static struct group *look_up_group(struct summary *summary, const struct perfring_sleep *sleep,
				   enum end end, struct perfring_error *error)
{
	static const uint64_t nothing[SUM_COUNT];
	const struct perfring_waker *waker = &sleep->waker;
	const struct number_label rest =
		number_label(with_enum(with_enum(stack_number(waker->stack), end), sleep->state));
	const char *const labels[] = { name_or_unknown(sleep->name), waker_name(end, waker),
				       rest.text };
	struct group *group = table_add(&summary->groups, sleep->stack, labels, nothing, error);

	if (!group)
		return NULL;
	group->thread = group->entry->labels[0];
	group->waker_name = group->entry->labels[1];
	group->state = sleep->state;
	group->end = end;
	group->interrupt = waker->interrupt;
	group->stack = sleep->stack;
	group->waker_stack = waker->stack;
	return group;
}

static bool is_in_group(const struct perfring_sleep *sleep, enum end end, const struct group *group)
{
	if (group->stack != sleep->stack || group->waker_stack != sleep->waker.stack)
		return false;
	if (group->state != sleep->state || group->end != end)
		return false;
	if (strcmp(group->thread, name_or_unknown(sleep->name)) != 0)
		return false;
	return end != END_THREAD || strcmp(group->waker_name, waker_name(end, &sleep->waker)) == 0;
}

/* A thread comes back to the same few places, and checking one costs a fraction of a look-up. */
static struct group *find_group(struct summary *summary, const struct perfring_sleep *sleep,
				struct perfring_error *error)
{
	const enum end end = end_of(sleep);
	const uint64_t hash = stack_number(sleep->stack) * 31 +
			      stack_number(sleep->waker.stack) * 131 + (uint32_t)sleep->tid;
	struct group **recent = &summary->recent_groups[hash % RECENT_GROUPS];

	if (!*recent || !is_in_group(sleep, end, *recent))
		*recent = look_up_group(summary, sleep, end, error);
	return *recent;
}

static int add_to_group(struct group *group, const struct perfring_sleep *sleep,
			struct perfring_error *error)
{
	if (!durations_add(&group->durations, sleep->duration, sleep->count, sleep->longest))
		return out_of_memory(error);
	group->sums[SUM_SLEEPS] += sleep->count;
	group->sums[SUM_OFF_CPU] += sleep->duration;
	group->sums[SUM_CPU_WAIT] += sleep->waker.cpu_wait;
	if (sleep->basis == PERFRING_BASIS_ESTIMATED)
		group->sums[SUM_ESTIMATED] += sleep->duration;
	if (sleep->kernel_is_estimated)
		group->sums[SUM_KERNEL_ESTIMATED] += sleep->duration;
	if (sleep->waker.kernel_is_estimated)
		group->sums[SUM_WAKER_KERNEL_ESTIMATED] += sleep->duration;
	return 0;
}

int summary_add_sleep(struct summary *summary, const struct perfring_sleep *sleep,
		      const struct group **added, struct perfring_error *error)
{
	const struct options *options = summary->options;
	const bool is_skipped = sleep->basis == PERFRING_BASIS_SKIPPED;

	*added = NULL;
	if (is_skipped && options->format != FORMAT_TRACE)
		return 0;
	if (!wants_thread(options, sleep->tid, sleep->name))
		return 0;
	if (options->thread_filter_count > 0 &&
	    !tsearch(key_of(sleep->tid), &summary->matched_threads, compare_keys))
		return out_of_memory(error);
	if (!(options->states & STATE_BIT(sleep->state))) {
		if (!is_skipped && may_be_wanted(options, sleep->state))
			summary->findings.stateless += sleep->duration;
		return 0;
	}
	if (is_skipped)
		return 1;

	struct group *group = find_group(summary, sleep, error);

	if (!group || add_to_group(group, sleep, error) < 0)
		return -error->code;
	*added = group;
	return 1;
}

int summary_add_thread(struct summary *summary, const struct perfring_thread *thread,
		       struct perfring_error *error)
{
	/* A thread's totals come under its last name, and its sleeps under the names of their time.
	 */
	const bool had_the_name =
		tdelete(key_of(thread->tid), &summary->matched_threads, compare_keys);

	if (!had_the_name && !wants_thread(summary->options, thread->tid, thread->name))
		return 0;

	const bool has_room = summary->rows.count < MOST_ROWS;
	const int32_t pid = has_room ? thread->pid : 0, tid = has_room ? thread->tid : 0;
	const struct number_label ids = number_label((uint64_t)(uint32_t)pid << 32 | (uint32_t)tid);
	const char *const labels[] = { name_or_unknown(thread->name), ids.text };
	const uint64_t values[ROW_COUNT] = {
		[ROW_THREADS] = 1,
		[ROW_RUNNING] = thread->running,
		[ROW_ASLEEP] = thread->asleep,
		[ROW_WAITING] = thread->waiting,
		[ROW_UNKNOWN] = thread->unknown,
		[ROW_SLEEPS] = thread->sleeps,
		[ROW_PREEMPTIONS] = thread->preemptions,
		[ROW_KNOWN_TIME] = thread->running + thread->asleep + thread->waiting,
	};
	struct row *row = table_add(&summary->rows, NULL, labels, values, error);

	if (!row)
		return -error->code;
	*row = (struct row){ row->entry, row->entry->labels[0], pid, tid };
	return 0;
}

static int find_paths(struct summary *summary, struct perfring_error *error)
{
	for (size_t i = 0; i < summary->groups.count; i++) {
		struct group *group = summary->groups.items[i];
		const enum path_role role =
			group->end == END_INTERRUPT ? PATH_INTERRUPT : PATH_WAKER;
		int ret =
			paths_get(summary->paths, group->stack, PATH_SLEEPER, &group->path, error);

		if (ret < 0)
			return ret;
		ret = paths_get(summary->paths, group->waker_stack, role, &group->waker_path,
				error);
		if (ret < 0)
			return ret;
	}
	return paths_complete(summary->paths, error);
}

static int add_to_waker(struct summary *summary, const struct group *group, struct site *site,
			struct perfring_error *error)
{
	const struct number_label index = number_label(site->entry->index);
	const struct number_label rest =
		number_label(with_enum(group->waker_path->reading, group->end));
	const char *const labels[] = { group->waker_name, index.text, rest.text };
	struct waker *waker = table_add(&summary->wakers, NULL, labels, group->sums, error);

	if (!waker)
		return -error->code;
	*waker = (struct waker){ waker->entry,	    site,
				 group->end,	    group->interrupt,
				 group->waker_name, group->waker_path };
	return 0;
}

static int add_to_site(struct summary *summary, const struct group *group,
		       struct perfring_error *error)
{
	const struct number_label rest =
		number_label(with_enum(group->path->reading, group->state));
	const char *const labels[] = { group->thread, rest.text };
	struct site *site = table_add(&summary->sites, NULL, labels, group->sums, error);

	if (!site)
		return -error->code;
	site->thread = group->thread;
	site->state = group->state;
	site->path = group->path;
	site->has_stack = group->stack != NULL;
	if (!durations_merge(&site->durations, &group->durations))
		return out_of_memory(error);
	return add_to_waker(summary, group, site, error);
}

/* Links each site's wakers, with the most time first. */
static int link_wakers(struct summary *summary, struct perfring_error *error)
{
	struct waker **ranked = table_rank(&summary->wakers, SUM_OFF_CPU);

	if (!ranked)
		return out_of_memory(error);
	for (size_t i = summary->wakers.count; i-- > 0;) {
		ranked[i]->next = ranked[i]->site->first_waker;
		ranked[i]->site->first_waker = ranked[i];
	}
	free(ranked);
	return 0;
}

static void add_up(struct findings *findings)
{
	uint64_t largest_cut = 0;

	for (size_t i = 0; i < findings->group_count; i++) {
		const struct group *group = findings->groups[i];
		const uint64_t time = group->sums[SUM_OFF_CPU];

		findings->total += time;
		findings->estimated += group->sums[SUM_ESTIMATED];
		findings->kernel_estimated += group->sums[SUM_KERNEL_ESTIMATED];
		if (!group->stack)
			findings->unattributed += time;
		if (!group->stack || !group->stack->cut)
			continue;
		findings->cut += time;
		if (time > largest_cut) {
			largest_cut = time;
			findings->largest_cut_cause = group->stack->stop;
		}
	}
}

static int rank(struct summary *summary, struct perfring_error *error)
{
	struct findings *findings = &summary->findings;

	findings->groups = table_list(&summary->groups);
	findings->sites = table_rank(&summary->sites, SUM_OFF_CPU);
	findings->rows = table_rank(&summary->rows, ROW_KNOWN_TIME);
	if (!findings->groups || !findings->sites || !findings->rows)
		return out_of_memory(error);
	findings->group_count = summary->groups.count;
	findings->site_count = summary->sites.count;
	findings->row_count = summary->rows.count;
	return link_wakers(summary, error);
}

int summary_finish(struct summary *summary, const struct perfring_window *window,
		   const struct findings **findings, struct perfring_error *error)
{
	int ret = find_paths(summary, error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < summary->groups.count; i++) {
		ret = add_to_site(summary, summary->groups.items[i], error);
		if (ret < 0)
			return ret;
	}
	ret = rank(summary, error);
	if (ret < 0)
		return ret;
	add_up(&summary->findings);
	summary->findings.window = *window;
	summary->findings.paths = summary->paths;
	*findings = &summary->findings;
	return 0;
}
