/* How far a backend has got, in a file beside the batches. See docs/store.md. */
#pragma once

#include "store/store.h"

struct cursor {
	int fd;           /* -1 while the file cannot be made; the cursor then lasts until exit */
	uint64_t batch;   /* the first that is not done */
	uint32_t samples; /* of that batch that are done, in the order of `layout` */
	uint32_t layout;
};

/* A backend that has no cursor starts with the next batch. It logs what goes wrong. */
void cursor_open(struct cursor *cursor, struct store *store, const char *backend);
/* Without `sync` the position outlasts the daemon, but perhaps not a power cut. */
void cursor_save(struct cursor *cursor, struct store *store, const char *backend, bool sync);
void cursor_close(struct cursor *cursor);
