/* SPDX-License-Identifier: MIT */
/* Made-up sysfs trees with the PMUs of real machines. Each line is a file and its text. */
#ifndef TESTS_EVENT_MACHINES_H
#define TESTS_EVENT_MACHINES_H

#define X86_FORMATS(pmu)                                                                           \
	pmu "/format/umask config:8-15\n" pmu "/format/edge config:18\n" pmu                       \
	    "/format/inv config:23\n" pmu "/format/cmask config:24-31\n"

#define MEMORY_CONTROLLER(pmu, type)                                                               \
	pmu "/type " type "\n" pmu "/cpumask 0\n" pmu "/format/event config:0-7\n" pmu             \
	    "/format/umask config:8-15\n" pmu "/events/cas_count_read event=0x04,umask=0x03\n" pmu \
	    "/events/cas_count_read.scale 6.103515625e-5\n" pmu                                    \
	    "/events/cas_count_read.unit MiB\n"

#define INTEL_MACHINE                                                                              \
	"cpu/type 4\n"                                                                             \
	"cpu/format/event config:0-7\n"                                                            \
	"cpu/format/offcore_rsp config1:0-63\n"                                                    \
	"cpu/format/ldlat config1:0-15\n"                                                          \
	"cpu/events/mem-loads event=0xcd,umask=0x1,ldlat=3\n"                                      \
	"cpu/events/slots event=0x00,umask=0x4\n"                                                  \
	"power/type 30\n"                                                                          \
	"power/cpumask 0\n"                                                                        \
	"power/format/event config:0-7\n"                                                          \
	"power/events/energy-pkg event=0x02\n"                                                     \
	"power/events/energy-pkg.scale 2.3283064365386962890625e-10\n"                             \
	"power/events/energy-pkg.unit Joules\n" X86_FORMATS("cpu")                                 \
		MEMORY_CONTROLLER("uncore_imc_0", "31") MEMORY_CONTROLLER("uncore_imc_1", "32")

#define AMD_MACHINE                                                                                \
	"cpu/type 4\n"                                                                             \
	"cpu/format/event config:0-7,32-35\n"                                                      \
	"ibs_op/type 40\n"                                                                         \
	"ibs_op/format/cnt_ctl config:19\n"                                                        \
	"amd_df/type 41\n"                                                                         \
	"amd_df/cpumask 0\n"                                                                       \
	"amd_df/format/event config:0-7,32-35,59-60\n" X86_FORMATS("cpu")

#define ARM_MACHINE                                                                                \
	"armv8_pmuv3_0/type 50\n"                                                                  \
	"armv8_pmuv3_0/cpus 0-1\n"                                                                 \
	"armv8_pmuv3_0/format/event config:0-15\n"                                                 \
	"armv8_pmuv3_0/format/long config1:0\n"                                                    \
	"armv8_pmuv3_0/events/l1d_cache_refill event=0x0003\n"                                     \
	"arm_spe_0/type 51\n"                                                                      \
	"arm_spe_0/cpumask 0-1\n"                                                                  \
	"arm_spe_0/format/load_filter config:33\n"                                                 \
	"arm_spe_0/format/min_latency config2:0-11\n"                                              \
	"arm_cmn_0/type 52\n"                                                                      \
	"arm_cmn_0/cpumask 0\n"                                                                    \
	"arm_cmn_0/format/type config:0-15\n"                                                      \
	"arm_cmn_0/format/wp_val config3:0-63\n"                                                   \
	"arm_cmn_0/format/wp_mask config4:0-63\n"                                                  \
	"arm_cmn_0/events/watchpoint_up type=0x7770,wp_val=?\n"

/* Writes a tree, and points this library and perf at it. */
void use_machine(const char *files);

/* Fails unless perf makes the same attr of the first event of `name`. */
void compare_with_perf(const char *name);

#endif
