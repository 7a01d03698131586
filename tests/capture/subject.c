// SPDX-License-Identifier: MIT
/* usage: subject MODE COUNT. What the capture's tests trace. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "subject.h"

#define SURVIVORS 300
#define STORM_SURVIVORS 24

static long count;
static atomic_uint next_slot;
static atomic_bool finishing;
static atomic_bool is_forking;
static pthread_barrier_t finish;

static void hop(long turn)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET((size_t)turn % 2, &only);
	sched_setaffinity(0, sizeof(only), &only);
}

static void *fault(void *hopping)
{
	char *page = (char *)(SUBJECT_BASE + (uintptr_t)next_slot++ * SUBJECT_STRIDE);

	for (long i = 0; i < count; i++) {
		if (hopping)
			hop(i);
		/* The offset tells which fault of the thread's this is. */
		*(volatile char *)(page + i % 4096) = 1;
		madvise(page, 1, MADV_DONTNEED);
	}
	return NULL;
}

static pthread_t start(void *(*run)(void *))
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	if (pthread_create(&thread, &small, run, NULL) != 0)
		exit(1);
	return thread;
}

/* A thread, a child and the main thread each make COUNT faults. */
static void family(void)
{
	pthread_join(start(fault), NULL);
	if (fork() == 0)
		exit(fault(NULL) != NULL);
	wait(NULL);
	next_slot++;
	fault(NULL);
}

static void *nothing(void *unused)
{
	return unused;
}

static void *survive(void *unused)
{
	pthread_barrier_wait(&finish);
	return fault(unused);
}

/* Starts short threads until it is told to finish, and among them some that last. */
static void *churn(void *unused)
{
	pthread_t survivors[SURVIVORS / 2];

	for (size_t i = 0; i < SURVIVORS / 2; i++) {
		survivors[i] = start(survive);
		for (int brief = 0; brief < 4; brief++)
			pthread_join(start(nothing), NULL);
	}
	while (!finishing)
		pthread_join(start(nothing), NULL);
	for (size_t i = 0; i < SURVIVORS / 2; i++)
		pthread_join(survivors[i], NULL);
	return unused;
}

/* Says that it is ready, and waits for the end of its input. */
static void await_attach(void)
{
	char byte = 0;

	if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0)
		exit(1);
}

/* Once it is told to, each thread that is left makes COUNT faults. */
static void be_attached(bool churning)
{
	pthread_barrier_init(&finish, NULL, 1 + (churning ? SURVIVORS : 2));

	const pthread_t first = start(churning ? churn : survive);
	const pthread_t second = start(churning ? churn : survive);

	await_attach();
	finishing = true;
	pthread_barrier_wait(&finish);
	pthread_join(first, NULL);
	pthread_join(second, NULL);
	if (!churning)
		family();
}

static void *wait_then_fault(void *unused)
{
	char byte;

	if (read(STDIN_FILENO, &byte, 1) != 0)
		_exit(255);
	/* A fork protects the page again, and one write would then fault twice. */
	while (is_forking)
		usleep(100);
	*(volatile int *)SUBJECT_MARK = 1;
	return fault(unused);
}

/* A child that lasts takes a slot before it is born. */
static void start_lasting_child(void)
{
	const unsigned int slot = next_slot++;

	if (fork() != 0)
		return;
	next_slot = slot;
	is_forking = false;
	wait_then_fault(NULL);
	_exit(0);
}

static void *storm_threads(void *unused)
{
	pthread_t lasting[STORM_SURVIVORS];
	size_t made = 0;

	for (unsigned int turn = 0; !finishing; turn++) {
		if (turn % 4 == 0 && made < STORM_SURVIVORS)
			lasting[made++] = start(wait_then_fault);
		else
			pthread_join(start(nothing), NULL);
	}
	while (made > 0)
		pthread_join(lasting[--made], NULL);
	return unused;
}

static void *storm_children(void *unused)
{
	for (unsigned int turn = 0; !finishing; turn++) {
		if (turn % 3 == 0 && turn < 3 * STORM_SURVIVORS) {
			start_lasting_child();
			continue;
		}

		const pid_t child = fork();

		if (child == 0)
			_exit(0);
		waitpid(child, NULL, 0);
	}
	is_forking = false;
	while (wait(NULL) > 0)
		continue;
	return unused;
}

/* Forks and starts threads without pause. Returns how many lasted, and so made COUNT faults. */
static int storm(void)
{
	is_forking = true;

	const pthread_t first = start(storm_threads), second = start(storm_children);

	await_attach();
	finishing = true;
	pthread_join(first, NULL);
	pthread_join(second, NULL);
	return (int)next_slot;
}

/* A child, a second child and its child are there before the attach. */
static void tree(void)
{
	start_lasting_child();
	if (fork() == 0) {
		start_lasting_child();
		await_attach();
		fault(NULL);
		wait(NULL);
		_exit(0);
	}
	while (wait(NULL) > 0)
		continue;
}

static void *outlive_first_thread(void *first)
{
	pthread_join(*(pthread_t *)first, NULL);
	/* The join returns a moment before the thread is gone. */
	usleep(50000);
	await_attach();
	exit(fault(NULL) != NULL);
}

static void lose_first_thread(void)
{
	static pthread_t first, second;

	first = pthread_self();
	pthread_create(&second, NULL, outlive_first_thread, &first);
	syscall(SYS_exit, 0);
}

int main(int argc, char **argv)
{
	if (argc != 3 || mmap((void *)SUBJECT_BASE, (size_t)SUBJECT_SLOTS * SUBJECT_STRIDE,
			      PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE, -1,
			      0) == MAP_FAILED)
		return 1;
	madvise((void *)SUBJECT_BASE, (size_t)SUBJECT_SLOTS * SUBJECT_STRIDE, MADV_NOHUGEPAGE);
	count = strtol(argv[2], NULL, 10);
	if (strcmp(argv[1], "storm") == 0)
		return storm();
	if (strcmp(argv[1], "family") == 0)
		family();
	else if (strcmp(argv[1], "tree") == 0)
		tree();
	else if (strcmp(argv[1], "headless") == 0)
		lose_first_thread();
	else if (strcmp(argv[1], "idle") == 0 || strcmp(argv[1], "churn") == 0)
		be_attached(argv[1][0] == 'c');
	else
		fault(strcmp(argv[1], "hop") == 0 ? argv : NULL);
	return 0;
}
