/* SPDX-License-Identifier: MIT */
/* All of libperfring. Each of these headers also stands alone. */
#ifndef PERFRING_PERFRING_H
#define PERFRING_PERFRING_H

#include <perfring/base.h>
#include <perfring/capture.h>
#include <perfring/event.h>
#include <perfring/file.h>
#include <perfring/profile.h>
#include <perfring/record.h>
#include <perfring/report.h>
#include <perfring/ring.h>
#include <perfring/sleep.h>
#include <perfring/stack.h>
#include <perfring/stream.h>
#include <perfring/task.h>
#include <perfring/tracepoint.h>

#endif
