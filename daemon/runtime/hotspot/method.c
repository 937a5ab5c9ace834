#include "runtime/hotspot/method.h"

#include "base/array.h"
#include "base/text.h"

#define MAX_SYMBOL 1000
#define MAX_LINE_TABLE (256 * 1024UL)
#define HAS_LINE_TABLE 1

/* The addresses of a Method's parts. */
struct method_parts {
	uint64_t fixed, pool, holder;
	uint64_t class_name, name;
};

static uint64_t pool_symbol(const struct jvm *jvm, uint64_t pool, uint64_t index)
{
	return memory_u64(jvm->memory, pool + jvm->structs.sizes[VM_TYPE_POOL] + 8 * index);
}

static struct method_parts find_parts(const struct jvm *jvm, uint64_t method)
{
	struct method_parts parts;

	parts.fixed = jvm_read(jvm, method, VM_METHOD_CONST);
	parts.pool = jvm_read(jvm, parts.fixed, VM_CONST_METHOD_POOL);
	parts.holder = jvm_read(jvm, parts.pool, VM_POOL_HOLDER);
	parts.class_name = jvm_read(jvm, parts.holder, VM_CLASS_NAME);
	parts.name = pool_symbol(jvm, parts.pool, jvm_read(jvm, parts.fixed, VM_CONST_METHOD_NAME));
	return parts;
}

static uint64_t symbol_identity(const struct jvm *jvm, uint64_t symbol)
{
	return HOTSPOT_SYMBOL_IDENTITY(
		symbol, memory_u16(jvm->memory, symbol + jvm_symbol_hash_offset(jvm)));
}

uint64_t java_method_cookie(const struct jvm *jvm, uint64_t method)
{
	struct method_parts parts = find_parts(jvm, method);

	return hotspot_method_cookie(symbol_identity(jvm, parts.class_name),
				     symbol_identity(jvm, parts.name),
				     jvm_read(jvm, parts.fixed, VM_CONST_METHOD_CODE_SIZE));
}

/* Class files spell a character beyond U+FFFF as two surrogates of three bytes each. */
static void join_surrogates(char *text)
{
	uint8_t *to = (uint8_t *)text;

	for (const uint8_t *from = to; *from;) {
		if (from[0] != 0xed || from[1] >> 4 != 0xa || !from[2] || from[3] != 0xed ||
		    from[4] >> 4 != 0xb || !from[5]) {
			*to++ = *from++;
			continue;
		}
		uint32_t point = 0x10000 + ((from[1] & 15) << 16 | (from[2] & 63) << 10 |
					    (from[4] & 15) << 6 | (from[5] & 63));

		*to++ = 0xf0 | point >> 18;
		for (int shift = 12; shift >= 0; shift -= 6)
			*to++ = 0x80 | (point >> shift & 63);
		from += 6;
	}
	*to = 0;
}

/* False for what cannot be a live Symbol: they are never empty and hold no NUL. */
static bool read_symbol(const struct jvm *jvm, uint64_t symbol, char text[MAX_SYMBOL])
{
	size_t length = memory_u16(jvm->memory, symbol + jvm_offset(jvm, VM_SYMBOL_LENGTH));

	length = MIN(length, MAX_SYMBOL - 1);
	memory_read(jvm->memory, symbol + jvm_offset(jvm, VM_SYMBOL_BODY), text, length);
	text[length] = 0;
	if (!length || strlen(text) != length)
		return false;
	join_surrogates(text);
	return length == MAX_SYMBOL - 1 || text_is_utf8(text, strlen(text));
}

void java_class_name_tidy(char *name)
{
	static const char lambda[] = "$$Lambda";
	char *mark = strstr(name, "+0x") ?: strstr(name, "/0x");

	/* A hidden class ends in its address. */
	if (mark && !mark[3 + strspn(mark + 3, "0123456789abcdef")])
		*mark = 0;
	/* Up to Java 20, lambdas are numbered in the order in which they first ran. */
	mark = strrchr(name, '$');
	if (mark && !mark[1 + strspn(mark + 1, "0123456789")] &&
	    (size_t)(mark - name) >= strlen(lambda) && text_after(mark - strlen(lambda), lambda))
		*mark = 0;
	for (mark = name; (mark = strchr(mark, '/'));)
		*mark = '.';
}

uint32_t java_read_number(struct reader *reader, unsigned version)
{
	uint32_t excluded = version >= 20, sum = 0; /* from then on, no byte is zero */

	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = reader_u8(reader);

		sum += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}

static uint32_t read_signed(struct reader *reader, unsigned version)
{
	uint32_t number = java_read_number(reader, version);

	return number >> 1 ^ -(number & 1);
}

/* The table follows the bytecodes. It holds steps of (bytecode, line), in no certain order. */
static uint32_t find_line(const struct jvm *jvm, uint64_t fixed, uint32_t wanted)
{
	uint64_t start = jvm->structs.sizes[VM_TYPE_CONST_METHOD] +
			 jvm_read(jvm, fixed, VM_CONST_METHOD_CODE_SIZE);
	uint64_t end = 8 * jvm_read(jvm, fixed, VM_CONST_METHOD_WORDS);
	uint32_t bytecode = 0, line = 0, best_bytecode = 0, best_line = 0;

	if (wanted == HOTSPOT_NO_BYTECODE || start >= end ||
	    !(jvm_read(jvm, fixed, VM_CONST_METHOD_FLAGS) & HAS_LINE_TABLE))
		return 0;
	size_t size = MIN(end - start, MAX_LINE_TABLE);
	autofree uint8_t *table = malloc(size);

	if (!table || memory_read(jvm->memory, fixed + start, table, size) < 0)
		return 0;
	struct reader reader = reader_of(table, size);

	for (uint8_t step; (step = reader_u8(&reader));) {
		bytecode += step == 0xff ? read_signed(&reader, jvm->version) : step >> 3;
		line += step == 0xff ? read_signed(&reader, jvm->version) : step & 7;
		if (bytecode == wanted)
			return line;
		if (bytecode < wanted && bytecode >= best_bytecode) {
			best_bytecode = bytecode;
			best_line = line;
		}
	}
	return best_line;
}

bool java_method_add(const struct jvm *jvm, uint64_t method, uint32_t bytecode,
		     struct frame_names *names)
{
	struct method_parts parts = find_parts(jvm, method);
	char function[2 * MAX_SYMBOL], file[MAX_SYMBOL];

	if (!read_symbol(jvm, parts.class_name, function))
		return false;
	java_class_name_tidy(function);
	size_t length = strlen(function);

	function[length] = '.';
	if (!read_symbol(jvm, parts.name, function + length + 1))
		return false;
	uint64_t index = jvm_read(jvm, parts.pool, VM_POOL_SOURCE_FILE)
				 ?: jvm_read(jvm, parts.holder, VM_CLASS_SOURCE_FILE);

	if (!index || !read_symbol(jvm, pool_symbol(jvm, parts.pool, index), file))
		file[0] = 0;
	frame_names_add(names, function, file, find_line(jvm, parts.fixed, bytecode));
	return true;
}
