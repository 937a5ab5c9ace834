#include "inspector/instruction.h"

#define MAX_PREFIXES 14
#define REX_B 1
#define REX_R 4
#define REX_W 8
#define NUMBER_OF_SP 4
#define NUMBER_OF_FP 5

/*
 * What follows each opcode, sixteen to a row:
 *   .  nothing          m  ModRM              B  ModRM and a byte    Z  ModRM and z
 *   b  a byte           w  two bytes          e  three bytes         q  eight bytes
 *   z  four bytes, or two after 0x66          v  as z, but eight after REX.W
 *   t  as B, and T as Z, when ModRM says "test"; else m
 *   p  it is a prefix   x  it leads to another table                 !  it is not valid
 */
static const char one_byte_forms[] = "mmmmbz!!mmmmbz!x"
				     "mmmmbz!!mmmmbz!!"
				     "mmmmbzp!mmmmbzp!"
				     "mmmmbzp!mmmmbzp!"
				     "pppppppppppppppp"
				     "................"
				     "!!xmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZ!Bmmmmmmmmmmmm"
				     "..........!....."
				     "qqqq....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.w..b!."
				     "mmmm!!!.mmmmmmmm"
				     "bbbbbbbbzz!b...."
				     "p.pp..tT......mm";
static const char two_byte_forms[] = "mmmm!.....!.!m.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmm!!!!mmmmmmmm"
				     "......!.x!x!!!!!"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mm!!mmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...mBm!!...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum table {
	TABLE_ONE_BYTE,
	TABLE_0F,
	TABLE_0F38,
	TABLE_0F3A
};

struct fields {
	enum table table;
	uint8_t rex, opcode, mode, reg, rm, sib;
	bool is_16_bit;
	int32_t displacement, immediate;
};

static int32_t read_signed(struct reader *code, size_t size)
{
	if (size == 1)
		return (int32_t)(reader_u8(code) ^ 0x80) - 0x80;
	if (size == 4)
		return (int32_t)reader_u32(code);
	reader_bytes(code, size);
	return 0;
}

/* After 0x0f, or a VEX or EVEX prefix. */
static char read_escaped_opcode(struct reader *code, struct fields *fields)
{
	uint8_t escape = fields->opcode, first = reader_u8(code);

	if (escape == 0x0f && two_byte_forms[first] != 'x') {
		fields->table = TABLE_0F;
		fields->opcode = first;
		return two_byte_forms[first];
	}
	if (escape == 0x0f)
		fields->table = first == 0x38 ? TABLE_0F38 : TABLE_0F3A;
	else
		fields->table = escape == 0xc5 || !(first & 3) ? TABLE_0F : first & 3;
	reader_bytes(code, escape == 0x62 ? 2 : escape == 0xc4);
	fields->opcode = reader_u8(code);
	if (fields->table == TABLE_0F)
		return two_byte_forms[fields->opcode];
	return fields->table == TABLE_0F3A ? 'B' : 'm';
}

static char read_opcode(struct reader *code, struct fields *fields)
{
	for (int i = 0; i <= MAX_PREFIXES; i++) {
		char form;

		fields->opcode = reader_u8(code);
		form = one_byte_forms[fields->opcode];
		if (form == 'x')
			return read_escaped_opcode(code, fields);
		if (form != 'p')
			return form;
		fields->rex = fields->opcode >> 4 == 4 ? fields->opcode : 0;
		fields->is_16_bit |= fields->opcode == 0x66;
	}
	return '!';
}

static void read_modrm(struct reader *code, struct fields *fields)
{
	uint8_t modrm = reader_u8(code), base = modrm & 7;

	fields->mode = modrm >> 6;
	fields->reg = modrm >> 3 & 7;
	fields->rm = base;
	if (fields->mode != 3 && base == 4) {
		fields->sib = reader_u8(code);
		base = fields->sib & 7;
	}
	if (fields->mode == 1)
		fields->displacement = read_signed(code, 1);
	else if (fields->mode == 2 || (fields->mode == 0 && base == 5))
		fields->displacement = read_signed(code, 4);
}

static size_t immediate_size(char form, const struct fields *fields)
{
	if ((form == 't' || form == 'T') && fields->reg > 1)
		return 0;
	if (form == 'q' || (form == 'v' && fields->rex & REX_W))
		return 8;
	if (strchr("zZvT", form))
		return fields->is_16_bit && !(fields->rex & REX_W) ? 2 : 4;
	if (form == 'w' || form == 'e')
		return form == 'w' ? 2 : 3;
	return strchr("bBt", form) != NULL;
}

static struct instruction going(enum flow flow, int32_t distance)
{
	return (struct instruction){ .flow = flow, .distance = distance, .has_target = true };
}

static struct instruction pushing(int64_t bytes)
{
	return (struct instruction){ .pushed = (int32_t)bytes };
}

static const struct instruction stop = { .flow = FLOW_STOP };

static struct instruction effect_of_arithmetic(const struct fields *fields)
{
	enum {
		ADD = 0,
		SUBTRACT = 5,
		COMPARE = 7,
		SIB_OF_SP = 0x24
	};
	bool rm_is_sp = fields->mode == 3 && fields->rm == NUMBER_OF_SP && !(fields->rex & REX_B);
	bool reg_is_sp = fields->reg == NUMBER_OF_SP && !(fields->rex & REX_R);
	uint8_t opcode = fields->opcode;

	if ((opcode == 0x81 || opcode == 0x83) && rm_is_sp && fields->reg != COMPARE) {
		if (fields->reg == ADD)
			return pushing(-(int64_t)fields->immediate);
		return fields->reg == SUBTRACT ? pushing(fields->immediate) : stop;
	}
	if (opcode == 0x8d && reg_is_sp)
		return fields->sib == SIB_OF_SP && (fields->rex & 3) == 0
			       ? pushing(-(int64_t)fields->displacement)
			       : stop;
	if (opcode == 0x8d && fields->mode == 0 && fields->rm == 5)
		return going(FLOW_NEXT, fields->displacement);
	if (opcode == 0x87 && (rm_is_sp || reg_is_sp))
		return stop;
	/* Moves and two-operand arithmetic; bit 1 says that ModRM's register is the destination. */
	if ((opcode < 0x38 && (opcode & 5) == 1) || opcode == 0x89 || opcode == 0x8b)
		return (opcode & 2 ? reg_is_sp : rm_is_sp) ? stop : pushing(0);
	return pushing(0);
}

static struct instruction effect_of(const struct fields *fields)
{
	struct instruction push = pushing(fields->opcode & 8 ? -8 : 8);

	switch (fields->opcode) {
	case 0x50 ... 0x5f:
		push.stores = push.pushed > 0;
		push.fp.happens = (fields->opcode & 7) == NUMBER_OF_FP && !(fields->rex & REX_B);
		return push;
	case 0x68:
	case 0x6a:
	case 0x9c:
		return pushing(8);
	case 0x8f:
	case 0x9d:
		return pushing(-8);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return going(FLOW_BRANCH, fields->immediate);
	case 0xe8:
		return going(FLOW_CALL, fields->immediate);
	case 0xe9:
	case 0xeb:
		return going(FLOW_JUMP, fields->immediate);
	case 0xc3:
		return (struct instruction){ .flow = FLOW_RETURN };
	case 0xc2:
	case 0xc8 ... 0xcc:
	case 0xcf:
	case 0xf4:
		return stop;
	case 0xff:
		if (fields->reg == 2)
			return (struct instruction){ .flow = FLOW_CALL };
		return fields->reg > 2 && fields->reg < 6 ? stop
							  : pushing(fields->reg == 6 ? 8 : 0);
	default:
		return effect_of_arithmetic(fields);
	}
}

struct instruction instruction_decode_x86(struct reader *code)
{
	enum {
		UD2 = 0x0b
	};
	struct fields fields = {};
	char form = read_opcode(code, &fields);

	if (strchr("mBZtT", form))
		read_modrm(code, &fields);
	fields.immediate = read_signed(code, immediate_size(form, &fields));
	if (form == '!' || code->failed || (fields.table == TABLE_0F && fields.opcode == UD2))
		return stop;
	if (fields.table == TABLE_0F && form == 'z')
		return going(FLOW_BRANCH, fields.immediate);
	return fields.table == TABLE_ONE_BYTE ? effect_of(&fields) : pushing(0);
}
