// SPDX-License-Identifier: MIT
/* What holds for every record: it survives a round trip, and no part of it is read past its end. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest/guest.h"
#include "harness/harness.h"
#include "record/layout.h"
#include "record/specimen.h"

#define ONE_WORD_FIELDS                                                                            \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |             \
	 PERF_SAMPLE_PERIOD)
#define ALL_FIELDS ((UINT64_C(1) << SPECIMEN_SAMPLE_FIELDS) - 1)

/* Compares what two views point to, then clears both pointers for the comparison of the rest. */
#define SAME_ITEMS(member, size)                                                                   \
	do {                                                                                       \
		ASSERT_QUIETLY((size) == 0 || memcmp(got.member, want.member, size) == 0);         \
		got.member = want.member = NULL;                                                   \
	} while (0)
#define SAME_TEXT(member) SAME_ITEMS(member, strlen(want.member) + 1)

static void assert_same_values(struct perfring_values *got, struct perfring_values *want)
{
	for (size_t i = 0; i <= want->count; i++) {
		const struct perfring_value left = perfring_values_get(got, i),
					    right = perfring_values_get(want, i);

		ASSERT_QUIETLY(memcmp(&left, &right, sizeof(left)) == 0);
	}
	got->words = want->words = NULL;
}

static void assert_same_detail(struct perfring_detail got, struct perfring_detail want)
{
	assert_same_values(&got.values, &want.values);
	SAME_ITEMS(raw.data, want.raw.size);
	SAME_ITEMS(branches.entries, want.branches.count * sizeof(struct perfring_branch));
	SAME_ITEMS(branches.counters, want.branches.counters ? want.branches.count * 8 : 0);
	SAME_ITEMS(regs_user.values, (size_t)__builtin_popcountll(want.regs_user.mask) * 8);
	SAME_ITEMS(regs_intr.values, (size_t)__builtin_popcountll(want.regs_intr.mask) * 8);
	SAME_ITEMS(stack_user.data, want.stack_user.size);
	SAME_ITEMS(aux.data, want.aux.size);
	ASSERT_QUIETLY(memcmp(&got, &want, sizeof(got)) == 0);
}

static void assert_same_record(struct perfring_record got, struct perfring_record want)
{
	if (want.type == PERF_RECORD_SAMPLE)
		SAME_ITEMS(sample.callchain.entries, want.sample.callchain.count * 8);
	if (want.type == PERF_RECORD_MMAP || want.type == PERF_RECORD_MMAP2)
		SAME_TEXT(mmap.filename);
	if (want.type == PERF_RECORD_COMM)
		SAME_TEXT(comm.comm);
	if (want.type == PERF_RECORD_READ)
		assert_same_values(&got.read.values, &want.read.values);
	if (want.type == PERF_RECORD_NAMESPACES)
		SAME_ITEMS(namespaces.entries, want.namespaces.count * 16);
	if (want.type == PERF_RECORD_KSYMBOL)
		SAME_TEXT(ksymbol.name);
	if (want.type == PERF_RECORD_CGROUP)
		SAME_TEXT(cgroup.path);
	if (want.type == PERF_RECORD_TEXT_POKE)
		SAME_ITEMS(text_poke.bytes,
			   (size_t)want.text_poke.old_len + want.text_poke.new_len);
	if (want.type == PERFRING_RECORD_CALLCHAIN_DEFERRED)
		SAME_ITEMS(deferred.callchain.entries, want.deferred.callchain.count * 8);
	ASSERT_QUIETLY(got.type == want.type && got.misc == want.misc && got.time == want.time);
	ASSERT_QUIETLY(got.id == want.id && got.stream_id == want.stream_id);
	ASSERT_QUIETLY(got.pid == want.pid && got.tid == want.tid && got.cpu == want.cpu);
	ASSERT_QUIETLY(memcmp(got.reserved, want.reserved, sizeof(got.reserved)) == 0);
}

static void round_trip(uint32_t type, uint64_t fields, uint64_t seed)
{
	static struct specimen specimen;
	static struct perfring_layout layout;
	uint64_t native[256], bytes[256];
	struct perf_event_header *header = (void *)bytes;
	struct perfring_record record = { 0 };
	struct perfring_detail detail;

	specimen_make(&specimen, type, fields, seed);

	const int size = ASSERT_OK(perfring_record_encode(&specimen.record, &specimen.detail, bytes,
							  sizeof(bytes), &test_error));

	ASSERT_QUIETLY(
		size % 8 == 0 &&
		size == perfring_record_encode(&specimen.record, &specimen.detail, NULL, 0, NULL));
	memcpy(native, bytes, (size_t)size);
	ASSERT_OK(perfring_record_swap(header, &specimen.attr, PERFRING_SWAP_TO_FOREIGN,
				       &test_error));
	ASSERT_QUIETLY(header->type == __builtin_bswap32(type));
	ASSERT_OK(
		perfring_record_swap(header, &specimen.attr, PERFRING_SWAP_TO_NATIVE, &test_error));
	ASSERT_QUIETLY(memcmp(native, bytes, (size_t)size) == 0);

	ASSERT_OK(pfr_layout_init(&layout, &specimen.attr, NULL, &test_error));
	ASSERT_OK(perfring_record_decode(&record, &layout, header, &test_error));
	perfring_record_detail(&record, &detail);
	ASSERT_QUIETLY(pfr_peek_time(&layout, header) == record.time);
	assert_same_record(record, specimen.record);
	assert_same_detail(detail, specimen.detail);
}

/* The one-word fields only shift the others, so each half is tried in full against the other. */
TEST_EACH(samples_round_trip_for_every_combination, 2)
{
	const uint64_t varied = _i ? ONE_WORD_FIELDS : ALL_FIELDS & ~(uint64_t)ONE_WORD_FIELDS;
	uint64_t seed = 1, subset = 0;

	test_need_host();
	do {
		for (int turn = 0; turn < (_i ? 64 : 2); turn++)
			round_trip(PERF_RECORD_SAMPLE,
				   subset | (test_random(&seed) & ALL_FIELDS & ~varied), seed);
		subset = (subset - varied) & varied;
	} while (subset != 0);
}

TEST(every_type_round_trips)
{
	uint64_t seed = 2;

	for (uint32_t type = 1; type <= SPECIMEN_LAST_TYPE; type++) {
		ck_assert_ptr_nonnull(perfring_record_type_name(type));
		for (int turn = 0; turn < (test_in_guest() ? 20 : 2000); turn++)
			round_trip(type, test_random(&seed) & ALL_FIELDS, seed);
	}
}

/* The record ends at a page that cannot be read. */
TEST(a_cut_record_is_an_error_and_never_an_overrun)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	unsigned char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static struct specimen specimen;
	static struct perfring_layout layout;
	uint64_t seed = 3, whole[256];

	ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);
	for (uint32_t turn = 0; turn < (test_in_guest() ? 100 : 20000); turn++) {
		const uint32_t type =
			turn % 2 ? PERF_RECORD_SAMPLE : 1 + turn / 2 % SPECIMEN_LAST_TYPE;
		const uint64_t fields = test_random(&seed) & ALL_FIELDS;

		specimen_make(&specimen, type, fields, seed);
		pfr_layout_init(&layout, &specimen.attr, NULL, NULL);

		const int size = perfring_record_encode(&specimen.record, &specimen.detail, whole,
							sizeof(whole), NULL);

		for (size_t cut = 8; cut < (size_t)size; cut += 8) {
			struct perf_event_header *header = memcpy(pages + page - cut, whole, cut);
			struct perfring_record record;

			header->size = (uint16_t)cut;

			const int ret = perfring_record_decode(&record, &layout, header, NULL);

			/* A branch stack has a shorter form that is just as legal. */
			ASSERT_QUIETLY(ret == -EBADMSG || (type == PERF_RECORD_SAMPLE &&
							   fields & PERF_SAMPLE_BRANCH_STACK));
			perfring_record_swap(header, &specimen.attr, PERFRING_SWAP_TO_FOREIGN,
					     NULL);
			ASSERT_QUIETLY(perfring_record_encode(&specimen.record, &specimen.detail,
							      header, cut, NULL) == -EMSGSIZE);
		}
	}
}
