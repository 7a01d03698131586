/* SPDX-License-Identifier: MIT */
/**
 * capture - a live stream: events on a target, over all CPUs, in time order
 *
 * Add the events, name one or more targets, then read the stream until it ends. Events share one
 * ring for each CPU, and the capture adds an event of its own, last, for FORK, EXIT, COMM and
 * MMAP2.
 *
 * To keep records apart and in order, every attr gets `sample_id_all`, CLOCK_MONOTONIC and the
 * IDENTIFIER, TID, TIME and CPU fields. `perfring_now` reads the clock as records have it.
 *
 * Losses arrive as LOST records, at the time when they began, including those that the kernel
 * itself never reports. A LOST record with a count of 0 marks the end of a loss, or either end of a
 * stretch in which its CPU could not be seen.
 *
 * In a forked child, a capture can only be freed. Its other calls fail with -EPERM.
 */
#ifndef PERFRING_CAPTURE_H
#define PERFRING_CAPTURE_H

#include <perfring/ring.h>
#include <perfring/stream.h>
#include <perfring/task.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_capture;

/** How to capture. */
struct perfring_capture_options {
	size_t size;
	const char *cpus;   /* such as "0,2,16-27"; by default all, also those that come online */
	size_t ring_size;   /* bytes for each CPU; by default sized to the samples and the memory */
	uint64_t slack_ns;  /* how long a record may take from its stamp to its ring; 10 ms */
	bool no_side_band;  /* add no event for FORK, EXIT, COMM and MMAP2 */
	bool no_inherit;    /* do not follow new threads and children */
	bool cpu_wide;	    /* attach through CPU-wide events, and drop other tasks' records */
	uint8_t padding[5]; /* ignored */
	bool descendants;   /* attaching to a process also takes those that it has now */
	bool no_children;   /* follow new threads, but no child process */
};

/** Makes an empty capture. */
PERFRING_API int perfring_capture_new(struct perfring_capture **capture,
				      const struct perfring_capture_options *options,
				      struct perfring_error *error);

/** Closes the events and frees the capture with its stream. Its targets carry on. */
PERFRING_API void perfring_capture_free(struct perfring_capture *capture);

/** Returns the capture's stream. */
PERFRING_API struct perfring_stream *perfring_capture_stream(struct perfring_capture *capture);

/**
 * Adds an event, before the first target, and returns its index. Its records carry `context`.
 * An attr with `joins_group` joins the group of the event before it. At least one event needs a
 * period or a frequency, unless it has `inherit_stat` or is the dummy event.
 */
PERFRING_API int perfring_capture_add(struct perfring_capture *capture,
				      const struct perfring_attr *attr, void *context,
				      struct perfring_error *error);

/** How one event differs from the others. */
struct perfring_capture_event_options {
	size_t size;
	size_t ring_size;  /* its lane's rings are this large, as far as the limits allow */
	unsigned int lane; /* 0 to 3: a lane has rings of its own, so others cannot crowd it out */
	bool paused;	   /* off until `perfring_capture_enable` */
	bool system_wide;  /* on every task, whatever the targets are */
	bool emitted;	   /* never opened: its records come from `perfring_capture_emit` */
};

/** Sets the options of event `index`, before the first target. */
PERFRING_API int perfring_capture_configure(struct perfring_capture *capture, size_t index,
					    const struct perfring_capture_event_options *options,
					    struct perfring_error *error);

/**
 * Runs `argv`, and follows it from its exec on, with its threads and children. The stream ends when
 * that process exits, even if it leaves others behind. Returns its process id.
 */
PERFRING_API int perfring_capture_spawn(struct perfring_capture *capture, char *const argv[],
					struct perfring_error *error);

/**
 * Like `perfring_capture_spawn`, for a command that you made and have not run. It stays yours. If
 * the stream has been stopped, the command does not start, and this fails with -ECANCELED.
 */
PERFRING_API int perfring_capture_run(struct perfring_capture *capture,
				      struct perfring_command *command,
				      struct perfring_error *error);

/** Waits for the command, and returns its exit status as `perfring_command_wait` does. */
PERFRING_API int perfring_capture_wait(struct perfring_capture *capture,
				       struct perfring_error *error);

/**
 * Follows a running process, 0 for the caller's, with all its threads and its later children. What
 * ran before arrives as FORK, COMM and MMAP2 records. The stream ends when all its targets have.
 * The option `descendants` adds the children that it has already, and theirs.
 */
PERFRING_API int perfring_capture_attach_process(struct perfring_capture *capture, pid_t pid,
						 struct perfring_error *error);

/** Follows one thread, 0 for the caller, and nothing that it starts. */
PERFRING_API int perfring_capture_attach_thread(struct perfring_capture *capture, pid_t tid,
						struct perfring_error *error);

/**
 * Follows the tasks in and below a cgroup, until the stream is stopped. `path` is its folder or,
 * if that is no cgroup, a path as /proc/PID/cgroup gives it.
 */
PERFRING_API int perfring_capture_attach_cgroup(struct perfring_capture *capture, const char *path,
						struct perfring_error *error);

/** Follows everything on the chosen CPUs, until the stream is stopped. */
PERFRING_API int perfring_capture_attach_system(struct perfring_capture *capture,
						struct perfring_error *error);

/**
 * Merges a producer's ring into the stream as event `index`, which must be `emitted`. Its records
 * have that event's layout, as `perfring_stream_event_at` gives it, and `perfring_now` times.
 * `wakeup_fd` may be -1. Both descriptors stay yours.
 */
PERFRING_API int perfring_capture_attach_ring(struct perfring_capture *capture, size_t index,
					      int fd, int wakeup_fd, struct perfring_error *error);

/**
 * Puts a record of yours into the stream as event `index`, in order of `record->time`. Take that
 * from `perfring_now`.
 */
PERFRING_API int perfring_capture_emit(struct perfring_capture *capture, size_t index,
				       const struct perfring_record *record,
				       const struct perfring_detail *detail,
				       struct perfring_error *error);

/** Turns event `index` on, for every target and CPU. */
PERFRING_API int perfring_capture_enable(struct perfring_capture *capture, size_t index,
					 struct perfring_error *error);

/** Turns event `index` off. */
PERFRING_API int perfring_capture_disable(struct perfring_capture *capture, size_t index,
					  struct perfring_error *error);

/**
 * Reads event `index`: its count and lost records over all targets and CPUs, and its times.
 * `time_running` is short of `time_enabled` where it had to share the hardware.
 */
PERFRING_API int perfring_capture_read(struct perfring_capture *capture, size_t index,
				       struct perfring_value *value, struct perfring_error *error);

/**
 * Returns one descriptor for your own event loop. When it is readable, call `perfring_stream_next`
 * with a timeout of 0 until that gives -EAGAIN or the end.
 */
PERFRING_API int perfring_capture_fd(const struct perfring_capture *capture);

/**
 * Returns the time up to which the stream had been delivered when it last gave -EAGAIN, by the
 * clock of `perfring_now`.
 */
PERFRING_API uint64_t perfring_capture_horizon(const struct perfring_capture *capture);

/**
 * Returns notice `index`, or NULL after the last. A notice tells a person of something short of an
 * error, such as a ring that had to shrink or a set-user-ID program that left the capture's view.
 */
PERFRING_API const char *perfring_capture_notice(const struct perfring_capture *capture,
						 size_t index);

#ifdef __cplusplus
}
#endif

#endif
