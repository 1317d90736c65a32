#include "capture/proc.h"

#include "base/file.h"
#include "base/search.h"
#include "image/living.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static FILE *open_proc_file(int32_t tid, const char *name)
{
    struct proc_path path = proc_path(tid, name);
    return fopen(path.text, "re");
}

thread_ids running_threads(int32_t pid)
{
    thread_ids found = {0};
    struct proc_path tasks = proc_path(pid, "task");
    DIR *directory = opendir(pid ? tasks.text : "/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        long number = strtol(entry->d_name, NULL, 10);
        if (number > 0)
            vec_push(&found, (int32_t)number);
    }
    if (directory)
        closedir(directory);
    return found;
}

int proc_open(int32_t tid, const char *name, int flags)
{
    struct proc_path path = proc_path(tid, name);
    return open(path.text, flags | O_CLOEXEC);
}

size_t proc_read(int32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(tid, &here, 1, &there, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

bool proc_write(int32_t tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)(uintptr_t)address, size};
    return process_vm_writev(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool has_inode(const char *path, uint64_t inode)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == inode;
}

int proc_open_mapped_file(int32_t tid, const struct writer_mapping *mapping)
{
    if (!mapping->inode)
        return -1;
    struct proc_path root = proc_path(tid, "root");
    char *inside = xasprintf("%s%s", root.text, mapping->path);
    /* Some file systems give a file other numbers in the maps than elsewhere. */
    bool is_inside = !has_inode(mapping->path, mapping->inode) && access(inside, F_OK) == 0;
    int fd = open_regular_file(is_inside ? inside : mapping->path);
    free(inside);
    return fd;
}

int proc_open_lost_file(int32_t tid, const struct writer_mapping *mapping)
{
    if (!mapping->inode || mapping->flags != MAP_PRIVATE || !mapping->path[undeleted_length(mapping->path)] ||
        has_inode(mapping->path, mapping->inode))
        return -1;
    char name[64];
    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
             mapping->start + mapping->size);
    struct proc_path mapped = proc_path(tid, name), program = proc_path(tid, "exe");
    int fd = open_regular_file(mapped.text); /* which takes privileges */
    return fd < 0 && has_inode(program.text, mapping->inode) ? open_regular_file(program.text) : fd;
}

/* The kernel writes a newline as these four characters, and those as themselves. */
static void restore_newlines(char *path, uint64_t inode)
{
    static const char escape[] = "\\012";
    if (!strstr(path, escape) || has_inode(path, inode))
        return;
    for (char *at = path; (at = strstr(at, escape));) {
        *at++ = '\n';
        memmove(at, at + strlen(escape) - 1, strlen(at + strlen(escape) - 1) + 1);
    }
}

static bool parse_code_mapping(char *line, struct writer_mapping *mapping)
{
    struct proc_mapping parsed;
    if (!proc_parse_code_mapping(line, &parsed))
        return false;
    const char *mode = parsed.mode;
    restore_newlines(parsed.path, parsed.inode);
    *mapping = (struct writer_mapping){
        .start = parsed.start,
        .size = parsed.end - parsed.start,
        .offset = *parsed.path ? parsed.offset : parsed.start, /* as the kernel reports anonymous memory */
        .major = parsed.major,
        .minor = parsed.minor,
        .inode = parsed.inode,
        .protection = PROT_EXEC | (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0),
        .flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE,
        .path = xstrdup(*parsed.path ? parsed.path : "//anon"),
    };
    return true;
}

static void add_line(struct process_maps *maps, char *line)
{
    char *rest;
    struct address_span span = {.start = strtoull(line, &rest, 16)};
    span.end = *rest ? strtoull(rest + 1, &rest, 16) : 0;
    if (strlen(rest) < strlen(" rwxs"))
        return;
    vec_push(&maps->all.spans, span);
    if (rest[4] == 's')
        vec_push(&maps->shared.spans, span);
    struct writer_mapping mapping;
    if (rest[3] == 'x' && parse_code_mapping(line, &mapping))
        vec_push(&maps->code.list, mapping);
}

void process_maps_read(struct process_maps *maps, int fd)
{
    code_maps_free(&maps->code);
    maps->all.spans.count = maps->shared.spans.count = 0;
    CLEANUP(text_free) struct text lines = {0};
    char part[4096];
    lseek(fd, 0, SEEK_SET);
    for (ssize_t size; (size = read(fd, part, sizeof(part))) > 0;)
        text_add(&lines, part, (size_t)size);
    text_add_char(&lines, 0);
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));)
        add_line(maps, line);
}

void process_maps_free(struct process_maps *maps)
{
    code_maps_free(&maps->code);
    vec_free(&maps->all.spans);
    vec_free(&maps->shared.spans);
    vec_free(&maps->keyed.spans);
}

const struct address_span *address_set_find(const struct address_set *set, uint64_t address)
{
    vec_for_each (span, &set->spans)
        if (span->start <= address && address < span->end)
            return span;
    return NULL;
}

struct code_maps proc_code_maps(int32_t tid)
{
    struct process_maps maps = {0};
    int fd = proc_open(tid, "maps", O_RDONLY);
    if (fd >= 0) {
        process_maps_read(&maps, fd);
        close(fd);
    }
    struct code_maps code = code_maps_copy(&maps.code);
    process_maps_free(&maps);
    return code;
}

struct code_maps code_maps_copy(const struct code_maps *maps)
{
    struct code_maps copy = {0};
    vec_for_each (mapping, &maps->list) {
        vec_push(&copy.list, *mapping);
        vec_last(&copy.list)->path = xstrdup(mapping->path);
    }
    return copy;
}

void code_maps_free(struct code_maps *maps)
{
    vec_for_each (mapping, &maps->list)
        free((char *)mapping->path);
    vec_free(&maps->list);
}

const struct writer_mapping *code_maps_find(const struct code_maps *maps, uint64_t start, uint64_t size)
{
    size_t low =
        partition_point(i, maps->list.count, maps->list.items[i].start + maps->list.items[i].size <= start);
    if (low == maps->list.count)
        return NULL;
    const struct writer_mapping *mapping = &maps->list.items[low];
    return mapping->start <= start || mapping->start - start < size ? mapping : NULL;
}

bool code_maps_cover(const struct code_maps *maps, const struct writer_mapping *mapping)
{
    const struct writer_mapping *old = code_maps_find(maps, mapping->start, 1);
    return old && old->start + old->size >= mapping->start + mapping->size && old->inode == mapping->inode &&
           old->start - old->offset == mapping->start - mapping->offset &&
           (old->inode ? old->major == mapping->major && old->minor == mapping->minor
                       : strcmp(old->path, mapping->path) == 0);
}

void proc_thread_name(int32_t tid, char name[PROC_NAME_SIZE])
{
    FILE *file = open_proc_file(tid, "comm");
    size_t size = file ? fread(name, 1, PROC_NAME_SIZE, file) : 0;
    name[size ? size - 1 : 0] = 0; /* in place of the newline */
    if (file)
        fclose(file);
}

enum {
    LINE_SIZE = 256
};

/* Reads on to the next line that starts with KEY, and returns what follows that; or NULL. FILE may be NULL.
 */
static const char *next_value(FILE *file, const char *key, char line[static LINE_SIZE])
{
    while (file && fgets(line, LINE_SIZE, file))
        if (strncmp(line, key, strlen(key)) == 0)
            return line + strlen(key);
    return NULL;
}

static const char *status_value(int32_t tid, const char *key, char line[static LINE_SIZE])
{
    FILE *file = open_proc_file(tid, "status");
    const char *value = next_value(file, key, line);
    if (file)
        fclose(file);
    return value ? value : "";
}

uint64_t proc_status_number(int32_t tid, const char *key, int base)
{
    char line[LINE_SIZE];
    return strtoull(status_value(tid, key, line), NULL, base);
}

bool proc_lists_signal(int32_t tid, const char *key, int signal)
{
    return proc_status_number(tid, key, 16) >> (signal - 1) & 1;
}

bool proc_ignores_signal(int32_t tid, int signal)
{
    if (signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT)
        return !proc_lists_signal(tid, "SigCgt:", signal);
    return proc_lists_signal(tid, "SigIgn:", signal);
}

int proc_compare_filters(int32_t tid)
{
    static const char filters[] = "Seccomp_filters:";
    uint64_t its = proc_status_number(tid, filters, 10), ours = proc_status_number(getpid(), filters, 10);
    return COMPARE(its, ours);
}

bool proc_is_asleep(int32_t tid)
{
    char line[LINE_SIZE];
    const char *state = status_value(tid, "State:\t", line);
    return *state == 'S' || *state == 'D';
}

bool proc_has_cpu_timer(int32_t tid)
{
    char line[LINE_SIZE];
    FILE *file = open_proc_file(tid, "timers");
    bool found = false;
    /* The kernel gives all such clocks by negative numbers. */
    for (const char *clock; !found && (clock = next_value(file, "ClockID: ", line));)
        found = *clock == '-';
    if (file)
        fclose(file);
    return found;
}

int32_t proc_untraced_sharer(int32_t tid)
{
    int32_t found = 0, own = (int32_t)proc_status_number(tid, "Tgid:", 10);
    thread_ids all = running_threads(0);
    vec_for_each (pid, &all)
        if (*pid != own && syscall(SYS_kcmp, tid, *pid, KCMP_VM, 0L, 0L) == 0 &&
            proc_status_number(*pid, "TracerPid:", 10) != (uint64_t)getpid())
            found = *pid;
    vec_free(&all);
    return found;
}

struct proc_path proc_descriptor_path(int32_t tid, int fd)
{
    char name[32];
    snprintf(name, sizeof(name), "fd/%d", fd);
    return proc_path(tid, name);
}

int proc_borrow_file(int32_t tid, int fd)
{
    int process = (int)syscall(SYS_pidfd_open, (pid_t)proc_status_number(tid, "Tgid:", 10), 0);
    if (process < 0)
        return -1;
    int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    return copy;
}
