/* SPDX-License-Identifier: MIT */
#ifndef TESTS_FILE_AGREE_H
#define TESTS_FILE_AGREE_H

#include <stdbool.h>

/*
 * Requires that `perf script` shows the same samples as the library: task, CPU, time, period,
 * addresses, callchain and branches. Returns false if perf cannot read the recording.
 */
bool agrees_with_perf(const char *path);

#endif
