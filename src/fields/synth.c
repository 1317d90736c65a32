#include "fields/synth.h"

#include "base/reader.h"
#include "flow/pt_synth.h"

#include <inttypes.h>

enum {
    COLUMN_WIDTH = 34,
};

static unsigned field(uint64_t value, unsigned shift, unsigned width)
{
    return (unsigned)(value >> shift) & ((1U << width) - 1);
}

/* Programs write short tags with PTWRITE, so a value that is all text is shown as text too. */
static void add_ptwrite(uint32_t word, uint64_t value, struct text *out)
{
    char tag[sizeof(value) + 1] = "";
    size_t length = 0;
    for (uint64_t rest = value; rest; rest >>= 8) {
        if ((uint8_t)rest < ' ' || (uint8_t)rest > '~') {
            length = 0;
            break;
        }
        tag[length++] = (char)rest;
    }
    text_printf(out, " IP: %u payload: %#" PRIx64 " %.*s ", word & 1, value, (int)length, tag);
}

static void add_frequency(uint32_t word, uint32_t khz, struct text *out)
{
    unsigned ratio = field(word, 0, 8), nominal = field(word, 16, 8);
    text_printf(out, " cbr: %2u freq: %4u MHz ", ratio, (khz + 500) / 1000);
    if (nominal)
        text_printf(out, "(%3u%%) ", (ratio * 1000 / nominal + 5) / 10);
}

static void add_event(uint32_t word, struct reader *data, struct text *out)
{
    /* Intel SDM tables 33-50 and 33-52. */
    static const char *const types[32] = {
        [1] = "INTR", "IRET",   "SMI",         "RSM",      "SIPI",         "INIT",
        "VMENTRY",    "VMEXIT", "VMEXIT_INTR", "SHUTDOWN", [12] = "UINTR", "UIRET",
    };
    static const char *const data_types[] = {"PFA", "VMXQ", "VMXR"};
    unsigned type = field(word, 0, 5);
    if (types[type])
        text_printf(out, " cfe: %s", types[type]);
    else
        text_printf(out, " cfe: %u", type);
    text_printf(out, " IP: %u vector: %u", field(word, 7, 1), field(word, 8, 8));
    for (unsigned count = word >> 16; count && !data->failed; count--) {
        type = field(read_u64(data), 0, 6);
        if (type < ARRAY_SIZE(data_types))
            text_printf(out, " %s", data_types[type]);
        else
            text_printf(out, " EVD_%u", type);
        text_printf(out, ": %#" PRIx64, read_u64(data));
    }
}

static void add_with_value(uint64_t kind, uint32_t word, uint64_t value, struct text *out)
{
    switch (kind) {
    case PT_SYNTH_PTWRITE:
        add_ptwrite(word, value, out);
        break;
    case PT_SYNTH_MWAIT:
        text_printf(out, " hints: %#x extensions: %#x ", field(value, 0, 8), field(value, 32, 2));
        break;
    case PT_SYNTH_PWRE:
        text_printf(out, " hw: %u cstate: %u sub-cstate: %u ", field(value, 7, 1), field(value, 12, 4),
                    field(value, 8, 4));
        break;
    case PT_SYNTH_PWRX:
        text_printf(out, " deepest cstate: %u last cstate: %u wake reason: %#x ", field(value, 0, 4),
                    field(value, 4, 4), field(value, 8, 4));
        break;
    case PT_SYNTH_CBR:
        add_frequency(word, (uint32_t)value, out);
        break;
    case PT_SYNTH_PSB:
        text_printf(out, " psb offs: %#" PRIx64, value);
        break;
    default:
        text_printf(out, " IFLAG: %u->%u %s branch", ~word & 1, word & 1, word & 2 ? "via" : "non");
    }
}

void synth_text(const struct sample *sample, struct text *out)
{
    uint64_t kind = sample->event->attr.config;
    struct reader data = reader_make(sample->raw.data, sample->raw.size, sample->event->swapped);
    size_t start = out->size;
    uint32_t word = read_u32(&data);
    if (kind == PT_SYNTH_EXSTOP)
        text_printf(out, " IP: %u ", word & 1);
    else if (kind == PT_SYNTH_EVENT)
        add_event(word, &data, out);
    else
        add_with_value(kind, word, read_u64(&data), out);
    text_fill(out, ' ', COLUMN_WIDTH - (ptrdiff_t)(out->size - start));
    if (data.failed || kind >= PT_SYNTH_COUNT)
        out->size = start;
}
