// SPDX-License-Identifier: MIT
#include "event/probe.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "event/pmu.h"
#include "event/text.h"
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
	if (when != PERFRING_PROBE_RETURN)
		return 0;
	ret = pfr_pmu_set_term(attr, kind, "retprobe", 1, error);
	if (ret == 0)
		return PFR_FAIL(error, EOPNOTSUPP, "this kernel has no return probes");
	return PFR_MIN(ret, 0);
}

/* Ends the name with "symbol", "symbol+0x10" or "0x10". */
static void name_place(struct perfring_attr *attr, const char *symbol, uint64_t offset)
{
	const size_t used = strlen(attr->name);
	char *end = attr->name + used;
	const size_t room = sizeof(attr->name) - used;

	if (!symbol)
		snprintf(end, room, "0x%" PRIx64, offset);
	else if (offset == 0)
		snprintf(end, room, "%s", symbol);
	else
		snprintf(end, room, "%s+0x%" PRIx64, symbol, offset);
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

	if (ret < 0)
		return ret;
	ret = init_probe(attr, "uprobe", absolute, start + offset, when, error);
	if (ret < 0)
		return ret;
	snprintf(attr->name, sizeof(attr->name),
		 "u%sprobe:%s:", when == PERFRING_PROBE_RETURN ? "ret" : "", path);
	name_place(attr, symbol, offset);
	return 0;
}

static const struct form {
	const char *prefix;
	bool is_uprobe;
	enum perfring_probe when;
} forms[] = {
	{ "kprobe:", false, PERFRING_PROBE_ENTRY },
	{ "kretprobe:", false, PERFRING_PROBE_RETURN },
	{ "uprobe:", true, PERFRING_PROBE_ENTRY },
	{ "uretprobe:", true, PERFRING_PROBE_RETURN },
};

static const struct form *find_form(const char *name)
{
	for (size_t i = 0; i < PFR_COUNT(forms); i++)
		if (pfr_has_prefix(name, forms[i].prefix))
			return &forms[i];
	return NULL;
}

bool pfr_is_probe_name(const char *name)
{
	return find_form(name) != NULL;
}

/* Cuts up "SYMBOL", "SYMBOL+OFFSET" or "OFFSET". Returns the symbol, or NULL. */
static const char *split_place(char *place, uint64_t *offset)
{
	char *plus = strrchr(place, '+');

	if (pfr_parse_number(place, offset))
		return NULL;
	if (plus && pfr_parse_number(plus + 1, offset))
		*plus = '\0';
	else
		*offset = 0;
	return place;
}

int pfr_probe_parse(struct perfring_attr *attr, char *name, struct perfring_error *error)
{
	const struct form *form = find_form(name);
	char *place = name + strlen(form->prefix);
	const char *path = form->is_uprobe ? pfr_trim(strsep(&place, ":")) : NULL;
	uint64_t offset;

	if (!place || !*pfr_trim(place))
		return PFR_FAIL(error, EINVAL, "write a probe as %sSYMBOL[+OFFSET]",
				form->is_uprobe ? "uprobe:PATH:" : "kprobe:");

	const char *symbol = split_place(pfr_trim(place), &offset);

	if (form->is_uprobe)
		return perfring_attr_init_uprobe(attr, path, symbol, offset, form->when, error);
	return perfring_attr_init_kprobe(attr, symbol, offset, form->when, error);
}
