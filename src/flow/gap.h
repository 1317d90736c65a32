/* Why the flow of a trace breaks off, in the same terms for every source. */
#pragma once

#include "base/warnings.h"

enum gap_kind {
    GAP_BAD_PACKET,
    GAP_NO_CODE,  /* the trace leads to code that cannot be read */
    GAP_MISMATCH, /* the code cannot have made the trace */
    GAP_OVERFLOW, /* the processor dropped trace */
    GAP_LOST,     /* the buffer was full */
    GAP_ENDLESS_LOOP,
    GAP_BROKEN_PTWRITE, /* only a value is lost, not the flow */
    GAP_NO_PATH,        /* only the number of instructions was traced */
    GAP_LOST_CALL,      /* a return names no address, and its call was lost in an earlier gap */
};

/* Sources define theirs as constants, so that gaps can be told apart by the address of their reason. */
struct gap_reason { /* NOLINT(clang-analyzer-optin.performance.Padding): the order is for those constants */
    enum gap_kind kind;
    const char *cause;
    const char *remedy; /* or NULL */
    uint32_t perf_code; /* if it is not the kind's */
};

/* The number and the words in perf's error line. Sources for which perf has none borrow Intel PT's. */
uint32_t gap_perf_code(const struct gap_reason *reason);
const char *gap_perf_message(const struct gap_reason *reason);

/* True if every packet was read, and only the way through the code is lost until the trace gives an address.
 */
bool gap_keeps_packets(const struct gap_reason *reason);
