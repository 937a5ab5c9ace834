#include "runtime/python/reader.h"

#include "base/array.h"
#include "base/text.h"

/* The low bits of a free-threaded object's shared count are flags. */
#define SHARED_COUNT_SHIFT 2

bool python_read_text(const struct python_reader *reader, uint64_t object, struct buffer *out)
{
	uint8_t characters[4 * SCRIPT_LONGEST_TEXT];
	struct python_text text;
	size_t size;

	if (python_locate_text(&reader->layout.offsets, object, &text, script_read_memory,
			       reader->memory) ||
	    (text.width != 1 && text.width != 2 && text.width != 4))
		return false;
	size = MIN(text.length, SCRIPT_LONGEST_TEXT) * text.width;
	if (script_read_memory(reader->memory, characters, size, text.data))
		return false;
	for (size_t at = 0; at < size; at += text.width) {
		uint32_t point = 0;

		memcpy(&point, characters + at, text.width);
		text_add_code_point(out, point);
	}
	return true;
}

bool python_has_type(const struct python_reader *reader, uint64_t object, const char *name)
{
	const struct python_offsets *offsets = &reader->layout.offsets;
	uint64_t type = memory_u64(reader->memory, object + offsets->object_type);
	char actual[16];

	memory_read_text(reader->memory, memory_u64(reader->memory, type + offsets->type_name),
			 actual, sizeof(actual));
	return text_equal(actual, name);
}

/* A freed object keeps its fields, but the allocator leaves zero or a link in its count. */
static bool is_alive(const struct python_offsets *offsets, const union object_head *head)
{
	/* The highest 16 bits hold flags from 3.14. */
	uint64_t count = head_word(head, 0) << 16 >> 16;

	if (offsets->object_local_count)
		return head_u32(head, offsets->object_local_count) ||
		       head_word(head, offsets->object_shared_count) >> SHARED_COUNT_SHIFT;
	return count && count <= UINT32_MAX;
}

/* Reads the code object, and says whether it is still the one that was sampled. */
static bool read_sampled_code(const struct python_reader *reader, const struct script_key *key,
			      union object_head *code)
{
	const struct python_offsets *offsets = &reader->layout.offsets;
	__u64 cookie;

	if (head_read(code, reader->layout.code_size, key->first, script_read_memory,
		      reader->memory) ||
	    !is_alive(offsets, code))
		return false;
	cookie = python_shallow_cookie(offsets, code);
	if (!(key->cookie & PYTHON_SHALLOW_COOKIE) &&
	    (python_deepen_cookie(&cookie, offsets, head_word(code, offsets->code_name),
				  script_read_memory, reader->memory) ||
	     python_deepen_cookie(&cookie, offsets, head_word(code, offsets->code_file),
				  script_read_memory, reader->memory)))
		return false;
	return (uint32_t)cookie == key->cookie >> PYTHON_COOKIE_SHIFT;
}

static bool read_line_table(const struct python_reader *reader, uint64_t bytes, struct buffer *out)
{
	const struct python_offsets *offsets = &reader->layout.offsets;
	uint64_t size = memory_u64(reader->memory, bytes + offsets->bytes_size);

	return size > SCRIPT_LARGEST_LINE_TABLE ||
	       memory_append(reader->memory, bytes + offsets->bytes_data, size, out);
}

static bool read_function(void *context, const struct script_key *key,
			  struct script_function *function)
{
	const struct python_reader *reader = context;
	const struct python_offsets *offsets = &reader->layout.offsets;
	union object_head code = {};
	uint64_t name, qualified = 0;

	if (!read_sampled_code(reader, key, &code) || !python_has_type(reader, key->first, "code"))
		return false;
	name = head_word(&code, offsets->code_name);
	if (reader->layout.minor <= 10)
		qualified = python_find_qualified_name(reader, key->second, key->first, name);
	if (!python_read_text(reader, qualified ?: name, &function->name) ||
	    !python_read_text(reader, head_word(&code, offsets->code_file), &function->file) ||
	    !read_line_table(reader, head_word(&code, offsets->code_lines), &function->lines))
		return false;
	if (function->lines.size)
		function->first_line = head_u32(&code, offsets->code_first_line);
	/* It may have been freed while its parts were read. */
	return read_sampled_code(reader, key, &code);
}

/* From 3.13 a frame of this made-up code lies between a constructor and its caller. */
static bool is_constructor_shim(const struct script_function *function)
{
	return text_equal(buffer_text(&function->name), "__init__") &&
	       text_equal(buffer_text(&function->file), "__init__");
}

void python_name_frame(struct python_reader *reader, const struct managed_frame *frame,
		       struct frame_names *names)
{
	struct script_key key = { frame->tag & ~(uint64_t)PYTHON_POSITION_MASK, frame->first,
				  frame->second };
	const struct script_function *function =
		script_cache_get(&reader->cache, &key, read_function, reader);

	names->kind = FRAME_PYTHON;
	if (!function)
		return;
	names->hidden = is_constructor_shim(function);
	frame_names_add(names, buffer_text(&function->name), buffer_text(&function->file),
			python_find_line(reader->layout.minor, function,
					 frame->tag & PYTHON_POSITION_MASK));
}
