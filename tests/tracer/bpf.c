// SPDX-License-Identifier: MIT
/* The BPF source, on the real kernel. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/host.h"
#include "tracer/subject.h"

#define BPF ((struct perfring_tracer_options){ .source = PERFRING_SOURCE_BPF })
#define US PFR_MICROSECOND

static bool is_quick(void)
{
	return getenv("PERFRING_TEST_QUICK") != NULL;
}

static void put_byte(int fd)
{
	if (write(fd, "", 1) != 1)
		_exit(1);
}

static PFR_NOINLINE void get_byte(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		_exit(1);
}

static bool has_user_frames(const struct perfring_stack *stack)
{
	return stack && stack->depth > 0 &&
	       perfring_frame_mode(stack->frames[stack->depth - 1]) == PERFRING_MODE_USER;
}

static void assert_falls_back(int code, const char *reason)
{
	const pid_t pid = start_subject(await_tracer);
	struct perfring_tracer_options options = BPF;
	struct perfring_tracer *tracer;

	options.size = sizeof(options);
	options.processes = &pid;
	options.process_count = 1;
	open_join(0);
	ck_assert_int_eq(perfring_tracer_new(&tracer, found.join, &options, &test_error), -code);
	ck_assert_msg(strstr(test_error.message, "the bpf source cannot work here: ") &&
			      strstr(test_error.message, reason),
		      "%s", test_error.message);
	finish_trace(begin_trace(pid, (struct perfring_tracer_options){ 0 }, 0));
	ck_assert_int_ne(found.windows.items[0].source, PERFRING_SOURCE_BPF);
}

TEST(it_is_the_default_unless_the_kernel_is_too_old)
{
	test_need_bpf_built();
	test_need_root();
	if (test_kernel_suits_bpf()) {
		trace(await_tracer, (struct perfring_tracer_options){ 0 });
		ck_assert_int_eq(found.windows.items[0].source, PERFRING_SOURCE_BPF);
	} else {
		assert_falls_back(EOPNOTSUPP, "needs Linux 5.18");
		ck_assert_int_eq(found.windows.items[0].source, PERFRING_SOURCE_PERF);
	}
}

TEST(an_ordinary_user_gets_another_source_or_the_reason)
{
	int64_t paranoid = 0;

	test_need_bpf_built();
	pfr_read_number(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
	test_drop_privileges();
	if (paranoid > 0)
		assert_falls_back(EACCES, "perf_event_paranoid");
	else
		assert_falls_back(EPERM, "CAP_BPF");
}

#define WAITS 10

static int to_helper[2], from_helper[2];

static PFR_NOINLINE void *answer_late(void *unused)
{
	for (int i = 0; i < WAITS; i++) {
		get_byte(to_helper[0]);
		nap(10 * MS);
		put_byte(from_helper[1]);
	}
	return unused;
}

static void ask_helper(void)
{
	for (int i = 0; i < WAITS; i++) {
		put_byte(to_helper[1]);
		get_byte(from_helper[0]);
	}
}

static PFR_NOINLINE void wait_for_outsider(void)
{
	ask_helper();
}

static PFR_NOINLINE void wait_for_thread(void)
{
	ask_helper();
}

static PFR_NOINLINE void wait_for_timer(void)
{
	for (int i = 0; i < WAITS; i++)
		nap(2 * MS);
}

static PFR_NOINLINE void wait_for_child(void)
{
	for (int i = 0; i < WAITS; i++) {
		if (fork() == 0) {
			nap(5 * MS);
			_exit(0);
		}
		wait(NULL);
	}
}

static PFR_NOINLINE void wait_for_disk(void)
{
	static _Alignas(4096) char block[4096];
	const int disk = open("/dev/nvme0n1", O_RDONLY | O_DIRECT | O_CLOEXEC);

	for (int i = 0; i < WAITS; i++)
		if (pread(disk, block, sizeof(block), 0) <= 0)
			_exit(1);
}

static void *spin(void *unused)
{
	for (;;)
		pfr_now();
	return unused;
}

static PFR_NOINLINE void wait_beside_spinner(void)
{
	pthread_t thread;

	test_pin(0);
	pthread_create(&thread, NULL, spin, NULL);
	for (int i = 0; i < WAITS; i++)
		nap(2 * MS);
}

static void wait_for_everything(void)
{
	pthread_t thread;

	await_tracer();
	wait_for_outsider();
	pthread_create(&thread, NULL, answer_late, NULL);
	wait_for_thread();
	pthread_join(thread, NULL);
	wait_for_timer();
	wait_for_child();
	if (test_in_guest())
		wait_for_disk();
	wait_beside_spinner();
}

static pid_t outsider;

static void be_outsider(void)
{
	prctl(PR_SET_NAME, "outsider");
	answer_late(NULL);
}

static bool is_outsider(const struct perfring_waker *waker)
{
	return waker->kind == PERFRING_WAKER_THREAD && waker->tid == outsider && waker->name &&
	       strcmp(waker->name, "outsider") == 0 && has_function(waker->stack, "try_to_wake_up");
}

static bool is_helper(const struct perfring_waker *waker)
{
	return waker->kind == PERFRING_WAKER_THREAD && waker->tid != waker->pid &&
	       has_function(waker->stack, "answer_late") && !waker->stack->cut;
}

static bool is_timer(const struct perfring_waker *waker)
{
	return waker->kind == PERFRING_WAKER_INTERRUPT && waker->tid == 0 &&
	       waker->interrupt == PERFRING_INTERRUPT_TIMER;
}

static bool is_exiting_child(const struct perfring_waker *waker)
{
	return waker->kind == PERFRING_WAKER_THREAD && has_function(waker->stack, "do_exit");
}

static bool is_disk(const struct perfring_waker *waker)
{
	return waker->kind == PERFRING_WAKER_INTERRUPT &&
	       waker->interrupt == PERFRING_INTERRUPT_DISK;
}

/* `call` is the function in which the site blocks. A slow thread may find that it need not. */
static void assert_wakers(pid_t tid, const char *site, const char *call,
			  bool (*is_right)(const struct perfring_waker *waker))
{
	size_t right = 0, unobserved = 0;

	PFR_FOR_EACH(sleep, &found.sleeps) {
		if (sleep->tid != tid || !has_function(sleep->stack, site) ||
		    !has_function(sleep->stack, call))
			continue;
		if (sleep->waker.kind == PERFRING_WAKER_UNOBSERVED) {
			unobserved++;
			continue;
		}
		ck_assert_msg(is_right(&sleep->waker), "%s was woken by kind %d, thread %d", site,
			      sleep->waker.kind, sleep->waker.tid);
		right++;
	}
	ck_assert_msg(right > 0 && unobserved <= may_be_missed(WAITS),
		      "%s has %zu wakers, and lacks %zu", site, right, unobserved);
}

TEST(every_sleep_that_ended_has_its_waker)
{
	test_need_bpf();
	ck_assert(pipe(to_helper) == 0 && pipe(from_helper) == 0);
	outsider = start_subject(be_outsider);

	const pid_t pid = trace(wait_for_everything, BPF);

	assert_wakers(pid, "wait_for_outsider", "get_byte", is_outsider);
	assert_wakers(pid, "wait_for_thread", "get_byte", is_helper);
	assert_wakers(pid, "wait_for_timer", "do_nanosleep", is_timer);
	assert_wakers(pid, "wait_beside_spinner", "do_nanosleep", is_timer);
	assert_wakers(pid, "wait_for_child", "do_wait", is_exiting_child);
	if (test_in_guest())
		assert_wakers(pid, "wait_for_disk", "blkdev_read_iter", is_disk);
	PFR_FOR_EACH(sleep, &found.sleeps)
		if (sleep->waker.kind == PERFRING_WAKER_INTERRUPT || sleep->waker.tid == outsider)
			ASSERT_QUIETLY(!has_user_frames(sleep->waker.stack));
	ck_assert_int_eq(totals_of(outsider).tid, 0);
}

static int pings;

static PFR_NOINLINE void ping_often(void)
{
	start_echo();
	await_tracer();
	for (int i = 0; i < pings; i++) {
		ping();
		/* Gives the tracer time to install the rules. */
		if (i < 3)
			nap(30 * MS);
	}
}

/* A CPU's reserve of kernel stacks is used up well before the end. */
TEST_EACH(kernel_frames_that_were_borrowed_are_marked_and_exact_has_none, 2)
{
	struct perfring_tracer_options options = BPF;
	size_t borrowed = 0, borrowed_wakers = 0, cut = 0;

	test_need_bpf();
	test_need_host();
	test_pin(0);
	pings = 3000;
	options.budget = _i ? PERFRING_TRACER_EXACT : 100;
	trace(ping_often, options);
	PFR_FOR_EACH(sleep, &found.sleeps) {
		borrowed += sleep->kernel_is_estimated;
		borrowed_wakers += sleep->waker.kernel_is_estimated;
		cut += !sleep->stack || sleep->stack->cut;
		if (sleep->kernel_is_estimated && !has_function(sleep->stack, "nap"))
			ASSERT_QUIETLY(has_function(sleep->stack, "vfs_read"));
	}
	ck_assert_uint_ge(found.sleeps.count, (size_t)pings * 9 / 10);
	ck_assert_uint_le(cut, found.sleeps.count / 100);
	ck_assert_uint_le(found.windows.items[0].skipped, found.sleeps.count / 100);
	ck_assert_int_eq(borrowed > 0, !_i);
	ck_assert_int_eq(borrowed_wakers > 0, !_i);
}

/* Nanoseconds at each site, by the subject's own clock. */
static uint64_t *site_times;

static PFR_NOINLINE void short_site(void)
{
	nap(500 * US);
}

static PFR_NOINLINE void long_site(void)
{
	nap(3000 * US);
}

static void sleep_at_two_sites(void)
{
	uint64_t seed = 1;

	await_tracer();
	for (int i = 0; i < 500; i++) {
		const bool is_long = test_random(&seed) % 5 == 0;
		const uint64_t began = pfr_now();

		if (is_long)
			long_site();
		else
			short_site();
		site_times[is_long] += pfr_now() - began;
	}
}

/* Returns by how many points the short site's share differs from the subject's own figure. */
static double error_of_short_site(void)
{
	double given[2] = { 0 };

	site_times[0] = site_times[1] = 0;
	trace(sleep_at_two_sites, BPF);
	PFR_FOR_EACH(sleep, &found.sleeps) {
		given[0] += has_function(sleep->stack, "short_site") ? (double)sleep->duration : 0;
		given[1] += has_function(sleep->stack, "long_site") ? (double)sleep->duration : 0;
	}
	return 100 * (given[0] / (given[0] + given[1]) -
		      (double)site_times[0] / (double)(site_times[0] + site_times[1]));
}

/* The subject's clock also counts its preemptions, so a busy machine may need several attempts. */
TEST(each_site_is_within_a_point_of_the_programs_clock)
{
	double error = 0;

	test_need_bpf();
	test_need_host();
	site_times = share(2 * sizeof(*site_times));
	for (int attempt = 0; attempt < 5; attempt++) {
		error = error_of_short_site();
		if (error > -1 && error < 1)
			return;
	}
	ck_abort_msg("the short site is off by %.2f points", error);
}

static void echo_for_ever(void)
{
	for (;;) {
		get_byte(to_helper[0]);
		put_byte(from_helper[1]);
	}
}

/* It leaves and enters the CPU more often than the largest ring can tell. */
static void overflow_ring(void)
{
	await_tracer();
	for (int i = 0; i < 36000; i++) {
		put_byte(to_helper[1]);
		get_byte(from_helper[0]);
	}
}

/* The window also counts what the side band lost of the whole machine's mappings. */
static uint64_t drain_and_count_lost_messages(struct perfring_tracer *tracer)
{
	struct perfring_record record;
	uint64_t lost = 0;

	while (perfring_tracer_next(tracer, &record, -1, NULL) > 0)
		if (record.type == PERF_RECORD_LOST &&
		    strcmp(record.attr->name, "bpf-messages") == 0)
			lost += record.lost.lost;
	return lost;
}

/* The subject's partner is no target, so each switch that the kernel counts makes two messages. */
TEST(what_a_full_ring_drops_is_counted_and_its_time_is_unknown)
{
	struct perfring_tracer_options options = BPF;
	struct rusage usage;

	test_need_bpf();
	test_pin(0);
	ck_assert(pipe(to_helper) == 0 && pipe(from_helper) == 0);
	start_subject(echo_for_ever);
	options.wakers = PERFRING_WAKERS_NONE;

	const pid_t pid = start_subject(overflow_ring);
	struct perfring_tracer *tracer = begin_trace(pid, options, 0);

	ck_assert_int_eq(wait4(pid, NULL, 0, &usage), pid);

	const uint64_t lost = drain_and_count_lost_messages(tracer);
	const uint64_t switches = (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);

	finish_trace(tracer);
	ck_assert_uint_gt(lost, 0);
	ck_assert_uint_ge(found.windows.items[0].lost, lost);
	ck_assert_uint_gt(totals_of(pid).unknown, 0);

	const uint64_t counted = found.windows.items[0].switches + lost / 2;

	/* The subject's first and last few switches lie outside the trace. */
	ck_assert_uint_le(counted, switches + 2);
	ck_assert_uint_ge(counted + 8 + may_be_missed((size_t)switches), switches);
}

static void *pause_for_ever(void *unused)
{
	pause();
	return unused;
}

static int thread_count;

static void have_threads(void)
{
	pthread_t thread;

	for (int i = 1; i < thread_count; i++)
		pthread_create(&thread, NULL, pause_for_ever, NULL);
	await_tracer();
	pause();
}

static size_t descriptors_for(int threads)
{
	thread_count = threads;

	const pid_t pid = start_subject(have_threads);
	const size_t before = test_count_descriptors();
	struct perfring_tracer *tracer = begin_trace(pid, BPF, 0);
	const size_t taken = test_count_descriptors() - before;

	perfring_tracer_stop(tracer);
	finish_trace(tracer);
	ck_assert_uint_eq(found.threads.count, (size_t)threads);
	return taken;
}

TEST(no_descriptor_is_needed_for_each_thread)
{
	test_need_bpf();
	test_need_host();

	const size_t for_one = descriptors_for(1);

	ck_assert_uint_le(descriptors_for(200), for_one);
}

static PFR_NOINLINE void *have_child(void *unused)
{
	if (fork() == 0) {
		nap(50 * MS);
		_exit(0);
	}
	wait(NULL);
	return unused;
}

static pid_t *chosen_tid;

static PFR_NOINLINE void *be_chosen(void *unused)
{
	pthread_t thread;

	*chosen_tid = gettid();
	await_tracer();
	pthread_create(&thread, NULL, have_child, NULL);
	pthread_join(thread, NULL);
	have_child(NULL);
	wait_for_timer();
	return unused;
}

static void have_chosen_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, be_chosen, NULL);
	pthread_join(thread, NULL);
}

/* The second case is the perf source, which must do the same. */
TEST_EACH(a_thread_is_traced_without_anything_that_it_starts, 2)
{
	struct perfring_tracer_options options = { .source = _i ? PERFRING_SOURCE_PERF
								: PERFRING_SOURCE_BPF };

	test_need_bpf();
	need_tracepoints();
	chosen_tid = share(sizeof(*chosen_tid));
	options.threads = chosen_tid;
	options.thread_count = 1;
	start_subject(have_chosen_thread);
	finish_trace(begin_trace_of(options, 0));
	ck_assert_uint_eq(found.threads.count, 1);
	if (options.source == PERFRING_SOURCE_PERF)
		return;
	assert_wakers(*chosen_tid, "wait_for_timer", "do_nanosleep", is_timer);
	PFR_FOR_EACH(sleep, &found.sleeps)
		ASSERT_QUIETLY(!has_user_frames(sleep->waker.stack));
}

TEST_EACH(a_thread_beside_another_target_is_still_traced_alone, 2)
{
	struct perfring_tracer_options options = { .source = _i ? PERFRING_SOURCE_PERF
								: PERFRING_SOURCE_BPF };

	test_need_host();
	test_need_bpf();
	need_tracepoints();
	chosen_tid = share(sizeof(*chosen_tid));

	const pid_t other = fork();

	if (other == 0) {
		nap(1000 * MS);
		_exit(0);
	}
	options.threads = chosen_tid;
	options.thread_count = 1;
	start_subject(have_chosen_thread);
	finish_trace(begin_trace(other, options, 0));
	ck_assert_int_eq(totals_of(*chosen_tid).tid, *chosen_tid);
	PFR_FOR_EACH(thread, &found.threads)
		ck_assert(thread->tid == *chosen_tid || thread->tid == other);
}

static void nap_for_ever(void)
{
	for (;;)
		nap(5 * MS);
}

static void wait_for_timer_and_stay(void)
{
	await_tracer();
	wait_for_timer();
	have_child(NULL);
	put_byte(from_helper[1]);
	pause();
}

TEST_EACH(a_cgroup_and_the_system_can_be_targets, 2)
{
	struct perfring_tracer_options options = BPF;
	const bool is_system = _i;

	test_need_bpf();
	test_need_guest();
	ck_assert_int_eq(pipe(from_helper), 0);
	outsider = start_subject(nap_for_ever);

	const pid_t pid = start_subject(wait_for_timer_and_stay);

	ck_assert_int_eq(test_shell(NULL,
				    "cd /sys/fs/cgroup && mkdir -p outer/inner && "
				    "echo %d >outer/inner/cgroup.procs",
				    pid),
			 0);
	options.system = is_system;
	options.cgroup = is_system ? NULL : "/sys/fs/cgroup/outer";

	struct perfring_tracer *tracer = begin_trace_of(options, 0);

	get_byte(from_helper[0]);
	perfring_tracer_stop(tracer);
	finish_trace(tracer);
	assert_wakers(pid, "wait_for_timer", "do_nanosleep", is_timer);
	assert_wakers(pid, "have_child", "do_wait", is_exiting_child);
	ck_assert_int_eq(totals_of(outsider).sleeps > 1, is_system);
	ck_assert(is_system || found.threads.count == 2);
	PFR_FOR_EACH(thread, &found.threads)
		ASSERT_QUIETLY(thread->tid > 0 && thread->unknown == 0);
}

static void wait_for_outsider_and_timer(void)
{
	await_tracer();
	wait_for_outsider();
	wait_for_timer();
	wait_for_child();
}

static bool is_outsider_without_id(const struct perfring_waker *waker)
{
	return waker->pid == 0 && is_outsider(waker);
}

static void make_mounts_private(void)
{
	if (unshare(CLONE_NEWNS) < 0)
		test_skip("cannot make a mount namespace");
	ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
}

static void trace_in_namespaces(void)
{
	make_mounts_private();
	ck_assert_int_eq(mount("proc", "/proc", "proc", 0, NULL), 0);
	outsider = 0;

	const uint64_t began = pfr_now();
	const pid_t pid = trace(wait_for_outsider_and_timer, BPF);
	const struct perfring_window *window = &found.windows.items[0];

	ck_assert_int_lt(pid, 10);
	ck_assert_uint_le(window->end - window->start, pfr_now() - began);
	assert_wakers(pid, "wait_for_outsider", "get_byte", is_outsider_without_id);
	assert_wakers(pid, "wait_for_timer", "do_nanosleep", is_timer);
	assert_wakers(pid, "wait_for_child", "do_wait", is_exiting_child);
	ck_assert_uint_eq(found.threads.count, 1 + WAITS);
}

/* The namespace's clock is a day ahead of the one that the kernel's half reads. */
TEST(in_pid_and_time_namespaces_ids_are_local_and_sleeps_are_whole)
{
	static const char offset[] = "monotonic 86400 0";
	int status;

	test_need_bpf();
	ck_assert(pipe(to_helper) == 0 && pipe(from_helper) == 0);
	start_subject(be_outsider);
	if (unshare(CLONE_NEWPID | CLONE_NEWTIME) < 0)
		test_skip("cannot make pid and time namespaces");
	test_write_file("/proc/self/timens_offsets", offset, strlen(offset));

	const pid_t first = fork();

	if (first == 0) {
		trace_in_namespaces();
		_exit(0);
	}
	/* A sanitizer forks at exit, which a namespace that has ended does not allow. */
	ck_assert_int_eq(setns(pfr_open(O_RDONLY, "/proc/self/ns/pid"), CLONE_NEWPID), 0);
	ck_assert(waitpid(first, &status, 0) == first && status == 0);
}

/* Programs, maps and links each have ids of their own. */
static const struct {
	const char *label;
	enum bpf_cmd next_id;
} object_kinds[] = {
	{ "prog_id:", BPF_PROG_GET_NEXT_ID },
	{ "map_id:", BPF_MAP_GET_NEXT_ID },
	{ "link_id:", BPF_LINK_GET_NEXT_ID },
};

static bool is_in_kernel(size_t kind, uint32_t id)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.start_id = id - 1;
	return syscall(SYS_bpf, object_kinds[kind].next_id, &attr, sizeof(attr)) == 0 &&
	       attr.next_id == id;
}

/* The command outlives the tracer, and must not have inherited anything. */
static void trace_lasting_command(void)
{
	struct perfring_tracer_options options = BPF;
	struct perfring_tracer *tracer;

	options.size = sizeof(options);
	open_join(0);
	ASSERT_OK(perfring_command_new(&options.command, (char *[]){ "sleep", "60", NULL },
				       &test_error));
	ASSERT_OK(perfring_tracer_new(&tracer, found.join, &options, &test_error));
	*chosen_tid = perfring_command_pid(options.command);
	await_tracer();
}

TEST(a_tracer_that_is_killed_leaves_nothing_in_the_kernel)
{
	struct {
		size_t kind;
		uint32_t id;
	} objects[64];
	size_t count = 0;
	char *text;

	test_need_bpf();
	test_need_host();
	chosen_tid = share(sizeof(*chosen_tid));

	const pid_t pid = start_subject(trace_lasting_command);

	await_subject();
	test_shell(&text, "cat /proc/%d/fdinfo/*", pid);
	for (size_t kind = 0; kind < PFR_COUNT(object_kinds); kind++) {
		const size_t before = count;

		for (char *at = text; (at = strstr(at, object_kinds[kind].label)); count++) {
			ck_assert_uint_lt(count, PFR_COUNT(objects));
			objects[count].kind = kind;
			objects[count].id = (uint32_t)strtoul(strchr(at, ':') + 1, &at, 10);
			ck_assert(is_in_kernel(kind, objects[count].id));
		}
		ck_assert_uint_ge(count, before + 3);
	}
	free(text);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);

	/* The kernel frees them after a grace period. */
	const uint64_t deadline = pfr_now() + 20 * PFR_SECOND;

	for (size_t i = 0; i < count; i++) {
		while (is_in_kernel(objects[i].kind, objects[i].id)) {
			ASSERT_QUIETLY(pfr_now() < deadline);
			nap(5 * MS);
		}
	}
	ck_assert_int_eq(kill(*chosen_tid, SIGKILL), 0);
}

static void *end_at_once(void *unused)
{
	return unused;
}

static bool *should_rest;

/* Each byte makes it fork and start threads until it should rest, and it answers when it does. */
static void fork_on_demand(void)
{
	for (;;) {
		get_byte(to_helper[0]);
		put_byte(from_helper[1]);
		while (!__atomic_load_n(should_rest, __ATOMIC_RELAXED)) {
			pthread_t thread;

			if (fork() == 0)
				_exit(0);
			wait(NULL);
			pthread_create(&thread, NULL, end_at_once, NULL);
			pthread_join(thread, NULL);
		}
		put_byte(from_helper[1]);
	}
}

/* A thread that has been joined may still be on its way out. */
static void await_single_thread(pid_t pid)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	while (stat(path, &status) == 0 && status.st_nlink > 3)
		nap(100 * US);
}

/* Returns how many threads the join takes to be alive, once the subject has only one. */
static size_t attach_while_it_forks(pid_t pid, enum perfring_children children)
{
	struct perfring_tracer_options options = BPF;
	struct perfring_tracer *tracer;
	struct perfring_record record;

	options.size = sizeof(options);
	options.processes = &pid;
	options.process_count = 1;
	options.children = children;
	open_join(0);
	__atomic_store_n(should_rest, false, __ATOMIC_RELAXED);
	put_byte(to_helper[1]);
	get_byte(from_helper[0]);
	ASSERT_OK(perfring_tracer_new(&tracer, found.join, &options, &test_error));
	nap(MS);
	__atomic_store_n(should_rest, true, __ATOMIC_RELAXED);
	get_byte(from_helper[0]);
	await_single_thread(pid);
	perfring_tracer_stop(tracer);
	while (perfring_tracer_next(tracer, &record, -1, NULL) > 0)
		continue;

	const size_t ended = found.threads.count;

	finish_trace(tracer);
	return found.threads.count - ended;
}

/* A phantom is a task that ended unseen, and so seems to be there until the trace ends. */
TEST(attaching_to_a_program_that_forks_makes_no_phantom)
{
	test_need_bpf();
	test_need_host();
	/* Reading the kernel's symbols would take most of each attach. */
	make_mounts_private();
	ck_assert_int_eq(mount("/dev/null", "/proc/kallsyms", NULL, MS_BIND, NULL), 0);
	ck_assert(pipe(to_helper) == 0 && pipe(from_helper) == 0);
	should_rest = share(sizeof(*should_rest));

	const pid_t pid = start_subject(fork_on_demand);

	for (int i = 0; i < (is_quick() ? 10 : 200); i++) {
		const size_t alive = attach_while_it_forks(pid, i % 2 ? PERFRING_CHILDREN_ALL
								      : PERFRING_CHILDREN_NEW);

		ck_assert_msg(alive == 1, "attach %d leaves %zu threads", i, alive);
	}
}
