// words SECONDS: counts and sorts words, with the standard library inlined many levels deep.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "../spin.h"

namespace words
{
struct Counter {
	std::map<std::string, int> ordered;
	std::unordered_map<int, int> hashed;

	void add(int number)
	{
		ordered[std::to_string(number * 7919 % 1000)]++;
		hashed[number * 31 % 5000] += number;
	}

	FRAME long rank(int count)
	{
		std::vector<std::pair<int, int> > ranks;

		for (int i = 0; i < count; i++)
			add(i);
		ranks.assign(hashed.begin(), hashed.end());
		std::sort(ranks.begin(), ranks.end(),
			  [](const auto &a, const auto &b) { return a.second % 97 < b.second % 97; });
		return ranks.front().first;
	}
};
}

int main(int, char **argv)
{
	long total = 0;

	while (thread_seconds() < std::strtod(argv[1], nullptr))
		total += words::Counter().rank(5000);
	return total < 0;
}
