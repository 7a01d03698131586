// SPDX-License-Identifier: MIT
/* The BPF source in a library that was built without it. */
#include "tracer/source.h"

#include <stdlib.h>

#include "base/error.h"

static int refuse(void **state, struct pfr_trace *trace, bool *is_refused,
		  struct perfring_error *error)
{
	(void)state;
	(void)trace;
	*is_refused = true;
	return PFR_NOT_BUILT(error, "the BPF source", "bpf");
}

const struct pfr_source pfr_bpf_source = {
	.id = PERFRING_SOURCE_BPF,
	.name = "bpf",
	.open = refuse,
	.free = free,
};
