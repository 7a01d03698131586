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
