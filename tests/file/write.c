// SPDX-License-Identifier: MIT
/* The writer: what it keeps, what it replaces, and what is left when things go wrong. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "base/table.h"
#include "file/agree.h"
#include "file/reading.h"

#ifdef PFR_HAVE_ZSTD
#define FORMS 4
#else
#define FORMS 2
#endif
#define IN_FORM(i) ((struct perfring_writer_options){ .pipe = (i) % 2, .compression = (i) / 2 })
#define PLAIN IN_FORM(0)

static struct perfring_writer *open_writer(struct perfring_writer_options options)
{
	struct perfring_writer *writer;

	options.size = sizeof(options);
	ASSERT_OK(perfring_writer_new(&writer, test_scratch("out"), &options, &test_error));
	for (uint64_t i = 0; i < 2; i++) {
		struct perfring_attr attr;

		perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, i);
		attr.sample_period = 1;
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_kernel = 1;
		attr.joins_group = i == 1;
		ck_assert_int_eq(
			perfring_writer_add(writer,
					    &(struct perfring_stream_event){
						    &attr, NULL, (uint64_t[]){ 10 + i }, 1 },
					    &test_error),
			(int)i);
	}
	return writer;
}

/* The chain is random, so that it does not compress to nothing. */
static int write_sample(struct perfring_writer *writer, uint64_t number, uint64_t time)
{
	uint64_t seed = number, chain[8];

	for (size_t i = 0; i < PFR_COUNT(chain); i++)
		chain[i] = test_random(&seed) >> 20;

	const struct perfring_record record = { .type = PERF_RECORD_SAMPLE,
						.misc = PERF_RECORD_MISC_USER,
						.event = number % 2,
						.time = time,
						.pid = 7,
						.tid = 8,
						.sample = {
							number, 1, { chain, PFR_COUNT(chain) } } };

	return perfring_writer_encode(writer, &record, NULL, &test_error);
}

static void write_samples(struct perfring_writer *writer, uint64_t count)
{
	for (uint64_t i = 1; i <= count; i++)
		if (write_sample(writer, i, i * 1000) < 0)
			ck_abort_msg("%s", test_error.message);
}

static void finish(struct perfring_writer *writer)
{
	ASSERT_OK(perfring_writer_finish(writer, &test_error));
	perfring_writer_free(writer);
}

static struct perfring_file *open_written(void)
{
	struct perfring_file *file;

	ASSERT_OK(perfring_file_new(&file, test_scratch("out"), NULL, &test_error));
	return file;
}

TEST_EACH(what_is_written_is_read_back_with_its_header, FORMS)
{
	struct perfring_writer_options options = IN_FORM(_i);
	char boot_id[64];

	options.command_line = (char *[]){ "tool", "two words", NULL };

	struct perfring_writer *writer = open_writer(options);

	write_samples(writer, 5000);
	finish(writer);

	struct perfring_file *file = open_written();
	const struct perfring_header *header = perfring_file_header(file);

	pfr_read_text(boot_id, sizeof(boot_id), "/proc/sys/kernel/random/boot_id");
	ck_assert_str_eq(header->origin->boot_id, boot_id);
	ck_assert(header->pipe == options.pipe && header->compressed == options.compression);
	ck_assert_str_eq(header->command_line[1], "two words");
	ck_assert_str_eq(header->tool_version, "libperfring " PFR_VERSION);
	ck_assert(header->clockid == CLOCK_MONOTONIC && header->clock_time <= pfr_now());
	ck_assert(!header->incomplete);

	const struct perfring_record first = next_record(file);

	ck_assert(first.event == 1 && first.id == 11 && first.sample.callchain.count == 8);
	ck_assert(first.attr->joins_group);
	ck_assert_str_eq(first.attr->name, "task-clock");

	const struct reading rest = read_to_end(file);

	ASSERT_OK(rest.result);
	ck_assert_uint_eq(rest.samples, 4999);
}
END_TEST

TEST_EACH(perf_takes_late_records_without_an_ordering_warning, FORMS)
{
	test_need_program("perf");

	struct perfring_writer *writer = open_writer(IN_FORM(_i));

	for (uint64_t i = 1; i <= 3000; i++)
		ASSERT_OK(write_sample(writer, i,
				       PFR_SECOND + (i % 7 ? i : i - 90) * 5 * PFR_MILLISECOND));
	finish(writer);
	ck_assert(agrees_with_perf(test_scratch("out")));

	char *warnings;

	ck_assert_int_eq(test_shell(&warnings, "perf report --stdio -i %s 2>&1 >/dev/null",
				    test_scratch("out")),
			 0);
	ck_assert_str_eq(warnings, "");
	free(warnings);
	ck_assert_uint_eq(read_to_end(open_written()).late, 0);
}
END_TEST

static void assert_scratch_holds(const char *names)
{
	char *listing;

	test_shell(&listing, "ls -A %s", test_scratch("."));
	ck_assert_str_eq(listing, names);
	free(listing);
}

TEST_EACH(an_old_file_stays_until_the_first_record_and_the_new_one_is_private, FORMS)
{
	struct stat status;
	char text[16];

	umask(0);
	test_write_file(test_scratch("out"), "precious", 8);
	chmod(test_scratch("out"), 0666);

	const int peeping = open(test_scratch("out"), O_RDONLY);
	struct perfring_writer *writer = open_writer(IN_FORM(_i));

	ASSERT_OK(perfring_writer_flush(writer, &test_error));
	perfring_writer_free(writer);
	pfr_read_text(text, sizeof(text), "%s", test_scratch("out"));
	ck_assert_str_eq(text, "precious");
	assert_scratch_holds("out\n");

	writer = open_writer(IN_FORM(_i));
	write_samples(writer, 1);
	ck_assert_int_eq(stat(test_scratch("out"), &status), 0);
	ck_assert_uint_eq(status.st_mode & 0777, 0600);
	ck_assert_int_eq(read(peeping, text, sizeof(text)), 8);
	finish(writer);
	assert_scratch_holds("out\n");
}
END_TEST

TEST(a_link_leads_to_the_recording_and_an_empty_one_is_whole)
{
	test_write_file(test_scratch("real"), "old", 3);
	ck_assert_int_eq(symlink("real", test_scratch("out")), 0);
	finish(open_writer(PLAIN));

	const struct reading reading = read_path(test_scratch("real"), DEFAULTS);

	ASSERT_OK(reading.result);
	ck_assert_uint_eq(reading.records, 0);
}
END_TEST

/* The samples must be numbers 1 to N. Returns N. */
static uint64_t assert_incomplete_but_gapless(void)
{
	struct perfring_file *file = open_written();
	struct perfring_record record;
	uint64_t count = 0;
	int ret;

	while ((ret = perfring_stream_next(perfring_file_stream(file), &record, -1, &test_error)) >
	       0)
		if (record.sample.ip != ++count)
			ck_abort_msg("sample %d is missing", (int)count);
	ASSERT_FAILS(ret, ENODATA, "the recording is");
	ck_assert(perfring_file_header(file)->incomplete);
	perfring_file_free(file);
	return count;
}

TEST_EACH(a_killed_writer_leaves_all_that_it_flushed, 2 * FORMS)
{
	uint64_t *flushed =
		mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const pid_t child = fork();

	if (child == 0) {
		struct perfring_writer *writer = open_writer(IN_FORM(_i % FORMS));

		for (uint64_t i = 1; i < 1000000 && write_sample(writer, i, i) == 0; i++)
			if (i % 10 == 0 && perfring_writer_flush(writer, NULL) == 0)
				__atomic_store_n(flushed, i, __ATOMIC_RELEASE);
		_exit(0);
	}
	while (__atomic_load_n(flushed, __ATOMIC_ACQUIRE) < 100)
		usleep(500);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	ck_assert_uint_ge(assert_incomplete_but_gapless(), *flushed);
}
END_TEST

/* Runs `body` in a forked child, which must return true. */
static void assert_in_child(bool (*body)(void *object), void *object)
{
	const pid_t child = fork();
	int status;

	if (child == 0)
		_exit(body(object) ? 0 : 1);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

static bool can_only_free_writer(void *writer)
{
	const struct perfring_attr attr = { 0 };
	const struct perfring_stream_event event = { &attr };
	const struct perfring_record record = { .type = PERF_RECORD_SAMPLE, .attr = &attr };
	const bool is_refused = perfring_writer_add(writer, &event, NULL) == -EPERM &&
				perfring_writer_write(writer, &record, NULL) == -EPERM &&
				write_sample(writer, 1, 1) == -EPERM &&
				perfring_writer_flush(writer, NULL) == -EPERM &&
				perfring_writer_finish(writer, NULL) == -EPERM;

	perfring_writer_free(writer);
	return is_refused;
}

static bool can_only_free_file(void *file)
{
	struct perfring_record record;
	const int ret = perfring_stream_next(perfring_file_stream(file), &record, 0, NULL);

	perfring_file_free(file);
	return ret == -EPERM;
}

TEST_EACH(a_forked_child_can_only_free_a_writer_or_a_file, FORMS)
{
	struct perfring_writer *writer = open_writer(IN_FORM(_i));
	struct perfring_file *file;

	/* Once while the file has no name yet, and once while records wait to be flushed. */
	assert_in_child(can_only_free_writer, writer);
	write_samples(writer, 5000);
	assert_in_child(can_only_free_writer, writer);
	finish(writer);

	const int fd = open(test_scratch("out"), O_RDONLY);

	ASSERT_OK(perfring_file_new_fd(&file, fd, NULL, &test_error));
	next_record(file);
	assert_in_child(can_only_free_file, file);

	const struct reading rest = read_to_end(file);

	ASSERT_OK(rest.result);
	ck_assert_uint_eq(rest.samples, 4999);
	ck_assert_int_eq(lseek(fd, 0, SEEK_CUR), 0);
	close(fd);
}
END_TEST

TEST(a_cut_file_keeps_its_header)
{
	struct perfring_writer *writer = open_writer(PLAIN);

	write_samples(writer, 100);
	finish(writer);
	ck_assert_int_eq(truncate(test_scratch("out"), 8000), 0);

	struct perfring_file *file = open_written();

	ck_assert(next_record(file).attr->joins_group);
	ck_assert_str_ne(perfring_file_header(file)->origin->boot_id, "");
	perfring_file_free(file);
	ck_assert_uint_gt(assert_incomplete_but_gapless(), 30);
}
END_TEST

TEST(perf_reads_a_file_that_was_never_finished)
{
	test_need_program("perf");

	struct perfring_writer *writer = open_writer(PLAIN);

	write_samples(writer, 100);
	ASSERT_OK(perfring_writer_flush(writer, &test_error));
	ck_assert(agrees_with_perf(test_scratch("out")));
	ck_assert_uint_eq(assert_incomplete_but_gapless(), 100);
	perfring_writer_free(writer);
}
END_TEST

TEST_EACH(no_room_is_an_error_and_what_was_written_stays, FORMS)
{
	struct perfring_writer *writer = open_writer(IN_FORM(_i));
	uint64_t written = 0;
	struct rlimit before;
	int ret;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 700001, before.rlim_max });
	do
		written++;
	while ((ret = write_sample(writer, written, written)) == 0);
	setrlimit(RLIMIT_FSIZE, &before);
	ASSERT_FAILS(ret, EFBIG, "cannot write");
	ASSERT_FAILS(perfring_writer_finish(writer, &test_error), EFBIG, "cannot write");
	perfring_writer_free(writer);
	ck_assert_uint_gt(assert_incomplete_but_gapless(), written - 2500);
}
END_TEST

TEST(a_full_device_and_a_closed_pipe_are_errors)
{
	struct perfring_writer *writer;
	struct perfring_attr attr;
	const struct perfring_stream_event event = { &attr };
	int ends[2];

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, 0);
	ASSERT_OK(perfring_writer_new(&writer, "/dev/full", NULL, &test_error));
	ASSERT_OK(perfring_writer_add(writer, &event, &test_error));
	ASSERT_FAILS(perfring_writer_finish(writer, &test_error), ENOSPC, "No space");
	perfring_writer_free(writer);

	ck_assert_int_eq(pipe(ends), 0);
	close(ends[0]);
	ASSERT_OK(perfring_writer_new_fd(&writer, ends[1], NULL, &test_error));
	ASSERT_OK(perfring_writer_add(writer, &event, &test_error));
	ASSERT_FAILS(perfring_writer_finish(writer, &test_error), EPIPE, "Broken pipe");
	perfring_writer_free(writer);
}
END_TEST

TEST(misuse_is_named)
{
	struct perfring_writer *writer = open_writer(PLAIN);
	struct perfring_attr attr = { .sample_type = PERF_SAMPLE_IP };
	const struct perfring_stream_event event = { &attr };

	ASSERT_FAILS(perfring_writer_encode(writer, &(struct perfring_record){ .event = 2 }, NULL,
					    &test_error),
		     EINVAL, "not been declared");
	write_samples(writer, 1);
	ASSERT_FAILS(perfring_writer_add(writer, &event, &test_error), EBUSY, "before the first");
	ASSERT_OK(perfring_writer_finish(writer, &test_error));
	ASSERT_FAILS(write_sample(writer, 1, 1), EBADF, "finished");
	perfring_writer_free(writer);

	writer = open_writer(PLAIN);
	ASSERT_OK(perfring_writer_add(writer, &event, &test_error));
	ASSERT_FAILS(write_sample(writer, 1, 1), EINVAL, "PERF_SAMPLE_IDENTIFIER");
	perfring_writer_free(writer);
	ASSERT_FAILS(perfring_writer_new(&writer, test_scratch("no/out"), NULL, &test_error),
		     ENOENT, "no/out");
	ASSERT_FAILS(perfring_writer_new(&writer, test_scratch("."), NULL, &test_error), EISDIR,
		     "cannot write");
}
END_TEST

TEST(a_record_takes_the_layout_that_was_declared_for_it)
{
	struct forge_recording recording = { 0 };
	struct perfring_writer *writer = open_writer(PLAIN);

	forge_sample(&recording.data, FORGE_ID, 5, 6);

	struct perfring_file *file = open_forged(&recording, DEFAULTS);
	struct perfring_record record = next_record(file);

	ASSERT_OK(perfring_writer_write(writer, &record, &test_error));
	finish(writer);
	perfring_file_free(file);
	file = open_written();
	record = next_record(file);
	ck_assert(record.time == 5 && record.sample.ip == 6 && record.id == 10);
	ck_assert_str_eq(record.origin->boot_id, "");
	perfring_file_free(file);
}
END_TEST

static const struct {
	const char *path;
	uint16_t recorded, copied;
} modes[] = {
	{ "/home/me/.konan/app", PERF_RECORD_MISC_USER, PERF_RECORD_MISC_USER },
	{ "/usr/bin/vmlinux", PERF_RECORD_MISC_USER, PERF_RECORD_MISC_USER },
	{ "/opt/plugin.ko", PERF_RECORD_MISC_USER, PERF_RECORD_MISC_USER },
	{ "[kvm]", PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_KERNEL },
	{ "/boot/custom", PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_KERNEL },
	{ "[guest.kernel.kallsyms]", PERF_RECORD_MISC_GUEST_KERNEL, PERF_RECORD_MISC_GUEST_KERNEL },
	{ "[kernel.kallsyms]", 0, PERF_RECORD_MISC_KERNEL },
	{ "/opt/old.ko", 0, PERF_RECORD_MISC_USER },
};

TEST_EACH(a_copy_keeps_which_files_are_kernel_code, 2)
{
	struct forge_recording recording = { 0 };
	struct forge *table = forge_feature(&recording, 2);

	for (size_t i = 0; i < PFR_COUNT(modes); i++) {
		const size_t begin = forge_begin(table, 67);

		forge_patch(table, begin + 4, 2, modes[i].recorded);
		forge_number(table, 4, UINT32_MAX);
		forge_bytes(table, "twenty bytes of hash\0\0\0", 24);
		forge_bytes(table, modes[i].path, strlen(modes[i].path) + 1);
		forge_end(table, begin);
	}
	copy_recording(open_forged(&recording, DEFAULTS), test_scratch("out"), _i);

	struct perfring_file *file = open_written();
	const struct perfring_origin *origin = perfring_file_header(file)->origin;

	ck_assert_uint_eq(origin->file_count, PFR_COUNT(modes));
	for (size_t i = 0; i < PFR_COUNT(modes); i++) {
		ck_assert_str_eq(origin->files[i].path, modes[i].path);
		ck_assert_uint_eq(origin->files[i].cpumode, modes[i].copied);
	}
	perfring_file_free(file);
}
END_TEST

TEST(the_kernel_ends_where_its_modules_begin)
{
	static const char kallsyms[] = "0000000000000000 A per_cpu\nffffffff81000000 T _stext\n";
	static const char modules[] = "kvm 8192 1 kvm_amd, Live 0xffffffffc0010000 (O)\n"
				      "hidden 4096 0 - Live 0x0000000000000000\n";
	struct perfring_writer *writer;
	struct perfring_attr attr;

	test_write_file(test_scratch("proc/kallsyms"), kallsyms, strlen(kallsyms));
	test_write_file(test_scratch("proc/modules"), modules, strlen(modules));
	setenv("PERFRING_PROCFS", test_scratch("proc"), 1);
	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	ASSERT_OK(perfring_writer_new(&writer, test_scratch("out"), NULL, &test_error));
	ASSERT_OK(
		perfring_writer_add(writer, &(struct perfring_stream_event){ &attr }, &test_error));
	finish(writer);

	struct perfring_file *file = open_written();
	struct perfring_mmap map = next_record(file).mmap;

	ck_assert_str_eq(map.filename, "[kvm]");
	ck_assert(map.pid == -1 && map.addr == 0xffffffffc0010000 && map.len == 8192);
	map = next_record(file).mmap;
	ck_assert_str_eq(map.filename, "[kernel.kallsyms]_stext");
	ck_assert(map.pgoff == 0xffffffff81000000 && map.addr + map.len == 0xffffffffc0010000);
	ck_assert_uint_eq(read_to_end(file).records, 0);
}
END_TEST

TEST(a_deferred_callchain_is_stitched_when_it_is_read)
{
	const uint64_t waiting[] = { PERFRING_CONTEXT_USER_DEFERRED, 77 }, frames[] = { 0x1234 };
	const struct perfring_record records[] = {
		{ PERF_RECORD_SAMPLE, .time = 1, .tid = 8, .sample.callchain = { waiting, 2 } },
		{ PERFRING_RECORD_CALLCHAIN_DEFERRED, .time = 2, .tid = 8,
		  .deferred = { 77, { frames, 1 } } },
	};
	struct perfring_writer *writer;
	struct perfring_record record;
	struct perfring_attr attr;

	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr.defer_callchain = attr.exclude_kernel = 1;
	ASSERT_OK(perfring_writer_new(&writer, test_scratch("out"), NULL, &test_error));
	ASSERT_OK(
		perfring_writer_add(writer, &(struct perfring_stream_event){ &attr }, &test_error));
	for (size_t i = 0; i < PFR_COUNT(records); i++)
		ASSERT_OK(perfring_writer_encode(writer, &records[i], NULL, &test_error));
	finish(writer);

	struct perfring_file *file = open_written();

	do
		record = next_record(file);
	while (record.type != PERF_RECORD_SAMPLE);

	struct perfring_walk walk = perfring_walk_begin(&record);

	ck_assert(record.flags & PERFRING_RECORD_STITCHED);
	ck_assert(perfring_walk_next(&walk) && walk.address == 0x1234);
	perfring_file_free(file);
}
END_TEST

static uint64_t digest(const struct perfring_record *record)
{
	return pfr_hash(record->header, record->size, record->event);
}

TEST(a_replay_has_the_very_records_of_the_capture)
{
	char *const command[] = { "sh", "-c", "sh -c true & wait", NULL };
	struct perfring_capture *capture;
	struct perfring_writer *writer;
	struct perfring_record record;
	struct perfring_attr attr;
	uint64_t live = 0, replayed = 0;

	test_need_perf_events();
	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	perfring_attr_set_period(&attr, 1);
	attr.inherit_stat = attr.context_switch = attr.exclude_kernel = 1;
	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_OK(perfring_capture_spawn(capture, command, &test_error));

	struct perfring_stream *stream = perfring_capture_stream(capture);

	ASSERT_OK(perfring_writer_new(&writer, test_scratch("out"), NULL, &test_error));
	ASSERT_OK(perfring_writer_add_stream(writer, stream, &test_error));
	while (ASSERT_OK(perfring_stream_next(stream, &record, -1, &test_error)) > 0) {
		live += digest(&record);
		ASSERT_OK(perfring_writer_write(writer, &record, &test_error));
	}
	finish(writer);
	ck_assert_uint_gt(perfring_stream_stats(stream)->records, 20);
	perfring_capture_free(capture);

	struct perfring_file *file = open_written();

	while (ASSERT_OK(perfring_stream_next(perfring_file_stream(file), &record, -1,
					      &test_error)) > 0)
		replayed += digest(&record);
	ck_assert_uint_eq(replayed, live);
	perfring_file_free(file);
}
END_TEST

#ifdef PFR_HAVE_ELFUTILS
static void write_mapping(struct perfring_writer *writer, const char *program)
{
	const char *path = test_scratch("program");
	struct stat status;

	ck_assert_int_eq(test_shell(NULL, "cp %s %s.new && mv %s.new %s", test_built("%s", program),
				    path, path, path),
			 0);
	ck_assert_int_eq(stat(path, &status), 0);

	const struct perfring_record record = {
		.type = PERF_RECORD_MMAP2,
		.mmap = { .pid = -1,
			  .len = 4096,
			  .maj = major(status.st_dev),
			  .min = minor(status.st_dev),
			  .ino = status.st_ino,
			  .filename = path },
	};

	ASSERT_OK(perfring_writer_encode(writer, &record, NULL, &test_error));
}

TEST_EACH(a_path_that_comes_to_name_another_file_keeps_both_build_ids, 2)
{
	struct perfring_writer *writer = open_writer(IN_FORM(_i));

	write_mapping(writer, "examples/record");
	write_mapping(writer, "examples/perfring-dump");
	finish(writer);

	struct perfring_file *file = open_written();
	const struct perfring_origin *origin = perfring_file_header(file)->origin;

	ck_assert_uint_eq(next_record(file).mmap.build_id.size, 0);
	ck_assert(origin->file_count == 1 && origin->files[0].build_id.size > 0);

	const struct perfring_build_id second = next_record(file).mmap.build_id;

	ck_assert_uint_eq(second.size, origin->files[0].build_id.size);
	ck_assert_mem_ne(second.bytes, origin->files[0].build_id.bytes, second.size);
	perfring_file_free(file);
}
END_TEST
#endif

/* Format 1, laid out by hand from the manual. Every later version must go on reading it. */
TEST_EACH(the_format_s_version_is_honoured, 2)
{
	struct forge_recording recording = { 0 };
	struct forge *version = forge_feature(&recording, 5);
	struct perfring_file *file;

	forge_number(version, 4, 20 + 48);
	forge_bytes(version, "libperfring 1.0.0\0\0", 20);
	forge_number(version, 4, 1 + (unsigned int)_i);
	forge_number(version, 4, 1);
	forge_bytes(version, "0a1b2c3d-0000-4000-8000-000000000000\0\0\0", 40);
	forge_sample(&recording.data, FORGE_ID, 1, 2);

	const int ret = perfring_file_new(&file, save_forged("out", forge_finish(&recording)), NULL,
					  &test_error);

	if (_i == 1) {
		ASSERT_FAILS(ret, EPROTONOSUPPORT, "newer");
		return;
	}
	ck_assert_str_eq(next_record(file).origin->boot_id, "0a1b2c3d-0000-4000-8000-000000000000");
	ASSERT_OK(read_to_end(file).result);
}
END_TEST

TEST(a_capture_with_no_target_cannot_be_declared)
{
	struct perfring_capture *capture;
	struct perfring_writer *writer;

	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_writer_new(&writer, test_scratch("early"), NULL, &test_error));
	ASSERT_FAILS(
		perfring_writer_add_stream(writer, perfring_capture_stream(capture), &test_error),
		EINVAL, "spawn or attach first");
	perfring_writer_free(writer);
	perfring_capture_free(capture);
}
END_TEST
