#include "workload/catalog.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "workload/workloads.h"

#define MAX_ENTRIES 4096 /* of each source */
#define MAX_VALUE 512
#define RETIREMENT_NS (180 * SECOND_NS)

struct entry {
	char key[CONTAINER_ID_DIGITS + 1];
	struct identity identity;
	uint64_t retired_ns; /* 0 while it exists */
	bool marked;
};

struct catalog {
	pthread_mutex_t lock;
	struct hashmap entries[SOURCE_COUNT];
	size_t dropped;
};

void identity_set(struct identity *identity, const char *key, const char *value)
{
	if (value && value[0] && strlen(value) <= MAX_VALUE)
		labels_set(&identity->labels, key, value);
}

void identity_set_image(struct identity *identity, const char *reference)
{
	char name[MAX_VALUE];

	if (!reference || text_after(reference, "sha256:"))
		return;
	text_copy(name, sizeof(name), reference);
	name[strcspn(name, "@")] = '\0';

	char *colon = strrchr(name, ':');

	if (colon && !strchr(colon, '/')) {
		*colon = '\0';
		identity_set(identity, LABEL_IMAGE_TAG, colon + 1);
	}
	identity_set(identity, LABEL_IMAGE, name);
}

struct catalog *catalog_new(void)
{
	struct catalog *catalog = calloc(1, sizeof(*catalog));

	if (catalog)
		pthread_mutex_init(&catalog->lock, NULL);
	return catalog;
}

static void entry_free(void *pointer)
{
	struct entry *entry = pointer;

	identity_clear(&entry->identity);
	free(entry);
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	for (int source = 0; source < SOURCE_COUNT; source++)
		hashmap_clear(&catalog->entries[source], entry_free);
	pthread_mutex_destroy(&catalog->lock);
	free(catalog);
}

static struct entry *find(const struct hashmap *entries, const char *key)
{
	return hashmap_get(entries, key, strlen(key));
}

static void forget_retired(struct hashmap *entries, uint64_t after_ns)
{
	uint64_t now = monotonic_ns();
	struct entry *entry;

	HASHMAP_FOR_EACH(entry, entries)
		if (entry->retired_ns && now - entry->retired_ns >= after_ns)
			entry_free(hashmap_remove(entries, entry->key, strlen(entry->key)));
}

static struct entry *add(struct hashmap *entries, const char *key)
{
	if (entries->count >= MAX_ENTRIES)
		forget_retired(entries, 0);
	if (entries->count >= MAX_ENTRIES || !key[0] || strlen(key) > CONTAINER_ID_DIGITS)
		return NULL;

	autofree struct entry *entry = calloc(1, sizeof(*entry));

	if (!entry || hashmap_put(entries, key, strlen(key), entry) < 0)
		return NULL;
	text_copy(entry->key, sizeof(entry->key), key);
	return TAKE_PTR(entry);
}

void catalog_put(struct catalog *catalog, enum catalog_source source, const char *key,
		 struct identity *identity)
{
	struct hashmap *entries = &catalog->entries[source];

	pthread_mutex_lock(&catalog->lock);

	struct entry *entry = find(entries, key) ?: add(entries, key);

	if (entry) {
		identity_clear(&entry->identity);
		entry->identity = *identity;
		entry->retired_ns = 0;
		entry->marked = false;
		identity->labels.count = 0;
	} else {
		identity_clear(identity);
		catalog->dropped++;
	}
	pthread_mutex_unlock(&catalog->lock);
}

bool catalog_keep(struct catalog *catalog, enum catalog_source source, const char *key)
{
	pthread_mutex_lock(&catalog->lock);

	struct entry *entry = find(&catalog->entries[source], key);

	if (entry) {
		entry->retired_ns = 0;
		entry->marked = false;
	}
	pthread_mutex_unlock(&catalog->lock);
	return entry;
}

/* A pod with its containers; or, for NULL, all that are marked. */
static void retire(struct catalog *catalog, enum catalog_source source, const char *pod_uid)
{
	struct entry *entry;

	pthread_mutex_lock(&catalog->lock);
	HASHMAP_FOR_EACH(entry, &catalog->entries[source])
		if (!entry->retired_ns &&
		    (pod_uid ? text_equal(entry->identity.pod_uid, pod_uid) : entry->marked))
			entry->retired_ns = monotonic_ns();
	forget_retired(&catalog->entries[source], RETIREMENT_NS);
	pthread_mutex_unlock(&catalog->lock);
}

void catalog_retire_pod(struct catalog *catalog, enum catalog_source source, const char *pod_uid)
{
	retire(catalog, source, pod_uid);
}

void catalog_mark(struct catalog *catalog, enum catalog_source source)
{
	struct entry *entry;

	pthread_mutex_lock(&catalog->lock);
	HASHMAP_FOR_EACH(entry, &catalog->entries[source])
		entry->marked = true;
	pthread_mutex_unlock(&catalog->lock);
}

void catalog_sweep(struct catalog *catalog, enum catalog_source source)
{
	retire(catalog, source, NULL);
}

static void describe(const struct entry *entry, struct labels *labels,
		     struct catalog_answer *answer)
{
	if (!entry)
		return;

	const struct labels *own = &entry->identity.labels;

	for (size_t i = 0; i < own->count; i++)
		labels_set(labels, own->items[i].key, own->items[i].value);
	answer->known = true;
	answer->choice = entry->identity.choice ?: answer->choice;
}

struct catalog_answer catalog_describe(struct catalog *catalog, const struct cgroup_path *path,
				       struct labels *labels)
{
	struct catalog_answer answer = {};
	const char *pod_uid = path->pod_uid;

	pthread_mutex_lock(&catalog->lock);
	for (int source = 0; source < SOURCE_COUNT; source++) {
		const struct entry *container = find(&catalog->entries[source], path->container_id);

		/* A very deep path may have lost its pod's part. */
		if (container && !pod_uid[0])
			pod_uid = container->identity.pod_uid;

		const struct entry *pod = find(&catalog->entries[source], pod_uid);

		describe(container, labels, &answer);
		describe(pod, labels, &answer);
		answer.annotations_known |= pod && source == SOURCE_API;
	}
	answer.in_pod = pod_uid[0];
	pthread_mutex_unlock(&catalog->lock);
	return answer;
}

size_t catalog_pod_count(struct catalog *catalog, enum catalog_source source)
{
	const struct entry *entry;
	size_t count = 0;

	pthread_mutex_lock(&catalog->lock);
	HASHMAP_FOR_EACH(entry, &catalog->entries[source])
		count += !entry->retired_ns && text_equal(entry->key, entry->identity.pod_uid);
	pthread_mutex_unlock(&catalog->lock);
	return count;
}

size_t catalog_dropped(struct catalog *catalog)
{
	pthread_mutex_lock(&catalog->lock);

	size_t dropped = catalog->dropped;

	pthread_mutex_unlock(&catalog->lock);
	return dropped;
}
