#include "capture/pt_encoder.h"

enum {
    HEADER_TIP_PGD = 0x01,
    HEADER_TIP = 0x0d,
    HEADER_TIP_PGE = 0x11,
    HEADER_TSC = 0x19,
    HEADER_FUP = 0x1d,
    HEADER_MTC = 0x59,
    HEADER_MODE = 0x99,
    HEADER_CBR = 0x0302,
    HEADER_PSBEND = 0x2302,
    HEADER_TMA = 0x7302,
    MODE_64_BIT = 0x01,
    MODE_NO_TRANSACTION = 0x20,

    TNT_FULL = 1 << 6,
    MTC_PERIOD = MODEL_TSC_PER_CTC << PT_ENCODER_MTC_SHIFT,
    LONGEST_MTC_RUN = 32, /* after a longer silence the time is sent whole */
};

/* Adds the SIZE low bytes of VALUE. */
static void put(struct pt_encoder *encoder, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        text_add_char(&encoder->packets, (char)(value >> 8 * i));
    encoder->size += size;
}

/* Comes before every packet that can carry a cycle count. */
static void put_cyc(struct pt_encoder *encoder)
{
    uint64_t cycles = encoder->now - encoder->last_cyc;
    if (!encoder->options->cycles || !cycles)
        return;
    encoder->last_cyc = encoder->now;
    put(encoder, (cycles & 0x1f) << 3 | (cycles >> 5 ? 7 : 3), 1);
    for (cycles >>= 5; cycles; cycles >>= 7)
        put(encoder, (cycles & 0x7f) << 1 | (cycles >> 7 != 0), 1);
}

static void flush_tnt(struct pt_encoder *encoder)
{
    if (!encoder->tnt)
        return;
    put_cyc(encoder);
    put(encoder, (uint64_t)encoder->tnt << 1, 1);
    encoder->tnt = 0;
}

static void put_outcome(struct pt_encoder *encoder, bool taken)
{
    encoder->tnt = (uint8_t)(MAX(encoder->tnt, 1) << 1 | taken);
    if (encoder->tnt >= TNT_FULL)
        flush_tnt(encoder);
}

/* Adds a packet with IP in its shortest form; 0 stands for an address that is suppressed. */
static void put_ip(struct pt_encoder *encoder, unsigned header, uint64_t ip)
{
    flush_tnt(encoder);
    put_cyc(encoder);
    if (!ip) {
        put(encoder, header, 1);
        return;
    }
    /* perf 6.12 misreads an address compressed against the zero that follows a PSB. */
    uint64_t changed = encoder->last_ip ? ip ^ encoder->last_ip : UINT64_MAX;
    bool canonical = (uint64_t)((int64_t)(ip << 16) >> 16) == ip;
    unsigned form = changed >> 16 == 0 ? 1 : changed >> 32 == 0 ? 2 : canonical ? 3 : 6;
    put(encoder, header | form << 5, 1);
    put(encoder, ip, form == 6 ? 8 : 2 * form);
    encoder->last_ip = ip;
}

/* Sends the whole time and the frequency. */
static void put_clock(struct pt_encoder *encoder)
{
    if (!encoder->options->no_time) {
        put_cyc(encoder);
        put(encoder, HEADER_TSC, 1);
        put(encoder, encoder->now, 7);
        put(encoder, HEADER_TMA, 2);
        put(encoder, encoder->now / MODEL_TSC_PER_CTC & 0xffff, 3);
        put(encoder, encoder->now % MODEL_TSC_PER_CTC, 2);
    }
    put(encoder, HEADER_CBR, 2);
    put(encoder, MODEL_BUS_RATIO, 2);
}

static void put_mode(struct pt_encoder *encoder)
{
    put(encoder, HEADER_MODE | MODE_NO_TRANSACTION << 8, 2);
    put(encoder, HEADER_MODE | MODE_64_BIT << 8, 2);
}

static void put_psb(struct pt_encoder *encoder)
{
    flush_tnt(encoder);
    encoder->next_psb = encoder->size + encoder->options->psb_period;
    encoder->last_ip = 0;
    encoder->return_count = 0;
    for (int i = 0; i < 8; i++)
        put(encoder, 0x8202, 2);
    put_clock(encoder);
    if (encoder->ip) {
        put_mode(encoder);
        put_ip(encoder, HEADER_FUP, encoder->ip);
    }
    put(encoder, HEADER_PSBEND, 2);
}

/* Sends the timing packets that fall due up to NOW. */
static void advance(struct pt_encoder *encoder, uint64_t now)
{
    uint64_t tick = encoder->now / MTC_PERIOD, last_tick = now / MTC_PERIOD;
    if (tick != last_tick && !encoder->options->no_time) {
        flush_tnt(encoder);
        if (last_tick - tick > LONGEST_MTC_RUN) {
            encoder->now = now;
            put_clock(encoder);
            return;
        }
        while (tick++ < last_tick) {
            encoder->now = tick * MTC_PERIOD;
            put_cyc(encoder);
            put(encoder, HEADER_MTC | (tick & 0xff) << 8, 2);
        }
    }
    encoder->now = now;
}

static void go_on_at(struct pt_encoder *encoder, uint64_t ip)
{
    encoder->ip = encoder->untold[0].start = ip;
    encoder->last_untold = 0;
}

void pt_encoder_enter(struct pt_encoder *encoder, uint64_t now, uint64_t ip)
{
    bool resuming = !encoder->running;
    if (resuming) {
        /* Cycles are not counted while the trace unit is off. */
        encoder->now = now;
        encoder->last_cyc = now - 1;
        encoder->running = true;
    }
    advance(encoder, now);
    bool sync = encoder->size >= encoder->next_psb;
    if (sync)
        put_psb(encoder);
    else if (resuming)
        put_clock(encoder);
    if (sync || resuming)
        put_mode(encoder);
    put_ip(encoder, HEADER_TIP_PGE, ip);
    go_on_at(encoder, ip);
}

static void push_return(struct pt_encoder *encoder, uint64_t address)
{
    encoder->returns[++encoder->return_top % PT_ENCODER_RETURN_DEPTH] = address;
    encoder->return_count = MIN(encoder->return_count + 1, (unsigned)PT_ENCODER_RETURN_DEPTH);
}

/* True if a return to TARGET can be sent as one bit. */
static bool pop_return(struct pt_encoder *encoder, uint64_t target)
{
    if (encoder->return_count && encoder->returns[encoder->return_top % PT_ENCODER_RETURN_DEPTH] == target) {
        encoder->return_top--;
        encoder->return_count--;
        return true;
    }
    /* Decoders differ on whether an uncompressed return pops, so rely on no older entry. */
    encoder->return_count = 0;
    return false;
}

/*
 * Takes a STEP that needs no packet. A reader puts an interrupt where the flow first comes to its address, so
 * the rounds of a loop of such steps would be lost. Hence an interrupt comes before any address is repeated.
 */
static void pass_untold(struct pt_encoder *encoder, uint64_t now, const struct executed_insn *step)
{
    unsigned last = encoder->last_untold;
    encoder->untold[last].end = step_end(step);
    bool interrupts = last == PT_ENCODER_STRETCHES - 1;
    for (unsigned i = 0; i <= last; i++)
        interrupts |= encoder->untold[i].start <= step->next && step->next < encoder->untold[i].end;
    if (UNLIKELY(interrupts) && (last || encoder->untold[0].start != step->address)) {
        pt_encoder_interrupt(encoder, now);
        pt_encoder_enter(encoder, now, step->address);
        encoder->untold[0].end = step_end(step);
    }
    if (step->next != step_end(step) && step->next != step->address)
        encoder->untold[++encoder->last_untold].start = step->next;
    encoder->ip = step->next;
}

void pt_encoder_step(struct pt_encoder *encoder, uint64_t now, const struct executed_insn *step)
{
    const struct insn *insn = &step->insn;
    bool is_untold = step->next && !insn->conditional && !insn->indirect;
    if (is_untold)
        pass_untold(encoder, now, step);
    else
        go_on_at(encoder, step->next);
    if (insn->far)
        encoder->return_count = 0;
    /* A call to the next instruction only fetches its address, and the hardware does not stack it. */
    else if (insn->kind == INSN_CALL && !encoder->options->no_return_compression &&
             (insn->indirect || step->next != step_end(step)))
        push_return(encoder, step_end(step));
    if (is_untold)
        return;

    advance(encoder, now);
    if (!step->next)
        put_ip(encoder, HEADER_TIP_PGD, 0);
    else if (insn->conditional)
        put_outcome(encoder, step_is_taken_branch(step));
    else if (insn->kind == INSN_RETURN && pop_return(encoder, step->next))
        put_outcome(encoder, true);
    else
        put_ip(encoder, HEADER_TIP, step->next);
    if (encoder->size >= encoder->next_psb && encoder->ip)
        put_psb(encoder);
}

void pt_encoder_interrupt(struct pt_encoder *encoder, uint64_t now)
{
    if (!encoder->ip)
        return;
    advance(encoder, now);
    put_ip(encoder, HEADER_FUP, encoder->ip);
    put_ip(encoder, HEADER_TIP_PGD, 0);
    encoder->ip = 0;
}

void pt_encoder_pause(struct pt_encoder *encoder)
{
    encoder->running = false;
    encoder->return_count = 0;
}
