/* SPDX-License-Identifier: MIT */
/*
 * Where the running kernel's code is: /proc/kallsyms and /proc/modules. Both show addresses as 0
 * to those who may not see them.
 */
#ifndef PFR_IMAGE_KALLSYMS_H
#define PFR_IMAGE_KALLSYMS_H

#include <string.h>

#include <perfring/base.h>

/* perf's name for the kernel's core. Its mapping has the name of a symbol after this. */
#define PFR_KERNEL_NAME "[kernel.kallsyms]"

/* Each reads the whole file into a new string. Returns its length, or a negative errno. */
ssize_t pfr_kallsyms_read(char **text);
ssize_t pfr_modules_read(char **text);

/* A line "ADDRESS TYPE NAME", which goes on with a tab and "[MODULE]" outside the core. */
struct pfr_kallsym {
	uint64_t address;
	const char *name; /* within the text, so a tab or a newline follows it */
	size_t name_length;
	const char *module; /* at its opening bracket; NULL in the core */
	char type;
};

/*
 * Parses the line at `*text` and steps to the next, so the caller may end the name in place. False
 * at the end. It is inline, and does without strtoull, because there are 200,000 lines.
 */
static inline bool pfr_kallsyms_next(const char **text, struct pfr_kallsym *symbol)
{
	const char *end;

	while ((end = strchr(*text, '\n'))) {
		const char *at = *text;
		uint64_t address = 0;

		/* A hex letter has bit 6 set, and its low four bits are 9 short of its value. */
		for (; *at >= '0'; at++)
			address = address << 4 | (uint64_t)((*at & 15) + 9 * (*at >> 6));
		*text = end + 1;
		if (end - at < 4)
			continue;

		const char *name = at + 3;
		const char *tab = memchr(name, '\t', (size_t)(end - name));

		*symbol = (struct pfr_kallsym){
			.address = address,
			.name = name,
			.name_length = (size_t)((tab ? tab : end) - name),
			.module = tab ? tab + 1 : NULL,
			.type = at[1],
		};
		return true;
	}
	return false;
}

/* The address of the core's symbol `name` in the text of kallsyms, or 0. */
uint64_t pfr_kallsyms_find(const char *text, const char *name);

/*
 * Finds "_text" or "_stext", and reads no further, since the kernel is slow to make the rest.
 * `*address` is 0 if neither is to be had. Fails only with a pfr_shortage.
 */
int pfr_kallsyms_text_start(const char **name, uint64_t *address);

struct pfr_loaded_module {
	const char *name; /* within the text, so a space follows it */
	size_t name_length;
	uint64_t address, size;
};

/* Parses the line of /proc/modules at `*text` and steps to the next. False at the end. */
bool pfr_modules_next(const char **text, struct pfr_loaded_module *module);

#endif
