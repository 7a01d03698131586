// SPDX-License-Identifier: MIT
#include "tracer/subject.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct found found;

static int ready[2], go[2];

void *share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	ck_assert(memory != MAP_FAILED);
	return memory;
}

pid_t start_subject(void (*body)(void))
{
	ck_assert(pipe(ready) == 0 && pipe(go) == 0);

	const pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		body();
		_exit(0);
	}
	ck_assert_int_gt(pid, 0);
	return pid;
}

void await_tracer(void)
{
	char byte = 0;

	if (write(ready[1], &byte, 1) != 1 || read(go[0], &byte, 1) != 1)
		_exit(1);
}

void await_subject(void)
{
	char byte;

	ck_assert_int_eq(read(ready[0], &byte, 1), 1);
}

static int on_sleep(const struct perfring_sleep *sleep, void *unused)
{
	(void)unused;
	if (sleep->basis == PERFRING_BASIS_SKIPPED)
		return 0;
	return PFR_VECTOR_PUSH(&found.sleeps, *sleep) ? 0 : -ENOMEM;
}

static int on_thread(const struct perfring_thread *thread, void *unused)
{
	(void)unused;
	return PFR_VECTOR_PUSH(&found.threads, *thread) ? 0 : -ENOMEM;
}

static int on_window(const struct perfring_window *window, void *unused)
{
	(void)unused;
	return PFR_VECTOR_PUSH(&found.windows, *window) ? 0 : -ENOMEM;
}

void open_join(uint64_t interval)
{
	const struct perfring_sleeps_options options = {
		.size = sizeof(options),
		.on_sleep = on_sleep,
		.on_thread = on_thread,
		.on_window = on_window,
		.interval_ns = interval,
	};

	perfring_sleeps_free(found.join);
	perfring_system_free(found.system);
	found.sleeps.count = 0;
	found.threads.count = 0;
	found.windows.count = 0;
	ASSERT_OK(perfring_system_new(&found.system, NULL, &test_error));
	ASSERT_OK(perfring_sleeps_new(&found.join, found.system, &options, &test_error));
}

struct perfring_tracer *begin_trace(pid_t pid, struct perfring_tracer_options options,
				    uint64_t interval)
{
	struct perfring_tracer *tracer;

	options.size = sizeof(options);
	options.processes = &pid;
	options.process_count = 1;
	open_join(interval);
	await_subject();
	ASSERT_OK(perfring_tracer_new(&tracer, found.join, &options, &test_error));
	ck_assert_int_eq(write(go[1], "", 1), 1);
	return tracer;
}

void finish_trace(struct perfring_tracer *tracer)
{
	struct perfring_record record;
	int ret;

	do
		ret = perfring_tracer_next(tracer, &record, -1, &test_error);
	while (ret > 0 || ret == -EINTR);
	ASSERT_OK(ret);
	perfring_tracer_free(tracer);
	ASSERT_OK(perfring_sleeps_finish(found.join, &test_error));
}

pid_t trace(void (*body)(void), struct perfring_tracer_options options)
{
	const pid_t pid = start_subject(body);

	finish_trace(begin_trace(pid, options, 0));
	return pid;
}

bool has_function(const struct perfring_stack *stack, const char *function)
{
	for (uint32_t i = 0; stack && i < stack->depth; i++) {
		const struct perfring_symbol *symbol;

		ASSERT_QUIETLY(
			perfring_system_symbol(found.system, stack->frames[i], &symbol, NULL) == 0);
		/* A compiler may add a suffix, such as ".constprop.0". */
		if (strncmp(symbol->name, function, strlen(function)) == 0)
			return true;
	}
	return false;
}

const struct perfring_sleep *longest_in(const char *function)
{
	const struct perfring_sleep *longest = NULL;

	PFR_FOR_EACH(sleep, &found.sleeps)
		if (has_function(sleep->stack, function) &&
		    (!longest || sleep->duration > longest->duration))
			longest = sleep;
	ck_assert_msg(longest, "no sleep is in %s", function);
	return longest;
}

struct perfring_thread totals_of(pid_t tid)
{
	struct perfring_thread sum = { 0 };

	PFR_FOR_EACH(thread, &found.threads) {
		if (thread->tid != tid)
			continue;
		sum.tid = tid;
		sum.running += thread->running;
		sum.asleep += thread->asleep;
		sum.waiting += thread->waiting;
		sum.unknown += thread->unknown;
		sum.preemptions += thread->preemptions;
	}
	return sum;
}

void nap(uint64_t nanoseconds)
{
	const struct timespec length = { (time_t)(nanoseconds / PFR_SECOND),
					 (long)(nanoseconds % PFR_SECOND) };

	nanosleep(&length, NULL);
}

void forbid_perf_events(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { PFR_COUNT(code), code };

	ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void need_tracepoints(void)
{
#ifndef PFR_HAVE_TRACEEVENT
	test_skip("built without libtraceevent");
#endif
#ifndef PFR_HAVE_ELFUTILS
	test_skip("built without elfutils");
#endif
	test_need_root();
}
