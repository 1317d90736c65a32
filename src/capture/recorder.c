#include "capture/recorder.h"

#include "base/output.h"
#include "capture/build_ids.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    PATH_FLUSH_SIZE = 1 << 16
};

struct recorder {
    int fd;
    struct writer *writer;
    struct pmu_model *pmu;
    struct model model;
    struct build_id_list build_ids;
    uint64_t skip; /* instructions still to leave out */
    uint64_t instructions, limit;
    struct output path_file; /* its fd is -1 if there is none */
    struct text path;        /* lines not yet written to it */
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

static struct error *create_recording(const char *path, int *fd)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return error_advise(error_new(ERROR_USAGE, "cannot write a capture to a pipe"),
                            "name a file with -o");
    struct error *error = keep_old_file(path);
    if (error)
        return error;
    *fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return *fd < 0 ? error_errno(errno, "cannot create %s", path) : NULL;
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

    uint32_t count = 0;
    while (options->command[count])
        count++;
    struct text *command = writer_feature(writer, FEATURE_CMDLINE);
    put_u32(command, 3 + count);
    put_feature_string(command, "retread");
    put_feature_string(command, "capture");
    put_feature_string(command, "--");
    for (uint32_t i = 0; i < count; i++)
        put_feature_string(command, options->command[i]);
}

struct error *recorder_create(const struct capture_options *options, int32_t pid, struct recorder **result)
{
    int path_fd = -1, fd = -1;
    if (options->path_file) {
        path_fd = open(options->path_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (path_fd < 0)
            return error_errno(errno, "cannot create %s", options->path_file);
    }
    struct error *error = create_recording(options->output, &fd);
    if (error) {
        if (path_fd >= 0)
            close(path_fd);
        return error;
    }

    struct recorder *recorder = *result = xcalloc(1, sizeof(*recorder));
    recorder->fd = fd;
    recorder->path_file = (struct output){.fd = path_fd, .name = options->path_file};
    recorder->skip = options->skip;
    recorder->limit = options->limit ? options->limit : UINT64_MAX;
    struct writer *writer = recorder->writer = recorder->build_ids.writer =
        writer_create(fd, options->output);
    model_init(&recorder->model);
    describe_machine(options, writer);
    recorder->pmu = options->branch_stack_period ? lbr_pmu_create(options, writer, &recorder->model)
                                                 : pt_pmu_create(options, writer, &recorder->model, pid);
    writer_record(writer, PERF_RECORD_FINISHED_INIT, 0, NULL, 0, NULL);
    return NULL;
}

struct error *recorder_finish(struct recorder *recorder)
{
    recorder->pmu->finish(recorder->pmu);
    struct error *error = writer_finish(recorder->writer);
    close(recorder->fd);
    if (recorder->path_file.fd >= 0) {
        output_flush(&recorder->path_file, &recorder->path);
        error = error_first(error, output_error(&recorder->path_file));
        close(recorder->path_file.fd);
    }
    text_free(&recorder->path);
    build_id_list_free(&recorder->build_ids);
    free(recorder);
    return error;
}

bool recorder_is_full(const struct recorder *recorder)
{
    return recorder->instructions == recorder->limit || writer_has_failed(recorder->writer) ||
           recorder->path_file.failure;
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
        return;
    }
    recorder->instructions++;
    recorder->pmu->step(recorder->pmu, thread, step);
    if (recorder->path_file.fd < 0)
        return;
    text_add_signed(&recorder->path, thread->tid, 0);
    text_add_char(&recorder->path, ' ');
    text_add_hex(&recorder->path, step->address, 0);
    text_add_char(&recorder->path, '\n');
    if (recorder->path.size >= PATH_FLUSH_SIZE)
        output_flush(&recorder->path_file, &recorder->path);
}

void recorder_comm(struct recorder *recorder, struct traced_thread *thread, const char *name, bool exec)
{
    struct writer_identity who = recorder->pmu->enter_kernel(recorder->pmu, thread);
    writer_comm(recorder->writer, &who, name, exec);
}

void recorder_mmap(struct recorder *recorder, struct traced_thread *thread,
                   const struct writer_mapping *mapping)
{
    struct writer_identity who = recorder->pmu->enter_kernel(recorder->pmu, thread);
    writer_mmap(recorder->writer, &who, mapping);
    build_id_list_add(&recorder->build_ids, mapping);
}

void recorder_fork(struct recorder *recorder, struct traced_thread *parent, const struct traced_thread *child)
{
    struct writer_identity who = recorder->pmu->enter_kernel(recorder->pmu, parent);
    who.pid = child->pid;
    who.tid = child->tid;
    writer_task(recorder->writer, &who, PERF_RECORD_FORK, parent->pid, parent->tid);
}

void recorder_exit(struct recorder *recorder, struct traced_thread *thread)
{
    struct writer_identity who = recorder->pmu->enter_kernel(recorder->pmu, thread);
    writer_task(recorder->writer, &who, PERF_RECORD_EXIT, thread->parent_pid, thread->parent_tid);
    recorder->pmu->end_thread(recorder->pmu, thread);
}
