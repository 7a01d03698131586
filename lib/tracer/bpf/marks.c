// SPDX-License-Identifier: MIT
#include "tracer/bpf/marks.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "task/procfs.h"

/* A cgroup's id is the inode number of its folder. */
static int find_cgroup_id(const char *path, uint64_t *id, struct perfring_error *error)
{
	const int fd = pfr_open_cgroup(path, error);
	struct stat status;
	int ret = 0;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) == 0)
		*id = status.st_ino;
	else
		ret = PFR_FAIL_ERRNO(error, "cannot read the id of the cgroup %s", path);
	pfr_close(fd);
	return ret;
}

int pfr_marks_describe(struct pfr_bpf_settings *settings,
		       const struct perfring_tracer_options *options, struct perfring_error *error)
{
	settings->whole_system = options->system;
	settings->has_threads = options->thread_count > 0;
	settings->children = options->children != PERFRING_CHILDREN_NONE;
	return options->cgroup ? find_cgroup_id(options->cgroup, &settings->cgroup_id, error) : 0;
}

/* Each process is marked before its children are listed, so a child is listed or inherits. */
static int mark_tree(struct pfr_hooks *hooks, pid_t root, struct perfring_error *error)
{
	pfr_pids waiting = { 0 }, children = { 0 };
	int ret = PFR_VECTOR_PUSH(&waiting, root) ? 0 : PFR_NO_MEMORY(error);

	while (ret == 0 && waiting.count > 0) {
		const pid_t pid = waiting.items[--waiting.count];

		pfr_hooks_mark_process(hooks, pid);
		ret = pfr_list_children(&children, pid, error);
		if (ret == -ESRCH) {
			ret = 0;
			continue;
		}
		for (size_t i = 0; ret == 0 && i < children.count; i++)
			if (!PFR_VECTOR_PUSH(&waiting, children.items[i]))
				ret = PFR_NO_MEMORY(error);
	}
	free(waiting.items);
	free(children.items);
	return ret;
}

int pfr_marks_set(struct pfr_hooks *hooks, const struct perfring_tracer_options *options,
		  struct perfring_error *error)
{
	if (options->command)
		pfr_hooks_mark_process(hooks, perfring_command_pid(options->command));
	for (size_t i = 0; i < options->thread_count; i++)
		pfr_hooks_mark_thread(hooks, options->threads[i] ? options->threads[i] : gettid());
	for (size_t i = 0; i < options->process_count; i++) {
		const pid_t pid = options->processes[i] ? options->processes[i] : getpid();

		pfr_hooks_mark_process(hooks, pid);
		if (options->children != PERFRING_CHILDREN_ALL)
			continue;

		const int ret = mark_tree(hooks, pid, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}
