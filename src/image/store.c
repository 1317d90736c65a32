#include "image/private.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void explain_missing_code(struct image *image)
{
    image->code_problem = image_problem(image, NULL, "code ran in %s, which no file holds", image->name);
}

static const struct image_class anonymous_class = {.kind = IMAGE_ANONYMOUS, .load = {explain_missing_code}};

static const char *keep_string(struct image_store *store, char *string)
{
    const char *kept = arena_strdup(&store->arena, string);
    free(string);
    return kept;
}

static const char *choose_cache(struct image_store *store)
{
    const char *home = getenv("HOME"), *configured = getenv("PERF_BUILDID_DIR");
    if (!may_search(store))
        return NULL;
    if (store->options.buildid_dir)
        return store->options.buildid_dir;
    if (*store->root)
        return keep_string(store, xasprintf("%s/.debug", store->root));
    if (configured && *configured)
        return configured;
    return home ? keep_string(store, xasprintf("%s/.debug", home)) : NULL;
}

struct image_store *image_store_create(const struct image_options *options)
{
    static const struct features no_features;
    elf_version(EV_CURRENT);
    struct image_store *store = xcalloc(1, sizeof(*store));
    store->options = *options;
    store->root = options->symfs ? options->symfs : "";
    store->cache = choose_cache(store);
    store->features = &no_features;
    return store;
}

static void destroy_image(struct image *image)
{
    for (size_t slot = IMAGE_SLOT_COUNT; slot--;)
        if (image->slots[slot].data && image->slots[slot].destroy)
            image->slots[slot].destroy(image->slots[slot].data);
    if (image->class->destroy)
        image->class->destroy(image);
    symbol_table_free(&image->symbols);
    symbol_table_free(&image->arm_modes);
    while (image->files) {
        struct stored_file *file = image->files;
        image->files = file->next;
        stored_file_free(file);
    }
    strmap_free(&image->related);
    arena_free(&image->arena);
    pthread_mutex_destroy(&image->lock);
}

void image_store_destroy(struct image_store *store)
{
    if (!store)
        return;
    for (size_t i = store->images.count; i--;)
        destroy_image(store->images.items[i]);
    vec_free(&store->images);
    text_free(&store->key);
    strmap_free(&store->by_key);
    strmap_free(&store->by_path);
    strmap_free(&store->listed_ids);
    arena_free(&store->arena);
    free(store);
}

size_t image_store_count(const struct image_store *store)
{
    return store->images.count;
}

struct image *image_store_at(const struct image_store *store, size_t index)
{
    return store->images.items[index];
}

struct image *image_store_find_kernel(const struct image_store *store)
{
    return store->kernel;
}

void image_store_attach(struct image_store *store, const struct recording *recording)
{
    store->features = recording_features(recording);
    const char *directory = recording_directory(recording);
    CLEANUP(text_free) struct text path = {0};
    text_printf(&path, directory ? "%s/data" : "%s", directory ? directory : recording_name(recording));
    struct stat status;
    if (stat(text_string(&path), &status) == 0 && S_ISREG(status.st_mode))
        store->recorded = status.st_mtim;

    if (directory && !store->options.kallsyms && !store->options.vmlinux) {
        const char *kallsyms = keep_string(store, xasprintf("%s/kcore_dir/kallsyms", directory));
        if (stat(kallsyms, &status) == 0 && S_ISREG(status.st_mode))
            store->options.kallsyms = kallsyms;
    }
    image_store_update_build_ids(store);
}

/* "[snd_pcm]" for ".../snd-pcm.ko.xz" and for "[snd_pcm]"; NULL if PATH is no module's. */
static const char *module_name(struct image_store *store, const char *path)
{
    const char *base = basename(path), *suffix = strstr(base, ".ko");
    if (*base == '[')
        return strncmp(base, "[kernel.", 8) != 0 && strncmp(base, "[guest.", 7) != 0 ? base : NULL;
    if (!suffix || (suffix[3] && suffix[3] != '.'))
        return NULL;
    char *name = xasprintf("[%.*s]", (int)(suffix - base), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return keep_string(store, name);
}

/* In a stream a build ID comes after the file's mapping, though before its samples. */
static void give_late_build_id(struct image *image, const struct build_id *id)
{
    if (!image)
        return;
    pthread_mutex_lock(&image->lock);
    if (!image->build_id.size && !image_has_stage(image, STAGE_CODE))
        image->build_id = *id;
    pthread_mutex_unlock(&image->lock);
}

void image_store_update_build_ids(struct image_store *store)
{
    while (store->listed_id_count < store->features->build_ids.count) {
        struct build_id_entry *entry = arena_copy(
            &store->arena, &store->features->build_ids.items[store->listed_id_count++], sizeof(*entry));
        if (entry->cpumode != PERF_RECORD_MISC_KERNEL && entry->cpumode != PERF_RECORD_MISC_USER)
            continue;
        entry->path = arena_strdup(&store->arena, entry->path);
        const char *name =
            entry->cpumode == PERF_RECORD_MISC_USER ? entry->path : module_name(store, entry->path);
        if (name)
            strmap_put(&store->listed_ids, name, entry);
        else if (!store->listed_kernel)
            store->listed_kernel = entry;
        give_late_build_id(name ? strmap_get(&store->by_path, entry->path) : store->kernel, &entry->id);
    }
}

struct image *image_new(struct image_store *store, const struct image_class *class, const char *key,
                        const char *path)
{
    struct image *image = arena_zalloc(&store->arena, sizeof(*image));
    image->class = class;
    image->store = store;
    image->index = store->images.count;
    image->name = image->path = arena_strdup(&store->arena, path);
    image->short_name = basename(image->path);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&image->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    vec_push(&store->images, image);
    image->key = key ? arena_strdup(&store->arena, key) : image->path;
    if (key) {
        strmap_put(&store->by_key, image->key, image);
        strmap_put(&store->by_path, image->path, image);
    }
    return image;
}

/* What tells an image from all others. The names of files in bundles are made from it: see the manual. */
struct identity {
    const char *kind;
    uint64_t number, second_number; /* the second is left out if it is zero */
    const char *path;
};

/* The image with this identity and build ID, which may be NULL. *FRESH says whether it had to be made. */
static struct image *intern(struct image_store *store, const struct image_class *class,
                            struct identity identity, const struct build_id *id, bool *fresh)
{
    struct text *key = &store->key;
    key->size = 0;
    text_add_string(key, identity.kind);
    text_add_char(key, ' ');
    text_add_hex(key, identity.number, 0);
    if (identity.second_number) {
        text_add_char(key, '.');
        text_add_hex(key, identity.second_number, 0);
    }
    text_add_char(key, ' ');
    text_add_string(key, id && id->size ? hex_id((struct bytes){id->bytes, id->size}).text : "-");
    text_add_char(key, ' ');
    text_add_string(key, identity.path);
    struct image *image = strmap_get(&store->by_key, text_string(key));
    *fresh = !image;
    return image ? image : image_new(store, class, text_string(key), identity.path);
}

/* The image for the file that MMAP maps, with the build ID from there or else from LISTED. */
static struct image *intern_file(struct image_store *store, const struct image_class *class,
                                 struct identity identity, const struct mmap_record *mmap,
                                 const struct build_id_entry *listed, bool *fresh)
{
    struct image *image = intern(store, class, identity, &mmap->build_id, fresh);
    if (*fresh) {
        image->build_id = mmap->build_id.size || !listed ? mmap->build_id : listed->id;
        image->inode = mmap->inode;
        image->generation = mmap->generation;
        image->start = mmap->start;
        image->size = mmap->length;
    }
    return image;
}

static struct image *intern_dump(struct image_store *store, const char *path)
{
    bool fresh;
    struct image *image =
        intern(store, &program_class, (struct identity){"dump", .path = path}, NULL, &fresh);
    if (fresh)
        image->local = true;
    return image;
}

struct image *image_store_program(struct image_store *store, const struct mmap_record *mmap)
{
    if (store->options.raw_memory)
        return intern_dump(store, mmap->path);
    const struct build_id_entry *listed = strmap_get(&store->listed_ids, mmap->path);
    struct identity identity = {"file", mmap->inode, .path = mmap->path};
    bool fresh;
    struct image *image = intern_file(store, &program_class, identity, mmap, listed, &fresh);
    /* A file that was replaced during the recording can get its old inode again. perf's own records have no
     * generation. */
    if (image->generation && mmap->generation && image->generation != mmap->generation) {
        identity.second_number = mmap->generation;
        image = intern_file(store, &program_class, identity, mmap, listed, &fresh);
    }
    image->executable |= (mmap->protection & PROT_EXEC) != 0;
    return image;
}

struct image *image_store_vdso(struct image_store *store, const struct mmap_record *mmap)
{
    /* A 32-bit process gets another vdso than a 64-bit one, under the same name. */
    bool narrow = mmap->start <= UINT32_MAX, fresh;
    const char *name = narrow && strmap_get(&store->listed_ids, "[vdso32]") ? "[vdso32]" : "[vdso]";
    return intern_file(store, &vdso_class, (struct identity){"vdso", narrow, .path = name}, mmap,
                       strmap_get(&store->listed_ids, name), &fresh);
}

struct image *image_store_anonymous(struct image_store *store, const char *name)
{
    bool fresh;
    return intern(store, &anonymous_class, (struct identity){"memory", .path = name}, NULL, &fresh);
}

struct image *image_store_perf_map(struct image_store *store, int32_t pid)
{
    CLEANUP(text_free) struct text path = {0};
    text_printf(&path, "/tmp/perf-%" PRId32 ".map", pid);
    bool fresh;
    return intern(store, &perf_map_class, (struct identity){"map", .path = text_string(&path)}, NULL, &fresh);
}

struct image *image_store_kernel(struct image_store *store, const struct mmap_record *mmap)
{
    const struct build_id_entry *listed = store->listed_kernel;
    const char *bracket = strchr(mmap->path, ']');
    struct identity identity = {"kernel", mmap->offset, .path = listed ? listed->path : KERNEL_NAME};
    bool fresh;
    struct image *image = intern_file(store, &kernel_class, identity, mmap, listed, &fresh);
    if (fresh) {
        if (strstr(image->path, "vmlinux"))
            image->short_name = "[kernel.vmlinux]";
        kernel_set_reference(image, bracket ? bracket + 1 : "", mmap->offset);
    }
    store->kernel = image;
    return image;
}

struct image *image_store_module(struct image_store *store, const struct mmap_record *mmap)
{
    const char *name = module_name(store, arena_strdup(&store->arena, mmap->path));
    const struct build_id_entry *listed = name ? strmap_get(&store->listed_ids, name) : NULL;
    struct identity identity = {"module", mmap->start, .path = listed ? listed->path : mmap->path};
    bool fresh;
    struct image *image = intern_file(store, &module_class, identity, mmap, listed, &fresh);
    if (fresh) {
        image->short_name = name ? name : image->short_name;
        /* perf calls a module by its path only if the table of build IDs has it. */
        image->name = listed ? image->path : image->short_name;
    }
    return image;
}

struct image *image_store_ksymbol(struct image_store *store, const struct ksymbol_record *ksymbol)
{
    struct identity identity = {"ksymbol", ksymbol->address, ksymbol->length, ksymbol->name};
    bool fresh;
    struct image *image = intern(store, &ksymbol_class, identity, NULL, &fresh);
    if (fresh) {
        image->start = ksymbol->address;
        image->size = ksymbol->length;
    }
    return image;
}
