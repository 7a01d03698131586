// SPDX-License-Identifier: MIT
/* The source for perf events, on the real kernel. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <perfring/event.h>

#include "base/table.h"
#include "tracer/subject.h"

#define DEFAULTS ((struct perfring_tracer_options){ .source = PERFRING_SOURCE_PERF })
#define US PFR_MICROSECOND

/* Reading /dev/zero offers the CPU to others after each page, whatever the kernel's preemption. */
static void *spin_in_kernel(void *unused)
{
	static char zeros[2][1 << 20];
	const int fd = open("/dev/zero", O_RDONLY);

	for (const uint64_t end = pfr_now() + 200 * MS; pfr_now() < end;)
		if (read(fd, zeros[gettid() == getpid()], sizeof(zeros[0])) < 0)
			_exit(1);
	return unused;
}

static void contend_in_kernel(void)
{
	pthread_t thread;

	await_tracer();
	pthread_create(&thread, NULL, spin_in_kernel, NULL);
	spin_in_kernel(NULL);
	pthread_join(thread, NULL);
}

static bool is_sample_of_preemption(const struct perfring_stream *stream,
				    const struct perfring_record *record)
{
	const struct perfring_tracepoint *tracepoint =
		perfring_stream_event_at(stream, record->event)->tracepoint;
	const struct perfring_field *field;
	struct perfring_detail detail;
	int64_t state;

	if (record->type != PERF_RECORD_SAMPLE || !tracepoint ||
	    perfring_tracepoint_field(tracepoint, "prev_state", &field, NULL) < 0)
		return false;
	perfring_record_detail(record, &detail);
	return perfring_field_number(field, detail.raw, &state) &&
	       perfring_tracepoint_state(tracepoint, state, NULL) == PERFRING_STATE_RUNNABLE;
}

TEST(a_preemption_inside_the_kernel_takes_no_stack)
{
	struct perfring_record record;

	need_tracepoints();
	test_pin(0);

	const pid_t pid = start_subject(contend_in_kernel);
	struct perfring_tracer *tracer = begin_trace(pid, DEFAULTS, 0);

	while (perfring_tracer_next(tracer, &record, -1, NULL) > 0)
		ASSERT_QUIETLY(!is_sample_of_preemption(perfring_tracer_stream(tracer), &record));
	finish_trace(tracer);
	ck_assert_uint_gt(totals_of(pid).preemptions, 0);
}

static size_t largest_ring(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t largest = 0, start, end;
	char line[512];

	ck_assert_ptr_nonnull(maps);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "[perf_event]") && sscanf(line, "%zx-%zx", &start, &end) == 2)
			largest = PFR_MAX(largest, end - start);
	fclose(maps);
	return largest;
}

TEST_EACH(rings_have_the_sizes_that_the_manual_gives, 2)
{
	const struct perfring_tracer_options options = { .source = PERFRING_SOURCE_PERF,
							 .budget = _i ? PERFRING_TRACER_EXACT : 0 };
	const size_t most = (size_t)(_i ? 128 : 16) << 20;

	need_tracepoints();

	struct perfring_tracer *tracer = begin_trace(start_subject(await_tracer), options, 0);
	const size_t size = largest_ring() - (size_t)sysconf(_SC_PAGESIZE);
	const char *notice = perfring_tracer_notice(tracer, 0);

	/* They are smaller only with many CPUs, or with a word about the reason. */
	if (notice || sysconf(_SC_NPROCESSORS_CONF) > 4)
		ck_assert_uint_le(size, most);
	else
		ck_assert_uint_eq(size, most);
	finish_trace(tracer);
}

static uint64_t *calm_since;

/* It writes several times what a ring of switches holds. */
static void rush_then_rest(void)
{
	start_echo();
	await_tracer();
	for (int i = 0; i < 60000; i++)
		ping();
	__atomic_store_n(calm_since, pfr_now(), __ATOMIC_RELAXED);
	nap(800 * MS);
	ping();
}

TEST(a_loss_is_told_in_its_own_window_and_its_time_is_unknown)
{
	uint64_t lost = 0;

	test_need_host();
	need_tracepoints();
	test_pin(0);
	calm_since = share(sizeof(*calm_since));

	const pid_t pid = start_subject(rush_then_rest);
	struct perfring_tracer *tracer = begin_trace(pid, DEFAULTS, 100 * MS);

	while (!__atomic_load_n(calm_since, __ATOMIC_RELAXED))
		nap(MS);
	finish_trace(tracer);
	PFR_FOR_EACH(window, &found.windows) {
		if (window->start <= *calm_since)
			lost += window->lost;
		else
			ck_assert_uint_eq(window->lost, 0);
	}
	ck_assert_uint_gt(lost, 0);
	ck_assert_uint_gt(totals_of(pid).unknown, 0);
}

/* Nanoseconds at each site, by the subject's own clock. */
static uint64_t *site_times;

static PFR_NOINLINE void short_site(void)
{
	nap(300 * US);
}

static PFR_NOINLINE void long_site(void)
{
	nap(900 * US);
}

static void *sleep_twenty_times(void *seed)
{
	prctl(PR_SET_NAME, "brief");
	prctl(PR_SET_TIMERSLACK, 1);
	for (int i = 0; i < 20; i++) {
		const bool is_long = test_random(seed) % 5 == 0;
		const uint64_t began = pfr_now();

		if (is_long)
			long_site();
		else
			short_site();
		site_times[is_long] += pfr_now() - began;
	}
	return NULL;
}

static void *ping_for_ever(void *unused)
{
	for (;;)
		ping();
	return unused;
}

static void start_brief_threads_beside_busy_ones(void)
{
	uint64_t seed = 1;
	pthread_t thread;

	await_tracer();
	start_echo();
	pthread_create(&thread, NULL, ping_for_ever, NULL);
	nap(100 * MS);
	for (const uint64_t end = pfr_now() + 2000 * MS; pfr_now() < end;) {
		pthread_create(&thread, NULL, sleep_twenty_times, &seed);
		pthread_join(thread, NULL);
	}
}

/* Returns whether the estimates were good, and says in `text` what they were. */
static bool estimate_two_sites(char *text, size_t size)
{
	static const char *const names[] = { "short_site", "long_site" };
	struct pfr_table brief = { 0 };
	double given[2] = { 0 }, total = 0;

	site_times[0] = site_times[1] = 0;

	const pid_t pid = trace(start_brief_threads_beside_busy_ones, DEFAULTS);

	PFR_FOR_EACH(thread, &found.threads) {
		if (thread->tid != pid && thread->sleeps <= 25) {
			ASSERT_QUIETLY(pfr_table_insert(&brief, (uint32_t)thread->tid, 1));
			total += (double)thread->asleep;
		}
	}
	PFR_FOR_EACH(sleep, &found.sleeps)
		for (size_t site = 0; site < 2; site++)
			if (pfr_table_find(&brief, (uint32_t)sleep->tid) &&
			    has_function(sleep->stack, names[site]))
				given[site] += 100 * (double)sleep->duration / total;
	pfr_table_free(&brief);

	const double truth = 100 * (double)site_times[0] / (double)(site_times[0] + site_times[1]);

	snprintf(text, size, "the sites have %.1f and %.1f%%, and were given %.1f and %.1f%%",
		 truth, 100 - truth, given[0], given[1]);

	/* A sanitizer slows the tracer, which then gets fewer stacks. */
	const double least_placed = getenv("PERFRING_TEST_QUICK") ? 25 : 75;

	return found.windows.items[0].skipped > 0 && given[0] <= truth + 5 &&
	       given[1] <= 100 - truth + 5 && given[0] + given[1] >= least_placed;
}

/* The result is a random variable, and the subject's clock also counts its preemptions. */
TEST(estimates_for_brief_threads_match_their_own_clock)
{
	char text[128];

	test_need_host();
	need_tracepoints();
	site_times = share(2 * sizeof(*site_times));
	for (int attempt = 0; attempt < 5; attempt++)
		if (estimate_two_sites(text, sizeof(text)))
			return;
	ck_abort_msg("%s", text);
}

#define BRIEF_PROGRAMS 20

static void run_and_delete_programs(void)
{
	char script[512];

	snprintf(script, sizeof(script),
		 "cd %s && for i in $(seq %d); do cp /bin/sleep p$i; ./p$i 0.005; rm p$i; done",
		 test_scratch("."), BRIEF_PROGRAMS);
	await_tracer();
	execl("/bin/sh", "sh", "-c", script, (char *)NULL);
}

/* A stack that leads through a program's code to its root shows that its file was opened. */
static int count_whole_stacks_of_brief_programs(void)
{
	int count = 0;

	trace(run_and_delete_programs, DEFAULTS);
	PFR_FOR_EACH(sleep, &found.sleeps)
		if (has_function(sleep->stack, "do_nanosleep") && !sleep->stack->cut)
			count++;
	return count;
}

/* On a busy machine the tracer itself can be kept waiting for longer than they live. */
TEST(a_brief_program_is_opened_before_it_is_deleted)
{
	int best = 0;

	test_need_host();
	need_tracepoints();
	for (int attempt = 0; attempt < 5 && best < BRIEF_PROGRAMS - 1; attempt++) {
		const int count = count_whole_stacks_of_brief_programs();

		best = PFR_MAX(best, count);
	}
	ck_assert_int_ge(best, BRIEF_PROGRAMS - 1);
}

/* These are the records of `perf record -a -e sched:sched_switch`. */
TEST(sched_switch_alone_measures_a_sleep)
{
	struct perfring_capture *capture;
	struct perfring_record record;
	struct perfring_attr attr;

	test_need_guest();
	need_tracepoints();
	open_join(0);
	ASSERT_OK(perfring_attr_init_tracepoint(&attr, "sched:sched_switch", &test_error));
	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_OK(perfring_capture_attach_system(capture, &test_error));

	struct perfring_stream *stream = perfring_capture_stream(capture);
	const uint64_t began = pfr_now();

	nap(300 * MS);

	const uint64_t length = pfr_now() - began;

	perfring_stream_stop(stream);
	while (ASSERT_OK(perfring_stream_next(stream, &record, -1, &test_error)) > 0)
		ASSERT_OK(perfring_sleeps_update(found.join, stream, &record, &test_error));
	ASSERT_OK(perfring_sleeps_finish(found.join, &test_error));
	perfring_capture_free(capture);
	ck_assert_int_eq(found.windows.items[0].evidence, PERFRING_EVIDENCE_SWITCHES);

	bool is_found = false;

	PFR_FOR_EACH(sleep, &found.sleeps)
		if (sleep->tid == getpid() && sleep->start >= began && sleep->duration > 280 * MS)
			is_found = sleep->duration <= length && !sleep->stack;
	ck_assert(is_found);
}

static void spin_on_cpu_1(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(1, &cpus);
	await_tracer();
	while (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		continue;
	for (const uint64_t end = pfr_now() + 1000 * MS; pfr_now() < end;)
		continue;
}

/* The second case has CPU-wide events, which cannot be opened on a CPU that is offline. */
TEST_EACH(a_spinner_on_a_cpu_that_comes_online_is_never_said_to_be_off_it, 2)
{
	test_need_guest();
	need_tracepoints();
	set_online(1, false);

	const pid_t pid = start_subject(spin_on_cpu_1);
	struct perfring_tracer *tracer = begin_trace(
		pid,
		(struct perfring_tracer_options){ .source = PERFRING_SOURCE_PERF, .cpu_wide = _i },
		0);

	set_online(1, true);
	finish_trace(tracer);

	const struct perfring_thread totals = totals_of(pid);

	ck_assert_uint_gt(totals.running + totals.unknown, 800 * MS);
	ck_assert_uint_gt(totals.running, _i ? 0 : 800 * MS);
}
