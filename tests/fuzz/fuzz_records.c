/* The input is a byte that chooses options, then a recording or bundle, and all of retread script runs on it.
 */
#include "fuzz/fuzz.h"
#include "fuzz/harness.h"

static const char *const choices[] = {
    "",
    "-D --header -I",
    ("--show-task-events --show-mmap-events --show-switch-events --show-namespace-events "
     "--show-cgroup-events "
     "--show-lost-events --show-bpf-events --show-text-poke-events"),
    "-F hw:comm,tid,tod,misc,ip,addr,sym,dso,dsoff,data_src,weight,uregs,iregs,cgroup,data_page_size",
    "-F hw:ip,brstack,brstacksym,brstackoff,brstackinsn,insn,srcline",
    "--stitch-lbr --deltatime --time 10%-90% --show-round-events",
    "--itrace=i1ibe -F +flags,+disasm",
    "--ranges",
    "--format=jsonl",
    "--format=folded",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    harness_write("code", (struct bytes){data, size});
    harness_write("perf.data", (struct bytes){data + 1, size - 1});
    harness_script(NULL, choices[data[0] % ARRAY_SIZE(choices)]);
    return 0;
}
