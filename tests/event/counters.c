// SPDX-License-Identifier: MIT
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <perfring/capture.h>

#include "intercept.h"
#include "machines.h"
#include "sampler.h"

static struct perfring_counters *counters;
static struct perfring_count counts[4];

static int make(const char *events, struct perfring_counters_options options)
{
	struct perfring_attr *attrs;
	const int count = ASSERT_OK(perfring_attr_parse_list(&attrs, events, &test_error));

	test_need_perf_events();
	options.size = sizeof(options);

	const int ret =
		perfring_counters_new(&counters, attrs, (size_t)count, &options, &test_error);

	free(attrs);
	return ret;
}

#define MAKE(events, ...) make(events, (struct perfring_counters_options){ __VA_ARGS__ })
#define READ() ASSERT_OK(perfring_counters_read(counters, counts, &test_error))

TEST(singles_and_groups_count_only_while_enabled)
{
	ASSERT_OK(MAKE("faults:u,{task-clock,minor-faults,major-faults}:u", 0));
	fault(300);
	READ();
	for (size_t i = 0; i < 4; i++)
		ck_assert(!counts[i].counted && counts[i].value == 0);

	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault(500);
	spin(20);
	ASSERT_OK(perfring_counters_disable(counters, &test_error));
	fault(300);
	READ();
	ck_assert_uint_le(counts[0].value - 500, 60);
	ck_assert_uint_le(counts[2].value - 500, 60);
	ck_assert_uint_ge(counts[1].value, 19000000);
	ck_assert(counts[3].counted && counts[3].value < 60);
	ck_assert(counts[0].scaled == (double)counts[0].value);
	ck_assert_uint_eq(counts[1].time_running, counts[3].time_enabled);
	ck_assert(counts[0].id != 0 && counts[1].id != counts[2].id);
	perfring_counters_free(counters);
}

static void fault_in_a_child(size_t count)
{
	if (fork() == 0) {
		fault(count);
		_exit(0);
	}
	wait(NULL);
}

TEST_EACH(children_count_with_inherit_and_reset_forgets_them, 2)
{
	ASSERT_OK(MAKE("{faults,task-clock}:u", .inherit = _i));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault_in_a_child(2000);
	spin(50);
	READ();
	ck_assert_int_eq(counts[0].value >= 2000, _i);

	const uint64_t time = counts[0].time_enabled;

	ASSERT_OK(perfring_counters_reset(counters, &test_error));
	READ();
	ck_assert_uint_lt(counts[0].value, 60);
	ck_assert_uint_lt(counts[0].time_enabled, time);
	perfring_counters_free(counters);
}

/* An event that is tied to a CPU stops running when its task leaves, as a multiplexed one does. */
static int tied_cpu;

static int tie_to_one_cpu(struct perfring_attr *attr __attribute__((unused)), int *cpu)
{
	*cpu = tied_cpu;
	return 0;
}

TEST(a_count_that_ran_part_of_the_time_is_scaled)
{
	test_need_two_cpus();
	tied_cpu = test_pin(0);
	intercept_open = tie_to_one_cpu;
	test_pin(1);
	ASSERT_OK(MAKE("task-clock:u", 0));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	spin(30);
	READ();
	ck_assert(!counts[0].counted && counts[0].time_enabled > 0 && counts[0].scaled == 0);

	test_pin(0);
	spin(30);
	READ();
	ck_assert(counts[0].counted);
	ck_assert_uint_ge(counts[0].time_enabled - counts[0].time_running, 25000000);
	ck_assert_double_eq_tol(counts[0].scaled / (double)counts[0].time_enabled, 1, 0.1);
	perfring_counters_free(counters);
}

TEST(user_read_falls_back_for_software_events)
{
	ASSERT_OK(MAKE("faults:u", .user_read = true));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault(100);
	READ();
	ck_assert(counts[0].value >= 100 && !counts[0].user_read);
	perfring_counters_free(counters);
}

TEST(a_failure_leaves_nothing_open)
{
	const size_t descriptors = test_count_descriptors();

	ASSERT_FAILS(MAKE("faults:u,{task-clock,cs}:u", 0), EINVAL, "cs:u");
	ck_assert_ptr_null(counters);
	ASSERT_FAILS(MAKE("faults:u", .pid = 1, .user_read = true), EINVAL, "calling thread");
	ASSERT_FAILS(MAKE("faults:u", .pid = 1, .cpus = "0"), EINVAL, "whole CPUs");
	ASSERT_FAILS(MAKE("faults:u", .cpus = "8000"), ENODEV, "CPU 8000");
	ck_assert_uint_eq(test_count_descriptors(), descriptors);
}

TEST_EACH(whole_cpus_are_summed, 2)
{
	test_need_guest();
	test_pin(0);
	ASSERT_OK(MAKE("cpu-clock,faults", .cpus = _i ? "1" : NULL, .system_wide = true));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault_in_a_child(2000);
	usleep(100000);
	READ();
	ck_assert_int_eq(counts[1].value >= 2000, !_i);
	ck_assert_uint_ge(counts[0].value, _i ? 100000000 : 200000000);
	ck_assert_uint_eq(counts[0].time_enabled, counts[0].time_running);
	perfring_counters_free(counters);
}

TEST(a_package_event_counts_on_its_cpus_in_its_unit)
{
	struct perfring_attr attr = parsed("cpu-clock");

	test_need_guest();
	strcpy(attr.cpus, "1");
	attr.scale = 1e-9;
	ASSERT_OK(perfring_counters_new(&counters, &attr, 1, NULL, &test_error));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	usleep(100000);
	READ();
	ck_assert(counts[0].scaled >= 0.1 && counts[0].scaled < 60);
	perfring_counters_free(counters);
}

static atomic_bool stops;

static void *do_nothing(void *unused)
{
	return unused;
}

static void *start_threads(void *unused)
{
	pthread_t thread;

	while (!stops)
		if (pthread_create(&thread, NULL, do_nothing, NULL) == 0)
			pthread_join(thread, NULL);
	return unused;
}

TEST(an_inherited_group_is_read_while_threads_come_and_go)
{
	const int rounds = getenv("PERFRING_TEST_QUICK") ? 300 : 3000;
	struct perfring_attr attr = parsed("faults:u");
	struct perfring_value values[2];
	pthread_t starter;

	ASSERT_OK(MAKE("{task-clock,faults}:u", .inherit = true));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	attr.inherit = 1;
	attr.read_format |= PERF_FORMAT_GROUP;

	const int fd = ASSERT_OK(open_self(&attr));

	ASSERT_OK(perfring_event_open(&attr, 0, -1, fd, 0, &test_error));
	ck_assert_int_eq(pthread_create(&starter, NULL, start_threads, NULL), 0);
	for (int i = 0; i < rounds; i++) {
		usleep(20);
		ASSERT_QUIETLY(perfring_counters_read(counters, counts, NULL) == 0);
		ASSERT_QUIETLY(perfring_counters_reset(counters, NULL) == 0);
		ASSERT_QUIETLY(perfring_event_read(fd, attr.read_format, values, 2, NULL) == 2);
	}
	stops = true;
	pthread_join(starter, NULL);
	perfring_counters_free(counters);
}

static int gate[2];
static pid_t early_child;

/* Forks once, between the opens of a leader and its member. */
static int fork_before_a_member(struct perfring_attr *attr, int *cpu __attribute__((unused)))
{
	char go;

	(void)attr;
	if (!intercept_leader || early_child)
		return 0;
	early_child = fork();
	if (early_child == 0) {
		close(gate[1]);
		_exit((int)read(gate[0], &go, 1));
	}
	return 0;
}

TEST(a_fork_amid_the_opens_of_a_group_leaves_it_readable)
{
	test_need_perf_events();
	ck_assert_int_eq(pipe(gate), 0);
	intercept_open = fork_before_a_member;
	ASSERT_OK(MAKE("{task-clock,faults}:u", .inherit = true));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));
	fault(100);
	READ();
	ck_assert_uint_ge(counts[1].value, 100);
	close(gate[1]);
	ck_assert_int_eq(wait(NULL), early_child);
	perfring_counters_free(counters);
}

static int count_faults_in_hardware(struct perfring_attr *attr, int *cpu __attribute__((unused)))
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_PAGE_FAULTS;
	attr->config1 = 0;
	return 0;
}

static char *find_event_page(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512], *page = NULL;

	ck_assert_ptr_nonnull(maps);
	while (!page && fgets(line, sizeof(line), maps))
		if (strstr(line, "[perf_event]"))
			page = (char *)(uintptr_t)strtoull(line, NULL, 16);
	fclose(maps);
	return page;
}

/* Returns an exit status. */
static int use_counters_as_a_child(char *page)
{
	volatile char *own = mmap(page, 1, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (own != page)
		return 1;
	if (perfring_counters_read(counters, counts, NULL) != -EPERM ||
	    perfring_counters_reset(counters, NULL) != -EPERM ||
	    perfring_counters_enable(counters, NULL) != -EPERM ||
	    perfring_counters_disable(counters, NULL) != -EPERM)
		return 2;
	perfring_counters_free(counters);
	return *own;
}

TEST(a_forked_child_can_only_free_counters)
{
	int status;

	test_need_perf_events();
	use_machine(INTEL_MACHINE);
	intercept_open = count_faults_in_hardware;
	ASSERT_OK(MAKE("cycles:u", .user_read = true));
	ASSERT_OK(perfring_counters_enable(counters, &test_error));

	char *page = find_event_page();

	ck_assert_ptr_nonnull(page);
	if (fork() == 0)
		_exit(use_counters_as_a_child(page));
	wait(&status);
	ck_assert_int_eq(status, 0);
	ASSERT_OK(perfring_counters_reset(counters, &test_error));
	fault(100);
	READ();
	ck_assert_uint_ge(counts[0].value, 100);
	perfring_counters_free(counters);
}

static pthread_barrier_t attached;

static void *fault_once_attached(void *unused)
{
	pthread_barrier_wait(&attached);
	fault(1000);
	return unused;
}

/* As docs/counting.md has it. */
TEST(a_capture_counts_all_the_threads_of_a_running_process)
{
	const struct perfring_attr faults = parsed("page-faults:u"), dummy = parsed("dummy:u");
	struct perfring_capture *capture;
	struct perfring_value total;
	pthread_t thread;

	test_need_perf_events();
	pthread_barrier_init(&attached, NULL, 2);
	ck_assert_int_eq(pthread_create(&thread, NULL, fault_once_attached, NULL), 0);
	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &faults, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &dummy, NULL, &test_error));
	ASSERT_OK(perfring_capture_attach_process(capture, 0, &test_error));
	fault_once_attached(NULL);
	pthread_join(thread, NULL);
	ASSERT_OK(perfring_capture_read(capture, 0, &total, &test_error));
	ck_assert(total.value >= 2000 && total.value < 3000);
	perfring_capture_free(capture);
}
