/* One function as every view shows it: its instructions with their counts, links and source lines. */
#pragma once

#include "annotate/relocations.h"
#include "disasm/disasm.h"
#include "profile/profile.h"

/* What the ranges of branch stacks say about one instruction. */
struct lbr_counts {
    uint64_t count;           /* ranges that hold it */
    uint64_t entries;         /* those that start at it */
    uint64_t exits;           /* those that end at it */
    uint64_t taken;           /* the exits by a taken branch */
    uint64_t predicted;       /* those of them that were predicted */
    uint64_t timed;           /* the exits with a cycle count */
    uint64_t cycles, retired; /* the cycles and instructions of those */
};

/* A function that was inlined, and where. */
struct inlining {
    const char *name;
    const char *call_file; /* or NULL */
    uint32_t call_line;
    const struct inlining *caller; /* if that was inlined too */
};

struct instruction {
    const struct site *site;         /* never NULL */
    const struct lbr_counts *counts; /* never NULL */
    const uint8_t *code;
    const char *text;                      /* the whole disassembly, with control characters escaped */
    const char *brief;                     /* its operands, with a branch's target as an offset or a name */
    const char *file;                      /* of its source, or NULL */
    const struct inlining *inlining;       /* the innermost; NULL in the function's own code */
    const struct instruction *jump_target; /* of a direct jump within the function */
    struct function_offset callee;         /* of any other direct branch */
    uint32_t offset;
    uint32_t line;         /* 0 if it belongs to none */
    uint32_t jump_sources; /* how many jumps lead here */
    uint8_t length;
    uint8_t mnemonic_length; /* at the start of `text` */
    uint8_t kind;            /* enum insn_kind */
    bool conditional;
};

/* A line of a view: an instruction, or a line of source that comes before one. */
struct row {
    const struct instruction *instruction;
    uint32_t source_line; /* in the instruction's file; 0 for the instruction itself */
    const char *source;   /* its text, escaped and with tabs expanded */
};

struct listing {
    const struct function *function;
    uint64_t address;                     /* of the function, as its ELF file has it if there is one */
    VEC(struct instruction) instructions; /* at least one */
    VEC(struct row) rows;
    int mnemonic_width;
    int code_width; /* bytes in the longest instruction */
    struct arena arena;
};

/* Which missing source files get a warning. */
enum source_need {
    SOURCE_NEEDED_OF_OWN_CODE,
    SOURCE_NEEDED,
    SOURCE_NOT_NEEDED,
};

struct listing_options {
    enum disasm_syntax syntax;
    bool demangle;         /* the names of inlined functions */
    bool wants_lines;      /* find each instruction's source line and inlining */
    bool wants_source;     /* and put source among the rows */
    const char *prefix;    /* if set, goes before absolute source paths */
    unsigned prefix_strip; /* which first lose this many directories */
    enum source_need need;
};

/* Makes listings. The functions that they call are added to its profile. */
struct lister {
    struct profile *profile;
    struct listing_options options;
    struct warnings *warnings;
    struct disassembler *disassembler;
    struct relocation_cache relocations;
    struct text scratch;
};

void lister_init(struct lister *lister, struct profile *profile, const struct listing_options *options,
                 struct warnings *warnings);
void lister_free(struct lister *lister);

/* NULL if the code of FUNCTION cannot be read; the warnings then say why. */
struct listing *listing_create(struct lister *lister, const struct function *function);
void listing_destroy(struct listing *listing);

/* The last instruction that starts at or before OFFSET. */
const struct instruction *listing_find(const struct listing *listing, uint32_t offset);

/* The operands in the whole disassembly; "" if there are none. */
static inline const char *instruction_operands(const struct instruction *instruction)
{
    const char *rest = instruction->text + instruction->mnemonic_length;
    return rest + (*rest == ' ');
}

/* What sort of arrow stands before an instruction. */
enum direction {
    DIRECTION_NONE,
    DIRECTION_UP,
    DIRECTION_DOWN,
    DIRECTION_OUT,
    DIRECTION_BACK,
};

enum direction instruction_direction(const struct instruction *instruction);
