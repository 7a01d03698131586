/* SPDX-License-Identifier: MIT */
/* -i: a recording's records go through the join. */
#ifndef SLEEPTRACE_REPLAY_H
#define SLEEPTRACE_REPLAY_H

#include <perfring/sleep.h>

/* `path` may be "-". A damaged recording fails, after the join has given what could be read. */
int replay_run(const char *path, struct perfring_sleeps *sleeps, struct perfring_error *error);

#endif
