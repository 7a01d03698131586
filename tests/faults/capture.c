// SPDX-License-Identifier: MIT
/* Profiling a program, with named stacks, while calls fail. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <perfring/perfring.h>

#include "faults/sweep.h"
#include "faults/target.h"

static char *command[3];
/* The process to attach to, and a socket to its standard streams. 0 to spawn instead. */
static pid_t target;
static int target_socket;

struct profile {
	struct perfring_capture *capture;
	struct perfring_system *system;
	int whole_stacks; /* that run from touch_pages through main to the root */
};

static int name_stack(struct profile *profile, const struct perfring_record *record,
		      struct perfring_error *error)
{
	static const char *const expected[] = { "touch_pages", "main" };
	const struct perfring_stack *stack;
	const struct perfring_symbol *symbol;
	const struct perfring_source *lines;
	size_t matched = 0;
	int ret = perfring_system_stack(profile->system, record, &stack, error);

	for (size_t i = 0; ret >= 0 && i < stack->depth; i++) {
		ret = perfring_system_symbol(profile->system, stack->frames[i], &symbol, error);
		if (ret >= 0 && i < PFR_COUNT(expected) && strcmp(symbol->name, expected[i]) == 0)
			matched++;
	}
	if (ret < 0 || matched < PFR_COUNT(expected) || stack->stop != PERFRING_STOP_ROOT)
		return ret;
	profile->whole_stacks++;
	/* libdw does not check every allocation that it makes for a compilation unit. */
	fault_spare("libdw");
	ret = perfring_system_source(profile->system, stack->frames[0], &lines, error);
	fault_spare(NULL);
	return ret;
}

static int read_stream(struct profile *profile, struct perfring_error *error)
{
	struct perfring_stream *stream = perfring_capture_stream(profile->capture);
	struct perfring_record record;
	int ret;

	while ((ret = perfring_stream_next(stream, &record, -1, error)) != 0) {
		if (ret > 0)
			ret = perfring_system_update(profile->system, &record, error);
		if (ret >= 0 && record.type == PERF_RECORD_SAMPLE)
			ret = name_stack(profile, &record, error);
		if (ret < 0 && ret != -EINTR)
			break;
	}
	return ret;
}

static int spawn(struct profile *profile, struct perfring_error *error)
{
	int ret = perfring_capture_spawn(profile->capture, command, error);

	if (ret < 0)
		return ret;
	ret = read_stream(profile, error);

	const int status = perfring_capture_wait(profile->capture, NULL);

	if (status != 0)
		sweep_fail("waiting for the command gave %d", status);
	return ret;
}

static int attach(struct profile *profile, struct perfring_error *error)
{
	const int ret = perfring_capture_attach_process(profile->capture, target, error);
	char byte = 0;

	if (ret < 0)
		return ret;
	fault_arm(false);
	if (write(target_socket, &byte, 1) != 1 || read(target_socket, &byte, 1) != 1)
		sweep_fail("the target did not carry on");
	fault_arm(true);
	perfring_stream_stop(perfring_capture_stream(profile->capture));
	return read_stream(profile, error);
}

static int profile_page_faults(struct perfring_error *error)
{
	struct profile profile = { 0 };
	struct perfring_attr attr;
	int ret = perfring_attr_parse(&attr, "page-faults:u", error);

	perfring_attr_set_period(&attr, 1);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);
	if (ret >= 0)
		ret = perfring_system_new(&profile.system, NULL, error);
	if (ret >= 0)
		ret = perfring_capture_new(&profile.capture, NULL, error);
	if (ret >= 0)
		ret = perfring_capture_add(profile.capture, &attr, NULL, error);
	if (ret >= 0)
		ret = target ? attach(&profile, error) : spawn(&profile, error);
	perfring_capture_free(profile.capture);
	perfring_system_free(profile.system);

	/* A file that could not be read leaves its frames unnamed. */
	if (ret >= 0 && profile.whole_stacks < TARGET_PAGES && sweep_expects_everything())
		sweep_fail("%d of %d stacks are whole", profile.whole_stacks, TARGET_PAGES);
	return ret;
}

static void prepare(void)
{
	struct perfring_attr attr;

#ifndef PFR_HAVE_ELFUTILS
	test_skip("built without elfutils");
#endif
	test_need_perf_events();
	command[0] = strdup(test_built("tests/faults/faults-target"));
	/* The kernel patches its code for the first event and after the last, which is slow. */
	ASSERT_OK(perfring_attr_parse(&attr, "page-faults:u", &test_error));
	ASSERT_OK(perfring_event_open(&attr, 0, -1, -1, 0, &test_error));
}

TEST_EACH(spawning, FAULT_KINDS)
{
	prepare();
	sweep(profile_page_faults, (enum fault_kind)_i);
}
END_TEST

TEST_EACH(attaching, FAULT_KINDS)
{
	int sockets[2];
	char byte = 0;

	prepare();
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
	target = fork();
	if (target == 0) {
		dup2(sockets[1], STDIN_FILENO);
		dup2(sockets[1], STDOUT_FILENO);
		execl(command[0], command[0], "echo", NULL);
		_exit(127);
	}
	close(sockets[1]);
	target_socket = sockets[0];
	ck_assert(write(target_socket, &byte, 1) == 1 && read(target_socket, &byte, 1) == 1);
	sweep(profile_page_faults, (enum fault_kind)_i);
}
END_TEST
