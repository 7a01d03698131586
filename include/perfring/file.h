/* SPDX-License-Identifier: MIT */
/**
 * file - perf.data recordings: read one as a stream, or write one
 *
 * The reader takes what perf, simpleperf and hiperf write: file and pipe mode, either byte order,
 * zstd, and the folders of `perf record --threads`. Its memory does not grow with the recording.
 *
 * A damaged recording gives every record that can be read. After the last of them its stream fails,
 * with the offset and the cause: -ENODATA if the recording is cut short or its writer never
 * finished, -EBADMSG if it is malformed, or -EFBIG if it is past a limit.
 *
 * A forked child can free its copy of a file or a writer, and the parent's is not affected. Reading
 * or writing fails there with -EPERM.
 */
#ifndef PERFRING_FILE_H
#define PERFRING_FILE_H

#include <perfring/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_file;

/** How to read a recording. */
struct perfring_file_options {
	size_t size;
	size_t order_memory; /* bytes for putting records in time order; 0 means 32 MiB */
	bool file_order;     /* deliver records as they are stored, not by time */
	bool tool_records;   /* also deliver those of the recording tool, types 64 and up, undecoded
			      */
};

/** Opens the recording at `path`, a file or a folder, and reads its header. */
PERFRING_API int perfring_file_new(struct perfring_file **file, const char *path,
				   const struct perfring_file_options *options,
				   struct perfring_error *error);

/**
 * Opens the recording that starts at the position of `fd`, and waits for its header. The descriptor
 * stays yours, and a regular file's position does not move. A recording in file mode that comes
 * through a pipe is first copied to an unnamed file in TMPDIR.
 */
PERFRING_API int perfring_file_new_fd(struct perfring_file **file, int fd,
				      const struct perfring_file_options *options,
				      struct perfring_error *error);

/** Frees a file, with its stream and its header. */
PERFRING_API void perfring_file_free(struct perfring_file *file);

/** Returns the file's stream, which also gives the events, their names and their formats. */
PERFRING_API struct perfring_stream *perfring_file_stream(struct perfring_file *file);

/** Where one CPU sits. Unknown members are -1. */
struct perfring_file_cpu {
	int32_t core, die, socket;
};

/** One NUMA node. */
struct perfring_file_node {
	uint32_t id;
	uint64_t memory, memory_free; /* bytes */
	const char *cpus;	      /* such as "0-7,16-23" */
};

/** One PMU. Its events have this `type` in their attrs. */
struct perfring_file_pmu {
	uint32_t type;
	const char *name;
	const char *cpus; /* for one core type of a hybrid CPU, or else "" */
};

/**
 * What a recording says of itself. Only the library makes one. Unknown members are 0 or "".
 *
 * perf writes all of this last, so a file that is cut short has none of it. If such a file proves
 * to come from this machine, its `origin` names this machine.
 */
struct perfring_header {
	const struct perfring_origin *origin; /* architecture, host, kernel and build ids */
	const char *tool_version;
	const char *const *command_line; /* ends in NULL */

	const char *cpu_description;
	const char *cpu_id;
	uint32_t cpus_online, cpus_available;
	uint64_t memory;		      /* bytes */
	const struct perfring_file_cpu *cpus; /* by CPU number */
	size_t cpu_count;
	const char *const *socket_cpus; /* the CPU list of each socket; ends in NULL */
	const char *const *core_cpus;	/* the CPU list of each core; ends in NULL */
	const struct perfring_file_node *nodes;
	size_t node_count;
	const struct perfring_file_pmu *pmus;
	size_t pmu_count;

	/* One moment on both the clock of the records and the wall clock, in nanoseconds. */
	uint64_t clock_time, wall_time;
	int32_t clockid; /* -1 if unknown */

	bool pipe;	 /* pipe mode: the header can grow as the stream is read */
	bool swapped;	 /* in the other byte order; raw data and tool records stay in it */
	bool compressed; /* with zstd */
	bool incomplete; /* cut short or never finished; certain once the stream has ended */
};

/** Returns the header. It lives as long as the file, and is updated as the stream is read. */
PERFRING_API const struct perfring_header *perfring_file_header(const struct perfring_file *file);

/** How far a file has been read, in bytes as stored. */
struct perfring_progress {
	uint64_t done;
	uint64_t total; /* 0 if unknown */
};

/** Returns the progress. It includes records that have been read and are not yet delivered. */
PERFRING_API struct perfring_progress perfring_file_progress(const struct perfring_file *file);

/** Like `perfring_record_type_name`, and it also knows perf's own, such as "FINISHED_ROUND". */
PERFRING_API const char *perfring_file_type_name(const struct perfring_file *file, uint32_t type);

struct perfring_writer;

/** How to write a recording. */
struct perfring_writer_options {
	size_t size;
	char *const *command_line; /* for the header; ends in NULL */
	/* For a copy of another recording: that one's header, in place of this machine's. */
	const struct perfring_header *header;
	int compression; /* a zstd level from 1 to 19, or 0 for none */
	bool pipe;	 /* use pipe mode; an output that cannot seek gets it anyway */
};

/**
 * Prepares a recording at `path`, with mode 0600. A file that is already there is replaced only by
 * the first record, or by `perfring_writer_finish`. The options' command line must last until then.
 * A recording that is being copied must stay open until the copy is finished.
 */
PERFRING_API int perfring_writer_new(struct perfring_writer **writer, const char *path,
				     const struct perfring_writer_options *options,
				     struct perfring_error *error);

/** Prepares a recording on `fd`, which stays yours. A pipe with no reader gives -EPIPE. */
PERFRING_API int perfring_writer_new_fd(struct perfring_writer **writer, int fd,
					const struct perfring_writer_options *options,
					struct perfring_error *error);

/** Frees a writer. An unfinished recording keeps what was flushed, and reads as incomplete. */
PERFRING_API void perfring_writer_free(struct perfring_writer *writer);

/**
 * Declares an event, and returns its index. All events come before the first record. `event` is
 * copied, and may be a stream's event with a changed attr.
 *
 * If there are several, a reader must be able to tell their records apart. Each then needs ids, and
 * either all have PERF_SAMPLE_IDENTIFIER, or all have the same `sample_type` with PERF_SAMPLE_ID.
 * A capture's events are like that once it has a target.
 */
PERFRING_API int perfring_writer_add(struct perfring_writer *writer,
				     const struct perfring_stream_event *event,
				     struct perfring_error *error);

/** Declares every event of `stream`, in order. */
PERFRING_API int perfring_writer_add_stream(struct perfring_writer *writer,
					    const struct perfring_stream *stream,
					    struct perfring_error *error);

/**
 * Writes a record that a stream has delivered. Give records in time order, as a stream does. The
 * writer adds what perf needs to name frames: the kernel's mappings, and the build ids of mapped
 * files.
 *
 * After a failure to write, such as -ENOSPC, what was flushed stays readable and every later call
 * fails in the same way.
 */
PERFRING_API int perfring_writer_write(struct perfring_writer *writer,
				       const struct perfring_record *record,
				       struct perfring_error *error);

/**
 * Writes a record that you made or changed, in the layout that was declared for `record->event`.
 * `detail` may be NULL for zeros.
 */
PERFRING_API int perfring_writer_encode(struct perfring_writer *writer,
					const struct perfring_record *record,
					const struct perfring_detail *detail,
					struct perfring_error *error);

/**
 * Writes out the records so far, so that they survive if the process is killed. The writer does so
 * by itself when they reach 256 KiB or span 100 ms. Call it when your stream is idle.
 */
PERFRING_API int perfring_writer_flush(struct perfring_writer *writer,
				       struct perfring_error *error);

/** Flushes, adds the build ids, and marks the recording complete. */
PERFRING_API int perfring_writer_finish(struct perfring_writer *writer,
					struct perfring_error *error);

#ifdef __cplusplus
}
#endif

#endif
