/* SPDX-License-Identifier: MIT */
#ifndef PERFRING_IMAGE_H
#define PERFRING_IMAGE_H

#include <perfring/base.h>

#endif
