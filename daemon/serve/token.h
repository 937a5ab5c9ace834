/* The secret that opens the page and the profiles on TCP. */
#pragma once

#include <stdbool.h>

#include "base/problem.h"

#define TOKEN_SIZE 257

/* Reads the file, or makes one that only its owner can read. */
int token_load(const char *path, char token[TOKEN_SIZE], struct problem *problem);
/* The time that it takes says nothing of the token. */
bool token_matches(const char token[TOKEN_SIZE], const char *offered);
