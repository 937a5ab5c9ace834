/* Listening sockets. Each function gives a descriptor or a negative errno. */
#pragma once

#include "base/problem.h"

#define LISTENER_ADDRESS_SIZE 64

/* `bound` gets an address to connect to. */
int listener_open_tcp(const char *text, char bound[LISTENER_ADDRESS_SIZE], struct problem *problem);
/* Anyone may connect. It replaces a socket that a dead daemon has left, and nothing else. */
int listener_open_unix(const char *path, struct problem *problem);
