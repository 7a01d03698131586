/* SPDX-License-Identifier: MIT */
/* The header of a recording that is made on this machine. */
#ifndef PFR_FILE_WRITE_MACHINE_H
#define PFR_FILE_WRITE_MACHINE_H

#include <sys/utsname.h>

#include <perfring/file.h>

/* A header, with the memory that it points to. It must not move. */
struct pfr_machine {
	struct perfring_header header;
	struct perfring_origin origin;
	struct utsname names;
	char boot_id[64];
	char cpu_info[1024];
};

/* `attr` tells the clock of the records. What cannot be found out stays empty. */
void pfr_machine_describe(struct pfr_machine *machine, const struct perfring_attr *attr);

#endif
