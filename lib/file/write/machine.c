// SPDX-License-Identifier: MIT
#include "file/write/machine.h"

#include <string.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"

static const char *read_cpu_model(char *text, size_t capacity)
{
	static const char label[] = "model name\t: ";

	pfr_read_text(text, capacity, "%s/cpuinfo", pfr_procfs());

	char *line = strstr(text, label);

	if (!line)
		return "";
	line[strcspn(line, "\n")] = '\0';
	return line + strlen(label);
}

void pfr_machine_describe(struct pfr_machine *machine, const struct perfring_attr *attr)
{
	struct perfring_header *header = &machine->header;
	struct sysinfo system = { 0 };

	*machine = (struct pfr_machine){ 0 };
	uname(&machine->names);
	pfr_read_text(machine->boot_id, sizeof(machine->boot_id), "%s/sys/kernel/random/boot_id",
		      pfr_procfs());
	machine->origin = (struct perfring_origin){
		.arch = machine->names.machine,
		.hostname = machine->names.nodename,
		.kernel_release = machine->names.release,
		.boot_id = machine->boot_id,
	};

	sysinfo(&system);
	header->origin = &machine->origin;
	header->cpu_description = read_cpu_model(machine->cpu_info, sizeof(machine->cpu_info));
	header->cpus_available = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
	header->cpus_online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	header->memory = (uint64_t)system.totalram * system.mem_unit;
	if (attr->use_clockid) {
		header->clockid = attr->clockid;
		header->clock_time = pfr_clock_read(attr->clockid);
		header->wall_time = pfr_clock_read(CLOCK_REALTIME);
	}
}
