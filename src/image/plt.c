/* Names the stubs through which a program calls other files. No symbol table has them. */
#include "image/elf_symbols.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* A slot of the global offset table, and what the dynamic linker puts there. */
struct got_slot {
    uint64_t address;
    const char *name;  /* empty if the relocation has no symbol */
    uint64_t resolver; /* the address of an indirect function's resolver, or 0 */
};

typedef VEC(struct got_slot) slot_list;

struct plt {
    const struct elf_file *elf;
    const struct symbol_table *known;
    struct symbol_table stubs;
    struct arena *names;
    unsigned flags;
};

static int compare_slots(const void *a, const void *b)
{
    uint64_t left = ((const struct got_slot *)a)->address, right = ((const struct got_slot *)b)->address;
    return COMPARE(left, right);
}

/* With NAMED_ONLY, leaves out the relative relocations, of which a large program has a great many. */
static void read_slots(const struct elf_file *elf, const struct elf_section *section, bool named_only,
                       slot_list *slots)
{
    if (!section)
        return;
    Elf_Data *entries = elf_file_entries(elf, section);
    struct elf_symbols symbols = elf_symbols_open(elf, elf_file_section_at(elf, section->header.sh_link));
    GElf_Rela entry;
    for (int i = 0; symbols.entries && i < INT_MAX && elf_relocation_get(section, entries, i, &entry); i++) {
        if (named_only && !GELF_R_SYM(entry.r_info))
            continue;
        GElf_Sym symbol;
        const char *name = elf_symbols_get(&symbols, GELF_R_SYM(entry.r_info), &symbol);
        bool indirect = elf->header.e_machine == EM_X86_64 && GELF_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE;
        vec_push(slots, (struct got_slot){entry.r_offset, name ? name : "",
                                          indirect ? (uint64_t)entry.r_addend : 0});
    }
    if (elf->header.e_machine == EM_X86_64 || elf->header.e_machine == EM_386)
        vec_sort(slots, compare_slots);
}

/* The slot through which the x86-64 stub at OFFSET in SECTION jumps, or NULL. */
static const struct got_slot *slot_used_by(const struct plt *plt, const struct elf_section *section,
                                           uint64_t offset, const slot_list *slots)
{
    static const struct {
        const char *start;
        size_t length;
    } preludes[] = {
        {"\xf3\x0f\x1e\xfa", 4} /* endbr64 */, {"\x41\xbb", 6} /* mov $N,%r11d */, {"\xf2", 1} /* bnd */};
    uint8_t code[24] = {0};
    struct bytes stub = bytes_from(elf_file_bytes(plt->elf, section), offset, sizeof(code));
    if (plt->elf->header.e_machine != EM_X86_64 || !stub.size || !slots->count)
        return NULL;
    memcpy(code, stub.data, stub.size);
    size_t at = 0;
    for (size_t i = 0; i < ARRAY_SIZE(preludes); i++)
        if (memcmp(code + at, preludes[i].start, strlen(preludes[i].start)) == 0)
            at += preludes[i].length;
    if (code[at] != 0xff || code[at + 1] != 0x25)
        return NULL;
    struct reader operand = reader_make(code + at + 2, 4, HOST_IS_BIG_ENDIAN);
    struct got_slot key = {section->header.sh_addr + offset + at + 6 + (uint64_t)(int32_t)read_u32(&operand)};
    return bsearch(&key, slots->items, slots->count, sizeof(key), compare_slots);
}

static const char *target_name(const struct plt *plt, const struct got_slot *slot)
{
    if (!slot || *slot->name)
        return slot ? slot->name : NULL;
    uint64_t position;
    if (!slot->resolver || !elf_file_offset(plt->elf, slot->resolver, &position))
        return NULL;
    const struct symbol *resolver = symbol_table_find(plt->known, position);
    return resolver && resolver->start == position && (resolver->flags & SYMBOL_IFUNC) ? resolver->raw_name
                                                                                       : NULL;
}

static void add_stub(struct plt *plt, uint64_t position, uint64_t size, const struct got_slot *slot)
{
    /* mold names its stubs in the symbol table. */
    const struct symbol *own = symbol_table_find(plt->known, position);
    if (own && own->start == position && strstr(own->raw_name, "$plt"))
        return;
    const char *name = target_name(plt, slot);
    if (!name) {
        char text[32];
        snprintf(text, sizeof(text), "offset_%#" PRIx64, position);
        name = arena_strdup(plt->names, text);
    }
    symbol_table_add(&plt->stubs, position, size, name, STB_GLOBAL,
                     plt->flags | SYMBOL_PLT | SYMBOL_FUNCTION);
}

/* The stubs of functions whose address is also taken, which are bound at start-up. */
static void add_eager_stubs(struct plt *plt)
{
    const struct elf_section *section = elf_file_section(plt->elf, ".plt.got");
    if (!section || section->header.sh_entsize < 8)
        return;
    /* perf names these only where addresses equal file offsets. */
    slot_list slots = {0};
    if (section->header.sh_addr == section->header.sh_offset)
        read_slots(plt->elf, elf_file_section(plt->elf, ".rela.dyn"), true, &slots);
    uint64_t size = elf_file_bytes(plt->elf, section).size, step = MIN(section->header.sh_entsize, size);
    for (uint64_t offset = 0; offset < size; offset += step)
        add_stub(plt, section->header.sh_offset + offset, step, slot_used_by(plt, section, offset, &slots));
    vec_free(&slots);
}

struct plt_layout {
    uint64_t header, entry; /* sizes in bytes */
};

/* The layout that fits COUNT stubs into SECTION exactly, or else the architecture's usual one. */
static struct plt_layout choose_layout(unsigned machine, const GElf_Shdr *section, size_t count)
{
    static const struct {
        unsigned machine;
        struct plt_layout layout;
    } layouts[] = {
        {EM_ARM, {20, 12}},     {EM_ARM, {32, 16}},   {EM_AARCH64, {32, 16}},
        {EM_AARCH64, {32, 24}}, {EM_RISCV, {32, 16}}, {EM_S390, {32, 32}},
    };
    struct plt_layout usual = {section->sh_entsize, section->sh_entsize};
    if ((machine == EM_X86_64 || machine == EM_386) && usual.entry != 8 && usual.entry != 16)
        usual.header = usual.entry = section->sh_addralign == 8 ? 8 : 16;
    for (size_t i = ARRAY_SIZE(layouts); i--;) {
        if (layouts[i].machine != machine)
            continue;
        usual = layouts[i].layout;
        if (usual.header + count * usual.entry == section->sh_size)
            break;
    }
    if (count * usual.entry == section->sh_size)
        usual.header = 0;
    return usual;
}

/* GNU ld puts "bx pc" and a filler before an Arm stub to which Thumb code jumps. Returns their size, or 0. */
static uint64_t thumb_prelude(const struct elf_file *elf, const struct elf_section *section, uint64_t offset)
{
    struct bytes code = bytes_from(elf_file_bytes(elf, section), offset, 2);
    return elf->header.e_machine == EM_ARM && code.size == 2 && memcmp(code.data, "\x78\x47", 2) == 0 ? 4 : 0;
}

/* Adds the stubs of SECTION, one for each of SLOTS, and returns the size of the header before them. */
static uint64_t add_lazy_stubs(struct plt *plt, const struct elf_section *section, const slot_list *slots)
{
    struct plt_layout layout = choose_layout(plt->elf->header.e_machine, &section->header, slots->count);
    uint64_t size = elf_file_bytes(plt->elf, section).size;
    if (!layout.entry || layout.entry > size)
        return 0;
    /* mold's header is twice as long as other linkers'. */
    if (layout.header && !slot_used_by(plt, section, layout.header, slots) &&
        slot_used_by(plt, section, layout.header * 2, slots))
        layout.header *= 2;
    uint64_t offset = layout.header;
    for (size_t i = 0; i < slots->count && offset < size; i++) {
        const struct got_slot *used = slot_used_by(plt, section, offset, slots);
        uint64_t length = thumb_prelude(plt->elf, section, offset) + layout.entry;
        add_stub(plt, section->header.sh_offset + offset, length, used ? used : &slots->items[i]);
        offset += length;
    }
    return layout.header;
}

void import_plt_stubs(struct symbol_table *table, const struct elf_file *elf, unsigned flags,
                      struct arena *names)
{
    const struct elf_section *section = elf_file_section(elf, ".plt");
    if (!section || !elf_section_is_code(section))
        return;
    symbol_table_index(table);
    struct plt plt = {.elf = elf, .known = table, .names = names, .flags = flags};
    add_eager_stubs(&plt);

    slot_list slots = {0};
    const struct elf_section *relocations = elf_file_section(elf, ".rela.plt");
    read_slots(elf, relocations ? relocations : elf_file_section(elf, ".rel.plt"), false, &slots);
    /* With indirect branch tracking the stubs that programs call are in a second section. */
    const struct elf_section *second = elf_file_section(elf, ".plt.sec");
    uint64_t header = add_lazy_stubs(&plt, second ? second : section, &slots);
    vec_free(&slots);

    uint64_t start = section->header.sh_offset;
    struct symbol *before = (struct symbol *)symbol_table_find(table, start);
    if (before && before->start < start)
        before->size = start - before->start;
    if (second || header)
        symbol_table_add(table, start, second ? section->header.sh_size : header, ".plt", STB_GLOBAL,
                         SYMBOL_FUNCTION);
    vec_for_each (stub, &plt.stubs.symbols)
        vec_push(&table->symbols, *stub);
    symbol_table_free(&plt.stubs);
}
