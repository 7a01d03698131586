/* SPDX-License-Identifier: MIT */
/* A thread reading its own hardware counter through the event's first page. */
#ifndef PFR_EVENT_USER_READ_H
#define PFR_EVENT_USER_READ_H

#include <perfring/record.h>

/* Asks the PMU for access, before a hardware event is opened. */
void pfr_user_read_request(struct perfring_attr *attr);

/* False if the counter is not in the hardware just now, or this machine does not allow it. */
bool pfr_user_read(const volatile struct perf_event_mmap_page *page, struct perfring_value *value);

#endif
