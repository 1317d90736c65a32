#include "image/identity.h"
#include "image/living.h"
#include "image/mapped_file.h"
#include "image/package.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    MOST_IDS_OF_A_PATH = 256
};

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
    living_destroy(store->living);
    vec_free(&store->images);
    text_free(&store->key);
    strmap_free(&store->by_key);
    strmap_free(&store->by_path);
    strmap_free(&store->listed_ids);
    arena_free(&store->arena);
    free(store);
}

void image_store_forgo_names(struct image_store *store, bool and_code)
{
    store->forgoes_names = true;
    store->forgoes_code = and_code;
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
    store->has_trace = recording_has_aux_trace(recording);
    const char *directory = recording_directory(recording);
    CLEANUP(text_free) struct text path = {0};
    text_printf(&path, directory ? "%s/data" : "%s", directory ? directory : recording_name(recording));
    struct stat status;
    if (stat(text_string(&path), &status) == 0 && S_ISREG(status.st_mode))
        store->recorded = status.st_mtim;
    /* An unfinished recording does not say which kernel made it. */
    if (!store->living && !store->options.bundle &&
        (!store->features->os_release || recorded_on_this_kernel(store)))
        store->living = living_create(store->recorded);

    if (directory && !store->options.kallsyms && !store->options.vmlinux) {
        const char *kallsyms = keep_string(store, xasprintf("%s/kcore_dir/kallsyms", directory));
        if (stat(kallsyms, &status) == 0 && S_ISREG(status.st_mode))
            store->options.kallsyms = kallsyms;
    }
    image_store_update_build_ids(store);
}

void image_store_note_process(struct image_store *store, int32_t pid)
{
    living_note(store->living, pid);
}

void image_store_keep_processes(struct image_store *store, const struct hashmap *pids)
{
    living_keep_only(store->living, pids);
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
static void give_late_build_id(struct image *image, const struct listed_id *listed)
{
    if (!image)
        return;
    pthread_mutex_lock(&image->lock);
    if (!image->build_id.size && !image_has_stage(image, STAGE_CODE)) {
        image->build_id = listed->entry.id;
        image->listed = listed;
    }
    pthread_mutex_unlock(&image->lock);
}

/* Returns the IDs for NAME, with LISTED among them. */
static const struct listed_id *list_id(struct image_store *store, const char *name, struct listed_id *listed)
{
    const struct listed_id *last = strmap_get(&store->listed_ids, name);
    for (const struct listed_id *known = last; known; known = known->earlier)
        if (known->count == MOST_IDS_OF_A_PATH ||
            is_recorded_id(build_id_bytes(&known->entry.id), build_id_bytes(&listed->entry.id)))
            return last;
    listed->earlier = last;
    listed->count += last ? last->count : 0;
    strmap_put(&store->listed_ids, name, listed);
    return listed;
}

void image_store_update_build_ids(struct image_store *store)
{
    while (store->listed_id_count < store->features->build_ids.count) {
        struct build_id_entry entry = store->features->build_ids.items[store->listed_id_count++];
        if (entry.cpumode != PERF_RECORD_MISC_KERNEL && entry.cpumode != PERF_RECORD_MISC_USER)
            continue;
        entry.path = arena_strdup(&store->arena, entry.path);
        struct listed_id *listed =
            arena_copy(&store->arena, &(struct listed_id){entry, NULL, 1}, sizeof(*listed));
        const char *name =
            entry.cpumode == PERF_RECORD_MISC_USER ? entry.path : module_name(store, entry.path);
        if (!name && !store->listed_kernel)
            store->listed_kernel = listed;
        give_late_build_id(name ? strmap_get(&store->by_path, entry.path) : store->kernel,
                           name ? list_id(store, name, listed) : listed);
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
        image->namesake = strmap_get(&store->by_path, image->path);
        image->namesake_count = image->namesake ? image->namesake->namesake_count : 0;
        strmap_put(&store->by_path, image->path, image);
    }
    return image;
}

/* What tells an image from all others. The names of files in bundles are made from it: see the manual. */
struct identity {
    const char *kind;
    uint64_t number, second_number; /* the second is left out if it is zero */
    const char *path;
    uint64_t device; /* likewise */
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
    if (identity.device) {
        text_add_char(key, '@');
        text_add_hex(key, identity.device, 0);
    }
    text_add_char(key, ' ');
    text_add_string(key, id && id->size ? hex_id((struct bytes){id->bytes, id->size}).text : "-");
    text_add_char(key, ' ');
    text_add_string(key, identity.path);
    struct image *image = strmap_get(&store->by_key, text_string(key));
    *fresh = !image;
    return image ? image : image_new(store, class, text_string(key), identity.path);
}

static void note_mapped_file(struct image *image, const struct mmap_record *mmap)
{
    image->pid = mmap->pid;
    image->map_time = mmap->time;
    image->device = makedev(mmap->major, mmap->minor);
    image->inode = mmap->inode;
    image->generation = mmap->generation;
    image->start = mmap->start;
    image->size = mmap->length;
}

/* The image for the file that MMAP maps, with the build ID from there or else from LISTED. */
static struct image *intern_file(struct image_store *store, const struct image_class *class,
                                 struct identity identity, const struct mmap_record *mmap,
                                 const struct listed_id *listed, bool *fresh)
{
    struct image *image = intern(store, class, identity, &mmap->build_id, fresh);
    if (*fresh) {
        image->listed = !mmap->build_id.size && listed && listed->entry.id.size ? listed : NULL;
        image->build_id = image->listed ? listed->entry.id : mmap->build_id;
        note_mapped_file(image, mmap);
    }
    return image;
}

struct image *image_store_local_file(struct image_store *store, const char *path)
{
    bool fresh;
    struct image *image =
        intern(store, &program_class, (struct identity){"dump", .path = path}, NULL, &fresh);
    if (fresh)
        image->local = true;
    return image;
}

/* Build IDs from the table tell no more files of one path apart than there are of them. */
static void count_namesake(struct image *image)
{
    if (++image->namesake_count <= (image->listed ? image->listed->count : 1))
        return;
    for (struct image *other = image; other && !other->contested; other = other->namesake)
        image_contest(other);
}

/* Containers can each have a file of their own under one path and one inode number. */
static bool is_on_another_device(const struct image *image, const struct mmap_record *mmap)
{
    uint64_t device = makedev(mmap->major, mmap->minor);
    return image->device && device && image->device != device && (!image->generation || !mmap->generation);
}

static struct image *intern_program(struct image_store *store, const struct mmap_record *mmap)
{
    const struct listed_id *listed = strmap_get(&store->listed_ids, mmap->path);
    struct identity identity = {"file", mmap->inode, .path = mmap->path};
    bool fresh;
    struct image *image = intern_file(store, &program_class, identity, mmap, listed, &fresh);
    /* A file that was replaced during the recording can get its old inode again. perf's own records have no
     * generation. */
    if (image->generation && mmap->generation && image->generation != mmap->generation) {
        identity.second_number = mmap->generation;
        image = intern_file(store, &program_class, identity, mmap, listed, &fresh);
    }
    if (is_on_another_device(image, mmap)) {
        const char *shared_key = image->key;
        identity.device = makedev(mmap->major, mmap->minor);
        image = intern_file(store, &program_class, identity, mmap, listed, &fresh);
        /* The first bundles had one file for all devices. */
        if (fresh && store->options.bundle && !image_is_bundled(image, ".device"))
            image->key = shared_key;
        else if (fresh)
            image_remember(image, ".device", "device");
    }
    if (fresh && mmap->inode)
        count_namesake(image);
    return image;
}

static struct image *intern_member(const struct image *package, const struct mmap_record *mmap)
{
    CLEANUP(text_free) struct text key = {0};
    text_printf(&key, "member %" PRIx64 " %s", mmap->offset, package->key);
    struct image *image = strmap_get(&package->store->by_key, text_string(&key));
    if (!image) {
        image = image_new(package->store, &program_class, text_string(&key), package->path);
        note_mapped_file(image, mmap);
        image->is_member = true;
    }
    return image;
}

struct image *image_store_program(struct image_store *store, const struct mmap_record *mmap)
{
    if (store->options.raw_memory)
        return image_store_local_file(store, mmap->path);
    struct image *image = intern_program(store, mmap);
    if (!(mmap->protection & PROT_EXEC))
        return image;
    if (mmap->offset && is_package(image))
        image = intern_member(image, mmap);
    if (!image->executable) {
        pthread_mutex_lock(&image->lock);
        image->executable = true;
        image->offset = mmap->offset;
        image->size = mmap->length;
        pthread_mutex_unlock(&image->lock);
    }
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
    struct image *image =
        intern(store, &perf_map_class, (struct identity){"map", .path = text_string(&path)}, NULL, &fresh);
    if (fresh)
        image->pid = pid;
    return image;
}

struct image *image_store_kernel(struct image_store *store, const struct mmap_record *mmap)
{
    const struct listed_id *listed = store->listed_kernel;
    const char *bracket = strchr(mmap->path, ']');
    struct identity identity = {"kernel", mmap->offset, .path = listed ? listed->entry.path : KERNEL_NAME};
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
    const struct listed_id *listed = name ? strmap_get(&store->listed_ids, name) : NULL;
    struct identity identity = {"module", mmap->start, .path = listed ? listed->entry.path : mmap->path};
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
