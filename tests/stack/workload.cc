// SPDX-License-Identifier: MIT
// Threads, exceptions, containers and a profiling signal, until it is killed.
#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <mutex>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <sys/time.h>
#include <thread>
#include <vector>

namespace shop
{
std::mutex lock;
std::map<std::string, int> stock;
volatile double noise;

int order(const std::string &item, int depth)
{
	std::vector<std::string> notes(3, item + " for later");

	if (depth == 0)
		throw std::runtime_error("out of " + notes[1]);
	return order(item, depth - 1) + static_cast<int>(notes.size());
}

void serve(int seed)
{
	const std::regex pattern("item-([0-9]*[13579])$");

	for (unsigned int turn = seed;; turn++) {
		std::ostringstream name;
		std::vector<unsigned int> prices(200);

		name << "item-" << turn % 5000;
		std::generate(prices.begin(), prices.end(),
			      [&] { return seed = (seed * 31 + 7) % 9973; });
		std::sort(prices.begin(), prices.end(), std::greater<>());
		try {
			if (std::regex_search(name.str(), pattern))
				order(name.str(), turn % 9);
		} catch (const std::exception &) {
			const std::lock_guard<std::mutex> guard(lock);

			stock[name.str()]++;
		}
	}
}

void tick(int)
{
	for (int i = 0; i < 20000; i++)
		noise = noise + i;
}
} // namespace shop

int main()
{
	const itimerval often = { { 0, 1000 }, { 0, 1000 } };

	std::signal(SIGPROF, shop::tick);
	setitimer(ITIMER_PROF, &often, nullptr);

	std::thread first(shop::serve, 1), second(shop::serve, 2);

	shop::serve(3);
}
