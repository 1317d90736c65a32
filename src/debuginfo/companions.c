#include "debuginfo/companions.h"

/* The columns of a package's index that are used: DWARF 5, section 7.3.5.3. */
enum {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8,
    COLUMN_COUNT,
};

void companions_free(struct companions *companions)
{
    vec_for_each (file, &companions->files)
        dwarf_file_close(*file);
    vec_free(&companions->files);
    free(companions->package_index.buffer);
}

/* Opens NAME, which is relative to the first DIRECTORY_LENGTH bytes of DIRECTORY unless it is absolute. */
static struct dwarf_file *open_companion(struct companions *companions, const char *directory,
                                         size_t directory_length, const char *name, struct bytes build_id,
                                         const char *suffix)
{
    char *path = name[0] == '/' || !directory_length
                     ? xstrdup(name)
                     : xasprintf("%.*s/%s", (int)directory_length, directory, name);
    const struct image_file *found = image_related_file(companions->image, path, build_id);
    free(path);
    if (!found)
        return NULL;
    vec_push(&companions->files, dwarf_file_open(found->view, suffix));
    return *vec_last(&companions->files);
}

static size_t directory_length(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? (size_t)(slash - path) : 0;
}

void companions_attach_supplement(struct companions *companions, struct dwarf_file *file, const char *path)
{
    const struct elf_section *link = elf_file_section(&file->elf, ".gnu_debugaltlink");
    const struct elf_section *section = link ? link : elf_file_section(&file->elf, ".debug_sup");
    /* .debug_sup has a version and a flag first, and its checksum is not a build ID. */
    struct reader reader = reader_at(elf_file_bytes(&file->elf, section), link ? 0 : 3, false);
    const char *name = read_string(&reader);
    if (!*name)
        return;
    struct bytes build_id = {reader.next, link ? reader_left(&reader) : 0};
    file->supplement = open_companion(companions, path, directory_length(path), name, build_id, "");
    if (!file->supplement) {
        warnings_add(image_warnings(companions->image), WARNING_MISSING_FILE,
                     "install the package that has it",
                     "%s: some names and directories are missing, because its debug data continues in %s, "
                     "which was not found",
                     image_name(companions->image), name);
        return;
    }
    struct die root;
    vec_for_each (cu, &file->supplement->cus)
        cu_read_root(cu, &root);
}

/* Finds where each of the sections of the unit with this ID starts. */
static bool find_in_package(const struct companions *companions, uint64_t id, uint64_t offsets[COLUMN_COUNT])
{
    struct reader reader =
        reader_at(companions->package_index.bytes, 4, elf_file_is_swapped(&companions->package->elf));
    uint64_t column_count = read_u32(&reader);
    read_u32(&reader); /* the number of units */
    uint64_t slot_count = read_u32(&reader), row = 0;
    struct reader ids = read_part(&reader, slot_count * 8), rows = read_part(&reader, slot_count * 4);
    while (reader_left(&ids) && !row) {
        uint32_t candidate = read_u32(&rows);
        row = read_u64(&ids) == id ? candidate : 0;
    }
    struct reader columns = read_part(&reader, column_count * 4);
    read_array(&reader, row - 1, (size_t)column_count * 4);
    while (reader_left(&columns)) {
        uint32_t column = read_u32(&columns), offset = read_u32(&reader);
        if (column < COLUMN_COUNT)
            offsets[column] = offset;
    }
    return row && !reader.failed;
}

static struct dwarf_file *find_package(struct companions *companions)
{
    if (!companions->package_sought) {
        companions->package_sought = true;
        char *path = xasprintf("%s.dwp", image_name(companions->image));
        companions->package = open_companion(companions, NULL, 0, path, (struct bytes){0}, ".dwo");
        free(path);
        if (companions->package)
            companions->package_index = debug_section_load(&companions->package->elf, "cu_index", "");
    }
    return companions->package;
}

/* Returns the unit at OFFSETS in FILE, tied to SKELETON; or NULL if it is from another build. */
static struct dwarf_cu *join_split_cu(struct dwarf_file *file, const uint64_t offsets[COLUMN_COUNT],
                                      const struct dwarf_cu *skeleton, const struct die *skeleton_root)
{
    vec_for_each (cu, &file->cus) {
        if (cu->offset < offsets[COLUMN_INFO])
            continue;
        if (cu->linked_file == file) {
            /* The tables of a split unit start right after their headers. */
            unsigned length_size = cu->encoding.offset_size == 8 ? 12 : 4;
            cu->abbrev_offset += offsets[COLUMN_ABBREV];
            cu->str_offsets_base =
                offsets[COLUMN_STR_OFFSETS] + (cu->encoding.version >= 5 ? length_size + 4 : 0);
            cu->rnglists_base = offsets[COLUMN_RNGLISTS] + length_size + 8;
            cu->ranges_base = skeleton_root->values[AT_SPLIT_RANGES_BASE].number;
            cu->addr_base = skeleton->addr_base;
            cu->base_address = skeleton->base_address;
            cu->linked_file = skeleton->file;
        }
        struct die root;
        return cu_read_root(cu, &root) && cu->dwo_id == skeleton->dwo_id ? cu : NULL;
    }
    return NULL;
}

/* A .dwo file is looked for where it was made, and then beside the program. */
static struct dwarf_file *open_split_file(struct companions *companions, const char *directory,
                                          const char *name)
{
    struct bytes no_id = {0};
    struct dwarf_file *file =
        open_companion(companions, directory, directory ? strlen(directory) : 0, name, no_id, ".dwo");
    const char *program = image_name(companions->image), *slash = strrchr(name, '/');
    return file ? file
                : open_companion(companions, program, directory_length(program), slash ? slash + 1 : name,
                                 no_id, ".dwo");
}

struct dwarf_cu *companions_full_cu(struct companions *companions, struct dwarf_cu *cu)
{
    struct die root;
    const char *name = cu_read_root(cu, &root) ? value_string(cu, root.values[AT_DWO_NAME]) : NULL;
    if (!name)
        return cu;
    uint64_t offsets[COLUMN_COUNT] = {0};
    struct dwarf_file *file = find_package(companions);
    if (!file || !find_in_package(companions, cu->dwo_id, offsets)) {
        memset(offsets, 0, sizeof(offsets));
        file = open_split_file(companions, value_string(cu, root.values[AT_COMP_DIR]), name);
    }
    struct dwarf_cu *split = file ? join_split_cu(file, offsets, cu, &root) : NULL;
    if (split)
        return split;
    warnings_add(image_warnings(companions->image), WARNING_MISSING_FILE,
                 "put it, or a .dwp package, beside the program",
                 "%s: some inlined functions are missing, because %s %s", image_name(companions->image), name,
                 file ? "is from another build" : "was not found");
    return cu;
}
