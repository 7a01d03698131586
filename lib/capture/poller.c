// SPDX-License-Identifier: MIT
#include "capture/poller.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "base/host.h"

/* Records below a ring's watermark wake nobody, so the rings are also read this often. */
#define TICK (20 * PFR_MILLISECOND)

struct pfr_poller {
	int epoll_fd;
	int timer_fd;
	int wake_fd;
};

int pfr_poller_watch(struct pfr_poller *poller, int fd, enum pfr_watch kind,
		     struct perfring_error *error)
{
	struct epoll_event wanted = { EPOLLIN, { .u64 = (uint64_t)kind << 32 | (uint32_t)fd } };

	if (epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) < 0)
		return PFR_FAIL_ERRNO(error, "cannot poll descriptor %d", fd);
	return 0;
}

void pfr_poller_unwatch(struct pfr_poller *poller, int fd)
{
	epoll_ctl(poller->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

static int open_descriptors(struct pfr_poller *poller, struct perfring_error *error)
{
	const struct itimerspec ticks = { { 0, TICK }, { 0, TICK } };

	poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (poller->epoll_fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot make a capture's epoll descriptor");
	poller->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (poller->wake_fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot make a capture's eventfd");
	poller->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (poller->timer_fd < 0 || timerfd_settime(poller->timer_fd, 0, &ticks, NULL) < 0)
		return PFR_FAIL_ERRNO(error, "cannot make a capture's timer");

	const int ret = pfr_poller_watch(poller, poller->wake_fd, PFR_WATCH_COUNTER, error);

	if (ret < 0)
		return ret;
	return pfr_poller_watch(poller, poller->timer_fd, PFR_WATCH_COUNTER, error);
}

int pfr_poller_new(struct pfr_poller **poller, struct perfring_error *error)
{
	struct pfr_poller *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	*made = (struct pfr_poller){ -1, -1, -1 };

	const int ret = open_descriptors(made, error);

	if (ret < 0) {
		pfr_poller_free(made);
		return ret;
	}
	*poller = made;
	return 0;
}

void pfr_poller_free(struct pfr_poller *poller)
{
	if (!poller)
		return;
	pfr_close(poller->epoll_fd);
	pfr_close(poller->timer_fd);
	pfr_close(poller->wake_fd);
	free(poller);
}

int pfr_poller_fd(const struct pfr_poller *poller)
{
	return poller->epoll_fd;
}

static int to_milliseconds(uint64_t ns)
{
	if (ns > INT_MAX * PFR_MILLISECOND)
		return INT_MAX;
	return (int)((ns + PFR_MILLISECOND - 1) / PFR_MILLISECOND);
}

int pfr_poller_wait(struct pfr_poller *poller, uint64_t timeout_ns, pfr_ended_fn *ended,
		    void *context, struct perfring_error *error)
{
	struct epoll_event ready[64];
	const int count =
		epoll_wait(poller->epoll_fd, ready, PFR_COUNT(ready), to_milliseconds(timeout_ns));
	bool is_interrupted = false;

	if (count < 0)
		return PFR_FAIL_ERRNO(error, "cannot wait for records");
	for (int i = 0; i < count; i++) {
		const enum pfr_watch kind = (enum pfr_watch)(ready[i].data.u64 >> 32);
		const int fd = (int)(uint32_t)ready[i].data.u64;
		eventfd_t ignored;

		if (kind == PFR_WATCH_COUNTER) {
			eventfd_read(fd, &ignored);
		} else if (kind == PFR_WATCH_INTERRUPT) {
			is_interrupted = true;
		} else if (kind == PFR_WATCH_PIDFD || ready[i].events & EPOLLHUP) {
			/* It stays ready, and would wake us for ever. */
			pfr_poller_unwatch(poller, fd);
			if (kind != PFR_WATCH_RING)
				ended(fd, context);
		}
	}
	return is_interrupted;
}

void pfr_poller_wake(const struct pfr_poller *poller)
{
	const int saved = errno;

	eventfd_write(poller->wake_fd, 1);
	errno = saved;
}
