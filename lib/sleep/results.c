// SPDX-License-Identifier: MIT
#include "sleep/results.h"

#include "base/error.h"
#include "base/vector.h"
#include "sleep/estimate/name.h"

#define MOST_WAITING_THREADS 8192U

struct waiting_thread {
	struct perfring_thread totals;
	struct pfr_name name;
};

struct pfr_results {
	const struct perfring_system *system;
	const struct perfring_sleeps_options *options;
	struct pfr_estimator *estimator;
	PFR_VECTOR(struct waiting_thread) waiting;
};

struct pfr_results *pfr_results_new(const struct perfring_system *system,
				    const struct perfring_sleeps_options *options,
				    struct pfr_estimator *estimator)
{
	struct pfr_results *results = malloc(sizeof(*results));

	if (results)
		*results = (struct pfr_results){ system, options, estimator };
	return results;
}

void pfr_results_free(struct pfr_results *results)
{
	if (!results)
		return;
	free(results->waiting.items);
	free(results);
}

static int give_thread(const struct pfr_results *results, const struct perfring_thread *totals)
{
	const struct perfring_sleeps_options *options = results->options;

	return options->on_thread ? options->on_thread(totals, options->context) : 0;
}

int pfr_results_settle(struct pfr_results *results, struct perfring_error *error)
{
	int ret = pfr_estimator_settle(results->estimator, results->options, error);

	PFR_FOR_EACH(thread, &results->waiting) {
		if (ret < 0)
			break;
		thread->totals.name = pfr_name_get(&thread->name);
		ret = give_thread(results, &thread->totals);
	}
	results->waiting.count = 0;
	return ret;
}

int pfr_results_sleep(struct pfr_results *results, struct perfring_sleep *sleep,
		      const struct pfr_sampling *sampling, struct perfring_error *error)
{
	const struct perfring_sleeps_options *options = results->options;
	int ret;

	sleep->name = perfring_system_thread_name(results->system, sleep->tid);
	if (sleep->waker.kind == PERFRING_WAKER_THREAD && !sleep->waker.name)
		sleep->waker.name = perfring_system_thread_name(results->system, sleep->waker.tid);
	if (sampling->passes_filters && options->on_sleep) {
		ret = options->on_sleep(sleep, options->context);
		if (ret < 0)
			return ret;
	}
	if (sleep->basis == PERFRING_BASIS_UNATTRIBUTED)
		return 0;

	/* Sleeps that the filters leave out take part too, so that a filter moves no estimate. */
	ret = pfr_estimator_add(results->estimator, sleep, sampling, error);
	return ret == PFR_ESTIMATOR_FULL ? pfr_results_settle(results, error) : ret;
}

int pfr_results_thread(struct pfr_results *results, const struct perfring_thread *totals,
		       bool after_settling, struct perfring_error *error)
{
	struct waiting_thread thread = { .totals = *totals };

	thread.totals.name = perfring_system_thread_name(results->system, totals->tid);
	if (!after_settling)
		return give_thread(results, &thread.totals);
	pfr_name_set(&thread.name, thread.totals.name);
	if (!PFR_VECTOR_PUSH(&results->waiting, thread))
		return PFR_NO_MEMORY(error);
	return results->waiting.count < MOST_WAITING_THREADS ? 0
							     : pfr_results_settle(results, error);
}
