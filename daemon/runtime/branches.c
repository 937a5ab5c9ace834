#include "runtime/branches.h"

#include <string.h>

#define LARGEST_FUNCTION (1024 * 1024UL)

int branches_open(struct branches *branches, struct image *image, struct runtime_range function)
{
	size_t size = function.end - function.start;

	if (size > LARGEST_FUNCTION)
		return -E2BIG;
	*branches = (struct branches){ .code = malloc(size + 1), .function = function };
	return branches->code ? image_read(image, function.start, branches->code, size) : -ENOMEM;
}

void branches_clear(struct branches *branches)
{
	free(branches->code);
	*branches = (struct branches){};
}

#ifdef ARCH_X86
#define BRANCH_SIZE 5
#define STRIDE 1

/* call, jmp, or a conditional jump, each with a 32-bit distance. */
static bool decode(const uint8_t *code, size_t at, struct branch *branch)
{
	int32_t distance;

	branch->is_call = code[at] == 0xe8;
	if (!branch->is_call && code[at] != 0xe9 &&
	    !(at && code[at - 1] == 0x0f && code[at] >> 4 == 8))
		return false;
	memcpy(&distance, code + at + 1, sizeof(distance));
	branch->target = at + BRANCH_SIZE + distance;
	return true;
}
#else
#define BRANCH_SIZE 4
#define STRIDE 4

/* b or bl. */
static bool decode(const uint8_t *code, size_t at, struct branch *branch)
{
	uint32_t instruction;

	memcpy(&instruction, code + at, sizeof(instruction));
	branch->is_call = instruction >> 31;
	branch->target = at + ((int32_t)(instruction << 6) >> 4);
	return (instruction >> 26 & 31) == 5;
}
#endif

bool branches_next(struct branches *branches, struct branch *branch)
{
	while (branches->position + BRANCH_SIZE <=
	       branches->function.end - branches->function.start) {
		size_t at = branches->position;

		branches->position += STRIDE;
		if (decode(branches->code, at, branch)) {
			branch->target += branches->function.start;
			return true;
		}
	}
	return false;
}
