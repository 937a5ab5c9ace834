#pragma once

#include <sys/socket.h>

#include "base/problem.h"

/* "127.0.0.1:7171", "[::1]:7171", "localhost:7171", or ":7171" for every address. */
int address_parse(const char *text, struct sockaddr_storage *out, struct problem *problem);
