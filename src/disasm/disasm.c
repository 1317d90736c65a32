#include "disasm/disasm.h"

#include "base/alloc.h"
#include "disasm/llvm.h"
#include "disasm/powerpc.h"
#include "disasm/x86.h"

#include <stdlib.h>

struct disassembler {
    enum disasm_syntax syntax;
    struct llvm *llvm;
};

struct disassembler *disassembler_create(enum disasm_syntax syntax, struct warnings *warnings)
{
    struct disassembler *disassembler = xmalloc(sizeof(*disassembler));
    *disassembler = (struct disassembler){.syntax = syntax, .llvm = llvm_create(syntax, warnings)};
    return disassembler;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler)
        llvm_destroy(disassembler->llvm);
    free(disassembler);
}

static void print_raw(struct bytes code, struct disasm_line *line)
{
    line->end = put_string(line->end, code.size ? ".byte" : "(bad)");
    for (size_t i = 0; i < code.size; i++) {
        line->end = put_string(line->end, i ? ",0x" : " 0x");
        line->end = put_bare_hex(put_string(line->end, code.data[i] < 0x10 ? "0" : ""), code.data[i]);
    }
}

/* Each of LLVM's printers has its own way to write a relative address, but all write it last. */
static void replace_last_operand(const char *start, struct disasm_line *line, uint64_t target)
{
    char *space = memrchr(start, ' ', (size_t)(line->end - start));
    if (space) {
        line->end = space + 1;
        line_set_target(line, target);
    }
}

static NOINLINE size_t print_any(struct disassembler *disassembler, enum isa isa, struct bytes code,
                                 struct disasm_line *line)
{
    size_t length = isa_is_x86(isa) ? x86_print(isa, disassembler->syntax, code, line) : 0;
    if (length)
        return length;
    const char *start = line->end;
    struct insn insn;
    bool has_length = insn_decode(isa, code, line->address, &insn);
    code.size = has_length ? insn.length : MIN(code.size, isa_alignment(isa));
    if (has_length && powerpc_print(isa, code, &insn, line))
        return code.size;
    if (!has_length || !llvm_print(disassembler->llvm, isa, code, line))
        print_raw(code, line);
    else if ((insn.kind != INSN_OTHER && !insn.indirect) ||
             insn_data_address(isa, code, line->address, &insn.target))
        replace_last_operand(start, line, insn.target);
    return code.size;
}

size_t disassemble(struct disassembler *disassembler, enum isa isa, struct bytes code, uint64_t address,
                   const struct target_namer *namer, struct text *out)
{
    struct disasm_line line = {.end = text_reserve(out, LINE_ROOM), .address = address};
    size_t length =
        isa == ISA_X86_64 && disassembler->syntax == SYNTAX_ATT ? x86_print_common(code, &line) : 0;
    if (UNLIKELY(!length))
        length = print_any(disassembler, isa, code, &line);
    if (line.has_target)
        line.end = put_bare_hex(line.end, line.target);
    out->size = (size_t)(line.end - out->data);
    if (line.has_target && namer)
        namer->append(namer->context, line.target, out);
    return length;
}
