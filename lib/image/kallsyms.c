// SPDX-License-Identifier: MIT
#include "image/kallsyms.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "image/file.h"

/* Several lines: the kernel's longest name has 512 bytes. */
#define CHUNK_SIZE 4096

static ssize_t read_proc_file(const char *name, char **text)
{
	const int fd = pfr_open(O_RDONLY, "%s/%s", pfr_procfs(), name);

	if (fd < 0)
		return fd;

	const ssize_t length = pfr_read_all(fd, PFR_TABLE_LIMIT, text);

	pfr_close(fd);
	return length;
}

ssize_t pfr_kallsyms_read(char **text)
{
	return read_proc_file("kallsyms", text);
}

ssize_t pfr_modules_read(char **text)
{
	return read_proc_file("modules", text);
}

static bool is_core_symbol(const struct pfr_kallsym *symbol, const char *name)
{
	return !symbol->module && symbol->name_length == strlen(name) &&
	       memcmp(symbol->name, name, symbol->name_length) == 0;
}

uint64_t pfr_kallsyms_find(const char *text, const char *name)
{
	struct pfr_kallsym symbol;

	while (pfr_kallsyms_next(&text, &symbol))
		if (is_core_symbol(&symbol, name))
			return symbol.address;
	return 0;
}

/* Steps over whole lines until one marks the start of the text. Returns its name, or NULL. */
static const char *find_text_start(const char **lines, uint64_t *address)
{
	static const char *const names[] = { "_text", "_stext" };
	struct pfr_kallsym symbol;

	while (pfr_kallsyms_next(lines, &symbol)) {
		for (size_t i = 0; i < PFR_COUNT(names); i++) {
			if (is_core_symbol(&symbol, names[i])) {
				*address = symbol.address;
				return names[i];
			}
		}
	}
	return NULL;
}

int pfr_kallsyms_text_start(const char **name, uint64_t *address)
{
	const int fd = pfr_open(O_RDONLY, "%s/kallsyms", pfr_procfs());
	char chunk[CHUNK_SIZE + 1];
	size_t kept = 0;
	int ret = 0;

	*name = NULL;
	*address = 0;
	if (fd < 0)
		return pfr_shortage(fd);
	while (!*name) {
		const ssize_t got = PFR_RETRY(read(fd, chunk + kept, CHUNK_SIZE - kept));
		const char *rest = chunk;

		if (got < 0)
			ret = pfr_shortage(pfr_negative_errno());
		if (got <= 0)
			break;
		chunk[kept + (size_t)got] = '\0';
		*name = find_text_start(&rest, address);
		/* The next chunk completes the last line. */
		kept = strlen(rest);
		memmove(chunk, rest, kept);
	}
	pfr_close(fd);
	return ret;
}

/* A line is "NAME SIZE USERS DEPENDENTS STATE 0xADDRESS", and may go on with taints. */
bool pfr_modules_next(const char **text, struct pfr_loaded_module *module)
{
	const char *line = *text;
	const char *end = strchr(line, '\n');

	if (!end)
		return false;

	const size_t name_length = strcspn(line, " \n");
	const char *address = memmem(line, (size_t)(end - line), " 0x", 3);

	*module = (struct pfr_loaded_module){
		.name = line,
		.name_length = name_length,
		.address = address ? strtoull(address, NULL, 16) : 0,
		.size = strtoull(line + name_length, NULL, 10),
	};
	*text = end + 1;
	return true;
}
