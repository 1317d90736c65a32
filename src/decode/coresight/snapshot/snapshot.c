#include "decode/coresight/snapshot/snapshot.h"

#include "base/file.h"
#include "base/file_view.h"
#include "decode/coresight/fragments.h"
#include "decode/coresight/frames.h"
#include "decode/coresight/snapshot/description.h"
#include "perfdata/writer.h"

#include <errno.h>
#include <limits.h>
#include <opencsd/ocsd_if_types.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOP_FILE "snapshot.ini"

enum {
    PMU_TYPE = 8,
    EVENT_ID = 1,
    DSTREAM_BLOCK = 512,
    DSTREAM_TRAILER = 8, /* the probe's own bytes, at the end of each block */
    MAX_MAPPINGS = 250000,
};

struct conversion {
    char *directory; /* absolute */
    struct warnings *warnings;
    struct snapshot snapshot;
    struct writer *writer;
};

static bool is_top_file(const char *path)
{
    return !strcmp(basename(path), TOP_FILE);
}

bool snapshot_recognize(const char *path)
{
    struct stat status;
    char *top = is_top_file(path) ? xstrdup(path) : xasprintf("%s/" TOP_FILE, path);
    bool found = stat(top, &status) == 0;
    free(top);
    return found;
}

/* The place of a file that the snapshot names. It may have been written on Windows. */
static const char *locate(struct conversion *conversion, const char *path)
{
    char *joined = path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", conversion->directory, path);
    for (char *slash = joined + strlen(joined) - strlen(path); (slash = strchr(slash, '\\'));)
        *slash = '/';
    const char *result = arena_strdup(&conversion->snapshot.arena, joined);
    free(joined);
    return result;
}

static struct error *load_ini(void *context, const char *path, struct arena *arena,
                              const struct ini_section **file)
{
    struct file_view *view;
    int result = file_view_open(locate(context, path), &view);
    struct bytes contents = file_view_get(view, 0, INI_MAX_SIZE + 1);
    if (!contents.size && file_view_size(view))
        result = -FILE_CHANGED;
    struct error *error =
        result ? error_new(ERROR_SYSTEM, "%s", open_failure_text(result)) : ini_parse(contents, arena, file);
    file_view_close(view);
    return error;
}

/* Makes DUMP's path absolute and its length what its file holds, which is 0 if that cannot be read. */
static void measure_dump(struct conversion *conversion, struct memory_dump *dump)
{
    struct file_view *view;
    dump->path = locate(conversion, dump->path);
    int result = file_view_open(dump->path, &view);
    uint64_t available = file_view_locate(view, dump->offset, UINT64_MAX).size;
    if (result)
        warnings_add(conversion->warnings, WARNING_MISSING_FILE, "code in it is not shown",
                     "cannot read the memory dump %s: %s", dump->path, open_failure_text(result));
    else if (dump->length > available)
        warnings_add(conversion->warnings, WARNING_DAMAGED_FILE, NULL,
                     "the memory dump %s is shorter than the snapshot says", dump->path);
    dump->length = MIN(dump->length ? MIN(dump->length, available) : available, UINT64_MAX - dump->address);
    file_view_close(view);
}

static bool same_dump(const struct memory_dump *a, const struct memory_dump *b)
{
    return a->address == b->address && a->length == b->length && a->offset == b->offset &&
           a->spaces == b->spaces && !strcmp(a->path, b->path);
}

static bool core_has_dump(const struct snapshot *snapshot, const struct snapshot_core *core,
                          const struct memory_dump *dump)
{
    for (size_t i = 0; i < core->dump_count; i++)
        if (same_dump(&snapshot->dumps.items[core->first_dump + i], dump))
            return true;
    return false;
}

/*
 * Tools list shared memory under one core only, and are loose about spaces, so every core sees every dump.
 * Where dumps overlap, the higher rank wins: one of the right space, then the core's own, then the first.
 */
static void write_memory(struct conversion *conversion, const struct snapshot_core *core,
                         enum memory_space space, const struct writer_identity *who)
{
    const struct snapshot *snapshot = &conversion->snapshot;
    for (unsigned rank = 0; rank < 4; rank++) {
        for (size_t i = snapshot->dumps.count; i--;) {
            const struct memory_dump *dump = &snapshot->dumps.items[i];
            bool own = i - core->first_dump < core->dump_count;
            if (dump->length && rank == (dump->spaces >> space & 1) * 2 + own &&
                (own || !core_has_dump(snapshot, core, dump)))
                writer_mmap(conversion->writer, who,
                            &(struct writer_mapping){.start = dump->address,
                                                     .size = dump->length,
                                                     .offset = dump->offset,
                                                     .protection = PROT_READ | PROT_EXEC,
                                                     .flags = MAP_PRIVATE,
                                                     .path = dump->path});
        }
    }
}

static void write_cores(struct conversion *conversion)
{
    vec_for_each (dump, &conversion->snapshot.dumps)
        measure_dump(conversion, dump);
    vec_for_each (core, &conversion->snapshot.cores) {
        int32_t cpu = (int32_t)(core - conversion->snapshot.cores.items);
        const char *name =
            arena_strndup(&conversion->snapshot.arena, core->name, strnlen(core->name, NAME_MAX));
        for (enum memory_space space = 0; core->traced && space < SPACE_COUNT; space++) {
            int32_t pid = snapshot_pid(cpu, space);
            struct writer_identity who = {.id = EVENT_ID, .pid = pid, .tid = pid, .cpu = cpu};
            writer_comm(conversion->writer, &who, name, false);
            write_memory(conversion, core, space, &who);
        }
    }
}

/* Appends the contents of BUFFER's files. */
static struct error *read_buffer(struct conversion *conversion, const struct snapshot_buffer *buffer,
                                 struct text *trace)
{
    char *rest = arena_strdup(&conversion->snapshot.arena, buffer->files);
    for (const char *path; (path = strsep(&rest, ","));) {
        path += strspn(path, " \t");
        CLEANUP(text_free) struct text contents = {0};
        int result = path[0] ? read_file(locate(conversion, path), &contents) : 0;
        if (result)
            return error_new(ERROR_SYSTEM, "cannot read its trace buffer %s: %s", path,
                             open_failure_text(result));
        size_t block = buffer->format == BUFFER_DSTREAM ? DSTREAM_BLOCK : contents.size;
        size_t kept = buffer->format == BUFFER_DSTREAM ? DSTREAM_BLOCK - DSTREAM_TRAILER : contents.size;
        for (size_t offset = 0; offset < contents.size; offset += block)
            text_add(trace, contents.data + offset, MIN(kept, contents.size - offset));
    }
    if (buffer->format == BUFFER_DSTREAM) {
        struct text port = *trace;
        *trace = (struct text){0};
        frames_from_port((struct bytes){(const uint8_t *)port.data, port.size}, trace);
        text_free(&port);
    }
    return NULL;
}

/* Each buffer is written as that of the CPU with its number, which is how its units are found again. */
static struct error *write_buffer(struct conversion *conversion, uint32_t index)
{
    const struct snapshot_buffer *buffer = &conversion->snapshot.buffers.items[index];
    struct text trace = {0};
    struct error *error = read_buffer(conversion, buffer, &trace);
    if (!error) {
        const uint64_t body[] = {0, trace.size, buffer->format == BUFFER_RAW ? AUX_FLAG_RAW : 0};
        writer_record(conversion->writer, PERF_RECORD_AUX, 0, body, sizeof(body),
                      &(struct writer_identity){.id = EVENT_ID, .cpu = (int32_t)index});
        writer_auxtrace(
            conversion->writer,
            &(struct writer_aux){.buffer = index, .tid = -1, .cpu = (int32_t)index, .reference = index},
            (struct bytes){(const uint8_t *)trace.data, trace.size});
    }
    text_free(&trace);
    return error;
}

static void write_header(struct conversion *conversion)
{
    const struct snapshot *snapshot = &conversion->snapshot;
    struct perf_event_attr attr = {
        .type = PMU_TYPE,
        .size = sizeof(attr),
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
        .sample_id_all = true,
        .exclude_guest = true,
    };
    writer_add_event(conversion->writer, &attr, "cs_etm//", &(uint64_t){EVENT_ID}, 1);
    bool wide = false;
    vec_for_each (etm, &snapshot->etms)
        wide |= etm->architecture != ARCH_V7 && etm->profile != profile_CortexM;
    put_feature_string(writer_feature(conversion->writer, FEATURE_ARCH), wide ? "aarch64" : "armv7l");
    struct text info = {0};
    config_write_snapshot(snapshot->etms.items, snapshot->etms.count, PMU_TYPE, &info);
    writer_record(conversion->writer, PERF_RECORD_AUXTRACE_INFO, 0, info.data, info.size, NULL);
    text_free(&info);
}

static struct error *write_recording(struct conversion *conversion, struct bytes *recording)
{
    const struct snapshot *snapshot = &conversion->snapshot;
    if (snapshot->cores.count * snapshot->dumps.count > MAX_MAPPINGS / SPACE_COUNT)
        return error_new(ERROR_UNSUPPORTED, "its cores times its memory dumps are more than %d, the limit",
                         MAX_MAPPINGS / SPACE_COUNT);
    int fd;
    struct error *error = open_temporary_file(&fd);
    if (error)
        return error;
    conversion->writer = writer_create(fd, "a temporary file");
    write_header(conversion);
    write_cores(conversion);
    for (uint32_t i = 0; i < snapshot->buffers.count && !error; i++)
        error = write_buffer(conversion, i);
    error = error_first(error, writer_finish(conversion->writer));
    int result = error ? 0 : map_descriptor(fd, recording);
    close(fd);
    return result ? error_errno(-result, "cannot read a temporary file") : error;
}

struct error *snapshot_convert(const char *path, struct warnings *warnings, struct bytes *recording)
{
    bool top_file = is_top_file(path);
    char *given = top_file ? xasprintf("%.*s.", (int)(basename(path) - path), path) : xstrdup(path);
    struct conversion conversion = {.directory = realpath(given, NULL), .warnings = warnings};
    struct error *error = conversion.directory ? NULL : error_errno(errno, "cannot open it");
    struct snapshot_reader reader = {.name = path,
                                     .warnings = warnings,
                                     .all_sessions = top_file,
                                     .load = load_ini,
                                     .context = &conversion};
    if (!error)
        error = snapshot_describe(&reader, &conversion.snapshot);
    if (!error)
        error = write_recording(&conversion, recording);
    snapshot_free(&conversion.snapshot);
    free(conversion.directory);
    free(given);
    return error ? error_wrap(error, "%s", path) : NULL;
}
