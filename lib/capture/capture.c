// SPDX-License-Identifier: MIT
/* The capture as an object, and its list of events. */
#include "capture/capture.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <time.h>

#include <perfring/tracepoint.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "event/open.h"

#define DEFAULT_SLACK (10 * PFR_MILLISECOND)
/* Records below a ring's watermark wake nobody, so the rings are also read this often. */
#define TICK (20 * PFR_MILLISECOND)
#define NOTICE_LIMIT 32U
/* Far above any id that a kernel hands out. */
#define FIRST_EMITTED_ID (UINT64_C(1) << 48)

static void wake(struct perfring_stream *stream)
{
	const int saved = errno;

	eventfd_write(((struct perfring_capture *)stream)->wake_fd, 1);
	errno = saved;
}

static const struct pfr_source live_source = {
	.fill = pfr_capture_fill,
	.screen = pfr_capture_screen,
	.wake = wake,
};

int pfr_capture_watch(struct perfring_capture *capture, int fd, enum pfr_watch kind,
		      struct perfring_error *error)
{
	struct epoll_event wanted = { EPOLLIN, { .u64 = (uint64_t)kind << 32 | (uint32_t)fd } };

	if (epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) < 0)
		return PFR_FAIL_ERRNO(error, "cannot poll descriptor %d", fd);
	return 0;
}

static int open_poller(struct perfring_capture *capture, struct perfring_error *error)
{
	const struct itimerspec ticks = { { 0, TICK }, { 0, TICK } };

	if ((capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	    (capture->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
	    (capture->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
	    timerfd_settime(capture->timer_fd, 0, &ticks, NULL) < 0)
		return PFR_FAIL_ERRNO(error, "cannot set up a capture's polling");

	const int ret = pfr_capture_watch(capture, capture->wake_fd, PFR_WATCH_COUNTER, error);

	return ret < 0 ? ret
		       : pfr_capture_watch(capture, capture->timer_fd, PFR_WATCH_COUNTER, error);
}

int perfring_capture_new(struct perfring_capture **capture,
			 const struct perfring_capture_options *options,
			 struct perfring_error *error)
{
	struct perfring_capture *made = calloc(1, sizeof(*made));

	*capture = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->epoll_fd = made->timer_fd = made->wake_fd = made->side_band = -1;
	made->batch_bytes = INT64_MAX;

	int ret = PFR_OPTIONS_LOAD(&made->options, options, error);

	if (ret == 0)
		ret = pfr_cpus_choose(&made->cpus, made->options.cpus, error);
	if (ret == 0)
		ret = pfr_stream_init(&made->stream, &live_source, NULL, error);
	if (ret == 0)
		ret = open_poller(made, error);
	if (ret < 0) {
		perfring_capture_free(made);
		return ret;
	}
	if (!made->options.slack_ns)
		made->options.slack_ns = DEFAULT_SLACK;
	*capture = made;
	return 0;
}

void perfring_capture_free(struct perfring_capture *capture)
{
	if (!capture)
		return;
	pfr_descriptors_close(capture, 0);
	pfr_feeds_close(capture, 0);
	PFR_FOR_EACH(fd, &capture->other_fds)
		pfr_close(*fd);
	pfr_close(capture->epoll_fd);
	pfr_close(capture->timer_fd);
	pfr_close(capture->wake_fd);
	if (capture->owns_command)
		perfring_command_free(capture->command);
	for (struct pfr_copy *copy = capture->copies, *next; copy; copy = next) {
		next = copy->next;
		free(copy);
	}
	PFR_FOR_EACH(event, &capture->events)
		perfring_tracepoint_free(event->tracepoint);
	PFR_FOR_EACH(notice, &capture->notices)
		free(*notice);
	free(capture->events.items);
	free(capture->descriptors.items);
	free(capture->other_fds.items);
	free(capture->feeds.items);
	free(capture->notices.items);
	pfr_table_free(&capture->opened_threads);
	pfr_screen_free(&capture->screen);
	pfr_stream_release(&capture->stream);
	free(capture);
}

struct perfring_stream *perfring_capture_stream(struct perfring_capture *capture)
{
	return &capture->stream;
}

static struct perfring_attr made_orderable(const struct perfring_attr *given)
{
	struct perfring_attr attr = *given;

	attr.sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr.read_format |=
		PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (pfr_has_format_lost())
		attr.read_format |= PERFRING_FORMAT_LOST;
	attr.sample_id_all = 1;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;
	return attr;
}

static int refuse_unfit(const struct perfring_capture *capture, const struct perfring_attr *attr,
			struct perfring_error *error)
{
	if (capture->sealed)
		return PFR_FAIL(error, EBUSY, "add events to a capture before its first target");
	if (attr->write_backward)
		return PFR_FAIL(
			error, EINVAL,
			"%s: a capture cannot read a ring backwards; use perfring_ring_snapshot",
			attr->name);
	if (attr->use_clockid && attr->clockid != CLOCK_MONOTONIC)
		return PFR_FAIL(error, EINVAL,
				"%s: a capture orders by CLOCK_MONOTONIC, not clock %d", attr->name,
				attr->clockid);
	if (attr->joins_group && capture->events.count == 0)
		return PFR_FAIL(error, EINVAL, "%s: the first event has no group to join",
				attr->name);
	return 0;
}

int perfring_capture_add(struct perfring_capture *capture, const struct perfring_attr *attr,
			 void *context, struct perfring_error *error)
{
	struct pfr_capture_event event = { 0 };
	int index = refuse_unfit(capture, attr, error);

	if (index < 0)
		return index;
	if (!PFR_VECTOR_RESERVE(&capture->events, capture->events.count + 1))
		return PFR_NO_MEMORY(error);
	/* A caller who knows the id can sample a tracepoint whose format is out of reach. */
	if (attr->type == PERF_TYPE_TRACEPOINT &&
	    perfring_tracepoint_new_from_attr(&event.tracepoint, attr, error) == -ENOMEM)
		return -ENOMEM;

	const struct perfring_attr orderable = made_orderable(attr);

	index = pfr_events_add(&capture->stream.events, &orderable, context, error);
	if (index < 0) {
		perfring_tracepoint_free(event.tracepoint);
		return index;
	}
	capture->stream.events.all.items[index]->view.tracepoint = event.tracepoint;
	capture->events.items[capture->events.count++] = event;
	return index;
}

int perfring_capture_configure(struct perfring_capture *capture, size_t index,
			       const struct perfring_capture_event_options *given,
			       struct perfring_error *error)
{
	struct perfring_capture_event_options options;
	int ret = PFR_OPTIONS_LOAD(&options, given, error);

	if (ret < 0)
		return ret;
	if (capture->sealed)
		return PFR_FAIL(error, EBUSY,
				"configure a capture's events before its first target");
	if (index >= capture->events.count)
		return PFR_FAIL(error, ENOENT, "the capture has no event %zu", index);
	if (options.lane >= PFR_LANES)
		return PFR_FAIL(error, EINVAL, "lanes go from 0 to %u", PFR_LANES - 1);
	if (options.emitted && perfring_stream_event_at(&capture->stream, index)->id_count == 0)
		ret = pfr_events_add_id(&capture->stream.events, index, FIRST_EMITTED_ID + index,
					error);
	if (ret == 0)
		capture->events.items[index].options = options;
	return ret;
}

int perfring_capture_emit(struct perfring_capture *capture, size_t index,
			  const struct perfring_record *record,
			  const struct perfring_detail *detail, struct perfring_error *error)
{
	const struct perfring_stream_event *event =
		perfring_stream_event_at(&capture->stream, index);
	struct perfring_record identified = *record;

	if (!event || event->id_count == 0)
		return PFR_FAIL(error, EINVAL,
				"event %zu is neither open nor configured as emitted", index);
	identified.id = identified.stream_id = event->ids[0];
	return pfr_capture_inject(capture, index, identified, detail, error);
}

int perfring_capture_fd(const struct perfring_capture *capture)
{
	return capture->epoll_fd;
}

uint64_t perfring_capture_horizon(const struct perfring_capture *capture)
{
	return capture->horizon;
}

static bool has_notice(const struct perfring_capture *capture, const char *text)
{
	PFR_FOR_EACH(notice, &capture->notices)
		if (strcmp(*notice, text) == 0)
			return true;
	return false;
}

void pfr_capture_note(struct perfring_capture *capture, const char *format, ...)
{
	char text[400];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (capture->notices.count == NOTICE_LIMIT || has_notice(capture, text))
		return;

	char *kept = strdup(text);

	if (kept && !PFR_VECTOR_PUSH(&capture->notices, kept))
		free(kept);
}

const char *perfring_capture_notice(const struct perfring_capture *capture, size_t index)
{
	return index < capture->notices.count ? capture->notices.items[index] : NULL;
}
