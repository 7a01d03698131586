// SPDX-License-Identifier: MIT
/*
 * An ELF file, registers and a stack, all arbitrary: the file is mapped, the sample unwound, and
 * every frame named. The seeds hold real files, so fuzzing starts from tables that work.
 */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/host.h"
#include "fuzz/fuzz.h"
#include "process/frame.h"
#include "unwind/arch.h"

#define BASE 0x7f0000000000ULL
#define JIT 0x7e0000000000ULL
#define STACK 0x7ffc00000000ULL
#define WORDS 64

/*
 * The file follows this. So that mutations stay interesting, a word's top two bits choose a code
 * address, a stack address, JIT code or the word itself.
 */
struct input {
	uint8_t arm64, unsampled, probe_stride, padding[5];
	uint64_t registers[PFR_REGISTERS];
	uint64_t stack[WORDS];
};

static uint64_t shape(uint64_t word, size_t file_size)
{
	const uint64_t shapes[] = { BASE + word % (file_size + 1), STACK + word % (WORDS + 8) * 8,
				    JIT + word % 64, word };

	return shapes[word >> 62];
}

static void map(struct perfring_system *system, const struct perfring_origin *origin,
		struct perfring_mmap mapping)
{
	const struct perfring_record record = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
						.origin = origin, .mmap = mapping };

	FUZZ_ASSERT(perfring_system_update(system, &record, NULL) == 0);
}

static const struct perfring_stack *unwind(struct perfring_system *system,
					   const struct input *input)
{
	static uint64_t buffer[256];
	const struct perfring_attr attr = {
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = input->arm64 & 1 ? 0x1ffffffff : 0xffffff,
		.sample_stack_user = sizeof(input->stack),
	};
	const struct perfring_detail detail = {
		.regs_user = { PERF_SAMPLE_REGS_ABI_64, attr.sample_regs_user, input->registers },
		.stack_user = { input->stack, sizeof(input->stack) - input->unsampled },
		.stack_user_room = sizeof(input->stack),
	};
	struct perfring_record record = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
					  .attr = &attr };
	const struct perfring_stack *stack;
	struct perfring_layout *layout;

	FUZZ_ASSERT(perfring_layout_new(&layout, &attr, NULL, NULL) == 0);
	FUZZ_ASSERT(perfring_record_encode(&record, &detail, buffer, sizeof(buffer), NULL) > 0);
	FUZZ_ASSERT(perfring_record_decode(&record, layout, (void *)buffer, NULL) == 0);
	record.pid = 1;

	const int result = perfring_system_stack(system, &record, &stack, NULL);

	FUZZ_ASSERT(result == 0 || result == -ENOMEM || result == -EOPNOTSUPP);
	perfring_layout_free(layout);
	return stack;
}

static void examine(struct perfring_system *system, const struct perfring_stack *stack)
{
	static uint64_t entries[PFR_CALLCHAIN_LIMIT];
	struct perfring_record record = { PERF_RECORD_SAMPLE, .pid = 1 };
	const struct perfring_symbol *symbol;
	const struct perfring_source *lines;
	const struct perfring_stack *again;

	FUZZ_ASSERT(stack->depth > 0 && stack->depth <= PFR_DEPTH_LIMIT);
	for (size_t i = 0; i < stack->depth; i++) {
		if (perfring_system_symbol(system, stack->frames[i], &symbol, NULL) == 0)
			FUZZ_ASSERT(strlen(symbol->name) < PFR_NAME_LIMIT);
		FUZZ_ASSERT(perfring_system_source(system, stack->frames[i], &lines, NULL) <=
			    PFR_INLINE_LIMIT);
	}
	if (perfring_system_callchain(system, stack, 1, &record.sample.callchain, NULL) < 0)
		return;
	record.sample.callchain.entries =
		memcpy(entries, record.sample.callchain.entries, record.sample.callchain.count * 8);
	FUZZ_ASSERT(perfring_system_stack(system, &record, &again, NULL) == 0 && again == stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char boot_id[64];
	struct perfring_system *system;
	struct input input;
	struct stat status;
	char path[64];

	if (size < sizeof(input))
		return 0;
	if (!*boot_id)
		pfr_read_text(boot_id, sizeof(boot_id), "/proc/sys/kernel/random/boot_id");
	memcpy(&input, data, sizeof(input));
	size -= sizeof(input);

	const struct perfring_origin origin = { input.arm64 & 1 ? "aarch64" : "x86_64", "", "",
						boot_id };
	const unsigned int sp = input.arm64 & 1 ? 31 : 7;
	const int fd = pfr_file_from_memory(data + sizeof(input), size);

	for (size_t i = 0; i < PFR_REGISTERS; i++)
		input.registers[i] =
			i == sp && input.arm64 < 128 ? STACK : shape(input.registers[i], size);
	for (size_t i = 0; i < WORDS; i++)
		input.stack[i] = shape(input.stack[i], size);
	FUZZ_ASSERT(fstat(fd, &status) == 0 && perfring_system_new(&system, NULL, NULL) == 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	map(system, &origin,
	    (struct perfring_mmap){ 1, 1, BASE, size + 1, 0, major(status.st_dev),
				    minor(status.st_dev), status.st_ino, .filename = path });
	map(system, &origin, (struct perfring_mmap){ 1, 1, JIT, 4096, .filename = "//anon" });
	for (int probe = 0; probe < 8; probe++, input.registers[sp + 1] += input.probe_stride) {
		const struct perfring_stack *stack = unwind(system, &input);

		if (stack)
			examine(system, stack);
	}
	perfring_system_free(system);
	close(fd);
	return 0;
}

static void add_file(void (*add)(const void *data, size_t size), int fd)
{
	struct pfr_image *image = NULL;
	struct input input = { .probe_stride = 5 };
	char *file;
	const ssize_t size =
		fd < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -1 : pfr_read_all(fd, 1 << 20, &file);

	if (size < 0)
		return;

	uint8_t *seed = malloc(sizeof(input) + (size_t)size);

	FUZZ_ASSERT(seed);
	memcpy(seed + sizeof(input), file, (size_t)size);
	add(memcpy(seed, &input, sizeof(input)), sizeof(input) + (size_t)size);
	if (pfr_image_new(&image, fd, "", NULL) == 0 && pfr_image_load_symbols(image) == 0) {
		const pfr_ranges *functions = &pfr_image_symbols(image)->ranges;

		for (size_t first = 0; first < 2 * functions->count; first++) {
			for (size_t i = 0; i < WORDS; i++)
				input.stack[i] =
					i % 4 == 2
						? 1ULL << 62 | (i + 4)
						: pfr_image_extent(image,
								   functions
									   ->items[(first + i) %
										   functions->count]
									   .start)
								  .offset +
							  i % 24;
			for (size_t i = 0; i < PFR_REGISTERS; i++)
				input.registers[i] = input.stack[i == 8 || i == 32 ? 0 : 2];
			/* Half of them take the file for one of the other architecture. */
			input.arm64 = first % 2;
			((Elf64_Ehdr *)(seed + sizeof(input)))->e_machine =
				first % 2 ? EM_AARCH64 : EM_X86_64;
			add(memcpy(seed, &input, sizeof(input)), sizeof(input) + (size_t)size);
		}
	}
	pfr_image_free(image);
	free(seed);
	free(file);
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	char own[512] = "";

	FUZZ_ASSERT(readlink("/proc/self/exe", own, sizeof(own) - 1) > 0);
	*strrchr(own, '/') = '\0';
	add_file(add, pfr_file_from_vdso());
	add_file(add, pfr_open(O_RDONLY, "%s/unwind-specimen.elf", own));
}
