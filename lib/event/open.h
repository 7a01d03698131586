/* SPDX-License-Identifier: MIT */
/* What a capture needs to know to open events. */
#ifndef PFR_EVENT_OPEN_H
#define PFR_EVENT_OPEN_H

#include "event/cores.h"
#include "event/pmu.h"
#include "event/syscall.h"

#endif
