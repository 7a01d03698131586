// SPDX-License-Identifier: MIT
#include "image/locate.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef PFR_HAVE_ELFUTILS
#include <zlib.h>
#endif

#include "base/host.h"
#include "image/build_id.h"

/* One search for a file. It ends at the first candidate that fits, or at a shortage. */
struct query {
	/* What a candidate must be. */
	const struct perfring_build_id *id; /* ignored if it has size 0 */
	const uint32_t *checksum;	    /* may be NULL */
	const struct pfr_elf *other_than;   /* may be NULL */
	bool needs_symbol_table;

	struct pfr_elf *found;
	int shortage;
};

static bool is_over(const struct query *query)
{
	return query->found || query->shortage;
}

static int end_query(const struct query *query, struct pfr_elf **found)
{
	*found = query->found;
	return query->shortage;
}

static bool has_checksum(const struct pfr_elf *elf, uint32_t checksum)
{
#ifdef PFR_HAVE_ELFUTILS
	uint8_t block[16384];
	uint64_t offset = 0;
	uLong sum = 0;
	size_t got;

	if (pfr_elf_status(elf)->st_size > PFR_TABLE_LIMIT)
		return false;
	while ((got = pfr_file_read(pfr_elf_fd(elf), offset, block, sizeof(block))) > 0) {
		sum = crc32(sum, block, (uInt)got);
		offset += got;
	}
	return sum == checksum;
#else
	(void)elf, (void)checksum;
	return false;
#endif
}

/* Returns 1 if it does, 0 if not, or a shortage. */
static int fits(const struct query *query, const struct pfr_elf *candidate)
{
	if (query->id->size &&
	    !pfr_build_id_equal(query->id, &pfr_elf_headers(candidate)->build_id))
		return 0;
	if (query->checksum && !has_checksum(candidate, *query->checksum))
		return 0;
	return query->needs_symbol_table ? pfr_elf_has_symbol_table(candidate) : 1;
}

/* Takes over `fd`, which may be an error. */
static void consider(struct query *query, int fd)
{
	struct pfr_elf *candidate;

	if (fd >= 0 && query->other_than &&
	    pfr_file_unchanged(fd, pfr_elf_status(query->other_than))) {
		pfr_close(fd);
		return;
	}

	int ret = pfr_elf_new(&candidate, fd);

	if (ret >= 0)
		ret = fits(query, candidate);
	if (ret > 0)
		query->found = candidate;
	else
		pfr_elf_free(candidate);
	query->shortage = pfr_shortage(ret);
}

/* Tries the formatted path, unless the query is over. */
#define TRY_PATH(query, ...)                                                                       \
	(is_over(query) ? (void)0 : consider(query, pfr_file_open(0, __VA_ARGS__)))

static void try_build_id(struct query *query, const struct pfr_search *search, const char *suffix)
{
	const char *folder;

	for (size_t i = 0; !is_over(query) && (folder = pfr_search_folder(search, i)); i++)
		consider(query, pfr_search_open_build_id(folder, query->id, suffix));
}

static void try_copies(struct query *query, const struct pfr_search *search, const char *path)
{
	const char *sysroot = pfr_search_sysroot(search);

	if (*sysroot)
		TRY_PATH(query, "%s/%s", sysroot, path);
	/* The link is to the file itself, or in perf's cache to a folder that holds it. */
	try_build_id(query, search, "");
	try_build_id(query, search, path[0] == '[' ? "/vdso" : "/elf");
}

int pfr_locate_copy(struct pfr_elf **found, const struct pfr_search *search, const char *path,
		    const struct perfring_build_id *id)
{
	struct query query = { .id = id };

	try_copies(&query, search, path);
	return end_query(&query, found);
}

/* Looks for the file `name` where GDB would, for the file at `path`. */
static void try_debug_name(struct query *query, const struct pfr_search *search, const char *path,
			   const char *name)
{
	const char *sysroot = pfr_search_sysroot(search);
	const char *slash = strrchr(path, '/');
	const int length = slash ? (int)(slash - path) : 0; /* of the file's folder */
	const char *folder;

	if (*sysroot) {
		TRY_PATH(query, "%s%.*s/%s", sysroot, length, path, name);
		TRY_PATH(query, "%s%.*s/.debug/%s", sysroot, length, path, name);
	}
	TRY_PATH(query, "%.*s/%s", length, path, name);
	TRY_PATH(query, "%.*s/.debug/%s", length, path, name);
	for (size_t i = 0; (folder = pfr_search_folder(search, i)); i++) {
		TRY_PATH(query, "%s%.*s/%s", folder, length, path, name);
		TRY_PATH(query, "%s/%s", folder, name);
	}
}

/* The section holds a file name without a folder, padding, and a CRC-32. */
static bool is_sound_debug_link(const struct pfr_section *link)
{
	return link->size > sizeof(uint32_t) &&
	       memchr(link->bytes, '\0', link->size - sizeof(uint32_t)) &&
	       !strchr((const char *)link->bytes, '/');
}

static void try_debug_link(struct query *query, const struct pfr_search *search,
			   const struct pfr_elf *elf, const char *path)
{
	struct pfr_section link;
	uint32_t checksum;

	if (is_over(query))
		return;
	query->shortage = pfr_elf_section(elf, ".gnu_debuglink", &link);
	if (is_sound_debug_link(&link)) {
		memcpy(&checksum, link.bytes + link.size - sizeof(checksum), sizeof(checksum));
		/* A build id is as good, and spares reading the whole file. */
		query->checksum = query->id->size ? NULL : &checksum;
		try_debug_name(query, search, path, (const char *)link.bytes);
		query->checksum = NULL;
	}
	free(link.bytes);
}

int pfr_locate_debug_file(struct pfr_elf **found, const struct pfr_search *search,
			  const struct pfr_elf *elf, const char *path)
{
	/* A debug link often has the name of the stripped file itself. */
	struct query query = { .id = &pfr_elf_headers(elf)->build_id, .other_than = elf };

	try_build_id(&query, search, ".debug");
	try_build_id(&query, search, "/debug"); /* as perf's cache has it */
	try_debug_link(&query, search, elf, path);

	/* Stripping keeps the build id, so `elf` may be a stripped copy of a file that is whole. */
	if (query.id->size) {
		query.needs_symbol_table = true;
		try_copies(&query, search, path);
		TRY_PATH(&query, "%s", path);
	}
	return end_query(&query, found);
}

static void try_beside(struct query *query, const struct pfr_elf *neighbour, const char *path)
{
	char link[64], neighbour_path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", pfr_elf_fd(neighbour));
	if (readlink(link, neighbour_path, sizeof(neighbour_path) - 1) > 0)
		TRY_PATH(query, "%s/%s", dirname(neighbour_path), path);
}

/* The link holds a path, its NUL, and a build id. */
int pfr_locate_shared_debug_file(struct pfr_elf **found, const struct pfr_search *search,
				 const struct pfr_elf *holder, const struct pfr_section *link)
{
	const char *path = (const char *)link->bytes;
	const size_t path_size = strnlen(path, link->size) + 1;
	struct perfring_build_id id;
	struct query query = { .id = &id };

	*found = NULL;
	if (path_size >= link->size)
		return 0;
	pfr_build_id_set(&id, link->bytes + path_size, link->size - path_size);
	try_build_id(&query, search, ".debug");
	if (path[0] == '/')
		TRY_PATH(&query, "%s%s", pfr_search_sysroot(search), path);
	else
		try_beside(&query, holder, path);
	return end_query(&query, found);
}
