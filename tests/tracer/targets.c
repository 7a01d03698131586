// SPDX-License-Identifier: MIT
/* What every source must do. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "task/procfs.h"
#include "tracer/subject.h"

/* A test's cases. The first two have exact times and wakers. */
enum {
	PERF,
	BPF,
	PROC,
	SOURCES,
	EXACT_SOURCES = PROC,
};

static struct perfring_tracer_options choose_source(int source)
{
	if (source == BPF) {
		test_need_bpf();
		return (struct perfring_tracer_options){ .source = PERFRING_SOURCE_BPF };
	}
	need_tracepoints();
	if (source == PERF)
		return (struct perfring_tracer_options){ .source = PERFRING_SOURCE_PERF };
	/* It is then the only one left. */
	forbid_perf_events();
	return (struct perfring_tracer_options){ .source = PERFRING_SOURCE_AUTO };
}

/* Loading the programs is slow under emulation. */
static struct perfring_tracer_options choose_source_but_bpf_only_on_host(int source)
{
	if (source == BPF)
		test_need_host();
	return choose_source(source);
}

static int ends[2];

static PFR_NOINLINE void send_late(int fd)
{
	nap(100 * MS);
	if (write(fd, "", 1) != 1)
		_exit(1);
}

static void *answer(void *unused)
{
	send_late(ends[1]);
	return unused;
}

static PFR_NOINLINE void await_answer(void)
{
	pthread_t thread;
	char byte;

	await_tracer();
	pthread_create(&thread, NULL, answer, NULL);
	if (read(ends[0], &byte, 1) != 1)
		_exit(1);
	pthread_join(thread, NULL);
}

TEST_EACH(the_sender_of_a_packet_over_loopback_is_the_waker, EXACT_SOURCES)
{
	const struct perfring_tracer_options options = choose_source(_i);

	connect_over_loopback(ends);

	const pid_t pid = trace(await_answer, options);
	const struct perfring_sleep *sleep = longest_in("tcp_recvmsg");

	ck_assert_int_eq(sleep->waker.kind, PERFRING_WAKER_THREAD);
	ck_assert(sleep->waker.pid == pid && sleep->waker.tid != pid);
	ck_assert(has_function(sleep->waker.stack, "send_late"));
}

static PFR_NOINLINE void *be_stuck(void *unused)
{
	pause();
	return unused;
}

static PFR_NOINLINE void *end_soon(void *unused)
{
	nap(100 * MS);
	return unused;
}

static PFR_NOINLINE void join_thread(pthread_t thread)
{
	pthread_join(thread, NULL);
}

static void exit_with_a_thread_stuck(void)
{
	pthread_t stuck, brief;

	await_tracer();
	pthread_create(&stuck, NULL, be_stuck, NULL);
	pthread_create(&brief, NULL, end_soon, NULL);
	join_thread(brief);
}

TEST_EACH(a_sleep_that_its_process_ends_has_no_waker, EXACT_SOURCES)
{
	struct perfring_tracer_options options = choose_source(_i);

	trace(exit_with_a_thread_stuck, options);
	ck_assert_int_eq(longest_in("be_stuck")->ending, PERFRING_ENDING_EXIT);
	ck_assert_int_eq(longest_in("be_stuck")->waker.kind, PERFRING_WAKER_UNOBSERVED);
	/* One thread's exit wakes its joiner like any other waker. */
	ck_assert_int_eq(longest_in("join_thread")->ending, PERFRING_ENDING_WOKEN);
	ck_assert(found.windows.items[0].from_tracer && !found.windows.items[0].wakers_declined);

	options.wakers = PERFRING_WAKERS_NONE;
	trace(await_tracer, options);
	ck_assert(found.windows.items[0].wakers_declined);
}

static pid_t fork_sleeper(void)
{
	const pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(0);
	}
	return pid;
}

static struct family {
	pid_t old_child, new_child;
} * family;

static void have_children(void)
{
	family->old_child = fork_sleeper();
	await_tracer();
	family->new_child = fork_sleeper();
	pause();
}

TEST_EACH(children_are_traced_as_the_option_says, 3 * SOURCES)
{
	const enum perfring_children children = (enum perfring_children)(_i / SOURCES);
	struct perfring_tracer_options options = choose_source_but_bpf_only_on_host(_i % SOURCES);
	struct perfring_record record;

	options.children = children;
	family = share(sizeof(*family));

	const pid_t pid = start_subject(have_children);
	struct perfring_tracer *tracer = begin_trace(pid, options, 0);

	while (!__atomic_load_n(&family->new_child, __ATOMIC_RELAXED))
		nap(MS);
	for (const uint64_t end = pfr_now() + 50 * MS; pfr_now() < end;)
		perfring_tracer_next(tracer, &record, 10, NULL);
	perfring_tracer_stop(tracer);
	finish_trace(tracer);
	ck_assert_int_eq(found.windows.items[0].evidence,
			 _i % SOURCES == PROC ? PERFRING_EVIDENCE_POLLS : PERFRING_EVIDENCE_WAKERS);
	ck_assert_int_eq(totals_of(pid).tid, pid);
	ck_assert_int_eq(totals_of(family->old_child).tid != 0, children == PERFRING_CHILDREN_ALL);
	ck_assert_int_eq(totals_of(family->new_child).tid != 0, children != PERFRING_CHILDREN_NONE);
}

/* With ids of four digits or more, their list is longer than a page. */
#define MANY_CHILDREN 1000

static void have_many_children(void)
{
	for (int i = 0; i < MANY_CHILDREN; i++)
		fork_sleeper();
	await_tracer();
	pause();
}

TEST(polling_finds_any_number_of_children)
{
	test_need_host();
	choose_source(PROC);
	trace(have_many_children, (struct perfring_tracer_options){
					  .duration_ns = 200 * MS,
					  .children = PERFRING_CHILDREN_ALL,
				  });
	ck_assert_uint_eq(found.threads.count, MANY_CHILDREN + 1);
}

static PFR_NOINLINE void wait_for_ever(void)
{
	pause();
}

static void *outlive_first_thread(void *unused)
{
	struct pfr_thread_status status;

	while (pfr_thread_status(&status, getpid(), getpid()) == 0 && status.state != 'Z')
		nap(MS);
	await_tracer();
	wait_for_ever();
	return unused;
}

static void end_first_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, outlive_first_thread, NULL);
	syscall(SYS_exit, 0);
}

TEST_EACH(a_dead_first_thread_is_left_out_and_the_other_is_still_asleep, SOURCES)
{
	struct perfring_tracer_options options = choose_source_but_bpf_only_on_host(_i);

	options.duration_ns = (test_in_guest() ? 1000 : 200) * MS;

	const pid_t pid = trace(end_first_thread, options);

	ck_assert_int_eq(totals_of(pid).tid, 0);
	ck_assert_uint_eq(found.threads.count, 1);
	ck_assert_int_eq(longest_in("wait_for_ever")->ending, PERFRING_ENDING_STILL_ASLEEP);
}

static int deepest;

static PFR_NOINLINE void descend(int depth)
{
	if (depth > 0) {
		descend(depth - 1);
		return;
	}
	await_tracer();
	pause();
}

static PFR_NOINLINE void sleep_deep_down(void)
{
	descend(deepest);
}

/* The second is deeper than the unwinder goes. */
TEST_EACH(a_deep_stack_has_its_root_or_is_marked_cut, 2 * EXACT_SOURCES)
{
	struct perfring_tracer_options options = choose_source_but_bpf_only_on_host(_i / 2);
	const bool is_too_deep = _i % 2;

	options.duration_ns = 200 * MS;
	/* The frames above `descend` bring the first within a few of the limit. */
	deepest = is_too_deep ? 5000 : 4080;
	trace(sleep_deep_down, options);

	const struct perfring_stack *stack = longest_in("descend")->stack;

	ck_assert_uint_gt(stack->depth, 4080);
	ck_assert(stack->cut || has_function(stack, "_start"));
	ck_assert(stack->cut || !is_too_deep);
}

static PFR_NOINLINE void nap_twice(void)
{
	await_tracer();
	nap(100 * MS);
	nap(100 * MS);
}

TEST_EACH(a_forked_child_can_only_free_the_tracer, SOURCES)
{
	const struct perfring_tracer_options options = choose_source_but_bpf_only_on_host(_i);
	struct perfring_record record;
	int status;

	const pid_t pid = start_subject(nap_twice);
	struct perfring_tracer *tracer = begin_trace(pid, options, 0);
	const pid_t child = fork();

	if (child == 0) {
		const int ret = perfring_tracer_next(tracer, &record, 0, &test_error);

		perfring_tracer_stop(tracer);
		perfring_tracer_free(tracer);
		_exit(ret == -EPERM && strstr(test_error.message, "tracer") ? 0 : 1);
	}
	finish_trace(tracer);
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	ck_assert_uint_gt(totals_of(pid).asleep, _i == PROC ? 50 * MS : 199 * MS);
}

TEST(what_no_source_can_do_fails_with_the_kernels_reason)
{
	struct perfring_tracer_options options = { .size = sizeof(options), .system = true };
	struct perfring_tracer *tracer;

	forbid_perf_events();
	open_join(0);
	ASSERT_FAILS(perfring_tracer_new(&tracer, found.join, &options, &test_error), EACCES,
		     "context-switch-records");
	options.children = (enum perfring_children)3;
	ASSERT_FAILS(perfring_tracer_new(&tracer, found.join, &options, &test_error), EINVAL,
		     "children");
}
