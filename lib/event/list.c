// SPDX-License-Identifier: MIT
#include "event/list.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "event/cores.h"
#include "event/generic.h"
#include "event/syscall.h"
#include "event/vendor.h"
#include "tracepoint/tracefs.h"

#define GENERIC_KINDS (PERFRING_EVENTS_HARDWARE | PERFRING_EVENTS_SOFTWARE | PERFRING_EVENTS_CACHE)

static int list_alias(const char *pmu, const char *alias, const struct pfr_listener *listener)
{
	char name[256], terms[1024];

	/* NAME.scale and its like describe NAME. */
	if (strchr(alias, '.'))
		return 0;

	const int ret = pfr_pmu_read(terms, sizeof(terms), pmu, "events/", alias, listener->error);

	if (ret <= 0)
		return ret;
	snprintf(name, sizeof(name), "%s/%s/", pmu, alias);
	return pfr_listener_tell(listener, name, terms, PERFRING_EVENTS_PMU);
}

static int list_aliases(const char *pmu, const struct pfr_listener *listener)
{
	pfr_names aliases;
	int ret = pfr_pmu_list_folder(&aliases, pmu, "events", "*", listener->error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(alias, &aliases) {
		ret = list_alias(pmu, *alias, listener);
		if (ret < 0)
			break;
	}
	pfr_names_free(&aliases);
	return ret;
}

static int list_pmus(const struct pfr_listener *listener)
{
	pfr_names pmus;
	int ret = pfr_pmu_list(&pmus, "*", listener->error);

	if (ret < 0)
		return ret;
	PFR_FOR_EACH(pmu, &pmus) {
		ret = list_aliases(*pmu, listener);
		if (ret < 0)
			break;
	}
	pfr_names_free(&pmus);
	return ret;
}

static int list_tracepoint(const struct pfr_tracefs_entry *entry, void *listener)
{
	char name[sizeof(entry->system) + sizeof(entry->name)];

	snprintf(name, sizeof(name), "%s:%s", entry->system, entry->name);
	return pfr_listener_tell(listener, name, "", PERFRING_EVENTS_TRACEPOINT);
}

static int list_tracepoints(struct pfr_listener listener, bool may_be_hidden)
{
	const int events = pfr_tracefs_open(listener.error);
	const bool is_hidden = events == -EACCES || events == -EPERM || events == -ENODEV;

	if (is_hidden && may_be_hidden)
		return 0;
	if (events < 0)
		return events;

	const int ret = pfr_tracefs_walk(events, "*:*", list_tracepoint, &listener, listener.error);

	pfr_close(events);
	return ret;
}

int pfr_list_names(unsigned int kinds, const struct pfr_listener *listener)
{
	static const struct {
		enum perfring_event_kind kind;
		int (*list)(const struct pfr_listener *listener);
	} sources[] = {
		{ PERFRING_EVENTS_HARDWARE, pfr_generic_list_hardware },
		{ PERFRING_EVENTS_SOFTWARE, pfr_generic_list_software },
		{ PERFRING_EVENTS_CACHE, pfr_generic_list_caches },
		{ PERFRING_EVENTS_PMU, list_pmus },
		{ PERFRING_EVENTS_VENDOR, pfr_vendor_list },
	};

	for (size_t i = 0; i < PFR_COUNT(sources); i++) {
		const int ret = kinds & sources[i].kind ? sources[i].list(listener) : 0;

		if (ret < 0)
			return ret;
	}
	if (!(kinds & PERFRING_EVENTS_TRACEPOINT))
		return 0;
	return list_tracepoints(*listener, kinds != PERFRING_EVENTS_TRACEPOINT);
}

/* Only the kernel knows which generic events this machine has. */
static bool is_supported(const char *name)
{
	struct perfring_attr attr = { .exclude_kernel = 1, .exclude_guest = 1 };
	const struct pfr_cores *cores;

	pfr_generic_find(name, &attr.type, &attr.config);
	if (!pfr_is_refused_by_pmu(pfr_event_try(&attr, &PFR_CALLING_THREAD)))
		return true;
	/* That asked one type of core. If only some lack it, another has it. */
	return pfr_cores_get(&cores, NULL) == 0 && pfr_cores_lacking(cores, &attr) != 0;
}

static int pass_if_supported(const struct perfring_event_info *event, void *context)
{
	const struct pfr_listener *caller = context;

	if ((event->kind & GENERIC_KINDS) && !is_supported(event->name))
		return 0;
	return caller->receive(event, caller->context);
}

int perfring_event_list(unsigned int kinds, perfring_event_fn *receive, void *context,
			struct perfring_error *error)
{
	struct pfr_listener caller = { receive, context, error };

	return pfr_list_names(kinds, &(struct pfr_listener){ pass_if_supported, &caller, error });
}
