// SPDX-License-Identifier: MIT
/* What a capture follows: a command, running tasks, a cgroup or everything. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <perfring/event.h>

#include "base/error.h"
#include "base/host.h"
#include "capture/capture.h"
#include "task/visit.h"

/* A process that keeps starting threads never holds still; by then they inherit their events. */
#define MOST_ATTACH_ROUNDS 16
#define PROCS_SIZE_LIMIT ((size_t)64 << 20)

/* Every event adds to the cost of a switch, so a dummy of the caller's that has it all will do. */
static bool serves_as_side_band(const struct perfring_capture *capture, size_t index)
{
	const struct perfring_capture_event_options *options =
		&capture->events.items[index].options;
	const struct perfring_attr *attr = pfr_capture_attr(capture, index);

	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY &&
	       attr->mmap2 && attr->comm && attr->task && !attr->joins_group && !options->emitted &&
	       !options->paused && !options->system_wide;
}

static int add_side_band(struct perfring_capture *capture, struct perfring_error *error)
{
	struct perfring_attr side_band;

	for (size_t i = 0; capture->side_band < 0 && i < capture->events.count; i++)
		if (serves_as_side_band(capture, i))
			capture->side_band = (int)i;
	if (capture->side_band >= 0 ||
	    (capture->options.no_side_band && !capture->options.cpu_wide))
		return 0;
	perfring_attr_init(&side_band, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	perfring_attr_set_period(&side_band, 1);
	perfring_attr_add_side_band(&side_band);
	side_band.exclude_kernel = side_band.exclude_hv = 1;
	snprintf(side_band.name, sizeof(side_band.name), "dummy:u");

	const int index = perfring_capture_add(capture, &side_band, NULL, error);

	capture->side_band = PFR_MAX(index, -1);
	return PFR_MIN(index, 0);
}

/*
 * When another tool samples the same software event on a task, some kernels give our sample its id.
 * Such a sample can be placed if only one event of ours is open to that.
 */
static void expect_strays(struct pfr_events *events)
{
	size_t candidates = 0;

	PFR_FOR_EACH(event, &events->all) {
		const struct perfring_attr *attr = (*event)->view.attr;

		if (attr->type == PERF_TYPE_SOFTWARE && attr->sample_period &&
		    attr->config >= PERF_COUNT_SW_PAGE_FAULTS && attr->config < PERF_COUNT_SW_DUMMY)
			events->stray = candidates++ ? NULL : &(*event)->layout;
	}
}

/* An attr counts until it has a period, and that is easily forgotten. */
static int refuse_silence(const struct perfring_capture *capture, struct perfring_error *error)
{
	for (size_t i = 0; i < capture->events.count; i++) {
		const struct perfring_attr *attr = pfr_capture_attr(capture, i);

		if (attr->sample_period || attr->inherit_stat ||
		    capture->events.items[i].options.emitted ||
		    (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY))
			return 0;
	}
	if (capture->events.count == 0)
		return 0;
	return PFR_FAIL(error, EINVAL,
			"%s takes no samples; give it a period or a frequency, or count it with "
			"perfring_counters_new",
			pfr_capture_attr(capture, 0)->name);
}

/* Opens all of a scope or, unless its task ends meanwhile, none. */
static int open_scope(struct perfring_capture *capture, struct pfr_scope scope,
		      struct perfring_error *error)
{
	const size_t first = capture->descriptors.count;
	const int ret = pfr_descriptors_open(capture, &scope, error);

	if (ret < 0 && ret != -ESRCH)
		pfr_descriptors_close(capture, first);
	return ret;
}

/* Before the first target: fixes the events, maps their rings, and opens the system-wide ones. */
static int seal(struct perfring_capture *capture, struct perfring_error *error)
{
	const size_t first_feed = capture->feeds.count;

	if (capture->phase != PFR_CAPTURE_RUNNING)
		return PFR_FAIL(error, EINVAL, "the capture has ended");
	if (capture->sealed)
		return 0;

	int ret = refuse_silence(capture, error);

	if (ret == 0)
		ret = add_side_band(capture, error);
	if (ret == 0)
		ret = pfr_feeds_open(capture, error);
	if (ret < 0)
		return ret;
	capture->sealed = true;
	expect_strays(&capture->stream.events);
	ret = open_scope(capture, (struct pfr_scope){ .pid = -1, .system_wide_events = true },
			 error);
	if (ret < 0) {
		capture->sealed = false;
		pfr_feeds_close(capture, first_feed);
	}
	return ret;
}

static void expect_repeats(struct perfring_capture *capture)
{
	capture->screen.may_repeat = capture->stream.screens_samples = true;
}

static bool has_target(const struct perfring_capture *capture)
{
	return capture->opened_threads.count > 0 || capture->endless;
}

static int watch_exit(struct perfring_capture *capture, pid_t pid, enum pfr_watch kind,
		      struct perfring_error *error)
{
	if (!PFR_VECTOR_RESERVE(&capture->other_fds, capture->other_fds.count + 1))
		return PFR_NO_MEMORY(error);

	const int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot watch for the end of process %d", pid);

	const int ret = pfr_capture_watch(capture, fd, kind, error);

	if (ret < 0)
		pfr_close(fd);
	else
		capture->other_fds.items[capture->other_fds.count++] = fd;
	return ret;
}

int perfring_capture_run(struct perfring_capture *capture, struct perfring_command *command,
			 struct perfring_error *error)
{
	const pid_t pid = perfring_command_pid(command);
	const struct pfr_scope scope = { pid, .inherit = !capture->options.no_inherit,
					 .from_exec = true };

	if (capture->command)
		return PFR_FAIL(error, EBUSY, "a capture runs one command");

	int ret = seal(capture, error);
	const size_t first = capture->descriptors.count;

	if (ret == 0 && capture->screen.filters &&
	    !pfr_table_insert(&capture->screen.processes, (uint32_t)pid, 0))
		ret = PFR_NO_MEMORY(error);
	if (ret == 0 && has_target(capture))
		expect_repeats(capture);
	if (ret == 0 && !capture->covers_system)
		ret = open_scope(capture, scope, error);
	if (ret == 0)
		ret = watch_exit(capture, pid, PFR_WATCH_COMMAND, error);
	if (ret == 0 && (ret = perfring_command_run(command, error)) < 0)
		pfr_close(capture->other_fds.items[--capture->other_fds.count]);
	if (ret < 0) {
		pfr_descriptors_close(capture, first);
		return ret;
	}
	capture->command = command;
	return pid;
}

int perfring_capture_spawn(struct perfring_capture *capture, char *const argv[],
			   struct perfring_error *error)
{
	struct perfring_command *command;
	int ret = perfring_command_new(&command, argv, error);

	if (ret == 0)
		ret = perfring_capture_run(capture, command, error);
	if (ret < 0)
		perfring_command_free(command);
	else
		capture->owns_command = true;
	return ret;
}

int perfring_capture_wait(struct perfring_capture *capture, struct perfring_error *error)
{
	if (!capture->command)
		return PFR_FAIL(error, ECHILD, "the capture has no command");
	return perfring_command_wait(capture->command, error);
}

/* Descriptions are made after the events are open, so they miss nothing, and dated before. */
struct description {
	struct perfring_capture *capture;
	uint64_t time;
	struct perfring_error *error;
};

static int emit_description(const struct perfring_record *record, void *context)
{
	const struct description *description = context;
	struct perfring_capture *capture = description->capture;
	struct perfring_record dated = *record;

	if (capture->side_band < 0)
		return 0;
	dated.time = description->time;
	dated.cpu = -1;
	if (dated.type == PERF_RECORD_FORK)
		dated.task.time = dated.time;
	return perfring_capture_emit(capture, (size_t)capture->side_band, &dated, NULL,
				     description->error);
}

/* A process that has ended since is no failure. */
static int describe_process(struct description *description, pid_t pid)
{
	const int ret =
		perfring_process_describe(pid, emit_description, description, description->error);

	return ret == -ESRCH ? 0 : ret;
}

static int explain_descriptors(const struct perfring_capture *capture, pid_t pid, size_t threads,
			       struct perfring_error *error)
{
	const size_t cpus = pfr_cpus_count(&capture->cpus),
		     each = pfr_descriptors_per_thread(capture);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return PFR_FAIL(
		error, EMFILE,
		"process %d needs %zu descriptors (%zu threads x %zu CPUs x %zu events), and the "
		"limit is %ju; raise it with ulimit -n or, with CAP_PERFMON, attach through "
		"CPU-wide events (cpu_wide)",
		pid, threads * each, threads, cpus, each / cpus, (uintmax_t)limit.rlim_cur);
}

/* Returns 1, or 0 if the thread is covered already or has ended. */
static int open_thread(struct perfring_capture *capture, pid_t tid, bool inherit, pfr_pids *opened,
		       struct perfring_error *error)
{
	if (pfr_table_find(&capture->opened_threads, (uint32_t)tid))
		return 0;
	if (!PFR_VECTOR_PUSH(opened, tid) ||
	    !pfr_table_insert(&capture->opened_threads, (uint32_t)tid, 0))
		return PFR_NO_MEMORY(error);

	const int ret = open_scope(capture, (struct pfr_scope){ tid, .inherit = inherit }, error);

	if (ret < 0)
		return ret == -ESRCH ? 0 : ret;
	return 1;
}

/* Undoes the opening of `opened`, whose descriptors start at `first`. */
static void abandon(struct perfring_capture *capture, const pfr_pids *opened, size_t first)
{
	PFR_FOR_EACH(tid, opened)
		pfr_table_remove(&capture->opened_threads, (uint32_t)*tid);
	pfr_descriptors_close(capture, first);
}

/* With a `pid` of 0, most of them are open already. */
static int open_threads(struct perfring_capture *capture, pid_t pid, const pfr_pids *tids,
			pfr_pids *opened, struct perfring_error *error)
{
	struct pfr_visit visit;
	int ret = 0;

	pfr_visit_begin(&visit, pid, pid ? tids : &(pfr_pids){ 0 });
	for (size_t i = 0; ret >= 0 && i < tids->count; i++) {
		pfr_visit_thread(&visit, i);
		ret = open_thread(capture, tids->items[i], !capture->options.no_inherit, opened,
				  error);
	}
	pfr_visit_end(&visit);
	return ret;
}

/* Lists and opens until two lists in a row bring nothing new: one can skip a thread. */
static int open_process(struct perfring_capture *capture, pid_t pid, pfr_pids *opened,
			struct perfring_error *error)
{
	const bool overlaps = has_target(capture);
	pfr_pids tids = { 0 };
	int ret = 0;

	for (int round = 0, quiet = 0; ret >= 0 && round < MOST_ATTACH_ROUNDS && quiet < 2;
	     round++) {
		const size_t known = opened->count;

		ret = pfr_list_threads(&tids, pid, error);
		if (ret == -ESRCH && round > 0)
			ret = 0;
		if (ret >= 0)
			ret = open_threads(capture, round == 0 ? pid : 0, &tids, opened, error);
		quiet = opened->count == known ? quiet + 1 : 0;
		if (opened->count > known && (round > 0 || overlaps))
			expect_repeats(capture);
	}
	if (ret == -EMFILE)
		ret = explain_descriptors(capture, pid, tids.count, error);
	free(tids.items);
	return PFR_MIN(ret, 0);
}

static int cover_system(struct perfring_capture *capture, struct perfring_error *error)
{
	if (capture->covers_system)
		return 0;
	if (has_target(capture))
		expect_repeats(capture);

	const int ret = open_scope(capture, (struct pfr_scope){ .pid = -1 }, error);

	capture->covers_system = ret == 0;
	return ret;
}

/* Lets `id` through the filter, which stays off if the whole system is a target. */
static int open_filtered(struct perfring_capture *capture, struct pfr_table *targets, pid_t id,
			 struct perfring_error *error)
{
	if (capture->covers_system && !capture->screen.filters)
		return 0;
	if (!pfr_table_insert(targets, (uint32_t)id, 0))
		return PFR_NO_MEMORY(error);
	capture->screen.filters = capture->stream.screens_samples = true;
	return cover_system(capture, error);
}

int perfring_capture_attach_process(struct perfring_capture *capture, pid_t pid,
				    struct perfring_error *error)
{
	pid = pid ? pid : getpid();

	const int process = pfr_process_of(pid, error);

	if (process >= 0 && process != pid)
		return PFR_FAIL(error, EINVAL, "%d is not a process but a thread of process %d",
				pid, process);

	int ret = process < 0 ? process : seal(capture, error);
	struct description description = { capture, pfr_now(), error };
	const size_t first = capture->descriptors.count;
	const bool cpu_wide = capture->options.cpu_wide || capture->covers_system;
	pfr_pids opened = { 0 };

	if (ret == 0)
		ret = cpu_wide ? open_filtered(capture, &capture->screen.processes, pid, error)
			       : open_process(capture, pid, &opened, error);
	if (ret == 0 && opened.count > 0 && capture->descriptors.count == first &&
	    pfr_descriptors_per_thread(capture) > 0)
		ret = PFR_FAIL(error, ESRCH, "process %d has ended", pid);
	if (ret == 0)
		ret = describe_process(&description, pid);
	if (ret == 0)
		ret = watch_exit(capture, pid, PFR_WATCH_PROCESS, error);
	if (ret < 0 && opened.count > 0)
		abandon(capture, &opened, first);
	capture->live_targets += ret == 0;
	free(opened.items);
	return ret;
}

int perfring_capture_attach_thread(struct perfring_capture *capture, pid_t tid,
				   struct perfring_error *error)
{
	tid = tid ? tid : gettid();

	const int pid = pfr_process_of(tid, error);
	int ret = pid < 0 ? pid : seal(capture, error);
	struct description description = { capture, pfr_now(), error };
	const size_t first = capture->descriptors.count;
	pfr_pids opened = { 0 };

	if (ret < 0 || pfr_table_find(&capture->opened_threads, (uint32_t)tid))
		return ret;
	if (capture->covers_system || capture->opened_threads.count > capture->single_threads)
		expect_repeats(capture);
	if (capture->screen.filters &&
	    !pfr_table_insert(&capture->screen.threads, (uint32_t)tid, 0))
		return PFR_NO_MEMORY(error);
	ret = open_thread(capture, tid, false, &opened, error);
	if (ret == 0 || (ret > 0 && capture->descriptors.count == first))
		ret = PFR_FAIL(error, ESRCH, "thread %d has ended, or there is no event to open",
			       tid);
	if (ret >= 0)
		ret = pfr_describe_thread(pid, tid, emit_description, &description, error);
	if (ret >= 0)
		ret = pfr_describe_mappings(pid, tid, emit_description, &description, error);
	if (ret >= 0)
		ret = pfr_capture_watch(capture, capture->descriptors.items[first].fd,
					PFR_WATCH_THREAD, error);
	if (ret < 0)
		abandon(capture, &opened, first);
	capture->live_targets += ret == 0;
	capture->single_threads += ret == 0;
	free(opened.items);
	return ret;
}

/* Describes the processes in and below the cgroup folder `fd`, which it closes. */
static int describe_cgroup(struct description *description, int fd)
{
	DIR *folder = fdopendir(fd);
	const int list = folder ? openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC) : -1;
	char *pids = NULL, *next;
	/* A cgroup can be removed meanwhile, and a threaded one lists no processes. */
	int ret = !folder || (list >= 0 && pfr_read_all(list, PROCS_SIZE_LIMIT, &pids) == -ENOMEM)
			  ? PFR_NO_MEMORY(description->error)
			  : 0;

	pfr_close(list);
	for (next = pids; ret == 0 && next && *next; next += strspn(next, "\n")) {
		const pid_t pid = (pid_t)strtol(next, NULL, 10);

		next += strcspn(next, "\n");
		ret = describe_process(description, pid);
	}
	free(pids);
	for (const struct dirent *entry; ret == 0 && (entry = readdir(folder));) {
		const bool is_child = entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
				      strcmp(entry->d_name, "..") != 0;
		const int child =
			is_child ? openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
				 : -1;

		if (child >= 0)
			ret = describe_cgroup(description, child);
	}
	if (folder)
		closedir(folder);
	else
		pfr_close(fd);
	return ret;
}

int perfring_capture_attach_cgroup(struct perfring_capture *capture, const char *path,
				   struct perfring_error *error)
{
	/* People also name a cgroup as /proc/PID/cgroup does, from the hierarchy's root. */
	int fd = pfr_open(O_RDONLY | O_DIRECTORY, "%s/fs/cgroup/%s", pfr_sysfs(), path);

	if (fd < 0)
		fd = pfr_open(O_RDONLY | O_DIRECTORY, "%s", path);
	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot open the cgroup %s", path);

	int ret = capture->screen.filters
			  ? PFR_FAIL(error, EINVAL,
				     "a cgroup cannot join targets that were attached CPU-wide")
			  : seal(capture, error);
	struct description description = { capture, pfr_now(), error };

	if (has_target(capture))
		expect_repeats(capture);
	if (ret == 0)
		ret = open_scope(capture, (struct pfr_scope){ fd, PERF_FLAG_PID_CGROUP }, error);
	if (ret < 0) {
		pfr_close(fd);
		return ret;
	}
	capture->endless = true;
	return describe_cgroup(&description, fd);
}

int perfring_capture_attach_system(struct perfring_capture *capture, struct perfring_error *error)
{
	int ret = seal(capture, error);
	struct description description = { capture, pfr_now(), error };
	pfr_pids pids = { 0 };

	if (ret == 0)
		ret = cover_system(capture, error);
	if (ret < 0)
		return ret;
	capture->screen.filters = false;
	capture->endless = true;
	ret = pfr_list_processes(&pids, error);
	for (size_t i = 0; ret == 0 && i < pids.count; i++)
		ret = describe_process(&description, pids.items[i]);
	free(pids.items);
	return ret;
}
