/* SPDX-License-Identifier: MIT */
/* libunwind on stack dumps, by itself: libperfring only decodes the records for it. */
#ifndef BENCH_PEERS_LIBUNWIND_PEER_H
#define BENCH_PEERS_LIBUNWIND_PEER_H

#include <perfring/record.h>

/* A process between two execs. It is never freed. */
struct peer_process;

/* Follows mappings, forks and execs. Returns the process that the record belongs to. */
struct peer_process *peer_follow(const struct perfring_record *record);

/* Empties libunwind's caches. */
void peer_restart(void);

/* libunwind blocks all signals around each use of its cache. This can skip those system calls. */
void peer_set_sigprocmask(bool is_real);
uint64_t peer_count_sigprocmask_calls(void);

/* Gives a sample's return addresses, innermost first, and returns how many. */
size_t peer_unwind(struct peer_process *process, const struct perfring_record *sample,
		   uint64_t *addresses, size_t capacity);

/* Returns an address's offset in the file that is mapped there, or 0 if there is none. */
uint64_t peer_file_offset(const struct peer_process *process, uint64_t address);

#endif
