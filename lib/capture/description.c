// SPDX-License-Identifier: MIT
#include "capture/description.h"

#include "task/procfs.h"

int pfr_description_emit(const struct perfring_record *record, void *context)
{
	const struct pfr_description *description = context;
	const int side_band = pfr_plan_side_band(description->parts->plan);
	struct perfring_record dated = *record;

	if (side_band < 0)
		return 0;
	dated.time = description->time;
	dated.cpu = -1;
	if (dated.type == PERF_RECORD_FORK)
		dated.task.time = dated.time;
	return pfr_queue_emit(description->parts->queue, (size_t)side_band, &dated, NULL,
			      description->error);
}

int pfr_description_add_process(struct pfr_description *description, pid_t pid)
{
	const int ret = perfring_process_describe(pid, pfr_description_emit, description,
						  description->error);

	return ret == -ESRCH ? 0 : ret;
}

static int add_processes(struct pfr_description *description, const pfr_pids *pids)
{
	PFR_FOR_EACH(pid, pids) {
		const int ret = pfr_description_add_process(description, *pid);

		if (ret < 0)
			return ret;
	}
	return 0;
}

int pfr_description_add_system(struct pfr_description *description)
{
	pfr_pids pids = { 0 };
	int ret = pfr_list_processes(&pids, description->error);

	if (ret == 0)
		ret = add_processes(description, &pids);
	free(pids.items);
	return ret;
}

int pfr_description_add_cgroup(struct pfr_description *description, int fd)
{
	pfr_pids pids = { 0 };
	int ret = pfr_list_cgroup(&pids, fd, description->error);

	if (ret == 0)
		ret = add_processes(description, &pids);
	free(pids.items);
	return ret;
}
