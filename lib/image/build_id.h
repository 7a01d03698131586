/* SPDX-License-Identifier: MIT */
/* GNU build ids. */
#ifndef PFR_IMAGE_BUILD_ID_H
#define PFR_IMAGE_BUILD_ID_H

#include <perfring/record.h>

/* Old recordings pad build ids with zeros, so those do not count. An absent id equals nothing. */
bool pfr_build_id_equal(const struct perfring_build_id *a, const struct perfring_build_id *b);

/* Keeps as many of `size` bytes as fit. */
void pfr_build_id_set(struct perfring_build_id *id, const void *bytes, size_t size);

/* Finds the build id among ELF notes in this machine's byte order. */
void pfr_build_id_parse(struct perfring_build_id *id, const void *notes, size_t size);

/* The running kernel's. It has size 0 if none is to be had. Fails only with a pfr_shortage. */
int pfr_kernel_build_id(struct perfring_build_id *id);

#endif
