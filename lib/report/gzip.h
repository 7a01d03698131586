/* SPDX-License-Identifier: MIT */
/* A sink that compresses into another. In a build without zlib it passes the bytes on unchanged. */
#ifndef PFR_REPORT_GZIP_H
#define PFR_REPORT_GZIP_H

#include "report/sink.h"

/* Returns NULL if memory ran out. */
struct pfr_sink *pfr_gzip_new(struct pfr_sink *target);

/* Ends the compressed data. A failure is the target's to report. */
void pfr_gzip_finish(struct pfr_sink *gzip);

void pfr_gzip_free(struct pfr_sink *gzip);

#endif
