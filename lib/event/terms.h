/* SPDX-License-Identifier: MIT */
/* What stands between the slashes of "cpu/mem-loads,ldlat=30,period=1000/". */
#ifndef PFR_EVENT_TERMS_H
#define PFR_EVENT_TERMS_H

#include "event/pmu.h"

/* Applies terms to a started attr. Without a PMU, only those that every event takes exist. */
int pfr_terms_apply(struct perfring_attr *attr, const struct pfr_pmu *pmu, const char *text,
		    struct perfring_error *error);

#endif
