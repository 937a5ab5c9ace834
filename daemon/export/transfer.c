#include "export/transfer.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/address.h"
#include "export/secrets.h"

#define DEFAULT_TIMEOUT_NS (10 * SECOND_NS)
#define MAX_ANSWER_BYTES (64 * KIB)
/* So that rotated certificates and new servers behind a name come into use. */
#define CONNECTION_LIFETIME_S 300L
/* Before it, a second request on a cleartext HTTP/2 connection fails. */
#define CURL_THAT_REUSES_H2C CURL_VERSION_BITS(8, 1, 0)

enum {
	KEPT_STATUS,
	KEPT_MESSAGE,
	KEPT_DETAILS,
	KEPT_COUNT
};

static const char *const kept_headers[KEPT_COUNT] = {
	"grpc-status:",
	"grpc-message:",
	"grpc-status-details-bin:",
};

struct transfer {
	CURL *curl;
	struct curl_slist *headers;
	CURLcode setup; /* the first option that was not taken */
	bool is_grpc, is_otlp, is_local_socket;
	struct buffer secrets, body, kept[KEPT_COUNT];
	char error[CURL_ERROR_SIZE];
};

#define SET(transfer, option, value) \
	((transfer)->setup = (transfer)->setup ?: libcurl_set((transfer)->curl, option, value))

static size_t take_body(char *data, size_t unit, size_t size, void *context)
{
	struct buffer *body = context;

	buffer_add(body, data, MIN(size, MAX_ANSWER_BYTES - body->size));
	return size;
}

/* gRPC's status is a header or a trailer, and only this callback sees both. */
static size_t take_header(char *line, size_t unit, size_t size, void *context)
{
	struct transfer *transfer = context;

	for (size_t i = 0; i < KEPT_COUNT; i++) {
		size_t start = strlen(kept_headers[i]), end = size;

		if (size < start || strncasecmp(line, kept_headers[i], start) != 0)
			continue;
		while (start < end && isspace((unsigned char)line[start]))
			start++;
		while (start < end && isspace((unsigned char)line[end - 1]))
			end--;
		buffer_truncate(&transfer->kept[i], 0);
		buffer_add(&transfer->kept[i], line + start, end - start);
	}
	return size;
}

static bool has_header(const struct transfer *transfer, const char *name, size_t length)
{
	for (const struct curl_slist *item = transfer->headers; item; item = item->next)
		if (strncasecmp(item->data, name, length) == 0 && strchr(":;", item->data[length]))
			return true;
	return false;
}

/* The first header of a name wins. */
static void add_line(struct transfer *transfer, const char *line)
{
	if (has_header(transfer, line, strcspn(line, ":;")))
		return;

	struct curl_slist *longer = libcurl.slist_append(transfer->headers, line);

	if (longer)
		transfer->headers = longer;
	else
		transfer->setup = CURLE_OUT_OF_MEMORY;
}

static void add_header(struct transfer *transfer, const char *name, const char *prefix,
		       const char *value)
{
	AUTO_CLEAR(buffer_clear) struct buffer line = {};

	/* "name;" is how libcurl is told to send an empty value. */
	buffer_printf(&line, "%s%s%s%s", name, *value ? ": " : ";", prefix, value);
	if (line.failed)
		transfer->setup = CURLE_OUT_OF_MEMORY;
	else
		add_line(transfer, buffer_text(&line));
}

static int add_credential(struct transfer *transfer, const char *header, const char *prefix,
			  const char *path, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer secret = {};

	if (!path)
		return 0;

	int error = secret_read(path, &secret, problem);

	if (error < 0)
		return error;
	secrets_add(&transfer->secrets, buffer_text(&secret));
	if (header)
		add_header(transfer, header, prefix, buffer_text(&secret));
	else
		SET(transfer, CURLOPT_PASSWORD, buffer_text(&secret));
	return 0;
}

static int set_credentials(struct transfer *transfer, const struct backend_settings *settings,
			   struct problem *problem)
{
	/* libcurl quotes a proxy's whole URL when it cannot parse it. */
	static const char *const proxy_variables[] = { "http_proxy", "https_proxy", "HTTPS_PROXY",
						       "all_proxy", "ALL_PROXY" };
	const char *key_header = backend_type_by_name(settings->type)->api_key_header;
	int error = add_credential(transfer, "Authorization", "Bearer ",
				   settings->bearer_token_file, problem);

	if (error == 0)
		error = add_credential(transfer, key_header, "", settings->api_key_file, problem);
	if (error == 0)
		error = add_credential(transfer, NULL, NULL, settings->password_file, problem);
	if (settings->username)
		SET(transfer, CURLOPT_USERNAME, settings->username);
	secrets_add_url(&transfer->secrets, settings->url);
	secrets_add_url(&transfer->secrets, settings->proxy ?: "");
	for (size_t i = 0; i < ARRAY_SIZE(proxy_variables); i++)
		secrets_add_url(&transfer->secrets, getenv(proxy_variables[i]) ?: "");
	return error;
}

static void set_headers(struct transfer *transfer, const struct backend_settings *settings,
			const struct request *request, uint64_t timeout_ms)
{
	add_header(transfer, "Content-Type", "", request->content_type);
	if (request->encoding)
		add_header(transfer, transfer->is_grpc ? "grpc-encoding" : "Content-Encoding", "",
			   request->encoding);
	if (transfer->is_grpc) {
		char timeout[32];

		snprintf(timeout, sizeof(timeout), "%" PRIu64 "m", MIN(timeout_ms, 99999999));
		add_header(transfer, "grpc-timeout", "", timeout);
		add_line(transfer, "te: trailers");
	}
	if (settings->tenant)
		add_header(transfer, "X-Scope-OrgID", "", settings->tenant);
	for (size_t i = 0; i < settings->header_count; i++) {
		add_header(transfer, settings->headers[i].name, "", settings->headers[i].value);
		secrets_add(&transfer->secrets, settings->headers[i].value);
	}
	for (const char *const *line = backend_type_by_name(settings->type)->headers; line && *line;
	     line++)
		add_line(transfer, *line);
	add_line(transfer, "User-Agent: hostprof/" HOSTPROF_VERSION);
	add_line(transfer, "Expect:");
	SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
}

static void set_tls(struct transfer *transfer, const struct backend_settings *settings)
{
	SET(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	SET(transfer, CURLOPT_SSL_VERIFYPEER, settings->insecure_skip_verify ? 0L : 1L);
	SET(transfer, CURLOPT_SSL_VERIFYHOST, settings->insecure_skip_verify ? 0L : 2L);
	SET(transfer, CURLOPT_SSLCERT, settings->cert_file);
	SET(transfer, CURLOPT_SSLKEY, settings->key_file);
	/* Or OpenSSL would ask for an encrypted key's passphrase on the terminal. */
	SET(transfer, CURLOPT_KEYPASSWD, "");
	/* A resumed session would go on under the certificate from before a rotation. */
	SET(transfer, CURLOPT_SSL_SESSIONID_CACHE, settings->cert_file ? 0L : 1L);
	if (!settings->ca_file)
		return;
	SET(transfer, CURLOPT_CAINFO, settings->ca_file);
	libcurl_set(transfer->curl, CURLOPT_CAPATH, NULL);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	libcurl_set(transfer->curl, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
}

static void set_route(struct transfer *transfer, const struct backend_settings *settings,
		      const struct address *address)
{
	long version = CURL_HTTP_VERSION_1_1;

	SET(transfer, CURLOPT_URL, address->url);
	SET(transfer, CURLOPT_UNIX_SOCKET_PATH, address->socket_path);
	SET(transfer, CURLOPT_MAXLIFETIME_CONN, CONNECTION_LIFETIME_S);
	if (address->socket_path ||
	    (settings->proxy ? text_equal(settings->proxy, "none") : address->is_loopback)) {
		SET(transfer, CURLOPT_PROXY, "");
	} else if (settings->proxy) {
		SET(transfer, CURLOPT_PROXY, settings->proxy);
		SET(transfer, CURLOPT_NOPROXY, "");
	}
	if (transfer->is_grpc) {
		version = address->is_tls ? CURL_HTTP_VERSION_2TLS
					  : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;
		SET(transfer, CURLOPT_HTTPPROXYTUNNEL, 1L);
	}
	SET(transfer, CURLOPT_HTTP_VERSION, version);
	if (version == CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE &&
	    libcurl.version_info(CURLVERSION_NOW)->version_num < CURL_THAT_REUSES_H2C) {
		SET(transfer, CURLOPT_FRESH_CONNECT, 1L);
		SET(transfer, CURLOPT_FORBID_REUSE, 1L);
	}
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Giving up must not wait for a name server. */
	libcurl_set(transfer->curl, CURLOPT_QUICK_EXIT, 1L);
#endif
}

int transfer_new(const struct backend_settings *settings, const struct request *request,
		 struct transfer **out, struct problem *problem)
{
	AUTO(transfer_free) struct transfer *transfer = calloc(1, sizeof(*transfer));
	AUTO_CLEAR(address_clear) struct address address = {};
	uint64_t timeout_ms = howmany(settings->timeout_ns ?: DEFAULT_TIMEOUT_NS, MILLISECOND_NS);

	if (transfer)
		transfer->curl = libcurl.easy_init();
	if (!transfer || !transfer->curl)
		return problem_set(problem, -ENOMEM, "%m");
	transfer->is_grpc = backend_uses_grpc(settings);
	transfer->is_otlp = backend_type_by_name(settings->type)->is_otlp;

	int error = address_resolve(settings, &address, problem);

	if (error == 0)
		error = set_credentials(transfer, settings, problem);
	if (error < 0)
		return error;
	transfer->is_local_socket = address.socket_path;
	set_route(transfer, settings, &address);
	if (address.is_tls)
		set_tls(transfer, settings);
	set_headers(transfer, settings, request, timeout_ms);
	SET(transfer, CURLOPT_NOSIGNAL, 1L);
	SET(transfer, CURLOPT_FOLLOWLOCATION, 0L);
	SET(transfer, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
	SET(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
	SET(transfer, CURLOPT_POSTFIELDS, buffer_text(&request->body));
	SET(transfer, CURLOPT_WRITEFUNCTION, take_body);
	SET(transfer, CURLOPT_WRITEDATA, &transfer->body);
	SET(transfer, CURLOPT_HEADERFUNCTION, take_header);
	SET(transfer, CURLOPT_HEADERDATA, transfer);
	SET(transfer, CURLOPT_ERRORBUFFER, transfer->error);
	if (transfer->setup != CURLE_OK || transfer->secrets.failed)
		return problem_set(problem, -EOPNOTSUPP, "libcurl cannot make this request: %s",
				   libcurl.easy_strerror(transfer->setup ?: CURLE_OUT_OF_MEMORY));
	*out = TAKE_PTR(transfer);
	return 0;
}

void transfer_free(struct transfer *transfer)
{
	if (!transfer)
		return;
	libcurl.easy_cleanup(transfer->curl);
	libcurl.slist_free_all(transfer->headers);
	buffer_clear(&transfer->secrets);
	buffer_clear(&transfer->body);
	for (size_t i = 0; i < KEPT_COUNT; i++)
		buffer_clear(&transfer->kept[i]);
	free(transfer);
}

CURL *transfer_handle(struct transfer *transfer)
{
	return transfer->curl;
}

static const char *cause_of(const struct transfer *transfer, CURLcode result)
{
	/* libcurl would name the made-up host and port of the request. */
	if (transfer->is_local_socket && result == CURLE_COULDNT_CONNECT)
		return "cannot connect to the socket, which root must be able to write to";
	return *transfer->error ? transfer->error : libcurl.easy_strerror(result);
}

static const char *remedy_for(const struct transfer *transfer, CURLcode result)
{
	switch (result) {
	case CURLE_COULDNT_CONNECT:
	case CURLE_COULDNT_RESOLVE_HOST:
		return "; check the URL, and that the backend is running";
	case CURLE_PEER_FAILED_VERIFICATION:
		return "; if the backend has a private CA, name it in ca_file";
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_WEIRD_SERVER_REPLY:
	case CURLE_HTTP2:
		return transfer->is_grpc ? "; check that this port speaks gRPC"
					 : "; if this port speaks gRPC, use a grpc:// URL";
	default:
		return "";
	}
}

void transfer_judge(struct transfer *transfer, CURLcode result, struct verdict *verdict)
{
	struct answer answer = {
		.is_grpc = transfer->is_grpc,
		.is_otlp = transfer->is_otlp,
		.grpc_status = (const char *)transfer->kept[KEPT_STATUS].data,
		.grpc_message = (const char *)transfer->kept[KEPT_MESSAGE].data,
		.grpc_details = (const char *)transfer->kept[KEPT_DETAILS].data,
		.body = transfer->body.data,
		.body_size = transfer->body.size,
	};
	curl_off_t wait_s = 0;

	libcurl.easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &answer.http_status);
	libcurl.easy_getinfo(transfer->curl, CURLINFO_CONTENT_TYPE, &answer.content_type);
	libcurl.easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &wait_s);
	*verdict = (struct verdict){ .outcome = OUTCOME_TRY_LATER };
	if (wait_s > 0)
		verdict->wait_ns = MIN(wait_s, UINT32_MAX) * SECOND_NS;
	/* A server that has said its piece may hang up before it has read the whole request. */
	if (result == CURLE_OK ||
	    (transfer->is_grpc ? answer.grpc_status != NULL : answer.http_status >= 200)) {
		answer_judge(&answer, verdict);
	} else {
		const char *cause = cause_of(transfer, result);

		text_add_printable(&verdict->reason, cause, strlen(cause));
		buffer_add_text(&verdict->reason, remedy_for(transfer, result));
	}
	secrets_hide(&transfer->secrets, &verdict->reason);
}
