// SPDX-License-Identifier: MIT
// libunwind exports the _Unwind_* functions of the C++ runtime. With it loaded, exceptions must
// still be caught, and pthread_exit must still run destructors.
#include <cstdio>
#include <pthread.h>
#include <stdexcept>

#include <perfring/perfring.h>

static int destroyed;

struct Guard {
	~Guard()
	{
		destroyed++;
	}
};

static void *leave(void *)
{
	Guard guard;

	pthread_exit(nullptr);
}

int main()
{
	perfring_system_options options = {};
	perfring_system *system;
	perfring_error error;
	pthread_t thread;

	options.size = sizeof(options);
	options.unwinder = PERFRING_UNWINDER_LIBUNWIND;
	if (perfring_system_new(&system, &options, &error) < 0) {
		std::fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	try {
		Guard guard;

		throw std::runtime_error("caught below");
	} catch (const std::runtime_error &) {
	}
	if (pthread_create(&thread, nullptr, leave, nullptr) == 0)
		pthread_join(thread, nullptr);
	perfring_system_free(system);
	std::printf("%d of 2 destructors ran\n", destroyed);
	return destroyed != 2;
}
