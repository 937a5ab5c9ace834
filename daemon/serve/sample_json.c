#include "serve/sample_json.h"

json_t *named_counts_json(const struct named_count *counts, size_t capacity)
{
	json_t *object = json_object();

	for (size_t i = 0; i < capacity && counts[i].name; i++)
		json_object_set_new(object, counts[i].name,
				    json_integer((json_int_t)counts[i].count));
	return object;
}

json_t *sample_stats_json(const struct sample_stats *stats)
{
	return json_pack("{sI sI sI so so sI sI si si}", "taken", stats->taken, "stored",
			 stats->stored, "cold", stats->cold, "lost",
			 named_counts_json(stats->lost, STATS_MAX_REASONS), "incomplete",
			 named_counts_json(stats->incomplete, STATS_MAX_REASONS), "frames",
			 stats->frames, "unnamed_frames", stats->unnamed_frames, "cpus",
			 stats->cpus, "frequency", stats->frequency);
}
