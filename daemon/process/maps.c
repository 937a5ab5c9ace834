#include "process/maps.h"

#include <stdlib.h>

#include "base/text.h"

#define DELETED " (deleted)"
#define KERNEL_MINOR_BITS 20

void maps_trim_deleted(char *path)
{
	if (text_ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = 0;
}

static uint64_t next_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	*text += **text != 0;
	return number;
}

bool maps_next(char **text, struct maps_line *line)
{
	char *rest = strsep(text, "\n");

	if (!rest)
		return false;
	line->start = next_number(&rest, 16);
	line->end = next_number(&rest, 16);
	if (strnlen(rest, 5) < 5)
		return false;
	line->executable = rest[2] == 'x';
	line->shared = rest[3] == 's';
	rest += 5;
	line->offset = next_number(&rest, 16);
	line->device = next_number(&rest, 16) << KERNEL_MINOR_BITS;
	line->device |= next_number(&rest, 16);
	line->inode = next_number(&rest, 10);
	rest += strspn(rest, " ");
	maps_trim_deleted(rest);
	line->path = rest;
	return true;
}
