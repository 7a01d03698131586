/* SPDX-License-Identifier: MIT */
/* What an unwind starts from: a thread's registers and its stack memory. */
#ifndef PFR_UNWIND_STATE_H
#define PFR_UNWIND_STATE_H

#include <endian.h>
#include <string.h>

#include <perfring/stack.h>

#include "image/row.h"

/* A step of an unwind returns this to go on, or else an enum perfring_stop, or a pfr_shortage. */
#define PFR_GO_ON 255

/* The registers of one frame, by DWARF's numbers. */
struct pfr_registers {
	uint64_t values[PFR_REGISTERS];
	uint64_t known; /* a bit for each */
	bool in_call;	/* the pc is a return address */
};

static inline bool pfr_register_is_known(const struct pfr_registers *registers, uint64_t number)
{
	return number < PFR_REGISTERS && registers->known >> number & 1;
}

static inline void pfr_register_set(struct pfr_registers *registers, unsigned int number,
				    uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1ULL << number;
}

/* The part of a thread's memory that is at hand. */
struct pfr_memory {
	const uint8_t *bytes;
	uint64_t address;
	size_t word_limit; /* a whole word can be read at each offset below this */
	/* Brings `address` to hand, if it can. It is NULL for a stack dump. */
	void (*fetch)(struct pfr_memory *memory, uint64_t address);
};

static inline void pfr_memory_set(struct pfr_memory *memory, uint64_t address, const void *bytes,
				  size_t size)
{
	memory->bytes = bytes;
	memory->address = address;
	memory->word_limit = size < 8 ? 0 : size - 7;
}

static inline bool pfr_memory_read(struct pfr_memory *memory, uint64_t address, uint64_t *word)
{
	if (PFR_UNLIKELY(address - memory->address >= memory->word_limit)) {
		if (memory->fetch)
			memory->fetch(memory, address);
		if (address - memory->address >= memory->word_limit)
			return false;
	}
	memcpy(word, memory->bytes + (address - memory->address), sizeof(*word));
	*word = le64toh(*word);
	return true;
}

/* What stays the same through all frames of a thread. */
struct pfr_thread_state {
	struct pfr_memory memory; /* first, so that its `fetch` can find what holds it */
	const struct pfr_arch *arch;
	uint64_t code_mask; /* strips the signature from a return address */
	uint64_t vg;	    /* arm64's register of that name, or 0 if it is unknown */
};

#endif
