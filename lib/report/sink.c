// SPDX-License-Identifier: MIT
#include "report/sink.h"

#include <stdlib.h>

#include "base/error.h"
#include "report/digits.h"

struct pfr_sink *pfr_sink_new(perfring_sink_fn *write, void *context)
{
	struct pfr_sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return NULL;
	sink->next = sink->bytes;
	sink->write = write;
	sink->context = context;
	sink->failure = 0;
	return sink;
}

int pfr_write_to_file(const void *bytes, size_t size, void *file)
{
	errno = 0;
	if (fwrite(bytes, 1, size, file) != size || fflush(file) != 0)
		return pfr_negative_errno();
	return 0;
}

void pfr_sink_drain(struct pfr_sink *sink)
{
	const size_t size = (size_t)(sink->next - sink->bytes);

	sink->next = sink->bytes;
	if (sink->failure < 0 || size == 0)
		return;

	const int ret = sink->write(sink->bytes, size, sink->context);

	sink->failure = PFR_MIN(ret, 0);
}

int pfr_sink_flush(struct pfr_sink *sink, struct perfring_error *error)
{
	pfr_sink_drain(sink);
	if (sink->failure == 0)
		return 0;
	errno = -sink->failure;
	return PFR_FAIL_ERRNO(error, "cannot write the output");
}

void pfr_sink_put_long(struct pfr_sink *sink, const char *bytes, size_t size)
{
	while (size > 0) {
		const size_t piece = PFR_MIN(size, PFR_SINK_SIZE);

		sink->next = mempcpy(pfr_sink_room(sink, piece), bytes, piece);
		bytes += piece;
		size -= piece;
	}
}

void pfr_sink_put_number(struct pfr_sink *sink, uint64_t number, unsigned int places)
{
	sink->next = pfr_put_fixed_point(pfr_sink_room(sink, PFR_NUMBER_ROOM), number, places);
}
