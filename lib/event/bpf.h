/* SPDX-License-Identifier: MIT */
/* Just enough of bpf(2), and of an assembler, for a few short programs. */
#ifndef PFR_EVENT_BPF_H
#define PFR_EVENT_BPF_H

#include <linux/bpf.h>

#include <perfring/base.h>

#define PFR_BPF_INSTRUCTION_LIMIT 128
#define PFR_BPF_LABEL_LIMIT 16

/* A program that is being written. All zeros is an empty one. */
struct pfr_bpf_code {
	struct bpf_insn instructions[PFR_BPF_INSTRUCTION_LIMIT];
	size_t count;
	size_t labels[PFR_BPF_LABEL_LIMIT]; /* the instruction that each stands before */
};

/* `target` `operation`= `number` or `source`, in 64 bits. BPF_MOV assigns. */
void pfr_bpf_with_number(struct pfr_bpf_code *code, uint8_t operation, uint8_t target,
			 int32_t number);
void pfr_bpf_with_register(struct pfr_bpf_code *code, uint8_t operation, uint8_t target,
			   uint8_t source);

/* Moves a BPF_W or BPF_DW between a register and the memory at `base` + `offset`. */
void pfr_bpf_load(struct pfr_bpf_code *code, uint8_t size, uint8_t target, uint8_t base,
		  int16_t offset);
void pfr_bpf_store(struct pfr_bpf_code *code, uint8_t size, uint8_t base, int16_t offset,
		   uint8_t source);

/* Points `target` at a map, or at the one value of an array. */
void pfr_bpf_point_at_map(struct pfr_bpf_code *code, uint8_t target, int map);
void pfr_bpf_point_at_value(struct pfr_bpf_code *code, uint8_t target, int array);

void pfr_bpf_call(struct pfr_bpf_code *code, enum bpf_func_id helper);

void pfr_bpf_label(struct pfr_bpf_code *code, int16_t label);
void pfr_bpf_jump(struct pfr_bpf_code *code, int16_t label);
/* Jumps if `left` and `number` pass a `test` such as BPF_JEQ. */
void pfr_bpf_jump_if(struct pfr_bpf_code *code, uint8_t left, uint8_t test, int32_t number,
		     int16_t label);

/* The calls below return a descriptor or 0, or else a negative errno. */

/* Ends the program, whose result is in register 0, and loads it. */
int pfr_bpf_program_new(struct pfr_bpf_code *code, enum bpf_prog_type type);

/* Runs a program at each hit of the tracepoint `name`, until the result is closed. */
int pfr_bpf_attach(int program, const char *name);

int pfr_bpf_map_new(enum bpf_map_type type, uint32_t key_size, uint32_t value_size,
		    uint32_t capacity);
int pfr_bpf_map_get(int map, const void *key, void *value);
int pfr_bpf_map_set(int map, const void *key, const void *value);
int pfr_bpf_map_remove(int map, const void *key);

#endif
