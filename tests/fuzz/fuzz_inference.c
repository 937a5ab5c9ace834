/* The input as machine code. */
#include "fuzz.h"
#include "inspector/inference.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLEAR(rows_clear) struct row_writer writer = rows_begin(0, CODE_PAGE_SIZE);
	struct extent code = extent_of_memory(data, size);

	infer_rows(&code, 0x1000, &writer);
	return 0;
}
