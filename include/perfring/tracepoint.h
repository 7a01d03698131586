/* SPDX-License-Identifier: MIT */
/**
 * tracepoint - the fields of a tracepoint's samples, by name
 *
 * Load the format and look each field up once. Reading a field from a sample's raw data is then a
 * bounds check and a load:
 *
 *     perfring_tracepoint_new(&tracepoint, "sched:sched_switch", &error);
 *     perfring_tracepoint_field(tracepoint, "next_pid", &next_pid, &error);
 *
 *     perfring_record_detail(&record, &detail);
 *     if (perfring_field_number(next_pid, detail.raw, &number))
 *             use(number);
 *
 * Formats come from tracefs, which root can read even where it is not mounted, or from a recording.
 * A tracepoint never changes, so threads may share one. Task ids in fields are those of the root
 * pid namespace.
 *
 * libtraceevent, which parses formats, crashes if one of its allocations fails. Loading fails with
 * -ENOMEM unless there is ample memory for it, but another thread could still take that memory.
 */
#ifndef PERFRING_TRACEPOINT_H
#define PERFRING_TRACEPOINT_H

#include <perfring/record.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_tracepoint;

/** Loads this kernel's tracepoint `name`, such as "sched:sched_switch". */
PERFRING_API int perfring_tracepoint_new(struct perfring_tracepoint **tracepoint, const char *name,
					 struct perfring_error *error);

/**
 * Loads this kernel's tracepoint whose id is the attr's `config`. That takes a search of tracefs
 * unless the attr has the tracepoint's name.
 */
PERFRING_API int perfring_tracepoint_new_from_attr(struct perfring_tracepoint **tracepoint,
						   const struct perfring_attr *attr,
						   struct perfring_error *error);

/** The text of a `format` file, and the machine that it came from. */
struct perfring_tracepoint_source {
	const char *system; /* such as "sched" */
	const char *text;   /* need not end in NUL */
	size_t length;
	unsigned int long_size; /* 4 or 8 */
	bool big_endian;
};

/** Parses a format from another machine or time. Fails with -EBADMSG if it is malformed. */
PERFRING_API int
perfring_tracepoint_new_from_source(struct perfring_tracepoint **tracepoint,
				    const struct perfring_tracepoint_source *source,
				    struct perfring_error *error);

/** Frees a tracepoint, with its fields and strings. */
PERFRING_API void perfring_tracepoint_free(struct perfring_tracepoint *tracepoint);

/** Returns the id: the `config` of its attrs. */
PERFRING_API uint64_t perfring_tracepoint_id(const struct perfring_tracepoint *tracepoint);

/** Returns the name without the system, such as "sched_switch". */
PERFRING_API const char *perfring_tracepoint_name(const struct perfring_tracepoint *tracepoint);

/** Returns the system and the format text, which here ends in NUL. */
PERFRING_API const struct perfring_tracepoint_source *
perfring_tracepoint_format(const struct perfring_tracepoint *tracepoint);

/** What a field holds. */
enum perfring_field_kind {
	PERFRING_FIELD_NUMBER,
	PERFRING_FIELD_STRING,
	PERFRING_FIELD_ARRAY, /* of numbers; of bytes if its type is unknown */
};

/** One field. Only the library makes one, and it lives as long as its tracepoint. */
struct perfring_field {
	const char *name;
	const char *type; /* as declared, such as "pid_t" */
	enum perfring_field_kind kind;
	uint32_t offset, size; /* of the field, or of what locates a dynamic one */
	uint32_t element_size; /* 1, 2, 4 or 8 */
	bool is_signed;
	bool is_pointer;
	bool is_common;	  /* every tracepoint starts with it */
	bool is_dynamic;  /* its place and length are in each sample */
	bool is_relative; /* that place counts from the end of the field */
	bool is_swapped;  /* its byte order is not this machine's */
};

/** Looks a field up. Fails with -ENOENT, naming the fields that there are. */
PERFRING_API int perfring_tracepoint_field(const struct perfring_tracepoint *tracepoint,
					   const char *name, const struct perfring_field **field,
					   struct perfring_error *error);

/** Returns field `index`, the common ones first, or NULL after the last. */
PERFRING_API const struct perfring_field *
perfring_tracepoint_field_at(const struct perfring_tracepoint *tracepoint, size_t index);

/** Reads a number, sign-extended if it is signed. False if it is not one, or not within `raw`. */
PERFRING_API bool perfring_field_number(const struct perfring_field *field,
					struct perfring_bytes raw, int64_t *number);

/** Reads element `index` of an array as `perfring_field_number` would. False past the last. */
PERFRING_API bool perfring_field_element(const struct perfring_field *field,
					 struct perfring_bytes raw, size_t index, int64_t *number);

/**
 * Gives a field's bytes inside `raw`; for a string, those before its NUL, which may be missing.
 * False if they are not within `raw`.
 */
PERFRING_API bool perfring_field_bytes(const struct perfring_field *field,
				       struct perfring_bytes raw, struct perfring_bytes *bytes);

/** What the CPU was running at a hit. */
enum perfring_context {
	PERFRING_CONTEXT_TASK,
	PERFRING_CONTEXT_SOFTIRQ,
	PERFRING_CONTEXT_HARDIRQ,
	PERFRING_CONTEXT_NMI,
};

/** The tasks of one hit. Ids that the data does not give are -1. */
struct perfring_hit {
	/* In an interrupt, the current task only happened to be there. */
	enum perfring_context context;
	/* The task on the CPU. The sample's tid, ip, callchain and stack are always this one's. */
	int32_t current_tid;
	/* The task that was woken, moved or accounted; for other tracepoints, the current one. */
	int32_t target_tid;
};

/** Says whom a hit is about, and whose callchain it carries. */
PERFRING_API struct perfring_hit
perfring_tracepoint_hit(const struct perfring_tracepoint *tracepoint, struct perfring_bytes raw);

/** Why a task left the CPU. */
enum perfring_state {
	PERFRING_STATE_UNKNOWN,
	PERFRING_STATE_RUNNABLE,	/* R */
	PERFRING_STATE_INTERRUPTIBLE,	/* S */
	PERFRING_STATE_UNINTERRUPTIBLE, /* D */
	PERFRING_STATE_STOPPED,		/* T, t */
	PERFRING_STATE_DEAD,		/* X, x, Z */
	PERFRING_STATE_IDLE,		/* I, P: a kernel thread without work */
};

/** Enough for any letters of `perfring_tracepoint_state`. */
#define PERFRING_STATE_TEXT_SIZE 40U

/**
 * Interprets a `prev_state` of sched_switch by the tracepoint's own format. `letters`, unless it is
 * NULL, has PERFRING_STATE_TEXT_SIZE bytes and gets what the kernel prints: "S", "R+" or "D|K".
 */
PERFRING_API enum perfring_state
perfring_tracepoint_state(const struct perfring_tracepoint *tracepoint, int64_t prev_state,
			  char *letters);

#ifdef __cplusplus
}
#endif

#endif
