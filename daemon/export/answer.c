#include "export/answer.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/url.h"
#include "format/compress.h"
#include "format/protobuf.h"

#define GRPC_PREFIX_SIZE 5
#define MAX_MESSAGE_BYTES 65536

enum {
	STATUS_MESSAGE = 2,
	STATUS_DETAILS
};
enum {
	ANY_TYPE = 1,
	ANY_VALUE
};
enum {
	RETRY_DELAY = 1
};
enum {
	DURATION_SECONDS = 1,
	DURATION_NANOSECONDS
};
enum {
	RESPONSE_PARTIAL_SUCCESS = 1
};
enum {
	PARTIAL_REJECTED = 1,
	PARTIAL_MESSAGE
};

enum grpc_code {
	GRPC_OK = 0,
	GRPC_CANCELLED = 1,
	GRPC_UNKNOWN = 2,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_PERMISSION_DENIED = 7,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_ABORTED = 10,
	GRPC_OUT_OF_RANGE = 11,
	GRPC_INTERNAL = 13,
	GRPC_UNAVAILABLE = 14,
	GRPC_DATA_LOSS = 15,
	GRPC_UNAUTHENTICATED = 16,
};

/* The first field of that number, or an empty one. */
static struct pb_field field_of(struct reader message, unsigned number)
{
	for (struct pb_field field; pb_next(&message, &field);)
		if (field.number == number)
			return field;
	return (struct pb_field){ .bytes = reader_of(NULL, 0) };
}

/* On one line, with each run of white space as one space. */
static void add_detail(struct verdict *verdict, const void *data, size_t size)
{
	const char *text = data, *separator = ": ";

	for (size_t start = 0, end = 0; start < size; start = ++end) {
		while (end < size && (unsigned char)text[end] > ' ')
			end++;
		if (end == start)
			continue;
		buffer_add_text(&verdict->reason, separator);
		text_add_printable(&verdict->reason, text + start, end - start);
		separator = " ";
	}
}

static void add_body_detail(struct verdict *verdict, const struct answer *answer)
{
	struct reader body = reader_of(answer->body, answer->body_size);

	if (answer->content_type && strstr(answer->content_type, "proto")) {
		struct reader message = field_of(body, STATUS_MESSAGE).bytes;

		if (message.size)
			body = message;
	}

	json_t *json = json_loadb((const char *)body.data, body.size, 0, NULL);
	const char *message = json_string_value(json_object_get(json, "message"));

	if (message)
		add_detail(verdict, message, strlen(message));
	else
		add_detail(verdict, body.data, body.size);
	json_decref(json);
}

/* What was rejected must not be sent again; a message alone is a warning. */
static void judge_partial_success(struct verdict *verdict, struct reader response)
{
	struct reader partial = field_of(response, RESPONSE_PARTIAL_SUCCESS).bytes;
	uint64_t rejected = field_of(partial, PARTIAL_REJECTED).value;
	struct reader message = field_of(partial, PARTIAL_MESSAGE).bytes;

	if (rejected) {
		verdict->outcome = OUTCOME_REFUSED;
		buffer_printf(&verdict->reason, "rejected profiles (%" PRIu64 ")", rejected);
	} else if (message.size) {
		buffer_add_text(&verdict->reason, "accepted with a warning");
	}
	add_detail(verdict, message.data, message.size);
}

static void decode_base64(const char *text, struct buffer *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = 0, count = 0;

	for (const char *digit; *text && (digit = strchr(digits, *text)); text++) {
		bits = bits << 6 | (digit - digits);
		count += 6;
		if (count >= 8) {
			count -= 8;
			buffer_add_byte(out, bits >> count);
		}
	}
}

/* Whether the status has a RetryInfo, whose delay goes into the verdict. */
static bool read_retry_info(const char *details, struct verdict *verdict)
{
	static const char type[] = "google.rpc.RetryInfo";
	AUTO_CLEAR(buffer_clear) struct buffer decoded = {};

	decode_base64(details ?: "", &decoded);

	struct reader status = reader_of(decoded.data, decoded.size);

	for (struct pb_field field; pb_next(&status, &field);) {
		struct reader url = field_of(field.bytes, ANY_TYPE).bytes;

		if (field.number != STATUS_DETAILS ||
		    !memmem(url.data, url.size, type, strlen(type)))
			continue;

		struct reader delay =
			field_of(field_of(field.bytes, ANY_VALUE).bytes, RETRY_DELAY).bytes;

		verdict->wait_ns = (uint32_t)field_of(delay, DURATION_SECONDS).value * SECOND_NS +
				   (uint32_t)field_of(delay, DURATION_NANOSECONDS).value;
		return true;
	}
	return false;
}

static enum outcome outcome_of_grpc(long code, bool has_retry_info, const char *message)
{
	switch (code) {
	case GRPC_CANCELLED:
	case GRPC_DEADLINE_EXCEEDED:
	case GRPC_ABORTED:
	case GRPC_OUT_OF_RANGE:
	case GRPC_UNAVAILABLE:
	case GRPC_DATA_LOSS:
		return OUTCOME_TRY_LATER;
	case GRPC_RESOURCE_EXHAUSTED:
		if (has_retry_info)
			return OUTCOME_TRY_LATER;
		return strstr(message, "larger than") ? OUTCOME_TOO_LARGE : OUTCOME_SERVER_FAULT;
	case GRPC_UNKNOWN:
	case GRPC_INTERNAL:
		return OUTCOME_SERVER_FAULT;
	case GRPC_PERMISSION_DENIED:
	case GRPC_UNAUTHENTICATED:
		return OUTCOME_UNAUTHORIZED;
	default:
		return OUTCOME_REFUSED;
	}
}

static void judge_grpc_success(const struct answer *answer, struct verdict *verdict)
{
	AUTO_CLEAR(buffer_clear) struct buffer plain = {};
	struct reader body = reader_of(answer->body, answer->body_size);
	const uint8_t *prefix = reader_bytes(&body, GRPC_PREFIX_SIZE);
	struct reader message = reader_slice(&body, reader_left(&body));

	if (!answer->is_otlp || !prefix)
		return;
	/* A server compresses its answer as the request was. */
	if (*prefix) {
		if (gzip_expand(message.data, message.size, MAX_MESSAGE_BYTES, &plain) < 0 &&
		    zstd_expand(message.data, message.size, MAX_MESSAGE_BYTES, &plain) < 0)
			return;
		message = reader_of(plain.data, plain.size);
	}
	judge_partial_success(verdict, message);
}

static void judge_grpc(const struct answer *answer, struct verdict *verdict)
{
	autofree char *message = strdup(answer->grpc_message ?: "");
	char *end = NULL;

	verdict->code = strtol(answer->grpc_status ?: "", &end, 10);
	if (!message || !answer->grpc_status || end == answer->grpc_status) {
		verdict->outcome = OUTCOME_TRY_LATER;
		buffer_add_text(&verdict->reason, "the answer has no gRPC status; check the port");
		return;
	}
	if (verdict->code == GRPC_OK) {
		judge_grpc_success(answer, verdict);
		return;
	}
	url_decode(message);
	verdict->outcome = outcome_of_grpc(verdict->code,
					   read_retry_info(answer->grpc_details, verdict), message);
	buffer_printf(&verdict->reason, "gRPC status %ld", verdict->code);
	add_detail(verdict, message, strlen(message));
}

static enum outcome outcome_of_http(long status, const char *reason)
{
	switch (status) {
	case 408:
	case 429:
	case 502:
	case 503:
	case 504:
		return OUTCOME_TRY_LATER;
	case 401:
	case 403:
	case 407:
		return OUTCOME_UNAUTHORIZED;
	case 413:
		return OUTCOME_TOO_LARGE;
	case 400:
		/* The Collector's way of saying 413. */
		return strstr(reason, "body too large") ? OUTCOME_TOO_LARGE : OUTCOME_REFUSED;
	default:
		return status >= 500 ? OUTCOME_SERVER_FAULT : OUTCOME_REFUSED;
	}
}

void answer_judge(const struct answer *answer, struct verdict *verdict)
{
	long status = answer->http_status;

	verdict->outcome = OUTCOME_ACCEPTED;
	verdict->code = status;
	if (answer->is_grpc && status == 200) {
		judge_grpc(answer, verdict);
	} else if (status / 100 == 2 && !answer->is_grpc) {
		if (answer->is_otlp)
			judge_partial_success(verdict, reader_of(answer->body, answer->body_size));
	} else {
		buffer_printf(&verdict->reason, "HTTP %ld", status);
		if (status / 100 == 3)
			buffer_add_text(
				&verdict->reason,
				": a redirect, which is never followed; give the final URL");
		else
			add_body_detail(verdict, answer);
		verdict->outcome = outcome_of_http(status, buffer_text(&verdict->reason));
	}
	/* OTLP forbids retrying these. */
	if (answer->is_otlp && verdict->outcome == OUTCOME_SERVER_FAULT)
		verdict->outcome = OUTCOME_REFUSED;
}

void verdict_clear(struct verdict *verdict)
{
	buffer_clear(&verdict->reason);
}
