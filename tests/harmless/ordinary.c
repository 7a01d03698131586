// SPDX-License-Identifier: MIT
/*
 * usage: ordinary now|wait PLUGIN
 * Does what programs do, and checks each result. With "wait" it first says that it is ready, and
 * waits for the end of its input.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ordinary.h"

#define CHILD_STATUS 5

static char **arguments;
static volatile sig_atomic_t signals;

void mark(void);

__attribute__((noinline)) void mark(void)
{
	*(volatile int *)ORDINARY_ADDRESS = 1;
	syscall(SYS_getpriority, 0, 0);
	__asm__ volatile("");
}

static bool ends_well(pid_t child)
{
	int status;

	return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
	       WEXITSTATUS(status) == CHILD_STATUS;
}

static void *mark_in_thread(void *result)
{
	mark();
	return result;
}

static bool starts_a_thread(void)
{
	pthread_t thread;
	void *result = NULL;

	return pthread_create(&thread, NULL, mark_in_thread, arguments) == 0 &&
	       pthread_join(thread, &result) == 0 && result == arguments;
}

static bool forks(void)
{
	const pid_t child = fork();

	if (child == 0) {
		mark();
		_exit(starts_a_thread() ? CHILD_STATUS : 0);
	}
	return ends_well(child);
}

static bool spawns_a_program(void)
{
	char *argv[] = { arguments[0], "leaf", "", NULL };
	pid_t child;

	return posix_spawn(&child, argv[0], NULL, NULL, argv, environ) == 0 && ends_well(child);
}

static bool loads_a_library(void)
{
	void *library = dlopen(arguments[2], RTLD_NOW);
	void *symbol = library ? dlsym(library, "plugin_answer") : NULL;
	int (*answer)(void);

	if (!symbol)
		return false;
	memcpy(&answer, &symbol, sizeof(answer));
	mark();
	return answer() == 42 && dlclose(library) == 0;
}

static void on_signal(int number)
{
	(void)number;
	mark();
	signals++;
}

static bool handles_a_signal(void)
{
	return sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL) == 0 &&
	       raise(SIGUSR1) == 0 && signals == 1;
}

static bool sleeps_undisturbed(void)
{
	sigset_t all, pending;

	sigfillset(&all);
	if (nanosleep(&(struct timespec){ 0, 2000000 }, NULL) != 0)
		return false;
	sigprocmask(SIG_BLOCK, &all, NULL);
	mark();
	return sigpending(&pending) == 0 && sigisemptyset(&pending);
}

int main(int argc, char **argv)
{
	static bool (*const steps[])(void) = { starts_a_thread,	 forks,
					       spawns_a_program, loads_a_library,
					       handles_a_signal, sleeps_undisturbed };
	char byte = 0;

	arguments = argv;
	if (argc != 3 || mmap((void *)ORDINARY_ADDRESS, 4, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1,
			      0) == MAP_FAILED)
		return 100;
	if (strcmp(argv[1], "leaf") == 0) {
		mark();
		return CHILD_STATUS;
	}
	if (strcmp(argv[1], "wait") == 0 &&
	    (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0))
		return 101;
	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++)
		if (!steps[i]())
			return 10 + (int)i;
	return ORDINARY_SUCCESS;
}
