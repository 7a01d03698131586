/* SPDX-License-Identifier: MIT */
/* Every name that this machine has. */
#ifndef PFR_EVENT_LIST_H
#define PFR_EVENT_LIST_H

#include "event/listener.h"

/* Like perfring_event_list, but with the generic events that this CPU lacks too. */
int pfr_list_names(unsigned int kinds, const struct pfr_listener *listener);

#endif
