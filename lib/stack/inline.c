// SPDX-License-Identifier: MIT
/* The exported twins of stack.h's inline functions. */
#include <perfring/record.h>

#undef PERFRING_INLINE
#define PERFRING_INLINE PERFRING_API
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#include <perfring/stack.h>
