/* SPDX-License-Identifier: MIT */
/* Turning a thread's registers and stack memory into user frames. */
#ifndef PFR_STACK_UNWIND_H
#define PFR_STACK_UNWIND_H

#include <endian.h>
#include <string.h>

#include "image/row.h"
#include "stack/system.h"

#if defined(__x86_64__) || defined(__i386__)
#define PFR_HOST_MACHINE EM_X86_64
#elif defined(__aarch64__) || defined(__arm__)
#define PFR_HOST_MACHINE EM_AARCH64
#else
#define PFR_HOST_MACHINE EM_NONE
#endif

/* Steps that succeed return this in place of a stop. No unwind ends for this reason. */
#define PFR_GO_ON PERFRING_STOP_CALLCHAIN

/* What differs between the architectures. */
struct pfr_arch {
	uint16_t machine;
	uint8_t sp, fp, pc;
	uint8_t link; /* the register that holds a return address, or the pc's if none does */
	uint8_t sampled[PFR_REGISTERS]; /* DWARF's numbers by the kernel's; past `pc` if unwanted */
	uint8_t arguments[6];		/* the registers of a system call */
	__typeof__(pfr_x86_row) *row;
	__typeof__(pfr_x86_frame_size) *frame_size;
	__typeof__(pfr_x86_ends_in_call) *ends_in_call;
};

/* NULL for a machine that cannot be unwound. */
const struct pfr_arch *pfr_arch(uint16_t machine);

/* The registers of one frame, by DWARF's numbers. */
struct pfr_registers {
	uint64_t values[PFR_REGISTERS];
	uint64_t known;
	bool in_call; /* the pc is a return address */
};

static inline bool pfr_register_known(const struct pfr_registers *registers, uint64_t number)
{
	return number < PFR_REGISTERS && registers->known >> number & 1;
}

static inline void pfr_register_set(struct pfr_registers *registers, unsigned int number,
				    uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1ULL << number;
}

struct pfr_unwind {
	struct perfring_system *system;
	const struct pfr_process *process;
	const struct pfr_arch *arch;
	uint64_t code_mask; /* strips the signature from a return address */

	/* The part of the thread's memory that is at hand. */
	const uint8_t *memory;
	uint64_t memory_address;
	size_t memory_words; /* the offsets from which a whole word can be read */
	/* Brings `address` to hand, if it can. NULL for a sample. */
	void (*fetch)(struct pfr_unwind *unwind, uint64_t address);

	perfring_frame *frames;
	size_t depth;
	struct pfr_registers last; /* of the last frame, if that lacked one */
};

static inline bool pfr_unwind_read(struct pfr_unwind *unwind, uint64_t address, uint64_t *value)
{
	if (PFR_UNLIKELY(address - unwind->memory_address >= unwind->memory_words)) {
		if (unwind->fetch)
			unwind->fetch(unwind, address);
		if (address - unwind->memory_address >= unwind->memory_words)
			return false;
	}
	memcpy(value, unwind->memory + (address - unwind->memory_address), sizeof(*value));
	*value = le64toh(*value);
	return true;
}

/* unwind.c */

/* Member by member, since clearing `last` would show in the cost of a sample. */
static inline void pfr_unwind_init(struct pfr_unwind *unwind, struct perfring_system *system,
				   const struct pfr_process *process)
{
	unwind->system = system;
	unwind->process = process;
	unwind->fetch = NULL;
	unwind->depth = 0;
}

void pfr_unwind_set_arch(struct pfr_unwind *unwind, const struct pfr_arch *arch);
void pfr_unwind_set_memory(struct pfr_unwind *unwind, uint64_t address, const void *bytes,
			   size_t size);

/* Takes a sample's registers and memory. Returns why they cannot be unwound, or 0. */
enum perfring_stop pfr_unwind_begin(struct pfr_unwind *unwind, struct pfr_registers *registers,
				    const struct perfring_detail *detail);

/* Appends frames, from the one that has `registers` outwards. */
enum perfring_stop pfr_unwind(struct pfr_unwind *unwind, const struct pfr_registers *registers);

/* rules.c */

/*
 * Rows for code with no table depend on whether a frame is in a call. Nothing else does, but for
 * both to be at one address takes a jump into a call instruction. So the first sight decides.
 */
struct pfr_rule pfr_rule_learn(struct pfr_unwind *unwind, perfring_frame frame, bool in_call);

static inline struct pfr_rule pfr_rule_of(struct pfr_unwind *unwind, perfring_frame frame,
					  bool in_call)
{
	const struct pfr_rule *known = pfr_table_find(&unwind->system->rules, frame);

	return PFR_LIKELY(known) ? *known : pfr_rule_learn(unwind, frame, in_call);
}

/* The whole row of a frame, valid until the next call, or NULL. */
const struct pfr_row *pfr_row_of(struct pfr_unwind *unwind, perfring_frame frame, bool in_call);

/* expression.c: evaluates the DWARF expression at `offset`, with `cfa` pushed unless it is NULL. */
enum perfring_stop pfr_evaluate(uint64_t *value, struct pfr_unwind *unwind,
				const struct pfr_registers *registers,
				const struct pfr_section *expressions, int32_t offset,
				const uint64_t *cfa);

/* libunwind.c */

int pfr_libunwind_new(struct pfr_libunwind **libunwind, struct perfring_error *error);
void pfr_libunwind_free(struct pfr_libunwind *self);
enum perfring_stop pfr_libunwind(struct pfr_libunwind *self, struct pfr_unwind *unwind,
				 const struct pfr_registers *registers);

#endif
