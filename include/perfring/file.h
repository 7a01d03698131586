/* SPDX-License-Identifier: MIT */
#ifndef PERFRING_FILE_H
#define PERFRING_FILE_H

#include <perfring/base.h>

#endif
