// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>

#include "machines.h"
#include "sampler.h"

/* perf prints "  label   value" for each member that is not 0. */
static uint64_t printed(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	return at ? strtoull(at + strlen(label), NULL, 0) : 0;
}

void compare_with_perf(const char *name)
{
	struct perfring_attr *attr;
	char *text;

	/* Later versions have other defaults, and print their own probes first. */
	if (test_shell(NULL, "perf --version | grep -q 'version 6\\.1\\.'") != 0)
		test_skip("perf is not version 6.1");
	ASSERT_OK(perfring_attr_parse_list(&attr, name, &test_error));
	/* With an event that it cannot follow a task with, perf would count the whole machine. */
	test_shell(&text, "perf stat -vv -e '%s' -e dummy:u true 2>&1", name);

	char *start = strstr(text, "perf_event_attr:");

	ck_assert_msg(start, "perf refuses %s: %s", name, text);
	*strstr(start, "---") = '\0';
#define SAME(member, label)                                                                        \
	ck_assert_msg(printed(start, label) == attr->member, "%s: " #member " differs in %s",      \
		      name, start)
#define SAME_NAME(member) SAME(member, "  " #member " ")
	SAME_NAME(type);
	SAME_NAME(config);
	SAME(config1, "config1 }");
	SAME(config2, "config2 }");
	SAME_NAME(bp_type);
	SAME_NAME(exclude_user);
	SAME_NAME(exclude_kernel);
	SAME_NAME(exclude_hv);
	SAME_NAME(exclude_idle);
	SAME_NAME(exclude_host);
	SAME_NAME(precise_ip);
	SAME_NAME(pinned);
	SAME_NAME(exclusive);
	/* For other PMUs perf drops it when the kernel objects. */
	if (attr->type < PERF_TYPE_MAX)
		SAME_NAME(exclude_guest);
	free(text);
	free(attr);
}

static const char *const perf_names[] = {
	"cycles",
	"cycles:u",
	"cycles:k",
	"cycles:h",
	"cpu-cycles:uk",
	"instructions:ppp",
	"branches:G",
	"branch-misses:H",
	"ref-cycles:GH",
	"bus-cycles:I",
	"cache-misses:De",
	"idle-cycles-backend",
	"cpu-clock:u",
	"cs",
	"cgroup-switches",
	"faults/config1=5/k",
	"node-load-misses",
	"node-stores",
	"node-prefetches",
	"L1-dcache-prefetch-misses:u",
	"l1d",
	"LLC-write-miss",
	"iTLB-loads",
	"branch-load-misses",
	"dTLB-speculative-read-refs",
	"r01b7",
	"r1a8:u",
	"mem:0x1000",
	"mem:0x1000:w",
	"mem:4096/8:rw:u",
	"mem:0x1000:x",
	"{cs,faults}:u",
	"{cs:k,faults}:u",
	"{faults,cs}:k",
	"{faults,cs}:D",
	"software/config=3/",
};

TEST_EACH(perf_gives_the_same_attr, PFR_COUNT(perf_names))
{
	test_need_program("perf");
	test_need_root();
	compare_with_perf(perf_names[_i]);
}

TEST(lists_keep_their_order_groups_and_names)
{
	static const char *const names[] = {
		"cs", "Cycles:u", "faults:ku", "mem:8/8:w:u", "r1/period=9,config1=2/", "dummy"
	};
	struct perfring_attr *attrs;

	ck_assert_int_eq(
		perfring_attr_parse_list(
			&attrs,
			" cs, { Cycles ,faults:k,mem:8/8:w}:u ,r1/period=9,config1=2/,{dummy}\r\n",
			&test_error),
		6);
	for (size_t i = 0; i < PFR_COUNT(names); i++) {
		ck_assert_str_eq(attrs[i].name, names[i]);
		ck_assert_int_eq(attrs[i].joins_group, i == 2 || i == 3);
	}
	ck_assert(attrs[1].exclude_kernel && !attrs[2].exclude_kernel && attrs[2].exclude_hv);
	ck_assert(attrs[4].sample_period == 9 && attrs[4].config1 == 2);
	free(attrs);

	ck_assert_int_eq(perfring_attr_parse_list(&attrs, "{cycles:P,cs}:SD", &test_error), 2);
	ck_assert(attrs[0].best_precise && attrs[0].pinned && !attrs[1].pinned);
	ck_assert((attrs[0].sample_type & PERF_SAMPLE_READ) &&
		  (attrs[0].read_format & PERF_FORMAT_GROUP));
	free(attrs);
}

static const struct {
	const char *text;
	int code;
	const char *words;
} mistakes[] = {
	{ "cycels", ENOENT, "did you mean cycles?" },
	{ "instrucions:u", ENOENT, "did you mean instructions?" },
	{ "node_load_misses", ENOENT, "did you mean node-load-misses?" },
	{ "iTLB-stores", ENOENT, "no event \"iTLB-stores\"" },
	{ "", EINVAL, "missing" },
	{ "cs,,faults", EINVAL, "missing" },
	{ "{cs,faults", EINVAL, "braces" },
	{ "cs}", EINVAL, "braces" },
	{ "{cs,{faults}}", EINVAL, "nest" },
	{ "{cs}:x", EINVAL, "modifiers" },
	{ "cycles:x", EINVAL, "cycles:x: the modifiers are" },
	{ "cycles:pppp", EINVAL, "ppp" },
	{ "cpu/event=1", EINVAL, "closing /" },
	{ "cs/event=1/", EINVAL, "\"event\"" },
	{ "cs/period=-1/", EINVAL, "number" },
	{ "mem:here:w", EINVAL, "mem:ADDRESS" },
	{ "mem:8:q", EINVAL, "mem:ADDRESS" },
	{ "uprobe:/bin/sh", EINVAL, "uprobe:PATH:SYMBOL" },
	{ "cs,faults", EINVAL, "2 events" },
};

TEST_EACH(a_mistake_is_named, PFR_COUNT(mistakes))
{
	struct perfring_attr attr;

	test_need_host();
	ASSERT_FAILS(perfring_attr_parse(&attr, mistakes[_i].text, &test_error), mistakes[_i].code,
		     mistakes[_i].words);
}

TEST(names_and_lists_have_limits)
{
	static char text[3 * 5000];
	struct perfring_attr *attrs;

	test_need_host();
	memset(text, 'x', sizeof(text) - 1);
	ASSERT_FAILS(perfring_attr_parse_list(&attrs, text, &test_error), E2BIG, "1023 bytes");
	for (size_t i = 0; i < sizeof(text) - 1; i++)
		text[i] = "cs,"[i % 3];
	ASSERT_FAILS(perfring_attr_parse_list(&attrs, text, &test_error), E2BIG, "4096 events");
	ck_assert_ptr_null(attrs);
}

TEST(tracepoints_are_found_by_name_and_by_wildcard)
{
	struct perfring_attr *attrs;

	need_tracepoints();

	const struct perfring_attr attr = parsed("SCHED:Sched_Switch:k");
	const int count =
		ASSERT_OK(perfring_attr_parse_list(&attrs, "sched:sched_wak?[nu]*", &test_error));

	ck_assert_str_eq(attr.name, "sched:sched_switch:k");
	ck_assert(attr.type == PERF_TYPE_TRACEPOINT && attr.sample_period == 1 &&
		  (attr.sample_type & PERF_SAMPLE_RAW));
	ck_assert_int_eq(count, 3);
	attrs[0].exclude_kernel = 1;
	ASSERT_FAILS(open_self(attrs), EINVAL, "only in the kernel");
	ck_assert_str_eq(attrs[2].name, "sched:sched_waking");
	ASSERT_FAILS(perfring_attr_parse(attrs, "sched:sched_swich", &test_error), ENOENT,
		     "mean sched:sched_switch?");
	ASSERT_FAILS(perfring_attr_parse(attrs, "sched_switch", &test_error), ENOENT,
		     "mean sched:sched_switch?");
	free(attrs);
}

static int parse_listed(const struct perfring_event_info *event, void *kinds)
{
	ck_assert_str_eq(parsed(event->name).name, event->name);
	*(unsigned int *)kinds |= event->kind;
	return 0;
}

static int give_up(const struct perfring_event_info *event, void *context)
{
	(void)event, (void)context;
	return -ECANCELED;
}

TEST(every_listed_name_parses)
{
	const struct perfring_attr cycles = parsed("cycles:u");
	const unsigned int certain =
		PERFRING_EVENTS_SOFTWARE | PERFRING_EVENTS_PMU | PERFRING_EVENTS_TRACEPOINT;
	unsigned int kinds = 0;

	test_need_perf_events();
	use_machine(INTEL_MACHINE);
	test_write_file(test_scratch("sys/kernel/tracing/events/made/thing/id"), "7\n", 2);
	test_write_file(test_scratch("sys/kernel/tracing/events/made/enable"), "0\n", 2);
	ASSERT_OK(perfring_event_list(certain | PERFRING_EVENTS_HARDWARE | PERFRING_EVENTS_CACHE,
				      parse_listed, &kinds, &test_error));
	ck_assert_uint_eq(kinds & certain, certain);
	ck_assert_int_eq((kinds & PERFRING_EVENTS_HARDWARE) != 0, open_self(&cycles) >= 0);
	ck_assert_uint_eq(parsed("made:thing").config, 7);
	ck_assert_int_eq(perfring_event_list(PERFRING_EVENTS_TRACEPOINT, give_up, NULL, NULL),
			 -ECANCELED);
}
