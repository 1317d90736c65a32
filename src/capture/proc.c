#include "capture/proc.h"

#include "base/procfs.h"
#include "base/search.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

static FILE *open_proc_file(int32_t tid, const char *name)
{
    struct proc_path path = proc_path(tid, name);
    return fopen(path.text, "re");
}

int proc_open_memory(int32_t tid)
{
    struct proc_path path = proc_path(tid, "mem");
    return open(path.text, O_RDWR | O_CLOEXEC);
}

static bool parse_code_mapping(char *line, struct writer_mapping *mapping)
{
    struct proc_mapping parsed;
    if (!proc_parse_code_mapping(line, &parsed))
        return false;
    const char *mode = parsed.mode;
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

struct code_maps proc_code_maps(int32_t tid)
{
    struct code_maps maps = {0};
    FILE *file = open_proc_file(tid, "maps");
    if (!file)
        return maps;
    char *line = NULL;
    size_t capacity = 0;
    struct writer_mapping mapping;
    while (getline(&line, &capacity, file) > 0)
        if (parse_code_mapping(line, &mapping))
            vec_push(&maps.list, mapping);
    free(line);
    fclose(file);
    return maps;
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

bool proc_has_pending_signal(int32_t tid, int signal)
{
    static const char key[] = "SigPnd:";
    FILE *file = open_proc_file(tid, "status");
    if (!file)
        return false;
    uint64_t set = 0;
    for (char line[256]; fgets(line, sizeof(line), file);)
        if (strncmp(line, key, strlen(key)) == 0)
            set = strtoull(line + strlen(key), NULL, 16);
    fclose(file);
    return set >> (signal - 1) & 1;
}
