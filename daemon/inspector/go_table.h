/* Names, lines, inlined calls and unwind rules from the table that even stripped Go carries. */
#pragma once

#include "inspector/go_module.h"
#include "inspector/rows.h"

/* False for code that is not Go's, such as C that was linked in. */
bool go_table_name(struct go_module *module, uint64_t address, struct frame_names *names);
void go_table_rows(struct go_module *module, struct row_writer *writer);
