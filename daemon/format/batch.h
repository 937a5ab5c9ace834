/* A whole profile, private labels included, as the store keeps it. See docs/store.md. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

int batch_encode(const struct profile *profile, struct buffer *out);
/* -EBADMSG when it is damaged; -EPROTONOSUPPORT when a later version wrote it. */
int batch_decode(const void *data, size_t size, struct profile **out);
