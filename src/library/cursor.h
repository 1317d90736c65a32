/* What a cursor of include/retread.h holds. */
#pragma once

#include "library/script_items.h"
#include "resolve/resolver.h"
#include "session/spans.h"

struct retread_cursor {
    struct filter filter;
    struct span span; /* zeroed if the query has none */
    struct item_reader reader;
    struct script_reader *script; /* reads in its place with RETREAD_QUERY_SCRIPT; else NULL */
    struct resolver resolver;
    pid_t opener; /* as of a session */
    bool hides_call_chains;
    struct disassembler *disassembler;

    /* The latest results. */
    struct text text;
    VEC(retread_frame) frames;
    uint8_t code[INSN_MAX_LENGTH];
};

/* A sample points into the recording, which may have been cut since it was read. */
static inline bool cursor_is_readable(const retread_cursor *cursor)
{
    return !recording_has_changed(cursor->reader.session->setup.recording);
}
