/* Decodes the fragments of one buffer, which may hold the trace of several CPUs, a batch at a time. */
#pragma once

#include "decode/coresight/builder.h"
#include "decode/coresight/fragments.h"

/* A sync point is any multiple of 256 bytes in a fragment: from there a decoder looks for the next real one.
 */
extern const struct decoder_ops cs_decoder_ops;

/* Appends perf script -D's listing of the packets in FRAGMENT. */
void fragment_dump(const struct coresight_config *config, const struct aux_fragment *fragment,
                   struct text *out);
