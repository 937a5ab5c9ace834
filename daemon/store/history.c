#include "store/history.h"

#include "format/batch.h"

int history_append(struct store *store, const struct profile *profile, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer batch = {};
	int error = batch_encode(profile, &batch);

	if (error < 0)
		return problem_set(problem, error, "cannot encode a batch: %m");
	return store_append(store, profile->start_ns, profile->duration_ns, batch.data, batch.size,
			    problem);
}

struct visit {
	history_visitor *visit;
	void *context;
};

static int decode_and_visit(void *context, const struct batch_info *info, const void *data,
			    size_t size)
{
	const struct visit *visit = context;
	AUTO(profile_free) struct profile *profile = NULL;
	int error = batch_decode(data, size, &profile);

	return error < 0 ? error : visit->visit(visit->context, profile);
}

int history_visit(const char *path, uint64_t since_ns, uint64_t until_ns, history_visitor *visit,
		  void *context, struct store_scan_result *result, struct problem *problem)
{
	return store_scan(path, since_ns, until_ns, decode_and_visit,
			  &(struct visit){ visit, context }, result, problem);
}

static int merge(void *merger, const struct profile *profile)
{
	return profile_merger_add(merger, profile);
}

int history_query(const char *path, uint64_t since_ns, uint64_t until_ns,
		  const struct profile_filter *filter, struct profile **out,
		  struct store_scan_result *result, struct problem *problem)
{
	AUTO(profile_merger_free) struct profile_merger *merger = NULL;
	int error = profile_merger_new(filter, &merger);

	if (error == 0) {
		error = history_visit(path, since_ns, until_ns, merge, merger, result, problem);
		if (error < 0)
			return error;
		error = profile_merger_finish(merger, out);
	}
	return error < 0 ? problem_set(problem, error, "cannot merge the batches: %m") : 0;
}
