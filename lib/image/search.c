// SPDX-License-Identifier: MIT
#include "image/search.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "base/vector.h"
#include "image/file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define PERF_CACHE_FOLDER "/.debug"

struct pfr_search {
	char *sysroot;
	PFR_VECTOR(char *) folders;
};

static int check_folder(const char *what, const char *path, struct perfring_error *error)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return PFR_FAIL_ERRNO(error, "cannot use the %s '%s'", what, path);
	if (!S_ISDIR(status.st_mode))
		return PFR_FAIL(error, ENOTDIR, "the %s '%s' is not a folder", what, path);
	return 0;
}

/* Adds the path that is `length` bytes of `start`, then `rest`. Returns it, or NULL. */
static const char *add_folder(struct pfr_search *search, const char *start, size_t length,
			      const char *rest)
{
	char *folder;

	if (asprintf(&folder, "%.*s%s", (int)length, start, rest) < 0)
		return NULL;
	if (PFR_VECTOR_PUSH(&search->folders, folder))
		return folder;
	free(folder);
	return NULL;
}

static int add_named_folders(struct pfr_search *search, const char *list,
			     struct perfring_error *error)
{
	for (list += strspn(list, ":"); *list; list += strspn(list, ":")) {
		const size_t length = strcspn(list, ":");
		const char *folder = add_folder(search, list, length, "");

		if (!folder)
			return PFR_NO_MEMORY(error);

		const int ret = check_folder("debug folder", folder, error);

		if (ret < 0)
			return ret;
		list += length;
	}
	return 0;
}

/* Adds nothing if `parent` is NULL or empty. False if memory ran out. */
static bool add_folder_under(struct pfr_search *search, const char *parent, const char *name)
{
	return !parent || !*parent || add_folder(search, parent, strlen(parent), name);
}

static bool add_usual_folders(struct pfr_search *search)
{
	return add_folder_under(search, search->sysroot, DEBUG_FOLDER) &&
	       add_folder_under(search, search->sysroot, PERF_CACHE_FOLDER) &&
	       add_folder_under(search, DEBUG_FOLDER, "") &&
	       add_folder_under(search, secure_getenv("PERF_BUILDID_DIR"), "") &&
	       add_folder_under(search, secure_getenv("HOME"), PERF_CACHE_FOLDER);
}

static int fill_in(struct pfr_search *search, const char *sysroot, const char *debug_folders,
		   struct perfring_error *error)
{
	int ret = *sysroot ? check_folder("sysroot", sysroot, error) : 0;

	if (ret < 0)
		return ret;
	search->sysroot = strdup(sysroot);
	if (!search->sysroot)
		return PFR_NO_MEMORY(error);
	ret = add_named_folders(search, debug_folders, error);
	if (ret < 0)
		return ret;
	return add_usual_folders(search) ? 0 : PFR_NO_MEMORY(error);
}

int pfr_search_new(struct pfr_search **search, const char *sysroot, const char *debug_folders,
		   struct perfring_error *error)
{
	struct pfr_search *made = calloc(1, sizeof(*made));

	*search = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);

	const int ret =
		fill_in(made, sysroot ? sysroot : "", debug_folders ? debug_folders : "", error);

	if (ret < 0) {
		pfr_search_free(made);
		return ret;
	}
	*search = made;
	return 0;
}

void pfr_search_free(struct pfr_search *search)
{
	if (!search)
		return;
	PFR_FOR_EACH(folder, &search->folders)
		free(*folder);
	free(search->folders.items);
	free(search->sysroot);
	free(search);
}

const char *pfr_search_sysroot(const struct pfr_search *search)
{
	return search->sysroot;
}

const char *pfr_search_folder(const struct pfr_search *search, size_t index)
{
	return index < search->folders.count ? search->folders.items[index] : NULL;
}

int pfr_search_open_build_id(const char *folder, const struct perfring_build_id *id,
			     const char *suffix)
{
	static const char digits[] = "0123456789abcdef";
	char hex[2 * sizeof(id->bytes) + 1] = "";

	if (id->size < 2)
		return -ENOENT;
	for (size_t i = 0; i < id->size && i < sizeof(id->bytes); i++) {
		hex[2 * i] = digits[id->bytes[i] >> 4];
		hex[2 * i + 1] = digits[id->bytes[i] & 15];
	}
	return pfr_file_open(0, "%s/.build-id/%.2s/%s%s", folder, hex, hex + 2, suffix);
}

ssize_t pfr_search_kallsyms(const struct pfr_search *search, const struct perfring_build_id *id,
			    char **text)
{
	PFR_FOR_EACH(folder, &search->folders) {
		const int fd = pfr_search_open_build_id(*folder, id, "/kallsyms");
		const ssize_t length = fd < 0 ? fd : pfr_read_all(fd, PFR_TABLE_LIMIT, text);

		pfr_close(fd);
		if (length == 0) {
			free(*text);
			*text = NULL;
		} else if (length > 0 || pfr_shortage((int)length)) {
			return length;
		}
	}
	return 0;
}
