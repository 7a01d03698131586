/* SPDX-License-Identifier: MIT */
/* The parts of a capture. */
#ifndef PFR_CAPTURE_CAPTURE_H
#define PFR_CAPTURE_CAPTURE_H

#include <perfring/capture.h>

#include "base/cpus.h"
#include "stream/stream.h"

#define PFR_LANES 4U
#define PFR_GRAVES 256U

/* Where records wait for their turn: a ring, or a copy on the heap. */
struct pfr_store {
	struct pfr_block block;
	struct perfring_ring *ring; /* NULL for a copy */
};

struct pfr_copy {
	struct pfr_store store;
	struct pfr_copy *next;
	size_t size;
	_Alignas(8) unsigned char bytes[];
};

/* A ring that the capture reads. */
struct pfr_feed {
	struct pfr_store store;
	int owner_fd; /* the event that the ring belongs to, or -1 for a producer's */
	int cpu;
	uint64_t oldest_held;
	uint64_t lost_unreported; /* falls with each LOST record, and is topped up at the end */
};

struct pfr_descriptor {
	int fd;
	uint32_t event;
	pid_t task; /* or -1 for every task on its CPU */
	struct pfr_feed *feed;
	uint64_t id;
	bool redundant; /* its task turned out to have inherited the same event */
};

struct pfr_capture_event {
	struct perfring_capture_event_options options;
	struct perfring_tracepoint *tracepoint;
};

/* Which tasks a set of descriptors watches. */
struct pfr_scope {
	pid_t pid; /* as perf_event_open takes it */
	unsigned long flags;
	bool inherit;
	bool from_exec;
	bool system_wide_events; /* open those, and not the others */
};

/* What to keep from the caller, and what to tell it. */
struct pfr_screen {
	bool filters;		    /* CPU-wide events stand in for the targets' own */
	struct pfr_table processes; /* the targets then; the values are empty */
	struct pfr_table threads;

	bool may_repeat;	  /* some thread may have inherited what was also opened on it */
	struct pfr_table sources; /* the id heard first, by thread, event and CPU */
	int32_t graves[PFR_GRAVES];
	size_t next_grave;

	struct pfr_table execs; /* the names of processes between an exec and its first mapping */
};

enum pfr_capture_phase {
	PFR_CAPTURE_RUNNING,
	PFR_CAPTURE_DRAINING,
	PFR_CAPTURE_ENDED,
};

/* What a readable descriptor means. */
enum pfr_watch {
	PFR_WATCH_RING,
	PFR_WATCH_COUNTER, /* an eventfd or a timerfd, to be read */
	PFR_WATCH_THREAD,
	PFR_WATCH_PROCESS,
	PFR_WATCH_COMMAND,
};

struct perfring_capture {
	struct perfring_stream stream; /* first, so that a source's calls can convert back */
	struct perfring_capture_options options;
	struct pfr_cpus cpus;
	PFR_VECTOR(struct pfr_capture_event) events;
	int side_band; /* its index, or -1 */
	bool sealed;   /* the events are final, and their rings exist */

	PFR_VECTOR(struct pfr_descriptor) descriptors;
	PFR_VECTOR(int) other_fds;
	struct pfr_table opened_threads;
	size_t single_threads; /* of those, the ones that pass nothing on */
	bool covers_system;
	bool endless; /* some target has no end */
	size_t live_targets;
	struct perfring_command *command;
	bool owns_command;

	PFR_VECTOR(struct pfr_feed *) feeds;
	size_t first_feed[PFR_LANES]; /* then one for each CPU, in order */
	struct pfr_copy *copies;
	size_t copied_bytes;
	int64_t batch_bytes;

	int epoll_fd, timer_fd, wake_fd;
	enum pfr_capture_phase phase;
	bool finished; /* the targets have ended */
	uint64_t collected_at;
	uint64_t horizon;

	struct pfr_screen screen;
	PFR_VECTOR(char *) notices;
};

static inline const struct perfring_attr *pfr_capture_attr(const struct perfring_capture *capture,
							   size_t event)
{
	return capture->stream.events.all.items[event]->view.attr;
}

/* capture.c */
void pfr_capture_note(struct perfring_capture *capture, const char *format, ...) PFR_PRINTF(2);
int pfr_capture_watch(struct perfring_capture *capture, int fd, enum pfr_watch kind,
		      struct perfring_error *error);

/* feeds.c */
int pfr_feeds_open(struct perfring_capture *capture, struct perfring_error *error);
void pfr_feeds_close(struct perfring_capture *capture, size_t first);
struct pfr_feed *pfr_feeds_find(const struct perfring_capture *capture, size_t event, int cpu);

/* descriptors.c */
int pfr_descriptors_open(struct perfring_capture *capture, const struct pfr_scope *scope,
			 struct perfring_error *error);
void pfr_descriptors_close(struct perfring_capture *capture, size_t first);
/* How many pfr_descriptors_open needs for one thread. */
size_t pfr_descriptors_per_thread(const struct perfring_capture *capture);
int pfr_descriptors_disable_all(struct perfring_capture *capture, struct perfring_error *error);
int pfr_descriptors_report_losses(struct perfring_capture *capture, struct perfring_error *error);

/* drain.c */
int pfr_capture_fill(struct perfring_stream *stream, uint64_t deadline,
		     struct perfring_error *error);
/* Puts a record into the stream in the layout of `event`, with the id as given. */
int pfr_capture_inject(struct perfring_capture *capture, size_t event,
		       struct perfring_record record, const struct perfring_detail *detail,
		       struct perfring_error *error);

/* screen.c */
bool pfr_capture_screen(struct perfring_stream *stream, const struct perfring_record *record);
void pfr_screen_free(struct pfr_screen *screen);

#endif
