// SPDX-License-Identifier: MIT
/* /proc/PID/status and /proc/PID/stat. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "task/procfs.h"

/* It lists up to 65,536 groups. */
#define STATUS_LIMIT (1U << 20)
/* Fields of a stat file. */
#define STATE_FIELD 3
#define PARENT_FIELD 4
#define FLAGS_FIELD 9
#define PROCESSOR_FIELD 39
/* The kernel's PF_EXITING, which is set before a task's EXIT record is written. */
#define EXITING_FLAG 0x4

int pfr_task_unreadable(ssize_t result, pid_t tid, struct perfring_error *error)
{
	if (pfr_is_gone(result))
		return PFR_FAIL(error, ESRCH, "there is no process or thread %d", tid);
	errno = (int)-result;
	return PFR_FAIL_ERRNO(error, "cannot read %s/%d", pfr_procfs(), tid);
}

int pfr_process_of(pid_t tid, struct perfring_error *error)
{
	char status[512];
	const int ret = pfr_check_procfs(error);

	if (ret < 0)
		return ret;

	const ssize_t length =
		pfr_read_text(status, sizeof(status), "%s/%d/status", pfr_procfs(), tid);
	const char *field = strstr(status, "\nTgid:");

	if (!field)
		return pfr_task_unreadable(length < 0 ? length : -ESRCH, tid, error);
	return (int)strtol(field + strlen("\nTgid:"), NULL, 10);
}

int pfr_status_read(int fd, char **text)
{
	const ssize_t size = lseek(fd, 0, SEEK_SET) < 0 ? pfr_negative_errno()
							: pfr_read_all(fd, STATUS_LIMIT, text);

	return (int)PFR_MIN(size, 0);
}

uint64_t pfr_status_number(const char *text, const char *label)
{
	const char *line = strstr(text, label);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

	return tab ? strtoull(tab, NULL, 10) : 0;
}

int pfr_thread_status(struct pfr_thread_status *status, pid_t pid, pid_t tid)
{
	const int fd = pfr_open(O_RDONLY, "%s/%d/task/%d/status", pfr_procfs(), pid, tid);
	char *text;
	const int ret = fd < 0 ? fd : pfr_status_read(fd, &text);

	pfr_close(fd);
	if (ret < 0)
		return ret;

	const char *state = strstr(text, "\nState:\t");

	*status = (struct pfr_thread_status){
		.state = *(state ? state + strlen("\nState:\t") : "X"),
		.sleeps = pfr_status_number(text, "\nvoluntary_ctxt_switches:"),
		.code_size = pfr_status_number(text, "\nVmExe:") << 32 |
			     pfr_status_number(text, "\nVmLib:"),
	};
	snprintf(status->name, sizeof(status->name), "%.*s", (int)strcspn(text, "\n"), text);
	free(text);
	return 0;
}

const char *pfr_stat_field(const char *line, int number)
{
	/* The name is the second field, and may hold anything. */
	const char *field = strrchr(line, ')');

	for (int at = 3; field && at <= number; at++)
		field = strchr(field + 1, ' ');
	return field;
}

static long long stat_number(const char *line, int number)
{
	const char *field = pfr_stat_field(line, number);

	return field ? strtoll(field, NULL, 10) : 0;
}

int pfr_thread_stat(struct pfr_thread_stat *stat, pid_t pid, pid_t tid,
		    struct perfring_error *error)
{
	char line[1024];
	const ssize_t length =
		pfr_read_text(line, sizeof(line), "%s/%d/task/%d/stat", pfr_procfs(), pid, tid);
	const char *before_name = strchr(line, '(');
	const char *after_name = strrchr(line, ')');
	const char *state = pfr_stat_field(line, STATE_FIELD);

	if (!before_name || !after_name || !state)
		return pfr_task_unreadable(length < 0 ? length : -ESRCH, tid, error);
	*stat = (struct pfr_thread_stat){
		.state = state[1],
		.is_exiting = stat_number(line, FLAGS_FIELD) & EXITING_FLAG,
		.parent = (pid_t)stat_number(line, PARENT_FIELD),
		.cpu = (int)stat_number(line, PROCESSOR_FIELD),
	};
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(after_name - before_name - 1),
		 before_name + 1);
	return 0;
}
