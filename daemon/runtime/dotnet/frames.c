/* Names the walker's frames: from a MethodDesc to its module's metadata, and on to the PDB. */
#include <limits.h>

#include "base/text.h"
#include "runtime/dotnet/bounds.h"
#include "runtime/dotnet/pdb.h"
#include "runtime/dotnet/precompiled.h"

#define MAX_MODULES 512
#define LAYOUT_MAPPED 1
#define IMAGE_PATH 16 /* the characters of the string with which a PEImage starts */

/* In a MethodTable. */
#define TYPE_FLAGS 8
#define TYPE_VIRTUAL_COUNT 12
#define TYPE_CANONICAL 40
#define TYPE_SPARE_SLOTS 48
#define TYPE_SIZE 64
#define TYPE_HAS_OWN_MODULE 0x10

struct module {
	uint64_t address, base;
	uint32_t stamp;
	bool lacks_pdb;
	struct assembly assembly;
};

/* A method that its module's metadata describes. */
struct method {
	struct module *module;
	uint32_t row;
};

static void close_pdb(struct clr *clr)
{
	file_view_close(&clr->pdb.view);
	clr->pdb.bytes.size = 0;
}

void clr_forget(struct clr *clr)
{
	hashmap_clear(&clr->modules, free);
	close_pdb(clr);
}

/*
 * In .NET 8 an instance of a generic type points to the module that loaded it. Where another one
 * defines it, that is in a spare slot; flags say which of the slots before it are taken.
 */
static uint64_t find_type_module(const struct clr *clr, uint64_t type)
{
	struct memory *memory = clr->memory;
	uint64_t slot = clr->layout.type_module;

	if (clr->version == 8) {
		uint64_t canonical = memory_u64(memory, type + TYPE_CANONICAL);

		type = canonical & 3 ? canonical & ~3ULL : type;
		uint16_t flags = memory_u16(memory, type + TYPE_FLAGS);
		uint64_t taken = __builtin_popcount(flags & (TYPE_HAS_OWN_MODULE - 1));
		uint64_t chunks = (memory_u16(memory, type + TYPE_VIRTUAL_COUNT) + 7) / 8;

		if (flags & TYPE_HAS_OWN_MODULE)
			slot = taken < 2 ? TYPE_SPARE_SLOTS + 8 * taken
					 : TYPE_SIZE + 8 * (chunks + taken - 2);
	}
	return memory_u64(memory, type + slot);
}

static uint32_t type_row(const struct clr *clr, uint64_t type)
{
	return memory_u32(clr->memory, type + TYPE_FLAGS) >> (clr->version == 8 ? 16 : 8);
}

static struct module *open_module(struct clr *clr, uint64_t address, uint64_t image)
{
	struct module *module = hashmap_get(&clr->modules, &address, sizeof(address));
	uint64_t base = memory_u64(clr->memory, image + clr->layout.layout_base);
	uint32_t stamp = dotnet_image_stamp(base, clr_read_word, clr->memory);
	bool mapped = memory_u32(clr->memory, image + clr->layout.layout_flags) & LAYOUT_MAPPED;

	/* Another assembly may have been loaded in the place of the one that was read. */
	if (module && module->base == base && module->stamp == stamp)
		return module;
	free(hashmap_remove(&clr->modules, &address, sizeof(address)));
	if (clr->modules.count >= MAX_MODULES)
		clr_forget(clr);
	autofree struct module *opened = malloc(sizeof(*opened));

	if (!opened)
		return NULL;
	*opened = (struct module){ .address = address, .base = base, .stamp = stamp };
	if (assembly_open(&opened->assembly, clr->memory, base, mapped) < 0 ||
	    hashmap_put(&clr->modules, &address, sizeof(address), opened) < 0)
		return NULL;
	opened->lacks_pdb = !opened->assembly.has_pdb || !clr->finder;
	return TAKE_PTR(opened);
}

static bool add_text_at(struct memory *memory, uint64_t slot, struct buffer *out)
{
	char text[256];

	if (memory_read_text(memory, memory_u64(memory, slot), text, sizeof(text)) < 0 ||
	    !text_is_utf8(text, strlen(text)))
		return false;
	buffer_add_text(out, text);
	return text[0];
}

/* Adds the name of a MethodDesc, and fills `found` where metadata gave it. */
static bool name_method(struct clr *clr, uint64_t method, struct buffer *name, struct method *found)
{
	const struct dotnet_layout *layout = &clr->layout;
	struct memory *memory = clr->memory;
	unsigned class =
		memory_u16(memory, method + layout->method_flags) & DOTNET_METHOD_CLASS_MASK;

	if (class == DOTNET_METHOD_DYNAMIC)
		return add_text_at(memory, method + layout->dynamic_method_name, name);
	if (class == DOTNET_METHOD_ARRAY) {
		buffer_add_text(name, "[array accessor]");
		return true;
	}
	uint64_t chunk = dotnet_method_chunk(layout, method, clr_read_word, memory);
	uint64_t type = memory_u64(memory, chunk + layout->chunk_type);
	uint64_t module = find_type_module(clr, type);
	uint64_t image = dotnet_module_layout(layout, module, clr_read_word, memory);

	if (!image) {
		bool named = add_text_at(memory, module + layout->module_name, name);

		buffer_add_text(name, ".[emitted]");
		return named;
	}
	found->module = open_module(clr, module, image);
	found->row = dotnet_method_row(layout, method, chunk, clr_read_word, memory);
	/* The runtime and the metadata must agree on the type, or one of them was misread. */
	return found->module &&
	       assembly_method_type(&found->module->assembly, found->row) == type_row(clr, type) &&
	       assembly_method_name(&found->module->assembly, found->row, name) == 0;
}

/* The assembly's own path, which the runtime keeps in UTF-16, with the PDB's ending. */
static void add_pdb_path(const struct clr *clr, uint64_t module, struct buffer *path)
{
	struct memory *memory = clr->memory;
	uint64_t assembly = memory_u64(memory, module + clr->layout.module_assembly);
	uint64_t image = memory_u64(memory, assembly + clr->layout.assembly_image);
	uint64_t text = memory_u64(memory, image + IMAGE_PATH);
	uint16_t units[PATH_MAX];
	size_t count = 0;

	while (count < PATH_MAX && (units[count] = memory_u16(memory, text + 2 * count)))
		count++;
	text_add_utf16(path, units, count);

	const char *ending = strrchr(buffer_text(path), '.');

	buffer_truncate(path, ending ? ending - buffer_text(path) : 0);
	buffer_add_text(path, ".pdb");
}

static int read_pdb(void *context, uint64_t address, void *to, size_t size)
{
	/* Text is read in steps, which may run past the end of the file. */
	struct extent part = extent_slice(context, address, size);

	memset(to, 0, size);
	return part.size || !size ? extent_read(&part, 0, to, part.size) : -EIO;
}

static int view_pdb(struct clr *clr, const char *path)
{
	int fd = path[0] == '/' ? clr->finder->open(clr->finder->context, FIND_IN_TARGET, path)
				: -ENOENT;
	struct stat status;

	if (fd < 0 || file_view_open(&clr->pdb.view, fd) < 0)
		return -ENOENT;
	file_view_settle(&clr->pdb.view);
	if (file_view_stat(&clr->pdb.view, &status) < 0)
		return -ENOENT;
	clr->pdb.bytes = (struct extent){ .file = &clr->pdb.view, .size = status.st_size };
	return 0;
}

static bool open_pdb(struct clr *clr, struct module *module)
{
	const uint8_t *guid = module->assembly.pdb_guid;
	AUTO_CLEAR(buffer_clear) struct buffer path = {};

	if (module->lacks_pdb)
		return false;
	clr->pdb.memory = (struct memory){ read_pdb, &clr->pdb.bytes, MEMORY_READ_BUDGET };
	if (clr->pdb.bytes.size && memcmp(clr->pdb.guid, guid, PDB_GUID_SIZE) == 0)
		return true;
	close_pdb(clr);
	add_pdb_path(clr, module->address, &path);
	module->lacks_pdb = view_pdb(clr, buffer_text(&path)) < 0 ||
			    pdb_open(&clr->pdb.metadata, &clr->pdb.memory, guid) < 0;
	if (module->lacks_pdb)
		close_pdb(clr);
	memcpy(clr->pdb.guid, guid, PDB_GUID_SIZE);
	return !module->lacks_pdb;
}

static void name_code(struct clr *clr, const struct managed_frame *frame, struct frame_names *names)
{
	enum dotnet_frame_kind kind = frame->tag & ((1 << DOTNET_KIND_BITS) - 1);
	AUTO_CLEAR(buffer_clear) struct buffer name = {}, file = {};
	uint32_t offset = frame->tag >> DOTNET_KIND_BITS, line = 0;
	struct precompiled_method code = { .method = frame->first };
	struct memory *memory = clr->memory;
	struct method method = {};

	if (kind == DOTNET_PRECOMPILED &&
	    precompiled_find(clr, frame->first, frame->second, offset, &code) < 0)
		return;
	if (!name_method(clr, code.method, &name, &method) || name.failed)
		return;
	if (method.module && open_pdb(clr, method.module)) {
		uint64_t table =
			kind == DOTNET_PRECOMPILED
				? precompiled_bounds(memory, frame->second, &code)
				: bounds_of_jitted(memory, memory_u64(memory, frame->second));
		int64_t il_offset = bounds_find(memory, table, clr->version, offset - code.start);

		/* Without an offset the file is still known. */
		line = pdb_find_line(&clr->pdb.metadata, method.row, il_offset < 0 ? 0 : il_offset,
				     &file);
		line = il_offset < 0 ? 0 : line;
	}
	/* Checked last, so that it covers all that was read. */
	if (kind != DOTNET_PRECOMPILED &&
	    memory_u64(memory, frame->second + clr->layout.header_method) != code.method)
		return;
	if (kind == DOTNET_COLLECTIBLE &&
	    frame->tag !=
		    DOTNET_TAG(kind, offset,
			       dotnet_cookie(&clr->layout, code.method, clr_read_word, memory)))
		return;
	frame_names_add(names, buffer_text(&name), buffer_text(&file), line);
}

void clr_name_frame(struct clr *clr, const struct managed_frame *frame, struct frame_names *names)
{
	names->kind = frame->tag == DOTNET_STUB ? FRAME_JIT : FRAME_DOTNET;
	if (frame->tag == DOTNET_STUB)
		frame_names_add(names, "[stub]", NULL, 0);
	else
		name_code(clr, frame, names);
}
