// SPDX-License-Identifier: MIT
#include "signals.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "command.h"
#include "output.h"
#include "stall.h"
#include "status.h"

/* After a signal, a write that has not moved for this long is given up. */
#define STALL_SECONDS 1

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

static struct perfring_tracer *volatile running_tracer;
static volatile sig_atomic_t received, is_deferring, is_watching, watched_write;

/* No handler interrupts another, and the calls that they interrupt go on. */
static void install(int number, void (*handler)(int number))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };

	sigfillset(&action.sa_mask);
	sigaction(number, &action, NULL);
}

static void unblock(int number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
}

void signals_end_process(void)
{
	const int number = received;

	status_hide_if_ready();
	output_abandon();
	install(number, SIG_DFL);
	unblock(number);
	raise(number);
	/* The first process of a pid namespace survives its own signal. */
	_exit(128 + number);
}

static void on_alarm(int number)
{
	(void)number;
	if (watched_write != 0 && watched_write == stall_current()) {
		stall_write_if_ready("sleeptrace: gave up on output that nobody reads\n");
		signals_end_process();
	}
	watched_write = stall_current();
	alarm(STALL_SECONDS);
}

static void watch_for_stall(void)
{
	if (is_watching)
		return;
	is_watching = true;
	watched_write = stall_current();
	install(SIGALRM, on_alarm);
	alarm(STALL_SECONDS);
}

/* The first Ctrl-C asks for the report, which a pager may then read at its leisure. */
static bool only_asks_for_report(int number)
{
	return number == SIGINT && !received && stall_current() == 0;
}

static void on_stop_signal(int number)
{
	const int saved_errno = errno;

	if (!only_asks_for_report(number))
		watch_for_stall();
	received = number;
	command_signal(number);
	if (!is_deferring)
		signals_end_process();
	if (running_tracer)
		perfring_tracer_stop(running_tracer);
	errno = saved_errno;
}

/* At Ctrl-Z the shell gets its whole terminal back. The status line returns by itself. */
static void on_suspend(int number)
{
	const int saved_errno = errno;

	status_hide_if_ready();
	install(number, SIG_DFL);
	unblock(number);
	raise(number);
	install(number, on_suspend);
	errno = saved_errno;
}

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void signals_catch(void)
{
	for (size_t i = 0; i < sizeof(stop_signals) / sizeof(*stop_signals); i++) {
		/*
		 * nohup means it. A shell ignores SIGINT for any job in the background, which
		 * people still expect to stop with it.
		 */
		if (stop_signals[i] != SIGHUP || !is_ignored(SIGHUP))
			install(stop_signals[i], on_stop_signal);
	}
	if (!is_ignored(SIGTSTP))
		install(SIGTSTP, on_suspend);
	unblock(SIGALRM);
}

void signals_defer(void)
{
	/* A reader that leaves, or a limit on file size, must not cost the recording its end. */
	install(SIGPIPE, SIG_IGN);
	install(SIGXFSZ, SIG_IGN);
	is_deferring = true;
}

void signals_stop_tracer(struct perfring_tracer *tracer)
{
	running_tracer = tracer;
	if (tracer && received)
		perfring_tracer_stop(tracer);
}

int signals_received(void)
{
	return received;
}
