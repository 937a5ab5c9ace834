/* Everything that a user can set: by flag, which beats a variable, which beats the file. */
#pragma once

#include "base/cleanup.h"
#include "config/field.h"
#include "config/rules.h"
#include "export/export.h"

#define SETTINGS_DEFAULT_FILE "/etc/hostprof/hostprof.yaml"
#define SETTINGS_MAX_FIELDS 96
#define SETTINGS_MAX_FREQUENCY 10000

enum command_id {
	FOR_RUN = 1 << 0,
	FOR_RECORD = 1 << 1,
	FOR_REPORT = 1 << 2,
	FOR_TOP = 1 << 3,
	FOR_STATUS = 1 << 4,
	FOR_DOCTOR = 1 << 5,
	FOR_CONFIG = 1 << 6, /* reads what FOR_RUN reads */
};

enum setting_origin {
	ORIGIN_DEFAULT,
	ORIGIN_FILE,
	ORIGIN_ENVIRONMENT,
	ORIGIN_FLAG,
};

/* config/table.c says what each member means. A text that is empty or "off" is NULL. */
struct settings {
	/* The command line alone. */
	char *const *arguments;    /* as given to settings_load(), and not owned */
	struct text_list operands; /* the words that are not options */
	bool help, json, quiet, verbose;
	char *file; /* after loading, the file that was read, or NULL */
	char *output, *format, *stats, *since, *until, *base_since, *base_until;
	struct text_list where, bases;
	uint64_t duration_ns;

	struct text_list pids, cgroups, units, containers, namespaces, pods;
	struct text_list events;
	uint64_t frequency;
	bool kernel_stacks;
	uint64_t interval_ns;
	uint64_t memory_limit;
	uint64_t probe_budget;
	double cpu_limit;
	char *btf;
	bool allow_unsafe_kernel;
	struct text_list labels;
	struct rules rules;

	struct {
		bool source_lines;
		struct text_list debug_directories, debuginfod_urls;
		char *debuginfod_cache;
	} symbols;
	struct {
		char *directory;
		uint64_t max_size, max_age_ns;
	} store;
	struct backend_settings backends[EXPORT_MAX_BACKENDS];
	size_t backend_count;
	struct {
		char *listen, *token_file;
		struct text_list hosts;
	} http;
	struct self_service_settings {
		char *path;
		struct text_list events;
		uint64_t max_recordings, max_recordings_per_caller, max_starts_per_minute;
		uint64_t max_frequency, max_duration_ns;
	} socket;
	struct {
		int mode; /* enum kubernetes_mode */
		char *node_name, *api_url, *service_account_directory, *log_directory;
		struct text_list pod_labels;
		bool opt_in, skip_unknown;
	} kubernetes;
	char *docker_directory;
	struct {
		int level, format;
	} log;

	uint8_t origins[SETTINGS_MAX_FIELDS]; /* enum setting_origin, by row of the table */
};

/* `arguments` start with the command's name and end with NULL. With --help, nothing else is read.
 */
int settings_load(enum command_id command, char *const *arguments, struct settings **out,
		  struct problem *problem);
void settings_free(struct settings *settings);
DEFINE_CLEANUP(struct settings, settings_free)

/* Whether anything but the default has set this key. */
bool settings_has(const struct settings *settings, const char *key);
void settings_apply_logging(const struct settings *settings);
