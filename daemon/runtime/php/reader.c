#include "runtime/php/reader.h"

#include <string.h>

#define LONGEST_STRING 8192

/* PHP's hash: Bernstein's, over the platform's `char`, and never 0. */
static uint64_t hash_of(const char *text, size_t size)
{
	uint64_t hash = 5381;

	for (size_t i = 0; i < size; i++)
		hash = hash * 33 + (uint64_t)text[i];
	return hash | 1ULL << 63;
}

bool php_read_string(struct memory *memory, uint64_t address, struct buffer *out)
{
	char text[LONGEST_STRING];
	struct php_string string;

	if (memory_read(memory, address, &string, sizeof(string)) < 0 ||
	    string.length >= sizeof(text) ||
	    memory_read(memory, address + sizeof(string), text, string.length + 1) < 0 ||
	    text[string.length] || (string.hash && string.hash != hash_of(text, string.length)))
		return false;
	/* The name of an anonymous class goes on after a NUL, with its file and a counter. */
	buffer_add_text(out, text);
	return true;
}

static bool has_cookie(struct memory *memory, const struct php_frame *frame)
{
	const uint64_t strings[] = { frame->name, frame->class_name, frame->file };
	__u64 cookie = 0;

	/* Only opcache's shared pages can be missing from a worker, and its strings stay. */
	if (!frame->cookie)
		return true;
	for (size_t i = 0; i < 3; i++)
		if (php_mix_string(&cookie, strings[i], script_read_memory, memory))
			return false;
	return php_finish_cookie(cookie) == frame->cookie;
}

static bool read_function(void *context, const struct script_key *key,
			  struct script_function *function)
{
	struct php_frame frame = php_frame_unpack(key->cookie, key->first, key->second);
	struct memory *memory = context;

	if (!has_cookie(memory, &frame))
		return false;
	if (frame.class_name) {
		if (!php_read_string(memory, frame.class_name, &function->name))
			return false;
		buffer_add_text(&function->name, "::");
	}
	if (!frame.name)
		buffer_add_text(&function->name, "{main}");
	/* Checked again at the end, since the request may end while the strings are read. */
	return (!frame.name || php_read_string(memory, frame.name, &function->name)) &&
	       (!frame.file || php_read_string(memory, frame.file, &function->file)) &&
	       has_cookie(memory, &frame);
}

void php_name_frame(struct php_reader *reader, const struct managed_frame *frame,
		    struct frame_names *names)
{
	struct script_key key = { frame->tag & ~PHP_MASK(PHP_LINE_BITS), frame->first,
				  frame->second };
	const struct script_function *function =
		script_cache_get(&reader->cache, &key, read_function, reader->memory);

	names->kind = FRAME_PHP;
	if (function)
		frame_names_add(names, buffer_text(&function->name), buffer_text(&function->file),
				frame->tag & PHP_MASK(PHP_LINE_BITS));
}
