// SPDX-License-Identifier: MIT
#include "record/layout.h"

#include <assert.h>
#include <stdlib.h>

#include "base/error.h"
#include "record/format.h"

#define KNOWN_SAMPLE_FIELDS (PERFRING_SAMPLE_WEIGHT_STRUCT * 2 - 1)
#define KNOWN_READ_FIELDS (PERFRING_FORMAT_LOST * 2 - 1)
#define KNOWN_BRANCH_FIELDS (PERFRING_SAMPLE_BRANCH_COUNTERS * 2 - 1)

static_assert(offsetof(struct perfring_record, pid) ==
		      offsetof(struct perfring_record, attr) + sizeof(struct pfr_record_source),
	      "the owner is copied into a record in one piece");

static struct pfr_places place(const uint64_t *order, uint64_t sample_type)
{
	struct pfr_places places = { .end = sizeof(struct perf_event_header) };

	for (; *order; order++) {
		switch (*order & sample_type) {
		case 0:
			continue;
		case PERF_SAMPLE_IP:
			places.ip = places.end;
			break;
		case PERF_SAMPLE_TID:
			places.tid = places.end;
			break;
		case PERF_SAMPLE_TIME:
			places.time = places.end;
			break;
		case PERF_SAMPLE_ID:
		case PERF_SAMPLE_IDENTIFIER:
			/* The kernel writes the same in both, but tools fill in only the latter. */
			if (*order == PERF_SAMPLE_IDENTIFIER || !places.id)
				places.id = places.end;
			break;
		case PERF_SAMPLE_STREAM_ID:
			places.stream_id = places.end;
			break;
		case PERF_SAMPLE_CPU:
			places.cpu = places.end;
			break;
		case PERF_SAMPLE_PERIOD:
			places.period = places.end;
			break;
		default:
			break;
		}
		places.end += 8;
	}
	places.is_usual = places.tid && places.time && !places.stream_id;
	places.is_plain = !places.id && !places.cpu;
	return places;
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
		.owner = { .attr = &layout->attr, .context = context },
		.sample = place(pfr_sample_order, attr->sample_type),
		.trailer = place(pfr_trailer_order, attr->sample_id_all ? attr->sample_type : 0),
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
	const int ret = made ? pfr_layout_init(made, attr, context, error) : PFR_NO_MEMORY(error);

	if (ret < 0)
		free(made);
	*layout = ret < 0 ? NULL : made;
	return ret;
}

void perfring_layout_free(struct perfring_layout *layout)
{
	free(layout);
}
