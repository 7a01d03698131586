// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>

#include "event/open.h"
#include "machines.h"
#include "sampler.h"

void use_machine(const char *files)
{
	char path[128], text[128];

	for (int length; sscanf(files, "%127s %126[^\n]%n", path, text, &length) == 2;
	     files += length) {
		const size_t size = strlen(text);

		text[size] = '\n';
		test_write_file(test_scratch("sys/bus/event_source/devices/%s", path), text,
				size + 1);
	}
	test_write_file(test_scratch("sys/devices/system/cpu/online"), "0-1\n", 4);
	test_write_file(test_scratch("sys/devices/system/cpu/possible"), "0-1\n", 4);
	test_write_file(test_scratch("sys/devices/system/cpu/present"), "0-1\n", 4);
	setenv("PERFRING_SYSFS", test_scratch("sys"), 1);
	setenv("SYSFS_PATH", test_scratch("sys"), 1);
}

static const struct {
	const char *machine, *name;
	uint32_t type;
	uint64_t config, config1, config2;
} cases[] = {
	{ INTEL_MACHINE, "cpu/event=0xb7,umask=1,offcore_rsp=0x10001/", 4, 0x1b7, 0x10001 },
	{ INTEL_MACHINE, "cpu/event=0xa8,umask=1,cmask=3,edge,inv=1/upp", 4, 0x38401a8 },
	{ INTEL_MACHINE, "cpu/mem-loads/", 4, 0x1cd, 3 },
	{ INTEL_MACHINE, "cpu/MEM-LOADS,cmask=1/k", 4, 0x10001cd, 3 },
	{ INTEL_MACHINE, "slots:u", 4, 0x400 },
	{ INTEL_MACHINE, "cpu/r1a8/", 4, 0x1a8 },
	{ INTEL_MACHINE, "cpu/config=5,config1=6,config2=7/", 4, 5, 6, 7 },
	{ INTEL_MACHINE, "power/energy-pkg/", 30, 2 },
	{ INTEL_MACHINE, "uncore_imc_1/cas_count_read/", 32, 0x304 },
	{ AMD_MACHINE, "cpu/event=0x28f,umask=3/", 4, 0x20000038f },
	{ AMD_MACHINE, "amd_df/event=0x3fc7/", 41, 0x1800000f000000c7 },
	{ AMD_MACHINE, "ibs_op/cnt_ctl=1/", 40, 1 << 19 },
	{ AMD_MACHINE, "ibs_op//", 40 },
	{ ARM_MACHINE, "armv8_pmuv3_0/l1d_cache_refill,long/u", 50, 3, 1 },
	{ ARM_MACHINE, "l1d_cache_refill", 50, 3 },
	{ ARM_MACHINE, "arm_spe_0/load_filter=1,min_latency=30/", 51, 1ULL << 33, 0, 30 },
};

TEST_EACH(sysfs_formats_place_each_term, PFR_COUNT(cases))
{
	use_machine(cases[_i].machine);

	const struct perfring_attr attr = parsed(cases[_i].name);

	ck_assert_uint_eq(attr.type, cases[_i].type);
	ck_assert_uint_eq(attr.config, cases[_i].config);
	ck_assert_uint_eq(attr.config1, cases[_i].config1);
	ck_assert_uint_eq(attr.config2, cases[_i].config2);
	ck_assert_str_eq(attr.name, cases[_i].name);
}

TEST_EACH(perf_agrees_on_made_up_machines, PFR_COUNT(cases))
{
	test_need_program("perf");
	use_machine(cases[_i].machine);
	compare_with_perf(cases[_i].name);
}

TEST(an_alias_brings_its_scale_unit_and_cpus)
{
	struct perfring_attr *attrs;

	use_machine(INTEL_MACHINE);
	ck_assert_int_eq(
		perfring_attr_parse_list(&attrs, "energy-pkg,imc/cas_count_read/", &test_error), 3);
	ck_assert(attrs[0].scale == 0x1p-32 && !attrs[0].exclude_guest);
	ck_assert_str_eq(attrs[0].unit, "Joules");
	ck_assert(pfr_attr_serves_cpu(&attrs[0], 0) && !pfr_attr_serves_cpu(&attrs[0], 1));
	ck_assert_str_eq(attrs[2].name, "uncore_imc_1/cas_count_read/");
	ck_assert(attrs[2].type == 32 && attrs[2].scale == 0x1p-14);
	ASSERT_FAILS(perfring_attr_parse(attrs, "cas_count_read", &test_error), EINVAL, "2 events");
	free(attrs);
}

TEST(a_group_on_a_family_of_pmus_becomes_one_for_each)
{
	struct perfring_attr *attrs;

	use_machine(INTEL_MACHINE);
	ck_assert_int_eq(
		perfring_attr_parse_list(&attrs, "{imc/event=1/,imc/event=2/}", &test_error), 4);
	for (unsigned int i = 0; i < 4; i++) {
		ck_assert_uint_eq(attrs[i].type, 31 + i / 2);
		ck_assert_uint_eq(attrs[i].config, 1 + i % 2);
		ck_assert_int_eq(attrs[i].joins_group, i % 2);
	}
	free(attrs);
}

TEST(a_family_of_pmus_may_be_numbered_by_address)
{
	struct perfring_attr *attrs;

	use_machine("smmuv3_pmcg_148020/type 60\nsmmuv3_pmcg_ff88840/type 61\n"
		    "smmuv3_pmcg_extra/type 62\ncpum_cf/type 63\nddr0/type 64\n");
	ck_assert_int_eq(perfring_attr_parse_list(&attrs, "smmuv3_pmcg//,ddr//", &test_error), 3);
	ck_assert_str_eq(attrs[1].name, "smmuv3_pmcg_ff88840//");
	ck_assert_uint_eq(attrs[2].type, 64);
	ASSERT_FAILS(perfring_attr_parse(attrs, "cpum//", &test_error), ENOENT, "cpum");
	free(attrs);
}

TEST(terms_override_and_complete_an_alias)
{
	struct perfring_attr attr;

	use_machine(INTEL_MACHINE ARM_MACHINE);
	ck_assert_uint_eq(parsed("cpu/ldlat=28,mem-loads/").config1, 28);
	ck_assert_uint_eq(parsed(" CPU/ Event = 0XB7 , umask=1 /:u\r\n").config, 0x1b7);
	attr = parsed("arm_cmn/watchpoint_up,wp_val=5,wp_mask=6,name='a, b'/");
	ck_assert(attr.config == 0x7770 && attr.config3 == 5 && attr.config4 == 6);
	ck_assert_str_eq(attr.name, "a, b");
	ASSERT_FAILS(perfring_attr_parse(&attr, "watchpoint_up", &test_error), EINVAL,
		     "value for wp_val");
}

TEST(mistakes_in_terms_and_in_sysfs_are_named)
{
	struct perfring_attr attr;

	use_machine(INTEL_MACHINE "bad/type 60\nbad/format/a config9:1\nbad/format/b config:3-70\n"
				  "bad/events/c config=1\nbad/events/c.scale many\nworse/type x\n");
	ASSERT_FAILS(perfring_attr_parse(&attr, "cpu/event=0x100/", &test_error), ERANGE,
		     "at most 0xff");
	ASSERT_FAILS(perfring_attr_parse(&attr, "cpu/event=b7/", &test_error), EINVAL, "number");
	ASSERT_FAILS(perfring_attr_parse(&attr, "cpu/umsak=1/", &test_error), ENOENT,
		     "mean umask?");
	ASSERT_FAILS(perfring_attr_parse(&attr, "cpu/mem-load/", &test_error), ENOENT,
		     "mean mem-loads?");
	ASSERT_FAILS(perfring_attr_parse(&attr, "pwoer/energy-pkg/", &test_error), ENOENT,
		     "mean power?");
	ASSERT_FAILS(perfring_attr_parse(&attr, "energy-pgk", &test_error), ENOENT,
		     "mean power/energy-pkg/?");
	ASSERT_FAILS(perfring_attr_parse(&attr, "bad/a/", &test_error), EBADMSG, "bad/format/a");
	ASSERT_FAILS(perfring_attr_parse(&attr, "bad/b/", &test_error), EBADMSG, "bad/format/b");
	ASSERT_FAILS(perfring_attr_parse(&attr, "bad/c/", &test_error), EBADMSG, "c.scale");
	ASSERT_FAILS(perfring_attr_parse(&attr, "worse//", &test_error), EBADMSG, "worse/type");
	ASSERT_FAILS(perfring_attr_parse(&attr, "kprobe:vfs_read", &test_error), EOPNOTSUPP,
		     "without kprobes");
}

#if defined(PFR_HAVE_LIBPFM) && defined(__x86_64__)
static int count_and_parse(const struct perfring_event_info *event, void *count)
{
	if (strncmp(event->name, "skl::INST_RETIRED:", 18) == 0 && *event->description)
		*(int *)count += parsed(event->name).type == PERF_TYPE_RAW;
	return 0;
}

/* The codes are those of Intel's manual for Skylake. */
TEST(vendor_names_come_from_libpfm)
{
	struct perfring_attr attr;
	int count = 0;

	use_machine(INTEL_MACHINE);
	setenv("PERFRING_TRACEFS", test_scratch("none"), 1);
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	attr = parsed("MEM_LOAD_RETIRED:L3_MISS:u");
	ck_assert(attr.type == PERF_TYPE_RAW && attr.exclude_kernel && !attr.exclude_user);
	ck_assert_uint_eq(attr.config & 0xffff, 0x20d1);
	ck_assert_uint_eq(parsed("mem_load_retired.l3_miss").config, attr.config);
	ck_assert_uint_eq(parsed("skl::UOPS_ISSUED:ANY:c=2").config & 0xff00ffff, 0x200010e);
	char crowded[512] = "OFFCORE_RESPONSE_1";

	for (size_t i = 0; i < 12; i++)
		memcpy(crowded + strlen(crowded), ":SNP_ANY", 9);
	ASSERT_FAILS(perfring_attr_parse(&attr, crowded, &test_error), EINVAL, "each once");
	attr = parsed("UOPS_ISSUED:ANY:c=1:e");
	ck_assert((attr.config >> 18 & 1) && !attr.exclusive);
	ck_assert_uint_eq(parsed("MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=30").config1, 30);
	ASSERT_FAILS(perfring_attr_parse(&attr, "mem_load_retired.l3_mis", &test_error), ENOENT,
		     "MEM_LOAD_RETIRED:L3_MISS?");
	ASSERT_OK(
		perfring_event_list(PERFRING_EVENTS_VENDOR, count_and_parse, &count, &test_error));
	ck_assert_int_ge(count, 2);
}

TEST(vendor_names_keep_their_choice_of_guests)
{
	static const struct {
		const char *name;
		bool exclude_host, exclude_guest;
	} choices[] = {
		{ "INST_RETIRED:ANY_P", false, true },
		{ "INST_RETIRED:ANY_P:mg=1", true, false },
		{ "INST_RETIRED:ANY_P:mg=1:mh=1:u", false, false },
		{ "INST_RETIRED:ANY_P:mh=1:k", false, true },
	};

	use_machine(INTEL_MACHINE);
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	for (size_t i = 0; i < PFR_COUNT(choices); i++) {
		const struct perfring_attr attr = parsed(choices[i].name);

		ck_assert_int_eq(attr.exclude_host, choices[i].exclude_host);
		ck_assert_int_eq(attr.exclude_guest, choices[i].exclude_guest);
	}
}

TEST(vendor_names_keep_config2)
{
	test_need_root();
	use_machine("uncore_cbox_0/type 35\nuncore_cbox_0/cpumask 0\n");
	/* libpfm looks for the PMU in /sys itself. */
	ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
	ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	ck_assert_int_eq(mount(test_scratch("sys/bus"), "/sys/bus", NULL, MS_BIND, NULL), 0);
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);

	const struct perfring_attr attr = parsed("hswep_unc_cbo0::UNC_C_TOR_INSERTS:OPC_RFO");

	ck_assert(attr.type == 35 && !attr.exclude_guest);
	ck_assert_str_eq(attr.cpus, "0");
	/* The opcode 0x180, which some versions of libpfm put into the upper half of config1. */
	ck_assert_uint_eq(attr.config2 | attr.config1 >> 32, 0x180 << 20);
}
#endif
