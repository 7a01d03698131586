// SPDX-License-Identifier: MIT
#include "base/owner.h"

#include <sys/mman.h>

#include "base/error.h"

/*
 * Each process that claims something takes a number higher than any of its ancestors had, and keeps
 * it in a page that fork wipes. A process id would not do: a new pid namespace can repeat it.
 */
static uint64_t *number_page;
static uint64_t highest_number;

static int map_number_page(struct perfring_error *error)
{
	uint64_t *none = NULL;
	uint64_t *page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return PFR_FAIL_ERRNO(error, "cannot map a page");
	if (madvise(page, sizeof(*page), MADV_WIPEONFORK) < 0) {
		const int ret = PFR_FAIL_ERRNO(error, "cannot have a page wiped at a fork");

		munmap(page, sizeof(*page));
		return ret;
	}
	/* Another thread may have been quicker. */
	if (!__atomic_compare_exchange_n(&number_page, &none, page, false, __ATOMIC_RELEASE,
					 __ATOMIC_RELAXED))
		munmap(page, sizeof(*page));
	return 0;
}

int pfr_owner_claim(struct pfr_owner *owner, struct perfring_error *error)
{
	if (!__atomic_load_n(&number_page, __ATOMIC_ACQUIRE)) {
		const int ret = map_number_page(error);

		if (ret < 0)
			return ret;
	}

	uint64_t *page = __atomic_load_n(&number_page, __ATOMIC_ACQUIRE);
	const uint64_t fresh = __atomic_add_fetch(&highest_number, 1, __ATOMIC_RELAXED);
	uint64_t wiped = 0;

	/* Only the first claim in a process sets its number. */
	__atomic_compare_exchange_n(page, &wiped, fresh, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	*owner = (struct pfr_owner){ page, __atomic_load_n(page, __ATOMIC_RELAXED) };
	return 0;
}

uint64_t pfr_owner_current(void)
{
	const uint64_t *page = __atomic_load_n(&number_page, __ATOMIC_ACQUIRE);

	return page ? __atomic_load_n(page, __ATOMIC_RELAXED) : 0;
}

int pfr_owner_refuse(const char *object, struct perfring_error *error)
{
	return PFR_FAIL(error, EPERM,
			"this %s was made before a fork, and belongs to the parent; the child can "
			"only free it",
			object);
}
