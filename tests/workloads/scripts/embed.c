/* A program of its own that runs the CPython in libpython. */
#include "../spin.h"

int Py_BytesMain(int count, char **arguments);

static FRAME int host_program(int count, char **arguments)
{
	return Py_BytesMain(count, arguments);
}

int main(int count, char **arguments)
{
	return host_program(count, arguments);
}
