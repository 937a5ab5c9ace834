/* Parca's WriteRaw, over gRPC. */
#include "base/text.h"
#include "export/series.h"
#include "format/protobuf.h"

enum {
	WRITE_SERIES = 2,
	WRITE_NORMALIZED
};
enum {
	SERIES_LABEL_SET = 1
};

/* Its own agent's names, where there are any, since its pages know those. */
static void name_type(const char *event, struct sample_type *type)
{
	sample_type_plain(event, type);
	if (text_equal(event, "off-cpu"))
		text_copy(type->value, sizeof(type->value), "wallclock");
}

static int add_series(struct request *request, const struct profile *profile,
		      struct sample_range range)
{
	const char *event = series_event(profile, range);
	/* A duration tells Parca that profiles add up over time. */
	const struct pprof_layout layout = { name_type, .snapshot = event_meaning(event).live,
					     .thread_labels_only = true };
	struct buffer *out = &request->body;
	size_t series = pb_begin(out, WRITE_SERIES), labels = pb_begin(out, SERIES_LABEL_SET);
	char name[SAMPLE_TYPE_SIZE] = "parca_agent";

	if (!text_equal(event, EVENT_CPU) && !text_equal(event, "off-cpu"))
		series_name(event, name);
	series_add_labels(out, name, profile, range);
	pb_end(out, labels);

	int error = series_add_profile(request, profile, range, &layout);

	pb_end(out, series);
	return error;
}

static int encode(const struct backend_settings *settings, const struct profile *profile,
		  struct sample_range range, struct request *request)
{
	for (size_t length; range.count; range.samples += length, range.count -= length) {
		length = scope_length(SCOPE_SERVICE_EVENT, range);

		int error = add_series(request, profile,
				       (struct sample_range){ range.samples, length });

		if (error < 0)
			return error;
	}
	pb_add_number(&request->body, WRITE_NORMALIZED, true);
	return 0;
}

const struct backend_type parca_backend = {
	.name = "parca",
	.grpc_path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
	/* It takes 64 MiB, but a gRPC proxy before it usually takes 4. */
	.max_request_bytes = 3 * MIB,
	.scope = SCOPE_BATCH,
	.labels_make_series = true,
	.respell_label = series_respell_label,
	.encode = encode,
};
