/* SPDX-License-Identifier: MIT */
/* A printer on any sink, for the formats that are JSON. */
#ifndef PFR_REPORT_PRINTER_H
#define PFR_REPORT_PRINTER_H

#include <perfring/report.h>

int pfr_printer_new(struct perfring_printer **printer, perfring_sink_fn *write, void *context,
		    enum perfring_syntax syntax, struct perfring_error *error);

#endif
