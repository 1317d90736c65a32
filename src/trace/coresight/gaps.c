#include "trace/coresight/gaps.h"

/* perf has no error lines for CoreSight. These are the nearest of Intel PT's, which other tools know. */
#define NO_CODE 5, "Failed to get instruction"

static const struct {
    uint32_t code;
    const char *message, *advice;
} causes[GAP_CAUSE_COUNT] = {
    [GAP_UNREADABLE] = {NO_CODE, "it ran code whose file could not be read"},
    [GAP_UNMAPPED] = {NO_CODE, "it ran code that no recorded mapping covers, such as that of threads which "
                               "were not followed; record with -a to include them"},
    [GAP_UNMAPPED_KERNEL] = {NO_CODE, "it ran kernel code that the recording does not map; record as root "
                                      "with --kcore, or trace only user space with cs_etm//u"},
    [GAP_GUEST] = {NO_CODE, "it ran a guest's kernel, which retread does not decode"},
    [GAP_NO_PATH] = {6, "Path not traced",
                     "only the number of instructions was traced there; turn off Q elements (TRCCONFIGR.QE)"},
    [GAP_MISMATCH] = {6, "Trace doesn't match instruction",
                      "the code that ran was not that of its file; for the kernel, which patches itself, "
                      "record with --kcore"},
    [GAP_OVERFLOW] = {7, "Overflow packet",
                      "the trace unit could not keep up; use address filters, or turn off cycle counts and "
                      "branch broadcasting"},
    [GAP_LOST] = {8, "Lost trace data",
                  "a buffer was full; record with a larger one, as in perf record -m,64M"},
    [GAP_DAMAGE] = {3, "Bad packet", "nothing is shown from each to the next synchronisation point"},
};

struct flow_event gap_event(const struct element *gap, bool snapshot)
{
    struct flow_event event = {.from = gap->start,
                               .code = causes[gap->cause].code,
                               .message = causes[gap->cause].message,
                               .advice = causes[gap->cause].advice};
    if (snapshot && (gap->cause == GAP_UNMAPPED || gap->cause == GAP_UNMAPPED_KERNEL))
        event.advice = "it ran code that is in no memory dump; --itrace=e lists the addresses to add as "
                       "[dump] sections";
    return event;
}
