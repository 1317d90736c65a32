#include "arch/decoders.h"

unsigned isa_alignment(enum isa isa)
{
    if (isa == ISA_T32 || isa == ISA_RISCV64 || isa == ISA_S390X)
        return 2;
    return isa_is_x86(isa) || isa == ISA_UNKNOWN ? 1 : 4;
}

bool insn_decode(enum isa isa, struct bytes code, uint64_t address, struct insn *insn)
{
    *insn = (struct insn){0};
    if (LIKELY(isa_is_x86(isa)))
        return decode_x86(isa, code, address, insn);
    if (code.size < isa_alignment(isa))
        return false;
    switch (isa) {
    case ISA_A32:
        return decode_a32(code, address, insn);
    case ISA_T32:
        return decode_t32(code, address, insn);
    case ISA_A64:
        return decode_a64(code, address, insn);
    case ISA_PPC32:
    case ISA_PPC64:
    case ISA_PPC64LE:
        return decode_powerpc(isa, code, address, insn);
    case ISA_RISCV64:
        return decode_riscv(code, address, insn);
    case ISA_S390X:
        return decode_s390(code, address, insn);
    default:
        return false;
    }
}

bool insn_data_address(enum isa isa, struct bytes code, uint64_t address, uint64_t *data)
{
    if (isa == ISA_A64 && code.size == 4)
        return data_address_a64(code, address, data);
    return isa == ISA_S390X && code.size == 6 && data_address_s390(code, address, data);
}
