// SPDX-License-Identifier: MIT
/* What is recovered from a file that lost its features, and what is not claimed without proof. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "file/reading.h"

#define TID 77U
#define KERNEL_START UINT64_C(0xffffffff9a000000)
#define KERNEL_SIZE 0x1000000U

static void forge_padded(struct forge *forge, const char *text, size_t size)
{
	forge_bytes(forge, text, strlen(text));
	forge_bytes(forge, NULL, size - strlen(text));
}

static void forge_trailer(struct forge *forge)
{
	forge_number(forge, 4, TID);
	forge_number(forge, 4, TID);
	forge_number(forge, 8, 1);
	forge_number(forge, 8, FORGE_ID);
}

/* A mapping of the scratch file "program", whose inode is wrong by `inode_error`. */
static void forge_program_mapping(struct forge *forge, uint64_t inode_error)
{
	const char *path = test_scratch("program");
	const size_t begin = forge_begin(forge, PERF_RECORD_MMAP2);
	struct stat status;

	test_write_file(path, "code", 4);
	ck_assert_int_eq(stat(path, &status), 0);
	forge_patch(forge, begin + 4, 2, PERF_RECORD_MISC_USER);
	forge_bytes(forge, NULL, 32);
	forge_number(forge, 4, major(status.st_dev));
	forge_number(forge, 4, minor(status.st_dev));
	forge_number(forge, 8, status.st_ino + inode_error);
	forge_bytes(forge, NULL, 16);
	forge_padded(forge, path, PFR_ROUND_UP(strlen(path) + 1, 8));
	forge_trailer(forge);
	forge_end(forge, begin);
}

static void forge_kernel_mapping(struct forge *forge, uint64_t start, uint64_t size)
{
	const size_t begin = forge_begin(forge, PERF_RECORD_MMAP);

	forge_patch(forge, begin + 4, 2, PERF_RECORD_MISC_KERNEL);
	forge_number(forge, 8, UINT32_MAX);
	forge_number(forge, 8, start);
	forge_number(forge, 8, size);
	forge_number(forge, 8, start);
	forge_padded(forge, "[kernel.kallsyms]_text", 24);
	forge_trailer(forge);
	forge_end(forge, begin);
}

/* A sample whose raw data is that of sched_switch, if `prev_pid` is the task's own. */
static void forge_switch(struct forge *forge, uint32_t prev_pid)
{
	const size_t begin = forge->size;

	forge_sample(forge, FORGE_ID, 5, 6);
	forge_number(forge, 4, 68);
	forge_number(forge, 4, FORGE_TRACEPOINT);
	forge_number(forge, 4, TID);
	forge_padded(forge, "napper", 16);
	forge_number(forge, 4, prev_pid);
	forge_number(forge, 4, 120);
	forge_number(forge, 8, 1);
	forge_padded(forge, "swapper/0", 16);
	forge_number(forge, 4, 0);
	forge_number(forge, 4, 120);
	forge_number(forge, 4, 0);
	forge_end(forge, begin);
}

/* Opens the recording without its features and its last byte. */
static struct perfring_file *open_cut(struct forge_recording *recording)
{
	struct perfring_file *file;

	forge_round(&recording->data);

	struct forge bytes = forge_finish(recording);

	bytes.size--;
	ASSERT_OK(perfring_file_new(&file, save_forged("cut", bytes), NULL, &test_error));
	return file;
}

static const struct {
	uint64_t inode_error, kernel_start, kernel_size;
	bool is_our_host, is_our_kernel;
} machines[] = {
	{ 0, KERNEL_START, KERNEL_SIZE, true, true },
	{ 0, KERNEL_START + 0x200000, KERNEL_SIZE - 0x200000, true, false }, /* another boot */
	{ 0, KERNEL_START, KERNEL_SIZE + 16, true, false },		     /* another build */
	{ 1, KERNEL_START, KERNEL_SIZE, false, false },
};

TEST_EACH(this_machine_is_named_only_if_the_mappings_prove_it, PFR_COUNT(machines))
{
	static const char kallsyms[] = "ffffffff9a000000 T _text\nffffffff9b000000 T _etext\n";
	struct forge_recording recording = { 0 };
	struct utsname ours;

	uname(&ours);
	test_write_file(test_scratch("proc/kallsyms"), kallsyms, strlen(kallsyms));
	setenv("PERFRING_PROCFS", test_scratch("proc"), 1);
	forge_kernel_mapping(&recording.data, machines[_i].kernel_start, machines[_i].kernel_size);
	forge_program_mapping(&recording.data, machines[_i].inode_error);

	struct perfring_file *file = open_cut(&recording);
	const struct perfring_origin *origin = perfring_file_header(file)->origin;

	ck_assert_str_eq(origin->hostname, machines[_i].is_our_host ? ours.nodename : "");
	ck_assert_str_eq(origin->kernel_release, machines[_i].is_our_kernel ? ours.release : "");

	const struct reading reading = read_to_end(file);

	ASSERT_FAILS(reading.result, ENODATA, "cut short");
	ck_assert_uint_eq(reading.records, 2);
}
END_TEST

TEST_EACH(sched_switch_of_another_machine_is_known_by_its_data, 2)
{
	struct forge_recording recording = { .tracepoints = true, .more_fields = PERF_SAMPLE_RAW };
	const bool is_switch = _i == 0;

	forge_switch(&recording.data, is_switch ? TID : TID + 1);

	struct perfring_file *file = open_cut(&recording);
	const struct perfring_record sample = next_record(file);

	ck_assert(is_switch == (strcmp(sample.attr->name, "sched:sched_switch") == 0));
	perfring_file_free(file);
}
END_TEST
