// SPDX-License-Identifier: MIT
/* Who writes this variable? A breakpoint catches each write, with its thread and function. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <perfring/perfring.h>

static struct perfring_error error;
static volatile int balance;

static int check(int result)
{
	if (result < 0) {
		fprintf(stderr, "watch: %s\n", error.message);
		exit(1);
	}
	return result;
}

static __attribute__((noinline)) void deposit(int amount)
{
	balance += amount;
}

static void *embezzle(void *unused)
{
	pthread_setname_np(pthread_self(), "clerk");
	balance = 0;
	return unused;
}

static void run_the_bank(void)
{
	pthread_t clerk;

	deposit(100);
	if (pthread_create(&clerk, NULL, embezzle, NULL) == 0)
		pthread_join(clerk, NULL);
	deposit(20);
}

static void print_write(struct perfring_system *system, const struct perfring_record *record)
{
	const char *thread = perfring_system_thread_name(system, record->tid);
	const struct perfring_stack *stack;
	const struct perfring_symbol *symbol;

	check(perfring_system_stack(system, record, &stack, &error));
	fputs("thread ", stdout);
	perfring_text_write(stdout, thread ? thread : "?");
	fputs(" wrote to balance", stdout);
	for (uint32_t i = 0; i < stack->depth && i < 2; i++) {
		check(perfring_system_symbol(system, stack->frames[i], &symbol, &error));
		fputs(i ? ", called from " : " in ", stdout);
		perfring_text_write(stdout, symbol->name);
	}
	putchar('\n');
}

int main(void)
{
	struct perfring_attr attr;
	struct perfring_capture *capture;
	struct perfring_system *system;
	struct perfring_record record;

	perfring_attr_init_breakpoint(&attr, (uintptr_t)&balance, sizeof(balance), HW_BREAKPOINT_W);
	attr.exclude_kernel = 1;
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);

	check(perfring_system_new(&system, NULL, &error));
	check(perfring_capture_new(&capture, NULL, &error));
	check(perfring_capture_add(capture, &attr, NULL, &error));
	check(perfring_capture_attach_process(capture, 0, &error));

	struct perfring_stream *stream = perfring_capture_stream(capture);

	run_the_bank();
	perfring_stream_stop(stream);
	while (check(perfring_stream_next(stream, &record, -1, &error)) > 0) {
		check(perfring_system_update(system, &record, &error));
		if (record.type == PERF_RECORD_SAMPLE)
			print_write(system, &record);
	}
	perfring_capture_free(capture);
	perfring_system_free(system);
	return 0;
}
