// SPDX-License-Identifier: MIT
/* Signals to sleeptrace: before, during and after a trace, and while its output is stalled. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "report.h"

/* Each wait gives up after this many milliseconds. */
#define PATIENCE 20000

/* Starts sleeptrace at the head of a process group. The test inherits whatever it leaves behind. */
static pid_t start_sleeptrace(const char *preparation, const char *arguments)
{
	char *line;

	MUST_RUN("rm -f out errors ran made");
	ck_assert_int_ge(asprintf(&line, "cd %s; %s; exec $S %s >out 2>errors", test_scratch("."),
				  preparation, arguments),
			 0);
	ck_assert_int_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);

	const pid_t pid = fork();

	ck_assert_int_ge(pid, 0);
	if (pid == 0) {
		setpgid(0, 0);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGINT, SIG_DFL);
		signal(SIGTERM, SIG_DFL);
		_exit(execl("/bin/sh", "sh", "-c", line, (char *)NULL));
	}
	setpgid(pid, pid);
	free(line);
	return pid;
}

/* Waits until a shell command succeeds. */
static void await(pid_t group, const char *condition)
{
	for (int waited = 0; run("%s", condition) != 0; waited += 10) {
		if (waited > PATIENCE) {
			kill(-group, SIGKILL);
			ck_abort_msg("never true: %s", condition);
		}
		usleep(10000);
	}
}

static void await_blocked(pid_t pid)
{
	char condition[100];

	snprintf(condition, sizeof(condition), "[ -e made ] && grep -q sleeping /proc/%d/status",
		 pid);
	await(pid, condition);
}

/* Waits until the whole group has ended, and returns sleeptrace's status as a shell gives it. */
static int await_group(pid_t pid)
{
	int result = -1, status;

	for (int waited = 0; waited < PATIENCE;) {
		const pid_t ended = waitpid(-pid, &status, WNOHANG);

		if (ended < 0)
			return result;
		if (ended == pid)
			result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		if (ended == 0) {
			usleep(1000);
			waited++;
		}
	}
	kill(-pid, SIGKILL);
	ck_abort_msg("%s", result < 0 ? "sleeptrace did not end" : "it left a process behind");
	return -1;
}

static int open_fifo(void)
{
	const int fd = open(test_scratch("fifo"), O_RDWR | O_NONBLOCK | O_CLOEXEC);

	ck_assert_int_ge(fd, 0);
	return fd;
}

/* A recording that goes to a FIFO holds sleeptrace after the fork and before the start. */
TEST_EACH(a_signal_before_the_start_cancels_the_command, 4)
{
	static const struct {
		const char *preparation;
		int number;
		bool to_group;
	} cases[] = {
		{ ":", SIGTERM, false },
		{ ":", SIGINT, false },
		{ ":", SIGINT, true },
		{ "trap '' INT", SIGINT, false },
	};

	test_need_host();
	MUST_RUN("mkfifo fifo");

	const pid_t pid = start_sleeptrace(cases[_i].preparation, "-o made --save fifo touch ran");

	await_blocked(pid);
	ck_assert_int_eq(kill(cases[_i].to_group ? -pid : pid, cases[_i].number), 0);

	const int reader = open_fifo();

	ck_assert_int_eq(await_group(pid), 128 + cases[_i].number);
	close(reader);
	MUST_RUN("cat errors; [ ! -e ran ] && [ ! -e made ]");
	ck_assert_str_eq(answer, "");
}

TEST(no_moment_of_a_signal_orphans_the_command_or_gives_an_error)
{
	test_need_host();
	for (unsigned int i = 0; i < 12; i++) {
		const int number = i % 2 ? SIGINT : SIGTERM;
		const pid_t pid = start_sleeptrace(": >ran", "-o made --save saved sleep 100");

		while (access(test_scratch("ran"), F_OK) < 0)
			usleep(100);
		usleep(i * i * 300);
		ck_assert_int_eq(kill(i % 4 == 1 ? -pid : pid, number), 0);
		ck_assert_int_eq(await_group(pid), 128 + number);
		MUST_RUN(
			"cat errors; ls -A | grep perfring-; [ ! -e made ] || grep -q ASLEEP made");
		ck_assert_str_eq(answer, "");
	}
}

TEST_EACH(sigterm_ends_the_open_of_a_fifo, 2)
{
	test_need_host();
	MUST_RUN("mkfifo fifo");

	const pid_t pid =
		start_sleeptrace(": >made", _i ? "--save fifo touch ran" : "-o fifo touch ran");
	char condition[100];

	snprintf(condition, sizeof(condition), "grep -q sleeptrace /proc/%d/comm", pid);
	await(pid, condition);
	await_blocked(pid);
	ck_assert_int_eq(kill(pid, SIGTERM), 0);
	ck_assert_int_eq(await_group(pid), 128 + SIGTERM);
	MUST_RUN("[ ! -e ran ]");
}

static void fill(int fd)
{
	static const char block[4096];

	while (write(fd, block, sizeof(block)) > 0)
		continue;
	ck_assert_int_eq(errno, EAGAIN);
}

TEST_EACH(sigterm_ends_a_write_that_nobody_reads, 2)
{
	static const char *const arguments[] = {
		"-o fifo sh -c ': >ran; exec sleep 100'",
		"--save fifo sh -c ': >ran; exec sleep 100'",
	};

	test_need_host();
	MUST_RUN("mkfifo fifo");

	const int reader = open_fifo();

	fill(reader);

	const pid_t pid = start_sleeptrace(":", arguments[_i]);

	await(pid, "[ -e ran ]");
	ck_assert_int_eq(kill(pid, SIGTERM), 0);
	ck_assert_int_eq(await_group(pid), 128 + SIGTERM);
	close(reader);
	MUST_RUN("cat errors");
	ASSERT_HAS(answer, "nobody reads");
}

/* Two signals that are pending together count as one, so sleeptrace is held until one is taken. */
TEST_EACH(an_interrupt_reaches_the_command_once, 3)
{
	const bool to_group = _i > 0, has_left_group = _i == 2;
	int status;

	test_need_host();

	const pid_t pid = start_sleeptrace(":", has_left_group ? "-o made setsid $W interrupts"
							       : "-o made $W interrupts");

	await(pid, "grep -q ready out");
	ck_assert_int_eq(kill(pid, SIGSTOP), 0);
	ck_assert_int_eq(waitpid(pid, &status, WUNTRACED), pid);
	ck_assert_int_eq(kill(to_group ? -pid : pid, SIGINT), 0);
	if (to_group && !has_left_group)
		await(pid, "grep -q interrupted out");
	ck_assert_int_eq(kill(pid, SIGCONT), 0);
	ck_assert_int_eq(await_group(pid), 0);
	MUST_RUN("grep -c interrupted out && grep -q ASLEEP made");
	ck_assert_str_eq(answer, "1\n");
}

/* A shell would start a background job with SIGINT ignored, so the command sends it. */
TEST(an_interrupt_still_gives_a_report)
{
	test_need_host();
	ck_assert_int_eq(
		run("$TRACE -f folded -- sh -c 'sleep 0.3; kill -INT $PPID; exec sleep 100'"),
		128 + SIGINT);
	ck_assert(folded("sleep;*") > 200 * MILLISECOND);
}

TEST(the_command_carries_on_if_sleeptrace_is_killed)
{
	test_need_host();
	run("$TRACE -- sh -c 'kill -9 $PPID; sleep 0.2; echo alive'");
	ck_assert_str_eq(answer, "alive\n");
}

/* The terminal's first process cannot be stopped from it, so only the codes show. */
TEST(a_suspension_gives_the_status_lines_row_back)
{
	static const char job[] = "sleep 1; kill -TSTP $PPID; sleep 0.3; echo suspended";

	test_need_host();
	test_need_program("script");
	test_write_file(test_scratch("job"), job, strlen(job));
	MUST_RUN("TERM=xterm script -qec 'stty rows 24 cols 80; exec $S sh job' /dev/null "
		 "</dev/null");
	ASSERT_HAS(answer, "suspended");

	const char *release = strstr(answer, "\033[r");

	ck_assert(release && release < strstr(answer, "suspended"));
}

TEST(the_command_has_the_signals_and_descriptors_that_it_would_have_alone)
{
	test_need_host();
	MUST_RUN("trap '' INT PIPE; for tracer in '' \"$TRACE\"; do "
		 "{ $tracer grep -E 'SigBlk|SigIgn' /proc/self/status; $tracer ls /proc/self/fd; } "
		 "<&- >\"seen${tracer:+-traced}\"; done; cat seen; cmp seen seen-traced");
	ASSERT_HAS(answer, "SigIgn");
}
