#include "inspector/instruction.h"

#define NUMBER_OF_FP 29
#define NUMBER_OF_LR 30
#define NUMBER_OF_SP 31
#define RETURN 0xd65f03c0U
#define RETURN_AUTHENTICATED 0xd65f0bffU
#define KEY_B 0x400U

enum indexing {
	INDEX_NONE,
	INDEX_AFTER,
	INDEX_OFFSET,
	INDEX_BEFORE
};

static const struct instruction stop = { .flow = FLOW_STOP };

static uint32_t field(uint32_t word, int lowest, int width)
{
	return word >> lowest & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t word, int lowest, int width)
{
	int32_t sign = 1 << (width - 1);

	return ((int32_t)field(word, lowest, width) ^ sign) - sign;
}

static struct instruction going(enum flow flow, int32_t words)
{
	return (struct instruction){ .flow = flow,
				     .distance = (words - 1) * 4,
				     .has_target = true };
}

static void note_register(struct instruction *instruction, uint32_t number, int32_t place)
{
	if (number == NUMBER_OF_FP)
		instruction->fp = (struct transfer){ true, (int16_t)place };
	if (number == NUMBER_OF_LR)
		instruction->lr = (struct transfer){ true, (int16_t)place };
}

/* A load or a store beside the stack pointer, of `count` whole general registers. */
static struct instruction transferring(uint32_t word, enum indexing indexing, int32_t offset,
				       int count)
{
	struct instruction instruction = { .stores = !field(word, 22, 1) };

	if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE) {
		instruction.pushed = -offset;
		/* Compilers move the stack pointer this way only at a function's start. */
		instruction.has_target = offset < 0;
		instruction.distance = -4;
		offset = 0;
	}
	if (count > 0)
		note_register(&instruction, field(word, 0, 5), offset);
	if (count > 1)
		note_register(&instruction, field(word, 10, 5), offset + 8);
	return instruction;
}

static struct instruction effect_on_stack(uint32_t word)
{
	bool from_sp = field(word, 5, 5) == NUMBER_OF_SP, to_sp = field(word, 0, 5) == NUMBER_OF_SP;
	bool is_vector = field(word, 26, 1);
	uint32_t size = field(word, 30, 2);

	if ((word & 0xbf800000) == 0x91000000 && to_sp) { /* add or sub, immediate */
		int32_t amount = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));

		return from_sp ? (struct instruction){ .pushed = size & 1 ? amount : -amount }
			       : stop;
	}
	/* add or sub of a register, and the logical operations that set no flags */
	if (to_sp && ((word & 0x3fe00000) == 0x0b200000 ||
		      ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3)))
		return stop;
	if (from_sp && (word & 0x3a000000) == 0x28000000) /* ldp or stp */
		return transferring(word, field(word, 23, 2),
				    signed_field(word, 15, 7) *
					    (4 << (is_vector ? size : size / 2)),
				    !is_vector && size == 2 ? 2 : 0);
	if (from_sp && (word & 0x3b200400) == 0x38000400) /* ldr or str, indexed */
		return transferring(word, field(word, 10, 2), signed_field(word, 12, 9),
				    !is_vector && size == 3);
	if (from_sp && (word & 0xff800000) == 0xf9000000) /* ldr or str, with an offset */
		return transferring(word, INDEX_OFFSET, (int32_t)field(word, 10, 12) * 8, 1);
	return (struct instruction){};
}

struct instruction instruction_decode_arm64(struct reader *code)
{
	uint32_t word = reader_u32(code);

	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		return going(word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_field(word, 0, 26));
	if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
		return going(FLOW_BRANCH, signed_field(word, 5, 19));
	if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		return going(FLOW_BRANCH, signed_field(word, 5, 14));
	if (word == RETURN || (word & ~KEY_B) == RETURN_AUTHENTICATED)
		return (struct instruction){ .flow = FLOW_RETURN };
	if (word >> 16 == 0xd63f) /* blr */
		return (struct instruction){ .flow = FLOW_CALL };
	if (word >> 25 == 0x6b || word >> 21 == 0x6a1 || word >> 16 == 0) /* br, brk, udf */
		return stop;
	return effect_on_stack(word);
}
