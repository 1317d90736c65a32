/* x86 lengths from the opcode maps of the Intel SDM, volume 2, appendix A. */
#include "arch/decoders.h"

/* What follows an opcode. The low three bits are the size of an immediate that no prefix changes. */
enum {
    FIXED = 7,
    IMM_Z = 1 << 3, /* two or four bytes, by operand size */
    MODRM = 1 << 4,
    FLOW = 1 << 5,    /* it may be a branch */
    SPECIAL = 1 << 6, /* the length needs more than this table, or it is not valid in every mode */
    PREFIX = 1 << 7,
};

/* clang-format off */
#define M MODRM
#define MB (MODRM | 1)
#define MZ (MODRM | IMM_Z)
#define Z IMM_Z
#define J FLOW
#define JB (FLOW | 1)
#define JZ (FLOW | IMM_Z)
#define S SPECIAL
#define P PREFIX
static const uint8_t primary_map[256] = {
    M,  M,  M,  M,  1,  Z,  S,  S,  M,  M,  M,  M,  1,  Z,  S,  S,
    M,  M,  M,  M,  1,  Z,  S,  S,  M,  M,  M,  M,  1,  Z,  S,  S,
    M,  M,  M,  M,  1,  Z,  P,  S,  M,  M,  M,  M,  1,  Z,  P,  S,
    M,  M,  M,  M,  1,  Z,  P,  S,  M,  M,  M,  M,  1,  Z,  P,  S,
    0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,
    0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  0,
    S,  S,  S|M,M,  P,  P,  P,  P,  Z,  MZ, 1,  MB, 0,  0,  0,  0,
    JB, JB, JB, JB, JB, JB, JB, JB, JB, JB, JB, JB, JB, JB, JB, JB,
    MB, MZ, S|MB,MB,M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  S|M,
    0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  S|JZ|2,0,0, 0,  0,  0,
    S,  S,  S,  S,  0,  0,  0,  0,  1,  Z,  0,  0,  0,  0,  0,  0,
    1,  1,  1,  1,  1,  1,  1,  1,  S|Z,S|Z,S|Z,S|Z,S|Z,S|Z,S|Z,S|Z,
    MB, MB, J|2,J,  S|M,S|M,MB, MZ, 3,  0,  J|2,J,  J,  JB, S|J,J,
    M,  M,  M,  M,  S|1,S|1,S,  0,  M,  M,  M,  M,  M,  M,  M,  M,
    JB, JB, JB, JB, 1,  1,  1,  1,  JZ, JZ, S|JZ|2,JB,0,0,  0,  0,
    P,  J,  P,  P,  0,  0,  S|M,S|M,0,  0,  0,  0,  0,  0,  M,  J|M,
};

static const uint8_t map_0f[256] = {
    M,  J|M,M,  M,  S,  J,  0,  J,  0,  0,  S,  0,  S,  M,  0,  MB,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
    1,  1,  1,  1,  S,  S,  S,  S,  M,  M,  M,  M,  M,  M,  M,  M,
    0,  0,  0,  0,  J,  J,  S,  0,  S,  S,  S,  S,  S,  S,  S,  S,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
    MB, MB, MB, MB, M,  M,  M,  0,  S|M,M,  S|M,S|M,M,  M,  M,  M,
    JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ, JZ,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
    0,  0,  0,  M,  MB, M,  M,  M,  0,  0,  0,  M,  MB, M,  M,  M,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  MB, M,  M,  M,  M,  M,
    M,  M,  MB, M,  MB, MB, MB, M,  0,  0,  0,  0,  0,  0,  0,  0,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
    M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,  M,
};
/* clang-format on */

enum {
    INVALID = -1,
    TWO_BYTE = 0x100, /* marks an opcode of the 0F map */
    /* The decoder reads no further than this, whatever the bytes are. */
    LONGEST_READ = INSN_MAX_LENGTH + 9,
};

struct x86_reader {
    const uint8_t *next;
    enum isa isa;
    unsigned opcode;
    uint8_t repeat;                            /* the last F2 or F3 prefix */
    bool operand_prefix, address_prefix, wide; /* 66, 67 and REX.W */
};

static ALWAYS_INLINE bool operands_are_16_bit(const struct x86_reader *at)
{
    return (at->operand_prefix != (at->isa == ISA_X86_16)) & !at->wide;
}

static ALWAYS_INLINE unsigned address_size(const struct x86_reader *at)
{
    if (at->isa == ISA_X86_64)
        return at->address_prefix ? 4 : 8;
    return at->address_prefix != (at->isa == ISA_X86_16) ? 2 : 4;
}

/* The size of the ModRM byte at the cursor with its SIB byte and displacement. */
static ALWAYS_INLINE unsigned modrm_size(const struct x86_reader *at)
{
    unsigned mod = at->next[0] >> 6, rm = at->next[0] & 7;
    if (UNLIKELY(address_size(at) == 2))
        return 1 + (mod == 3 ? 0 : mod == 0 && rm == 6 ? 2 : mod);
    /* Free of branches, which would be mispredicted. */
    unsigned has_sib = (rm == 4) & (mod != 3);
    unsigned base = has_sib ? at->next[1] & 7U : rm;
    return 1 + has_sib + (0x0410U >> mod * 4 & 7) + 4U * ((mod == 0) & (base == 5));
}

/* Steps over the SIZE bytes of a VEX, EVEX or XOP prefix and the opcode after it. */
static ALWAYS_INLINE int vector_form(struct x86_reader *at, unsigned size, unsigned map)
{
    unsigned opcode = at->next[size - 1];
    at->next += size;
    if (map == 1)
        return opcode == 0x77 ? 0 : map_0f[opcode] == MB ? MB : MODRM;
    if (map == 3 || map == 8)
        return MB;
    if (map == 7 || map == 10)
        return MODRM | 4;
    return map == 0 || map > 10 ? INVALID : MODRM;
}

static ALWAYS_INLINE int two_byte_form(struct x86_reader *at)
{
    unsigned opcode = *at->next++;
    at->opcode = TWO_BYTE | opcode;
    if (LIKELY(!(map_0f[opcode] & SPECIAL)))
        return map_0f[opcode];
    if (opcode == 0x38 || opcode == 0x3a) {
        at->next++;
        return opcode == 0x38 ? MODRM : MB;
    }
    if (opcode == 0x78) /* extrq and insertq have two immediates; vmread has none */
        return at->operand_prefix || at->repeat == 0xf2 ? MODRM | 2 : MODRM;
    return INVALID;
}

/* APX promotes legacy instructions to EVEX map 4, where they keep their immediates. */
static ALWAYS_INLINE int promoted_form(struct x86_reader *at)
{
    unsigned opcode = at->next[3];
    at->wide = at->next[1] & 0x80;
    at->operand_prefix = (at->next[1] & 3) == 1;
    at->next += 4;
    if ((opcode == 0xf6 || opcode == 0xf7) && (*at->next & 0x30) == 0)
        return opcode & 1 ? MZ : MB;
    if (opcode == 0x24 || opcode == 0x2c)
        return MB;
    return primary_map[opcode] == MB || primary_map[opcode] == MZ ? primary_map[opcode] : MODRM;
}

/* The form of the one-byte opcode just read, which is marked SPECIAL in FORM. */
static ALWAYS_INLINE int special_form(struct x86_reader *at, int form)
{
    bool long_mode = at->isa == ISA_X86_64;
    /* Outside 64-bit mode VEX and EVEX take over encodings that would need a memory operand. */
    bool vector = long_mode || *at->next >= 0xc0;
    switch (at->opcode) {
    case 0x0f:
        return two_byte_form(at);
    case 0xb8 ... 0xbf:
        if (at->wide)
            at->next += 4;
        return form;
    case 0xf6:
    case 0xf7: /* of this group only test has an immediate */
        return *at->next & 0x30 ? MODRM : at->opcode & 1 ? MZ : MB;
    case 0xa0 ... 0xa3:
        at->next += address_size(at);
        return 0;
    case 0xc5:
        return vector ? vector_form(at, 2, 1) : form;
    case 0xc4:
        return vector ? vector_form(at, 3, *at->next & 0x1f) : form;
    case 0x62:
        return !vector ? form : (*at->next & 7) == 4 ? promoted_form(at) : vector_form(at, 4, *at->next & 7);
    case 0x8f:
        return (*at->next & 0x1f) >= 8 ? vector_form(at, 3, *at->next & 0x1f) : form;
    default:
        return long_mode ? INVALID : form;
    }
}

static ALWAYS_INLINE void classify_group_7(const struct x86_reader *at, unsigned modrm, struct insn *insn)
{
    if (modrm == 0xc2 || modrm == 0xc3)
        set_indirect(insn, INSN_VM_ENTRY);
    else if ((modrm == 0xca && at->repeat) || (modrm == 0xec && at->repeat == 0xf3))
        set_indirect(insn, INSN_INTERRUPT_RETURN);
}

/* The cursor is at the first byte after the opcode, and the instruction ends SIZE bytes later, at END. */
static ALWAYS_INLINE void classify(const struct x86_reader *at, unsigned size, uint64_t end,
                                   struct insn *insn)
{
    unsigned opcode = at->opcode, extension = *at->next >> 3 & 7;
    switch (opcode) {
    case 0xff:
        if (extension >= 2 && extension <= 5) {
            set_indirect(insn, extension < 4 ? INSN_CALL : INSN_JUMP);
            insn->far = extension & 1;
        }
        return;
    case 0xc2:
    case 0xc3:
    case 0xca:
    case 0xcb:
        insn->far = opcode >= 0xca;
        return set_indirect(insn, INSN_RETURN);
    case 0x9a:
    case 0xea:
        insn->far = true;
        return set_indirect(insn, opcode == 0x9a ? INSN_CALL : INSN_JUMP);
    case 0xcc ... 0xce:
    case 0xf1:
        return set_indirect(insn, INSN_INTERRUPT);
    case 0xcf:
        return set_indirect(insn, INSN_INTERRUPT_RETURN);
    case TWO_BYTE | 0x01:
        return classify_group_7(at, *at->next, insn);
    case TWO_BYTE | 0x05:
    case TWO_BYTE | 0x34:
        return set_indirect(insn, INSN_SYSCALL);
    case TWO_BYTE | 0x07:
    case TWO_BYTE | 0x35:
        return set_indirect(insn, INSN_SYSRET);
    default:
        break;
    }
    uint64_t target = end + sign_extend(load_le32(at->next), size * 8);
    if (at->isa != ISA_X86_64)
        target = (uint32_t)target;
    set_direct(insn, opcode == 0xe8 ? INSN_CALL : INSN_JUMP, target);
    insn->conditional = (opcode & ~3U) != 0xe8;
}

/* Reads the prefixes and the first opcode byte. False if the prefixes alone are too long. */
static ALWAYS_INLINE bool read_prefixes(struct x86_reader *at)
{
    const uint8_t *limit = at->next + INSN_MAX_LENGTH;
    bool long_mode = at->isa == ISA_X86_64;
    do {
        bool rex = long_mode & (*at->next >> 4 == 4);
        at->wide = rex & (*at->next >> 3);
        at->next += rex;
        at->opcode = *at->next;
        if (LIKELY(!(primary_map[at->opcode] & PREFIX) & !(long_mode & (at->opcode >> 4 == 4)))) {
            at->next++;
            return true;
        }
        at->next += primary_map[at->opcode] == PREFIX;
        at->operand_prefix |= at->opcode == 0x66;
        at->address_prefix |= at->opcode == 0x67;
        if ((at->opcode | 1) == 0xf3)
            at->repeat = (uint8_t)at->opcode;
    } while (at->next < limit);
    return false;
}

/* BYTES holds at least LONGEST_READ bytes, of which AVAILABLE are code. */
static ALWAYS_INLINE bool decode(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                                 struct insn *insn)
{
    struct x86_reader at = {.next = bytes, .isa = isa};
    if (!read_prefixes(&at))
        return false;
    int form = primary_map[at.opcode];
    if (form & SPECIAL) {
        if (UNLIKELY(at.opcode == 0xd5 && isa == ISA_X86_64)) { /* APX's REX2 prefix */
            unsigned payload = *at.next++;
            at.wide = payload & 8;
            at.opcode = payload & 0x80 ? 0x0f : *at.next++;
            form = primary_map[at.opcode];
            if (at.opcode == 0xa1) /* jmpabs is traced like an indirect jump */
                set_indirect(insn, INSN_JUMP);
        }
        if (form & SPECIAL)
            form = special_form(&at, form);
        if (form == INVALID)
            return false;
    }
    /* Intel's processors ignore the operand size of a near branch in 64-bit mode. */
    bool short_immediate = operands_are_16_bit(&at) & !((isa == ISA_X86_64) & !!(form & FLOW));
    unsigned size = (unsigned)((form & FIXED) + ((form & IMM_Z) >> (1 + short_immediate)));
    size += modrm_size(&at) & -(unsigned)!!(form & MODRM);
    size_t length = (size_t)(at.next - bytes) + size;
    if (UNLIKELY(length > MIN(available, INSN_MAX_LENGTH)))
        return false;
    insn->length = (uint8_t)length;
    if (form & FLOW)
        classify(&at, size, address + length, insn);
    return true;
}

bool decode_x86(enum isa isa, struct bytes code, uint64_t address, struct insn *insn)
{
    uint8_t padded[LONGEST_READ];
    const uint8_t *bytes = code.size >= sizeof(padded) ? code.data : pad_code(padded, sizeof(padded), code);
    if (LIKELY(isa == ISA_X86_64))
        return decode(ISA_X86_64, bytes, code.size, address, insn);
    return decode(isa, bytes, code.size, address, insn);
}
