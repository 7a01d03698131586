// SPDX-License-Identifier: MIT
#include "base/options.h"

#include <string.h>

#include "base/error.h"

#define LARGEST_OPTIONS 4096

bool pfr_all_zero(const void *bytes, size_t size)
{
	const unsigned char *byte = bytes;

	return size == 0 || (byte[0] == 0 && memcmp(byte, byte + 1, size - 1) == 0);
}

int pfr_options_load(void *ours, size_t our_size, const void *theirs, struct perfring_error *error)
{
	memset(ours, 0, our_size);
	if (!theirs)
		return 0;

	const size_t size = *(const size_t *)theirs;

	if (size < sizeof(size) || size > LARGEST_OPTIONS)
		return PFR_FAIL(error, EINVAL,
				"the options' size is %zu; set it to the sizeof the struct", size);
	if (size > our_size && !pfr_all_zero((const char *)theirs + our_size, size - our_size))
		return PFR_FAIL(error, E2BIG, "an option is set that is newer than libperfring %s",
				PFR_VERSION);
	memcpy(ours, theirs, PFR_MIN(size, our_size));
	return 0;
}
