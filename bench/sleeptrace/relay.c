// SPDX-License-Identifier: MIT
/*
 * usage: relay THREADS shallow|deep
 * Threads in a circle pass a turn through eventfds. For each number on its input, the program makes
 * about that many switches, and prints "NANOSECONDS SWITCHES" by its clock and the kernel's count.
 */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MOST_THREADS 4096
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static int turns[MOST_THREADS];
static size_t thread_count;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t count_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
}

static void take_turn(size_t place)
{
	uint64_t turn;

	MUST(read(turns[place], &turn, sizeof(turn)) > 0);
}

static void pass_turn(size_t place)
{
	const uint64_t turn = 1;

	MUST(write(turns[(place + 1) % thread_count], &turn, sizeof(turn)) > 0);
}

static void lead(void)
{
	for (size_t wanted; scanf("%zu", &wanted) == 1;) {
		const uint64_t switches = count_switches(), start = now();

		for (size_t done = 0; done < wanted; done += thread_count) {
			pass_turn(0);
			take_turn(0);
		}

		const uint64_t elapsed = now() - start;

		printf("%" PRIu64 " %" PRIu64 "\n", elapsed, count_switches() - switches);
		fflush(stdout);
	}
}

static void follow(size_t place)
{
	for (;;) {
		take_turn(place);
		pass_turn(place);
	}
}

static void *run_shallow(void *place)
{
	if (place)
		follow((uintptr_t)place);
	else
		lead();
	return NULL;
}

/* Each frame is another function's, since a recursion would need only one unwinding rule. */
#define FRAME(name, callee)                                                                        \
	static void *name(void *place)                                                             \
	{                                                                                          \
		return callee(place);                                                              \
	}
#define THREE_FRAMES(name, callee)                                                                 \
	FRAME(name##_3, callee) FRAME(name##_2, name##_3) FRAME(name, name##_2)
#define ELEVEN_FRAMES(name, callee)                                                                \
	THREE_FRAMES(name##_e, callee)                                                             \
	THREE_FRAMES(name##_d, name##_e)                                                           \
	THREE_FRAMES(name##_c, name##_d)                                                           \
	FRAME(name##_b, name##_c)                                                                  \
	FRAME(name, name##_b)

/* With the six of a shallow stack, three of which are libc's, these make 40 frames. */
ELEVEN_FRAMES(inner, run_shallow)
ELEVEN_FRAMES(middle, inner)
ELEVEN_FRAMES(outer, middle)
FRAME(run_deep, outer)

int main(int argc, char **argv)
{
	struct rlimit limit;
	pthread_t thread;

	MUST(argc == 3);
	thread_count = strtoul(argv[1], NULL, 10);
	MUST(thread_count >= 2 && thread_count <= MOST_THREADS);
	MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	/* Under SCHED_BATCH a waker is not preempted, so that every switch is a sleep. */
	MUST(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }) == 0);
	for (size_t place = 0; place < thread_count; place++) {
		turns[place] = eventfd(0, EFD_CLOEXEC);
		MUST(turns[place] >= 0);
	}

	void *(*const run)(void *) = strcmp(argv[2], "deep") == 0 ? run_deep : run_shallow;

	/* The leader is made last, and the process ends with it. */
	for (size_t place = thread_count - 1; place > 0; place--)
		MUST(pthread_create(&thread, NULL, run, (void *)place) == 0);
	MUST(pthread_create(&thread, NULL, run, NULL) == 0);
	return pthread_join(thread, NULL);
}
