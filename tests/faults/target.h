/* SPDX-License-Identifier: MIT */
#ifndef TESTS_FAULTS_TARGET_H
#define TESTS_FAULTS_TARGET_H

/* How many page faults the target takes in `touch_pages`. */
#define TARGET_PAGES 5

#endif
