/* SPDX-License-Identifier: MIT */
/* Where the steps of reading put what they find. file.c owns each of these. */
#ifndef PFR_FILE_READ_RECORDING_H
#define PFR_FILE_READ_RECORDING_H

#include "file/read/catalog.h"
#include "file/read/damage.h"
#include "file/read/header.h"
#include "file/read/order.h"

struct pfr_recording {
	struct pfr_header *header;
	struct pfr_events *events; /* the stream's */
	struct pfr_catalog *catalog;
	struct pfr_order *order;
	struct pfr_damage *damage;
};

#endif
