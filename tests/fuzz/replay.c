// SPDX-License-Identifier: MIT
/* Runs a fuzz target's seeds and past findings as ordinary tests. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#include "base/host.h"
#include "fuzz/fuzz.h"
#include "guest/guest.h"

static size_t seed_count;

/* From a buffer of the exact size, so that a sanitizer sees a read past its end. */
static void replay(const void *data, size_t size)
{
	uint8_t *copy = malloc(size);

	FUZZ_ASSERT(copy);
	if (size > 0)
		memcpy(copy, data, size);
	LLVMFuzzerTestOneInput(copy, size);
	free(copy);
}

/* scripts/fuzz collects the seeds by naming a folder for them. */
static void add_seed(const void *data, size_t size)
{
	const char *folder = getenv("PERFRING_FUZZ_SEEDS");
	char path[PATH_MAX];

	if (folder) {
		snprintf(path, sizeof(path), "%s/seed-%zu", folder, seed_count);
		test_write_file(path, data, size);
	}
	seed_count++;
	replay(data, size);
}

TEST(seeds_and_findings)
{
	glob_t findings = { 0 };

	test_need_host();
	fuzz_seeds(add_seed);
	ck_assert_uint_gt(seed_count, 0);
	glob(FUZZ_FINDINGS "/*", 0, NULL, &findings);
	for (size_t i = 0; i < findings.gl_pathc; i++) {
		const int fd = pfr_open(O_RDONLY, "%s", findings.gl_pathv[i]);
		char *data;
		const ssize_t size = pfr_read_all(fd, 1U << 24, &data);

		/* Check reports a crash with the last place that was marked. */
		_mark_point(findings.gl_pathv[i], 0);
		if (size < 0)
			ck_abort_msg("cannot read %s", findings.gl_pathv[i]);
		replay(data, (size_t)size);
		free(data);
		pfr_close(fd);
	}
	globfree(&findings);
}
END_TEST
