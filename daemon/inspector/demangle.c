#include "inspector/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <sys/param.h>

#include "base/text.h"

/* Bounds the demangler's stack. Its own limit would refuse ordinary template names. */
#define LONGEST_MANGLED_NAME 4096

struct output {
	char *text;
	size_t size, capacity;
	jmp_buf *when_full;
};

static void add_piece(const char *piece, size_t size, void *context)
{
	struct output *output = context;
	size_t fitting = MIN(size, output->capacity - 1 - output->size);

	memcpy(output->text + output->size, piece, fitting);
	output->size += fitting;
	output->text[output->size] = '\0';
	if (fitting < size && output->when_full)
		longjmp(*output->when_full, 1);
}

/* Substitutions let a short symbol expand without bound; this demangler allocates nothing. */
static bool demangle_cxx(const char *symbol, char *to, size_t capacity)
{
	jmp_buf when_full;
	struct output output = { .text = to, .capacity = capacity, .when_full = &when_full };

	if (setjmp(when_full))
		return true;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, add_piece, &output) &&
	       output.size;
}

static bool demangle_rust(const char *symbol, char *to, size_t capacity)
{
	struct output output = { .text = to, .capacity = capacity };

	return rust_demangle_callback(symbol, DMGL_NO_OPTS, add_piece, &output) && output.size;
}

bool is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

const char *demangle(const char *symbol, char *to, size_t capacity)
{
	if (!is_mangled(symbol) || strlen(symbol) > LONGEST_MANGLED_NAME)
		return symbol;
	/* Rust's older scheme is also valid C++, so Rust goes first. */
	if (demangle_rust(symbol, to, capacity) || demangle_cxx(symbol, to, capacity))
		return to;
	return symbol;
}
