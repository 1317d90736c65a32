/* OpenCSD's decoders, set up from a trace unit's registers. */
#pragma once

#include "decode/coresight/config.h"
#include "decode/coresight/fragments.h"

#include <opencsd/c_api/opencsd_c_api.h>

/* Has either `read` and `accept`, for a decoder that follows the code, or `take_packet`. */
struct decoder_client {
    Fn_MemAcc_CB read;
    FnTraceElemIn accept;
    FnDefPktDataIn take_packet;
    void *context;
};

/* Decodes the unframed trace of one unit. */
struct decoder;

/* NULL if OpenCSD does not support the unit's settings. */
struct decoder *decoder_create(const struct etm_config *etm, const struct decoder_client *client);
void decoder_destroy(struct decoder *decoder);

/* Decodes DATA. False if some of it was refused; decoding then goes on at the next synchronisation point. */
bool decoder_feed(struct decoder *decoder, struct bytes data);

/* Reports what is still held back, and forgets all: the next data does not follow on from the last. */
void decoder_finish(struct decoder *decoder);

/* For a decoder that follows the code itself: as in struct decoder_ops' save(). */
bool decoder_describe(const struct decoder *decoder, struct text *out);

/* OpenCSD's name for the unit's protocol. */
const char *decoder_name(const struct etm_config *etm);

/* Appends a line for each packet that the COUNT ETMS put in FRAGMENT. */
void decoder_list_packets(const struct etm_config *const *etms, size_t count,
                          const struct aux_fragment *fragment, struct text *out);
