#include "answers/phrases.h"

#include "annotate/source.h"
#include "profile/figures.h"
#include "resolve/resolver.h"

#include <ctype.h>

enum {
    OFFSET_WIDTH = 28,
};

void say_function(struct text *out, struct place place)
{
    if (place.symbol) {
        text_add_symbol(out, place.symbol);
        return;
    }
    text_add_char(out, '[');
    text_add_name(out, place.mapping ? image_short_name(place.mapping->image) : "unknown", 0);
    text_add_char(out, ']');
}

void say_file(struct text *out, struct place place)
{
    if (!place.symbol || (place.symbol->flags & SYMBOL_NAMELESS))
        return;
    text_add_string(out, " (");
    text_add_name(out, image_short_name(place.mapping->image), 0);
    text_add_char(out, ')');
}

void say_offset(struct text *out, struct place place)
{
    if (place.symbol) {
        text_add_symbol(out, place.symbol);
        text_add_string(out, "+0x");
        text_add_hex(out, place.offset, 0);
        return;
    }
    text_add_string(out, "0x");
    text_add_hex(out, place.address, 0);
    text_add_char(out, ' ');
    say_function(out, place);
}

static void say_source(struct text *out, struct image *image, struct source_line source)
{
    source_write_location(source.path, source.line, false, out);
    struct bytes line;
    if (!source_file_line(source_file_open(image, source.path), source.line, &line))
        return;
    for (; line.size && isspace(*line.data); line.size--)
        line.data++;
    text_add_string(out, " `");
    source_write_line(line, out);
    text_add_char(out, '`');
}

void say_line(struct text *out, struct place place)
{
    struct source_line source;
    if (place_source(&place, &source) && source.line)
        say_source(out, place.mapping->image, source);
    else
        say_offset(out, place);
}

void say_place(struct text *out, struct place place)
{
    say_offset(out, place);
    struct source_line source;
    if (place_source(&place, &source) && source.line) {
        text_add_string(out, " at ");
        source_write_location(source.path, source.line, false, out);
    }
}

void say_instruction(struct text *out, struct disassembler *disassembler, const struct task *task,
                     struct place place, enum isa isa, struct bytes bytes)
{
    text_add_hex(out, place.address, 18);
    text_add_char(out, ' ');
    size_t start = out->size;
    if (place.symbol)
        say_offset(out, place);
    else
        say_function(out, place);
    text_fill(out, ' ', MAX(OFFSET_WIDTH - (ptrdiff_t)(out->size - start), 2));
    add_disassembly(out, disassembler, task, place.mapping, isa, bytes, place.address);
    text_add_char(out, '\n');
}

static void say_frame(struct text *out, size_t number, struct place place)
{
    struct inline_frame frames[FRAME_MAX_FUNCTIONS];
    size_t count =
        place.mapping ? debuginfo_frames(place.mapping->image, mapping_position(place.mapping, place.address),
                                         true, frames, ARRAY_SIZE(frames))
                      : 0;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        text_printf(out, "  #%-3zu ", number);
        bool has_line = i < count && frames[i].source.path && frames[i].source.line;
        if (i + 1 < count) {
            text_add_name(out, frames[i].name ? frames[i].name : "??", 0);
            text_add_string(out, " (inlined)");
        } else if (has_line) {
            say_function(out, place);
        } else {
            say_offset(out, place);
        }
        if (has_line) {
            text_add_string(out, " at ");
            say_source(out, place.mapping->image, frames[i].source);
        }
        text_add_char(out, '\n');
    }
}

void say_stack(struct text *out, const struct stack_view *stack)
{
    say_frame(out, 0, stack->top);
    size_t left = stack->count, number = 1;
    for (size_t shown = 1; left && shown < stack->limit;) {
        const struct call_frame *frame = &stack->frames[--left];
        if (frame->kind == FRAME_THUNK)
            continue;
        if (frame->kind == FRAME_SIGNAL || frame->kind == FRAME_HANDLED || frame->kind == FRAME_INTERRUPT)
            text_add_string(out,
                            frame->kind == FRAME_INTERRUPT ? "       (interrupt)\n" : "       (signal)\n");
        uint64_t address = frame_caller_address(frame);
        say_frame(out, number++,
                  function_place(machine_mapping(stack->machine, stack->task, address), address));
        shown++;
        size_t repeats = 0;
        while (repeats < left && stack->frames[left - 1 - repeats].return_address == frame->return_address)
            repeats++;
        if (repeats > 1) {
            text_printf(out, "       and %zu more times\n", repeats);
            left -= repeats;
            number += repeats;
        }
    }
    if (left)
        text_printf(out, "       %zu outer frames are not shown\n", left);
}

void say_instructions(struct text *out, uint64_t count)
{
    text_add_with_commas(out, count);
    text_add_string(out, count == 1 ? " instruction" : " instructions");
}

void say_duration(struct text *out, uint64_t nanoseconds)
{
    text_add_duration(out, nanoseconds, 0);
    out->size -= out->data[out->size - 1] == ' ';
}
