#include "capture/space.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PUSHF = 0x9c,
    POPF = 0x9d,
    INT3 = 0xcc,
};

struct error *space_create(int32_t tid, bool patching, struct space **space)
{
    int memory = proc_open_memory(tid);
    if (memory < 0)
        return error_errno(errno, "cannot open /proc/%d/mem to read the program's code", tid);
    *space = xmalloc(sizeof(**space));
    **space = (struct space){.users = 1, .memory = memory, .patching = patching};
    return NULL;
}

static bool write_byte(int memory, uint64_t address, uint8_t byte)
{
    return pwrite(memory, &byte, 1, (off_t)address) == 1;
}

/* Writes the original bytes of SPACE's breakpoints to MEMORY. */
static void restore_code(const struct space *space, int memory)
{
    for (size_t i = 0; space->patching && i < space->sites.capacity; i++) {
        const struct site *site = space->sites.slots[i].value;
        if (site && site->breakpoint)
            write_byte(memory, site->address, site->bytes[0]);
    }
}

struct error *space_fork(const struct space *parent, int32_t child, struct space **space)
{
    struct error *error = space_create(child, parent->patching, space);
    if (error)
        return error;
    restore_code(parent, (*space)->memory);
    (*space)->maps = proc_code_maps(child);
    return NULL;
}

void space_release(struct space *space)
{
    if (!space || --space->users)
        return;
    close(space->memory);
    code_maps_free(&space->maps);
    hashmap_free(&space->sites);
    arena_free(&space->arena);
    free(space);
}

void space_forget(struct space *space)
{
    restore_code(space, space->memory);
    hashmap_free(&space->sites);
    space->sites = (struct hashmap){0};
    arena_reset(&space->arena);
}

/* Leaves the space to single steps. */
static void stop_patching(struct space *space)
{
    restore_code(space, space->memory);
    space->patching = false;
}

struct site *space_known_site(const struct space *space, uint64_t address)
{
    return hashmap_get(&space->sites, address);
}

/* True of hlt, ud0, ud1, ud2 and xbegin, which are no branches but need not go on to the next instruction. */
static bool may_not_continue(const uint8_t *bytes)
{
    return bytes[0] == 0xf4 || (bytes[0] == 0xc7 && bytes[1] == 0xf8) ||
           (bytes[0] == 0x0f && (bytes[1] == 0x0b || bytes[1] == 0xb9 || bytes[1] == 0xff));
}

/* True if SITE is OPCODE, alone or after an operand-size prefix. */
static bool is_one_byte_opcode(const struct site *site, uint8_t opcode)
{
    return site->bytes[site->bytes[0] == 0x66 || site->bytes[0] == 0x48] == opcode;
}

static void decode_site(struct space *space, struct site *site)
{
    ssize_t size = pread(space->memory, site->bytes, sizeof(site->bytes), (off_t)site->address);
    size_t first_breakpoint = SIZE_MAX;
    for (ssize_t i = size - 1; i >= 0; i--) {
        const struct site *other = space_known_site(space, site->address + (uint64_t)i);
        if (other && other->breakpoint && space->patching) {
            site->bytes[i] = other->bytes[0];
            first_breakpoint = (size_t)i;
        }
    }
    struct insn *insn = &site->insn;
    if (size <= 0 || !insn_decode(ISA_X86_64, (struct bytes){site->bytes, (size_t)size}, site->address, insn))
        *insn = (struct insn){0};
    if (first_breakpoint < insn->length)
        stop_patching(space); /* two instructions overlap */

    site->system_call = insn->kind == INSN_SYSCALL || (site->bytes[0] == 0xcd && site->bytes[1] == 0x80);
    site->pushes_flags = is_one_byte_opcode(site, PUSHF);
    site->pops_flags = is_one_byte_opcode(site, POPF) || insn->kind == INSN_INTERRUPT_RETURN;
    site->needs_stop = !insn->length || site->pops_flags || insn->conditional || insn->indirect ||
                       insn->kind == INSN_INTERRUPT || may_not_continue(site->bytes);
}

struct site *space_site(struct space *space, uint64_t address)
{
    struct site *site = space_known_site(space, address);
    if (site)
        return site;
    const struct writer_mapping *mapping = code_maps_find(&space->maps, address, 1);
    bool stable = mapping && mapping->flags == MAP_PRIVATE && mapping->protection == (PROT_READ | PROT_EXEC);
    site = stable ? arena_alloc(&space->arena, sizeof(*site)) : &space->unstable;
    *site = (struct site){.address = address, .stable = stable};
    decode_site(space, site);
    if (stable)
        hashmap_put(&space->sites, address, site);
    return site;
}

static bool is_inside_another(const struct space *space, const struct site *site)
{
    for (unsigned back = 1; back < INSN_MAX_LENGTH; back++) {
        const struct site *other = space_known_site(space, site->address - back);
        if (other && other->insn.length > back)
            return true;
    }
    return false;
}

static void set_breakpoint(struct space *space, struct site *site)
{
    site->needs_stop = true;
    if (!space->patching || is_inside_another(space, site) || !write_byte(space->memory, site->address, INT3))
        stop_patching(space);
    else
        site->breakpoint = true;
}

bool space_arm(struct space *space, struct site *start)
{
    if (!space->patching || !start->stable)
        return false;
    for (struct site *site = start; !site->armed && !site->system_call; site = site->next) {
        struct site *next = NULL;
        if (!site->needs_stop)
            next = space_site(space, site->insn.kind == INSN_OTHER ? site->address + site->insn.length
                                                                   : site->insn.target);
        /* Only this walk's sites have a successor without being armed, so reaching one closes a loop. */
        if (!next || !next->stable || next == site || (next->next && !next->armed)) {
            set_breakpoint(space, site);
            break;
        }
        site->next = next;
    }
    for (struct site *site = start; site && !site->armed; site = site->next)
        site->armed = true;
    return space->patching;
}

void space_lift_breakpoint(struct space *space, const struct site *site, bool lifted)
{
    if (site->breakpoint && space->patching)
        write_byte(space->memory, site->address, lifted ? site->bytes[0] : INT3);
}
