// SPDX-License-Identifier: MIT
/* Built twice, with different names and frame sizes at the same offsets. */
void plugin_run(void (*block)(void));

static __attribute__((noinline, used)) void NAME(void (*block)(void))
{
	char locals[LOCALS];

	block();
	__asm__ volatile("" : : "r"(locals) : "memory");
}

void plugin_run(void (*block)(void))
{
	NAME(block);
	__asm__ volatile("");
}
