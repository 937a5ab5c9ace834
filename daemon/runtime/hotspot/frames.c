/* Names the walker's frames, with the methods that were inlined into compiled ones. */
#include "runtime/hotspot/method.h"

#define MAX_INLINE_DEPTH 256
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

/*
 * The scope of the first position at or after `pc`, or 0. The JVM records positions at calls and
 * safepoints only, so this is exact for callers, and the nearest known one for the innermost frame.
 */
static uint32_t find_scope(const struct jvm *jvm, const struct debug_data *data, int64_t pc)
{
	uint64_t size = jvm->structs.sizes[VM_TYPE_POSITION], low = 0, high = data->position_count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if ((int32_t)jvm_read(jvm, data->positions + middle * size, VM_POSITION_PC) < pc)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == data->position_count)
		return 0;
	return jvm_read(jvm, data->positions + low * size, VM_POSITION_SCOPE);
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
	uint32_t scope = offset ? find_scope(jvm, &data, (int64_t)(nmethod + offset - code)) : 0;

	if (!scope || !add_scopes(jvm, &data, scope, method, names)) {
		frame_names_reset(names);
		if (!java_method_add(jvm, method, offset ? HOTSPOT_NO_BYTECODE : 0, names))
			return false;
	}
	/* Checked last, so that it covers all that was read. */
	return blob_is_live(jvm, nmethod) &&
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
