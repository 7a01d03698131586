// SPDX-License-Identifier: MIT
#include "tracer/bpf/dump.h"

#include <stdlib.h>
#include <time.h>

#include "base/error.h"

/* The word of the kernel's `struct pt_regs` that holds each register, in the order of a sample. */
#ifdef __x86_64__
#define SAMPLED_REGISTERS UINT64_C(0xff01ff) /* all but the flags and the segments */
static const uint8_t register_words[] = {
	10, /* ax */ 5,	 /* bx */ 11, /* cx */ 12, /* dx */ 13, /* si */ 14,	   /* di */
	4,  /* bp */ 19, /* sp */ 16,						   /* ip */
	9,  8,		 7,	      6,	   3,		2,	     1, 0, /* r8 to r15 */
};
#else
#define SAMPLED_REGISTERS ((UINT64_C(1) << PFR_BPF_REGISTERS) - 1)
static const uint8_t register_words[] = {
	0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};
#endif

struct pfr_dumps {
	struct perfring_attr attr;
	struct perfring_layout *layout;
	uint64_t sample[PERFRING_RECORD_SIZE_MAX / sizeof(uint64_t)];
};

int pfr_dumps_new(struct pfr_dumps **dumps, struct perfring_error *error)
{
	struct pfr_dumps *made = calloc(1, sizeof(*made));

	*dumps = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);
	made->attr.sample_type =
		PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	made->attr.sample_regs_user = SAMPLED_REGISTERS;
	made->attr.sample_stack_user = PFR_BPF_DUMP_LIMIT;
	made->attr.use_clockid = 1;
	made->attr.clockid = CLOCK_MONOTONIC;

	const int ret = perfring_layout_new(&made->layout, &made->attr, NULL, error);

	if (ret < 0) {
		free(made);
		return ret;
	}
	*dumps = made;
	return 0;
}

void pfr_dumps_free(struct pfr_dumps *dumps)
{
	if (!dumps)
		return;
	perfring_layout_free(dumps->layout);
	free(dumps);
}

int pfr_dumps_unwind(struct pfr_dumps *dumps, struct perfring_system *system,
		     const struct perfring_record *record, const struct pfr_bpf_view *view,
		     const struct perfring_stack **stack, struct perfring_error *error)
{
	uint64_t values[PFR_COUNT(register_words)];
	const size_t size = view->body->dump_size;
	const struct perfring_detail detail = {
		.regs_user = { PERF_SAMPLE_REGS_ABI_64, SAMPLED_REGISTERS, values },
		.stack_user = { view->dump, size },
		.stack_user_room = PFR_ROUND_UP(size, sizeof(uint64_t)),
	};
	struct perfring_record sample = {
		.type = PERF_RECORD_SAMPLE,
		.misc = PERF_RECORD_MISC_USER,
		.attr = &dumps->attr,
		.pid = record->pid,
		.tid = record->tid,
		.time = record->time,
	};

	for (size_t i = 0; i < PFR_COUNT(register_words); i++)
		values[i] = view->registers[register_words[i]];

	int ret = perfring_record_encode(&sample, &detail, dumps->sample, sizeof(dumps->sample),
					 error);

	if (ret < 0)
		return ret;
	ret = perfring_record_decode(&sample, dumps->layout, (const void *)dumps->sample, error);
	if (ret < 0)
		return ret;
	return perfring_system_stack(system, &sample, stack, error);
}
