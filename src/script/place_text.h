/* perf's ways of writing a place. Nothing here is cached. */
#pragma once

#include "fields/plan.h"
#include "fields/values.h"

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

/* Those of insnlen, insn and disasm that are in FIELDS, for CODE, which is one instruction or empty. */
void add_instruction_fields(struct text *out, field_set fields, struct disassembler *disassembler,
                            const struct task *task, const struct mapping *mapping, enum isa isa,
                            struct bytes code, uint64_t address);
