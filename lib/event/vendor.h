/* SPDX-License-Identifier: MIT */
/* The names that CPU vendors give their events, from libpfm. */
#ifndef PFR_EVENT_VENDOR_H
#define PFR_EVENT_VENDOR_H

#include "event/attrs.h"
#include "event/listener.h"

/*
 * Appends the event, or one for each type of core that has it. Only those are given names. Returns
 * 1, or 0 if libpfm does not know the event.
 */
int pfr_vendor_parse(pfr_attrs *attrs, const char *name, struct perfring_error *error);

int pfr_vendor_list(const struct pfr_listener *listener);

#endif
