/* Finds the kallsyms file of the recorded kernel, and the copy of its memory that may lie beside it. */
#include "base/file.h"
#include "image/identity.h"
#include "image/kernel.h"

#include <dirent.h>
#include <unistd.h>

#define LIVE_KALLSYMS "/proc/kallsyms"
#define REMEDY                                                                                               \
    "give a copy of the recorded machine's /proc/kallsyms with --kallsyms, or its kernel with --vmlinux"

static void parse(struct image *image, const struct stored_file *file, struct kallsyms *kallsyms)
{
    struct line_reader reader = line_reader_make(stored_file_contents(file), &image->arena);
    kallsyms_parse(&reader, kallsyms);
    line_report(&reader, image_warnings(image), file->origin, "ADDRESS TYPE NAME");
}

/* True if KALLSYMS has the kernel starting and ending just where the recording has it. */
static bool has_recorded_extent(const struct image *image, const struct kallsyms *kallsyms)
{
    const struct kernel *kernel = image->details;
    uint64_t start, end, recorded_end = image->start + image->size;
    if (!kernel->reference || !kallsyms_address(kallsyms, kernel->reference, &start))
        return false;
    return start == kernel->reference_address &&
           ((kallsyms_address(kallsyms, "_etext", &end) && end == recorded_end) ||
            (kallsyms_address(kallsyms, "_edata", &end) && end == recorded_end));
}

enum demand {
    ANY_BOOT,
    SAME_BOOT,   /* the kernel must be where it was */
    SAME_EXTENT, /* and as large as it was */
};

/* Why KALLSYMS is of no use, or NULL. Sets *SHIFT to what turns its addresses into the recording's. */
static const char *find_fault(struct image *image, const struct kallsyms *kallsyms, enum demand demand,
                              uint64_t *shift)
{
    const struct kernel *kernel = image->details;
    uint64_t address = kernel->reference_address;
    if (!kallsyms->core.symbols.count)
        return "holds no kernel symbols";
    if (kallsyms->hidden)
        return "has no addresses, as it was read without privilege (see kernel.kptr_restrict)";
    if (kernel->reference && !kallsyms_address(kallsyms, kernel->reference, &address))
        return image_printf(image, "lacks %s, by which the recording locates the kernel", kernel->reference);
    *shift = kernel->reference_address - address;
    if ((demand == SAME_BOOT && *shift) || (demand == SAME_EXTENT && !has_recorded_extent(image, kallsyms)))
        return "is not from the recorded kernel";
    return NULL;
}

/* Takes the kernel's symbols from FILE if it suits, and else says why not. */
static bool adopt(struct image *image, const struct stored_file *file, enum demand demand)
{
    struct kernel *kernel = image->details;
    uint64_t shift = 0;
    parse(image, file, &kernel->kallsyms);
    const char *fault = find_fault(image, &kernel->kallsyms, demand, &shift);
    if (fault) {
        image->symbol_problem = image_problem(image, REMEDY, "%s %s", file->origin, fault);
        kallsyms_free(&kernel->kallsyms);
        return false;
    }
    image->symbol_problem = NULL;
    image->symbol_file = file;
    kallsyms_address(&kernel->kallsyms, "_etext", &kernel->text_end);
    image->symbols = kernel->kallsyms.core;
    kernel->kallsyms.core = (struct symbol_table){0};
    kernel->other_boot = shift != 0;
    vec_for_each (symbol, &image->symbols.symbols)
        symbol->start += shift;
    symbol_table_settle(&image->symbols);
    return true;
}

/* A copy of the kernel's memory holds modules and BPF programs too, so their symbols join the kernel's. */
static void adopt_kcore(struct image *image, const struct stored_file *kcore)
{
    struct kernel *kernel = image->details;
    kernel->kcore = kcore;
    image_keep_origin(image, kcore, ".kcore.path");
    vec_for_each (table, &kernel->kallsyms.modules) {
        symbol_table_settle(*table);
        vec_for_each (symbol, &(*table)->symbols)
            vec_push(&image->symbols.symbols, *symbol);
    }
}

static const char *kcore_beside(struct image *image, const char *kallsyms)
{
    const char *leaf = basename(kallsyms);
    if (strcmp(leaf, "kallsyms") != 0 || strcmp(kallsyms, LIVE_KALLSYMS) == 0)
        return NULL;
    return image_printf(image, "%.*skcore", (int)(leaf - kallsyms), kallsyms);
}

static void look_for_live_kcore(struct image *image)
{
    struct kernel *kernel = image->details;
    int failure = 0;
    struct stored_file *file = kernel->other_boot ? NULL : open_live_kcore(image, &failure);
    if (file)
        adopt_kcore(image, image_keep(image, file, ".kcore"));
    else if (failure)
        kernel->no_live_kcore =
            image_printf(image, "cannot read " LIVE_KCORE ": %s", open_failure_text(failure));
    else
        kernel->no_live_kcore = "the machine has been restarted since the recording";
}

static void look_for_kcore(struct image *image, const char *kallsyms)
{
    const struct kernel *kernel = image->details;
    if (kernel->live_kcore_possible && strcmp(kallsyms, LIVE_KALLSYMS) == 0) {
        look_for_live_kcore(image);
        return;
    }
    const char *path = kcore_beside(image, kallsyms);
    struct stored_file *file = path ? stored_file_open(path, NULL) : NULL;
    if (file && file->elf.segments.count && !kernel->other_boot) {
        adopt_kcore(image, image_keep(image, file, ".kcore"));
        return;
    }
    if (file)
        warnings_add(image_warnings(image), WARNING_DOUBTFUL_FILE, NULL, "%s was not used: it is %s", path,
                     kernel->other_boot ? "from another boot than the recording" : "not an ELF core file");
    stored_file_free(file);
}

/* Takes over FILE, which may be NULL. */
static bool try_file(struct image *image, struct stored_file *file, enum demand demand)
{
    if (!file || !adopt(image, file, demand)) {
        stored_file_free(file);
        return false;
    }
    image_keep(image, file, ".kallsyms");
    look_for_kcore(image, file->origin);
    return true;
}

static bool try_any_file(struct image *image, const char *path, enum demand demand)
{
    int failure;
    struct stored_file *file = stored_file_read(path, &failure);
    if (!file)
        image->symbol_problem =
            image_problem(image, REMEDY, "cannot read %s: %s", path, open_failure_text(failure));
    return try_file(image, file, demand);
}

static const char *cache_directory(struct image *image, const char *name)
{
    if (!image->build_id.size || !image->store->cache)
        return NULL;
    return image_printf(image, "%s/%s/%s", image->store->cache, name,
                        hex_id(image_recorded_build_id(image)).text);
}

/* 'perf buildid-cache --kcore' makes a directory for each boot. */
static bool try_cached_kcore(struct image *image)
{
    const char *directory = cache_directory(image, "[kernel.kcore]");
    struct dirent **entries;
    int count = directory ? scandir(directory, &entries, NULL, alphasort) : -1;
    bool found = false;
    for (int i = 0; i < count; i++) {
        const char *path = image_printf(image, "%s/%s/kallsyms", directory, entries[i]->d_name);
        if (!found && entries[i]->d_name[0] != '.')
            found = try_file(image, stored_file_open(path, NULL), SAME_BOOT);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return found;
}

static bool try_cached_kallsyms(struct image *image)
{
    const char *entry = cache_directory(image, KERNEL_NAME);
    return entry &&
           (try_file(image, stored_file_open(image_printf(image, "%s/kallsyms", entry), NULL), ANY_BOOT) ||
            try_file(image, stored_file_open(entry, NULL), ANY_BOOT));
}

static bool is_running_kernel(const struct image *image)
{
    struct build_id running = running_kernel_build_id();
    return is_recorded_id(image_recorded_build_id(image), (struct bytes){running.bytes, running.size});
}

bool may_read_live_kcore(struct image *image)
{
    struct kernel *kernel = image->details;
    const struct image_store *store = image->store;
    const char *given = store->options.kallsyms;
    /* Only the recorded address can show that the kernel is where it was. */
    if (!kernel->reference ||
        (given ? strcmp(given, LIVE_KALLSYMS) != 0 : store->options.bundle || *store->root))
        return false;
    if (image->build_id.size ? !is_running_kernel(image)
                             : store->features->os_release && !recorded_on_this_kernel(store))
        return false;
    int fd = open_regular_file(LIVE_KCORE);
    if (fd >= 0)
        close(fd);
    else if (fd != -ENOENT)
        kernel->no_live_kcore =
            image_printf(image, "cannot read " LIVE_KCORE ", which takes root: %s", open_failure_text(fd));
    return fd >= 0;
}

/* A container has a host name of its own, and an unfinished recording has neither that nor a release. */
static enum demand live_demand(const struct image *image)
{
    const struct image_store *store = image->store;
    bool known = image->build_id.size || (recorded_on_this_kernel(store) && !recorded_on_another_host(store));
    return known ? ANY_BOOT : SAME_EXTENT;
}

bool load_live_kernel(struct image *image)
{
    struct kernel *kernel = image->details;
    int failure;
    struct stored_file *list = kernel->live_kcore_possible ? stored_file_read(LIVE_KALLSYMS, &failure) : NULL;
    bool listed = list && adopt(image, list, live_demand(image));
    if (listed)
        look_for_live_kcore(image);
    if (kernel->kcore) {
        image_keep(image, list, ".kallsyms");
        return true;
    }
    kernel->live_kcore_possible = kernel->other_boot = false;
    kallsyms_free(&kernel->kallsyms);
    symbol_table_free(&image->symbols);
    image->symbol_file = NULL;
    image->symbol_problem = NULL;
    stored_file_free(list);
    return false;
}

static void search(struct image *image)
{
    struct kernel *kernel = image->details;
    if (!image->build_id.size) {
        if (recorded_on_this_kernel(image->store) || !image->store->features->os_release)
            try_any_file(image, LIVE_KALLSYMS, live_demand(image));
    } else if (try_cached_kcore(image) || load_live_kernel(image)) {
        return;
    } else if (try_cached_kallsyms(image)) {
        /* The kernel is slow to write its list, so it is read only for modules, which the cache may lack. */
        kernel->modules_are_live = is_running_kernel(image);
    } else if (is_running_kernel(image)) {
        try_any_file(image, LIVE_KALLSYMS, ANY_BOOT);
    }
}

bool has_bundled_kallsyms(struct image *image)
{
    return !image->store->options.vmlinux && image_is_bundled(image, ".kallsyms");
}

void load_kallsyms(struct image *image)
{
    struct kernel *kernel = image->details;
    const struct image_store *store = image->store;
    if (store->options.kallsyms) {
        /* perf users give /dev/null to do without kernel names. */
        if (strcmp(store->options.kallsyms, "/dev/null") != 0)
            try_any_file(image, store->options.kallsyms, ANY_BOOT);
        return;
    }
    const struct stored_file *bundled = image_bundled_file(image, ".kallsyms");
    if (bundled && adopt(image, bundled, ANY_BOOT)) {
        const struct stored_file *kcore = image_bundled_file(image, ".kcore");
        if (kcore)
            adopt_kcore(image, kcore);
        kernel->modules_are_live = image_is_bundled(image, ".modules");
    } else if (!store->options.bundle && !*store->root) {
        search(image);
    }
    if (!image->symbol_file && !image->symbol_problem)
        image->symbol_problem =
            image_problem(image, REMEDY, "no symbols were found for the kernel%s", id_in_brackets(image));
}

bool may_have_kallsyms(struct image *image)
{
    const char *entry = cache_directory(image, KERNEL_NAME);
    return image->store->options.kallsyms || image_is_bundled(image, ".kallsyms") || may_have_kcore(image) ||
           (!*image->store->root && ((entry && access(entry, F_OK) == 0) || is_running_kernel(image)));
}

bool may_have_kcore(struct image *image)
{
    const char *kallsyms = image->store->options.kallsyms;
    const char *path = kallsyms ? kcore_beside(image, kallsyms) : cache_directory(image, "[kernel.kcore]");
    return (path && access(path, F_OK) == 0) || image_is_bundled(image, ".kcore");
}

static void read_live_modules(struct image *image)
{
    struct kernel *kernel = image->details;
    kernel->modules_are_live = false;
    int failure;
    const struct stored_file *file = image_bundled_file(image, ".modules");
    if (!file && !(file = image_keep(image, stored_file_read(LIVE_KALLSYMS, &failure), ".modules")))
        return;
    struct kallsyms live = {0};
    uint64_t shift;
    parse(image, file, &live);
    if (!find_fault(image, &live, SAME_BOOT, &shift)) {
        struct kallsyms cached = kernel->kallsyms;
        kernel->kallsyms = live;
        kernel->other_boot = false;
        live = cached;
    }
    kallsyms_free(&live);
}

/* Modules move with every boot and every load, which the kernel's own address does not show. */
static bool is_where_it_was(const struct symbol_table *table, const struct image *module, bool other_boot)
{
    uint64_t reach = other_boot ? 1 : module->size;
    vec_for_each (symbol, &table->symbols)
        if ((symbol->flags & SYMBOL_FUNCTION) && symbol->start - module->start < reach)
            return true;
    return false;
}

/* The running kernel has moved on since the recording, so its list must still have the code at this place. */
static bool is_still_loaded(const struct kernel *kernel, const struct image *part)
{
    const uint64_t longest_prelude = 4096; /* before the first function of a module */
    if (image_kind(part) == IMAGE_KSYMBOL) {
        const struct image *image = part->store->kernel;
        const struct symbol *symbol = symbol_table_find(&image->symbols, part->start);
        return symbol && symbol->start == part->start && strcmp(symbol->raw_name, part->name) == 0;
    }
    const struct symbol_table *table = strmap_get(&kernel->kallsyms.modules_by_name, part->short_name);
    if (table)
        vec_for_each (symbol, &table->symbols)
            if (symbol->flags & SYMBOL_FUNCTION)
                return symbol->start - part->start < longest_prelude;
    return false;
}

const struct stored_file *kernel_kcore_with(const struct image *part)
{
    const struct stored_file *kcore = kernel_kcore(part->store);
    bool live = kcore && strcmp(kcore->origin, LIVE_KCORE) == 0;
    return !live || is_still_loaded(part->store->kernel->details, part) ? kcore : NULL;
}

void kernel_module_symbols(struct image *module)
{
    struct image *image = module->store->kernel;
    if (!image)
        return;
    struct kernel *kernel = image->details;
    image_need(image, STAGE_SYMBOLS);
    pthread_mutex_lock(&image->lock);
    if (kernel->modules_are_live)
        read_live_modules(image);
    const struct symbol_table *table = strmap_get(&kernel->kallsyms.modules_by_name, module->short_name);
    if (table && is_where_it_was(table, module, kernel->other_boot) &&
        (!kernel->kcore || kernel_kcore_with(module))) {
        module->symbol_file = image->symbol_file;
        vec_for_each (symbol, &table->symbols)
            if (symbol->start >= module->start)
                symbol_table_add(&module->symbols, symbol->start - module->start, symbol->size,
                                 symbol->raw_name, symbol->binding, symbol->flags);
        symbol_table_settle(&module->symbols);
    }
    pthread_mutex_unlock(&image->lock);
}
