/* SPDX-License-Identifier: MIT */
/* The attrs that names are parsed into. */
#ifndef PFR_EVENT_ATTRS_H
#define PFR_EVENT_ATTRS_H

#include <perfring/event.h>

#include "base/vector.h"

typedef PFR_VECTOR(struct perfring_attr) pfr_attrs;

#endif
