#include "capture/recorder.h"

#include "base/output.h"
#include "base/whole_file.h"
#include "capture/backlog.h"
#include "capture/build_ids.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>

enum {
    PATH_FLUSH_SIZE = 1 << 16
};

struct recorder {
    const struct capture_options *options;
    struct whole_file recording, path_file;
    struct writer *writer;
    struct pmu_model *pmu;
    struct model model;
    uint64_t start_time;
    struct build_id_list build_ids;
    struct backlog *backlog; /* or NULL */
    uint64_t skip;           /* instructions still to leave out */
    uint64_t instructions, limit, written;
    uint64_t lost_rounds, lost_address; /* of jumps to themselves, which no packet can count */
    struct output path_output;
    struct text path; /* lines not yet written to it */
};

static struct error *keep_old_file(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return NULL;
    char *old = xasprintf("%s.old", path);
    struct error *error = rename(path, old) ? error_errno(errno, "cannot rename %s to %s", path, old) : NULL;
    free(old);
    return error;
}

static struct error *create_file(struct whole_file *file, const char *path, mode_t mode)
{
    int result = whole_file_create(file, path, mode);
    if (result)
        whole_file_close(file);
    return result ? error_errno(-result, "cannot create %s", path) : NULL;
}

static struct error *create_files(struct recorder *recorder)
{
    const struct capture_options *options = recorder->options;
    struct stat status;
    if (strcmp(options->output, "-") == 0 ||
        (stat(options->output, &status) == 0 && S_ISFIFO(status.st_mode)))
        return error_advise(error_new(ERROR_USAGE, "cannot write a capture to a pipe"),
                            "name a file with -o");
    struct error *error = create_file(&recorder->recording, options->output, 0600);
    if (!error && options->path_file && (error = create_file(&recorder->path_file, options->path_file, 0666)))
        whole_file_close(&recorder->recording);
    return error;
}

static void describe_machine(const struct capture_options *options, struct writer *writer)
{
    struct utsname system;
    if (uname(&system) == 0) {
        put_feature_string(writer_feature(writer, FEATURE_HOSTNAME), system.nodename);
        put_feature_string(writer_feature(writer, FEATURE_OSRELEASE), system.release);
    }
    put_feature_string(writer_feature(writer, FEATURE_VERSION), "retread " RETREAD_VERSION);
    put_feature_string(writer_feature(writer, FEATURE_ARCH), "x86_64");
    put_feature_string(writer_feature(writer, FEATURE_CPUDESC), "software trace with modelled times");
    put_u32(writer_feature(writer, FEATURE_NRCPUS), options->cpus); /* available */
    put_u32(writer_feature(writer, FEATURE_NRCPUS), options->cpus); /* online */

    char pid[16];
    snprintf(pid, sizeof(pid), "%d", (int)options->pid);
    char *const *words = options->pid ? (char *[]){pid, NULL} : options->command;
    uint32_t count = 0;
    while (words[count])
        count++;
    struct text *command = writer_feature(writer, FEATURE_CMDLINE);
    put_u32(command, 3 + count);
    put_feature_string(command, "retread");
    put_feature_string(command, "capture");
    put_feature_string(command, options->pid ? "-p" : "--");
    for (uint32_t i = 0; i < count; i++)
        put_feature_string(command, words[i]);
}

static void write_step(void *context, struct traced_thread *thread, const struct executed_insn *step)
{
    struct recorder *recorder = context;
    if (UNLIKELY(thread->stack.is_owed))
        write_owed_callers(thread, recorder->pmu, recorder->writer);
    recorder->written++;
    if (UNLIKELY(step->next == step->address) && !step->insn.conditional && !step->insn.indirect &&
        !recorder->options->branch_stack_period) {
        if (recorder->lost_address != step->address)
            write_lost_rounds(thread, recorder->pmu, recorder->writer, step->address);
        recorder->lost_rounds++;
        recorder->lost_address = step->address;
    }
    recorder->pmu->step(recorder->pmu, thread, step);
    if (!recorder->options->path_file)
        return;
    text_add_signed(&recorder->path, thread->tid, 0);
    text_add_char(&recorder->path, ' ');
    text_add_hex(&recorder->path, step->address, 0);
    text_add_char(&recorder->path, '\n');
    if (recorder->path.size >= PATH_FLUSH_SIZE)
        output_flush(&recorder->path_output, &recorder->path);
}

static void write_event(void *context, struct side_event *event)
{
    struct recorder *recorder = context;
    side_event_write(event, recorder->pmu, recorder->writer);
}

struct error *recorder_create(const struct capture_options *options, int32_t pid, struct recorder **result)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));
    recorder->options = options;
    struct error *error = create_files(recorder);
    if (error) {
        free(recorder);
        return error;
    }
    *result = recorder;
    recorder->path_output = (struct output){.fd = recorder->path_file.fd, .name = options->path_file};
    recorder->skip = options->skip;
    recorder->limit = options->limit ? options->limit : UINT64_MAX;
    if (options->last)
        recorder->backlog =
            backlog_create(options->last, (struct backlog_sink){write_step, write_event, recorder});
    struct writer *writer = recorder->writer = recorder->build_ids.writer =
        writer_create(recorder->recording.fd, options->output);
    model_init(&recorder->model);
    recorder->start_time = model_nanoseconds(&recorder->model);
    describe_machine(options, writer);
    recorder->pmu = options->branch_stack_period ? lbr_pmu_create(options, writer, &recorder->model)
                                                 : pt_pmu_create(options, writer, &recorder->model, pid);
    writer_record(writer, PERF_RECORD_FINISHED_INIT, 0, NULL, 0, NULL);
    return NULL;
}

static struct error *put_in_place(struct whole_file *file, const char *path)
{
    int result = whole_file_finish(file);
    return result ? error_errno(-result, "cannot write %s", path) : NULL;
}

struct error *recorder_finish(struct recorder *recorder, bool kept, struct capture_result *result)
{
    const struct capture_options *options = recorder->options;
    if (recorder->backlog)
        backlog_finish(recorder->backlog);
    result->instructions = recorder->written;
    result->lost_rounds = recorder->lost_rounds;
    result->lost_address = recorder->lost_address;
    result->left_out = options->skip - recorder->skip + recorder->instructions - recorder->written;
    result->reached_limit = recorder->instructions == recorder->limit;
    recorder->pmu->finish(recorder->pmu);
    if (!options->no_time) {
        struct text *times = writer_feature(recorder->writer, FEATURE_SAMPLE_TIME);
        put_u64(times, recorder->start_time);
        put_u64(times, model_nanoseconds(&recorder->model));
    }
    struct error *error = writer_finish(recorder->writer);
    if (options->path_file) {
        output_flush(&recorder->path_output, &recorder->path);
        error = error_first(error, output_error(&recorder->path_output));
        if (kept && !error)
            error = put_in_place(&recorder->path_file, options->path_file);
        whole_file_close(&recorder->path_file);
    }
    if (kept && !error && !(error = keep_old_file(options->output)))
        error = put_in_place(&recorder->recording, options->output);
    whole_file_close(&recorder->recording);
    text_free(&recorder->path);
    build_id_list_free(&recorder->build_ids);
    free(recorder);
    return error;
}

bool recorder_is_full(const struct recorder *recorder)
{
    return recorder->instructions == recorder->limit || writer_has_failed(recorder->writer) ||
           recorder->path_output.failure;
}

uint64_t recorder_room(const struct recorder *recorder)
{
    uint64_t room = recorder->limit - recorder->instructions;
    return room + MIN(recorder->skip, UINT64_MAX - room);
}

uint64_t recorder_instruction_count(const struct recorder *recorder)
{
    return recorder->instructions;
}

void recorder_step(struct recorder *recorder, struct traced_thread *thread, const struct executed_insn *step)
{
    if (recorder->instructions == recorder->limit)
        return;
    if (recorder->skip) {
        recorder->skip--;
        if (thread->stack.is_owed)
            shadow_stack_step(&thread->stack, step);
        return;
    }
    recorder->instructions++;
    if (recorder->backlog)
        backlog_add_step(recorder->backlog, thread, step);
    else
        write_step(recorder, thread, step);
}

void recorder_event(struct recorder *recorder, struct side_event event)
{
    if (event.kind == SIDE_MAPPING) {
        event.mapping.path = text_string(&event.data);
        build_id_list_add(&recorder->build_ids, event.thread->tid, &event.mapping);
    }
    if (recorder->backlog && !recorder->skip)
        backlog_add_event(recorder->backlog, &event);
    else
        write_event(recorder, &event);
}
