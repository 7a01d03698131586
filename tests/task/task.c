// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/task.h>

#include "harness/harness.h"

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
	int seen = 0;

	test_write_file(test_scratch("42/task/42/maps"), maps, strlen(maps));
	test_write_file(test_scratch("42/task/42/comm"), "a) b\n", 5);
	setenv("PERFRING_PROCFS", test_scratch("."), 1);
	ASSERT_OK(perfring_process_describe(42, check_described, &seen, &test_error));
	ck_assert_int_eq(seen, 4);
	ASSERT_FAILS(perfring_process_describe(43, check_described, &seen, &test_error), ESRCH,
		     "no process");
}
