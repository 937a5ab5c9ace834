#include "base/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int problem_set(struct problem *problem, int error, const char *format, ...)
{
	struct problem filled = {
		.error = error
	}; /* apart, since an argument may be the old text */
	va_list arguments;

	errno = -error;
	va_start(arguments, format);
	vsnprintf(filled.text, sizeof(filled.text), format, arguments);
	va_end(arguments);
	if (problem)
		*problem = filled;
	return error;
}

int problem_refused(struct problem *problem, enum problem_operation operation, int error,
		    const char *what)
{
	problem_set(problem, error, "%s: %m", what);
	if (problem)
		problem->operation = operation;
	return error;
}
