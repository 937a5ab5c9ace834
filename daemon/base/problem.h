/* A failure in words, carried from where it is understood to where it is reported. */
#pragma once

/* The kernel operation that was refused, so that the doctor can look for the cause. */
enum problem_operation {
	PROBLEM_OTHER,
	PROBLEM_BTF,
	PROBLEM_BPF_LOAD,
	PROBLEM_PERF_OPEN,
	PROBLEM_ATTACH,
	PROBLEM_SANDBOX,
};

struct problem {
	char text[2048]; /* the cause and, where it is known, the remedy */
	int error;       /* negative errno */
	enum problem_operation operation;
};

/* Fills `problem`, which may be NULL, and returns `error`. "%m" is that error's text. */
__attribute__((format(printf, 3, 4))) int problem_set(struct problem *problem, int error,
						      const char *format, ...);

/* The kernel refused an operation. Returns `error`. */
int problem_refused(struct problem *problem, enum problem_operation operation, int error,
		    const char *what);
