// SPDX-License-Identifier: MIT
#include "stack/recording.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

const struct workload workloads[WORKLOAD_COUNT] = {
	{ "python3", "/usr/bin/python3", "true",
	  "/usr/bin/python3 \"$1/tests/stack/workload.py\"" },
	{ "cc1", "gcc",
	  "for file in \"$1\"/lib/unwind/*.c; do "
	  "gcc -E -D_GNU_SOURCE -DPFR_VERSION= -I\"$1/include\" -I\"$1/lib\" \"$file\" "
	  ">\"${file##*/}.i\"; done",
	  "sh -c 'while :; do for file in *.i; do \"$0\" -quiet -O2 -g \"$file\"; done; done' "
	  "\"$(gcc -print-prog-name=cc1)\"" },
	{ "C++ by g++", "g++", "g++ -O2 -pthread \"$1/tests/stack/workload.cc\" -o by-gcc",
	  "./by-gcc" },
	{ "C++ by clang", "clang++",
	  "clang++ -O2 -pthread \"$1/tests/stack/workload.cc\" -o by-clang", "./by-clang" },
};

/* Keeps a copy of `record` with no more of its stack dump than the kernel filled. */
static int keep(struct recording *recording, const struct perfring_record *record,
		struct perfring_error *error)
{
	struct perfring_layout **layout = &recording->layouts[record->event];
	struct perfring_detail detail;
	struct perfring_record copy;

	if (!*layout && perfring_layout_new(layout, record->attr, NULL, error) < 0)
		return -ENOMEM;
	perfring_record_detail(record, &detail);
	detail.stack_user_room = PFR_ROUND_UP(detail.stack_user.size, 8);

	const int size = perfring_record_encode(record, &detail, NULL, 0, error);
	void *bytes = size < 0 ? NULL : malloc((size_t)size);

	if (!bytes || perfring_record_encode(record, &detail, bytes, (size_t)size, error) < 0 ||
	    perfring_record_decode(&copy, *layout, bytes, error) < 0 ||
	    !PFR_VECTOR_PUSH(&recording->records, copy)) {
		free(bytes);
		return -ENOMEM;
	}
	recording->samples += record->type == PERF_RECORD_SAMPLE;
	return 0;
}

static int sample(struct recording *recording, char *const argv[], size_t wanted,
		  struct perfring_error *error)
{
	const struct perfring_capture_options options = { sizeof(options), .ring_size = 64 << 20 };
	struct perfring_capture *capture;
	struct perfring_record record;
	struct perfring_attr attr;
	int result = perfring_capture_new(&capture, &options, error);

	if (result < 0)
		return result;
	perfring_attr_init(&attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	attr.exclude_kernel = 1;
	perfring_attr_set_period(&attr, 50000);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);
	result = perfring_capture_add(capture, &attr, NULL, error);

	const int pid = result < 0 ? result : perfring_capture_spawn(capture, argv, error);

	while (pid > 0 && result >= 0 && recording->samples < wanted &&
	       (result = perfring_stream_next(perfring_capture_stream(capture), &record, -1,
					      error)) > 0)
		result = keep(recording, &record, error);
	if (pid > 0) {
		kill(-pid, SIGKILL);
		perfring_capture_wait(capture, NULL);
	}
	perfring_capture_free(capture);
	return PFR_MIN(pid, result);
}

int recording_make(struct recording *recording, const struct workload *workload, const char *folder,
		   size_t wanted, struct perfring_error *error)
{
	char script[1024], root[] = SOURCE_ROOT, place[1024];
	char *const argv[] = { "setsid", "sh", "-c", script, "sh", root, place, NULL };
	struct perfring_command *command;

	*recording = (struct recording){ 0 };
	snprintf(place, sizeof(place), "%s", folder);
	snprintf(script, sizeof(script), "mkdir -p \"$2\" && cd \"$2\" && %s", workload->build);

	int result = perfring_command_new(&command, argv, error);

	if (result == 0)
		result = perfring_command_run(command, error);
	if (result == 0)
		result = perfring_command_wait(command, error);
	perfring_command_free(command);
	snprintf(script, sizeof(script), "cd \"$2\" && exec %s", workload->run);
	return result == 0 ? sample(recording, argv, wanted, error) : -ECHILD;
}

void recording_free(struct recording *recording)
{
	PFR_FOR_EACH(record, &recording->records)
		free((void *)record->header);
	free(recording->records.items);
	for (size_t i = 0; i < PFR_COUNT(recording->layouts); i++)
		perfring_layout_free(recording->layouts[i]);
}
