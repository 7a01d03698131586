// SPDX-License-Identifier: MIT
/* The program that the stack tests look at, built in many ways. argv[1] says what it does. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline, used)) static
#else
#define FRAME __attribute__((noipa)) static
#endif
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static const char *scenario;
static volatile size_t sink, variable_size = 3000;

static int is(const char *name)
{
	return strcmp(scenario, name) == 0;
}

FRAME void use(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

/* Says that it is about to block, and does until a byte comes. */
FRAME void inner(void)
{
	char byte;

	if (write(1, "!", 1) == 1)
		sink = (size_t)read(0, &byte, 1);
}

FRAME void untouched(void)
{
	char buffer[200000];

	use(buffer);
	inner();
	STAY();
}

FRAME void recurse(int depth, int blocks)
{
	char padding[100];

	use(padding);
	if (depth > 0)
		recurse(depth - 1, blocks);
	else if (blocks)
		inner();
	STAY();
}

/* Its locals cover the dead frames of earlier calls, which still chain up to the root. */
FRAME void over_dead_frames(void)
{
	char locals[1000];

	use(locals);
	if (write(1, "!", 1) == 1)
		sink = (size_t)read(0, locals, 1);
}

FRAME void with_alloca(void)
{
	char *locals = alloca(variable_size);

	if (write(1, "!", 1) == 1)
		sink = (size_t)read(0, locals, 1);
	STAY();
}

/* It calls `read` itself, so that no function saves its frame pointer. */
FRAME void wait_above(size_t size, int blocks)
{
	char *locals = alloca(size);

	use(locals);
	if (blocks && write(1, "!", 1) == 1)
		sink = (size_t)read(0, locals, 1);
	STAY();
}

/* Leaves a frame of wait_above() behind, whose callers are all still on the stack. */
FRAME void earlier_caller(void)
{
	char padding[400];

	use(padding);
	wait_above(16, 0);
	STAY();
}

FRAME void later_caller(void)
{
	wait_above(variable_size, 1);
	STAY();
}

FRAME void take_turn(int is_later)
{
	if (is_later)
		later_caller();
	else
		earlier_caller();
	STAY();
}

/* The shortest way to its `read` makes no room on the stack. */
FRAME void with_rare_alloca(size_t size)
{
	char byte, *locals = &byte;

	if (__builtin_expect(size > 1, 0))
		locals = alloca(size);
	if (write(1, "!", 1) == 1)
		sink = (size_t)read(0, locals, 1);
	STAY();
}

/* Only a jump table leads to its `read`. */
FRAME void with_switch(size_t choice)
{
	char locals[100];

	switch (choice) {
	case 2997:
		use(locals + 1);
		break;
	case 2998:
		sink += 3;
		break;
	case 2999:
		sink *= 5;
		break;
	case 3000:
		if (write(1, "!", 1) == 1)
			sink = (size_t)read(0, locals, 1);
		break;
	case 3001:
		sink ^= 7;
		break;
	case 3002:
		sink /= 9;
		break;
	default:
		break;
	}
	STAY();
}

/* With -fstack-clash-protection, a loop makes its frame. */
FRAME void with_large_frame(void)
{
	char locals[100000];

	if (write(1, "!", 1) == 1)
		sink = (size_t)read(0, locals, 1);
	STAY();
}

FRAME void handler(int number)
{
	if (number == SIGUSR2)
		inner();
	sink++;
}

FRAME void with_vfork(void)
{
	const pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

	if (child == 0) {
		inner(); // NOLINT(clang-analyzer-unix.Vfork)
		_exit(0);
	}
	waitpid(child, NULL, 0);
	STAY();
}

FRAME void spin(void)
{
	/* Under emulation, starting the program can take longer than this. */
	const clock_t end = clock() + CLOCKS_PER_SEC / 8;
	struct timespec now;

	while (clock() < end)
		for (int i = 0; i < 1000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void count(void)
{
	while (clock() < CLOCKS_PER_SEC / 4)
		for (int i = 0; i < 1000000; i++)
			sink++;
}

/* Takes turns in two functions, so that a read that mixed two moments would show. */
FRAME void left(void)
{
	usleep(30);
	STAY();
}

FRAME void right(void)
{
	usleep(31);
	STAY();
}

FRAME void left_caller(void)
{
	left();
	STAY();
}

FRAME void right_caller(void)
{
	right();
	STAY();
}

/* Writes its registers and stack, for a test on another architecture to unwind. */
FRAME void dump(void)
{
#ifdef __aarch64__
	uint64_t registers[4]; /* x29, x30, sp, pc */

	__asm__ volatile("stp x29, x30, [%0]\nmov x9, sp\nadr x10, .\nstp x9, x10, [%0, 16]"
			 :
			 : "r"(registers)
			 : "x9", "x10", "memory");
	sink = (size_t)write(1, registers, sizeof(registers));
	sink = (size_t)write(1, (void *)registers[2], (uintptr_t)scenario - registers[2]);
#endif
}

FRAME void middle(void)
{
	if (is("untouched")) {
		untouched();
	} else if (is("deep") || is("too-deep")) {
		recurse(is("deep") ? 1000 : 5000, 1);
	} else if (is("dead-frames")) {
		recurse(20, 0);
		over_dead_frames();
	} else if (is("alloca")) {
		recurse(20, 0);
		with_alloca();
	} else if (is("stale")) {
		for (size_t turn = 0; turn < variable_size / 1500; turn++)
			take_turn((int)turn);
	} else if (is("rare-alloca")) {
		recurse(20, 0);
		with_rare_alloca(variable_size);
	} else if (is("switch")) {
		with_switch(variable_size);
	} else if (is("large")) {
		with_large_frame();
	} else if (is("signal")) {
		raise(SIGUSR2);
	} else if (is("vfork")) {
		with_vfork();
	} else if (is("spin")) {
		spin();
	} else if (is("count")) {
		count();
	} else if (is("dump")) {
		dump();
	} else {
		inner();
	}
	STAY();
}

FRAME void *outer(void *unused)
{
	middle();
	STAY();
	return unused;
}

FRAME int compare(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

FRAME void realigned(void)
{
	_Alignas(64) char aligned[64];

	use(alloca(variable_size));
	use(aligned);
	STAY();
}

/* The test sends a signal at its first instruction. */
FRAME void interrupted(void)
{
	sink++;
}

FRAME _Noreturn void finished(void)
{
	_exit(0);
}

FRAME _Noreturn void ends_in_a_call(void)
{
	finished();
}

/* The test steps through all of this, an instruction at a time. */
FRAME void tour(void)
{
	const char *words[] = { "pear", scenario, "fig" };
	struct timespec resolution;

	sink = strlen(scenario);
	qsort(words, 3, sizeof(*words), compare);
	clock_getres(CLOCK_MONOTONIC, &resolution);
	realigned();
	interrupted();
	recurse(2, 0);
	ends_in_a_call();
}

FRAME void run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void *address = library ? dlsym(library, "plugin_run") : NULL;
	void (*run)(void (*)(void));

	if (!address)
		exit(3);
	memcpy(&run, &address, sizeof(run));
	run(inner);
	dlclose(library);
}

int main(int argc, char **argv)
{
	static char other_stack[1 << 17];
	const stack_t alternate = { .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	struct sigaction action = { .sa_handler = handler };
	pthread_t thread;

	scenario = argv[argc > 1];
	sigaction(SIGUSR1, &action, NULL);
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&alternate, NULL);
	sigaction(SIGUSR2, &action, NULL);
	if (is("tour")) {
		kill(getpid(), SIGSTOP);
		tour();
	} else if (is("thread")) {
		pthread_create(&thread, NULL, outer, NULL);
		pthread_join(thread, NULL);
	} else if (is("orphan")) {
		pthread_create(&thread, NULL, outer, NULL);
		pthread_exit(NULL);
	} else if (is("plugins")) {
		for (int i = 2; i < argc; i++)
			run_plugin(argv[i]);
	} else if (is("turns")) {
		for (sink = (size_t)write(1, "!", 1);; right_caller())
			left_caller();
	} else {
		outer(NULL);
	}
	STAY();
	return 0;
}
