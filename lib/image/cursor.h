/* SPDX-License-Identifier: MIT */
/* The earlier names of base/cursor.h, until their last users have moved. */
#ifndef PFR_IMAGE_CURSOR_H
#define PFR_IMAGE_CURSOR_H

#include "base/cursor.h"

#define pfr_take pfr_cursor_take
#define pfr_unsigned pfr_cursor_unsigned
#define pfr_signed pfr_cursor_signed
#define pfr_leb pfr_cursor_leb

#endif
