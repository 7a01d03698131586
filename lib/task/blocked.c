// SPDX-License-Identifier: MIT
#include "task/blocked.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "task/procfs.h"

#define SMALLEST_PAGE 4096U
#define START_TIME_FIELD 22

static int explain(const struct pfr_blocked *task, int result, struct perfring_error *error)
{
	if (result == -EAGAIN)
		return PFR_FAIL_FIXED(error, EAGAIN,
				      "the thread is running, or ran while it was read");
	if (pfr_is_gone(result))
		return PFR_FAIL(error, ESRCH, "process %d has no thread %d", task->pid, task->tid);
	if (result == -EACCES || result == -EPERM)
		return PFR_FAIL(
			error, EPERM,
			"may not read thread %d: that takes CAP_SYS_PTRACE, or the same user "
			"and permission from kernel.yama.ptrace_scope",
			task->tid);
	errno = -result;
	return PFR_FAIL_ERRNO(error, "cannot read thread %d", task->tid);
}

static int count_switches(int fd, uint64_t *switches)
{
	char *status;
	const int result = pfr_status_read(fd, &status);

	if (result < 0)
		return result;
	*switches = pfr_status_number(status, "\nvoluntary_ctxt_switches:") +
		    pfr_status_number(status, "\nnonvoluntary_ctxt_switches:");

	const bool dead = strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX");

	free(status);
	return dead ? -ESRCH : 0;
}

/* The line is "running", or "NUMBER ARGUMENTS... SP PC", or outside a system call "-1 SP PC". */
static int read_registers(struct pfr_blocked *task)
{
	char line[256], *next = line;

	const ssize_t length = PFR_RETRY(pread(task->syscall_fd, line, sizeof(line) - 1, 0));

	if (length < 0)
		return pfr_negative_errno();
	line[length] = '\0';
	task->in_syscall = strtol(line, &next, 10) >= 0;
	if (next == line)
		return -EAGAIN;
	for (size_t i = 0; task->in_syscall && i < PFR_COUNT(task->arguments); i++)
		task->arguments[i] = strtoull(next, &next, 16);
	task->sp = strtoull(next, &next, 16);
	task->pc = strtoull(next, &next, 16);
	return 0;
}

static int open_and_read(struct pfr_blocked *task)
{
	task->syscall_fd =
		pfr_open(O_RDONLY, "%s/%d/task/%d/syscall", pfr_procfs(), task->pid, task->tid);
	if (task->syscall_fd < 0)
		return task->syscall_fd;
	task->status_fd =
		pfr_open(O_RDONLY, "%s/%d/task/%d/status", pfr_procfs(), task->pid, task->tid);
	if (task->status_fd < 0)
		return task->status_fd;

	const int result = count_switches(task->status_fd, &task->switches);

	return result < 0 ? result : read_registers(task);
}

int pfr_blocked_begin(struct pfr_blocked *task, pid_t pid, pid_t tid, struct perfring_error *error)
{
	*task = (struct pfr_blocked){ .pid = pid, .tid = tid, .status_fd = -1 };

	const int result = open_and_read(task);

	return result < 0 ? pfr_blocked_end(task, result, error) : 0;
}

/* A thread that ran in between either runs still, or has left a CPU once more. */
static int check_it_has_not_run(struct pfr_blocked *task)
{
	uint64_t switches = 0;
	int result = read_registers(task);

	if (result < 0)
		return result;
	result = count_switches(task->status_fd, &switches);
	if (result < 0)
		return result;
	return switches == task->switches ? 0 : -EAGAIN;
}

int pfr_blocked_end(struct pfr_blocked *task, int failure, struct perfring_error *error)
{
	const int result = failure < 0 ? failure : check_it_has_not_run(task);

	pfr_close(task->status_fd);
	pfr_close(task->syscall_fd);
	return result < 0 ? explain(task, result, error) : 0;
}

ssize_t pfr_blocked_read(const struct pfr_blocked *task, uint64_t address, void *bytes, size_t size)
{
	struct iovec remote[PFR_BLOCKED_READ_SIZE / SMALLEST_PAGE + 1];
	const struct iovec local = { bytes, size };
	size_t count = 0;

	if (address > UINTPTR_MAX - size)
		return 0;
	/* A read that meets the end of a mapping keeps only whole pieces. */
	for (uintptr_t at = (uintptr_t)address; size > 0 && count < PFR_COUNT(remote); count++) {
		remote[count] = (struct iovec){ (void *)at,
						PFR_MIN(size, SMALLEST_PAGE - at % SMALLEST_PAGE) };
		at += remote[count].iov_len;
		size -= remote[count].iov_len;
	}

	const ssize_t got = process_vm_readv(task->tid, &local, 1, remote, count, 0);

	if (got >= 0)
		return got;
	return errno == EFAULT ? 0 : pfr_negative_errno();
}

int pfr_blocked_kernel_stack(const struct pfr_blocked *task, char *text, size_t capacity)
{
	ssize_t length = pfr_read_text(text, capacity, "%s/%d/task/%d/stack", pfr_procfs(),
				       task->pid, task->tid);

	if (length == 0 || length == -EACCES || length == -EPERM || length == -ENOENT)
		length = pfr_read_text(text, capacity, "%s/%d/task/%d/wchan", pfr_procfs(),
				       task->pid, task->tid);
	return (int)PFR_MIN(length, 0);
}

bool pfr_blocked_maps(const struct pfr_blocked *task, uint64_t start, uint64_t end,
		      const char *path, uint64_t ino)
{
	char name[PATH_MAX + 64], target[PATH_MAX];
	struct stat status;

	snprintf(name, sizeof(name), "%s/%d/map_files/%" PRIx64 "-%" PRIx64, pfr_procfs(),
		 task->tid, start, end);

	/* Anyone who may trace the process can read this link, though not follow it. */
	const ssize_t length = readlink(name, target, sizeof(target) - 1);

	if (length < 0)
		return false;
	target[length] = '\0';
	if (strcmp(target, path) != 0)
		return false;
	snprintf(name, sizeof(name), "%s/%d/root%s", pfr_procfs(), task->tid, path);
	return stat(name, &status) == 0 && status.st_ino == ino;
}

int pfr_process_facts(struct pfr_process_facts *facts, pid_t pid)
{
	char line[1024], *status;
	ssize_t size = pfr_read_text(line, sizeof(line), "%s/%d/stat", pfr_procfs(), pid);
	const char *field = pfr_stat_field(line, START_TIME_FIELD);

	if (!field)
		return size < 0 ? (int)size : -ESRCH;

	const int fd = pfr_open(O_RDONLY, "%s/%d/status", pfr_procfs(), pid);

	size = fd < 0 ? fd : pfr_status_read(fd, &status);
	pfr_close(fd);
	if (size < 0)
		return (int)size;

	const pid_t inner_pid = (pid_t)pfr_status_number(status, "\nNStgid:");

	*facts = (struct pfr_process_facts){
		.owner = (uid_t)pfr_status_number(status, "\nUid:"),
		.inner_pid = inner_pid ? inner_pid : pid,
		.started_ns =
			strtoull(field, NULL, 10) * (PFR_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)),
	};
	free(status);
	return 0;
}
