// SPDX-License-Identifier: MIT
/* An open recording: puts the steps of reading together, as the source of a stream. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/host.h"
#include "base/options.h"
#include "file/read/decompress.h"
#include "file/read/folder.h"
#include "file/read/intake.h"
#include "file/read/salvage.h"
#include "file/read/sections.h"
#include "file/read/tool.h"
#include "stream/source.h"

/* A wait for a pipe is cut into steps this long, so that another thread can stop the stream. */
#define STOP_CHECK_MS 100

struct perfring_file {
	struct perfring_stream *stream;
	struct pfr_recording recording;
	struct pfr_intake *intake;
};

static struct pfr_input *main_input(const struct perfring_file *file)
{
	return pfr_intake_input(file->intake, 0);
}

static int wait_ms(uint64_t deadline)
{
	if (deadline == 0)
		return 0;
	if (deadline == UINT64_MAX)
		return STOP_CHECK_MS;

	const uint64_t now = pfr_now();

	if (deadline <= now)
		return 0;
	return (int)PFR_MIN((deadline - now - 1) / PFR_MILLISECOND + 1, STOP_CHECK_MS);
}

static int fill_stream(void *context, uint64_t deadline, struct perfring_error *error)
{
	struct perfring_file *file = context;

	for (;;) {
		const bool all_read =
			pfr_stream_is_stopping(file->stream) || pfr_intake_has_ended(file->intake);
		int ret = pfr_order_advance(file->recording.order, all_read, error);

		if (ret != 0 || all_read)
			return ret;

		const int timeout_ms = wait_ms(deadline);

		ret = pfr_intake_read(file->intake, timeout_ms);
		if (ret == -EINTR)
			return PFR_FAIL_FIXED(error, EINTR, "a signal came");
		if (ret == -EAGAIN && timeout_ms == 0)
			return PFR_FAIL_FIXED(error, EAGAIN, "no record came in time");
	}
}

static int end_stream(void *context, struct perfring_error *error)
{
	struct perfring_file *file = context;
	const struct pfr_input *input = main_input(file);
	struct perfring_error cause;

	/* A stream that was stopped has not read far enough to know. */
	if (pfr_header_is_unfinished(file->recording.header) &&
	    pfr_intake_has_ended(file->intake)) {
		pfr_error_set(&cause, ENODATA,
			      "the recording is incomplete: its writer was killed, failed, or is "
			      "still running");
		pfr_damage_add(file->recording.damage, input, pfr_input_position(input), &cause);
	}
	return pfr_damage_report(file->recording.damage, error);
}

static int set_up(struct perfring_file *file, const struct perfring_file_options *options,
		  struct perfring_error *error)
{
	static const struct pfr_stream_source source = { .fill = fill_stream, .end = end_stream };
	struct pfr_recording *recording = &file->recording;
	int ret = pfr_header_new(&recording->header, error);

	if (ret < 0)
		return ret;

	const struct pfr_stream_setup setup = {
		.source = &source,
		.context = file,
		.origin = pfr_header_view(recording->header)->origin,
		.keeps_order = options->file_order,
	};

	ret = pfr_stream_new(&file->stream, &setup, error);
	if (ret < 0)
		return ret;
	recording->events = pfr_stream_events(file->stream);
	ret = pfr_catalog_new(&recording->catalog, recording->events, error);
	if (ret < 0)
		return ret;
	ret = pfr_order_new(&recording->order, file->stream, options, error);
	if (ret < 0)
		return ret;
	ret = pfr_damage_new(&recording->damage, recording->header, error);
	if (ret < 0)
		return ret;
	return pfr_intake_new(&file->intake, recording, options->tool_records, error);
}

/* Takes over `input`, even if it fails. */
static int add_main_input(struct perfring_file *file, struct pfr_input *input,
			  struct perfring_error *error)
{
	const int ret = pfr_intake_add_input(file->intake, input, error);

	return ret < 0 ? ret : pfr_sections_read(&file->recording, input, error);
}

static int open_single_file(struct perfring_file *file, int fd, struct perfring_error *error)
{
	const int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct pfr_input *input;

	if (own_fd < 0)
		return PFR_FAIL_ERRNO(error, "cannot open the recording");

	int ret = pfr_input_new(&input, own_fd, "", error);

	if (ret < 0)
		return ret;
	ret = add_main_input(file, input, error);
	if (ret < 0)
		return ret;
	if (pfr_header_is_of_folder(file->recording.header))
		return PFR_FAIL_FIXED(error, EINVAL,
				      "its records are in the files beside it: name their folder");
	return 0;
}

/* The other files are worth reading without one that is missing. */
static int add_folder_file(struct perfring_file *file, int folder, int number,
			   struct perfring_error *error)
{
	struct perfring_error cause;
	struct pfr_input *input;
	const int ret = pfr_folder_open_file(&input, folder, number, &cause);

	if (ret == -ENODATA) {
		pfr_damage_add(file->recording.damage, main_input(file), 0, &cause);
		return 0;
	}
	if (ret < 0)
		return PFR_FAIL_FIXED(error, cause.code, cause.message);
	pfr_input_set_swapped(input, pfr_input_is_swapped(main_input(file)));
	return pfr_intake_add_input(file->intake, input, error);
}

static int open_folder(struct perfring_file *file, int folder, struct perfring_error *error)
{
	struct pfr_input *input;
	int ret = pfr_folder_open_main(&input, folder, error);

	if (ret < 0)
		return ret;
	ret = add_main_input(file, input, error);
	if (ret < 0)
		return ret;

	int count = pfr_folder_count_files(folder, error);

	if (count < 0)
		return count;
	/* If the header speaks of other files, then at least data.0 should be there. */
	if (count == 0 && pfr_header_is_of_folder(file->recording.header))
		count = 1;
	for (int number = 0; number < count; number++) {
		ret = add_folder_file(file, folder, number, error);
		if (ret < 0)
			return ret;
	}
	return 0;
}

static int open_recording(struct perfring_file *file, int fd, struct perfring_error *error)
{
	struct pfr_header *header = file->recording.header;
	const struct perfring_header *view = pfr_header_view(header);
	struct stat status;

	if (fstat(fd, &status) < 0)
		return PFR_FAIL_ERRNO(error, "cannot open the recording");

	int ret = S_ISDIR(status.st_mode) ? open_folder(file, fd, error)
					  : open_single_file(file, fd, error);

	if (ret < 0)
		return ret;
	if (view->compressed && pfr_decompressor_check_built(error) < 0)
		return -EOPNOTSUPP;
	/* A pipe is unfinished until its last record. */
	if (pfr_header_is_unfinished(header) && !view->pipe)
		pfr_header_set_incomplete(header);
	ret = pfr_salvage(&file->recording, file->intake, error);
	if (ret < 0)
		return ret;
	pfr_intake_read_preamble(file->intake);
	return 0;
}

int perfring_file_new_fd(struct perfring_file **file, int fd,
			 const struct perfring_file_options *options, struct perfring_error *error)
{
	struct perfring_file_options chosen;
	int ret = PFR_OPTIONS_LOAD(&chosen, options, error);

	*file = NULL;
	if (ret < 0)
		return ret;

	struct perfring_file *made = calloc(1, sizeof(*made));

	if (!made)
		return PFR_NO_MEMORY(error);
	ret = set_up(made, &chosen, error);
	if (ret < 0)
		goto fail;
	ret = open_recording(made, fd, error);
	if (ret < 0)
		goto fail;
	*file = made;
	return 0;
fail:
	perfring_file_free(made);
	return ret;
}

int perfring_file_new(struct perfring_file **file, const char *path,
		      const struct perfring_file_options *options, struct perfring_error *error)
{
	const int fd = pfr_open(O_RDONLY | O_NOCTTY, "%s", path);

	*file = NULL;
	if (fd < 0)
		return PFR_FAIL(error, -fd, "cannot open %s: %s", path, strerror(-fd));

	const int ret = perfring_file_new_fd(file, fd, options, error);

	pfr_close(fd);
	if (ret < 0)
		pfr_error_prefix(error, "%s", path);
	return ret;
}

void perfring_file_free(struct perfring_file *file)
{
	if (!file)
		return;
	pfr_intake_free(file->intake);
	pfr_stream_free(file->stream);
	pfr_damage_free(file->recording.damage);
	pfr_order_free(file->recording.order);
	pfr_catalog_free(file->recording.catalog);
	pfr_header_free(file->recording.header);
	free(file);
}

struct perfring_stream *perfring_file_stream(struct perfring_file *file)
{
	return file->stream;
}

const struct perfring_header *perfring_file_header(const struct perfring_file *file)
{
	return pfr_header_view(file->recording.header);
}

struct perfring_progress perfring_file_progress(const struct perfring_file *file)
{
	struct perfring_progress sum = { 0 };
	const struct pfr_input *input;

	for (size_t i = 0; (input = pfr_intake_input(file->intake, i)); i++) {
		const struct perfring_progress progress = pfr_input_progress(input);

		sum.done += progress.done;
		sum.total += progress.total;
	}
	return sum;
}

const char *perfring_file_type_name(const struct perfring_file *file, uint32_t type)
{
	if (type < PFR_RECORD_TOOL_TYPES)
		return perfring_record_type_name(type);
	return pfr_tool_type_name(main_input(file), type);
}
