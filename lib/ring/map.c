// SPDX-License-Identifier: MIT
/* Mapping a ring, within the limits on locked memory. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "ring/ring.h"

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

int pfr_ring_round(size_t *size, struct perfring_error *error)
{
	size_t rounded = page_size();

	if (*size > PFR_RING_SIZE_LIMIT)
		return PFR_FAIL(error, E2BIG, "a ring of %zu bytes is past the limit of %zu MiB",
				*size, PFR_RING_SIZE_LIMIT >> 20);
	while (rounded < *size)
		rounded *= 2;
	*size = rounded;
	return 0;
}

void pfr_ring_describe_limits(char *text, size_t capacity)
{
	struct rlimit memlock = { 0 };
	int64_t per_cpu = 0;

	getrlimit(RLIMIT_MEMLOCK, &memlock);
	pfr_read_number(&per_cpu, "%s/sys/kernel/perf_event_mlock_kb", pfr_procfs());
	snprintf(text, capacity,
		 "a user may lock %" PRId64
		 " KiB for each CPU (kernel.perf_event_mlock_kb) and then "
		 "%ju KiB (ulimit -l)",
		 per_cpu, (uintmax_t)memlock.rlim_cur >> 10);
}

static int explain_mmap(const char *what, size_t size, struct perfring_error *error)
{
	char limits[128];

	if (errno == EOPNOTSUPP)
		return PFR_FAIL(error, EOPNOTSUPP,
				"an AUX area needs a PMU that traces, such as intel_pt");
	if (errno == EINVAL)
		return PFR_FAIL(error, EINVAL,
				"the kernel refuses %s of %zu KiB here: an inherited event needs a "
				"CPU, and an event has only one ring",
				what, size >> 10);
	if (errno != EPERM)
		return PFR_FAIL_ERRNO(error, "cannot map %s of %zu KiB", what, size >> 10);
	pfr_ring_describe_limits(limits, sizeof(limits));
	return PFR_FAIL(error, EPERM,
			"%s of %zu KiB is too large: %s; ask for less, raise a limit or get "
			"CAP_IPC_LOCK",
			what, size >> 10, limits);
}

static void *map(const struct perfring_ring *ring, size_t size, uint64_t offset, bool writable)
{
	void *bytes = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
			   ring->fd, (off_t)offset);

	return bytes == MAP_FAILED ? NULL : bytes;
}

static int map_aux(struct perfring_ring *ring, size_t size, struct perfring_error *error)
{
	int ret = pfr_ring_round(&size, error);

	if (ret < 0)
		return ret;
	/* The kernel takes the area's place from the control page, so that must be writable. */
	if (ring->overwrite &&
	    mprotect(ring->control, ring->mapped_size, PROT_READ | PROT_WRITE) < 0)
		return PFR_FAIL_ERRNO(error, "cannot set up an AUX area");
	ring->control->aux_offset = ring->mapped_size;
	ring->control->aux_size = size;
	ring->aux = (struct pfr_area){ map(ring, size, ring->mapped_size, !ring->overwrite), size };
	return ring->aux.bytes ? 0 : explain_mmap("an AUX area", size, error);
}

/* A ring that is mapped read-only has no tail, which is what makes the kernel overwrite. */
static int map_event(struct perfring_ring *ring, const struct perfring_ring_options *options,
		     struct perfring_error *error)
{
	size_t size = options->data_size ? options->data_size : PFR_RING_DEFAULT_SIZE;
	const int ret = pfr_ring_round(&size, error);

	if (ret < 0)
		return ret;
	while (!(ring->control = map(ring, page_size() + size, 0, !ring->overwrite))) {
		if (errno != EPERM || options->data_size || size == page_size())
			return explain_mmap("a ring", size, error);
		size /= 2;
	}
	if (!options->data_size && size < PFR_RING_DEFAULT_SIZE) {
		const size_t used = (size_t)snprintf(ring->notice, sizeof(ring->notice),
						     "the ring shrank to %zu KiB: ", size >> 10);

		pfr_ring_describe_limits(ring->notice + used, sizeof(ring->notice) - used);
	}
	ring->mapped_size = page_size() + size;
	ring->data = (struct pfr_area){ (unsigned char *)ring->control + page_size(), size };
	return options->aux_size ? map_aux(ring, options->aux_size, error) : 0;
}

static bool is_area_size(uint64_t size)
{
	return size >= page_size() && size <= PFR_RING_SIZE_LIMIT && (size & (size - 1)) == 0;
}

/* A producer chose the sizes. They are read once, since it can still change them. */
static int map_shared_memory(struct perfring_ring *ring, uint64_t file_size,
			     struct perfring_error *error)
{
	struct perf_event_mmap_page control;

	if (pread(ring->fd, &control, sizeof(control), 0) != sizeof(control) ||
	    control.data_offset != page_size() || !is_area_size(control.data_size) ||
	    (control.aux_size && !is_area_size(control.aux_size)) ||
	    file_size < page_size() + control.data_size + control.aux_size)
		return PFR_FAIL(error, EINVAL, "the descriptor is neither a perf event nor a ring");
	if (ring->overwrite)
		return PFR_FAIL(error, EINVAL, "a producer's ring cannot be overwritten");

	const size_t size = (size_t)control.data_size;

	ring->mapped_size = page_size() + size;
	ring->control = map(ring, ring->mapped_size, 0, true);
	if (!ring->control)
		return PFR_FAIL_ERRNO(error, "cannot map the ring");
	ring->data = (struct pfr_area){ (unsigned char *)ring->control + page_size(), size };
	return control.aux_size ? map_aux(ring, (size_t)control.aux_size, error) : 0;
}

static int set_up(struct perfring_ring *ring, const struct perfring_ring_options *options,
		  struct perfring_error *error)
{
	struct stat status;

	if (fstat(ring->fd, &status) < 0)
		return PFR_FAIL_ERRNO(error, "cannot map a ring from descriptor %d", ring->fd);

	/* An event's descriptor has no size. */
	const int ret = status.st_size > 0
				? map_shared_memory(ring, (uint64_t)status.st_size, error)
				: map_event(ring, options, error);

	if (ret < 0)
		return ret;
	ring->position = ring->head = ring->published = pfr_acquire(&ring->control->data_tail);
	/* Made now, because reading must be async-signal-safe. */
	ring->copy = malloc(ring->overwrite ? ring->data.size
					    : PFR_MIN(ring->data.size, PERFRING_RECORD_SIZE_MAX));
	return ring->copy ? 0 : PFR_NO_MEMORY(error);
}

int perfring_ring_new(struct perfring_ring **ring, int fd,
		      const struct perfring_ring_options *given, struct perfring_error *error)
{
	struct perfring_ring_options options;
	int ret = PFR_OPTIONS_LOAD(&options, given, error);

	*ring = NULL;
	if (ret < 0)
		return ret;

	struct perfring_ring *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	made->fd = fd;
	made->overwrite = options.overwrite;
	ret = set_up(made, &options, error);
	if (ret < 0)
		perfring_ring_free(made);
	else
		*ring = made;
	return ret;
}

void perfring_ring_free(struct perfring_ring *ring)
{
	if (!ring)
		return;
	if (ring->aux.bytes)
		munmap(ring->aux.bytes, ring->aux.size);
	if (ring->control)
		munmap(ring->control, ring->mapped_size);
	free(ring->copy);
	free(ring);
}

size_t perfring_ring_size(const struct perfring_ring *ring)
{
	return ring->data.size;
}

const char *perfring_ring_notice(const struct perfring_ring *ring)
{
	return ring->notice[0] ? ring->notice : NULL;
}
