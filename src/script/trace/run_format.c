#include "script/trace/run_format.h"

#include "script/writers.h"

void printer_add_place(struct printer *printer, field_set fields, const struct place *place, struct text *out)
{
    if (fields & FIELD(DSOFF)) {
        place_add(out, printer->plan, fields, place);
        return;
    }
    if (place->mapping != printer->dso_mapping) {
        printer->dso_mapping = place->mapping;
        printer->dso.size = 0;
        place_add_dso(&printer->dso, printer->plan, fields, place);
    }
    place_add(out, printer->plan, fields & ~FIELD(DSO), place);
    text_add(out, printer->dso.data, printer->dso.size);
}

static void write_head(void *printer, const struct sample *sample, const struct task *task, struct text *out)
{
    struct line line = printer_line(printer, sample, task);
    line_write(&line, line.writers->head, out);
}

/* What the line's writers would give, without the cost of their cache. */
static void write_instruction(void *state, const struct sample *sample, const struct task *task,
                              const struct mapping *mapping, struct text *out)
{
    struct printer *printer = state;
    struct line line = printer_line(printer, sample, task);
    field_set fields = line.layout->fields;
    if (line.layout->inline_lines) {
        line_write(&line, line.writers->body, out);
        return;
    }
    if (fields & FIELD(FLAGS))
        write_flags(&line, out);
    if (fields & FIELD(IP)) {
        struct place place = place_in(mapping, sample->ip);
        text_add_char(out, ' ');
        printer_add_place(printer, fields, &place, out);
        if (fields & FIELD(SRCLINE))
            place_add_srcline(out, printer->plan, "\n  ", &place);
    }
    add_instruction_fields(out, fields, printer->disassembler, task, mapping, sample->isa,
                           sample->instruction, sample->ip);
    text_add_char(out, '\n');
}

static void insert_ipc(struct text *out, UNUSED size_t start, struct flow_ipc ipc)
{
    out->size--;
    add_ipc(out, ipc);
    text_add_char(out, '\n');
}

const struct run_format script_run_format = {
    .head = write_head,
    .instruction = write_instruction,
    .insert_ipc = insert_ipc,
    .choose_branch_printer = choose_branch_printer,
    .render_branch = render_branch_text,
};
