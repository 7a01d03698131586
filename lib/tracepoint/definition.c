// SPDX-License-Identifier: MIT
#include "tracepoint/definition.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "tracepoint/folder.h"
#include "tracepoint/tracefs.h"

/* A group is named by this and its key, a random number. */
#define GROUP_PREFIX "perfring_"
#define NAME_FORMAT GROUP_PREFIX "%016" PRIx64 "/probe"

#define LAUNCHER_STACK_SIZE ((size_t)256 << 10)

/* Older C libraries lack the number, which is the same on every architecture that is supported. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

/*
 * Its input is the socket, its output is uprobe_events, and $1 is the name. It says that it is
 * ready, and a line in reply dismisses it. A probe stays busy until a dying process's events close.
 */
static char remover_script[] =
	"trap '' HUP INT TERM PIPE; echo >&0; read -r line && exit; tries=0; "
	"until echo \"-:$1\" || [ $((tries += 1)) = 60 ]; do sleep 1; done";

struct launch {
	char *name;
	int socket;
	int uprobe_events;
};

/* Runs in a child that shares the caller's memory. Its exit leaves the remover an orphan. */
static int launch_remover(void *argument)
{
	const struct launch *launch = argument;
	char *const argv[] = { "sh", "-c", remover_script, "perfring-remover", launch->name, NULL };
	char *const environment[] = { "PATH=/usr/bin:/bin", NULL };
	/* Either may have the number that the other is to get. */
	const int input = fcntl(launch->socket, F_DUPFD, STDERR_FILENO);
	const int output = fcntl(launch->uprobe_events, F_DUPFD, STDERR_FILENO);
	posix_spawnattr_t settings;
	sigset_t none;
	pid_t pid;

	if (input < 0 || output < 0 || dup2(input, STDIN_FILENO) < 0 ||
	    dup2(output, STDOUT_FILENO) < 0)
		return 1;
	if (syscall(SYS_close_range, STDERR_FILENO, ~0U, 0) < 0 || chdir("/") < 0 || setsid() < 0)
		return 1;
	sigemptyset(&none);
	posix_spawnattr_init(&settings);
	posix_spawnattr_setsigmask(&settings, &none);
	posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK);
	return posix_spawn(&pid, "/bin/sh", NULL, &settings, argv, environment) != 0;
}

/* The launcher has no exit signal, so the program gets no SIGCHLD and its waits do not see it. */
static int run_launcher(struct launch *launch, struct perfring_error *error)
{
	char *stack = malloc(LAUNCHER_STACK_SIZE);
	sigset_t all, before;
	int ret = 0;

	if (!stack)
		return PFR_NO_MEMORY(error);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const pid_t pid =
		clone(launch_remover, stack + LAUNCHER_STACK_SIZE, CLONE_VM | CLONE_VFORK, launch);

	if (pid < 0)
		ret = PFR_FAIL_ERRNO(error, "cannot start a process");
	else
		waitpid(pid, NULL, __WALL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	free(stack);
	return ret;
}

static int start_remover(struct pfr_definition *definition, struct perfring_error *error)
{
	int ends[2];
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return PFR_FAIL_ERRNO(error, "cannot make a socket");
	definition->remover = ends[0];

	const int ret = run_launcher(
		&(struct launch){ definition->name, ends[1], definition->uprobe_events }, error);

	close(ends[1]);
	if (ret < 0)
		return ret;
	if (PFR_RETRY(read(definition->remover, &ready, 1)) != 1)
		return PFR_FAIL(error, ENOEXEC, "cannot run /bin/sh to remove it after a crash");
	return 0;
}

static int write_command(const struct pfr_definition *definition, const char *command)
{
	return PFR_RETRY(write(definition->uprobe_events, command, strlen(command))) < 0
		       ? pfr_negative_errno()
		       : 0;
}

/* tracefs splits a command at spaces, so the file is named by a descriptor. */
static int define(const struct pfr_definition *definition, const struct pfr_uprobe *uprobe,
		  struct perfring_error *error)
{
	char command[PATH_MAX];
	const int file = pfr_open(O_PATH, "%s", uprobe->path);

	if (file < 0)
		return PFR_FAIL(error, -file, "cannot open %s: %s", uprobe->path, strerror(-file));
	snprintf(command, sizeof(command),
		 "%c:%s %s/thread-self/fd/%d:%#" PRIx64 "(%#" PRIx64 ")\n",
		 uprobe->is_return ? 'r' : 'p', definition->name, pfr_procfs(), file,
		 uprobe->offset, uprobe->semaphore);

	const int ret = write_command(definition, command);

	close(file);
	if (ret < 0)
		return PFR_FAIL(error, -ret, "tracefs refuses it: %s", strerror(-ret));
	return 0;
}

static int read_id(struct pfr_definition *definition, int events, struct perfring_error *error)
{
	char path[sizeof(definition->name) + sizeof("/id")];
	char *text = NULL;

	snprintf(path, sizeof(path), "%s/id", definition->name);

	const ssize_t length = pfr_tracefs_read(events, path, &text, error);

	if (!text)
		return (int)length;
	definition->id = strtoull(text, NULL, 10);
	free(text);
	return 0;
}

/* The byte of uprobe_events at a key stays locked for as long as its owner or remover lives. */
static struct flock lock_of(uint64_t key)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = (off_t)(key >> 1), .l_len = 1 };
}

static int remove_abandoned(const struct pfr_definition *definition, int events,
			    struct perfring_error *error)
{
	pfr_names groups;
	const int ret = pfr_folder_list(&groups, events, ".", GROUP_PREFIX "*", error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(group, &groups) {
		const uint64_t key = strtoull(*group + strlen(GROUP_PREFIX), NULL, 16);
		struct flock lock = lock_of(key);
		char command[sizeof(definition->name) + sizeof("-:\n")];

		if (fcntl(definition->uprobe_events, F_OFD_GETLK, &lock) < 0 ||
		    lock.l_type != F_UNLCK)
			continue;
		snprintf(command, sizeof(command), "-:" NAME_FORMAT "\n", key);
		write_command(definition, command);
	}
	pfr_names_free(&groups);
	return 0;
}

static int choose_name(struct pfr_definition *definition, struct perfring_error *error)
{
	uint64_t key;

	if (PFR_RETRY(getrandom(&key, sizeof(key), 0)) < 0)
		return PFR_FAIL_ERRNO(error, "cannot choose a name");

	struct flock lock = lock_of(key);

	if (fcntl(definition->uprobe_events, F_OFD_SETLK, &lock) < 0)
		return PFR_FAIL_ERRNO(error, "cannot lock uprobe_events in tracefs");
	snprintf(definition->name, sizeof(definition->name), NAME_FORMAT, key);
	return 0;
}

/* The remover comes first, so that the probe is never without one. */
static int add_to_tracefs(struct pfr_definition *definition, int events,
			  const struct pfr_uprobe *uprobe, struct perfring_error *error)
{
	definition->uprobe_events =
		(int)PFR_RETRY(openat(events, "../uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC));
	if (definition->uprobe_events < 0)
		return PFR_FAIL_ERRNO(error, "cannot write to uprobe_events in tracefs");

	int ret = remove_abandoned(definition, events, error);

	if (ret < 0)
		return ret;
	ret = choose_name(definition, error);
	if (ret < 0)
		return ret;
	ret = start_remover(definition, error);
	if (ret < 0)
		return ret;
	ret = define(definition, uprobe, error);
	if (ret < 0)
		return ret;
	return read_id(definition, events, error);
}

int pfr_definition_add(struct pfr_definition *definition, const struct pfr_uprobe *uprobe,
		       struct perfring_error *error)
{
	*definition = (struct pfr_definition){ .uprobe_events = -1, .remover = -1 };

	int ret = pfr_owner_claim(&definition->owner, error);

	if (ret < 0)
		return ret;

	const int events = pfr_tracefs_open_writable(error);

	if (events < 0)
		return events;
	ret = add_to_tracefs(definition, events, uprobe, error);
	close(events);
	if (ret < 0)
		pfr_definition_remove(definition);
	return ret;
}

void pfr_definition_remove(struct pfr_definition *definition)
{
	if (definition->remover >= 0 && pfr_owner_is_caller(&definition->owner)) {
		char command[sizeof(definition->name) + sizeof("-:\n")];

		snprintf(command, sizeof(command), "-:%s\n", definition->name);

		const int ret = write_command(definition, command);

		/* It is busy while a forked child has its events, and is then left to the remover.
		 */
		if (ret == 0 || ret == -ENOENT)
			send(definition->remover, "\n", 1, MSG_NOSIGNAL);
	}
	pfr_close(definition->remover);
	pfr_close(definition->uprobe_events);
}
