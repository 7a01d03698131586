// SPDX-License-Identifier: MIT
/* The functions in which a command, with its threads and children, spends its CPU time. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <perfring/perfring.h>

#include "tally.h"
#include "text.h"

static struct perfring_error error;
static struct tally self, total; /* samples by symbol: in it, and in it or under it */
static double samples, cut;

static int add(struct tally *tally, const struct perfring_symbol *symbol)
{
	struct tally_entry *entry = tally_get(tally, &symbol, sizeof(symbol));

	if (entry)
		entry->sum++;
	return entry ? 0 : out_of_memory(&error);
}

static int add_sample(struct perfring_system *system, const struct perfring_record *record)
{
	static const struct perfring_symbol *seen[8192];
	const struct perfring_symbol *symbol;
	const struct perfring_stack *stack;
	size_t count = 0, at;

	if (perfring_system_stack(system, record, &stack, &error) < 0)
		return -1;
	samples++;
	cut += stack->cut;
	for (size_t i = 0; i < stack->depth && count < sizeof(seen) / sizeof(*seen); i++) {
		if (perfring_system_symbol(system, stack->frames[i], &symbol, &error) < 0)
			return -1;
		/* A recursive function counts once. */
		for (at = 0; at < count && seen[at] != symbol;)
			at++;
		if ((at == count && add(&total, seen[count++] = symbol) < 0) ||
		    (i == 0 && add(&self, symbol) < 0))
			return -1;
	}
	return 0;
}

static int by_sum(const void *left, const void *right)
{
	const struct tally_entry *const *a = left, *const *b = right;

	return ((*a)->sum < (*b)->sum) - ((*a)->sum > (*b)->sum);
}

static void report(uint64_t lost)
{
	printf("%.0f samples, %.0f with a cut stack, %ju records lost\n   self   total  function\n",
	       samples, cut, (uintmax_t)lost);
	if (self.count > 0)
		qsort(self.entries, self.count, sizeof(*self.entries), by_sum);
	for (size_t i = 0; i < self.count && i < 20; i++) {
		const struct perfring_symbol *symbol;

		memcpy(&symbol, self.entries[i]->key, sizeof(symbol));
		printf("%6.1f%% %6.1f%%  ", 100 * (double)self.entries[i]->sum / samples,
		       100 * (double)tally_get(&total, &symbol, sizeof(symbol))->sum / samples);
		text_write(stdout, symbol->name, TEXT_TERMINAL);
		putchar('\n');
	}
}

static int profile(struct perfring_capture *capture, struct perfring_system *system, char **command)
{
	struct perfring_stream *stream = perfring_capture_stream(capture);
	struct perfring_record record;
	struct perfring_attr attr;
	int ret = perfring_attr_parse(&attr, "cpu-clock:u", &error);

	perfring_attr_set_frequency(&attr, 999);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);
	if (ret < 0 || perfring_capture_add(capture, &attr, NULL, &error) < 0 ||
	    perfring_capture_spawn(capture, command, &error) < 0)
		return -1;
	signal(SIGINT, SIG_IGN); /* Ctrl-C ends the command, and the report follows. */
	while ((ret = perfring_stream_next(stream, &record, -1, &error)) != 0)
		if (ret < 0 ? ret != -EINTR
			    : perfring_system_update(system, &record, &error) < 0 ||
				      (record.type == PERF_RECORD_SAMPLE &&
				       add_sample(system, &record) < 0))
			return -1;
	report(perfring_stream_stats(stream)->lost);
	return perfring_capture_wait(capture, &error);
}

int main(int argc, char **argv)
{
	char **command = argv + 1 + (argc > 1 && strcmp(argv[1], "--") == 0);
	struct perfring_capture *capture = NULL;
	struct perfring_system *system = NULL;
	int status = -1;

	if (!*command || (command == argv + 1 && **command == '-')) {
		fputs("usage: profile [--] COMMAND...\n", stderr);
		return 2;
	}
	if (perfring_capture_new(&capture, NULL, &error) == 0 &&
	    perfring_system_new(&system, NULL, &error) == 0)
		status = profile(capture, system, command);
	if (status < 0)
		fprintf(stderr, "profile: %s\n", error.message);
	tally_free(&self);
	tally_free(&total);
	perfring_system_free(system);
	perfring_capture_free(capture);
	return status < 0 ? 1 : status;
}
