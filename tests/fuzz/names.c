// SPDX-License-Identifier: MIT
/* Lines: a list of events, then the text of each file of a made-up sysfs. */
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <perfring/event.h>

#include "base/compiler.h"
#include "fuzz/fuzz.h"

#define DEVICES "bus/event_source/devices/"

static const char *const files[] = {
	DEVICES "cpu/type",
	DEVICES "cpu/cpumask",
	DEVICES "cpu/format/event",
	DEVICES "cpu/format/umask",
	DEVICES "cpu/events/alias",
	DEVICES "cpu/events/alias.scale",
	DEVICES "cpu/events/alias.unit",
	DEVICES "kprobe/type",
	DEVICES "kprobe/format/retprobe",
	"kernel/tracing/events/sched/switch/id",
};

static char root[] = "/dev/shm/perfring-fuzz-XXXXXX";
static int descriptors[PFR_COUNT(files)];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void remove_tree(void)
{
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_tree(void)
{
	char path[256];

	if (!mkdtemp(root))
		FUZZ_ASSERT(mkdtemp(strcpy(root, "/tmp/perfring-fuzz-XXXXXX")));
	atexit(remove_tree);
	for (size_t i = 0; i < PFR_COUNT(files); i++) {
		snprintf(path, sizeof(path), "%s/%s", root, files[i]);
		for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));
		     *slash = '/') {
			*slash = '\0';
			mkdir(path, 0700);
		}
		descriptors[i] = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	}
	setenv("PERFRING_SYSFS", root, 1);
	setenv("LIBPFM_FORCE_PMU", "core", 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *rest = text;
	const char *list = strsep(&rest, "\n");
	struct perfring_attr *attrs;
	struct perfring_error error = { 0 };
	uint64_t mask;

	if (!descriptors[0])
		make_tree();
	for (size_t i = 0; i < PFR_COUNT(files); i++) {
		const char *line = rest ? strsep(&rest, "\n") : "";

		FUZZ_ASSERT(pwrite(descriptors[i], line, strlen(line), 0) >= 0);
		FUZZ_ASSERT(ftruncate(descriptors[i], (off_t)strlen(line)) == 0);
	}
	/* A uprobe would open whichever file the input names. */
	const bool is_skipped = strcasestr(list, "uprobe:") || strcasestr(list, "uretprobe:");
	/* Suggestions are slow, and only an error that is wanted has one. */
	struct perfring_error *wanted = size % 8 == 0 ? &error : NULL;
	const int count = is_skipped ? 0 : perfring_attr_parse_list(&attrs, list, wanted);

	FUZZ_ASSERT(count >= 0 || !wanted || (error.code == -count && error.message[0]));
	for (int i = 0; i < count; i++)
		FUZZ_ASSERT(perfring_attr_check(&attrs[i], &error) == 0 ||
			    !strstr(error.message, "perfring_attr_init"));
	if (count > 0)
		free(attrs);
	perfring_regs_parse(&mask, size % 2 ? "x86_64" : "aarch64", list, &error);
	free(text);
	return 0;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
	static const char *const lists[] = {
		"cycles:u,{cs,faults:k}:SD",
		"L1-dcache-load-misses,r01b7:ppp",
		"cpu/alias,umask=1,period=9,name='a,b'/uP",
		"alias/umask=2,freq=1,max-stack=3/",
		"cpu/cycles,config1=0x10/GH",
		"sched:*,sched:switch:k",
		"mem:0x1000/8:w:u",
		"kretprobe:vfs_read+0x10",
		"core::L2_LD:SELF:MESI:c=1:u",
		"inst_retired.any_p",
		"rip,xmm1 all",
	};
	char seed[256];

	for (size_t i = 0; i < PFR_COUNT(lists); i++)
		add(seed,
		    (size_t)snprintf(
			    seed, sizeof(seed),
			    "%s\n4\n0-3\nconfig:0-7,32-35\nconfig1:8-15\nevent=0x1cd,umask=?\n"
			    "6.1e-5\nMiB\n8\nconfig:0\n300",
			    lists[i]));
}
