#include "format/folded.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "format/spelling.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The format has no escapes, so a separator within a name becomes its nearest kin. */
static void replace_separators(struct buffer *line, size_t from)
{
	for (size_t i = from; i < line->size; i++)
		if (line->data[i] == ';')
			line->data[i] = ':';
}

static void spell_stack(struct buffer *line, const struct profile *profile,
			const struct profile_sample *sample)
{
	const char *process = sample_process_name(profile, sample);
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	text_add_printable(line, process, strlen(process));
	replace_separators(line, 0);
	while (depth--) {
		const struct profile_location *location = profile_location(profile, stack[depth]);

		for (size_t i = location->line_count; i--;) {
			buffer_add_byte(line, ';');

			size_t start = line->size;

			spell_frame(line, profile, location, i);
			replace_separators(line, start);
		}
	}
}

static int compare_lines(const void *left, const void *right, void *lines)
{
	return strcmp(intern_get(lines, *(const uint32_t *)left, NULL),
		      intern_get(lines, *(const uint32_t *)right, NULL));
}

int folded_write(const struct profile *profile, const struct format_options *options,
		 struct buffer *out)
{
	AUTO_CLEAR(intern_clear) struct intern lines = {};
	AUTO_CLEAR(buffer_clear) struct buffer line = {};
	size_t limit = options ? options->max_folded_bytes : 0;

	for (size_t i = 0; i < profile->sample_count; i++) {
		buffer_truncate(&line, 0);
		spell_stack(&line, profile, &profile->samples[i]);

		int number = intern_add(&lines, line.data, line.size);

		if (number < 0 || line.failed)
			return -ENOMEM;
		if (limit && intern_memory(&lines) > limit)
			return -EFBIG;

		uint64_t *sum = intern_value(&lines, number);

		*sum = saturating_sum((int64_t)*sum, sample_weight(profile, &profile->samples[i]));
	}

	autofree uint32_t *order = calloc(lines.count + 1, sizeof(*order));

	if (!order)
		return -ENOMEM;
	for (size_t i = 0; i < lines.count; i++)
		order[i] = i;
	qsort_r(order, lines.count, sizeof(*order), compare_lines, &lines);
	for (size_t i = 0; i < lines.count; i++) {
		int64_t sum = (int64_t)*intern_value(&lines, order[i]);

		if (!sum)
			continue;
		buffer_add_text(out, intern_get(&lines, order[i], NULL));
		buffer_printf(out, " %" PRId64 "\n", sum);
	}
	return buffer_status(out);
}

/* A whole number; some tools write a fraction, which is rounded. */
static bool parse_weight(const char *text, int64_t *weight)
{
	char *end;

	errno = 0;
	*weight = strtoll(text, &end, 10);
	if (errno || end == text || *weight == INT64_MIN || *weight == INT64_MAX)
		return false;
	if (*end == '.') {
		if (end[1] >= '5' && end[1] <= '9')
			*weight += *text == '-' ? -1 : 1;
		end += 1 + strspn(end + 1, "0123456789");
	}
	return !*end && *weight != INT64_MIN;
}

static uint32_t read_frame(struct profile *profile, char *name)
{
	struct profile_location location = { .line_count = 1 };

	if (text_ends_with(name, KERNEL_SUFFIX)) {
		name[strlen(name) - strlen(KERNEL_SUFFIX)] = '\0';
		location.kind = FRAME_KERNEL;
	}
	classify_frame(name, &location);
	location.lines[0].function = profile_add_function(profile, name, "");
	return profile_add_location(profile, &location);
}

/* Cuts `line` up. `stack` is scratch space. False when the line is not a stack. */
static bool read_line(struct profile *profile, char *line, bool is_cpu, struct buffer *stack)
{
	size_t end = strlen(line);
	int64_t weight;

	while (end && !isblank((unsigned char)line[end - 1]))
		end--;
	if (!parse_weight(line + end, &weight))
		return false;
	while (end && isblank((unsigned char)line[end - 1]))
		end--;
	if (!end)
		return false;
	line[end] = '\0';

	buffer_truncate(stack, 0);
	for (char *separator; (separator = memrchr(line, ';', end)); end = separator - line) {
		uint32_t location = read_frame(profile, separator + 1);

		buffer_add(stack, &location, sizeof(location));
		*separator = '\0';
	}
	profile->failed |= stack->failed;

	struct profile_label process = { profile_add_string(profile, LABEL_PROCESS),
					 profile_add_string(profile, line) };
	struct profile_sample sample = {
		.stack = profile_add_stack(profile, (const uint32_t *)stack->data,
					   stack->size / sizeof(uint32_t)),
		.process = profile_add_label_set(profile, &process, 1),
		.count = is_cpu ? weight : 1,
		.value = is_cpu ? 0 : weight,
	};

	profile_add_sample(profile, &sample);
	return true;
}

/* A process's name may start with '#' too, and a comment may end in a number. */
static bool is_plain_comment(const char *line)
{
	return *line == '#' && !strchr(line, ';');
}

int folded_read(const char *text, size_t size, const char *event, struct profile **out,
		struct problem *problem)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer line = {};
	AUTO_CLEAR(buffer_clear) struct buffer stack = {};
	size_t start = 0, mark_size = strlen(BYTE_ORDER_MARK);

	if (profile_new(&profile) < 0)
		return problem_set(problem, -ENOMEM, "%m");
	profile_add_event(profile, event, 0);
	if (size >= mark_size && memcmp(text, BYTE_ORDER_MARK, mark_size) == 0)
		start = mark_size;
	for (size_t number = 1; start < size && !profile->failed; number++) {
		size_t end = start;

		while (end < size && text[end] != '\n' && text[end] != '\r')
			end++;
		buffer_truncate(&line, 0);
		text_add_repaired(&line, text + start, end - start);
		start = end + (end + 1 < size && memcmp(text + end, "\r\n", 2) == 0 ? 2 : 1);
		while (line.size && isspace(line.data[line.size - 1]))
			buffer_truncate(&line, line.size - 1);
		profile->failed |= line.failed;
		if (line.size && !is_plain_comment(buffer_text(&line)) &&
		    !read_line(profile, (char *)line.data, text_equal(event, EVENT_CPU), &stack) &&
		    line.data[0] != '#')
			return problem_set(problem, -EBADMSG,
					   "line %zu is not a folded stack, such as "
					   "\"process;main;work 12\"",
					   number);
	}
	if (profile->failed)
		return problem_set(problem, -ENOMEM, "%m");
	*out = TAKE_PTR(profile);
	return 0;
}
