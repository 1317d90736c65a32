#include "decode/sources.h"

#include "decode/bts/source.h"
#include "decode/coresight/source.h"
#include "decode/pt/source.h"
#include "decode/spe/source.h"
#include "perfdata/records.h"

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
        return spe_source_create(setup, info, source);
    case AUXTRACE_S390_CPUMSF:
        kind = "s390 CPU-measurement samples";
        break;
    case AUXTRACE_HISI_PTT:
        kind = "a HiSilicon PCIe trace";
        break;
    default:
        kind = "a trace of an unknown kind";
    }
    return error_advise(error_new(ERROR_UNSUPPORTED, "%s holds %s, which retread does not decode",
                                  recording_name(setup->recording), kind),
                        "use perf for it, or --no-itrace for the rest");
}
