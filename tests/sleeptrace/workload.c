// SPDX-License-Identifier: MIT
/*
 * usage: workload MODE [COUNT]
 * Programs for sleeptrace to trace. Each site is a function that times its own waits, and at the
 * end the program prints "SITE NANOSECONDS" for each: the independent answer.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(99)))

static long count;
static int there[2], back[2];
static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER,
		       second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t meeting;
static atomic_bool finishing;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * 1000 * MILLISECOND + (uint64_t)time.tv_nsec;
}

static uint64_t now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

/* Stands still while the thread runs: around a short sleep, that is as long as the sleep. */
static uint64_t off_cpu_clock(void)
{
	const uint64_t running = read_clock(CLOCK_THREAD_CPUTIME_ID);

	return now() - running;
}

static struct site {
	const char *name;
	uint64_t total;
} sites[32];

/* Defines a function that waits in `statement`. */
#define SITE(function, statement) SITE_NUMBERED(function, statement, __COUNTER__)
#define SITE_NUMBERED(function, statement, number)                                                 \
	static void function(void)                                                                 \
	{                                                                                          \
		const uint64_t start = off_cpu_clock();                                            \
                                                                                                   \
		statement;                                                                         \
		sites[number] =                                                                    \
			(struct site){ #function, sites[number].total + off_cpu_clock() - start }; \
	}

static void nap(uint64_t time)
{
	nanosleep(&(struct timespec){ (time_t)(time / 1000000000), (long)(time % 1000000000) },
		  NULL);
}

static void spin(uint64_t time)
{
	for (const uint64_t end = now() + time; now() < end;)
		continue;
}

static char take(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		byte = 'q';
	return byte;
}

static void give(int fd, char byte)
{
	MUST(write(fd, &byte, 1) == 1);
}

static void pin(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
}

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, run, NULL) == 0);
	return thread;
}

SITE(wait_for_mutex, pthread_mutex_lock(&first_lock))
SITE(wait_for_pipe, take(there[0]))
SITE(wait_for_timer, nap(200 * MILLISECOND))
SITE(wait_for_child, wait(NULL))

static void release_mutex(void)
{
	pthread_mutex_unlock(&first_lock);
}

static void feed_pipe(void)
{
	give(there[1], 0);
}

static void *help(void *unused)
{
	prctl(PR_SET_NAME, "helper");
	pthread_mutex_lock(&first_lock);
	pthread_barrier_wait(&meeting);
	nap(250 * MILLISECOND);
	release_mutex();
	nap(300 * MILLISECOND);
	feed_pipe();
	return unused;
}

/* One long wait of each kind. */
static void run_sites(void)
{
	const pthread_t helper = start(help);

	pthread_barrier_wait(&meeting);
	wait_for_mutex();
	wait_for_pipe();
	wait_for_timer();
	pthread_join(helper, NULL);
	if (fork() == 0) {
		nap(350 * MILLISECOND);
		_exit(0);
	}
	wait_for_child();
}

/* Answers each byte: at once, after some work for 'w', and after a long sleep for 's'. */
static void *echo(void *unused)
{
	prctl(PR_SET_NAME, "echo");
	for (char byte; (byte = take(there[0])) != 'q'; give(back[1], byte)) {
		if (byte == 'w')
			spin(15 * MICROSECOND);
		if (byte == 's')
			nap(100 * MILLISECOND);
	}
	return unused;
}

static void ask(char byte)
{
	give(there[1], byte);
	take(back[0]);
}

/* Under SCHED_BATCH a waker is not preempted, so that every switch is a sleep. */
static pthread_t start_echo(void)
{
	pin(0);
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	return start(echo);
}

static void stop_echo(pthread_t thread)
{
	give(there[1], 'q');
	pthread_join(thread, NULL);
}

static uint64_t count_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
}

/* Two threads on one CPU pass a byte back and forth. */
static void run_pingpong(void)
{
	const pthread_t thread = start_echo();
	const uint64_t switches = count_switches(), began = now();

	for (long i = 0; i < count; i++)
		ask(0);
	printf("elapsed %" PRIu64 "\nswitches %" PRIu64 "\n", now() - began,
	       count_switches() - switches);
	stop_echo(thread);
}

static void run_unblocked(void)
{
	MUST(fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK) == 0);
	run_pingpong();
}

SITE(ask_quickly, ask(0))
SITE(ask_slowly, ask('w'))
SITE(ask_once, ask('s'))
SITE(beside_briefly, nap(3 * MILLISECOND))
SITE(beside_longer, nap(7 * MILLISECOND))
SITE(after_briefly, nap(400 * MICROSECOND))
SITE(after_longer, nap(1200 * MICROSECOND))

static void *keep_quiet(void *unused)
{
	prctl(PR_SET_NAME, "quiet");
	while (!finishing) {
		beside_briefly();
		beside_longer();
	}
	return unused;
}

/* A busy loop over two sites with one long sleep in it, a quiet thread, and then a quiet phase. */
static void run_mixed(void)
{
	const pthread_t quiet = start(keep_quiet), thread = start_echo();

	for (long i = 0; i < count; i++) {
		ask_quickly();
		ask_slowly();
		if (i == count / 2)
			ask_once();
	}
	finishing = true;
	for (int i = 0; i < 200; i++) {
		after_briefly();
		after_longer();
	}
	stop_echo(thread);
	pthread_join(quiet, NULL);
}

static void lock_second(void)
{
	pthread_mutex_lock(&second_lock);
}

static void lock_first(void)
{
	pthread_mutex_lock(&first_lock);
}

static void *lock_backwards(void *unused)
{
	prctl(PR_SET_NAME, "backwards");
	lock_second();
	pthread_barrier_wait(&meeting);
	lock_first();
	return unused;
}

static void run_deadlock(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	lock_first();
	start(lock_backwards);
	pthread_barrier_wait(&meeting);
	lock_second();
}

/* The process exits while its other thread waits for a lock. */
static void run_desert(void)
{
	lock_first();
	start(lock_backwards);
	pthread_barrier_wait(&meeting);
	nap(300 * MILLISECOND);
}

/* A child and a grandchild wait until their parent dies, beside a deadlock. */
static void run_family(void)
{
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (fork() == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			prctl(PR_SET_NAME, "grandchild");
			give(back[1], 0);
		}
		take(there[0]);
		_exit(0);
	}
	take(back[0]);
	run_deadlock();
}

static void run_crowd(void)
{
	pthread_t threads[100];

	for (size_t i = 0; i < sizeof(threads) / sizeof(*threads); i++)
		threads[i] = start(echo);
	pthread_join(threads[0], NULL);
}

/* Prints a line for each SIGINT, and ends a while after the first. */
static void run_interrupts(void)
{
	const struct timespec for_ever = { 60 }, a_while = { 0, 500 * MILLISECOND };
	sigset_t interrupt;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	sigprocmask(SIG_BLOCK, &interrupt, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	for (const struct timespec *limit = &for_ever; sigtimedwait(&interrupt, NULL, limit) > 0;
	     limit = &a_while)
		puts("interrupted");
}

static void *keep_spinning(void *unused)
{
	spin((uint64_t)count * MILLISECOND);
	return unused;
}

static void run_spinners(void)
{
	pin(0);

	const pthread_t other = start(keep_spinning);

	keep_spinning(NULL);
	pthread_join(other, NULL);
}

/* A timer wakes this thread on the CPU where another is running. */
static void run_timer(void)
{
	pin(0);

	const pthread_t other = start(keep_spinning);

	wait_for_timer();
	pthread_join(other, NULL);
}

/* The kernel's copy of the stack ends at the first page of the buffer. */
static void read_into_fresh_buffer(void)
{
	char buffer[256 << 10];

	MUST(read(there[0], buffer, sizeof(buffer)) == 1);
}

static void run_buffer(void)
{
	const pthread_t helper = start(help);

	pthread_barrier_wait(&meeting);
	read_into_fresh_buffer();
	pthread_join(helper, NULL);
}

static _Alignas(4096) char block[4096];
static int disk;

SITE(wait_for_disk, MUST(pread(disk, block, sizeof(block), 0) > 0))

static void run_disk(void)
{
	MUST((disk = open("/dev/nvme0n1", O_RDONLY | O_DIRECT | O_CLOEXEC)) >= 0);
	for (long i = 0; i < count; i++)
		wait_for_disk();
	wait_for_timer();
}

static void run_storm(void)
{
	for (long i = 0; i < count; i++) {
		if (fork() == 0)
			_exit(0);
		wait_for_child();
	}
}

static void run_names(void)
{
	prctl(PR_SET_NAME, "a;<b>\"\n\033[2J&\xff");
	wait_for_timer();
}

static void run_limits(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	printf("descriptors %ju\nniceness %d\n", (uintmax_t)limit.rlim_cur,
	       getpriority(PRIO_PROCESS, 0));
}

static void *replace_process(void *unused)
{
	execl("/proc/self/exe", "workload", "names", (char *)NULL);
	return unused;
}

static void run_exec(void)
{
	pthread_join(start(replace_process), NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "sites", run_sites },		  { "pingpong", run_pingpong },
		{ "mixed", run_mixed },		  { "deadlock", run_deadlock },
		{ "spinners", run_spinners },	  { "timer", run_timer },
		{ "buffer", run_buffer },	  { "disk", run_disk },
		{ "storm", run_storm },		  { "names", run_names },
		{ "limits", run_limits },	  { "exec", run_exec },
		{ "unblocked", run_unblocked },	  { "desert", run_desert },
		{ "family", run_family },	  { "crowd", run_crowd },
		{ "interrupts", run_interrupts },
	};

	MUST(argc > 1 && pipe(there) == 0 && pipe(back) == 0);
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	pthread_barrier_init(&meeting, NULL, 2);
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
		if (strcmp(argv[1], modes[i].name) == 0)
			modes[i].run();
	for (size_t i = 0; i < sizeof(sites) / sizeof(*sites); i++)
		if (sites[i].name)
			printf("%s %" PRIu64 "\n", sites[i].name, sites[i].total);
	return 0;
}
