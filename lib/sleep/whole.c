// SPDX-License-Identifier: MIT
#include "sleep/whole.h"

#include <stdlib.h>
#include <string.h>

#define REMEMBERED 512U

/* A busy thread has the same few stacks over and over, and their serials spare us reading them. */
struct pfr_whole {
	struct pfr_thread_context *context;
	struct pfr_threads *threads;
	struct pfr_wakers *wakers;
	struct known_stack {
		uint32_t serial;
		const struct perfring_stack *stack;
	} stacks[REMEMBERED];
	struct known_wakeup {
		uint32_t serial;
		struct pfr_wakeup wakeup;
	} wakeups[REMEMBERED];
};

struct pfr_whole *pfr_whole_new(struct pfr_thread_context *context, struct pfr_threads *threads,
				struct pfr_wakers *wakers)
{
	struct pfr_whole *whole = calloc(1, sizeof(*whole));

	if (!whole)
		return NULL;
	whole->context = context;
	whole->threads = threads;
	whole->wakers = wakers;
	return whole;
}

/* The raw data follows the callchain, and decoding has checked that both lie within the sample. */
static const struct pfr_payload *payload_of(const struct perfring_record *sample)
{
	const struct perfring_callchain *chain = &sample->sample.callchain;
	const uint32_t *raw_size = (const uint32_t *)(chain->entries + chain->count);
	const struct pfr_payload *payload = (const struct pfr_payload *)(raw_size + 1);

	if (*raw_size < sizeof(*payload) || payload->version < PFR_PAYLOAD_VERSION)
		return NULL;
	return payload->state <= PERFRING_STATE_IDLE ? payload : NULL;
}

static int find_stack(struct pfr_whole *whole, const struct perfring_record *sample,
		      uint32_t serial, const struct perfring_stack **stack,
		      struct perfring_error *error)
{
	struct known_stack *known = &whole->stacks[serial % REMEMBERED];

	if (serial != 0 && known->serial == serial) {
		*stack = known->stack;
		return 0;
	}

	const int ret = perfring_system_stack(whole->wakers->system, sample, stack, error);

	if (ret == 0)
		*known = (struct known_stack){ serial, *stack };
	return ret;
}

static int take_switch_out(struct pfr_whole *whole, const struct perfring_record *sample,
			   const struct pfr_payload *payload, struct perfring_error *error)
{
	struct pfr_whole_switch out = {
		.state = (enum perfring_state)payload->state,
		.kernel_is_estimated = payload->flags & PFR_PAYLOAD_KERNEL_BORROWED,
	};
	const bool is_preempted = out.state == PERFRING_STATE_RUNNABLE;

	/* Its EXIT has come first, unless that was lost. */
	if (out.state == PERFRING_STATE_DEAD)
		return pfr_threads_exit(whole->threads, sample->tid, true, error);
	if (sample->sample.callchain.count > 0 &&
	    (!is_preempted || whole->context->options.preemptions)) {
		const int ret = find_stack(whole, sample, payload->serial, &out.stack, error);

		if (ret < 0)
			return ret;
	}
	if (!is_preempted && payload->flags & PFR_PAYLOAD_SKIPPED)
		whole->context->window.skipped++;
	return pfr_threads_switch_out(whole->threads, sample->pid, sample->tid, is_preempted, &out,
				      error);
}

int pfr_whole_take_switch(struct pfr_whole *whole, const struct perfring_record *sample,
			  struct perfring_error *error)
{
	const struct pfr_payload *payload = payload_of(sample);

	if (!payload)
		return 0;

	const int ret = take_switch_out(whole, sample, payload, error);

	if (ret < 0 || payload->other_tid == 0)
		return ret;
	return pfr_threads_switch_in(whole->threads, payload->other_pid, payload->other_tid,
				     sample->cpu, error);
}

int pfr_whole_take_wake_up(struct pfr_whole *whole, const struct perfring_record *sample,
			   struct perfring_error *error)
{
	const struct pfr_payload *payload = payload_of(sample);
	struct pfr_thread *sleeper =
		payload ? pfr_threads_find(whole->threads, payload->other_tid) : NULL;

	if (!sleeper)
		return 0;

	struct known_wakeup *known = &whole->wakeups[payload->serial % REMEMBERED];
	struct perfring_waker *waker = &known->wakeup.waker;

	if (payload->serial == 0 || known->serial != payload->serial) {
		const int ret = pfr_wakers_explain_payload(whole->wakers, sample, payload,
							   &known->wakeup, error);

		known->serial = ret < 0 ? 0 : payload->serial;
		if (ret < 0)
			return ret;
	}
	/* Threads of one process share a stack, and so its serial. */
	if (waker->kind == PERFRING_WAKER_THREAD)
		waker->tid = sample->tid;
	if (waker->kind != PERFRING_WAKER_UNOBSERVED)
		waker->kernel_is_estimated = payload->flags & PFR_PAYLOAD_KERNEL_BORROWED;
	pfr_thread_take_wakeup(sleeper, &known->wakeup);
	return 0;
}
