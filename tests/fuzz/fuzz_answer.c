/* A backend's answer: a byte of choices, three texts that end in NUL, and the body. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/reader.h"
#include "base/text.h"
#include "export/answer.h"
#include "export/secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader in = reader_of(data, size);
	uint8_t choices = reader_u8(&in);
	struct answer answer = {
		.is_grpc = choices & 1,
		.is_otlp = choices & 2,
		.http_status = choices & 4 ? 400 : 200,
		.content_type = choices & 8 ? "application/x-protobuf" : NULL,
	};
	AUTO_CLEAR(verdict_clear) struct verdict verdict = {};
	AUTO_CLEAR(buffer_clear) struct buffer secrets = {};

	answer.grpc_status = reader_text(&in);
	answer.grpc_message = reader_text(&in);
	answer.grpc_details = reader_text(&in);
	answer.body_size = reader_left(&in);
	answer.body = reader_bytes(&in, answer.body_size);
	answer_judge(&answer, &verdict);
	if (!text_is_utf8(buffer_text(&verdict.reason), verdict.reason.size) ||
	    strpbrk(buffer_text(&verdict.reason), "\n\x1b"))
		abort();
	secrets_add_url(&secrets, answer.grpc_message);
	secrets_hide(&secrets, &verdict.reason);
	return 0;
}
