// SPDX-License-Identifier: MIT
#include "stack/rig.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "image/identity.h"
#include "image/image.h"

struct perfring_system *rig_system(const struct perfring_system_options *options)
{
	struct perfring_system *system;

#ifndef PFR_HAVE_ELFUTILS
	test_skip("built without elfutils");
#endif
	ASSERT_OK(perfring_system_new(&system, options, &test_error));
	return system;
}

static const char *lasting(const char *path)
{
	static char paths[16][512];
	static size_t used;

	snprintf(paths[used % 16], sizeof(*paths), "%s", path);
	return paths[used++ % 16];
}

const char *rig_build(const char *name, const char *command)
{
	const char *path = lasting(test_scratch("%s", name));
	char compiler[64];

	test_need_host();
	sscanf(command, "%63s", compiler);
	test_need_program(compiler);
	ck_assert_int_eq(
		test_shell(NULL,
			   "%s -w -D_GNU_SOURCE -pthread '%s/tests/stack/subject.c' -o '%s' 2>&1",
			   command, SOURCE_ROOT, path),
		0);
	return path;
}

const char *rig_subject(const char *variant)
{
	return lasting(test_built("tests/stack/subject%s", variant));
}

struct rig_child rig_start(const char *format, ...)
{
	char command[2048], byte;
	int input[2], output[2];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	ck_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);

	const pid_t pid = fork();

	if (pid == 0) {
		dup2(input[0], 0);
		dup2(output[1], 1);
		execlp("sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	close(input[0]);
	close(output[1]);
	ck_assert_msg(read(output[0], &byte, 1) == 1, "it did not start: %s", command);
	return (struct rig_child){ pid, input[1], output[0] };
}

void rig_advance(struct rig_child child)
{
	char byte = 0;

	ck_assert(write(child.input, &byte, 1) == 1 && read(child.output, &byte, 1) == 1);
}

void rig_end(struct rig_child child)
{
	close(child.input);
	close(child.output);
	kill(child.pid, SIGKILL);
	waitpid(child.pid, NULL, 0);
}

const struct perfring_stack *rig_read(struct perfring_system *system, pid_t pid, pid_t tid,
				      const char *where)
{
	const struct perfring_stack *stack = NULL;

	for (int tries = 0; tries < 3000; tries++, usleep(1000)) {
		const int result =
			perfring_system_read_stack(system, pid, tid, &stack, &test_error);

		if (result != -EAGAIN)
			ASSERT_OK(result);
		for (size_t i = 0; stack && i < stack->depth; i++)
			if (perfring_frame_mode(stack->frames[i]) == PERFRING_MODE_USER &&
			    strstr(rig_symbol(system, stack->frames[i])->name, where))
				return stack;
	}
	ck_abort_msg("never blocked in %s: %s", where, stack ? rig_text(system, stack) : "running");
	return NULL;
}

const struct perfring_symbol *rig_symbol(struct perfring_system *system, perfring_frame frame)
{
	const struct perfring_symbol *symbol;

	ASSERT_QUIETLY(perfring_system_symbol(system, frame, &symbol, &test_error) == 0);
	return symbol;
}

const char *rig_text(struct perfring_system *system, const struct perfring_stack *stack)
{
	static char text[1 << 17];
	char *end = stpcpy(text, ";");

	for (size_t i = stack->depth; i-- > 0 && end < text + sizeof(text) - 5000;) {
		end = stpcpy(end, rig_symbol(system, stack->frames[i])->name);
		end = stpcpy(end, perfring_frame_mode(stack->frames[i]) == PERFRING_MODE_KERNEL
					  ? "_[k];"
					  : ";");
	}
	return text;
}

void rig_feed(struct perfring_system *system, struct perfring_record record)
{
	ASSERT_QUIETLY(perfring_system_update(system, &record, &test_error) == 0);
}

static int receive(const struct perfring_record *record, void *system)
{
	return perfring_system_update(system, record, &test_error);
}

void rig_describe(struct perfring_system *system, pid_t pid)
{
	ASSERT_OK(perfring_process_describe(pid, receive, system, &test_error));
}

struct perfring_record rig_map(pid_t pid, const char *path)
{
	struct stat status = { .st_size = 1 << 20 };

	stat(path, &status);
	return (struct perfring_record){
		.type = PERF_RECORD_MMAP2,
		.misc = PERF_RECORD_MISC_USER,
		.mmap = { pid, pid, RIG_BASE, (uint64_t)status.st_size + 4096, 0,
			  major(status.st_dev), minor(status.st_dev), status.st_ino,
			  .prot = PROT_EXEC, .filename = path },
	};
}

const struct perfring_stack *rig_chain(struct perfring_system *system, pid_t pid,
				       const uint64_t *entries, size_t count)
{
	const struct perfring_record record = { .type = PERF_RECORD_SAMPLE,
						.pid = pid,
						.tid = pid,
						.sample.callchain = { entries, count } };
	const struct perfring_stack *stack;

	ASSERT_QUIETLY(perfring_system_stack(system, &record, &stack, &test_error) == 0);
	return stack;
}

perfring_frame rig_frame(struct perfring_system *system, pid_t pid, uint64_t address)
{
	const uint64_t entries[] = { address >> 63 ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER,
				     address };

	return rig_chain(system, pid, entries, 2)->frames[0];
}

const char *rig_name(struct perfring_system *system, pid_t pid, uint64_t address)
{
	return rig_symbol(system, rig_frame(system, pid, address))->name;
}

struct perfring_build_id rig_build_id(const char *path)
{
	struct pfr_image *image;

	ASSERT_OK(pfr_image_new(&image, ASSERT_OK(pfr_file_open(0, "%s", path)), path, NULL));

	const struct perfring_build_id id = *pfr_image_build_id(image);

	pfr_image_free(image);
	return id;
}

uint64_t rig_offset(const char *path, const char *function)
{
	uint64_t offset;

	ASSERT_OK(pfr_symbol_offset(&offset, path, function, &test_error));
	return offset;
}

const struct perfring_stack *rig_sample(struct perfring_system *system,
					struct perfring_record record,
					const struct perfring_detail *detail)
{
	static uint64_t buffer[PERFRING_RECORD_SIZE_MAX / 8];
	const struct perfring_origin *origin = record.origin;
	const struct perfring_stack *stack = NULL;
	struct perfring_layout *layout;

	ASSERT_QUIETLY(
		perfring_layout_new(&layout, record.attr, NULL, &test_error) == 0 &&
		perfring_record_encode(&record, detail, buffer, sizeof(buffer), &test_error) > 0 &&
		perfring_record_decode(&record, layout, (void *)buffer, &test_error) == 0);
	record.origin = origin;
	ASSERT_QUIETLY(perfring_system_stack(system, &record, &stack, &test_error) == 0);
	perfring_layout_free(layout);
	return stack;
}

const struct perfring_stack *rig_unwind(struct perfring_system *system, pid_t pid,
					const struct perfring_origin *origin,
					struct perfring_regs regs, const void *dump, size_t size)
{
	const struct perfring_attr attr = {
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = regs.mask,
		.sample_stack_user = 65528,
	};
	const struct perfring_detail detail = { .regs_user = regs,
						.stack_user = { dump, size },
						.stack_user_room = PFR_ROUND_UP(size, 8) };
	const struct perfring_record record = { .type = PERF_RECORD_SAMPLE,
						.misc = PERF_RECORD_MISC_USER,
						.attr = &attr,
						.origin = origin,
						.pid = pid,
						.tid = pid };

	return rig_sample(system, record, &detail);
}

/* Only the sanitizers define this. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

size_t rig_heap_size(void)
{
	if (__sanitizer_get_current_allocated_bytes)
		return __sanitizer_get_current_allocated_bytes();
#ifdef __GLIBC__
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
#else
	test_skip("the allocator does not say how much is in use");
#endif
}

char *rig_profile(struct perfring_system *system, char *const argv[], size_t *samples, size_t *cut)
{
	static const struct perfring_stack *stacks[20000];
	struct perfring_capture *capture;
	struct perfring_record record;
	struct perfring_attr attr;
	char *text;
	size_t size;

	test_need_perf_events();
	ASSERT_OK(perfring_attr_parse(&attr, "cpu-clock:u", &test_error));
	perfring_attr_set_period(&attr, test_in_guest() ? 2000000 : 500000);
	perfring_attr_sample_stacks(&attr, PERFRING_STACKS_DWARF);
	ASSERT_OK(perfring_capture_new(&capture, NULL, &test_error));
	ASSERT_OK(perfring_capture_add(capture, &attr, NULL, &test_error));
	ASSERT_OK(perfring_capture_spawn(capture, argv, &test_error));
	for (*samples = *cut = 0; perfring_stream_next(perfring_capture_stream(capture), &record,
						       -1, &test_error) > 0;) {
		rig_feed(system, record);
		if (record.type == PERF_RECORD_SAMPLE && *samples < PFR_COUNT(stacks))
			ASSERT_QUIETLY(perfring_system_stack(system, &record, &stacks[(*samples)++],
							     &test_error) == 0);
	}
	ck_assert_int_eq(perfring_capture_wait(capture, &test_error), 0);
	perfring_capture_free(capture);

	/* Only now, when the processes are gone. */
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < *samples; i++) {
		fprintf(out, "%s\n", rig_text(system, stacks[i]));
		*cut += stacks[i]->cut;
	}
	fclose(out);
	return text;
}
