// SPDX-License-Identifier: MIT
#include "record/specimen.h"

#include <string.h>

static uint64_t state;

static uint64_t draw(void)
{
	state = state * 6364136223846793005U + 1442695040888963407U;
	return state ^ state >> 29;
}

static size_t below(size_t limit)
{
	return (size_t)(draw() >> 33) % limit;
}

static int32_t draw_id(void)
{
	return (int32_t)(draw() >> 33);
}

static struct perfring_values make_values(struct specimen *specimen)
{
	const uint64_t format = specimen->attr.read_format;
	const size_t count = format & PERF_FORMAT_GROUP ? below(5) : 1;

	memcpy(specimen->values, specimen->words, sizeof(specimen->values));
	specimen->values[0] = count;
	return (struct perfring_values){ specimen->values, format, count };
}

static struct perfring_regs make_regs(const struct specimen *specimen, uint64_t mask)
{
	const uint64_t abi = below(3);

	return abi ? (struct perfring_regs){ abi, mask, specimen->words }
		   : (struct perfring_regs){ 0 };
}

static void make_sample(struct specimen *specimen)
{
	const struct perfring_attr *attr = &specimen->attr;
	const uint64_t fields = attr->sample_type, *words = specimen->words;
	struct perfring_sample *sample = &specimen->record.sample;
	struct perfring_detail *detail = &specimen->detail;

	sample->ip = fields & PERF_SAMPLE_IP ? draw() : 0;
	sample->period = fields & PERF_SAMPLE_PERIOD ? draw() : attr->sample_period;
	detail->addr = fields & PERF_SAMPLE_ADDR ? draw() : 0;
	if (fields & PERF_SAMPLE_READ)
		detail->values = make_values(specimen);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = (struct perfring_callchain){ words + 1, below(9) };
	if (fields & PERF_SAMPLE_RAW)
		detail->raw = (struct perfring_bytes){ words + 2, 4 + 8 * below(4) };
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		detail->branches = (struct perfring_branches){
			(const void *)(words + 3), below(4),
			attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? draw() : 0,
			attr->branch_sample_type & PERFRING_SAMPLE_BRANCH_COUNTERS ? words + 4
										   : NULL
		};
	if (fields & PERF_SAMPLE_REGS_USER)
		detail->regs_user = make_regs(specimen, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER) {
		detail->stack_user_room = 8 * below(6);
		detail->stack_user =
			(struct perfring_bytes){ words + 5,
						 below((size_t)detail->stack_user_room + 1) };
	}
	if (fields & PERFRING_SAMPLE_WEIGHT_STRUCT) {
		detail->weight = (uint32_t)draw();
		detail->weight2 = (uint16_t)draw();
		detail->weight3 = (uint16_t)draw();
	} else if (fields & PERF_SAMPLE_WEIGHT) {
		detail->weight = draw();
	}
	detail->data_src = fields & PERF_SAMPLE_DATA_SRC ? draw() : 0;
	detail->transaction = fields & PERF_SAMPLE_TRANSACTION ? draw() : 0;
	if (fields & PERF_SAMPLE_REGS_INTR)
		detail->regs_intr = make_regs(specimen, attr->sample_regs_intr);
	detail->phys_addr = fields & PERF_SAMPLE_PHYS_ADDR ? draw() : 0;
	detail->cgroup = fields & PERF_SAMPLE_CGROUP ? draw() : 0;
	detail->data_page_size = fields & PERFRING_SAMPLE_DATA_PAGE_SIZE ? draw() : 0;
	detail->code_page_size = fields & PERFRING_SAMPLE_CODE_PAGE_SIZE ? draw() : 0;
	if (fields & PERF_SAMPLE_AUX)
		detail->aux = (struct perfring_bytes){ words + 6, 8 * below(4) };
}

static void make_mmap(struct specimen *specimen)
{
	struct perfring_record *record = &specimen->record;
	struct perfring_mmap *map = &record->mmap;

	map->pid = draw_id();
	map->tid = draw_id();
	map->addr = draw();
	map->len = draw();
	map->pgoff = draw();
	map->filename = specimen->text;
	if (record->type == PERF_RECORD_MMAP)
		return;
	map->prot = (uint32_t)draw();
	map->flags = (uint32_t)draw();
	if (record->misc & PERFRING_RECORD_MISC_MMAP_BUILD_ID) {
		map->build_id.size = (uint8_t)below(21);
		memcpy(map->build_id.bytes, specimen->words, sizeof(map->build_id.bytes));
	} else {
		map->maj = (uint32_t)draw();
		map->min = (uint32_t)draw();
		map->ino = draw();
		map->ino_generation = draw();
	}
}

/* The bodies that are plain numbers with no padding are filled as bytes. */
static void make_body(struct specimen *specimen)
{
	static const size_t plain_sizes[SPECIMEN_LAST_TYPE + 1] = {
		[PERF_RECORD_LOST] = sizeof(struct perfring_lost),
		[PERF_RECORD_EXIT] = sizeof(struct perfring_task),
		[PERF_RECORD_FORK] = sizeof(struct perfring_task),
		[PERF_RECORD_THROTTLE] = sizeof(struct perfring_throttle),
		[PERF_RECORD_UNTHROTTLE] = sizeof(struct perfring_throttle),
		[PERF_RECORD_AUX] = sizeof(struct perfring_aux),
		[PERF_RECORD_ITRACE_START] = sizeof(struct perfring_itrace_start),
		[PERF_RECORD_BPF_EVENT] = sizeof(struct perfring_bpf_event),
		[PERFRING_RECORD_AUX_OUTPUT_HW_ID] = sizeof(uint64_t),
		/* These start with plain numbers. */
		[PERF_RECORD_COMM] = 8,
		[PERF_RECORD_READ] = 8,
		[PERF_RECORD_SWITCH_CPU_WIDE] = 8,
		[PERF_RECORD_NAMESPACES] = 8,
		[PERF_RECORD_KSYMBOL] = 16,
		[PERF_RECORD_CGROUP] = 8,
		[PERF_RECORD_TEXT_POKE] = 8,
		[PERFRING_RECORD_CALLCHAIN_DEFERRED] = 8,
	};
	struct perfring_record *record = &specimen->record;

	memcpy(record->reserved, specimen->words, plain_sizes[record->type]);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		make_mmap(specimen);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		record->lost.lost = draw();
		break;
	case PERF_RECORD_COMM:
		record->comm.comm = specimen->text;
		break;
	case PERF_RECORD_READ:
		record->read.values = make_values(specimen);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (record->type == PERF_RECORD_SWITCH)
			record->context_switch.next_prev_pid =
				record->context_switch.next_prev_tid = -1;
		record->context_switch.out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
		record->context_switch.preempted =
			record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		break;
	case PERF_RECORD_NAMESPACES:
		record->namespaces.entries = (const void *)specimen->words;
		record->namespaces.count = below(8);
		break;
	case PERF_RECORD_KSYMBOL:
		record->ksymbol.name = specimen->text;
		break;
	case PERF_RECORD_CGROUP:
		record->cgroup.path = specimen->text;
		break;
	case PERF_RECORD_TEXT_POKE:
		record->text_poke.old_len = (uint16_t)below(12);
		record->text_poke.new_len = (uint16_t)below(12);
		record->text_poke.bytes = (const uint8_t *)specimen->words;
		break;
	case PERFRING_RECORD_CALLCHAIN_DEFERRED:
		record->deferred.callchain =
			(struct perfring_callchain){ specimen->words, below(9) };
		break;
	default:
		break;
	}
}

void specimen_make(struct specimen *specimen, uint32_t type, uint64_t sample_type, uint64_t seed)
{
	struct perfring_attr *attr = &specimen->attr;
	struct perfring_record *record = &specimen->record;

	state = seed;
	memset(specimen, 0, sizeof(*specimen));
	for (size_t i = 0; i < sizeof(specimen->words) / 8; i++)
		specimen->words[i] = draw();
	memset(specimen->text, 'a' + (int)below(26), below(sizeof(specimen->text)));

	attr->sample_type = sample_type;
	attr->sample_period = draw();
	attr->read_format = below(32);
	attr->sample_id_all = below(4) > 0;
	attr->branch_sample_type = (uint64_t)below(8) << 17;
	attr->sample_regs_user = draw() & 0x8000000100ff00ffU;
	attr->sample_regs_intr = draw() & 0xfff;

	const uint64_t common = type == PERF_RECORD_SAMPLE || attr->sample_id_all ? sample_type : 0;

	record->type = type;
	record->misc = (uint16_t)draw();
	record->attr = attr;
	record->time = common & PERF_SAMPLE_TIME ? draw() : 0;
	record->id = common & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? draw() : 0;
	record->stream_id = common & PERF_SAMPLE_STREAM_ID ? draw() : 0;
	record->pid = common & PERF_SAMPLE_TID ? draw_id() : -1;
	record->tid = common & PERF_SAMPLE_TID ? draw_id() : -1;
	record->cpu = common & PERF_SAMPLE_CPU ? draw_id() : -1;
	if (type == PERF_RECORD_SAMPLE)
		make_sample(specimen);
	else
		make_body(specimen);
}
