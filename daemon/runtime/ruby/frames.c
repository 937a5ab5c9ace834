#include <ctype.h>

#include "base/text.h"
#include "runtime/ruby/reader.h"

/* Reads the body of the instruction sequence, and says whether it is still the sampled one. */
static bool read_sampled_body(const struct ruby_reader *reader, const struct script_key *key,
			      union object_head *body)
{
	const struct ruby_offsets *offsets = &reader->layout.offsets;
	uint64_t address = memory_u64(reader->memory, key->first + offsets->iseq_body);
	__u64 cookie;

	if ((ruby_flags(reader, key->first) & RUBY_INTERNAL_TYPE_MASK) != offsets->iseq_type ||
	    head_read(body, reader->layout.body_size, address, script_read_memory, reader->memory))
		return false;
	cookie = ruby_shallow_cookie(offsets, address, body);
	if (!(key->cookie & RUBY_SHALLOW_COOKIE) &&
	    ruby_deepen_cookie(&cookie, offsets, body, script_read_memory, reader->memory))
		return false;
	return (uint32_t)cookie == key->cookie >> RUBY_COOKIE_SHIFT;
}

/* As in a backtrace from 3.4: "block in " and the like, the owner, and the method. */
static bool read_name(const struct ruby_reader *reader, const union object_head *body,
		      uint64_t owner, struct buffer *name)
{
	const struct ruby_offsets *offsets = &reader->layout.offsets;
	AUTO_CLEAR(buffer_clear) struct buffer base = {};
	const char *method;

	if (!ruby_read_string(reader, head_word(body, offsets->body_label), name) ||
	    !ruby_read_string(reader, head_word(body, offsets->body_base_label), &base))
		return false;
	method = buffer_text(&base);
	/* "<main>" and "<class:Name>" are no methods, but "<<" is one. */
	if (!base.size || (method[0] == '<' && isalpha((uint8_t)method[1])) ||
	    !text_ends_with(buffer_text(name), method))
		return true;
	buffer_truncate(name, name->size - base.size);
	ruby_read_owner(reader, owner, name);
	buffer_add_text(name, method);
	return true;
}

/* The path as it was given, alone or in an array before the real one. */
static bool read_path(const struct ruby_reader *reader, uint64_t path, struct buffer *out)
{
	return ruby_read_string(reader, path, out) ||
	       ruby_read_string(reader, ruby_array_entry(reader, path, 0), out);
}

static bool read_function(void *context, const struct script_key *key,
			  struct script_function *function)
{
	const struct ruby_reader *reader = context;
	union object_head body = {};

	if (key->cookie & RUBY_C_METHOD) {
		ruby_read_owner(reader, key->second, &function->name);
		return ruby_read_id(reader, key->first, &function->name);
	}
	/* Checked again at the end, since it may be freed while its parts are read. */
	return read_sampled_body(reader, key, &body) &&
	       read_name(reader, &body, key->second, &function->name) &&
	       read_path(reader, head_word(&body, reader->layout.offsets.body_path),
			 &function->file) &&
	       ruby_read_lines(reader, &body, function) && read_sampled_body(reader, key, &body);
}

void ruby_name_frame(struct ruby_reader *reader, const struct managed_frame *frame,
		     struct frame_names *names)
{
	struct script_key key = { frame->tag & ~(uint64_t)RUBY_POSITION_MASK, frame->first,
				  frame->second };
	const struct script_function *function =
		script_cache_get(&reader->cache, &key, read_function, reader);

	names->kind = FRAME_RUBY;
	if (function)
		frame_names_add(names, buffer_text(&function->name), buffer_text(&function->file),
				ruby_find_line(function, frame->tag & RUBY_POSITION_MASK));
}
