/* What sets one type of backend apart. A new one is a file and a row in backend.c. */
#pragma once

#include "base/units.h"
#include "export/settings.h"
#include "format/tables.h"

/* One request, ready to send as often as it takes. */
struct request {
	struct buffer body;
	char content_type[96];
	const char *encoding; /* of the body, or of the gRPC message; NULL for none */
	size_t plain_size;    /* what the server's limits count */
	size_t sample_count;
};

enum request_scope {
	SCOPE_BATCH,
	SCOPE_SERVICE,
	SCOPE_SERVICE_EVENT,
};

#define LABEL_KEY_SIZE 256

struct backend_type {
	const char *name;
	const char *http_path, *grpc_path; /* NULL for a protocol that it lacks */
	const char *keyed_path;            /* with an API key; NULL when it takes none */
	const char *api_key_header;
	const char *const *headers; /* up to a NULL; may be NULL */
	bool is_otlp;               /* has that specification's settings and answers */

	size_t max_request_bytes;
	enum request_scope scope; /* the most that one request may hold */
	/* 0 is no limit. */
	size_t max_depth, max_process_labels, max_thread_labels, max_label_value;
	bool labels_make_series;
	/*
	 * With it, a sample's process labels become those that its whole service shares, and its
	 * thread labels all the others. It respells a key in place.
	 */
	void (*respell_label)(char key[LABEL_KEY_SIZE]);

	/* The range is sorted by compare_samples(), and is empty for a probe. */
	int (*encode)(const struct backend_settings *settings, const struct profile *profile,
		      struct sample_range range, struct request *request);
};

extern const struct backend_type otlp_backend, pyroscope_backend, parca_backend, datadog_backend;

/* NULL for an unknown name. */
const struct backend_type *backend_type_by_name(const char *name);
/* Whether an HTTP header can carry the text. */
bool fits_in_header(const char *text);
/* The rest is for settings that have been checked. */
bool backend_uses_grpc(const struct backend_settings *settings);
/* The name in force for one of a list. */
void backend_name(const struct backend_settings *list, size_t index, char *to, size_t capacity);
/* How many samples from the start of a range that is not empty may share a request. */
size_t scope_length(enum request_scope scope, struct sample_range range);
