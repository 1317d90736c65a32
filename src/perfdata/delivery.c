/* From the records as they lie in the files to those that recording_next() delivers. */
#include "perfdata/bounds.h"
#include "perfdata/state.h"

#include <inttypes.h>
#include <stdatomic.h>

enum {
    TURN_SIZE = 2 << 20, /* perf reads this much of each file of a directory in turn */
    FUTURE_TYPE_END = 128,
    SIMPLEPERF_TYPE_START = 32768,
    SIMPLEPERF_EVENT_ID = SIMPLEPERF_TYPE_START + 6,
    SIMPLEPERF_TYPE_END = SIMPLEPERF_TYPE_START + 64,
};

static struct error *copy_error(const struct error *error)
{
    return error ? error_copy(error) : NULL;
}

struct error *take_scan_error(struct recording *recording, struct scanner *file)
{
    struct error *error = error_first(copy_error(file->input.failure), file->error);
    file->error = NULL;
    if (!recording->unfinished || file != recording->files.items)
        return error;
    if (error)
        return error_wrap(error, "the recording was never finished (was 'perf record' killed?)");
    return error_advise(
        error_new(
            ERROR_DAMAGED,
            "%s was never finished (its data size is 0: was 'perf record' killed?): it ends at byte %" PRIu64
            "",
            recording->name, file->offset),
        "all its records were read, but it has no build IDs or event names");
}

static void add_warnings(const struct recording *recording)
{
    const struct tally *tally = &recording->pass.tally;
    struct warnings *warnings = recording->warnings;
    const char *name = recording->name;
    if (tally->lost_chunks)
        warnings_add(warnings, WARNING_LOST_DATA, "record with a larger buffer (-m) or a lower rate",
                     "%s: the kernel lost %" PRIu64 " records in %" PRIu64 " places", name,
                     tally->lost_records, tally->lost_chunks);
    /* Precise sampling always drops a few, so perf too speaks only of more than one in twenty. */
    if (tally->lost_samples > tally->samples / 19 && !tally->lost_chunks)
        warnings_add(warnings, WARNING_LOST_DATA, "record at a lower rate",
                     "%s: %" PRIu64 " samples were lost and %" PRIu64 " kept", name, tally->lost_samples,
                     tally->samples);
    if (tally->partial_aux)
        warnings_add(warnings, WARNING_LOST_DATA,
                     "on Intel, record while no virtual machine runs; on Arm, with a larger buffer (-m,128M)",
                     "%s: the trace has holes in %" PRIu64 " of its %" PRIu64
                     " AUX records, which the kernel marked as partial",
                     name, tally->partial_aux, tally->aux_records);
    if (tally->collided_aux)
        warnings_add(
            warnings, WARNING_LOST_DATA,
            "record Arm SPE with a longer period (-c), and other trace with a larger buffer (-m,128M)",
            "%s: the hardware lost data to collisions in %" PRIu64 " of its %" PRIu64 " AUX records", name,
            tally->collided_aux, tally->aux_records);
    if (tally->unknown_ids)
        warnings_add(warnings, WARNING_LEFT_OUT, NULL,
                     "%s: left out %" PRIu64 " samples of events that its header does not list", name,
                     tally->unknown_ids);
    if (tally->unknown_types)
        warnings_add(warnings, WARNING_UNSUPPORTED, NULL,
                     "%s: skipped %" PRIu64 " records of types newer than this retread", name,
                     tally->unknown_types);
    if (tally->stat_counts)
        warnings_add(warnings, WARNING_UNSUPPORTED, "read them with 'perf stat report'",
                     "%s: the counts that 'perf stat record' wrote are not shown", name);
    if (tally->map_timeouts)
        warnings_add(warnings, WARNING_LOST_DATA, "record with a larger --proc-map-timeout",
                     "%s: perf ran out of time listing the maps of %" PRIu64
                     " processes, so some addresses have no name",
                     name, tally->map_timeouts);
    if (recording->pass.order.late && !recording_event(recording, 0)->attr.write_backward)
        warnings_add(warnings, WARNING_TIME, NULL, "%s: %" PRIu64 " records are out of order in time", name,
                     recording->pass.order.late);
}

static void finish_scan(struct recording *recording)
{
    struct pass *pass = &recording->pass;
    vec_for_each (file, &recording->files)
        pass->error = error_first(pass->error, take_scan_error(recording, file));
    if (!pass->error && recording->header_flaw)
        pass->error = error_advise(error_copy(recording->header_flaw), "all records were read");
    pass->scanned = true;
    order_release_all(&pass->order);
    add_warnings(recording);
}

/* Passes the turn to the next file that has not ended. */
static void next_turn(struct recording *recording)
{
    struct pass *pass = &recording->pass;
    for (size_t i = 0; i < recording->files.count; i++) {
        pass->file = (pass->file + 1) % recording->files.count;
        pass->turn_start = recording->files.items[pass->file].offset;
        if (!recording->files.items[pass->file].done)
            return;
    }
    finish_scan(recording);
}

/* simpleperf gives the IDs of counters that it opened late in a record of its own. */
static void add_simpleperf_ids(struct recording *recording, const struct record *record)
{
    struct reader body = record_body(record);
    for (uint64_t count = read_u64(&body); count; count--) {
        uint64_t index = read_u64(&body), id = read_u64(&body);
        if (body.failed || index >= recording_event_count(recording))
            return;
        /* A record in the queue must keep its event, so no ID changes hands. */
        if (!recording_event_by_id(recording, id))
            event_table_add_id(&recording->events, recording_event(recording, (size_t)index), id);
    }
}

static void skip_unknown(struct recording *recording, struct scanner *file, const struct record *record)
{
    if (record->type == SIMPLEPERF_EVENT_ID)
        add_simpleperf_ids(recording, record);
    else if (record->type && record->type < FUTURE_TYPE_END)
        recording->pass.tally.unknown_types++;
    else if (record->type < SIMPLEPERF_TYPE_START || record->type >= SIMPLEPERF_TYPE_END)
        scanner_reject(file, record, "cannot exist");
}

/* Acts on the records that bear on reading itself. Returns what is wrong with RECORD, or NULL. */
static const char *observe(struct recording *recording, struct record *record)
{
    struct pass *pass = &recording->pass;
    switch (record->type) {
    case PERF_RECORD_FINISHED_ROUND:
        order_end_round(&pass->order);
        break;
    case PERF_RECORD_LOST:
        pass->tally.lost_chunks++;
        pass->tally.lost_records += record_lost(record).count;
        break;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(record->misc & MISC_LOST_SAMPLES_BY_BPF))
            pass->tally.lost_samples += record_lost(record).count;
        break;
    case PERF_RECORD_AUX:
        pass->tally.aux_records++;
        pass->tally.partial_aux += !!(record_aux(record).flags & PERF_AUX_FLAG_PARTIAL);
        pass->tally.collided_aux += !!(record_aux(record).flags & PERF_AUX_FLAG_COLLISION);
        break;
    case PERF_RECORD_MMAP2:
        pass->tally.map_timeouts += !!(record->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT);
        break;
    case PERF_RECORD_ID_INDEX:
        pass->has_guests |= record_id_index(record).count && record_id_index(record).guests;
        break;
    case PERF_RECORD_STAT:
        pass->tally.stat_counts++;
        break;
    case PERF_RECORD_HEADER_BUILD_ID:
        if (recording->header_build_ids + pass->build_ids_seen++ == recording->features.build_ids.count &&
            !add_build_id(recording, reader_make(record->bytes.data, record->bytes.size, false)))
            return "gives more build IDs than the limit";
        break;
    case PERF_RECORD_HEADER_ATTR:
        if (recording->features.pipe && record->offset > (*vec_last(&recording->events.events))->offset)
            return "adds an event after the first samples";
        break;
    case PERF_RECORD_HEADER_TRACING_DATA:
        record->payload = recording->features.sections[FEATURE_TRACING_DATA];
        break;
    case PERF_RECORD_AUXTRACE_INFO:
    case PERF_RECORD_AUXTRACE:
        if (!recording->has_aux_trace)
            return "belongs to a trace that was not announced before the first samples";
        break;
    default:
        break;
    }
    return NULL;
}

static void copy_to_scratch(struct recording *recording, struct record *record)
{
    uint8_t *copy = memcpy(recording->scratch, record->bytes.data, record->bytes.size);
    if (recording->features.swapped)
        layout_swap_record(record, copy);
    record->bytes.data = copy;
    record->transient = true;
}

/* Finds the event of a record just scanned, puts it in the host's order and checks it. False drops it. */
static bool prepare(struct recording *recording, struct scanner *file, struct record *record)
{
    bool sample = record->type == PERF_RECORD_SAMPLE;
    if (!sample && !layout_is_known(record->type)) {
        skip_unknown(recording, file, record);
        return false;
    }
    if (record->type < PERF_RECORD_USER_TYPE_START) {
        record->event = event_table_find(&recording->events, record, file->swap);
        if (UNLIKELY(!record->event && !sample))
            record->event = recording_event(recording, 0);
    }
    if (UNLIKELY(file->swap || (uintptr_t)record->bytes.data % sizeof(uint64_t)))
        copy_to_scratch(recording, record);
    if (UNLIKELY(sample && !record->event)) {
        recording->pass.tally.unknown_ids++;
        record->type = RECORD_EMPTY_SAMPLE;
        return true;
    }
    const char *problem = layout_check(record);
    if (!problem && !sample)
        problem = observe(recording, record);
    if (UNLIKELY(problem)) {
        scanner_reject(file, record, problem);
        return false;
    }
    recording->pass.tally.samples += sample;
    if (record->event)
        record->time = layout_time(record);
    return true;
}

/* Scans one record. Returns SCAN_RECORD only if it is to be delivered at once. */
static enum scan_result scan(struct recording *recording, struct record *record, bool wait)
{
    struct pass *pass = &recording->pass;
    struct scanner *file = &recording->files.items[pass->file];
    if (UNLIKELY(file->done || (file->offset - pass->turn_start >= TURN_SIZE && !file->decompressing))) {
        next_turn(recording);
        return SCAN_END;
    }
    enum scan_result result = scanner_next(file, record, wait);
    if (result != SCAN_RECORD)
        return result;
    if (!prepare(recording, file, record))
        return SCAN_END;
    if (!recording->ordered || !record->time || record->time == UINT64_MAX)
        return SCAN_RECORD;
    struct error *error = order_add(&pass->order, record, &file->input, file->last_was_packed);
    if (UNLIKELY(error)) {
        pass->error = error;
        finish_scan(recording);
    }
    return SCAN_END;
}

/* A record that waited in the file is read from there again, and may have been overwritten. */
static bool take_in_order(struct recording *recording, struct record *record)
{
    while (order_take(&recording->pass.order, &recording->events, record))
        if (LIKELY(record->type == PERF_RECORD_SAMPLE) ||
            (record->type < PERF_RECORD_USER_TYPE_START && layout_is_known(record->type) &&
             !layout_check(record)))
            return true;
    return false;
}

static enum scan_result advance_in_order(struct recording *recording, struct record *record, bool wait)
{
    struct pass *pass = &recording->pass;
    while (!pass->order.release || !take_in_order(recording, record)) {
        if (pass->scanned)
            return SCAN_END;
        enum scan_result result = scan(recording, record, wait);
        if (result != SCAN_END)
            return result;
    }
    return SCAN_RECORD;
}

/* A few always miss their frames, such as those taken between the unwinding and the return to user code. */
static void warn_of_orphans(const struct recording *recording)
{
    const struct deferred_chains *deferred = &recording->pass.deferred;
    if (deferred->orphaned > deferred->merged / 19)
        warnings_add(recording->warnings, WARNING_LOST_DATA,
                     deferred->merged ? "record with a larger buffer (-m), or without 'defer'"
                                      : "if 'perf inject' wrote this file and so dropped them, read the "
                                        "original; otherwise record without 'defer'",
                     "%s: the deferred user frames of %" PRIu64 " samples did not come", recording->name,
                     deferred->orphaned);
}

/* The next record, with its own period if it is a sample. That depends on the order in which they were taken.
 */
static enum scan_result advance_to_counted(struct recording *recording, struct record *record, bool wait)
{
    struct pass *pass = &recording->pass;
    if (counters_next(&pass->counters, &recording->events, record))
        return SCAN_RECORD;
    enum scan_result result = advance_in_order(recording, record, wait);
    if (result == SCAN_RECORD) {
        if (recording->has_off_cpu)
            off_cpu_observe(&pass->off_cpu, record);
        counters_split(&pass->counters, &recording->events, record);
    }
    return result;
}

/* The same with its call chain whole, for which it may have waited. */
static NOINLINE enum scan_result advance_reworking(struct recording *recording, struct record *record,
                                                   bool wait)
{
    struct deferred_chains *deferred = &recording->pass.deferred;
    if (deferred_take(deferred, record))
        return SCAN_RECORD;
    enum scan_result result = advance_to_counted(recording, record, wait);
    if (result == SCAN_RECORD) {
        deferred_observe(deferred, record);
    } else if (result == SCAN_END) {
        warn_of_orphans(recording);
        deferred_give_up(deferred);
        if (deferred_take(deferred, record))
            return SCAN_RECORD;
    }
    return result;
}

static ALWAYS_INLINE enum scan_result advance(struct recording *recording, struct record *record, bool wait)
{
    return UNLIKELY(recording->reworks_samples) ? advance_reworking(recording, record, wait)
                                                : advance_in_order(recording, record, wait);
}

/*
 * perf inject -B marks a mapping as a guest's if it first met it in the call chain of a sample of the kernel.
 * Those of real guests have no time, or the index of IDs names their machine.
 */
static void correct_mapping_mode(const struct pass *pass, struct record *record)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool user = mode == PERF_RECORD_MISC_GUEST_USER;
    if ((user || mode == PERF_RECORD_MISC_GUEST_KERNEL) && record->time && !pass->has_guests)
        record->misc =
            (uint16_t)(record->misc - mode + (user ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL));
}

bool recording_next(struct recording *recording, struct record *record)
{
    struct pass *pass = &recording->pass;
    if (UNLIKELY(pass->has_ahead)) {
        *record = pass->ahead;
        pass->has_ahead = false;
    } else if (advance(recording, record, true) != SCAN_RECORD) {
        return false;
    }
    /* Reading this very record may have been what showed it. */
    if (UNLIKELY(atomic_load_explicit(recording->changed, memory_order_relaxed)))
        return false;
    if (UNLIKELY(record->type == PERF_RECORD_MMAP2))
        correct_mapping_mode(pass, record);
    record->ordinal = ++pass->ordinal;
    return true;
}

bool recording_would_block(struct recording *recording)
{
    struct pass *pass = &recording->pass;
    if (recording_can_rewind(recording) || pass->has_ahead)
        return false;
    enum scan_result result = advance(recording, &pass->ahead, false);
    pass->has_ahead = result == SCAN_RECORD;
    return result == SCAN_WAIT;
}

int recording_descriptor(const struct recording *recording)
{
    return recording->files.items[0].input.fd;
}

struct error *recording_header_error(const struct recording *recording)
{
    if (recording->unfinished)
        return error_new(ERROR_DAMAGED,
                         "%s was never finished (its data size is 0: was 'perf record' killed?), so most of "
                         "its header is missing",
                         recording->name);
    return copy_error(recording->header_flaw);
}

struct error *recording_take_error(struct recording *recording)
{
    struct error *error = recording->pass.error;
    recording->pass.error = NULL;
    return error_first(recording_change_error(recording), error);
}
