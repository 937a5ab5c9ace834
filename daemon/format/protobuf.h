/* Protocol buffers, written to a buffer and read in place, with no allocation of their own. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

/* With no tag: a member of a packed list. */
void pb_add_varint(struct buffer *out, uint64_t value);
void pb_add_tag(struct buffer *out, unsigned field, enum wire_type type);
/* These two leave out a zero, as proto3 does. */
void pb_add_number(struct buffer *out, unsigned field, uint64_t value);
void pb_add_fixed64(struct buffer *out, unsigned field, uint64_t value);
void pb_add_bytes(struct buffer *out, unsigned field, const void *data, size_t size);
void pb_add_text(struct buffer *out, unsigned field, const char *text);
/* What is added between these two calls is a nested message or a packed list. */
size_t pb_begin(struct buffer *out, unsigned field);
void pb_end(struct buffer *out, size_t begun);

struct pb_field {
	uint64_t number;
	enum wire_type type;
	uint64_t value;      /* 0 for WIRE_BYTES */
	struct reader bytes; /* the field's content; for a varint, a packed list of one */
};

/* False at the end of the message, and when it is malformed, which fails the reader. */
bool pb_next(struct reader *message, struct pb_field *field);
