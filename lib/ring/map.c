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

/* Explains errno after a failed mmap of `what`, which is a noun with its article. */
static int explain_mmap(const char *what, size_t size, struct perfring_error *error)
{
	char limits[128];

	switch (errno) {
	case EOPNOTSUPP:
		return PFR_FAIL(error, EOPNOTSUPP,
				"an AUX area needs a PMU that traces, such as intel_pt");
	case EINVAL:
		return PFR_FAIL(error, EINVAL,
				"the kernel refuses %s of %zu KiB here: an inherited event needs a "
				"CPU, and an event has only one ring",
				what, size >> 10);
	case EPERM:
		pfr_ring_describe_limits(limits, sizeof(limits));
		return PFR_FAIL(
			error, EPERM,
			"%s of %zu KiB is too large: %s; ask for less, raise a limit or get "
			"CAP_IPC_LOCK",
			what, size >> 10, limits);
	default:
		return PFR_FAIL_ERRNO(error, "cannot map %s of %zu KiB", what, size >> 10);
	}
}

/* An area that is mapped read-only has no tail, which is what makes the kernel overwrite it. */
static void *map(const struct perfring_ring *ring, size_t size, uint64_t offset)
{
	const int protection = ring->overwrite ? PROT_READ : PROT_READ | PROT_WRITE;
	void *bytes = mmap(NULL, size, protection, MAP_SHARED, ring->fd, (off_t)offset);

	return bytes == MAP_FAILED ? NULL : bytes;
}

/* Maps the control page and a data area of `size` bytes. Sets errno if it returns false. */
static bool map_data(struct perfring_ring *ring, size_t size)
{
	ring->control = map(ring, page_size() + size, 0);
	if (!ring->control)
		return false;
	ring->mapped_size = page_size() + size;
	ring->data = (struct pfr_area){ (unsigned char *)ring->control + page_size(), size };
	return true;
}

static int map_aux(struct perfring_ring *ring, size_t size, struct perfring_error *error)
{
	const int ret = pfr_ring_round(&size, error);

	if (ret < 0)
		return ret;
	/* The kernel takes the area's place from the control page, so that must be writable. */
	if (ring->overwrite &&
	    mprotect(ring->control, ring->mapped_size, PROT_READ | PROT_WRITE) < 0)
		return PFR_FAIL_ERRNO(error, "cannot set up an AUX area");
	ring->control->aux_offset = ring->mapped_size;
	ring->control->aux_size = size;
	ring->aux = (struct pfr_area){ map(ring, size, ring->mapped_size), size };
	if (!ring->aux.bytes)
		return explain_mmap("an AUX area", size, error);
	return 0;
}

static void note_shrinking(struct perfring_ring *ring)
{
	const size_t used = (size_t)snprintf(ring->notice, sizeof(ring->notice),
					     "the ring shrank to %zu KiB: ", ring->data.size >> 10);

	pfr_ring_describe_limits(ring->notice + used, sizeof(ring->notice) - used);
}

static int map_kernel_ring(struct perfring_ring *ring, const struct perfring_ring_options *options,
			   struct perfring_error *error)
{
	const bool may_shrink = options->data_size == 0;
	size_t size = may_shrink ? PFR_RING_DEFAULT_SIZE : options->data_size;
	const int ret = pfr_ring_round(&size, error);

	if (ret < 0)
		return ret;
	while (!map_data(ring, size)) {
		if (errno != EPERM || !may_shrink || size == page_size())
			return explain_mmap("a ring", size, error);
		size /= 2;
	}
	if (may_shrink && size < PFR_RING_DEFAULT_SIZE)
		note_shrinking(ring);
	return options->aux_size ? map_aux(ring, options->aux_size, error) : 0;
}

static bool is_area_size(uint64_t size)
{
	const bool is_power_of_two = (size & (size - 1)) == 0;

	return is_power_of_two && size >= page_size() && size <= PFR_RING_SIZE_LIMIT;
}

static bool describes_a_ring(const struct perf_event_mmap_page *control, uint64_t file_size)
{
	if (control->data_offset != page_size() || !is_area_size(control->data_size))
		return false;
	if (control->aux_size && !is_area_size(control->aux_size))
		return false;
	return file_size >= page_size() + control->data_size + control->aux_size;
}

/* The producer chose the sizes. They are read once, since it can still change them. */
static int map_producer_ring(struct perfring_ring *ring, uint64_t file_size,
			     struct perfring_error *error)
{
	struct perf_event_mmap_page control;

	if (pread(ring->fd, &control, sizeof(control), 0) != sizeof(control) ||
	    !describes_a_ring(&control, file_size))
		return PFR_FAIL(error, EINVAL, "the descriptor is neither a perf event nor a ring");
	if (ring->overwrite)
		return PFR_FAIL(error, EINVAL, "a producer's ring cannot be overwritten");
	if (!map_data(ring, (size_t)control.data_size))
		return PFR_FAIL_ERRNO(error, "cannot map the ring");
	return control.aux_size ? map_aux(ring, (size_t)control.aux_size, error) : 0;
}

static int map_descriptor(struct perfring_ring *ring, const struct perfring_ring_options *options,
			  struct perfring_error *error)
{
	struct stat status;

	if (fstat(ring->fd, &status) < 0)
		return PFR_FAIL_ERRNO(error, "cannot map a ring from descriptor %d", ring->fd);
	/* An event's descriptor has no size. */
	if (status.st_size == 0) {
		ring->kind = PFR_RING_OF_EVENT;
		return map_kernel_ring(ring, options, error);
	}
	ring->kind = PFR_RING_OF_PRODUCER;
	return map_producer_ring(ring, (uint64_t)status.st_size, error);
}

static int prepare_reading(struct perfring_ring *ring, struct perfring_error *error)
{
	const uint64_t tail = pfr_acquire(&ring->control->data_tail);

	ring->published = ring->position = ring->head = ring->aux_searched = tail;
	/* The copy is allocated now, because reading must be async-signal-safe. */
	ring->copy = malloc(ring->overwrite ? ring->data.size
					    : PFR_MIN(ring->data.size, PERFRING_RECORD_SIZE_MAX));
	if (!ring->copy)
		return PFR_NO_MEMORY(error);
	return pfr_owner_claim(&ring->owner, error);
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
	ret = map_descriptor(made, &options, error);
	if (ret < 0)
		goto fail;
	ret = prepare_reading(made, error);
	if (ret < 0)
		goto fail;
	*ring = made;
	return 0;

fail:
	perfring_ring_free(made);
	return ret;
}

int pfr_ring_adopt(struct perfring_ring **ring, void *control_page, void *data, size_t data_size,
		   struct perfring_error *error)
{
	*ring = NULL;
	if (!is_area_size(data_size))
		return PFR_FAIL(error, EINVAL, "a ring cannot have %zu bytes", data_size);

	struct perfring_ring *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	*made = (struct perfring_ring){ .control = control_page,
					.data = { data, data_size },
					.fd = -1,
					.kind = PFR_RING_ADOPTED };

	const int ret = prepare_reading(made, error);

	if (ret < 0) {
		perfring_ring_free(made);
		return ret;
	}
	*ring = made;
	return 0;
}

static bool must_unmap(const struct perfring_ring *ring)
{
	/* A fork does not copy an event's mappings, so a child may have other memory there by now.
	 */
	if (ring->kind == PFR_RING_OF_EVENT)
		return pfr_owner_is_caller(&ring->owner);
	return ring->kind == PFR_RING_OF_PRODUCER;
}

void perfring_ring_free(struct perfring_ring *ring)
{
	if (!ring)
		return;
	if (must_unmap(ring)) {
		if (ring->aux.bytes)
			munmap(ring->aux.bytes, ring->aux.size);
		if (ring->control)
			munmap(ring->control, ring->mapped_size);
	}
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
