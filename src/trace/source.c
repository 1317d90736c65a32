#include "trace/source.h"

#include "perfdata/records.h"
#include "trace/bts/source.h"
#include "trace/coresight/source.h"
#include "trace/pt/source.h"

struct error *trace_source_create(const struct trace_setup *setup, const struct record *info,
                                  struct trace_source **source)
{
    const char *kind;
    *source = NULL;
    switch (record_auxtrace_info(info).type) {
    case AUXTRACE_INTEL_PT:
        return pt_source_create(setup, info, source);
    case AUXTRACE_INTEL_BTS:
        return bts_source_create(setup, info, source);
    case AUXTRACE_CORESIGHT:
        return coresight_source_create(setup, info, source);
    case AUXTRACE_ARM_SPE:
        kind = "an Arm SPE trace";
        break;
    case AUXTRACE_S390_CPUMSF:
        kind = "s390 CPU-measurement samples";
        break;
    case AUXTRACE_HISI_PTT:
        kind = "a HiSilicon PCIe trace";
        break;
    default:
        kind = "a trace of an unknown kind";
    }
    return error_new(
        "%s holds %s, which retread does not decode; use perf for it, or --no-itrace for the rest",
        recording_name(setup->recording), kind);
}

bool record_changes_tasks(const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_KSYMBOL:
    case PERF_RECORD_BPF_EVENT:
    case PERF_RECORD_TEXT_POKE:
        return true;
    default:
        return false;
    }
}

void trace_add_lost_data(const struct trace_setup *setup, const struct record *aux, uint32_t code,
                         bool hidden, struct flow_batch *batch)
{
    struct sample identity;
    if (!(record_aux(aux).flags & PERF_AUX_FLAG_TRUNCATED) || !sample_parse_identity(aux, &identity))
        return;
    struct flow_item item = {
        .kind = FLOW_ERROR,
        .time = identity.time,
        .cpu = identity.cpu,
        .task = machine_task(setup->machine, identity.pid, identity.tid, aux->ordinal),
    };
    struct flow_event error = {
        .message = "Lost trace data",
        .advice = "the buffer filled up; record with a larger one (perf record -m,128M)",
        .code = code,
        .hidden = hidden,
    };
    flow_add_event(batch, item, &error);
}
