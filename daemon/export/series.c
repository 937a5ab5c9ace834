#include "export/series.h"

#include <ctype.h>

#include "base/text.h"
#include "format/compress.h"
#include "format/protobuf.h"

enum {
	SERIES_LABELS = 1,
	SERIES_SAMPLES
};
enum {
	PAIR_NAME = 1,
	PAIR_VALUE
};
enum {
	SAMPLE_RAW_PROFILE = 1
};

void series_respell_label(char key[LABEL_KEY_SIZE])
{
	char plain[LABEL_KEY_SIZE];

	make_identifier(key);
	/* A name cannot start with a digit, and two underscores mark the server's own. */
	if (isdigit((unsigned char)*key) || text_after(key, "__")) {
		text_copy(plain, sizeof(plain), key);
		snprintf(key, LABEL_KEY_SIZE, "key_%s", plain);
	}
}

void series_add_label(struct buffer *out, const char *name, const char *value)
{
	size_t pair = pb_begin(out, SERIES_LABELS);

	pb_add_text(out, PAIR_NAME, name);
	pb_add_text(out, PAIR_VALUE, value);
	pb_end(out, pair);
}

void series_add_labels(struct buffer *out, const char *name, const struct profile *profile,
		       struct sample_range range)
{
	size_t count;
	const struct profile_label *labels =
		profile_label_set(profile, range.samples->process, &count);

	series_add_label(out, "__name__", name);
	for (size_t i = 0; i < count; i++)
		series_add_label(out, profile_string(profile, labels[i].key),
				 profile_string(profile, labels[i].value));
}

int series_add_profile(struct request *request, const struct profile *profile,
		       struct sample_range range, const struct pprof_layout *layout)
{
	AUTO_CLEAR(buffer_clear) struct buffer plain = {};
	struct buffer *out = &request->body;
	int error = pprof_encode(profile, range, layout, &plain);
	size_t sample = pb_begin(out, SERIES_SAMPLES), raw = pb_begin(out, SAMPLE_RAW_PROFILE);

	if (error == 0)
		error = gzip_compress(plain.data, plain.size, out);
	pb_end(out, raw);
	pb_end(out, sample);
	request->plain_size += plain.size;
	return error;
}

const char *series_event(const struct profile *profile, struct sample_range range)
{
	return profile_string(profile, profile->events[range.samples->event].name);
}

void series_name(const char *event, char name[SAMPLE_TYPE_SIZE])
{
	if (text_equal(event, EVENT_CPU))
		event = "process_cpu";
	else if (text_equal(event, "alloc") || text_equal(event, "heap"))
		event = "memory";
	text_copy(name, SAMPLE_TYPE_SIZE, event);
	make_identifier(name);
}
