/* A backend's answer: a byte of choices, three texts that end in NUL, and the body. */
#include "base/cleanup.h"
#include "base/reader.h"
#include "base/text.h"
#include "export/answer.h"
#include "export/secrets.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const long statuses[] = { 200, 400, 204, 302, 401, 413, 429, 500 };
	struct reader in = reader_of(data, size);
	uint8_t choices = reader_u8(&in);
	struct answer answer = {
		.is_grpc = choices & 1,
		.is_otlp = choices & 2,
		.http_status = statuses[choices >> 2 & 7],
		.content_type = choices & 0x20 ? "application/x-protobuf" : NULL,
	};
	AUTO_CLEAR(verdict_clear) struct verdict verdict = {};
	AUTO_CLEAR(buffer_clear) struct buffer secrets = {};

	answer.grpc_status = reader_text(&in);
	answer.grpc_message = reader_text(&in);
	answer.grpc_details = reader_text(&in);
	answer.body_size = reader_left(&in);
	answer.body = reader_bytes(&in, answer.body_size);
	answer_judge(&answer, &verdict);
	require(text_is_utf8(buffer_text(&verdict.reason), verdict.reason.size));
	require(!strpbrk(buffer_text(&verdict.reason), "\n\x1b"));
	/* Secrets that the reason is likely to repeat. */
	secrets_add_url(&secrets, answer.grpc_message);
	secrets_hide(&secrets, &verdict.reason);
	return 0;
}
