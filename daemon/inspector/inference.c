/*
 * At a return the stack is empty, so going backwards gives the frame of every instruction that
 * leads to one, without knowing where functions start. What never returns is then reached going
 * forwards. A frame of varying size stays without a rule, and has a frame pointer.
 */
#include "inspector/inference.h"

#include "base/array.h"
#include "inspector/instruction.h"

/* Decoded on each side of the range, to see whole functions and to fall into step. */
#define MARGIN (16U << 10)
#define MAX_PASSES 8
#define MAX_FRAME_SIZE (1 << 24)

struct frame {
	int32_t depth;              /* bytes that the function has pushed; negative while unknown */
	int32_t fp_depth, lr_depth; /* where each is saved, measured in the same way; or 0 */
};

struct step {
	uint32_t position;
	struct instruction instruction;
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
		step.instruction = instruction_decode(&code);
		if (ARRAY_RESERVE(steps->items, steps->capacity, steps->count + 1))
			return -ENOMEM;
		steps->items[steps->count++] = step;
	}
	for (struct step *step = steps->items; step < steps->items + steps->count - 1; step++) {
		int64_t position = (int64_t)step[1].position + step->instruction.distance;
		enum flow flow = step->instruction.flow;
		struct step *target;

		if (!step->instruction.has_target)
			continue;
		target = bsearch(&position, steps->items, steps->count - 1, sizeof(*step),
				 compare_position);
		if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
			step->target = target;
		else if (target)
			target->may_be_entry = true;
	}
	return 0;
}

static int32_t moved_place(int32_t saved, struct transfer transfer, bool saves, int32_t deepest,
			   int32_t depth)
{
	int32_t place = deepest - transfer.place;

	if (transfer.happens && saves && !saved && place > 0)
		saved = place;
	else if (transfer.happens && !saves && saved == place)
		saved = 0;
	return saved > depth ? 0 : saved;
}

/* The frame on the other side of an instruction. Going backwards, a load counts as a store. */
static struct frame moved(struct frame frame, const struct instruction *instruction, bool forwards)
{
	int64_t depth = frame.depth + (forwards ? 1LL : -1LL) * instruction->pushed;
	bool saves = instruction->stores == forwards;
	struct frame other = { .depth = (int32_t)depth };
	int32_t deepest = MAX(frame.depth, other.depth);

	if (frame.depth < 0 || depth < 0 || depth > MAX_FRAME_SIZE)
		return unknown;
	other.fp_depth = moved_place(frame.fp_depth, instruction->fp, saves, deepest, other.depth);
	other.lr_depth = moved_place(frame.lr_depth, instruction->lr, saves, deepest, other.depth);
	return other;
}

static bool falls_through(const struct step *step)
{
	enum flow flow = step->instruction.flow;

	return flow == FLOW_NEXT || flow == FLOW_BRANCH ||
	       (flow == FLOW_CALL && !step[1].may_be_entry);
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
	const struct instruction *instruction = &step->instruction;

	if (instruction->flow == FLOW_RETURN)
		return learn(step, (struct frame){});
	/* A caller has a frame, so this call never returns, and a function follows it. */
	if (instruction->flow == FLOW_CALL && step[1].before.depth == 0)
		return false;
	return (step->target && learn(step, step->target->before)) ||
	       (falls_through(step) && learn(step, moved(step[1].before, instruction, false)));
}

static bool teach_successors(struct step *step)
{
	const struct instruction *instruction = &step->instruction;
	struct frame after = moved(step->before, instruction, true);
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
			rule.fp_offset = -rule_of_leaf(step->before.fp_depth).cfa_offset;
		}
		if (step->before.lr_depth) {
			rule.return_place = PLACE_CFA;
			rule.return_offset = -step->before.lr_depth;
		}
		rows_add(writer, address + step->position, address + step[1].position, &rule);
	}
}

static void infer_range(const struct extent *code, uint64_t address, struct row_writer *writer)
{
	uint64_t skipped = (writer->start - address - MIN(writer->start - address, MARGIN)) & ~3ULL;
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

void infer_rows(const struct extent *code, uint64_t address, struct row_writer *writer)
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
