/* Finds the ELF files of an image in the places where perf looks, in perf's order. */
#include "base/file.h"
#include "image/mapped_file.h"
#include "image/package.h"
#include "image/places.h"

#include <zlib.h>

struct hex_id hex_id(struct bytes id)
{
    struct hex_id hex = {0};
    for (size_t i = 0; i < MIN(id.size, sizeof(hex.text) / 2); i++) {
        hex.text[2 * i] = "0123456789abcdef"[id.data[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[id.data[i] & 15];
    }
    return hex;
}

struct bytes image_recorded_build_id(const struct image *image)
{
    return build_id_bytes(&image->build_id);
}

const char *id_in_brackets(struct image *image)
{
    struct bytes id = image_recorded_build_id(image);
    return id.size ? image_printf(image, " (recorded build ID %s)", hex_id(id).text) : "";
}

bool is_recorded_id(struct bytes recorded, struct bytes actual)
{
    size_t common = MIN(recorded.size, actual.size);
    if (!common || memcmp(recorded.data, actual.data, common) != 0)
        return false;
    for (size_t i = common; i < recorded.size; i++)
        if (recorded.data[i])
            return false;
    return recorded.size == actual.size || recorded.size == BUILD_ID_MAX_SIZE;
}

const char *rooted_path(struct image *image, const char *path)
{
    return path_in_root(image, image->local ? NULL : image->store->root, path);
}

const char *debug_path_for_id(struct image *image, struct bytes build_id)
{
    struct hex_id id = hex_id(build_id);
    return rooted_path(image,
                       image_printf(image, "/usr/lib/debug/.build-id/%.2s/%s.debug", id.text, id.text + 2));
}

/* Kernel modules are often installed compressed. */
static struct stored_file *open_unpacked(struct image *image, const char *path, int *failure)
{
    struct stored_file *file = stored_file_open(path, failure);
    if (!file || file->elf.handle || image_kind(image) != IMAGE_MODULE)
        return file;
    struct stored_file *unpacked = stored_file_unpack(stored_file_contents(file));
    if (!unpacked)
        return file;
    unpacked->origin = path;
    stored_file_free(file);
    return unpacked;
}

const char *fault_of_file(struct image *image, const struct stored_file *file, int failure, const char *path,
                          struct bytes build_id)
{
    if (!file)
        return image_printf(image, "cannot read %s: %s", path, open_failure_text(failure));
    if (!file_view_size(file->file.view))
        return image_printf(image, "%s is empty", path);
    if (!build_id.size || is_recorded_id(build_id, file->elf.build_id))
        return NULL;
    if (!file->elf.handle)
        return image_printf(image, "%s is not an ELF file", path);
    if (!file->elf.build_id.size)
        return image_printf(image, "%s %s", path, file->elf.cut_short ? "is cut short" : "has no build ID");
    return image_printf(image, "%s has another build ID, %s", path, hex_id(file->elf.build_id).text);
}

struct stored_file *open_recorded(struct image *image, const char *path, const char **cause)
{
    int failure;
    struct stored_file *file = open_unpacked(image, path, &failure);
    const char *fault = fault_of_file(image, file, failure, path, image_recorded_build_id(image));
    if (!fault)
        return file;
    *cause = fault;
    stored_file_free(file);
    return NULL;
}

/* The recorded build ID, unless the code file has it in full. */
static struct bytes best_id(const struct image *image)
{
    return image->code_file ? image->code_file->elf.build_id : image->sought_id;
}

static const char *cache_entry(struct image *image, struct bytes build_id)
{
    struct hex_id id = hex_id(build_id);
    if (!build_id.size || !image->store->cache)
        return NULL;
    return image_printf(image, "%s/.build-id/%.2s/%s", image->store->cache, id.text, id.text + 2);
}

struct stored_file *open_cached(struct image *image, struct bytes build_id, const char *leaf)
{
    const char *entry = cache_entry(image, build_id);
    if (!entry)
        return NULL;
    struct stored_file *file =
        stored_file_if_id(open_unpacked(image, image_printf(image, "%s/%s", entry, leaf), NULL), build_id);
    /* Before perf 4.8 the entry was the file itself. */
    return file ? file : stored_file_if_id(open_unpacked(image, entry, NULL), build_id);
}

struct stored_file *if_it_has_code(struct stored_file *file)
{
    if (!file || !file->elf.debug_only)
        return file;
    stored_file_free(file);
    return NULL;
}

void doubt_cut_file(struct image *image, const struct stored_file *file)
{
    image_doubt(image, "", "copy it again",
                image_printf(image, "%s is cut short, so names or code are missing", file->origin));
}

static struct stored_file *search_code_file(struct image *image, const char **cause)
{
    if (image_kind(image) == IMAGE_PROGRAM && !image->local)
        return open_mapped_program(image, cause);
    const char *path = rooted_path(image, image->path);
    struct stored_file *file = open_recorded(image, path, cause);
    if (file && !(file = if_it_has_code(file)))
        *cause = image_printf(image, "%s holds debug data but no code", path);
    if (file && file->elf.cut_short && !image->local)
        doubt_cut_file(image, file);
    else if (file && !image->build_id.size && !image->local)
        doubt_identity(image, path, &(struct file_likeness){INODE_UNKNOWN});
    if (!file)
        file = if_it_has_code(
            open_cached(image, image->sought_id, image_kind(image) == IMAGE_VDSO ? "vdso" : "elf"));
    return file;
}

void find_code_file(struct image *image)
{
    const char *cause = NULL;
    image->sought_id = image_recorded_build_id(image);
    image->code_file = image_bundled_file(image, "");
    if (!image->code_file && may_search(image->store))
        image->code_file = image_keep(image, search_code_file(image, &cause), "");
    if (!image->code_file && may_search(image->store) && image_kind(image) != IMAGE_VDSO &&
        !image->store->forgoes_code)
        image->code_file =
            image_keep(image, if_it_has_code(debuginfod_fetch(image, image->sought_id, false)), "");
    if (image->code_file && image->is_member)
        keep_member_offset(image);
    if (image->code_file)
        return;
    if (!cause)
        cause = image_printf(image, "the bundle does not hold %s", image->path);
    image->code_problem = image->local
                              ? image_problem(image, NULL, "%s", cause)
                              : image_problem(image, SUPPLY_REMEDY, "%s%s", cause, id_in_brackets(image));
}

typedef VEC(const char *) path_list;

static void list_linked_files(struct image *image, const char *directory, path_list *paths)
{
    const char *link = image->code_file ? image->code_file->elf.debug_link : NULL;
    if (!link || !*link)
        return;
    vec_push(paths, link);
    vec_push(paths, rooted_path(image, image_printf(image, "%s%s", directory, link)));
    vec_push(paths, rooted_path(image, image_printf(image, "%s.debug/%s", directory, link)));
    vec_push(paths, rooted_path(image, image_printf(image, "/usr/lib/debug/%s%s",
                                                    directory + (*directory == '/'), link)));
}

/* Lists the files that may have symbols or debug data for IMAGE. NULL stands for the code file. */
static void list_candidates(struct image *image, path_list *paths)
{
    const char *path = image_undeleted_path(image), *leaf = basename(path), *slash = *path == '/' ? "" : "/";
    const char *directory = arena_strndup(&image->arena, path, (size_t)(leaf - path));
    /* perf's cache goes by the ID as it was recorded, which may be cut or padded. */
    struct bytes recorded = image_recorded_build_id(image);
    const char *entry =
        cache_entry(image, is_recorded_id(recorded, best_id(image)) ? recorded : best_id(image));
    list_linked_files(image, directory, paths);
    if (entry) {
        vec_push(paths, image_printf(image, "%s/elf", entry));
        vec_push(paths, image_printf(image, "%s/debug", entry));
    }
    vec_push(paths, rooted_path(image, image_printf(image, "/usr/lib/debug%s%s.debug", slash, path)));
    vec_push(paths, rooted_path(image, image_printf(image, "/usr/lib/debug%s%s", slash, path)));
    if (best_id(image).size)
        vec_push(paths, debug_path_for_id(image, best_id(image)));
    if (image->code_file)
        vec_push(paths, NULL);
    /* The host may have the same build as a container, and not stripped. */
    if (image->code_file ? image->container && best_id(image).size
                         : best_id(image).size || path == image->path)
        vec_push(paths, rooted_path(image, path));
    vec_push(paths, rooted_path(image, image_printf(image, "%s.debug/%s", directory, leaf)));
    if (strncmp(path, "/usr/lib/", 9) == 0)
        vec_push(paths, rooted_path(image, image_printf(image, "/usr/lib/debug%s", path + 4)));
}

static bool has_checksum(struct file_view *view, uint32_t wanted)
{
    uint8_t block[1 << 15];
    uLong checksum = 0;
    for (size_t done = 0, size; (size = MIN(sizeof(block), file_view_size(view) - done)); done += size) {
        if (file_view_copy(view, done, block, size))
            return false;
        checksum = crc32_z(checksum, block, size);
    }
    return checksum == wanted;
}

/* True if FILE was made from the same build as the code, by its build ID or else the debug link's checksum.
 */
static bool belongs(struct image *image, const struct stored_file *file, const char *role)
{
    if (best_id(image).size)
        return is_recorded_id(best_id(image), file->elf.build_id);
    const struct elf_file *code = image->code_file ? &image->code_file->elf : NULL;
    if (code && code->debug_link)
        return has_checksum(file->file.view, code->debug_link_crc);
    image_doubt(image, role, NULL,
                image_printf(image, "no build ID shows that %s belongs to %s, so names from it may be wrong",
                             file->origin, image->path));
    return true;
}

typedef bool file_test(const struct elf_file *elf);

static const struct stored_file *keep_if_useful(struct image *image, struct stored_file *file,
                                                file_test *useful, const char *role)
{
    if (file && useful(&file->elf) && belongs(image, file, role))
        return image_keep(image, file, role);
    stored_file_free(file);
    return NULL;
}

/* Takes over FILE, which may be NULL. CODE is the code file if that is USEFUL. */
static const struct stored_file *try_candidate(struct image *image, struct stored_file *file,
                                               const struct stored_file *code, file_test *useful,
                                               const char *role)
{
    /* perf's cache mostly holds copies of the code file. */
    if (code && file && file_view_size(file->file.view) == file_view_size(code->file.view) &&
        best_id(image).size) {
        stored_file_free(file);
        return code;
    }
    return keep_if_useful(image, file, useful, role);
}

/* The first file of IMAGE that is USEFUL, which may be the code file; or NULL. */
static const struct stored_file *find_useful(struct image *image, file_test *useful, const char *role)
{
    const struct stored_file *code =
        image->code_file && useful(&image->code_file->elf) ? image->code_file : NULL;
    const struct stored_file *found = image_bundled_file(image, role);
    if (found || !may_search(image->store) || image->unidentified)
        return found ? found : code;

    path_list paths = {0};
    list_candidates(image, &paths);
    for (size_t i = 0; !found && i < paths.count; i++) {
        const char *path = paths.items[i];
        if (path && image->container && *path == '/')
            found =
                try_candidate(image, stored_file_open_in(image, image->container, path), code, useful, role);
        if (!found)
            found = path ? try_candidate(image, open_unpacked(image, path, NULL), code, useful, role) : code;
    }
    vec_free(&paths);
    return found;
}

bool may_fetch_debug_file(struct image *image)
{
    return image_is_bundled(image, ".fetched") ||
           (may_search(image->store) && debuginfod_is_set() && best_id(image).size);
}

const struct stored_file *fetched_debug_file(struct image *image)
{
    if (!image->asked_for_debug_file) {
        image->asked_for_debug_file = true;
        image->fetched_file = image_bundled_file(image, ".fetched");
        if (!image->fetched_file && may_search(image->store))
            image->fetched_file =
                image_keep(image, debuginfod_fetch(image, best_id(image), true), ".fetched");
    }
    return image->fetched_file;
}

static const struct stored_file *fetch_useful(struct image *image, file_test *useful)
{
    const struct stored_file *file = fetched_debug_file(image);
    return file && useful(&file->elf) ? file : NULL;
}

static bool has_symbol_table(const struct elf_file *elf)
{
    return elf_file_section(elf, ".symtab") != NULL;
}

void find_symbol_file(struct image *image)
{
    if (image->code_file && !image->code_file->elf.handle)
        return;
    const struct stored_file *found = find_useful(image, has_symbol_table, ".symbols");
    if (!found && !image->store->forgoes_names) {
        /* The exported names of a stripped program may be all that is asked for. */
        if (image->code_file && image_kind(image) != IMAGE_MODULE)
            image->may_fetch_symbols = may_fetch_debug_file(image);
        else
            found = fetch_useful(image, has_symbol_table);
    }
    image->symbol_file = found ? found : image->code_file;
}

void find_debug_file(struct image *image)
{
    if (image->symbol_file && elf_file_has_dwarf(&image->symbol_file->elf))
        image->debug_file = image->symbol_file;
    else if ((!image->code_file || image->code_file->elf.handle) &&
             !(image->debug_file = find_useful(image, elf_file_has_dwarf, ".debug")))
        image->debug_file = fetch_useful(image, elf_file_has_dwarf);
}
