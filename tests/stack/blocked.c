// SPDX-License-Identifier: MIT
/* Threads that are not running, read from outside. */
#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "stack/rig.h"
#include "task/procfs.h"

static const struct {
	const char *scenario, *where, *frames;
} sleeps[] = {
	{ "plain", "read", ";main;outer;middle;inner;read;" },
	{ "untouched", "read", ";main;outer;middle;untouched;inner;read;" },
	{ "dead-frames", "read", ";main;outer;middle;over_dead_frames;read;" },
	{ "switch", "read", ";main;outer;middle;with_switch;read;" },
	{ "large", "read", ";main;outer;middle;with_large_frame;read;" },
	{ "signal", "read", ";main;outer;middle;raise;" },
	{ "deep", "read", ";main;outer;middle;recurse;recurse;" },
#ifdef __x86_64__ /* on arm64 its return address is in a register that /proc does not show */
	{ "vfork", "vfork", ";main;outer;middle;with_vfork;vfork;" },
#endif
};

static void check_sleep(const char *program, size_t index)
{
	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child = rig_start("exec %s %s", program, sleeps[index].scenario);
	const struct perfring_stack *stack =
		rig_read(system, child.pid, child.pid, sleeps[index].where);

	rig_end(child);
	ASSERT_HAS(rig_text(system, stack), sleeps[index].frames);
	ck_assert_msg(stack->stop == PERFRING_STOP_ROOT, "%s", perfring_stop_text(stack->stop));
	if (strcmp(sleeps[index].scenario, "signal") == 0)
		ASSERT_HAS(rig_text(system, stack), ";handler;inner;read;");
	if (strcmp(sleeps[index].scenario, "deep") == 0)
		ck_assert_uint_gt(stack->depth, 1000);
	perfring_system_free(system);
}

TEST_EACH(a_sleep_without_frame_pointers, PFR_COUNT(sleeps))
{
	rig_need_host_or_arm64();
	check_sleep(rig_subject(""), (size_t)_i);
}
END_TEST

TEST_EACH(a_sleep_with_frame_pointers, PFR_COUNT(sleeps))
{
	if (_i > 0)
		rig_need_host_or_arm64();
	check_sleep(rig_subject("-fp"), (size_t)_i);
}
END_TEST

TEST_EACH(sleeps_of_other_toolchains, 5)
{
	static const char *const commands[] = {
		"gcc -O0", "gcc -O2 -fno-omit-frame-pointer -fstack-clash-protection",
		"clang -O2 -fno-omit-frame-pointer -fstack-clash-protection",
		"musl-gcc -O2 -static",
		"gcc -O2 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables"
	};
	const char *program = rig_build("subject", commands[_i]);

	/* Only a table can say that vfork keeps its return address in a register. */
	for (size_t i = 0; i < PFR_COUNT(sleeps); i++)
		if (!strstr(commands[_i], "musl") || strcmp(sleeps[i].scenario, "vfork") != 0)
			check_sleep(program, i);
}
END_TEST

static const struct {
	const char *scenario, *frames;
} allocas[] = {
	{ "alloca", ";main;outer;middle;with_alloca;read;" },
	{ "stale", ";main;outer;middle;take_turn;later_caller;wait_above;read;" },
	{ "rare-alloca", ";main;outer;middle;with_rare_alloca;read;" },
};

/* Whether the frame pointer can be had depends on whether libc's `read` saves it. */
TEST_EACH(after_alloca_a_stack_is_right_or_cut, 2 * PFR_COUNT(allocas))
{
	rig_need_host_or_arm64();

	const char *frames = allocas[_i / 2].frames;
	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child =
		rig_start("LD_BIND_NOW=1 exec %s %s", rig_subject(_i % 2 ? "-fp" : ""),
			  allocas[_i / 2].scenario);
	const struct perfring_stack *stack = rig_read(system, child.pid, child.pid, "read");
	char user_frames[4096];

	rig_end(child);
	snprintf(user_frames, sizeof(user_frames), "%s", rig_text(system, stack));
	strstr(user_frames, ";read;")[strlen(";read;")] = '\0';
	if (stack->cut) {
		ck_assert_int_eq(stack->stop, PERFRING_STOP_REGISTER);
		ASSERT_HAS(frames, user_frames);
	} else {
		ASSERT_HAS(user_frames, frames);
	}
	perfring_system_free(system);
}
END_TEST

TEST(a_stack_past_the_limit_is_marked)
{
	test_need_host();

	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child = rig_start("exec %s too-deep", rig_subject(""));
	const struct perfring_stack *stack = rig_read(system, child.pid, child.pid, "read");

	rig_end(child);
	ck_assert(stack->cut && stack->stop == PERFRING_STOP_DEPTH && stack->depth >= 4096);

	/* The mark also survives the way through a callchain. */
	struct perfring_callchain chain;

	ASSERT_OK(perfring_system_callchain(system, stack, child.pid, &chain, &test_error));
	ck_assert_ptr_eq(rig_chain(system, child.pid, chain.entries, chain.count), stack);
	perfring_system_free(system);
}
END_TEST

TEST(another_thread_with_its_name_and_kernel_frames)
{
	test_need_root();

	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child = rig_start("exec %s thread", rig_subject(""));
	pfr_pids tids = { 0 };

	ASSERT_OK(pfr_list_threads(&tids, child.pid, &test_error));

	const pid_t tid = tids.items[tids.items[0] == child.pid];
	const struct perfring_stack *stack = rig_read(system, child.pid, tid, "read");

	ASSERT_HAS(rig_text(system, stack), ";outer;middle;inner;read;");
	ASSERT_HAS(rig_text(system, stack), ";vfs_read_[k];");
	ASSERT_HAS(rig_text(system, stack), "pipe_read_[k];");
	ck_assert_int_eq(stack->stop, PERFRING_STOP_ROOT);
	ck_assert_str_eq(perfring_system_thread_name(system, tid), "subject");
	rig_end(child);
	free(tids.items);
	perfring_system_free(system);
}
END_TEST

TEST(an_unprivileged_caller_gets_its_own_user_frames)
{
	const struct perfring_stack *stack;

	test_need_root();

	const struct rig_child others = rig_start("exec %s", rig_subject(""));
	FILE *program = fopen(rig_subject("-fp"), "r");

	test_drop_privileges();
	prctl(PR_SET_DUMPABLE, 1);

	struct perfring_system *system = rig_system(NULL);
	/* Through a descriptor, since the build folder may be out of this user's reach. */
	const struct rig_child own = rig_start("exec /proc/self/fd/%d", fileno(program));

	stack = rig_read(system, own.pid, own.pid, "read");
	ASSERT_HAS(rig_text(system, stack), ";main;outer;middle;inner;read;");
	ck_assert_int_eq(perfring_frame_mode(stack->frames[0]), PERFRING_MODE_USER);
	ASSERT_FAILS(
		perfring_system_read_stack(system, others.pid, others.pid, &stack, &test_error),
		EPERM, "CAP_SYS_PTRACE");
	rig_end(own);
	rig_end(others);
	fclose(program);
	perfring_system_free(system);
}
END_TEST

TEST(a_running_or_missing_thread_is_refused)
{
	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child = rig_start("echo; while :; do :; done");
	const struct perfring_stack *stack;
	const size_t descriptors = test_count_descriptors();

	usleep(20000);
	ASSERT_FAILS(perfring_system_read_stack(system, child.pid, child.pid, &stack, &test_error),
		     EAGAIN, "running");
	ASSERT_FAILS(perfring_system_read_stack(system, child.pid, getpid(), &stack, &test_error),
		     ESRCH, "no thread");
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
	rig_end(child);
	ASSERT_FAILS(perfring_system_read_stack(system, child.pid, child.pid, &stack, &test_error),
		     ESRCH, "no thread");
	perfring_system_free(system);
}
END_TEST

TEST(a_read_is_never_a_mix_of_two_moments)
{
	test_need_host();

	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child = rig_start("exec %s turns", rig_subject("-fp"));
	const struct perfring_stack *stack;
	size_t whole = 0, refused = 0;

	for (int tries = 0; tries < 100000 && (whole < 2000 || refused < 100); tries++) {
		if (perfring_system_read_stack(system, child.pid, child.pid, &stack, NULL) ==
		    -EAGAIN) {
			refused++;
			continue;
		}

		const char *text = rig_text(system, stack);

		if (!strstr(text, "nanosleep_[k]") && strstr(text, "_[k]"))
			continue;
		whole++;
		if (stack->cut || !(strstr(text, ";main;left_caller;left;usleep;") ||
				    strstr(text, ";main;right_caller;right;usleep;")))
			ck_abort_msg("a stack that never was: %s", text);
	}
	rig_end(child);
	ck_assert(whole > 0 && refused > 0);
	perfring_system_free(system);
}
END_TEST

/* With no records, the system has to notice by itself that the process has changed. */
TEST(a_library_that_takes_the_place_of_another_gets_its_own_names)
{
	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child =
		rig_start("exec %s plugins %s %s", rig_subject(""), rig_subject("-first.so"),
			  rig_subject("-second.so"));
	const struct perfring_stack *first = rig_read(system, child.pid, child.pid, "read");

	ck_assert_ptr_eq(rig_read(system, child.pid, child.pid, "read"), first);
	rig_advance(child);

	const struct perfring_stack *second = rig_read(system, child.pid, child.pid, "read");

	rig_end(child);
	ASSERT_HAS(rig_text(system, first), ";main;run_plugin;plugin_run;in_first;inner;");
	ASSERT_HAS(rig_text(system, second), ";main;run_plugin;plugin_run;in_second;inner;");
	perfring_system_free(system);
}
END_TEST

TEST(processes_that_run_the_same_code_have_the_same_stack)
{
	struct perfring_system *system = rig_system(NULL);
	const struct rig_child a = rig_start("exec %s", rig_subject(""));
	const struct rig_child b = rig_start("exec %s", rig_subject(""));
	const struct perfring_stack *stack = rig_read(system, a.pid, a.pid, "read");
	struct perfring_callchain chain;
	uint64_t entries[256];

	rig_describe(system, b.pid);
	ck_assert_ptr_eq(rig_read(system, b.pid, b.pid, "read"), stack);
	ASSERT_OK(perfring_system_callchain(system, stack, b.pid, &chain, &test_error));
	memcpy(entries, chain.entries, chain.count * sizeof(*entries));
	ck_assert_ptr_eq(rig_chain(system, b.pid, entries, chain.count), stack);
	ASSERT_FAILS(perfring_system_callchain(system, stack, getpid(), &chain, &test_error),
		     ENOENT, "does not map");
	rig_end(a);
	rig_end(b);
	perfring_system_free(system);
}
END_TEST

TEST(a_process_in_another_mount_namespace_gets_its_own_names)
{
	test_need_root();
	test_need_host();
	test_need_program("unshare");

	const char *decoy = rig_build("program", "gcc -O2 -Dinner=decoy");
	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child = rig_start("exec unshare -m sh -c 'mount -t tmpfs none "
						 "\"${1%%/*}\" && cp $0 $1 && exec $1' %s %s",
						 rig_subject(""), decoy);
	const struct perfring_stack *stack = rig_read(system, child.pid, child.pid, "read");

	rig_end(child);
	ASSERT_HAS(rig_text(system, stack), ";main;outer;middle;inner;read;");
	perfring_system_free(system);
}
END_TEST

TEST(a_process_whose_first_thread_has_exited_gets_names_from_its_own_mounts)
{
	test_need_root();
	test_need_host();
	test_need_program("unshare");

	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child =
		rig_start("exec unshare -m sh -c 'mount -t tmpfs none \"$1\" && cp $0 $1/own && "
			  "exec $1/own orphan' %s %s",
			  rig_subject(""), test_scratch("."));
	pfr_pids tids = { 0 };

	ASSERT_OK(pfr_list_threads(&tids, child.pid, &test_error));

	const pid_t tid = tids.items[0] == child.pid ? tids.items[1] : tids.items[0];

	for (int tries = 0; tries < 5000 && pfr_live_thread(child.pid) != tid; tries++)
		usleep(1000);
	ck_assert_int_eq(pfr_live_thread(child.pid), tid);

	const struct perfring_stack *stack = rig_read(system, child.pid, tid, "read");

	rig_end(child);
	ASSERT_HAS(rig_text(system, stack), ";outer;middle;inner;read;");
	free(tids.items);
	perfring_system_free(system);
}
END_TEST

TEST(a_running_program_that_was_replaced_keeps_its_names)
{
	const char *program = rig_build("program", "gcc -O2");
	struct perfring_system *system = rig_system(NULL);
	const struct rig_child child = rig_start("exec %s", program);

	rig_build("program", "gcc -O2 -Dinner=decoy");

	const struct perfring_stack *stack = rig_read(system, child.pid, child.pid, "read");

	rig_end(child);
	ASSERT_HAS(rig_text(system, stack), ";main;outer;middle;inner;read;");
	perfring_system_free(system);
}
END_TEST
