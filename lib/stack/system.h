/* SPDX-License-Identifier: MIT */
/*
 * The traced system. A process is a sorted list of mappings. A module is what they map, shared by
 * every process that maps it and kept for the life of the system, so that frames can refer to it.
 *
 * Calls that return int fail only with a pfr_shortage, unless they take an error.
 */
#ifndef PFR_STACK_SYSTEM_H
#define PFR_STACK_SYSTEM_H

#include <perfring/stack.h>

#include "base/table.h"
#include "image/image.h"
#include "task/blocked.h"

/*
 * A frame is its mode plus one in 3 bits. Then a user frame has a module's index in 21 bits and an
 * offset in 40; any other has its address, less the sign extension.
 */
#define PFR_MODE_SHIFT 61
#define PFR_MODULE_SHIFT 40
#define PFR_MODULE_LIMIT (1U << (PFR_MODE_SHIFT - PFR_MODULE_SHIFT))
#define PFR_OFFSET_MASK ((1ULL << PFR_MODULE_SHIFT) - 1)
#define PFR_ADDRESS_MASK ((1ULL << PFR_MODE_SHIFT) - 1)

static inline perfring_frame pfr_frame(enum perfring_mode mode, uint64_t address)
{
	return (uint64_t)(mode + 1) << PFR_MODE_SHIFT | (address & PFR_ADDRESS_MASK);
}

/* Module 0 stands for every user address that is in no mapping. */
#define PFR_UNKNOWN_FRAME pfr_frame(PERFRING_MODE_USER, 0)

/* The most user frames that are unwound, and the most entries that a record has room for. */
#define PFR_DEPTH_LIMIT 4096
#define PFR_CALLCHAIN_LIMIT (PERFRING_RECORD_SIZE_MAX / 8)
#define PFR_FRAME_LIMIT (PFR_CALLCHAIN_LIMIT + PFR_DEPTH_LIMIT)

/* The perf-PID.map of one process. */
struct pfr_jit {
	pid_t pid;
	struct pfr_process_facts facts;
	uint64_t born_ns; /* on the wall clock, or 0; an older map is another process's */
	uint64_t attempts;
	bool ended;
	int fd;
	struct stat status; /* when it was last read */
	struct pfr_symbols symbols;
};

struct pfr_module {
	perfring_frame first; /* the frame of offset 0 */
	uint64_t base;	      /* the address of offset 0, for JIT code */
	struct pfr_jit *jit;  /* NULL unless it is anonymous memory */

	struct perfring_mmap identity; /* as it was first mapped, but `filename` is `path` */
	uint64_t mapped_ns;	       /* on the wall clock, or 0 */
	struct pfr_image *image;       /* NULL if the file was not found */
	bool used;		       /* some frame is in it */
	char path[];
};

struct pfr_mapping {
	uint64_t start, end;
	uint64_t bias; /* an address plus this is its frame */
	struct pfr_module *module;
};

struct pfr_process {
	pid_t pid, parent;
	uint64_t serial; /* tells it from others with its id, and from itself before an exec */
	uint64_t layout; /* a new serial whenever the mappings change */
	uint64_t born_ns;
	uint64_t last_exit;
	size_t live_threads;
	bool recorded;	     /* records keep its mappings up to date */
	uint64_t started_ns; /* from /proc, if that is where the mappings come from instead */
	PFR_VECTOR(struct pfr_mapping) mappings;
	PFR_VECTOR(struct pfr_module *) jits;
};

/* Remembers the mappings that were last used, by address, so that most frames search nothing. */
struct pfr_recent {
	uint64_t layout, start, size, bias;
};

/* Nearly every row comes down to this. */
struct pfr_rule {
	int32_t cfa;	/* from sp or fp */
	int32_t pc, fp; /* where they are saved, from the CFA; 0 if they are in their registers */
	enum pfr_rule_kind {
		PFR_RULE_FROM_SP,
		PFR_RULE_FROM_FP,
		PFR_RULE_CHAIN,	 /* no row: all that is left is to try the frame pointer */
		PFR_RULE_ROW,	 /* it takes the whole row */
		PFR_RULE_SIGNAL, /* so does a signal's trampoline */
		PFR_RULE_STOP,	 /* `cfa` is an enum perfring_stop */
	} kind;
};

/* The frame that was last seen with some stack pointer. */
struct pfr_seen {
	uint64_t layout, address;
	perfring_frame frame;
	struct pfr_rule rule;
};

#define PFR_SEEN_COUNT 1024
#define PFR_RECENT_COUNT 1024
#define PFR_EXITED_COUNT 256
#define PFR_OPEN_FILE_COUNT 64

/* How the records' machine compares with this one. Live records are of the same boot. */
struct pfr_trust {
	const struct perfring_origin *origin; /* only to compare with: it may be gone */
	size_t file_count;
	struct pfr_table build_ids; /* by the hash of a path */
	uint16_t machine; /* EM_X86_64 or EM_AARCH64; EM_NONE for another, EM_NUM if it is not said
			   */
	bool same_host, same_boot;
	bool same_kernel; /* the same build, on the same host, and not known to be another boot */
};

struct pfr_kernel {
	struct pfr_symbols symbols; /* from kallsyms */
	uint64_t loaded_at;
	struct pfr_symbols announced; /* by KSYMBOL records */
	bool announced_named;
	struct pfr_symbols recorded; /* a recording's mappings of the kernel and its modules */
	struct pfr_table places;     /* frames by the hash of a line of /proc/PID/stack */
};

struct pfr_system_exit {
	pid_t pid, tid;
};

struct perfring_system {
	struct pfr_search search;
	struct pfr_trust trust;
	struct pfr_kernel kernel;

	struct pfr_table threads, processes;
	uint64_t serials, exits;
	struct pfr_system_exit exited[PFR_EXITED_COUNT];
	struct pfr_process nobody; /* for a process that no record has told of */

	PFR_VECTOR(struct pfr_module *) modules;
	struct pfr_table files; /* the newest module of each identity */
	struct pfr_module *open_files[PFR_OPEN_FILE_COUNT];
	size_t opened;

	struct pfr_table rules, frame_sizes; /* by frame */
	struct pfr_row_cache *rows;
	struct pfr_libunwind *libunwind;

	struct pfr_table stacks, symbols; /* interned, by hash */
	PFR_VECTOR(char *) blocks;	  /* hold the stacks */
	size_t block_left;
	struct pfr_table named, sources; /* by frame */
	struct pfr_table described;

	int shortage; /* what went wrong where only a frame could be returned */
	struct pfr_recent recent[PFR_RECENT_COUNT];
	struct pfr_seen seen[PFR_SEEN_COUNT];
	uint64_t scratch[PFR_FRAME_LIMIT];
};

/* system.c */

/* Gives the message for a shortage. Other results pass through. */
int pfr_system_report(int result, struct perfring_error *error);

/* origin.c */

int pfr_trust_adopt(struct pfr_trust *trust, const struct perfring_origin *origin);

static inline int pfr_trust_update(struct pfr_trust *trust, const struct perfring_origin *origin)
{
	if (!origin || (origin == trust->origin && origin->file_count == trust->file_count))
		return 0;
	return pfr_trust_adopt(trust, origin);
}

/* What the recording's header says of `path`. */
struct perfring_build_id pfr_trust_build_id(const struct pfr_trust *trust, const char *path);

/* A time of `clock` on the wall clock. */
uint64_t pfr_wall_time(clockid_t clock, uint64_t time);

/* When `record` was written, on the wall clock, or 0 if that cannot be told. */
uint64_t pfr_trust_time(const struct pfr_trust *trust, const struct perfring_record *record);

static inline uint64_t pfr_nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* process.c */

static inline struct pfr_process *pfr_process_find(struct perfring_system *system, pid_t pid)
{
	struct pfr_process **found = pfr_table_find(&system->processes, (uint32_t)pid);

	return found ? *found : &system->nobody;
}

int pfr_process_fork(struct perfring_system *system, const struct perfring_record *record);
int pfr_process_exit(struct perfring_system *system, pid_t pid, pid_t tid);
int pfr_process_comm(struct perfring_system *system, const struct perfring_record *record);
int pfr_process_mmap(struct perfring_system *system, const struct perfring_record *record);
/* Reads a thread's name and its process's mappings from /proc, in place of what was known. */
int pfr_process_look_up(struct perfring_system *system, pid_t pid, pid_t tid, bool mappings);
void pfr_processes_free(struct perfring_system *system);

const struct pfr_mapping *pfr_process_mapping(const struct pfr_process *process, uint64_t address);

perfring_frame pfr_locate_slowly(struct perfring_system *system, const struct pfr_process *process,
				 uint64_t address, struct pfr_recent *recent);

/* The frame of a user address, or PFR_UNKNOWN_FRAME. */
static inline perfring_frame pfr_locate(struct perfring_system *system,
					const struct pfr_process *process, uint64_t address)
{
	struct pfr_recent *recent = &system->recent[(address >> 16) % PFR_RECENT_COUNT];

	if (PFR_LIKELY(recent->layout == process->layout && address - recent->start < recent->size))
		return address + recent->bias;
	return pfr_locate_slowly(system, process, address, recent);
}

/* module.c */

/* Finds or makes the module of a mapping. Leaves it NULL past the limits on modules and offsets. */
int pfr_module_for(struct pfr_module **module, struct perfring_system *system,
		   struct pfr_process *process, const struct perfring_record *record);
/* Notes that a frame is in `mapping`, which is the last chance to find its file. */
int pfr_module_use(struct perfring_system *system, const struct pfr_process *process,
		   const struct pfr_mapping *mapping);
/* Opens the file again if it was closed to save descriptors. */
int pfr_module_reopen(struct perfring_system *system, struct pfr_module *module);
void pfr_modules_free(struct perfring_system *system);

/* The module of a user frame, or NULL. */
static inline struct pfr_module *pfr_module_of(const struct perfring_system *system,
					       perfring_frame frame)
{
	const uint64_t index = ((frame & PFR_ADDRESS_MASK) >> PFR_MODULE_SHIFT) - 1;

	return perfring_frame_mode(frame) == PERFRING_MODE_USER && index < system->modules.count
		       ? system->modules.items[index]
		       : NULL;
}

/* The image of a user frame, with the frame's address in it, or NULL. */
struct pfr_image *pfr_image_of(const struct perfring_system *system, perfring_frame frame,
			       uint64_t *address);

/* jit.c */

struct pfr_jit *pfr_jit_new(const struct pfr_process *process);
/* Tries now and then to open the map, while the process can still show where it is. */
int pfr_jit_watch(struct pfr_jit *jit, const struct perfring_system *system);
/* Reads the map for the last time. */
int pfr_jit_end(struct pfr_jit *jit, const struct perfring_system *system);
int pfr_jit_name(struct pfr_jit *jit, const struct perfring_system *system, uint64_t address,
		 const char **name);
void pfr_jit_free(struct pfr_jit *jit);

/* kernel.c */

/* Learns from a KSYMBOL, or from a recording's MMAP of the kernel. */
int pfr_kernel_update(struct pfr_kernel *kernel, const struct perfring_record *record);
/* The name is NULL if none is known, and valid until the next call. */
int pfr_kernel_name(struct pfr_kernel *kernel, const struct pfr_trust *trust, uint64_t address,
		    const char **name);
/* Writes the kernel frames of a blocked task, and returns how many. */
int pfr_kernel_stack(struct pfr_kernel *kernel, const struct pfr_trust *trust,
		     const struct pfr_blocked *task, perfring_frame *frames);
void pfr_kernel_free(struct pfr_kernel *kernel);

/* stack.c: interns the first `depth` frames of the scratch space. */
int pfr_stack_intern(const struct perfring_stack **stack, struct perfring_system *system,
		     size_t depth, enum perfring_stop stop);

#endif
