/* SPDX-License-Identifier: MIT */
/* The folder of `perf record --threads`: the header is in "data", and records in "data.N". */
#ifndef PFR_FILE_READ_FOLDER_H
#define PFR_FILE_READ_FOLDER_H

#include "file/read/input.h"

int pfr_folder_open_main(struct pfr_input **input, int folder, struct perfring_error *error);

/* Returns one more than the highest N. */
int pfr_folder_count_files(int folder, struct perfring_error *error);

/* Opens data.N. Fails with -ENODATA if that is missing. */
int pfr_folder_open_file(struct pfr_input **input, int folder, int number,
			 struct perfring_error *error);

#endif
