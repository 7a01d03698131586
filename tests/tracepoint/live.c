// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/tracepoint.h>

#include "event/sampler.h"
#include "tracepoint/tracefs.h"

#ifdef PFR_HAVE_TRACEEVENT
static struct perfring_tracepoint *tracepoint;
static struct sampler sampler;

static void trace(const char *name, pid_t pid, int cpu)
{
	need_tracepoints();

	struct perfring_attr attr = parsed(name);

	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_FRAME_POINTER);
	ASSERT_OK(perfring_tracepoint_new_from_attr(&tracepoint, &attr, &test_error));
	sampler_open(&sampler, &attr, pid, cpu);
}

static const struct perfring_field *field(const char *name)
{
	const struct perfring_field *found;

	ASSERT_OK(perfring_tracepoint_field(tracepoint, name, &found, &test_error));
	return found;
}

static int check_format(const struct pfr_tracefs_entry *entry, void *count)
{
	char name[300];
	size_t declared = 0;

	snprintf(name, sizeof(name), "%s:%s", entry->system, entry->name);
	ASSERT_OK(perfring_tracepoint_new(&tracepoint, name, &test_error));
	for (const char *at = perfring_tracepoint_format(tracepoint)->text;
	     (at = strstr(at + 1, "\tfield:"));)
		declared++;
	if (perfring_tracepoint_id(tracepoint) != entry->id ||
	    !perfring_tracepoint_field_at(tracepoint, declared - 1) ||
	    perfring_tracepoint_field_at(tracepoint, declared))
		ck_abort_msg("%s has another id or other fields", name);
	perfring_tracepoint_free(tracepoint);
	++*(int *)count;
	return 0;
}

TEST(every_format_of_this_kernel_parses)
{
	int count = 0;

	need_tracepoints();

	const int events = ASSERT_OK(pfr_tracefs_open(&test_error));

	ASSERT_OK(pfr_tracefs_walk(events, test_in_guest() ? "[fr]*:*" : "*:*", check_format,
				   &count, &test_error));
	ck_assert_int_ge(count, 10);
}

TEST(a_sleep_is_an_interruptible_switch)
{
	struct perfring_bytes comm;
	size_t sleeps = 0;
	int64_t state;

	trace("sched:sched_switch", 0, -1);
	for (int i = 0; i < 5; i++)
		usleep(20000);
	while (sampler_next(&sampler)) {
		ck_assert(perfring_field_number(field("prev_state"), sampler.detail.raw, &state));
		sleeps += perfring_tracepoint_state(tracepoint, state, NULL) ==
			  PERFRING_STATE_INTERRUPTIBLE;
		ck_assert(perfring_field_bytes(field("prev_comm"), sampler.detail.raw, &comm));
		ck_assert_mem_eq(comm.data, "test-tracepoint", comm.size);
	}
	ck_assert(sleeps >= 3 && sleeps <= 5);
}

/* The child waits for a byte, then execs a shell. */
static pid_t start_child(int *go)
{
	int ends[2];
	char byte;

	ck_assert_int_eq(pipe(ends), 0);

	const pid_t child = fork();

	if (child == 0) {
		close(ends[1]);
		if (read(ends[0], &byte, 1) == 1)
			execl("/bin/sh", "sh", "-c", "", NULL);
		_exit(1);
	}
	close(ends[0]);
	*go = ends[1];
	while (test_shell(NULL, "grep -q '^State:.S' /proc/%d/status", child) != 0)
		continue;
	return child;
}

static void finish_child(pid_t child, int go)
{
	ck_assert_int_eq(write(go, "", 1), 1);
	waitpid(child, NULL, 0);
}

TEST(a_dynamic_string_is_found)
{
	struct perfring_bytes path;
	int go;
	const pid_t child = start_child(&go);

	trace("sched:sched_process_exec", child, -1);
	finish_child(child, go);
	ck_assert(sampler_next(&sampler));
	ck_assert(perfring_field_bytes(field("filename"), sampler.detail.raw, &path));
	ck_assert_uint_eq(path.size, 7);
	ck_assert_str_eq(path.data, "/bin/sh");
}

/* The ids in fields are the root namespace's, so they are compared with each other. */
TEST(a_wake_up_is_about_the_sleeper_and_has_the_wakers_callchain)
{
	bool found = false;
	int64_t woken;
	int go;
	const pid_t child = start_child(&go);

	trace("sched:sched_waking", 0, -1);
	finish_child(child, go);
	while (sampler_next(&sampler)) {
		const struct perfring_hit hit =
			perfring_tracepoint_hit(tracepoint, sampler.detail.raw);

		ck_assert(perfring_field_number(field("pid"), sampler.detail.raw, &woken));
		ck_assert_int_eq(hit.target_tid, woken);
		ck_assert(!test_in_guest() || hit.current_tid == sampler.record.tid);
		found |= hit.context == PERFRING_CONTEXT_TASK &&
			 hit.target_tid != hit.current_tid && sampler.record.tid == getpid() &&
			 sampler.record.sample.callchain.count > 2;
	}
	ck_assert(found);
}

TEST_EACH(interrupts_are_told_from_the_task, 2)
{
	bool found = false;

	trace(_i ? "irq:softirq_entry" : "timer:hrtimer_expire_entry", 0, -1);
	for (int i = 0; i < 500 && !found; i++) {
		spin(10);
		while (sampler_next(&sampler)) {
			const struct perfring_hit hit =
				perfring_tracepoint_hit(tracepoint, sampler.detail.raw);

			ck_assert_int_ne(hit.context, PERFRING_CONTEXT_TASK);
			ck_assert_int_eq(hit.target_tid, hit.current_tid);
			found |= hit.context ==
				 (_i ? PERFRING_CONTEXT_SOFTIRQ : PERFRING_CONTEXT_HARDIRQ);
		}
	}
	ck_assert(found);
}

TEST_EACH(only_linux_5_10_samples_a_sleepers_own_event, 2)
{
	size_t samples = 0;

	test_need_guest();
	test_write_file("/proc/sys/kernel/sched_schedstats", "1", 1);
	trace(_i ? "sched:sched_stat_sleep" : "sched:sched_waking", 0, test_pin(0));
	for (int i = 0; i < 10; i++)
		usleep(10000);
	while (sampler_next(&sampler)) {
		const struct perfring_hit hit =
			perfring_tracepoint_hit(tracepoint, sampler.detail.raw);
		struct perfring_walk walk = perfring_walk_begin(&sampler.record);

		if (hit.target_tid != getpid() || hit.current_tid == getpid())
			continue;
		samples++;
		ck_assert_int_eq(sampler.record.tid, hit.current_tid);
		while (perfring_walk_next(&walk))
			ck_assert_int_eq(walk.mode, PERFRING_MODE_KERNEL);
	}
	ck_assert_uint_ge(value_of(sampler.fd), _i ? 10000000 : 5);
	ck_assert(test_guest_is("5.10") ? samples >= 5 : samples == 0);
}
#endif
