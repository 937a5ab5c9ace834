/* OpenTelemetry's protocol, over HTTP or gRPC. */
#include "format/otlp.h"

#include "base/text.h"
#include "export/backend.h"
#include "format/compress.h"

static int encode(const struct backend_settings *settings, const struct profile *profile,
		  struct sample_range range, struct request *request)
{
	const char *compression = settings->compression ?: "gzip";
	bool compressed = !text_equal(compression, "none");
	AUTO_CLEAR(buffer_clear) struct buffer plain = {};
	struct buffer *message = compressed ? &plain : &request->body;
	size_t start = message->size;
	int error = otlp_encode(profile, range, message);

	text_copy(request->content_type, sizeof(request->content_type), "application/x-protobuf");
	request->plain_size = message->size - start;
	if (error < 0 || !compressed)
		return error;
	if (text_equal(compression, "zstd")) {
		request->encoding = "zstd";
		return zstd_compress(plain.data, plain.size, &request->body);
	}
	request->encoding = "gzip";
	return gzip_compress(plain.data, plain.size, &request->body);
}

const struct backend_type otlp_backend = {
	.name = "otlp",
	.http_path = "/v1development/profiles",
	.grpc_path = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
	.is_otlp = true,
	/* gRPC servers take 4 MiB; Pyroscope's rate limiter never admits more than 2 MB at once. */
	.max_request_bytes = 1536 * KIB,
	.scope = SCOPE_BATCH,
	.encode = encode,
};
