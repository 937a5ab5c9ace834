/*
 * The input is all the memory of a process that claims to run an interpreter. It starts with a
 * choice of version, a frame, and the address of a global.
 */
#include "base/array.h"
#include "fuzz.h"
#include "runtime/php/reader.h"
#include "runtime/python/layout.h"
#include "runtime/ruby/reader.h"
#include "saved_memory.h"

#define FUZZ_BUDGET (1024 * 1024UL)

struct input {
	uint8_t runtime, version, padding[6];
	struct managed_frame frame;
	uint64_t global;
};

/* Each of these supplies the cookie, which no mutation would ever find. */

static void try_python(struct memory *memory, struct input *input, struct frame_names *names)
{
	struct python_build build = { 9 + input->version % 7, false, input->global, MEMORY_START };
	struct python_reader reader = { .memory = memory };
	union object_head code = {};
	uint64_t cookie;

	/* A layout that fails the later checks is tried too. */
	python_learn_layout(&reader, &build, NULL);
	memory->budget = FUZZ_BUDGET;
	head_read(&code, reader.layout.code_size, input->frame.first, script_read_memory, memory);
	cookie = (uint32_t)python_shallow_cookie(&reader.layout.offsets, &code);
	input->frame.tag = cookie << PYTHON_COOKIE_SHIFT | (input->frame.tag & 0xffffff);
	python_name_frame(&reader, &input->frame, names);
	script_cache_clear(&reader.cache);
}

static void try_ruby(struct memory *memory, struct input *input, struct frame_names *names)
{
	static const uint32_t versions[] = { 301, 302, 303, 304, 400 };
	const struct ruby_offsets *offsets =
		ruby_find_offsets(versions[input->version % ARRAY_SIZE(versions)]);
	uint64_t address = memory_u64(memory, input->frame.first + offsets->iseq_body), cookie;
	union object_head body = {};
	struct ruby_reader reader;

	ruby_reader_start(&reader, memory, offsets);
	reader.symbols = input->global;
	head_read(&body, reader.layout.body_size, address, script_read_memory, memory);
	cookie = (uint32_t)ruby_shallow_cookie(offsets, address, &body);
	input->frame.tag = cookie << RUBY_COOKIE_SHIFT | (input->frame.tag & 0xffffff);
	ruby_name_frame(&reader, &input->frame, names);
	script_cache_clear(&reader.cache);
}

static void try_php(struct memory *memory, struct input *input, struct frame_names *names)
{
	struct php_frame frame = { input->frame.first, input->global, input->frame.second,
				   input->frame.tag };
	struct php_reader reader = { .memory = memory };
	__u64 words[3], cookie = 0;

	php_mix_string(&cookie, frame.name, script_read_memory, memory);
	php_mix_string(&cookie, frame.class_name, script_read_memory, memory);
	php_mix_string(&cookie, frame.file, script_read_memory, memory);
	frame.cookie = input->version ? php_finish_cookie(cookie) : 0;
	php_frame_pack(&frame, words);
	php_name_frame(&reader, &(struct managed_frame){ words[0], words[1], words[2] }, names);
	script_cache_clear(&reader.cache);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const runtimes[])(struct memory *, struct input *, struct frame_names *) = {
		try_python,
		try_ruby,
		try_php,
	};
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	struct reader bytes = reader_of(data, size), saved = bytes;
	struct memory memory = { read_saved, &saved, FUZZ_BUDGET };
	struct input input;

	reader_copy(&bytes, &input, sizeof(input));
	runtimes[input.runtime % ARRAY_SIZE(runtimes)](&memory, &input, &names);
	return 0;
}
