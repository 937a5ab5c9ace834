/* Lets go of files, so that their mounts and their disk space can go away. */
#include "base/array.h"
#include "base/clock.h"
#include "binary/internal.h"
#include "process/family.h"

/* A file in use is opened anew this often, to let go of the mounts of whoever brought it. */
#define LONGEST_HOLD_NS (300 * SECOND_NS)
/* While that process lives it holds them anyway. These bound the harm of an exec or a reused PID.
 */
#define LONGEST_IDLE_WITH_BRINGER_NS (120 * SECOND_NS)
#define LONGEST_HOLD_WITH_BRINGER_NS (3600 * SECOND_NS)
#define RETRY_UNOPENED_NS (10 * SECOND_NS)
#define RETRY_UNREADABLE_NS (600 * SECOND_NS)
#define MAX_DOUBLINGS 6

bool binaries_crowded(const struct binaries *binaries)
{
	return binaries->counters.open > binaries->open_limit * 3 / 4 ||
	       binaries->by_key.count > MAX_KNOWN_FILES * 3 / 2;
}

static uint64_t retry_pause_ns(const struct binary *binary)
{
	if (!binary->open_failures)
		return RETRY_UNREADABLE_NS;
	if (binary->error != -ETIMEDOUT)
		return RETRY_UNOPENED_NS;
	/* A server that stays slow holds everything else up at each try. */
	return MIN(RETRY_UNOPENED_NS << MIN(binary->retries, MAX_DOUBLINGS), RETRY_UNREADABLE_NS);
}

/* `places` is how many more files may be kept open for their bringers' sake. */
static bool is_due_to_close(const struct binary *binary, uint64_t unused_since_ns, size_t *places)
{
	bool is_open = binary->path_fd >= 0;

	if (binary->used_ns >= unused_since_ns &&
	    (!is_open || binary->opened_ns + LONGEST_HOLD_NS >= unused_since_ns))
		return false;
	if (!is_open || !*places || !binary->bringer ||
	    binary->used_ns + LONGEST_IDLE_WITH_BRINGER_NS < unused_since_ns ||
	    binary->opened_ns + LONGEST_HOLD_WITH_BRINGER_NS < unused_since_ns ||
	    process_is_gone(binary->bringer))
		return true;
	--*places;
	return false;
}

size_t binaries_withdraw(struct binaries *binaries, uint64_t unused_since_ns)
{
	uint64_t now = monotonic_ns();
	struct binary *binary;
	size_t count = 0, places = binaries->open_limit / 2;

	HASHMAP_FOR_EACH(binary, &binaries->by_key) {
		bool retry = binary->state == BINARY_UNREADABLE &&
			     now - binary->given_up_ns > retry_pause_ns(binary);

		binary->due_to_close = is_due_to_close(binary, unused_since_ns, &places);
		if (binary->published && (retry || binary->due_to_close)) {
			kernel_tables_set_file(binaries->tables, &binary->key, NULL);
			binary->published = false;
			count++;
		}
		if (retry) {
			binary->state = BINARY_NEW;
			binary->open_failures = 0;
			binary->retries++;
		}
	}
	return count;
}

static void evict_closed(struct binaries *binaries)
{
	uint64_t now = monotonic_ns();
	struct binary *binary;

	for (uint64_t age = 4096 * SECOND_NS; binaries->by_key.count > MAX_KNOWN_FILES && age;
	     age /= 4) {
		HASHMAP_FOR_EACH(binary, &binaries->by_key) {
			if (binary->path_fd >= 0 || binary->published ||
			    now - binary->used_ns < age ||
			    binaries->by_key.count <= MAX_KNOWN_FILES)
				continue;
			binaries_remove(binaries, binary);
			binaries->counters.evicted++;
		}
	}
}

void binaries_reopen_awaiting(struct binaries *binaries)
{
	struct binary *binary;

	HASHMAP_FOR_EACH(binary, &binaries->by_key) {
		if (!binary->info.awaits_download)
			continue;
		if (binary->generation == client_generation(binaries->client))
			client_tell(binaries->client, TELL_CLOSE_FILE, binary->id);
		binary->generation = 0;
	}
}

bool binaries_close_withdrawn(struct binaries *binaries)
{
	struct binary *binary;

	HASHMAP_FOR_EACH(binary, &binaries->by_key) {
		if (binary->id == VDSO_FILE_ID)
			continue;
		if (binary->state >= BINARY_FOREIGN || (!binary->published && binary->due_to_close))
			binaries_close(binaries, binary);
	}
	binaries_reopen_awaiting(binaries);
	evict_closed(binaries);
	if (binaries->last_id < LAST_FILE_ID - 4 * MAX_KNOWN_FILES)
		return false;
	binaries->last_id = VDSO_FILE_ID;
	arena_reset(kernel_tables_arena(binaries->tables));
	return true;
}
