#include "capture/build_ids.h"

#include "base/file.h"
#include "capture/proc.h"

#include <elfutils/libdwelf.h>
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

static bool cache_vdso(struct bytes id, struct bytes contents)
{
    const char *home = getenv("HOME");
    if (!home || !*home)
        return false;
    CLEANUP(text_free) struct text digits = {0};
    for (size_t i = 0; i < id.size; i++)
        text_add_zero_padded_hex(&digits, id.data[i], 2);
    const char *hex = text_string(&digits);

    char *file = xasprintf("%s/.debug/[vdso]/%s/vdso", home, hex);
    char *target = xasprintf("../../[vdso]/%s", hex);
    char *link = xasprintf("%s/.debug/.build-id/%.2s/%s", home, hex, hex + 2);
    make_parent_directories(link);
    bool cached = (access(file, R_OK) == 0 || save_file(file, contents)) &&
                  (symlink(target, link) == 0 || access(link, R_OK) == 0);
    free(file);
    free(target);
    free(link);
    return cached;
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
    if (id.size && cache_vdso(id, vdso))
        writer_add_build_id(writer, mapping->path, id);
    elf_end(elf);
    free(copy);
}

static void add_file(struct writer *writer, int32_t tid, const struct writer_mapping *mapping)
{
    int fd = proc_open_mapped_file(tid, mapping);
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
    if (strmap_get(&list->seen, mapping->path))
        return;
    char *path = arena_strdup(&list->paths, mapping->path);
    strmap_put(&list->seen, path, path);
    elf_version(EV_CURRENT);
    if (strcmp(path, "[vdso]") == 0)
        add_vdso(list->writer, mapping);
    else
        add_file(list->writer, tid, mapping);
}

void build_id_list_free(struct build_id_list *list)
{
    strmap_free(&list->seen);
    arena_free(&list->paths);
}
