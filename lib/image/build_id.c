// SPDX-License-Identifier: MIT
#include "image/build_id.h"

#include <elf.h>
#include <fcntl.h>

#include "base/cursor.h"
#include "base/host.h"
#include "image/file.h"

static uint8_t byte_or_zero(const struct perfring_build_id *id, size_t index)
{
	return index < id->size ? id->bytes[index] : 0;
}

bool pfr_build_id_equal(const struct perfring_build_id *a, const struct perfring_build_id *b)
{
	if (a->size == 0 || b->size == 0)
		return false;
	for (size_t i = 0; i < sizeof(a->bytes); i++)
		if (byte_or_zero(a, i) != byte_or_zero(b, i))
			return false;
	return true;
}

void pfr_build_id_set(struct perfring_build_id *id, const void *bytes, size_t size)
{
	*id = (struct perfring_build_id){ .size = (uint8_t)PFR_MIN(size, sizeof(id->bytes)) };
	memcpy(id->bytes, bytes, id->size);
}

/* Takes a note's name or its contents, and then the padding. */
static struct pfr_cursor take_padded(struct pfr_cursor *notes, uint32_t size)
{
	const struct pfr_cursor field = pfr_cursor_take(notes, size);

	pfr_cursor_take(notes, PFR_ROUND_UP((uint64_t)size, 4) - size);
	return field;
}

void pfr_build_id_parse(struct perfring_build_id *id, const void *notes, size_t size)
{
	static const char owner[] = "GNU";
	struct pfr_cursor rest = pfr_cursor_over(notes, size);

	while (pfr_cursor_left(&rest) > 0) {
		Elf32_Nhdr note; /* a 64-bit file has the same header */

		pfr_cursor_copy(&rest, &note, sizeof(note));

		const struct pfr_cursor name = take_padded(&rest, note.n_namesz);
		const struct pfr_cursor contents = take_padded(&rest, note.n_descsz);

		if (note.n_type == NT_GNU_BUILD_ID && pfr_cursor_left(&name) == sizeof(owner) &&
		    memcmp(name.at, owner, sizeof(owner)) == 0) {
			pfr_build_id_set(id, contents.at, pfr_cursor_left(&contents));
			return;
		}
	}
}

int pfr_kernel_build_id(struct perfring_build_id *id)
{
	const int fd = pfr_open(O_RDONLY, "%s/kernel/notes", pfr_sysfs());
	uint8_t notes[4096];

	*id = (struct perfring_build_id){ 0 };
	if (fd < 0)
		return pfr_shortage(fd);
	pfr_build_id_parse(id, notes, pfr_file_read(fd, 0, notes, sizeof(notes)));
	pfr_close(fd);
	return 0;
}
