#include "arch/arch.h"

#include "base/reader.h"
#include "base/text.h"

#include <elf.h>
#include <fnmatch.h>

/* clang-format off */
#define TEN(prefix) prefix "0", prefix "1", prefix "2", prefix "3", prefix "4", \
                    prefix "5", prefix "6", prefix "7", prefix "8", prefix "9"
#define SIXTEEN(prefix) TEN(prefix), prefix "10", prefix "11", prefix "12", prefix "13", prefix "14", prefix "15"
#define THIRTY(prefix) TEN(prefix), TEN(prefix "1"), TEN(prefix "2")
#define XMM(number) "XMM" #number, "XMM" #number

static const char *const x86_names[] = {
    "AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS",
    "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15",
    [32] = XMM(0), XMM(1), XMM(2), XMM(3), XMM(4), XMM(5), XMM(6), XMM(7),
    XMM(8), XMM(9), XMM(10), XMM(11), XMM(12), XMM(13), XMM(14), XMM(15),
};
static const char *const arm_names[] = {TEN("r"), "r10", "fp", "ip", "sp", "lr", "pc"};
static const char *const arm64_names[] = {THIRTY("x"), "lr", "sp", "pc", [46] = "vg"};
static const char *const powerpc_names[] = {
    THIRTY("r"), "r30", "r31", "nip", "msr", "orig_r3", "ctr", "link", "xer", "ccr", "softe", "trap", "dar",
    "dsisr", "sier", "mmcra", "mmcr0", "mmcr1", "mmcr2", "mmcr3", "sier2", "sier3",
    "pmc1", "pmc2", "pmc3", "pmc4", "pmc5", "pmc6", "sdar", "siar",
};
static const char *const riscv_names[] = {
    "pc", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7",
    "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
};
static const char *const s390_names[] = {SIXTEEN("R"), SIXTEEN("FP"), "MASK", "PC"};

static const struct register_run x86_64_dwarf[] = {
    {0, 0, 1}, {1, 3, 1}, {2, 2, 1}, {3, 1, 1}, {4, 4, 4}, {8, 16, 8}, {16, 8, 1}, {0},
};
static const struct register_run i386_dwarf[] = {
    {0, 0, 1}, {1, 2, 2}, {3, 1, 1}, {4, 7, 1}, {5, 6, 1}, {6, 4, 2}, {8, 8, 1}, {0},
};
static const struct register_run arm_dwarf[] = {{0, 0, 16}, {0}};
static const struct register_run arm64_dwarf[] = {{0, 0, 32}, {46, 46, 1}, {0}};
static const struct register_run powerpc_dwarf[] = {{0, 0, 32}, {65, 36, 1}, {0}};
static const struct register_run riscv_dwarf[] = {{1, 1, 31}, {0}};
static const struct register_run s390_dwarf[] = {{0, 0, 16}, {0}};

#define NAMES(names) .register_names = (names), .register_count = ARRAY_SIZE(names)
#define X86 .family = "x86", NAMES(x86_names), .sp_register = 7, .ip_register = 8
#define POWERPC .family = "powerpc", NAMES(powerpc_names), .sp_register = 1, .ip_register = 32, \
                .dwarf_registers = powerpc_dwarf, .dwarf_sp = 1, .dwarf_fp = 31, .dwarf_link = 65

static const struct arch architectures[] = {
    {.name = "x86_64", X86, .isa = ISA_X86_64, .elf_machine = EM_X86_64, .pointer_size = 8,
     .dwarf_registers = x86_64_dwarf, .dwarf_sp = 7, .dwarf_fp = 6, .dwarf_link = 16, .compat_isa = ISA_X86_32},
    {.name = "i686", X86, .isa = ISA_X86_32, .elf_machine = EM_386, .pointer_size = 4,
     .dwarf_registers = i386_dwarf, .dwarf_sp = 4, .dwarf_fp = 5, .dwarf_link = 8},
    {.name = "armv7l", .family = "arm", .isa = ISA_A32, .elf_machine = EM_ARM, .pointer_size = 4,
     NAMES(arm_names), .sp_register = 13, .ip_register = 15,
     .dwarf_registers = arm_dwarf, .dwarf_sp = 13, .dwarf_fp = 11, .dwarf_link = 14},
    {.name = "aarch64", .family = "arm64", .isa = ISA_A64, .elf_machine = EM_AARCH64, .pointer_size = 8,
     NAMES(arm64_names), .sp_register = 31, .ip_register = 32,
     .dwarf_registers = arm64_dwarf, .dwarf_sp = 31, .dwarf_fp = 29, .dwarf_link = 30, .compat_isa = ISA_A32},
    {.name = "ppc", POWERPC, .isa = ISA_PPC32, .elf_machine = EM_PPC, .pointer_size = 4, .big_endian = true},
    {.name = "ppc64", POWERPC, .isa = ISA_PPC64, .elf_machine = EM_PPC64, .pointer_size = 8, .big_endian = true,
     .compat_isa = ISA_PPC32},
    {.name = "ppc64le", POWERPC, .isa = ISA_PPC64LE, .elf_machine = EM_PPC64, .pointer_size = 8},
    {.name = "riscv64", .family = "riscv", .isa = ISA_RISCV64, .elf_machine = EM_RISCV, .pointer_size = 8,
     NAMES(riscv_names), .sp_register = 2, .ip_register = 0,
     .dwarf_registers = riscv_dwarf, .dwarf_sp = 2, .dwarf_fp = 8, .dwarf_link = 1},
    {.name = "s390x", .family = "s390", .isa = ISA_S390X, .elf_machine = EM_S390, .pointer_size = 8,
     .big_endian = true, NAMES(s390_names), .sp_register = 15, .ip_register = 33,
     .dwarf_registers = s390_dwarf, .dwarf_sp = 15, .dwarf_fp = 11, .dwarf_link = 14, .frame_above_sp = 160},
};

/* The first pattern that matches counts. */
static const struct {
    const char *pattern;
    enum isa isa;
} spellings[] = {
    {"x86_64", ISA_X86_64}, {"amd64", ISA_X86_64}, {"i[3-6]86", ISA_X86_32}, {"x86", ISA_X86_32},
    {"aarch64*", ISA_A64}, {"arm64*", ISA_A64}, {"arm*", ISA_A32},
    {"ppc64le", ISA_PPC64LE}, {"ppc64el", ISA_PPC64LE}, {"powerpc64le", ISA_PPC64LE},
    {"ppc64", ISA_PPC64}, {"powerpc64", ISA_PPC64}, {"ppc", ISA_PPC32}, {"powerpc", ISA_PPC32},
    {"riscv64", ISA_RISCV64}, {"riscv", ISA_RISCV64}, {"s390x", ISA_S390X}, {"s390", ISA_S390X},
};
/* clang-format on */

const struct arch *arch_find(const char *name)
{
    for (size_t i = 0; name && i < ARRAY_SIZE(spellings); i++)
        if (fnmatch(spellings[i].pattern, name, 0) == 0)
            return arch_from_isa(spellings[i].isa);
    return NULL;
}

const struct arch *arch_from_elf(uint16_t machine, bool is_64_bit, bool big_endian)
{
    if (machine == EM_RISCV && !is_64_bit)
        return NULL;
    /* Only PowerPC's instructions follow the byte order of its data. */
    bool order_matters = machine == EM_PPC || machine == EM_PPC64;
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
        const struct arch *arch = &architectures[i];
        if (arch->elf_machine == machine && (!order_matters || arch->big_endian == big_endian))
            return arch;
    }
    return NULL;
}

const struct arch *arch_from_isa(enum isa isa)
{
    enum isa main_isa = isa == ISA_X86_16 ? ISA_X86_32 : isa == ISA_T32 ? ISA_A32 : isa;
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
        if (architectures[i].isa == main_isa)
            return &architectures[i];
    return NULL;
}

const struct arch *arch_host(void)
{
    extern const Elf32_Ehdr own_header __asm__(
        "__ehdr_start"); /* e_machine is at one offset in both classes */
    return arch_from_elf(own_header.e_machine, sizeof(void *) == 8, HOST_IS_BIG_ENDIAN);
}

struct error *arch_unsupported(const char *name)
{
    CLEANUP(text_free) struct text supported = {0};
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
        text_printf(&supported, "%s%s", i ? ", " : "", architectures[i].name);
    return error_advise(error_new(ERROR_UNSUPPORTED, "the architecture '%s' is not supported", name),
                        "these are: %s", text_string(&supported));
}

const char *arch_register_name(const struct arch *arch, unsigned number)
{
    const char *name = arch && number < arch->register_count ? arch->register_names[number] : NULL;
    return name ? name : "unknown";
}
