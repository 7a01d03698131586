// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/task.h>

#include "guest/guest.h"
#include "task/procfs.h"

TEST(a_command_does_nothing_until_it_is_run)
{
	char *const argv[] = { "sh", "-c", ": >\"$TEST_SCRATCH/ran\"; exit 3", NULL };
	struct perfring_command *command;

	ASSERT_OK(perfring_command_new(&command, argv, &test_error));
	ASSERT_FAILS(perfring_command_wait(command, &test_error), EINVAL, "has not been run");
	perfring_command_free(command);
	ck_assert(wait(NULL) < 0 && access(test_scratch("ran"), F_OK) < 0);

	ASSERT_OK(perfring_command_new(&command, argv, &test_error));
	ASSERT_OK(perfring_command_run(command, &test_error));
	ck_assert_int_eq(perfring_command_wait(command, &test_error), 3);
	ck_assert_int_eq(perfring_command_wait(command, &test_error), 3);
	ck_assert_int_eq(access(test_scratch("ran"), F_OK), 0);
	perfring_command_free(command);
}

static int check_described(const struct perfring_record *record, void *seen)
{
	const struct perfring_mmap *map = &record->mmap;

	if (record->type == PERF_RECORD_COMM)
		ck_assert_str_eq(record->comm.comm, "a) b");
	if (record->type == PERF_RECORD_MMAP2 && map->ino) {
		ck_assert_str_eq(map->filename, "/opt/two words\nand a line");
		ck_assert(map->addr == 0x2000 && map->len == 0x3000 && map->pgoff == 0x1000);
		ck_assert(map->maj == 0x103 && map->min == 0xa && map->ino == 77);
		ck_assert(map->prot == (PROT_READ | PROT_EXEC) && map->flags == MAP_PRIVATE);
	} else if (record->type == PERF_RECORD_MMAP2) {
		ck_assert_str_eq(map->filename, "//anon");
	}
	++*(int *)seen;
	return 0;
}

TEST(a_process_is_described_from_its_files)
{
	static const char maps[] =
		"1000-2000 r--p 00000000 103:0a 77   /opt/data\n"
		"2000-5000 r-xp 00001000 103:0a 77   /opt/two words\\012and a line\n"
		"7000-8000 rwxp 00000000 00:00 0 \n";
	static const char stat[] = "42 (a) b) S 1 42 42 0 -1 4194304 0 0\n";
	int seen = 0;

	test_write_file(test_scratch("42/task/42/maps"), maps, strlen(maps));
	test_write_file(test_scratch("42/task/42/stat"), stat, strlen(stat));
	setenv("PERFRING_PROCFS", test_scratch("."), 1);
	ASSERT_OK(perfring_process_describe(42, check_described, &seen, &test_error));
	ck_assert_int_eq(seen, 4);
	ASSERT_FAILS(perfring_process_describe(43, check_described, &seen, &test_error), ESRCH,
		     "no process");
}

TEST(a_forked_child_can_only_free_a_command)
{
	struct perfring_command *command;
	int status;

	ASSERT_OK(perfring_command_new(&command, (char *[]){ "true", NULL }, &test_error));

	const pid_t child = fork();

	if (child == 0) {
		const int ret = perfring_command_run(command, NULL);

		perfring_command_free(command);
		_exit(ret != -EPERM);
	}
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	ASSERT_OK(perfring_command_run(command, &test_error));
	ck_assert_int_eq(perfring_command_wait(command, &test_error), 0);
	perfring_command_free(command);
}

/* Leaves a command waiting, and another child that holds its socket until `pipe` is closed. */
static _Noreturn void abandon_a_command(const int *pipe)
{
	struct perfring_command *command;
	char byte;

	close(pipe[1]);
	if (perfring_command_new(&command, (char *[]){ "true", NULL }, NULL) == 0 && fork() == 0)
		_exit((int)read(pipe[0], &byte, 1));
	_exit(0);
}

TEST(a_command_that_never_ran_ends_with_its_maker)
{
	int hold[2], status;

	ck_assert(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && pipe(hold) == 0);

	const pid_t maker = fork();

	if (maker == 0)
		abandon_a_command(hold);
	ck_assert_int_eq(waitpid(maker, NULL, 0), maker);
	ck_assert(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 127);
	close(hold[1]);
}

/* They stay zombies, which are listed too. */
static void *start_children(void *count)
{
	for (size_t i = 0; i < *(const size_t *)count; i++)
		if (fork() == 0)
			_exit(0);
	return NULL;
}

TEST(all_children_are_listed)
{
	/* More than a page of them, but few under emulation. */
	size_t count = getenv("PERFRING_TEST_QUICK") ? 10 : 600;
	pfr_pids children = { 0 };
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, start_children, &count), 0);
	pthread_join(thread, NULL);
	start_children(&count);
	ASSERT_OK(pfr_list_children(&children, getpid(), &test_error));
	ck_assert_uint_eq(children.count, 2 * count);
	PFR_FOR_EACH(child, &children)
		ASSERT_QUIETLY(waitpid(*child, NULL, 0) == *child);
	free(children.items);
}
