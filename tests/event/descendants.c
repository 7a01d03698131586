// SPDX-License-Identifier: MIT
/* Probes on tasks that start threads and children. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/capture.h>

#include "base/host.h"
#include "event/descendants.h"
#include "event/uprobes.h"
#include "sampler.h"
#include "tracepoint/tracefs.h"

#define HIT_AND_EXIT "PERFRING_TEST_HIT_AND_EXIT"

void hit(void);

/* Where the last hit was to return to. A return probe replaces that. */
static void *volatile return_address;

/* Its system call is one that nothing else makes, for a kprobe to count. */
__attribute__((noinline)) void hit(void)
{
	return_address = __builtin_return_address(0);
	syscall(SYS_getpriority, 0, 0);
	__asm__ volatile("");
}

static __attribute__((constructor)) void act_as_a_command(void)
{
	if (getenv(HIT_AND_EXIT)) {
		hit();
		_exit(0);
	}
}

static void exec_and_hit(void)
{
	setenv(HIT_AND_EXIT, "1", 1);
	execl("/proc/self/exe", "hit", NULL);
	_exit(1);
}

static void *hit_in_thread(void *unused)
{
	hit();
	return unused;
}

static void *exec_in_thread(void *unused)
{
	exec_and_hit();
	return unused;
}

static void run_thread(void *(*body)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, NULL) != 0)
		_exit(2);
	pthread_join(thread, NULL);
}

static void run_child(void (*body)(void))
{
	const pid_t child = fork();
	int status;

	if (child == 0) {
		body();
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		_exit(3);
}

static void hit_in_a_new_thread(void)
{
	run_thread(hit_in_thread);
}

static void exec_from_a_thread(void)
{
	run_thread(exec_in_thread);
}

#define FAMILY_HITS 5

static void raise_a_family(void)
{
	hit();
	hit_in_a_new_thread();
	run_child(hit);
	run_child(hit_in_a_new_thread);
	run_child(exec_from_a_thread);
}

static void hit_and_exec(void)
{
	hit();
	run_child(hit);
	exec_and_hit();
}

static void raise_a_family_without_privilege(void)
{
	if (setuid(65534) != 0)
		_exit(4);
	hit_in_a_new_thread();
	run_child(hit);
}

struct target {
	pid_t pid;
	int gate;
};

static struct target start(void (*body)(void))
{
	int gate[2];
	char go;

	ck_assert_int_eq(pipe(gate), 0);

	const pid_t pid = fork();

	if (pid == 0) {
		close(gate[1]);
		if (read(gate[0], &go, 1) == 1)
			body();
		_exit(0);
	}
	close(gate[0]);
	return (struct target){ pid, gate[1] };
}

static void finish(struct target target)
{
	int status;

	ck_assert_int_eq(write(target.gate, "", 1), 1);
	close(target.gate);
	ck_assert_int_eq(waitpid(target.pid, &status, 0), target.pid);
	ck_assert_int_eq(status, 0);
}

enum {
	UPROBE,
	URETPROBE,
	KPROBE,
	PROBE_KINDS
};

static struct perfring_attr probe_of_hit(int kind)
{
	struct perfring_attr attr;

	test_need_root();
	if (kind == KPROBE) {
		test_need_guest();
		return parsed(test_guest_is("arm64") ? "kprobe:__arm64_sys_getpriority"
						     : "kprobe:__x64_sys_getpriority");
	}
	if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0)
		test_skip("needs uprobes");

	const int ret = perfring_attr_init_uprobe(
		&attr, "/proc/self/exe", "hit", 0,
		kind == URETPROBE ? PERFRING_PROBE_RETURN : PERFRING_PROBE_ENTRY, &test_error);

	if (ret == -EOPNOTSUPP)
		test_skip("built without elfutils");
	ASSERT_OK(ret);
	return attr;
}

static struct perfring_attr inheritable_probe_of_hit(int kind)
{
	const struct perfring_attr attr = probe_of_hit(kind);

	if (kind == URETPROBE && !pfr_can_forbid_swaps())
		test_skip("this kernel cannot inherit a return uprobe");
	return attr;
}

/* Returns the count of the first attr. A process that is no target makes the same hits. */
static uint64_t count_hits(const struct perfring_attr *attrs, size_t count, struct target target,
			   bool on_exec)
{
	const struct perfring_counters_options options = {
		.size = sizeof(options), .pid = target.pid, .inherit = true, .on_exec = on_exec
	};
	struct perfring_counters *counters;
	struct perfring_count counts[3];

	ASSERT_OK(perfring_counters_new(&counters, attrs, count, &options, &test_error));
	if (!on_exec)
		ASSERT_OK(perfring_counters_enable(counters, &test_error));
	raise_a_family();
	finish(target);
	raise_a_family();
	ASSERT_OK(perfring_counters_read(counters, counts, &test_error));
	for (size_t i = 0; i < count; i++)
		ck_assert(counts[i].counted && counts[i].value > 0 &&
			  counts[i].scaled == (double)counts[i].value);
	perfring_counters_free(counters);
	return counts[0].value;
}

TEST_EACH(a_probe_counts_later_threads_and_children_and_no_others, PROBE_KINDS)
{
	const struct perfring_attr attr = inheritable_probe_of_hit(_i);
	const size_t descriptors = test_count_descriptors();

	ck_assert_uint_eq(count_hits(&attr, 1, start(raise_a_family), false), FAMILY_HITS);
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
}

TEST(a_probe_follows_a_target_without_privilege_in_a_mixed_group)
{
	struct perfring_attr attrs[] = { probe_of_hit(UPROBE), parsed("task-clock"),
					 probe_of_hit(pfr_can_forbid_swaps() ? URETPROBE
									     : UPROBE) };

	attrs[1].joins_group = attrs[2].joins_group = true;
	ck_assert_uint_eq(count_hits(attrs, 3, start(raise_a_family_without_privilege), false), 2);
}

TEST(a_probe_waits_for_the_exec)
{
	const struct perfring_attr attr = probe_of_hit(UPROBE);

	ck_assert_uint_eq(count_hits(&attr, 1, start(hit_and_exec), true), 1);
}

TEST(a_probe_follows_the_calling_thread)
{
	const struct perfring_attr attr = probe_of_hit(UPROBE);
	const struct perfring_counters_options options = { .size = sizeof(options),
							   .inherit = true };
	const struct target older = start(raise_a_family);
	struct perfring_counters *counters;
	struct perfring_count count;

	ASSERT_OK(perfring_counters_new(&counters, &attr, 1, &options, &test_error));
	hit();
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	raise_a_family();
	finish(older);
	ASSERT_OK(perfring_counters_read(counters, &count, &test_error));
	ck_assert_uint_eq(count.value, FAMILY_HITS);
	perfring_counters_free(counters);
}

TEST(a_probe_that_misses_a_new_cpu_is_marked)
{
	const char *online = "/sys/devices/system/cpu/cpu1/online";
	const struct perfring_counters_options options = { sizeof(options), .inherit = true };
	struct perfring_counters *counters;
	struct perfring_count count;

	test_need_guest();

	const struct perfring_attr attr = probe_of_hit(UPROBE);

	test_write_file(online, "0", 1);
	ASSERT_OK(perfring_counters_new(&counters, &attr, 1, &options, &test_error));
	ASSERT_OK(perfring_counters_read(counters, &count, &test_error));
	test_write_file(online, "1", 1);
	ck_assert(!count.partial);
	ASSERT_OK(perfring_counters_read(counters, &count, &test_error));
	ck_assert(count.partial);
	perfring_counters_free(counters);
}

TEST(a_count_of_whole_cpus_that_misses_a_returning_one_is_marked)
{
	const char *online = "/sys/devices/system/cpu/cpu1/online";
	const struct perfring_counters_options options = { sizeof(options), .system_wide = true };
	struct perfring_counters *counters;
	struct perfring_count count;
	struct perfring_attr attr;

	test_need_guest();
	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	ASSERT_OK(perfring_counters_new(&counters, &attr, 1, &options, &test_error));
	ASSERT_OK(perfring_counters_read(counters, &count, &test_error));
	ck_assert(!count.partial);
	test_write_file(online, "0", 1);
	test_write_file(online, "1", 1);
	ASSERT_OK(perfring_counters_read(counters, &count, &test_error));
	ck_assert(count.partial);
	perfring_counters_free(counters);
}

static void raise_a_family_and_exec_from_a_thread(void)
{
	raise_a_family();
	exec_from_a_thread();
}

TEST(a_probe_follows_processes_in_several_pid_namespaces)
{
	const struct perfring_attr attr = probe_of_hit(UPROBE);
	struct pfr_descendants *descendants;
	const int cpu = test_pin(0);
	const struct target outer = start(raise_a_family), removed = start(raise_a_family);

	ASSERT_OK(pfr_descendants_new(&descendants, &test_error));

	const int fd = ASSERT_OK(pfr_descendants_open(descendants, &attr, cpu, -1, 0, &test_error));
	const int own_namespace = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);

	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);

	const struct target inner = start(raise_a_family_and_exec_from_a_thread);

	ck_assert_int_eq(setns(own_namespace, CLONE_NEWPID), 0);
	close(own_namespace);
	ASSERT_OK(pfr_descendants_add_process(descendants, outer.pid, false, &test_error));
	ASSERT_OK(pfr_descendants_add_process(descendants, inner.pid, false, &test_error));
	ASSERT_OK(pfr_descendants_add_process(descendants, removed.pid, false, &test_error));
	pfr_descendants_remove_process(descendants, removed.pid);
	finish(outer);
	finish(inner);
	finish(removed);
	ck_assert_uint_eq(value_of(fd), 2 * FAMILY_HITS + 1);
	ASSERT_FAILS(pfr_descendants_add_process(descendants, outer.pid, false, &test_error), ESRCH,
		     "no task");
	ASSERT_OK(pfr_descendants_check(descendants, &test_error));
	close(fd);
	pfr_descendants_free(descendants);
}

TEST(a_probe_refuses_the_kinds_of_inheritance_that_it_lacks)
{
	const struct perfring_counters_options options = { sizeof(options), .inherit = true };
	struct perfring_attr attr = probe_of_hit(UPROBE);
	struct perfring_counters *counters;

	attr.inherit_thread = 1;
	ASSERT_FAILS(perfring_counters_new(&counters, &attr, 1, &options, &test_error), EINVAL,
		     "inherit_thread");
}

TEST(no_bare_open_gives_a_task_an_inherited_probe)
{
	struct perfring_attr probe = probe_of_hit(UPROBE), leader = parsed("dummy");
	struct perfring_attr by_hand = probe;

	leader.inherit = 1;
	ck_assert_int_eq(perfring_event_open(&probe, 0, -1, ASSERT_OK(open_self(&leader)), 0, NULL),
			 -EINVAL);

	probe.inherit = by_hand.inherit = 1;
	by_hand.config1 = (uintptr_t)probe.probe;
	by_hand.probe[0] = '\0';
	ASSERT_FAILS(open_self(&probe), EINVAL, "would make fork");
	ASSERT_FAILS(open_self(&by_hand), EINVAL, "would make fork");
}

static struct perfring_capture *capture_of(const struct perfring_attr *attrs, size_t count,
					   struct perfring_capture_options options)
{
	struct perfring_capture *capture;

	options.size = sizeof(options);
	ASSERT_OK(perfring_capture_new(&capture, &options, &test_error));
	for (size_t i = 0; i < count; i++)
		ASSERT_OK(perfring_capture_add(capture, &attrs[i], NULL, &test_error));
	return capture;
}

/* Frees a capture of one event, whose samples and count must both be `expected`. */
static void check_capture(struct perfring_capture *capture, uint64_t expected)
{
	struct perfring_stream *stream = perfring_capture_stream(capture);
	struct perfring_record record;
	struct perfring_value value;
	uint64_t samples = 0;

	perfring_stream_stop(stream);
	while (ASSERT_OK(perfring_stream_next(stream, &record, -1, &test_error)) > 0)
		samples += record.type == PERF_RECORD_SAMPLE && record.event == 0;
	ASSERT_OK(perfring_capture_read(capture, 0, &value, &test_error));
	ck_assert_uint_eq(samples, expected);
	ck_assert_uint_eq(value.value, expected);
	perfring_capture_free(capture);
}

TEST_EACH(no_children_keeps_children_out_of_a_probes_count, KPROBE)
{
	const struct perfring_attr attr = inheritable_probe_of_hit(_i);
	const struct target target = start(raise_a_family);
	struct perfring_capture *capture =
		capture_of(&attr, 1, (struct perfring_capture_options){ .no_children = true });

	ASSERT_OK(perfring_capture_attach_process(capture, target.pid, &test_error));
	finish(target);
	check_capture(capture, 2);
}

static __attribute__((noinline)) void *return_address_of_hit(void)
{
	hit();
	return return_address;
}

/* The caller is no target here. An entry probe at the same place must not expose it either. */
TEST_EACH(a_return_probe_leaves_other_processes_alone, 2)
{
	const struct perfring_attr attrs[] = { inheritable_probe_of_hit(URETPROBE),
					       probe_of_hit(UPROBE) };
	const size_t count = (size_t)_i + 1;
	const void *usual = return_address_of_hit();
	const struct target target = start(raise_a_family);
	const struct perfring_counters_options options = { sizeof(options), .pid = target.pid,
							   .inherit = true };
	struct perfring_capture *capture =
		capture_of(attrs, count, (struct perfring_capture_options){ 0 });
	struct perfring_counters *counters;

	ASSERT_OK(perfring_counters_new(&counters, attrs, count, &options, &test_error));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	ck_assert_ptr_eq(return_address_of_hit(), usual);
	ASSERT_OK(perfring_capture_attach_process(capture, target.pid, &test_error));
	ck_assert_ptr_eq(return_address_of_hit(), usual);
	finish(target);
	perfring_counters_free(counters);
	check_capture(capture, FAMILY_HITS);
}

#define GRANDCHILDREN 10

/* On one CPU each wait is a switch from parent to child, at which their events could be swapped. */
static void hit_between_children(void)
{
	for (int i = 0; i < GRANDCHILDREN; i++) {
		run_child(hit);
		hit();
	}
}

static void raise_grandchildren(void)
{
	run_child(hit_between_children);
}

TEST(a_return_probe_keeps_the_hits_of_a_child_that_outlives_its_own)
{
	const struct perfring_attr attr = inheritable_probe_of_hit(URETPROBE);
	const uint64_t expected = UINT64_C(2) * GRANDCHILDREN;

	test_pin(0);
	ck_assert_uint_eq(count_hits(&attr, 1, start(raise_grandchildren), false), expected);

	const struct target target = start(raise_grandchildren);
	struct perfring_capture *capture =
		capture_of(&attr, 1, (struct perfring_capture_options){ 0 });

	ASSERT_OK(perfring_capture_attach_process(capture, target.pid, &test_error));
	finish(target);
	check_capture(capture, expected);
}

TEST(a_return_probe_is_refused_where_it_would_reach_others)
{
	const struct perfring_attr attr = probe_of_hit(URETPROBE);
	const struct perfring_counters_options options = { sizeof(options), .inherit = true };
	struct perfring_capture *capture =
		capture_of(&attr, 1, (struct perfring_capture_options){ .cpu_wide = true });
	struct perfring_counters *counters;

	ASSERT_FAILS(perfring_capture_attach_process(capture, getpid(), &test_error), EINVAL,
		     "could crash");
	perfring_capture_free(capture);

	setenv("PERFRING_TRACEFS", test_scratch("no-tracefs"), 1);
	ASSERT_FAILS(perfring_counters_new(&counters, &attr, 1, &options, &test_error),
		     pfr_can_forbid_swaps() ? ENOENT : EOPNOTSUPP, "turn inheritance off");
}

/* Other tests may have definitions too, so this one's is known by its offset. */
static bool is_defined(const struct perfring_attr *attr)
{
	const int events = ASSERT_OK(pfr_tracefs_open(&test_error));
	char place[32];
	char *text;

	ASSERT_OK(pfr_tracefs_read(events, "../uprobe_events", &text, &test_error));
	snprintf(place, sizeof(place), ":0x%0*llx", (int)(2 * sizeof(void *)),
		 (unsigned long long)attr->probe_offset);

	const bool found = strstr(text, place) != NULL;

	free(text);
	close(events);
	return found;
}

static void wait_for_removal(const struct perfring_attr *attr)
{
	const uint64_t deadline = pfr_now() + 20 * PFR_SECOND;

	while (is_defined(attr) && pfr_now() < deadline)
		usleep(10000);
	ck_assert(!is_defined(attr));
}

static struct perfring_counters *count_self(const struct perfring_attr *attr)
{
	const struct perfring_counters_options options = { sizeof(options), .inherit = true };
	struct perfring_counters *counters;

	ASSERT_OK(perfring_counters_new(&counters, attr, 1, &options, &test_error));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	return counters;
}

TEST(a_return_probe_leaves_tracefs_when_its_owner_frees_it)
{
	const struct perfring_attr attr = inheritable_probe_of_hit(URETPROBE);
	struct perfring_counters *counters = count_self(&attr);
	struct perfring_count count;
	int status;

	ck_assert(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);

	const pid_t child = fork();

	if (child == 0) {
		perfring_counters_free(counters);
		_exit(0);
	}
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	ck_assert(is_defined(&attr));
	hit();
	ASSERT_OK(perfring_counters_read(counters, &count, &test_error));
	ck_assert_uint_eq(count.value, 1);
	perfring_counters_free(counters);
	wait_for_removal(&attr);
}

TEST(a_return_probe_leaves_tracefs_when_its_owner_is_killed)
{
	const struct perfring_attr attr = inheritable_probe_of_hit(URETPROBE);
	const pid_t owner = fork();
	int status;

	if (owner == 0) {
		setpgid(0, 0);
		count_self(&attr);
		raise(SIGSTOP);
		_exit(0);
	}
	ck_assert(waitpid(owner, &status, WUNTRACED) == owner && WIFSTOPPED(status));

	const bool was_defined = is_defined(&attr);

	kill(-owner, SIGKILL);
	ck_assert_int_eq(waitpid(owner, NULL, 0), owner);
	ck_assert(was_defined);
	wait_for_removal(&attr);
}

static void count_self_for_good(void)
{
	const struct perfring_attr attr = probe_of_hit(URETPROBE);

	count_self(&attr);
}

/* The end of a pid namespace's first process kills the remover too. */
static void abandon_a_probe(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
	run_child(count_self_for_good);
}

TEST(a_new_return_probe_clears_away_only_abandoned_ones)
{
	const struct perfring_attr attr = inheritable_probe_of_hit(URETPROBE);
	struct pfr_uprobes *unopened = NULL;
	struct perfring_attr tracepoint = attr;

	ASSERT_OK(pfr_uprobes_convert(&unopened, &tracepoint, &test_error));
	finish(start(abandon_a_probe));
	perfring_counters_free(count_self(&attr));
	ck_assert(is_defined(&attr));
	pfr_uprobes_free(unopened);
	wait_for_removal(&attr);
}

static void attach_to_self_in_vain(void)
{
	const struct perfring_attr attr = parsed("dummy");
	struct perfring_capture *capture =
		capture_of(&attr, 1, (struct perfring_capture_options){ 0 });
	struct pfr_descendants *descendants;

	ASSERT_FAILS(perfring_capture_attach_process(capture, getpid(), &test_error), EXDEV,
		     "another pid namespace");
	ASSERT_FAILS(perfring_capture_attach_thread(capture, getpid(), &test_error), EXDEV,
		     "another pid namespace");
	ASSERT_FAILS(pfr_descendants_new(&descendants, &test_error), EXDEV,
		     "another pid namespace");
	perfring_capture_free(capture);
}

static void enter_a_pid_namespace(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWPID), 0);
	run_child(attach_to_self_in_vain);
}

TEST(a_proc_of_another_pid_namespace_is_refused)
{
	test_need_root();
	finish(start(enter_a_pid_namespace));
}
