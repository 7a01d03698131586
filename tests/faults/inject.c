// SPDX-License-Identifier: MIT
/* Allocations fail in our own malloc; system calls in a thread that seccomp asks about each. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "faults/inject.h"

/* Of a run of the same call on one descriptor, such as reading kallsyms, only the first count. */
#define REPEATS_MAX 4

#if UNDER_ASAN
#define REAL(name) __interceptor_##name
size_t __sanitizer_get_current_allocated_bytes(void);
#else
#define REAL(name) __libc_##name
#endif
#define EARLY __attribute__((no_sanitize("address", "undefined")))

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);

static struct fault *planned;
static atomic_bool is_armed;
static atomic_int listener = -1;
static const char *spared;
static long calls;
static size_t blocks;

static EARLY bool fires(void)
{
	return is_armed && calls++ == planned->ordinal && (planned->fired = true);
}

static bool is_spared(void)
{
	void *callers[16];
	Dl_info file;

	for (int i = spared ? backtrace(callers, PFR_COUNT(callers)) : 0; i-- > 0;)
		if (dladdr(callers[i], &file) && strstr(file.dli_fname, spared))
			return true;
	return false;
}

static EARLY bool allocation_fails(void)
{
	if (!planned || planned->kind != FAULT_ALLOCATION || is_spared() || !fires())
		return false;
	backtrace(planned->callers, PFR_COUNT(planned->callers));
	errno = ENOMEM;
	return true;
}

static EARLY void *counted(void *block)
{
	blocks += block != NULL;
	return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
EARLY void *malloc(size_t size)
{
	return allocation_fails() ? NULL : counted(REAL(malloc)(size));
}

EARLY void *calloc(size_t count, size_t size)
{
	return allocation_fails() ? NULL : counted(REAL(calloc)(count, size));
}

EARLY void *realloc(void *block, size_t size)
{
	if (!block)
		return malloc(size);
	blocks -= size == 0;
	return size > 0 && allocation_fails() ? NULL : REAL(realloc)(block, size);
}

EARLY void *aligned_alloc(size_t alignment, size_t size)
{
	return allocation_fails() ? NULL : counted(REAL(memalign)(alignment, size));
}

EARLY int posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = aligned_alloc(alignment, size);
	return *block ? 0 : ENOMEM;
}

EARLY void free(void *block)
{
	blocks -= block != NULL;
	REAL(free)(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

size_t fault_allocated(void)
{
#if UNDER_ASAN
	return __sanitizer_get_current_allocated_bytes();
#else
	return blocks;
#endif
}

static bool can_block(int number)
{
	static const int numbers[] = {
#ifdef SYS_poll
		SYS_poll,     SYS_epoll_wait,
#endif
		SYS_ppoll,    SYS_epoll_pwait, SYS_openat,    SYS_read,	    SYS_readv,
		SYS_pread64,  SYS_write,       SYS_writev,    SYS_pwrite64, SYS_recvfrom,
		SYS_recvmsg,  SYS_sendto,      SYS_sendmsg,   SYS_wait4,    SYS_waitid,
		SYS_sendfile, SYS_splice,      SYS_ftruncate, SYS_fsync,    SYS_clock_nanosleep,
	};

	for (size_t i = 0; i < PFR_COUNT(numbers); i++)
		if (numbers[i] == number)
			return true;
	return false;
}

static bool can_fail(const struct seccomp_data *call)
{
	switch (call->nr) {
	/* These give something back, and the kernel never refuses that. */
	case SYS_close:
	case SYS_munmap:
	case SYS_kill:
	case SYS_wait4:
	case SYS_waitid:
	/* These cannot fail on valid arguments. */
	case SYS_clock_gettime:
	case SYS_futex:
	case SYS_getpid:
	case SYS_gettid:
	case SYS_getuid:
	case SYS_geteuid:
	case SYS_rt_sigprocmask:
	case SYS_rt_sigreturn:
	case SYS_uname:
	/* These come from the allocator, which has faults of its own kind. */
	case SYS_brk:
		return false;
	case SYS_mmap:
		return !UNDER_ASAN || !(call->args[3] & MAP_ANONYMOUS);
	default:
		return true;
	}
}

static bool counts(const struct seccomp_data *call)
{
	static struct seccomp_data last;
	static int repeats;
	const bool is_read = call->nr == SYS_read || call->nr == SYS_pread64;

	repeats = is_read && call->nr == last.nr && call->args[0] == last.args[0] ? repeats + 1 : 0;
	last = *call;
	return repeats < REPEATS_MAX &&
	       (planned->kind == FAULT_INTERRUPT ? can_block(call->nr) : can_fail(call));
}

/* Children inherit the filter; their calls all go through. */
static void *supervise(void *unused)
{
	while (listener < 0)
		sched_yield();
	for (;;) {
		struct seccomp_notif call = { 0 };

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
			continue;

		struct seccomp_notif_resp answer = { .id = call.id };

		if ((pid_t)call.pid == getpid() && counts(&call.data) && fires()) {
			planned->system_call = call.data.nr;
			answer.error = planned->kind == FAULT_INTERRUPT ? -EINTR : -ENOMEM;
		} else {
			answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		}
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	return unused;
}

void fault_install(struct fault *fault)
{
	struct sock_filter ask = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
	const struct sock_fprog filter = { 1, &ask };
	pthread_t thread;

	/* So that every new anonymous mapping is one that the library made. */
	mallopt(M_MMAP_MAX, 0);
	/* The first call loads the unwinder, which allocates. */
	backtrace(fault->callers, 1);
	planned = fault;
	if (fault->kind == FAULT_ALLOCATION)
		return;
	if (pthread_create(&thread, NULL, supervise, NULL) != 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		abort();
	listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
	if (listener < 0)
		abort();
}

void fault_arm(bool armed)
{
	is_armed = armed;
}

void fault_spare(const char *library)
{
	spared = library;
}
