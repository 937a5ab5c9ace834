/* One backend, as the operator describes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/problem.h"

#define BACKEND_MAX_HEADERS 32

/* The strings are owned. NULL, 0 and false are the defaults; `type` and `url` have none. */
struct backend_settings {
	char *type;          /* "otlp", "pyroscope", "parca" or "datadog" */
	char *name;          /* in status and for the cursor; by default the type, then "type-2" */
	char *url;           /* the base: http://, https:// or unix:///path. Show it redacted */
	char *path;          /* in place of the type's own, after the base */
	char *protocol;      /* otlp: "http" (also spelled "http/protobuf") or "grpc" */
	char *compression;   /* otlp: "gzip", "zstd" or "none" */
	uint64_t timeout_ns; /* for one request; 10 s */
	uint64_t max_request_bytes; /* before compression; what the type's server takes */
	bool process_labels;        /* send PID and thread labels even where they become series */
	bool omit_process_labels;   /* leave them out where they do not */

	char *tenant;
	char *bearer_token_file;
	char *username, *password_file;
	char *api_key_file; /* datadog, without its agent */
	struct backend_header {
		char *name, *value; /* never show the value */
	} headers[BACKEND_MAX_HEADERS];
	size_t header_count;

	char *ca_file, *cert_file, *key_file;
	bool insecure_skip_verify;
	char *proxy; /* a URL (show it redacted) or "none"; by default https_proxy and its kin */
};

int backend_settings_copy(struct backend_settings *to, const struct backend_settings *from);
void backend_settings_clear(struct backend_settings *settings);
/* Replaces a header of the same name. -EINVAL for one that HTTP cannot carry, or one too many. */
int backend_settings_set_header(struct backend_settings *settings, const char *name,
				const char *value, struct problem *problem);
/* -EINVAL for values that are wrong or do not go together. It opens no file. */
int backend_settings_check(const struct backend_settings *settings, struct problem *problem);
/* The same for each of a list, and that no two have one name. */
int backend_settings_check_all(const struct backend_settings *list, size_t count,
			       struct problem *problem);

/* Whether OTEL_EXPORTER_OTLP_ENDPOINT, or its PROFILES form, asks for an OTLP backend. */
bool backend_environment_has_endpoint(void);
/*
 * Puts what the OTEL_EXPORTER_OTLP_* variables say over the settings of an OTLP backend. With
 * `keep_url`, as after a flag, the endpoint variables are ignored.
 */
int backend_settings_apply_environment(struct backend_settings *settings, bool keep_url,
				       struct problem *problem);
