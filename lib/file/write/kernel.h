/* SPDX-License-Identifier: MIT */
/* What perf needs to name the running kernel's frames, and no ring holds. */
#ifndef PFR_FILE_WRITE_KERNEL_H
#define PFR_FILE_WRITE_KERNEL_H

#include "file/write/builder.h"
#include "stream/events.h"

/* Adds the mappings of the kernel and its modules, if their addresses may be seen. */
int pfr_build_kernel_mappings(struct pfr_builder *records, const struct pfr_events *events,
			      struct perfring_error *error);

int pfr_build_kernel_id(struct pfr_builder *build_ids, struct perfring_error *error);

#endif
