#include "capture/tracee_memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PUSHF = 0x9c,
    POPF = 0x9d,
    INT3 = 0xcc,
};

struct error *tracee_memory_create(int32_t tid, bool patching, struct tracee_memory **memory)
{
    int fd = proc_open_memory(tid);
    if (fd < 0)
        return error_errno(errno, "cannot open /proc/%d/mem to read the program's code", tid);
    *memory = xmalloc(sizeof(**memory));
    **memory = (struct tracee_memory){.users = 1, .fd = fd, .patching = patching};
    return NULL;
}

static bool write_byte(int fd, uint64_t address, uint8_t byte)
{
    return pwrite(fd, &byte, 1, (off_t)address) == 1;
}

/* Writes the original bytes of MEMORY's breakpoints to FD. */
static void restore_code(const struct tracee_memory *memory, int fd)
{
    if (!memory->patching)
        return;
    map_for_each (slot, &memory->sites) {
        const struct code_site *site = slot->value;
        if (site->breakpoint)
            write_byte(fd, site->address, site->bytes[0]);
    }
}

struct error *tracee_memory_fork(const struct tracee_memory *parent, int32_t child,
                                 struct tracee_memory **memory)
{
    struct error *error = tracee_memory_create(child, parent->patching, memory);
    if (error)
        return error;
    restore_code(parent, (*memory)->fd);
    (*memory)->maps = proc_code_maps(child);
    return NULL;
}

void tracee_memory_release(struct tracee_memory *memory)
{
    if (!memory || --memory->users)
        return;
    close(memory->fd);
    code_maps_free(&memory->maps);
    hashmap_free(&memory->sites);
    arena_free(&memory->arena);
    free(memory);
}

void tracee_memory_forget(struct tracee_memory *memory)
{
    restore_code(memory, memory->fd);
    hashmap_free(&memory->sites);
    memory->sites = (struct hashmap){0};
    arena_reset(&memory->arena);
}

/* Leaves the space to single steps. */
static void stop_patching(struct tracee_memory *memory)
{
    restore_code(memory, memory->fd);
    memory->patching = false;
}

struct code_site *tracee_memory_known_site(const struct tracee_memory *memory, uint64_t address)
{
    return hashmap_get(&memory->sites, address);
}

/* True of hlt, ud0, ud1, ud2 and xbegin, which are no branches but need not go on to the next instruction. */
static bool may_not_continue(const uint8_t *bytes)
{
    return bytes[0] == 0xf4 || (bytes[0] == 0xc7 && bytes[1] == 0xf8) ||
           (bytes[0] == 0x0f && (bytes[1] == 0x0b || bytes[1] == 0xb9 || bytes[1] == 0xff));
}

/* True if SITE is OPCODE, alone or after an operand-size prefix. */
static bool is_one_byte_opcode(const struct code_site *site, uint8_t opcode)
{
    return site->bytes[site->bytes[0] == 0x66 || site->bytes[0] == 0x48] == opcode;
}

static void decode_site(struct tracee_memory *memory, struct code_site *site)
{
    ssize_t size = pread(memory->fd, site->bytes, sizeof(site->bytes), (off_t)site->address);
    size_t first_breakpoint = SIZE_MAX;
    for (ssize_t i = size - 1; i >= 0; i--) {
        const struct code_site *other = tracee_memory_known_site(memory, site->address + (uint64_t)i);
        if (other && other->breakpoint && memory->patching) {
            site->bytes[i] = other->bytes[0];
            first_breakpoint = (size_t)i;
        }
    }
    struct insn *insn = &site->insn;
    if (size <= 0 || !insn_decode(ISA_X86_64, (struct bytes){site->bytes, (size_t)size}, site->address, insn))
        *insn = (struct insn){0};
    if (first_breakpoint < insn->length)
        stop_patching(memory); /* two instructions overlap */

    site->system_call = insn->kind == INSN_SYSCALL || (site->bytes[0] == 0xcd && site->bytes[1] == 0x80);
    site->pushes_flags = is_one_byte_opcode(site, PUSHF);
    site->pops_flags = is_one_byte_opcode(site, POPF) || insn->kind == INSN_INTERRUPT_RETURN;
    site->needs_stop = !insn->length || site->pops_flags || insn->conditional || insn->indirect ||
                       insn->kind == INSN_INTERRUPT || may_not_continue(site->bytes);
}

struct code_site *tracee_memory_site(struct tracee_memory *memory, uint64_t address)
{
    struct code_site *site = tracee_memory_known_site(memory, address);
    if (site)
        return site;
    const struct writer_mapping *mapping = code_maps_find(&memory->maps, address, 1);
    bool stable = mapping && mapping->flags == MAP_PRIVATE && mapping->protection == (PROT_READ | PROT_EXEC);
    site = stable ? arena_alloc(&memory->arena, sizeof(*site)) : &memory->unstable;
    *site = (struct code_site){.address = address, .stable = stable};
    decode_site(memory, site);
    if (stable)
        hashmap_put(&memory->sites, address, site);
    return site;
}

static bool is_inside_another(const struct tracee_memory *memory, const struct code_site *site)
{
    for (unsigned back = 1; back < INSN_MAX_LENGTH; back++) {
        const struct code_site *other = tracee_memory_known_site(memory, site->address - back);
        if (other && other->insn.length > back)
            return true;
    }
    return false;
}

static void set_breakpoint(struct tracee_memory *memory, struct code_site *site)
{
    site->needs_stop = true;
    if (!memory->patching || is_inside_another(memory, site) || !write_byte(memory->fd, site->address, INT3))
        stop_patching(memory);
    else
        site->breakpoint = true;
}

bool tracee_memory_arm(struct tracee_memory *memory, struct code_site *start)
{
    if (!memory->patching || !start->stable)
        return false;
    for (struct code_site *site = start; !site->armed && !site->system_call; site = site->next) {
        struct code_site *next = NULL;
        if (!site->needs_stop)
            next =
                tracee_memory_site(memory, site->insn.kind == INSN_OTHER ? site->address + site->insn.length
                                                                         : site->insn.target);
        /* Only this walk's sites have a successor without being armed, so reaching one closes a loop. */
        if (!next || !next->stable || next == site || (next->next && !next->armed)) {
            set_breakpoint(memory, site);
            break;
        }
        site->next = next;
    }
    for (struct code_site *site = start; site && !site->armed; site = site->next)
        site->armed = true;
    return memory->patching;
}

void tracee_memory_lift_breakpoint(struct tracee_memory *memory, const struct code_site *site, bool lifted)
{
    if (site->breakpoint && memory->patching)
        write_byte(memory->fd, site->address, lifted ? site->bytes[0] : INT3);
}
