/* SPDX-License-Identifier: MIT */
/**
 * stack - the traced system: its threads and address spaces, their stacks, and names for them
 *
 * Pass every record to `perfring_system_update`, in time order, and each sample to
 * `perfring_system_stack`. Stacks are interned, so count them by pointer or by id, and name their
 * frames when you report. Stacks, symbols, modules and source lines live as long as the system,
 * whatever becomes of the process.
 *
 * A file is used only if its build id or its inode matches the mapping, or if a recording gives no
 * build id and your `sysroot` has the file. Kernel names come from this boot, or from perf's copy
 * for the recorded kernel. Nothing is fetched from the network.
 *
 * A system keeps files open, and belongs to the process that made it. A forked child may free its
 * copy. There, every call that takes an error fails with -EPERM.
 */
#ifndef PERFRING_STACK_H
#define PERFRING_STACK_H

#include <perfring/record.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What is known of the traced machine. One thread may use it at a time. */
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

/** Frees a system, with its stacks, symbols, modules and source lines. */
PERFRING_API void perfring_system_free(struct perfring_system *system);

/** Learns from FORK, EXIT, COMM, MMAP, MMAP2 and KSYMBOL records, and ignores the others. */
PERFRING_API int perfring_system_update(struct perfring_system *system,
					const struct perfring_record *record,
					struct perfring_error *error);

/**
 * Returns the name that thread `tid` has now, or NULL if no record has given one. The last 1,024
 * threads to exit are still known. The name is valid until the next `perfring_system_update`,
 * `perfring_system_read_stack` or `perfring_system_frame`.
 */
PERFRING_API const char *perfring_system_thread_name(const struct perfring_system *system,
						     pid_t tid);

/**
 * A place in code: the instruction that was running, or a byte of the call that a caller is in.
 * Within one system, a place in a file or in the kernel has the same value in every process, so a
 * frame can be a key. It is never 0.
 */
typedef uint64_t perfring_frame;

/** Returns whose code `frame` is. */
PERFRING_INLINE enum perfring_mode perfring_frame_mode(perfring_frame frame)
{
	return (enum perfring_mode)((frame >> 61) - 1);
}

/**
 * Gives the frame for `address` in process `pid`, such as a sample's `ip` or a function pointer.
 * For a return address, pass the address less one. `mode` says whose address it is, and `pid`
 * matters only for PERFRING_MODE_USER. Unless the system holds a recording, a process that no
 * record has described is looked up in /proc.
 *
 * Fails with -ENOENT if the address is in none of the process's executable mappings.
 */
PERFRING_API int perfring_system_frame(struct perfring_system *system, pid_t pid,
				       enum perfring_mode mode, uint64_t address,
				       perfring_frame *frame, struct perfring_error *error);

/** Why a stack ends where it does. From PERFRING_STOP_MEMORY on, its outer frames are missing. */
enum perfring_stop {
	PERFRING_STOP_ROOT,	   /* the thread's outermost frame */
	PERFRING_STOP_CALLCHAIN,   /* the sample's own frames ended, and do not say why */
	PERFRING_STOP_MEMORY,	   /* the stack goes on past the dump */
	PERFRING_STOP_DEPTH,	   /* the kernel's limit on frames, or ours */
	PERFRING_STOP_UNMAPPED,	   /* an address in no executable mapping */
	PERFRING_STOP_NO_FILE,	   /* the mapped file is missing, or is another file now */
	PERFRING_STOP_NO_RULE,	   /* no usable unwind table, and no frame pointer */
	PERFRING_STOP_REGISTER,	   /* finding the caller takes a register that is unknown */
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
 * Gives the stack of a sample. Its user frames come from the first of these that it has: registers
 * with a stack dump, a branch stack of calls, a callchain, or the sampled address alone. The stack
 * of a precise sample is that of its exact `ip`.
 *
 * Fails with -EINVAL for a record that is not a SAMPLE or CALLCHAIN_DEFERRED.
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
 * reads it. The entries are valid until you call this again.
 *
 * Fails with -ENOENT if the process does not map one of the frames, and with -EMSGSIZE if the
 * callchain would not fit a record.
 */
PERFRING_API int perfring_system_callchain(struct perfring_system *system,
					   const struct perfring_stack *stack, pid_t pid,
					   struct perfring_callchain *callchain,
					   struct perfring_error *error);

/** A function, or an address that no symbol covers. Only the library makes one. */
struct perfring_symbol {
	const char *name;    /* demangled, or such as "libc.so.6+0x2724a" and "[unknown]" */
	const char *mangled; /* as the symbol table has it, or NULL if no symbol covers the frame */
	const char *path;    /* the mapped file, or such as "[kernel]", "[vdso]" and "[jit]" */
	uint32_t id;	     /* counts from 0 as symbols are first seen */
	bool lacks_file;     /* the file is missing, or is another file now */
	/*
	 * Where the function is, as `perfring_system_module` gives addresses. Both are 0 if no
	 * symbol covers the frame, and for JIT code, where one function has many places.
	 */
	uint64_t start, size;
};

/**
 * Names a frame. The frames of one function give the same pointer. Tables are loaded on first use,
 * and a frame that was named before costs one hash probe. Names are bytes from the traced program:
 * escape them for your output.
 */
PERFRING_API int perfring_system_symbol(struct perfring_system *system, perfring_frame frame,
					const struct perfring_symbol **symbol,
					struct perfring_error *error);

/** Returns a frame's offset in its file, or its address if it is in the kernel or in JIT code. */
PERFRING_API uint64_t perfring_system_offset(const struct perfring_system *system,
					     perfring_frame frame);

/** What kind of code a module holds. Later versions may add kinds. */
enum perfring_module_kind {
	PERFRING_MODULE_UNKNOWN, /* an address in no mapping, in a guest or in the hypervisor */
	PERFRING_MODULE_ELF,	 /* a program, a library or the vDSO */
	PERFRING_MODULE_JIT,	 /* code that a process made while it ran */
	PERFRING_MODULE_KERNEL,	 /* the kernel, with its own modules and BPF programs */
};

/**
 * A range of code from one source, which is what pprof calls a mapping. For an ELF file it is one
 * executable segment, and most files have only one. Only the library makes a module.
 *
 * An ELF module's addresses are the file's own, as nm and addr2line show them, so they are the same
 * in every process. If the file is missing, they are offsets in it. Either way, an address is at
 * `address - start + offset` in the file. Other kinds have the addresses at which the code ran.
 */
struct perfring_module {
	const char *path;      /* as in perfring_symbol */
	uint64_t start, limit; /* its addresses are from `start` to just below `limit` */
	uint64_t offset;       /* of `start` in the file, or 0 if it is no file */
	struct perfring_build_id build_id; /* of size 0 if it is no file, or none is known */
	enum perfring_module_kind kind;
	uint32_t id;	 /* counts from 0 as modules are first asked for */
	bool lacks_file; /* the file is missing, or is another file now */
};

/**
 * Gives the module that holds `frame`, and the frame's address in it. Every frame has a module,
 * and the frames of one module give the same pointer. It loads no table.
 */
PERFRING_API int perfring_system_module(struct perfring_system *system, perfring_frame frame,
					const struct perfring_module **module, uint64_t *address,
					struct perfring_error *error);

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
