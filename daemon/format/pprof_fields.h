/* What the pprof reader and writer share. */
#pragma once

#include "profile/frame_kind.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE,
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	TAG_KEY = 1,
	TAG_TEXT,
	TAG_NUMBER
};
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_END,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE
};

#define COMMENT_TAKEN "samples taken: "
#define COMMENT_LOST "samples lost: "

/* pprof has no place for a frame's kind, so frames with no file get a mapping that tells it. */
static const char *const mapping_of_kind[FRAME_KIND_COUNT] = {
	[FRAME_KERNEL] = "[kernel.kallsyms]",
	[FRAME_JIT] = "[jit]",
	[FRAME_JAVA] = "[java]",
	[FRAME_DOTNET] = "[dotnet]",
	[FRAME_PYTHON] = "[python]",
	[FRAME_JAVASCRIPT] = "[javascript]",
	[FRAME_RUBY] = "[ruby]",
	[FRAME_PHP] = "[php]",
};
