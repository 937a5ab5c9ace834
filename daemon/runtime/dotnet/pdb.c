#include "runtime/dotnet/pdb.h"

#include "base/cleanup.h"
#include "base/reader.h"

#define MAX_PATH_BYTES 4096

enum {
	DOCUMENT_NAME = 0,
	METHOD_DOCUMENT = 0,
	METHOD_POINTS = 1,
};

struct place {
	uint32_t document, line;
};

int pdb_open(struct metadata *pdb, struct memory *memory, const uint8_t guid[PDB_GUID_SIZE])
{
	uint8_t own[PDB_GUID_SIZE];
	int r = metadata_open(pdb, memory, 0);

	if (r < 0)
		return r;
	if (pdb->pdb.size < sizeof(own) ||
	    memory_read(memory, pdb->pdb.address, own, sizeof(own)) < 0)
		return -EBADMSG;
	return memcmp(own, guid, sizeof(own)) ? -ESTALE : 0;
}

/* The last sequence point with a line at or before the offset, or else the first after it. */
static struct place find_place(struct reader points, uint32_t document, uint32_t wanted)
{
	struct place best = {};
	uint32_t offset = 0, line = 0;

	metadata_read_unsigned(&points); /* the locals' signature */
	document = document ?: metadata_read_unsigned(&points);
	for (bool first = true; reader_left(&points); first = false) {
		uint32_t step = metadata_read_unsigned(&points);

		if (!step && !first) {
			document = metadata_read_unsigned(&points);
			continue;
		}
		offset += step;
		if (offset > wanted && best.line)
			break;
		uint32_t lines = metadata_read_unsigned(&points);
		uint32_t columns = metadata_read_unsigned(&points);

		if (!lines && !columns) /* hidden: the compiler's own code */
			continue;
		line += line ? (uint32_t)metadata_read_signed(&points)
			     : metadata_read_unsigned(&points);
		metadata_read_unsigned(&points); /* the column */
		if (!points.failed)
			best = (struct place){ document, line };
	}
	return best;
}

/* A path is a separator and a list of blobs. */
static int add_document(const struct metadata *pdb, uint32_t document, struct buffer *file)
{
	AUTO_CLEAR(buffer_clear) struct buffer name = {};
	int r = metadata_blob(pdb, metadata_cell(pdb, TABLE_DOCUMENT, document, DOCUMENT_NAME),
			      &name);
	struct reader parts = reader_of(name.data, name.size);
	uint8_t separator = reader_u8(&parts);

	while (r == 0 && reader_left(&parts) && file->size < MAX_PATH_BYTES) {
		r = metadata_blob(pdb, metadata_read_unsigned(&parts), file);
		if (separator && reader_left(&parts))
			buffer_add_byte(file, separator);
	}
	return r;
}

uint32_t pdb_find_line(const struct metadata *pdb, uint32_t method, uint32_t il_offset,
		       struct buffer *file)
{
	AUTO_CLEAR(buffer_clear) struct buffer points = {};

	if (metadata_blob(pdb, metadata_cell(pdb, TABLE_METHOD_DEBUG, method, METHOD_POINTS),
			  &points) < 0)
		return 0;
	struct place place = find_place(
		reader_of(points.data, points.size),
		metadata_cell(pdb, TABLE_METHOD_DEBUG, method, METHOD_DOCUMENT), il_offset);

	return place.line && add_document(pdb, place.document, file) == 0 ? place.line : 0;
}
