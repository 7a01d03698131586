// SPDX-License-Identifier: MIT
#include "file/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "file/io.h"

/* A new file, not the old one emptied: others may have that open, or be allowed to read it. */
static int create_beside(struct pfr_output *output, const char *path, bool exists,
			 struct perfring_error *error)
{
	char *resolved = exists ? realpath(path, NULL) : strdup(path);
	char *name;

	output->path = resolved;
	if (!resolved)
		return PFR_FAIL_ERRNO(error, "cannot create %s", path);

	const char *slash = strrchr(resolved, '/');
	const int folder_length = slash ? (int)(slash - resolved) + 1 : 0;

	if (asprintf(&name, "%.*s.perfring-XXXXXX", folder_length, resolved) < 0)
		return PFR_NO_MEMORY(error);
	output->fd = pfr_create_unique(name);
	if (output->fd < 0) {
		const int ret = PFR_FAIL_ERRNO(error, "cannot create %s", path);

		free(name);
		return ret;
	}
	output->temporary = name;
	return 0;
}

int pfr_output_open(struct pfr_output *output, const char *path, struct perfring_error *error)
{
	struct stat status;
	const bool exists = stat(path, &status) == 0;

	if (!exists && (errno != ENOENT || !*path))
		return PFR_FAIL_ERRNO(error, "cannot create '%s'", path);
	if (!exists || S_ISREG(status.st_mode))
		return create_beside(output, path, exists, error);
	output->pipe = true;
	output->fd = pfr_open(O_WRONLY | O_NOCTTY, "%s", path);
	if (output->fd < 0)
		return PFR_FAIL(error, -output->fd, "cannot write to %s: %s", path,
				strerror(-output->fd));
	return 0;
}

int pfr_output_adopt(struct pfr_output *output, int fd, struct perfring_error *error)
{
	const int flags = fcntl(fd, F_GETFL);
	struct stat status;

	if (flags < 0 || fstat(fd, &status) < 0 || (output->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return PFR_FAIL_ERRNO(error, "cannot write to descriptor %d", fd);
	output->pipe |= !S_ISREG(status.st_mode) || status.st_size > 0 || flags & O_APPEND;
	return 0;
}

int pfr_output_begin(struct pfr_output *output, const struct pfr_builder *start)
{
	if (output->pipe)
		return pfr_write(output->fd, start->items, start->count);
	return pfr_write_at(output->fd, start->items, start->count, 0);
}

static int write_header(const struct pfr_output *output, const struct pfr_disk_header *disk)
{
	return pfr_write_at(output->fd, disk, sizeof(*disk), 0);
}

/*
 * New data must replace the old list of features. All that lies beyond the list goes first, so that
 * running out of space harms nothing. The header disowns the list while that is overwritten.
 */
static int append_to_file(struct pfr_output *output, const struct pfr_builder *bytes, size_t size,
			  uint64_t features)
{
	struct pfr_disk_header disk = output->disk;
	const uint64_t end = disk.data.offset + disk.data.size;
	const size_t old_list = output->list_size;
	int ret = pfr_write_at(output->fd, bytes->items + old_list, bytes->count - old_list,
			       end + old_list);

	if (ret < 0)
		return ret;
	disk.features[0] = 0;
	if (old_list > 0 && ((ret = write_header(output, &disk)) < 0 ||
			     (ret = pfr_write_at(output->fd, bytes->items, old_list, end)) < 0))
		return ret;
	disk.data.size += size;
	disk.features[0] = features;
	output->disk = disk;
	output->list_size = bytes->count - size;
	return write_header(output, &disk);
}

int pfr_output_append(struct pfr_output *output, const struct pfr_builder *bytes, size_t size,
		      uint64_t features)
{
	const int ret = output->pipe ? pfr_write(output->fd, bytes->items, size)
				     : append_to_file(output, bytes, size, features);

	if (ret < 0 || !output->temporary)
		return ret;
	if (rename(output->temporary, output->path) < 0)
		return pfr_negative_errno();
	free(output->temporary);
	output->temporary = NULL;
	return 0;
}

int pfr_output_close(struct pfr_output *output)
{
	/* Some file systems tell only now that they are full. */
	const bool failed = output->fd >= 0 && close(output->fd) < 0 && errno != EINTR;
	const int ret = failed ? pfr_negative_errno() : 0;

	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	output->temporary = NULL;
	output->fd = -1;
	return ret;
}
