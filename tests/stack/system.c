// SPDX-License-Identifier: MIT
/* Address spaces, threads and interning, from made-up records of real files. */
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exits.h"
#include "stack/rig.h"

/* Ids that no real process has. */
enum {
	PARENT = 5000000,
	CHILD,
	THREAD
};

static void feed_task(struct perfring_system *system, uint32_t type, uint16_t misc, pid_t pid,
		      pid_t tid)
{
	rig_feed(system,
		 (struct perfring_record){ type, misc, .task = { pid, PARENT, tid, PARENT } });
}

static void feed_comm(struct perfring_system *system, uint16_t misc, pid_t pid, const char *name)
{
	rig_feed(system,
		 (struct perfring_record){ PERF_RECORD_COMM, misc, .comm = { pid, pid, name } });
}

TEST(a_fork_copies_mappings_unless_synthesised_and_an_exec_drops_them)
{
	struct perfring_system *system = rig_system(NULL);
	const uint64_t inner = RIG_BASE + rig_offset(rig_subject(""), "inner");

	feed_comm(system, 0, PARENT, "parent");
	rig_feed(system, rig_map(PARENT, rig_subject("")));
	feed_task(system, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, CHILD, CHILD);
	ck_assert_str_eq(rig_name(system, CHILD, inner), "[unknown]");
	ck_assert_ptr_null(perfring_system_thread_name(system, CHILD));

	feed_task(system, PERF_RECORD_FORK, 0, CHILD, CHILD);
	ck_assert_str_eq(rig_name(system, CHILD, inner), "inner");
	ck_assert_str_eq(perfring_system_thread_name(system, CHILD), "parent");

	/* It is a copy: neither sees what the other maps later. */
	rig_feed(system, rig_map(PARENT, "/no/such/file"));
	ASSERT_HAS(rig_name(system, PARENT, inner), "file+0x");
	ck_assert_str_eq(rig_name(system, CHILD, inner), "inner");

	feed_comm(system, 0, CHILD, "renamed");
	ck_assert_str_eq(rig_name(system, CHILD, inner), "inner");
	feed_comm(system, PERF_RECORD_MISC_COMM_EXEC, CHILD, "another");
	ck_assert_str_eq(rig_name(system, CHILD, inner), "[unknown]");
	ck_assert_str_eq(perfring_system_thread_name(system, CHILD), "another");
	perfring_system_free(system);
}
END_TEST

TEST(overlapping_mappings_agree_with_an_array_of_pages)
{
	struct perfring_system *system = rig_system(NULL);
	char expected[64][32], path[16];
	uint64_t seed = 1;

	for (size_t page = 0; page < 64; page++)
		strcpy(expected[page],
		       "[unknown]"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
	for (unsigned int turn = 0; turn < 300; turn++) {
		const uint64_t first = test_random(&seed) % 56, pages = 1 + test_random(&seed) % 8;

		snprintf(path, sizeof(path), "/none/%u", turn);

		struct perfring_record record = rig_map(PARENT, path);

		record.mmap.addr += first * 4096;
		record.mmap.len = pages * 4096;
		record.mmap.pgoff = 0x5000;
		rig_feed(system, record);
		for (uint64_t i = 0; i < pages; i++)
			snprintf(expected[first + i], 32, "%u+0x%x", turn,
				 0x5000 + (unsigned int)i * 4096);
		for (uint64_t page = 0; page < 64; page++)
			ASSERT_QUIETLY(strcmp(rig_name(system, PARENT, RIG_BASE + page * 4096),
					      expected[page]) == 0);
	}
	perfring_system_free(system);
}
END_TEST

TEST(a_process_outlives_its_main_thread)
{
	struct perfring_system *system = rig_system(NULL);
	const uint64_t inner = RIG_BASE + rig_offset(rig_subject(""), "inner");

	feed_comm(system, 0, PARENT, "parent");
	rig_feed(system, rig_map(PARENT, rig_subject("")));
	feed_task(system, PERF_RECORD_FORK, 0, PARENT, THREAD);
	for (pid_t last = PARENT; last <= THREAD; last += THREAD - PARENT) {
		feed_task(system, PERF_RECORD_EXIT, 0, PARENT, last);
		ck_assert_str_eq(perfring_system_thread_name(system, last), "parent");
		ck_assert_str_eq(rig_name(system, PARENT, inner), "inner");
		for (pid_t other = 1; other <= (pid_t)PFR_EXITS_KEPT; other++)
			feed_task(system, PERF_RECORD_EXIT, 0, other, other);
		ck_assert_ptr_null(perfring_system_thread_name(system, last));
		ck_assert_str_eq(rig_name(system, PARENT, inner),
				 last == PARENT ? "inner" : "[unknown]");
	}
	perfring_system_free(system);
}
END_TEST

TEST(fifty_thousand_processes_leave_nothing_behind)
{
	test_need_host();

	struct perfring_system *system = rig_system(NULL);
	struct perfring_record map = rig_map(0, rig_subject(""));
	const uint64_t inner = rig_offset(rig_subject(""), "inner");
	const struct perfring_stack *stack = NULL;
	size_t early = 0;

	for (pid_t pid = CHILD; pid < CHILD + 50000; pid++) {
		if (pid == CHILD + 5000)
			early = rig_heap_size();
		map.mmap.pid = map.mmap.tid = pid;
		map.mmap.addr += 0x11000;

		const uint64_t entries[] = { PERF_CONTEXT_USER, map.mmap.addr + inner,
					     (uint64_t)pid };

		feed_task(system, PERF_RECORD_FORK, 0, pid, pid);
		feed_comm(system, PERF_RECORD_MISC_COMM_EXEC, pid, "brief");
		rig_feed(system, map);
		stack = rig_chain(system, pid, entries, 3);
		feed_task(system, PERF_RECORD_EXIT, 0, pid, pid);
	}
	ck_assert_uint_eq(stack->id, 0);
	ck_assert_str_eq(rig_text(system, stack), ";[unknown];inner;");
	ck_assert_uint_le(rig_heap_size(), early + 100000);
	perfring_system_free(system);
}
END_TEST

TEST(callchains_keep_their_contexts_and_say_why_they_end)
{
	struct perfring_system *system = rig_system(NULL);
	const uint64_t middle = RIG_BASE + rig_offset(rig_subject(""), "middle");
	uint64_t entries[140] = {
		PERF_CONTEXT_HV, 0x10,	PERF_CONTEXT_KERNEL, -0x1000ULL, PERF_CONTEXT_USER,
		middle,		 middle
	};
	const struct perfring_record exit = { .type = PERF_RECORD_EXIT };
	const struct perfring_stack *stack;

	rig_feed(system, rig_map(PARENT, rig_subject("")));
	stack = rig_chain(system, PARENT, entries, 7);
	ck_assert(stack->depth == 4 && stack->stop == PERFRING_STOP_CALLCHAIN && !stack->cut);
	ck_assert_str_eq(rig_symbol(system, stack->frames[0])->name, "[hypervisor]+0x10");
	ck_assert_int_eq(perfring_frame_mode(stack->frames[1]), PERFRING_MODE_KERNEL);
	ck_assert(perfring_system_offset(system, stack->frames[1]) == -0x1000ULL);
	ck_assert_str_eq(rig_symbol(system, stack->frames[2])->name, "middle");
	/* A return address at the start of a function belongs to a call before it. */
	ck_assert_str_ne(rig_symbol(system, stack->frames[3])->name, "middle");

	for (size_t i = 7; i < 130; i++)
		entries[i] = middle + 1;
	stack = rig_chain(system, PARENT, entries, 130);
	ck_assert(stack->depth == 127 && stack->stop == PERFRING_STOP_DEPTH && stack->cut &&
		  stack->id == 1);

	entries[4] = PERFRING_CONTEXT_USER_DEFERRED;
	ck_assert(rig_chain(system, PARENT, entries, 6)->cut);
	ASSERT_FAILS(perfring_system_stack(system, &exit, &stack, &test_error), EINVAL, "no stack");
	perfring_system_free(system);
}
END_TEST

TEST(a_callchain_at_this_machines_own_limit_is_cut)
{
	static const uint64_t entries[] = { 1, 2, 3, 4, 5 };

	test_write_file(test_scratch("proc/sys/kernel/perf_event_max_stack"), "5\n", 2);
	setenv("PERFRING_PROCFS", test_scratch("proc"), 1);

	struct perfring_system *system = rig_system(NULL);

	ck_assert(!rig_chain(system, PARENT, entries, 4)->cut);
	ck_assert(rig_chain(system, PARENT, entries, 5)->cut);
	perfring_system_free(system);
}
END_TEST

#ifdef __x86_64__
TEST(an_unwind_says_why_it_stopped)
{
	struct perfring_system *system = rig_system(NULL);
	const uint64_t use = RIG_BASE + rig_offset(rig_subject(""), "use"), junk = 0x1234;
	const struct perfring_origin riscv = { "riscv64", "", "", "" };
	uint64_t values[] = { 0x7000, use };
	struct perfring_regs regs = { PERF_SAMPLE_REGS_ABI_64, 0x180, values };

	rig_feed(system, rig_map(PARENT, rig_subject("")));
	rig_feed(system, rig_map(CHILD, "/no/such/file"));
	rig_feed(system, rig_map(THREAD, "//anon"));
	ck_assert_int_eq(rig_unwind(system, PARENT, NULL, regs, &junk, 0)->stop,
			 PERFRING_STOP_MEMORY);
	ck_assert_int_eq(rig_unwind(system, PARENT, NULL, regs, &junk, 8)->stop,
			 PERFRING_STOP_UNMAPPED);
	ck_assert_int_eq(rig_unwind(system, PARENT, NULL, regs, &junk, 8)->depth, 1);
	ck_assert_int_eq(rig_unwind(system, CHILD, NULL, regs, &junk, 8)->stop,
			 PERFRING_STOP_NO_FILE);
	ck_assert_int_eq(rig_unwind(system, THREAD, NULL, regs, &junk, 8)->stop,
			 PERFRING_STOP_REGISTER);
	ck_assert_int_eq(rig_unwind(system, PARENT, &riscv, regs, &junk, 8)->stop,
			 PERFRING_STOP_ARCHITECTURE);
	for (int stop = 0; stop <= PERFRING_STOP_ARCHITECTURE; stop++)
		ck_assert_ptr_null(strstr(perfring_stop_text((enum perfring_stop)stop), "reason"));
	perfring_system_free(system);
}
END_TEST
#endif

TEST(a_forked_child_can_only_free_its_copy)
{
	struct perfring_system *system = rig_system(NULL);
	const uint64_t inner = RIG_BASE + rig_offset(rig_subject(""), "inner");
	const struct perfring_record map = rig_map(PARENT, rig_subject(""));
	const struct perfring_record sample = { .type = PERF_RECORD_SAMPLE };
	int status;

	feed_comm(system, 0, PARENT, "parent");
	rig_feed(system, map);

	const struct perfring_stack *stack = rig_chain(system, PARENT, &inner, 1);
	perfring_frame frame = rig_frame(system, PARENT, inner);

	rig_symbol(system, frame);

	const pid_t child = fork();

	if (child == 0) {
		const struct perfring_symbol *symbol;
		const struct perfring_module *module;
		const struct perfring_source *lines;
		struct perfring_callchain chain;
		uint64_t address;
		const bool all_fail =
			perfring_system_update(system, &map, NULL) == -EPERM &&
			perfring_system_callchain(system, stack, PARENT, &chain, NULL) == -EPERM &&
			perfring_system_stack(system, &sample, &stack, NULL) == -EPERM &&
			perfring_system_read_stack(system, 0, 0, &stack, NULL) == -EPERM &&
			perfring_system_symbol(system, frame, &symbol, NULL) == -EPERM &&
			perfring_system_source(system, frame, &lines, NULL) == -EPERM &&
			perfring_system_module(system, frame, &module, &address, NULL) == -EPERM &&
			perfring_system_frame(system, PARENT, PERFRING_MODE_USER, inner, &frame,
					      NULL) == -EPERM &&
			!perfring_system_thread_name(system, PARENT);

		perfring_system_free(system);
		_exit(all_fail ? 0 : 1);
	}
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	ck_assert_str_eq(rig_name(system, PARENT, RIG_BASE + rig_offset(rig_subject(""), "outer")),
			 "outer");
	perfring_system_free(system);
}
END_TEST

TEST(bad_options_are_refused)
{
	struct perfring_system_options options = { sizeof(options), .sysroot = "/no/such/root" };
	struct perfring_system *system;

	ASSERT_FAILS(perfring_system_new(&system, &options, &test_error), ENOENT, "/no/such/root");
	options = (struct perfring_system_options){ sizeof(options),
						    .debug_folders = "/::/dev/null" };
	ASSERT_FAILS(perfring_system_new(&system, &options, &test_error), ENOTDIR, "/dev/null");
	options = (struct perfring_system_options){ sizeof(options),
						    .unwinder = (enum perfring_unwinder)7 };
	ASSERT_FAILS(perfring_system_new(&system, &options, &test_error), EINVAL, "unwinder");
}
END_TEST
