// SPDX-License-Identifier: MIT
/* An ordinary program behaves as ever under every kind of event, on every kind of target. */
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/capture.h>
#include <perfring/event.h>

#include "base/host.h"
#include "event/uprobes.h"
#include "guest/guest.h"
#include "ordinary.h"

#define MOST_EVENTS 12

enum target {
	COMMAND,
	PROCESS,
	PROCESS_TREE,
	THREAD,
	CPU_WIDE,
	CGROUP,
	SYSTEM,
	CAPTURE_TARGETS,
};

enum counted {
	COUNT_THREAD,
	COUNT_INHERITED,
	COUNT_COMMAND,
	COUNT_SYSTEM,
	COUNTER_TARGETS,
};

static struct perfring_attr attrs[MOST_EVENTS];
/* Whether the event happens once for each mark. */
static bool follows_marks[MOST_EVENTS];
static size_t event_count;
static bool has_return_uprobe; /* which is the last event */
static char *argv[4];

/* Keeps the newest attr if this machine has its kind, and leaves it open: a last close is slow. */
static void keep_if_possible(int made, bool is_for_marks)
{
	if (made < 0 || perfring_event_open(&attrs[event_count], 0, -1, -1, 0, NULL) < 0)
		return;
	follows_marks[event_count++] = is_for_marks;
}

static void choose_events(void)
{
	static const char *const others[] = { "cpu-clock", "page-faults", "context-switches",
					      "cycles", "sched:sched_switch" };

	test_need_root();
	test_need_perf_events();
	argv[0] = strdup(test_built("tests/harmless/ordinary"));
	argv[1] = "now";
	argv[2] = strdup(test_built("tests/harmless/plugin.so"));
	for (size_t i = 0; i < PFR_COUNT(others); i++)
		keep_if_possible(perfring_attr_parse(&attrs[event_count], others[i], NULL), false);
	keep_if_possible(
		perfring_attr_parse(&attrs[event_count], "syscalls:sys_enter_getpriority", NULL),
		true);
	perfring_attr_init_breakpoint(&attrs[event_count], ORDINARY_ADDRESS, 4, HW_BREAKPOINT_W);
	attrs[event_count].exclude_kernel = 1;
	/* In QEMU's guests a breakpoint reports more hits than there were writes. */
	keep_if_possible(0, !test_in_guest());
	keep_if_possible(perfring_attr_init_uprobe(&attrs[event_count], argv[0], "mark", 0,
						   PERFRING_PROBE_ENTRY, NULL),
			 true);
	keep_if_possible(perfring_attr_init_kprobe(&attrs[event_count], "kernel_clone", 0,
						   PERFRING_PROBE_ENTRY, NULL),
			 false);
	keep_if_possible(perfring_attr_init_uprobe(&attrs[event_count], argv[0], "mark", 0,
						   PERFRING_PROBE_RETURN, NULL),
			 true);
	has_return_uprobe = event_count > 0 &&
			    pfr_uprobe_kind(&attrs[event_count - 1], NULL) == PFR_RETURN_UPROBE;
	/* Every kernel that is tested has all but the cycles and the kprobe. */
	ck_assert_uint_ge(event_count, test_in_guest() ? 8 : 3);
}

/* How many of the events to use. */
static size_t count_events(bool takes_return_uprobe)
{
	return has_return_uprobe && !takes_return_uprobe ? event_count - 1 : event_count;
}

/* Starts the program untraced. It goes on when `*go` is closed. */
static pid_t start_waiting(int *go)
{
	int input[2], output[2];
	char byte;

	ck_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
	argv[1] = "wait";

	const pid_t pid = fork();

	if (pid == 0) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		_exit(execv(argv[0], argv));
	}
	close(input[0]);
	close(output[1]);
	ck_assert_int_eq(read(output[0], &byte, 1), 1);
	close(output[0]);
	*go = input[1];
	return pid;
}

static void finish_waiting(pid_t pid, int go)
{
	int status;

	close(go);
	ck_assert(waitpid(pid, &status, 0) == pid && WIFEXITED(status));
	ck_assert_int_eq(WEXITSTATUS(status), ORDINARY_SUCCESS);
}

static int attach(struct perfring_capture *capture, enum target target, pid_t pid)
{
	switch (target) {
	case THREAD:
		return perfring_capture_attach_thread(capture, pid, &test_error);
	case CGROUP:
		ck_assert_int_eq(
			test_shell(NULL,
				   "cd /sys/fs/cgroup && echo +pids >cgroup.subtree_control && "
				   "mkdir -p harmless && echo %d >harmless/cgroup.procs",
				   pid),
			0);
		return perfring_capture_attach_cgroup(capture, "harmless", &test_error);
	case SYSTEM:
		return perfring_capture_attach_system(capture, &test_error);
	default:
		return perfring_capture_attach_process(capture, pid, &test_error);
	}
}

static void check_marks(const char *how, int target, const uint64_t *seen, size_t count,
			uint64_t expected)
{
	for (size_t i = 0; i < count; i++)
		if (follows_marks[i] && seen[i] != expected)
			ck_abort_msg("%s on target %d, %s: %d events for %d marks", how, target,
				     attrs[i].name, (int)seen[i], (int)expected);
}

static void run_under_capture(enum target target)
{
	const struct perfring_capture_options options = { sizeof(options), .ring_size = 8 << 20,
							  .cpu_wide = target == CPU_WIDE,
							  .descendants = target == PROCESS_TREE };
	const bool is_inherited = target == COMMAND || target == PROCESS || target == PROCESS_TREE;
	const size_t count = count_events(is_inherited ? pfr_can_forbid_swaps()
						       : target == THREAD || target == SYSTEM);
	struct perfring_capture *capture;
	struct perfring_record record;
	uint64_t samples[MOST_EVENTS + 1] = { 0 };
	int go;

	ASSERT_OK(perfring_capture_new(&capture, &options, &test_error));
	for (size_t i = 0; i < count; i++) {
		/* CPU-wide events of the whole machine must not crowd the marks out. */
		const struct perfring_capture_event_options lane = { sizeof(lane),
								     .lane = !follows_marks[i] };

		perfring_attr_set_period(
			&attrs[i], i == 0 || attrs[i].type == PERF_TYPE_HARDWARE ? 10000000 : 1);
		if (follows_marks[i])
			perfring_attr_sample_stacks(&attrs[i], PERFRING_STACKS_DWARF);
		ASSERT_OK(perfring_capture_add(capture, &attrs[i], NULL, &test_error));
		ASSERT_OK(perfring_capture_configure(capture, i, &lane, &test_error));
	}
	if (target == COMMAND) {
		ASSERT_OK(perfring_capture_spawn(capture, argv, &test_error));
		ck_assert_int_eq(perfring_capture_wait(capture, &test_error), ORDINARY_SUCCESS);
	} else {
		const pid_t pid = start_waiting(&go);

		ASSERT_OK(attach(capture, target, pid));
		finish_waiting(pid, go);
	}

	struct perfring_stream *stream = perfring_capture_stream(capture);

	perfring_stream_stop(stream);
	while (ASSERT_OK(perfring_stream_next(stream, &record, -1, &test_error)) > 0)
		samples[record.event] += record.type == PERF_RECORD_SAMPLE;
	check_marks("capture", (int)target, samples, count,
		    target == THREAD ? ORDINARY_MARKS_IN_FIRST_THREAD : ORDINARY_MARKS);
	perfring_capture_free(capture);
}

static void run_under_counters(enum counted target)
{
	struct perfring_counters_options options = {
		sizeof(options),
		.system_wide = target == COUNT_SYSTEM,
		.inherit = target == COUNT_INHERITED || target == COUNT_COMMAND,
		.on_exec = target == COUNT_COMMAND,
	};
	const size_t count = count_events(!options.inherit || pfr_can_forbid_swaps());
	struct perfring_command *command = NULL;
	struct perfring_counters *counters;
	struct perfring_count counts[MOST_EVENTS];
	uint64_t values[MOST_EVENTS];
	int go = -1;

	argv[1] = "now";
	if (target == COUNT_COMMAND)
		ASSERT_OK(perfring_command_new(&command, argv, &test_error));

	const pid_t pid = command ? perfring_command_pid(command) : start_waiting(&go);

	options.pid = target == COUNT_SYSTEM ? 0 : pid;
	ASSERT_OK(perfring_counters_new(&counters, attrs, count, &options, &test_error));
	if (command) {
		ASSERT_OK(perfring_command_run(command, &test_error));
		ck_assert_int_eq(perfring_command_wait(command, &test_error), ORDINARY_SUCCESS);
	} else {
		ASSERT_OK(perfring_counters_enable(counters, &test_error));
		finish_waiting(pid, go);
	}
	ASSERT_OK(perfring_counters_read(counters, counts, &test_error));
	for (size_t i = 0; i < count; i++)
		values[i] = counts[i].value;
	check_marks("counters", (int)target, values, count,
		    target == COUNT_THREAD ? ORDINARY_MARKS_IN_FIRST_THREAD : ORDINARY_MARKS);
	perfring_counters_free(counters);
	perfring_command_free(command);
}

/* It is one test so that the kernel patches its code only once, which QEMU sometimes gets wrong. */
TEST(tracing_changes_nothing)
{
	choose_events();
	/* Counters come first, while the attrs have no periods. Only a guest is traced whole. */
	for (int target = 0; target < (test_in_guest() ? COUNTER_TARGETS : COUNT_SYSTEM); target++)
		run_under_counters((enum counted)target);
	argv[1] = "now";
	for (int target = 0; target < (test_in_guest() ? CAPTURE_TARGETS : CGROUP); target++)
		run_under_capture((enum target)target);
}
