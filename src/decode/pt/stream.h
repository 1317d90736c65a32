/* The Intel PT decoder as flow/stream_reader.h drives it. Its sync points are the PSB packets. */
#pragma once

#include "decode/pt/decoder.h"

extern const struct decoder_ops pt_decoder_ops;
