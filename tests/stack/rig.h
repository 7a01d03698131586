/* SPDX-License-Identifier: MIT */
/* What the stack and image tests share. */
#ifndef TESTS_STACK_RIG_H
#define TESTS_STACK_RIG_H

#include <perfring/perfring.h>

#include "guest/guest.h"

/* Where `rig_map` puts a file's offset 0. */
#define RIG_BASE 0x7f0000000000ULL

/* For a test that depends on the architecture but not on the kernel. */
static inline void rig_need_host_or_arm64(void)
{
	if (!test_guest_is("arm64"))
		test_need_host();
}

/* Skips the test in a build without elfutils. */
struct perfring_system *rig_system(const struct perfring_system_options *options);

/* Builds subject.c with a compiler command, as scratch file `name`. The path lasts for the test. */
const char *rig_build(const char *name, const char *command);
const char *rig_subject(const char *variant);

struct rig_child {
	pid_t pid;
	int input, output;
};

/* Starts a shell command that execs the subject, and waits until that says it is about to block. */
struct rig_child rig_start(const char *format, ...) PFR_PRINTF(1);
/* Lets it go on to the next place where it blocks. */
void rig_advance(struct rig_child child);
void rig_end(struct rig_child child);
/* Waits for the thread to be blocked in a function whose name contains `where`. */
const struct perfring_stack *rig_read(struct perfring_system *system, pid_t pid, pid_t tid,
				      const char *where);

/* Names, outermost first, as ";a;b;c;". Kernel frames end in "_[k]". Valid until the next call. */
const char *rig_text(struct perfring_system *system, const struct perfring_stack *stack);
const struct perfring_symbol *rig_symbol(struct perfring_system *system, perfring_frame frame);

void rig_feed(struct perfring_system *system, struct perfring_record record);
/* Feeds what /proc says of a process. */
void rig_describe(struct perfring_system *system, pid_t pid);
/* The MMAP2 of a whole file at RIG_BASE, as the kernel would write it now. */
struct perfring_record rig_map(pid_t pid, const char *path);
/* The stack of a sample that holds only this callchain. */
const struct perfring_stack *rig_chain(struct perfring_system *system, pid_t pid,
				       const uint64_t *entries, size_t count);
/* The frame of one address, in the kernel if its top bit is set. */
perfring_frame rig_frame(struct perfring_system *system, pid_t pid, uint64_t address);
const char *rig_name(struct perfring_system *system, pid_t pid, uint64_t address);
struct perfring_build_id rig_build_id(const char *path);
/* The file offset of a function. */
uint64_t rig_offset(const char *path, const char *function);

/* The stack of a sample that holds these registers and this dump. */
const struct perfring_stack *rig_unwind(struct perfring_system *system, pid_t pid,
					const struct perfring_origin *origin,
					struct perfring_regs regs, const void *dump, size_t size);

/* The stack of `record`, a SAMPLE, after it has been encoded with `detail` and decoded again. */
const struct perfring_stack *rig_sample(struct perfring_system *system,
					struct perfring_record record,
					const struct perfring_detail *detail);

/* The bytes that are allocated. It skips the test if the allocator does not say. */
size_t rig_heap_size(void);

/* Runs `argv` under a DWARF sampler, and returns each sample's `rig_text` on a line. Free it. */
char *rig_profile(struct perfring_system *system, char *const argv[], size_t *samples, size_t *cut);

#define ASSERT_HAS(text, part)                                                                     \
	do {                                                                                       \
		const char *whole_ = (text);                                                       \
		ck_assert_msg(strstr(whole_, part), "'%s' is not in: %.1500s", part, whole_);      \
	} while (0)

#endif
