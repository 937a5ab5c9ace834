/* The core's end of the inspector: starts it, asks it, and replaces it when it dies or hangs. */
#pragma once

#include <sys/types.h>

#include "base/reader.h"
#include "helper/protocol.h"
#include "process/guard.h"

struct client;

struct client_options {
	struct inspector_limits limits;
	struct guard *guard;
	const char *debug_directories, *debuginfod_urls, *debuginfod_cache;
	/* While it waits for an answer, it calls attend() whenever this descriptor is readable. */
	int attention_fd;
	void (*attend)(void *context);
	void *context;
};

struct question {
	enum message_type type;
	uint32_t subject;
	const void *payload;
	size_t size;
	int fd;      /* sent along, or -1 */
	int root_fd; /* where files that the inspector asks for are looked up, or -1 */
	uint64_t guard_subject;
};

int client_new(const struct client_options *options, struct client **out, struct problem *problem);
void client_free(struct client *client);

/* Never 0. When it changes, the inspector has forgotten every file and process. */
uint32_t client_generation(const struct client *client);
/*
 * The answer's status; -ECHILD when the inspector died, -ETIMEDOUT when it hung, -ECANCELED when
 * there is no more time. `answer` is untrusted, and valid until the next question.
 */
int client_ask(struct client *client, const struct question *question, struct reader *answer);
void client_tell(struct client *client, enum message_type type, uint32_t subject);
/* Safe from any thread. */
void client_hurry(struct client *client);
bool client_is_downloading(struct client *client);
/* The inspector cuts its caches to these before this returns. Its backstop does not change. */
void client_set_limits(struct client *client, const struct inspector_limits *limits);
/* Ends the inspector; the next question starts another. */
void client_renew(struct client *client);

/* Of the inspector and the downloader together. */
uint64_t client_resident_bytes(const struct client *client);
uint64_t client_cpu_ns(const struct client *client);
