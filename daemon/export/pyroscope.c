/* Grafana Pyroscope's push API, as a Connect call. */
#include "base/text.h"
#include "export/series.h"
#include "format/protobuf.h"

enum {
	PUSH_SERIES = 1
};

static int encode(const struct backend_settings *settings, const struct profile *profile,
		  struct sample_range range, struct request *request)
{
	const struct pprof_layout layout = { sample_type_plain, .thread_labels_only = true };
	char name[SAMPLE_TYPE_SIZE];

	text_copy(request->content_type, sizeof(request->content_type), "application/proto");
	if (!range.count)
		return 0;

	size_t series = pb_begin(&request->body, PUSH_SERIES);

	series_name(series_event(profile, range), name);
	series_add_labels(&request->body, name, profile, range);
	/* Or the server would take allocations for running totals, and subtract them. */
	series_add_label(&request->body, "__delta__", "false");

	int error = series_add_profile(request, profile, range, &layout);

	pb_end(&request->body, series);
	return error;
}

/* The limits are those of a server with its default flags. */
const struct backend_type pyroscope_backend = {
	.name = "pyroscope",
	.http_path = "/push.v1.PusherService/Push",
	.headers = (const char *const[]){ "Connect-Protocol-Version: 1", NULL },
	/* Its rate limiter refuses a profile over 2 MB for ever. */
	.max_request_bytes = MIB,
	/* It keeps the good part of a request that fails, which a retry would then count twice. */
	.scope = SCOPE_SERVICE_EVENT,
	.max_depth = 1000,
	/* Of 30, with __name__, __delta__ and two that the server may add. */
	.max_process_labels = 22,
	.max_thread_labels = 4,
	.max_label_value = 2048,
	.labels_make_series = true,
	.respell_label = series_respell_label,
	.encode = encode,
};
