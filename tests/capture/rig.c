// SPDX-License-Identifier: MIT
#include "rig.h"

#include <fcntl.h>

struct perfring_capture *capture;
struct perfring_stream *stream;
struct perfring_record record;
struct tally tally;

void rig_new(struct perfring_capture_options options)
{
	struct perfring_attr attr;

	test_need_perf_events();
	options.size = sizeof(options);
	/* A loaded or emulated machine can stall a CPU between a record's stamp and its ring. */
	options.slack_ns = 100 * PFR_MILLISECOND;
	/* It can stall the reader too, so a ring should hold all that a test makes. */
	if (!options.ring_size && geteuid() == 0)
		options.ring_size = 4 << 20;
	ASSERT_OK(perfring_attr_parse(&attr, "page-faults:u", &test_error));
	perfring_attr_set_period(&attr, 1);
	attr.sample_type |= PERF_SAMPLE_ADDR;
	ASSERT_OK(perfring_capture_new(&capture, &options, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, &tally, &test_error));
	stream = perfring_capture_stream(capture);
}

int rig_next(int timeout_ms)
{
	const int ret = perfring_stream_next(stream, &record, timeout_ms, &test_error);
	struct perfring_detail detail;

	if (ret <= 0)
		return ret;
	tally.types[record.type % PFR_COUNT(tally.types)]++;
	tally.cpus |= record.cpu < 0 ? 0 : UINT64_C(1) << record.cpu % 64;
	if (record.type != PERF_RECORD_SAMPLE || record.context != &tally)
		return ret;
	tally.samples++;
	perfring_record_detail(&record, &detail);

	const uint64_t slot = (detail.addr - SUBJECT_BASE) / SUBJECT_STRIDE;

	if (slot < SUBJECT_SLOTS && detail.addr != SUBJECT_MARK)
		tally.out_of_turn += detail.addr % 4096 != tally.faults[slot]++ % 4096;
	return ret;
}

void rig_drain(void)
{
	while (ASSERT_OK(rig_next(-1)) > 0)
		continue;
}

static char *const *subject(const char *mode, long count)
{
	static char number[24], *argv[4];

	snprintf(number, sizeof(number), "%ld", count);
	argv[0] = (char *)test_built("tests/capture/subject");
	argv[1] = (char *)mode;
	argv[2] = number;
	return argv;
}

pid_t rig_spawn(const char *mode, long count)
{
	return ASSERT_OK(perfring_capture_spawn(capture, subject(mode, count), &test_error));
}

pid_t rig_start(const char *mode, long count, int *go)
{
	char *const *argv = subject(mode, count);
	int input[2], output[2];
	char byte;

	ck_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);

	const pid_t pid = fork();

	if (pid == 0) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		_exit(execv(argv[0], argv));
	}
	close(input[0]);
	close(output[1]);
	if (read(output[0], &byte, 1) != 1)
		ck_abort_msg("the subject did not start");
	close(output[0]);
	*go = input[1];
	return pid;
}

void rig_assert_faults(size_t threads, uint64_t each)
{
	size_t found = 0;

	for (size_t slot = 0; slot < SUBJECT_SLOTS; slot++) {
		if (tally.faults[slot] != 0 && tally.faults[slot] != each)
			ck_abort_msg("thread %zu made %d faults", slot, (int)tally.faults[slot]);
		found += tally.faults[slot] != 0;
	}
	ck_assert_uint_eq(found, threads);
	ck_assert_uint_eq(tally.out_of_turn, 0);
}

bool rig_has_notice(const char *words)
{
	const char *notice;

	for (size_t i = 0; (notice = perfring_capture_notice(capture, i)); i++)
		if (strstr(notice, words))
			return true;
	return false;
}
