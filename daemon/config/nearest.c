#include "config/nearest.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

#define LARGEST_SLIP 2

static int folded(char letter)
{
	return letter == '-' || letter == '.' ? '_' : tolower((unsigned char)letter);
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, NEAREST_LONGEST), b_length = strnlen(b, NEAREST_LONGEST);
	size_t row[NEAREST_LONGEST + 1];

	for (size_t j = 0; j < ARRAY_SIZE(row); j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			size_t replaced = diagonal + (folded(a[i]) != folded(b[j]));

			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, MIN(row[j], diagonal) + 1);
		}
	}
	return row[b_length];
}

static const char *last_part(const char *key)
{
	const char *dot = strrchr(key, '.');

	return dot ? dot + 1 : key;
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	/* The right key in the wrong section is a near miss too. */
	size_t misplaced = edit_distance(last_part(nearest->typed), last_part(candidate)) + 2;
	size_t distance = MIN(edit_distance(nearest->typed, candidate), misplaced);

	if (nearest->best[0] && distance >= nearest->distance)
		return;
	text_copy(nearest->best, sizeof(nearest->best), candidate);
	nearest->distance = distance;
}

bool nearest_is_slip(const struct nearest *nearest)
{
	return nearest->best[0] && nearest->distance <= LARGEST_SLIP;
}
