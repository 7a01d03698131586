// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdio.h>

#include "print.h"

#define FIRST_TOOL_TYPE 64U
#define FIELDS_WITHOUT_DETAIL                                                                      \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

/* What a record's body has in common with the trailer after it. */
struct body {
	const int32_t *pid, *tid;
	const uint64_t *time, *id, *stream_id;
};

static void print_values(struct line *line, const struct perfring_values *values)
{
	line_open(line, "values", '[');
	for (size_t i = 0; i < values->count; i++) {
		const struct perfring_value value = perfring_values_get(values, i);

		line_open(line, NULL, '{');
		line_unsigned(line, "value", value.value);
		if (values->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
			line_unsigned(line, "time_enabled", value.time_enabled);
		if (values->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
			line_unsigned(line, "time_running", value.time_running);
		if (values->format & PERF_FORMAT_ID)
			line_unsigned(line, "id", value.id);
		if (values->format & PERFRING_FORMAT_LOST)
			line_unsigned(line, "lost", value.lost);
		line_close(line, '}');
	}
	line_close(line, ']');
}

static void print_number(struct line *line, const char *name, const struct perfring_field *field,
			 int64_t number)
{
	if (field->is_pointer)
		line_address(line, name, (uint64_t)number);
	else if (field->is_signed)
		line_signed(line, name, number);
	else
		line_unsigned(line, name, (uint64_t)number);
}

/* The names come from the file. */
static bool is_plain(const char *name)
{
	size_t length = 0;

	while (isalnum((unsigned char)name[length]) || name[length] == '_')
		length++;
	return !name[length] && length <= LINE_LONGEST_NAME;
}

static void print_tracepoint(struct line *line, const struct perfring_tracepoint *tracepoint,
			     struct perfring_bytes raw)
{
	const struct perfring_field *field;
	struct perfring_bytes text;
	int64_t number;

	line_open(line, "fields", '{');
	for (size_t i = 0; (field = perfring_tracepoint_field_at(tracepoint, i)); i++) {
		if ((field->is_common && !line->json) || !is_plain(field->name))
			continue;
		if (field->kind == PERFRING_FIELD_ARRAY) {
			line_open(line, field->name, '[');
			for (size_t at = 0; perfring_field_element(field, raw, at, &number); at++)
				print_number(line, NULL, field, number);
			line_close(line, ']');
		} else if (perfring_field_number(field, raw, &number)) {
			print_number(line, field->name, field, number);
		} else if (perfring_field_bytes(field, raw, &text)) {
			line_sized_string(line, field->name, text.data, text.size);
		}
	}
	line_close(line, '}');
}

static void print_branches(struct line *line, const struct perfring_branches *branches,
			   uint64_t wanted)
{
	if (wanted & PERF_SAMPLE_BRANCH_HW_INDEX)
		line_signed(line, "hw_idx", (int64_t)branches->hw_idx);
	line_open(line, "branch_stack", '[');
	for (size_t i = 0; i < branches->count; i++) {
		line_open(line, NULL, '{');
		line_address(line, "from", branches->entries[i].from);
		line_address(line, "to", branches->entries[i].to);
		line_address(line, "flags", branches->entries[i].flags);
		if (branches->counters)
			line_address(line, "counters", branches->counters[i]);
		line_close(line, '}');
	}
	line_close(line, ']');
}

static void print_regs(struct line *line, const char *name, const struct perfring_regs *regs,
		       const char *arch)
{
	line_open(line, name, '{');
	line_unsigned(line, "abi", regs->abi);
	for (unsigned int index = 0; index < 64; index++) {
		char numbered[16];
		uint64_t value;

		if (!perfring_regs_get(regs, index, &value))
			continue;

		const char *known = *arch ? perfring_regs_name(arch, index) : NULL;

		if (!known)
			snprintf(numbered, sizeof(numbered), "reg%u", index);
		line_address(line, known ? known : numbered, value);
	}
	line_close(line, '}');
}

static void print_detail(struct line *line, const struct perfring_record *record,
			 const struct perfring_tracepoint *tracepoint)
{
	const uint64_t fields = record->attr->sample_type;
	struct perfring_detail detail;

	if (!(fields & ~(uint64_t)FIELDS_WITHOUT_DETAIL))
		return;
	perfring_record_detail(record, &detail);
	if (fields & PERF_SAMPLE_ADDR)
		line_address(line, "addr", detail.addr);
	if (fields & PERF_SAMPLE_READ)
		print_values(line, &detail.values);
	if (fields & PERF_SAMPLE_RAW && (line->json || !tracepoint))
		line_bytes(line, "raw", detail.raw.data, detail.raw.size);
	if (fields & PERF_SAMPLE_RAW && tracepoint)
		print_tracepoint(line, tracepoint, detail.raw);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		print_branches(line, &detail.branches, record->attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		print_regs(line, "regs_user", &detail.regs_user, record->origin->arch);
	if (fields & PERF_SAMPLE_STACK_USER) {
		line_open(line, "stack_user", '{');
		line_unsigned(line, "size", detail.stack_user_room);
		line_unsigned(line, "dyn_size", detail.stack_user.size);
		line_close(line, '}');
	}
	if (fields & (PERF_SAMPLE_WEIGHT | PERFRING_SAMPLE_WEIGHT_STRUCT))
		line_unsigned(line, "weight", detail.weight);
	if (fields & PERFRING_SAMPLE_WEIGHT_STRUCT) {
		line_unsigned(line, "var2_w", detail.weight2);
		line_unsigned(line, "var3_w", detail.weight3);
	}
	if (fields & PERF_SAMPLE_DATA_SRC)
		line_address(line, "data_src", detail.data_src);
	if (fields & PERF_SAMPLE_TRANSACTION)
		line_address(line, "transaction", detail.transaction);
	if (fields & PERF_SAMPLE_REGS_INTR)
		print_regs(line, "regs_intr", &detail.regs_intr, record->origin->arch);
	if (fields & PERF_SAMPLE_PHYS_ADDR)
		line_address(line, "phys_addr", detail.phys_addr);
	if (fields & PERF_SAMPLE_CGROUP)
		line_unsigned(line, "cgroup", detail.cgroup);
	if (fields & PERFRING_SAMPLE_DATA_PAGE_SIZE)
		line_unsigned(line, "data_page_size", detail.data_page_size);
	if (fields & PERFRING_SAMPLE_CODE_PAGE_SIZE)
		line_unsigned(line, "code_page_size", detail.code_page_size);
	if (fields & PERF_SAMPLE_AUX)
		line_bytes(line, "aux", detail.aux.data, detail.aux.size);
}

static void print_sample(struct line *line, const struct perfring_record *record,
			 const struct perfring_tracepoint *tracepoint)
{
	const struct perfring_sample *sample = &record->sample;
	const uint64_t fields = record->attr->sample_type;

	if (fields & PERF_SAMPLE_IP)
		line_address(line, "ip", sample->ip);
	if (fields & PERF_SAMPLE_PERIOD || sample->period)
		line_unsigned(line, "period", sample->period);
	print_detail(line, record, tracepoint);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		line_addresses(line, "callchain", sample->callchain.entries,
			       sample->callchain.count);
}

static void print_mmap(struct line *line, const struct perfring_record *record)
{
	const struct perfring_mmap *map = &record->mmap;

	line_address(line, "addr", map->addr);
	line_unsigned(line, "len", map->len);
	line_unsigned(line, "pgoff", map->pgoff);
	if (record->type == PERF_RECORD_MMAP2) {
		if (record->misc & PERFRING_RECORD_MISC_MMAP_BUILD_ID) {
			line_bytes(line, "build_id", map->build_id.bytes, map->build_id.size);
		} else {
			line_unsigned(line, "maj", map->maj);
			line_unsigned(line, "min", map->min);
			line_unsigned(line, "ino", map->ino);
			line_unsigned(line, "ino_generation", map->ino_generation);
		}
		line_unsigned(line, "prot", map->prot);
		line_unsigned(line, "flags", map->flags);
	}
	line_string(line, "filename", map->filename);
}

static void print_namespaces(struct line *line, const struct perfring_namespaces *namespaces)
{
	line_open(line, "namespaces", '[');
	for (size_t i = 0; i < namespaces->count; i++) {
		line_open(line, NULL, '{');
		line_unsigned(line, "dev", namespaces->entries[i].dev);
		line_unsigned(line, "inode", namespaces->entries[i].inode);
		line_close(line, '}');
	}
	line_close(line, ']');
}

static void print_body(struct line *line, const struct perfring_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		print_mmap(line, record);
		break;
	case PERF_RECORD_COMM:
		line_string(line, "comm", record->comm.comm);
		line_flag(line, "exec", record->misc & PERF_RECORD_MISC_COMM_EXEC);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		line_signed(line, "ppid", record->task.ppid);
		line_signed(line, "ptid", record->task.ptid);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		line_unsigned(line, "lost", record->lost.lost);
		break;
	case PERF_RECORD_READ:
		print_values(line, &record->read.values);
		break;
	case PERF_RECORD_AUX:
		line_unsigned(line, "aux_offset", record->aux.aux_offset);
		line_unsigned(line, "aux_size", record->aux.aux_size);
		line_unsigned(line, "flags", record->aux.flags);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		line_signed(line, "next_prev_pid", record->context_switch.next_prev_pid);
		line_signed(line, "next_prev_tid", record->context_switch.next_prev_tid);
		__attribute__((fallthrough));
	case PERF_RECORD_SWITCH:
		line_flag(line, "out", record->context_switch.out);
		line_flag(line, "preempt", record->context_switch.preempted);
		break;
	case PERF_RECORD_NAMESPACES:
		print_namespaces(line, &record->namespaces);
		break;
	case PERF_RECORD_KSYMBOL:
		line_address(line, "addr", record->ksymbol.addr);
		line_unsigned(line, "len", record->ksymbol.len);
		line_unsigned(line, "ksym_type", record->ksymbol.ksym_type);
		line_unsigned(line, "flags", record->ksymbol.flags);
		line_string(line, "name", record->ksymbol.name);
		break;
	case PERF_RECORD_BPF_EVENT:
		line_unsigned(line, "bpf_type", record->bpf_event.type);
		line_unsigned(line, "flags", record->bpf_event.flags);
		line_bytes(line, "tag", record->bpf_event.tag, sizeof(record->bpf_event.tag));
		break;
	case PERF_RECORD_CGROUP:
		line_string(line, "path", record->cgroup.path);
		break;
	case PERF_RECORD_TEXT_POKE:
		line_address(line, "addr", record->text_poke.addr);
		line_unsigned(line, "old_len", record->text_poke.old_len);
		line_unsigned(line, "new_len", record->text_poke.new_len);
		line_bytes(line, "bytes", record->text_poke.bytes,
			   (size_t)record->text_poke.old_len + record->text_poke.new_len);
		break;
	case PERFRING_RECORD_AUX_OUTPUT_HW_ID:
		line_unsigned(line, "hw_id", record->hw_id);
		break;
	case PERFRING_RECORD_CALLCHAIN_DEFERRED:
		line_address(line, "cookie", record->deferred.cookie);
		line_addresses(line, "callchain", record->deferred.callchain.entries,
			       record->deferred.callchain.count);
		break;
	default:
		break;
	}
}

static struct body find_body(const struct perfring_record *record, uint64_t *bpf_id)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return (struct body){ &record->mmap.pid, &record->mmap.tid };
	case PERF_RECORD_COMM:
		return (struct body){ &record->comm.pid, &record->comm.tid };
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return (struct body){ &record->task.pid, &record->task.tid, &record->task.time };
	case PERF_RECORD_READ:
		return (struct body){ &record->read.pid, &record->read.tid };
	case PERF_RECORD_ITRACE_START:
		return (struct body){ &record->itrace_start.pid, &record->itrace_start.tid };
	case PERF_RECORD_NAMESPACES:
		return (struct body){ &record->namespaces.pid, &record->namespaces.tid };
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		return (struct body){ .time = &record->throttle.time,
				      .id = &record->throttle.id,
				      .stream_id = &record->throttle.stream_id };
	case PERF_RECORD_LOST:
		return (struct body){ .id = &record->lost.id };
	case PERF_RECORD_CGROUP:
		return (struct body){ .id = &record->cgroup.id };
	case PERF_RECORD_BPF_EVENT:
		*bpf_id = record->bpf_event.id;
		return (struct body){ .id = bpf_id };
	default:
		return (struct body){ 0 };
	}
}

/* Of two values for one name, the first gets it. The second is shown if it tells something new. */
static void print_either(struct line *line, const char *name, const uint64_t *first,
			 const char *second_name, const uint64_t *second)
{
	if (first || second)
		line_unsigned(line, name, first ? *first : *second);
	if (first && second && *second != *first && *second != 0)
		line_unsigned(line, second_name, *second);
}

static void print_common(struct line *line, const struct perfring_record *record)
{
	const uint64_t fields = record->type == PERF_RECORD_SAMPLE || record->attr->sample_id_all
					? record->attr->sample_type
					: 0;
	uint64_t bpf_id;
	const struct body body = find_body(record, &bpf_id);

	if (body.pid || fields & PERF_SAMPLE_TID) {
		line_signed(line, "pid", body.pid ? *body.pid : record->pid);
		line_signed(line, "tid", body.tid ? *body.tid : record->tid);
	}
	if (body.tid && record->tid > 0 && record->tid != *body.tid) {
		line_signed(line, "sample_pid", record->pid);
		line_signed(line, "sample_tid", record->tid);
	}
	if (fields & PERF_SAMPLE_CPU)
		line_signed(line, "cpu", record->cpu);
	/* For people, the time that a record is ordered by starts its line. */
	if (line->json || !(fields & PERF_SAMPLE_TIME))
		print_either(line, "time", fields & PERF_SAMPLE_TIME ? &record->time : NULL,
			     "body_time", body.time);
	print_either(line, "id", body.id, "sample_id",
		     fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? &record->id : NULL);
	print_either(line, "stream_id", body.stream_id, "sample_stream_id",
		     fields & PERF_SAMPLE_STREAM_ID ? &record->stream_id : NULL);
}

void print_fields(struct line *line, const struct perfring_stream *stream,
		  const struct perfring_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		line_string(line, "event", record->attr->name);
	if (record->type < FIRST_TOOL_TYPE)
		print_common(line, record);
	if (line->json)
		line_unsigned(line, "misc", record->misc);
	if (record->flags & PERFRING_RECORD_LATE)
		line_flag(line, "late", true);
	if (record->type == PERF_RECORD_SAMPLE)
		print_sample(line, record,
			     perfring_stream_event_at(stream, record->event)->tracepoint);
	else if (perfring_record_type_name(record->type))
		print_body(line, record);
	else
		line_unsigned(line, "size", record->size);
}
