// SPDX-License-Identifier: MIT
#include "tracepoint/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Returns false with errno set. */
static bool read_names(pfr_names *names, DIR *folder, const char *pattern)
{
	for (;;) {
		errno = 0;

		const struct dirent *entry = readdir(folder);

		if (!entry)
			return errno == 0;
		if (entry->d_name[0] == '.' || fnmatch(pattern, entry->d_name, FNM_CASEFOLD) != 0)
			continue;

		char *name = strdup(entry->d_name);

		if (!name || !PFR_VECTOR_PUSH(names, name)) {
			free(name);
			errno = ENOMEM;
			return false;
		}
	}
}

int pfr_folder_list(pfr_names *names, int at, const char *path, const char *pattern,
		    struct perfring_error *error)
{
	const int fd = (int)PFR_RETRY(openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	int ret = 0;

	*names = (pfr_names){ 0 };
	if (!folder) {
		pfr_close(fd);
		if (errno == ENOENT || errno == ENOTDIR)
			return 0;
		return PFR_FAIL_ERRNO(error, "cannot list %s", path);
	}
	if (!read_names(names, folder, pattern)) {
		ret = PFR_FAIL_ERRNO(error, "cannot list %s", path);
		pfr_names_free(names);
	}
	closedir(folder);
	if (names->count > 1)
		qsort(names->items, names->count, sizeof(char *), compare_names);
	return ret;
}

void pfr_names_free(pfr_names *names)
{
	PFR_FOR_EACH(name, names)
		free(*name);
	PFR_VECTOR_FREE(names);
}
