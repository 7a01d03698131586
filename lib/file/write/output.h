/* SPDX-License-Identifier: MIT */
/*
 * Where a recording goes: a descriptor, a device, or a new file that takes its name only once it
 * holds a recording.
 */
#ifndef PFR_FILE_WRITE_OUTPUT_H
#define PFR_FILE_WRITE_OUTPUT_H

#include <perfring/base.h>

struct pfr_output;

/* After a failure of either, `*output` may still have to be freed. */
int pfr_output_new(struct pfr_output **output, const char *path, struct perfring_error *error);
int pfr_output_new_fd(struct pfr_output **output, int fd, struct perfring_error *error);

/* Removes a file that never got its name. In a forked child, that is left to the parent. */
void pfr_output_free(struct pfr_output *output);

/* Whether the output starts empty, and can be written at any offset. */
bool pfr_output_can_seek(const struct pfr_output *output);

/* At the descriptor's own position. */
int pfr_output_write(struct pfr_output *output, const void *bytes, size_t size,
		     struct perfring_error *error);

int pfr_output_write_at(struct pfr_output *output, const void *bytes, size_t size, uint64_t offset,
			struct perfring_error *error);

/* Gives a new file its name, unless it has that already. */
int pfr_output_publish(struct pfr_output *output, struct perfring_error *error);

int pfr_output_close(struct pfr_output *output, struct perfring_error *error);

#endif
