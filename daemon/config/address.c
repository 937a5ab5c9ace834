#include "config/address.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "config/quantity.h"

int address_parse(const char *text, struct sockaddr_storage *out, struct problem *problem)
{
	const char *colon = strrchr(text, ':');
	char host[INET6_ADDRSTRLEN + 2] = "";
	uint64_t port = 0;

	if (colon && (size_t)(colon - text) < sizeof(host) &&
	    quantity_parse_count(colon + 1, NULL, &port) == 0 && port <= UINT16_MAX) {
		struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(port) };
		struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };

		memcpy(host, text, colon - text);
		if (text_equal(host, "localhost"))
			text_copy(host, sizeof(host), "127.0.0.1");
		if (!host[0] || inet_pton(AF_INET, host, &v4.sin_addr) == 1) {
			memcpy(out, &v4, sizeof(v4));
			return 0;
		}
		if (host[0] == '[' && text_ends_with(host, "]")) {
			host[strlen(host) - 1] = '\0';
			if (inet_pton(AF_INET6, host + 1, &v6.sin6_addr) == 1) {
				memcpy(out, &v6, sizeof(v6));
				return 0;
			}
		}
	}
	return problem_set(problem, -EINVAL,
			   "\"%.64s\" is not an address and port; write 127.0.0.1:7171, [::1]:7171 "
			   "or off",
			   text);
}
