#include "flow/gap.h"

static const struct {
    uint32_t code;
    const char *message;
} in_perf[] = {
    [GAP_BAD_PACKET] = {3, "Bad packet"},
    [GAP_NO_CODE] = {5, "Failed to get instruction"},
    [GAP_MISMATCH] = {6, "Trace doesn't match instruction"},
    [GAP_OVERFLOW] = {7, "Overflow packet"},
    [GAP_LOST] = {8, "Lost trace data"},
    [GAP_ENDLESS_LOOP] = {10, "Never-ending loop (refer perf config intel-pt.max-loops)"},
    [GAP_BROKEN_PTWRITE] = {11, "Broken emulated ptwrite"},
    [GAP_NO_PATH] = {6, "Path not traced"},
    [GAP_LOST_CALL] = {6, "Return to an unknown caller"},
};

uint32_t gap_perf_code(const struct gap_reason *reason)
{
    return reason->perf_code ? reason->perf_code : in_perf[reason->kind].code;
}

const char *gap_perf_message(const struct gap_reason *reason)
{
    return in_perf[reason->kind].message;
}

bool gap_keeps_packets(const struct gap_reason *reason)
{
    return reason->kind == GAP_NO_CODE || reason->kind == GAP_MISMATCH || reason->kind == GAP_ENDLESS_LOOP ||
           reason->kind == GAP_LOST_CALL;
}
