/*
 * Messages between the core and the inspector, over a stream socket. The core asks and waits; while
 * it works on a request, the inspector may ask back for files. A message's subject is a file's or a
 * process's number. Files travel in parcels, and the core accepts no descriptor.
 */
#pragma once

#include "base/message.h"
#include "runtime/runtime.h"

#define LARGEST_MESSAGE (20 * 1024 * 1024U)
#define MAX_FRAMES_PER_REQUEST 512

enum message_type {
	ASK_CONFIGURE,  /* struct inspector_limits */
	ASK_NEW_LIMITS, /* the same, once it is in its sandbox */
	ASK_OPEN_FILE,  /* a file and its path; gives struct file_answer */
	ASK_ROWS,       /* the page's offset; gives struct image_row[] */
	ASK_NAMES,      /* offsets; gives names, then struct image_info */
	ASK_FUNCTIONS,  /* symbol names, each with its NUL; gives an offset for each, or 0 */
	ASK_RUNTIME, /* a descriptor of memory, struct runtime_question and the maps; gives struct
			runtime_answer */
	ASK_MANAGED_NAMES, /* struct managed_frame[]; gives names */
	ASK_OPEN_JIT_MAP,  /* a file and enum jit_map_format */
	ASK_JIT_NAMES,     /* addresses; gives names */
	TELL_CLOSE_FILE,   /* these two have no answer */
	TELL_FORGET_PROCESS,
	MESSAGE_ANSWER,
	MESSAGE_FIND, /* the subject is enum finder_place, and the name follows; answered with a
			 file */
};

struct inspector_limits {
	uint64_t cache_bytes, dwarf_bytes, address_space_bytes;
};

struct file_answer {
	struct image_info info;
	uint32_t runtime;
};

struct runtime_question {
	uint32_t file, runtime;
	uint64_t start, offset; /* of an executable mapping of that file */
};

struct runtime_answer {
	struct runtime_description description;
	char problem[256];
};

/* One frame's names: this, and then the lines as struct frame_names keeps them. */
struct names_header {
	uint64_t function_start;
	uint8_t kind, hidden, count, padding[5];
};
