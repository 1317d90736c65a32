/* The lines of --show-mmap-events and its kin. */
#include "script/records/parts.h"

#include <inttypes.h>
#include <sys/mman.h>

static void add_mmap(struct text *out, const struct record *record)
{
    struct mmap_record map = record_mmap(record);
    text_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, map.pid, map.tid, map.start,
                map.length, map.offset);
    if (record->type == PERF_RECORD_MMAP) {
        add_name_between(out, map.protection & PROT_EXEC ? "]: x " : "]: r ", map.path, "\n");
        return;
    }
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        text_add_string(out, " <");
        for (size_t i = 0; i < map.build_id.size; i++)
            text_add_zero_padded_hex(out, map.build_id.bytes[i], 2);
        text_add_char(out, '>');
    } else {
        text_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map.major, map.minor, map.inode, map.generation);
    }
    text_printf(out, "]: %c%c%c%c", map.protection & PROT_READ ? 'r' : '-',
                map.protection & PROT_WRITE ? 'w' : '-', map.protection & PROT_EXEC ? 'x' : '-',
                map.flags & MAP_SHARED ? 's' : 'p');
    add_name_between(out, " ", map.path, "\n");
}

static void add_comm(struct text *out, const struct record *record)
{
    struct comm_record comm = record_comm(record);
    add_name_between(out, comm.exec ? " exec: " : ": ", comm.name, ":");
    text_printf(out, "%d/%d\n", comm.pid, comm.tid);
}

static void add_task(struct text *out, const struct record *record)
{
    struct task_record task = record_task(record);
    text_printf(out, "(%d:%d):(%d:%d)\n", task.pid, task.tid, task.parent_pid, task.parent_tid);
}

static void add_namespaces(struct text *out, const struct record *record)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    struct namespaces_record list = record_namespaces(record);
    text_printf(out, " %d/%d - nr_namespaces: %zu\n\t\t[", list.pid, list.tid, list.count);
    for (size_t i = 0; i < list.count; i++) {
        if (i)
            text_add_string(out, i % 4 ? ", " : ", \n\t\t ");
        text_printf(out, "%zu/%s: %llu/%#llx", i, i < ARRAY_SIZE(names) ? names[i] : "UNKNOWN",
                    list.links[i].dev, list.links[i].ino);
    }
    text_add_string(out, "]\n");
}

static void add_cgroup(struct text *out, const struct record *record)
{
    struct cgroup_record cgroup = record_cgroup(record);
    text_printf(out, " cgroup: %" PRIu64, cgroup.id);
    add_name_between(out, " ", cgroup.path, "\n");
}

static void add_aux(struct text *out, const struct record *record)
{
    struct aux_record aux = record_aux(record);
    text_printf(out, " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64 " [%s%s%s]\n", aux.offset,
                aux.size, aux.flags, aux.flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
                aux.flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "", aux.flags & PERF_AUX_FLAG_PARTIAL ? "P" : "");
}

static void add_itrace_start(struct text *out, const struct record *record)
{
    struct itrace_start_record start = record_itrace_start(record);
    text_printf(out, " pid: %u tid: %u\n", (uint32_t)start.pid, (uint32_t)start.tid);
}

static void add_hardware_id(struct text *out, const struct record *record)
{
    text_printf(out, " hw_id: %#" PRIx64 "\n", record_aux_output_hw_id(record));
}

static void add_switch(struct text *out, const struct record *record)
{
    struct switch_record change = record_switch(record);
    text_add_string(out, change.preempted ? " OUT preempt" : change.out ? " OUT        " : " IN         ");
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        text_add_string(out, change.out ? "  next pid/tid: " : "  prev pid/tid: ");
        text_add_signed(out, change.other_pid, 5);
        text_add_char(out, '/');
        text_add_signed(out, change.other_tid, -5);
    }
    text_add_char(out, '\n');
}

static void add_lost(struct text *out, const struct record *record)
{
    text_printf(out, " lost %" PRIu64 "\n", record_lost(record).count);
}

static void add_ksymbol(struct text *out, const struct record *record)
{
    struct ksymbol_record symbol = record_ksymbol(record);
    text_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x", symbol.address, symbol.length,
                symbol.type, symbol.flags);
    add_name_between(out, " name ", symbol.name, "\n");
}

static void add_bpf_event(struct text *out, const struct record *record)
{
    struct bpf_event_record event = record_bpf_event(record);
    text_printf(out, " type %u, flags %u, id %u\n", event.type, event.flags, event.id);
}

/* Adds the text in a field of SIZE bytes, aligned to the right of WIDTH columns. */
static void add_text_field(struct text *out, const char *field, size_t size, ptrdiff_t width)
{
    size_t length = strnlen(field, size);
    text_fill(out, ' ', width - (ptrdiff_t)length);
    text_add_escaped(out, field, length);
}

static void add_bpf_metadata(struct text *out, const struct record *record)
{
    struct bpf_metadata_record metadata = record_bpf_metadata(record);
    text_add_string(out, " prog ");
    add_text_field(out, metadata.program, BPF_PROGRAM_NAME_SIZE, 0);
    for (size_t i = 0; i < metadata.count; i++) {
        text_printf(out, "\n  entry %zu: ", i);
        add_text_field(out, metadata.entries[i].key, BPF_METADATA_KEY_SIZE, 20);
        text_add_string(out, " = ");
        add_text_field(out, metadata.entries[i].value, BPF_METADATA_VALUE_SIZE, 0);
    }
    text_add_char(out, '\n');
}

static void add_code_rows(struct text *out, const char *label, struct bytes code)
{
    for (size_t start = 0; start < code.size; start += 16) {
        text_printf(out, "%15s bytes:", label);
        add_hex_bytes(out, (struct bytes){code.data + start, MIN(code.size - start, 16)}, 0);
        text_add_char(out, '\n');
    }
}

static void add_text_poke(struct text *out, const struct record *record, const struct task *task)
{
    struct text_poke_record poke = record_text_poke(record);
    text_printf(out, " %" PRIx64 " ", poke.address);
    const struct mapping *mapping = task ? task_mapping(task, PERF_RECORD_MISC_KERNEL, poke.address) : NULL;
    uint64_t offset;
    const struct symbol *symbol = mapping ? mapping_symbol(mapping, poke.address, &offset) : NULL;
    if (symbol) {
        text_add_symbol(out, symbol);
        text_printf(out, "+0x%" PRIx64, offset);
    }
    text_printf(out, " old len %zu new len %zu\n", poke.old_code.size, poke.new_code.size);
    add_code_rows(out, "Old", poke.old_code);
    add_code_rows(out, "New", poke.new_code);
}

bool add_record_details(struct text *out, const struct record *record, const struct task *task)
{
    static void (*const writers[])(struct text *, const struct record *) = {
        [PERF_RECORD_MMAP] = add_mmap,
        [PERF_RECORD_MMAP2] = add_mmap,
        [PERF_RECORD_COMM] = add_comm,
        [PERF_RECORD_FORK] = add_task,
        [PERF_RECORD_EXIT] = add_task,
        [PERF_RECORD_NAMESPACES] = add_namespaces,
        [PERF_RECORD_CGROUP] = add_cgroup,
        [PERF_RECORD_AUX] = add_aux,
        [PERF_RECORD_ITRACE_START] = add_itrace_start,
        [PERF_RECORD_AUX_OUTPUT_HW_ID] = add_hardware_id,
        [PERF_RECORD_SWITCH] = add_switch,
        [PERF_RECORD_SWITCH_CPU_WIDE] = add_switch,
        [PERF_RECORD_LOST] = add_lost,
        [PERF_RECORD_KSYMBOL] = add_ksymbol,
        [PERF_RECORD_BPF_EVENT] = add_bpf_event,
        [PERF_RECORD_BPF_METADATA] = add_bpf_metadata,
    };
    if (record->type == PERF_RECORD_TEXT_POKE)
        add_text_poke(out, record, task);
    else if (record->type < ARRAY_SIZE(writers) && writers[record->type])
        writers[record->type](out, record);
    else
        return false;
    return true;
}

void record_text(const struct record *record, const struct task *task, struct text *out)
{
    add_name_between(out, "PERF_RECORD_", record_type_name(record->type), "");
    if (!add_record_details(out, record, task))
        text_add_char(out, '\n');
}
