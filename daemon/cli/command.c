#include "cli/command.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

int command_fail(const struct problem *problem)
{
	const char *rest = strchrnul(problem->text, '\n');

	log_error("%.*s", (int)(rest - problem->text), problem->text);
	/* A remedy of several lines is for a person to copy, whatever the log's format. */
	while (*rest++) {
		AUTO_CLEAR(buffer_clear) struct buffer line = {};
		size_t length = strcspn(rest, "\n");

		text_add_printable(&line, rest, length);
		fprintf(stderr, "%s\n", buffer_text(&line));
		rest += length;
	}
	return problem->error == -EINVAL && problem->operation == PROBLEM_OTHER ? EXIT_USAGE
										: EXIT_FAILURE;
}

int command_print(const struct buffer *text)
{
	int result = buffer_status(text) ?: file_write_all(STDOUT_FILENO, text->data, text->size);

	if (result < 0 && result != -EPIPE)
		log_error("cannot write to the standard output: %s", strerror(-result));
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
