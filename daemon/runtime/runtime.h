/* What each language runtime implements. All of it runs in the inspector's sandbox. */
#pragma once

#include "base/problem.h"
#include "inspector/image.h"
#include "runtime/memory.h"
#include "walk_state.h"

#define RUNTIME_MAX_LOOP_RANGES 16

/* A line of /proc/PID/maps. */
struct runtime_mapping {
	uint64_t start, end, offset;
	bool executable;
	const char *path; /* inside the process's root; "" when anonymous */
};

/* It outlives the instance that is attached to it. */
struct runtime_target {
	struct memory *memory;
	struct image *image; /* the file that was recognised */
	uint64_t bias;       /* added to the image's addresses, it gives the process's */
	/* Read anew before each attach() and describe(), so keep no pointer into them. */
	const struct runtime_mapping *mappings;
	size_t mapping_count;
	const struct finder *finder; /* for other files in the process's root */
};

/* Where the process has a dynamic symbol of the image; 0 when there is none. */
static inline uint64_t runtime_export(const struct runtime_target *target, const char *name)
{
	struct image_symbol symbol;

	return image_find_export(target->image, name, &symbol) < 0 ? 0
								   : target->bias + symbol.address;
}

struct runtime_description {
	struct runtime_record record; /* the runtime fills the code range and the layout */
	char version[64];             /* for people: "CPython 3.12.1" */
	/*
	 * File offsets in the image. Each native frame inside them is replaced by the interpreter's
	 * frames up to the next INTERPRETER_ENTRY.
	 */
	struct runtime_range {
		uint64_t start, end;
	} loops[RUNTIME_MAX_LOOP_RANGES];
	/* A part of the loop that is a function of its own, if any. Its frames are left out. */
	struct runtime_range inner_loop;
	uint32_t loop_count;
	/* Usable, but may change: describe() is called again, after waits that grow to 5 s. */
	uint32_t provisional;
};

/* The words given to walk_push_managed() or interpreter_push(). */
struct managed_frame {
	uint64_t tag, first, second;
};

struct runtime {
	const char *name;
	/* By content alone. It is asked of every file, so it is cheap. */
	bool (*recognise)(struct image *image);
	/*
	 * These two give -EAGAIN while the runtime is starting, and are then tried again. Any other
	 * error is final, and `problem` tells the user why the process has native frames only.
	 * `instance` is set on success only; `description` starts as zero.
	 */
	int (*attach)(const struct runtime_target *target, void **instance,
		      struct problem *problem);
	int (*describe)(void *instance, struct runtime_description *description,
			struct problem *problem);
	/*
	 * Called soon after the sample, but the process may have changed or ended. Sets the kind,
	 * and adds no line unless it is sure of the name. Only answers with a line are cached.
	 */
	void (*name_frame)(void *instance, const struct managed_frame *frame,
			   struct frame_names *names);
	void (*detach)(void *instance);
};

/* NULL for RUNTIME_NONE and for any number that is no runtime's. */
const struct runtime *runtime_get(uint32_t kind);
enum runtime_kind runtime_recognise(struct image *image);
