#include "serve/token.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define RANDOM_BYTES 24
#define SHORTEST_TOKEN 16
#define BLANKS " \t\r\n"

static int create(const char *path)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	uint8_t bytes[RANDOM_BYTES];

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return -errno;
	for (size_t i = 0; i < sizeof(bytes); i++)
		buffer_printf(&text, "%02x", bytes[i]);
	buffer_add_byte(&text, '\n');

	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : file_write_all(fd, text.data, text.size);
}

int token_load(const char *path, char token[TOKEN_SIZE], struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	struct stat status = {};
	int result = stat(path, &status) < 0 ? -errno : 0;

	/* A crash or a full disk can leave the file empty. */
	if (result == -ENOENT || (S_ISREG(status.st_mode) && !status.st_size && unlink(path) == 0))
		result = create(path);
	else if (status.st_mode & S_IROTH)
		log_warning("every user may read the token; run `chmod 600 %s`", path);
	result = result ?: file_read(path, 2UL * TOKEN_SIZE, &text);
	if (result < 0)
		return problem_set(
			problem, result,
			"cannot keep the token in %s: %m; name another file with --token-file",
			path);

	const char *start = buffer_text(&text) + strspn(buffer_text(&text), BLANKS);
	size_t length = strcspn(start, BLANKS);

	if (length < SHORTEST_TOKEN || length >= TOKEN_SIZE)
		return problem_set(
			problem, -EINVAL,
			"the token in %s must have %d to %d characters; delete the file to "
			"get a new one",
			path, SHORTEST_TOKEN, TOKEN_SIZE - 1);
	memset(token, 0, TOKEN_SIZE);
	memcpy(token, start, length);
	return 0;
}

bool token_matches(const char token[TOKEN_SIZE], const char *offered)
{
	size_t length = strnlen(offered, TOKEN_SIZE);
	volatile unsigned difference = !length;

	for (size_t i = 0; i < TOKEN_SIZE; i++)
		difference |= (unsigned char)(token[i] ^ (i < length ? offered[i] : 0));
	return !difference;
}
