/* Names the walker's frames, with the methods that were inlined into compiled ones. */
#include "base/array.h"
#include "runtime/hotspot/method.h"

#define MAX_INLINE_DEPTH 256
#define MAX_LOOP_TAIL 48
#define MAX_STUBS 4096
#define MAX_POSITIONS (1 << 20)

/* Where an nmethod keeps what it knows about its code. */
struct debug_data {
	uint64_t positions, position_count; /* PcDescs, in the order of their code */
	uint64_t scopes;
	uint64_t metadata; /* the Methods that scopes refer to, counted from 1 */
};

static struct debug_data find_debug_data(const struct jvm *jvm, uint64_t nmethod)
{
	bool outside = jvm_has(jvm, VM_NMETHOD_IMMUTABLE_DATA); /* since Java 23 */
	uint64_t base = outside ? jvm_read(jvm, nmethod, VM_NMETHOD_IMMUTABLE_DATA) : nmethod;
	struct debug_data data = {
		.positions = jvm_read_place(jvm, nmethod, VM_NMETHOD_POSITIONS, base),
		.scopes = jvm_read_place(jvm, nmethod, VM_NMETHOD_SCOPES, base),
		.metadata = nmethod + jvm_read(jvm, nmethod, VM_NMETHOD_METADATA),
	};
	uint64_t end =
		outside ? data.scopes : base + jvm_read(jvm, nmethod, VM_NMETHOD_DEPENDENCIES);

	if (jvm_has(jvm, VM_BLOB_MUTABLE_DATA))
		data.metadata = jvm_read(jvm, nmethod, VM_BLOB_MUTABLE_DATA) +
				jvm_read(jvm, nmethod, VM_BLOB_RELOCATION_SIZE);
	else if (outside)
		data.metadata += jvm_read(jvm, nmethod, VM_BLOB_DATA);
	data.position_count = (end - data.positions) / jvm->structs.sizes[VM_TYPE_POSITION];
	if (data.position_count > MAX_POSITIONS)
		data.position_count = 0;
	return data;
}

static int64_t position_pc(const struct jvm *jvm, const struct debug_data *data, uint64_t index)
{
	uint64_t position = data->positions + index * jvm->structs.sizes[VM_TYPE_POSITION];

	return (int32_t)jvm_read(jvm, position, VM_POSITION_PC);
}

/* The index of the first position at or after `pc`. The last one lies past the end of the code. */
static uint64_t find_position(const struct jvm *jvm, const struct debug_data *data, int64_t pc)
{
	uint64_t low = 0, high = data->position_count - 1;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (position_pc(jvm, data, middle) < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The distance from `code` that the jump at `at` leads to, or 0 when no jump seems to be there. */
static int64_t jump_target(const uint8_t *code, int64_t at)
{
	int32_t word;

#ifdef ARCH_X86
	int64_t near = code[at] == 0xe9 ? 1 : code[at] == 0x0f && code[at + 1] >> 4 == 8 ? 2 : 0;

	memcpy(&word, code + at + near, sizeof(word));
	if (near)
		return at + near + 4 + word;
	return code[at] == 0xeb || code[at] >> 4 == 7 ? at + 2 + (int8_t)code[at + 1] : 0;
#else
	memcpy(&word, code + at, sizeof(word));
	if (at % 4)
		return 0;
	if ((word & 0xfc000000) == 0x14000000) /* b */
		return at + ((int32_t)((uint32_t)word << 6) >> 4);
	if ((word & 0xff000010) == 0x54000000 ||
	    (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		return at + 4LL * ((int32_t)((uint32_t)word << 8) >> 13);
	return 0;
#endif
}

/*
 * The scope for a place in the code, or 0. The JVM records positions at calls and safepoints only.
 * So this is exact for callers; the newest frame gets the position that it would come to next,
 * which in the tail of a loop is at the loop's head.
 */
static uint32_t find_scope(const struct jvm *jvm, const struct debug_data *data, uint64_t code,
			   int64_t pc)
{
	uint8_t ahead[MAX_LOOP_TAIL + 8];

	if (!data->position_count)
		return 0;
	uint64_t index = find_position(jvm, data, pc);
	/* Outside MIN(), which would read it twice: the process can change it in between. */
	int64_t next_pc = position_pc(jvm, data, index);
	int64_t distance = MIN(next_pc - pc, MAX_LOOP_TAIL);

	if (distance > 0)
		memory_read(jvm->memory, code + pc, ahead, sizeof(ahead));
	for (int64_t at = 0; at < distance; at++) {
		int64_t target = jump_target(ahead, at);

		if (target < 0 && pc + target >= 0) {
			index = find_position(jvm, data, pc + target);
			break;
		}
	}
	return jvm_read(jvm, data->positions + index * jvm->structs.sizes[VM_TYPE_POSITION],
			VM_POSITION_SCOPE);
}

/* Each scope starts with its caller's scope, its method and its bytecode. */
static bool add_scopes(const struct jvm *jvm, const struct debug_data *data, uint32_t scope,
		       uint64_t outermost, struct frame_names *names)
{
	for (unsigned depth = 0; depth < MAX_INLINE_DEPTH; depth++) {
		uint8_t bytes[15];
		struct reader reader = reader_of(bytes, sizeof(bytes));

		memory_read(jvm->memory, data->scopes + scope, bytes, sizeof(bytes));
		scope = java_read_number(&reader, jvm->version);
		uint64_t index = java_read_number(&reader, jvm->version);
		uint32_t bytecode = java_read_number(&reader, jvm->version); /* 0 is the entry */
		uint64_t method = memory_u64(jvm->memory, data->metadata + 8 * (index - 1));

		if (!java_method_add(jvm, method, bytecode ? bytecode - 1 : 0, names))
			return false;
		if (!scope)
			return method == outermost;
	}
	return false;
}

/* A freed block keeps its bytes until it is used again. */
static bool blob_is_live(const struct jvm *jvm, uint64_t blob)
{
	return jvm_read(jvm, blob - jvm->structs.sizes[VM_TYPE_BLOCK], VM_BLOCK_USED);
}

static bool name_compiled(const struct jvm *jvm, uint64_t nmethod, uint64_t offset,
			  uint64_t compile_id, struct frame_names *names)
{
	uint64_t method = jvm_read(jvm, nmethod, VM_NMETHOD_METHOD);
	uint64_t code = jvm_read_place(jvm, nmethod, VM_BLOB_CODE, nmethod);
	struct debug_data data = find_debug_data(jvm, nmethod);
	uint32_t scope =
		offset ? find_scope(jvm, &data, code, (int32_t)(nmethod + offset - code)) : 0;

	if (!scope || !add_scopes(jvm, &data, scope, method, names)) {
		frame_names_reset(names);
		if (!java_method_add(jvm, method, offset ? HOTSPOT_NO_BYTECODE : 0, names))
			return false;
	}
	/* Checked last, so that it covers all that was read. */
	return blob_is_live(jvm, nmethod) &&
	       jvm_read(jvm, nmethod, VM_BLOB_HEADER_SIZE) == jvm->structs.sizes[VM_TYPE_NMETHOD] &&
	       jvm_read(jvm, nmethod, VM_NMETHOD_COMPILE_ID) == compile_id;
}

/* Many stubs share a blob. The list of them is private, and so its layout is not described. */
static uint64_t find_stub_name(const struct jvm *jvm, uint64_t pc)
{
	enum {
		NEXT,
		GROUP,
		NAME,
		BEGIN,
		END,
		WORDS
	};
	unsigned extra = jvm->version == 8; /* an index follows the name */
	uint64_t stub[WORDS + 1] = { jvm->stub_list ? memory_u64(jvm->memory, jvm->stub_list) : 0 };

	for (unsigned i = 0; stub[NEXT] && i < MAX_STUBS; i++) {
		memory_read(jvm->memory, stub[NEXT], stub, sizeof(*stub) * (WORDS + extra));
		if (stub[BEGIN + extra] <= pc && pc < stub[END + extra])
			return stub[NAME];
	}
	return 0;
}

static bool name_stub(const struct jvm *jvm, uint64_t blob, uint64_t offset, uint64_t blob_name,
		      struct frame_names *names)
{
	uint64_t name = find_stub_name(jvm, blob + offset) ?: blob_name;
	char text[128];

	if (blob + offset == jvm_read(jvm, 0, VM_CALL_STUB_RETURN))
		strcpy(text, "call_stub");
	else
		memory_read_text(jvm->memory, name, text, sizeof(text));
	frame_names_add(names, text, NULL, 0);
	return text[0] && blob_is_live(jvm, blob) && jvm_read(jvm, blob, VM_BLOB_NAME) == blob_name;
}

void jvm_name_frame(const struct jvm *jvm, const struct managed_frame *frame,
		    struct frame_names *names)
{
	uint64_t position = frame->tag >> HOTSPOT_KIND_BITS;
	enum frame_kind kind = FRAME_JAVA;
	bool sure = false;

	switch (frame->tag & ((1 << HOTSPOT_KIND_BITS) - 1)) {
	case HOTSPOT_INTERPRETED:
		sure = java_method_add(jvm, frame->first, position, names) &&
		       java_method_cookie(jvm, frame->first) == frame->second;
		break;
	case HOTSPOT_COMPILED:
		sure = name_compiled(jvm, frame->first, position, frame->second, names);
		break;
	case HOTSPOT_STUB:
		sure = name_stub(jvm, frame->first, position, frame->second, names);
		kind = FRAME_JIT;
		break;
	case HOTSPOT_FROZEN:
		frame_names_add(names, "[frames in the heap]", NULL, 0);
		sure = true;
		kind = FRAME_JIT;
		break;
	default:
		break;
	}
	if (!sure)
		frame_names_reset(names);
	names->kind = kind;
}
