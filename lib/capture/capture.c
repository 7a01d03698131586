// SPDX-License-Identifier: MIT
/*
 * The capture as an object, and as the source of its stream.
 *
 * The rings are read in batches. The horizon is the clock, read before the rings' heads, less the
 * slack: whatever was stamped before it has reached its ring, so an idle CPU holds nothing up.
 */
#include "capture/capture.h"

#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "base/owner.h"
#include "capture/execs.h"
#include "capture/targets.h"
#include "event/open.h"
#include "ring/ring.h"
#include "stream/source.h"

#define DEFAULT_SLACK (10 * PFR_MILLISECOND)
/* Once this much waits on the heap, records go out before their turn. */
#define HEAP_LIMIT ((size_t)256 << 20)
/* A batch younger than this is followed by a wait, or a steady trickle would keep us spinning. */
#define SHORTEST_BATCH PFR_MILLISECOND

/* A ring that the caller's side writes. */
struct attached_ring {
	struct perfring_ring *ring;
	size_t event;
	bool is_ours;
};

struct perfring_capture {
	struct pfr_owner owner;
	struct pfr_capture_parts parts;
	struct pfr_targets *targets;
	struct pfr_notices notices;
	struct pfr_execs execs;
	PFR_VECTOR(struct attached_ring) attached_rings;
	struct perfring_command *command;
	bool owns_command;

	bool has_ended;
	bool is_interrupted;
	uint64_t collected_at;
	uint64_t horizon;
};

static int tell_attached_losses(struct perfring_capture *capture, uint64_t now,
				struct perfring_error *error)
{
	PFR_FOR_EACH(attached, &capture->attached_rings) {
		const uint64_t lost = pfr_ring_take_losses(attached->ring);

		if (lost == 0)
			continue;

		const int ret = pfr_losses_tell(capture->parts.losses, attached->event, -1, now,
						lost, error);

		if (ret < 0)
			return ret;
	}
	return 0;
}

static int tell_losses(struct perfring_capture *capture, uint64_t now, bool is_last,
		       struct perfring_error *error)
{
	const int ret = pfr_losses_check(capture->parts.losses, now, is_last, error);

	return ret < 0 ? ret : tell_attached_losses(capture, now, error);
}

static int collect(struct perfring_capture *capture, struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = &capture->parts;
	const uint64_t now = pfr_now();

	/* Everything up to the last horizon has been delivered. */
	pfr_filter_expire(parts->filter, capture->horizon);

	int ret = pfr_targets_collect(capture->targets, now, error);

	if (ret < 0)
		return ret;
	ret = tell_losses(capture, now, false, error);
	if (ret < 0)
		return ret;
	capture->collected_at = now;
	capture->horizon = now - PFR_MIN(now, parts->options.slack_ns);
	if (pfr_queue_heap_size(parts->queue) > HEAP_LIMIT)
		pfr_stream_set_horizon(parts->stream, PFR_END_OF_TIME);
	else
		pfr_stream_set_horizon(parts->stream, capture->horizon);
	return 1;
}

/* Stops the events, after which nothing more can arrive and all is due. */
static int collect_last(struct perfring_capture *capture, struct perfring_error *error)
{
	int ret = pfr_targets_collect_last(capture->targets, error);

	if (ret < 0)
		return ret;
	capture->horizon = pfr_now();
	ret = tell_losses(capture, capture->horizon, true, error);
	if (ret < 0)
		return ret;
	pfr_stream_set_horizon(capture->parts.stream, PFR_END_OF_TIME);
	capture->has_ended = true;
	return 1;
}

static bool should_end(const struct perfring_capture *capture)
{
	return pfr_targets_have_ended(capture->targets) ||
	       pfr_stream_is_stopping(capture->parts.stream);
}

static int report_no_record(struct perfring_capture *capture, struct perfring_error *error)
{
	capture->collected_at = 0;
	capture->is_interrupted = false;
	return PFR_FAIL_FIXED(error, EAGAIN, "no record is ready yet");
}

static int fill(void *context, uint64_t deadline, struct perfring_error *error)
{
	struct perfring_capture *capture = context;
	const struct pfr_capture_parts *parts = &capture->parts;

	pfr_queue_start_batch(parts->queue);
	if (pfr_stream_is_due(parts->stream))
		return 1;
	if (capture->has_ended) {
		if (perfring_stream_stats(parts->stream)->lost > 0 && !pfr_has_format_lost())
			pfr_notices_add(parts->notices, "this kernel cannot count the records that "
							"were lost at the very end");
		return 0;
	}
	if (pfr_stream_awaits_target(parts->stream) && !pfr_plan_is_sealed(parts->plan))
		return PFR_FAIL(error, EINVAL, "the capture has no target; spawn or attach first");
	if (should_end(capture))
		return collect_last(capture, error);
	pfr_queue_make_room(parts->queue);

	const uint64_t now = pfr_now();
	const bool is_fresh = now - capture->collected_at < SHORTEST_BATCH;

	if (capture->is_interrupted || (is_fresh && now >= deadline))
		return report_no_record(capture, error);

	const int ret = pfr_poller_wait(parts->poller, is_fresh ? deadline - now : 0,
					pfr_targets_note_end, capture->targets, error);

	if (ret < 0)
		return ret;
	capture->is_interrupted = ret > 0;
	return should_end(capture) ? collect_last(capture, error) : collect(capture, error);
}

static bool filter(void *context, const struct perfring_record *record)
{
	struct perfring_capture *capture = context;
	const struct pfr_capture_parts *parts = &capture->parts;
	const struct perfring_capture_event_options *options =
		&pfr_plan_event(parts->plan, record->event)->options;

	if (options->emitted)
		return true;
	if (record->type == PERF_RECORD_LOST) {
		pfr_execs_reset(&capture->execs);
		return pfr_losses_pass(parts->losses, options->lane, record);
	}
	if (record->type == PERF_RECORD_LOST_SAMPLES || options->system_wide)
		return true;
	if (!pfr_filter_passes(parts->filter, record))
		return false;
	if (record->type != PERF_RECORD_SAMPLE &&
	    (int)record->event == pfr_plan_side_band(parts->plan))
		pfr_execs_watch(&capture->execs, record, parts->notices);
	return true;
}

static void wake(void *context)
{
	const struct perfring_capture *capture = context;

	pfr_poller_wake(capture->parts.poller);
}

static int make_parts(struct perfring_capture *capture, struct perfring_error *error)
{
	static const struct pfr_stream_source source = { .fill = fill,
							 .filter = filter,
							 .wake = wake };
	struct pfr_capture_parts *parts = &capture->parts;
	int ret;

	parts->notices = &capture->notices;
	ret = pfr_hotplug_new(&parts->hotplug, parts->options.cpus, error);
	if (ret < 0)
		return ret;
	ret = pfr_stream_new(&parts->stream, &(struct pfr_stream_setup){ &source, capture }, error);
	if (ret < 0)
		return ret;
	ret = pfr_poller_new(&parts->poller, error);
	if (ret < 0)
		return ret;
	ret = pfr_plan_new(&parts->plan, parts->stream, parts->notices, error);
	if (ret < 0)
		return ret;
	ret = pfr_queue_new(&parts->queue, parts->stream, error);
	if (ret < 0)
		return ret;
	ret = pfr_rings_new(&parts->rings, parts->plan, parts->queue, parts->poller, error);
	if (ret < 0)
		return ret;
	ret = pfr_repeats_new(&parts->repeats, parts->plan, parts->rings, error);
	if (ret < 0)
		return ret;
	ret = pfr_filter_new(&parts->filter, parts->stream, parts->repeats, parts->notices, error);
	if (ret < 0)
		return ret;
	ret = pfr_descriptors_new(&parts->descriptors, parts->stream, parts->plan, parts->rings,
				  parts->repeats, parts->filter, error);
	if (ret < 0)
		return ret;
	ret = pfr_losses_new(&parts->losses, parts->stream, parts->queue, parts->rings,
			     parts->descriptors, error);
	if (ret < 0)
		return ret;
	return pfr_targets_new(&capture->targets, parts, error);
}

int perfring_capture_new(struct perfring_capture **capture,
			 const struct perfring_capture_options *options,
			 struct perfring_error *error)
{
	struct perfring_capture *made = calloc(1, sizeof(*made));

	*capture = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);

	int ret = PFR_OPTIONS_LOAD(&made->parts.options, options, error);

	if (ret < 0)
		goto fail;
	if (made->parts.options.slack_ns == 0)
		made->parts.options.slack_ns = DEFAULT_SLACK;
	ret = pfr_owner_claim(&made->owner, error);
	if (ret < 0)
		goto fail;
	pfr_clock_refresh();
	ret = make_parts(made, error);
	if (ret < 0)
		goto fail;
	*capture = made;
	return 0;
fail:
	perfring_capture_free(made);
	return ret;
}

/* Each part only closes and frees, which is all that a forked child may do. */
void perfring_capture_free(struct perfring_capture *capture)
{
	if (!capture)
		return;
	pfr_descriptors_free(capture->parts.descriptors);
	pfr_targets_free(capture->targets);
	pfr_losses_free(capture->parts.losses);
	pfr_filter_free(capture->parts.filter);
	pfr_repeats_free(capture->parts.repeats);
	pfr_rings_free(capture->parts.rings);
	pfr_queue_free(capture->parts.queue);
	pfr_plan_free(capture->parts.plan);
	pfr_poller_free(capture->parts.poller);
	pfr_stream_free(capture->parts.stream);
	pfr_hotplug_free(capture->parts.hotplug);
	PFR_FOR_EACH(attached, &capture->attached_rings)
		if (attached->is_ours)
			perfring_ring_free(attached->ring);
	free(capture->attached_rings.items);
	if (capture->owns_command)
		perfring_command_free(capture->command);
	pfr_execs_reset(&capture->execs);
	pfr_notices_free(&capture->notices);
	free(capture);
}

static int check_owner(const struct perfring_capture *capture, struct perfring_error *error)
{
	return pfr_owner_check(&capture->owner, "capture", error);
}

static int check_running(const struct perfring_capture *capture, struct perfring_error *error)
{
	const int ret = check_owner(capture, error);

	if (ret < 0)
		return ret;
	return capture->has_ended ? PFR_FAIL(error, EINVAL, "the capture has ended") : 0;
}

static int check_event(const struct perfring_capture *capture, size_t index,
		       struct perfring_error *error)
{
	const int ret = check_owner(capture, error);

	return ret < 0 ? ret : pfr_plan_check_index(capture->parts.plan, index, error);
}

struct perfring_stream *perfring_capture_stream(struct perfring_capture *capture)
{
	return capture->parts.stream;
}

int perfring_capture_add(struct perfring_capture *capture, const struct perfring_attr *attr,
			 void *context, struct perfring_error *error)
{
	const int ret = check_owner(capture, error);

	return ret < 0 ? ret : pfr_plan_add(capture->parts.plan, attr, context, error);
}

int perfring_capture_configure(struct perfring_capture *capture, size_t index,
			       const struct perfring_capture_event_options *options,
			       struct perfring_error *error)
{
	const int ret = check_owner(capture, error);

	return ret < 0 ? ret : pfr_plan_configure(capture->parts.plan, index, options, error);
}

static int run(struct perfring_capture *capture, struct perfring_command *command, bool is_cpu_wide,
	       struct perfring_error *error)
{
	int ret = check_running(capture, error);

	if (ret < 0)
		return ret;
	if (capture->command)
		return PFR_FAIL(error, EBUSY, "a capture runs one command");
	ret = pfr_targets_run(capture->targets, command, is_cpu_wide, error);
	if (ret < 0)
		return ret;
	capture->command = command;
	return perfring_command_pid(command);
}

int perfring_capture_run(struct perfring_capture *capture, struct perfring_command *command,
			 struct perfring_error *error)
{
	return run(capture, command, false, error);
}

int pfr_capture_run_cpu_wide(struct perfring_capture *capture, struct perfring_command *command,
			     struct perfring_error *error)
{
	return run(capture, command, true, error);
}

int perfring_capture_spawn(struct perfring_capture *capture, char *const argv[],
			   struct perfring_error *error)
{
	struct perfring_command *command;
	int ret = check_running(capture, error);

	if (ret < 0)
		return ret;
	ret = perfring_command_new(&command, argv, error);
	if (ret < 0)
		return ret;
	ret = perfring_capture_run(capture, command, error);
	if (ret < 0) {
		perfring_command_free(command);
		return ret;
	}
	capture->owns_command = true;
	return ret;
}

int perfring_capture_wait(struct perfring_capture *capture, struct perfring_error *error)
{
	if (!capture->command)
		return PFR_FAIL(error, ECHILD, "the capture has no command");
	return perfring_command_wait(capture->command, error);
}

int perfring_capture_attach_process(struct perfring_capture *capture, pid_t pid,
				    struct perfring_error *error)
{
	const int ret = check_running(capture, error);

	if (ret < 0)
		return ret;
	return pfr_targets_attach_process(capture->targets, pid ? pid : getpid(), error);
}

int perfring_capture_attach_thread(struct perfring_capture *capture, pid_t tid,
				   struct perfring_error *error)
{
	const int ret = check_running(capture, error);

	if (ret < 0)
		return ret;
	return pfr_targets_attach_thread(capture->targets, tid ? tid : gettid(), error);
}

int perfring_capture_attach_cgroup(struct perfring_capture *capture, const char *path,
				   struct perfring_error *error)
{
	const int ret = check_running(capture, error);

	return ret < 0 ? ret : pfr_targets_attach_cgroup(capture->targets, path, error);
}

int perfring_capture_attach_system(struct perfring_capture *capture, struct perfring_error *error)
{
	const int ret = check_running(capture, error);

	return ret < 0 ? ret : pfr_targets_attach_system(capture->targets, error);
}

static int check_emitted(const struct perfring_capture *capture, size_t index,
			 struct perfring_error *error)
{
	const struct pfr_plan *plan = capture->parts.plan;
	const int ret = check_owner(capture, error);

	if (ret < 0)
		return ret;
	if (index >= pfr_plan_count(plan) || !pfr_plan_event(plan, index)->options.emitted)
		return PFR_FAIL(error, EINVAL, "event %zu is not configured as emitted", index);
	return 0;
}

static int attach_ring(struct perfring_capture *capture, struct attached_ring attached,
		       int wakeup_fd, struct perfring_error *error)
{
	const struct pfr_capture_parts *parts = &capture->parts;
	const struct perfring_layout *layout = pfr_plan_event(parts->plan, attached.event)->layout;

	if (!PFR_VECTOR_RESERVE(&capture->attached_rings, capture->attached_rings.count + 1))
		return PFR_NO_MEMORY(error);

	struct pfr_feed *feed = pfr_queue_add_ring(parts->queue, attached.ring, layout, 0);

	if (!feed)
		return PFR_NO_MEMORY(error);
	if (wakeup_fd >= 0) {
		const int ret =
			pfr_poller_watch(parts->poller, wakeup_fd, PFR_WATCH_COUNTER, error);

		if (ret < 0) {
			pfr_queue_remove_ring(parts->queue, feed);
			return ret;
		}
	}
	capture->attached_rings.items[capture->attached_rings.count++] = attached;
	return 0;
}

int perfring_capture_attach_ring(struct perfring_capture *capture, size_t index, int fd,
				 int wakeup_fd, struct perfring_error *error)
{
	struct attached_ring attached = { .event = index, .is_ours = true };
	int ret = check_emitted(capture, index, error);

	if (ret < 0)
		return ret;
	ret = perfring_ring_new(&attached.ring, fd, NULL, error);
	if (ret < 0)
		return ret;
	ret = attach_ring(capture, attached, wakeup_fd, error);
	if (ret < 0)
		perfring_ring_free(attached.ring);
	return ret;
}

int pfr_capture_add_ring(struct perfring_capture *capture, size_t index, struct perfring_ring *ring,
			 struct perfring_error *error)
{
	const int ret = check_emitted(capture, index, error);

	return ret < 0 ? ret
		       : attach_ring(capture, (struct attached_ring){ ring, index }, -1, error);
}

bool pfr_capture_follows(const struct perfring_capture *capture, pid_t pid, pid_t tid)
{
	return pfr_filter_has_task(capture->parts.filter, pid, tid);
}

bool pfr_capture_has_lone_thread(const struct perfring_capture *capture, pid_t pid, pid_t tid)
{
	return pfr_filter_has_lone_thread(capture->parts.filter, pid, tid);
}

int pfr_capture_interrupt_on(struct perfring_capture *capture, int fd, struct perfring_error *error)
{
	return pfr_poller_watch(capture->parts.poller, fd, PFR_WATCH_INTERRUPT, error);
}

int perfring_capture_emit(struct perfring_capture *capture, size_t index,
			  const struct perfring_record *record,
			  const struct perfring_detail *detail, struct perfring_error *error)
{
	const int ret = check_owner(capture, error);

	return ret < 0 ? ret : pfr_queue_emit(capture->parts.queue, index, record, detail, error);
}

static int turn(struct perfring_capture *capture, size_t index, bool on,
		struct perfring_error *error)
{
	const int ret = check_event(capture, index, error);

	if (ret < 0 || capture->has_ended)
		return ret;
	pfr_plan_set_paused(capture->parts.plan, index, !on);
	return pfr_descriptors_enable(capture->parts.descriptors, index, on, error);
}

int perfring_capture_enable(struct perfring_capture *capture, size_t index,
			    struct perfring_error *error)
{
	return turn(capture, index, true, error);
}

int perfring_capture_disable(struct perfring_capture *capture, size_t index,
			     struct perfring_error *error)
{
	return turn(capture, index, false, error);
}

int perfring_capture_read(struct perfring_capture *capture, size_t index,
			  struct perfring_value *value, struct perfring_error *error)
{
	const int ret = check_event(capture, index, error);

	*value = (struct perfring_value){ 0 };
	return ret < 0 ? ret
		       : pfr_descriptors_read(capture->parts.descriptors, index, value, error);
}

int perfring_capture_fd(const struct perfring_capture *capture)
{
	const int ret = check_owner(capture, NULL);

	return ret < 0 ? ret : pfr_poller_fd(capture->parts.poller);
}

uint64_t perfring_capture_horizon(const struct perfring_capture *capture)
{
	return capture->horizon;
}

void pfr_capture_note(struct perfring_capture *capture, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pfr_notices_add_list(&capture->notices, format, args);
	va_end(args);
}

const char *perfring_capture_notice(const struct perfring_capture *capture, size_t index)
{
	return pfr_notices_at(&capture->notices, index);
}
