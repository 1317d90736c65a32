#include "decode/coresight/gaps.h"

static const struct gap_reason reasons[CS_GAP_COUNT] = {
    [CS_GAP_UNREADABLE] = {GAP_NO_CODE, "it ran code whose file could not be read"},
    [CS_GAP_UNMAPPED] =
        {GAP_NO_CODE,
         "it ran code that no recorded mapping covers, such as that of threads which were not followed",
         "record with -a to include them"},
    [CS_GAP_UNMAPPED_KERNEL] = {GAP_NO_CODE, "it ran kernel code that the recording does not map",
                                "record as root with --kcore, or trace only user space with cs_etm//u"},
    [CS_GAP_GUEST] = {GAP_NO_CODE, "it ran a guest's kernel, which retread does not decode"},
    [CS_GAP_NO_PATH] = {GAP_NO_PATH, "only the number of instructions was traced there",
                        "turn off Q elements (TRCCONFIGR.QE)"},
    [CS_GAP_MISMATCH] = {GAP_MISMATCH, "the code that ran was not that of its file",
                         "for the kernel, which patches itself, record with --kcore"},
    [CS_GAP_OVERFLOW] = {GAP_OVERFLOW, "the trace unit could not keep up",
                         "use address filters, or turn off cycle counts and branch broadcasting"},
    [CS_GAP_LOST] = {GAP_LOST, "a buffer was full", "record with a larger one, as in perf record -m,64M"},
    [CS_GAP_DAMAGE] = {GAP_BAD_PACKET, "nothing is shown from each to the next synchronisation point"},
};

static const struct gap_reason outside_dumps = {GAP_NO_CODE, "it ran code that is in no memory dump",
                                                "--itrace=e lists the addresses to add as [dump] sections"};

struct flow_event gap_event(const struct element *gap, bool snapshot)
{
    bool unmapped = gap->cause == CS_GAP_UNMAPPED || gap->cause == CS_GAP_UNMAPPED_KERNEL;
    return (struct flow_event){.from = gap->start,
                               .reason = snapshot && unmapped ? &outside_dumps : &reasons[gap->cause]};
}
