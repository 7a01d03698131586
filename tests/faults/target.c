// SPDX-License-Identifier: MIT
/* Takes a known number of page faults: once, or with an argument, for each byte that it echoes. */
#include <sys/mman.h>
#include <unistd.h>

#include "target.h"

void touch_pages(volatile char *pages, size_t page_size);

__attribute__((noinline)) void touch_pages(volatile char *pages, size_t page_size)
{
	for (size_t i = 0; i < TARGET_PAGES; i++)
		pages[i * page_size] = 1;
}

int main(int argc, char **argv)
{
	const size_t page_size = (size_t)getpagesize(), size = TARGET_PAGES * page_size;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char byte;

	(void)argv;
	touch_pages(pages, page_size);
	while (argc > 1 && read(STDIN_FILENO, &byte, 1) == 1) {
		madvise(pages, size, MADV_DONTNEED);
		touch_pages(pages, page_size);
		if (write(STDOUT_FILENO, &byte, 1) != 1)
			return 1;
	}
	return 0;
}
