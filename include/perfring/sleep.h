/* SPDX-License-Identifier: MIT */
#ifndef PERFRING_SLEEP_H
#define PERFRING_SLEEP_H

#include <perfring/base.h>

#endif
