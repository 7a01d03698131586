/* SPDX-License-Identifier: MIT */
/* perf.data as it is stored. */
#ifndef PFR_FILE_FORMAT_H
#define PFR_FILE_FORMAT_H

#include <perfring/record.h>

#define PFR_KIB 1024U
#define PFR_MIB ((size_t)1 << 20)

/* "PERFILE2" as a number, so it also tells the byte order. */
#define PFR_FILE_MAGIC 0x32454c4946524550ULL
#define PFR_PIPE_HEADER_SIZE 16U

/* Our recordings have a VERSION feature that starts with this text, and this format number. */
#define PFR_FILE_TOOL "libperfring "
#define PFR_FILE_FORMAT 1U
/* Just before their data comes a copy of the list of features, then its 64 bits, then this. */
#define PFR_EARLY_LIST_MAGIC "PERFRING"

struct pfr_disk_section {
	uint64_t offset, size;
};

/* After the data comes one section for each bit of `features`, lowest first. */
struct pfr_disk_header {
	uint64_t magic;
	uint64_t size;	    /* a pipe's header ends after this member */
	uint64_t attr_size; /* of an attr and the section of its ids */
	struct pfr_disk_section attrs, data, event_types;
	uint64_t features[4];
};

enum pfr_feature {
	PFR_FEATURE_TRACING_DATA = 1,
	PFR_FEATURE_BUILD_ID = 2,
	PFR_FEATURE_HOSTNAME = 3,
	PFR_FEATURE_OSRELEASE = 4,
	PFR_FEATURE_VERSION = 5,
	PFR_FEATURE_ARCH = 6,
	PFR_FEATURE_NRCPUS = 7,
	PFR_FEATURE_CPUDESC = 8,
	PFR_FEATURE_CPUID = 9,
	PFR_FEATURE_TOTAL_MEM = 10,
	PFR_FEATURE_CMDLINE = 11,
	PFR_FEATURE_EVENT_DESC = 12,
	PFR_FEATURE_CPU_TOPOLOGY = 13,
	PFR_FEATURE_NUMA_TOPOLOGY = 14,
	PFR_FEATURE_PMU_MAPPINGS = 16,
	PFR_FEATURE_GROUP_DESC = 17,
	PFR_FEATURE_DIR_FORMAT = 24,
	PFR_FEATURE_COMPRESSED = 27,
	PFR_FEATURE_CLOCK_DATA = 29,
	PFR_FEATURE_HYBRID_TOPOLOGY = 30,
	PFR_FEATURE_SIMPLEPERF_META = 129,
	PFR_FEATURE_COUNT = 256,
};

/* The types of the records that a tool adds to the kernel's. */
enum pfr_tool_type {
	PFR_TOOL_ATTR = 64,
	PFR_TOOL_EVENT_TYPE = 65,
	PFR_TOOL_TRACING_DATA = 66,
	PFR_TOOL_BUILD_ID = 67,
	PFR_TOOL_FINISHED_ROUND = 68,
	PFR_TOOL_ID_INDEX = 69,
	PFR_TOOL_AUXTRACE = 71,
	PFR_TOOL_EVENT_UPDATE = 78,
	PFR_TOOL_FEATURE = 80,
	PFR_TOOL_COMPRESSED = 81,
	PFR_TOOL_COMPRESSED2 = 83,
	PFR_SIMPLEPERF_SPLIT = 32772,
	PFR_SIMPLEPERF_SPLIT_END = 32773,
	PFR_SIMPLEPERF_EVENT_ID = 32774,
	PFR_SIMPLEPERF_TRACING_DATA = 32777,
};

/* What an EVENT_UPDATE record sets. */
enum pfr_event_update {
	PFR_UPDATE_UNIT,
	PFR_UPDATE_SCALE,
	PFR_UPDATE_NAME,
};

/* A BUILD_ID record or table entry. The path follows. */
struct pfr_disk_build_id {
	struct perf_event_header header;
	int32_t pid;
	uint8_t bytes[20];
	uint8_t size; /* if `misc` has PFR_MISC_BUILD_ID_SIZE */
	uint8_t reserved[3];
};

#define PFR_MISC_BUILD_ID_SIZE (1U << 15)
#define PFR_CLOCK_DATA_VERSION 1U
#define PFR_TRACING_MAGIC "\x17\x08\x44tracing"
#define PFR_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* In our VERSION feature, after the NUL at which perf stops reading the string. */
struct pfr_disk_version {
	uint32_t format;
	uint32_t finished;
	char boot_id[40];
};

#endif
