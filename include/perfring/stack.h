/* SPDX-License-Identifier: MIT */
/**
 * stack - the traced system: its threads and address spaces, their stacks, and names for them
 *
 * Pass every record to `perfring_system_update`, in time order, and each sample to
 * `perfring_system_stack`. Stacks are interned, so count them by pointer or by id, and name their
 * frames when you report. Stacks, symbols and source lines live as long as the system, whatever
 * becomes of the process.
 *
 * A file is used only if its build id or its inode matches the mapping, and kernel names only for
 * records of this boot. Nothing is fetched from the network.
 */
#ifndef PERFRING_STACK_H
#define PERFRING_STACK_H

#include <perfring/record.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perfring_system;

/** What turns registers and stack memory into frames. */
enum perfring_unwinder {
	PERFRING_UNWINDER_RULES,     /* cached rules, for x86-64 and arm64 on any machine */
	PERFRING_UNWINDER_LIBUNWIND, /* loaded when chosen; this machine's architecture only */
};

/** Where to look for files, and how to unwind. The system copies the strings. */
struct perfring_system_options {
	size_t size;
	const char *sysroot;	   /* a copy of the traced machine's files, tried first */
	const char *debug_folders; /* separated by colons, and tried before /usr/lib/debug */
	enum perfring_unwinder unwinder;
};

/** Makes a system that knows of no process yet. Use one for each capture or recording. */
PERFRING_API int perfring_system_new(struct perfring_system **system,
				     const struct perfring_system_options *options,
				     struct perfring_error *error);

/** Frees a system, with its stacks, symbols and source lines. */
PERFRING_API void perfring_system_free(struct perfring_system *system);

/** Learns from FORK, EXIT, COMM, MMAP, MMAP2 and KSYMBOL records, and ignores the others. */
PERFRING_API int perfring_system_update(struct perfring_system *system,
					const struct perfring_record *record,
					struct perfring_error *error);

/**
 * Returns the name that thread `tid` has now, or NULL if no record has given one. It is valid
 * until the next update or outside read. The last 256 threads to exit are still known.
 */
PERFRING_API const char *perfring_system_thread_name(const struct perfring_system *system,
						     pid_t tid);

/**
 * A place in code: the instruction that was running, or the last byte of a call. Within one system
 * the same place has the same value in every process, so a frame can be a key. It is never 0.
 */
typedef uint64_t perfring_frame;

/** Returns whose code `frame` is. */
PERFRING_INLINE enum perfring_mode perfring_frame_mode(perfring_frame frame)
{
	return (enum perfring_mode)((frame >> 61) - 1);
}

/** Why a stack ends where it does. From PERFRING_STOP_MEMORY on, it is cut short of its root. */
enum perfring_stop {
	PERFRING_STOP_ROOT,	   /* the thread's outermost frame */
	PERFRING_STOP_CALLCHAIN,   /* the sample's own frames ended, and do not say why */
	PERFRING_STOP_MEMORY,	   /* the stack goes on past the dump */
	PERFRING_STOP_DEPTH,	   /* the kernel's limit on frames, or ours */
	PERFRING_STOP_UNMAPPED,	   /* an address in no executable mapping */
	PERFRING_STOP_NO_FILE,	   /* the mapped file is missing, or is another file now */
	PERFRING_STOP_NO_RULE,	   /* no usable unwind table, and no frame pointer */
	PERFRING_STOP_REGISTER,	   /* a rule needs a register whose value is unknown */
	PERFRING_STOP_ARCHITECTURE /* neither x86-64 nor arm64 code */
};

/** Returns a few words for a person, such as "the stack dump ended". */
PERFRING_API const char *perfring_stop_text(enum perfring_stop stop);

/** An interned stack: equal stacks are the same pointer. Only the library makes one. */
struct perfring_stack {
	const perfring_frame *frames; /* innermost first, so the kernel's come first */
	uint32_t depth;		      /* how many; it can be 0 */
	uint32_t id;		      /* counts from 0 as stacks are first seen */
	enum perfring_stop stop;
	bool cut; /* outer frames are known to be missing */
};

/**
 * Gives the stack of a sample. User frames are unwound from its registers and stack dump if it has
 * them, and are its callchain's otherwise; with neither, the stack is the sampled address. Fails
 * with -EINVAL for a record that is not a SAMPLE or CALLCHAIN_DEFERRED.
 */
PERFRING_API int perfring_system_stack(struct perfring_system *system,
				       const struct perfring_record *record,
				       const struct perfring_stack **stack,
				       struct perfring_error *error);

/**
 * Reads the stack of a blocked thread, without stopping or signalling it. Kernel frames are there
 * if the caller may see them. A process that no record has described is looked up in /proc.
 *
 * Fails with -EAGAIN if the thread is running or ran meanwhile, with -ESRCH if it is gone, and
 * with -EPERM if the caller may not trace it.
 */
PERFRING_API int perfring_system_read_stack(struct perfring_system *system, pid_t pid, pid_t tid,
					    const struct perfring_stack **stack,
					    struct perfring_error *error);

/**
 * Writes `stack` as a callchain with the addresses that its frames have now in process `pid`.
 * A sample that holds only this callchain gives the same stack again, `stop` included, and perf
 * reads it. The entries are valid until the next call on the system. Fails with -ENOENT if the
 * process does not map one of the frames.
 */
PERFRING_API int perfring_system_callchain(struct perfring_system *system,
					   const struct perfring_stack *stack, pid_t pid,
					   struct perfring_callchain *callchain,
					   struct perfring_error *error);

/** A function, or an address that no symbol covers. Only the library makes one. */
struct perfring_symbol {
	const char *name;    /* demangled; else "libc.so.6+0x2724a" or "[unknown]" */
	const char *mangled; /* as the symbol table has it, or NULL if no symbol covers the frame */
	const char *path;    /* the mapped file, or such as "[kernel]", "[vdso]" and "[jit]" */
	uint32_t id;	     /* counts from 0 as symbols are first seen */
	bool lacks_file;     /* the file is missing, or is another file now */
};

/**
 * Names a frame. The frames of one function give the same pointer. Tables are loaded on first use,
 * and a frame that was named before costs one hash probe. Names are bytes from the traced program:
 * escape them for your output.
 */
PERFRING_API int perfring_system_symbol(struct perfring_system *system, perfring_frame frame,
					const struct perfring_symbol **symbol,
					struct perfring_error *error);

/** Returns a frame's offset in its file; in the kernel and in JIT code, its address. */
PERFRING_API uint64_t perfring_system_offset(const struct perfring_system *system,
					     perfring_frame frame);

/** A line of source code. Unknown strings are "", and unknown numbers are 0. */
struct perfring_source {
	const char *function;
	const char *file;
	uint32_t line, column;
};

/**
 * Gives a frame's source lines, and returns how many: one for each inlined call, innermost first,
 * then one for the function that holds them. Returns 0 if there is no debug information.
 * This call alone uses libdw, which may crash if memory runs out.
 */
PERFRING_API int perfring_system_source(struct perfring_system *system, perfring_frame frame,
					const struct perfring_source **lines,
					struct perfring_error *error);

#ifdef __cplusplus
}
#endif

#endif
