#include "capture/build_ids.h"

#include "base/file.h"
#include "capture/proc.h"
#include "image/living.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

static struct bytes read_build_id(Elf *elf)
{
    const void *id;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    return size > 0 ? (struct bytes){id, MIN((size_t)size, (size_t)BUILD_ID_MAX_SIZE)} : (struct bytes){0};
}

static void make_parent_directories(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0755);
        *slash = '/';
    }
}

/* Another capture may be saving the same file, so it appears whole or not at all. */
static bool save_file(char *path, struct bytes contents)
{
    make_parent_directories(path);
    char *temporary = xasprintf("%s.XXXXXX", path);
    int fd = mkstemp(temporary);
    bool saved = fd >= 0 && write_all(fd, contents.data, contents.size) == 0 && rename(temporary, path) == 0;
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !saved)
        unlink(temporary);
    free(temporary);
    return saved;
}

/* Puts CONTENTS in perf's cache as the LEAF of the entry for NAME and ID. Returns that file, open; or -1. */
static int cache_file(const char *name, const char *leaf, struct bytes id, struct bytes contents)
{
    const char *home = getenv("HOME");
    if (!home || !*home || !id.size)
        return -1;
    CLEANUP(text_free) struct text digits = {0};
    for (size_t i = 0; i < id.size; i++)
        text_add_zero_padded_hex(&digits, id.data[i], 2);
    const char *hex = text_string(&digits);

    char *file = xasprintf("%s/.debug/%s/%s/%s", home, name, hex, leaf);
    char *target = xasprintf("../../%s/%s", name, hex);
    char *link = xasprintf("%s/.debug/.build-id/%.2s/%s", home, hex, hex + 2);
    make_parent_directories(link);
    bool cached = (access(file, R_OK) == 0 || save_file(file, contents)) &&
                  (symlink(target, link) == 0 || access(link, R_OK) == 0);
    char *linked = xasprintf("%s/%s", link, leaf);
    int fd = cached ? open_regular_file(linked) : -1;
    free(linked);
    free(file);
    free(target);
    free(link);
    return fd;
}

/* Every 64-bit process has the same vdso, so ours stands for the program's. */
static void add_vdso(struct writer *writer, const struct writer_mapping *mapping)
{
    struct bytes vdso = {(const uint8_t *)getauxval(AT_SYSINFO_EHDR), (size_t)mapping->size};
    if (!vdso.data)
        return;
    char *copy = memcpy(xmalloc(vdso.size), vdso.data, vdso.size);
    Elf *elf = elf_memory(copy, vdso.size);
    struct bytes id = read_build_id(elf);
    int fd = cache_file("[vdso]", "vdso", id, vdso);
    if (fd >= 0) {
        writer_add_build_id(writer, mapping->path, id);
        close(fd);
    }
    elf_end(elf);
    free(copy);
}

int open_recorded_file(int32_t tid, const struct writer_mapping *mapping)
{
    int lost = proc_open_lost_file(tid, mapping);
    if (lost < 0)
        return proc_open_mapped_file(tid, mapping);
    Elf *elf = elf_begin(lost, ELF_C_READ_MMAP, NULL);
    struct bytes id = read_build_id(elf), contents = {0};
    if (id.size)
        contents.data = (const uint8_t *)elf_rawfile(elf, &contents.size);
    int fd = contents.data ? cache_file("[deleted]", "elf", id, contents) : -1;
    elf_end(elf);
    close(lost);
    return fd;
}

static void add_file(struct writer *writer, int32_t tid, const struct writer_mapping *mapping)
{
    int fd = open_recorded_file(tid, mapping);
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    struct bytes id = read_build_id(elf);
    if (id.size)
        writer_add_build_id(writer, mapping->path, id);
    elf_end(elf);
    close(fd);
}

void build_id_list_add(struct build_id_list *list, int32_t tid, const struct writer_mapping *mapping)
{
    /* Files that have been deleted can share a path. */
    CLEANUP(text_free) struct text key = {0};
    text_printf(&key, "%" PRIu64 " %s", mapping->path[undeleted_length(mapping->path)] ? mapping->inode : 0,
                mapping->path);
    if (strmap_get(&list->seen, text_string(&key)))
        return;
    char *kept = arena_strdup(&list->paths, text_string(&key));
    strmap_put(&list->seen, kept, kept);
    elf_version(EV_CURRENT);
    if (strcmp(mapping->path, "[vdso]") == 0)
        add_vdso(list->writer, mapping);
    else
        add_file(list->writer, tid, mapping);
}

void build_id_list_free(struct build_id_list *list)
{
    strmap_free(&list->seen);
    arena_free(&list->paths);
}
