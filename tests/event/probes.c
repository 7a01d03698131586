// SPDX-License-Identifier: MIT
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "sampler.h"

int probed_function(int value);

__attribute__((noinline)) int probed_function(int value)
{
	__asm__ volatile("" : "+r"(value));
	return value + 1;
}

TEST_EACH(a_uprobe_by_symbol_fires_at_entry_or_return, 2)
{
	char self[PATH_MAX], name[PATH_MAX + 64];
	struct perfring_attr attr;
	struct sampler sampler;

	test_need_root();
	if (access("/sys/bus/event_source/devices/uprobe", F_OK) != 0)
		test_skip("needs uprobes");
	ck_assert_ptr_nonnull(realpath("/proc/self/exe", self));
	snprintf(name, sizeof(name), "u%sprobe:%s:probed_function", _i ? "ret" : "", self);
	if (perfring_attr_parse(&attr, name, &test_error) == -EOPNOTSUPP)
		test_skip("built without elfutils");
	attr = parsed(name);
	sampler_open(&sampler, &attr, 0, -1);
	for (int i = 0; i < 10;)
		i = probed_function(i);
	ck_assert(sampler_next(&sampler));
	ck_assert_int_eq(sampler.record.sample.ip == (uintptr_t)probed_function, !_i);
	ck_assert_uint_eq(sampler_count(&sampler), 9);
	sampler_close(&sampler);

	const uint64_t offset = attr.probe_offset;

	snprintf(name, sizeof(name), "uprobe:%s:%#" PRIx64, self, offset);
	ck_assert_uint_eq(parsed(name).probe_offset, offset);
	ASSERT_FAILS(perfring_attr_init_uprobe(&attr, self, "nonesuch", 0, PERFRING_PROBE_ENTRY,
					       &test_error),
		     ENOENT, "nonesuch");
	ASSERT_FAILS(perfring_attr_parse(&attr, "uprobe:/no/file:main", &test_error), ENOENT,
		     "/no/file");
}

struct range {
	uint64_t start, end;
};

static struct range kernel_function(const char *name)
{
	struct range range = { 0, 0 };
	char *text, *end;

	test_shell(&text, "grep -m1 -A1 ' %s$' /proc/kallsyms", name);
	ck_assert_msg(strchr(text, '\n'), "the kernel has no %s", name);
	range.start = strtoull(text, &end, 16);
	range.end = strtoull(strchr(end, '\n'), NULL, 16);
	free(text);
	return range;
}

/* The depth of the first frame of `mode` within `range`, or -1. */
static int depth_of(const struct perfring_record *record, enum perfring_mode mode,
		    struct range range)
{
	struct perfring_walk walk = perfring_walk_begin(record);

	for (int depth = 0; perfring_walk_next(&walk); depth++)
		if (walk.mode == mode && walk.address >= range.start && walk.address <= range.end)
			return depth;
	return -1;
}

static const struct range anywhere = { 1, UINT64_MAX };

TEST_EACH(a_kprobe_has_kernel_and_user_frames, 2)
{
	struct perfring_attr attr;
	struct sampler sampler;

	test_need_guest();

	const struct range caller = kernel_function("ksys_write");

	attr = parsed(_i ? "kretprobe:vfs_write" : "kprobe:vfs_write+0");
	ck_assert_int_eq((int)attr.config, _i);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_FRAME_POINTER);
	attr.disabled = 1;
	sampler_open(&sampler, &attr, 0, -1);
	perfring_event_enable(sampler.fd, 0, NULL);
	for (int i = 0; i < 5; i++)
		if (write(STDERR_FILENO, "", 0) != 0)
			abort();
	perfring_event_disable(sampler.fd, 0, NULL);
	ck_assert(sampler_next(&sampler));
	/* At a first instruction frame pointers miss the caller; 5.10 gets lost in a return probe.
	 */
	if (!test_guest_is(_i ? "5.10" : "arm64"))
		ck_assert_int_ge(depth_of(&sampler.record, PERFRING_MODE_KERNEL, caller), 0);

	ck_assert_int_gt(depth_of(&sampler.record, PERFRING_MODE_USER, anywhere), 0);
	ck_assert_uint_eq(sampler_count(&sampler), 4);
	sampler_close(&sampler);

	ASSERT_OK(
		perfring_attr_init_kprobe(&attr, "nonesuch", 0, PERFRING_PROBE_ENTRY, &test_error));
	ck_assert_int_lt(open_self(&attr), 0);
	ck_assert_ptr_nonnull(strstr(test_error.message, "nonesuch does not exist"));
}

TEST(a_callchain_crosses_interrupt_task_and_user_stacks)
{
	static char buffer[1 << 20];
	struct sampler sampler;
	bool found = false;

	test_need_guest();

	const struct range interrupt = kernel_function("hrtimer_interrupt");
	const struct range task = kernel_function("vfs_read");
	struct perfring_attr attr = parsed("timer:hrtimer_expire_entry");
	FILE *zeros = fopen("/dev/zero", "re");

	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_FRAME_POINTER);
	sampler_open(&sampler, &attr, 0, -1);
	for (int i = 0; i < 20000 && !found; i++) {
		ck_assert_int_gt(read(fileno(zeros), buffer, sizeof(buffer)), 0);
		while (!found && sampler_next(&sampler)) {
			const int first =
				depth_of(&sampler.record, PERFRING_MODE_KERNEL, interrupt);
			const int second = depth_of(&sampler.record, PERFRING_MODE_KERNEL, task);

			found = first >= 0 && second > first &&
				depth_of(&sampler.record, PERFRING_MODE_USER, anywhere) > second;
		}
	}
	ck_assert(found);
	fclose(zeros);
	sampler_close(&sampler);
}
