// SPDX-License-Identifier: MIT
#include "file/write/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/owner.h"
#include "file/io.h"

struct pfr_output {
	struct pfr_owner owner;
	int fd;
	bool can_seek;
	char *path;	 /* where the file goes; NULL for a descriptor or a device */
	char *temporary; /* its name until then */
};

static int allocate(struct pfr_output **output, struct perfring_error *error)
{
	struct pfr_owner owner;
	const int ret = pfr_owner_claim(&owner, error);

	if (ret < 0)
		return ret;
	*output = malloc(sizeof(**output));
	if (!*output)
		return PFR_NO_MEMORY(error);
	**output = (struct pfr_output){ .owner = owner, .fd = -1 };
	return 0;
}

/* A new file, not the old one emptied: others may have that open, or be allowed to read it. */
static int create_beside(struct pfr_output *output, const char *path, bool exists,
			 struct perfring_error *error)
{
	char *name;

	/* If the path is a link, it is the link's target that gets replaced. */
	output->path = exists ? realpath(path, NULL) : strdup(path);
	if (!output->path)
		return PFR_FAIL_ERRNO(error, "cannot create %s", path);

	const char *slash = strrchr(output->path, '/');
	const int folder_length = slash ? (int)(slash - output->path) + 1 : 0;

	if (asprintf(&name, "%.*s.perfring-XXXXXX", folder_length, output->path) < 0)
		return PFR_NO_MEMORY(error);
	output->fd = pfr_create_unique(name);
	if (output->fd < 0) {
		const int ret = PFR_FAIL_ERRNO(error, "cannot create %s", path);

		free(name);
		return ret;
	}
	output->temporary = name;
	output->can_seek = true;
	return 0;
}

static int open_path(struct pfr_output *output, const char *path, struct perfring_error *error)
{
	struct stat status;
	const bool exists = stat(path, &status) == 0;

	if (!exists && (errno != ENOENT || !*path))
		return PFR_FAIL_ERRNO(error, "cannot create '%s'", path);
	if (!exists || S_ISREG(status.st_mode))
		return create_beside(output, path, exists, error);
	output->fd = pfr_open(O_WRONLY | O_NOCTTY, "%s", path);
	if (output->fd < 0)
		return PFR_FAIL(error, -output->fd, "cannot write to %s: %s", path,
				strerror(-output->fd));
	return 0;
}

static int open_descriptor(struct pfr_output *output, int fd, struct perfring_error *error)
{
	const int flags = fcntl(fd, F_GETFL);
	struct stat status;

	if (flags >= 0 && fstat(fd, &status) == 0)
		output->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (output->fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot write to descriptor %d", fd);
	output->can_seek = S_ISREG(status.st_mode) && status.st_size == 0 && !(flags & O_APPEND);
	return 0;
}

int pfr_output_new(struct pfr_output **output, const char *path, struct perfring_error *error)
{
	const int ret = allocate(output, error);

	return ret < 0 ? ret : open_path(*output, path, error);
}

int pfr_output_new_fd(struct pfr_output **output, int fd, struct perfring_error *error)
{
	const int ret = allocate(output, error);

	return ret < 0 ? ret : open_descriptor(*output, fd, error);
}

void pfr_output_free(struct pfr_output *output)
{
	if (!output)
		return;
	pfr_close(output->fd);
	if (output->temporary && pfr_owner_is_caller(&output->owner))
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	free(output);
}

bool pfr_output_can_seek(const struct pfr_output *output)
{
	return output->can_seek;
}

/* `result` is 0 or a negative errno. */
static int check_write(const struct pfr_output *output, int result, struct perfring_error *error)
{
	if (result >= 0)
		return 0;
	return PFR_FAIL(error, -result, "cannot write %s: %s",
			output->path ? output->path : "the recording", strerror(-result));
}

int pfr_output_write(struct pfr_output *output, const void *bytes, size_t size,
		     struct perfring_error *error)
{
	if (size == 0)
		return 0;
	return check_write(output, pfr_write(output->fd, bytes, size), error);
}

int pfr_output_write_at(struct pfr_output *output, const void *bytes, size_t size, uint64_t offset,
			struct perfring_error *error)
{
	return check_write(output, pfr_write_at(output->fd, bytes, size, offset), error);
}

int pfr_output_publish(struct pfr_output *output, struct perfring_error *error)
{
	if (!output->temporary)
		return 0;
	if (rename(output->temporary, output->path) < 0)
		return check_write(output, pfr_negative_errno(), error);
	free(output->temporary);
	output->temporary = NULL;
	return 0;
}

int pfr_output_close(struct pfr_output *output, struct perfring_error *error)
{
	const int fd = output->fd;

	output->fd = -1;
	/* Some file systems tell only now that they are full. */
	if (close(fd) < 0 && errno != EINTR)
		return check_write(output, pfr_negative_errno(), error);
	return 0;
}
