// SPDX-License-Identifier: MIT
/* The /tmp/perf-PID.map in which a runtime names the code that it makes: "START SIZE NAME" lines.
 */
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/host.h"
#include "stack/system.h"

/* File times come from a coarser clock than records do. */
#define CLOCK_SLACK_NS (50 * PFR_MILLISECOND)

struct pfr_jit *pfr_jit_new(const struct pfr_process *process)
{
	struct pfr_jit *jit = malloc(sizeof(*jit));

	if (jit)
		*jit = (struct pfr_jit){ .pid = process->pid,
					 .facts = { geteuid(), process->pid, 0 },
					 .born_ns = process->born_ns,
					 .fd = -1 };
	return jit;
}

void pfr_jit_free(struct pfr_jit *jit)
{
	if (!jit)
		return;
	pfr_close(jit->fd);
	pfr_symbols_free(&jit->symbols);
	free(jit);
}

/* Takes `fd`, which may be an error, if the process can have written it. Anyone can write /tmp. */
static int consider(struct pfr_jit *jit, int fd)
{
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink <= 1 &&
	    (status.st_uid == jit->facts.owner || status.st_uid == 0) &&
	    pfr_nanoseconds(status.st_mtim) + CLOCK_SLACK_NS >= jit->born_ns)
		jit->fd = fd;
	else
		pfr_close(fd);
	return pfr_shortage(fd);
}

static int open_through_process(struct pfr_jit *jit)
{
	struct pfr_process_facts facts;
	const int result = pfr_process_facts(&facts, jit->pid);

	if (result < 0 || (jit->facts.started_ns && jit->facts.started_ns != facts.started_ns))
		return pfr_shortage(result);
	jit->facts = facts;
	if (!jit->born_ns)
		jit->born_ns = pfr_wall_time(CLOCK_BOOTTIME, facts.started_ns);
	return consider(jit, pfr_file_open(O_NOFOLLOW, "%s/%d/root/tmp/perf-%d.map", pfr_procfs(),
					   jit->pid, facts.inner_pid));
}

static int open_map(struct pfr_jit *jit, const struct perfring_system *system)
{
	const char *sysroot = system->search.sysroot;
	int result = 0;

	if (jit->fd >= 0 || jit->ended)
		return 0;
	if (!system->trust.origin)
		result = open_through_process(jit);
	else if (*sysroot)
		result = consider(
			jit, pfr_file_open(O_NOFOLLOW, "%s/tmp/perf-%d.map", sysroot, jit->pid));
	if (result == 0 && jit->fd < 0 && system->trust.same_kernel &&
	    jit->facts.inner_pid == jit->pid)
		result = consider(jit, pfr_file_open(O_NOFOLLOW, "/tmp/perf-%d.map", jit->pid));
	return result;
}

int pfr_jit_watch(struct pfr_jit *jit, const struct perfring_system *system)
{
	jit->attempts++;
	return (jit->attempts & (jit->attempts - 1)) == 0 ? open_map(jit, system) : 0;
}

/* The names stay where they are in the text. A last line with no end is still being written. */
static bool parse(struct pfr_symbols *symbols)
{
	char *line = symbols->names.items, *const last = line + symbols->names.count;

	for (char *end, *name; (end = memchr(line, '\n', (size_t)(last - line))); line = end + 1) {
		*(end > line && end[-1] == '\r' ? end - 1 : end) = '\0';

		struct pfr_range symbol = { .start = strtoull(line, &name, 16) };
		const uint64_t size = strtoull(name, &name, 16);

		symbol.size = (uint32_t)size;
		symbol.value = (uint32_t)(name + strspn(name, " \t") - symbols->names.items);
		if (size == symbol.size && (*name == ' ' || *name == '\t') &&
		    *pfr_symbol_name(symbols, &symbol) &&
		    !PFR_VECTOR_PUSH(&symbols->ranges, symbol))
			return false;
	}
	return pfr_ranges_sort(&symbols->ranges);
}

static int refresh(struct pfr_jit *jit, const struct perfring_system *system)
{
	struct pfr_symbols symbols = { 0 };
	struct stat status;
	const int result = open_map(jit, system);

	if (jit->fd < 0 || pfr_file_unchanged(jit->fd, &jit->status) ||
	    fstat(jit->fd, &status) != 0 || status.st_size > PFR_TABLE_LIMIT)
		return result;
	symbols.names.items = malloc((size_t)status.st_size + 1);
	if (!symbols.names.items)
		return -ENOMEM;
	symbols.names.count =
		pfr_file_read(jit->fd, 0, symbols.names.items, (size_t)status.st_size);
	if (!parse(&symbols)) {
		pfr_symbols_free(&symbols);
		return -ENOMEM;
	}
	pfr_symbols_free(&jit->symbols);
	jit->symbols = symbols;
	jit->status = status;
	return 0;
}

int pfr_jit_end(struct pfr_jit *jit, const struct perfring_system *system)
{
	const int result = refresh(jit, system);

	if (result < 0)
		return result;
	pfr_close(jit->fd);
	jit->fd = -1;
	jit->ended = true;
	return 0;
}

/* Where code took the place of other code, the later line holds. */
static const struct pfr_range *find(const struct pfr_jit *jit, uint64_t address)
{
	const struct pfr_range *latest = NULL;

	for (const struct pfr_range *symbol = NULL;
	     (symbol = pfr_ranges_find(&jit->symbols.ranges, address, symbol));)
		if (!latest || symbol->value > latest->value)
			latest = symbol;
	return latest;
}

int pfr_jit_name(struct pfr_jit *jit, const struct perfring_system *system, uint64_t address,
		 const char **name)
{
	const int result = find(jit, address) ? 0 : refresh(jit, system);
	const struct pfr_range *symbol = find(jit, address);

	*name = symbol ? pfr_symbol_name(&jit->symbols, symbol) : NULL;
	return result;
}
