// SPDX-License-Identifier: MIT
#include "stack/system.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/options.h"
#include "stack/unwind.h"

static bool add_folder(struct pfr_search *search, const char *start, size_t length,
		       const char *rest)
{
	char *folder;

	if (asprintf(&folder, "%.*s%s", (int)length, start, rest) < 0)
		return false;
	if (PFR_VECTOR_PUSH(&search->folders, folder))
		return true;
	free(folder);
	return false;
}

static int check_folder(const char *what, const char *path, struct perfring_error *error)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return PFR_FAIL_ERRNO(error, "cannot use the %s '%s'", what, path);
	if (!S_ISDIR(status.st_mode))
		return PFR_FAIL(error, ENOTDIR, "the %s '%s' is not a folder", what, path);
	return 0;
}

static int set_search(struct pfr_search *search, const struct perfring_system_options *options,
		      struct perfring_error *error)
{
	static const char usual[] = "/usr/lib/debug";
	const char *sysroot = options->sysroot ? options->sysroot : "";
	int result = *sysroot ? check_folder("sysroot", sysroot, error) : 0;

	for (const char *next = options->debug_folders; result == 0 && next && *next;) {
		const size_t length = strcspn(next, ":");

		if (length > 0 && !add_folder(search, next, length, ""))
			return PFR_NO_MEMORY(error);
		if (length > 0)
			result = check_folder("debug folder",
					      search->folders.items[search->folders.count - 1],
					      error);
		next += length + (next[length] == ':');
	}
	if (result < 0)
		return result;
	search->sysroot = strdup(sysroot);
	if (!search->sysroot ||
	    (*sysroot && !add_folder(search, sysroot, strlen(sysroot), usual)) ||
	    !add_folder(search, "", 0, usual))
		return PFR_NO_MEMORY(error);
	return 0;
}

int perfring_system_new(struct perfring_system **system,
			const struct perfring_system_options *options, struct perfring_error *error)
{
	struct perfring_system_options chosen;
	int result = PFR_OPTIONS_LOAD(&chosen, options, error);

	*system = NULL;
	if (result < 0)
		return result;
	if ((unsigned int)chosen.unwinder > PERFRING_UNWINDER_LIBUNWIND)
		return PFR_FAIL(error, EINVAL, "there is no unwinder %d", (int)chosen.unwinder);

	struct perfring_system *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->nobody.layout = ++made->serials;
	made->trust = (struct pfr_trust){ .machine = PFR_HOST_MACHINE,
					  .same_host = true,
					  .same_boot = true,
					  .same_kernel = true };
	result = set_search(&made->search, &chosen, error);
	if (result == 0 && chosen.unwinder == PERFRING_UNWINDER_LIBUNWIND)
		result = pfr_libunwind_new(&made->libunwind, error);
	if (result < 0)
		perfring_system_free(made);
	else
		*system = made;
	return result;
}

static void free_pointers(struct pfr_table *table)
{
	PFR_TABLE_FOR_EACH(void *, pointer, table)
		free(*pointer);
	pfr_table_free(table);
}

void perfring_system_free(struct perfring_system *system)
{
	if (!system)
		return;
	free_pointers(&system->described);
	free_pointers(&system->sources);
	pfr_table_free(&system->named);
	free_pointers(&system->symbols);
	pfr_table_free(&system->stacks);
	PFR_FOR_EACH(block, &system->blocks)
		free(*block);
	free(system->blocks.items);
	pfr_libunwind_free(system->libunwind);
	free(system->rows);
	pfr_table_free(&system->frame_sizes);
	pfr_table_free(&system->rules);
	pfr_processes_free(system);
	pfr_modules_free(system);
	pfr_kernel_free(&system->kernel);
	pfr_table_free(&system->trust.build_ids);
	PFR_FOR_EACH(folder, &system->search.folders)
		free(*folder);
	free(system->search.folders.items);
	free(system->search.sysroot);
	free(system);
}

int pfr_system_report(int result, struct perfring_error *error)
{
	if (result == -ENOMEM)
		return PFR_NO_MEMORY(error);
	if (result < 0 && pfr_shortage(result))
		return PFR_FAIL(
			error, -result,
			"out of descriptors for the traced programs' files, of which %d are "
			"kept open; raise ulimit -n",
			PFR_OPEN_FILE_COUNT);
	return result;
}

static int update_mappings(struct perfring_system *system, const struct perfring_record *record)
{
	const unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode == PERF_RECORD_MISC_KERNEL)
		return pfr_kernel_update(&system->kernel, record);
	return mode <= PERF_RECORD_MISC_USER ? pfr_process_mmap(system, record) : 0;
}

static PFR_NOINLINE int update(struct perfring_system *system, const struct perfring_record *record)
{
	const int result = pfr_trust_update(&system->trust, record->origin);

	if (result < 0)
		return result;
	switch (record->type) {
	case PERF_RECORD_FORK:
		return pfr_process_fork(system, record);
	case PERF_RECORD_EXIT:
		return pfr_process_exit(system, record->task.pid, record->task.tid);
	case PERF_RECORD_COMM:
		return pfr_process_comm(system, record);
	case PERF_RECORD_KSYMBOL:
		/* The new code may be where some that was named has been. */
		if (system->kernel.announced_named)
			pfr_table_free(&system->named);
		system->kernel.announced_named = false;
		return pfr_kernel_update(&system->kernel, record);
	default:
		return update_mappings(system, record);
	}
}

int perfring_system_update(struct perfring_system *system, const struct perfring_record *record,
			   struct perfring_error *error)
{
	const uint32_t wanted = 1U << PERF_RECORD_FORK | 1U << PERF_RECORD_EXIT |
				1U << PERF_RECORD_COMM | 1U << PERF_RECORD_MMAP |
				1U << PERF_RECORD_MMAP2 | 1U << PERF_RECORD_KSYMBOL;

	if (record->type >= 32 || !(wanted >> record->type & 1))
		return 0;
	return pfr_system_report(update(system, record), error);
}
