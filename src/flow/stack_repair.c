#include "flow/stack_repair.h"

#include "debuginfo/unwind_tables.h"

enum {
    TRAP_FLAGS = BRANCH_FLAG_SYSCALL | BRANCH_FLAG_INTERRUPT | BRANCH_FLAG_ASYNC | BRANCH_FLAG_VM_ENTRY |
                 BRANCH_FLAG_VM_EXIT,
    LONGEST_SYSCALL = 4, /* the kernel restarts a system call by going back over its instruction */
    LONGEST_TRAP = 32,   /* that a retpoline's call hops over */
};

/* The function that holds an address, by its addresses at run time. */
struct extent {
    const struct mapping *mapping; /* or NULL */
    uint64_t start, size;          /* 0 if it is not known */
};

static struct extent function_around(const struct machine *machine, const struct task *task, uint64_t address)
{
    struct extent extent = {machine_mapping(machine, task, address)};
    uint64_t offset;
    const struct symbol *function =
        extent.mapping ? mapping_function(extent.mapping, address, &offset) : NULL;
    return function ? (struct extent){extent.mapping, address - offset, function->size} : extent;
}

static bool holds(struct extent function, uint64_t address)
{
    return address - function.start < function.size;
}

/* The name of the symbol at ADDRESS as its file has it, or "". */
static const char *raw_name_at(const struct machine *machine, const struct task *task, uint64_t address)
{
    const struct mapping *mapping = machine_mapping(machine, task, address);
    uint64_t offset;
    const struct symbol *symbol = mapping ? mapping_symbol(mapping, address, &offset) : NULL;
    return symbol ? symbol->raw_name : "";
}

/* The C library gives each of these several names, with underscores before and a version after. */
static bool saves_context(const char *name)
{
    static const char *const savers[] = {"setjmp", "sigsetjmp", "getcontext"};
    while (*name == '_')
        name++;
    if (*name != 's' && *name != 'g')
        return false;
    size_t length = strcspn(name, "@");
    for (size_t i = 0; i < ARRAY_SIZE(savers); i++)
        if (strlen(savers[i]) == length && memcmp(name, savers[i], length) == 0)
            return true;
    return false;
}

static enum block_role learn(const struct block *block, enum block_role role)
{
    atomic_store_explicit(&block_summary(block)->role, (uint8_t)role, memory_order_relaxed);
    return role;
}

static enum block_role role_of_call(const struct machine *machine, const struct taken_branch *call)
{
    const struct block *block = call->block;
    if (!block || block->kind != INSN_CALL || !call->to)
        return ROLE_PLAIN;
    enum block_role role = block_role(block);
    if (LIKELY(role))
        return role;
    uint64_t end = block->start + block->size;
    uint8_t after[4];
    if (!block->indirect && block->target - end <= LONGEST_TRAP &&
        idiom_traps_speculation(
            block->isa, (struct bytes){after, mapping_read(block->segment, end, after, sizeof(after))}))
        return learn(block, ROLE_THUNK);
    return learn(block,
                 saves_context(raw_name_at(machine, call->task, call->to)) ? ROLE_SAVES_CONTEXT : ROLE_PLAIN);
}

bool branch_forks(const struct taken_branch *branch)
{
    const struct block *block = branch->block;
    if (!block || (block->kind != INSN_SYSCALL && block->kind != INSN_INTERRUPT) || !branch->from ||
        (branch->flags & BRANCH_FLAG_ASYNC))
        return false;
    enum block_role role = block_role(block);
    uint8_t before[IDIOM_WINDOW];
    if (!role)
        role =
            learn(block, idiom_asks_for_fork(block->isa, block_code_before_exit(block, before)) ? ROLE_FORKS
                                                                                                : ROLE_PLAIN);
    return role == ROLE_FORKS;
}

static bool top_is(const struct call_stack *stack, enum frame_kind kind)
{
    return stack->frames.count && vec_last(&stack->frames)->kind == kind;
}

static void pop(struct call_stack *stack)
{
    call_stack_cut(stack, stack->frames.count - 1);
}

/* Where it is noted that the function at DEPTH has called setjmp. */
static uint32_t *saver_at(struct call_stack *stack, size_t depth)
{
    return depth ? &stack->frames.items[depth - 1].saver : &stack->saver;
}

/* The innermost call in FUNCTION from which an exception lands at TARGET; or SIZE_MAX. */
static size_t find_catcher(const struct call_stack *stack, struct extent function, uint64_t target)
{
    const struct mapping *mapping = function.mapping;
    for (size_t depth = stack->frames.count; depth-- > 0;) {
        uint64_t site = frame_caller_address(&stack->frames.items[depth]), pad;
        if (!holds(function, site))
            continue;
        if (!unwind_tables_landing_pad(mapping->image, mapping_position(mapping, site), &pad))
            break;
        if (pad == mapping_position(mapping, target))
            return depth;
    }
    return SIZE_MAX;
}

/*
 * The flow has gone from FROM to TARGET inside FUNCTION by neither a call nor its return. Ends the calls that
 * it has left behind. False if FUNCTION is not among the callers.
 */
static bool unwind_into(struct call_stack *stack, struct extent function, uint64_t from, uint64_t target)
{
    if (!function.size || target == function.start)
        return false;
    if (holds(function, from))
        return true;
    size_t found = find_catcher(stack, function, target);
    for (size_t depth = stack->frames.count; found == SIZE_MAX && depth-- > 0;)
        if (*saver_at(stack, depth) == (uint32_t)function.start)
            found = depth;
    for (size_t depth = stack->frames.count; found == SIZE_MAX && depth-- > 0;)
        if (holds(function, frame_caller_address(&stack->frames.items[depth])))
            found = depth;
    if (found != SIZE_MAX)
        call_stack_cut(stack, found);
    return found != SIZE_MAX;
}

static void take_far_jump(struct call_stack *stack, const struct machine *machine,
                          const struct taken_branch *jump)
{
    if (stack->frames.count && jump->to)
        unwind_into(stack, function_around(machine, jump->task, jump->to), jump->from, jump->to);
}

static void take_call(struct call_stack *stack, const struct machine *machine,
                      const struct taken_branch *call, uint64_t end)
{
    /* A call of the next instruction only fetches its address. */
    if (call->to == end)
        return;
    enum block_role role = role_of_call(machine, call);
    if (role == ROLE_SAVES_CONTEXT)
        *saver_at(stack, stack->frames.count) =
            (uint32_t)function_around(machine, call->task, call->from).start;
    stack->in_thunk = role == ROLE_THUNK;
    if (stack->in_thunk)
        stack->to_thunk = call->before;
    call_stack_push(stack, end, stack->in_thunk ? FRAME_THUNK : FRAME_CALL);
}

/* A retpoline's return that does not end the innermost call: an indirect call or jump, or a late return. */
static void leave_thunk(struct call_stack *stack, const struct machine *machine,
                        const struct taken_branch *jump)
{
    struct extent function = function_around(machine, jump->task, jump->to);
    stack->in_thunk = true;
    if (function.size && jump->to == function.start)
        return;
    if (call_stack_return_to(stack, jump->to))
        stack->in_thunk = false;
    else if (stack->to_thunk && !holds(function, stack->to_thunk))
        unwind_into(stack, function, jump->from, jump->to);
}

static bool is_sigreturn(const struct machine *machine, const struct taken_branch *branch)
{
    const struct mapping *mapping = machine_mapping(machine, branch->task, branch->to);
    uint8_t code[IDIOM_WINDOW];
    return mapping &&
           idiom_ends_signal((struct bytes){code, mapping_read(mapping, branch->to, code, sizeof(code))});
}

/* Returns the depth to show. */
static size_t take_return(struct call_stack *stack, const struct machine *machine,
                          const struct taken_branch *branch)
{
    bool from_thunk = top_is(stack, FRAME_THUNK);
    while (top_is(stack, FRAME_THUNK))
        pop(stack);
    size_t depth = stack->frames.count;
    if (depth && vec_last(&stack->frames)->return_address == branch->to) {
        pop(stack);
    } else if (from_thunk && !(top_is(stack, FRAME_SIGNAL) && is_sigreturn(machine, branch))) {
        leave_thunk(stack, machine, branch);
    } else if (!depth) {
        stack->scope = 0;
    } else if (top_is(stack, FRAME_SIGNAL)) {
        vec_last(&stack->frames)->kind = FRAME_HANDLED;
        stack->scope = stack->scope > depth ? 0 : stack->scope;
        return depth - 1;
    } else if (!call_stack_return_to(stack, branch->to)) {
        take_far_jump(stack, machine, branch);
    }
    return stack->frames.count;
}

void stack_drop_kernel_calls(struct call_stack *stack, const struct machine *machine)
{
    while (stack->frames.count &&
           machine_is_kernel_address(machine, vec_last(&stack->frames)->return_address))
        pop(stack);
}

/* A return from an interrupt or exception that stays at one privilege level, though perhaps not in one place.
 */
static void leave_trap(struct call_stack *stack, const struct machine *machine, uint64_t target)
{
    for (size_t depth = stack->frames.count; depth-- > 0;) {
        const struct call_frame *frame = &stack->frames.items[depth];
        if (machine_is_kernel_address(machine, frame->return_address) !=
            machine_is_kernel_address(machine, target))
            return;
        if (frame->kind == FRAME_INTERRUPT || frame->kind == FRAME_SYSCALL) {
            call_stack_cut(stack, depth);
            return;
        }
    }
}

/* Unless all of a CPU is traced, tracing stops on the way into a context switch and starts on the way out. */
static void resume_in_kernel(struct call_stack *stack, const struct machine *machine, const struct task *task,
                             uint64_t address, enum flow_pause pause)
{
    if (call_stack_return_to(stack, address))
        return;
    for (size_t depth = stack->frames.count; depth > 0; depth--) {
        uint64_t site = frame_caller_address(&stack->frames.items[depth - 1]);
        if (!machine_is_kernel_address(machine, site))
            break;
        if (strcmp(raw_name_at(machine, task, site), "__schedule") == 0) {
            call_stack_cut(stack, depth);
            return;
        }
    }
    if (pause != PAUSE_OUTSIDE)
        stack_drop_kernel_calls(stack, machine);
}

static void resume_in_program(struct call_stack *stack, const struct machine *machine,
                              const struct task *task, uint64_t address, uint64_t expected,
                              enum flow_pause pause)
{
    if (pause == PAUSE_SYSCALL && top_is(stack, FRAME_HANDLED)) {
        expected = vec_last(&stack->frames)->return_address;
        pop(stack);
    }
    bool from_kernel = pause == PAUSE_SYSCALL || pause == PAUSE_INTERRUPT;
    if (from_kernel && expected - address <= LONGEST_SYSCALL)
        return;
    struct extent function = function_around(machine, task, address);
    const struct mapping *mapping = function.mapping;
    bool was_replaced = mapping && image_is_entry(mapping->image, mapping_position(mapping, address));
    if (!was_replaced && from_kernel && (!function.size || address == function.start))
        call_stack_push(stack, expected, FRAME_SIGNAL);
    else if (was_replaced || (!call_stack_return_to(stack, address) &&
                              !unwind_into(stack, function, expected, address) && pause != PAUSE_OUTSIDE))
        call_stack_restart(stack);
}

/* Only a signal or the end of its handler diverts a thread. It is next seen in the function that it went to.
 */
static void resume_diverted(struct call_stack *stack, const struct machine *machine, const struct task *task,
                            uint64_t address, uint64_t expected)
{
    if (top_is(stack, FRAME_HANDLED)) {
        struct extent function = function_around(machine, task, address);
        expected = vec_last(&stack->frames)->return_address;
        pop(stack);
        if (!function.size || holds(function, expected))
            return;
    }
    call_stack_push(stack, expected, FRAME_SIGNAL);
}

void stack_resume(struct call_stack *stack, const struct machine *machine, const struct task *task,
                  uint64_t address)
{
    uint64_t expected = stack->expected;
    enum flow_pause pause = stack->pause;
    bool was_in_kernel = machine_is_kernel_address(machine, expected);
    if (!expected || (address == expected && pause != PAUSE_OUTSIDE && !top_is(stack, FRAME_HANDLED))) {
        /* Nothing is known, or nothing has happened. */
    } else if (pause == PAUSE_DIVERTED) {
        resume_diverted(stack, machine, task, address, expected);
    } else if (machine_is_kernel_address(machine, address)) {
        if (was_in_kernel)
            resume_in_kernel(stack, machine, task, address, pause);
        else
            call_stack_push(stack, expected, pause == PAUSE_SYSCALL ? FRAME_SYSCALL : FRAME_INTERRUPT);
    } else {
        if (was_in_kernel) {
            stack_drop_kernel_calls(stack, machine);
            pause = top_is(stack, FRAME_SYSCALL)     ? PAUSE_SYSCALL
                    : top_is(stack, FRAME_INTERRUPT) ? PAUSE_INTERRUPT
                                                     : PAUSE_OUTSIDE;
        }
        if (was_in_kernel && pause != PAUSE_OUTSIDE) {
            expected = vec_last(&stack->frames)->return_address;
            pop(stack);
        }
        resume_in_program(stack, machine, task, address, expected, pause);
    }
    stack->expected = address;
    stack->pause = PAUSE_NONE;
}

void stack_forget_if_moved(struct call_stack *stack, uint64_t address)
{
    bool returned = stack->pause == PAUSE_OUTSIDE && stack->frames.count &&
                    vec_last(&stack->frames)->return_address == address;
    if (stack->pause && !returned && stack->expected - address > LONGEST_SYSCALL)
        call_stack_restart(stack);
}

static void pause_at(struct call_stack *stack, uint64_t expected, enum flow_pause pause)
{
    stack->expected = expected;
    stack->pause = (uint8_t)pause;
}

static void take_trap(struct call_stack *stack, const struct taken_branch *trap, uint64_t end)
{
    bool is_call = (trap->flags & BRANCH_FLAG_SYSCALL) || (trap->block && end != trap->from);
    if (trap->to && !(trap->flags & BRANCH_FLAG_TRACE_END))
        call_stack_push(stack, end, is_call ? FRAME_SYSCALL : FRAME_INTERRUPT);
    else
        pause_at(stack, end, is_call ? PAUSE_SYSCALL : PAUSE_INTERRUPT);
}

size_t stack_take_branch(struct call_stack *stack, const struct machine *machine,
                         const struct taken_branch *branch)
{
    uint32_t flags = branch->flags;
    const struct block *block = branch->block;
    /* A source that records only branches tells an interrupt by its coming from an instruction that is none.
     */
    if (!flags && block)
        flags = BRANCH_FLAG_ASYNC;
    uint64_t end =
        branch->from + (block && !(flags & BRANCH_FLAG_ASYNC) ? block_last_instruction(block).size : 0);
    bool leaves_kernel = (flags & BRANCH_FLAG_RETURN) && (flags & TRAP_FLAGS) &&
                         machine_is_kernel_address(machine, branch->from) &&
                         !machine_is_kernel_address(machine, branch->to);
    if (UNLIKELY(stack->pause) && branch->from && flags)
        stack_resume(stack, machine, branch->task, branch->from);

    size_t depth = SIZE_MAX;
    stack->in_thunk = false;
    if (leaves_kernel && !branch->to) {
        stack_drop_kernel_calls(stack, machine);
    } else if (leaves_kernel || !branch->from || !flags) {
        if (leaves_kernel)
            pause_at(stack, branch->from, PAUSE_NONE);
        if (branch->to)
            stack_resume(stack, machine, branch->task, branch->to);
    } else if ((flags & TRAP_FLAGS) && !(flags & BRANCH_FLAG_RETURN)) {
        take_trap(stack, branch, end);
        return stack->frames.count;
    } else if (flags & TRAP_FLAGS) {
        if (branch->to != end)
            leave_trap(stack, machine, branch->to);
    } else if (flags & BRANCH_FLAG_CALL) {
        take_call(stack, machine, branch, end);
    } else if (flags & BRANCH_FLAG_RETURN) {
        depth = take_return(stack, machine, branch);
    } else if ((flags & BRANCH_FLAG_TX_ABORT) || (block && block->moves_stack)) {
        take_far_jump(stack, machine, branch);
    }
    if ((flags & BRANCH_FLAG_TRACE_END) || !branch->to)
        pause_at(stack, branch->to ? branch->to : end, PAUSE_OUTSIDE);
    return MIN(depth, stack->frames.count);
}
