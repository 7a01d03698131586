// SPDX-License-Identifier: MIT
#include "event/syscall.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"

/* The bytes of a struct perfring_attr that are the kernel's. */
#define RAW_ROOM offsetof(struct perfring_attr, name)

/* A group is usually whole again within microseconds, unless the task was preempted. */
#define READS_WITHOUT_PAUSE 16
#define READ_PAUSE (50 * PFR_MICROSECOND)
#define READ_PATIENCE (5 * PFR_SECOND)

uint32_t pfr_attr_size(const struct perfring_attr *attr)
{
	uint32_t size = RAW_ROOM;

	while (size > PERF_ATTR_SIZE_VER0 && pfr_all_zero((const char *)attr + size - 8, 8))
		size -= 8;
	return size;
}

int pfr_event_open(const struct perfring_attr *attr, const struct pfr_open_args *args)
{
	/* The kernel writes to an attr that is too large for it, so it gets a copy. */
	struct perfring_attr raw;

	memcpy(&raw, attr, RAW_ROOM);
	if (attr->probe[0])
		raw.config1 = (uintptr_t)attr->probe;
	raw.size = pfr_attr_size(&raw);

	const int fd = (int)PFR_RETRY(syscall(SYS_perf_event_open, &raw, args->pid, args->cpu,
					      args->group_fd, args->flags | PERF_FLAG_FD_CLOEXEC));

	return fd < 0 ? pfr_negative_errno() : fd;
}

int pfr_event_try(const struct perfring_attr *attr, const struct pfr_open_args *args)
{
	struct perfring_attr idle = *attr;

	idle.disabled = 1;

	const int fd = pfr_event_open(&idle, args);

	pfr_close(fd);
	return PFR_MIN(fd, 0);
}

/*
 * The kernel checks an attr's fields before it looks for the task. For a task that cannot exist it
 * gives -EINVAL if it lacks a field, and -ESRCH if it has them all.
 */
static int ask_about_fields(struct perfring_attr *attr)
{
	const struct pfr_open_args no_task = { .pid = INT32_MAX, .cpu = -1, .group_fd = -1 };

	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_DUMMY;
	attr->exclude_kernel = 1;
	return pfr_event_try(attr, &no_task);
}

bool pfr_has_format_lost(void)
{
	static atomic_int answer;

	if (answer != -EINVAL && answer != -ESRCH)
		answer = ask_about_fields(
			&(struct perfring_attr){ .read_format = PERFRING_FORMAT_LOST });
	return answer == -ESRCH;
}

bool pfr_has_user_regs(uint64_t mask)
{
	struct perfring_attr attr = { .sample_type = PERF_SAMPLE_REGS_USER,
				      .sample_regs_user = mask };

	return ask_about_fields(&attr) == -ESRCH;
}

static PFR_NOINLINE ssize_t read_when_whole(int fd, uint64_t *words, size_t size)
{
	const uint64_t deadline = pfr_now() + READ_PATIENCE;

	for (unsigned int tries = 0; pfr_now() < deadline; tries++) {
		if (tries >= READS_WITHOUT_PAUSE)
			nanosleep(&(struct timespec){ .tv_nsec = READ_PAUSE }, NULL);

		const ssize_t got = PFR_RETRY(read(fd, words, size));

		if (got >= 0)
			return got;
		if (errno != ECHILD)
			return pfr_negative_errno();
	}
	return -ECHILD;
}

ssize_t pfr_event_read(int fd, uint64_t *words, size_t size)
{
	const ssize_t got = PFR_RETRY(read(fd, words, size));

	if (PFR_LIKELY(got >= 0))
		return got;
	return errno == ECHILD ? read_when_whole(fd, words, size) : pfr_negative_errno();
}

int pfr_event_read_failed(ssize_t result, struct perfring_error *error)
{
	const int code = (int)-result;

	if (result == 0)
		return PFR_FAIL(error, EBUSY,
				"a pinned event was not counted: its PMU had no room");
	if (code == ECHILD)
		return PFR_FAIL(error, ECHILD,
				"cannot read the group: a task inherited it before all its members "
				"were open; open it again");
	return PFR_FAIL(error, code, "cannot read the event: %s", strerror(code));
}
