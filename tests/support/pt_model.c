#include "support/pt_model.h"

#include "support/test.h"

#include <intel-pt.h>
#include <string.h>

enum {
    REGION_INSTRUCTIONS = 400,
    FUNCTION_SIZE = 10,
    STRAIGHT_START = 200, /* from here, more instructions without a branch than a block holds */
    STRAIGHT_END = 260,
    REMEMBERED_CALLS = 64,
    MOST_TNT_BITS = 47,
};

const uint64_t model_addresses[MODEL_REGIONS] = {0x401000, 0x7f123456f000, 0x8048000, 0x9f000};
static const uint8_t region_bits[MODEL_REGIONS] = {64, 64, 32, 16};

enum kind {
    PLAIN,
    CONDITIONAL,
    JUMP,
    CALL,
    INDIRECT_JUMP,
    INDIRECT_CALL,
    RETURN,
    FAR,
    SYSCALL,
    XBEGIN,
    XEND,
};

/* An opcode, and then an operand: of 1 byte, of a word (2 or 4 bytes), or as large as a register. */
static const struct form {
    const char *opcode;
    enum kind kind;
    char operand;
    unsigned weight;
} forms[] = {
    {"\x90", PLAIN, 0, 15},
    {"\x83\xc0", PLAIN, 'b', 15},
    {"\xb9", PLAIN, 'w', 10},
    {"\xa1", PLAIN, 'r', 5},
    {"\xe8", PLAIN, 'w', 2}, /* a call to the next instruction, which no return matches */
    {"\x75", CONDITIONAL, 'b', 8},
    {"\xe2", CONDITIONAL, 'b', 2},
    {"\x0f\x84", CONDITIONAL, 'w', 10},
    {"\xe9", JUMP, 'w', 3},
    {"\xe8", CALL, 'w', 8},
    {"\xff\xe0", INDIRECT_JUMP, 0, 2},
    {"\xff\xd0", INDIRECT_CALL, 0, 3},
    {"\xff\x28", FAR, 0, 1},
    {"\xff\x18", FAR, 0, 1},
    {"\xcb", FAR, 0, 1},
    {"\xcd\x80", SYSCALL, 0, 1},
    {"\xc7\xf8", XBEGIN, 'w', 1},
    {"\x0f\x01\xd5", XEND, 0, 2},
    {"\xc3", RETURN, 0, 10},
};

struct instruction {
    const struct form *form;
    const struct instruction *target;
    uint64_t address;
    uint8_t size, bits;
};

struct model {
    uint64_t seed;
    struct model_choices choices;
    struct model_run *run;
    struct instruction program[MODEL_REGIONS][REGION_INSTRUCTIONS];
    struct pt_encoder *encoder;
    uint8_t packet[32];

    const struct instruction *at;
    VEC(const struct instruction *) stack;
    unsigned matchable; /* the calls that a compressed return may match */
    bool in_transaction;
    uint64_t last_ip, now, cycles;
    struct pt_packet_tnt outcomes;
    VEC(uint64_t) deferred;
};

static bool chance(struct model *model, uint32_t one_in)
{
    return one_in && !random_below(&model->seed, one_in);
}

static const struct form *choose_form(struct model *model, size_t index)
{
    /* Direct jumps and calls go forward and the last function only returns, so every loop makes packets. */
    if (index >= REGION_INSTRUCTIONS - FUNCTION_SIZE)
        return &forms[ARRAY_SIZE(forms) - 1];
    if (index >= STRAIGHT_START && index < STRAIGHT_END)
        return &forms[random_below(&model->seed, 4)];
    const struct form *form = forms;
    for (unsigned left = random_below(&model->seed, 100); left >= form->weight; form++)
        left -= form->weight;
    return form;
}

static size_t choose_target(struct model *model, const struct form *form, size_t index)
{
    size_t later_function = (index / FUNCTION_SIZE + 1 + random_below(&model->seed, 4)) * FUNCTION_SIZE + 1;
    if (form->kind != CONDITIONAL)
        return MIN(later_function, REGION_INSTRUCTIONS - 1);
    if (form->operand == 'b')
        return MAX(index, 8) - 8 + random_below(&model->seed, 16);
    return random_below(&model->seed, REGION_INSTRUCTIONS);
}

static void write_region(struct model *model, size_t region)
{
    struct instruction *all = model->program[region];
    uint8_t bits = region_bits[region];
    uint64_t address = model_addresses[region];
    for (size_t i = 0; i < REGION_INSTRUCTIONS; address += all[i++].size) {
        const struct form *form = choose_form(model, i);
        size_t operand = form->operand == 'r'   ? bits / 8U
                         : form->operand == 'w' ? MIN(bits / 8U, 4)
                                                : form->operand == 'b';
        all[i] = (struct instruction){form, NULL, address, (uint8_t)(strlen(form->opcode) + operand), bits};
        if ((form->kind >= CONDITIONAL && form->kind <= CALL) || form->kind == XBEGIN)
            all[i].target = &all[choose_target(model, form, i)];
    }
    uint8_t *next = model->run->code[region];
    for (const struct instruction *one = all; one < all + REGION_INSTRUCTIONS; one++) {
        uint64_t operand = one->target ? one->target->address - one->address - one->size : 0;
        for (size_t i = 0, length = strlen(one->form->opcode); i < one->size; i++)
            *next++ = i < length ? (uint8_t)one->form->opcode[i] : (uint8_t)(operand >> (i - length) * 8);
    }
}

static void put(struct model *model, struct pt_packet packet)
{
    assert_int_equal(pt_enc_sync_set(model->encoder, 0), 0);
    int size = pt_enc_next(model->encoder, &packet);
    assert_true(size > 0);
    for (int i = 0; i < size; i++)
        vec_push(&model->run->trace, model->packet[i]);
}

static void put_ip(struct model *model, enum pt_packet_type type, uint64_t ip)
{
    enum pt_ip_compression usable[] = {pt_ipc_full, pt_ipc_sext_48, pt_ipc_update_48, pt_ipc_update_32,
                                       pt_ipc_update_16};
    uint32_t count = 3U + !((ip ^ model->last_ip) >> 32) + !((ip ^ model->last_ip) >> 16);
    enum pt_ip_compression form = usable[chance(model, 3) ? random_below(&model->seed, count) : count - 1];
    put(model, (struct pt_packet){type, .payload.ip = {ip ? form : pt_ipc_suppressed, ip}});
    model->last_ip = ip ? ip : model->last_ip;
}

/* Sends what has been held back. */
static void flush(struct model *model)
{
    if (model->outcomes.bit_size) {
        bool is_long = model->outcomes.bit_size > 6 || (model->choices.long_tnt && chance(model, 4));
        put(model, (struct pt_packet){is_long ? ppt_tnt_64 : ppt_tnt_8, .payload.tnt = model->outcomes});
    }
    vec_for_each (target, &model->deferred)
        put_ip(model, ppt_tip, *target);
    model->outcomes = (struct pt_packet_tnt){0};
    model->deferred.count = 0;
}

/* The same, before a packet that a cycle count can precede. */
static void stamp(struct model *model)
{
    flush(model);
    if (model->choices.counts_cycles && model->cycles)
        put(model, (struct pt_packet){ppt_cyc, .payload.cyc = {model->cycles}});
    model->cycles = 0;
}

static void spend(struct model *model, uint64_t cycles)
{
    uint64_t period = model->now / MODEL_CRYSTAL >> MODEL_MTC_SHIFT;
    model->now += cycles;
    model->cycles += cycles;
    while (model->choices.timed && period < model->now / MODEL_CRYSTAL >> MODEL_MTC_SHIFT) {
        stamp(model);
        put(model, (struct pt_packet){ppt_mtc, .payload.mtc = {(uint8_t)++period}});
    }
}

static void put_mode(struct model *model, unsigned bits)
{
    put(model,
        (struct pt_packet){ppt_mode, .payload.mode = {pt_mol_exec, .bits.exec = {bits == 64, bits == 32}}});
}

static void put_tsx(struct model *model, bool aborted)
{
    put(model, (struct pt_packet){
                   ppt_mode, .payload.mode = {pt_mol_tsx, .bits.tsx = {model->in_transaction, aborted}}});
}

static void put_sync(struct model *model, bool tracing)
{
    flush(model);
    put(model, (struct pt_packet){ppt_psb});
    model->last_ip = model->matchable = 0;
    if (model->choices.timed) {
        put(model, (struct pt_packet){ppt_tsc, .payload.tsc = {model->now}});
        put(model, (struct pt_packet){ppt_tma, .payload.tma = {(uint16_t)(model->now / MODEL_CRYSTAL),
                                                               (uint16_t)(model->now % MODEL_CRYSTAL)}});
    }
    put(model, (struct pt_packet){ppt_cbr, .payload.cbr = {10}});
    put(model, (struct pt_packet){ppt_pip, .payload.pip = {0x5000}});
    if (tracing) {
        put_mode(model, model->at->bits);
        put_tsx(model, false);
        put_ip(model, ppt_fup, model->at->address);
    }
    put(model, (struct pt_packet){ppt_psbend});
}

/* The start of a function: in the current mode, or if FAR perhaps in another. */
static const struct instruction *any_function(struct model *model, bool far)
{
    size_t region;
    far = far && chance(model, 3);
    do {
        region = random_below(&model->seed, MODEL_REGIONS);
    } while (!far && region_bits[region] != model->at->bits);
    return &model->program[region]
                          [random_below(&model->seed, REGION_INSTRUCTIONS / FUNCTION_SIZE) * FUNCTION_SIZE];
}

static void go(struct model *model, enum pt_packet_type type, const struct instruction *target)
{
    stamp(model);
    if (target->bits != model->at->bits || type == ppt_tip_pge)
        put_mode(model, target->bits);
    put_ip(model, type, target->address);
    model->at = target;
}

static void pause_tracing(struct model *model, const struct instruction *resume)
{
    stamp(model);
    put_ip(model, ppt_tip_pgd, 0);
    spend(model, random_below(&model->seed, 500));
    if (model->choices.syncs && chance(model, 20))
        put_sync(model, false);
    go(model, ppt_tip_pge, resume);
}

static void add_outcome(struct model *model, bool taken, const struct instruction *next)
{
    model->outcomes.payload = model->outcomes.payload << 1 | taken;
    if (++model->outcomes.bit_size == (model->choices.long_tnt ? MOST_TNT_BITS : 6))
        flush(model);
    model->at = next;
}

static void push_call(struct model *model)
{
    vec_push(&model->stack, model->at + 1);
    model->matchable = MIN(model->matchable + 1, REMEMBERED_CALLS);
}

static void run_return(struct model *model)
{
    const struct instruction *target = model->stack.count ? model->stack.items[--model->stack.count] : NULL;
    bool usual = target && target->bits == model->at->bits && !chance(model, 30);
    if (usual && model->matchable && model->choices.compresses_returns) {
        model->matchable--;
        add_outcome(model, true, target);
        return;
    }
    /* libipt keeps the call that this return passes over, so no older one can be matched after it. */
    model->matchable = 0;
    go(model, ppt_tip, usual ? target : any_function(model, false));
}

static void run_indirect(struct model *model)
{
    const struct instruction *target = any_function(model, false);
    if (model->choices.defers_tips && model->outcomes.bit_size) {
        vec_push(&model->deferred, target->address);
        model->at = target;
    } else {
        go(model, ppt_tip, target);
    }
}

/* The state changes at the address in the FUP packet, which is that of the instruction about to run. */
static void change_transaction(struct model *model, bool aborted)
{
    stamp(model);
    model->in_transaction = !model->in_transaction;
    put_tsx(model, aborted);
    put_ip(model, ppt_fup, model->at->address);
    if (aborted)
        go(model, ppt_tip, any_function(model, false));
}

static void overflow(struct model *model)
{
    flush(model);
    put(model, (struct pt_packet){ppt_ovf});
    model->run->overflows++;
    model->last_ip = model->matchable = 0;
    model->at = any_function(model, false);
    put_ip(model, ppt_fup, model->at->address);
}

static void step(struct model *model)
{
    const struct instruction *at = model->at;
    enum kind kind = at->form->kind;
    if (kind == (model->in_transaction ? XEND : XBEGIN))
        change_transaction(model, false);
    vec_push(&model->run->path, (struct model_step){at->address, at->size, at->bits, model->in_transaction});
    spend(model, 1 + random_below(&model->seed, 3));
    if (kind == CALL || kind == INDIRECT_CALL)
        push_call(model);
    if (kind == CONDITIONAL) {
        bool taken = chance(model, 2);
        add_outcome(model, taken, taken ? at->target : at + 1);
        /* Instructions after the last packet would be lost, so an overflow comes just after one. */
        if (!model->in_transaction && chance(model, model->choices.overflows / 5))
            overflow(model);
    } else if (kind == JUMP || kind == CALL) {
        model->at = at->target;
    } else if (kind == INDIRECT_JUMP || kind == INDIRECT_CALL) {
        run_indirect(model);
    } else if (kind == RETURN) {
        run_return(model);
    } else if (kind == FAR) {
        go(model, ppt_tip, any_function(model, true));
    } else if (kind == SYSCALL) {
        pause_tracing(model, at + 1);
    } else {
        model->at++;
    }
}

/* Whatever can happen between two instructions. */
static void disturb(struct model *model)
{
    if (chance(model, model->choices.padding)) {
        flush(model);
        for (uint32_t count = 1 + random_below(&model->seed, 40); count; count--)
            put(model, (struct pt_packet){ppt_pad});
    }
    if (chance(model, model->choices.syncs))
        put_sync(model, true);
    if (model->in_transaction && (model->at->form->kind == SYSCALL || chance(model, 20))) {
        change_transaction(model, true);
    } else if (!model->in_transaction && chance(model, model->choices.interrupts)) {
        stamp(model);
        put_ip(model, ppt_fup, model->at->address);
        if (chance(model, 2))
            pause_tracing(model, model->at);
        else
            go(model, ppt_tip, any_function(model, true));
    }
}

static struct pt_config configure(uint8_t *start, size_t size)
{
    return (struct pt_config){.size = sizeof(struct pt_config),
                              .begin = start,
                              .end = start + size,
                              .cpuid_0x15_eax = 1,
                              .cpuid_0x15_ebx = MODEL_CRYSTAL,
                              .mtc_freq = MODEL_MTC_SHIFT,
                              .nom_freq = 10};
}

struct model_run *model_run_create(uint64_t seed, const struct model_choices *choices, size_t count)
{
    struct model_run *run = xcalloc(1, sizeof(*run));
    struct model model = {.seed = seed, .choices = *choices, .run = run, .now = 1000000};
    struct pt_config config = configure(model.packet, sizeof(model.packet));
    model.encoder = pt_alloc_encoder(&config);
    for (size_t region = 0; region < MODEL_REGIONS; region++)
        write_region(&model, region);
    model.at = model.program[seed % MODEL_REGIONS];
    put_sync(&model, false);
    go(&model, ppt_tip_pge, model.at);
    while (run->path.count < count) {
        disturb(&model);
        step(&model);
    }
    stamp(&model);
    put_ip(&model, ppt_fup, model.at->address);
    put_ip(&model, ppt_tip_pgd, 0);
    pt_free_encoder(model.encoder);
    vec_free(&model.stack);
    vec_free(&model.deferred);
    return run;
}

void model_run_destroy(struct model_run *run)
{
    vec_free(&run->trace);
    vec_free(&run->path);
    free(run);
}

static int read_code(uint8_t *buffer, size_t size, UNUSED const struct pt_asid *asid, uint64_t ip,
                     void *context)
{
    const struct model_run *run = context;
    for (size_t region = 0; region < MODEL_REGIONS; region++) {
        if (ip - model_addresses[region] < MODEL_REGION_SIZE - size) {
            memcpy(buffer, run->code[region] + (ip - model_addresses[region]), size);
            return (int)size;
        }
    }
    return -pte_nomap;
}

model_path model_decode_with_libipt(const struct model_run *run)
{
    static const uint8_t bits[] = {[ptem_16bit] = 16, [ptem_32bit] = 32, [ptem_64bit] = 64};
    struct pt_config config = configure(run->trace.items, run->trace.count);
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    pt_image_set_callback(pt_insn_get_image(decoder), read_code, (void *)run);
    model_path path = {0};
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_insn insn = {0};
        status = status & pts_event_pending ? pt_insn_event(decoder, &event, sizeof(event))
                                            : pt_insn_next(decoder, &insn, sizeof(insn));
        if (insn.iclass != ptic_error)
            vec_push(&path, (struct model_step){insn.ip, insn.size, bits[insn.mode], insn.speculative});
    }
    pt_insn_free_decoder(decoder);
    return path;
}
