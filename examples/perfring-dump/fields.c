// SPDX-License-Identifier: MIT
#include "fields.h"

#include <perfring/event.h>
#include <perfring/tracepoint.h>

#define FIRST_TOOL_TYPE 64U
#define FIELDS_WITHOUT_DETAIL                                                                      \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

/* The fields of a record's body that its trailer may have too. Those that it lacks are NULL. */
struct body {
	const int32_t *pid, *tid;
	const uint64_t *time, *id, *stream_id;
};

static void print_values(struct perfring_printer *out, const struct perfring_values *values)
{
	perfring_printer_open(out, "values", '[');
	for (size_t i = 0; i < values->count; i++) {
		const struct perfring_value value = perfring_values_get(values, i);

		perfring_printer_open(out, NULL, '{');
		perfring_printer_unsigned(out, "value", value.value);
		if (values->format & PERF_FORMAT_TOTAL_TIME_ENABLED)
			perfring_printer_unsigned(out, "time_enabled", value.time_enabled);
		if (values->format & PERF_FORMAT_TOTAL_TIME_RUNNING)
			perfring_printer_unsigned(out, "time_running", value.time_running);
		if (values->format & PERF_FORMAT_ID)
			perfring_printer_unsigned(out, "id", value.id);
		if (values->format & PERFRING_FORMAT_LOST)
			perfring_printer_unsigned(out, "lost", value.lost);
		perfring_printer_close(out, '}');
	}
	perfring_printer_close(out, ']');
}

static void print_number(struct perfring_printer *out, const char *name,
			 const struct perfring_field *field, int64_t number)
{
	if (field->is_pointer)
		perfring_printer_address(out, name, (uint64_t)number);
	else if (field->is_signed)
		perfring_printer_signed(out, name, number);
	else
		perfring_printer_unsigned(out, name, (uint64_t)number);
}

static void print_tracepoint(struct perfring_printer *out, bool is_json,
			     const struct perfring_tracepoint *tracepoint,
			     struct perfring_bytes raw)
{
	const struct perfring_field *field;
	struct perfring_bytes text;
	int64_t number;

	perfring_printer_open(out, "fields", '{');
	for (size_t i = 0; (field = perfring_tracepoint_field_at(tracepoint, i)); i++) {
		if (field->is_common && !is_json)
			continue;
		if (field->kind == PERFRING_FIELD_ARRAY) {
			perfring_printer_open(out, field->name, '[');
			for (size_t at = 0; perfring_field_element(field, raw, at, &number); at++)
				print_number(out, NULL, field, number);
			perfring_printer_close(out, ']');
		} else if (perfring_field_number(field, raw, &number)) {
			print_number(out, field->name, field, number);
		} else if (perfring_field_bytes(field, raw, &text)) {
			perfring_printer_sized_string(out, field->name, text.data, text.size);
		}
	}
	perfring_printer_close(out, '}');
}

static void print_branches(struct perfring_printer *out, const struct perfring_branches *branches,
			   uint64_t wanted)
{
	if (wanted & PERF_SAMPLE_BRANCH_HW_INDEX)
		perfring_printer_signed(out, "hw_idx", (int64_t)branches->hw_idx);
	perfring_printer_open(out, "branch_stack", '[');
	for (size_t i = 0; i < branches->count; i++) {
		perfring_printer_open(out, NULL, '{');
		perfring_printer_address(out, "from", branches->entries[i].from);
		perfring_printer_address(out, "to", branches->entries[i].to);
		perfring_printer_address(out, "flags", branches->entries[i].flags);
		if (branches->counters)
			perfring_printer_address(out, "counters", branches->counters[i]);
		perfring_printer_close(out, '}');
	}
	perfring_printer_close(out, ']');
}

static void print_regs(struct perfring_printer *out, const char *name,
		       const struct perfring_regs *regs, const char *arch)
{
	perfring_printer_open(out, name, '{');
	perfring_printer_unsigned(out, "abi", regs->abi);
	for (unsigned int index = 0; index < 64; index++) {
		char numbered[16];
		uint64_t value;

		if (!perfring_regs_get(regs, index, &value))
			continue;

		const char *known = *arch ? perfring_regs_name(arch, index) : NULL;

		if (!known)
			snprintf(numbered, sizeof(numbered), "reg%u", index);
		perfring_printer_address(out, known ? known : numbered, value);
	}
	perfring_printer_close(out, '}');
}

static void print_detail(struct perfring_printer *out, bool is_json,
			 const struct perfring_record *record,
			 const struct perfring_tracepoint *tracepoint)
{
	const uint64_t fields = record->attr->sample_type;
	struct perfring_detail detail;

	if (!(fields & ~(uint64_t)FIELDS_WITHOUT_DETAIL))
		return;
	perfring_record_detail(record, &detail);
	if (fields & PERF_SAMPLE_ADDR)
		perfring_printer_address(out, "addr", detail.addr);
	if (fields & PERF_SAMPLE_READ)
		print_values(out, &detail.values);
	if (fields & PERF_SAMPLE_RAW && (is_json || !tracepoint))
		perfring_printer_hex(out, "raw", detail.raw.data, detail.raw.size);
	if (fields & PERF_SAMPLE_RAW && tracepoint)
		print_tracepoint(out, is_json, tracepoint, detail.raw);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		print_branches(out, &detail.branches, record->attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		print_regs(out, "regs_user", &detail.regs_user, record->origin->arch);
	if (fields & PERF_SAMPLE_STACK_USER) {
		perfring_printer_open(out, "stack_user", '{');
		perfring_printer_unsigned(out, "size", detail.stack_user_room);
		perfring_printer_unsigned(out, "dyn_size", detail.stack_user.size);
		perfring_printer_close(out, '}');
	}
	if (fields & (PERF_SAMPLE_WEIGHT | PERFRING_SAMPLE_WEIGHT_STRUCT))
		perfring_printer_unsigned(out, "weight", detail.weight);
	if (fields & PERFRING_SAMPLE_WEIGHT_STRUCT) {
		perfring_printer_unsigned(out, "var2_w", detail.weight2);
		perfring_printer_unsigned(out, "var3_w", detail.weight3);
	}
	if (fields & PERF_SAMPLE_DATA_SRC)
		perfring_printer_address(out, "data_src", detail.data_src);
	if (fields & PERF_SAMPLE_TRANSACTION)
		perfring_printer_address(out, "transaction", detail.transaction);
	if (fields & PERF_SAMPLE_REGS_INTR)
		print_regs(out, "regs_intr", &detail.regs_intr, record->origin->arch);
	if (fields & PERF_SAMPLE_PHYS_ADDR)
		perfring_printer_address(out, "phys_addr", detail.phys_addr);
	if (fields & PERF_SAMPLE_CGROUP)
		perfring_printer_unsigned(out, "cgroup", detail.cgroup);
	if (fields & PERFRING_SAMPLE_DATA_PAGE_SIZE)
		perfring_printer_unsigned(out, "data_page_size", detail.data_page_size);
	if (fields & PERFRING_SAMPLE_CODE_PAGE_SIZE)
		perfring_printer_unsigned(out, "code_page_size", detail.code_page_size);
	if (fields & PERF_SAMPLE_AUX)
		perfring_printer_hex(out, "aux", detail.aux.data, detail.aux.size);
}

static void print_sample(struct perfring_printer *out, bool is_json,
			 const struct perfring_record *record,
			 const struct perfring_tracepoint *tracepoint)
{
	const struct perfring_sample *sample = &record->sample;
	const uint64_t fields = record->attr->sample_type;

	if (fields & PERF_SAMPLE_IP)
		perfring_printer_address(out, "ip", sample->ip);
	if (fields & PERF_SAMPLE_PERIOD || sample->period)
		perfring_printer_unsigned(out, "period", sample->period);
	print_detail(out, is_json, record, tracepoint);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		perfring_printer_addresses(out, "callchain", sample->callchain.entries,
					   sample->callchain.count);
}

static void print_mmap(struct perfring_printer *out, const struct perfring_record *record)
{
	const struct perfring_mmap *map = &record->mmap;

	perfring_printer_address(out, "addr", map->addr);
	perfring_printer_unsigned(out, "len", map->len);
	perfring_printer_unsigned(out, "pgoff", map->pgoff);
	if (record->type == PERF_RECORD_MMAP2) {
		if (record->misc & PERFRING_RECORD_MISC_MMAP_BUILD_ID) {
			perfring_printer_hex(out, "build_id", map->build_id.bytes,
					     map->build_id.size);
		} else {
			perfring_printer_unsigned(out, "maj", map->maj);
			perfring_printer_unsigned(out, "min", map->min);
			perfring_printer_unsigned(out, "ino", map->ino);
			perfring_printer_unsigned(out, "ino_generation", map->ino_generation);
		}
		perfring_printer_unsigned(out, "prot", map->prot);
		perfring_printer_unsigned(out, "flags", map->flags);
	}
	perfring_printer_string(out, "filename", map->filename);
}

static void print_namespaces(struct perfring_printer *out,
			     const struct perfring_namespaces *namespaces)
{
	perfring_printer_open(out, "namespaces", '[');
	for (size_t i = 0; i < namespaces->count; i++) {
		perfring_printer_open(out, NULL, '{');
		perfring_printer_unsigned(out, "dev", namespaces->entries[i].dev);
		perfring_printer_unsigned(out, "inode", namespaces->entries[i].inode);
		perfring_printer_close(out, '}');
	}
	perfring_printer_close(out, ']');
}

static void print_body(struct perfring_printer *out, const struct perfring_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		print_mmap(out, record);
		break;
	case PERF_RECORD_COMM:
		perfring_printer_string(out, "comm", record->comm.comm);
		perfring_printer_bool(out, "exec", record->misc & PERF_RECORD_MISC_COMM_EXEC);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		perfring_printer_signed(out, "ppid", record->task.ppid);
		perfring_printer_signed(out, "ptid", record->task.ptid);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		perfring_printer_unsigned(out, "lost", record->lost.lost);
		break;
	case PERF_RECORD_READ:
		print_values(out, &record->read.values);
		break;
	case PERF_RECORD_AUX:
		perfring_printer_unsigned(out, "aux_offset", record->aux.aux_offset);
		perfring_printer_unsigned(out, "aux_size", record->aux.aux_size);
		perfring_printer_unsigned(out, "flags", record->aux.flags);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		perfring_printer_signed(out, "next_prev_pid", record->context_switch.next_prev_pid);
		perfring_printer_signed(out, "next_prev_tid", record->context_switch.next_prev_tid);
		__attribute__((fallthrough));
	case PERF_RECORD_SWITCH:
		perfring_printer_bool(out, "out", record->context_switch.out);
		perfring_printer_bool(out, "preempt", record->context_switch.preempted);
		break;
	case PERF_RECORD_NAMESPACES:
		print_namespaces(out, &record->namespaces);
		break;
	case PERF_RECORD_KSYMBOL:
		perfring_printer_address(out, "addr", record->ksymbol.addr);
		perfring_printer_unsigned(out, "len", record->ksymbol.len);
		perfring_printer_unsigned(out, "ksym_type", record->ksymbol.ksym_type);
		perfring_printer_unsigned(out, "flags", record->ksymbol.flags);
		perfring_printer_string(out, "name", record->ksymbol.name);
		break;
	case PERF_RECORD_BPF_EVENT:
		perfring_printer_unsigned(out, "bpf_type", record->bpf_event.type);
		perfring_printer_unsigned(out, "flags", record->bpf_event.flags);
		perfring_printer_hex(out, "tag", record->bpf_event.tag,
				     sizeof(record->bpf_event.tag));
		break;
	case PERF_RECORD_CGROUP:
		perfring_printer_string(out, "path", record->cgroup.path);
		break;
	case PERF_RECORD_TEXT_POKE:
		perfring_printer_address(out, "addr", record->text_poke.addr);
		perfring_printer_unsigned(out, "old_len", record->text_poke.old_len);
		perfring_printer_unsigned(out, "new_len", record->text_poke.new_len);
		perfring_printer_hex(out, "bytes", record->text_poke.bytes,
				     (size_t)record->text_poke.old_len + record->text_poke.new_len);
		break;
	case PERFRING_RECORD_AUX_OUTPUT_HW_ID:
		perfring_printer_unsigned(out, "hw_id", record->hw_id);
		break;
	case PERFRING_RECORD_CALLCHAIN_DEFERRED:
		perfring_printer_address(out, "cookie", record->deferred.cookie);
		perfring_printer_addresses(out, "callchain", record->deferred.callchain.entries,
					   record->deferred.callchain.count);
		break;
	default:
		break;
	}
}

/* A BPF program's id has only 32 bits, so it is widened into `bpf_id`. */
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

/*
 * A record's body and its trailer may both have a value, or either may be NULL. The first gets the
 * name, and the second is shown under another name if it tells something new.
 */
static void print_either(struct perfring_printer *out, const char *name, const uint64_t *first,
			 const char *second_name, const uint64_t *second)
{
	if (!first) {
		if (second)
			perfring_printer_unsigned(out, name, *second);
		return;
	}
	perfring_printer_unsigned(out, name, *first);
	if (second && *second != *first && *second != 0)
		perfring_printer_unsigned(out, second_name, *second);
}

/* Returns the PERF_SAMPLE_* fields that a record has, in its body or in its trailer. */
static uint64_t sample_fields(const struct perfring_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE || record->attr->sample_id_all)
		return record->attr->sample_type;
	return 0;
}

static void print_common(struct perfring_printer *out, bool is_json,
			 const struct perfring_record *record)
{
	const uint64_t fields = sample_fields(record);
	uint64_t bpf_id;
	const struct body body = find_body(record, &bpf_id);

	if (body.pid || fields & PERF_SAMPLE_TID) {
		perfring_printer_signed(out, "pid", body.pid ? *body.pid : record->pid);
		perfring_printer_signed(out, "tid", body.tid ? *body.tid : record->tid);
	}
	if (body.tid && record->tid > 0 && record->tid != *body.tid) {
		perfring_printer_signed(out, "sample_pid", record->pid);
		perfring_printer_signed(out, "sample_tid", record->tid);
	}
	if (fields & PERF_SAMPLE_CPU)
		perfring_printer_signed(out, "cpu", record->cpu);
	/* For people, the time that a record is ordered by starts its line. */
	if (is_json || !(fields & PERF_SAMPLE_TIME))
		print_either(out, "time", fields & PERF_SAMPLE_TIME ? &record->time : NULL,
			     "body_time", body.time);
	print_either(out, "id", body.id, "sample_id",
		     fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? &record->id : NULL);
	print_either(out, "stream_id", body.stream_id, "sample_stream_id",
		     fields & PERF_SAMPLE_STREAM_ID ? &record->stream_id : NULL);
}

void print_fields(struct perfring_printer *out, enum perfring_syntax syntax,
		  const struct perfring_stream *stream, const struct perfring_record *record)
{
	const bool is_json = syntax == PERFRING_SYNTAX_JSON;

	if (record->type == PERF_RECORD_SAMPLE)
		perfring_printer_string(out, "event", record->attr->name);
	if (record->type < FIRST_TOOL_TYPE)
		print_common(out, is_json, record);
	if (is_json)
		perfring_printer_unsigned(out, "misc", record->misc);
	if (record->flags & PERFRING_RECORD_LATE)
		perfring_printer_bool(out, "late", true);
	if (record->type == PERF_RECORD_SAMPLE)
		print_sample(out, is_json, record,
			     perfring_stream_event_at(stream, record->event)->tracepoint);
	else if (perfring_record_type_name(record->type))
		print_body(out, record);
	else
		perfring_printer_unsigned(out, "size", record->size);
}
