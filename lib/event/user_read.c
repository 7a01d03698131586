// SPDX-License-Identifier: MIT
#include "event/user_read.h"

#include <stdatomic.h>

#include "event/cores.h"

#if defined(__x86_64__) || defined(__i386__)
/* Intel's topdown events share this register. It holds fractions that only the kernel sums up. */
#define PERF_METRICS (1U << 29)

static bool is_counter(uint32_t number)
{
	return !(number & PERF_METRICS);
}

static uint64_t read_counter(uint32_t number)
{
	return __builtin_ia32_rdpmc((int)number);
}

static uint64_t read_clock(void)
{
	return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
#define is_counter(number) true
#define READ_REGISTER(name, value) __asm__ volatile("mrs %0, " name : "=r"(value))

/* The register is part of the instruction, so each needs one of its own. */
#define COUNTER(number)                                                                            \
	case number:                                                                               \
		READ_REGISTER("pmevcntr" #number "_el0", value);                                   \
		break;
/* clang-format off */
#define TEN_COUNTERS(tens)                                                                         \
	COUNTER(tens##0) COUNTER(tens##1) COUNTER(tens##2) COUNTER(tens##3) COUNTER(tens##4)       \
	COUNTER(tens##5) COUNTER(tens##6) COUNTER(tens##7) COUNTER(tens##8) COUNTER(tens##9)
/* clang-format on */

static uint64_t read_counter(uint32_t number)
{
	uint64_t value;

	switch (number) {
		TEN_COUNTERS()
		TEN_COUNTERS(1)
		TEN_COUNTERS(2)
		COUNTER(30)
	case 31:
		READ_REGISTER("pmccntr_el0", value);
		break;
	default:
		/* PMICNTR_EL0, which assemblers may not know. */
		READ_REGISTER("s3_3_c9_c4_0", value);
	}
	return value;
}

static uint64_t read_clock(void)
{
	uint64_t value;

	READ_REGISTER("cntvct_el0", value);
	return value;
}
#else
#define is_counter(number) false
#define read_counter(number) 0
#define read_clock() 0
#endif

void pfr_user_read_request(struct perfring_attr *attr)
{
	const struct pfr_cores *cores;

	/* x86 needs no request, and has no such term. */
	if (pfr_cores_get(&cores, NULL) == 0 && cores->count > 0)
		pfr_pmu_set_term(attr, cores->pmus[0].name, "rdpmc", 1, NULL);
}

/* The nanoseconds since the kernel wrote the page's times. */
static uint64_t time_since_update(const volatile struct perf_event_mmap_page *page)
{
	const unsigned int shift = page->time_shift;
	const uint64_t multiplier = page->time_mult;
	uint64_t ticks = read_clock();

	if (page->cap_user_time_short)
		ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
	return page->time_offset + (ticks >> shift) * multiplier +
	       ((ticks & ((1ULL << shift) - 1)) * multiplier >> shift);
}

bool pfr_user_read(const volatile struct perf_event_mmap_page *page, struct perfring_value *value)
{
	uint32_t sequence;

	/* The kernel updates the page on this CPU alone, so only the compiler needs fences. */
	do {
		sequence = page->lock;
		atomic_signal_fence(memory_order_seq_cst);

		const uint32_t index = page->index;

		if (index == 0 || !is_counter(index - 1) || !page->cap_user_rdpmc ||
		    !page->cap_user_time)
			return false;

		/* The counter is narrower than 64 bits, and signed. */
		const unsigned int unused_bits = (64U - page->pmc_width) % 64;
		const int64_t counted =
			(int64_t)((uint64_t)read_counter(index - 1) << unused_bits) >> unused_bits;
		const uint64_t passed = time_since_update(page);

		value->value = (uint64_t)page->offset + (uint64_t)counted;
		value->time_enabled = page->time_enabled + passed;
		value->time_running = page->time_running + passed;
		atomic_signal_fence(memory_order_seq_cst);
	} while (page->lock != sequence);
	return true;
}
