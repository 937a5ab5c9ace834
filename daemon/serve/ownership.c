#include "serve/ownership.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/importer.h"

/* Reads digits and the separator after them; a comma also stands for the end. */
static bool read_number(const char **text, char separator, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 10);
	*text = end + (*end != '\0');
	return *end == separator || (separator == ',' && !*end);
}

uint64_t ownership_pid(const struct caller *caller, const char *uid, const char *namespaces)
{
	uint64_t tick_ns = SECOND_NS / sysconf(_SC_CLK_TCK), owner, inode, birth_ns, pid;

	if (!caller->known || !uid || !namespaces || !read_number(&uid, ',', &owner) ||
	    owner != caller->uid)
		return 0;
	for (unsigned depth = 0; depth <= caller->depth; depth++)
		if (!read_number(&namespaces, ':', &inode) ||
		    !read_number(&namespaces, ':', &birth_ns) ||
		    !read_number(&namespaces, ',', &pid))
			return 0;
	if (inode != caller->namespace ||
	    (caller->depth && birth_ns / tick_ns != caller->birth_ticks))
		return 0;
	return pid;
}

static uint32_t translate_labels(const struct caller *caller, const struct profile *from,
				 uint32_t set, uint64_t pid, struct profile *to)
{
	struct profile_label kept[LABELS_MAX];
	size_t count, kept_count = 0;
	const struct profile_label *labels = profile_label_set(from, set, &count);
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, pid);
	for (size_t i = 0; i < count && kept_count < LABELS_MAX; i++) {
		const char *key = profile_string(from, labels[i].key);
		const char *value =
			text_equal(key, LABEL_PID) ? number : profile_string(from, labels[i].value);

		/* A thread's ID is known only as the daemon sees it. */
		if (text_after(key, LABEL_PRIVATE_PREFIX) ||
		    (caller->depth && text_equal(key, LABEL_THREAD_ID)))
			continue;
		kept[kept_count++] = (struct profile_label){ profile_add_string(to, key),
							     profile_add_string(to, value) };
	}
	return profile_add_label_set(to, kept, kept_count);
}

int ownership_view(const struct caller *caller, const struct profile *profile, struct profile **out)
{
	AUTO(profile_free) struct profile *view = NULL;

	if (profile_new(&view) < 0)
		return -ENOMEM;

	AUTO_CLEAR(importer_clear) struct importer importer = { .to = view, .from = profile };
	/* An inode and a birth tell namespaces apart only within one boot. */
	uint64_t boot_ns = realtime_ns() - clock_ns(CLOCK_BOOTTIME);
	bool comparable = !caller->depth || profile->start_ns + profile->duration_ns > boot_ns;

	view->start_ns = profile->start_ns;
	view->duration_ns = profile->duration_ns;
	for (size_t i = 0; i < profile->event_count; i++)
		profile_add_event(view, profile_string(profile, profile->events[i].name),
				  profile->events[i].period);
	for (size_t i = 0; comparable && !view->failed && i < profile->sample_count; i++) {
		struct profile_sample sample = profile->samples[i];
		uint64_t pid = ownership_pid(
			caller, profile_sample_label(profile, &sample, LABEL_OWNER_UID),
			profile_sample_label(profile, &sample, LABEL_OWNER_NAMESPACES));

		if (!pid)
			continue;
		sample.stack = import_stack(&importer, sample.stack);
		sample.process = translate_labels(caller, profile, sample.process, pid, view);
		sample.thread = translate_labels(caller, profile, sample.thread, pid, view);
		profile_add_sample(view, &sample);
		view->taken += sample.count;
	}
	if (profile_status(view) < 0)
		return -ENOMEM;
	*out = TAKE_PTR(view);
	return 0;
}
