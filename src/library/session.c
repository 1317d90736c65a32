/* The public functions of sessions. */
#include "library/interface.h"

enum {
    OPEN_FLAGS = 2 * RETREAD_OPEN_KERNEL_PATH - 1,
    /* With less than this in it, starting a slice would cost more than reading it. */
    SLICE_BYTES = 32 << 10,
    SLICE_RECORDS = 1024,
};

static const char *keep(retread_session *session, const char *string)
{
    return string ? arena_strdup(&session->strings, string) : NULL;
}

static struct error *open_session(retread_session *session, const char *path, const retread_options *given)
{
    retread_options options = {0};
    session->opener = getpid();
    struct error *error = take_sized(&options, sizeof(options), given, "retread_options");
    if (error || (error = check_bits(options.flags, OPEN_FLAGS, "flags of a retread_options")))
        return error;
    if (!path)
        return error_new(ERROR_USAGE, "retread_open() needs the path of a recording");
    struct opened_input *input = &session->input;
    const uint64_t flags = session->flags = options.flags;
    error = opened_input_init(input, &(struct input_options){
                                         .recording = {.path = keep(session, path),
                                                       .force = flags & RETREAD_OPEN_FORCE,
                                                       .copy = !(flags & RETREAD_OPEN_IN_PLACE)},
                                         .images = {.symfs = keep(session, options.symfs),
                                                    .vmlinux = keep(session, options.vmlinux),
                                                    .kallsyms = keep(session, options.kallsyms),
                                                    .buildid_dir = keep(session, options.buildid_dir),
                                                    .ignore_vmlinux = flags & RETREAD_OPEN_IGNORE_VMLINUX,
                                                    .no_demangle = flags & RETREAD_OPEN_NO_DEMANGLE,
                                                    .demangle_kernel = flags & RETREAD_OPEN_DEMANGLE_KERNEL,
                                                    .show_kernel_path = flags & RETREAD_OPEN_KERNEL_PATH},
                                         .keep_stream = !(flags & RETREAD_OPEN_ONCE),
                                     });
    if (!error && !(flags & RETREAD_OPEN_ONCE))
        session_start(session, &(struct itrace){0});
    return error;
}

void session_start(retread_session *session, const struct itrace *itrace)
{
    const struct opened_input *input = &session->input;
    session->core = session_create(&(struct session_options){
        .recording = input->recording,
        .images = input->images,
        .warnings = input->warnings,
        .ignores_trace = itrace->disabled,
        .timeless = itrace->timeless || (session->flags & RETREAD_OPEN_TIMELESS),
        .trace_time = itrace->trace_time || (session->flags & RETREAD_OPEN_TRACE_TIME),
        .single_use = session->flags & RETREAD_OPEN_ONCE,
    });
    const struct trace_source *source = session->core->source;
    session->checkpoints = checkpoints_create(source ? source->streams.count : 0);
}

retread_error *retread_open(const char *path, const retread_options *options, retread_session **session)
{
    *session = xcalloc(1, sizeof(**session));
    struct error *error = open_session(*session, path, options);
    if (error) {
        retread_close(*session);
        *session = NULL;
    }
    return public_error(error);
}

void retread_close(retread_session *session)
{
    if (!session || session->opener != getpid())
        return;
    checkpoints_destroy(session->checkpoints);
    session_destroy(session->core);
    opened_input_close(&session->input);
    warnings_destroy(session->input.warnings);
    arena_free(&session->strings);
    free(session);
}

const char *retread_warning(retread_session *session, size_t index, const char **remedy)
{
    const struct warning *warning = warnings_at(session->input.warnings, index);
    if (remedy)
        *remedy = warning ? warning->remedy : NULL;
    return warning ? warning->cause : NULL;
}

size_t retread_split(const retread_session *session, retread_slice *slices, size_t most)
{
    const struct session *core = session->core;
    uint64_t useful = session->flags & RETREAD_OPEN_ONCE
                          ? 1
                          : MAX(core->source ? trace_source_size(core->source) / SLICE_BYTES : 0,
                                core->record_count / SLICE_RECORDS);
    size_t count = (size_t)MIN(MIN(MAX(useful, 1), UINT32_MAX), most);
    for (size_t i = 0; i < count; i++)
        slices[i] = (retread_slice){{i, count}};
    return count;
}
