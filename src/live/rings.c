#include "live/rings.h"

#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RING_BYTES = 512 << 10, /* as much as the kernel lets any user lock for each CPU */
    LONGEST_SETTING = 64,
};

static int open_event(struct perf_event_attr *attr, int32_t tid, int cpu)
{
    long fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

/* The number in /proc/sys/kernel/NAME, or OTHERWISE. */
static long kernel_setting(const char *name, long otherwise)
{
    CLEANUP(text_free) struct text path = {0};
    CLEANUP(text_free) struct text contents = {0};
    text_printf(&path, "/proc/sys/kernel/%s", name);
    return read_stream(text_string(&path), LONGEST_SETTING, &contents)
               ? otherwise
               : strtol(text_string(&contents), NULL, 10);
}

static struct error *refusal(const struct ring_options *options)
{
    long paranoia = kernel_setting("perf_event_paranoid", -1);
    bool is_setting = paranoia > (options->threads ? 2 : 0);
    struct error *error =
        error_new(ERROR_SYSTEM, "sampling %s is not permitted, and kernel.perf_event_paranoid is %ld",
                  !options->threads         ? "the whole machine"
                  : options->waits_for_exec ? "a program"
                                            : "that process",
                  paranoia);
    if (is_setting && !options->threads && paranoia <= 2)
        return error_advise(error, "sample a program with 'retread top -- PROGRAM' or -p PID, or run 'sudo "
                                   "sysctl kernel.perf_event_paranoid=0'");
    if (is_setting)
        return error_advise(error, "run 'sudo sysctl kernel.perf_event_paranoid=%d', or run as root",
                            options->threads ? 2 : 0);
    return error_advise(
        error,
        "another user's process needs root, the kernel needs 'sudo sysctl kernel.perf_event_paranoid=1', "
        "and a container must allow perf_event_open, as with --cap-add PERFMON");
}

static bool is_absent(int result)
{
    return result == -ENOENT || result == -EOPNOTSUPP || result == -ENODEV || result == -ENXIO;
}

static struct error *failure(const struct ring_options *options, const struct live_event *event, int result)
{
    if (result == -EACCES || result == -EPERM)
        return refusal(options);
    char *name = live_event_name(event);
    struct error *error =
        is_absent(result) ? error_advise(error_new(ERROR_UNSUPPORTED, "this machine cannot sample %s", name),
                                         "try -e cpu-clock")
                          : error_errno(-result, "cannot sample %s", name);
    free(name);
    return result == -EMFILE
               ? error_advise(error, "it takes a file for each thread and CPU, so raise 'ulimit -n'")
               : error;
}

static void describe(const struct ring_options *options, struct perf_event_attr *attr)
{
    attr->size = sizeof(*attr);
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                        PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                        (options->call_chains ? PERF_SAMPLE_CALLCHAIN : 0);
    attr->sample_freq = options->frequency;
    attr->freq = attr->sample_id_all = attr->watermark = true;
    attr->wakeup_watermark = RING_BYTES / 4;
    attr->inherit = options->threads != NULL;
    attr->disabled = attr->enable_on_exec = options->waits_for_exec;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task =
        attr == &options->events.items->attr;
}

/* Finds the nearest to EVENT that this machine and this user can have. */
static struct error *settle(struct rings *rings, const struct ring_options *options, struct live_event *event)
{
    for (struct perf_event_attr *attr = &event->attr;;) {
        describe(options, attr);
        int result = open_event(attr, options->threads ? 0 : -1, MAX(sched_getcpu(), 0));
        if (result >= 0) {
            close(result);
            return NULL;
        }
        if ((result == -EACCES || result == -EPERM) && !event->has_levels && !attr->exclude_kernel) {
            attr->exclude_kernel = attr->exclude_hv = rings->lacks_kernel = true;
        } else if (is_absent(result) && event->is_default && attr->type == PERF_TYPE_HARDWARE) {
            attr->type = PERF_TYPE_SOFTWARE;
            attr->config = PERF_COUNT_SW_CPU_CLOCK;
            rings->lacks_pmu = true;
        } else {
            return failure(options, event, result);
        }
    }
}

/* Other programs of the user may have locked some of the memory. */
static struct error *map_ring(struct rings *rings, int fd)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t size = MAX(RING_BYTES, page); size >= page; size /= 2) {
        void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory != MAP_FAILED) {
            vec_push(&rings->list, (struct ring){fd, memory, page + size});
            return NULL;
        }
    }
    return error_advise(error_errno(errno, "cannot have a buffer for the samples"),
                        "raise kernel.perf_event_mlock_kb");
}

/* A thread may have ended, and a CPU may be off. */
static struct error *open_cpu(struct rings *rings, const struct ring_options *options, int cpu)
{
    size_t known = rings->list.count, threads = options->threads ? options->threads->count : 1;
    for (size_t i = 0; i < threads * options->events.count; i++) {
        size_t index = i % options->events.count;
        struct live_event *event = &options->events.items[index];
        int fd = open_event(&event->attr,
                            options->threads ? options->threads->items[i / options->events.count] : -1, cpu);
        if (fd == -ESRCH || is_absent(fd))
            continue;
        if (fd < 0)
            return failure(options, event, fd);
        vec_push(&rings->fds, fd);
        uint64_t id;
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
            (rings->list.count > known &&
             ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, vec_last(&rings->list)->fd) != 0))
            return failure(options, event, -errno);
        hashmap_put(&rings->event_of, id, (void *)(index + 1));
        struct error *error = rings->list.count == known ? map_ring(rings, fd) : NULL;
        if (error)
            return error;
    }
    return NULL;
}

struct error *rings_open(struct rings *rings, struct ring_options *options)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    long most = kernel_setting("perf_event_max_sample_rate", 0);
    if (most > 0 && options->frequency > (uint64_t)most) {
        warnings_add(options->warnings, WARNING_OPTION, "raise kernel.perf_event_max_sample_rate",
                     "the kernel allows only %ld samples a second, not %" PRIu64, most, options->frequency);
        options->frequency = (uint64_t)most;
    }
    struct error *error = NULL;
    for (size_t i = 0; !error && i < options->events.count; i++)
        error = settle(rings, options, &options->events.items[i]);
    for (long cpu = 0, cpus = sysconf(_SC_NPROCESSORS_CONF); !error && cpu < cpus; cpu++)
        error = open_cpu(rings, options, (int)cpu);
    return error || rings->list.count ? error : error_new(ERROR_SYSTEM, "the process has ended");
}

void rings_close(struct rings *rings)
{
    vec_for_each (ring, &rings->list)
        munmap(ring->page, ring->size);
    vec_for_each (fd, &rings->fds)
        close(*fd);
    vec_free(&rings->list);
    vec_free(&rings->fds);
    hashmap_free(&rings->event_of);
}

/* A sample begins with its ID, and any other record ends with it. */
static void number_records(const struct rings *rings, struct text *records)
{
    struct perf_event_header header;
    for (char *record = records->data; record < records->data + records->size; record += header.size) {
        uint64_t id;
        memcpy(&header, record, sizeof(header));
        char *place =
            record + (header.type == PERF_RECORD_SAMPLE ? sizeof(header) : header.size - sizeof(id));
        memcpy(&id, place, sizeof(id));
        id = MAX((uintptr_t)hashmap_get(&rings->event_of, id), 1);
        memcpy(place, &id, sizeof(id));
    }
}

void rings_drain(struct rings *rings, struct writer *writer, struct text *scratch)
{
    vec_for_each (ring, &rings->list) {
        struct perf_event_mmap_page *page = ring->page;
        const char *data = (const char *)page + page->data_offset;
        uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE),
                 start = page->data_tail % page->data_size;
        size_t size = (size_t)(head - page->data_tail), first = (size_t)MIN(size, page->data_size - start);
        if (!size)
            continue;
        scratch->size = 0;
        text_add(scratch, data + start, first);
        text_add(scratch, data, size - first);
        __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
        number_records(rings, scratch);
        writer_copy(writer, text_bytes(scratch));
    }
}
