// SPDX-License-Identifier: MIT
#include "program.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static struct work work_relay(const struct program *relay, uint64_t switches)
{
	struct work work;

	dprintf(fileno(relay->channel), "%" PRIu64 "\n", switches);
	if (fscanf(relay->channel, "%" SCNu64 " %" SCNu64, &work.ns, &work.switches) != 2)
		bench_fail("the relay failed");
	return work;
}

struct program program_start_relay(unsigned int threads, unsigned int flags)
{
	const char *name = flags & RELAY_FRAME_POINTERS ? "relay-fp" : "relay";
	const char *command = bench_text("exec %s/%s %u %s", bench_built("bench/sleeptrace"), name,
					 threads, flags & RELAY_DEEP ? "deep" : "shallow");
	int ends[2];

	bench_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));

	const struct program relay = {
		.pid = process_start(PROGRAM_CPU, ends[1], command),
		.thread_name = name,
		.outer_function = flags & RELAY_DEEP ? "run_deep" : "run_shallow",
		.work = work_relay,
		.channel = fdopen(ends[0], "r"),
	};

	close(ends[1]);
	if (!relay.channel)
		bench_fail("out of memory");
	/* The answer shows that all its threads have started. */
	work_relay(&relay, threads);
	return relay;
}

static uint64_t count_switches(pid_t pid)
{
	return (uint64_t)sum_after(read_proc(pid, "status"), "ctxt_switches:");
}

/* One untraced client shares the server's CPU, so that the server switches for every request. */
static struct work work_redis(const struct program *redis, uint64_t switches)
{
	const uint64_t before = count_switches(redis->pid);
	const struct bench_usage usage =
		bench_shell("taskset -c %d redis-benchmark -h 127.0.0.1 -p %d -c 1 -n %" PRIu64
			    " -t set,get -q >/dev/null",
			    PROGRAM_CPU, redis->port, switches / 2);

	return (struct work){ usage.wall_ns, count_switches(redis->pid) - before };
}

static int find_free_port(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	const int fd = bench_ok(socket(AF_INET, SOCK_STREAM, 0));

	bench_ok(bind(fd, (void *)&address, size));
	bench_ok(getsockname(fd, (void *)&address, &size));
	close(fd);
	return ntohs(address.sin_port);
}

struct program program_start_redis(void)
{
	const int port = find_free_port();
	const char *log = bench_scratch("redis.log");
	const char *command =
		bench_text("exec redis-server --bind 127.0.0.1 --port %d --save '' --dir %s >%s",
			   port, bench_scratch(""), log);
	const pid_t pid = process_start(PROGRAM_CPU, -1, command);

	bench_shell("timeout 10 sh -c 'until grep -qs \"Ready to accept\" %s; do sleep 0.05; done'",
		    log);
	return (struct program){ .pid = pid,
				 .thread_name = "redis-server",
				 .outer_function = "aeMain",
				 .work = work_redis,
				 .port = port };
}

void program_stop(const struct program *program)
{
	kill(program->pid, SIGKILL);
	waitpid(program->pid, NULL, 0);
	if (program->channel)
		fclose(program->channel);
}
