// SPDX-License-Identifier: MIT
#include "process/trust.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/host.h"
#include "image/identity.h"
#include "image/image.h"
#include "image/kallsyms.h"

void pfr_trust_init(struct pfr_trust *trust)
{
	*trust = (struct pfr_trust){
		.machine = PFR_HOST_MACHINE,
		.same_host = true,
		.same_boot = true,
		.same_kernel = true,
	};
}

void pfr_trust_free(struct pfr_trust *trust)
{
	pfr_table_free(&trust->build_ids);
}

static uint64_t path_key(const char *path)
{
	return pfr_hash(path, strlen(path), 0);
}

struct perfring_build_id pfr_trust_build_id(const struct pfr_trust *trust, const char *path)
{
	const struct perfring_build_id *id = pfr_table_find(&trust->build_ids, path_key(path));

	return id ? *id : (struct perfring_build_id){ 0 };
}

bool pfr_trust_is_ambiguous(const struct pfr_trust *trust, const char *path)
{
	const struct perfring_build_id *id = pfr_table_find(&trust->build_ids, path_key(path));

	return id && id->size == 0;
}

static int add_build_id(struct pfr_trust *trust, const struct perfring_origin_file *file)
{
	const uint64_t key = path_key(file->path);
	struct perfring_build_id *id = pfr_table_find(&trust->build_ids, key);

	if (file->build_id.size == 0)
		return 0;
	if (id) {
		if (!pfr_build_id_equal(id, &file->build_id))
			id->size = 0;
		return 0;
	}
	id = pfr_table_insert(&trust->build_ids, key, sizeof(*id));
	if (!id)
		return -ENOMEM;
	*id = file->build_id;
	return 0;
}

static uint16_t machine_named(const char *arch)
{
	if (strcmp(arch, "x86_64") == 0 || strcmp(arch, "amd64") == 0)
		return EM_X86_64;
	if (strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0)
		return EM_AARCH64;
	return *arch ? EM_NONE : PFR_UNSTATED_MACHINE;
}

static bool is_stated_as(const char *stated, const char *ours)
{
	return *stated && strcmp(stated, ours) == 0;
}

static int compare_machines(struct pfr_trust *trust, const struct perfring_origin *origin)
{
	const struct perfring_build_id recorded = pfr_trust_build_id(trust, PFR_KERNEL_NAME);
	struct perfring_build_id running = { 0 };
	struct utsname host = { 0 };
	char boot_id[64] = "";
	int ret = pfr_kernel_build_id(&running);

	if (ret < 0)
		return ret;
	ret = pfr_shortage((int)pfr_read_text(boot_id, sizeof(boot_id),
					      "%s/sys/kernel/random/boot_id", pfr_procfs()));
	if (ret < 0)
		return ret;
	uname(&host);
	trust->same_boot = is_stated_as(origin->boot_id, boot_id);
	trust->same_host = trust->same_boot || is_stated_as(origin->hostname, host.nodename);

	const bool other_boot = *origin->boot_id && !trust->same_boot;
	const bool other_build =
		recorded.size && running.size && !pfr_build_id_equal(&recorded, &running);

	trust->same_kernel = trust->same_host && !other_boot && !other_build &&
			     is_stated_as(origin->kernel_release, host.release);
	return 0;
}

int pfr_trust_adopt(struct pfr_trust *trust, const struct perfring_origin *origin)
{
	if (origin != trust->origin)
		trust->file_count = 0;
	trust->origin = origin;
	trust->is_recording = true;
	trust->machine = machine_named(origin->arch);
	trust->same_host = trust->same_boot = trust->same_kernel = false;

	/* A pipe brings its build ids bit by bit, so take only those that are new. */
	for (; trust->file_count < origin->file_count; trust->file_count++) {
		const int ret = add_build_id(trust, &origin->files[trust->file_count]);

		if (ret < 0)
			return ret;
	}
	return compare_machines(trust, origin);
}

static bool is_timed_by_our_clock(const struct pfr_trust *trust,
				  const struct perfring_record *record)
{
	const struct perfring_attr *attr = record->attr;

	return trust->same_boot && record->time != 0 && attr && attr->use_clockid &&
	       attr->clockid == CLOCK_MONOTONIC;
}

struct pfr_moment pfr_trust_moment(const struct pfr_trust *trust,
				   const struct perfring_record *record)
{
	if (is_timed_by_our_clock(trust, record))
		return (struct pfr_moment){ record->time, record->time };
	return (struct pfr_moment){ 0, pfr_now() };
}

uint64_t pfr_trust_wall_time(const struct pfr_trust *trust, const struct perfring_record *record)
{
	if (!is_timed_by_our_clock(trust, record))
		return 0;

	const uint64_t age = pfr_now() - record->time;

	return pfr_clock_read(CLOCK_REALTIME) - age;
}
