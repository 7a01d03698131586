// SPDX-License-Identifier: MIT
/* A report's parts agree with each other, and its titles are the user's own words. */
#include <pthread.h>

#include "report.h"
#include "steps.h"

TEST(a_renamed_thread_has_a_row_wherever_it_has_sleeps)
{
	test_need_host();
	test_need_root();
	MUST_RUN("$TRACE --thread first sh -c 'printf first >/proc/$$/comm; sleep 0.05; "
		 "printf second >/proc/$$/comm; sleep 0.05; :'");
	ASSERT_HAS(report, "first in ");
	ASSERT_HAS(report, "1 thread slept");
	ASSERT_LACKS(report, "second in ");
}

TEST(a_thread_is_found_by_its_name_as_it_is_printed)
{
	test_need_host();
	test_need_root();
	MUST_RUN(
		"$TRACE --thread 'x\\x0ay' sh -c 'printf \"x\\ny\" >/proc/$$/comm; sleep 0.05; :'");
	ASSERT_HAS(report, "x\\x0ay in ");
}

TEST(a_sleep_that_is_held_back_is_not_said_to_be_left_out)
{
	test_need_host();
	test_need_root();
	MUST_RUN("$TRACE --interval 50ms --min 150ms sleep 0.2");
	ASSERT_HAS(report, "held back");
	ASSERT_LACKS(report, "leaves them all out");
}

static void *linger(void *tid)
{
	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	pause();
	return NULL;
}

TEST(polling_too_refuses_a_thread_for_a_process)
{
	static pid_t tid;
	pthread_t thread;

	test_need_host();
	ck_assert_int_eq(pthread_create(&thread, NULL, linger, &tid), 0);
	while (!__atomic_load_n(&tid, __ATOMIC_ACQUIRE))
		usleep(1000);
	ck_assert_int_eq(run("$TRACE --source proc -d 0.1 -p %d", tid), 1);
	ASSERT_HAS(complaints, "is not a process but a thread");
}

TEST(polling_refuses_the_proc_of_another_namespace)
{
	test_need_host();
	test_need_root();
	if (run("unshare -pf true") != 0)
		test_skip("cannot make a pid namespace");
	ck_assert_int_eq(run("unshare -pf --kill-child $TRACE --source proc -d 1 sleep 0.1"), 1);
	ASSERT_HAS(complaints, "pid namespace");
}

static const char *title_of(const char *caller)
{
	static struct step steps[] = {
		{ .name = "main", .file = "/bin/app" },
		{ .name = "std::rt::lang_start", .file = "/bin/app" },
		{ .file = "/bin/app" },
		{ .name = "<std::thread::Thread>::park", .file = "/bin/app" },
		{ .name = "syscall", .file = "/lib/libc.so.6" },
	};
	const struct path path = { .steps = steps, .depth = 5, .user_depth = 5 };

	steps[2].name = caller;
	return path_headline(&path).place->name;
}

TEST(a_title_passes_over_a_standard_library_inside_the_program)
{
	ck_assert_str_eq(title_of("app::consume"), "app::consume");
	ck_assert_str_eq(title_of("core::ops::call_once"), "<std::thread::Thread>::park");
}
