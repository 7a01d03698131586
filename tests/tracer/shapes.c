// SPDX-License-Identifier: MIT
/*
 * Blocks under stacks of many shapes, several times each. Its arguments are two plugins, and then
 * the program to exec, if any, which gets the same plugins.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shapes.h"

#ifdef __clang__
#define FRAME __attribute__((noinline, used)) static
#else
#define FRAME __attribute__((noipa)) static
#endif
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static struct shape_notice notice;
static char **plugins;
static volatile size_t variable_size = 3000;

FRAME void use(void *memory)
{
	__asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME void block(void)
{
	char byte;

	notice.tid = gettid();
	if (write(1, &notice, sizeof(notice)) < 0 || read(0, &byte, 1) != 1)
		_exit(1);
}

FRAME void repeat(void (*body)(void))
{
	for (notice.round = 0; notice.round < SHAPE_ROUNDS; notice.round++) {
		body();
		STAY();
	}
}

FRAME void block_often(void)
{
	repeat(block);
	STAY();
}

FRAME void with_alloca(void)
{
	use(alloca(variable_size));
	block();
	STAY();
}

/* The frame is larger than any dump, and most of its pages have never been touched. */
FRAME void untouched(void)
{
	char buffer[200000];

	use(buffer);
	block();
	STAY();
}

FRAME void large(void)
{
	char buffer[100000];

	memset(buffer, 1, sizeof(buffer));
	use(buffer);
	block();
	STAY();
}

FRAME void recurse(int depth)
{
	char padding[100];

	use(padding);
	if (depth > 0)
		recurse(depth - 1);
	else
		block();
	STAY();
}

FRAME void deep(void)
{
	recurse(500);
	STAY();
}

FRAME void deeper(void)
{
	recurse(1100);
	STAY();
}

FRAME void handler(int number)
{
	(void)number;
	block();
	STAY();
}

FRAME void in_handler(void)
{
	raise(SIGUSR1);
	STAY();
}

FRAME void on_other_stack(void)
{
	raise(SIGUSR2);
	STAY();
}

FRAME void *thread_main(void *unused)
{
	block_often();
	STAY();
	return unused;
}

FRAME void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

FRAME void in_child(void)
{
	if (fork() == 0) {
		block_often();
		_exit(0);
	}
	wait(NULL);
}

FRAME void call_through(void *code)
{
	void (*run)(void (*)(void));

	memcpy(&run, &code, sizeof(run));
	run(block_often);
	STAY();
}

/* The plugins have one size and other frames, and each is loaded where the last one was. */
FRAME void in_plugin(const char *path)
{
	static void *first_address;
	void *library = dlopen(path, RTLD_NOW);
	void *address = library ? dlsym(library, "plugin_run") : NULL;

	if (!first_address)
		first_address = address;
	if (!address || address != first_address)
		_exit(3);
	call_through(address);
	dlclose(library);
}

FRAME void in_first_plugin(void)
{
	in_plugin(plugins[0]);
}

FRAME void in_second_plugin(void)
{
	in_plugin(plugins[1]);
}

/* The code makes a frame record, and calls its argument. */
FRAME void in_jit_code(void)
{
#ifdef __aarch64__
	static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#else
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		_exit(4);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	call_through(page);
	STAY();
}

static const struct {
	const char *name;
	void (*body)(void);
	bool repeats_itself;
	bool is_plain;
} shapes[] = {
	{ "plain", block, false, true },
	{ "alloca", with_alloca, false, true },
	{ "untouched", untouched, false, true },
	{ "large", large, false, true },
	{ "deep", deep, false, true },
	{ "deeper", deeper, false, false },
	{ "signal", in_handler, false, false },
	{ "other stack", on_other_stack, false, false },
	{ "child", in_child, true, true },
	{ "thread", in_thread, true, true },
	{ "first plugin", in_first_plugin, true, true },
	{ "second plugin", in_second_plugin, true, false },
	{ "first again", in_first_plugin, true, false },
	{ "jit", in_jit_code, true, false },
};

int main(int argc, char **argv)
{
	static char other_stack[1 << 17];
	const stack_t alternate = { .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	struct sigaction action = { .sa_handler = handler };

	plugins = argv + 1;
	sigaction(SIGUSR1, &action, NULL);
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&alternate, NULL);
	sigaction(SIGUSR2, &action, NULL);
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		snprintf(notice.name, sizeof(notice.name), "%s", shapes[i].name);
		notice.is_plain = shapes[i].is_plain;
		if (shapes[i].repeats_itself)
			shapes[i].body();
		else
			repeat(shapes[i].body);
	}
	if (argc > 3)
		return execl(argv[3], argv[3], argv[1], argv[2], (char *)NULL);
	return 0;
}
