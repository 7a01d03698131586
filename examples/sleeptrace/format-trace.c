// SPDX-License-Identifier: MIT
/*
 * Chrome's trace events, for Perfetto: a track for each thread, a slice for each sleep, and an
 * arrow from each waker. Sleeps wait in a file until the end, when their stacks can be named.
 */
#include <errno.h>
#include <inttypes.h>

#include "formats.h"

struct slice {
	const struct kind *kind;
	uint64_t start, duration, cpu_wait;
	int32_t pid, tid, waker_pid, waker_tid;
	uint64_t is_preemption;
};

void trace_keep(FILE *timeline, const struct perfring_sleep *sleep, const struct kind *kind)
{
	const struct slice slice = {
		kind,
		sleep->start,
		sleep->duration,
		sleep->waker.cpu_wait,
		sleep->pid,
		sleep->tid,
		sleep->waker.pid,
		sleep->waker.tid,
		sleep->state == PERFRING_STATE_RUNNABLE,
	};

	fwrite_unlocked(&slice, sizeof(slice), 1, timeline);
}

/* Leaves the object open. Times are microseconds, from the start of the window. */
static void begin_event(const struct report *report, char phase, int32_t pid, int32_t tid,
			uint64_t time)
{
	time -= report->profile->window.start;
	fprintf(report->out, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRIu64 ".%03u",
		phase, pid, tid, time / 1000, (unsigned int)(time % 1000));
}

static void begin_slice(const struct report *report, int32_t pid, int32_t tid, uint64_t start,
			uint64_t duration, const char *category, const char *name)
{
	begin_event(report, 'X', pid, tid, start);
	fprintf(report->out, ",\"dur\":%" PRIu64 ".%03u,\"cat\":\"%s\",\"name\":\"",
		duration / 1000, (unsigned int)(duration % 1000), category);
	text_write(report->out, name, TEXT_JSON);
	fputc('"', report->out);
}

static void write_name(const struct report *report, const char *what, int32_t pid, int32_t tid,
		       const char *name)
{
	fprintf(report->out,
		",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"%s_name\",\"args\":{\"name\":\"",
		pid, tid, what);
	text_write(report->out, name, TEXT_JSON);
	fputs("\"}}", report->out);
}

/* Names a track once. A waker outside the targets has no row in the profile. */
static void name_thread(const struct report *report, struct tally *named, int32_t pid, int32_t tid,
			const char *name)
{
	struct tally_entry *entry = tally_get(named, &tid, sizeof(tid));

	if (tid == 0 || (entry && entry->sum++))
		return;
	write_name(report, "thread", pid, tid, name);
	if (tid == pid)
		write_name(report, "process", pid, tid, name);
}

/* An arrow needs a slice at each end: an instant at the waker, and the sleeper's wait for a CPU. */
static void write_wakeup(const struct report *report, struct tally *named,
			 const struct slice *slice, uint64_t number)
{
	const uint64_t time = slice->start + slice->duration - slice->cpu_wait;

	begin_slice(report, slice->pid, slice->tid, time, slice->cpu_wait, "wakeup",
		    "woken, waiting for a CPU");
	fputc('}', report->out);
	if (slice->waker_tid == 0)
		return;
	name_thread(report, named, slice->waker_pid, slice->waker_tid, slice->kind->key.waker_name);
	begin_slice(report, slice->waker_pid, slice->waker_tid, time, 0, "wakeup", "wakes");
	fputc('}', report->out);
	begin_event(report, 's', slice->waker_pid, slice->waker_tid, time);
	fprintf(report->out, ",\"cat\":\"wakeup\",\"name\":\"wakeup\",\"id\":%" PRIu64 "}", number);
	begin_event(report, 'f', slice->pid, slice->tid, time);
	fprintf(report->out,
		",\"cat\":\"wakeup\",\"name\":\"wakeup\",\"id\":%" PRIu64 ",\"bp\":\"e\"}", number);
}

static void write_slice(const struct report *report, struct tally *named, const struct slice *slice,
			uint64_t number)
{
	const struct site *site = slice->kind ? slice->kind->site : NULL;
	const char *name = site ? path_headline(site->path).place->name : "[stack not sampled]";

	begin_slice(report, slice->pid, slice->tid, slice->start, slice->duration,
		    slice->is_preemption ? "preempted" : "sleep", name);
	if (!site) {
		fputc('}', report->out);
		return;
	}
	fprintf(report->out, ",\"args\":{\"state\":\"%s\",\"waker\":\"", state_name(site->state));
	text_write(report->out, slice->kind->key.waker_name, TEXT_JSON);
	fputs("\",\"stack\":\"", report->out);
	for (size_t i = 0; i < site->path->depth; i++) {
		fputs(i ? ";" : "", report->out);
		write_step(report->out, &site->path->steps[i], TEXT_JSON);
	}
	fputs("\"}}", report->out);
	if (slice->kind->key.waker_kind != PERFRING_WAKER_UNOBSERVED)
		write_wakeup(report, named, slice, number);
}

int write_trace(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct tally named = { 0 };
	struct slice slice;

	if (ferror(report->timeline) || fseek(report->timeline, 0, SEEK_SET) < 0)
		return fail(report->error, errno, "cannot keep the timeline in a temporary file");
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"name\":"
	      "\"sleeptrace\",\"pid\":0,\"tid\":0,\"args\":{}}",
	      report->out);
	for (size_t i = 0; i < profile->row_count; i++) {
		const struct perfring_thread *thread = &profile->rows[i]->totals;

		name_thread(report, &named, thread->pid, thread->tid, thread->name);
	}
	for (uint64_t number = 1; fread_unlocked(&slice, sizeof(slice), 1, report->timeline) == 1;
	     number++)
		write_slice(report, &named, &slice, number);
	fputs("\n]}\n", report->out);
	tally_free(&named);
	return 0;
}
