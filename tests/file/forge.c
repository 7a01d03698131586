// SPDX-License-Identifier: MIT
#include "file/forge.h"

#include <stdlib.h>
#include <string.h>

void forge_free(struct forge *forge)
{
	free(forge->bytes);
	*forge = (struct forge){ forge->big };
}

void forge_bytes(struct forge *forge, const void *bytes, size_t size)
{
	if (!forge->bytes || forge->size + size > forge->capacity) {
		forge->capacity = 2 * (forge->size + size) + 64;
		forge->bytes = realloc(forge->bytes, forge->capacity);
	}
	if (!forge->bytes)
		abort();
	if (bytes)
		memcpy(forge->bytes + forge->size, bytes, size);
	else
		memset(forge->bytes + forge->size, 0, size);
	forge->size += size;
}

void forge_patch(struct forge *forge, size_t at, size_t width, uint64_t number)
{
	for (size_t i = 0; i < width; i++)
		forge->bytes[at + (forge->big ? width - 1 - i : i)] =
			(unsigned char)(number >> 8 * i);
}

void forge_number(struct forge *forge, size_t width, uint64_t number)
{
	forge_bytes(forge, NULL, width);
	forge_patch(forge, forge->size - width, width, number);
}

static void padded_text(struct forge *forge, const char *text, size_t size)
{
	forge_bytes(forge, text, strlen(text));
	forge_bytes(forge, NULL, size - strlen(text));
}

void forge_string(struct forge *forge, const char *text)
{
	forge_number(forge, 4, 64);
	padded_text(forge, text, 64);
}

size_t forge_begin(struct forge *forge, uint32_t type)
{
	forge_number(forge, 4, type);
	forge_number(forge, 2, PERF_RECORD_MISC_USER);
	forge_number(forge, 2, 0);
	return forge->size - 8;
}

void forge_end(struct forge *forge, size_t begin)
{
	forge_patch(forge, begin + 6, 2, forge->size - begin);
}

static void task_and_time(struct forge *forge, uint64_t time)
{
	forge_number(forge, 4, 7);
	forge_number(forge, 4, 8);
	forge_number(forge, 8, time);
}

void forge_sample(struct forge *forge, uint64_t id, uint64_t time, uint64_t ip)
{
	const size_t begin = forge_begin(forge, PERF_RECORD_SAMPLE);

	forge_number(forge, 8, id);
	forge_number(forge, 8, ip);
	task_and_time(forge, time);
	forge_end(forge, begin);
}

void forge_comm(struct forge *forge, uint64_t time, const char *name)
{
	const size_t begin = forge_begin(forge, PERF_RECORD_COMM);

	forge_number(forge, 4, 7);
	forge_number(forge, 4, 8);
	padded_text(forge, name, strlen(name) / 8 * 8 + 8);
	task_and_time(forge, time);
	forge_number(forge, 8, FORGE_ID);
	forge_end(forge, begin);
}

void forge_round(struct forge *forge)
{
	forge_end(forge, forge_begin(forge, 68));
}

void forge_compressed(struct forge *forge, uint32_t type, const struct forge *records, size_t piece)
{
	/* A zstd frame with a window of 128 KiB, and blocks that are stored as they are. */
	struct forge stream = { 0 };

	forge_bytes(&stream, "\x28\xb5\x2f\xfd\x00\x38", 6);
	for (size_t at = 0; at < records->size; at += 1000) {
		const size_t size = records->size - at < 1000 ? records->size - at : 1000;

		forge_number(&stream, 3, size << 3);
		forge_bytes(&stream, records->bytes + at, size);
	}
	for (size_t at = 0; at < stream.size; at += piece) {
		const size_t size = stream.size - at < piece ? stream.size - at : piece;
		const size_t begin = forge_begin(forge, type);

		if (type == 83)
			forge_number(forge, 8, size);
		forge_bytes(forge, stream.bytes + at, size);
		forge_bytes(forge, NULL, type == 83 ? -size % 8 : 0);
		forge_end(forge, begin);
	}
	forge_free(&stream);
}

void forge_tracing_data(struct forge *forge)
{
	static const char format[] =
		"name: hit\nID: 321\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		"\tfield:int answer;\toffset:8;\tsize:4;\tsigned:1;\n\n"
		"print fmt: \"answer=%d\", REC->answer\n";

	padded_text(forge, "\x17\x08\x44tracing0.5", 14);
	forge_number(forge, 1, forge->big);
	forge_number(forge, 1, 8);
	forge_number(forge, 4, 4096);
	padded_text(forge, "header_page", 12 + 8);
	padded_text(forge, "header_event", 13 + 8);
	forge_number(forge, 4, 0);
	forge_number(forge, 4, 1);
	padded_text(forge, "demo", 5);
	forge_number(forge, 4, 1);
	forge_number(forge, 8, strlen(format));
	padded_text(forge, format, strlen(format) + 8);
}

static void attr(struct forge *forge, const struct forge_recording *recording)
{
	/* exclude_kernel, the low bit of precise_ip, and sample_id_all, as each compiler lays them.
	 */
	const char *flags = forge->big ? "\x04\x00\xa0" : "\x20\x80\x04";
	const size_t size = recording->attr_size, start = forge->size;

	forge_number(forge, 4, recording->tracepoints ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE);
	forge_number(forge, 4, size);
	forge_number(forge, 8,
		     recording->tracepoints ? FORGE_TRACEPOINT : PERF_COUNT_SW_PAGE_FAULTS);
	forge_number(forge, 8, 1000);
	forge_number(forge, 8, FORGE_FIELDS | recording->more_fields);
	forge_number(forge, 8, 0);
	forge_bytes(forge, flags, 3);
	forge_bytes(forge, NULL, size - 43);
	if (size >= 112)
		forge_patch(forge, start + 108, 2, 127);
	if (size > 144)
		memset(forge->bytes + start + 144, 1, size - 144);
}

struct forge *forge_feature(struct forge_recording *recording, unsigned int id)
{
	struct forge_feature *feature = recording->features;

	while (feature->id)
		feature++;
	*feature = (struct forge_feature){ id, { recording->data.big } };
	return &feature->bytes;
}

/* Each letter of `layout` takes an argument in turn: s a string, 4 and 8 a number. */
static void fields(struct forge *forge, const char *layout, const char *const *arguments)
{
	for (; *layout; layout++, arguments++)
		if (*layout == 's')
			forge_string(forge, *arguments);
		else
			forge_number(forge, (size_t)(*layout - '0'), strtoull(*arguments, NULL, 0));
}

#define FEATURE(id, layout, ...)                                                                   \
	fields(forge_feature(recording, id), layout, (const char *const[]){ __VA_ARGS__ })

void forge_all_features(struct forge_recording *recording)
{
	struct forge *build_ids = recording->pipe ? &recording->data : forge_feature(recording, 2);
	const size_t begin = forge_begin(build_ids, 67);

	forge_number(build_ids, 4, UINT32_MAX);
	padded_text(build_ids, "twenty bytes of hash", 24);
	padded_text(build_ids, "/bin/demo", 12);
	forge_end(build_ids, begin);

	recording->events = 2;
	FEATURE(3, "s", "host");
	FEATURE(4, "s", "6.1.0");
	FEATURE(5, "s", "6.2");
	FEATURE(6, "s", "s390x");
	FEATURE(7, "44", "2", "1");
	FEATURE(8, "s", "a CPU");
	FEATURE(9, "s", "IBM,1");
	FEATURE(10, "8", "1024");
	FEATURE(11, "4ss", "2", "perf", "record");
	FEATURE(12, "444s84s8", "2", "0", "1", "second", "101", "1", "first", "100");
	FEATURE(13, "4s4ss44444s44", "1", "0-1", "2", "0", "1", "0", "3", "4", "3", "1", "0-1", "5",
		"6");
	FEATURE(14, "4488s", "1", "9", "1024", "512", "0-1");
	FEATURE(16, "44s4s", "2", "4", "cpu_core", "8", "cpu_atom");
	FEATURE(17, "4s44", "1", "{anon_group}", "0", "2");
	FEATURE(29, "4488", "1", "1", "2000", "1000");
	FEATURE(30, "4ssss", "2", "cpu_core", "0", "cpu_atom", "1");
}

static void start_pipe(struct forge *out, const struct forge_recording *recording)
{
	forge_number(out, 8, 16);
	for (const struct forge_feature *feature = recording->features; feature->id; feature++) {
		const size_t begin = forge_begin(out, 80);

		forge_number(out, 8, feature->id);
		forge_bytes(out, feature->bytes.bytes, feature->bytes.size);
		forge_end(out, begin);
	}
	for (size_t i = 0; i < recording->events; i++) {
		const size_t begin = forge_begin(out, 64);

		attr(out, recording);
		forge_number(out, 8, FORGE_ID + i);
		forge_end(out, begin);
	}
}

static void start_file(struct forge *out, const struct forge_recording *recording)
{
	const size_t entry = recording->attr_size + 16, attrs = 104 + 8 * recording->events;
	const size_t attrs_size = entry * recording->events;
	uint64_t words[12] = {
		104, entry, attrs, attrs_size, attrs + attrs_size, recording->data.size
	};

	for (const struct forge_feature *feature = recording->features; feature->id; feature++)
		words[8 + feature->id / 64] |= 1ULL << feature->id % 64;
	for (size_t i = 0; i < 12; i++)
		forge_number(out, 8, words[i]);
	for (size_t i = 0; i < recording->events; i++)
		forge_number(out, 8, FORGE_ID + i);
	for (size_t i = 0; i < recording->events; i++) {
		attr(out, recording);
		forge_number(out, 8, 104 + 8 * i);
		forge_number(out, 8, 8);
	}
}

struct forge forge_finish(struct forge_recording *recording)
{
	struct forge out = { recording->data.big };

	recording->events += !recording->events;
	recording->attr_size = recording->attr_size ? recording->attr_size : 128;
	forge_number(&out, 8, 0x32454c4946524550);
	(recording->pipe ? start_pipe : start_file)(&out, recording);
	forge_bytes(&out, recording->data.bytes, recording->data.size);
	forge_free(&recording->data);

	size_t list = out.size;

	for (const struct forge_feature *feature = recording->features; feature->id; feature++)
		forge_bytes(&out, NULL, recording->pipe ? 0 : 16);
	for (struct forge_feature *feature = recording->features; feature->id; feature++) {
		if (!recording->pipe) {
			forge_patch(&out, list, 8, out.size);
			forge_patch(&out, list + 8, 8, feature->bytes.size);
			forge_bytes(&out, feature->bytes.bytes, feature->bytes.size);
			list += 16;
		}
		forge_free(&feature->bytes);
	}
	return out;
}
