/* SPDX-License-Identifier: MIT */
#ifndef PERFRING_STACK_H
#define PERFRING_STACK_H

#include <perfring/base.h>

#endif
