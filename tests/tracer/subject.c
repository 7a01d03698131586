// SPDX-License-Identifier: MIT
#include "tracer/subject.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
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

	struct perfring_sleep copy = *sleep;

	if (sleep->waker.name)
		copy.waker.name = strdup(sleep->waker.name);
	return PFR_VECTOR_PUSH(&found.sleeps, copy) ? 0 : -ENOMEM;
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
	PFR_FOR_EACH(sleep, &found.sleeps)
		free((void *)(uintptr_t)sleep->waker.name);
	found.sleeps.count = 0;
	found.threads.count = 0;
	found.windows.count = 0;
	ASSERT_OK(perfring_system_new(&found.system, NULL, &test_error));
	ASSERT_OK(perfring_sleeps_new(&found.join, found.system, &options, &test_error));
}

struct perfring_tracer *begin_trace_of(struct perfring_tracer_options options, uint64_t interval)
{
	struct perfring_tracer *tracer;

	options.size = sizeof(options);
	open_join(interval);
	await_subject();
	ASSERT_OK(perfring_tracer_new(&tracer, found.join, &options, &test_error));
	ck_assert_int_eq(write(go[1], "", 1), 1);
	return tracer;
}

struct perfring_tracer *begin_trace(pid_t pid, struct perfring_tracer_options options,
				    uint64_t interval)
{
	options.processes = &pid;
	options.process_count = 1;
	return begin_trace_of(options, interval);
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
		sum.sleeps += thread->sleeps;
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

static int there[2], back[2];

static void *echo(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	return unused;
}

void start_echo(void)
{
	pthread_t thread;

	if (pipe(there) < 0 || pipe(back) < 0)
		_exit(1);
	pthread_create(&thread, NULL, echo, NULL);
}

void ping(void)
{
	char byte = 0;

	if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
		_exit(1);
}

void connect_over_loopback(int ends[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	socklen_t size = sizeof(address);

	ck_assert_int_eq(unshare(CLONE_NEWNET), 0);

	const int listener = socket(AF_INET, SOCK_STREAM, 0);

	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	ck_assert_int_eq(ioctl(listener, SIOCSIFFLAGS, &loopback), 0);
	ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
	ck_assert_int_eq(listen(listener, 1), 0);
	ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&address, &size), 0);
	ck_assert_int_eq(connect(ends[0], (struct sockaddr *)&address, size), 0);
	ends[1] = accept(listener, NULL, NULL);
}

void set_online(int cpu, bool is_online)
{
	ck_assert_int_eq(
		test_shell(NULL, "echo %d >/sys/devices/system/cpu/cpu%d/online", is_online, cpu),
		0);
}

size_t may_be_missed(size_t count)
{
	return test_in_guest() ? 0 : 2 + count / 50;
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
