// SPDX-License-Identifier: MIT
#include "file/write/kernel.h"

#include <stdio.h>

#include "base/error.h"
#include "file/write/build_ids.h"
#include "file/write/encode.h"
#include "image/build_id.h"
#include "image/file.h"
#include "image/kallsyms.h"

static int build_mapping(struct pfr_builder *records, const struct pfr_events *events,
			 struct perfring_mmap mapping, struct perfring_error *error)
{
	struct perfring_record record = {
		.type = PERF_RECORD_MMAP,
		.misc = PERF_RECORD_MISC_KERNEL,
		.mmap = mapping,
	};

	record.mmap.pid = -1;
	return pfr_build_record(records, events, &record, NULL, error);
}

/* A file that the kernel lacks, or does not show, is no failure. */
static int check_read(int result, const char *name, struct perfring_error *error)
{
	if (!pfr_shortage(result))
		return 0;
	return PFR_FAIL(error, -result, "cannot read /proc/%s: %s", name, strerror(-result));
}

/* Also ends `core` where the first module above it starts. */
static int build_modules(struct pfr_builder *records, const struct pfr_events *events,
			 struct perfring_mmap *core, struct perfring_error *error)
{
	struct pfr_loaded_module module;
	char *text;
	int ret = (int)PFR_MIN(pfr_modules_read(&text), 0);

	if (ret < 0)
		return check_read(ret, "modules", error);
	for (const char *rest = text; ret >= 0 && pfr_modules_next(&rest, &module);) {
		char name[128];
		const struct perfring_mmap mapping = { .addr = module.address,
						       .len = module.size,
						       .filename = name };

		if (module.address == 0)
			continue;
		if (module.address > core->addr)
			core->len = PFR_MIN(core->len, module.address - core->addr);
		snprintf(name, sizeof(name), "[%.*s]", (int)module.name_length, module.name);
		ret = build_mapping(records, events, mapping, error);
	}
	free(text);
	return ret;
}

int pfr_build_kernel_mappings(struct pfr_builder *records, const struct pfr_events *events,
			      struct perfring_error *error)
{
	const char *symbol;
	uint64_t start;
	char name[64];
	int ret = pfr_kallsyms_text_start(&symbol, &start);

	if (ret < 0 || start == 0)
		return check_read(ret, "kallsyms", error);

	/* Finding the true end would take all of kallsyms, and perf does not need it. */
	struct perfring_mmap core = {
		.addr = start,
		.len = UINT64_MAX - start,
		.pgoff = start,
		.filename = name,
	};

	snprintf(name, sizeof(name), PFR_KERNEL_NAME "%s", symbol);
	ret = build_modules(records, events, &core, error);
	if (ret < 0)
		return ret;
	return build_mapping(records, events, core, error);
}

int pfr_build_kernel_id(struct pfr_builder *build_ids, struct perfring_error *error)
{
	struct perfring_origin_file kernel = {
		.path = PFR_KERNEL_NAME,
		.cpumode = PERF_RECORD_MISC_KERNEL,
	};
	const int ret = pfr_kernel_build_id(&kernel.build_id);

	if (ret < 0)
		return pfr_build_id_failure(ret, "the kernel", error);
	pfr_build_id_record(build_ids, &kernel);
	return 0;
}
