/* SPDX-License-Identifier: MIT */
/*
 * Check, with tests that register themselves, skips that carry a reason, and TAP output. Each test
 * runs in a process of its own. Arguments to a test program select tests by part of their name.
 */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <check.h>
#include <string.h>

#include <perfring/base.h>

#include "base/compiler.h"

void test_register(const char *file, const TTest *test, int cases);

/* A test that runs `cases` times, with Check's `_i` counting from 0. */
#define TEST_EACH(name, cases)                                                                     \
	static const TTest *name;                                                                  \
	static __attribute__((constructor)) void register_##name(void)                             \
	{                                                                                          \
		test_register(__FILE__, name, (int)(cases));                                       \
	}                                                                                          \
	START_TEST(name)

#define TEST(name) TEST_EACH(name, 1)

/* Ends the test as skipped. CI fails on a reason that it does not expect. */
_Noreturn void test_skip(const char *format, ...) PFR_PRINTF(1);

/* For hot loops: each passing ck_assert costs a system call. */
#define ASSERT_QUIETLY(condition)                                                                  \
	((condition) ? (void)0 : (void)ck_abort_msg("failed: %s", #condition))

/* Pass `&test_error` to a call, and these show its message when they fail. */
extern struct perfring_error test_error;

#define ASSERT_OK(call) test_assert_ok(call, #call, __FILE__, __LINE__)
#define ASSERT_FAILS(call, code, words)                                                            \
	test_assert_fails(call, code, words, #call, __FILE__, __LINE__)

/* Returns `result`, which must not be negative. */
int test_assert_ok(int64_t result, const char *call, const char *file, int line);
void test_assert_fails(int64_t result, int code, const char *words, const char *call,
		       const char *file, int line);

/* Paths come from a small pool that is reused, so copy one that has to last. */

/* In the build folder, such as "examples/count". */
const char *test_built(const char *format, ...) PFR_PRINTF(1);
/* In a folder of this test's own, which is removed afterwards. */
const char *test_scratch(const char *format, ...) PFR_PRINTF(1);
/* In the folder of public recordings; skips the test if there is none. */
const char *test_corpus(const char *format, ...) PFR_PRINTF(1);

/* Writes a file, and makes the folders above it. */
void test_write_file(const char *path, const void *bytes, size_t size);

/* Runs a shell command and returns its exit status. `output`, if not NULL, gets its stdout: free
 * it. */
int test_shell(char **output, const char *format, ...) PFR_PRINTF(2);

/* Each skips the test unless its need is met. */
void test_need_root(void);
void test_need_perf_events(void);
void test_need_program(const char *name);
void test_need_two_cpus(void);
/* A throwaway machine, where a test may trace everything and change sysctls. */
void test_need_guest(void);
bool test_in_guest(void);

/* Turns this test's process into the user nobody. */
void test_drop_privileges(void);

/* Pins the calling thread to the `index`th CPU of those that the test may use. Returns its number.
 */
int test_pin(int index);

size_t test_count_descriptors(void);

/* The next number of the repeatable sequence that `state` seeds. */
uint64_t test_random(uint64_t *state);

#endif
