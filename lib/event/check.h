/* SPDX-License-Identifier: MIT */
/* What can be said of an attr without asking the kernel. */
#ifndef PFR_EVENT_CHECK_H
#define PFR_EVENT_CHECK_H

#include <perfring/event.h>

/* For messages: the attr's name, or a stand-in. */
const char *pfr_attr_name(const struct perfring_attr *attr);

/* Whether the event happens only in the kernel, so that `exclude_kernel` leaves nothing. */
bool pfr_attr_is_kernel_only(const struct perfring_attr *attr);

#endif
