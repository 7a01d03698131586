// SPDX-License-Identifier: MIT
#include "file/read/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/host.h"
#include "file/read/limits.h"

#define PREFIX "data."

static int open_in(int folder, const char *name)
{
	/* Someone else's folder may hold a FIFO, and opening that must not block. */
	return (int)PFR_RETRY(openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

int pfr_folder_open_main(struct pfr_input **input, int folder, struct perfring_error *error)
{
	const int fd = open_in(folder, "data");

	if (fd < 0 && errno == ENOENT)
		return PFR_FAIL_FIXED(
			error, EISDIR,
			"it is a folder with no file named data, so not a perf recording");
	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot open the recording");
	return pfr_input_new(input, fd, "", error);
}

static bool is_data_file(const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;

	const char *digits = name + strlen(PREFIX);

	return *digits && strspn(digits, "0123456789") == strlen(digits);
}

int pfr_folder_count_files(int folder, struct perfring_error *error)
{
	const int fd = open_in(folder, ".");
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	int count = 0;

	if (!listing) {
		pfr_close(fd);
		return PFR_FAIL_ERRNO(error, "cannot list the folder");
	}
	while ((entry = readdir(listing))) {
		if (!is_data_file(entry->d_name))
			continue;

		const unsigned long number = strtoul(entry->d_name + strlen(PREFIX), NULL, 10);

		if (number >= PFR_FILE_FOLDER_LIMIT) {
			count = PFR_FAIL(error, EFBIG,
					 "the folder has more files than the limit of %u",
					 PFR_FILE_FOLDER_LIMIT);
			break;
		}
		count = PFR_MAX(count, (int)number + 1);
	}
	closedir(listing);
	return count;
}

int pfr_folder_open_file(struct pfr_input **input, int folder, int number,
			 struct perfring_error *error)
{
	char name[32];

	snprintf(name, sizeof(name), PREFIX "%d", number);

	const int fd = open_in(folder, name);

	if (fd < 0 && errno == ENOENT)
		return PFR_FAIL(error, ENODATA, "the file %s is missing", name);
	if (fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot open %s", name);
	return pfr_input_new(input, fd, name, error);
}
