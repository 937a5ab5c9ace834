/* The Kubernetes API's lists and events of pods, read into the catalog. */
#pragma once

#include "base/buffer.h"
#include "workload/catalog.h"

struct pod_reader {
	struct catalog *catalog;
	char **label_keys; /* ends with NULL */
	char version[128]; /* the last resourceVersion */
};

/* One page of a list. `next_page` gets the token for the next, if there is one. Or -EBADMSG. */
int pod_json_read_page(struct pod_reader *reader, const char *data, size_t size,
		       struct buffer *next_page);
/* One line of a watch. 0, the HTTP status that an ERROR event holds, or -EBADMSG. */
int pod_json_read_event(struct pod_reader *reader, const char *text, size_t size);
