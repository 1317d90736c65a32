#ifdef __x86_64__
#include "capture/rseq.h"

#include <linux/rseq.h>
#include <sys/ptrace.h>

enum {
    GET_RSEQ_CONFIGURATION = 0x420f /* of ptrace, since Linux 5.13 */
};

void rseq_abort(struct tracee *tracee)
{
    if (tracee->rseq == UINT64_MAX) {
        uint64_t configuration[3] = {0}; /* it starts with the address */
        ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(configuration),
               configuration);
        tracee->rseq = configuration[0];
    }
    struct page_cache *pages = tracee->tools->emulator.pages;
    uint64_t current;
    struct rseq_cs sequence;
    if (tracee->rseq &&
        page_cache_read(pages, tracee->rseq + offsetof(struct rseq, rseq_cs), &current, sizeof(current)) &&
        current && page_cache_read(pages, current, &sequence, sizeof(sequence)) &&
        tracee->registers.rip - sequence.start_ip < sequence.post_commit_offset)
        tracee->registers.rip = sequence.abort_ip;
}
#endif
