/* Messages for people. Safe from any thread; each call site is rate-limited on its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

enum log_format {
	LOG_FORMAT_AUTO, /* the journal when stderr leads to it, else text */
	LOG_FORMAT_TEXT,
	LOG_FORMAT_JSON,
	LOG_FORMAT_JOURNAL,
};

struct log_site {
	const char *file;
	int line;
	uint64_t window_start_ns;
	unsigned written, suppressed;
};

/* `level` is the last that is shown, one of syslog's: LOG_ERR to LOG_DEBUG. */
void log_configure(int level, enum log_format format);
bool log_enabled(int level);
__attribute__((format(printf, 3, 4))) void log_write(struct log_site *site, int level,
						     const char *format, ...);

#define log_at(level, ...)                                                                  \
	do {                                                                                \
		static struct log_site site_ = { .file = __FILE_NAME__, .line = __LINE__ }; \
		if (log_enabled(level))                                                     \
			log_write(&site_, (level), __VA_ARGS__);                            \
	} while (0)

#define log_error(...) log_at(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)
