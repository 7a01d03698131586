// SPDX-License-Identifier: MIT
#include "libunwind-peer.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <fcntl.h>
#include <libunwind.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../harness.h"

#define MOST_MAPPINGS 128
/* Far more than its default of 128, and the most that its 16-bit hash table can index. */
#define CACHED_RULES 16384
/* In .eh_frame_hdr, the table follows four bytes of encodings and two 32-bit words. */
#define TABLE_OFFSET 12

/* libunwind exports this for perf's sake, but declares it in no header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
				       unw_proc_info_t *, int, void *);

struct mapping {
	uint64_t start, size, offset;
	uint64_t bias; /* from the file's addresses to the process's */
	const unsigned char *file;
	const Elf64_Phdr *segments;
	size_t segment_count;
};

struct peer_process {
	struct peer_process *older;
	int32_t pid;
	unw_addr_space_t space;
	struct mapping mappings[MOST_MAPPINGS];
	size_t mapping_count;
};

/* What libunwind hands to the accessors. */
struct walk {
	const struct peer_process *process;
	const struct mapping *last_read;
	struct perfring_detail detail;
	uint64_t sp;
};

static struct peer_process *newest;
static bool sigprocmask_is_real = true;
static uint64_t sigprocmask_calls;

/* Takes the place of libc's for libunwind. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
	sigprocmask_calls++;
	return sigprocmask_is_real ? -(pthread_sigmask(how, set, old) != 0) : 0;
}

void peer_set_sigprocmask(bool is_real)
{
	sigprocmask_is_real = is_real;
}

uint64_t peer_count_sigprocmask_calls(void)
{
	return sigprocmask_calls;
}

static const unsigned char *map_file(const char *path)
{
	struct stat status;

	if (strcmp(path, "[vdso]") == 0)
		return (const unsigned char *)getauxval(AT_SYSINFO_EHDR);

	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	bench_ok(fstat(fd, &status));

	const unsigned char *file =
		mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);

	close(fd);
	return file != MAP_FAILED && memcmp(file, ELFMAG, SELFMAG) == 0 ? file : NULL;
}

static void add_mapping(struct peer_process *process, const struct perfring_mmap *record)
{
	struct mapping mapping = { record->addr, record->len, record->pgoff,
				   .file = map_file(record->filename) };
	const Elf64_Ehdr *header = (const void *)mapping.file;

	if (!header)
		return;
	if (process->mapping_count == MOST_MAPPINGS)
		bench_fail("process %d has too many mappings", process->pid);
	mapping.segments = (const void *)(mapping.file + header->e_phoff);
	mapping.segment_count = header->e_phnum;
	for (size_t i = 0; i < mapping.segment_count; i++) {
		const Elf64_Phdr *segment = &mapping.segments[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			mapping.bias = mapping.start - mapping.offset + segment->p_offset -
				       segment->p_vaddr;
	}
	process->mappings[process->mapping_count++] = mapping;
}

static struct peer_process *add_process(int32_t pid, const struct peer_process *parent)
{
	struct peer_process *process = calloc(1, sizeof(*process));

	if (!process)
		bench_fail("out of memory");
	if (parent)
		*process = *parent;
	process->older = newest;
	process->pid = pid;
	process->space = NULL;
	newest = process;
	return process;
}

static struct peer_process *find_process(int32_t pid)
{
	for (struct peer_process *process = newest; process; process = process->older)
		if (process->pid == pid)
			return process;
	return add_process(pid, NULL);
}

struct peer_process *peer_follow(const struct perfring_record *record)
{
	if (record->type == PERF_RECORD_FORK && record->task.pid != record->task.ppid)
		add_process(record->task.pid, find_process(record->task.ppid));
	else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		add_process(record->comm.pid, NULL);
	else if (record->type == PERF_RECORD_MMAP2)
		add_mapping(find_process(record->mmap.pid), &record->mmap);
	return find_process(record->pid);
}

static const struct mapping *find_mapping(const struct peer_process *process, uint64_t address)
{
	for (size_t i = process->mapping_count; i-- > 0;)
		if (address - process->mappings[i].start < process->mappings[i].size)
			return &process->mappings[i];
	return NULL;
}

uint64_t peer_file_offset(const struct peer_process *process, uint64_t address)
{
	const struct mapping *mapping = find_mapping(process, address);

	return mapping ? address - mapping->start + mapping->offset : 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *procedure,
			  int with_unwind_info, void *context)
{
	const struct walk *walk = context;
	const struct mapping *mapping = find_mapping(walk->process, pc);

	for (size_t i = 0; mapping && i < mapping->segment_count; i++) {
		const Elf64_Phdr *segment = &mapping->segments[i];

		if (segment->p_type != PT_GNU_EH_FRAME)
			continue;

		unw_dyn_info_t table = {
			.start_ip = mapping->start,
			.end_ip = mapping->start + mapping->size,
			.format = UNW_INFO_FORMAT_REMOTE_TABLE,
			.u.rti.segbase = mapping->bias + segment->p_vaddr,
			.u.rti.table_data = mapping->bias + segment->p_vaddr + TABLE_OFFSET,
			.u.rti.table_len = (segment->p_filesz - TABLE_OFFSET) / sizeof(unw_word_t),
		};

		return UNW_OBJ(dwarf_search_unwind_table)(space, pc, &table, procedure,
							  with_unwind_info, context);
	}
	return -UNW_ENOINFO;
}

/* The last word of a segment may reach past it, though never past the file's section headers. */
static bool read_file(const struct mapping *mapping, uint64_t address, unw_word_t *value)
{
	for (size_t i = 0; i < mapping->segment_count; i++) {
		const Elf64_Phdr *segment = &mapping->segments[i];
		const uint64_t into = address - mapping->bias - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
			memcpy(value, mapping->file + segment->p_offset + into, sizeof(*value));
			return true;
		}
	}
	return false;
}

static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
		       void *context)
{
	struct walk *walk = context;
	const struct perfring_bytes *dump = &walk->detail.stack_user;
	const uint64_t into = address - walk->sp;

	(void)space, (void)write;
	if (into < dump->size && dump->size - into >= sizeof(*value)) {
		memcpy(value, (const char *)dump->data + into, sizeof(*value));
		return 0;
	}
	if (walk->last_read && read_file(walk->last_read, address, value))
		return 0;
	for (size_t i = walk->process->mapping_count; i-- > 0;) {
		walk->last_read = &walk->process->mappings[i];
		if (read_file(walk->last_read, address, value))
			return 0;
	}
	return -UNW_EINVAL;
}

static unsigned int perf_register(unw_regnum_t number)
{
#ifdef __x86_64__
	static const uint8_t first_eight[] = { PERF_REG_X86_AX, PERF_REG_X86_DX, PERF_REG_X86_CX,
					       PERF_REG_X86_BX, PERF_REG_X86_SI, PERF_REG_X86_DI,
					       PERF_REG_X86_BP, PERF_REG_X86_SP };

	if (number < UNW_X86_64_R8)
		return first_eight[number];
	if (number == UNW_X86_64_RIP)
		return PERF_REG_X86_IP;
	return (unsigned int)(PERF_REG_X86_R8 + number - UNW_X86_64_R8);
#else
	/* On arm64 the two numberings are the same. */
	return (unsigned int)number;
#endif
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
			 void *context)
{
	const struct walk *walk = context;

	(void)space, (void)write;
	if (!perfring_regs_get(&walk->detail.regs_user, perf_register(number), value))
		return -UNW_EBADREG;
	return 0;
}

static void put_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *context)
{
	(void)space, (void)procedure, (void)context;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static int no_dynamic_info(unw_addr_space_t space, unw_word_t *address, void *context)
{
	(void)space, (void)address, (void)context;
	return -UNW_ENOINFO;
}

void peer_restart(void)
{
	static unw_accessors_t accessors = { .find_proc_info = find_procedure,
					     .put_unwind_info = put_procedure,
					     .get_dyn_info_list_addr = no_dynamic_info,
					     .access_mem = read_memory,
					     .access_reg = read_register };

	for (struct peer_process *process = newest; process; process = process->older) {
		if (process->space)
			unw_destroy_addr_space(process->space);
		process->space = unw_create_addr_space(&accessors, 0);
		/* Version 1.6 ignores the size while there is no cache yet, so it is set twice. */
		if (!process->space ||
		    unw_set_caching_policy(process->space, UNW_CACHE_GLOBAL) != 0 ||
		    unw_set_cache_size(process->space, CACHED_RULES, 0) != 0 ||
		    unw_set_cache_size(process->space, CACHED_RULES, 0) != 0)
			bench_fail("cannot set libunwind up");
	}
}

size_t peer_unwind(struct peer_process *process, const struct perfring_record *sample,
		   uint64_t *addresses, size_t capacity)
{
	struct walk walk = { .process = process };
	unw_cursor_t cursor;
	size_t depth = 0;

	perfring_record_detail(sample, &walk.detail);
	if (!perfring_regs_get(&walk.detail.regs_user, perf_register(UNW_TDEP_SP), &walk.sp) ||
	    unw_init_remote(&cursor, process->space, &walk) != 0)
		return 0;
	do
		unw_get_reg(&cursor, UNW_REG_IP, &addresses[depth++]);
	while (depth < capacity && unw_step(&cursor) > 0);
	return depth;
}
