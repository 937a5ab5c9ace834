#include "runtime/dotnet/metadata.h"

#include "base/array.h"
#include "base/reader.h"
#include "base/text.h"

#define SIGNATURE 0x424a5342 /* "BSJB" */
#define MAX_STREAMS 16
#define MAX_STRING 512
#define MAX_BLOB (1024 * 1024)
#define MAX_COLUMNS 9

/* Flags in the head of the tables. */
#define WIDE_STRINGS 0x01
#define WIDE_GUIDS 0x02
#define WIDE_BLOBS 0x04
#define EXTRA_WORD 0x40

/* A column is one of these, or the row number of one table, or one of several (a coded index). */
enum column {
	END,
	U16,
	U32,
	STRING,
	GUID,
	BLOB,
	TYPE_DEF_OR_REF,
	HAS_CONSTANT,
	HAS_ATTRIBUTE,
	HAS_MARSHAL,
	HAS_SECURITY,
	MEMBER_PARENT,
	HAS_SEMANTICS,
	METHOD_DEF_OR_REF,
	FORWARDED,
	IMPLEMENTATION,
	ATTRIBUTE_TYPE,
	SCOPE,
	FIRST_TABLE,
};

#define ROW(table) (FIRST_TABLE + (table))
#define T(table) (1ULL << (table))

/* ECMA-335, II.24.2.6. */
static const struct {
	unsigned tag_bits;
	uint64_t tables;
} coded_indices[FIRST_TABLE] = {
	[TYPE_DEF_OR_REF] = { 2, T(0x01) | T(0x02) | T(0x1b) },
	[HAS_CONSTANT] = { 2, T(0x04) | T(0x08) | T(0x17) },
	[HAS_ATTRIBUTE] = { 5, T(0x00) | T(0x01) | T(0x02) | T(0x04) | T(0x06) | T(0x08) | T(0x09) |
				       T(0x0a) | T(0x0e) | T(0x11) | T(0x14) | T(0x17) | T(0x1a) |
				       T(0x1b) | T(0x20) | T(0x23) | T(0x26) | T(0x27) | T(0x28) |
				       T(0x2a) | T(0x2b) | T(0x2c) },
	[HAS_MARSHAL] = { 1, T(0x04) | T(0x08) },
	[HAS_SECURITY] = { 2, T(0x02) | T(0x06) | T(0x20) },
	[MEMBER_PARENT] = { 3, T(0x01) | T(0x02) | T(0x06) | T(0x1a) | T(0x1b) },
	[HAS_SEMANTICS] = { 1, T(0x14) | T(0x17) },
	[METHOD_DEF_OR_REF] = { 1, T(0x06) | T(0x0a) },
	[FORWARDED] = { 1, T(0x04) | T(0x06) },
	[IMPLEMENTATION] = { 2, T(0x23) | T(0x26) | T(0x27) },
	[ATTRIBUTE_TYPE] = { 3, T(0x06) | T(0x0a) },
	[SCOPE] = { 2, T(0x00) | T(0x01) | T(0x1a) | T(0x23) },
};

/* II.22. Tables lie end to end, so all that come before a needed one are here. */
static const uint8_t columns[TABLE_COUNT][MAX_COLUMNS + 1] = {
	[0x00] = { U16, STRING, GUID, GUID, GUID },                              /* Module */
	[0x01] = { SCOPE, STRING, STRING },                                      /* TypeRef */
	[0x02] = { U32, STRING, STRING, TYPE_DEF_OR_REF, ROW(0x04), ROW(0x06) }, /* TypeDef */
	[0x03] = { ROW(0x04) },                                                  /* FieldPtr */
	[0x04] = { U16, STRING, BLOB },                                          /* Field */
	[0x05] = { ROW(0x06) },                                                  /* MethodPtr */
	[0x06] = { U32, U16, U16, STRING, BLOB, ROW(0x08) },                     /* MethodDef */
	[0x07] = { ROW(0x08) },                                                  /* ParamPtr */
	[0x08] = { U16, U16, STRING },                                           /* Param */
	[0x09] = { ROW(0x02), TYPE_DEF_OR_REF },                                 /* InterfaceImpl */
	[0x0a] = { MEMBER_PARENT, STRING, BLOB },                                /* MemberRef */
	[0x0b] = { U16, HAS_CONSTANT, BLOB },                                    /* Constant */
	[0x0c] = { HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB },                 /* CustomAttribute */
	[0x0d] = { HAS_MARSHAL, BLOB },                                   /* FieldMarshal */
	[0x0e] = { U16, HAS_SECURITY, BLOB },                             /* DeclSecurity */
	[0x0f] = { U16, U32, ROW(0x02) },                                 /* ClassLayout */
	[0x10] = { U32, ROW(0x04) },                                      /* FieldLayout */
	[0x11] = { BLOB },                                                /* StandAloneSig */
	[0x12] = { ROW(0x02), ROW(0x14) },                                /* EventMap */
	[0x13] = { ROW(0x14) },                                           /* EventPtr */
	[0x14] = { U16, STRING, TYPE_DEF_OR_REF },                        /* Event */
	[0x15] = { ROW(0x02), ROW(0x17) },                                /* PropertyMap */
	[0x16] = { ROW(0x17) },                                           /* PropertyPtr */
	[0x17] = { U16, STRING, BLOB },                                   /* Property */
	[0x18] = { U16, ROW(0x06), HAS_SEMANTICS },                       /* MethodSemantics */
	[0x19] = { ROW(0x02), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF },     /* MethodImpl */
	[0x1a] = { STRING },                                              /* ModuleRef */
	[0x1b] = { BLOB },                                                /* TypeSpec */
	[0x1c] = { U16, FORWARDED, STRING, ROW(0x1a) },                   /* ImplMap */
	[0x1d] = { U32, ROW(0x04) },                                      /* FieldRVA */
	[0x1e] = { U32, U32 },                                            /* EncLog */
	[0x1f] = { U32 },                                                 /* EncMap */
	[0x20] = { U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING },  /* Assembly */
	[0x21] = { U32 },                                                 /* its processor */
	[0x22] = { U32, U32, U32 },                                       /* its system */
	[0x23] = { U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB }, /* AssemblyRef */
	[0x24] = { U32, ROW(0x23) },                                      /* its processor */
	[0x25] = { U32, U32, U32, ROW(0x23) },                            /* its system */
	[0x26] = { U32, STRING, BLOB },                                   /* File */
	[0x27] = { U32, U32, STRING, STRING, IMPLEMENTATION },            /* ExportedType */
	[0x28] = { U32, U32, STRING, IMPLEMENTATION },                    /* ManifestResource */
	[0x29] = { ROW(0x02), ROW(0x02) },                                /* NestedClass */
	[0x30] = { BLOB, GUID, BLOB, GUID },                              /* Document */
	[0x31] = { ROW(0x30), BLOB },                                     /* a method's lines */
};

static bool column_is_wide(const struct metadata *metadata, unsigned column)
{
	switch (column) {
	case U16:
	case U32:
		return column == U32;
	case STRING:
		return metadata->wide_heaps & WIDE_STRINGS;
	case GUID:
		return metadata->wide_heaps & WIDE_GUIDS;
	case BLOB:
		return metadata->wide_heaps & WIDE_BLOBS;
	default:
		break;
	}
	if (column >= FIRST_TABLE)
		return metadata->rows[column - FIRST_TABLE] > UINT16_MAX;
	for (unsigned table = 0; table < TABLE_COUNT; table++)
		if (coded_indices[column].tables & T(table) &&
		    metadata->rows[table] >> (16 - coded_indices[column].tag_bits))
			return true;
	return false;
}

static unsigned column_offset(const struct metadata *metadata, unsigned table, unsigned column)
{
	unsigned offset = 0;

	for (unsigned i = 0; i < column && columns[table][i] != END; i++)
		offset += column_is_wide(metadata, columns[table][i]) ? 4 : 2;
	return offset;
}

static int read_tables(struct metadata *metadata, struct metadata_stream stream)
{
	struct memory *memory = metadata->memory;
	uint64_t present = memory_u64(memory, stream.address + 8), next = stream.address + 24;

	metadata->wide_heaps = memory_u8(memory, stream.address + 6);
	for (unsigned table = 0; table < TABLE_COUNT; table++) {
		if (present & T(table)) {
			metadata->rows[table] = memory_u32(memory, next);
			next += 4;
		}
	}
	next += metadata->wide_heaps & EXTRA_WORD ? 4 : 0;
	for (unsigned table = 0; table < TABLE_COUNT; table++) {
		metadata->row_sizes[table] = column_offset(metadata, table, MAX_COLUMNS);
		metadata->tables[table] = next;
		next += (uint64_t)metadata->rows[table] * metadata->row_sizes[table];
	}
	return next - stream.address <= stream.size ? 0 : -EBADMSG;
}

int metadata_open(struct metadata *metadata, struct memory *memory, uint64_t root)
{
	struct metadata_stream tables = {};

	*metadata = (struct metadata){ .memory = memory };
	if (memory_u32(memory, root) != SIGNATURE)
		return -EBADMSG;
	uint64_t next = root + 16 + memory_u32(memory, root + 12); /* past the version's text */
	unsigned count = memory_u16(memory, next + 2);

	next += 4;
	for (unsigned i = 0; i < MIN(count, MAX_STREAMS); i++) {
		struct metadata_stream stream = { root + memory_u32(memory, next),
						  memory_u32(memory, next + 4) };
		char name[32];

		memory_read_text(memory, next + 8, name, sizeof(name));
		next += 8 + (strlen(name) + 4) / 4 * 4;
		if (text_equal(name, "#~") || text_equal(name, "#-"))
			tables = stream;
		else if (text_equal(name, "#Strings"))
			metadata->strings = stream;
		else if (text_equal(name, "#Blob"))
			metadata->blobs = stream;
		else if (text_equal(name, "#Pdb"))
			metadata->pdb = stream;
	}
	return read_tables(metadata, tables);
}

uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       unsigned column)
{
	if (!row || row > metadata->rows[table])
		return 0;
	uint64_t address = metadata->tables[table] + (row - 1ULL) * metadata->row_sizes[table] +
			   column_offset(metadata, table, column);

	return column_is_wide(metadata, columns[table][column])
		       ? memory_u32(metadata->memory, address)
		       : memory_u16(metadata->memory, address);
}

uint32_t metadata_search(const struct metadata *metadata, enum metadata_table table,
			 unsigned column, uint32_t value)
{
	uint64_t low = 0, high = metadata->rows[table];

	while (low < high) {
		uint64_t middle = (low + high + 1) / 2;

		if (metadata_cell(metadata, table, middle, column) <= value)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

int metadata_string(const struct metadata *metadata, uint32_t index, struct buffer *out)
{
	char text[MAX_STRING];

	if (index >= metadata->strings.size)
		return -EBADMSG;
	int r = memory_read_text(metadata->memory, metadata->strings.address + index, text,
				 MIN(sizeof(text), metadata->strings.size - index));

	if (r == 0)
		buffer_add_text(out, text);
	return r ?: buffer_status(out);
}

int metadata_blob(const struct metadata *metadata, uint32_t index, struct buffer *out)
{
	uint8_t head[4];

	if (index >= metadata->blobs.size)
		return -EBADMSG;
	uint64_t address = metadata->blobs.address + index, left = metadata->blobs.size - index;
	struct reader reader = reader_of(head, MIN(sizeof(head), left));

	memory_read(metadata->memory, address, head, reader.size);
	uint32_t size = metadata_read_unsigned(&reader);

	if (reader.failed || size > MAX_BLOB || reader.position + size > left)
		return -EBADMSG;
	void *bytes = buffer_extend(out, size);

	return bytes ? memory_read(metadata->memory, address + reader.position, bytes, size)
		     : -ENOMEM;
}

uint32_t metadata_read_unsigned(struct reader *reader)
{
	uint32_t value = reader_u8(reader);

	if (value < 0x80)
		return value;
	if (value < 0xc0)
		return (value & 0x3f) << 8 | reader_u8(reader);
	value &= 0x1f;
	for (int i = 0; i < 3; i++)
		value = value << 8 | reader_u8(reader);
	return value;
}

int32_t metadata_read_signed(struct reader *reader)
{
	size_t start = reader->position;
	int32_t value = (int32_t)metadata_read_unsigned(reader);
	size_t size = reader->position - start;

	/* The sign is rotated into the lowest bit. */
	return (value >> 1) - (value & 1) * (size == 1 ? 1 << 6 : size == 2 ? 1 << 13 : 1 << 28);
}
