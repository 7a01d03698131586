/* SPDX-License-Identifier: MIT */
/*
 * The layout of every record, in the order in which the kernel writes the fields. That is not
 * always the order that its header's comments give.
 */
#ifndef PFR_RECORD_FORMAT_H
#define PFR_RECORD_FORMAT_H

#include "record/codec.h"

/* The one-word fields that start a sample, and those of other records' trailers. 0 ends each. */
static const uint64_t pfr_sample_order[] = {
	PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,
	PERF_SAMPLE_TID,	PERF_SAMPLE_TIME,
	PERF_SAMPLE_ADDR,	PERF_SAMPLE_ID,
	PERF_SAMPLE_STREAM_ID,	PERF_SAMPLE_CPU,
	PERF_SAMPLE_PERIOD,	0,
};
static const uint64_t pfr_trailer_order[] = {
	PERF_SAMPLE_TID,
	PERF_SAMPLE_TIME,
	PERF_SAMPLE_ID,
	PERF_SAMPLE_STREAM_ID,
	PERF_SAMPLE_CPU,
	PERF_SAMPLE_IDENTIFIER,
	0,
};

/* Returns the bytes that the one-word fields of `sample_type` take. */
static inline size_t pfr_words_size(const uint64_t *order, uint64_t sample_type)
{
	size_t size = 0;

	for (; *order; order++)
		if (*order & sample_type)
			size += 8;
	return size;
}

/* `detail` may be NULL for a trailer. */
static inline void pfr_format_words(struct pfr_codec *codec, const uint64_t *order,
				    struct perfring_record *record, struct perfring_detail *detail)
{
	for (; *order; order++) {
		switch (*order & record->attr->sample_type) {
		case PERF_SAMPLE_IP:
			PFR_FIELD(codec, record->sample.ip);
			break;
		case PERF_SAMPLE_TID:
			PFR_FIELD(codec, record->pid);
			PFR_FIELD(codec, record->tid);
			break;
		case PERF_SAMPLE_TIME:
			PFR_FIELD(codec, record->time);
			break;
		case PERF_SAMPLE_ADDR:
			if (detail)
				PFR_FIELD(codec, detail->addr);
			break;
		case PERF_SAMPLE_ID:
		case PERF_SAMPLE_IDENTIFIER:
			PFR_FIELD(codec, record->id);
			break;
		case PERF_SAMPLE_STREAM_ID:
			PFR_FIELD(codec, record->stream_id);
			break;
		case PERF_SAMPLE_CPU:
			PFR_FIELD(codec, record->cpu);
			pfr_codec_skip(codec, 4);
			break;
		case PERF_SAMPLE_PERIOD:
			PFR_FIELD(codec, record->sample.period);
			break;
		default:
			break;
		}
	}
}

/* Returns how many words of a read format hold times. They come once, also in a group. */
static inline size_t pfr_read_times(uint64_t format)
{
	const size_t enabled = format & PERF_FORMAT_TOTAL_TIME_ENABLED ? 1 : 0;
	const size_t running = format & PERF_FORMAT_TOTAL_TIME_RUNNING ? 1 : 0;

	return enabled + running;
}

/* Returns how many words of a read format each counter has. */
static inline size_t pfr_read_words_each(uint64_t format)
{
	const size_t id = format & PERF_FORMAT_ID ? 1 : 0;
	const size_t lost = format & PERFRING_FORMAT_LOST ? 1 : 0;

	return 1 + id + lost;
}

static inline void pfr_format_values(struct pfr_codec *codec, uint64_t format,
				     struct perfring_values *values)
{
	const bool is_group = format & PERF_FORMAT_GROUP;
	const uint64_t *given = values->words;
	const size_t start = codec->at;
	uint64_t count = 1;

	if (codec->pass == PFR_ENCODE && given && values->format != format)
		pfr_codec_fail(codec, "the values are not in the attr's read format");
	if (is_group) {
		count = values->count;
		PFR_FIELD(codec, count);
		if (given)
			given++;
	}
	/* No record holds this many, and more could overflow the product. */
	count = PFR_MIN(count, UINT32_MAX);
	pfr_codec_array(codec, given, pfr_read_times(format) + count * pfr_read_words_each(format),
			8);
	if (codec->pass != PFR_ENCODE)
		*values = (struct perfring_values){ (const void *)(codec->bytes + start), format,
						    (size_t)count };
}

/*
 * The bit fields of a struct perf_branch_entry start at the low end of their word on a
 * little-endian machine, and at the high end on a big-endian one. This moves them from one end to
 * the other.
 */
static inline uint64_t pfr_mirror_branch_flags(uint64_t flags, bool to_low_end)
{
	/* mispred, predicted, in_tx, abort, cycles, type, spec, new_type, priv, reserved */
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 31 };
	uint64_t mirrored = 0;
	unsigned int low = 0;

	for (size_t i = 0; i < PFR_COUNT(widths); i++) {
		const unsigned int high = 64 - low - widths[i];
		const unsigned int from = to_low_end ? high : low;
		const unsigned int to = to_low_end ? low : high;
		const uint64_t mask = (1ULL << widths[i]) - 1;

		mirrored |= (flags >> from & mask) << to;
		low += widths[i];
	}
	return mirrored;
}

static inline void pfr_swap_branch(struct pfr_codec *codec)
{
	const bool to_native = codec->pass == PFR_SWAP_TO_NATIVE;
	const bool is_little_endian = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
	const bool to_little_endian = to_native ? is_little_endian : !is_little_endian;
	uint64_t from = 0, to = 0, flags = 0;

	PFR_FIELD(codec, from);
	PFR_FIELD(codec, to);
	PFR_FIELD(codec, flags);
	if (codec->fault)
		return;
	flags = pfr_mirror_branch_flags(flags, to_little_endian);
	if (!to_native)
		flags = bswap_64(flags);
	memcpy(codec->bytes + codec->at - sizeof(flags), &flags, sizeof(flags));
}

/*
 * Whatever the attr asked for, the kernel leaves out hw_idx if the PMU gave no branches, and the
 * counters if it gave none of those. Only the record's size tells. So the decoder first tries the
 * full form, and then the one with `short_branches`.
 */
static inline void pfr_format_branches(struct pfr_codec *codec, uint64_t wanted,
				       struct perfring_branches *branches)
{
	uint64_t count = branches->count;

	PFR_FIELD(codec, count);
	branches->count = (size_t)count;

	const bool lacks_index = codec->short_branches && count == 0;

	if (wanted & PERF_SAMPLE_BRANCH_HW_INDEX && !lacks_index)
		PFR_FIELD(codec, branches->hw_idx);
	if (pfr_codec_swaps(codec))
		for (uint64_t i = 0; i < count && !codec->fault; i++)
			pfr_swap_branch(codec);
	else
		branches->entries = pfr_codec_array(codec, branches->entries, count,
						    sizeof(*branches->entries));
	if (wanted & PERFRING_SAMPLE_BRANCH_COUNTERS && !codec->short_branches)
		branches->counters = pfr_codec_array(codec, branches->counters, count, 8);
}

static inline void pfr_format_regs(struct pfr_codec *codec, uint64_t mask,
				   struct perfring_regs *regs)
{
	PFR_FIELD(codec, regs->abi);
	if (regs->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	if (regs->abi & ~(uint64_t)(PERF_SAMPLE_REGS_ABI_32 | PERF_SAMPLE_REGS_ABI_64))
		pfr_codec_fail(codec, "a sample has registers of a kind newer than the library");
	if (codec->pass == PFR_ENCODE && regs->values && regs->mask != mask)
		pfr_codec_fail(codec, "the registers are not those of the attr's mask");
	regs->mask = mask;
	regs->values =
		pfr_codec_array(codec, regs->values, (uint64_t)__builtin_popcountll(mask), 8);
}

/* The size counts the padding that brings the field to a whole word. */
static inline void pfr_format_raw(struct pfr_codec *codec, struct perfring_bytes *raw)
{
	uint32_t size = (uint32_t)(PFR_ROUND_UP(raw->size + 4, 8) - 4);

	PFR_FIELD(codec, size);
	if (codec->pass != PFR_ENCODE)
		raw->size = size;
	raw->data = pfr_codec_array(codec, raw->data, raw->size, 1);
	pfr_codec_align(codec);
}

/* A stack dump is its room in bytes, then those bytes, then how many the kernel could fill. */
static inline void pfr_format_stack(struct pfr_codec *codec, struct perfring_detail *detail)
{
	uint64_t filled = detail->stack_user.size;
	uint64_t room = PFR_ROUND_UP(PFR_MAX(detail->stack_user_room, filled), 8);

	PFR_FIELD(codec, room);
	if (room == 0)
		return;
	detail->stack_user.data = pfr_codec_array(codec, detail->stack_user.data, filled, 1);
	pfr_codec_skip(codec, room - filled);
	PFR_FIELD(codec, filled);
	if (filled > room)
		pfr_codec_fail(codec, "a sample's stack dump is longer than its room");
	detail->stack_user.size = (size_t)filled;
	detail->stack_user_room = room;
}

static inline void pfr_format_split_weight(struct pfr_codec *codec, struct perfring_detail *detail)
{
	uint64_t word = (uint32_t)detail->weight | (uint64_t)detail->weight2 << 32 |
			(uint64_t)detail->weight3 << 48;

	PFR_FIELD(codec, word);
	detail->weight = (uint32_t)word;
	detail->weight2 = (uint16_t)(word >> 32);
	detail->weight3 = (uint16_t)(word >> 48);
}

static inline void pfr_format_callchain(struct pfr_codec *codec, struct perfring_callchain *chain)
{
	chain->entries = pfr_codec_counted(codec, chain->entries, &chain->count, 8);
}

static inline void pfr_format_aux_sample(struct pfr_codec *codec, struct perfring_bytes *aux)
{
	uint64_t size = PFR_ROUND_UP(aux->size, 8);

	PFR_FIELD(codec, size);
	aux->data =
		pfr_codec_array(codec, aux->data, codec->pass == PFR_ENCODE ? aux->size : size, 1);
	aux->size = (size_t)size;
	pfr_codec_align(codec);
}

/* The tail is what follows a sample's one-word fields. To read it, zero `chain` and `detail`. */
static inline void pfr_format_tail(struct pfr_codec *codec, const struct perfring_attr *attr,
				   struct perfring_callchain *chain, struct perfring_detail *detail)
{
	const uint64_t fields = attr->sample_type;

	if (fields & PERF_SAMPLE_READ)
		pfr_format_values(codec, attr->read_format, &detail->values);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		pfr_format_callchain(codec, chain);
	if (fields & PERF_SAMPLE_RAW)
		pfr_format_raw(codec, &detail->raw);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		pfr_format_branches(codec, attr->branch_sample_type, &detail->branches);
	if (fields & PERF_SAMPLE_REGS_USER)
		pfr_format_regs(codec, attr->sample_regs_user, &detail->regs_user);
	if (fields & PERF_SAMPLE_STACK_USER)
		pfr_format_stack(codec, detail);
	if (fields & PERFRING_SAMPLE_WEIGHT_STRUCT)
		pfr_format_split_weight(codec, detail);
	else if (fields & PERF_SAMPLE_WEIGHT)
		PFR_FIELD(codec, detail->weight);
	if (fields & PERF_SAMPLE_DATA_SRC)
		PFR_FIELD(codec, detail->data_src);
	if (fields & PERF_SAMPLE_TRANSACTION)
		PFR_FIELD(codec, detail->transaction);
	if (fields & PERF_SAMPLE_REGS_INTR)
		pfr_format_regs(codec, attr->sample_regs_intr, &detail->regs_intr);
	if (fields & PERF_SAMPLE_PHYS_ADDR)
		PFR_FIELD(codec, detail->phys_addr);
	if (fields & PERF_SAMPLE_CGROUP)
		PFR_FIELD(codec, detail->cgroup);
	if (fields & PERFRING_SAMPLE_DATA_PAGE_SIZE)
		PFR_FIELD(codec, detail->data_page_size);
	if (fields & PERFRING_SAMPLE_CODE_PAGE_SIZE)
		PFR_FIELD(codec, detail->code_page_size);
	if (fields & PERF_SAMPLE_AUX)
		pfr_format_aux_sample(codec, &detail->aux);
}

static inline void pfr_format_mmap(struct pfr_codec *codec, struct perfring_record *record)
{
	struct perfring_mmap *map = &record->mmap;

	PFR_FIELD(codec, map->pid);
	PFR_FIELD(codec, map->tid);
	PFR_FIELD(codec, map->addr);
	PFR_FIELD(codec, map->len);
	PFR_FIELD(codec, map->pgoff);
	if (record->type == PERF_RECORD_MMAP2) {
		if (record->misc & PERFRING_RECORD_MISC_MMAP_BUILD_ID) {
			PFR_FIELD(codec, map->build_id.size);
			pfr_codec_skip(codec, 3);
			pfr_codec_copy(codec, map->build_id.bytes, sizeof(map->build_id.bytes));
			if (map->build_id.size > sizeof(map->build_id.bytes))
				pfr_codec_fail(codec, "a mapping's build id is over 20 bytes");
		} else {
			PFR_FIELD(codec, map->maj);
			PFR_FIELD(codec, map->min);
			PFR_FIELD(codec, map->ino);
			PFR_FIELD(codec, map->ino_generation);
		}
		PFR_FIELD(codec, map->prot);
		PFR_FIELD(codec, map->flags);
	}
	map->filename = pfr_codec_string(codec, map->filename);
}

/* The body is what lies between the header and the trailer of a record that is no sample. */
static inline void pfr_format_body(struct pfr_codec *codec, struct perfring_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		pfr_format_mmap(codec, record);
		break;
	case PERF_RECORD_LOST:
		PFR_FIELD(codec, record->lost.id);
		PFR_FIELD(codec, record->lost.lost);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		PFR_FIELD(codec, record->lost.lost);
		break;
	case PERF_RECORD_COMM:
		PFR_FIELD(codec, record->comm.pid);
		PFR_FIELD(codec, record->comm.tid);
		record->comm.comm = pfr_codec_string(codec, record->comm.comm);
		break;
	case PERF_RECORD_EXIT:
	case PERF_RECORD_FORK:
		PFR_FIELD(codec, record->task.pid);
		PFR_FIELD(codec, record->task.ppid);
		PFR_FIELD(codec, record->task.tid);
		PFR_FIELD(codec, record->task.ptid);
		PFR_FIELD(codec, record->task.time);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		PFR_FIELD(codec, record->throttle.time);
		PFR_FIELD(codec, record->throttle.id);
		PFR_FIELD(codec, record->throttle.stream_id);
		break;
	case PERF_RECORD_READ:
		PFR_FIELD(codec, record->read.pid);
		PFR_FIELD(codec, record->read.tid);
		pfr_format_values(codec, record->attr->read_format, &record->read.values);
		break;
	case PERF_RECORD_AUX:
		PFR_FIELD(codec, record->aux.aux_offset);
		PFR_FIELD(codec, record->aux.aux_size);
		PFR_FIELD(codec, record->aux.flags);
		break;
	case PERF_RECORD_ITRACE_START:
		PFR_FIELD(codec, record->itrace_start.pid);
		PFR_FIELD(codec, record->itrace_start.tid);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (record->type == PERF_RECORD_SWITCH) {
			record->context_switch.next_prev_pid = -1;
			record->context_switch.next_prev_tid = -1;
		} else {
			PFR_FIELD(codec, record->context_switch.next_prev_pid);
			PFR_FIELD(codec, record->context_switch.next_prev_tid);
		}
		record->context_switch.out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
		record->context_switch.preempted =
			record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		break;
	case PERF_RECORD_NAMESPACES:
		PFR_FIELD(codec, record->namespaces.pid);
		PFR_FIELD(codec, record->namespaces.tid);
		record->namespaces.entries = pfr_codec_counted(codec, record->namespaces.entries,
							       &record->namespaces.count,
							       sizeof(struct perfring_namespace));
		break;
	case PERF_RECORD_KSYMBOL:
		PFR_FIELD(codec, record->ksymbol.addr);
		PFR_FIELD(codec, record->ksymbol.len);
		PFR_FIELD(codec, record->ksymbol.ksym_type);
		PFR_FIELD(codec, record->ksymbol.flags);
		record->ksymbol.name = pfr_codec_string(codec, record->ksymbol.name);
		break;
	case PERF_RECORD_BPF_EVENT:
		PFR_FIELD(codec, record->bpf_event.type);
		PFR_FIELD(codec, record->bpf_event.flags);
		PFR_FIELD(codec, record->bpf_event.id);
		pfr_codec_copy(codec, record->bpf_event.tag, sizeof(record->bpf_event.tag));
		break;
	case PERF_RECORD_CGROUP:
		PFR_FIELD(codec, record->cgroup.id);
		record->cgroup.path = pfr_codec_string(codec, record->cgroup.path);
		break;
	case PERF_RECORD_TEXT_POKE:
		PFR_FIELD(codec, record->text_poke.addr);
		PFR_FIELD(codec, record->text_poke.old_len);
		PFR_FIELD(codec, record->text_poke.new_len);
		record->text_poke.bytes = pfr_codec_array(
			codec, record->text_poke.bytes,
			(uint64_t)record->text_poke.old_len + record->text_poke.new_len, 1);
		pfr_codec_align(codec);
		break;
	case PERFRING_RECORD_AUX_OUTPUT_HW_ID:
		PFR_FIELD(codec, record->hw_id);
		break;
	case PERFRING_RECORD_CALLCHAIN_DEFERRED:
		PFR_FIELD(codec, record->deferred.cookie);
		pfr_format_callchain(codec, &record->deferred.callchain);
		break;
	default:
		break;
	}
}

#endif
