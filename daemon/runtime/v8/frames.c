#include "runtime/v8/frames.h"

#include <string.h>

#include "runtime/v8/maglev.h"

#define CODE_RANGE_ALIGNMENT (256 * 1024UL)
#define LARGEST_BUILTINS (16 * 1024 * 1024UL)
#define REGEXP_NAME "[regular expression]"

/* A frame's words, with 0 in place of whatever has moved or died since the sample. */
struct sighting {
	uint64_t address, function;
	uint64_t cookie;
	unsigned flags;
	int64_t position;
};

static struct sighting check_frame(const struct v8_heap *heap, const struct managed_frame *frame)
{
	struct sighting seen = {
		.address = frame->first & ((1ULL << V8_ADDRESS_BITS) - 1),
		.cookie = frame->tag >> V8_COOKIE_SHIFT,
		.flags = frame->tag & ((1U << V8_POSITION_SHIFT) - 1),
		.position =
			(int64_t)(frame->tag << (64 - V8_COOKIE_SHIFT)) >> (64 - V8_POSITION_BITS),
	};

	if (seen.address && V8_PLACE_COOKIE(memory_u64(heap->memory, seen.address - 7)) !=
				    frame->first >> V8_ADDRESS_BITS)
		seen.address = 0;
	if (v8_function_cookie(heap, frame->second) == (int64_t)seen.cookie)
		seen.function = frame->second;
	return seen;
}

static bool add_function(struct v8_process *process, uint64_t function, int64_t position,
			 struct frame_names *names)
{
	return v8_function_name(&process->heap, &process->scripts, function, position, names);
}

/* From the outermost, takes the position of each call on which the two agree. */
static void correct_callers(struct v8_calls *calls, const struct v8_calls *exact)
{
	for (unsigned i = calls->count - 1, j = exact->count - 1; i > 0 && j > 0; i--, j--) {
		if (calls->items[i - 1].function != exact->items[j - 1].function)
			return;
		calls->items[i].position = exact->items[j].position;
	}
}

static void add_optimised(struct v8_process *process, const struct v8_code *code,
			  struct frame_names *names)
{
	struct v8_calls calls, rebuilt;

	v8_code_calls(&process->heap, code, &calls);
	if (code->by_maglev && (calls.items[0].position < 0 || calls.count > 1) &&
	    v8_maglev_calls(&process->heap, code, &rebuilt)) {
		/* Where there are source positions, they know the innermost function best. */
		if (calls.items[0].position < 0)
			calls = rebuilt;
		else
			correct_callers(&calls, &rebuilt);
	}
	for (unsigned i = 0; i < calls.count; i++)
		add_function(process, calls.items[i].function, calls.items[i].position, names);
}

/* Adds the code's lines if it is the code of the function that owns the stack frame. */
static bool add_own_code(struct v8_process *process, const struct sighting *seen,
			 const struct v8_code *code, struct frame_names *names)
{
	const struct v8_heap *heap = &process->heap;

	if (code->kind == V8_CODE_OPTIMISED) {
		/* By cookie, so that it is found even if the collector has just moved it. */
		if (v8_function_cookie(heap, v8_code_function(heap, code, -1)) !=
		    (int64_t)seen->cookie)
			return false;
		add_optimised(process, code, names);
		return true;
	}
	if (code->kind != V8_CODE_BASELINE || !seen->function)
		return false;

	int64_t position =
		v8_baseline_position(heap, code, v8_function_bytecode(heap, seen->function));

	return position >= 0 && add_function(process, seen->function, position, names);
}

/* Code that runs on another's frame, or on one that does not say whose it is. */
static void add_other_code(struct v8_process *process, const struct sighting *seen,
			   const struct v8_code *code, struct frame_names *names)
{
	/* If the frame's owner has died, other code with equal instructions may have the place. */
	if (seen->cookie && !seen->function)
		return;
	if (code->kind == V8_CODE_REGEXP)
		frame_names_add(names, REGEXP_NAME, "", 0);
	/* Not by name: nothing ties it to the sample, and its successor can look the same. */
	else if (code->kind == V8_CODE_OPTIMISED && seen->flags & V8_LEAF)
		frame_names_add(names, "[V8 prologue]", "", 0);
	else if (!seen->cookie)
		frame_names_add(names, code->kind == V8_CODE_STUB ? "[V8 stub]" : "[V8 prologue]",
				"", 0);
}

/*
 * V8 wants its builtins near the code that it generates. Where it cannot map its own file a second
 * time, as on some overlay file systems, it copies them to the start of one of its pages.
 */
static void add_copied_builtin(struct v8_process *process, uint64_t address,
			       struct frame_names *names)
{
	uint8_t head[sizeof(process->builtins_head)];

	for (uint64_t offset = address % CODE_RANGE_ALIGNMENT;
	     offset < process->builtins_size && offset < LARGEST_BUILTINS;
	     offset += CODE_RANGE_ALIGNMENT) {
		if (!memory_read(process->heap.memory, address - offset, head, sizeof(head)) &&
		    !memcmp(head, process->builtins_head, sizeof(head))) {
			image_name(process->image, process->builtins_offset + offset, names);
			return;
		}
	}
}

static void add_frame_owner(struct v8_process *process, const struct sighting *seen,
			    struct frame_names *names)
{
	const struct v8_heap *heap = &process->heap;
	int64_t position = V8_NO_POSITION;
	struct v8_code code;

	if (seen->flags & V8_HAS_RETURN && seen->address &&
	    v8_code_find(heap, seen->address + seen->position, &code) &&
	    add_own_code(process, seen, &code, names))
		return;
	if (!seen->function)
		return;
	if (seen->flags & V8_HAS_OFFSET)
		position = v8_bytecode_position(heap, v8_function_bytecode(heap, seen->function),
						seen->position);
	add_function(process, seen->function, position, names);
}

static void add_lines(struct v8_process *process, const struct sighting *seen,
		      struct frame_names *names)
{
	struct v8_code code;

	if (seen->flags & (V8_WASM | V8_REGEXP)) {
		frame_names_add(names, seen->flags & V8_WASM ? "[WebAssembly]" : REGEXP_NAME, "",
				0);
		return;
	}
	if (seen->address && v8_code_find(&process->heap, seen->address, &code)) {
		if (add_own_code(process, seen, &code, names))
			return;
		add_other_code(process, seen, &code, names);
	} else if (seen->address && (seen->flags & V8_LEAF || !seen->cookie)) {
		add_copied_builtin(process, seen->address, names);
	}
	add_frame_owner(process, seen, names);
}

void v8_name_frame(struct v8_process *process, const struct managed_frame *frame,
		   struct frame_names *names)
{
	struct sighting seen = check_frame(&process->heap, frame);

	add_lines(process, &seen, names);
	names->kind = FRAME_JAVASCRIPT;
}
