/* SPDX-License-Identifier: MIT */
/**
 * record - the kernel's ABI as data: attrs, and the records that they produce
 *
 * Compile an attr into a layout once, then decode any number of records with it. Decoding checks
 * every length, makes no system call, allocates nothing and is async-signal-safe.
 *
 * Keep using the kernel's `PERF_*` constants. Those newer than Linux 5.10 are also given here as
 * `PERFRING_*`, so that a program builds against old kernel headers.
 */
#ifndef PERFRING_RECORD_H
#define PERFRING_RECORD_H

#include <linux/perf_event.h>

#include <perfring/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PERFRING_RECORD_AUX_OUTPUT_HW_ID 21U
#define PERFRING_RECORD_CALLCHAIN_DEFERRED 22U
#define PERFRING_RECORD_MISC_MMAP_BUILD_ID (1U << 14)
#define PERFRING_SAMPLE_DATA_PAGE_SIZE (1ULL << 22)
#define PERFRING_SAMPLE_CODE_PAGE_SIZE (1ULL << 23)
#define PERFRING_SAMPLE_WEIGHT_STRUCT (1ULL << 24)
#define PERFRING_SAMPLE_BRANCH_PRIV_SAVE (1ULL << 18)
#define PERFRING_SAMPLE_BRANCH_COUNTERS (1ULL << 19)
#define PERFRING_FORMAT_LOST (1ULL << 4)
#define PERFRING_CONTEXT_USER_DEFERRED (0ULL - 640)

/** The size of the newest `struct perf_event_attr` whose fields all have names here. */
#define PERFRING_ATTR_RAW_SIZE 144U

/** No record is larger, in bytes. */
#define PERFRING_RECORD_SIZE_MAX 65528U

/**
 * What to count or sample. It is a plain value: copy it, and never free it.
 *
 * The first 256 bytes are the kernel's `struct perf_event_attr`, under the kernel's names and
 * independent of your kernel headers. The members from `name` on hold what the kernel takes
 * through pointers and ioctls, or does not take at all.
 */
struct perfring_attr {
	uint32_t type;
	uint32_t size; /* as a raw attr gave it; ignored, since the library works out the size */
	uint64_t config;
	__extension__ union {
		uint64_t sample_period;
		uint64_t sample_freq;
	};
	uint64_t sample_type;
	uint64_t read_format;
	__extension__ uint64_t disabled : 1, inherit : 1, pinned : 1, exclusive : 1,
		exclude_user : 1, exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1, mmap : 1,
		comm : 1, freq : 1, inherit_stat : 1, enable_on_exec : 1, task : 1, watermark : 1,
		precise_ip : 2, mmap_data : 1, sample_id_all : 1, exclude_host : 1,
		exclude_guest : 1, exclude_callchain_kernel : 1, exclude_callchain_user : 1,
		mmap2 : 1, comm_exec : 1, use_clockid : 1, context_switch : 1, write_backward : 1,
		namespaces : 1, ksymbol : 1, bpf_event : 1, aux_output : 1, cgroup : 1,
		text_poke : 1, build_id : 1, inherit_thread : 1, remove_on_exec : 1, sigtrap : 1,
		defer_callchain : 1, defer_output : 1, future_flags : 24;
	__extension__ union {
		uint32_t wakeup_events;
		uint32_t wakeup_watermark;
	};
	uint32_t bp_type;
	__extension__ union {
		uint64_t config1;
		uint64_t bp_addr;
	};
	__extension__ union {
		uint64_t config2;
		uint64_t bp_len;
		uint64_t probe_offset;
	};
	uint64_t branch_sample_type;
	uint64_t sample_regs_user;
	uint32_t sample_stack_user;
	int32_t clockid;
	uint64_t sample_regs_intr;
	uint32_t aux_watermark;
	uint16_t sample_max_stack;
	uint16_t future_short;
	uint32_t aux_sample_size;
	uint32_t aux_action;
	uint64_t sig_data;
	uint64_t config3;
	uint64_t config4;
	uint64_t future_fields[14];

	char name[256];	  /* for people, such as "cycles:u" */
	char probe[1024]; /* a kprobe's function or a uprobe's file; opening points config1 at it */
	char filter[512]; /* a tracepoint or address filter, applied when the event is opened */
	char cpus[1024];  /* the CPUs that the PMU serves, such as "0,28"; empty for all */
	char unit[32];	  /* of a count times `scale`, such as "Joules" */
	double scale;	  /* 0 means 1 */
	bool joins_group; /* in a list of events: belongs to the group of the event before it */
	bool best_precise; /* open with the highest `precise_ip` that works */
	uint8_t reserved[214];
};

/**
 * Fills `attr` from the `size` bytes of a `struct perf_event_attr` of any age. Fails with -E2BIG
 * if the raw attr uses more than 256 bytes.
 */
PERFRING_API int perfring_attr_from_raw(struct perfring_attr *attr, const void *raw, size_t size,
					struct perfring_error *error);

/**
 * Writes `attr` as a `struct perf_event_attr` of `size` bytes, with that `size` member. Fails with
 * -E2BIG if a field that is set does not fit.
 */
PERFRING_API int perfring_attr_to_raw(const struct perfring_attr *attr, void *raw, size_t size,
				      struct perfring_error *error);

/** The GNU build id of one file. */
struct perfring_build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[20];
};

/** A file that a recording's header names, with the build id that it had. */
struct perfring_origin_file {
	const char *path;
	struct perfring_build_id build_id;
	uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_USER and so on; 0 if unknown
			  */
};

/** The machine that a recording came from. Only the library makes one. Unknown strings are "". */
struct perfring_origin {
	const char *arch; /* as `uname -m` prints it */
	const char *hostname;
	const char *kernel_release;
	const char *boot_id;
	const struct perfring_origin_file *files;
	size_t file_count;
};

/** The values of one counter or a group, in the kernel's read format. See `perfring_values_get`. */
struct perfring_values {
	const uint64_t *words; /* as read(2) gives them */
	uint64_t format;       /* the attr's `read_format` */
	size_t count;	       /* how many counters */
};

/** One counter's reading. Members that the read format lacks are 0. */
struct perfring_value {
	uint64_t value;
	uint64_t time_enabled;
	uint64_t time_running;
	uint64_t id;
	uint64_t lost;
};

/** Checks `size` bytes that read(2) gave for `format`, and makes `values` a view of them. */
PERFRING_API int perfring_values_decode(struct perfring_values *values, uint64_t format,
					const uint64_t *words, size_t size,
					struct perfring_error *error);

/** Returns counter `index`, or zeros if there are not that many. */
PERFRING_API struct perfring_value perfring_values_get(const struct perfring_values *values,
						       size_t index);

/** Addresses, innermost first, mixed with the kernel's `PERF_CONTEXT_*` markers. */
struct perfring_callchain {
	const uint64_t *entries;
	size_t count;
};

/** The fields of a SAMPLE that nearly every tool reads. `struct perfring_detail` has the rest. */
struct perfring_sample {
	uint64_t ip;
	uint64_t period; /* the attr's fixed period if the sample holds none */
	struct perfring_callchain callchain;
};

/** MMAP and MMAP2. An MMAP has only `pid`, `tid`, `addr`, `len`, `pgoff` and `filename`. */
struct perfring_mmap {
	int32_t pid, tid;
	uint64_t addr, len, pgoff;
	uint32_t maj, min;
	uint64_t ino, ino_generation;
	uint32_t prot, flags;
	const char *filename;
	struct perfring_build_id build_id; /* in place of the device and inode, if `misc` says so */
};

/** COMM. `misc` has PERF_RECORD_MISC_COMM_EXEC if an exec caused it. */
struct perfring_comm {
	int32_t pid, tid;
	const char *comm;
};

/** FORK and EXIT. */
struct perfring_task {
	int32_t pid, ppid, tid, ptid;
	uint64_t time;
};

/** LOST, and LOST_SAMPLES, which has no `id`. */
struct perfring_lost {
	uint64_t id, lost;
};

/** THROTTLE and UNTHROTTLE. */
struct perfring_throttle {
	uint64_t time, id, stream_id;
};

/** READ: what one task counted. The ids are those of the events that you opened. */
struct perfring_read {
	int32_t pid, tid;
	struct perfring_values values;
};

/** AUX: new data in the AUX area. */
struct perfring_aux {
	uint64_t aux_offset, aux_size, flags;
};

/** ITRACE_START. */
struct perfring_itrace_start {
	int32_t pid, tid;
};

/**
 * SWITCH and SWITCH_CPU_WIDE. Only the latter names the other task; in a SWITCH it is -1. `out` and
 * `preempted` are copies of bits in the record's `misc`, and encoding takes them from there.
 */
struct perfring_switch {
	int32_t next_prev_pid, next_prev_tid;
	bool out;	/* the record's task leaves the CPU */
	bool preempted; /* it leaves while still runnable */
};

/** One namespace of a task. */
struct perfring_namespace {
	uint64_t dev, inode;
};

/** NAMESPACES, indexed by the kernel's `*_NS_INDEX`. */
struct perfring_namespaces {
	int32_t pid, tid;
	const struct perfring_namespace *entries;
	size_t count;
};

/** KSYMBOL: kernel code that came or went. */
struct perfring_ksymbol {
	uint64_t addr;
	uint32_t len;
	uint16_t ksym_type, flags;
	const char *name;
};

/** BPF_EVENT. */
struct perfring_bpf_event {
	uint16_t type, flags;
	uint32_t id;
	uint8_t tag[8];
};

/** CGROUP. */
struct perfring_cgroup {
	uint64_t id;
	const char *path;
};

/** TEXT_POKE. `bytes` holds the old bytes, then the new ones. */
struct perfring_text_poke {
	uint64_t addr;
	uint16_t old_len, new_len;
	const uint8_t *bytes;
};

/** CALLCHAIN_DEFERRED: the user frames of the samples that end in `cookie`. */
struct perfring_deferred {
	uint64_t cookie;
	struct perfring_callchain callchain;
};

/** What a stream adds to a record's `flags`. */
enum perfring_record_flags {
	PERFRING_RECORD_LATE = 1 << 0,	   /* older than a record that was delivered before it */
	PERFRING_RECORD_STITCHED = 1 << 1, /* it waited for its deferred callchain */
};

/**
 * A checked view of one record. Its pointers lead into the record's bytes, and are valid for as
 * long as those are.
 *
 * `type` says which member of the union is filled. For a type that the library does not know,
 * none is: read `header`.
 */
struct perfring_record {
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	const struct perf_event_header *header; /* all `size` bytes */

	const struct perfring_attr *attr;
	const struct perfring_origin *origin; /* NULL for this machine and this boot */
	void *context;			      /* yours, as given with the attr */
	uint32_t event;			      /* the event's index in its stream */
	uint32_t flags;			      /* enum perfring_record_flags */

	/* From the sample or the sample_id trailer. If absent, pid, tid and cpu are -1, others 0.
	 */
	int32_t pid, tid;
	uint64_t time;
	uint64_t id;
	uint64_t stream_id;
	int32_t cpu;
	uint32_t padding;

	__extension__ union {
		struct perfring_sample sample;
		struct perfring_mmap mmap;
		struct perfring_comm comm;
		struct perfring_task task;
		struct perfring_lost lost;
		struct perfring_throttle throttle;
		struct perfring_read read;
		struct perfring_aux aux;
		struct perfring_itrace_start itrace_start;
		struct perfring_switch context_switch;
		struct perfring_namespaces namespaces;
		struct perfring_ksymbol ksymbol;
		struct perfring_bpf_event bpf_event;
		struct perfring_cgroup cgroup;
		struct perfring_text_poke text_poke;
		struct perfring_deferred deferred;
		uint64_t hw_id; /* AUX_OUTPUT_HW_ID */
		uint64_t reserved[16];
	};
};

/** Bytes inside a record. */
struct perfring_bytes {
	const void *data;
	size_t size;
};

/** Sampled registers: one value for each bit of `mask`, lowest first. */
struct perfring_regs {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_*; 0, with no values, for a kernel thread */
	uint64_t mask;
	const uint64_t *values;
};

/** One taken branch. `flags` holds the bit fields of the kernel's `struct perf_branch_entry`. */
struct perfring_branch {
	uint64_t from, to, flags;
};

/** A branch stack, newest first. */
struct perfring_branches {
	const struct perfring_branch *entries;
	size_t count;
	uint64_t hw_idx;
	const uint64_t *counters; /* one for each entry, or NULL */
};

/** The rest of a SAMPLE. What the attr did not ask for is zero. */
struct perfring_detail {
	uint64_t addr;
	struct perfring_values values;
	struct perfring_bytes raw;
	struct perfring_branches branches;
	struct perfring_regs regs_user;
	struct perfring_bytes stack_user; /* only the bytes that the kernel could copy */
	uint64_t stack_user_room;	  /* the space that the dump takes in the record */
	uint64_t weight;		  /* WEIGHT, or the first member of WEIGHT_STRUCT */
	uint16_t weight2, weight3;
	uint32_t padding;
	uint64_t data_src; /* a `union perf_mem_data_src` */
	uint64_t transaction;
	struct perfring_regs regs_intr;
	uint64_t phys_addr;
	uint64_t cgroup;
	uint64_t data_page_size;
	uint64_t code_page_size;
	struct perfring_bytes aux;
	uint64_t reserved[8];
};

struct perfring_layout;

/**
 * Compiles the layout of the records that `attr` produces. It copies the attr, and hands `context`
 * to every record that it decodes. Fails with -EOPNOTSUPP for a field newer than the library.
 */
PERFRING_API int perfring_layout_new(struct perfring_layout **layout,
				     const struct perfring_attr *attr, void *context,
				     struct perfring_error *error);

/** Frees a layout, and with it the attr that its records point to. */
PERFRING_API void perfring_layout_free(struct perfring_layout *layout);

/**
 * Decodes the record at `header`, which must be 8-byte aligned, with `header->size` readable
 * bytes. Returns 0, or -EBADMSG if the record does not fit the layout.
 */
PERFRING_API int perfring_record_decode(struct perfring_record *record,
					const struct perfring_layout *layout,
					const struct perf_event_header *header,
					struct perfring_error *error);

/** Fills `detail` from a decoded sample. For any other record it is all zeros. */
PERFRING_API void perfring_record_detail(const struct perfring_record *record,
					 struct perfring_detail *detail);

/**
 * Writes `record` to an 8-byte aligned `buffer` as the kernel would for `record->attr`. `detail`
 * may be NULL for zeros. Returns the size, or -EMSGSIZE if it is over `capacity` or over
 * PERFRING_RECORD_SIZE_MAX. With a NULL `buffer` it only works out the size.
 */
PERFRING_API int perfring_record_encode(const struct perfring_record *record,
					const struct perfring_detail *detail, void *buffer,
					size_t capacity, struct perfring_error *error);

/** The direction in which `perfring_record_swap` converts. */
enum perfring_swap {
	PERFRING_SWAP_TO_NATIVE,
	PERFRING_SWAP_TO_FOREIGN,
};

/**
 * Converts the whole record at `header`, header included, between the two byte orders in place.
 * Raw data, stack dumps and the bodies of unknown types stay as they are.
 */
PERFRING_API int perfring_record_swap(struct perf_event_header *header,
				      const struct perfring_attr *attr,
				      enum perfring_swap direction, struct perfring_error *error);

/** Returns the name of a kernel's record type, such as "MMAP2", or NULL for any other type. */
PERFRING_API const char *perfring_record_type_name(uint32_t type);

/** Gives the register with the kernel's number `index`. Returns false if it was not sampled. */
PERFRING_API bool perfring_regs_get(const struct perfring_regs *regs, unsigned int index,
				    uint64_t *value);

/** The CPU mode in which an address ran. The values are those in a record's `misc`. */
enum perfring_mode {
	PERFRING_MODE_UNKNOWN,
	PERFRING_MODE_KERNEL,
	PERFRING_MODE_USER,
	PERFRING_MODE_HYPERVISOR,
	PERFRING_MODE_GUEST_KERNEL,
	PERFRING_MODE_GUEST_USER,
};

/** A position in a callchain. `address` and `mode` describe the current frame. */
struct perfring_walk {
	uint64_t address;
	enum perfring_mode mode;
	uint64_t cookie; /* at the end: not 0 if the user frames were deferred */
	const uint64_t *next;
	size_t left;
};

/** Returns a position before the first frame of a SAMPLE or CALLCHAIN_DEFERRED record. */
PERFRING_INLINE struct perfring_walk perfring_walk_begin(const struct perfring_record *record)
{
	struct perfring_walk walk = { 0, PERFRING_MODE_UNKNOWN, 0, NULL, 0 };
	const unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode <= PERFRING_MODE_GUEST_USER)
		walk.mode = (enum perfring_mode)mode;
	if (record->type == PERF_RECORD_SAMPLE) {
		walk.next = record->sample.callchain.entries;
		walk.left = record->sample.callchain.count;
	} else if (record->type == PERFRING_RECORD_CALLCHAIN_DEFERRED) {
		walk.next = record->deferred.callchain.entries;
		walk.left = record->deferred.callchain.count;
	}
	return walk;
}

/** Steps outwards to the next frame, past any markers. Returns false at the end. */
PERFRING_INLINE bool perfring_walk_next(struct perfring_walk *walk)
{
	while (walk->left > 0) {
		const uint64_t entry = *walk->next++;

		walk->left--;
		if (entry < (uint64_t)PERF_CONTEXT_MAX) {
			walk->address = entry;
			return true;
		}
		if (entry == (uint64_t)PERF_CONTEXT_KERNEL) {
			walk->mode = PERFRING_MODE_KERNEL;
		} else if (entry == (uint64_t)PERF_CONTEXT_USER) {
			walk->mode = PERFRING_MODE_USER;
		} else if (entry == (uint64_t)PERF_CONTEXT_HV) {
			walk->mode = PERFRING_MODE_HYPERVISOR;
		} else if (entry == (uint64_t)PERF_CONTEXT_GUEST_KERNEL) {
			walk->mode = PERFRING_MODE_GUEST_KERNEL;
		} else if (entry == (uint64_t)PERF_CONTEXT_GUEST_USER) {
			walk->mode = PERFRING_MODE_GUEST_USER;
		} else if (entry == PERFRING_CONTEXT_USER_DEFERRED && walk->left > 0) {
			walk->cookie = *walk->next++;
			walk->left--;
		} else {
			walk->mode = PERFRING_MODE_UNKNOWN;
		}
	}
	return false;
}

#ifdef __cplusplus
}
#endif

#endif
