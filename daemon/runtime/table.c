#include "runtime/runtime.h"

#include "runtime/dotnet/clr.h"
#include "runtime/hotspot/jvm.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/node.h"

static const struct runtime *const runtimes[RUNTIME_COUNT] = {
	[RUNTIME_NONE] = NULL,
	[RUNTIME_HOTSPOT] = &hotspot_runtime,
	[RUNTIME_DOTNET] = &dotnet_runtime,
	[RUNTIME_PYTHON] = &python_runtime,
	[RUNTIME_V8] = &v8_runtime,
	[RUNTIME_RUBY] = &ruby_runtime,
	[RUNTIME_PHP] = &php_runtime,
};

const struct runtime *runtime_get(uint32_t kind)
{
	return kind < RUNTIME_COUNT ? runtimes[kind] : NULL;
}

enum runtime_kind runtime_recognise(struct image *image)
{
	for (enum runtime_kind kind = 0; kind < RUNTIME_COUNT; kind++)
		if (runtimes[kind] && runtimes[kind]->recognise(image))
			return kind;
	return RUNTIME_NONE;
}
