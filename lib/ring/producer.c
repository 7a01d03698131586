// SPDX-License-Identifier: MIT
/*
 * The kernel's half of the protocol, in user space. A signal handler can start a record at any
 * point of another, but always finishes before the other goes on: so `depth` needs no atomic
 * update, and only the outermost writer publishes the head.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "ring/ring.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
/* Keeps the compiler from moving an access across the points where a handler may run. */
#define IN_THIS_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

struct perfring_producer {
	_Alignas(8) uint64_t head; /* the end of what is reserved */
	uint64_t known_tail;	   /* the reader's tail when it was last loaded */
	uint64_t woken_at;	   /* the head when the reader was last woken */
	uint64_t lost;
	uint64_t watermark;
	unsigned int depth; /* how many reservations are open */
	struct pfr_owner owner;
	size_t lost_record_size;
	struct perf_event_mmap_page *control;
	struct pfr_area data;
	struct pfr_area aux;
	size_t mapped_size;
	int fd;
	int wakeup_fd;
	struct perfring_attr attr;
};

static bool map_at(void *address, size_t size, int fd, size_t offset)
{
	return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		    (off_t)offset) != MAP_FAILED;
}

/* Maps an area twice in a row, so that what wraps is still contiguous. */
static bool map_twice(const struct pfr_area *area, int fd, size_t offset)
{
	if (area->size == 0)
		return true;
	return map_at(area->bytes, area->size, fd, offset) &&
	       map_at(area->bytes + area->size, area->size, fd, offset);
}

static int map_areas(struct perfring_producer *producer, size_t page, struct perfring_error *error)
{
	const size_t data_size = producer->data.size;
	const size_t aux_size = producer->aux.size;

	producer->mapped_size = page + 2 * data_size + 2 * aux_size;

	unsigned char *start =
		mmap(NULL, producer->mapped_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return PFR_FAIL_ERRNO(error, "cannot reserve addresses for a ring");
	producer->control = (void *)start;
	producer->data.bytes = start + page;
	producer->aux.bytes = start + page + 2 * data_size;
	if (!map_at(start, page, producer->fd, 0) ||
	    !map_twice(&producer->data, producer->fd, page) ||
	    !map_twice(&producer->aux, producer->fd, page + data_size))
		return PFR_FAIL_ERRNO(error, "cannot map shared memory for a ring");

	producer->control->data_offset = page;
	producer->control->data_size = data_size;
	producer->control->aux_offset = page + data_size;
	producer->control->aux_size = aux_size;
	return 0;
}

static int make_shared_memory(struct perfring_producer *producer, struct perfring_error *error)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	const off_t size = (off_t)page + (off_t)producer->data.size + (off_t)producer->aux.size;

	producer->fd = memfd_create("perfring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (producer->fd < 0 || PFR_RETRY(ftruncate(producer->fd, size)) < 0)
		return PFR_FAIL_ERRNO(error, "cannot make shared memory for a ring");
	/* Memory that shrinks under a reader would raise SIGBUS. */
	if (fcntl(producer->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
		return PFR_FAIL_ERRNO(error, "cannot seal the shared memory of a ring");
	return map_areas(producer, page, error);
}

static int choose_sizes(struct perfring_producer *producer,
			const struct perfring_producer_options *options,
			struct perfring_error *error)
{
	const struct perfring_record lost = { .type = PERF_RECORD_LOST, .attr = &producer->attr };
	int ret = perfring_record_encode(&lost, NULL, NULL, 0, error);

	if (ret < 0)
		return ret;
	producer->lost_record_size = (size_t)ret;

	producer->data.size = options->data_size ? options->data_size : PFR_RING_DEFAULT_SIZE;
	ret = pfr_ring_round(&producer->data.size, error);
	if (ret < 0)
		return ret;
	producer->watermark = options->watermark ? options->watermark : producer->data.size / 2;

	producer->aux.size = options->aux_size;
	return options->aux_size ? pfr_ring_round(&producer->aux.size, error) : 0;
}

static int set_up(struct perfring_producer *producer,
		  const struct perfring_producer_options *options, struct perfring_error *error)
{
	int ret = pfr_owner_claim(&producer->owner, error);

	if (ret < 0)
		return ret;
	ret = choose_sizes(producer, options, error);
	if (ret < 0)
		return ret;
	ret = make_shared_memory(producer, error);
	if (ret < 0)
		return ret;
	producer->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (producer->wakeup_fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot make an eventfd");
	/* Reading the clock is async-signal-safe only after this. */
	pfr_clock_refresh();
	return 0;
}

int perfring_producer_new(struct perfring_producer **producer, const struct perfring_attr *attr,
			  const struct perfring_producer_options *given,
			  struct perfring_error *error)
{
	struct perfring_producer_options options;
	int ret = PFR_OPTIONS_LOAD(&options, given, error);

	*producer = NULL;
	if (ret < 0)
		return ret;

	struct perfring_producer *made = malloc(sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	*made = (struct perfring_producer){ .fd = -1, .wakeup_fd = -1, .attr = *attr };
	ret = set_up(made, &options, error);
	if (ret < 0) {
		perfring_producer_free(made);
		return ret;
	}
	*producer = made;
	return 0;
}

void perfring_producer_free(struct perfring_producer *producer)
{
	if (!producer)
		return;
	if (producer->control)
		munmap(producer->control, producer->mapped_size);
	pfr_close(producer->fd);
	pfr_close(producer->wakeup_fd);
	free(producer);
}

int perfring_producer_fd(const struct perfring_producer *producer)
{
	return producer->fd;
}

int perfring_producer_wakeup_fd(const struct perfring_producer *producer)
{
	return producer->wakeup_fd;
}

uint64_t perfring_producer_lost(const struct perfring_producer *producer)
{
	return LOAD(producer->lost);
}

/* Returns a record that the producer itself writes, with the current time and no task. */
static struct perfring_record stamped(const struct perfring_producer *producer, uint32_t type)
{
	return (struct perfring_record){ .type = type,
					 .attr = &producer->attr,
					 .time = pfr_now(),
					 .pid = -1,
					 .tid = -1,
					 .cpu = -1 };
}

/* The reader's tail is in a contended cache line, so it is loaded only when room seems short. */
static bool has_room(struct perfring_producer *producer, uint64_t end)
{
	if (PFR_LIKELY(end - LOAD(producer->known_tail) <= producer->data.size))
		return true;

	const uint64_t tail = pfr_acquire(&producer->control->data_tail);

	STORE(producer->known_tail, tail);
	return end - tail <= producer->data.size;
}

/* Moves the head on by `size` bytes, if there is room, and gives where they start. */
static inline bool claim(struct perfring_producer *producer, size_t size, uint64_t *start)
{
	*start = LOAD(producer->head);
	/* The exchange fails if a signal handler has reserved in the meantime. */
	do {
		if (PFR_UNLIKELY(!has_room(producer, *start + size)))
			return false;
	} while (!__atomic_compare_exchange_n(&producer->head, start, *start + size, false,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return true;
}

static struct perf_event_header *start_record(const struct perfring_producer *producer,
					      uint64_t position, size_t size)
{
	struct perf_event_header *header = (void *)pfr_area_at(&producer->data, position);

	header->size = (uint16_t)size;
	return header;
}

/* Ends a reservation that has failed, and returns NULL. */
static PFR_NOINLINE struct perf_event_header *lose_record(struct perfring_producer *producer)
{
	__atomic_fetch_add(pfr_unreported_losses(producer->control), 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&producer->lost, 1, __ATOMIC_RELAXED);
	perfring_producer_commit(producer);
	return NULL;
}

/* A LOST record goes ahead of the caller's, in the same reservation. */
static PFR_NOINLINE struct perf_event_header *
reserve_after_losses(struct perfring_producer *producer, size_t size)
{
	const size_t ahead = producer->lost_record_size;
	uint64_t start;

	if (!claim(producer, ahead + size, &start))
		return lose_record(producer);

	struct perfring_record record = stamped(producer, PERF_RECORD_LOST);

	record.lost.lost =
		__atomic_exchange_n(pfr_unreported_losses(producer->control), 0, __ATOMIC_RELAXED);
	perfring_record_encode(&record, NULL, pfr_area_at(&producer->data, start), ahead, NULL);
	return start_record(producer, start + ahead, size);
}

struct perf_event_header *perfring_producer_reserve(struct perfring_producer *producer, size_t size)
{
	uint64_t start;

	if (PFR_UNLIKELY(!pfr_owner_is_caller(&producer->owner)))
		return NULL;
	STORE(producer->depth, LOAD(producer->depth) + 1);
	IN_THIS_ORDER();

	if (PFR_UNLIKELY(!pfr_is_record_size(size, PERFRING_RECORD_SIZE_MAX)))
		return lose_record(producer);
	if (PFR_UNLIKELY(LOAD(*pfr_unreported_losses(producer->control)) != 0))
		return reserve_after_losses(producer, size);
	if (PFR_UNLIKELY(!claim(producer, size, &start)))
		return lose_record(producer);
	return start_record(producer, start, size);
}

static PFR_NOINLINE void wake_reader(struct perfring_producer *producer, uint64_t head)
{
	const int saved = errno;

	STORE(producer->woken_at, head);
	eventfd_write(producer->wakeup_fd, 1);
	errno = saved;
}

void perfring_producer_commit(struct perfring_producer *producer)
{
	const unsigned int depth = LOAD(producer->depth);
	uint64_t head;

	if (PFR_UNLIKELY(!pfr_owner_is_caller(&producer->owner)))
		return;
	IN_THIS_ORDER();
	if (depth > 1) {
		STORE(producer->depth, depth - 1);
		return;
	}
	/* A handler that ran before the depth fell has left its record for us to publish. */
	do {
		STORE(producer->depth, 1);
		IN_THIS_ORDER();
		head = LOAD(producer->head);
		pfr_release(&producer->control->data_head, head);
		IN_THIS_ORDER();
		STORE(producer->depth, 0);
		IN_THIS_ORDER();
	} while (PFR_UNLIKELY(head != LOAD(producer->head)));
	if (PFR_UNLIKELY(head - LOAD(producer->woken_at) >= producer->watermark))
		wake_reader(producer, head);
}

int perfring_producer_emit(struct perfring_producer *producer, const struct perfring_record *record,
			   const struct perfring_detail *detail, struct perfring_error *error)
{
	struct perfring_record ours = *record;
	const int ret = pfr_ring_check_owner(&producer->owner, error);

	if (ret < 0)
		return ret;
	ours.attr = &producer->attr;

	const int size = perfring_record_encode(&ours, detail, NULL, 0, error);

	if (size < 0)
		return size;

	struct perf_event_header *header = perfring_producer_reserve(producer, (size_t)size);

	if (!header)
		return PFR_FAIL_FIXED(error, ENOSPC,
				      "the ring is full; the record is counted as lost");
	perfring_record_encode(&ours, detail, header, (size_t)size, NULL);
	perfring_producer_commit(producer);
	return 0;
}

size_t perfring_producer_write_aux(struct perfring_producer *producer, const void *data,
				   size_t size)
{
	if (!pfr_owner_is_caller(&producer->owner))
		return 0;

	struct perfring_record record = stamped(producer, PERF_RECORD_AUX);
	const uint64_t head = producer->control->aux_head;
	const uint64_t unread = head - pfr_acquire(&producer->control->aux_tail);
	const size_t room = producer->aux.size - (size_t)PFR_MIN(unread, producer->aux.size);
	const size_t fitted = PFR_MIN(size, room);

	if (fitted)
		memcpy(pfr_area_at(&producer->aux, head), data, fitted);
	pfr_release(&producer->control->aux_head, head + fitted);
	record.aux =
		(struct perfring_aux){ head, fitted, fitted < size ? PERF_AUX_FLAG_TRUNCATED : 0 };
	perfring_producer_emit(producer, &record, NULL, NULL);
	return fitted;
}
