/* SPDX-License-Identifier: MIT */
/*
 * Notes are what a tracer learnt outside the rings, as samples of a dummy event whose config1 is
 * PFR_NOTE_MAGIC. They are saved in recordings, so these values never change.
 */
#ifndef PFR_SLEEP_NOTES_H
#define PFR_SLEEP_NOTES_H

#include <stdint.h>

#define PFR_NOTE_MAGIC UINT64_C(0x676e697266726570) /* "perfring" */

/* A bit of the event's config2: the tracer was told to record no wake-ups. */
#define PFR_NOTES_WAKERS_DECLINED UINT64_C(1)

/* A note's `addr`. */
enum pfr_note {
	PFR_NOTE_TICK = 1,	 /* only time has passed */
	PFR_NOTE_STACKS_OFF = 2, /* from now on, switches are skipped on purpose */
	PFR_NOTE_STACKS_ON = 3,
	PFR_NOTE_POLLING = 4, /* this event's SWITCH records are made up from /proc */
	/*
	 * A thread was read from outside, during the `weight` nanoseconds before the note. The
	 * callchain is its stack, if that could be read.
	 */
	PFR_NOTE_RUNNING = 16, /* or waiting for a CPU */
	PFR_NOTE_ASLEEP = 17,
	PFR_NOTE_INTERRUPTIBLE = 18,
	PFR_NOTE_UNINTERRUPTIBLE = 19,
	PFR_NOTE_STOPPED = 20,
	PFR_NOTE_IDLE = 21,
	PFR_NOTE_GONE = 22, /* it has exited, and not yet been reaped */
};

#endif
