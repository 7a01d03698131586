/* SPDX-License-Identifier: MIT */
#ifndef PERFRING_TRACEPOINT_H
#define PERFRING_TRACEPOINT_H

#include <perfring/base.h>

#endif
