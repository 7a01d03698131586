// SPDX-License-Identifier: MIT
#include "image/identity.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "image/image.h"

/* Whether `name` is `wanted`, with or without a version. */
static bool is_named(const char *name, const char *wanted)
{
	const size_t length = strlen(wanted);

	return strncmp(name, wanted, length) == 0 &&
	       (name[length] == '\0' ||
		(name[length] == '@' && strcmp(name + length, "@plt") != 0));
}

static int find_offset(uint64_t *offset, const struct pfr_image *image, const char *wanted,
		       struct perfring_error *error)
{
	const struct pfr_range *best = NULL;
	bool ambiguous = false;

	PFR_FOR_EACH(symbol, &image->symbols.ranges) {
		if (!is_named(pfr_symbol_name(&image->symbols, symbol), wanted))
			continue;
		if (!best || symbol->kind > best->kind) {
			best = symbol;
			ambiguous = false;
		} else if (symbol->kind == best->kind && symbol->start != best->start) {
			ambiguous = true;
		}
	}
	if (!best || pfr_image_extent(image, best->start).size == 0)
		return PFR_FAIL(error, ENOENT, "%s has no function named '%s'", image->path,
				wanted);
	if (best->kind == PFR_BINDING_RESOLVER)
		return PFR_FAIL(error, EINVAL,
				"'%s' in %s is an indirect function, whose symbol only picks an "
				"implementation; name that implementation",
				wanted, image->path);
	if (ambiguous)
		return PFR_FAIL(error, EINVAL,
				"%s has several functions named '%s'; give a file offset instead",
				image->path, wanted);
	*offset = pfr_image_extent(image, best->start).offset;
	return 0;
}

int pfr_symbol_offset(uint64_t *offset, const char *path, const char *symbol,
		      struct perfring_error *error)
{
#ifndef PFR_HAVE_ELFUTILS
	return PFR_NOT_BUILT(error, "finding a function by name", "elfutils");
#endif
	char nothing[] = "", usual[] = "/usr/lib/debug";
	char *folders[] = { usual };
	const struct pfr_search search = { nothing, { folders, 1, 1 } };
	struct pfr_image *image = NULL;
	const int fd = pfr_file_open(0, "%s", path);
	int result = fd < 0 ? fd : pfr_image_new(&image, fd, path, &search);

	if (result == 0)
		result = pfr_image_load_symbols(image);
	if (result == 0)
		result = find_offset(offset, image, symbol, error);
	else if (result == -ENOEXEC || result == -EINVAL)
		result = PFR_FAIL(error, ENOEXEC, "%s is not an ELF file", path);
	else
		result = PFR_FAIL(error, -result, "cannot read %s: %s", path, strerror(-result));
	pfr_image_free(image);
	return result;
}

int pfr_kernel_build_id(struct perfring_build_id *id)
{
	const int fd = pfr_open(O_RDONLY, "%s/kernel/notes", pfr_sysfs());
	uint8_t notes[4096];

	*id = (struct perfring_build_id){ 0 };
	if (fd < 0)
		return pfr_shortage(fd);
	pfr_build_id_parse(id, notes, pfr_file_read(fd, 0, notes, sizeof(notes)));
	pfr_close(fd);
	return 0;
}
