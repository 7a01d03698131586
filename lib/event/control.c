// SPDX-License-Identifier: MIT
/* The ioctls, and read(2). */
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "event/syscall.h"

/* The kernel's limits on the programs of a tracepoint and on the bytes of a group's read. */
#define PROGRAM_LIMIT 64
#define READ_LIMIT 16384

/* `rule` says what an EINVAL means. The two C libraries disagree on the type of `request`. */
static int control(int fd, unsigned long request, uintptr_t argument, const char *action,
		   const char *rule, struct perfring_error *error)
{
	if (PFR_RETRY(syscall(SYS_ioctl, fd, request, argument)) >= 0)
		return 0;
	if (errno == ENOTTY)
		return PFR_FAIL(error, ENOTTY, "cannot %s: descriptor %d is not a perf event",
				action, fd);
	if (errno == EINVAL && rule)
		return PFR_FAIL(error, EINVAL, "cannot %s: %s", action, rule);
	return PFR_FAIL_ERRNO(error, "cannot %s", action);
}

int perfring_event_enable(int fd, unsigned int flags, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_ENABLE, flags, "enable the event", NULL, error);
}

int perfring_event_disable(int fd, unsigned int flags, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_DISABLE, flags, "disable the event", NULL, error);
}

int perfring_event_reset(int fd, unsigned int flags, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_RESET, flags, "reset the event", NULL, error);
}

int perfring_event_refresh(int fd, int samples, struct perfring_error *error)
{
	if (samples < 1)
		return PFR_FAIL(error, EINVAL, "a refresh is for one sample or more");
	return control(fd, PERF_EVENT_IOC_REFRESH, (uintptr_t)samples, "refresh the event",
		       "it must have a period, and must not have inherit", error);
}

int perfring_event_set_period(int fd, uint64_t period, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period, "change the period",
		       "the event must already sample, and the new value must be above 0 and "
		       "within the limits of its PMU and kernel.perf_event_max_sample_rate",
		       error);
}

int perfring_event_set_output(int fd, int output_fd, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)(intptr_t)output_fd,
		       "redirect the event",
		       "the other event needs a mapped ring, and the same CPU (or for CPU -1 the "
		       "same task), clock and write_backward",
		       error);
}

int perfring_event_set_filter(int fd, const char *filter, struct perfring_error *error)
{
	const int ret = control(fd, PERF_EVENT_IOC_SET_FILTER, (uintptr_t)filter, "be set",
				"it is malformed, names a field that the tracepoint lacks, or the "
				"event takes no filter",
				error);

	if (ret < 0)
		pfr_error_prefix(error, "the filter \"%s\"", filter);
	return ret;
}

int perfring_event_id(int fd, uint64_t *id, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_ID, (uintptr_t)id, "get the event's id", NULL, error);
}

int perfring_event_pause_output(int fd, bool pause, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_PAUSE_OUTPUT, pause, "pause or resume the event",
		       "it has no mapped ring", error);
}

int perfring_event_set_bpf(int fd, int program_fd, struct perfring_error *error)
{
	return control(fd, PERF_EVENT_IOC_SET_BPF, (uintptr_t)program_fd, "attach the BPF program",
		       "it is not a program of the type that this event runs", error);
}

int perfring_event_query_bpf(int fd, uint32_t *ids, size_t capacity, struct perfring_error *error)
{
	/* A struct perf_event_query_bpf, with room for its ids. */
	struct {
		uint32_t capacity, count;
		uint32_t ids[PROGRAM_LIMIT];
	} query = { .capacity = PROGRAM_LIMIT };
	const int ret = control(fd, PERF_EVENT_IOC_QUERY_BPF, (uintptr_t)&query,
				"list the BPF programs", "the event is not a tracepoint", error);

	if (ret < 0)
		return ret;
	for (size_t i = 0; i < PFR_MIN(capacity, query.count); i++)
		ids[i] = query.ids[i];
	return (int)query.count;
}

int perfring_event_modify(int fd, const struct perfring_attr *attr, struct perfring_error *error)
{
	struct perfring_attr raw = *attr;
	const int ret = perfring_attr_check(attr, error);

	if (ret < 0)
		return ret;
	raw.size = pfr_attr_size(attr);
	return control(fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&raw, "modify the event",
		       "only a breakpoint's address, length, access and disabled can change, to "
		       "values that it could be opened with",
		       error);
}

int perfring_event_read(int fd, uint64_t read_format, struct perfring_value *values,
			size_t capacity, struct perfring_error *error)
{
	uint64_t words[READ_LIMIT / sizeof(uint64_t)];
	struct perfring_values view;
	const ssize_t size = pfr_event_read(fd, words, sizeof(words));

	if (size <= 0)
		return pfr_event_read_failed(size, error);

	const int ret = perfring_values_decode(&view, read_format, words, (size_t)size, error);

	if (ret < 0)
		return ret;
	if (view.count > capacity)
		return PFR_FAIL(error, ENOSPC, "the group has %zu counters, with room for %zu",
				view.count, capacity);
	for (size_t i = 0; i < view.count; i++)
		values[i] = perfring_values_get(&view, i);
	return (int)view.count;
}
