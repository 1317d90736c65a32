#include "profile/stack_counter.h"

#include "decode/branch_stack/branch_stack.h"

enum {
    SPANS_AT_ONCE = 32,
    CACHE_SETS = 1 << 15,
};

/* An entry of a stack with the range that follows it, at their run-time addresses. */
struct stack_link {
    struct branch_entry branch; /* with only the flags that are counted */
    uint64_t last;              /* the branch that ends the range; 0 if there is no range */
    bool falls_through;         /* that one was not taken */
    const struct task *task;    /* any with the same maps */
    uint64_t count;             /* 0 in a free slot */
};

/* Most links come again and again, so they go to the profile only when they leave a cache. */
struct stack_counter {
    struct edge_profile *profile;
    const struct trace_setup *setup;
    struct stack_link cache[CACHE_SETS][2]; /* the newer of each set is first */
};

struct stack_counter *stack_counter_create(struct edge_profile *profile, const struct trace_setup *setup)
{
    struct stack_counter *counter = xcalloc(1, sizeof(*counter));
    counter->profile = profile;
    counter->setup = setup;
    return counter;
}

static struct edge_place locate(const struct stack_counter *counter, const struct task *task,
                                uint64_t address)
{
    return edge_profile_locate(counter->profile, machine_mapping(counter->setup->machine, task, address),
                               address);
}

static enum insn_kind kind_at(const struct trace_setup *setup, const struct task *task, uint64_t address)
{
    const struct mapping *mapping = machine_mapping(setup->machine, task, address);
    step_t step = step_find(setup->blocks, mapping, address, mapping_isa(mapping, address));
    return step && step_block(step)->count == 1 ? step_block(step)->kind : INSN_OTHER;
}

/* Returns how the branch of LINK enters the code after it. */
static enum range_entry add_branch(const struct stack_counter *counter, const struct stack_link *link)
{
    const struct machine *machine = counter->setup->machine;
    const struct branch_entry *branch = &link->branch;
    if (!branch->from || !branch->to || (branch->flags & BRANCH_NOT_TAKEN) ||
        machine_is_kernel_address(machine, branch->from) != machine_is_kernel_address(machine, branch->to))
        return ENTERED_UNSEEN;
    struct edge_place from = locate(counter, link->task, branch->from),
                      to = locate(counter, link->task, branch->to);
    edge_profile_add_branch(from, to, link->count, branch->flags & BRANCH_MISPREDICTED ? link->count : 0);
    return edge_entry(from, to, from.file ? kind_at(counter->setup, link->task, branch->from) : INSN_OTHER);
}

static void add_link(const struct stack_counter *counter, const struct stack_link *link)
{
    if (!link->count)
        return;
    const struct machine *machine = counter->setup->machine;
    enum range_entry entry = add_branch(counter, link);
    if (!link->last)
        return;
    struct edge_place first = locate(counter, link->task, branch_sequel(machine, link->task, &link->branch)),
                      last = locate(counter, link->task, link->last);
    if (!first.file || first.file != last.file || first.address > last.address)
        return;
    uint64_t end = link->falls_through ? branch_fall_through(machine, link->task, link->last) : 0;
    edge_file_add_range(first.file, &(struct edge_range){first.address, last.address, link->count,
                                                         end ? (uint8_t)(end - link->last) : 0,
                                                         .entry = (uint8_t)entry, .is_cut = end});
}

static bool is_same_link(const struct stack_link *known, const struct stack_link *link)
{
    return known->branch.from == link->branch.from && known->branch.to == link->branch.to &&
           known->branch.flags == link->branch.flags && known->last == link->last &&
           known->falls_through == link->falls_through && known->count &&
           known->task->user == link->task->user && known->task->kernel == link->task->kernel;
}

/* END, which may be NULL, is the entry at the end of the range after BRANCH. */
static void count_link(struct stack_counter *counter, const struct task *task,
                       const struct branch_entry *branch, const struct branch_entry *end)
{
    const struct stack_link link = {
        .branch = {branch->from, branch->to, branch->flags & (BRANCH_MISPREDICTED | BRANCH_NOT_TAKEN)},
        .last = end ? end->from : 0,
        .falls_through = end && (end->flags & BRANCH_NOT_TAKEN),
        .task = task,
        .count = 1,
    };
    uint64_t hash =
        hash_u64(hash_u64(branch->from + (uintptr_t)task->user) + (link.last << 1) + link.branch.flags);
    struct stack_link *set = counter->cache[(hash + branch->to) % CACHE_SETS];
    if (is_same_link(&set[0], &link)) {
        set[0].count++;
    } else if (is_same_link(&set[1], &link)) {
        set[1].count++;
    } else {
        add_link(counter, &set[1]);
        set[1] = set[0];
        set[0] = link;
    }
}

/* The code after the newest branch is left out, as by BOLT and LLVM: the sample's address has skidded. */
void stack_counter_add(struct stack_counter *counter, const struct sample *sample, const struct task *task)
{
    const struct branch_entry *older = NULL;
    struct branch_span spans[SPANS_AT_ONCE];
    struct branch_walk walk = branch_walk_start(counter->setup->machine, task, sample, 0);
    while (!walk.done) {
        size_t taken = branch_walk_take(&walk, spans, SPANS_AT_ONCE);
        for (const struct branch_span *span = spans; span < spans + taken && span->kind != SPAN_FINAL;
             span++) {
            const struct branch_entry *newer = &sample->branches[span->entry];
            if (older)
                count_link(counter, task, older, span->fault ? NULL : newer);
            older = newer;
        }
    }
    if (older)
        count_link(counter, task, older, NULL);
}

void stack_counter_finish(struct stack_counter *counter)
{
    for (size_t i = 0; i < CACHE_SETS; i++) {
        add_link(counter, &counter->cache[i][0]);
        add_link(counter, &counter->cache[i][1]);
    }
    free(counter);
}
