/* A new recording, as the frames that `record` and `top` read. */
#include <string.h>

#include "base/array.h"
#include "format/batch.h"
#include "serve/order.h"
#include "serve/routes.h"
#include "serve/sample_json.h"
#include "serve/stream_frame.h"

#define STREAM_BLOCK 32768

struct stream {
	struct order order;
	struct buffer frames;
	size_t sent; /* bytes of those */
};

/* Room for the header comes first; this fills it in. */
static void close_frame(struct buffer *out, size_t start, enum stream_frame_kind kind)
{
	const struct stream_frame frame = { kind, out->size - start - sizeof(frame) };

	if (!out->failed)
		memcpy(out->data + start, &frame, sizeof(frame));
}

static size_t open_frame(struct buffer *out)
{
	size_t start = out->size;

	buffer_extend(out, sizeof(struct stream_frame));
	return start;
}

static void add_last_frame(struct order *order, struct buffer *out)
{
	struct sample_stats stats = {};

	if (order->pids.count || order->request->caller.host_root)
		recording_stats(order->recording, &stats);
	if (!order->request->caller.host_root) {
		/* These would also describe a descendant that the caller may not see. */
		if (stats.stored != order->shown) {
			stats.cold = stats.frames = stats.unnamed_frames = 0;
			for (size_t i = 0; i < STATS_MAX_REASONS; i++)
				stats.incomplete[i].count = 0;
		}
		stats.stored = order->shown;
		stats.taken = order->shown + order->lost;
	}

	AUTO(json_decref)
	json_t *status = json_pack("{ss so s[]}", "version", HOSTPROF_VERSION, "samples",
				   sample_stats_json(&stats), "backends");
	autofree char *text = json_dumps(status, JSON_COMPACT);
	size_t start = open_frame(out);

	buffer_add_text(out, text ?: "{}");
	close_frame(out, start, STREAM_ENDED);
}

static int add_next_frames(struct order *order, struct buffer *out)
{
	AUTO(profile_free) struct profile *profile = NULL;
	uint64_t deadline_ns =
		order->live ? MIN(monotonic_ns() + SECOND_NS, order->end_ns) : order->end_ns;
	enum request_wake wake = request_wait(order->request, deadline_ns, true);
	bool last = wake == REQUEST_MUST_FINISH || deadline_ns == order->end_ns;

	if (wake == REQUEST_HUNG_UP)
		return -EPIPE;
	if (last)
		recording_stop(order->recording);

	size_t start = open_frame(out);
	int result = order_collect(order, &profile) ?: batch_encode(profile, out);

	if (result < 0)
		return result;
	close_frame(out, start, STREAM_PROFILE);
	if (last) {
		add_last_frame(order, out);
		order_end(order);
		request_release_if_small(order->request, out->size);
		request_allow(order->request, CONNECTION_REPLY_NS);
	}
	return buffer_status(out);
}

static ssize_t read_stream(void *context, uint64_t position, char *to, size_t capacity)
{
	struct stream *stream = context;

	if (stream->sent == stream->frames.size) {
		buffer_truncate(&stream->frames, stream->sent = 0);
		if (!stream->order.handle)
			return MHD_CONTENT_READER_END_OF_STREAM;
		if (add_next_frames(&stream->order, &stream->frames) < 0)
			return MHD_CONTENT_READER_END_WITH_ERROR;
	}

	size_t size = MIN(capacity, stream->frames.size - stream->sent);

	memcpy(to, stream->frames.data + stream->sent, size);
	stream->sent += size;
	return (ssize_t)size;
}

static void stream_free(void *context)
{
	struct stream *stream = context;

	order_end(&stream->order);
	buffer_clear(&stream->frames);
	free(stream);
}
DEFINE_CLEANUP(struct stream, stream_free)

int route_stream(struct request *request)
{
	static const char *const known[] = { "pid",  "seconds",    "event",         "frequency",
					     "live", "after_exec", "kernel_stacks", NULL };
	AUTO(stream_free) struct stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return problem_set(&request->problem, -ENOMEM, "%m");
	stream->order.request = request;

	int result = order_read(&stream->order, known, UINT64_MAX) ?: order_start(&stream->order);

	if (result < 0)
		return result;
	close_frame(&stream->frames, open_frame(&stream->frames), STREAM_STARTED);

	struct MHD_Response *response = libmhd.create_response_from_callback(
		MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream, stream, stream_free);

	if (response)
		stream = NULL;
	return request_reply(request, MHD_HTTP_OK, "application/octet-stream", response);
}
