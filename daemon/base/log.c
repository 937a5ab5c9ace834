#define SD_JOURNAL_SUPPRESS_LOCATION
#include "base/log.h"

#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define WINDOW_NS (10 * SECOND_NS)
#define LINES_PER_WINDOW 20
#define DEBUG_LINES_PER_WINDOW 500
#define LONGEST_MESSAGE 4096

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int shown_level = LOG_INFO;
static _Atomic enum log_format chosen_format = LOG_FORMAT_TEXT;

static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char identity[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return text_equal(stream, identity);
}

void log_configure(int level, enum log_format format)
{
	if (format == LOG_FORMAT_AUTO)
		format = stderr_is_journal() ? LOG_FORMAT_JOURNAL : LOG_FORMAT_TEXT;
	shown_level = level;
	chosen_format = format;
}

bool log_enabled(int level)
{
	return level <= shown_level;
}

/* Whether the site may write now; if so, how many of its messages were held back before. */
static bool admit(struct log_site *site, int level, unsigned *suppressed)
{
	uint64_t now = monotonic_ns();

	pthread_mutex_lock(&lock);
	if (now - site->window_start_ns > WINDOW_NS) {
		site->window_start_ns = now;
		site->written = 0;
	}
	bool admitted =
		site->written < (level == LOG_DEBUG ? DEBUG_LINES_PER_WINDOW : LINES_PER_WINDOW);

	if (admitted) {
		site->written++;
		*suppressed = TAKE(site->suppressed, 0);
	} else {
		site->suppressed++;
	}
	pthread_mutex_unlock(&lock);
	return admitted;
}

static const char *level_name(int level)
{
	static const char *const names[] = { [LOG_ERR] = "error",
					     [LOG_WARNING] = "warning",
					     [LOG_NOTICE] = "notice",
					     [LOG_INFO] = "info",
					     [LOG_DEBUG] = "debug" };

	return names[level];
}

static void add_json(struct buffer *line, int level, const char *message)
{
	time_t now = time(NULL);
	struct tm parts;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&now, &parts));

	json_t *entry = json_pack("{ssssss}", "time", stamp, "level", level_name(level), "message",
				  message);
	autofree char *text = json_dumps(entry, JSON_COMPACT);

	json_decref(entry);
	buffer_printf(line, "%s\n", text ? text : "{}");
}

void log_write(struct log_site *site, int level, const char *format, ...)
{
	AUTO_CLEAR(buffer_clear) struct buffer message = {};
	AUTO_CLEAR(buffer_clear) struct buffer line = {};
	char raw[LONGEST_MESSAGE];
	int saved_errno = errno;
	unsigned suppressed = 0;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	if (!admit(site, level, &suppressed))
		return;
	text_add_printable(&message, raw, strlen(raw));
	if (suppressed)
		buffer_printf(&message, " (and %u like it, not shown)", suppressed);

	if (chosen_format == LOG_FORMAT_JOURNAL)
		sd_journal_send("MESSAGE=%s", buffer_text(&message), "PRIORITY=%d", level,
				"CODE_FILE=%s", site->file, "CODE_LINE=%d", site->line,
				"SYSLOG_IDENTIFIER=hostprof", NULL);
	else if (chosen_format == LOG_FORMAT_JSON)
		add_json(&line, level, buffer_text(&message));
	else if (level == LOG_INFO)
		buffer_printf(&line, "hostprof: %s\n", buffer_text(&message));
	else
		buffer_printf(&line, "hostprof: %s: %s\n", level_name(level),
			      buffer_text(&message));
	file_write_all(STDERR_FILENO, line.data, line.size);
	errno = saved_errno;
}
