/* An imitation of one kind of trace hardware, with the part of the kernel that drives it. */
#pragma once

#include "capture/capture.h"
#include "capture/model.h"
#include "capture/shadow_stack.h"
#include "perfdata/writer.h"

/* A traced thread, as the recording knows it. */
struct traced_thread {
    int32_t pid, tid;
    int32_t parent_pid, parent_tid;
    struct shadow_stack stack;
    void *pmu_state; /* the PMU model's own; NULL at first */
};

struct pmu_model {
    /* Records STEP and advances the model over it. A step away from where the last led is an interrupt. */
    void (*step)(struct pmu_model *pmu, struct traced_thread *thread, const struct executed_insn *step);

    /* Puts THREAD in the kernel, and returns the identity for a record that it causes there. */
    struct writer_identity (*enter_kernel)(struct pmu_model *pmu, struct traced_thread *thread);

    void (*end_thread)(struct pmu_model *pmu, struct traced_thread *thread);

    /* Writes what is left and frees PMU, once every thread has ended. */
    void (*finish)(struct pmu_model *pmu);
};

/* Both add their events to WRITER, the last of which asks for the side-band records. PID is the program. */
struct pmu_model *pt_pmu_create(const struct capture_options *options, struct writer *writer,
                                struct model *model, int32_t pid);
struct pmu_model *lbr_pmu_create(const struct capture_options *options, struct writer *writer,
                                 struct model *model);

/* The settings that an event has when `perf record` starts a program to trace its user space. */
static inline struct perf_event_attr user_event_attr(uint32_t type, uint64_t config, bool side_band)
{
    return (struct perf_event_attr){
        .type = type,
        .config = config,
        .sample_period = 1,
        .read_format = PERF_FORMAT_ID,
        .disabled = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .exclude_guest = 1,
        .enable_on_exec = 1,
        .sample_id_all = 1,
        .mmap = side_band,
        .mmap2 = side_band,
        .comm = side_band,
        .comm_exec = side_band,
        .task = side_band,
    };
}
