// SPDX-License-Identifier: MIT
#include "report.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "base/host.h"

char *report, *answer, *complaints;

static void load(char **text, const char *name)
{
	const int fd = pfr_open(O_RDONLY, "%s", test_scratch("%s", name));

	free(*text);
	ck_assert_int_ge(pfr_read_all(fd, 1U << 30, text), 0);
	close(fd);
}

static bool source_is_chosen;

/* As many containers do. Only root may set the filter, and only root could use BPF. */
static void forbid_bpf(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { PFR_COUNT(code), code };

	if (geteuid() == 0)
		ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void choose_source(int with_bpf)
{
	source_is_chosen = true;
	if (with_bpf)
		test_need_bpf();
	else
		forbid_bpf();
}

void choose_source_but_bpf_only_on_host(int with_bpf)
{
	if (with_bpf)
		test_need_host();
	choose_source(with_bpf);
}

int run(const char *format, ...)
{
	char command[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	if (!source_is_chosen && test_in_guest())
		choose_source(0);
	setenv("S", test_built("examples/sleeptrace"), 0);
	setenv("W", test_built("tests/sleeptrace/workload"), 0);
	free(answer);

	const int status = test_shell(
		&answer, "cd %s && : >report && TRACE=\"$S -o report\" && { %s\n} 2>complaints",
		test_scratch("."), command);

	load(&report, "report");
	load(&complaints, "complaints");
	return status;
}

double folded(const char *pattern)
{
	char *copy = strdup(report), *rest = copy;
	double sum = 0;

	for (char *line; (line = strtok_r(rest, "\n", &rest));) {
		char *space = strrchr(line, ' '), *end;
		const double microseconds = space ? strtod(space + 1, &end) : 0;

		ck_assert_msg(space && microseconds > 0 && *end == '\0', "not folded: %.500s",
			      line);
		*space = '\0';
		sum += fnmatch(pattern, line, 0) == 0 ? 1000 * microseconds : 0;
	}
	free(copy);
	return sum;
}

double own_clock(const char *site)
{
	ASSERT_HAS(answer, site);
	return strtod(strstr(answer, site) + strlen(site), NULL);
}

void assert_site(const char *site, double tolerance)
{
	char pattern[100];

	snprintf(pattern, sizeof(pattern), "*;%s;*", site);

	const double ratio = folded(pattern) / own_clock(site);

	ck_assert_msg(ratio > 1 - tolerance && ratio < 1 + tolerance,
		      "%s: %.3f of %.0f ns in: %.3000s", site, ratio, own_clock(site), report);
}

double json_number(const char *anchor, const char *name)
{
	char label[100];

	snprintf(label, sizeof(label), "\"%s\":", name);
	ASSERT_HAS(report, anchor);
	ASSERT_HAS(strstr(report, anchor), label);
	return strtod(strstr(strstr(report, anchor), label) + strlen(label), NULL);
}

pid_t start_workload(const char *mode)
{
	const char *path = getenv("W") ? getenv("W") : test_built("tests/sleeptrace/workload");
	const pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(execl(path, "workload", mode, (char *)NULL));
	}
	/* Until at least two of its threads are asleep. */
	while (test_shell(
		       NULL,
		       "[ $(grep -l sleeping /proc/%d/task/*/status | wc -l) -ge 2 ] && sleep 0.1",
		       pid) != 0)
		usleep(10000);
	return pid;
}

void become_user(int paranoid)
{
	int64_t level = 0;

	if (test_in_guest())
		ck_assert_int_eq(
			test_shell(NULL, "echo %d >/proc/sys/kernel/perf_event_paranoid", paranoid),
			0);
	pfr_read_number(&level, "/proc/sys/kernel/perf_event_paranoid");
	if (level != paranoid)
		test_need_guest();
	/* The build folder may lie where nobody cannot reach it. */
	ck_assert_int_eq(test_shell(NULL, "cp %s %s %s %s", test_built("examples/sleeptrace"),
				    test_built("tests/sleeptrace/workload"),
				    test_built("lib/libperfring.so.0"), test_scratch(".")),
			 0);
	setenv("S", test_scratch("sleeptrace"), 1);
	setenv("W", test_scratch("workload"), 1);
	setenv("LD_LIBRARY_PATH", test_scratch("."), 1);
	test_drop_privileges();
}

double sum_of(const char *label)
{
	double sum = 0;

	for (const char *next = report; (next = strstr(next, label)); next++)
		sum += strtod(next + strlen(label), NULL);
	return sum;
}
