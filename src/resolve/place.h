/* An address with what is known about it. Nothing here is cached, and all is thread-safe. */
#pragma once

#include "debuginfo/lines.h"
#include "disasm/disasm.h"
#include "machine/machine.h"

struct place {
    uint64_t address;
    const struct mapping *mapping; /* or NULL */
    const struct symbol *symbol;   /* or NULL */
    uint64_t offset;               /* from the symbol */
};

/* MAPPING may be NULL. */
struct place place_in(const struct mapping *mapping, uint64_t address);

/* For a sample's own address and its call chain: looks in the privilege level CPUMODE only. */
struct place place_find(const struct task *task, uint8_t cpumode, uint64_t address);

/* For all other addresses, such as the far end of a branch: tries the level that the address belongs to, too.
 */
const struct mapping *mapping_anywhere(const struct machine *machine, const struct task *task,
                                       uint8_t cpumode, uint64_t address);
struct place place_find_anywhere(const struct machine *machine, const struct task *task, uint8_t cpumode,
                                 uint64_t address);

/* PLACE with the function that holds it for a symbol, even a nameless one of a stripped program. */
struct place place_in_function(struct place place);

/* ADDRESS in the function that holds it. MAPPING may be NULL. */
static inline struct place function_place(const struct mapping *mapping, uint64_t address)
{
    return place_in_function((struct place){address, mapping});
}

/* False if the source line is not known. */
bool place_source(const struct place *place, struct source_line *source);

/* True if the samples of EVENT are all its branches. */
bool event_reports_every_branch(const struct event *event);

/* True if their `addr` is one in code. */
bool event_addr_is_code(const struct event *event);

/* The function that SAMPLE calls or returns from; its address is 0 for other samples. */
struct place sample_called_function(const struct machine *machine, const struct sample *sample,
                                    const struct task *task);

/* The instruction at SAMPLE's ip: the decoder's, or else read into BUFFER. Empty if there is none. */
struct bytes sample_instruction(const struct sample *sample, const struct task *task,
                                uint8_t buffer[static INSN_MAX_LENGTH]);

/*
 * The disassembly of the instruction at the start of CODE. Targets are named within MAPPING, so that the text
 * suits every process; in the kernel, within all of TASK's kernel.
 */
void add_disassembly(struct text *out, struct disassembler *disassembler, const struct task *task,
                     const struct mapping *mapping, enum isa isa, struct bytes code, uint64_t address);

/* The same for sample_instruction(); nothing if there is none. */
void add_sample_disassembly(struct text *out, struct disassembler *disassembler, const struct sample *sample,
                            const struct task *task);
