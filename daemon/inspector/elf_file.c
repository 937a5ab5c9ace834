#include "inspector/elf_file.h"

#include "base/array.h"
#include "base/text.h"

#define MAX_PROGRAM_HEADERS 1024
#define MAX_SECTIONS 100000
#define MAX_DYNAMIC_ENTRIES 4096
#define NOTE_BYTES_SEARCHED 4096

void elf_format_build_id(char *to, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < size; i++) {
		*to++ = digits[bytes[i] >> 4];
		*to++ = digits[bytes[i] & 15];
	}
	*to = '\0';
}

static void read_build_id(struct elf_file *file, const struct extent *notes, uint64_t alignment)
{
	uint8_t bytes[NOTE_BYTES_SEARCHED];
	struct reader reader = reader_of(bytes, MIN(notes->size, sizeof(bytes)));
	size_t step = alignment == 8 ? 8 : 4;

	extent_read(notes, 0, bytes, reader.size);
	while (reader_left(&reader) && !file->build_id[0]) {
		Elf64_Nhdr note;
		const void *name, *content;

		reader_copy(&reader, &note, sizeof(note));
		name = reader_bytes(&reader, note.n_namesz);
		reader_seek(&reader, roundup(reader.position, step));
		content = reader_bytes(&reader, note.n_descsz);
		if (content && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    !memcmp(name, "GNU", 4) && note.n_descsz <= ELF_LONGEST_BUILD_ID)
			elf_format_build_id(file->build_id, content, note.n_descsz);
		reader_seek(&reader, roundup(reader.position, step));
	}
}

static void read_dynamic(struct elf_file *file, const struct extent *bytes)
{
	struct stream stream;
	Elf64_Dyn entry;

	file->dynamic = extent_slice(bytes, 0, MAX_DYNAMIC_ENTRIES * sizeof(entry));
	stream_start(&stream, &file->dynamic);
	for (size_t i = 0; stream_item(&stream, i, &entry, sizeof(entry)) && entry.d_tag; i++)
		if ((uint64_t)entry.d_tag < DT_NUM && !file->common_dynamic_values[entry.d_tag])
			file->common_dynamic_values[entry.d_tag] = entry.d_un.d_val;
}

static void add_program_header(struct elf_file *file, const GElf_Phdr *header)
{
	struct extent bytes = extent_slice(&file->bytes, header->p_offset, header->p_filesz);

	switch (header->p_type) {
	case PT_LOAD:
		if (!bytes.size || file->segment_count == ELF_MAX_SEGMENTS ||
		    header->p_vaddr > UINT64_MAX - bytes.size)
			break;
		file->segments[file->segment_count++] = (struct elf_segment){
			.offset = header->p_offset,
			.address = header->p_vaddr,
			.size = bytes.size,
			.executable = header->p_flags & PF_X,
			.writable = header->p_flags & PF_W,
		};
		break;
	case PT_DYNAMIC:
		if (!file->dynamic.size)
			read_dynamic(file, &bytes);
		break;
	case PT_GNU_EH_FRAME:
		file->eh_frame_header = bytes.size ? header->p_vaddr : 0;
		break;
	case PT_TLS:
		file->thread_locals = *header;
		break;
	case PT_INTERP:
		file->has_interpreter = true;
		break;
	case PT_NOTE:
		read_build_id(file, &bytes, header->p_align);
		break;
	default:
		break;
	}
}

static int read_headers(struct elf_file *file)
{
	const unsigned char *identity = file->header.e_ident;
	struct elf_section notes;
	GElf_Phdr header;

	if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
	    identity[EI_CLASS] != ELFCLASS64 || identity[EI_DATA] != ELFDATA2LSB ||
	    file->header.e_machine != ELF_MACHINE)
		return -ENOEXEC;
	/* Go's note segment leaves this one out, and a debug file's segments point nowhere. */
	if (elf_section_named(file, ".note.gnu.build-id", &notes))
		read_build_id(file, &notes.bytes, notes.header.sh_addralign);
	for (int i = 0; i < MAX_PROGRAM_HEADERS && gelf_getphdr(file->elf, i, &header); i++)
		add_program_header(file, &header);
	return 0;
}

/* libelf would take an archive too, and allocates for each section that a header claims. */
static bool is_plausible(const struct extent *bytes)
{
	Elf64_Shdr first = {}; /* has the count when the header's field is too small for it */
	Elf64_Ehdr header;

	elf_version(EV_CURRENT);
	if (extent_read(bytes, 0, &header, sizeof(header)))
		return false;
	if (!header.e_shnum && header.e_shoff)
		extent_read(bytes, header.e_shoff, &first, sizeof(first));
	return !memcmp(header.e_ident, ELFMAG, SELFMAG) && first.sh_size <= MAX_SECTIONS;
}

int elf_file_open(int fd, struct elf_file **out)
{
	AUTO(elf_file_free) struct elf_file *file = calloc(1, sizeof(*file));
	struct stat status = {};

	if (!file) {
		close(fd);
		return -ENOMEM;
	}

	int error = file_view_open(&file->view, fd) ?: file_view_stat(&file->view, &status);

	if (error)
		return error;
	file->bytes = (struct extent){ .file = &file->view, .size = (uint64_t)status.st_size };
	file->modified = status.st_mtim;
	if (is_plausible(&file->bytes))
		file->elf = elf_begin(file->view.fd, ELF_C_READ, NULL);
	if (read_headers(file))
		return -ENOEXEC;
	elf_cntl(file->elf, ELF_C_FDDONE);
	file_view_settle(&file->view);
	*out = TAKE_PTR(file);
	return 0;
}

int elf_file_open_memory(struct buffer *memory, struct elf_file **out)
{
	AUTO(elf_file_free) struct elf_file *file = calloc(1, sizeof(*file));

	if (!file) {
		buffer_clear(memory);
		return -ENOMEM;
	}
	file->view = FILE_VIEW_CLOSED;
	file->memory = TAKE(*memory, (struct buffer){});
	file->bytes = extent_of_memory(file->memory.data, file->memory.size);
	if (is_plausible(&file->bytes))
		file->elf = elf_memory((char *)file->memory.data, file->memory.size);
	if (read_headers(file))
		return -ENOEXEC;
	*out = TAKE_PTR(file);
	return 0;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	file_view_close(&file->view);
	buffer_clear(&file->memory);
	free(file);
}

bool elf_file_has_changed(struct elf_file *file)
{
	struct stat status;

	return !file->bytes.memory && (file_view_stat(&file->view, &status) ||
				       (uint64_t)status.st_size != file->bytes.size ||
				       status.st_mtim.tv_sec != file->modified.tv_sec ||
				       status.st_mtim.tv_nsec != file->modified.tv_nsec);
}

bool elf_section_at(const struct elf_file *file, size_t index, struct elf_section *section)
{
	Elf64_Shdr *header = &section->header;

	if (!gelf_getshdr(elf_getscn(file->elf, index), header) || header->sh_type == SHT_NOBITS)
		return false;
	section->name = elf_strptr(file->elf, file->header.e_shstrndx, header->sh_name) ?: "";
	section->bytes = extent_slice(&file->bytes, header->sh_offset, header->sh_size);
	return section->bytes.size;
}

#define FOR_EACH_SECTION(file, section)                                    \
	for (size_t index_ = 1; index_ < (file)->header.e_shnum; index_++) \
		if (elf_section_at((file), index_, (section)))

bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *section)
{
	FOR_EACH_SECTION(file, section)
	{
		if (text_equal(section->name, name) ||
		    (text_after(section->name, ".zdebug") && name[0] == '.' &&
		     text_equal(section->name + 2, name + 1)))
			return true;
	}
	return false;
}

bool elf_section_of_type(const struct elf_file *file, uint32_t type, struct elf_section *section)
{
	FOR_EACH_SECTION(file, section)
	{
		if (section->header.sh_type == type)
			return true;
	}
	return false;
}

bool elf_section_holding(const struct elf_file *file, uint64_t address, struct elf_section *section)
{
	FOR_EACH_SECTION(file, section)
	{
		if (section->header.sh_flags & SHF_ALLOC &&
		    address - section->header.sh_addr < section->bytes.size)
			return true;
	}
	return false;
}

const struct elf_segment *elf_segment_of_address(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (address - file->segments[i].address < file->segments[i].size)
			return &file->segments[i];
	return NULL;
}

const struct elf_segment *elf_segment_of_offset(const struct elf_file *file, uint64_t offset)
{
	const struct elf_segment *found = NULL;

	/* The same bytes can be loaded twice; it is the executable copy that runs. */
	for (size_t i = 0; i < file->segment_count; i++)
		if (offset - file->segments[i].offset < file->segments[i].size &&
		    !(found && found->executable))
			found = &file->segments[i];
	return found;
}

struct extent elf_bytes_at(const struct elf_file *file, uint64_t address)
{
	const struct elf_segment *segment = elf_segment_of_address(file, address);
	uint64_t skipped;

	if (!segment)
		return (struct extent){};
	skipped = address - segment->address;
	return extent_slice(&file->bytes, segment->offset + skipped, segment->size - skipped);
}

uint64_t elf_dynamic_value(const struct elf_file *file, int64_t tag)
{
	struct stream stream;
	Elf64_Dyn entry;

	if ((uint64_t)tag < DT_NUM)
		return file->common_dynamic_values[tag];
	stream_start(&stream, &file->dynamic);
	for (size_t i = 0; stream_item(&stream, i, &entry, sizeof(entry)) && entry.d_tag; i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

struct extent elf_dynamic_table(const struct elf_file *file, int64_t address_tag, int64_t size_tag)
{
	struct extent rest = elf_bytes_at(file, elf_dynamic_value(file, address_tag));

	return extent_slice(&rest, 0, elf_dynamic_value(file, size_tag));
}

uint64_t elf_pointer_at(const struct elf_file *file, uint64_t address)
{
	struct extent bytes = elf_bytes_at(file, address), relocations;
	struct stream stream;
	Elf64_Rela relocation;
	uint64_t value;

	if (extent_read(&bytes, 0, &value, sizeof(value)) || value)
		return value;
	relocations = elf_dynamic_table(file, DT_RELA, DT_RELASZ);
	stream_start(&stream, &relocations);
	for (size_t i = 0; stream_item(&stream, i, &relocation, sizeof(relocation)); i++)
		if (relocation.r_offset == address &&
		    ELF64_R_TYPE(relocation.r_info) == ELF_RELOCATION_RELATIVE)
			return (uint64_t)relocation.r_addend;
	return 0;
}
