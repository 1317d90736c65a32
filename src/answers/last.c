#include "answers/last.h"

#include "answers/endings.h"
#include "answers/phrases.h"
#include "check/words.h"

struct last_writer {
    const struct last_question *question;
    const struct session *session;
    struct disassembler *disassembler;
    struct output *output;
    bool is_damaged;
    struct text out;
    struct source_line line; /* of the latest instruction */
};

static void write_instruction(struct last_writer *writer, const struct task *task, struct place place,
                              enum isa isa, struct bytes bytes)
{
    struct source_line line = {0};
    if (!place_source(&place, &line) || !line.line)
        line = (struct source_line){0};
    if (line.line && (line.line != writer->line.line || strcmp(line.path, writer->line.path) != 0)) {
        say_line(&writer->out, place);
        text_add_char(&writer->out, '\n');
    } else if (!line.line && writer->line.line) {
        text_add_string(&writer->out, "(no source line)\n");
    }
    writer->line = line;
    say_instruction(&writer->out, writer->disassembler, task, place, isa, bytes);
}

static void write_steps(struct last_writer *writer, const struct thread_ending *ending, uint64_t count)
{
    const struct late_step *late = ending->steps.items + ending->steps.count;
    uint64_t found = 0;
    while (found < count)
        if ((--late)->step)
            found += step_block(late->step)->count;
    writer->line = (struct source_line){0};
    for (; late < ending->steps.items + ending->steps.count; late++) {
        if (!late->step) {
            text_printf(&writer->out, "(a gap: %s)\n", late->gap->cause);
            continue;
        }
        const struct block *block = step_block(late->step);
        for (unsigned i = 0, offset = 0; i < block->count; offset += block_lengths(block)[i++])
            if (found-- <= count)
                write_instruction(writer, ending->task,
                                  function_place(step_mapping(late->step), step_address(late->step) + offset),
                                  block->isa,
                                  (struct bytes){block_code(block) + offset, block_lengths(block)[i]});
        if (output_is_due(&writer->out) && !output_flush(writer->output, &writer->out))
            return;
    }
}

static struct place place_of(const struct last_writer *writer, const struct task *task, uint64_t address)
{
    return function_place(machine_mapping(writer->session->setup.machine, task, address), address);
}

/* Of a branch that STEP has taken. */
static const char *branch_word(step_t step)
{
    static const char *const words[] = {[INSN_JUMP] = "jump", [INSN_CALL] = "call", [INSN_RETURN] = "return"};
    uint8_t kind = step_block(step)->kind;
    return (step & STEP_TAKEN) && kind < ARRAY_SIZE(words) ? words[kind] : NULL;
}

static void write_destination(struct last_writer *writer, const struct thread_ending *ending, step_t step,
                              struct place next)
{
    struct text *out = &writer->out;
    if (branch_word(step)) {
        text_printf(out, "The %s at ", branch_word(step));
        say_place(out, branch_place(step));
        text_add_string(out, " went to ");
    } else {
        text_add_string(out, "The flow went on to ");
    }
    if (next.mapping)
        say_place(out, next);
    else if (!next.address)
        text_add_string(out, "address 0, or to code that was not traced");
    else
        text_printf(out, "0x%" PRIx64 ", an unmapped address or one that holds no code", next.address);
    text_add_string(out, ".\n");
    const struct call_frame *frame = ending->frames.count ? vec_last(&ending->frames) : NULL;
    if (next.address && step_block(step)->kind == INSN_RETURN && branch_word(step) && frame &&
        frame->kind == FRAME_CALL && frame->return_address != next.address) {
        text_add_string(out, "It should have returned to ");
        say_offset(out, place_of(writer, ending->task, frame->return_address));
        text_add_string(out, ".\n");
    }
}

static void write_interruption(struct last_writer *writer, const struct thread_ending *ending, step_t step,
                               struct place next)
{
    uint8_t code[INSN_MAX_LENGTH];
    size_t size = next.mapping ? mapping_read(next.mapping, next.address, code, sizeof(code)) : 0;
    text_printf(&writer->out, "A fault, a signal or an interrupt stopped it %s\n",
                size ? "at this instruction:" : "there.");
    writer->line = (struct source_line){0};
    if (size)
        write_instruction(writer, ending->task, next, step_block(step)->isa, (struct bytes){code, size});
}

static void write_end(struct last_writer *writer, const struct thread_ending *ending, step_t step)
{
    struct text *out = &writer->out;
    struct place next = place_of(writer, ending->task, ending->next_address);
    if (step_block(step)->kind == INSN_SYSCALL)
        text_add_string(out, "The last instruction made a system call.\n");
    else if (step_block(step)->indirect && !next.address && (ending->gap || !branch_word(step)))
        text_add_string(out, "The trace does not show where the last branch went.\n");
    else if (branch_word(step) ? next.address || step_block(step)->indirect
                               : next.address && !(ending->is_interrupted && next.mapping))
        write_destination(writer, ending, step, next);
    if (ending->runs_on) {
        text_add_string(out, "The thread ran on in what the filters hide.\n");
        return;
    }
    if (ending->is_interrupted)
        write_interruption(writer, ending, step, next);
    if (ending->gap && (next.mapping || ending->gap->kind != GAP_NO_CODE))
        text_printf(out, "Then the trace has a gap: %s.\n", ending->gap->cause);
    if (ending->killed_by.number && !writer->is_damaged) {
        text_add_string(out, "The thread was killed by ");
        text_add_fatal_signal(out, &ending->killed_by, NULL, 0);
        text_add_string(out, ".\n");
        return;
    }
    bool can_end = step_block(step)->kind == INSN_SYSCALL || ending->is_interrupted ||
                   (branch_word(step) && !next.mapping);
    text_add_string(out, writer->is_damaged
                             ? "The recording is damaged or cut short, so the thread may have run on.\n"
                         : ending->has_exited && can_end ? "The thread ended.\n"
                                                         : "Its trace ends there.\n");
}

static void write_thread(struct last_writer *writer, const struct thread_ending *ending)
{
    struct text *out = &writer->out;
    uint64_t count = MIN(writer->question->count, ending->instructions);
    text_printf(out, "Thread %" PRId32 " (", ending->task->tid);
    text_add_name(out, ending->task->comm, 0);
    text_add_char(out, ')');
    if (ending->task->tid <= 0 && ending->cpu >= 0)
        text_printf(out, " on CPU %" PRId32, ending->cpu);
    text_printf(out, ": the last %" PRIu64 " of ", count);
    say_instructions(out, ending->instructions);
    if (writer->session->source->sample_type & PERF_SAMPLE_TIME) {
        text_add_string(out, ", up to ");
        add_seconds(out, ending->time);
    }
    text_add_char(out, '\n');
    write_steps(writer, ending, count);
    text_add_char(out, '\n');
    step_t step = vec_last(&ending->steps)->step;
    write_end(writer, ending, step);
    text_add_string(out, "\nCall stack at the last instruction that ran:\n");
    say_stack(out,
              &(struct stack_view){writer->session->setup.machine, ending->task, branch_place(step),
                                   ending->frames.items, ending->frames.count, writer->question->max_stack});
    if (ending->has_lost_frames)
        text_add_string(out, "       any callers from before a gap are not known\n");
}

struct error *answer_last(const struct last_question *question, const struct session *session,
                          const struct query *query, struct output *output)
{
    struct trace_reader reader;
    thread_endings endings = {0};
    struct error *error = trace_reader_open(&reader, session, query, "--last");
    if (!error)
        endings = endings_find(&reader, question->filter, question->count);
    error = error_first(error, trace_reader_close(&reader));
    if (!error && !endings.count)
        error = error_advise(error_new(ERROR_USAGE, "%s: no instruction %s",
                                       recording_name(session->setup.recording),
                                       question->filter->selective ? "passes the filters" : "can be decoded"),
                             "'retread check' tells what the trace holds");
    struct last_writer writer = {question, session,
                                 disassembler_create(question->syntax, session->setup.warnings), output,
                                 error != NULL};
    for (size_t i = 0; i < endings.count && !output->failure; i++) {
        text_fill(&writer.out, '\n', i > 0);
        write_thread(&writer, endings.items[i]);
        output_flush(output, &writer.out);
    }
    disassembler_destroy(writer.disassembler);
    text_free(&writer.out);
    endings_free(&endings);
    return error_first(error, output_error(output));
}
