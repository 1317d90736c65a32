/* An address with what is known about it, and perf's ways of writing that. Nothing here is cached. */
#pragma once

#include "debuginfo/lines.h"
#include "script/plan.h"

struct place {
    uint64_t address;
    const struct mapping *mapping; /* or NULL */
    const struct symbol *symbol;   /* or NULL */
    uint64_t offset;               /* from the symbol */
};

static inline uint8_t cpumode_of(bool kernel)
{
    return kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* MAPPING may be NULL. */
struct place place_in(const struct mapping *mapping, uint64_t address);

/* Looks in the privilege level CPUMODE only. */
struct place place_find(const struct task *task, uint8_t cpumode, uint64_t address);

/* For the far end of a branch: tries the other privilege level too, if the address belongs there. */
const struct mapping *mapping_anywhere(const struct plan *plan, const struct task *task, uint8_t cpumode,
                                       uint64_t address);
struct place place_find_anywhere(const struct plan *plan, const struct task *task, uint8_t cpumode,
                                 uint64_t address);

/* False if the source line is not known. */
bool place_source(const struct place *place, struct source_line *source);

/* "symbol", with "+0xOFFSET" if WITH_OFFSET; or "[unknown]". */
void place_add_symbol(struct text *out, const struct place *place, bool with_offset);

/* The name of MAPPING, which may be NULL. */
void place_add_dso_name(struct text *out, const struct plan *plan, const struct mapping *mapping);

/* "(dso)" and a tab, which come before the callindent field if no other field shows the dso. */
void add_callindent_dso(struct text *out, const struct plan *plan, field_set fields,
                        const struct mapping *mapping);

/* " (dso)" or " (dso+0xOFFSET)", if FIELDS ask for it. */
void place_add_dso(struct text *out, const struct plan *plan, field_set fields, const struct place *place);

/* The address in sixteen columns, then the symbol and dso that FIELDS ask for. */
void place_add(struct text *out, const struct plan *plan, field_set fields, const struct place *place);

/* "FILE:LINE". */
void source_line_add(struct text *out, const struct plan *plan, const struct source_line *source);

/* PREFIX and "FILE:LINE", or "dso[ADDRESS]" if there is no line; nothing if there is no mapping either. */
void place_add_srcline(struct text *out, const struct plan *plan, const char *prefix,
                       const struct place *place);

/*
 * The disassembly of the instruction at the start of CODE. Targets are named within MAPPING, so that the text
 * suits every process; in the kernel, within all of TASK's kernel.
 */
void add_disassembly(struct text *out, struct disassembler *disassembler, const struct task *task,
                     const struct mapping *mapping, enum isa isa, struct bytes code, uint64_t address);

/* Those of insnlen, insn and disasm that are in FIELDS, for CODE, which is one instruction or empty. */
void add_instruction_fields(struct text *out, field_set fields, struct disassembler *disassembler,
                            const struct task *task, const struct mapping *mapping, enum isa isa,
                            struct bytes code, uint64_t address);

/* Each byte in hexadecimal, with spaces between. */
void add_code_bytes(struct text *out, struct bytes code);
