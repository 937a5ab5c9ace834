#include "inspector/cfi_program.h"

#include <dwarf.h>

#include "base/array.h"

#define MAX_REMEMBERED_STATES 16
#define MAX_CIE_PROGRAM 256
#define LONGEST_INSTRUCTION 512
#define PRIMARY_OPCODE 0xc0
#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c

enum column {
	COLUMN_RETURN,
	COLUMN_FP,
	COLUMN_BASE,
	COLUMN_COUNT,
};

/* Beyond enum rule_place. */
enum {
	PLACE_UNDEFINED = PLACE_COUNT,
	PLACE_SP,
};

struct place {
	int kind;
	int64_t offset;
};

struct state {
	enum rule_kind kind;
	uint64_t cfa_register;
	int64_t cfa_offset, cfa_addend;
	struct place places[COLUMN_COUNT];
};

struct machine {
	const struct cie *cie;
	uint64_t address;
	struct state now, initial;
	struct state *remembered; /* apart, since clearing it would cost more than most programs */
	unsigned depth;
};

static bool fits_32(int64_t value)
{
	return value == (int32_t)value;
}

static struct place usable_place(const struct state *state, enum column column)
{
	struct place place = state->places[column];

	if (!fits_32(place.offset))
		return (struct place){ PLACE_LOST };
	if (place.kind == PLACE_SP && state->kind == RULE_OFFSET && state->cfa_register == ARCH_SP)
		place = (struct place){ PLACE_CFA, place.offset - state->cfa_offset };
	if (place.kind >= PLACE_COUNT || !fits_32(place.offset) ||
	    (column == COLUMN_BASE && place.offset != (int16_t)place.offset) ||
	    (place.kind == PLACE_REGISTER && (uint64_t)place.offset >= ARCH_REGISTER_COUNT))
		return (struct place){ PLACE_LOST };
	return place;
}

static struct unwind_rule rule_of(const struct machine *machine)
{
	const struct unwind_rule unsupported = { .kind = RULE_UNSUPPORTED };
	const struct state *state = &machine->now;
	struct place caller, fp, base;

#ifdef ARCH_X86
	/* Hand-written context switches also claim to be signal frames, with ordinary rules. */
	if (machine->cie->is_signal_frame && state->kind == RULE_DEREF)
		return (struct unwind_rule){ .kind = RULE_SIGNAL };
#endif
	if (state->places[COLUMN_RETURN].kind == PLACE_UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_END };
	if (state->kind == RULE_UNSUPPORTED || state->cfa_register >= ARCH_REGISTER_COUNT ||
	    !fits_32(state->cfa_offset) || !fits_32(state->cfa_addend))
		return unsupported;
	caller = usable_place(state, COLUMN_RETURN);
	fp = usable_place(state, COLUMN_FP);
	base = usable_place(state, COLUMN_BASE);
	if (caller.kind == PLACE_SAME && machine->cie->return_column != ARCH_RETURN_COLUMN)
		caller = (struct place){ PLACE_REGISTER, (int64_t)machine->cie->return_column };
	if (caller.kind == PLACE_LOST || machine->cie->return_column >= ARCH_REGISTER_COUNT ||
	    (caller.kind == PLACE_SAME && ARCH_RETURN_COLUMN == ARCH_PC))
		return unsupported;
	return (struct unwind_rule){
		.kind = state->kind,
		.cfa_register = (uint8_t)state->cfa_register,
		.cfa_offset = (int32_t)state->cfa_offset,
		.cfa_addend = (int32_t)state->cfa_addend,
		.return_place = (uint8_t)caller.kind,
		.return_offset = (int32_t)caller.offset,
		.fp_place = (uint8_t)fp.kind,
		.fp_offset = (int32_t)fp.offset,
		.base_place = (uint8_t)base.kind,
		.base_offset = (int16_t)base.offset,
	};
}

/* COLUMN_COUNT for a register that is not followed. */
static enum column column_of(const struct machine *machine, uint64_t number)
{
	if (number == machine->cie->return_column)
		return COLUMN_RETURN;
	if (number == ARCH_FP)
		return COLUMN_FP;
	return number == ARCH_BASE ? COLUMN_BASE : COLUMN_COUNT;
}

static void set_place(struct machine *machine, uint64_t number, struct place place)
{
	enum column column = column_of(machine, number);

	if (column != COLUMN_COUNT)
		machine->now.places[column] = place;
}

static void restore_place(struct machine *machine, uint64_t number)
{
	enum column column = column_of(machine, number);

	if (column != COLUMN_COUNT)
		machine->now.places[column] = machine->initial.places[column];
}

static int64_t scaled(const struct machine *machine, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)machine->cie->data_alignment);
}

static bool take_bytes(struct reader *reader, const uint8_t *bytes, size_t size)
{
	if (reader_left(reader) < size || memcmp(reader->data + reader->position, bytes, size) != 0)
		return false;
	return reader_bytes(reader, size);
}

#define TAKE_OPERATIONS(reader, ...)                           \
	take_bytes((reader), (const uint8_t[]){ __VA_ARGS__ }, \
		   sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* Knows the expressions of PLTs, of realigned frames (GCC's drap) and of OpenSSL's assembly. */
static void set_cfa_expression(struct state *state, struct reader expression)
{
	uint8_t first = reader_u8(&expression);

	state->kind = RULE_OFFSET;
	state->cfa_register = (uint64_t)first - DW_OP_breg0;
	state->cfa_offset = reader_sleb(&expression);
	state->cfa_addend = 0;
	if (TAKE_OPERATIONS(&expression, DW_OP_deref)) {
		state->kind = RULE_DEREF;
		if (TAKE_OPERATIONS(&expression, DW_OP_plus_uconst))
			state->cfa_addend = (int64_t)reader_uleb(&expression);
	} else if (state->cfa_register == ARCH_SP && state->cfa_offset == 8 &&
		   TAKE_OPERATIONS(&expression, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and)) {
		state->kind = RULE_PLT;
		state->cfa_addend = reader_u8(&expression) - DW_OP_lit0;
		if (!TAKE_OPERATIONS(&expression, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus))
			state->kind = RULE_UNSUPPORTED;
	}
	if (first < DW_OP_breg0 || first > DW_OP_breg31 || expression.failed ||
	    reader_left(&expression))
		state->kind = RULE_UNSUPPORTED;
}

static struct place place_of_expression(struct reader expression)
{
	uint8_t operation = reader_u8(&expression);
	int64_t offset = reader_sleb(&expression);

	if (!expression.failed && !reader_left(&expression)) {
		if (operation == DW_OP_breg0 + ARCH_FP)
			return (struct place){ PLACE_FP, offset };
		if (operation == DW_OP_breg0 + ARCH_SP)
			return (struct place){ PLACE_SP, offset };
	}
	return (struct place){ PLACE_LOST };
}

static struct reader read_block(struct reader *reader)
{
	return reader_slice(reader, reader_uleb(reader));
}

static void set_cfa_register(struct state *state, uint64_t number)
{
	state->kind = RULE_OFFSET;
	state->cfa_register = number;
	state->cfa_addend = 0;
}

/* The instructions whose first operand is a register to be saved or restored. */
static bool run_register_instruction(struct machine *machine, uint8_t opcode, struct reader *reader)
{
	uint64_t number = reader_uleb(reader);
	struct place place = { PLACE_LOST };

	switch (opcode) {
	case DW_CFA_restore_extended:
		restore_place(machine, number);
		return true;
	case DW_CFA_offset_extended:
		place = (struct place){ PLACE_CFA, scaled(machine, reader_uleb(reader)) };
		break;
	case DW_CFA_offset_extended_sf:
		place = (struct place){ PLACE_CFA, scaled(machine, (uint64_t)reader_sleb(reader)) };
		break;
	case DW_CFA_GNU_negative_offset_extended:
		place = (struct place){ PLACE_CFA, scaled(machine, -reader_uleb(reader)) };
		break;
	case DW_CFA_undefined:
		place.kind = PLACE_UNDEFINED;
		break;
	case DW_CFA_same_value:
		place.kind = PLACE_SAME;
		break;
	case DW_CFA_register:
		place = (struct place){ PLACE_REGISTER, (int64_t)reader_uleb(reader) };
		break;
	case DW_CFA_expression:
		place = place_of_expression(read_block(reader));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		reader_uleb(reader);
		break;
	case DW_CFA_val_expression:
		read_block(reader);
		break;
	default:
		return false;
	}
	set_place(machine, number, place);
	return true;
}

static bool run_extended_instruction(struct machine *machine, uint8_t opcode, struct reader *reader)
{
	struct state *state = &machine->now;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the walk strips every signature */
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	case DW_CFA_GNU_args_size:
		reader_uleb(reader);
		break;
	case DW_CFA_advance_loc1:
		machine->address += reader_u8(reader) * machine->cie->code_alignment;
		break;
	case DW_CFA_advance_loc2:
		machine->address += reader_u16(reader) * machine->cie->code_alignment;
		break;
	case DW_CFA_advance_loc4:
		machine->address += reader_u32(reader) * machine->cie->code_alignment;
		break;
	case DW_CFA_remember_state:
		if (machine->depth == MAX_REMEMBERED_STATES)
			return false;
		machine->remembered[machine->depth++] = *state;
		break;
	case DW_CFA_restore_state:
		if (!machine->depth)
			return false;
		*state = machine->remembered[--machine->depth];
		break;
	case DW_CFA_def_cfa:
		set_cfa_register(state, reader_uleb(reader));
		state->cfa_offset = (int64_t)reader_uleb(reader);
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(state, reader_uleb(reader));
		state->cfa_offset = scaled(machine, (uint64_t)reader_sleb(reader));
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(state, reader_uleb(reader));
		break;
	case DW_CFA_def_cfa_offset:
		state->cfa_offset = (int64_t)reader_uleb(reader);
		break;
	case DW_CFA_def_cfa_offset_sf:
		state->cfa_offset = scaled(machine, (uint64_t)reader_sleb(reader));
		break;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(state, read_block(reader));
		break;
	default:
		return run_register_instruction(machine, opcode, reader);
	}
	return true;
}

static bool run_instruction(struct machine *machine, struct reader *reader, uint64_t place)
{
	uint8_t opcode = reader_u8(reader), operand = opcode & ~PRIMARY_OPCODE;

	if ((opcode & PRIMARY_OPCODE) == DW_CFA_advance_loc)
		machine->address += operand * machine->cie->code_alignment;
	else if ((opcode & PRIMARY_OPCODE) == DW_CFA_offset)
		set_place(machine, operand,
			  (struct place){ PLACE_CFA, scaled(machine, reader_uleb(reader)) });
	else if ((opcode & PRIMARY_OPCODE) == DW_CFA_restore)
		restore_place(machine, operand);
	else if (opcode == DW_CFA_set_loc)
		machine->address =
			cfi_read_pointer(reader, machine->cie->address_encoding, place + 1);
	else if (!run_extended_instruction(machine, opcode, reader))
		return false;
	return !reader->failed;
}

static bool run_cie(struct machine *machine, struct stream *stream)
{
	const struct cie *cie = machine->cie;
	uint64_t size = cie->program_end - cie->program_start;
	struct reader program;

	if (size > MAX_CIE_PROGRAM)
		return false;
	program = reader_slice(stream_at(stream, cie->program_start, size), size);
	while (reader_left(&program))
		if (!run_instruction(machine, &program, 0))
			return false;
	machine->initial = machine->now;
	return !program.failed;
}

static void add_row(const struct machine *machine, uint64_t from, uint64_t to,
		    struct row_writer *writer)
{
	if (to > from && to > writer->written) {
		struct unwind_rule rule = rule_of(machine);

		rows_add(writer, from, to, &rule);
	}
}

void cfi_run_program(struct cfi_cursor *cursor, const struct fde *fde, struct row_writer *writer)
{
	struct state remembered[MAX_REMEMBERED_STATES];
	struct machine machine = { .cie = &fde->cie,
				   .now.kind = RULE_UNSUPPORTED,
				   .remembered = remembered };
	uint64_t position = fde->program_start, end = MIN(fde->end, writer->end);
	bool understood = run_cie(&machine, &cursor->cies);

	machine.address = fde->start;
	while (understood && position < fde->program_end && machine.address < end) {
		struct reader *reader = stream_at(&cursor->fdes, position, LONGEST_INSTRUCTION);
		uint64_t from = machine.address;

		understood = run_instruction(&machine, reader, cursor->section->address + position);
		add_row(&machine, from, MIN(machine.address, end), writer);
		position = stream_position(&cursor->fdes);
	}
	if (understood)
		add_row(&machine, machine.address, end, writer);
	else
		rows_add(writer, MAX(machine.address, fde->start), end,
			 &(struct unwind_rule){ .kind = RULE_UNSUPPORTED });
}
