// SPDX-License-Identifier: MIT
/* Recordings at and past the stated limits, with little address space and little time. */
#include <unistd.h>

#include "examples/commands.h"
#include "faults/inject.h"

#define MIB ((size_t)1 << 20)

static const char *read_constrained(int status)
{
	/* The sanitizer reserves terabytes. */
	return run(status, "%s; timeout 10 perfring-dump --stats forged",
		   UNDER_ASAN ? "true" : "ulimit -v 98304");
}

static void save(struct forge_recording *recording)
{
	test_need_host();
	save_forged("forged", forge_finish(recording));
}

/* Changes one word, in a file that is as long as the word claims but takes no room. */
static void save_sparse(struct forge_recording *recording, size_t at, uint64_t value)
{
	struct forge bytes = forge_finish(recording);

	test_need_host();
	forge_patch(&bytes, at, 8, value);
	ck_assert_int_eq(truncate(save_forged("forged", bytes), (off_t)(value + MIB)), 0);
}

TEST_EACH(events, 4)
{
	struct forge_recording recording = { .pipe = _i % 2, .events = 4096 + (size_t)_i / 2 };

	forge_sample(&recording.data, FORGE_ID + 4095, 1, 1);
	save(&recording);
	assert_has(read_constrained(_i / 2), _i / 2 ? "limit of 4096" : "SAMPLE 1\n");
}
END_TEST

TEST(ids)
{
	save_sparse(&(struct forge_recording){ 0 }, 112 + 128 + 8, 8 * ((1 << 21) + 1));
	assert_has(read_constrained(1), "more event ids than the limit of 2097152");
}
END_TEST

TEST_EACH(feature_size, 2)
{
	struct forge_recording recording = { 0 };

	forge_round(&recording.data);
	forge_string(forge_feature(&recording, _i ? 200 : 3), "host");
	save_sparse(&recording, 256 + 8 + 8, 1ULL << 32);
	/* A feature that is not read may have any size. */
	assert_has(read_constrained(!_i), _i ? "FINISHED_ROUND 1" : "over the limit of 32 MiB");
}
END_TEST

TEST(header_size)
{
	struct forge_recording recording = { 0 };
	struct forge *words = forge_feature(&recording, 11);

	forge_round(&recording.data);
	forge_number(words, 4, MIB);
	forge_bytes(words, NULL, 4 * MIB);
	save(&recording);
	assert_has(read_constrained(1), "the header is over the limit of 32 MiB");
}
END_TEST

TEST_EACH(lengths_that_the_file_does_not_back, 2)
{
	struct forge_recording recording = { .pipe = true };
	const size_t begin = forge_begin(&recording.data, 66);

	forge_number(&recording.data, 4, _i ? UINT32_MAX : 32 * MIB);
	forge_end(&recording.data, begin);
	save(&recording);
	assert_has(run(1, "%s; timeout 10 perfring-dump forged",
		       UNDER_ASAN ? "true" : "ulimit -v 24576"),
		   _i ? "over the limit of 32 MiB" : "cut short");
}
END_TEST

TEST(files_of_a_folder)
{
	test_need_host();
	save_forged("forged/data", forge_finish(&(struct forge_recording){ 0 }));
	test_write_file(test_scratch("forged/data.4096"), "", 0);
	assert_has(read_constrained(1), "limit of 4096");
}
END_TEST

#ifdef PFR_HAVE_ZSTD
TEST_EACH(decompression, 2)
{
	struct forge_recording recording = { 0 };
	struct forge *data = &recording.data;
	const size_t begin = forge_begin(data, 81);

	/* Blocks of 128 KiB that repeat one byte, or else a frame that asks for a window of 2 GiB.
	 */
	forge_bytes(data, _i ? "\x28\xb5\x2f\xfd\x00\xa8" : "\x28\xb5\x2f\xfd\x00\x38", 6);
	for (int block = 0; block < 16000; block++)
		forge_bytes(data, "\x02\x00\x10\xf8", 4);
	forge_end(data, begin);
	save(&recording);
	assert_has(read_constrained(1), _i ? "too much memory" : "past the limit of 8192 times");
}
END_TEST
#endif

/* More than the address space, with no rounds: in order, and with time running backwards. */
TEST_EACH(ordering_memory, 2)
{
	struct forge_recording recording = { 0 };
	const uint64_t count = _i ? 1000000 : 3000000;

	test_need_host();
	for (uint64_t i = 0; i < count; i++)
		forge_sample(&recording.data, FORGE_ID, _i ? count - i : i, i);
	save(&recording);
	assert_has(read_constrained(0), _i ? "came too late" : "SAMPLE 3000000\n");
}
END_TEST
