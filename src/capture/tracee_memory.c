#ifdef __x86_64__
#include "capture/tracee_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PUSHF = 0x9c,
    POPF = 0x9d,
    INT3 = 0xcc,
};

static void close_files(struct tracee_memory *memory)
{
    if (memory->memory_fd >= 0)
        close(memory->memory_fd);
    if (memory->maps_fd >= 0)
        close(memory->maps_fd);
    memory->memory_fd = memory->maps_fd = -1;
}

void tracee_memory_keep_open(struct tracee_memory *memory, int32_t tid)
{
    if (memory->memory_fd < 0 && (memory->memory_fd = proc_open(tid, "mem", O_RDWR)) >= 0)
        memory->maps_fd = proc_open(tid, "maps", O_RDONLY);
}

struct tracee_memory *tracee_memory_create(int32_t tid)
{
    struct tracee_memory memory = {.users = 1, .memory_fd = -1, .maps_fd = -1, .maps_are_stale = true};
    tracee_memory_keep_open(&memory, tid);
    if (memory.memory_fd < 0)
        return NULL;
    /* There can be more processes than files, so those that come late open theirs for each use. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 ||
        (rlim_t)MAX(memory.memory_fd, memory.maps_fd) > files.rlim_cur / 2)
        close_files(&memory);
    return memcpy(xmalloc(sizeof(memory)), &memory, sizeof(memory));
}

void tracee_memory_inherit(struct tracee_memory *memory, const struct tracee_memory *parent)
{
    map_for_each (slot, &parent->breakpoints) {
        struct breakpoint *copy = memcpy(xmalloc(sizeof(*copy)), slot->value, sizeof(*copy));
        copy->is_planted = true; /* the parent may have lost it only since the fork */
        hashmap_put(&memory->breakpoints, slot->key, copy);
    }
    vec_for_each (span, &parent->maps.keyed.spans)
        vec_push(&memory->maps.keyed.spans, *span);
    memory->has_new_code = parent->has_new_code;
    memory->maps.may_have_userfaults = parent->maps.may_have_userfaults;
}

void tracee_memory_miss_calls(struct tracee_memory *memory)
{
    memory->has_unseen_calls = memory->maps.may_have_userfaults = true;
}

static void free_with_values(struct hashmap *map)
{
    map_for_each (slot, map)
        free(slot->value);
    hashmap_free(map);
}

void tracee_memory_release(struct tracee_memory *memory)
{
    if (!memory || --memory->users)
        return;
    close_files(memory);
    process_maps_free(&memory->maps);
    code_maps_free(&memory->told_maps);
    free_with_values(&memory->told_pages);
    free_with_values(&memory->breakpoints);
    hashmap_free(&memory->sites);
    arena_free(&memory->arena);
    free(memory);
}

void tracee_memory_read_maps(struct tracee_memory *memory, int32_t tid)
{
    /* The file that is kept open lasts only as long as the thread whose it is. */
    int fd = proc_open(tid, "maps", O_RDONLY);
    process_maps_read(&memory->maps, fd < 0 ? memory->maps_fd : fd);
    if (fd >= 0)
        close(fd);
}

static size_t transfer(const struct tracee_memory *memory, int32_t tid, uint64_t address, void *bytes,
                       size_t size, bool writing)
{
    int fd = memory->memory_fd < 0 ? proc_open(tid, "mem", O_RDWR) : memory->memory_fd;
    ssize_t count =
        writing ? pwrite(fd, bytes, size, (off_t)address) : pread(fd, bytes, size, (off_t)address);
    if (fd != memory->memory_fd)
        close(fd);
    return count < 0 ? 0 : (size_t)count;
}

static bool write_byte(const struct tracee_memory *memory, int32_t tid, uint64_t address, uint8_t byte)
{
    return transfer(memory, tid, address, &byte, 1, true);
}

static const struct breakpoint *planted_at(const struct tracee_memory *memory, uint64_t address)
{
    const struct breakpoint *breakpoint = hashmap_get(&memory->breakpoints, address);
    return breakpoint && breakpoint->is_planted ? breakpoint : NULL;
}

static void hide_breakpoints(const struct tracee_memory *memory, uint64_t address, uint8_t *bytes,
                             size_t size)
{
    for (size_t i = 0; memory->breakpoints.count && i < size; i++) {
        const struct breakpoint *breakpoint = bytes[i] == INT3 ? planted_at(memory, address + i) : NULL;
        if (breakpoint)
            bytes[i] = breakpoint->original;
    }
}

size_t tracee_memory_read(const struct tracee_memory *memory, int32_t tid, uint64_t address, void *bytes,
                          size_t size)
{
    size = transfer(memory, tid, address, bytes, size, false);
    hide_breakpoints(memory, address, bytes, size);
    return size;
}

/* The bytes at ADDRESS that the thread could run, of which it stores up to INSN_MAX_LENGTH. */
static size_t fetch(const struct tracee_memory *memory, struct emulator *emulator, uint64_t address,
                    uint8_t *bytes)
{
    size_t size = 0;
    while (size < INSN_MAX_LENGTH && code_maps_find(&memory->maps.code, address + size, 1)) {
        size_t part = MIN(INSN_MAX_LENGTH - size, PAGE_BYTES - (address + size) % PAGE_BYTES);
        if (!page_cache_read(emulator->pages, address + size, bytes + size, part) &&
            transfer(memory, emulator->tid, address + size, bytes + size, part, false) != part)
            break;
        size += part;
    }
    hide_breakpoints(memory, address, bytes, size);
    return size;
}

/* True if CODE is OPCODE, alone or after an operand-size prefix. */
static bool is_one_byte_opcode(const uint8_t *code, uint8_t opcode)
{
    return code[code[0] == 0x66 || code[0] == 0x48] == opcode;
}

void tracee_memory_decode(const struct tracee_memory *memory, struct emulator *emulator,
                          struct code_site *site)
{
    uint8_t bytes[INSN_MAX_LENGTH] = {0};
    size_t size = fetch(memory, emulator, site->address, bytes);
    struct insn *insn = &site->insn;
    if (insn->length && insn->length <= size && memcmp(bytes, site->operation->bytes, insn->length) == 0)
        return;
    if (!size || !insn_decode(ISA_X86_64, (struct bytes){bytes, size}, site->address, insn))
        *insn = (struct insn){0};
    site->operation = operation_for(&emulator->operations, (struct bytes){bytes, insn->length});
    site->system_call = insn->kind == INSN_SYSCALL || (bytes[0] == 0xcd && bytes[1] == 0x80);
    site->pushes_flags = is_one_byte_opcode(bytes, PUSHF);
    site->pops_flags = is_one_byte_opcode(bytes, POPF) || insn->kind == INSN_INTERRUPT_RETURN;
}

struct code_site *tracee_memory_site(struct tracee_memory *memory, uint64_t address)
{
    struct code_site *site = hashmap_get(&memory->sites, address);
    if (!site) {
        site = arena_alloc(&memory->arena, sizeof(*site));
        *site = (struct code_site){.address = address};
        hashmap_put(&memory->sites, address, site);
    }
    return site;
}

void tracee_memory_forget(struct tracee_memory *memory)
{
    hashmap_free(&memory->sites);
    memory->sites = (struct hashmap){0};
    arena_reset(&memory->arena);
}

struct breakpoint *tracee_memory_plant(struct tracee_memory *memory, int32_t tid, uint64_t address)
{
    struct breakpoint *breakpoint = hashmap_get(&memory->breakpoints, address);
    uint8_t byte;
    if (!transfer(memory, tid, address, &byte, 1, false))
        return NULL;
    /* An int3 that is not known is the program's own. */
    if (byte == INT3)
        return breakpoint;
    if (!write_byte(memory, tid, address, INT3))
        return NULL;
    if (!breakpoint)
        hashmap_put(&memory->breakpoints, address, breakpoint = xmalloc(sizeof(*breakpoint)));
    *breakpoint = (struct breakpoint){.original = byte, .is_planted = true};
    return breakpoint;
}

void tracee_memory_lift(const struct tracee_memory *memory, int32_t tid, uint64_t address, bool lifted)
{
    const struct breakpoint *breakpoint = planted_at(memory, address);
    if (breakpoint)
        write_byte(memory, tid, address, lifted ? breakpoint->original : INT3);
}

void tracee_memory_unplant(struct tracee_memory *memory, int32_t tid)
{
    map_for_each (slot, &memory->breakpoints) {
        struct breakpoint *breakpoint = slot->value;
        uint8_t byte;
        /* Its library may have just been unloaded. */
        if (breakpoint->is_planted && transfer(memory, tid, slot->key, &byte, 1, false) &&
            (byte != INT3 || write_byte(memory, tid, slot->key, breakpoint->original)))
            breakpoint->is_planted = false;
    }
}
#endif
