/* A profile in a screenful of text. */
#pragma once

#include "format/format.h"

/* With a base in the options, `profile` is already the difference. */
format_writer summary_write;
