// SPDX-License-Identifier: MIT
/* The kernel's events: one descriptor for each event, CPU and thread that was named. */
#include <sys/ioctl.h>
#include <unistd.h>

#include <perfring/event.h>

#include "base/error.h"
#include "base/host.h"
#include "capture/capture.h"
#include "event/open.h"

/* The kernel refuses a group whose values would take more. */
#define READ_WORDS (16384 / 8)

static bool is_in_scope(const struct perfring_capture *capture, size_t event, bool system_wide)
{
	const struct perfring_capture_event_options *options =
		&capture->events.items[event].options;

	return !options->emitted && options->system_wide == system_wide;
}

size_t pfr_descriptors_per_thread(const struct perfring_capture *capture)
{
	size_t events = 0;

	for (size_t event = 0; event < capture->events.count; event++)
		events += is_in_scope(capture, event, false);
	return events * pfr_cpus_count(&capture->cpus);
}

static int control(const struct perfring_capture *capture, const struct pfr_descriptor *descriptor,
		   unsigned int request, uintptr_t argument, struct perfring_error *error)
{
	if (ioctl(descriptor->fd, request, argument) < 0)
		return PFR_FAIL_ERRNO(error, "cannot control %s",
				      pfr_capture_attr(capture, descriptor->event)->name);
	return 0;
}

static int keep(struct perfring_capture *capture, struct pfr_descriptor descriptor,
		struct perfring_error *error)
{
	int ret =
		control(capture, &descriptor, PERF_EVENT_IOC_ID, (uintptr_t)&descriptor.id, error);

	if (ret == 0)
		ret = pfr_events_add_id(&capture->stream.events, descriptor.event, descriptor.id,
					error);
	if (ret == 0 && !PFR_VECTOR_PUSH(&capture->descriptors, descriptor))
		ret = PFR_NO_MEMORY(error);
	if (ret < 0)
		pfr_close(descriptor.fd);
	return ret;
}

/*
 * Opens a leader, or a member if `leader_fd` is not -1. A lone event is born enabled and in its
 * ring: a thread that is being created at the moment of a separate ioctl would miss it.
 */
static int open_one(struct perfring_capture *capture, const struct pfr_scope *scope, size_t event,
		    int cpu, int leader_fd, bool held, struct perfring_error *error)
{
	const bool paused = capture->events.items[event].options.paused;
	struct pfr_descriptor descriptor = { .event = (uint32_t)event,
					     .task = scope->flags & PERF_FLAG_PID_CGROUP
							     ? -1
							     : scope->pid,
					     .feed = pfr_feeds_find(capture, event, cpu) };
	struct perfring_attr attr = *pfr_capture_attr(capture, event);
	const int ring_fd = descriptor.feed->owner_fd;

	/* It is opened first, so a refusal of the target would otherwise name it. */
	if ((int)event == capture->side_band)
		memcpy(attr.name, pfr_capture_attr(capture, 0)->name, sizeof(attr.name));
	attr.inherit = scope->inherit;
	attr.inherit_stat &= scope->inherit;
	attr.enable_on_exec = leader_fd < 0 && scope->from_exec && !paused;
	attr.disabled = paused || (leader_fd < 0 && (scope->from_exec || held));
	descriptor.fd = leader_fd >= 0 ? perfring_event_open(&attr, scope->pid, cpu, leader_fd,
							     scope->flags, error)
				       : perfring_event_open(&attr, scope->pid, cpu, ring_fd,
							     scope->flags | PERF_FLAG_FD_OUTPUT |
								     PERF_FLAG_FD_NO_GROUP,
							     error);
	if (descriptor.fd < 0)
		return descriptor.fd;

	const int ret = keep(capture, descriptor, error);

	if (ret < 0 || leader_fd < 0)
		return ret;
	return control(capture, &descriptor, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)ring_fd, error);
}

static int open_group(struct perfring_capture *capture, const struct pfr_scope *scope, size_t first,
		      size_t end, int cpu, struct perfring_error *error)
{
	const bool has_members = end > first + 1;
	int ret = open_one(capture, scope, first, cpu, -1, has_members, error);

	if (ret < 0 || !has_members)
		return ret;

	const struct pfr_descriptor leader =
		capture->descriptors.items[capture->descriptors.count - 1];

	for (size_t member = first + 1; ret == 0 && member < end; member++)
		if (!capture->events.items[member].options.emitted)
			ret = open_one(capture, scope, member, cpu, leader.fd, false, error);
	if (ret < 0 || scope->from_exec || capture->events.items[first].options.paused)
		return ret;
	return control(capture, &leader, PERF_EVENT_IOC_ENABLE, 0, error);
}

/*
 * A task and its child may swap their events at a switch, and whichever exits with the originals
 * writes no READ. One event that is not inherited keeps the two from looking alike.
 */
static int pin_originals(struct perfring_capture *capture, pid_t pid, struct perfring_error *error)
{
	const struct perfring_attr pin = { .type = PERF_TYPE_SOFTWARE,
					   .config = PERF_COUNT_SW_DUMMY,
					   .disabled = 1,
					   .exclude_kernel = 1,
					   .name = "dummy" };

	if (!PFR_VECTOR_RESERVE(&capture->other_fds, capture->other_fds.count + 1))
		return PFR_NO_MEMORY(error);

	const int fd = perfring_event_open(&pin, pid, -1, -1, 0, error);

	if (fd >= 0)
		capture->other_fds.items[capture->other_fds.count++] = fd;
	return PFR_MIN(fd, 0);
}

int pfr_descriptors_open(struct perfring_capture *capture, const struct pfr_scope *scope,
			 struct perfring_error *error)
{
	bool reads_at_exit = false;

	/* Our own side band is last in the list but opened first, so that no sample precedes its
	 * map.
	 */
	for (size_t end = capture->events.count, first; end > 0; end = first) {
		for (first = end - 1; first > 0 && pfr_capture_attr(capture, first)->joins_group;)
			reads_at_exit |= pfr_capture_attr(capture, first--)->inherit_stat;

		const struct perfring_attr *attr = pfr_capture_attr(capture, first);
		bool runs_somewhere = false;

		if (!is_in_scope(capture, first, scope->system_wide_events))
			continue;
		reads_at_exit |= attr->inherit_stat;
		for (int cpu = -1; (cpu = pfr_cpus_next(&capture->cpus, cpu)) >= 0;) {
			if (!pfr_attr_serves_cpu(attr, cpu))
				continue;

			const int ret = open_group(capture, scope, first, end, cpu, error);

			if (ret < 0)
				return ret;
			runs_somewhere = true;
		}
		if (!runs_somewhere)
			return PFR_FAIL(error, ENODEV,
					"%s runs only on CPUs %s, and none is chosen", attr->name,
					attr->cpus);
	}
	return reads_at_exit && scope->inherit ? pin_originals(capture, scope->pid, error) : 0;
}

void pfr_descriptors_close(struct perfring_capture *capture, size_t first)
{
	while (capture->descriptors.count > first)
		pfr_close(capture->descriptors.items[--capture->descriptors.count].fd);
}

static int refuse_unknown(const struct perfring_capture *capture, size_t index,
			  struct perfring_error *error)
{
	if (index < capture->events.count)
		return 0;
	return PFR_FAIL(error, ENOENT, "the capture has no event %zu", index);
}

static int set_paused(struct perfring_capture *capture, size_t index, bool paused,
		      struct perfring_error *error)
{
	const unsigned int request = paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE;
	int ret = refuse_unknown(capture, index, error);

	if (ret < 0 || capture->phase != PFR_CAPTURE_RUNNING)
		return ret;
	capture->events.items[index].options.paused = paused;
	PFR_FOR_EACH(descriptor, &capture->descriptors)
		if (ret == 0 && descriptor->event == index)
			ret = control(capture, descriptor, request, 0, error);
	return ret;
}

int perfring_capture_enable(struct perfring_capture *capture, size_t index,
			    struct perfring_error *error)
{
	return set_paused(capture, index, false, error);
}

int perfring_capture_disable(struct perfring_capture *capture, size_t index,
			     struct perfring_error *error)
{
	return set_paused(capture, index, true, error);
}

int pfr_descriptors_disable_all(struct perfring_capture *capture, struct perfring_error *error)
{
	int ret = 0;

	PFR_FOR_EACH(descriptor, &capture->descriptors)
		if (ret == 0 && !pfr_capture_attr(capture, descriptor->event)->joins_group)
			ret = control(capture, descriptor, PERF_EVENT_IOC_DISABLE, 0, error);
	return ret;
}

static int read_one(const struct perfring_capture *capture, const struct pfr_descriptor *descriptor,
		    struct perfring_value *value, struct perfring_error *error)
{
	const struct perfring_attr *attr = pfr_capture_attr(capture, descriptor->event);
	struct perfring_values values;
	uint64_t words[READ_WORDS];
	ssize_t size;

	/* A group cannot be read while a task that inherited it is half way out. */
	for (int tries = 0; (size = read(descriptor->fd, words, sizeof(words))) < 0; tries++)
		if (errno != EINTR && (errno != ECHILD || tries == 1000))
			return PFR_FAIL_ERRNO(error, "cannot read %s", attr->name);
	*value = (struct perfring_value){ 0 };
	/* A pinned event that never got its counter reads as empty. */
	if (size == 0)
		return 0;

	const int ret =
		perfring_values_decode(&values, attr->read_format, words, (size_t)size, error);

	for (size_t i = 0; i < values.count && value->id != descriptor->id; i++)
		*value = perfring_values_get(&values, i);
	return ret;
}

int perfring_capture_read(struct perfring_capture *capture, size_t index,
			  struct perfring_value *sum, struct perfring_error *error)
{
	int ret = refuse_unknown(capture, index, error);
	uint64_t task_enabled = 0;
	pid_t task = -1;

	*sum = (struct perfring_value){ 0 };
	PFR_FOR_EACH(descriptor, &capture->descriptors) {
		struct perfring_value value;

		if (ret < 0 || descriptor->event != index ||
		    (ret = read_one(capture, descriptor, &value, error)) < 0)
			continue;
		sum->lost += value.lost;
		if (descriptor->redundant)
			continue;
		sum->value += value.value;
		sum->time_running += value.time_running;
		/* A task's event on one CPU counts as enabled wherever the task runs. */
		if (task < 0 || descriptor->task != task)
			task_enabled = 0;
		task = descriptor->task;
		sum->time_enabled += value.time_enabled - PFR_MIN(task_enabled, value.time_enabled);
		task_enabled = PFR_MAX(task_enabled, value.time_enabled);
	}
	/* The descriptors are read at slightly different moments. */
	sum->time_enabled = PFR_MAX(sum->time_enabled, sum->time_running);
	return ret;
}

/* The kernel reports a loss ahead of the next record that fits, and after the last there is none.
 */
int pfr_descriptors_report_losses(struct perfring_capture *capture, struct perfring_error *error)
{
	int ret = 0;

	if (!pfr_has_format_lost()) {
		if (capture->stream.stats.lost > 0)
			pfr_capture_note(capture, "this kernel cannot count the records that were "
						  "lost at the very end");
		return 0;
	}
	PFR_FOR_EACH(descriptor, &capture->descriptors) {
		struct perfring_value value;

		ret = read_one(capture, descriptor, &value, error);
		if (ret < 0)
			return ret;
		descriptor->feed->lost_unreported += value.lost;
	}
	for (size_t i = capture->descriptors.count; ret == 0 && i-- > 0;) {
		const struct pfr_descriptor *descriptor = &capture->descriptors.items[i];
		struct pfr_feed *feed = descriptor->feed;
		const struct perfring_record record = {
			.type = PERF_RECORD_LOST,
			.time = PFR_MAX(capture->horizon, capture->stream.newest_delivered),
			.id = descriptor->id,
			.pid = -1,
			.tid = -1,
			.cpu = feed->cpu,
			.lost = { descriptor->id, feed->lost_unreported },
		};

		if ((int64_t)feed->lost_unreported > 0)
			ret = pfr_capture_inject(capture, descriptor->event, record, NULL, error);
		feed->lost_unreported = 0;
	}
	return ret;
}
