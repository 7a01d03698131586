// SPDX-License-Identifier: MIT
/*
 * A frame's offset is the index of a site: an address together with the name that it had. So the
 * functions that had one address in turn are different frames.
 */
#include "process/jit.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "process/perf_map.h"
#include "process/text.h"
#include "task/blocked.h"
#include "task/procfs.h"

/* Through how many forks inherited code keeps its names. */
#define ANCESTOR_LIMIT 8U

struct site {
	uint64_t address;
	char *name;	     /* NULL if there is none */
	bool is_pending;     /* its line may yet be written */
	bool was_asked;	     /* for its name */
	uint64_t first_seen; /* while it is pending, none of its samples is older */
};

/* The frame that an address gave last. */
struct shortcut {
	perfring_frame frame;
	uint64_t holds_from;
};

struct jit {
	struct pfr_module module;
	struct pfr_jit_setting setting; /* `space` is NULL once the process is forgotten */
	pid_t pid;
	struct pfr_process_facts facts;
	uint64_t born_ns; /* on the wall clock, or 0; an older map is another process's */
	bool has_exited;

	struct pfr_perf_map *map; /* NULL unless it is open */
	uint64_t chances;	  /* how often there was a reason to look for it */
	uint64_t missed_at;	  /* when a name last needed it, and it was not there */
	uint64_t read_at;
	uint64_t last_seen; /* no sample so far is later */

	struct jit *parent;
	struct pfr_moment fork;
	size_t ancestors, children;

	PFR_VECTOR(struct site) sites;
	struct pfr_table by_name;   /* indices of sites, by the hash of an address and a name */
	struct pfr_table shortcuts; /* by provisional frame, until the map changes */
};

static struct jit *jit_of(const struct pfr_module *module)
{
	return (struct jit *)module;
}

/* Finding the map. */

/* Anyone can write to /tmp, so a map counts only if the process can have written it. */
static bool is_own_map(const struct jit *jit, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || status.st_nlink > 1)
		return false;
	if (status.st_uid != jit->facts.owner && status.st_uid != 0)
		return false;
	return pfr_nanoseconds(status.st_mtim) + PFR_FILE_TIME_SLACK >= jit->born_ns;
}

/* `fd` may be an error. */
static int adopt_map(struct jit *jit, int fd)
{
	if (fd < 0)
		return pfr_shortage(fd);
	if (!is_own_map(jit, fd)) {
		pfr_close(fd);
		return 0;
	}
	jit->map = pfr_perf_map_new(fd);
	return jit->map ? 0 : -ENOMEM;
}

struct landmark {
	uint64_t address;
	const char *path;
	bool is_there;
};

static int check_landmark(const struct perfring_record *record, void *context)
{
	const struct perfring_mmap *map = &record->mmap;
	struct landmark *landmark = context;

	if (map->addr == landmark->address && pfr_starts_with(map->filename, landmark->path))
		landmark->is_there = true;
	return 0;
}

/*
 * Returns 1 if the live process with a recording's pid is the one that was recorded. Each exec
 * puts the highest mapping, which is the loader or the vDSO, at a random address.
 */
static int is_recorded_process(const struct jit *jit, pid_t tid)
{
	struct landmark landmark = { 0 };

	if (!jit->setting.trust->same_kernel || !jit->setting.space)
		return 0;
	PFR_FOR_EACH(mapping, &jit->setting.space->mappings) {
		/* [vsyscall] lies among the kernel's addresses, at the same one for all. */
		if (mapping->bias != PFR_PROVISIONAL && mapping->end <= PFR_ADDRESS_MASK)
			landmark =
				(struct landmark){ mapping->start, mapping->module->path, false };
	}
	if (!landmark.path)
		return 0;

	const int ret =
		pfr_shortage(pfr_describe_mappings(jit->pid, tid, check_landmark, &landmark, NULL));

	return ret < 0 ? ret : landmark.is_there;
}

/* /proc gives start times as the caller's time namespace shifts them, and so does this call. */
static uint64_t wall_time_of_start(uint64_t started_ns)
{
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return pfr_clock_read(CLOCK_REALTIME) - (pfr_nanoseconds(uptime) - started_ns);
}

/* In a container, a process has a /tmp of its own, and knows itself by another id. */
static int open_through_process(struct jit *jit)
{
	struct pfr_process_facts facts;
	int ret = pfr_process_facts(&facts, jit->pid);

	if (ret < 0)
		return pfr_shortage(ret);
	if (jit->facts.started_ns && jit->facts.started_ns != facts.started_ns)
		return 0;

	const pid_t tid = pfr_live_thread(jit->pid);

	if (jit->setting.trust->is_recording && !jit->facts.started_ns) {
		ret = is_recorded_process(jit, tid);
		if (ret <= 0)
			return ret;
	}
	jit->facts = facts;
	if (!jit->born_ns)
		jit->born_ns = wall_time_of_start(facts.started_ns);
	return adopt_map(jit, pfr_file_open(O_NOFOLLOW, "%s/%d/root/tmp/perf-%d.map", pfr_procfs(),
					    tid, facts.inner_pid));
}

static int open_under(struct jit *jit, const char *root)
{
	return adopt_map(jit, pfr_file_open(O_NOFOLLOW, "%s/tmp/perf-%d.map", root, jit->pid));
}

static int open_map(struct jit *jit)
{
	const struct pfr_trust *trust = jit->setting.trust;
	int ret;

	if (trust->is_recording && *jit->setting.sysroot) {
		ret = open_under(jit, jit->setting.sysroot);
		if (ret < 0 || jit->map)
			return ret;
	}
	if (!trust->same_kernel)
		return 0;
	ret = open_through_process(jit);
	if (ret < 0 || jit->map)
		return ret;
	return jit->facts.inner_pid == jit->pid ? open_under(jit, "") : 0;
}

/* Most processes never write a map, so look for it ever more rarely. */
static int open_map_now_and_then(struct jit *jit)
{
	if (jit->map)
		return 0;
	jit->chances++;

	const bool is_power_of_two = (jit->chances & (jit->chances - 1)) == 0;

	return is_power_of_two ? open_map(jit) : 0;
}

/* Names. */

static int read_map(struct jit *jit)
{
	const uint64_t now = pfr_now();
	const int ret = jit->map ? pfr_perf_map_read(jit->map) : 0;

	if (ret != 0)
		pfr_table_free(&jit->shortcuts);
	if (ret < 0)
		return ret;
	jit->read_at = now;
	return 0;
}

/* Reads the process's map and those that it inherited. */
static int read_maps(struct jit *jit)
{
	int ret = read_map(jit);

	if (ret < 0)
		return ret;
	for (struct jit *heir = jit; heir->parent; heir = heir->parent) {
		if (heir->parent->map && heir->parent->read_at >= heir->fork.latest)
			continue;
		ret = open_map_now_and_then(heir->parent);
		if (ret < 0)
			return ret;
		ret = read_map(heir->parent);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static struct pfr_perf_map_answer look_up(const struct jit *jit, uint64_t address,
					  struct pfr_moment moment)
{
	struct pfr_perf_map_answer answer = { 0 };

	if (jit->map)
		answer = pfr_perf_map_find(jit->map, address, moment);
	if (answer.is_covered || !jit->parent)
		return answer;

	const struct pfr_perf_map_answer inherited = look_up(jit->parent, address, jit->fork);

	answer.is_covered = inherited.is_covered;
	answer.name = inherited.name;
	return answer;
}

static bool is_same_site(const struct site *site, const struct site *wanted)
{
	if (site->address != wanted->address || site->is_pending != wanted->is_pending)
		return false;
	if (!site->name || !wanted->name)
		return site->name == wanted->name;
	return strncmp(site->name, wanted->name, PFR_NAME_LIMIT - 1) == 0;
}

/* Finds or adds a site like `wanted`, whose name is copied. */
static int intern_site(struct jit *jit, struct site wanted, size_t *index)
{
	const char *text = wanted.name ? wanted.name : "";
	uint64_t key = pfr_hash(text, strnlen(text, PFR_NAME_LIMIT - 1), wanted.address);
	size_t *slot;

	for (; (slot = pfr_table_find(&jit->by_name, key)); key++) {
		*index = *slot;
		if (is_same_site(&jit->sites.items[*index], &wanted))
			return 0;
	}
	if (!PFR_VECTOR_RESERVE(&jit->sites, jit->sites.count + 1))
		return -ENOMEM;
	if (wanted.name) {
		wanted.name = strndup(text, PFR_NAME_LIMIT - 1);
		if (!wanted.name)
			return -ENOMEM;
	}
	slot = pfr_table_insert(&jit->by_name, key, sizeof(*slot));
	if (!slot) {
		free(wanted.name);
		return -ENOMEM;
	}
	*index = *slot = jit->sites.count;
	jit->sites.items[jit->sites.count++] = wanted;
	return 0;
}

static PFR_NOINLINE int resolve_frame(struct jit *jit, perfring_frame *frame,
				      struct pfr_moment moment)
{
	const perfring_frame provisional = *frame;
	const uint64_t address = provisional - PFR_PROVISIONAL;
	const struct pfr_perf_map_answer answer = look_up(jit, address, moment);
	struct site wanted = { .address = address };
	size_t index;

	/* The module is past the limit on their number. */
	if (!jit->module.first) {
		*frame = PFR_UNKNOWN_FRAME;
		return 0;
	}
	/* While lines wait in the runtime's buffer, one of them may be for this address. */
	wanted.is_pending = !answer.is_covered || (jit->map && pfr_perf_map_lags(jit->map));
	if (wanted.is_pending)
		wanted.first_seen = moment.latest;
	else
		wanted.name = (char *)answer.name;

	const int ret = intern_site(jit, wanted, &index);

	if (ret < 0)
		return ret;

	struct site *site = &jit->sites.items[index];

	*frame = jit->module.first + index;
	site->first_seen = PFR_MIN(site->first_seen, moment.earliest);
	if (moment.earliest < answer.holds_from)
		return 0;

	struct shortcut *shortcut =
		pfr_table_insert(&jit->shortcuts, provisional, sizeof(*shortcut));

	if (!shortcut)
		return -ENOMEM;
	*shortcut = (struct shortcut){ *frame, answer.holds_from };
	return 0;
}

/* Gives a pending site its name, if a line has come for it. */
static int settle_site(struct jit *jit, struct site *site)
{
	const struct pfr_moment seen = { site->first_seen, jit->last_seen };
	const struct pfr_perf_map_answer answer = look_up(jit, site->address, seen);

	if (!answer.is_covered)
		return 0;
	if (answer.name) {
		site->name = strndup(answer.name, PFR_NAME_LIMIT - 1);
		if (!site->name)
			return -ENOMEM;
	}
	site->is_pending = false;
	pfr_table_remove(&jit->shortcuts, PFR_PROVISIONAL + site->address);
	return 0;
}

static int read_latest(struct jit *jit)
{
	const int ret = jit->map ? 0 : open_map(jit);

	return ret < 0 ? ret : read_maps(jit);
}

/* Looking for a map is slow, and a caller may ask for the same few names at every sample. */
static bool was_just_missed(const struct jit *jit, const struct site *site)
{
	return site->was_asked && !jit->map && pfr_now() - jit->missed_at < PFR_MILLISECOND;
}

static int try_to_settle(struct jit *jit, struct site *site)
{
	if (was_just_missed(jit, site))
		return 0;

	const int ret = read_latest(jit);

	if (ret < 0)
		return ret;
	site->was_asked = true;
	if (!jit->map)
		jit->missed_at = pfr_now();
	return settle_site(jit, site);
}

/* A recording's process has made its map by now, if it ever does. */
static bool may_write_more(const struct jit *jit)
{
	return jit->map || !jit->setting.trust->is_recording;
}

/* The operations. */

static void jit_free(struct pfr_module *module)
{
	struct jit *jit = jit_of(module);

	PFR_FOR_EACH(site, &jit->sites)
		free(site->name);
	free(jit->sites.items);
	free(jit);
}

static uint64_t jit_offset(const struct pfr_module *module, perfring_frame frame)
{
	const struct jit *jit = jit_of(module);
	const uint64_t index = frame - module->first;

	return index < jit->sites.count ? jit->sites.items[index].address : 0;
}

static int jit_name(struct pfr_module *module, perfring_frame frame, struct pfr_name *name)
{
	struct jit *jit = jit_of(module);

	if (frame - module->first >= jit->sites.count)
		return 0;

	struct site *site = &jit->sites.items[frame - module->first];

	if (site->is_pending && !jit->has_exited) {
		const int ret = try_to_settle(jit, site);

		if (ret < 0)
			return ret;
		name->may_come_later = site->is_pending && may_write_more(jit);
	}
	name->text = site->name;
	return 0;
}

/* Whether lines from before `moment` may not have been read. */
static bool is_behind(const struct jit *jit, struct pfr_moment moment)
{
	/* Records without our clock's time are all "up to now". A burst of them takes one read. */
	const uint64_t allowance = moment.earliest == 0 ? PFR_MILLISECOND : 0;

	return moment.latest > jit->read_at + allowance;
}

/* Numbers the module, and reads what has been written before `moment`. */
static int prepare(struct jit *jit, struct pfr_moment moment)
{
	int ret = jit->module.first ? 0 : pfr_modules_add(jit->setting.modules, &jit->module);

	jit->last_seen = PFR_MAX(jit->last_seen, moment.latest);
	if (ret < 0 || !is_behind(jit, moment))
		return ret;
	/* The process may have had more threads than the records told of. */
	jit->has_exited = false;
	ret = open_map_now_and_then(jit);
	if (ret < 0)
		return ret;
	return read_maps(jit);
}

/* Replaces provisional frames up to the first that has no shortcut, and returns that, or `end`. */
static perfring_frame *take_shortcuts(const struct jit *jit, perfring_frame *frame,
				      const perfring_frame *end, uint64_t time)
{
	/* A copy stays in registers, since no store to a frame can change it. */
	const struct pfr_table shortcuts = jit->shortcuts;

	for (; frame < end; frame++) {
		if (!pfr_frame_is_provisional(*frame))
			continue;

		const struct shortcut *shortcut = pfr_table_find(&shortcuts, *frame);

		if (PFR_UNLIKELY(!shortcut || time < shortcut->holds_from))
			break;
		*frame = shortcut->frame;
	}
	return frame;
}

static int jit_resolve(struct pfr_module *module, perfring_frame *frames, size_t count,
		       struct pfr_moment moment)
{
	struct jit *jit = jit_of(module);
	perfring_frame *frame = frames, *const end = frames + count;

	while (frame < end && !pfr_frame_is_provisional(*frame))
		frame++;
	if (frame == end)
		return 0;

	int ret = prepare(jit, moment);

	if (ret < 0)
		return ret;
	while ((frame = take_shortcuts(jit, frame, end, moment.earliest)) < end) {
		ret = resolve_frame(jit, frame++, moment);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static const struct pfr_module_kind jit_kind = {
	.id = PERFRING_MODULE_JIT,
	.free = jit_free,
	.offset = jit_offset,
	.name = jit_name,
	.resolve = jit_resolve,
};

/* The module's life. */

struct pfr_module *pfr_jit_new(struct pfr_jit_setting setting, uint64_t born_ns)
{
	const pid_t pid = setting.space->pid;
	struct jit *jit = malloc(sizeof(*jit));

	if (!jit)
		return NULL;
	*jit = (struct jit){
		.module = { .kind = &jit_kind, .path = "[jit]" },
		.setting = setting,
		.pid = pid,
		.facts = { .owner = geteuid(), .inner_pid = pid },
		.born_ns = born_ns,
	};
	return &jit->module;
}

void pfr_jit_inherit(struct pfr_module *child, struct pfr_module *parent, struct pfr_moment fork)
{
	struct jit *heir = jit_of(child), *ancestor = jit_of(parent);

	if (ancestor->ancestors == ANCESTOR_LIMIT)
		return;
	heir->parent = ancestor;
	heir->fork = fork;
	heir->ancestors = ancestor->ancestors + 1;
	ancestor->children++;
}

int pfr_jit_mapped(struct pfr_module *module)
{
	struct jit *jit = jit_of(module);

	return jit->setting.trust->is_recording ? 0 : open_map_now_and_then(jit);
}

/* Once a process has ended and no child needs its names, only its sites stay. */
static void shrink(struct jit *jit)
{
	while (jit && jit->has_exited && jit->children == 0) {
		struct jit *parent = jit->parent;

		pfr_perf_map_free(jit->map);
		pfr_table_free(&jit->by_name);
		pfr_table_free(&jit->shortcuts);
		jit->map = NULL;
		jit->parent = NULL;
		jit->chances = jit->read_at = 0;
		if (!jit->setting.space && !jit->module.first)
			jit_free(&jit->module);
		if (parent)
			parent->children--;
		jit = parent;
	}
}

static int settle_sites(struct jit *jit)
{
	bool is_read = false;

	PFR_FOR_EACH(site, &jit->sites) {
		if (!site->is_pending)
			continue;

		int ret = is_read ? 0 : read_latest(jit);

		if (ret < 0)
			return ret;
		is_read = true;
		ret = settle_site(jit, site);
		if (ret < 0)
			return ret;
	}
	return 0;
}

int pfr_jit_exit(struct pfr_module *module)
{
	struct jit *jit = jit_of(module);
	const int ret = jit->has_exited ? 0 : settle_sites(jit);

	if (ret < 0)
		return ret;
	jit->has_exited = true;
	shrink(jit);
	return 0;
}

void pfr_jit_release(struct pfr_module *module)
{
	struct jit *jit = jit_of(module);

	jit->has_exited = true;
	jit->setting.space = NULL;
	shrink(jit);
}
