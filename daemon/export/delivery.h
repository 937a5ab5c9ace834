/*
 * One backend's way through the store: a batch at a time, a request at a time, with retries. All
 * but delivery_status() belongs to one thread at a time.
 */
#pragma once

#include "base/libcurl.h"
#include "export/export.h"

#define NEVER UINT64_MAX

struct delivery;

int delivery_new(struct store *store, CURLM *transfers, const char *name, struct delivery **out);
void delivery_free(struct delivery *delivery);
const char *delivery_name(const struct delivery *delivery);
/* Takes the settings over. A request that is under way runs to its end. */
void delivery_configure(struct delivery *delivery, struct backend_settings *settings,
			uint64_t interval_ns);

/* Does what is due, and gives the monotonic time of its next call; NEVER when it only waits. */
uint64_t delivery_advance(struct delivery *delivery);
/* For each ended transfer, whose CURLINFO_PRIVATE is its delivery. */
void delivery_complete(struct delivery *delivery, CURLcode result);
/* From now on it waits for nothing, and stops at its next failure. */
void delivery_hurry(struct delivery *delivery);
/* It has nothing left to send, or has stopped. */
bool delivery_is_done(struct delivery *delivery);
void delivery_status(struct delivery *delivery, struct backend_status *status);
