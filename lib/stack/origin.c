// SPDX-License-Identifier: MIT
/* What this machine's files, kernel and clocks can say about a recording. */
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/host.h"
#include "image/identity.h"
#include "stack/system.h"

static uint64_t path_key(const char *path)
{
	return pfr_hash(path, strlen(path), 0);
}

struct perfring_build_id pfr_trust_build_id(const struct pfr_trust *trust, const char *path)
{
	const struct perfring_build_id *id = pfr_table_find(&trust->build_ids, path_key(path));

	return id ? *id : (struct perfring_build_id){ 0 };
}

/* A pipe brings its build ids bit by bit, so this takes those that are new. */
static int learn_build_ids(struct pfr_trust *trust, const struct perfring_origin *origin)
{
	for (; trust->file_count < origin->file_count; trust->file_count++) {
		const struct perfring_origin_file *file = &origin->files[trust->file_count];
		const size_t before = trust->build_ids.count;
		struct perfring_build_id *id =
			pfr_table_insert(&trust->build_ids, path_key(file->path), sizeof(*id));

		if (!id)
			return -ENOMEM;
		if (trust->build_ids.count > before)
			*id = file->build_id;
		else if (!pfr_build_id_equal(id, &file->build_id))
			id->size = 0; /* two files had this path, so it identifies neither */
	}
	return 0;
}

static uint16_t machine_named(const char *arch)
{
	if (strcmp(arch, "x86_64") == 0 || strcmp(arch, "amd64") == 0)
		return EM_X86_64;
	if (strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0)
		return EM_AARCH64;
	return *arch ? EM_NONE : EM_NUM;
}

int pfr_trust_adopt(struct pfr_trust *trust, const struct perfring_origin *origin)
{
	struct perfring_build_id running = { 0 };
	struct utsname host = { 0 };
	char boot_id[64] = "";

	*trust = (struct pfr_trust){ .origin = origin,
				     .file_count = origin == trust->origin ? trust->file_count : 0,
				     .build_ids = trust->build_ids,
				     .machine = machine_named(origin->arch) };

	int result = learn_build_ids(trust, origin);

	if (result == 0)
		result = pfr_kernel_build_id(&running);
	if (result == 0)
		result = pfr_shortage((int)pfr_read_text(
			boot_id, sizeof(boot_id), "%s/sys/kernel/random/boot_id", pfr_procfs()));
	if (result < 0)
		return result;
	uname(&host);

	const struct perfring_build_id recorded = pfr_trust_build_id(trust, "[kernel.kallsyms]");

	trust->same_boot = *origin->boot_id && strcmp(origin->boot_id, boot_id) == 0;
	trust->same_host = trust->same_boot ||
			   (*origin->hostname && strcmp(origin->hostname, host.nodename) == 0);
	trust->same_kernel =
		trust->same_host && (trust->same_boot || !*origin->boot_id) &&
		strcmp(origin->kernel_release, host.release) == 0 &&
		(!recorded.size || !running.size || pfr_build_id_equal(&recorded, &running));
	return 0;
}

uint64_t pfr_wall_time(clockid_t clock, uint64_t time)
{
	struct timespec now, wall;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, &wall);
	return time + pfr_nanoseconds(wall) - pfr_nanoseconds(now);
}

uint64_t pfr_trust_time(const struct pfr_trust *trust, const struct perfring_record *record)
{
	if (!trust->same_boot || record->time == 0 || !record->attr || !record->attr->use_clockid ||
	    record->attr->clockid != CLOCK_MONOTONIC)
		return 0;
	return pfr_wall_time(CLOCK_MONOTONIC, record->time);
}
