// SPDX-License-Identifier: MIT
#include "image/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"

/* FS_IOC_GETVERSION, whose header clashes with libc's. It does not fit the int of musl's ioctl. */
#define GET_GENERATION _IOR('v', 1, long)

int pfr_file_open(int flags, const char *format, ...)
{
	char path[PATH_MAX + 1];
	struct stat status;
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);

	/* Opening a device can have effects, so look first, through a handle that pins the file. */
	const int handle = pfr_open(O_PATH | flags, "%s", path);
	int fd = -EINVAL;

	if (handle < 0)
		return handle;
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode))
		fd = pfr_open(O_RDONLY | O_NONBLOCK, "/proc/thread-self/fd/%d", handle);
	pfr_close(handle);
	return fd;
}

int pfr_file_from_memory(const void *bytes, size_t size)
{
	const int fd = memfd_create("perfring-image", MFD_CLOEXEC);

	if (fd < 0)
		return pfr_negative_errno();
	if (PFR_RETRY(write(fd, bytes, size)) == (ssize_t)size)
		return fd;
	pfr_close(fd);
	return -ENOMEM;
}

int pfr_file_from_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return -ENOENT;
	return pfr_file_from_memory(header, header->e_shoff +
						    (size_t)header->e_shnum * header->e_shentsize);
}

size_t pfr_file_read(int fd, uint64_t offset, void *bytes, size_t size)
{
	const ssize_t got = PFR_RETRY(pread(fd, bytes, size, (off_t)offset));

	return got < 0 ? 0 : (size_t)got;
}

bool pfr_file_is_mapped(int fd, const struct perfring_mmap *mapping)
{
	struct statfs filesystem;
	struct stat status;
	uint32_t generation[2] = { 0 };

	if (fstat(fd, &status) != 0 || fstatfs(fd, &filesystem) != 0)
		return false;

	/* On these two, stat shows another device than the kernel records. */
	const bool overlay = (uint32_t)filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
	const bool btrfs = (uint32_t)filesystem.f_type == BTRFS_SUPER_MAGIC;

	if (!overlay && !btrfs && status.st_dev != makedev(mapping->maj, mapping->min))
		return false;
	/* An overlay may number its layers in the high bits. */
	if ((status.st_ino ^ mapping->ino) << (overlay ? 16 : 0) != 0)
		return false;
	/* The number of a deleted inode is soon given out again, under a new generation. */
	return mapping->ino_generation == 0 ||
	       syscall(SYS_ioctl, fd, GET_GENERATION, generation) != 0 ||
	       generation[0] == (uint32_t)mapping->ino_generation;
}

/* Returns `fd`, which may be an error, if it is the mapped file. */
static int if_mapped(int fd, const struct perfring_mmap *mapping)
{
	if (fd < 0)
		return pfr_shortage(fd) ? fd : -ENOENT;
	if (mapping->ino == 0 || pfr_file_is_mapped(fd, mapping))
		return fd;
	pfr_close(fd);
	return -ENOENT;
}

int pfr_file_open_mapped(const struct perfring_mmap *mapping, pid_t parent)
{
	const char *proc = pfr_procfs(), *path = mapping->filename;
	const pid_t pid = mapping->pid;
	/* With no inode to check, only the process's own view is likely to be right. */
	int fd = mapping->ino ? if_mapped(pfr_file_open(0, "%s", path), mapping) : -ENOENT;

	if (fd == -ENOENT)
		fd = if_mapped(pfr_file_open(0, "%s/%d/root%s", proc, pid, path), mapping);
	/* These two lead even to a deleted file. The first takes privilege. */
	if (fd == -ENOENT)
		fd = if_mapped(pfr_file_open(0, "%s/%d/map_files/%" PRIx64 "-%" PRIx64, proc, pid,
					     mapping->addr, mapping->addr + mapping->len),
			       mapping);
	if (fd == -ENOENT && mapping->ino)
		fd = if_mapped(pfr_file_open(0, "%s/%d/exe", proc, pid), mapping);
	/* A short process is gone by now, but its parent is likely to be in the same container. */
	if (fd == -ENOENT)
		fd = if_mapped(pfr_file_open(0, "%s/%d/root%s", proc, parent, path), mapping);
	if (fd == -ENOENT && !mapping->ino)
		fd = if_mapped(pfr_file_open(0, "%s", path), mapping);
	return fd;
}

bool pfr_file_unchanged(int fd, const struct stat *before)
{
	struct stat now;

	return fstat(fd, &now) == 0 && now.st_ino == before->st_ino &&
	       now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}
