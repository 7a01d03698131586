/* SPDX-License-Identifier: MIT */
/* Who receives a listing of events. */
#ifndef PFR_EVENT_LISTENER_H
#define PFR_EVENT_LISTENER_H

#include <perfring/event.h>

struct pfr_listener {
	perfring_event_fn *receive;
	void *context;
	struct perfring_error *error;
};

/* Returns 0, or the listener's negative result. `description` may be NULL. */
static inline int pfr_listener_tell(const struct pfr_listener *listener, const char *name,
				    const char *description, enum perfring_event_kind kind)
{
	const struct perfring_event_info event = { name, description ? description : "", kind };
	const int ret = listener->receive(&event, listener->context);

	return ret < 0 ? ret : 0;
}

#endif
