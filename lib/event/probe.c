// SPDX-License-Identifier: MIT
/* Kprobes and uprobes. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/host.h"
#include "event/names.h"
#include "image/identity.h"

/* `kind` is "kprobe" or "uprobe". */
static int init_probe(struct perfring_attr *attr, const char *kind, const char *place,
		      uint64_t offset, enum perfring_probe when, struct perfring_error *error)
{
	struct pfr_pmu pmu;
	int ret = pfr_pmu_load(&pmu, kind, error);

	if (ret == 0)
		return PFR_FAIL(error, EOPNOTSUPP, "this kernel was built without %ss", kind);
	if (ret < 0)
		return ret;
	if (strlen(place) >= sizeof(attr->probe))
		return PFR_FAIL(error, ENAMETOOLONG, "a probe's place has at most %zu bytes",
				sizeof(attr->probe) - 1);
	perfring_attr_init(attr, pmu.type, 0);
	snprintf(attr->probe, sizeof(attr->probe), "%s", place);
	attr->probe_offset = offset;
	perfring_attr_set_period(attr, 1);
	if (when == PERFRING_PROBE_RETURN)
		ret = pfr_pmu_set(attr, kind, "retprobe", 1, error);
	if (ret == 0)
		return PFR_FAIL(error, EOPNOTSUPP, "this kernel has no return probes");
	return PFR_MIN(ret, 0);
}

/* Ends the name with "symbol", "symbol+0x10" or "0x10". */
static void name_place(struct perfring_attr *attr, const char *symbol, uint64_t offset)
{
	const size_t used = strlen(attr->name);

	if (symbol && offset == 0)
		snprintf(attr->name + used, sizeof(attr->name) - used, "%s", symbol);
	else
		snprintf(attr->name + used, sizeof(attr->name) - used, "%s%s0x%" PRIx64,
			 symbol ? symbol : "", symbol ? "+" : "", offset);
}

int perfring_attr_init_kprobe(struct perfring_attr *attr, const char *function, uint64_t offset,
			      enum perfring_probe when, struct perfring_error *error)
{
	const int ret = init_probe(attr, "kprobe", function ? function : "", offset, when, error);

	if (ret < 0)
		return ret;
	snprintf(attr->name, sizeof(attr->name),
		 "k%sprobe:", when == PERFRING_PROBE_RETURN ? "ret" : "");
	name_place(attr, function, offset);
	return 0;
}

int perfring_attr_init_uprobe(struct perfring_attr *attr, const char *path, const char *symbol,
			      uint64_t offset, enum perfring_probe when,
			      struct perfring_error *error)
{
	char absolute[PATH_MAX];
	uint64_t start = 0;

	/* The attr must still mean this file after a chdir. */
	if (!realpath(path, absolute))
		return PFR_FAIL_ERRNO(error, "cannot probe %s", path);
	int ret = symbol ? pfr_symbol_offset(&start, absolute, symbol, error) : 0;

	if (ret == 0)
		ret = init_probe(attr, "uprobe", absolute, start + offset, when, error);
	if (ret < 0)
		return ret;
	snprintf(attr->name, sizeof(attr->name),
		 "u%sprobe:%s:", when == PERFRING_PROBE_RETURN ? "ret" : "", path);
	name_place(attr, symbol, offset);
	return 0;
}

int pfr_probe_parse(struct perfring_attr *attr, char *name, struct perfring_error *error)
{
	const bool in_kernel = *name == 'k' || *name == 'K';
	const bool in_user = *name == 'u' || *name == 'U';
	const bool on_return = strncasecmp(name + 1, "retprobe:", 9) == 0;
	const enum perfring_probe when = on_return ? PERFRING_PROBE_RETURN : PERFRING_PROBE_ENTRY;
	uint64_t offset = 0;

	if ((!in_kernel && !in_user) || (!on_return && strncasecmp(name + 1, "probe:", 6) != 0))
		return 0;
	char *symbol = strchr(name, ':') + 1;
	const char *path = in_user ? pfr_trim(strsep(&symbol, ":")) : NULL;

	if (!symbol || !*(symbol = pfr_trim(symbol)))
		return PFR_FAIL(error, EINVAL, "write a probe as %sSYMBOL[+OFFSET]",
				in_user ? "uprobe:PATH:" : "kprobe:");
	char *plus = strrchr(symbol, '+');

	if (pfr_parse_number(symbol, &offset))
		symbol = NULL;
	else if (plus && pfr_parse_number(plus + 1, &offset))
		*plus = '\0';
	else
		offset = 0;
	const int ret = in_user ? perfring_attr_init_uprobe(attr, path, symbol, offset, when, error)
				: perfring_attr_init_kprobe(attr, symbol, offset, when, error);

	return ret < 0 ? ret : 1;
}
