/* Finds the symbols and DWARF that were split off a file. Each call gives 0 or a negative errno. */
#pragma once

#include "inspector/elf_file.h"
#include "inspector/finder.h"

/*
 * By build ID and by .gnu_debuglink: in the target's root, on the host, then from debuginfod.
 * `path` is the file's own, or NULL. -EINPROGRESS while a download is under way.
 */
int debug_file_find(const struct elf_file *file, const char *path, const struct finder *finder,
		    struct elf_file **out);
/* The file into which dwz has moved what several debug files share. */
int debug_file_find_shared(const struct elf_file *debug, const struct finder *finder,
			   struct elf_file **out);
/* MiniDebugInfo: a compressed symbol table inside the file itself. */
int debug_file_unpack_mini(const struct elf_file *file, struct elf_file **out);
