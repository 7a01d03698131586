// SPDX-License-Identifier: MIT
/* The exported twins of ring.h's inline functions. */
#include <perfring/record.h>

#undef PERFRING_INLINE
#define PERFRING_INLINE PERFRING_API
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#include <perfring/ring.h>
