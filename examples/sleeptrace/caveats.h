/* SPDX-License-Identifier: MIT */
/* The closing sentences: what a reader must know to trust a report's figures. */
#ifndef SLEEPTRACE_CAVEATS_H
#define SLEEPTRACE_CAVEATS_H

#include "findings.h"
#include "options.h"

/* Returns the sentences, then NULL; or NULL if memory ran out. They can hold names: escape them. */
char **caveats_find(const struct findings *findings, const struct options *options);
void caveats_free(char **caveats);

#endif
