/* perf script -D's listing of SPE packets. */
#pragma once

#include "base/text.h"

void spe_list_packets(struct bytes buffer, struct text *out);
