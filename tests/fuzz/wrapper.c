#include "fuzz/wrapper.h"

#include "base/file.h"
#include "fuzz/fuzz.h"

#include <gelf.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 0x1000,
    MAX_SECTIONS = 24,
    FUNCTION_COUNT = 2,
};

struct wrapper {
    Elf *elf;
    struct text names;
    uint64_t next_offset;
};

static uint32_t add_name(struct wrapper *wrapper, const void *name, size_t length)
{
    size_t start = wrapper->names.size;
    text_add(&wrapper->names, name, length);
    text_add_char(&wrapper->names, '\0');
    return (uint32_t)start;
}

static Elf_Data *add_section(struct wrapper *wrapper, GElf_Shdr header, const void *contents)
{
    Elf_Scn *section = elf_newscn(wrapper->elf);
    Elf_Data *data = elf_newdata(section);
    *data = (Elf_Data){(void *)contents, header.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE, EV_CURRENT,
                       header.sh_size, .d_align = 1};
    header.sh_offset = wrapper->next_offset;
    header.sh_addr = header.sh_flags & SHF_ALLOC ? WRAPPED_BASE + header.sh_offset : 0;
    header.sh_addralign = 1;
    uint64_t step = header.sh_flags & SHF_ALLOC ? PAGE : 8;
    wrapper->next_offset += (header.sh_size + step - 1) / step * step;
    REQUIRE(gelf_update_shdr(section, &header));
    return data;
}

static void add_input_sections(struct wrapper *wrapper, const uint8_t *next, const uint8_t *end)
{
    next = memmem(next, (size_t)(end - next), "\f\f.", 3);
    for (size_t count = 0; next && count < MAX_SECTIONS; count++) {
        const uint8_t *name = next + 2;
        next = memmem(name, (size_t)(end - name), "\f\f.", 3);
        size_t size = (size_t)((next ? next : end) - name), length = strnlen((const char *)name, size);
        GElf_Shdr header = {.sh_name = add_name(wrapper, name, length),
                            .sh_type = SHT_PROGBITS,
                            .sh_flags = memmem(name, length, "debug", 5) ? 0 : SHF_ALLOC,
                            .sh_size = size - MIN(length + 1, size)};
        add_section(wrapper, header, name + MIN(length + 1, size));
    }
}

/* ROOM holds the symbols until the file is written. */
static void add_symbols(struct wrapper *wrapper, GElf_Sym room[static FUNCTION_COUNT + 1])
{
    size_t count, size = gelf_fsize(wrapper->elf, ELF_T_SYM, 1, EV_CURRENT);
    REQUIRE(elf_getshdrnum(wrapper->elf, &count) == 0);
    GElf_Shdr header = {.sh_name = add_name(wrapper, ".symtab", 7),
                        .sh_type = SHT_SYMTAB,
                        .sh_size = size * (FUNCTION_COUNT + 1),
                        .sh_link = (uint32_t)count + 1,
                        .sh_entsize = size};
    Elf_Data *data = add_section(wrapper, header, room);
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        GElf_Sym symbol = {.st_name = add_name(wrapper, i ? "_Z4lasti" : "first", i ? 8 : 5),
                           .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
                           .st_shndx = 1,
                           .st_size = WRAPPED_TEXT_SIZE / FUNCTION_COUNT};
        symbol.st_value = WRAPPED_TEXT + (uint64_t)i * symbol.st_size;
        REQUIRE(gelf_update_sym(data, i + 1, &symbol));
    }
}

static void add_headers(struct wrapper *wrapper, const struct arch *arch)
{
    size_t count;
    GElf_Ehdr header;
    REQUIRE(elf_getshdrnum(wrapper->elf, &count) == 0 && gelf_getehdr(wrapper->elf, &header));
    header.e_ident[EI_DATA] = arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    header.e_type = ET_EXEC;
    header.e_machine = arch->elf_machine;
    header.e_version = EV_CURRENT;
    header.e_phoff = sizeof(Elf64_Ehdr);
    header.e_shoff = wrapper->next_offset;
    header.e_shstrndx = (uint16_t)(count - 1);
    GElf_Phdr segment = {PT_LOAD,        PF_R | PF_X,    0,   WRAPPED_BASE, WRAPPED_BASE,
                         header.e_shoff, header.e_shoff, PAGE};
    REQUIRE(gelf_update_ehdr(wrapper->elf, &header) && gelf_newphdr(wrapper->elf, 1) &&
            gelf_update_phdr(wrapper->elf, 0, &segment));
}

struct wrapped_program wrap_sections(struct bytes input)
{
    /* seed_programs.py has the same list. */
    static const char *const names[] = {"x86_64", "i386", "aarch64", "arm",
                                        "ppc64",  "ppc",  "riscv64", "s390x"};
    static const uint8_t text[WRAPPED_TEXT_SIZE];
    struct wrapped_program program = {arch_find(names[input.data[0] % ARRAY_SIZE(names)])};
    elf_version(EV_CURRENT);
    int fd = memfd_create("program", 0);
    struct wrapper wrapper = {elf_begin(fd, ELF_C_WRITE, NULL), .next_offset = WRAPPED_TEXT - WRAPPED_BASE};
    REQUIRE(gelf_newehdr(wrapper.elf, program.arch->pointer_size == 8 ? ELFCLASS64 : ELFCLASS32));
    elf_flagelf(wrapper.elf, ELF_C_SET, ELF_F_LAYOUT);
    add_name(&wrapper, "", 0);

    GElf_Shdr code = {add_name(&wrapper, ".text", 5), SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR,
                      .sh_size = sizeof(text)};
    add_section(&wrapper, code, text);
    add_input_sections(&wrapper, input.data + 1, input.data + input.size);
    GElf_Sym symbols[FUNCTION_COUNT + 1] = {0};
    add_symbols(&wrapper, symbols);
    GElf_Shdr strings = {add_name(&wrapper, ".strtab", 7), SHT_STRTAB};
    strings.sh_size = wrapper.names.size;
    add_section(&wrapper, strings, wrapper.names.data);
    add_headers(&wrapper, program.arch);

    REQUIRE(elf_update(wrapper.elf, ELF_C_WRITE) > 0 && read_descriptor(fd, &program.file) == 0);
    elf_end(wrapper.elf);
    close(fd);
    text_free(&wrapper.names);
    return program;
}

void map_wrapped_program(struct writer *writer)
{
    writer_mmap(
        writer, &(struct writer_identity){.pid = 7, .tid = 7},
        &(struct writer_mapping){
            .start = WRAPPED_BASE, .size = 0x100000, .protection = PROT_READ | PROT_EXEC, .path = "/code"});
}
