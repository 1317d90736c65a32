/*
 * Follows the packets that OpenCSD finds in ETMv4 or ETE trace through the block cache. OpenCSD's own decoder
 * reads and classifies an instruction each time that it runs, which takes most of the time of a whole job.
 * It still gets the settings that are rare under Linux: see follower_supports().
 */
#pragma once

#include "decode/coresight/cpu_decoder.h"

struct follower;

/* False for other protocols, and for units that trace speculatively, with Q elements or with a return stack.
 */
bool follower_supports(const struct etm_config *etm);

struct follower *follower_create(const struct etm_config *etm, struct cpu_decoder *cpu_decoder);

/* What connects a decoder to FOLLOWER, which is freed with free(). */
struct decoder_client follower_client(struct follower *follower);

/* False if the trace is not being followed; what the decoder has made of it is then not described. */
bool follower_describe(const struct follower *follower, struct text *out);
