/* A dlfilter like magic-trace's: it keeps only the branches that go from one function to another. */
#include "script/dlfilter_abi.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct {
    struct plugin_services known;
    void *reserved[119];
} perf_dlfilter_fns;

plugin_stop stop;
plugin_filter filter_event_early;

static struct plugin_sample first_branch;

int filter_event_early(UNUSED void *data, const struct plugin_sample *sample, void *host)
{
    if (!sample->addr_is_code)
        return 0;
    if (!first_branch.size)
        first_branch = *sample;
    const char *from = perf_dlfilter_fns.known.resolve_ip(host)->symbol;
    const char *to = perf_dlfilter_fns.known.resolve_addr(host)->symbol;
    return from && to && strcmp(from, to) == 0;
}

int stop(UNUSED void *data, UNUSED void *host)
{
    printf("first branch: id %" PRIx64 " stream %" PRIx64 " source %" PRIx64 " misc %u vcpu %d\n",
           first_branch.id, first_branch.stream_id, first_branch.data_src, first_branch.misc,
           first_branch.vcpu);
    return 0;
}
