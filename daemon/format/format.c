#include "format/format.h"

#include <strings.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "format/compress.h"
#include "format/folded.h"
#include "format/html.h"
#include "format/json.h"
#include "format/otlp.h"
#include "format/pprof.h"
#include "format/spelling.h"
#include "format/summary.h"
#include "profile/select.h"

#define MAX_INPUT_MIB 1024
#define MAX_INPUT_BYTES ((size_t)MAX_INPUT_MIB << 20)

static const struct format formats[] = {
	{
		.name = "pprof",
		.endings = { ".pb.gz", ".pprof" },
		.media_type = "application/octet-stream",
		.binary = true,
		.write = pprof_write,
	},
	{
		.name = "otlp",
		.endings = { ".otlp" },
		.media_type = "application/x-protobuf",
		.binary = true,
		.write = otlp_write,
	},
	{
		.name = "folded",
		.endings = { ".folded", ".collapsed" },
		.media_type = "text/plain; charset=utf-8",
		.one_event = true,
		.labels = process_name_labels,
		.write = folded_write,
	},
	{
		.name = "html",
		.endings = { ".html" },
		.media_type = "text/html; charset=utf-8",
		.takes_base = true,
		.write = html_write,
	},
	{
		.name = "json",
		.endings = { ".json" },
		.media_type = "application/json",
		.write = json_write,
	},
	{
		.name = FORMAT_TEXT,
		.endings = { ".txt" },
		.media_type = "text/plain; charset=utf-8",
		.labels = process_name_labels,
		.write = summary_write,
	},
};

const struct format *format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

/* An ending serves as a name too: "txt". */
const struct format *format_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(formats[i].name, name) ||
		    !strcasecmp(formats[i].endings[0] + 1, name))
			return &formats[i];
	return NULL;
}

const struct format *format_by_path(const char *path)
{
	size_t length = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(formats[i].endings); j++) {
			const char *ending = formats[i].endings[j];

			if (ending && length >= strlen(ending) &&
			    !strcasecmp(path + length - strlen(ending), ending))
				return &formats[i];
		}
	}
	return NULL;
}

void format_list(struct buffer *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		buffer_printf(out, "%s%s (", i ? ", " : "", formats[i].name);
		for (size_t j = 0; j < ARRAY_SIZE(formats[i].endings) && formats[i].endings[j]; j++)
			buffer_printf(out, "%s%s", j ? ", " : "", formats[i].endings[j]);
		buffer_add_byte(out, ')');
	}
}

static int check_one_event(const struct format *format, const struct profile *profile,
			   struct problem *problem)
{
	for (size_t i = 1; format->one_event && i < profile->sample_count; i++) {
		const struct profile_event *first = &profile->events[profile->samples[0].event];
		const struct profile_event *other = &profile->events[profile->samples[i].event];

		if (other != first)
			return problem_set(problem, -EINVAL,
					   "the %s format holds one event, and this profile has "
					   "%s and %s; choose one with -e, or write pprof",
					   format->name, profile_string(profile, first->name),
					   profile_string(profile, other->name));
	}
	return 0;
}

int format_write(const struct format *format, const struct profile *profile,
		 const struct format_options *options, struct buffer *out, struct problem *problem)
{
	static const struct format_options defaults;
	AUTO(profile_free) struct profile *difference = NULL;
	int error;

	options = options ?: &defaults;
	if (options->base && !format->takes_base) {
		error = profile_difference(profile, options->base, &difference);
		if (error < 0)
			return problem_set(problem, error, "cannot compare the profiles: %m");
		profile = difference;
	}
	error = check_one_event(format, profile, problem);
	if (error < 0)
		return error;
	error = format->write(profile, options, out);
	if (error < 0)
		return problem_set(problem, error, "cannot write the profile as %s: %m",
				   format->name);
	return 0;
}

/* Every pprof message has a zero byte: the length of its first string. */
static int read_plain(const void *data, size_t size, const char *event, struct profile **out,
		      struct problem *problem)
{
	if (size && memchr(data, 0, size))
		return pprof_read(data, size, out, problem);
	return folded_read(data, size, event ?: EVENT_CPU, out, problem);
}

int format_read(const void *data, size_t size, const char *event, struct profile **out,
		struct problem *problem)
{
	if (!is_gzip(data, size))
		return read_plain(data, size, event, out, problem);

	AUTO_CLEAR(buffer_clear) struct buffer plain = {};
	int error = gzip_expand(data, size, MAX_INPUT_BYTES, &plain);

	if (error == -EFBIG)
		return problem_set(problem, error, "it expands to more than %d MiB", MAX_INPUT_MIB);
	if (error == -EBADMSG)
		return problem_set(problem, error, "its gzip data is cut short or damaged");
	if (error < 0)
		return problem_set(problem, error, "%m");
	return read_plain(plain.data, plain.size, event, out, problem);
}

int format_read_file(const char *path, const char *event, struct profile **out,
		     struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = {};
	struct problem cause;
	int error = text_equal(path, "-") ? file_read_fd(STDIN_FILENO, MAX_INPUT_BYTES, &content)
					  : file_read(path, MAX_INPUT_BYTES, &content);

	if (error < 0)
		return problem_set(problem, error, "cannot read %s: %m", path);
	error = format_read(content.data, content.size, event, out, &cause);
	if (error < 0)
		return problem_set(problem, error,
				   "cannot read %s: %s. hostprof reads pprof and folded stacks",
				   path, cause.text);
	return 0;
}
