/* SPDX-License-Identifier: MIT */
/* What each event of a stream can say about sleeps. */
#ifndef PFR_SLEEP_ROLES_H
#define PFR_SLEEP_ROLES_H

#include <perfring/sleep.h>

#include "base/vector.h"

/* What an event's samples mean. */
enum pfr_role {
	PFR_ROLE_NONE,
	PFR_ROLE_SWITCH, /* the task is about to leave the CPU */
	PFR_ROLE_WAKING,
	PFR_ROLE_STAT_SLEEP,
	PFR_ROLE_STAT_BLOCKED,
	PFR_ROLE_WHOLE_SWITCH, /* these two have a payload */
	PFR_ROLE_WHOLE_WAKE_UP,
	PFR_ROLE_NOTE,
};

struct pfr_event_role {
	enum pfr_role role;
	bool has_stacks;
	/* These are NULL unless the samples have raw data whose format is known. */
	const struct perfring_tracepoint *tracepoint;
	const struct perfring_field *field;    /* prev_state, or delay */
	const struct perfring_field *next_pid; /* of sched_switch */
};

/* All zeros is a stream with no event. Free `events.items`. */
struct pfr_roles {
	PFR_VECTOR(struct pfr_event_role) events; /* by index in the stream */
	enum perfring_evidence evidence;	  /* what they can show, once there are durations */
	bool has_switch_records;
	bool wants_schedstat; /* they were chosen to take durations from sched_stat_sleep */
	bool has_payloads;
	bool from_tracer, wakers_declined;
};

/* Works out everything again, since a pipe can add events and formats as it is read. */
int pfr_roles_learn(struct pfr_roles *roles, const struct perfring_stream *stream,
		    struct perfring_error *error);

#endif
