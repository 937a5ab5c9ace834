/* libelf can inflate too, but keeps both copies until the file is closed, and zstd is new to it. */
#include "inspector/inflate.h"

#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
/* Enough for the dictionary of `xz -9`, of which only what is written becomes resident. */
#define XZ_MEMORY_LIMIT (80U << 20)
#define GNU_HEADER_SIZE 12

struct packing {
	uint32_t method;
	uint64_t size;
	struct extent bytes;
};

bool section_is_compressed(const struct elf_section *section)
{
	return section->header.sh_flags & SHF_COMPRESSED || text_after(section->name, ".zdebug");
}

static struct packing packing_of(const struct elf_section *section)
{
	const struct extent *bytes = &section->bytes;
	Elf64_Chdr header;
	uint64_t size;

	if (section->header.sh_flags & SHF_COMPRESSED) {
		extent_read(bytes, 0, &header, sizeof(header));
		return (struct packing){ header.ch_type, header.ch_size,
					 extent_slice(bytes, sizeof(header), UINT64_MAX) };
	}
	extent_read(bytes, GNU_HEADER_SIZE - sizeof(size), &size, sizeof(size));
	return (struct packing){ ELFCOMPRESS_ZLIB, be64toh(size),
				 extent_slice(bytes, GNU_HEADER_SIZE, UINT64_MAX) };
}

uint64_t section_inflated_size(const struct elf_section *section)
{
	return section_is_compressed(section) ? packing_of(section).size : section->bytes.size;
}

static const uint8_t *next_window(struct stream *stream, size_t *size)
{
	struct reader *reader = stream_at(stream, stream_position(stream), 1);

	*size = reader_left(reader);
	return reader_bytes(reader, *size);
}

/* libdeflate needs all of its input at once, and is three times as fast as zlib. */
static int inflate_zlib(const struct extent *packed, void *to, size_t size)
{
	/* No compressor doubles its input, so a section cannot claim more memory than that. */
	struct extent used = extent_slice(packed, 0, 2 * size + STREAM_WINDOW);
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	autofree void *input = malloc(used.size + 1);
	int error = state && input ? extent_read(&used, 0, input, used.size) : -ENOMEM;

	if (!error && libdeflate_zlib_decompress(state, input, used.size, to, size, NULL))
		error = -EBADMSG;
	libdeflate_free_decompressor(state);
	return error;
}

static int inflate_zstd(struct stream *input, void *to, size_t size)
{
	ZSTD_DStream *state = ZSTD_createDStream();
	ZSTD_outBuffer out = { .dst = to, .size = size };
	ZSTD_inBuffer in = {};

	while (state && out.pos < size) {
		size_t before = out.pos;

		if (in.pos == in.size) {
			in.src = next_window(input, &in.size);
			in.pos = 0;
		}
		if (ZSTD_isError(ZSTD_decompressStream(state, &out, &in)) ||
		    (!in.size && out.pos == before))
			break;
	}
	ZSTD_freeDStream(state);
	return out.pos == size ? 0 : -EBADMSG;
}

int section_inflate(const struct elf_section *section, void *to, size_t size)
{
	struct packing packing;
	struct stream input;

	if (!section_is_compressed(section))
		return extent_read(&section->bytes, 0, to, size);
	packing = packing_of(section);
	if (packing.method == ELFCOMPRESS_ZLIB)
		return inflate_zlib(&packing.bytes, to, size);
	stream_start(&input, &packing.bytes);
	return packing.method == ELFCOMPRESS_ZSTD ? inflate_zstd(&input, to, size) : -ENOTSUP;
}

int xz_inflate(const struct extent *packed, size_t limit, struct buffer *out)
{
	lzma_stream state = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&state, XZ_MEMORY_LIMIT, 0);
	struct stream input;

	stream_start(&input, packed);
	while (status == LZMA_OK && out->size <= limit) {
		uint8_t piece[STREAM_WINDOW];

		if (!state.avail_in)
			state.next_in = next_window(&input, &state.avail_in);
		state.next_out = piece;
		state.avail_out = sizeof(piece);
		status = lzma_code(&state, LZMA_RUN);
		buffer_add(out, piece, sizeof(piece) - state.avail_out);
		if (out->failed)
			break;
	}
	lzma_end(&state);
	if (out->size > limit)
		return -EFBIG;
	return buffer_status(out) ?: status == LZMA_STREAM_END ? 0 : -EBADMSG;
}
