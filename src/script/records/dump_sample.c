/* -D: the fields of a sample. */
#include "perfdata/layout.h"
#include "script/records/names.h"
#include "script/records/parts.h"

#include <inttypes.h>

static void add_numbered_word(struct text *out, size_t number, uint64_t word, const char *after)
{
    text_add_string(out, "..... ");
    text_add_unsigned(out, number, 2);
    text_add_string(out, ": ");
    text_add_zero_padded_hex(out, word, 16);
    text_add_string(out, after);
}

static void add_words(struct text *out, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_numbered_word(out, i, words[i], "\n");
}

/* The frames that a branch stack of calls stands for: the newest target, then each source. */
static void add_branch_frames(struct text *out, const struct sample *sample, size_t number)
{
    if (sample->branch_count)
        add_numbered_word(out, number++, sample->branches[0].to, "\n");
    for (size_t i = 0; i < sample->branch_count; i++)
        add_numbered_word(out, number++, sample->branches[i].from, "\n");
}

static void add_call_chain(struct text *out, const struct sample *sample, bool branches_are_calls)
{
    size_t user = 0;
    while (user < sample->callchain_count && sample->callchain[user] != (uint64_t)PERF_CONTEXT_USER)
        user++;
    if (branches_are_calls && sample->branch_count && user < sample->callchain_count) {
        text_printf(out, "... LBR call chain: nr:%zu\n", user + sample->branch_count + 2);
        add_words(out, sample->callchain, user + 1);
        add_branch_frames(out, sample, user + 1);
    }
    text_printf(out, "... FP chain: nr:%zu\n", sample->callchain_count);
    add_words(out, sample->callchain, sample->callchain_count);
}

static void add_branches(struct text *out, const struct sample *sample, const struct arch *arch)
{
    text_printf(out, "... branch stack: nr:%zu\n", sample->branch_count);
    for (size_t i = 0; i < sample->branch_count; i++) {
        uint64_t flags = sample->branches[i].flags;
        add_numbered_word(out, i, sample->branches[i].from, " -> ");
        text_printf(out, "%016" PRIx64 " %u cycles %c%c%c%c %" PRIx64 " %s %s\n", sample->branches[i].to,
                    (uint16_t)(flags >> 4), " M"[flags & 1], " P"[flags >> 1 & 1], " A"[flags >> 3 & 1],
                    " T"[flags >> 2 & 1], flags >> 33, branch_type_name(arch, flags),
                    branch_speculation_name(flags));
    }
}

static void add_branch_counters(struct text *out, const struct sample *sample,
                                const struct features *features)
{
    const char *width = features_capability(features, NULL, "branch_counter_width");
    const char *count = features_capability(features, NULL, "branch_counter_nr");
    text_printf(out, "... branch stack counters: nr:%zu", sample->branch_count);
    add_name_between(out, " (counter width: ", width ? width : "0", "");
    add_name_between(out, " max counter nr:", count ? count : "0", ")\n");
    add_words(out, sample->branch_counters, sample->branch_count);
}

static void add_registers(struct text *out, const char *kind, const struct sample_registers *registers,
                          const struct arch *arch)
{
    const uint64_t *value = registers->values;
    if (!value)
        return;
    text_printf(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", kind, registers->mask,
                registers->abi == PERF_SAMPLE_REGS_ABI_64   ? "64-bit"
                : registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit"
                                                            : "unknown");
    for (uint64_t left = registers->mask; left; left &= left - 1)
        text_printf(out, ".... %-5s 0x%016" PRIx64 "\n",
                    arch_register_name(arch, (unsigned)__builtin_ctzll(left)), *value++);
}

static void add_page_size(struct text *out, const char *kind, uint64_t size)
{
    text_printf(out, " .. %s page size: ", kind);
    text_add_page_size(out, size);
    text_add_char(out, '\n');
}

static void add_memory_fields(struct text *out, const struct sample *sample, uint64_t type)
{
    if (type & PERF_SAMPLE_WEIGHT_STRUCT)
        text_printf(out, "... weight: %" PRIu64 ",0x%x,0x%x\n", sample->weight, sample->instruction_latency,
                    sample->retire_latency);
    else if (type & PERF_SAMPLE_WEIGHT)
        text_printf(out, "... weight: %" PRIu64 "\n", sample->weight);
    if (type & PERF_SAMPLE_DATA_SRC)
        text_printf(out, " . data_src: 0x%" PRIx64 "\n", sample->data_src);
    if (type & PERF_SAMPLE_PHYS_ADDR)
        text_printf(out, " .. phys_addr: 0x%" PRIx64 "\n", sample->phys_addr);
    if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
        add_page_size(out, "data", sample->data_page_size);
    if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
        add_page_size(out, "code", sample->code_page_size);
    if (type & PERF_SAMPLE_TRANSACTION)
        text_printf(out, "... transaction: %" PRIx64 "\n", sample->transaction);
}

static void add_counter_values(struct text *out, struct bytes values, uint64_t format)
{
    const uint64_t *words = (const void *)values.data, *time = words + 1;
    text_add_string(out, "... sample_read:\n");
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        text_printf(out, "...... time enabled %016" PRIx64 "\n", *time++);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        text_printf(out, "...... time running %016" PRIx64 "\n", *time);
    if (format & PERF_FORMAT_GROUP)
        text_printf(out, ".... group nr %" PRIu64 "\n", words[0]);
    struct read_layout layout = layout_of_read(format);
    for (size_t at = layout.first; at < values.size; at += layout.stride) {
        text_printf(out, "..... id %016" PRIx64 ", value %016" PRIx64,
                    layout.id ? words[(at + layout.id) / 8] : 0, words[at / 8]);
        if (format & PERF_FORMAT_LOST)
            text_printf(out, ", lost %" PRIu64, words[(at + layout.stride) / 8 - 1]);
        text_add_char(out, '\n');
    }
}

void add_sample_dump(struct text *out, const struct recording *recording, const struct record *record)
{
    /* Show the sample as it was taken, not as that of the counter it is delivered for. */
    struct record whole = *record;
    whole.event = record->counter.sampled ? record->counter.sampled : record->event;
    whole.counter = (struct counter_reading){0};
    struct sample sample;
    if (!whole.event || !sample_parse(&whole, &sample))
        return;
    const struct perf_event_attr *attr = &whole.event->attr;
    const struct features *features = recording_features(recording);
    const struct arch *arch = features->arch ? arch_find(features->arch) : arch_host();
    bool branches_are_calls = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;

    text_printf(out, "(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64 "\n", sample.misc,
                sample.pid, sample.tid, sample.ip, sample.period, sample.addr);
    if (sample.callchain)
        add_call_chain(out, &sample, branches_are_calls);
    if (sample.branches && branches_are_calls) {
        text_printf(out, "... branch callstack: nr:%zu\n", sample.branch_count + 1);
        add_branch_frames(out, &sample, 0);
    } else if (sample.branches) {
        add_branches(out, &sample, arch);
    }
    if (sample.branch_counters)
        add_branch_counters(out, &sample, features);
    add_registers(out, "user", &sample.user_registers, arch);
    add_registers(out, "intr", &sample.interrupt_registers, arch);
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        text_printf(out, "... ustack: size %zu, offset 0x%tx\n", sample.user_stack.size,
                    sample.user_stack.data - sizeof(uint64_t) - record->bytes.data);
    add_memory_fields(out, &sample, attr->sample_type);
    if (attr->sample_type & PERF_SAMPLE_READ)
        add_counter_values(out, sample.read_values, attr->read_format);
}

void add_deferred_chain_dump(struct text *out, const struct record *record, const struct sample *identity)
{
    struct deferred_callchain_record chain = record_deferred_callchain(record);
    text_printf(out, "(IP, 0x%x): %d/%d: %#" PRIx64 "\n", record->misc, identity->pid, identity->tid,
                chain.cookie);
    add_call_chain(out, &(struct sample){.callchain = chain.addresses, .callchain_count = chain.count},
                   false);
}

void dump_sample_place_text(const struct sample *sample, const struct task *task, struct text *out)
{
    add_name_between(out, " ... thread: ", task->comm, ":");
    text_add_signed(out, task->tid, 0);
    const struct mapping *mapping = task_mapping(task, sample->cpumode, sample->ip);
    bool known_mode = sample->cpumode == PERF_RECORD_MISC_KERNEL || sample->cpumode == PERF_RECORD_MISC_USER;
    add_name_between(out, "\n ...... dso: ",
                     mapping      ? image_long_name(mapping->image)
                     : known_mode ? "<not found>"
                                  : "[hypervisor]",
                     "\n");
}
