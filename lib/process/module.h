/* SPDX-License-Identifier: MIT */
/*
 * A module is where code comes from: an ELF file, a process's JIT compiler, the kernel. Frames
 * refer to it by number, so once it has one it lives as long as the system.
 *
 * To add a kind, write a file whose struct starts with a struct pfr_module, fill in a
 * struct pfr_module_kind, and let choose_module() in process.c pick it for a mapping.
 *
 * In this layer and the two above it, a call that takes no error fails only with a pfr_shortage.
 */
#ifndef PFR_PROCESS_MODULE_H
#define PFR_PROCESS_MODULE_H

#include "image/image.h"
#include "process/frame.h"

struct pfr_module {
	const struct pfr_module_kind *kind;
	const char *path;
	perfring_frame first; /* the frame of offset 0, or 0 while the module has no number */
};

/* Where a process has mapped a module. */
struct pfr_mapping {
	uint64_t start, end;
	uint64_t bias; /* an address plus this is its frame */
	struct pfr_module *module;
};

/* What a module knows of the function around a frame. */
struct pfr_name {
	const char *text; /* mangled, or NULL; valid until the next call on the module */
	uint64_t start, size;
	bool lacks_file;
	bool may_come_later; /* there is no text yet, so ask again */
};

/* The operations from `use` on may be NULL. */
struct pfr_module_kind {
	enum perfring_module_kind id;
	void (*free)(struct pfr_module *module);

	/* Returns the frame's offset in its file, or else the address at which it ran. */
	uint64_t (*offset)(const struct pfr_module *module, perfring_frame frame);

	/* Fills in `name`, which starts as all zeros. */
	int (*name)(struct pfr_module *module, perfring_frame frame, struct pfr_name *name);

	/* A frame is about to be made in `mapping`, by process `pid`, whose parent is `parent`. */
	int (*use)(const struct pfr_mapping *mapping, pid_t pid, pid_t parent);

	/* For code that changes: replaces each provisional frame by what was there at `moment`. */
	int (*resolve)(struct pfr_module *module, perfring_frame *frames, size_t count,
		       struct pfr_moment moment);

	/* For a file: corrects the range, build id and address, which start as for no file. */
	void (*describe)(const struct pfr_module *module, perfring_frame frame,
			 struct perfring_module *description, uint64_t *address);

	/* Writes the frame's source lines, and returns how many. */
	int (*lines)(struct pfr_module *module, perfring_frame frame,
		     struct pfr_line lines[PFR_INLINE_LIMIT]);

	/*
	 * Returns the image with the frame's unwind tables and code, or NULL if it is missing.
	 * Kinds without this operation are unwound by their frame pointers.
	 */
	struct pfr_image *(*image)(const struct pfr_module *module, perfring_frame frame,
				   uint64_t *address);

	/* Opens the image's file again, if it was closed to save descriptors. */
	int (*reopen)(struct pfr_module *module);
};

/* The modules that frames can refer to. */
struct pfr_modules;

struct pfr_modules *pfr_modules_new(void);
void pfr_modules_free(struct pfr_modules *modules);

/* Numbers `module` and takes it over. Past the limit on modules, its `first` stays 0 instead. */
int pfr_modules_add(struct pfr_modules *modules, struct pfr_module *module);

/* Takes over the module of all kernel frames. */
void pfr_modules_set_kernel(struct pfr_modules *modules, struct pfr_module *kernel);

/* Never returns NULL: a frame of unknown code has a module that says so. */
struct pfr_module *pfr_modules_find(const struct pfr_modules *modules, perfring_frame frame);

/* Returns the image of a frame and gives the frame's address in it, or returns NULL. */
struct pfr_image *pfr_modules_image(const struct pfr_modules *modules, perfring_frame frame,
				    uint64_t *address);

/* Makes that image's code readable again, if it can. Check with pfr_image_readable(). */
int pfr_modules_reopen(const struct pfr_modules *modules, perfring_frame frame);

/* The revision changes when answers about earlier frames do, as when a missing file turns up. */
uint64_t pfr_modules_revision(const struct pfr_modules *modules);
void pfr_modules_revise(struct pfr_modules *modules);

/* The `offset` operation for frames that hold their address. */
uint64_t pfr_module_plain_address(const struct pfr_module *module, perfring_frame frame);

#endif
