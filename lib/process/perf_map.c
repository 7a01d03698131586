// SPDX-License-Identifier: MIT
#include "process/perf_map.h"

#include <string.h>

#include "base/host.h"
#include "image/file.h"
#include "image/ranges.h"
#include "process/trust.h"

/* New lines are sorted apart from the rest until there are this many, and a sixteenth of all. */
#define FEWEST_TO_MERGE 1024U
#define TAIL_SIZE 256U
/* Where more lines than this have one address, each lookup would be too slow to give a name. */
#define REUSE_LIMIT 4096U

/* The lines that one read brought. */
struct batch {
	size_t end; /* in the text */
	struct pfr_moment written;
};

/* The file's contents since it was last truncated. A range's `value` is its name in `text`. */
struct edition {
	PFR_VECTOR(char) text;
	PFR_VECTOR(struct batch) batches;
	pfr_ranges older, newer;
};

struct pfr_perf_map {
	int fd;
	struct stat status;   /* at the last read */
	uint64_t complete_at; /* every line that was written before this has been read */
	bool lags;
	char tail[TAIL_SIZE]; /* the last bytes that were taken, to notice a rewrite by */
	size_t tail_size;
	/* Some runtimes write the whole file anew. Records from before that may still come. */
	struct edition previous, current;
};

struct pfr_perf_map *pfr_perf_map_new(int fd)
{
	struct pfr_perf_map *map = calloc(1, sizeof(*map));

	if (!map) {
		pfr_close(fd);
		return NULL;
	}
	map->fd = fd;
	return map;
}

static void free_edition(struct edition *edition)
{
	PFR_VECTOR_FREE(&edition->text);
	PFR_VECTOR_FREE(&edition->batches);
	PFR_VECTOR_FREE(&edition->older);
	PFR_VECTOR_FREE(&edition->newer);
}

void pfr_perf_map_free(struct pfr_perf_map *map)
{
	if (!map)
		return;
	pfr_close(map->fd);
	free_edition(&map->previous);
	free_edition(&map->current);
	free(map);
}

bool pfr_perf_map_lags(const struct pfr_perf_map *map)
{
	return map->lags;
}

/* Reading. */

/* Adds the line's range, if it has the right form. The name stays where it is in the text. */
static bool add_line(struct edition *edition, char *line)
{
	char *rest;
	const uint64_t start = strtoull(line, &rest, 16);
	const uint64_t size = strtoull(rest, &rest, 16);
	const char *name = rest + strspn(rest, " \t");
	const struct pfr_range range = { .start = start,
					 .size = (uint32_t)size,
					 .value = (uint32_t)(name - edition->text.items) };

	if (size > UINT32_MAX || name == rest || !*name)
		return true;
	return PFR_VECTOR_PUSH(&edition->newer, range);
}

static bool sort_lines(struct edition *edition)
{
	pfr_ranges *older = &edition->older, *newer = &edition->newer;

	if (newer->count < FEWEST_TO_MERGE + older->count / 16)
		return pfr_ranges_sort(newer);
	if (!PFR_VECTOR_RESERVE(older, older->count + newer->count))
		return false;
	PFR_FOR_EACH(range, newer)
		older->items[older->count++] = *range;
	PFR_VECTOR_FREE(newer);
	return pfr_ranges_sort(older);
}

/* Takes the `size` bytes of whole lines that lie just past the end of the text. */
static bool add_batch(struct edition *edition, size_t size, struct pfr_moment written)
{
	char *line = edition->text.items + edition->text.count;
	char *const last = line + size;
	const struct batch batch = { edition->text.count + size, written };

	if (!PFR_VECTOR_PUSH(&edition->batches, batch))
		return false;
	edition->text.count = batch.end;
	while (line < last) {
		char *end = memchr(line, '\n', (size_t)(last - line));

		*end = '\0';
		if (end > line && end[-1] == '\r')
			end[-1] = '\0';
		if (!add_line(edition, line))
			return false;
		line = end + 1;
	}
	return sort_lines(edition);
}

static bool was_rewritten(const struct pfr_perf_map *map)
{
	const size_t size = map->tail_size;
	char tail[TAIL_SIZE];

	return pfr_file_read(map->fd, map->current.text.count - size, tail, size) != size ||
	       memcmp(tail, map->tail, size) != 0;
}

static void start_edition(struct pfr_perf_map *map)
{
	free_edition(&map->previous);
	map->previous = map->current;
	map->current = (struct edition){ 0 };
	map->tail_size = 0;
}

/* The latest that the file can have been written to. It is never 0. */
static uint64_t last_write(const struct pfr_perf_map *map)
{
	const uint64_t now = pfr_now(), wall_time = pfr_clock_read(CLOCK_REALTIME);
	struct stat status;

	if (fstat(map->fd, &status) != 0)
		return now;

	const uint64_t modified = pfr_nanoseconds(status.st_mtim) + PFR_FILE_TIME_SLACK;
	const uint64_t age = wall_time - PFR_MIN(modified, wall_time);

	return age < now ? now - age : 1;
}

/* Reads on to `file_size`. A last line that has no end yet is left for the next time. */
static int read_lines(struct pfr_perf_map *map, size_t file_size)
{
	struct edition *edition = &map->current;
	const size_t taken = edition->text.count;

	map->lags = false;
	if (file_size <= taken)
		return 0;
	if (!PFR_VECTOR_RESERVE(&edition->text, file_size))
		return -ENOMEM;

	char *start = edition->text.items + taken;
	const size_t got = pfr_file_read(map->fd, taken, start, file_size - taken);
	const char *last_end = memrchr(start, '\n', got);
	const size_t size = last_end ? (size_t)(last_end + 1 - start) : 0;

	map->lags = size < got;
	if (size == 0)
		return 0;
	map->tail_size = PFR_MIN(size, TAIL_SIZE);
	memcpy(map->tail, start + size - map->tail_size, map->tail_size);

	const struct pfr_moment written = { map->complete_at, last_write(map) };

	if (add_batch(edition, size, written))
		return 0;
	/* Half a batch could give wrong names. The next read starts over. */
	free_edition(edition);
	map->tail_size = 0;
	map->complete_at = 0;
	return -ENOMEM;
}

int pfr_perf_map_read(struct pfr_perf_map *map)
{
	const uint64_t now = pfr_now();
	const bool has_changed = !pfr_file_unchanged(map->fd, &map->status);
	struct stat status;

	if (has_changed) {
		if (fstat(map->fd, &status) != 0)
			return 0;
		if (was_rewritten(map))
			start_edition(map);

		const int ret = read_lines(map, (size_t)PFR_MIN(status.st_size, PFR_TABLE_LIMIT));

		if (ret < 0)
			return ret;
		map->status = status;
	}
	/* An empty file may be a buffer that has not been flushed yet. */
	if (!map->lags && map->current.text.count > 0)
		map->complete_at = now;
	return has_changed;
}

/* Looking up. */

struct line {
	const char *name;
	uint64_t order; /* later lines have higher numbers, and all are above 0 */
	struct pfr_moment written;
};

/* Goes through the lines that cover one address, in no useful order. */
struct search {
	const struct pfr_perf_map *map;
	uint64_t address;
	size_t set; /* the current edition's two sets of ranges, then the previous edition's */
	size_t set_count;
	const struct pfr_range *range;
};

static struct pfr_moment time_of(const struct edition *edition, size_t offset)
{
	size_t low = 0, high = edition->batches.count - 1;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (edition->batches.items[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return edition->batches.items[low].written;
}

static bool next_line(struct search *search, struct line *line)
{
	for (; search->set < search->set_count; search->set++) {
		const bool is_current = search->set < 2;
		const struct edition *edition =
			is_current ? &search->map->current : &search->map->previous;
		const pfr_ranges *ranges = search->set % 2 ? &edition->newer : &edition->older;

		search->range = pfr_ranges_find(ranges, search->address, search->range);
		if (!search->range)
			continue;

		const uint32_t offset = search->range->value;

		line->name = edition->text.items + offset;
		line->order = is_current ? (uint64_t)PFR_TABLE_LIMIT + offset : offset;
		line->written = time_of(edition, offset);
		return true;
	}
	return false;
}

/* From when on the previous edition says nothing. */
static uint64_t end_of_previous(const struct pfr_perf_map *map)
{
	if (map->previous.text.count == 0)
		return 0;
	if (map->current.batches.count == 0)
		return UINT64_MAX;
	return map->current.batches.items[0].written.latest;
}

/* What the times say about the lines that cover an address. */
struct history {
	size_t count;
	uint64_t last_before; /* the order of the last line that is surely older than the moment */
	uint64_t first_written, last_written;
};

static struct history history_of(struct search search, struct pfr_moment moment)
{
	struct history history = { .first_written = UINT64_MAX };
	struct line line;

	while (history.count <= REUSE_LIMIT && next_line(&search, &line)) {
		history.count++;
		if (line.written.latest <= moment.earliest)
			history.last_before = PFR_MAX(history.last_before, line.order);
		history.first_written = PFR_MIN(history.first_written, line.written.earliest);
		history.last_written = PFR_MAX(history.last_written, line.written.latest);
	}
	return history;
}

struct pfr_perf_map_answer pfr_perf_map_find(const struct pfr_perf_map *map, uint64_t address,
					     struct pfr_moment moment)
{
	const uint64_t previous_ends = end_of_previous(map);
	struct search search = { map, address,
				 .set_count = moment.earliest < previous_ends ? 4 : 2 };
	const struct history history = history_of(search, moment);
	struct pfr_perf_map_answer answer = { history.count > 0, NULL, previous_ends };
	struct line line;

	if (history.count > REUSE_LIMIT)
		return answer;
	if (history.count > 1)
		answer.holds_from = PFR_MAX(answer.holds_from, history.last_written);

	/* Code that is older than all of its lines has the first, as when a map is written at exit.
	 */
	const uint64_t latest = PFR_MAX(moment.latest, history.first_written);

	while (next_line(&search, &line)) {
		const bool was_replaced = line.order < history.last_before;
		const bool came_later = line.written.earliest > latest;

		if (was_replaced || came_later)
			continue;
		if (answer.name && strcmp(answer.name, line.name) != 0) {
			answer.name = NULL;
			break;
		}
		answer.name = line.name;
	}
	return answer;
}
