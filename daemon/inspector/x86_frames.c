/*
 * At a return the stack is empty, so going backwards gives the frame of every instruction that
 * leads to one, without knowing where functions start. What never returns is then reached going
 * forwards. A frame of varying size stays without a rule, and has a frame pointer.
 */
#include "inspector/x86_frames.h"

#include "base/array.h"
#include "inspector/x86_decode.h"

/* Decoded on each side of the range, to see whole functions and to fall into step. */
#define MARGIN (16U << 10)
#define MAX_PASSES 8
#define MAX_FRAME_SIZE (1 << 24)

struct frame {
	int32_t depth;    /* bytes below the return address; negative while unknown */
	int32_t fp_depth; /* the depth after rbp was pushed, or 0 */
};

struct step {
	uint32_t position;
	struct x86_instruction instruction;
	struct frame before;
	struct step *target;
	bool may_be_entry;
};

struct steps {
	struct step *items; /* the last only marks the end */
	size_t count, capacity;
};

static const struct frame unknown = { .depth = -1 };

static void steps_clear(struct steps *steps)
{
	free(steps->items);
}

static int compare_position(const void *key, const void *item)
{
	int64_t wanted = *(const int64_t *)key, position = ((const struct step *)item)->position;

	return (wanted > position) - (wanted < position);
}

static int decode(struct reader code, struct steps *steps)
{
	for (bool more = true; more;) {
		struct step step = { .position = (uint32_t)code.position, .before = unknown };

		more = reader_left(&code);
		step.instruction = x86_decode(&code);
		if (ARRAY_RESERVE(steps->items, steps->capacity, steps->count + 1))
			return -ENOMEM;
		steps->items[steps->count++] = step;
	}
	for (struct step *step = steps->items; step < steps->items + steps->count - 1; step++) {
		int64_t position = (int64_t)step[1].position + step->instruction.distance;
		enum x86_flow flow = step->instruction.flow;
		struct step *target;

		if (!step->instruction.has_target)
			continue;
		target = bsearch(&position, steps->items, steps->count - 1, sizeof(*step),
				 compare_position);
		if (flow == X86_BRANCH || flow == X86_JUMP)
			step->target = target;
		else if (target)
			target->may_be_entry = true;
	}
	return 0;
}

/* The frame after `pushed` bytes; an instruction is undone by the opposite number. */
static struct frame moved(struct frame frame, int64_t pushed, bool moves_fp)
{
	int64_t depth = frame.depth + pushed;

	if (frame.depth < 0 || depth < 0 || depth > MAX_FRAME_SIZE)
		return unknown;
	frame.depth = (int32_t)depth;
	if (frame.fp_depth > depth)
		frame.fp_depth = 0;
	else if (moves_fp && pushed > 0 && !frame.fp_depth)
		frame.fp_depth = frame.depth;
	return frame;
}

static bool falls_through(const struct step *step)
{
	enum x86_flow flow = step->instruction.flow;

	return flow == X86_NEXT || flow == X86_BRANCH ||
	       (flow == X86_CALL && !step[1].may_be_entry);
}

static bool learn(struct step *step, struct frame frame)
{
	if (!step || step->before.depth >= 0 || frame.depth < 0)
		return false;
	step->before = frame;
	return true;
}

static bool learn_from_successors(struct step *step)
{
	const struct x86_instruction *instruction = &step->instruction;

	if (instruction->flow == X86_RETURN)
		return learn(step, (struct frame){});
	/* Calls are made with an aligned stack: this one never returns, and a function follows. */
	if (instruction->flow == X86_CALL && step[1].before.depth == 0)
		return false;
	return (step->target && learn(step, step->target->before)) ||
	       (falls_through(step) &&
		learn(step,
		      moved(step[1].before, -(int64_t)instruction->pushed, instruction->moves_fp)));
}

static bool teach_successors(struct step *step)
{
	const struct x86_instruction *instruction = &step->instruction;
	struct frame after = moved(step->before, instruction->pushed, instruction->moves_fp);
	bool learnt = learn(step->target, after);

	return (falls_through(step) && learn(step + 1, after)) || learnt;
}

static void solve(struct steps *steps)
{
	size_t count = steps->count - 1;
	bool changed = true;

	for (int pass = 0; changed && pass < MAX_PASSES; pass++) {
		changed = false;
		for (size_t i = count; i--;)
			changed |= learn_from_successors(&steps->items[i]);
	}
	for (size_t i = 0; i < count; i++)
		if (steps->items[i].may_be_entry)
			learn(&steps->items[i], (struct frame){});
	changed = true;
	for (int pass = 0; changed && pass < MAX_PASSES; pass++) {
		changed = false;
		for (size_t i = 0; i < count; i++)
			changed |= teach_successors(&steps->items[i]);
	}
}

static void write_rows(const struct steps *steps, uint64_t address, struct row_writer *writer)
{
	for (const struct step *step = steps->items; step < steps->items + steps->count - 1;
	     step++) {
		struct unwind_rule rule;

		if (step->before.depth < 0)
			continue;
		rule = rule_of_leaf(step->before.depth);
		rule.base_place = step->before.depth ? PLACE_LOST : PLACE_SAME;
		if (step->before.fp_depth) {
			rule.fp_place = PLACE_CFA;
			rule.fp_offset = -8 - step->before.fp_depth;
		}
		rows_add(writer, address + step->position, address + step[1].position, &rule);
	}
}

static void infer_range(const struct extent *code, uint64_t address, struct row_writer *writer)
{
	uint64_t skipped = writer->start - address - MIN(writer->start - address, MARGIN);
	struct extent window =
		extent_slice(code, skipped, writer->end - address - skipped + MARGIN);
	AUTO_CLEAR(steps_clear) struct steps steps = {};
	autofree void *bytes = malloc(window.size);

	if (!bytes || extent_read(&window, 0, bytes, window.size) ||
	    decode(reader_of(bytes, window.size), &steps))
		return;
	solve(&steps);
	write_rows(&steps, address + skipped, writer);
}

void x86_frames_infer(const struct extent *code, uint64_t address, struct row_writer *writer)
{
	uint64_t end = MIN(writer->end, address + code->size);

	/* A page at a time bounds the memory. */
	for (uint64_t start = MAX(writer->start, address); start < end;) {
		uint64_t stop = start + MIN(end - start, CODE_PAGE_SIZE);
		struct row_writer page = rows_begin(start, stop);

		infer_range(code, address, &page);
		for (size_t i = 0; i < page.rows.count; i++)
			rows_add(writer, page.rows.items[i].offset, rows_end_of(&page, i),
				 &page.rows.items[i].rule);
		rows_clear(&page);
		start = stop;
	}
}
