/* Offsets in the runtime's structures: its own word where it gives one, else those of .NET 8. */
#include <string.h>

#include "base/array.h"
#include "base/json.h"
#include "runtime/dotnet/clr.h"

#define DESCRIPTOR_MAGIC 0x0043414443434e44ULL /* "DNCCDAC" */
#define MAX_DESCRIPTOR (256 * 1024)
#define MAX_OFFSET 4096

/* A Module holds a mutex by value, which is larger on arm64. */
#ifdef ARCH_X86
#define MUTEX_EXTRA 0
#else
#define MUTEX_EXTRA 8
#endif

#define AT(member) offsetof(struct dotnet_layout, member)

static const struct described_field {
	size_t member;
	uint16_t in_version_8;
	const char *type, *field; /* "!" is a type's size */
	int distance;             /* to ours, from a neighbour that is described */
} fields[] = {
	{ AT(range_flags), 16, "RangeSection", "Flags" },
	{ AT(range_module), 32, "RangeSection", "R2RModule" },
	{ AT(range_heap), 40, "RangeSection", "HeapList" },
	{ AT(heap_map_base), 32, "CodeHeapListNode", "MapBase" },
	{ AT(heap_map), 40, "CodeHeapListNode", "HeaderMap" },
	{ AT(header_method), 24, "RealCodeHeader", "MethodDesc" },
	{ AT(header_function_count), 32, "RealCodeHeader", "NumUnwindInfos" },
	{ AT(header_functions), 36, "RealCodeHeader", "UnwindInfos" },
	{ AT(method_token), 0, "MethodDesc", "Flags3AndTokenRemainder" },
	{ AT(method_chunk_index), 2, "MethodDesc", "ChunkIndex" },
	{ AT(method_flags), 6, "MethodDesc", "Flags" },
	{ AT(dynamic_method_name), 24, "DynamicMethodDesc", "MethodName" },
	{ AT(chunk_size), 24, "MethodDescChunk", "!" },
	{ AT(chunk_type), 0, "MethodDescChunk", "MethodTable" },
	{ AT(chunk_token), 18, "MethodDescChunk", "FlagsAndTokenRange" },
	{ AT(type_module), 24, "MethodTable", "Module" },
	{ AT(module_name), 264 + MUTEX_EXTRA, "Module", "Path", -8 },
	{ AT(module_assembly), 272 + MUTEX_EXTRA, "Module", "Base", -8 },
	{ AT(assembly_image), 8, "PEAssembly", "PEImage" },
	{ AT(image_layout), 120, "PEImage", "LoadedImageLayout" },
	{ AT(layout_base), 8, "PEImageLayout", "Base" },
	{ AT(layout_flags), 20, "PEImageLayout", "Flags" },
};

struct descriptor_header {
	uint64_t magic;
	uint32_t flags, size;
	uint64_t text;
};

static json_t *read_descriptor(struct memory *memory, uint64_t address)
{
	struct descriptor_header header;

	memory_read(memory, address, &header, sizeof(header));
	if (header.magic != DESCRIPTOR_MAGIC || header.size > MAX_DESCRIPTOR)
		return NULL;
	autofree char *text = calloc(1, header.size + 1);

	if (!text || memory_read(memory, header.text, text, header.size) < 0)
		return NULL;
	return json_loads(text, 0, NULL);
}

int clr_read_layout(struct clr *clr, uint64_t descriptor, struct problem *problem)
{
	AUTO(json_decref)
	json_t *root = descriptor ? read_descriptor(clr->memory, descriptor) : NULL;
	const json_t *types = json_object_get(root, "types");

	if (clr->version > 8 && !types)
		return problem_set(problem, -EBADMSG,
				   "the description that .NET %s gives of itself is unreadable",
				   clr->release);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const struct described_field *field = &fields[i];
		const json_t *value =
			json_object_get(json_object_get(types, field->type), field->field);
		uint16_t offset = field->in_version_8;

		if (json_is_array(value)) /* an offset and a type */
			value = json_array_get(value, 0);
		if (value) {
			if (!json_is_integer(value) ||
			    (uint64_t)json_integer_value(value) > MAX_OFFSET)
				return problem_set(problem, -EBADMSG,
						   ".NET %s gives no usable offset for %s.%s",
						   clr->release, field->type, field->field);
			offset = json_integer_value(value) + field->distance;
		}
		memcpy((char *)&clr->layout + field->member, &offset, sizeof(offset));
	}
	return 0;
}
