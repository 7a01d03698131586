/* SPDX-License-Identifier: MIT */
/* The compiled kernel half, as bytes in the library, so that a user needs no file and no compiler.
 */
#ifndef PFR_TRACER_BPF_OBJECT_H
#define PFR_TRACER_BPF_OBJECT_H

#include <stddef.h>

extern const unsigned char pfr_bpf_object[];
extern const size_t pfr_bpf_object_size;

#endif
