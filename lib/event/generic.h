/* SPDX-License-Identifier: MIT */
/* The names of hardware, software, cache and raw events, which the kernel's ABI defines. */
#ifndef PFR_EVENT_GENERIC_H
#define PFR_EVENT_GENERIC_H

#include "event/listener.h"

static inline uint64_t pfr_cache_config(uint64_t cache, uint64_t operation, uint64_t result)
{
	return cache | operation << 8 | result << 16;
}

/* `name` has no modifiers. */
bool pfr_generic_find(const char *name, uint32_t *type, uint64_t *config);

void pfr_generic_name(char *name, size_t capacity, uint32_t type, uint64_t config);

int pfr_generic_list_hardware(const struct pfr_listener *listener);
int pfr_generic_list_software(const struct pfr_listener *listener);
int pfr_generic_list_caches(const struct pfr_listener *listener);

#endif
