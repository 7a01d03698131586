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

int pfr_folder_list(pfr_names *names, int at, const char *path, const char *pattern,
		    struct perfring_error *error)
{
	const int fd = (int)PFR_RETRY(openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	*names = (pfr_names){ 0 };
	if (!folder) {
		pfr_close(fd);
		if (errno == ENOENT || errno == ENOTDIR)
			return 0;
		return PFR_FAIL_ERRNO(error, "cannot list %s", path);
	}
	while (errno = 0, (entry = readdir(folder))) {
		if (entry->d_name[0] == '.' || fnmatch(pattern, entry->d_name, FNM_CASEFOLD) != 0)
			continue;
		char *name = strdup(entry->d_name);

		if (!name || !PFR_VECTOR_PUSH(names, name)) {
			free(name);
			errno = ENOMEM;
			break;
		}
	}
	const int ret = errno ? PFR_FAIL_ERRNO(error, "cannot list %s", path) : 0;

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
