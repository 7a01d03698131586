/* SPDX-License-Identifier: MIT */
/* The names of C++ and Rust functions, as their source has them. */
#ifndef PFR_IMAGE_DEMANGLE_H
#define PFR_IMAGE_DEMANGLE_H

#define PFR_NAME_LIMIT 4096

/* Returns the name in `buffer`, without parameters and cut to fit; or else `name` itself. */
const char *pfr_demangle(const char *name, char buffer[PFR_NAME_LIMIT]);

#endif
