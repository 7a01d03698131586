/* SPDX-License-Identifier: MIT */
/**
 * event - saying what to measure, opening it, and counting
 *
 * Start an attr from a name with `perfring_attr_parse`, or from one of the `perfring_attr_init`
 * calls. Then change it with the other builders, or set the kernel's members yourself. Hand it to
 * a capture for samples, to `perfring_counters_new` for counts, or to `perfring_event_open` for a
 * bare descriptor.
 *
 * No field or exclusion that was asked for is dropped to get an event open, and a failure says why.
 */
#ifndef PERFRING_EVENT_H
#define PERFRING_EVENT_H

#include <linux/hw_breakpoint.h>

#include <perfring/record.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PERFRING_COUNT_SW_CGROUP_SWITCHES 11U

/**
 * Starts an attr for the kernel's `type` and `config`, and names it. It counts until it is given a
 * period or a frequency. Its records can be told apart and ordered: they have IDENTIFIER, TID, TIME
 * by CLOCK_MONOTONIC and CPU, and samples also have IP. Reads give both times and the id.
 *
 * A tracepoint and bpf-output start with a period of 1 and RAW in their samples, and a breakpoint
 * with a period of 1 and ADDR. Events of the kernel's fixed types start with `exclude_guest`.
 */
PERFRING_API void perfring_attr_init(struct perfring_attr *attr, uint32_t type, uint64_t config);

/**
 * Starts an attr for one `result` of one `operation` on a `cache`. For PERF_COUNT_HW_CACHE_NODE an
 * access is one to memory, and a miss is one that another NUMA node served.
 */
PERFRING_API void perfring_attr_init_cache(struct perfring_attr *attr, enum perf_hw_cache_id cache,
					   enum perf_hw_cache_op_id operation,
					   enum perf_hw_cache_op_result_id result);

/** Starts an attr for a CPU's own event code. `config1` and `config2` set extra registers. */
PERFRING_API void perfring_attr_init_raw(struct perfring_attr *attr, uint64_t config,
					 uint64_t config1, uint64_t config2);

/** Starts an attr for `length` bytes at `address`. `access` is made of HW_BREAKPOINT_R, W and X. */
PERFRING_API void perfring_attr_init_breakpoint(struct perfring_attr *attr, uint64_t address,
						uint64_t length, uint32_t access);

/** Starts an attr for the tracepoint `name`, such as "sched:sched_switch". */
PERFRING_API int perfring_attr_init_tracepoint(struct perfring_attr *attr, const char *name,
					       struct perfring_error *error);

/** Whether a probe fires at its place, or when the function that starts there returns. */
enum perfring_probe {
	PERFRING_PROBE_ENTRY,
	PERFRING_PROBE_RETURN,
};

/**
 * Starts an attr, with a period of 1, for a probe `offset` bytes into the kernel's `function`. With
 * a NULL `function` the offset is an address.
 */
PERFRING_API int perfring_attr_init_kprobe(struct perfring_attr *attr, const char *function,
					   uint64_t offset, enum perfring_probe when,
					   struct perfring_error *error);

/**
 * Starts an attr, with a period of 1, for a probe `offset` bytes into the function `symbol` of the
 * ELF file `path`. With a NULL `symbol` the offset is from the start of the file.
 */
PERFRING_API int perfring_attr_init_uprobe(struct perfring_attr *attr, const char *path,
					   const char *symbol, uint64_t offset,
					   enum perfring_probe when, struct perfring_error *error);

/**
 * Starts an attr from a name as perf writes it: "cycles:u", "node-load-misses", "r01b7",
 * "cpu/event=0xb7,umask=1/", "msr/tsc/", "sched:sched_switch" or "mem:0x1000:w". It also takes
 * libpfm's names, "kprobe:FUNCTION" and "uprobe:PATH:SYMBOL". An unknown name is -ENOENT, with a
 * suggestion.
 */
PERFRING_API int perfring_attr_parse(struct perfring_attr *attr, const char *name,
				     struct perfring_error *error);

/**
 * Parses a list such as "a,b,{c,d}:u" into a new array, and returns how many attrs it has.
 * Members of a group after the first have `joins_group`. Release the array with free(3).
 *
 * A name that several PMUs have gives an attr for each. A group with such a name becomes one group
 * for each PMU, since the kernel keeps a group on one.
 */
PERFRING_API int perfring_attr_parse_list(struct perfring_attr **attrs, const char *list,
					  struct perfring_error *error);

/** Takes a sample every `period` events, or nanoseconds for a clock. */
PERFRING_API void perfring_attr_set_period(struct perfring_attr *attr, uint64_t period);

/** Takes about `hertz` samples a second. Each says how many events it stands for. */
PERFRING_API void perfring_attr_set_frequency(struct perfring_attr *attr, uint64_t hertz);

/** For `perfring_attr_set_precise`: the highest level that the PMU accepts. */
#define PERFRING_PRECISE_BEST (-1)

/** Limits the skid of a sample's ip, from level 0 (any) to 3 (none). */
PERFRING_API void perfring_attr_set_precise(struct perfring_attr *attr, int level);

/** For `perfring_attr_set_clock`: the kernel's own perf clock, which hardware tracing needs. */
#define PERFRING_CLOCK_PERF (-1)

/** Stamps records by `clock`, such as CLOCK_MONOTONIC_RAW. */
PERFRING_API void perfring_attr_set_clock(struct perfring_attr *attr, int clock);

/** Sets a tracepoint filter such as "prev_pid != 0", or an address filter, for opening to apply. */
PERFRING_API int perfring_attr_set_filter(struct perfring_attr *attr, const char *filter,
					  struct perfring_error *error);

/** Sends the task SIGTRAP, with `data`, at each sample. The event then ends at an exec. */
PERFRING_API void perfring_attr_set_sigtrap(struct perfring_attr *attr, uint64_t data);

/** Asks for the records that names and stacks need: FORK, EXIT, COMM, MMAP2 and KSYMBOL. */
PERFRING_API void perfring_attr_add_side_band(struct perfring_attr *attr);

/** How a sample gets its user frames. Kernel frames come with both, unless they are excluded. */
enum perfring_stacks {
	PERFRING_STACKS_FRAME_POINTER, /* the kernel follows frame pointers */
	PERFRING_STACKS_DWARF,	       /* registers and a copy of the stack, to unwind later */
};

/** The bytes of stack that PERFRING_STACKS_DWARF copies, unless `sample_stack_user` is set. */
#define PERFRING_STACK_DUMP_SIZE 61440U

/** Adds stacks to samples. `sample_max_stack` limits the frames that the kernel follows. */
PERFRING_API void perfring_attr_sample_stacks(struct perfring_attr *attr,
					      enum perfring_stacks kind);

/**
 * Adds the CPU's last branches to samples. `kinds` is made of PERF_SAMPLE_BRANCH_*; 0 is any. With
 * `exclude_kernel` set, they are those of user space unless `kinds` names privilege levels.
 */
PERFRING_API void perfring_attr_sample_branches(struct perfring_attr *attr, uint64_t kinds);

/** Which registers a sample holds. */
enum perfring_regs_at {
	PERFRING_REGS_USER,	 /* as the task last left user space */
	PERFRING_REGS_INTERRUPT, /* as they were at the sample */
};

/** Adds this machine's registers `names`, such as "ip,sp,r12" or "all", to samples. */
PERFRING_API int perfring_attr_sample_regs(struct perfring_attr *attr, enum perfring_regs_at at,
					   const char *names, struct perfring_error *error);

/** Turns register names into a mask. `arch` is as `uname -m` prints it, or NULL for this one. */
PERFRING_API int perfring_regs_parse(uint64_t *mask, const char *arch, const char *names,
				     struct perfring_error *error);

/** Returns the name of the register with the kernel's number `index`, or NULL. */
PERFRING_API const char *perfring_regs_name(const char *arch, unsigned int index);

/** Refuses an attr that no kernel could use, with -EINVAL and the reason. Opening does this too. */
PERFRING_API int perfring_attr_check(const struct perfring_attr *attr,
				     struct perfring_error *error);

/** Where an event's name comes from. */
enum perfring_event_kind {
	PERFRING_EVENTS_HARDWARE = 1 << 0,
	PERFRING_EVENTS_SOFTWARE = 1 << 1,
	PERFRING_EVENTS_CACHE = 1 << 2,
	PERFRING_EVENTS_PMU = 1 << 3, /* sysfs */
	PERFRING_EVENTS_TRACEPOINT = 1 << 4,
	PERFRING_EVENTS_VENDOR = 1 << 5, /* libpfm */
	PERFRING_EVENTS_ALL = (1 << 6) - 1,
};

/** One event of a listing. Its strings are valid during the call that receives it. */
struct perfring_event_info {
	const char *name;	 /* for `perfring_attr_parse` */
	const char *description; /* may be "" */
	enum perfring_event_kind kind;
};

/** Receives one event. A negative result ends the listing and is passed on. */
typedef int perfring_event_fn(const struct perfring_event_info *event, void *context);

/**
 * Lists this machine's events of the given `kinds`. Tracepoints that the caller may not see are
 * left out, and are an error if nothing else was asked for.
 */
PERFRING_API int perfring_event_list(unsigned int kinds, perfring_event_fn *receive, void *context,
				     struct perfring_error *error);

/**
 * Opens an event with the arguments of perf_event_open(2), and returns its descriptor. It applies
 * the attr's `probe`, `filter` and `best_precise`. If the kernel refuses, the result is the
 * kernel's errno.
 *
 * Where there are several types of core, a hardware event that names none goes to the type of
 * `cpu`, and is refused for a `cpu` of -1: one descriptor would miss the other types.
 *
 * A probe with `inherit` is refused on a task, since the kernel would fail that task's forks.
 * Counters and captures follow new threads and children with a probe in another way.
 *
 * AMD's precise events cannot leave out guests. There `exclude_guest` is dropped, unless the attr's
 * name has the modifier H.
 */
PERFRING_API int perfring_event_open(const struct perfring_attr *attr, pid_t pid, int cpu,
				     int group_fd, unsigned long flags,
				     struct perfring_error *error);

/** Turns an event on. `flags` is 0, or PERF_IOC_FLAG_GROUP for its whole group. */
PERFRING_API int perfring_event_enable(int fd, unsigned int flags, struct perfring_error *error);

/** Turns an event off. `flags` is as for `perfring_event_enable`. */
PERFRING_API int perfring_event_disable(int fd, unsigned int flags, struct perfring_error *error);

/** Sets an event's count, but not its times, to zero. `flags` is as for `perfring_event_enable`. */
PERFRING_API int perfring_event_reset(int fd, unsigned int flags, struct perfring_error *error);

/** Turns a sampling event on for `samples` more samples. It must not have `inherit`. */
PERFRING_API int perfring_event_refresh(int fd, int samples, struct perfring_error *error);

/** Changes an event's period, or its frequency if it has one. */
PERFRING_API int perfring_event_set_period(int fd, uint64_t period, struct perfring_error *error);

/** Sends an event's records to the mapped ring of `output_fd`, or for -1 to none. */
PERFRING_API int perfring_event_set_output(int fd, int output_fd, struct perfring_error *error);

/** Gives an open event a tracepoint or address filter. */
PERFRING_API int perfring_event_set_filter(int fd, const char *filter,
					   struct perfring_error *error);

/** Gives the id that an event's records and reads carry. */
PERFRING_API int perfring_event_id(int fd, uint64_t *id, struct perfring_error *error);

/** Stops or resumes writing to an event's ring. What comes meanwhile is counted as lost. */
PERFRING_API int perfring_event_pause_output(int fd, bool pause, struct perfring_error *error);

/** Attaches a loaded BPF program to an event. */
PERFRING_API int perfring_event_set_bpf(int fd, int program_fd, struct perfring_error *error);

/**
 * Writes the ids of up to `capacity` BPF programs on an event's tracepoint. Returns how many there
 * are, which may be more.
 */
PERFRING_API int perfring_event_query_bpf(int fd, uint32_t *ids, size_t capacity,
					  struct perfring_error *error);

/** Moves a breakpoint. `attr` differs from the opened one only in `bp_*` and `disabled`. */
PERFRING_API int perfring_event_modify(int fd, const struct perfring_attr *attr,
				       struct perfring_error *error);

/**
 * Reads an event that was opened with `read_format` into `values`, which has room for `capacity`
 * counters. Returns how many there are: one, or the members of its group.
 */
PERFRING_API int perfring_event_read(int fd, uint64_t read_format, struct perfring_value *values,
				     size_t capacity, struct perfring_error *error);

struct perfring_counters;

/** What to count. The default is the calling thread alone. */
struct perfring_counters_options {
	size_t size;
	const char *cpus; /* every task on these CPUs, such as "0,2" */
	pid_t pid;	  /* this thread, or the first thread of this process */
	bool system_wide; /* every task on every CPU */
	bool inherit;	  /* also the threads and children that the task starts from now on */
	bool on_exec;	  /* start counting when the task execs */
	bool user_read;	  /* read the calling thread's counts without a system call if possible */
};

/** One event's count since the counters were made or reset. */
struct perfring_count {
	uint64_t value;	       /* as counted */
	uint64_t time_enabled; /* nanoseconds */
	uint64_t time_running; /* less than `time_enabled` if it had to share the hardware */
	uint64_t id;	       /* the kernel's id; of the first descriptor, if there are several */
	double scaled;	       /* the estimate for all of `time_enabled`, in the attr's `unit` */
	bool counted;	       /* false if it never ran: the zeros then mean nothing */
	bool user_read;	       /* it was read without a system call */
	bool partial;	       /* some CPUs do not count it, as when one type of core lacks it */
	uint8_t reserved[5];
};

/**
 * Opens `count` events as counters, stopped. Groups count together and are read at once. Counts
 * are summed over CPUs and types of core. An event of a PMU outside the cores, such as a memory
 * controller, counts for the whole machine whatever the target and `cpus` are.
 *
 * A task's count that only some types of core have is not scaled, as its time on the others would
 * look like multiplexing. In a forked child, every call but `perfring_counters_free` gives -EPERM.
 */
PERFRING_API int perfring_counters_new(struct perfring_counters **counters,
				       const struct perfring_attr *attrs, size_t count,
				       const struct perfring_counters_options *options,
				       struct perfring_error *error);

/** Closes the events and frees the counters. */
PERFRING_API void perfring_counters_free(struct perfring_counters *counters);

/** Starts counting, or carries on. */
PERFRING_API int perfring_counters_enable(struct perfring_counters *counters,
					  struct perfring_error *error);

/** Stops counting, and keeps the counts. */
PERFRING_API int perfring_counters_disable(struct perfring_counters *counters,
					   struct perfring_error *error);

/** Makes counts and times start again from zero. */
PERFRING_API int perfring_counters_reset(struct perfring_counters *counters,
					 struct perfring_error *error);

/** Fills one of `counts` for each attr, in their order. The counters may be running. */
PERFRING_API int perfring_counters_read(struct perfring_counters *counters,
					struct perfring_count *counts,
					struct perfring_error *error);

/** Enough for any text of `perfring_data_src_describe`. */
#define PERFRING_DATA_SRC_TEXT_SIZE 512U

/**
 * Writes a sample's `data_src` in words, such as "load, remote RAM hit, TLB miss", and returns
 * `text`. What does not fit `capacity` is cut.
 */
PERFRING_API const char *perfring_data_src_describe(char *text, size_t capacity, uint64_t data_src);

#ifdef __cplusplus
}
#endif

#endif
