#include "cli/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

int output_open(struct output *output, const char *path, struct problem *problem)
{
	const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_CREAT;

	output->fd = STDOUT_FILENO;
	if (!path || text_equal(path, "-") || text_equal(path, "/dev/stdout"))
		return 0;
	output->path = path;
	output->fd = open(path, flags | O_EXCL, 0666);
	output->created = output->fd >= 0;
	if (output->fd < 0 && errno == EEXIST)
		output->fd = open(path, flags, 0666);
	if (output->fd < 0)
		return problem_set(problem, -errno, "cannot write %s: %m; %s", path,
				   errno == ENOENT   ? "create its directory, or choose another"
				   : errno == EISDIR ? "name a file in it"
						     : "choose a place where you may write");
	output->open = true;
	return 0;
}

static int choose_format(struct output *output, const struct settings *settings,
			 struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer known = {};
	bool to_file = settings->output && !text_equal(settings->output, "-");

	if (settings->format || !to_file)
		output->format = format_by_name(settings->format ?: FORMAT_TEXT);
	else
		output->format = format_by_path(settings->output);
	if (!output->format && to_file && !settings->format &&
	    text_after(settings->output, "/dev/"))
		output->format = format_by_name(FORMAT_TEXT);
	if (output->format)
		return 0;
	format_list(&known);
	if (settings->format)
		return problem_set(problem, -EINVAL, "unknown format \"%s\"; use one of %s",
				   settings->format, buffer_text(&known));
	return problem_set(problem, -EINVAL,
			   "the ending of %s names no format; change it or add --format: %s",
			   settings->output, buffer_text(&known));
}

int output_open_profile(struct output *output, const struct settings *settings,
			struct problem *problem)
{
	int result = choose_format(output, settings, problem);

	if (result < 0)
		return result;
	if (output->format->one_event && settings->events.count > 1)
		return problem_set(problem, -EINVAL,
				   "the %s format holds one event; give one -e, or write pprof",
				   output->format->name);
	result = output_open(output, settings->output, problem);
	if (result == 0 && output->format->binary && isatty(output->fd))
		return problem_set(problem, -EINVAL,
				   "the %s format is not for a terminal; name a file with -o",
				   output->format->name);
	return result;
}

static int write_bytes(struct output *output, const struct buffer *bytes, struct problem *problem)
{
	int result = buffer_status(bytes) ?: file_write_all(output->fd, bytes->data, bytes->size);
	struct stat status;

	if (result == 0 && output->path && fstat(output->fd, &status) == 0 &&
	    S_ISREG(status.st_mode) && ftruncate(output->fd, (off_t)bytes->size) < 0)
		result = -errno;
	if (result < 0)
		return problem_set(problem, result, "cannot write %s: %m; %schoose another place",
				   output->path ?: "the standard output",
				   result == -ENOSPC || result == -EDQUOT ? "make room, or " : "");
	output->written = true;
	return 0;
}

int output_write_profile(struct output *output, const struct profile *profile,
			 const struct format_options *options, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {};

	return format_write(output->format, profile, options, &bytes, problem)
		       ?: write_bytes(output, &bytes, problem);
}

int output_write_json(struct output *output, const json_t *json, struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {};

	if (json)
		json_add_line(&bytes, json, JSON_INDENT(2));
	else
		buffer_add_text(&bytes, "{}\n");
	return write_bytes(output, &bytes, problem);
}

void output_close(struct output *output)
{
	if (!TAKE(output->open, false))
		return;
	close(output->fd);
	if (output->created && !output->written)
		unlink(output->path);
}
