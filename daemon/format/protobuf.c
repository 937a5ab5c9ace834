#include "format/protobuf.h"

#define VARINT_MAX_SIZE 10

static size_t encode_varint(uint8_t to[VARINT_MAX_SIZE], uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		to[size++] = value | 0x80;
	to[size++] = value;
	return size;
}

void pb_add_varint(struct buffer *out, uint64_t value)
{
	uint8_t bytes[VARINT_MAX_SIZE];

	/* Most of an encoder's time is spent here. */
	if (!out->failed && out->size + VARINT_MAX_SIZE < out->capacity) {
		out->size += encode_varint(out->data + out->size, value);
		out->data[out->size] = 0;
		return;
	}
	buffer_add(out, bytes, encode_varint(bytes, value));
}

void pb_add_tag(struct buffer *out, unsigned field, enum wire_type type)
{
	pb_add_varint(out, field << 3 | type);
}

void pb_add_number(struct buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	pb_add_tag(out, field, WIRE_VARINT);
	pb_add_varint(out, value);
}

void pb_add_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	pb_add_tag(out, field, WIRE_FIXED64);
	buffer_add(out, &value, sizeof(value));
}

void pb_add_bytes(struct buffer *out, unsigned field, const void *data, size_t size)
{
	pb_add_tag(out, field, WIRE_BYTES);
	pb_add_varint(out, size);
	buffer_add(out, data, size);
}

void pb_add_text(struct buffer *out, unsigned field, const char *text)
{
	pb_add_bytes(out, field, text, strlen(text));
}

/* Most messages are short, so one byte is kept for the length, and a longer one moves up. */
size_t pb_begin(struct buffer *out, unsigned field)
{
	pb_add_tag(out, field, WIRE_BYTES);
	pb_add_varint(out, 0);
	return out->size;
}

void pb_end(struct buffer *out, size_t begun)
{
	uint8_t length[VARINT_MAX_SIZE];
	size_t size = out->size - begun, length_size = encode_varint(length, size);

	if (!buffer_extend(out, length_size - 1))
		return;
	if (length_size > 1)
		memmove(out->data + begun + length_size - 1, out->data + begun, size);
	memcpy(out->data + begun - 1, length, length_size);
}

bool pb_next(struct reader *message, struct pb_field *field)
{
	if (!reader_left(message))
		return false;

	uint64_t tag = reader_uleb(message);
	size_t start = message->position;

	*field = (struct pb_field){ .number = tag >> 3, .type = tag & 7 };
	switch (field->type) {
	case WIRE_BYTES:
		field->bytes = reader_slice(message, reader_uleb(message));
		break;
	case WIRE_VARINT:
		field->value = reader_uleb(message);
		break;
	case WIRE_FIXED64:
		field->value = reader_u64(message);
		break;
	case WIRE_FIXED32:
		field->value = reader_u32(message);
		break;
	default:
		message->failed = true;
	}
	if (field->type != WIRE_BYTES)
		field->bytes = reader_of(message->data + start, message->position - start);
	if (!field->number)
		message->failed = true;
	return !message->failed;
}
