/* Names PHP's frames. */
#pragma once

#include "runtime/php_layout.h"
#include "runtime/runtime.h"
#include "runtime/script_cache.h"

struct php_reader {
	struct memory *memory;
	struct script_cache cache;
};

/* Appends a zend_string, up to a NUL if it holds one, provided that it has the hash it claims. */
bool php_read_string(struct memory *memory, uint64_t address, struct buffer *out);
void php_name_frame(struct php_reader *reader, const struct managed_frame *frame,
		    struct frame_names *names);
