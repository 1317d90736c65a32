/* Takes in the records that change threads and maps. */
#include "arch/arch.h"
#include "image/store.h"
#include "machine/state.h"
#include "perfdata/capture_note.h"

#include <sys/mman.h>

struct machine *machine_create(struct recording *recording, struct image_store *images,
                               struct warnings *warnings)
{
    struct machine *machine = xcalloc(1, sizeof(*machine));
    const char *arch_name = recording_features(recording)->arch;
    const struct arch *arch = arch_name ? arch_find(arch_name) : arch_host();
    machine->recording = recording;
    machine->images = images;
    machine->warnings = warnings;
    machine->isa = arch ? arch->isa : ISA_UNKNOWN;
    machine->kernel_start = UINT64_C(1) << 63;
    machine->next_jit_time = UINT64_MAX;
    pthread_mutex_init(&machine->task_lock, NULL);
    image_store_attach(images, recording);
    thread_set_comm(machine, 0, 0, "swapper");
    return machine;
}

void machine_free_history(struct machine *machine)
{
    threads_free(machine);
    vec_free(&machine->kernel.versions);
    space_maker_free(&machine->spaces);
    strmap_free(&machine->names);
    hashmap_free(&machine->tasks);
    arena_free(&machine->task_arena);
    arena_free(&machine->arena);
}

void machine_destroy(struct machine *machine)
{
    if (!machine)
        return;
    vec_for_each (queue, &machine->jit_queues)
        vec_free(&queue->dump.loads);
    vec_free(&machine->jit_queues);
    vec_free(&machine->kernel_changes);
    machine_free_history(machine);
    pthread_mutex_destroy(&machine->task_lock);
    free(machine);
}

static void apply_user_mmap(struct machine *machine, const struct record *record,
                            const struct mmap_record *mmap)
{
    const struct thread_version *thread = thread_now(machine, mmap->pid, mmap->tid);
    if (generated_apply_mmap(machine, thread, mmap))
        return;
    struct process *process = thread->process;
    struct image_store *store = machine->images;
    struct image *image;
    uint64_t offset = mmap->offset;
    if (strcmp(mmap->path, "[vdso]") == 0) {
        image = image_store_vdso(store, mmap);
        offset = 0;
    } else {
        image =
            *mmap->path == '[' ? image_store_anonymous(store, mmap->path) : image_store_program(store, mmap);
    }
    process_map(machine, process, image, mmap->start, mmap->length, offset);
    if (is_jitdump_path(mmap->path))
        jit_open(machine, process, image, record);
    else if (image_kind(image) == IMAGE_PROGRAM && (mmap->protection & PROT_EXEC))
        moved_text_note_code(machine, process, (struct mapping){mmap->start, .offset = offset, image});
}

static void apply_mmap(struct machine *machine, const struct record *record)
{
    struct mmap_record mmap = record_mmap(record);
    unsigned cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (cpumode == PERF_RECORD_MISC_KERNEL)
        kernel_apply_mmap(machine, &mmap);
    else if (cpumode != PERF_RECORD_MISC_GUEST_KERNEL && cpumode != PERF_RECORD_MISC_GUEST_USER)
        apply_user_mmap(machine, record, &mmap);
}

/* A trace knows a thread by its tid alone, so the pids that its companions give are worth keeping. */
static void learn_pids(struct machine *machine, const struct record *record)
{
    struct sample identity;
    if (record->type == PERF_RECORD_ITRACE_START) {
        struct itrace_start_record start = record_itrace_start(record);
        thread_now(machine, start.pid, start.tid);
    } else if (recording_has_aux_trace(machine->recording) && sample_parse_identity(record, &identity) &&
               identity.tid != -1) {
        thread_now(machine, identity.pid, identity.tid);
    }
}

static void apply_change(struct machine *machine, const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        apply_mmap(machine, record);
        break;
    case PERF_RECORD_COMM: {
        struct comm_record comm = record_comm(record);
        thread_set_comm(machine, comm.pid, comm.tid, comm.name);
        if (comm.exec)
            generated_exec(thread_now(machine, comm.pid, comm.tid)->process);
        break;
    }
    case PERF_RECORD_FORK: {
        /* perf sets this flag on the records that it makes for processes that were already running. */
        struct task_record fork = record_task(record);
        thread_fork(machine, &fork, !(record->misc & PERF_RECORD_MISC_FORK_EXEC));
        break;
    }
    case PERF_RECORD_EXIT:
        thread_exit(machine, record_task(record).tid);
        break;
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        learn_pids(machine, record);
        break;
    case PERF_RECORD_KSYMBOL: {
        struct ksymbol_record ksymbol = record_ksymbol(record);
        kernel_apply_ksymbol(machine, &ksymbol);
        break;
    }
    case PERF_RECORD_TEXT_POKE: {
        struct text_poke_record poke = record_text_poke(record);
        if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
            kernel_apply_text_poke(machine, &poke);
        else if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
            jit_apply_saved_code(machine, record, &poke);
        break;
    }
    case PERF_RECORD_READ: {
        struct capture_note note;
        if (record_capture_note(record, &note) && note.kind == NOTE_LOST_ROUNDS)
            warnings_add(machine->warnings, WARNING_UNSUPPORTED, NULL,
                         "the instruction at 0x%" PRIx64
                         " jumps to itself, and the trace cannot show how often it ran",
                         read_u64(&note.words));
        break;
    }
    case PERF_RECORD_HEADER_BUILD_ID:
        image_store_update_build_ids(machine->images);
        break;
    case PERF_RECORD_AUXTRACE_INFO:
        jitdump_note_trace(machine->images, record_auxtrace_info(record).type);
        break;
    case PERF_RECORD_TIME_CONV:
        machine->time_conversion = record_time_conv(record);
        break;
    default:
        break;
    }
}

void machine_apply(struct machine *machine, const struct record *record)
{
    machine->ordinal = record->ordinal;
    machine->is_running |= (record->time && record->time != UINT64_MAX) ||
                           record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_EXIT;
    if (UNLIKELY(record->time >= machine->next_jit_time))
        jit_advance(machine, record->time);
    if (record->type != PERF_RECORD_SAMPLE)
        apply_change(machine, record);
}

void machine_finish(struct machine *machine)
{
    machine->ordinal++;
    jit_advance(machine, UINT64_MAX);
    kernel_finish(machine);
}

bool machine_is_kernel_address(const struct machine *machine, uint64_t address)
{
    return address >= atomic_load_explicit(&machine->kernel_start, memory_order_relaxed);
}
