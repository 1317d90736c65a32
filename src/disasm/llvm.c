#include "disasm/llvm.h"

#include "arch/arch.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    OLDEST_VERSION = 14,
    NEWEST_VERSION = 32,
    OPTION_OTHER_SYNTAX = 4, /* LLVMDisassembler_Option_AsmPrinterVariant */
    OPTION_HEX = 2,          /* LLVMDisassembler_Option_PrintImmHex */
    TEXT_LIMIT = LINE_ROOM / 2,
    THUMB_ALWAYS = 0xe,
};

/* The part of LLVM's stable C interface that is used. */
struct library {
    void *(*create)(const char *triple, const char *cpu, const char *features, void *user_data, int tag_type,
                    void *operand_callback, void *symbol_callback);
    int (*set_options)(void *context, uint64_t options);
    size_t (*decode)(void *context, const uint8_t *code, uint64_t size, uint64_t address, char *text,
                     size_t limit);
    void (*dispose)(void *context);
    bool knows_all_features; /* "+all" came with version 15 */
};

struct target {
    const char *triple, *cpu, *features;
};

#define ARMV8_FEATURES "+crc,+crypto,+fullfp16,+fp16fml,+dotprod,+bf16,+i8mm,+trustzone,+virtualization"
#define ARMV7_FEATURES "+vfp4,+mp,+trustzone,+virtualization"

/* The second target is tried if the first fails: Armv8 dropped the instructions of most coprocessors. */
static const struct target targets[ISA_COUNT][2] = {
    [ISA_X86_16] = {{"i386-linux-code16", "", ""}},
    [ISA_X86_32] = {{"i386-linux", "", ""}},
    [ISA_X86_64] = {{"x86_64-linux", "", ""}},
    [ISA_A32] = {{"armv8.6a-linux-gnueabi", "", ARMV8_FEATURES},
                 {"armv7a-linux-gnueabi", "", ARMV7_FEATURES}},
    [ISA_T32] = {{"thumbv8.6a-linux-gnueabi", "", ARMV8_FEATURES},
                 {"thumbv7a-linux-gnueabi", "", ARMV7_FEATURES}},
    [ISA_A64] = {{"aarch64-linux", "",
                  "+v9.3a,+aes,+sha3,+sm4,+fp16fml,+mte,+rand,+spe,+tme,+ls64,+sme,+f32mm,+f64mm,+brbe,"
                  "+sve2-aes,+sve2-sha3,+sve2-sm4,+sve2-bitperm"}},
    [ISA_PPC32] = {{"powerpc-linux", "pwr10", ""}},
    [ISA_PPC64] = {{"powerpc64-linux", "pwr10", ""}},
    [ISA_PPC64LE] = {{"powerpc64le-linux", "pwr10", ""}},
    [ISA_RISCV64] = {{"riscv64-linux", "", "+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbc,+zbs,+zfh"}},
    [ISA_S390X] = {{"s390x-linux", "arch14", ""}},
};

struct llvm {
    enum disasm_syntax syntax;
    struct warnings *warnings;
    const struct library *library;
    void *contexts[ISA_COUNT][2];
    bool tried[ISA_COUNT][2];
    uint8_t it_state;    /* the architecture's ITSTATE: the condition, and the mask for those to come */
    uint64_t it_address; /* of the instruction that it applies to */
};

static void *open_library(void)
{
    const char *chosen = getenv("RETREAD_LLVM");
    if (chosen)
        return dlopen(chosen, RTLD_LAZY | RTLD_LOCAL);
    static const char *const spellings[][2] = {
        {"libLLVM-", ".so.1"}, {"libLLVM.so.", ".1"}, {"libLLVM-", ".so"}};
    for (int version = NEWEST_VERSION; version >= OLDEST_VERSION; version--) {
        for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
            char name[32];
            snprintf(name, sizeof(name), "%s%d%s", spellings[i][0], version, spellings[i][1]);
            void *handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
            if (handle)
                return handle;
        }
    }
    return NULL;
}

static void initialise_targets(void *handle)
{
    static const char *const backends[] = {"X86", "ARM", "AArch64", "PowerPC", "RISCV", "SystemZ"};
    static const char *const parts[] = {"TargetInfo", "TargetMC", "Disassembler"};
    for (size_t i = 0; i < ARRAY_SIZE(backends) * ARRAY_SIZE(parts); i++) {
        char name[64];
        snprintf(name, sizeof(name), "LLVMInitialize%s%s", backends[i / ARRAY_SIZE(parts)],
                 parts[i % ARRAY_SIZE(parts)]);
        void (*initialise)(void) = dlsym(handle, name);
        if (initialise)
            initialise();
    }
    void (*parse_options)(int, const char *const *, const char *) =
        dlsym(handle, "LLVMParseCommandLineOptions");
    if (parse_options && dlsym(handle, "LLVMInitializePowerPCTargetMC"))
        parse_options(2, (const char *[]){"retread", "-ppc-asm-full-reg-names"}, "");
}

static void load_library(struct library *library)
{
    void *handle = open_library();
    if (!handle)
        return;
    library->set_options = dlsym(handle, "LLVMSetDisasmOptions");
    library->decode = dlsym(handle, "LLVMDisasmInstruction");
    library->dispose = dlsym(handle, "LLVMDisasmDispose");
    library->knows_all_features = dlsym(handle, "LLVMGetAggregateElement"); /* new in the same version */
    if (library->set_options && library->decode && library->dispose)
        library->create = dlsym(handle, "LLVMCreateDisasmCPUFeatures");
    initialise_targets(handle);
}

/* LLVM's registry and options belong to the process, so it is set up once and never unloaded. */
static const struct library *shared_library(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct library library;
    static bool loaded;
    pthread_mutex_lock(&lock);
    if (!loaded)
        load_library(&library);
    loaded = true;
    pthread_mutex_unlock(&lock);
    return &library;
}

struct llvm *llvm_create(enum disasm_syntax syntax, struct warnings *warnings)
{
    struct llvm *llvm = xcalloc(1, sizeof(*llvm));
    llvm->syntax = syntax;
    llvm->warnings = warnings;
    return llvm;
}

void llvm_destroy(struct llvm *llvm)
{
    for (size_t isa = 0; isa < ISA_COUNT; isa++)
        for (size_t i = 0; i < ARRAY_SIZE(llvm->contexts[isa]); i++)
            if (llvm->contexts[isa][i])
                llvm->library->dispose(llvm->contexts[isa][i]);
    free(llvm);
}

static void *find_context(struct llvm *llvm, enum isa isa, size_t choice)
{
    const struct target *target = &targets[isa][choice];
    if (llvm->tried[isa][choice] || !target->triple)
        return llvm->contexts[isa][choice];
    llvm->tried[isa][choice] = true;
    const struct library *library = llvm->library = shared_library();
    const char *features = isa == ISA_A64 && library->knows_all_features ? "+all" : target->features;
    void *context =
        library->create ? library->create(target->triple, target->cpu, features, NULL, 0, NULL, NULL) : NULL;
    if (!context) {
        warnings_add(llvm->warnings, WARNING_UNSUPPORTED, NULL,
                     "%s instructions are shown as raw bytes, because LLVM's library was not found: install "
                     "libllvm%d or any later version (llvm-libs on Fedora), or set RETREAD_LLVM to its path",
                     isa_is_x86(isa) ? "some x86" : arch_from_isa(isa)->name, OLDEST_VERSION);
    } else if (isa_is_x86(isa)) {
        if (llvm->syntax == SYNTAX_INTEL)
            library->set_options(context, OPTION_OTHER_SYNTAX);
        library->set_options(context, OPTION_HEX);
    }
    return llvm->contexts[isa][choice] = context;
}

static void feed_thumb(const struct llvm *llvm, void *context, uint8_t low_byte)
{
    char ignored[TEXT_LIMIT];
    llvm->library->decode(context, (uint8_t[]){low_byte, 0xbf}, 2, 0, ignored, sizeof(ignored));
}

/*
 * LLVM remembers an IT instruction until it has seen those it governs, wherever they are. So it is given
 * one of its own before each conditional instruction, and no-ops after each that would leave any pending.
 */
static bool decode_thumb(const struct llvm *llvm, void *context, struct bytes code, uint64_t address,
                         char *text)
{
    unsigned pending = insn_it_block_size(code);
    if (llvm->it_state && !pending)
        feed_thumb(llvm, context, (uint8_t)(MIN(llvm->it_state >> 4, THUMB_ALWAYS) << 4 | 8));
    bool decoded =
        llvm->library->decode(context, code.data, code.size, address, text, TEXT_LIMIT) == code.size;
    for (pending += !decoded; pending; pending--)
        feed_thumb(llvm, context, 0);
    return decoded;
}

static void advance_it_state(struct llvm *llvm, struct bytes code, uint64_t address)
{
    unsigned state = llvm->it_state;
    state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0;
    llvm->it_state = insn_it_block_size(code) ? code.data[0] : (uint8_t)state;
    llvm->it_address = address + code.size;
}

/* LLVM takes some x86 prefixes for instructions of their own; their text is joined to the rest. */
static bool decode_whole(const struct llvm *llvm, void *context, struct bytes code, uint64_t address,
                         char *text)
{
    for (size_t done = 0, used = 0; done < code.size; used = strlen(text)) {
        size_t length = llvm->library->decode(context, code.data + done, code.size - done, address + done,
                                              text + used, TEXT_LIMIT - used);
        if (!length)
            return false;
        done += length;
    }
    return true;
}

/* Copies TEXT with one space for each run of white space, and none at the ends. */
static char *put_tidied(char *out, const char *text)
{
    const char *start = out;
    for (const char *word = text; *(word += strspn(word, " \t\n"));) {
        size_t length = strcspn(word, " \t\n");
        if (out != start)
            *out++ = ' ';
        out = mempcpy(out, word, length);
        word += length;
    }
    return out;
}

bool llvm_print(struct llvm *llvm, enum isa isa, struct bytes code, struct disasm_line *line)
{
    if (isa != ISA_T32 || line->address != llvm->it_address)
        llvm->it_state = 0;
    char text[TEXT_LIMIT] = "";
    bool decoded = false;
    for (size_t i = 0; i < ARRAY_SIZE(targets[isa]) && !decoded; i++) {
        void *context = find_context(llvm, isa, i);
        decoded = context &&
                  (isa == ISA_T32 ? decode_thumb : decode_whole)(llvm, context, code, line->address, text);
    }
    if (isa == ISA_T32)
        advance_it_state(llvm, code, line->address);
    if (decoded)
        line->end = put_tidied(line->end, text);
    return decoded;
}
