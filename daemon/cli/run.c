#include <inttypes.h>
#include <malloc.h>

#include "agent/loop.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/targets.h"
#include "config/quantity.h"

/* Each thread would otherwise keep the freed memory of an arena of its own. */
#define MALLOC_ARENAS 2
#define OWN_MAPPING_BYTES (256 << 10)

static void announce(const struct daemon *daemon)
{
	const struct settings *settings = daemon->settings;
	char interval[QUANTITY_TEXT_SIZE];

	log_info("sampling %s at %" PRIu64 " Hz; a batch goes to %s every %s",
		 engine_samples_whole_host(settings) ? "the host" : "the selection",
		 settings->frequency, settings->store.directory,
		 quantity_format_duration(settings->interval_ns, interval));
	if (!*daemon->address)
		return;
	/* Logs are kept and shipped, so only a terminal gets the token. */
	if (isatty(STDERR_FILENO))
		fprintf(stderr, "\n    Open http://%s/?token=%s\n\n", daemon->address,
			server_token(daemon->server));
	else
		log_info("serving http://%s/; its token is in %s%s", daemon->address,
			 settings->http.token_file ?: settings->store.directory,
			 settings->http.token_file ? "" : "/token");
}

int command_run(const struct settings *settings)
{
	AUTO_CLEAR(output_close) struct output stats = {};
	AUTO(daemon_free) struct daemon *daemon = NULL;
	struct targets targets = {};
	struct problem problem;
	int result = targets_open(&targets, settings, &problem);

	targets_close(&targets);
	mallopt(M_ARENA_MAX, MALLOC_ARENAS);
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	loop_block_signals();
	if (result == 0 && settings->stats)
		result = output_open(&stats, settings->stats, &problem);
	if (result < 0 || daemon_new(settings, &daemon, &problem) < 0)
		return command_fail(&problem);
	announce(daemon);
	if (loop_run(daemon, &problem) < 0)
		return command_fail(&problem);

	AUTO(json_decref) json_t *status = daemon_status(daemon);

	if (settings->stats && output_write_json(&stats, status, &problem) < 0)
		return command_fail(&problem);
	return EXIT_SUCCESS;
}
