/* sorter SECONDS: main > sort > the C library's own functions > compare. */
#include <stdlib.h>

#include "../spin.h"

#define COUNT 20000

FRAME int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

FRAME void sort(void)
{
	static int numbers[COUNT];

	for (int i = 0; i < COUNT; i++)
		numbers[i] = i * 7919 % COUNT;
	qsort(numbers, COUNT, sizeof(*numbers), compare);
}

FRAME int main(int argc, char **argv)
{
	while (thread_seconds() < strtod(argv[1], NULL))
		sort();
	return 0;
}
