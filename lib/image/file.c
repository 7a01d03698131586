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
/* An overlay may number its layers in the bits above these. */
#define OVERLAY_INODE_MASK (UINT64_MAX >> 16)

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
	/* The section headers come last. */
	return pfr_file_from_memory(header, header->e_shoff +
						    (size_t)header->e_shnum * header->e_shentsize);
}

size_t pfr_file_read(int fd, uint64_t offset, void *bytes, size_t size)
{
	const ssize_t got = PFR_RETRY(pread(fd, bytes, size, (off_t)offset));

	return got < 0 ? 0 : (size_t)got;
}

static bool has_inode_of(int fd, const struct perfring_mmap *mapping)
{
	struct statfs filesystem;
	struct stat status;

	if (fstat(fd, &status) != 0 || fstatfs(fd, &filesystem) != 0)
		return false;

	/* On these two, stat shows another device than the kernel records. */
	switch ((uint32_t)filesystem.f_type) {
	case OVERLAYFS_SUPER_MAGIC:
		return (status.st_ino & OVERLAY_INODE_MASK) == (mapping->ino & OVERLAY_INODE_MASK);
	case BTRFS_SUPER_MAGIC:
		return status.st_ino == mapping->ino;
	default:
		return status.st_ino == mapping->ino &&
		       status.st_dev == makedev(mapping->maj, mapping->min);
	}
}

/* The number of a deleted inode is soon given out again, under a new generation. */
static bool has_other_generation(int fd, const struct perfring_mmap *mapping)
{
	uint32_t generation[2] = { 0 }; /* an int is written, though the request says a long */

	if (mapping->ino_generation == 0 || syscall(SYS_ioctl, fd, GET_GENERATION, generation) != 0)
		return false;
	return generation[0] != (uint32_t)mapping->ino_generation;
}

bool pfr_file_is_mapped(int fd, const struct perfring_mmap *mapping)
{
	return has_inode_of(fd, mapping) && !has_other_generation(fd, mapping);
}

/* The ways to the file of a live mapping. */
enum route {
	BY_OUR_PATH,
	BY_ITS_ROOT,
	BY_MAP_FILES,	/* leads even to a deleted file, but takes privilege */
	BY_EXE,		/* leads to a deleted program */
	BY_PARENT_ROOT, /* a short process is gone by now, but its parent may share its container */
};

static int open_by(enum route route, const struct perfring_mmap *mapping, pid_t parent)
{
	const char *proc = pfr_procfs();

	switch (route) {
	case BY_ITS_ROOT:
		return pfr_file_open(0, "%s/%d/root%s", proc, mapping->pid, mapping->filename);
	case BY_MAP_FILES:
		return pfr_file_open(0, "%s/%d/map_files/%" PRIx64 "-%" PRIx64, proc, mapping->pid,
				     mapping->addr, mapping->addr + mapping->len);
	case BY_EXE:
		return pfr_file_open(0, "%s/%d/exe", proc, mapping->pid);
	case BY_PARENT_ROOT:
		return pfr_file_open(0, "%s/%d/root%s", proc, parent, mapping->filename);
	default:
		return pfr_file_open(0, "%s", mapping->filename);
	}
}

int pfr_file_open_mapped(const struct perfring_mmap *mapping, pid_t parent)
{
	static const enum route with_inode[] = { BY_OUR_PATH, BY_ITS_ROOT, BY_MAP_FILES, BY_EXE,
						 BY_PARENT_ROOT };
	/* With no inode to check, the process's own view is the likeliest to be right. */
	static const enum route without_inode[] = { BY_ITS_ROOT, BY_MAP_FILES, BY_PARENT_ROOT,
						    BY_OUR_PATH };
	const enum route *routes = mapping->ino ? with_inode : without_inode;
	const size_t count = mapping->ino ? PFR_COUNT(with_inode) : PFR_COUNT(without_inode);

	for (size_t i = 0; i < count; i++) {
		const int fd = open_by(routes[i], mapping, parent);

		if (pfr_shortage(fd))
			return fd;
		if (fd >= 0 && (mapping->ino == 0 || pfr_file_is_mapped(fd, mapping)))
			return fd;
		pfr_close(fd);
	}
	return -ENOENT;
}

bool pfr_file_unchanged(int fd, const struct stat *before)
{
	struct stat now;

	return fstat(fd, &now) == 0 && now.st_ino == before->st_ino &&
	       now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}
