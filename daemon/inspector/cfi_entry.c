#include "inspector/cfi_entry.h"

#include <dwarf.h>

#define LONGEST_RECORD_HEAD 128
#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70

struct record {
	uint64_t end, cie_position;
	bool is_cie;
};

static uint64_t read_encoded(struct reader *reader, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return reader_u64(reader);
	case DW_EH_PE_udata4:
		return reader_u32(reader);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)reader_u32(reader);
	case DW_EH_PE_udata2:
		return reader_u16(reader);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)reader_u16(reader);
	case DW_EH_PE_uleb128:
		return reader_uleb(reader);
	case DW_EH_PE_sleb128:
		return (uint64_t)reader_sleb(reader);
	default:
		reader->failed = true;
		return 0;
	}
}

uint64_t cfi_read_pointer(struct reader *reader, uint8_t encoding, uint64_t place)
{
	uint64_t value = read_encoded(reader, encoding);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return place + value;
	if (encoding & ENCODING_BASE)
		reader->failed = true;
	return value;
}

void cfi_cursor_start(struct cfi_cursor *cursor, const struct cfi_section *section)
{
	cursor->section = section;
	cursor->last_cie = (struct cie){ .position = UINT64_MAX };
	stream_start(&cursor->fdes, &section->bytes);
	stream_start(&cursor->cies, &section->bytes);
}

static bool read_record(const struct cfi_section *section, struct stream *stream, uint64_t position,
			struct record *record)
{
	struct reader *reader = stream_at(stream, position, LONGEST_RECORD_HEAD);
	uint64_t length = reader_u32(reader), body, id;
	bool wide = length == UINT32_MAX;

	if (wide)
		length = reader_u64(reader);
	body = stream_position(stream);
	wide &= section->is_debug_frame;
	id = wide ? reader_u64(reader) : reader_u32(reader);
	if (reader->failed || !length || length > section->bytes.size - body)
		return false;
	record->end = body + length;
	record->is_cie = id == (!section->is_debug_frame ? 0 : wide ? UINT64_MAX : UINT32_MAX);
	record->cie_position = section->is_debug_frame ? id : body - id;
	return true;
}

static bool read_augmentation(struct reader *reader, const char *letters, struct cie *cie)
{
	struct reader data;

	if (letters[0] != 'z')
		return !letters[0];
	cie->has_augmentation_data = true;
	data = reader_slice(reader, reader_uleb(reader));
	while (*++letters) {
		if (*letters == 'R')
			cie->address_encoding = reader_u8(&data);
		else if (*letters == 'P')
			read_encoded(&data, reader_u8(&data));
		else if (*letters == 'L')
			reader_u8(&data);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* arm64's signing key and tags */
			return false;
	}
	return !data.failed;
}

static bool read_cie(struct cfi_cursor *cursor, uint64_t position)
{
	struct reader *reader = &cursor->cies.reader;
	struct cie cie = { .position = position };
	const char *augmentation;
	struct record record;
	uint8_t version;

	if (!read_record(cursor->section, &cursor->cies, position, &record) || !record.is_cie)
		return false;
	version = reader_u8(reader);
	augmentation = reader_text(reader);
	if (version >= 4)
		reader_u16(reader); /* the sizes of an address and of a segment selector */
	cie.code_alignment = reader_uleb(reader);
	cie.data_alignment = reader_sleb(reader);
	cie.return_column = version == 1 ? reader_u8(reader) : reader_uleb(reader);
	if (!read_augmentation(reader, augmentation, &cie) || reader->failed)
		return false;
	cie.program_start = stream_position(&cursor->cies);
	cie.program_end = record.end;
	cursor->last_cie = cie;
	return true;
}

bool cfi_read_fde(struct cfi_cursor *cursor, uint64_t position, struct fde *fde, uint64_t *next)
{
	struct stream *stream = &cursor->fdes;
	struct reader *reader = &stream->reader;
	struct record record;

	*next = UINT64_MAX;
	if (!read_record(cursor->section, stream, position, &record))
		return false;
	*next = record.end;
	if (record.is_cie || record.cie_position >= cursor->section->bytes.size ||
	    (record.cie_position != cursor->last_cie.position &&
	     !read_cie(cursor, record.cie_position)))
		return false;
	fde->cie = cursor->last_cie;
	fde->start = cfi_read_pointer(reader, fde->cie.address_encoding,
				      cursor->section->address + stream_position(stream));
	fde->end = fde->start + read_encoded(reader, fde->cie.address_encoding);
	if (fde->cie.has_augmentation_data)
		reader_bytes(reader, reader_uleb(reader));
	fde->program_start = stream_position(stream);
	fde->program_end = record.end;
	/* A linker points the entries of the functions that it has dropped at address 0. */
	return !reader->failed && fde->start && fde->start < fde->end;
}
