// SPDX-License-Identifier: MIT
/* The functions in which a command, with its threads and children, spends its CPU time. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <perfring/perfring.h>

#define SHOWN_FUNCTIONS 20

/* A function's samples: in it, and in it or in what it calls. */
enum {
	SELF,
	TOTAL
};

static const struct perfring_profile_options by_function = {
	.size = sizeof(by_function),
	.labels = (const char *const[]){ "function", NULL },
	.values = (const struct perfring_measure[]){ { "self", "count" },
						     { "total", "count" },
						     { NULL } },
};

static struct perfring_error error;
static struct perfring_command *command;
static struct perfring_capture *capture;
static struct perfring_system *traced;
static struct perfring_profile *stacks, *functions;
static volatile sig_atomic_t command_pid;

static void pass_on(int number)
{
	const int saved_errno = errno;

	kill(command_pid, number);
	errno = saved_errno;
}

static int sample_command(void)
{
	struct perfring_record record;
	struct perfring_attr attr;
	int ret;

	if (perfring_attr_parse(&attr, "cpu-clock:u", &error) < 0)
		return -1;
	perfring_attr_set_frequency(&attr, 999);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);
	if (perfring_capture_add(capture, &attr, NULL, &error) < 0 ||
	    perfring_capture_run(capture, command, &error) < 0)
		return -1;
	while ((ret = perfring_stream_next(perfring_capture_stream(capture), &record, -1,
					   &error))) {
		if (ret == -EINTR)
			continue;
		if (ret < 0 || perfring_profile_update(stacks, &record, &error) < 0)
			return -1;
	}
	return 0;
}

/* Signals end the command, even before it has started, and the report follows. */
static int sample_with_signals(void)
{
	command_pid = perfring_command_pid(command);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = pass_on }, NULL);
	signal(SIGINT, SIG_IGN); /* Ctrl-C reaches the command by itself. */

	const int ret = sample_command();

	signal(SIGTERM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	return ret;
}

/* Returns NULL on failure. */
static const char *name_of(perfring_frame frame)
{
	const struct perfring_symbol *symbol;

	return perfring_system_symbol(traced, frame, &symbol, &error) < 0 ? NULL : symbol->name;
}

/* The frames before `index` have been named. */
static bool is_recursion(const struct perfring_stack *stack, size_t index, const char *name)
{
	while (index-- > 0)
		if (strcmp(name_of(stack->frames[index]), name) == 0)
			return true;
	return false;
}

static int add_functions(const struct perfring_stack *stack, uint64_t samples)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const uint64_t values[] = { [SELF] = i == 0 ? samples : 0, [TOTAL] = samples };
		const char *name = name_of(stack->frames[i]);

		if (!name)
			return -1;
		if (!is_recursion(stack, i, name) &&
		    perfring_profile_add(functions, NULL, &name, values, &error) < 0)
			return -1;
	}
	return 0;
}

/* `top` is in order, with NULL in its free places. */
static void keep_if_busy(const struct perfring_entry **top, const struct perfring_entry *function)
{
	for (size_t i = 0; i < SHOWN_FUNCTIONS && function; i++) {
		const struct perfring_entry *holder = top[i];

		if (function->values[SELF] > (holder ? holder->values[SELF] : 0)) {
			top[i] = function;
			function = holder;
		}
	}
}

static int report(void)
{
	const struct perfring_profile_totals *stats = perfring_profile_stats(stacks);
	const struct perfring_entry *entry, *top[SHOWN_FUNCTIONS] = { NULL };

	for (size_t i = 0; (entry = perfring_profile_entry(stacks, i)); i++)
		if (add_functions(entry->stack, entry->values[0]) < 0)
			return -1;
	for (size_t i = 0; (entry = perfring_profile_entry(functions, i)); i++)
		keep_if_busy(top, entry);
	printf("%" PRIu64 " samples, %" PRIu64 " with a cut stack, %" PRIu64 " records lost\n",
	       stats->samples, stats->cut, stats->lost);
	puts("   self   total  function");
	for (size_t i = 0; i < SHOWN_FUNCTIONS && top[i]; i++) {
		printf("%6.1f%% %6.1f%%  ",
		       100 * (double)top[i]->values[SELF] / (double)stats->samples,
		       100 * (double)top[i]->values[TOTAL] / (double)stats->samples);
		perfring_text_write(stdout, top[i]->labels[0]);
		putchar('\n');
	}
	return 0;
}

/* Returns the command's exit status, or -1. */
static int profile(char **argv)
{
	if (perfring_system_new(&traced, NULL, &error) < 0 ||
	    perfring_profile_new(&stacks, traced, NULL, &error) < 0 ||
	    perfring_profile_new(&functions, NULL, &by_function, &error) < 0 ||
	    perfring_capture_new(&capture, NULL, &error) < 0 ||
	    perfring_command_new(&command, argv, &error) < 0)
		return -1;
	if (sample_with_signals() < 0 || report() < 0)
		return -1;
	return perfring_command_wait(command, &error);
}

int main(int argc, char **argv)
{
	const bool has_dashes = argc > 1 && strcmp(argv[1], "--") == 0;
	char **words = argv + (has_dashes ? 2 : 1);

	if (!words[0] || (!has_dashes && words[0][0] == '-')) {
		fputs("usage: profile [--] COMMAND...\n", stderr);
		return 2;
	}

	const int status = profile(words);

	if (status < 0) {
		fputs("profile: ", stderr);
		perfring_text_write(stderr, error.message);
		fputc('\n', stderr);
	}
	perfring_capture_free(capture);
	perfring_command_free(command);
	perfring_profile_free(functions);
	perfring_profile_free(stacks);
	perfring_system_free(traced);
	return status < 0 ? 1 : status;
}
