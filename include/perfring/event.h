/* SPDX-License-Identifier: MIT */
#ifndef PERFRING_EVENT_H
#define PERFRING_EVENT_H

#include <perfring/base.h>

#endif
