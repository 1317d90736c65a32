#include "live/running.h"

#include "base/procfs.h"
#include "capture/proc.h"

static void write_kernel_map(struct writer *writer, uint64_t start, uint64_t size, uint64_t offset,
                             const char *name)
{
    CLEANUP(text_free) struct text body = {0};
    put_u32(&body, UINT32_MAX);
    put_u32(&body, 0);
    put_u64(&body, start);
    put_u64(&body, size);
    put_u64(&body, offset);
    text_add(&body, name, strlen(name) + 1);
    writer_record(writer, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, body.data, body.size,
                  &(struct writer_identity){.id = 1, .pid = -1});
}

/* A user who may not know the kernel's addresses reads zeros. */
void write_running_kernel(struct writer *writer)
{
    char line[512], name[256];
    uint64_t start = 0, size = 0;
    FILE *file = fopen("/proc/kallsyms", "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof(line), file))
        found = sscanf(line, "%" SCNx64 " %*c %255s", &start, name) == 2 && !strcmp(name, "_text");
    if (file)
        fclose(file);
    start = found ? start : 0;
    write_kernel_map(writer, start, start ? ~start : 0, start, "[kernel.kallsyms]_text");

    file = fopen("/proc/modules", "re");
    while (file && fgets(line, sizeof(line), file)) {
        if (sscanf(line, "%255s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &size, &start) == 3 && start) {
            snprintf(line, sizeof(line), "[%s]", name);
            write_kernel_map(writer, start, size, 0, line);
        }
    }
    if (file)
        fclose(file);
}

static void write_process(struct writer *writer, int32_t pid)
{
    thread_ids threads = running_threads(pid);
    struct code_maps maps = {0};
    vec_for_each (tid, &threads) {
        char name[PROC_NAME_SIZE];
        proc_thread_name(*tid, name);
        writer_comm(writer, &(struct writer_identity){.id = 1, .pid = pid, .tid = *tid}, name, false);
        /* A first thread that has ended has no maps. */
        if (!maps.list.count)
            maps = proc_code_maps(*tid);
    }
    vec_for_each (mapping, &maps.list)
        writer_mmap(writer, &(struct writer_identity){.id = 1, .pid = pid, .tid = pid}, mapping);
    code_maps_free(&maps);
    vec_free(&threads);
}

void write_running_processes(struct writer *writer, int32_t pid)
{
    thread_ids processes = {0};
    if (pid)
        vec_push(&processes, pid);
    else
        processes = running_threads(0);
    vec_for_each (process, &processes)
        write_process(writer, *process);
    vec_free(&processes);
}
