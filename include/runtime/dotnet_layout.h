/* What the .NET walker is told about one process, and the frames that it gives back. */
#pragma once

#include "runtime/cookie.h"
#include "walk_state.h"

/* Offsets of fields, named for the runtime's types. */
struct dotnet_layout {
	__u64 range_map; /* the top level of the runtime's map from addresses to code */
	__u16 range_flags, range_module, range_heap;
	__u16 heap_map_base, heap_map;
	__u16 header_method, header_function_count, header_functions;
	__u16 method_token, method_chunk_index, method_flags, dynamic_method_name;
	__u16 chunk_size, chunk_type, chunk_token;
	__u16 type_module;
	__u16 module_name, module_assembly, assembly_image, image_layout;
	__u16 layout_base, layout_flags;
};

_Static_assert(sizeof(struct dotnet_layout) <= 8 * RUNTIME_LAYOUT_WORDS, "fits the record");

/*
 * A tag holds the kind and then 32 bits of position: an instruction's last byte, or any other.
 * Each line gives the position, then the two words.
 */
enum dotnet_frame_kind {
	DOTNET_JITTED,      /* offset into the method; MethodDesc, code header */
	DOTNET_COLLECTIBLE, /* the same, with dotnet_cookie() in the rest of the tag */
	DOTNET_PRECOMPILED, /* offset into the image; Module, the image's address */
	DOTNET_STUB,
};

#define DOTNET_KIND_BITS 2
#define DOTNET_COOKIE_BITS (MANAGED_TAG_BITS - DOTNET_COOKIE_SHIFT)
#define DOTNET_COOKIE_SHIFT (DOTNET_KIND_BITS + 32)
#define DOTNET_TAG(kind, position, cookie)                  \
	((kind) + ((__u64)(position) << DOTNET_KIND_BITS) + \
	 ((__u64)(cookie) << DOTNET_COOKIE_SHIFT))

/* A MethodDesc's flags start with its class. */
#define DOTNET_METHOD_CLASS_MASK 7
#define DOTNET_METHOD_ARRAY 4
#define DOTNET_METHOD_DYNAMIC 7
/* A MethodDesc and its chunk each hold this many bits of the row number. */
#define DOTNET_TOKEN_BITS 12
#define DOTNET_NAME_WORDS 6

/* A RUNTIME_FUNCTION describes a method or one of its handlers, and starts with its offset. */
#ifdef ARCH_X86
#define DOTNET_FUNCTION_SIZE 12
#else
#define DOTNET_FUNCTION_SIZE 8
#endif

#define PE_HEADER_POINTER 0x3c
#define PE_TIME_STAMP 8

/* The functions below serve the walker and the reader of names, which read memory differently. */
typedef __u64 dotnet_read_word(void *context, __u64 address);

SHARED_INLINE __u64 dotnet_method_chunk(const struct dotnet_layout *layout, __u64 method,
					dotnet_read_word *read, void *context)
{
	return method - layout->chunk_size -
	       8 * (read(context, method + layout->method_chunk_index) & 0xff);
}

/* The method's row in its module's MethodDef table. */
SHARED_INLINE __u32 dotnet_method_row(const struct dotnet_layout *layout, __u64 method, __u64 chunk,
				      dotnet_read_word *read, void *context)
{
	const __u32 mask = (1 << DOTNET_TOKEN_BITS) - 1;

	return (read(context, chunk + layout->chunk_token) & mask) << DOTNET_TOKEN_BITS |
	       (read(context, method + layout->method_token) & mask);
}

/* The PEImageLayout of a module; 0 for one that was emitted at run time. */
SHARED_INLINE __u64 dotnet_module_layout(const struct dotnet_layout *layout, __u64 module,
					 dotnet_read_word *read, void *context)
{
	__u64 assembly = read(context, module + layout->module_assembly);

	return read(context,
		    read(context, assembly + layout->assembly_image) + layout->image_layout);
}

/* Compilers put a hash of the assembly's content, or else the time, into this field. */
SHARED_INLINE __u32 dotnet_image_stamp(__u64 base, dotnet_read_word *read, void *context)
{
	return read(context, base + (__u32)read(context, base + PE_HEADER_POINTER) + PE_TIME_STAMP);
}

SHARED_INLINE __u64 dotnet_text_hash(__u64 text, dotnet_read_word *read, void *context)
{
	__u64 hash = 0;

	for (__u64 i = 0; i < DOTNET_NAME_WORDS; i++) {
		__u64 word = read(context, text + 8 * i);
		/* Its lowest set bit is the top one of the first NUL. */
		__u64 nul = (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL;

		hash = cookie_mix(hash, word & ((nul & -nul) - 1));
		if (nul)
			break;
	}
	return hash;
}

/* The runtime gives the addresses of collected methods and code to the next ones that it makes. */
SHARED_INLINE __u32 dotnet_cookie(const struct dotnet_layout *layout, __u64 method,
				  dotnet_read_word *read, void *context)
{
	__u64 hash = 0, name = method + layout->dynamic_method_name;

	if ((read(context, method + layout->method_flags) & DOTNET_METHOD_CLASS_MASK) !=
	    DOTNET_METHOD_DYNAMIC) {
		__u64 chunk = dotnet_method_chunk(layout, method, read, context);
		__u64 module = read(context, read(context, chunk + layout->chunk_type) +
						     layout->type_module);
		__u64 image = dotnet_module_layout(layout, module, read, context);
		__u64 stamp = dotnet_image_stamp(read(context, image + layout->layout_base), read,
						 context);

		hash = stamp << 32 | dotnet_method_row(layout, method, chunk, read, context);
		name = module + layout->module_name;
	}
	return cookie_mix(hash, dotnet_text_hash(read(context, name), read, context)) >>
	       (64 - DOTNET_COOKIE_BITS);
}
