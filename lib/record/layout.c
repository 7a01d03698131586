// SPDX-License-Identifier: MIT
/* Compiling an attr into the offsets on which the decoder runs. */
#include "record/layout.h"

#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "record/format.h"

/* Each is a mask of every bit up to the newest that the library knows. */
#define KNOWN_SAMPLE_FIELDS (PERFRING_SAMPLE_WEIGHT_STRUCT * 2 - 1)
#define KNOWN_READ_FIELDS (PERFRING_FORMAT_LOST * 2 - 1)
#define KNOWN_BRANCH_FIELDS (PERFRING_SAMPLE_BRANCH_COUNTERS * 2 - 1)

static_assert(offsetof(struct perfring_record, pid) ==
		      offsetof(struct perfring_record, attr) + sizeof(struct pfr_record_source),
	      "the source is copied into a record in one piece");

static struct pfr_offsets find_offsets(const uint64_t *order, uint64_t sample_type)
{
	struct pfr_offsets offsets = { .end = sizeof(struct perf_event_header) };

	for (; *order; order++) {
		switch (*order & sample_type) {
		case 0:
			continue;
		case PERF_SAMPLE_IP:
			offsets.ip = offsets.end;
			break;
		case PERF_SAMPLE_TID:
			offsets.tid = offsets.end;
			break;
		case PERF_SAMPLE_TIME:
			offsets.time = offsets.end;
			break;
		case PERF_SAMPLE_ID:
		case PERF_SAMPLE_IDENTIFIER:
			/* The kernel writes the same in both, but tools fill in only the latter. */
			if (*order == PERF_SAMPLE_IDENTIFIER || !offsets.id)
				offsets.id = offsets.end;
			break;
		case PERF_SAMPLE_STREAM_ID:
			offsets.stream_id = offsets.end;
			break;
		case PERF_SAMPLE_CPU:
			offsets.cpu = offsets.end;
			break;
		case PERF_SAMPLE_PERIOD:
			offsets.period = offsets.end;
			break;
		default:
			break;
		}
		offsets.end += 8;
	}
	offsets.has_task_and_time = offsets.tid && offsets.time && !offsets.stream_id;
	offsets.lacks_id_and_cpu = !offsets.id && !offsets.cpu;
	return offsets;
}

static enum pfr_tail classify_tail(uint64_t sample_type)
{
	for (const uint64_t *field = pfr_sample_order; *field; field++)
		sample_type &= ~*field;
	if (sample_type == 0)
		return PFR_TAIL_NONE;
	return sample_type == PERF_SAMPLE_CALLCHAIN ? PFR_TAIL_CALLCHAIN : PFR_TAIL_MORE;
}

static int refuse_unknown(const char *member, uint64_t unknown, struct perfring_error *error)
{
	if (!unknown)
		return 0;
	return PFR_FAIL(error, EOPNOTSUPP,
			"bit %d of %s is newer than libperfring %s, which cannot tell the layout",
			__builtin_ctzll(unknown), member, PFR_VERSION);
}

int pfr_layout_init(struct perfring_layout *layout, const struct perfring_attr *attr, void *context,
		    struct perfring_error *error)
{
	const uint64_t branches =
		attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? attr->branch_sample_type : 0;

	if (refuse_unknown("sample_type", attr->sample_type & ~KNOWN_SAMPLE_FIELDS, error) ||
	    refuse_unknown("read_format", attr->read_format & ~KNOWN_READ_FIELDS, error) ||
	    refuse_unknown("branch_sample_type", branches & ~KNOWN_BRANCH_FIELDS, error))
		return -EOPNOTSUPP;

	*layout = (struct perfring_layout){
		.source = { .attr = &layout->attr, .context = context },
		.sample = find_offsets(pfr_sample_order, attr->sample_type),
		.trailer = find_offsets(pfr_trailer_order,
					attr->sample_id_all ? attr->sample_type : 0),
		.tail = classify_tail(attr->sample_type),
		.fixed_period = attr->freq ? 0 : attr->sample_period,
		.attr = *attr,
	};
	return 0;
}

int perfring_layout_new(struct perfring_layout **layout, const struct perfring_attr *attr,
			void *context, struct perfring_error *error)
{
	struct perfring_layout *made = malloc(sizeof(*made));

	*layout = NULL;
	if (!made)
		return PFR_NO_MEMORY(error);

	const int ret = pfr_layout_init(made, attr, context, error);

	if (ret < 0) {
		free(made);
		return ret;
	}
	*layout = made;
	return 0;
}

void perfring_layout_free(struct perfring_layout *layout)
{
	free(layout);
}
