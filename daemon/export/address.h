/* Where a backend's requests go. */
#pragma once

#include "export/settings.h"

struct address {
	char *url;
	const char *socket_path; /* within the settings; NULL for TCP */
	bool is_tls, is_loopback;
};

/* All of this needs libcurl_load(). `settings` has a known type. -EINVAL for an unusable URL. */
int address_resolve(const struct backend_settings *settings, struct address *address,
		    struct problem *problem);
void address_clear(struct address *address);
int address_check_proxy(const char *proxy, struct problem *problem);
