/* SPDX-License-Identifier: MIT */
/* From the errno of a failed open to its cause and remedy. */
#ifndef PFR_EVENT_EXPLAIN_H
#define PFR_EVENT_EXPLAIN_H

#include "event/syscall.h"

/* Says why the kernel answered with the positive `code`. It may open variants of the event. */
void pfr_event_explain(const struct perfring_attr *attr, const struct pfr_open_args *args, int code,
		       struct perfring_error *error);

#endif
