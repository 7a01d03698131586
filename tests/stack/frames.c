// SPDX-License-Identifier: MIT
/* Addresses to frames, and frames to modules and symbols' places, against binutils. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "stack/rig.h"
#include "stack/system.h"

#define PID 5000000

static const struct perfring_module *module_of(struct perfring_system *system, perfring_frame frame,
					       uint64_t *address)
{
	const struct perfring_module *module;

	ASSERT_OK(perfring_system_module(system, frame, &module, address, &test_error));
	return module;
}

TEST_EACH(a_module_and_a_symbol_have_the_files_own_addresses, 2)
{
	test_need_host();
	test_need_program("readelf");

	const char *program = rig_build("program", _i ? "gcc -O2 -no-pie" : "gcc -O2");
	struct perfring_system *system = rig_system(NULL);
	const uint64_t offset = rig_offset(program, "middle") + 3;
	uint64_t start, size, segment_offset, segment_start, segment_size, address, other;
	perfring_frame frame;
	char *listing;

	ck_assert_int_eq(test_shell(&listing,
				    "nm -S '%s' | awk '$4 == \"middle\" { print $1, $2 }' && "
				    "readelf -lW '%s' | awk '/LOAD.* R E/ { print $2, $3, $5 }'",
				    program, program),
			 0);
	ck_assert_int_eq(sscanf(listing, "%" SCNx64 "%" SCNx64 "%" SCNx64 "%" SCNx64 "%" SCNx64,
				&start, &size, &segment_offset, &segment_start, &segment_size),
			 5);
	free(listing);
	rig_feed(system, rig_map(PID, program));
	ASSERT_OK(perfring_system_frame(system, PID, PERFRING_MODE_USER, RIG_BASE + offset, &frame,
					&test_error));

	const struct perfring_symbol *symbol = rig_symbol(system, frame);
	const struct perfring_module *module = module_of(system, frame, &address);
	const struct perfring_build_id id = rig_build_id(program);

	ck_assert(symbol->start == start && symbol->size == size && address == start + 3);
	ck_assert(module->start == segment_start && module->offset == segment_offset &&
		  module->limit == segment_start + segment_size);
	ck_assert(module->kind == PERFRING_MODULE_ELF && module->id == 0 && !module->lacks_file);
	ck_assert_str_eq(module->path, program);
	ck_assert_mem_eq(&module->build_id, &id, sizeof(id));
	frame = rig_frame(system, PID, RIG_BASE + rig_offset(program, "inner"));
	ck_assert_ptr_eq(module_of(system, frame, &other), module);
	perfring_system_free(system);
}
END_TEST

TEST(every_frame_has_a_module)
{
	struct perfring_system *system = rig_system(NULL);
	struct perfring_record missing = rig_map(PID, "/no/such/file");
	const struct perfring_module *module;
	uint64_t address;

	missing.mmap.pgoff = 0x3000;
	missing.mmap.build_id = (struct perfring_build_id){ 4, { 1, 2, 3, 4 } };
	rig_feed(system, missing);
	module = module_of(system, rig_frame(system, PID, RIG_BASE + 16), &address);
	ck_assert(module->kind == PERFRING_MODULE_ELF && module->lacks_file);
	ck_assert(module->build_id.size == 4 && address - module->start + module->offset == 0x3010);
	ck_assert(address >= module->start && address < module->limit);

	rig_feed(system, rig_map(PID, "//anon"));
	module = module_of(system, rig_frame(system, PID, RIG_BASE + 16), &address);
	ck_assert(module->kind == PERFRING_MODULE_JIT && address == RIG_BASE + 16);
	module = module_of(system, rig_frame(system, PID, 0xffffffff81000000), &address);
	ck_assert(module->kind == PERFRING_MODULE_KERNEL && address == 0xffffffff81000000);
	module = module_of(system, rig_frame(system, PID, 16), &address);
	ck_assert(module->kind == PERFRING_MODULE_UNKNOWN && module->id == 3);
	perfring_system_free(system);
}
END_TEST

TEST(an_address_in_a_live_process_needs_no_records)
{
	struct perfring_system *system = rig_system(NULL);
	const uint64_t address = (uintptr_t)rig_offset;
	perfring_frame frame;

	ASSERT_OK(perfring_system_frame(system, getpid(), PERFRING_MODE_USER, address, &frame,
					&test_error));
	ck_assert_str_eq(rig_symbol(system, frame)->name, "rig_offset");
	ASSERT_FAILS(perfring_system_frame(system, getpid(), PERFRING_MODE_USER, 16, &frame,
					   &test_error),
		     ENOENT, "no code at 0x10");
	ASSERT_FAILS(
		perfring_system_frame(system, 0, (enum perfring_mode)6, 16, &frame, &test_error),
		EINVAL, "mode");
	ASSERT_OK(perfring_system_frame(system, 0, PERFRING_MODE_KERNEL, -0x1000ULL, &frame,
					&test_error));
	ck_assert(frame == rig_frame(system, 0, -0x1000ULL));
	perfring_system_free(system);
}
END_TEST

#ifdef __x86_64__
static struct pfr_simple_rule rule_at(struct perfring_system *system, pid_t pid, uint64_t address)
{
	struct pfr_simple_rule rule;

	ASSERT_OK(pfr_system_simple_rule(system, pid, address, false, &rule, &test_error));
	return rule;
}

TEST(simple_rules_and_the_layouts_that_they_hold_for)
{
	struct perfring_system *system = rig_system(NULL);
	const char *program = rig_subject("-fp");
	const uint64_t middle = RIG_BASE + rig_offset(program, "middle");
	const uint64_t unknown = pfr_system_layout(system, PID);

	rig_feed(system, rig_map(PID, program));

	const uint64_t mapped = pfr_system_layout(system, PID);
	struct pfr_simple_rule rule = rule_at(system, PID, middle);

	ck_assert(rule.kind == PFR_SIMPLE_FROM_SP && rule.cfa == 8 && rule.pc == -8 && !rule.fp);
	rule = rule_at(system, PID, middle + 40);
	ck_assert(rule.kind == PFR_SIMPLE_FROM_FP && rule.cfa == 16 && rule.fp == -16);
	rule = rule_at(system, PID, RIG_BASE + rig_offset(program, "_start") + 8);
	ck_assert(rule.kind == PFR_SIMPLE_STOP && rule.stop == PERFRING_STOP_ROOT);
	rule = rule_at(system, PID, 16);
	ck_assert(rule.kind == PFR_SIMPLE_STOP && rule.stop == PERFRING_STOP_UNMAPPED);
	ck_assert(mapped != unknown && pfr_system_layout(system, PID) == mapped);

	rig_feed(system, rig_map(PID, "//anon"));
	ck_assert_int_eq(rule_at(system, PID, middle).kind, PFR_SIMPLE_CHAIN);

	const uint64_t remapped = pfr_system_layout(system, PID);

	rig_feed(system, (struct perfring_record){ PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
						   .comm = { PID, PID, "another" } });
	ck_assert(remapped != mapped && pfr_system_layout(system, PID) != remapped);
	perfring_system_free(system);
}
END_TEST
#endif
