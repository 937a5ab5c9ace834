/* The input as machine code, of either architecture. */
#include "fuzz.h"
#include "inspector/inference.h"
#include "inspector/instruction.h"

static void decode_all(struct instruction (*decode)(struct reader *), struct reader code)
{
	for (size_t left; (left = reader_left(&code)) && !code.failed;) {
		decode(&code);
		require(code.failed || reader_left(&code) < left);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(rows_clear) struct row_writer writer = rows_begin(0, CODE_PAGE_SIZE);
	struct extent code = extent_of_memory(data, size);

	infer_rows(&code, 0x1000, &writer);
	decode_all(instruction_decode_x86, reader_of(data, size));
	decode_all(instruction_decode_arm64, reader_of(data, size));
	return 0;
}
