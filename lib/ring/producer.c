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

#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "ring/ring.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
/* Keeps the compiler from moving an access across the points where a handler may run. */
#define IN_THIS_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)

struct perfring_producer {
	_Alignas(8) uint64_t head; /* of what is reserved */
	uint64_t known_tail;
	uint64_t woken_at;
	uint64_t unreported;
	uint64_t lost;
	uint64_t watermark;
	unsigned int depth;
	size_t lost_record_size;
	struct perf_event_mmap_page *control;
	struct pfr_area data;
	struct pfr_area aux;
	size_t mapped_size;
	int fd;
	int wakeup_fd;
	struct perfring_attr attr;
};

/* The control page, then each area twice in a row, so that what wraps is still contiguous. */
static int map_areas(struct perfring_producer *producer, size_t page)
{
	const size_t data = producer->data.size, aux = producer->aux.size;
	const struct {
		size_t size, offset;
	} pieces[] = {
		{ page + data, 0 }, { data, page }, { aux, page + data }, { aux, page + data }
	};

	producer->mapped_size = page + 2 * data + 2 * aux;

	unsigned char *next =
		mmap(NULL, producer->mapped_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (next == MAP_FAILED)
		return -1;
	producer->control = (void *)next;
	producer->data.bytes = next + page;
	producer->aux.bytes = next + page + 2 * data;
	for (size_t i = 0; i < PFR_COUNT(pieces) && pieces[i].size; next += pieces[i++].size)
		if (mmap(next, pieces[i].size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			 producer->fd, (off_t)pieces[i].offset) == MAP_FAILED)
			return -1;
	producer->control->data_offset = page;
	producer->control->data_size = data;
	producer->control->aux_offset = page + data;
	producer->control->aux_size = aux;
	return 0;
}

static int set_up(struct perfring_producer *producer,
		  const struct perfring_producer_options *options, struct perfring_error *error)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	const struct perfring_record lost = { .type = PERF_RECORD_LOST, .attr = &producer->attr };

	producer->data.size = options->data_size ? options->data_size : PFR_RING_DEFAULT_SIZE;
	producer->aux.size = options->aux_size;
	if (pfr_ring_round(&producer->data.size, error) < 0 ||
	    (options->aux_size && pfr_ring_round(&producer->aux.size, error) < 0))
		return -E2BIG;
	producer->watermark = options->watermark ? options->watermark : producer->data.size / 2;
	producer->lost_record_size = (size_t)perfring_record_encode(&lost, NULL, NULL, 0, NULL);

	/* Sealed, since memory that shrinks under a reader raises SIGBUS. */
	producer->fd = memfd_create("perfring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (producer->fd < 0 ||
	    PFR_RETRY(ftruncate(producer->fd, (off_t)page + (off_t)producer->data.size +
						      (off_t)producer->aux.size)) < 0 ||
	    fcntl(producer->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0 ||
	    map_areas(producer, page) < 0)
		return PFR_FAIL_ERRNO(error, "cannot make shared memory for a ring");
	producer->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return producer->wakeup_fd < 0 ? PFR_FAIL_ERRNO(error, "cannot make an eventfd") : 0;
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
	if (ret < 0)
		perfring_producer_free(made);
	else
		*producer = made;
	return ret;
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

/* A record of the producer's own, stamped now. */
static struct perfring_record stamped(const struct perfring_producer *producer, uint32_t type)
{
	return (struct perfring_record){ .type = type,
					 .attr = &producer->attr,
					 .time = pfr_now(),
					 .pid = -1,
					 .tid = -1,
					 .cpu = -1 };
}

/* The reader's tail is in a contended cache line, so it is read only when the last one is short. */
static bool has_room(struct perfring_producer *producer, uint64_t end)
{
	if (PFR_LIKELY(end - LOAD(producer->known_tail) <= producer->data.size))
		return true;

	const uint64_t tail = pfr_acquire(&producer->control->data_tail);

	STORE(producer->known_tail, tail);
	return end - tail <= producer->data.size;
}

static PFR_NOINLINE void report_losses(struct perfring_producer *producer, uint64_t position)
{
	struct perfring_record record = stamped(producer, PERF_RECORD_LOST);

	record.lost.lost = __atomic_exchange_n(&producer->unreported, 0, __ATOMIC_RELAXED);
	perfring_record_encode(&record, NULL, pfr_area_at(&producer->data, position),
			       producer->lost_record_size, NULL);
}

struct perf_event_header *perfring_producer_reserve(struct perfring_producer *producer, size_t size)
{
	const bool possible = size - 1 < PERFRING_RECORD_SIZE_MAX && size % 8 == 0;

	STORE(producer->depth, LOAD(producer->depth) + 1);
	IN_THIS_ORDER();

	const size_t notice = LOAD(producer->unreported) ? producer->lost_record_size : 0;
	uint64_t start = LOAD(producer->head);

	do {
		if (PFR_UNLIKELY(!possible || !has_room(producer, start + notice + size))) {
			__atomic_fetch_add(&producer->unreported, 1, __ATOMIC_RELAXED);
			__atomic_fetch_add(&producer->lost, 1, __ATOMIC_RELAXED);
			perfring_producer_commit(producer);
			return NULL;
		}
	} while (!__atomic_compare_exchange_n(&producer->head, &start, start + notice + size, false,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	if (PFR_UNLIKELY(notice))
		report_losses(producer, start);

	struct perf_event_header *header = (void *)pfr_area_at(&producer->data, start + notice);

	header->size = (uint16_t)size;
	return header;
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
