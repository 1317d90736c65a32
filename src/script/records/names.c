#include "script/records/names.h"

const char *branch_type_name(const struct arch *arch, uint64_t flags)
{
    static const char *const types[] = {
        "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",   "SYSCALL",
        "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX",
    };
    static const char *const extended[] = {
        "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5",
    };
    static const char *const extended_arm64[] = {
        "FAULT_ALGN",       "FAULT_DATA",       "FAULT_INST",       "ARM64_FIQ",
        "ARM64_DEBUG_HALT", "ARM64_DEBUG_EXIT", "ARM64_DEBUG_INST", "ARM64_DEBUG_DATA",
    };
    size_t type = flags >> 20 & 15, extension = flags >> 26 & 15;
    if (type < ARRAY_SIZE(types))
        return types[type];
    if (extension >= ARRAY_SIZE(extended))
        return "(null)";
    return arch && arch->isa == ISA_A64 ? extended_arm64[extension] : extended[extension];
}

const char *branch_speculation_name(uint64_t flags)
{
    static const char *const names[] = {"", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"};
    return names[flags >> 24 & 3];
}

void text_add_size(struct text *out, uint64_t size)
{
    /* perf moves to the next unit only at two of it. */
    const char *unit = "BKMG";
    for (; size >= 2048 && unit[1]; unit++)
        size /= 1024;
    text_add_unsigned(out, size, 0);
    text_add_char(out, *unit);
}

void text_add_page_size(struct text *out, uint64_t size)
{
    if (size)
        text_add_size(out, size);
    else
        text_add_string(out, "N/A");
}
