// SPDX-License-Identifier: MIT
/* A program that measures parts of its own code: `count-region [EVENT[,EVENT...]]`. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <perfring/event.h>

#define PAGES 1000
#define PAGE_SIZE_MAX 65536

static struct perfring_error error;
static volatile char *memory;

static int check(int result)
{
	if (result < 0) {
		fprintf(stderr, "count-region: %s\n", error.message);
		exit(1);
	}
	return result;
}

static void touch_pages(void)
{
	for (size_t page = 0; page < PAGES; page++)
		memory[page * PAGE_SIZE_MAX] = 1;
}

int main(int argc, char **argv)
{
	/* With hardware events, user_read spares each read its system call. */
	const struct perfring_counters_options options = { .size = sizeof(options),
							   .user_read = true };
	const char *events = argc > 1 ? argv[1] : "{task-clock,page-faults}:u";
	struct perfring_counters *counters;
	struct perfring_attr *attrs;
	const size_t count = (size_t)check(perfring_attr_parse_list(&attrs, events, &error));
	struct perfring_count *counts = calloc(count, sizeof(*counts));

	memory = mmap(NULL, PAGES * PAGE_SIZE_MAX, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!counts || memory == MAP_FAILED) {
		perror("count-region");
		exit(1);
	}
	madvise((void *)memory, PAGES * PAGE_SIZE_MAX, MADV_NOHUGEPAGE);

	check(perfring_counters_new(&counters, attrs, count, &options, &error));
	check(perfring_counters_enable(counters, &error));
	for (int pass = 0; pass < 2; pass++) {
		check(perfring_counters_reset(counters, &error));
		touch_pages();
		check(perfring_counters_read(counters, counts, &error));

		printf("writing to %d pages %s:\n", PAGES, pass ? "again" : "for the first time");
		for (size_t i = 0; i < count; i++) {
			if (counts[i].counted)
				printf("%14.0f  %s\n", counts[i].scaled, attrs[i].name);
			else
				printf("%14s  %s\n", "not counted", attrs[i].name);
		}
	}
	perfring_counters_free(counters);
	free(counts);
	free(attrs);
	return 0;
}
