// SPDX-License-Identifier: MIT
/*
 * Naming frames against libdwfl, what more processes cost, callchains, and outside reads.
 * usage: names [LARGE-BINARY], by default node, which is about 100 MB with its symbols
 */
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/perfring.h>

#include "harness.h"

#define BASE 0x7f0000000000ULL
#define FRAMES 1000000
#define PLACES 20000
/* libdwfl searches its whole table for each address, so it gets a share of the frames. */
#define PEER_FRAMES 500

struct binary {
	const char *path;
	uint64_t addresses[PLACES]; /* as libdwfl has them */
	uint64_t offsets[PLACES];
};

static Dwfl *open_dwfl(const char *path, Dwfl_Module **module)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	Dwfl *dwfl = dwfl_begin(&callbacks);

	*module = dwfl_report_elf(dwfl, path, path, -1, BASE, false);
	if (!*module || dwfl_report_end(dwfl, NULL, NULL) != 0)
		bench_fail("%s: %s", path, dwfl_errmsg(-1));
	return dwfl;
}

/* Picks places inside functions, evenly over the symbol table. */
static void choose_places(struct binary *binary)
{
	Dwfl_Module *module;
	Dwfl *dwfl = open_dwfl(binary->path, &module);
	const int count = dwfl_module_getsymtab(module);

	for (uint64_t found = 0, turn = 0; found < PLACES; turn++) {
		GElf_Addr address;
		GElf_Shdr header;
		GElf_Sym symbol;
		Dwarf_Addr bias;

		if (count <= 0 || turn > 1000 * PLACES)
			bench_fail("%s has no functions", binary->path);
		dwfl_module_getsym_info(module, (int)(turn * 7919 % (uint64_t)count), &symbol,
					&address, NULL, NULL, NULL);
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0)
			continue;
		binary->addresses[found] = address += turn % symbol.st_size;
		if (gelf_getshdr(dwfl_module_address_section(module, &address, &bias), &header))
			binary->offsets[found++] = header.sh_offset + address;
	}
	dwfl_end(dwfl);
}

static struct perfring_system *new_system(void)
{
	struct perfring_system *system;

	bench_ok(perfring_system_new(&system, NULL, &bench_error));
	return system;
}

static void map(struct perfring_system *system, pid_t pid, const char *path)
{
	struct stat status;

	stat(path, &status);

	const struct perfring_record record = {
		PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
		.mmap = { pid, pid, BASE + ((uint64_t)pid << 28), (uint64_t)status.st_size, 0,
			  major(status.st_dev), minor(status.st_dev), status.st_ino,
			  .filename = path }
	};

	bench_ok(perfring_system_update(system, &record, &bench_error));
}

static const struct perfring_stack *chain(struct perfring_system *system, pid_t pid,
					  const uint64_t *offsets, size_t depth)
{
	uint64_t entries[32];
	const struct perfring_record record = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
						.pid = pid,
						.sample.callchain = { entries, depth } };
	const struct perfring_stack *stack;

	for (size_t i = 0; i < depth; i++)
		entries[i] = BASE + ((uint64_t)pid << 28) + offsets[i];
	bench_ok(perfring_system_stack(system, &record, &stack, &bench_error));
	return stack;
}

static bool name(struct perfring_system *system, pid_t pid, const uint64_t *offset)
{
	const struct perfring_symbol *symbol;

	bench_ok(perfring_system_symbol(system, chain(system, pid, offset, 1)->frames[0], &symbol,
					&bench_error));
	return symbol->mangled;
}

/* Aliases may differ, so the sum counts which of the frames that both name have a symbol. */
static struct bench_result name_ours(const struct binary *binary, size_t frames)
{
	struct perfring_system *system = new_system();
	struct bench_result result = { frames };
	const uint64_t start = bench_now();

	map(system, 1, binary->path);
	for (size_t i = 0; i < frames; i++)
		result.checksum += name(system, 1, &binary->offsets[i % PLACES]) && i < PEER_FRAMES;
	result.ns = bench_now() - start;
	perfring_system_free(system);
	return result;
}

static struct bench_result name_theirs(const struct binary *binary, size_t frames)
{
	Dwfl_Module *module;
	Dwfl *dwfl = open_dwfl(binary->path, &module);
	struct bench_result result = { frames };

	for (size_t i = 0; i < frames; i++)
		result.checksum += dwfl_module_addrname(module, binary->addresses[i]) != NULL;
	dwfl_end(dwfl);
	return result;
}

static struct bench_result many_ours(void *binary)
{
	return name_ours(binary, FRAMES);
}

static struct bench_result distinct_ours(void *binary)
{
	return name_ours(binary, PLACES);
}

static struct bench_result few_ours(void *binary)
{
	return name_ours(binary, PEER_FRAMES);
}

static struct bench_result few_theirs(void *binary)
{
	return name_theirs(binary, PEER_FRAMES);
}

static double heap_kib(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return (double)(heap.uordblks + heap.hblkhd) / 1024;
}

static void measure_sharing(const struct binary *binary)
{
	const double before = heap_kib();
	struct perfring_system *system = new_system();
	double one = 0;

	for (pid_t pid = 1; pid <= 1000; pid++) {
		map(system, pid, binary->path);
		name(system, pid, binary->offsets);
		one = pid == 1 ? heap_kib() - before : one;
	}
	bench_figure("heap for 1,000 processes over that for one", (heap_kib() - before) / one,
		     "x");

	struct bench_series times = { .count = 0 };

	while (times.count < bench_rounds(5)) {
		const uint64_t start = bench_now();

		for (size_t i = 0; i < FRAMES; i++)
			chain(system, 1, binary->offsets + i * 31 % 2000, 20);
		bench_add(&times, (double)(bench_now() - start) / FRAMES);
	}
	bench_print_series("a callchain of 20 frames to its stack", &times, "ns");
	perfring_system_free(system);
}

static void measure_outside_reads(void)
{
	struct perfring_system *system = new_system();
	const struct perfring_stack *stack;
	const pid_t child = fork();
	int result = -EAGAIN;

	if (child == 0)
		_exit(pause());
	while (result == -EAGAIN)
		result = perfring_system_read_stack(system, child, child, &stack, &bench_error);

	struct bench_series times = { .count = 0 };

	while (times.count < 1000 && result == 0) {
		const uint64_t start = bench_now();

		result = perfring_system_read_stack(system, child, child, &stack, &bench_error);
		bench_add(&times, (double)(bench_now() - start) / 1e3);
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	bench_ok(result);
	bench_print_series("a blocked thread's stack, with no capture", &times, "us");
	perfring_system_free(system);
}

int main(int argc, char **argv)
{
	static struct binary binary;
	static struct bench_series first_name;
	struct stat status;
	char title[256];

	unsetenv("DEBUGINFOD_URLS");
	binary.path = argc > 1 ? argv[1] : "/usr/bin/node";
	if (stat(binary.path, &status) != 0)
		bench_fail("%s is missing; name another large binary", binary.path);
	measure_outside_reads();
	choose_places(&binary);
	snprintf(title, sizeof(title), "Name frames in %s of %d MB, loading included (%s)",
		 binary.path, (int)(status.st_size / 1000000), bench_linkage());
	bench_run(&(struct bench_race){
		.title = title,
		.item = "frame",
		.rounds = 5,
		.context = &binary,
		.contenders = { { "a million, at 20,000 places", BENCH_OURS, many_ours },
				{ "20,000, each new", BENCH_OURS, distinct_ours },
				{ "the first 500", BENCH_OURS, few_ours },
				{ "libdwfl, the first 500", BENCH_PEER, few_theirs, NULL,
				  "does not demangle" } },
	});
	while (first_name.count < bench_rounds(5))
		bench_add(&first_name, (double)name_ours(&binary, 1).ns / 1e6);
	bench_print_series("the first name", &first_name, "ms");
	measure_sharing(&binary);
	return 0;
}
