// SPDX-License-Identifier: MIT
/* What the ordinary program loads. */
__attribute__((visibility("default"))) int plugin_answer(void);

int plugin_answer(void)
{
	return 42;
}
