// SPDX-License-Identifier: MIT
#include <perfring/base.h>

const char *perfring_version(void)
{
	return PFR_VERSION;
}
