/* SPDX-License-Identifier: MIT */
/* The memory that the kernel's half of the BPF source shares with ours. Both include this file. */
#ifndef PFR_TRACER_BPF_PROTOCOL_H
#define PFR_TRACER_BPF_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

/* Fixed when the programs are loaded, so that the verifier drops the code that is not needed. */
struct pfr_bpf_settings {
	uint64_t cgroup_id;	  /* of a target cgroup, or 0 */
	uint64_t code_mask;	  /* strips the signature from a return address */
	uint64_t kernel_stack_ns; /* each CPU may take a kernel stack this often */
	uint32_t page_size;
	uint32_t ring_size;
	uint32_t dump_size;
	bool whole_system;
	bool has_threads; /* some target is a single thread */
	bool wakers;
	bool preemptions; /* take their stacks too */
	bool children;	  /* a target's new children are targets */
};

/* The kernel's limit on process ids. */
#define PFR_BPF_ID_LIMIT (1U << 22)

#define PFR_BPF_RULE_SETS (1U << 14)
#define PFR_BPF_RULE_WAYS 4U

/*
 * How to step from a frame to its caller, in one word so that it is written at once. The low bits
 * of `cfa_and_kind` are the kind, and the rest is the CFA's offset in bytes.
 */
union pfr_bpf_rule {
	struct {
		int32_t cfa_and_kind;
		int16_t pc, fp; /* where they are saved, in words from the CFA; 0 if they are not */
	};
	uint64_t word;
};

#define PFR_BPF_RULE_KIND_MASK 7

enum pfr_bpf_rule_kind {
	PFR_BPF_RULE_MISSING,
	PFR_BPF_RULE_FROM_SP,
	PFR_BPF_RULE_FROM_FP,
	PFR_BPF_RULE_CHAIN, /* there is no table, so the frame pointer is tried */
	PFR_BPF_RULE_STOP,  /* the stack ends here, and `pc` is an enum perfring_stop */
	PFR_BPF_RULE_DUMP,  /* only user space can take this step */
};

/* `check` is the key XOR the rule, so an entry that is half written matches nothing. */
struct pfr_bpf_rule_entry {
	uint64_t check;
	union pfr_bpf_rule rule;
};

static inline uint64_t pfr_bpf_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* `space` stands for an address space. The key's top bits are the index of its set. */
static inline uint64_t pfr_bpf_rule_key(uint64_t space, uint64_t address)
{
	return (space ^ address) * 0x9e3779b97f4a7c15ULL;
}

static inline uint32_t pfr_bpf_rule_set(uint64_t key)
{
	return (uint32_t)(key >> 50) % PFR_BPF_RULE_SETS;
}

struct pfr_bpf_rules {
	struct pfr_bpf_rule_entry sets[PFR_BPF_RULE_SETS][PFR_BPF_RULE_WAYS];
	uint64_t revision; /* grows after a rule has left the table, which outdates all copies */
};

/* What both halves change while they run. */
struct pfr_bpf_shared {
	struct pfr_bpf_rules rules;
	uint64_t event_id; /* that messages carry as perf records */
	uint32_t is_on;
	/* The tracer's pid namespace, which the kernel's half finds out. */
	uint32_t namespace_level;
	uint64_t namespace_address;

	/* A bit for each id in that namespace. Most are low, and so on the page of the words above.
	 */
	uint64_t target_processes[PFR_BPF_ID_LIMIT / 64];
	uint64_t target_threads[PFR_BPF_ID_LIMIT / 64];
};

/* Each CPU's memory starts as a perf ring does: a control page, and then the data. */
struct pfr_bpf_control {
	uint8_t before_head[1024];
	uint64_t head;
	uint64_t tail;
	uint8_t before_losses[1008];
	uint64_t is_losing;
	uint64_t untold_losses; /* messages that found no room, and are in no LOST record yet */
};

/* Messages are multiples of a cache line, so the usual one fills a line and never wraps. */
#define PFR_BPF_LINE 64U

#define PFR_BPF_KERNEL_DEPTH 127U
#define PFR_BPF_USER_DEPTH 1024U
#define PFR_BPF_DUMP_LIMIT 40960U
#define PFR_BPF_REGISTERS 33U
/* Each CPU remembers this many stacks that it has sent, and later sends only their slot. */
#define PFR_BPF_SLOTS 1024U

enum pfr_bpf_kind {
	PFR_BPF_FILLER,	 /* takes up the end of the ring */
	PFR_BPF_SWITCH,	 /* `tid` leaves the CPU and `other_tid` enters; 0 is no target */
	PFR_BPF_WAKE_UP, /* `other_tid` is woken while `tid` runs */
};

enum pfr_bpf_flags {
	PFR_BPF_HAS_STACK = 1 << 0,  /* `slot` holds it, unless there is a dump */
	PFR_BPF_HAS_BODY = 1 << 1,   /* with kernel frames of its own */
	PFR_BPF_FILLS_SLOT = 1 << 2, /* the body replaces all that `slot` held */
	PFR_BPF_HAS_DUMP = 1 << 3,
	PFR_BPF_PREEMPTED = 1 << 4,
	PFR_BPF_ON_IRQ_STACK = 1 << 5,
	PFR_BPF_OUTSIDE_SYSCALL = 1 << 6, /* a fault or an interrupt took `tid` out of user mode */
	PFR_BPF_FROM_TARGET = 1 << 7,	  /* `tid` is a target */
	PFR_BPF_NO_ROOM = 1 << 8,	  /* for its stack */
};

/* A message is the raw data of a perf sample, which is shown here from its header on. */
struct pfr_bpf_message {
	uint16_t kind, flags;
	int32_t other_pid, other_tid;
	uint32_t state; /* the kernel's own bits, of the task that leaves */
	uint32_t slot;
};

struct pfr_bpf_record {
	uint32_t type;
	uint16_t misc, size;
	uint64_t id;
	int32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint32_t raw_size;
	struct pfr_bpf_message message;
};

/* Why the kernel's walk ended. */
enum pfr_bpf_end {
	PFR_BPF_END_NO_STACK, /* there is no user stack, or it is not ours to read */
	PFR_BPF_END_BY_RULE,  /* the last step's rule says why */
	PFR_BPF_END_ROOT,     /* a return address or a frame pointer was 0 */
	PFR_BPF_END_NO_RULE,  /* the frame pointer is none */
	PFR_BPF_END_MEMORY,   /* a page of the stack is not in memory, or the stack is too deep */
	PFR_BPF_END_UNUSUAL,  /* the step needs more than the kernel's walk knows */
};

/* One frame of a walk, with the rule that was used, so that user space can check it. */
struct pfr_bpf_step {
	uint64_t address; /* the instruction, or the last byte of a call */
	union pfr_bpf_rule rule;
};

/*
 * Follows a message that has PFR_BPF_HAS_BODY. After it come the kernel frames, the steps, and with
 * PFR_BPF_HAS_DUMP the kernel's `struct pt_regs`, cut to PFR_BPF_REGISTERS words, and the dump.
 */
struct pfr_bpf_body {
	char name[16];
	uint64_t space;
	uint16_t kernel_depth, user_depth;
	uint16_t dump_size;
	uint16_t end;
};

#define PFR_BPF_LARGEST_RECORD                                                                     \
	(sizeof(struct pfr_bpf_record) + sizeof(struct pfr_bpf_body) + PFR_BPF_KERNEL_DEPTH * 8 +  \
	 PFR_BPF_USER_DEPTH * sizeof(struct pfr_bpf_step) + PFR_BPF_REGISTERS * 8 +                \
	 PFR_BPF_DUMP_LIMIT + PFR_BPF_LINE)

/*
 * After each ring lies the CPU's own state. The verifier cannot see that a record never runs past
 * the end of the ring, so this is larger than any record.
 */
#define PFR_BPF_STATE_SIZE (64U << 10)

#endif
