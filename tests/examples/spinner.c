// SPDX-License-Identifier: MIT
/* Burns the given milliseconds of CPU time in main, spin_outer, spin_inner. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void spin_inner(void)
{
	for (volatile int i = 0; i < 200000; i++)
		continue;
}

static void spin_outer(long milliseconds)
{
	while (clock() / (CLOCKS_PER_SEC / 1000) < milliseconds)
		spin_inner();
}

int main(int argc, char **argv)
{
	spin_outer(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	puts("spun");
	return 0;
}
