/* How to get the caller's registers at one address, whichever table said so. */
#pragma once

#include "arch/arch.h"

enum rule_kind {
    RULE_SAME,
    RULE_UNDEFINED,
    RULE_AT_OFFSET,     /* saved at the frame's address plus `number` */
    RULE_IS_OFFSET,     /* is that sum */
    RULE_IN_REGISTER,   /* is the value of register `source` plus `number` */
    RULE_AT_EXPRESSION, /* saved where the expression, of `number` bytes, says */
    RULE_IS_EXPRESSION,
};

struct register_rule {
    uint64_t number;
    const uint8_t *expression;
    uint16_t source;
    uint8_t kind; /* enum rule_kind */
};

struct frame_rule {
    struct register_rule address; /* DWARF's canonical frame address */
    struct register_rule registers[ARCH_MAX_DWARF_REGISTERS];
    uint8_t return_column;
    bool is_signal_frame;  /* the caller was interrupted, so its address is not one after a call */
    bool return_is_signed; /* by arm64's pointer authentication */
};
