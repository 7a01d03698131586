// SPDX-License-Identifier: MIT
/* Targets that already run. */
#include <sched.h>
#include <sys/stat.h>

#include "rig.h"

static size_t count_rings(void)
{
	char *output;

	test_shell(&output, "grep -c perf_event /proc/%d/maps", getpid());

	const size_t count = strtoul(output, NULL, 10);

	free(output);
	return count;
}

/* Both ways of attaching see the same, and CPU-wide events see nothing of the bystander. */
TEST_EACH(a_process_is_described_and_then_followed, 2)
{
	int go, bystander;
	size_t described = 0;
	bool saw_program = false;

	if (_i)
		test_need_guest();
	rig_new((struct perfring_capture_options){ .cpu_wide = _i });
	rig_start("idle", 7, &bystander);

	const pid_t pid = rig_start("idle", 100, &go);

	ASSERT_OK(perfring_capture_attach_process(capture, pid, &test_error));
	close(bystander);
	close(go);
	while (ASSERT_OK(rig_next(-1)) > 0) {
		if (record.cpu >= 0)
			continue;
		ck_assert(tally.samples == 0 && record.pid == pid);
		described +=
			record.type == PERF_RECORD_FORK && record.misc & PERF_RECORD_MISC_FORK_EXEC;
		if (record.type == PERF_RECORD_COMM)
			ck_assert_str_eq(record.comm.comm, "subject");
		if (record.type == PERF_RECORD_MMAP2 && strstr(record.mmap.filename, "/subject")) {
			struct stat status;

			ck_assert_int_eq(stat(record.mmap.filename, &status), 0);
			saw_program = record.mmap.ino == status.st_ino;
		}
	}
	ck_assert(described == 3 && saw_program);
	rig_assert_faults(5, 100);
}

TEST_EACH(each_thread_of_a_churning_process_is_covered_once, 5)
{
	int go;

	if (_i > 0)
		test_need_host();
	rig_new((struct perfring_capture_options){ .ring_size = 2 << 20 });
	ASSERT_OK(
		perfring_capture_attach_process(capture, rig_start("churn", 5, &go), &test_error));
	close(go);
	ck_assert_uint_eq(count_rings(), (size_t)sysconf(_SC_NPROCESSORS_ONLN));
	rig_drain();
	rig_assert_faults(300, 5);
}

TEST(an_attach_to_many_threads_leaves_our_affinity_alone)
{
	cpu_set_t before, after;
	int go;

	test_need_host();
	rig_new(DEFAULTS);

	const pid_t pid = rig_start("churn", 1, &go);

	while (test_shell(NULL, "[ $(ls /proc/%d/task | wc -l) -gt 300 ]", pid) != 0)
		usleep(10000);
	sched_getaffinity(0, sizeof(before), &before);
	ASSERT_OK(perfring_capture_attach_process(capture, pid, &test_error));
	sched_getaffinity(0, sizeof(after), &after);
	ck_assert(CPU_EQUAL(&before, &after));
	close(go);
	rig_drain();
	rig_assert_faults(300, 1);
}

TEST(a_target_that_is_named_twice_is_heard_once)
{
	rig_new(DEFAULTS);
	ASSERT_OK(perfring_capture_attach_process(capture, 0, &test_error));
	rig_spawn("family", 100);
	rig_drain();
	rig_assert_faults(3, 100);
}

TEST(another_tool_on_the_same_event_does_no_harm)
{
	static struct perfring_capture *all[3];
	int go;

	test_need_perf_events();

	const pid_t pid = rig_start("idle", 20, &go);

	/* Whichever the kernel serves first, it is not the one that is read. */
	for (size_t i = 0; i < 3; i++) {
		rig_new(DEFAULTS);
		ASSERT_OK(perfring_capture_attach_process(capture, pid, &test_error));
		all[i] = capture;
	}
	capture = all[1];
	stream = perfring_capture_stream(capture);
	close(go);
	rig_drain();
	rig_assert_faults(5, 20);
	perfring_capture_free(all[0]);
	perfring_capture_free(all[2]);
}

TEST(a_thread_is_followed_alone_until_it_ends)
{
	int go;

	rig_new(DEFAULTS);
	ASSERT_OK(perfring_capture_attach_thread(capture, rig_start("idle", 20, &go), &test_error));
	close(go);
	rig_drain();
	rig_assert_faults(1, 20);
}

TEST(a_shortage_of_descriptors_says_how_many_are_needed)
{
	const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	struct rlimit limit;
	char words[100];
	int go;

	rig_new(DEFAULTS);

	const pid_t pid = rig_start("idle", 1, &go);

	/* Enough for the rings and one thread. */
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ test_count_descriptors() + 3 * (size_t)cpus, limit.rlim_max });
	snprintf(words, sizeof(words), "needs %ld descriptors (3 threads x %ld CPUs x 2 events)",
		 6 * cpus, cpus);
	ASSERT_FAILS(perfring_capture_attach_process(capture, pid, &test_error), EMFILE, words);
	setrlimit(RLIMIT_NOFILE, &limit);
	ASSERT_OK(perfring_capture_attach_process(capture, pid, &test_error));
	close(go);
	rig_drain();
	rig_assert_faults(5, 1);
}

TEST_EACH(descendants_are_taken_on_request, 3)
{
	const bool descendants = _i > 0;
	size_t described = 0;
	int go;

	if (_i == 2)
		test_need_root();
	rig_new((struct perfring_capture_options){ .descendants = descendants,
						   .cpu_wide = _i == 2 });
	ASSERT_OK(perfring_capture_attach_process(capture, rig_start("tree", 6, &go), &test_error));
	close(go);
	while (ASSERT_OK(rig_next(-1)) > 0)
		described += record.type == PERF_RECORD_FORK;
	ck_assert_uint_eq(described, descendants ? 4 : 1);
	rig_assert_faults(descendants ? 3 : 0, 6);
}

TEST_EACH(a_first_thread_that_has_exited_is_not_described, 2)
{
	size_t described = 0;
	bool saw_program = false;
	int go;

	if (_i)
		test_need_root();
	rig_new((struct perfring_capture_options){ .cpu_wide = _i });

	const pid_t pid = rig_start("headless", 4, &go);

	ASSERT_OK(perfring_capture_attach_process(capture, pid, &test_error));
	close(go);
	while (ASSERT_OK(rig_next(-1)) > 0) {
		if (record.type == PERF_RECORD_FORK) {
			ck_assert_int_ne(record.task.tid, pid);
			described++;
		}
		if (record.type == PERF_RECORD_MMAP2 && strstr(record.mmap.filename, "/subject"))
			saw_program = true;
	}
	ck_assert(described == 1 && saw_program);
	rig_assert_faults(1, 4);
}

TEST(a_folder_that_is_no_cgroup_is_not_taken_for_the_root)
{
	rig_new(DEFAULTS);
	ck_assert_int_eq(chdir(test_scratch(".")), 0);
	ASSERT_FAILS(perfring_capture_attach_cgroup(capture, ".", &test_error), ENOTDIR,
		     ". is not a cgroup");
	ASSERT_FAILS(perfring_capture_attach_cgroup(capture, "", &test_error), EINVAL, "empty");
}

TEST(a_missing_target_is_named)
{
	rig_new(DEFAULTS);
	ASSERT_FAILS(perfring_capture_attach_process(capture, 0x7ffffff0, &test_error), ESRCH,
		     "no process or thread 2147483632");
	ASSERT_FAILS(perfring_capture_attach_cgroup(capture, "no/such", &test_error), ENOENT,
		     "cgroup no/such");
}

/* Runs two subjects to their end, one of them in `cgroup` unless that is NULL. */
static void follow_beside_a_bystander(const char *cgroup, const char *named)
{
	int go, bystander;
	bool described = false;

	test_need_guest();
	rig_new(DEFAULTS);

	const pid_t other = rig_start("idle", 10, &bystander), pid = rig_start("idle", 30, &go);

	if (cgroup)
		ck_assert_int_eq(
			test_shell(NULL,
				   "cd /sys/fs/cgroup && echo +pids >cgroup.subtree_control && "
				   "mkdir -p %s/inner && echo %d >%s/inner/cgroup.procs",
				   cgroup, pid, cgroup),
			0);
	if (cgroup && strcmp(named, ".") == 0)
		ck_assert(chdir("/sys/fs/cgroup") == 0 && chdir(cgroup) == 0);
	ASSERT_OK(cgroup ? perfring_capture_attach_cgroup(capture, named, &test_error)
			 : perfring_capture_attach_system(capture, &test_error));
	close(go);
	close(bystander);
	ck_assert(waitpid(pid, NULL, 0) == pid && waitpid(other, NULL, 0) == other);
	perfring_stream_stop(stream);
	while (ASSERT_OK(rig_next(-1)) > 0)
		described |= record.type == PERF_RECORD_MMAP2 && record.pid == pid;
	ck_assert(described);
}

TEST_EACH(a_cgroup_is_followed_with_those_below_it, 3)
{
	static const char *const names[] = { "capture-test", "/capture-test", "." };

	follow_beside_a_bystander("capture-test", names[_i]);
	rig_assert_faults(5, 30);
}

TEST(the_whole_system_is_followed)
{
	follow_beside_a_bystander(NULL, NULL);
	for (size_t slot = 0; slot < 5; slot++)
		ck_assert_uint_eq(tally.faults[slot], 30 + 10);
}
