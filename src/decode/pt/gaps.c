/* Why the flow of an Intel PT trace can break off. */
#include "decode/pt/decoder.h"

const struct gap_reason pt_gaps[PT_GAP_COUNT] = {
    [PT_GAP_BAD_PACKET] = {GAP_BAD_PACKET, "the trace is damaged, and was skipped up to the next sync point"},
    [PT_GAP_MISSING_FILE] = {GAP_NO_CODE, "the code that ran there was not found"},
    [PT_GAP_GUEST] = {GAP_NO_CODE, "it enters a virtual machine, whose code retread cannot read"},
    [PT_GAP_UNMAPPED_KERNEL] = {GAP_NO_CODE, "it runs kernel code that no record maps",
                                "record as root with --kcore"},
    [PT_GAP_UNMAPPED] =
        {GAP_NO_CODE,
         "it runs at addresses that no record maps, as records were lost or the thread is not known",
         "record with a larger buffer (-m), or with --per-thread"},
    [PT_GAP_NO_INSTRUCTION] =
        {GAP_NO_CODE, "it leads to bytes that are no instruction, so the program may have changed since",
         "supply the recorded one with --symfs"},
    [PT_GAP_MISMATCH] = {GAP_MISMATCH, "the code is not what ran",
                         "supply the recorded programs with --symfs, and record the kernel with --kcore"},
    [PT_GAP_LOST_CALL] = {GAP_LOST_CALL, "the call was made before or inside an earlier gap",
                          "mend the other gaps, or record with intel_pt/noretcomp/"},
    [PT_GAP_BAD_PSB] = {GAP_MISMATCH, "a sync point is damaged or cut short"},
    [PT_GAP_NO_DESTINATION] = {GAP_MISMATCH, "an interrupt in the trace has no destination"},
    [PT_GAP_OVERFLOW] = {GAP_OVERFLOW, "the processor made trace faster than it could store it",
                         "record with fewer timing packets, or with an address filter"},
    [PT_GAP_FULL_BUFFER] = {GAP_LOST, FULL_BUFFER_CAUSE, FULL_BUFFER_REMEDY},
    [PT_GAP_NO_TIME] = {GAP_LOST, "a CPU's or thread's trace has no sync point with a time stamp",
                        "--itrace=Z decodes without time"},
    [PT_GAP_LOOP] = {GAP_ENDLESS_LOOP,
                     "the code loops without end where the trace goes on, so it is not what ran"},
    [PT_GAP_PTWRITE] = {GAP_BROKEN_PTWRITE, "the trace breaks off within the value"},
};
