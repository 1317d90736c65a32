#ifdef __x86_64__
#include "capture/emulate.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    DIRECTION_FLAG = 1 << 10,
    VECTOR_ALIGNMENT = 64,
};

void emulator_init(struct emulator *emulator)
{
    static struct vector_state vectors;
    *emulator = (struct emulator){.pages = page_cache_create(), .vectors = &vectors};
}

void emulator_free(struct emulator *emulator)
{
    operation_table_free(&emulator->operations);
    page_cache_destroy(emulator->pages);
}

void emulator_begin(struct emulator *emulator, int32_t tid, const struct process_maps *maps)
{
    if (emulator->tid != tid)
        page_cache_reset(emulator->pages, tid, maps);
    emulator->tid = tid;
}

static bool fetch_vectors(struct emulator *emulator)
{
    struct iovec area = {emulator->vectors, sizeof(*emulator->vectors)};
    if (!emulator->vectors_size && ptrace(PTRACE_GETREGSET, emulator->tid, NT_X86_XSTATE, &area) == 0 &&
        area.iov_len < sizeof(*emulator->vectors))
        emulator->vectors_size = area.iov_len;
    return emulator->vectors_size && host_cpu_takes(emulator->vectors);
}

void emulator_end(struct emulator *emulator)
{
    page_cache_flush(emulator->pages);
    if (emulator->vectors_size)
        ptrace(PTRACE_SETREGSET, emulator->tid, NT_X86_XSTATE,
               &(struct iovec){emulator->vectors, emulator->vectors_size});
    emulator->vectors_size = 0;
}

static unsigned long long *word(const struct user_regs_struct *registers, unsigned index)
{
    return (unsigned long long *)((uintptr_t)registers + index * sizeof(uint64_t));
}

static uint64_t address_of(const struct user_regs_struct *registers, const struct x86_operation *operation)
{
    const struct operation_operand *operand = &operation->operand;
    uint64_t address = (uint64_t)operand->displacement;
    if (operand->base == NEXT_INSTRUCTION)
        address += registers->rip + operation->length;
    else if (operand->base != NO_REGISTER)
        address += *word(registers, operand->base);
    if (operand->index != NO_REGISTER)
        address += *word(registers, operand->index) * operand->scale;
    if (operand->segment_base != NO_REGISTER)
        address += *word(registers, operand->segment_base);
    return address;
}

void emulator_expect(struct emulator *emulator, const struct user_regs_struct *registers,
                     const struct x86_operation *operation)
{
    if (operation->writes_memory && operation->kind == OPERATION_NATIVE)
        page_cache_forget(emulator->pages, address_of(registers, operation), operation->operand.size);
    else if (operation->writes_memory)
        emulator_forget(emulator);
}

static bool load_word(struct emulator *emulator, uint64_t address, uint64_t *value)
{
    const uint8_t *copy = page_cache_at(emulator->pages, address, sizeof(*value), false);
    return copy ? memcpy(value, copy, sizeof(*value)) != NULL
                : page_cache_read(emulator->pages, address, value, sizeof(*value));
}

static bool value_of(struct emulator *emulator, const struct user_regs_struct *registers,
                     const struct x86_operation *operation, uint64_t *value)
{
    const struct operation_operand *operand = &operation->operand;
    if (operand->kind == OPERAND_MEMORY)
        return load_word(emulator, address_of(registers, operation), value);
    *value =
        operand->kind == OPERAND_REGISTER ? *word(registers, operand->base) : (uint64_t)operand->displacement;
    if (operand->kind == OPERAND_RELATIVE)
        *value += registers->rip + operation->length;
    return true;
}

static bool push(struct emulator *emulator, struct user_regs_struct *registers, uint64_t value)
{
    uint8_t *copy = page_cache_at(emulator->pages, registers->rsp - sizeof(value), sizeof(value), true);
    if (!copy)
        return false;
    memcpy(copy, &value, sizeof(value));
    registers->rsp -= sizeof(value);
    return true;
}

/* Runs OPERATION with OPERAND, which may be NULL, in place of its operand in memory. */
static bool run_on(struct emulator *emulator, struct user_regs_struct *registers,
                   const struct x86_operation *operation, uint8_t *operand)
{
    unsigned long long *pointer = operand ? word(registers, operation->pointer) : NULL;
    unsigned long long *stack =
        operation->stack_pointer != NO_REGISTER ? word(registers, operation->stack_pointer) : NULL;
    uint64_t in_pointer = pointer ? *pointer : 0, in_stack = stack ? *stack : 0;
    if (pointer)
        *pointer = (uintptr_t)operand;
    if (stack)
        *stack = registers->rsp;
    bool done = host_cpu_run(operation->code, registers, operation->uses_vectors ? emulator->vectors : NULL);
    if (pointer)
        *pointer = in_pointer;
    if (stack) {
        registers->rsp = *stack;
        *stack = in_stack;
    }
    return done;
}

/* For an operand that lies in two pages, or in shared memory, to which only the program can store at once. */
static bool run_on_copy(struct emulator *emulator, struct user_regs_struct *registers,
                        const struct x86_operation *operation, uint64_t address)
{
    _Alignas(VECTOR_ALIGNMENT) uint8_t room[2 * VECTOR_ALIGNMENT];
    uint8_t *copy = room + address % VECTOR_ALIGNMENT;
    size_t size = operation->operand.size;
    if (operation->writes_memory && !(page_cache_at(emulator->pages, address, 1, true) &&
                                      page_cache_at(emulator->pages, address + size - 1, 1, true)))
        return false;
    return page_cache_read(emulator->pages, address, copy, size) &&
           run_on(emulator, registers, operation, copy) &&
           (!operation->writes_memory || page_cache_write(emulator->pages, address, copy, size));
}

static bool run_native(struct emulator *emulator, struct user_regs_struct *registers,
                       const struct x86_operation *operation)
{
    if (operation->uses_vectors && !fetch_vectors(emulator))
        return false;
    if (!operation->operand.kind)
        return run_on(emulator, registers, operation, NULL);
    uint64_t address = address_of(registers, operation);
    uint8_t *copy =
        page_cache_at(emulator->pages, address, operation->operand.size, operation->writes_memory);
    return copy ? run_on(emulator, registers, operation, copy)
                : run_on_copy(emulator, registers, operation, address);
}

/* A step would trap after each element. Like the processor, it leaves the registers at what remains. */
static bool repeat_string(struct emulator *emulator, struct user_regs_struct *registers,
                          const struct x86_operation *operation)
{
    uint8_t bytes[PAGE_BYTES];
    bool copies = operation->kind == OPERATION_COPY;
    size_t width = operation->width;
    while (registers->rcx && !(registers->eflags & DIRECTION_FLAG)) {
        uint64_t room = PAGE_BYTES - registers->rdi % PAGE_BYTES;
        if (room < width)
            break;  /* an element in two pages is stored whole or not at all */
        if (copies) /* it may read what it has just written */
            room =
                MIN(MIN(room, PAGE_BYTES - registers->rsi % PAGE_BYTES), registers->rdi - registers->rsi - 1);
        size_t count = MIN(MAX(room / width, 1), registers->rcx), size = count * width;
        for (size_t i = 0; !copies && i < size; i++)
            bytes[i] = (uint8_t)(registers->rax >> 8 * (i & (width - 1)));
        if ((copies && !page_cache_read(emulator->pages, registers->rsi, bytes, size)) ||
            !page_cache_write(emulator->pages, registers->rdi, bytes, size))
            break;
        registers->rcx -= count;
        registers->rdi += size;
        registers->rsi += copies ? size : 0;
    }
    return !registers->rcx;
}

static bool condition_holds(unsigned condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    bool overflow = flags >> 11 & 1, less = sign != overflow;
    const bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return tests[condition >> 1 & 7] != (condition & 1);
}

static bool branch(struct emulator *emulator, struct user_regs_struct *registers,
                   const struct x86_operation *operation)
{
    uint64_t target = registers->rip + operation->length, end = target;
    bool returns = operation->kind == OPERATION_RETURN;
    if (operation->kind != OPERATION_JUMP_IF || condition_holds(operation->condition, registers->eflags)) {
        /* A branch to an address that is not canonical faults on the branch itself. */
        if (!(returns ? load_word(emulator, registers->rsp, &target)
                      : value_of(emulator, registers, operation, &target)) ||
            target >> 47 || (operation->kind == OPERATION_CALL && !push(emulator, registers, end)))
            return false;
    }
    registers->rsp += returns ? sizeof(target) : 0;
    registers->rip = target;
    return true;
}

static bool pop(struct emulator *emulator, struct user_regs_struct *registers, uint64_t top,
                unsigned long long *destination)
{
    uint64_t value;
    if (!load_word(emulator, top, &value))
        return false;
    registers->rsp = top + sizeof(value);
    *destination = value;
    return true;
}

bool emulate(struct emulator *emulator, struct user_regs_struct *registers,
             const struct x86_operation *operation, bool alone)
{
    bool done = true;
    uint64_t value;
    switch ((enum operation_kind)operation->kind) {
    case OPERATION_STEP:
        return false;
    case OPERATION_NOTHING:
        break;
    case OPERATION_NATIVE:
        done = (alone || !operation->is_atomic) && run_native(emulator, registers, operation);
        break;
    case OPERATION_LEA:
        value = address_of(registers, operation);
        *word(registers, operation->destination) = operation->width == 4 ? (uint32_t)value : value;
        break;
    case OPERATION_PUSH:
        done = value_of(emulator, registers, operation, &value) && push(emulator, registers, value);
        break;
    case OPERATION_POP:
        done = pop(emulator, registers, registers->rsp, word(registers, operation->destination));
        break;
    case OPERATION_LEAVE:
        done = pop(emulator, registers, registers->rbp, &registers->rbp);
        break;
    case OPERATION_COPY:
    case OPERATION_FILL:
        done = repeat_string(emulator, registers, operation);
        break;
    case OPERATION_JUMP_IF:
    case OPERATION_JUMP:
    case OPERATION_CALL:
    case OPERATION_RETURN:
        return branch(emulator, registers, operation);
    }
    registers->rip += done ? operation->length : 0;
    return done;
}
#endif
