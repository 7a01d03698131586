/* SPDX-License-Identifier: MIT */
/* Lays out recordings byte by byte, in either order, without the library's writer or encoder. */
#ifndef TESTS_FILE_FORGE_H
#define TESTS_FILE_FORGE_H

#include <perfring/record.h>

/* The forged events' fields. The id of event N is FORGE_ID + N. */
#define FORGE_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define FORGE_ID 100U
#define FORGE_SAMPLE_SIZE 40U
#define FORGE_TRACEPOINT 321U

/* Bytes, numbers in which are big-endian if `big`. It aborts if memory runs out. */
struct forge {
	bool big;
	unsigned char *bytes;
	size_t size, capacity;
};

void forge_free(struct forge *forge);

/* NULL stands for zeros. */
void forge_bytes(struct forge *forge, const void *bytes, size_t size);
void forge_number(struct forge *forge, size_t width, uint64_t number);
void forge_patch(struct forge *forge, size_t at, size_t width, uint64_t number);
void forge_string(struct forge *forge, const char *text);

/* A record is what is added between these two. */
size_t forge_begin(struct forge *forge, uint32_t type);
void forge_end(struct forge *forge, size_t begin);

void forge_sample(struct forge *forge, uint64_t id, uint64_t time, uint64_t ip);
void forge_comm(struct forge *forge, uint64_t time, const char *name);
void forge_round(struct forge *forge);

/* Records of `type` 81 or 83 that hold `records`, cut every `piece` bytes. It needs no zstd. */
void forge_compressed(struct forge *forge, uint32_t type, const struct forge *records,
		      size_t piece);

/* The format of "demo:hit", with the one field `int answer` at offset 8. */
void forge_tracing_data(struct forge *forge);

struct forge_feature {
	unsigned int id; /* in rising order; 0 ends the list */
	struct forge bytes;
};

struct forge_recording {
	bool pipe;
	size_t events;	  /* 1 by default */
	size_t attr_size; /* 128 by default; a tail past 144 bytes is filled with ones */
	uint64_t more_fields;
	bool tracepoints;
	struct forge data;
	struct forge_feature features[24];
};

/* Returns a new feature of `recording`, to be filled. */
struct forge *forge_feature(struct forge_recording *recording, unsigned int id);

/* One of each feature that the library reads, for two events. */
void forge_all_features(struct forge_recording *recording);

/* Gives the whole recording, and frees its parts. */
struct forge forge_finish(struct forge_recording *recording);

#endif
