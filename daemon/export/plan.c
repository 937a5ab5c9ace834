#include "export/plan.h"

#include <endian.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/adapt.h"
#include "profile/event.h"

/* It bounds what is encoded only to be found too large, and is half of what Pyroscope takes. */
#define MAX_REQUEST_SAMPLES 8000
/* A flag for compression, and the message's size. */
#define GRPC_PREFIX_SIZE 5

static int add_request(struct plan *plan, const struct backend_settings *settings,
		       const struct profile *profile, struct sample_range range)
{
	if (ARRAY_RESERVE(plan->requests, plan->capacity, plan->count + 1) < 0)
		return -ENOMEM;

	struct request *request = &plan->requests[plan->count++];
	struct buffer *body = &request->body;
	bool grpc = backend_uses_grpc(settings);

	*request = (struct request){ .sample_count = range.count };
	if (!buffer_extend(body, grpc ? GRPC_PREFIX_SIZE : 0))
		return -ENOMEM;

	int error = backend_type_by_name(settings->type)->encode(settings, profile, range, request);

	if (error < 0 || body->failed)
		return error ?: -ENOMEM;
	if (grpc) {
		uint32_t size = htobe32(body->size - GRPC_PREFIX_SIZE);

		body->data[0] = request->encoding != NULL;
		memcpy(body->data + 1, &size, sizeof(size));
		text_copy(request->content_type, sizeof(request->content_type), "application/grpc");
	}
	return 0;
}

int plan_make(struct plan *plan, const struct backend_settings *settings, struct profile *profile,
	      size_t skip, size_t max_bytes)
{
	enum request_scope scope = backend_type_by_name(settings->type)->scope;
	size_t most = MAX_REQUEST_SAMPLES, held = 0;
	int error = adapt_profile(profile, settings);

	while (error == 0 && skip < profile->sample_count && held < PLAN_MAX_BYTES) {
		struct sample_range range = { profile->samples + skip,
					      MIN(profile->sample_count - skip, most) };

		range.count = scope_length(scope, range);
		error = add_request(plan, settings, profile, range);
		if (error < 0)
			break;

		struct request *request = &plan->requests[plan->count - 1];
		/* How many such samples would fit, with a margin: they share their tables. */
		size_t fitting = range.count * max_bytes / (request->plain_size + 1) * 7 / 8;

		if (request->plain_size <= max_bytes || range.count == 1) {
			skip += range.count;
			held += request->body.size;
			most = MIN(MAX(most, fitting), MAX_REQUEST_SAMPLES);
		} else {
			most = MAX(fitting, 1);
			buffer_clear(&request->body);
			plan->count--;
		}
	}
	plan->partial = skip < profile->sample_count;
	if (error < 0)
		plan_clear(plan);
	return error;
}

int plan_make_probe(struct plan *plan, const struct backend_settings *settings)
{
	AUTO(profile_free) struct profile *profile = NULL;

	if (profile_new(&profile) < 0)
		return -ENOMEM;
	profile->start_ns = realtime_ns();
	profile_add_event(profile, EVENT_CPU, 0);
	return add_request(plan, settings, profile, all_samples(profile));
}

void plan_clear(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		buffer_clear(&plan->requests[i].body);
	free(plan->requests);
	*plan = (struct plan){};
}
