/* SPDX-License-Identifier: MIT */
/*
 * The few members of the kernel's structs that the programs read. libbpf finds their offsets in the
 * running kernel's BTF, so no kernel header is needed, at build time or later.
 */
#ifndef PFR_TRACER_BPF_KERNEL_TYPES_H
#define PFR_TRACER_BPF_KERNEL_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* libbpf's headers expect these. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef int32_t __s32;
typedef uint32_t __u32, __be32, __wsum;
typedef int64_t __s64;
typedef uint64_t __u64;

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

/* Numbers that the kernel's ABI fixes. */
#define BPF_MAP_TYPE_ARRAY 2
#define BPF_MAP_TYPE_RINGBUF 27
#define BPF_F_MMAPABLE (1U << 10)
#define PERF_RECORD_LOST 2
#define PERF_RECORD_SAMPLE 9

/* These have not changed in all the kernels that can load the programs. */
#define TASK_DEAD 0x00000080
#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000

enum cgroup_subsys_id {
	perf_event_cgrp_id
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long mmap_base, exec_vm, start_code, end_code, start_stack;
};

struct kernfs_node {
	uint64_t id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct task_struct {
	unsigned int __state, flags;
	void *stack;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
};

#ifdef __TARGET_ARCH_x86
struct pt_regs {
	unsigned long ip, sp, bp, orig_ax;
};
#else
struct pt_regs {
	uint64_t regs[31], sp, pc;
	int32_t syscallno;
};
#endif

#pragma clang attribute pop

#ifdef __TARGET_ARCH_x86
#define USER_PC(registers) ((registers)->ip)
#define USER_FP(registers) ((registers)->bp)
#define USER_LINK(registers) 0
#define HAS_LINK_REGISTER false
#define USER_REGISTERS 21
#define IS_IN_SYSCALL(registers) ((long)(registers)->orig_ax >= 0)
#else
#define USER_PC(registers) ((registers)->pc)
#define USER_FP(registers) ((registers)->regs[29])
#define USER_LINK(registers) ((registers)->regs[30])
#define HAS_LINK_REGISTER true
#define USER_REGISTERS 33
#define IS_IN_SYSCALL(registers) ((registers)->syscallno >= 0)
#endif

#endif
