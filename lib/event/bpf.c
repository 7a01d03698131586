// SPDX-License-Identifier: MIT
#include "event/bpf.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

/* The kernel keeps some helpers for programs whose licence agrees with its own. */
#define LICENCE "Dual MIT/GPL"

/* An instruction that does not fit is only counted, and loading then fails. */
static void emit(struct pfr_bpf_code *code, unsigned int opcode, uint8_t target, uint8_t source,
		 int16_t offset, int32_t number)
{
	if (code->count < PFR_BPF_INSTRUCTION_LIMIT)
		code->instructions[code->count] = (struct bpf_insn){
			.code = (uint8_t)opcode,
			.dst_reg = target & 0xfU,
			.src_reg = source & 0xfU,
			.off = offset,
			.imm = number,
		};
	code->count++;
}

void pfr_bpf_with_number(struct pfr_bpf_code *code, uint8_t operation, uint8_t target,
			 int32_t number)
{
	emit(code, BPF_ALU64 | BPF_K | operation, target, 0, 0, number);
}

void pfr_bpf_with_register(struct pfr_bpf_code *code, uint8_t operation, uint8_t target,
			   uint8_t source)
{
	emit(code, BPF_ALU64 | BPF_X | operation, target, source, 0, 0);
}

void pfr_bpf_load(struct pfr_bpf_code *code, uint8_t size, uint8_t target, uint8_t base,
		  int16_t offset)
{
	emit(code, BPF_LDX | BPF_MEM | size, target, base, offset, 0);
}

void pfr_bpf_store(struct pfr_bpf_code *code, uint8_t size, uint8_t base, int16_t offset,
		   uint8_t source)
{
	emit(code, BPF_STX | BPF_MEM | size, base, source, offset, 0);
}

/* The kernel puts an address of 64 bits here, which takes two instructions. */
static void point_at(struct pfr_bpf_code *code, uint8_t target, uint8_t kind, int map)
{
	emit(code, BPF_DW | BPF_IMM, target, kind, 0, map);
	emit(code, 0, 0, 0, 0, 0);
}

void pfr_bpf_point_at_map(struct pfr_bpf_code *code, uint8_t target, int map)
{
	point_at(code, target, BPF_PSEUDO_MAP_FD, map);
}

void pfr_bpf_point_at_value(struct pfr_bpf_code *code, uint8_t target, int array)
{
	point_at(code, target, BPF_PSEUDO_MAP_VALUE, array);
}

void pfr_bpf_call(struct pfr_bpf_code *code, enum bpf_func_id helper)
{
	emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void pfr_bpf_label(struct pfr_bpf_code *code, int16_t label)
{
	code->labels[label] = code->count;
}

/* A jump's offset holds its label until the program is loaded. */
void pfr_bpf_jump_if(struct pfr_bpf_code *code, uint8_t left, uint8_t test, int32_t number,
		     int16_t label)
{
	emit(code, BPF_JMP | BPF_K | test, left, 0, label, number);
}

void pfr_bpf_jump(struct pfr_bpf_code *code, int16_t label)
{
	pfr_bpf_jump_if(code, 0, BPF_JA, 0, label);
}

static void resolve_labels(struct pfr_bpf_code *code)
{
	for (size_t i = 0; i < code->count; i++) {
		struct bpf_insn *instruction = &code->instructions[i];
		const unsigned int operation = BPF_OP(instruction->code);

		if (BPF_CLASS(instruction->code) == BPF_JMP && operation != BPF_CALL &&
		    operation != BPF_EXIT)
			instruction->off = (int16_t)(code->labels[instruction->off] - (i + 1));
	}
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	long ret;

	/* The verifier gives way to a signal with EAGAIN. */
	do
		ret = syscall(SYS_bpf, command, attr, sizeof(*attr));
	while (ret < 0 && (errno == EINTR || errno == EAGAIN));
	return ret < 0 ? pfr_negative_errno() : (int)ret;
}

/* Before Linux 5.11 even root's maps and programs count against the memlock limit. */
static int create(enum bpf_cmd command, union bpf_attr *attr)
{
	const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	struct rlimit limit;
	int fd = bpf(command, attr);

	if (fd == -EPERM && prlimit(0, RLIMIT_MEMLOCK, &unlimited, &limit) == 0) {
		fd = bpf(command, attr);
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
	return fd;
}

/* The kernel wants zeros in every byte that a command does not use. */
static const union bpf_attr no_attr;

int pfr_bpf_program_new(struct pfr_bpf_code *code, enum bpf_prog_type type)
{
	union bpf_attr attr = no_attr;

	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	if (code->count > PFR_BPF_INSTRUCTION_LIMIT)
		return -E2BIG;
	resolve_labels(code);
	attr.prog_type = type;
	attr.insns = (uintptr_t)code->instructions;
	attr.insn_cnt = (uint32_t)code->count;
	attr.license = (uintptr_t)LICENCE;
	memcpy(attr.prog_name, "perfring", sizeof("perfring"));
	return create(BPF_PROG_LOAD, &attr);
}

int pfr_bpf_attach(int program, const char *name)
{
	union bpf_attr attr = no_attr;

	attr.raw_tracepoint.name = (uintptr_t)name;
	attr.raw_tracepoint.prog_fd = (uint32_t)program;
	return bpf(BPF_RAW_TRACEPOINT_OPEN, &attr);
}

int pfr_bpf_map_new(enum bpf_map_type type, uint32_t key_size, uint32_t value_size,
		    uint32_t capacity)
{
	union bpf_attr attr = no_attr;

	attr.map_type = type;
	attr.key_size = key_size;
	attr.value_size = value_size;
	attr.max_entries = capacity;
	return create(BPF_MAP_CREATE, &attr);
}

static int use_element(enum bpf_cmd command, int map, const void *key, const void *value)
{
	union bpf_attr attr = no_attr;

	attr.map_fd = (uint32_t)map;
	attr.key = (uintptr_t)key;
	attr.value = (uintptr_t)value;
	return bpf(command, &attr);
}

int pfr_bpf_map_get(int map, const void *key, void *value)
{
	return use_element(BPF_MAP_LOOKUP_ELEM, map, key, value);
}

int pfr_bpf_map_set(int map, const void *key, const void *value)
{
	return use_element(BPF_MAP_UPDATE_ELEM, map, key, value);
}

int pfr_bpf_map_remove(int map, const void *key)
{
	return use_element(BPF_MAP_DELETE_ELEM, map, key, NULL);
}
