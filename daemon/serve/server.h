/* HTTP on TCP and on the Unix socket. Each connection has a thread, so none holds up sampling. */
#pragma once

#include "serve/host.h"

struct server;

/* Binds the addresses and reads the token, but starts no thread. */
int server_new(const struct settings *settings, struct server **out, struct problem *problem);
int server_start(struct server *server, const struct server_host *host, struct problem *problem);
/* Takes the limits that a reload can change. */
void server_configure(struct server *server, const struct settings *settings);
/* Closes connections that have had their time. Never waits. */
void server_sweep(struct server *server);
/* "127.0.0.1:7171", with the port that was really bound, or NULL without TCP. */
const char *server_address(const struct server *server);
const char *server_token(const struct server *server);
/* Tells requests in progress to finish with what they have. Never waits. */
void server_interrupt(struct server *server);
void server_free(struct server *server);
