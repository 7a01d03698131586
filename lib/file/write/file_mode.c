// SPDX-License-Identifier: MIT
/*
 * File mode. The features stand before the data, and only their list follows it, where perf expects
 * that. Each flush moves the list, so the file is a whole recording at all times.
 */
#include "base/error.h"
#include "file/write/mode.h"

struct file {
	struct pfr_disk_header header; /* as the file has it now */
	uint64_t features;	       /* a bit for each section that is in use */
	struct pfr_disk_section sections[PFR_WRITTEN_FEATURE_LIMIT];
	size_t list_size; /* of the list that follows the data now */
};

static void set_section(struct file *file, enum pfr_feature feature, uint64_t offset, uint64_t size)
{
	file->features |= UINT64_C(1) << feature;
	file->sections[feature] = (struct pfr_disk_section){ offset, size };
}

static void build_list(struct pfr_builder *out, const struct file *file)
{
	for (unsigned int feature = 0; feature < PFR_WRITTEN_FEATURE_LIMIT; feature++)
		if (file->features >> feature & 1)
			pfr_build(out, &file->sections[feature], sizeof(file->sections[feature]));
}

/* The ids of all events come first. Each attr is followed by the section of its own. */
static void build_events(struct pfr_builder *out, struct file *file,
			 const struct pfr_description *description)
{
	const size_t count = pfr_events_count(description->events);
	struct pfr_disk_section ids = { .offset = out->count };

	for (size_t i = 0; i < count; i++)
		pfr_build_event_ids(out, pfr_events_at(description->events, i));
	file->header.attr_size = description->attr_size + sizeof(ids);
	file->header.attrs =
		(struct pfr_disk_section){ out->count, file->header.attr_size * count };
	for (size_t i = 0; i < count; i++) {
		const struct pfr_event *event = pfr_events_at(description->events, i);

		ids.size = event->view.id_count * sizeof(uint64_t);
		pfr_build_attr(out, event, description->attr_size);
		pfr_build(out, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
}

static void build_features(struct pfr_builder *out, struct file *file,
			   const struct pfr_description *description)
{
	for (unsigned int feature = 0; feature < PFR_WRITTEN_FEATURE_LIMIT; feature++) {
		const size_t start = out->count;

		pfr_build_feature(out, description, feature);
		if (out->count > start)
			set_section(file, feature, start, out->count - start);
	}
	pfr_build_padding(out, 0, 8);

	/* A copy of the list, so that a file that is cut short keeps its features. */
	build_list(out, file);
	pfr_build_u64(out, file->features);
	pfr_build(out, PFR_EARLY_LIST_MAGIC, strlen(PFR_EARLY_LIST_MAGIC));
}

static int begin(void **state, struct pfr_output *output, const struct pfr_description *description,
		 struct perfring_error *error)
{
	struct file *file = calloc(1, sizeof(*file));
	struct pfr_builder out = { 0 };

	*state = file;
	if (!file)
		return PFR_NO_MEMORY(error);
	file->header.magic = PFR_FILE_MAGIC;
	file->header.size = sizeof(file->header);
	/* The first flush writes the header. */
	pfr_build_zeros(&out, sizeof(file->header));
	build_events(&out, file, description);
	build_features(&out, file, description);
	file->header.data.offset = out.count;

	const int ret = out.failed ? PFR_NO_MEMORY(error)
				   : pfr_output_write_at(output, out.items, out.count, 0, error);

	free(out.items);
	return ret;
}

static uint64_t data_end(const struct file *file)
{
	return file->header.data.offset + file->header.data.size;
}

static int write_header(struct file *file, struct pfr_output *output, uint64_t features,
			struct perfring_error *error)
{
	file->header.features[0] = features;
	return pfr_output_write_at(output, &file->header, sizeof(file->header), 0, error);
}

/*
 * Writes `bytes` after the data, over the old list. All that lies beyond that list goes first, so
 * that running out of space harms nothing. While the list is overwritten, the header has none.
 */
static int replace_list(struct file *file, struct pfr_output *output,
			const struct pfr_builder *bytes, struct perfring_error *error)
{
	const size_t overlap = file->list_size;
	int ret = pfr_output_write_at(output, bytes->items + overlap, bytes->count - overlap,
				      data_end(file) + overlap, error);

	if (ret < 0 || overlap == 0)
		return ret;
	ret = write_header(file, output, 0, error);
	if (ret < 0)
		return ret;
	return pfr_output_write_at(output, bytes->items, overlap, data_end(file), error);
}

/* The build ids follow the list, which has one more entry for them. */
static void build_list_and_build_ids(struct pfr_builder *out, struct file *file,
				     const struct pfr_builder *build_ids)
{
	const unsigned int entries = (unsigned int)__builtin_popcountll(file->features) + 1;
	const uint64_t offset =
		data_end(file) + out->count + entries * sizeof(struct pfr_disk_section);

	set_section(file, PFR_FEATURE_BUILD_ID, offset, build_ids->count);
	build_list(out, file);
	pfr_build(out, build_ids->items, build_ids->count);
}

static int mark_finished(const struct file *file, struct pfr_output *output,
			 struct perfring_error *error)
{
	const struct pfr_disk_section *feature = &file->sections[PFR_FEATURE_VERSION];
	const uint64_t version_at =
		feature->offset + feature->size - sizeof(struct pfr_disk_version);
	const uint32_t finished = 1;

	return pfr_output_write_at(output, &finished, sizeof(finished),
				   version_at + offsetof(struct pfr_disk_version, finished), error);
}

static int append(void *state, struct pfr_output *output, const struct pfr_batch *batch,
		  struct perfring_error *error)
{
	struct file *file = state;
	struct pfr_builder *out = batch->records;
	const size_t data_size = out->count;

	if (batch->is_last)
		build_list_and_build_ids(out, file, batch->build_ids);
	else
		build_list(out, file);
	if (out->failed)
		return PFR_NO_MEMORY(error);

	int ret = replace_list(file, output, out, error);

	if (ret < 0)
		return ret;
	file->header.data.size += data_size;
	file->list_size = out->count - data_size;
	out->count = 0;
	ret = write_header(file, output, file->features, error);
	if (ret < 0 || !batch->is_last)
		return ret;
	return mark_finished(file, output, error);
}

/* perf refuses a file whose attrs are longer than its own, so they are kept short. */
const struct pfr_mode pfr_file_mode = { .least_attr_size = 112, .begin = begin, .append = append };
