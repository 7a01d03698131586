// SPDX-License-Identifier: MIT
/* Registers by name, and those that unwinding needs. */
#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "event/cores.h"
#include "event/syscall.h"
#include "event/text.h"

#define SEPARATORS "," PFR_SPACE

enum {
	X86_FLAGS = 9,
	ARM64_FP = 29,
	ARM64_LR = 30,
	ARM64_VG = 46
};

/* In the kernel's numbering. An XMM register takes two numbers. */
/* clang-format off */
static const char *const x86_names[64] = {
	"ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags", "cs", "ss",
	"ds", "es", "fs", "gs", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
	[32] =
	"xmm0", "xmm0", "xmm1", "xmm1", "xmm2", "xmm2", "xmm3", "xmm3",
	"xmm4", "xmm4", "xmm5", "xmm5", "xmm6", "xmm6", "xmm7", "xmm7",
	"xmm8", "xmm8", "xmm9", "xmm9", "xmm10", "xmm10", "xmm11", "xmm11",
	"xmm12", "xmm12", "xmm13", "xmm13", "xmm14", "xmm14", "xmm15", "xmm15",
};
/* clang-format on */

static const char *const arm64_names[64] = {
	"x0",  "x1",
	"x2",  "x3",
	"x4",  "x5",
	"x6",  "x7",
	"x8",  "x9",
	"x10", "x11",
	"x12", "x13",
	"x14", "x15",
	"x16", "x17",
	"x18", "x19",
	"x20", "x21",
	"x22", "x23",
	"x24", "x25",
	"x26", "x27",
	"x28", "x29",
	"lr",  "sp",
	"pc",  [ARM64_VG] = "vg",
};

/*
 * Unwinding needs the program counter, the stack pointer and the registers that calls preserve.
 * Realigned frames, vfork and hand-written code keep a frame or a return address in a few more.
 */
static const struct arch {
	const char *name;
	const char *const *registers;
	uint64_t all; /* the kernel refuses the segment registers from ds to gs on x86-64 */
	const char *unwinding;
} arches[] = {
	{ "x86_64", x86_names, 0xff0fff, "ip,sp,bp,bx,r12,r13,r14,r15,r10,di,dx,cx,ax" },
	{ "aarch64", arm64_names, 0x1ffffffff,
	  "pc,sp,lr,x29,x19,x20,x21,x22,x23,x24,x25,x26,x27,x28,x15,x16,x17" },
	{ "i686", x86_names, 0x0fff, "ip,sp,bp,bx,cx,si,di" },
};

#if defined(__x86_64__)
#define HOST "x86_64"
#elif defined(__aarch64__)
#define HOST "aarch64"
#elif defined(__i386__)
#define HOST "i686"
#else
#define HOST "this architecture"
#endif

static const struct arch *find_arch(const char *name)
{
	for (size_t i = 0; i < PFR_COUNT(arches); i++)
		if (strcmp(arches[i].name, name ? name : HOST) == 0)
			return &arches[i];
	return NULL;
}

static bool is_word(const char *word, const char *text, size_t length)
{
	return word && strlen(word) == length && strncasecmp(word, text, length) == 0;
}

static uint64_t find_register(const struct arch *arch, const char *name, size_t length)
{
	const int first = tolower((unsigned char)name[0]);
	uint64_t mask = 0;

	if (is_word("all", name, length))
		return arch->all;
	if (arch->registers == arm64_names && is_word("fp", name, length))
		return 1ULL << ARM64_FP;
	if (arch->registers == arm64_names && is_word("x30", name, length))
		return 1ULL << ARM64_LR;
	/* rax and eax are ax. */
	const bool has_prefix = arch->registers == x86_names && (first == 'r' || first == 'e');

	for (unsigned int i = 0; i < 64; i++)
		if (is_word(arch->registers[i], name, length) ||
		    (has_prefix && i <= X86_FLAGS &&
		     is_word(arch->registers[i], name + 1, length - 1)))
			mask |= 1ULL << i;
	return mask;
}

int perfring_regs_parse(uint64_t *mask, const char *arch, const char *names,
			struct perfring_error *error)
{
	const struct arch *found = find_arch(arch);

	*mask = 0;
	if (!found)
		return PFR_FAIL(error, EOPNOTSUPP, "the registers of %s have no names here",
				arch ? arch : HOST);
	for (names += strspn(names, SEPARATORS); *names; names += strspn(names, SEPARATORS)) {
		const size_t length = strcspn(names, SEPARATORS);
		const uint64_t bits = find_register(found, names, length);

		if (!bits)
			return PFR_FAIL(error, EINVAL,
					"%s has no register \"%.*s\"; try names like %.5s",
					found->name, (int)length, names, found->unwinding);
		*mask |= bits;
		names += length;
	}
	return *mask ? 0 : PFR_FAIL(error, EINVAL, "the list of registers is empty");
}

const char *perfring_regs_name(const char *arch, unsigned int index)
{
	const struct arch *found = find_arch(arch);

	return found && index < 64 ? found->registers[index] : NULL;
}

int perfring_attr_sample_regs(struct perfring_attr *attr, enum perfring_regs_at at,
			      const char *names, struct perfring_error *error)
{
	uint64_t mask;
	const int ret = perfring_regs_parse(&mask, NULL, names, error);

	if (ret < 0)
		return ret;
	if (at == PERFRING_REGS_USER) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user |= mask;
	} else {
		attr->sample_type |= PERF_SAMPLE_REGS_INTR;
		attr->sample_regs_intr |= mask;
	}
	return 0;
}

/*
 * The size of a frame that holds SVE vectors depends on their length, which is the register vg.
 * The kernel samples it only if the CPU has SVE, and only for the events of a core's own PMU.
 */
static bool can_sample_vg(const struct perfring_attr *attr, const struct arch *host)
{
	const struct pfr_cores *cores;

	if (host->registers != arm64_names || attr->type == PERF_TYPE_SOFTWARE)
		return false;
	return pfr_cores_get(&cores, NULL) == 0 && pfr_attr_is_of_cores(attr, cores) &&
	       pfr_has_user_regs(1ULL << ARM64_VG);
}

void perfring_attr_sample_stacks(struct perfring_attr *attr, enum perfring_stacks kind)
{
	const struct arch *host = find_arch(NULL);

	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	/* Asking for kernel frames needs privilege even if no sample could have any. */
	if (attr->exclude_kernel)
		attr->exclude_callchain_kernel = 1;
	attr->exclude_callchain_user = kind == PERFRING_STACKS_DWARF;
	if (kind != PERFRING_STACKS_DWARF)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	if (attr->sample_stack_user == 0)
		attr->sample_stack_user = PERFRING_STACK_DUMP_SIZE;
	/* On other architectures the mask stays empty, which opening refuses. */
	if (!host)
		return;
	perfring_attr_sample_regs(attr, PERFRING_REGS_USER, host->unwinding, NULL);
	if (can_sample_vg(attr, host))
		attr->sample_regs_user |= 1ULL << ARM64_VG;
}
