// SPDX-License-Identifier: MIT
#include "event/explain.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/error.h"
#include "base/host.h"
#include "event/check.h"
#include "event/cores.h"

struct failure {
	const struct perfring_attr *attr;
	const struct pfr_open_args *args;
	int code;
	struct perfring_error *error;
};

/* Gives true, so that an explanation can be returned as found. */
#define SAY(failure, ...) (pfr_error_format((failure)->error, (failure)->code, __VA_ARGS__), true)

static int64_t setting(const char *name, int64_t usual)
{
	int64_t value;

	return pfr_read_number(&value, "%s/sys/kernel/%s", pfr_procfs(), name) < 0 ? usual : value;
}

static bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, data) == 0 &&
	       (data[capability / 32].effective >> capability % 32 & 1);
}

static bool opens(const struct perfring_attr *attr, const struct pfr_open_args *args)
{
	return pfr_event_try(attr, args) == 0;
}

static bool is_hardware(const struct perfring_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	       attr->type == PERF_TYPE_RAW;
}

/* Without levels of its own, a branch stack has those that the event does not exclude. */
static bool has_privileged_branches(const struct perfring_attr *attr)
{
	const uint64_t levels = attr->branch_sample_type & PERF_SAMPLE_BRANCH_PLM_ALL;

	if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return false;
	return levels ? levels != PERF_SAMPLE_BRANCH_USER : !attr->exclude_hv;
}

static bool has_user_half(const struct perfring_attr *attr)
{
	if (pfr_attr_is_kernel_only(attr))
		return false;
	return attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_BREAKPOINT ||
	       is_hardware(attr);
}

/* What an event asks for beyond its own tasks in user space. */
struct privilege {
	const char *what; /* NULL if nothing */
	int level;	  /* the highest kernel.perf_event_paranoid that allows it */
	const char *otherwise;
};

static struct privilege needed_privilege(const struct failure *failure)
{
	const struct perfring_attr *attr = failure->attr;

	if (attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW))
		return (struct privilege){ "reading a tracepoint's data", -1, "" };
	if (pfr_is_cpu_wide(failure->args))
		return (struct privilege){ "measuring a whole CPU", 0, "" };
	if (!attr->exclude_kernel && has_user_half(attr))
		return (struct privilege){
			"measuring the kernel", 1,
			"; or measure user space alone, with :u (exclude_kernel)"
		};
	if (!attr->exclude_kernel)
		return (struct privilege){ "measuring the kernel", 1, "" };
	if ((attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !attr->exclude_callchain_kernel)
		return (struct privilege){ "a callchain with kernel frames", 1,
					   "; or set exclude_callchain_kernel" };
	if (has_privileged_branches(attr))
		return (struct privilege){
			"recording the branches of the kernel or a hypervisor", 1,
			"; or record only those of user space, with :u (exclude_hv too) or "
			"PERF_SAMPLE_BRANCH_USER"
		};
	if ((attr->sample_type & PERF_SAMPLE_PHYS_ADDR) || attr->text_poke)
		return (struct privilege){ "seeing physical or kernel addresses", 1, "" };
	return (struct privilege){ NULL, 2, "" };
}

static bool explain_paranoia(const struct failure *failure, int64_t level)
{
	const struct privilege needed = needed_privilege(failure);
	const bool suggests_perfmon = needed.what && !*needed.otherwise;

	/* Debian and Ubuntu add levels at which only CAP_SYS_ADMIN can open any event. */
	if (level > 2 && failure->code == EACCES)
		return SAY(failure,
			   "forbidden, as kernel.perf_event_paranoid is %" PRId64
			   "; run with CAP_SYS_ADMIN, or set it to %d or less%s",
			   level, needed.level,
			   suggests_perfmon ? ", or to 2 with CAP_PERFMON" : "");
	if (!needed.what || level <= needed.level || has_capability(CAP_PERFMON))
		return false;
	return SAY(failure,
		   "forbidden, as kernel.perf_event_paranoid is %" PRId64
		   " and %s needs %d or less; lower it, or run with CAP_PERFMON%s",
		   level, needed.what, needed.level, needed.otherwise);
}

static bool explain_forbidden(const struct failure *failure)
{
	const struct perfring_attr *attr = failure->attr;
	const struct pfr_open_args *args = failure->args;
	const bool is_admin = has_capability(CAP_SYS_ADMIN);
	struct perfring_attr least;

	perfring_attr_init(&least, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	least.exclude_kernel = 1;
	const bool any_opens = opens(&least, &PFR_CALLING_THREAD);

	if (!is_admin && pfr_attr_is_probe(attr, NULL) > 0)
		return SAY(failure, "forbidden: a probe needs CAP_PERFMON, and on some kernels "
				    "CAP_SYS_ADMIN");
	if (any_opens && !pfr_is_cpu_wide(args) &&
	    !opens(&least, &(struct pfr_open_args){ args->pid, -1, -1, 0 }))
		return SAY(failure,
			   "forbidden: task %d is another user's, or is closed to inspection; run "
			   "as its user, or with CAP_PERFMON or CAP_SYS_PTRACE",
			   (int)args->pid);
	if (!is_admin && attr->namespaces && !has_capability(CAP_PERFMON))
		return SAY(failure, "forbidden: NAMESPACES records need CAP_PERFMON");
	if (!any_opens && failure->code == EPERM)
		return SAY(failure,
			   "forbidden: a seccomp filter or security module blocks perf_event_open; "
			   "a container needs CAP_PERFMON and a profile that allows the call");
	if (!is_admin && explain_paranoia(failure, setting("perf_event_paranoid", 2)))
		return true;
	if (attr->type == PERF_TYPE_BREAKPOINT && !is_admin)
		return SAY(failure, "forbidden: a breakpoint in the kernel needs CAP_SYS_ADMIN");
	return SAY(failure, "forbidden by a security module or kernel lockdown, or because "
			    "capabilities inside a user namespace do not count");
}

/* Takes `member` down to `value`, for good, and blames it if the event then opens. */
#define WITHOUT(member, value, reason)                                                             \
	if (attr.member != (value) && (attr.member = (value), opens(&attr, args)))                 \
	return reason
#define KERNEL_LACKS(member, since)                                                                \
	WITHOUT(member, 0, "this kernel lacks " #member " (Linux " since ")")
#define WITHOUT_BITS(member, bits, reason) WITHOUT(member, attr.member & ~(uint64_t)(bits), reason)

static void clear_exclusions(struct perfring_attr *attr)
{
	attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = attr->exclude_idle = 0;
	attr->exclude_host = attr->exclude_guest = 0;
}

static bool is_precise_without_exclusions(const struct perfring_attr *asked,
					  const struct pfr_open_args *args)
{
	struct perfring_attr attr = *asked;

	clear_exclusions(&attr);
	return attr.precise_ip > 0 && opens(&attr, args);
}

/* The kernel says EINVAL to everything, so find by trial what it objects to. Newest first. */
static const char *find_culprit(const struct perfring_attr *asked, const struct pfr_open_args *args)
{
	struct perfring_attr attr = *asked;

	WITHOUT(future_flags, 0, "this kernel lacks a flag in future_flags");
	KERNEL_LACKS(defer_output, "6.19");
	KERNEL_LACKS(defer_callchain, "6.19");
	KERNEL_LACKS(config4, "6.19");
	WITHOUT(aux_action, 0, "this kernel or PMU lacks aux_action (Linux 6.13)");
	KERNEL_LACKS(config3, "6.3");
	WITHOUT_BITS(read_format, PERFRING_FORMAT_LOST,
		     "this kernel lacks PERF_FORMAT_LOST (Linux 6.0)");
	attr.sig_data = 0;
	KERNEL_LACKS(sigtrap, "5.13");
	KERNEL_LACKS(remove_on_exec, "5.13");
	KERNEL_LACKS(inherit_thread, "5.13");
	KERNEL_LACKS(build_id, "5.12");
	WITHOUT_BITS(sample_type, PERFRING_SAMPLE_WEIGHT_STRUCT,
		     "this kernel lacks PERF_SAMPLE_WEIGHT_STRUCT (Linux 5.12)");
	WITHOUT_BITS(sample_type, PERFRING_SAMPLE_DATA_PAGE_SIZE | PERFRING_SAMPLE_CODE_PAGE_SIZE,
		     "this kernel lacks page sizes in samples (Linux 5.11)");
	WITHOUT_BITS(sample_type, 0 - 2 * PERFRING_SAMPLE_WEIGHT_STRUCT,
		     "this kernel lacks a field in sample_type");
	WITHOUT_BITS(read_format, 0 - 2 * PERFRING_FORMAT_LOST,
		     "this kernel lacks a field in read_format");
	WITHOUT_BITS(sample_type, PERF_SAMPLE_CGROUP, "this kernel lacks CONFIG_CGROUP_PERF");
	WITHOUT_BITS(sample_type, attr.inherit ? PERF_SAMPLE_READ : 0,
		     "this kernel lacks PERF_SAMPLE_READ with inherit (Linux 6.12)");
	WITHOUT_BITS(sample_type, PERF_SAMPLE_BRANCH_STACK,
		     "its PMU cannot record such a branch stack");
	WITHOUT_BITS(sample_type, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR,
		     "one of the chosen registers cannot be sampled with it");
	WITHOUT_BITS(sample_type, PERF_SAMPLE_AUX, "AUX samples need an AUX event as group leader");
	WITHOUT(aux_output, 0, "aux_output needs an AUX event as group leader, and a PMU that can");
	if (is_precise_without_exclusions(&attr, args))
		return "its PMU is precise only if nothing is excluded, as with AMD's IBS; drop "
		       "either p or the other modifiers";
	WITHOUT(precise_ip, 0, "its PMU cannot be that precise; ask for the best that it can, :P");
	WITHOUT(use_clockid, 0, "it cannot use that clock, or its group uses another");
	WITHOUT(exclude_guest, 0, "its PMU cannot leave out guests; add :GH (clear exclude_guest)");
	WITHOUT(exclude_idle, 0, "its PMU cannot leave out idle time");
	attr.freq = 0;
	WITHOUT(sample_period, 0, "its PMU can count, but cannot take samples at that period");
	clear_exclusions(&attr);
	if (opens(&attr, args))
		return "its PMU cannot tell user from kernel, or host from guest; drop the "
		       "modifiers";
	return NULL;
}

/* A PMU outside the cores takes the event for a whole CPU, and refuses it for a task. */
static bool opens_only_for_cpus(const struct failure *failure)
{
	struct pfr_cpus cpus;

	if (failure->code != EINVAL || !failure->attr->cpus[0])
		return false;
	if (pfr_cpus_parse(&cpus, failure->attr->cpus, NULL) < 0)
		return false;
	return opens(failure->attr, &(struct pfr_open_args){ -1, pfr_cpus_next(&cpus, -1), -1, 0 });
}

static bool explain_target(const struct failure *failure)
{
	const struct perfring_attr *attr = failure->attr;
	const struct pfr_open_args *args = failure->args;
	struct pfr_open_args alone = *args;
	struct pfr_cpus cpus;

	if (pfr_is_cpu_wide(args) && args->cpu < 0)
		return SAY(failure, "an event for every task, or for a cgroup, needs a CPU");
	if (pfr_is_cpu_wide(args) && attr->sigtrap)
		return SAY(failure, "sigtrap needs a task to send the signal to");
	if (args->cpu != -1 && pfr_cpus_choose(&cpus, NULL, NULL) == 0 &&
	    !pfr_cpus_has(&cpus, args->cpu))
		return SAY(failure, "CPU %d is not online", args->cpu);
	if (args->cpu >= 0 && !pfr_attr_serves_cpu(attr, args->cpu))
		return SAY(failure, "its PMU serves only CPUs %s", attr->cpus);
	alone.group_fd = -1;
	if (pfr_joins_group(args) && opens(attr, &alone))
		return SAY(failure,
			   "it opens alone, but not in this group: the members must fit the "
			   "counters of one PMU, and share target, clock and inherit");
	if ((args->flags & PERF_FLAG_PID_CGROUP) && failure->code == ENOENT && !is_hardware(attr))
		return SAY(failure, "the cgroup is gone, or has no perf_event controller");
	if (!pfr_is_cpu_wide(args) && opens_only_for_cpus(failure))
		return SAY(failure,
			   "its PMU cannot follow a task; open it for all tasks on CPUs %s",
			   attr->cpus);
	return false;
}

static bool explain_hardware(const struct failure *failure)
{
	const struct perfring_attr *attr = failure->attr;
	const struct pfr_cores *cores;

	if (pfr_cores_get(&cores, NULL) < 0)
		return false;
	if (is_hardware(attr) && cores->count == 0)
		return SAY(failure,
			   "not supported: there is no hardware PMU, as in most virtual machines; "
			   "use a software event such as cpu-clock, or give the machine a PMU");
	if (failure->code == EINVAL && pfr_attr_needs_slots(attr, cores))
		return SAY(failure,
			   "a topdown event can only be counted, in a group that slots leads and "
			   "that takes no samples, as in {slots,topdown-retiring}");
	return false;
}

static bool explain_unsupported(const struct failure *failure)
{
	const struct perfring_attr *attr = failure->attr;
	const int64_t top_rate = setting("perf_event_max_sample_rate", INT64_MAX);

	if (attr->freq && attr->sample_freq > (uint64_t)top_rate)
		return SAY(failure,
			   "%" PRIu64
			   " samples a second is over kernel.perf_event_max_sample_rate, "
			   "which is %" PRId64 "; ask for fewer, or raise it",
			   attr->sample_freq, top_rate);
	if (explain_hardware(failure) || explain_target(failure))
		return true;

	const char *culprit = find_culprit(attr, failure->args);

	if (culprit)
		return SAY(failure, "not supported: %s", culprit);
	if (failure->code == E2BIG)
		return SAY(failure,
			   "the attr is newer than this kernel, or its group is too large");
	if (attr->probe[0])
		return SAY(failure, "%s does not exist, or cannot be probed at offset %#" PRIx64,
			   attr->probe, attr->probe_offset);
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return SAY(failure,
			   "not supported: a breakpoint has 1, 2, 4 or 8 bytes and is aligned "
			   "to them, and x86 cannot watch reads without writes");
	return SAY(failure, "not supported: this %s has no such event (%s)",
		   is_hardware(attr) ? "CPU" : "kernel", strerror(failure->code));
}

static bool explain(const struct failure *failure)
{
	struct rlimit limit = { 0 };

	switch (failure->code) {
	case EACCES:
	case EPERM:
		return explain_forbidden(failure);
	case EINVAL:
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
	case E2BIG:
	case EILSEQ:
		return explain_unsupported(failure);
	case ESRCH:
		return SAY(failure, "there is no task %d; it may have exited",
			   (int)failure->args->pid);
	case EMFILE:
		getrlimit(RLIMIT_NOFILE, &limit);
		return SAY(failure, "all %llu descriptors are in use; raise the limit (ulimit -n)",
			   (unsigned long long)limit.rlim_cur);
	case ENOSPC:
		if (failure->attr->type != PERF_TYPE_BREAKPOINT)
			return false;
		return SAY(failure, "all of the CPU's breakpoint registers are in use");
	case ENODATA:
		return SAY(failure,
			   "this CPU gives a load's data source only with mem-loads-aux ahead "
			   "of it in its group, as in {mem-loads-aux,mem-loads}");
	case EOVERFLOW:
		return SAY(
			failure,
			"sample_max_stack is over kernel.perf_event_max_stack, which is %" PRId64,
			setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH));
	case EBUSY:
		return SAY(failure, "another event has its PMU to itself");
	case EBADF:
		return SAY(failure, "the group's or cgroup's descriptor is not one");
	case ENOSYS:
		return SAY(failure, "not supported: this kernel or sandbox has no perf events");
	default:
		return false;
	}
}

void pfr_event_explain(const struct perfring_attr *attr, const struct pfr_open_args *args, int code,
		       struct perfring_error *error)
{
	if (!explain(&(struct failure){ attr, args, code, error }))
		pfr_error_set(error, code, strerror(code));
}
