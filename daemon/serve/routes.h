/* Each route answers, or gives a negative errno and fills the request's problem. */
#pragma once

#include "serve/request.h"

/* Checks who asks, runs the route, and turns a problem into an answer. */
int routes_dispatch(struct request *request, const char *method, const char *path);

int route_profile(struct request *request);
int route_record(struct request *request);
int route_stream(struct request *request);
int route_timeline(struct request *request);
