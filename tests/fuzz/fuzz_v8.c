/* The input is a frame, and then all the memory of a process that claims to run Node.js 22. */
#include "base/cleanup.h"
#include "fuzz.h"
#include "runtime/v8/frames.h"
#include "saved_memory.h"

#define FUZZ_BUDGET (3 * 1024 * 1024UL)

static const struct v8_constants constants = {
	.walker = { .function_type = 274,
		    .script_type = 167,
		    .bytecode_type = 205,
		    .function_script = 32,
		    .function_number = 52,
		    .bytecode_start = 64 },
	.code_type = 206,
	.instructions_type = 210,
	.scope_type = 272,
	.baseline_kind = 10,
	.function_name = 16,
	.scope_variables = 32,
	.bytecode_positions = 24,
	.code_flags = 48,
	.code_size = 52,
	.code_start = 40,
	.code_data = 8,
	.code_positions = 16,
	.data_function = 6,
	.data_literals = 2,
	.data_inlinings = 7,
	.bytecode_sizes = { { [2 ... 200] = 2 }, { [2 ... 200] = 3 }, { [2 ... 200] = 5 } },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(frame_names_clear) struct frame_names names = {};
	struct reader input = reader_of(data, size), saved = input;
	struct memory memory = { read_saved, &saved, FUZZ_BUDGET };
	struct v8_process process = { .heap = { &memory, constants } };
	struct managed_frame frame;
	int64_t cookie;

	reader_copy(&input, &frame, sizeof(frame));
	process.heap.constants.version = reader_u8(&input) ? V8_VERSION(14, 1) : V8_VERSION(12, 4);

	/* No mutation would ever find the cookies. */
	frame.first &= (1ULL << V8_ADDRESS_BITS) - 1;
	frame.first |= V8_PLACE_COOKIE(memory_u64(&memory, frame.first - 7)) << V8_ADDRESS_BITS;
	frame.tag &= (1ULL << V8_COOKIE_SHIFT) - 1;
	cookie = v8_function_cookie(&process.heap, frame.second);
	if (cookie > 0)
		frame.tag |= (uint64_t)cookie << V8_COOKIE_SHIFT;

	v8_name_frame(&process, &frame, &names);
	v8_scripts_clear(&process.scripts);
	return 0;
}
