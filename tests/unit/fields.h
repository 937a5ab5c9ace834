/* Picks fields out of a protobuf message. */
#pragma once

#include "format/protobuf.h"
#include "unit.h"

static inline bool next_field(struct reader *message, unsigned number, struct pb_field *field)
{
	while (pb_next(message, field))
		if (field->number == number)
			return true;
	assert_false(message->failed);
	return false;
}

/* An absent field is zero, or empty. */
static inline struct pb_field field_of(struct reader message, unsigned number)
{
	struct pb_field field;

	return next_field(&message, number, &field)
		       ? field
		       : (struct pb_field){ .bytes = reader_of(NULL, 0) };
}
