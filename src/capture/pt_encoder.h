/* Turns instructions into the packets of one Intel PT buffer that traces user space (Intel SDM, chapter 33).
 */
#pragma once

#include "base/text.h"
#include "capture/capture.h"
#include "capture/model.h"

enum {
    PT_ENCODER_MTC_SHIFT = 3, /* an MTC packet every 2^3 ticks of the crystal clock */
    PT_ENCODER_RETURN_DEPTH = 64,
    PT_ENCODER_STRETCHES = 64,
};

/* Zero all but `options` to begin. */
struct pt_encoder {
    const struct capture_options *options;
    struct text packets; /* the owner takes them away and resets the size at any time */
    uint64_t size;       /* of all packets so far */
    uint64_t next_psb;   /* the size at which a PSB is due */

    uint64_t ip;      /* of the next instruction, or 0 while tracing is disabled */
    uint64_t last_ip; /* for compression; 0 if the next address must be sent whole */
    uint8_t tnt;      /* outcomes not yet sent, below a leading 1; or 0 */
    bool running;     /* the clock and mode have been sent since the last pt_encoder_pause() */

    uint64_t now;      /* the cycle up to which timing packets have been sent */
    uint64_t last_cyc; /* the cycle of the last CYC packet */

    uint64_t returns[PT_ENCODER_RETURN_DEPTH]; /* a ring */
    unsigned return_top, return_count;

    /* The code that has run since a packet last told where the thread was. The last stretch goes up to ip. */
    struct {
        uint64_t start, end;
    } untold[PT_ENCODER_STRETCHES];
    unsigned last_untold;
};

/* In what follows NOW is the model's cycle, which never goes back. */

/* Enables tracing, which must be disabled, at IP. */
void pt_encoder_enter(struct pt_encoder *encoder, uint64_t now, uint64_t ip);

/* Adds STEP, which must be at the encoder's ip. A step into the kernel disables tracing. */
void pt_encoder_step(struct pt_encoder *encoder, uint64_t now, const struct executed_insn *step);

/* Disables tracing by an interrupt before the next instruction. Does nothing if it is disabled. */
void pt_encoder_interrupt(struct pt_encoder *encoder, uint64_t now);

/* Switches the disabled trace unit off, as at a context switch. */
void pt_encoder_pause(struct pt_encoder *encoder);
