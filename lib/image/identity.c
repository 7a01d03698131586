// SPDX-License-Identifier: MIT
#include "image/identity.h"

#include <string.h>

#include "base/error.h"
#include "image/image.h"

/* Whether `name` is `wanted`, with or without a version. */
static bool is_named(const char *name, const char *wanted)
{
	const size_t length = strlen(wanted);

	if (strncmp(name, wanted, length) != 0)
		return false;

	const char *suffix = name + length;

	return *suffix == '\0' || (*suffix == '@' && strcmp(suffix, "@plt") != 0);
}

/* Returns the symbol of that name with the best binding, or NULL. Another may be just as good. */
static const struct pfr_range *find_by_name(const struct pfr_symbols *symbols, const char *wanted,
					    bool *is_ambiguous)
{
	const struct pfr_range *best = NULL;

	*is_ambiguous = false;
	PFR_FOR_EACH(symbol, &symbols->ranges) {
		if (!is_named(pfr_symbol_name(symbols, symbol), wanted))
			continue;
		if (!best || symbol->kind > best->kind) {
			best = symbol;
			*is_ambiguous = false;
		} else if (symbol->kind == best->kind && symbol->start != best->start) {
			*is_ambiguous = true;
		}
	}
	return best;
}

static int find_offset(uint64_t *offset, const struct pfr_image *image, const char *path,
		       const char *wanted, struct perfring_error *error)
{
	bool is_ambiguous;
	const struct pfr_range *symbol =
		find_by_name(pfr_image_symbols(image), wanted, &is_ambiguous);

	if (!symbol || pfr_image_extent(image, symbol->start).size == 0)
		return PFR_FAIL(error, ENOENT, "%s has no function named '%s'", path, wanted);
	if (symbol->kind == PFR_BINDING_RESOLVER)
		return PFR_FAIL(error, EINVAL,
				"'%s' in %s is an indirect function, whose symbol only picks an "
				"implementation; name that implementation",
				wanted, path);
	if (is_ambiguous)
		return PFR_FAIL(error, EINVAL,
				"%s has several functions named '%s'; give a file offset instead",
				path, wanted);
	*offset = pfr_image_extent(image, symbol->start).offset;
	return 0;
}

/* Even if it fails, `*image` is to be freed. */
static int load_symbols(struct pfr_image **image, const char *path, const struct pfr_search *search,
			struct perfring_error *error)
{
	int ret = pfr_image_new(image, pfr_file_open(0, "%s", path), path, search);

	/* The second is for a folder or a device. */
	if (ret == -ENOEXEC || ret == -EINVAL)
		return PFR_FAIL(error, ENOEXEC, "%s is not an ELF file", path);
	if (ret >= 0)
		ret = pfr_image_load_symbols(*image);
	if (ret < 0)
		return PFR_FAIL(error, -ret, "cannot read %s: %s", path, strerror(-ret));
	return 0;
}

int pfr_symbol_offset(uint64_t *offset, const char *path, const char *symbol,
		      struct perfring_error *error)
{
#ifndef PFR_HAVE_ELFUTILS
	return PFR_NOT_BUILT(error, "finding a function by name", "elfutils");
#endif
	struct pfr_search *search;
	struct pfr_image *image;
	int ret = pfr_search_new(&search, NULL, NULL, error);

	if (ret < 0)
		return ret;
	ret = load_symbols(&image, path, search, error);
	if (ret < 0)
		goto out;
	ret = find_offset(offset, image, path, symbol, error);
out:
	pfr_image_free(image);
	pfr_search_free(search);
	return ret;
}
