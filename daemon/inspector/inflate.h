/* Compressed sections. Their size is known before any of it is allocated. */
#pragma once

#include "inspector/elf_file.h"

bool section_is_compressed(const struct elf_section *section);
/* As the section claims it. */
uint64_t section_inflated_size(const struct elf_section *section);
/* Fills exactly section_inflated_size() bytes. A plain section is copied. */
int section_inflate(const struct elf_section *section, void *to, size_t size);
/* Adds the content of an xz file to `out`. -EFBIG when it is more than `limit` bytes. */
int xz_inflate(const struct extent *packed, size_t limit, struct buffer *out);
