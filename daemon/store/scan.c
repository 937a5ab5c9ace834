/* Reading a store by time. A batch appears by rename and never changes, so no lock is needed. */
#include <fcntl.h>

#include "base/array.h"
#include "base/clock.h"
#include "store/batch_file.h"

struct scan {
	uint64_t since_ns, until_ns;
	struct batch_name *names;
	size_t count, capacity;
	struct store_scan_result result;
};

static void scan_clear(struct scan *scan)
{
	free(scan->names);
}

static bool overlaps(const struct scan *scan, uint64_t start_ns, uint64_t end_ns)
{
	return start_ns < scan->until_ns && (end_ns > scan->since_ns || start_ns == scan->since_ns);
}

static int note_batch(void *context, const struct batch_name *name, bool set_aside)
{
	struct scan *scan = context;
	struct store_scan_result *result = &scan->result;
	uint64_t start_ns = name->start_s * SECOND_NS, end_ns = name->end_s * SECOND_NS;

	if (set_aside) {
		result->corrupt += overlaps(scan, start_ns, end_ns);
		return 0;
	}
	result->oldest_ns = result->newest_ns ? MIN(result->oldest_ns, start_ns) : start_ns;
	result->newest_ns = MAX(result->newest_ns, end_ns);
	if (!overlaps(scan, start_ns, end_ns))
		return 0;
	if (ARRAY_RESERVE(scan->names, scan->capacity, scan->count + 1) < 0)
		return -ENOMEM;
	scan->names[scan->count++] = *name;
	return 0;
}

static int visit_batches(struct scan *scan, int directory, batch_visitor *visit, void *context)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = {};

	if (scan->count)
		qsort(scan->names, scan->count, sizeof(*scan->names), batch_name_compare);
	for (size_t i = 0; i < scan->count; i++) {
		struct batch_info info;

		buffer_truncate(&content, 0);

		int error = batch_file_read(directory, &scan->names[i], &info, &content);

		/* It may have expired since the listing. */
		if (error == -ENOENT ||
		    (!error && !overlaps(scan, info.start_ns, info.start_ns + info.duration_ns)))
			continue;
		if (!error)
			error = visit(context, &info, content.data, content.size);
		if (error == -EBADMSG || error == -EPROTONOSUPPORT)
			scan->result.corrupt++;
		else if (error < 0)
			return error;
		else
			scan->result.batches++;
	}
	return 0;
}

int store_scan(const char *path, uint64_t since_ns, uint64_t until_ns, batch_visitor *visit,
	       void *context, struct store_scan_result *result, struct problem *problem)
{
	AUTO_CLEAR(scan_clear)
	struct scan scan = { .since_ns = since_ns, .until_ns = until_ns ?: UINT64_MAX };
	autoclose int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int error = directory < 0 ? -errno : batch_list(directory, note_batch, &scan);

	if (error == -ENOENT)
		return problem_set(problem, error,
				   "there is no store at %s; `hostprof run` makes one, and --store "
				   "names another",
				   path);
	if (error == 0)
		error = visit_batches(&scan, directory, visit, context);
	if (error < 0)
		return problem_set(problem, error, "cannot read the store at %s: %m%s", path,
				   error == -EACCES ? "; only its owner can, so try sudo" : "");
	if (result)
		*result = scan.result;
	return 0;
}
