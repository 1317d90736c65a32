/* Holds the decoders against objdump on whole C libraries. */
#include "support/test.h"

#include "arch/arch.h"
#include "disasm/disasm.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct subject {
    const char *name, *path;
    enum isa isa;
    enum disasm_syntax syntax;
    /* objdump's instructions of each kind, as patterns separated by "|". Earlier kinds are tried first. */
    const char *others, *returns, *calls, *jumps;
    const char *unconditional;
};

struct listed {
    uint64_t address;
    uint8_t code[32];
    size_t size;
    enum isa isa;
    char text[256];
};

struct tally {
    size_t total, same, undecoded, branches, wrong_branches;
};

/* Cuts off symbols and comments other than x86's, and leaves one space between words. */
static void tidy(const char *text, bool x86, char *out, size_t limit)
{
    size_t size = 0;
    for (; *text && *text != '<' && (x86 || (*text != '@' && strncmp(text, "//", 2) != 0)); text++) {
        bool space = strchr(" \t\n", *text);
        if (size + 1 < limit && (!space || (size && out[size - 1] != ' ')))
            out[size++] = (char)(space ? ' ' : *text);
    }
    out[size - (size && out[size - 1] == ' ')] = '\0';
}

/* Bytes come in groups, which are little-endian numbers on the architectures that have groups. */
static bool parse_line(char *line, enum isa isa, struct listed *listed)
{
    char *next;
    *listed = (struct listed){.address = strtoull(line, &next, 16), .isa = isa};
    if (strncmp(next, ":\t", 2) != 0)
        return false;
    for (next += 2; *next != '\t' && *next && listed->size < INSN_MAX_LENGTH; next += strspn(next, " ")) {
        char *start = next;
        uint64_t group = strtoull(start, &next, 16);
        if (next == start)
            return false;
        if (isa == ISA_A32 && next - start == 4)
            listed->isa = ISA_T32;
        for (; start < next; start += 2, group >>= 8)
            listed->code[listed->size++] = (uint8_t)group;
    }
    tidy(next, isa_is_x86(isa), listed->text, sizeof(listed->text));
    bool is_data = !listed->text[0] || listed->text[0] == '.' || strstr(next, "(bad)") ||
                   strstr(next, "UNDEFINED") || strstr(next, "UNPREDICTABLE") || strstr(next, "illegal");
    return !is_data;
}

static bool matches(const char *patterns, const char *text)
{
    return patterns && fnmatch(patterns, text, FNM_EXTMATCH) == 0;
}

static enum insn_kind listed_kind(const struct subject *subject, const char *text)
{
    if (matches(subject->others, text))
        return INSN_OTHER;
    if (matches(subject->returns, text))
        return INSN_RETURN;
    return matches(subject->calls, text) ? INSN_CALL : matches(subject->jumps, text) ? INSN_JUMP : INSN_OTHER;
}

static uint64_t last_number(const char *text)
{
    size_t start = strlen(text);
    while (start && !strchr(" ,", text[start - 1]))
        start--;
    return strtoull(text + start, NULL, 16);
}

static bool branch_agrees(const struct subject *subject, const struct listed *listed, const struct insn *insn,
                          const char *text, bool in_it_block)
{
    enum insn_kind kind = insn->kind <= INSN_RETURN ? insn->kind : INSN_OTHER;
    if (kind != listed_kind(subject, listed->text) || insn->length != listed->size)
        return false;
    if (kind == INSN_OTHER)
        return true;
    if (!in_it_block && insn->conditional == matches(subject->unconditional, listed->text))
        return false;
    return insn->indirect || (insn->target == last_number(listed->text) && insn->target == last_number(text));
}

static void compare_all(const struct subject *subject, FILE *listing, bool verbose, struct tally *tally)
{
    struct disassembler *disassembler = disassembler_create(subject->syntax, NULL);
    CLEANUP(text_free) struct text text = {0};
    struct listed listed;
    unsigned it_left = 0;
    for (char line[4096]; fgets(line, sizeof(line), listing);) {
        if (!parse_line(line, subject->isa, &listed))
            continue;
        /* objdump joins fwait to the next instruction, which processors and traces do not. */
        if (isa_is_x86(listed.isa) && listed.code[0] == 0x9b && listed.size > 1)
            continue;
        struct bytes code = {listed.code, listed.size};
        struct insn insn;
        text.size = 0;
        disassemble(disassembler, listed.isa, code, listed.address, NULL, &text);
        const char *ours = text_string(&text);
        bool same = strcmp(ours, listed.text) == 0, undecoded = ours[0] == '.';
        bool agrees = insn_decode(listed.isa, code, listed.address, &insn) &&
                      branch_agrees(subject, &listed, &insn, ours, it_left);
        it_left = MAX(listed.isa == ISA_T32 ? insn_it_block_size(code) : 0, it_left - !!it_left);
        tally->total++;
        tally->same += same;
        tally->undecoded += undecoded;
        tally->branches += insn.kind != INSN_OTHER;
        tally->wrong_branches += !agrees;
        if (verbose && (!same || !agrees))
            printf("%s\t%s\t%s", !agrees ? "branch" : undecoded ? "undecoded" : "text", ours, line);
    }
    disassembler_destroy(disassembler);
}

/* The start of the name of the objdump that knows ISA. */
static const char *tool_prefix(enum isa isa)
{
    static const char *const prefixes[ISA_COUNT] = {
        [ISA_A32] = "arm-linux-gnueabihf-",       [ISA_A64] = "aarch64-linux-gnu-",
        [ISA_PPC32] = "powerpc64le-linux-gnu-",   [ISA_PPC64] = "powerpc64le-linux-gnu-",
        [ISA_PPC64LE] = "powerpc64le-linux-gnu-", [ISA_RISCV64] = "riscv64-linux-gnu-",
        [ISA_S390X] = "s390x-linux-gnu-"};
    return isa_is_x86(isa) ? "x86_64-linux-gnu-" : prefixes[isa];
}

static struct tally compare(const struct subject *subject, bool verbose)
{
    CLEANUP(text_free) struct text command = {0};
    text_printf(&command, "exec 2>/dev/null; file='%s'; ", subject->path);
    if (strstr(subject->path, ".a"))
        text_add_string(&command, "archive=$file; file=$(mktemp); trap 'rm $file' EXIT; "
                                  "ld.lld --whole-archive --noinhibit-exec -o $file $archive; ");
    text_printf(&command, "LC_ALL=C %sobjdump -dw %s $file", tool_prefix(subject->isa),
                subject->syntax == SYNTAX_INTEL ? "-M intel" : "");
    if (!verbose && strcmp(subject->name, "x86_64") != 0) /* a part is enough for each run of the tests */
        text_add_string(&command, " | head -n 60000");
    struct tally tally = {0};
    FILE *listing = popen(text_string(&command), "r");
    if (listing) {
        compare_all(subject, listing, verbose, &tally);
        pclose(listing);
    }
    printf("%s: %zu instructions, %zu the same text, %zu undecoded; %zu branches, %zu wrong\n", subject->name,
           tally.total, tally.same, tally.undecoded, tally.branches, tally.wrong_branches);
    return tally;
}

static void needs_tool(const char *prefix, const char *name)
{
    char command[128];
    snprintf(command, sizeof(command), "command -v %s%s >/dev/null", prefix, name);
    if (system(command) != 0) {
        print_message("needs %s%s\n", prefix, name);
        skip();
    }
}

static void agrees_with_objdump(void **state)
{
    const struct subject *subject = *state;
    bool x86 = isa_is_x86(subject->isa);
    if (access(subject->path, R_OK) != 0) {
        print_message("needs %s\n", subject->path);
        skip();
    }
    needs_tool(tool_prefix(subject->isa), "objdump");
    if (strstr(subject->path, ".a"))
        needs_tool("", "ld.lld");
    if (!x86)
        needs_llvm();
    struct tally tally = compare(subject, false);
    assert_true(tally.branches > tally.total / 100);
    assert_int_equal(tally.wrong_branches, 0);
    assert_true(tally.undecoded <= (x86 ? 0 : tally.total / 1000));
    /* Versions of objdump differ among themselves, as on the count of a shift by one. */
    assert_true(!x86 || tally.same >= tally.total / 100 * 99);
}

#define X86_PREFIXES "*(bnd |notrack |repz |addr32 |addr16 |data16 |rex.W |cs |ds )"
#define X86_KINDS                                                                                            \
    NULL, X86_PREFIXES "?(l)ret*", X86_PREFIXES "?(l)call*", X86_PREFIXES "@(j|ljmp|loop)*",                 \
        X86_PREFIXES "?(l)@(jmp|call|ret)*"
#define CONDITION "?(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(.n|.w) "
#define ARM_KINDS                                                                                            \
    "@(cmp|cmn|tst|teq|str|stm|push|pl[di]|vmrs)*",                                                          \
        "@(bx" CONDITION "lr|pop* {*pc}|ldm* sp*pc}|ldm*sp, *pc}|ldr* pc, ?sp*|mov" CONDITION "pc, lr)",     \
        "bl?(x)" CONDITION "*", "@(@(b|bx|cbz|cbnz|tbb|tbh)" CONDITION "*|+([a-z.]) pc,*|ldm*pc})",          \
        "@(b|bl|bx|blx|tb?|pop|ldm|ldmia|ldmib|ldmdb|ldr|mov|add|sub)?(.n|.w) *"
#define POWERPC_CONDITION "@(|c|dnz|dz|dnz[tf]|dz[tf]|lt|le|eq|ge|gt|ne|so|ns)"
#define POWERPC_KINDS                                                                                        \
    NULL, "b" POWERPC_CONDITION "lr?([-+])?( *)", "b" POWERPC_CONDITION "?(lr|ctr)l?(a)?([-+])?( *)",        \
        "b" POWERPC_CONDITION "?(a|ctr|tar)?([-+])?( *)", "@(b?(l)?(a) *|blr?(l)|bctr?(l)|bcl 20,*)"
#define S390_CONDITION "?(o|h|nle|l|nhe|lh|ne|e|nlh|he|nl|le|nh|no)"
#define S390_KINDS                                                                                           \
    "@(bcr *,%r0|b*r %r0|j?(g)nop *|basr *,%r0)", "b" S390_CONDITION "r %r14", "b?(r)as?(l|r) *",            \
        "@(j?(g)" S390_CONDITION "|b" S390_CONDITION "?(r)|brct?(g|h)|brx*|c?(l)?(g)[ir][jb]" S390_CONDITION \
        ") *",                                                                                               \
        "@(j|jg|b|br|bras|brasl|bas|basr) *"

static const struct subject subjects[] = {
    {"x86_64", "/usr/lib/x86_64-linux-gnu/libc.so.6", ISA_X86_64, SYNTAX_ATT, X86_KINDS},
    {"x86_64-intel", "/usr/lib/x86_64-linux-gnu/libc.so.6", ISA_X86_64, SYNTAX_INTEL, X86_KINDS},
    {"x86_64-vectors", "/usr/lib/x86_64-linux-gnu/libmvec.so.1", ISA_X86_64, SYNTAX_ATT, X86_KINDS},
    {"i686", "/usr/i686-linux-gnu/lib/libc.so.6", ISA_X86_32, SYNTAX_ATT, X86_KINDS},
    {"aarch64", "/usr/aarch64-linux-gnu/lib/libc.so.6", ISA_A64, SYNTAX_ATT, NULL, "ret?(a?)?( *)",
     "bl?(r*) *", "@(b|b.*|br|cb?(n)z|tb?(n)z) *", "@(b|br|bl|blr|ret)?( *)"},
    /* Archives keep the symbols that tell Arm code, Thumb code and data apart. */
    {"arm", "/usr/arm-linux-gnueabi/lib/libc.a", ISA_A32, SYNTAX_ATT, ARM_KINDS},
    {"thumb", "/usr/arm-linux-gnueabihf/lib/libc.a", ISA_A32, SYNTAX_ATT, ARM_KINDS},
    {"ppc", "/usr/powerpc-linux-gnu/lib/libc.so.6", ISA_PPC32, SYNTAX_ATT, POWERPC_KINDS},
    {"ppc64", "/usr/powerpc64-linux-gnu/lib/libc.so.6", ISA_PPC64, SYNTAX_ATT, POWERPC_KINDS},
    {"ppc64le", "/usr/powerpc64le-linux-gnu/lib/libc.so.6", ISA_PPC64LE, SYNTAX_ATT, POWERPC_KINDS},
    {"riscv64", "/usr/riscv64-linux-gnu/lib/libc.so.6", ISA_RISCV64, SYNTAX_ATT, NULL, "ret", "jal?(r) *",
     "@(j|jr|b@(eq|ne|lt|le|gt|ge)?(u|z)) *", "@(j*|ret)"},
    {"s390x", "/usr/s390x-linux-gnu/lib/libc.so.6", ISA_S390X, SYNTAX_ATT, S390_KINDS},
};

/* With the name of a subject, and perhaps another file of its kind, lists every difference instead. */
int main(int argc, char **argv)
{
    struct CMUnitTest tests[ARRAY_SIZE(subjects)];
    for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
        struct subject subject = subjects[i];
        if (argc > 1 && strcmp(argv[1], subject.name) == 0) {
            subject.path = argc > 2 ? argv[2] : subject.path;
            return compare(&subject, true).wrong_branches != 0;
        }
        tests[i] =
            (struct CMUnitTest){subject.name, agrees_with_objdump, .initial_state = (void *)&subjects[i]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
