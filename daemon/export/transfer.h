/* One attempt at one request, as a libcurl handle for the caller to run. */
#pragma once

#include "base/libcurl.h"
#include "export/answer.h"
#include "export/backend.h"

struct transfer;

/*
 * After libcurl_start(). Reads the credentials anew. The request outlives the transfer; the
 * settings need not.
 */
int transfer_new(const struct backend_settings *settings, const struct request *request,
		 struct transfer **out, struct problem *problem);
void transfer_free(struct transfer *transfer);
DEFINE_CLEANUP(struct transfer, transfer_free)

CURL *transfer_handle(struct transfer *transfer);
/* For a transfer that has ended with `result`. The reason holds no credential. */
void transfer_judge(struct transfer *transfer, CURLcode result, struct verdict *verdict);
