/* SPDX-License-Identifier: MIT */
/*
 * Switches and wake-ups that a source has seen whole. Each is a sample of a software event whose
 * config1 is PFR_PAYLOAD_MAGIC, with its stack as the callchain and a payload as the raw data.
 * They are saved in recordings, so these values never change, and a later version only appends.
 */
#ifndef PFR_SLEEP_PAYLOAD_H
#define PFR_SLEEP_PAYLOAD_H

#include <stdint.h>

#define PFR_PAYLOAD_MAGIC UINT64_C(0x64616f6c79617070) /* "ppayload" */
#define PFR_PAYLOAD_VERSION 1

/* The event's config2. */
enum pfr_payload_event {
	PFR_PAYLOAD_SWITCHES = 1, /* the sample's thread leaves the CPU, and the other enters it */
	PFR_PAYLOAD_WAKE_UPS = 2, /* the sample's thread, or an interrupt, wakes the other */
};

enum pfr_payload_flags {
	PFR_PAYLOAD_KERNEL_BORROWED = 1 << 0, /* the kernel frames are those of a like event */
	PFR_PAYLOAD_SKIPPED = 1 << 1,	      /* there was no room for the whole user stack */
	PFR_PAYLOAD_FROM_TARGET = 1 << 2,     /* the sample's thread is a target */
	/* With either of these, the kernel's frames must tell a thread from an interrupt. */
	PFR_PAYLOAD_ON_IRQ_STACK = 1 << 3,
	PFR_PAYLOAD_OUTSIDE_SYSCALL = 1 << 4,
};

/* In the byte order of the recording machine. */
struct pfr_payload {
	uint8_t version;
	uint8_t flags;
	uint8_t state; /* of a switch: an enum perfring_state */
	uint8_t unused;
	int32_t other_pid, other_tid; /* 0 if it is no target */
	/*
	 * Samples of one event with the same serial have the same stack, process and name, and wake
	 * the same process in the same way. 0 promises nothing.
	 */
	uint32_t serial;
	uint32_t reserved;
	char name[16]; /* of a waker that is no target; it need not end in a NUL */
};

#endif
