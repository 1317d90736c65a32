#include "debuginfo/unwind_tables.h"

#include "debuginfo/cfi.h"
#include "debuginfo/exidx.h"
#include "debuginfo/lsda.h"
#include "debuginfo/sections.h"
#include "image/jitdump.h"

#include <pthread.h>

struct unwind_tables {
    struct elf_file code;
    struct cfi eh_frame;
    /* The debug file is opened only when an address needs it. */
    pthread_mutex_t lock;
    bool debug_frame_sought;
    struct section_data debug_frame_data;
    struct cfi debug_frame;
};

static void *tables_create(struct image *image)
{
    struct unwind_tables *tables = xcalloc(1, sizeof(*tables));
    pthread_mutex_init(&tables->lock, NULL);
    const struct image_file *file = image_code_file(image);
    elf_file_open(&tables->code, file ? file->view : NULL);
    tables->eh_frame.section = cfi_eh_frame(&tables->code);
    cfi_index(&tables->eh_frame, 0);
    return tables;
}

static void tables_destroy(void *data)
{
    struct unwind_tables *tables = data;
    address_ranges_free(&tables->eh_frame.entries);
    address_ranges_free(&tables->debug_frame.entries);
    free(tables->debug_frame_data.buffer);
    elf_file_close(&tables->code);
    pthread_mutex_destroy(&tables->lock);
    free(tables);
}

static void load_debug_frame(struct unwind_tables *tables, struct image *image)
{
    tables->debug_frame_data = debug_section_load(&tables->code, "frame", "");
    const struct image_file *file = tables->debug_frame_data.bytes.size ? NULL : image_debug_file(image);
    if (file) {
        struct elf_file debug;
        elf_file_open(&debug, file->view);
        free(tables->debug_frame_data.buffer);
        tables->debug_frame_data = debug_section_load(&debug, "frame", "");
        elf_file_close(&debug);
    }
    tables->debug_frame.section = cfi_section_in(&tables->code, tables->debug_frame_data.bytes);
    cfi_index(&tables->debug_frame, lowest_code_address(&tables->code));
}

/* The table of one generated function is small, and the caller remembers each rule. */
static bool find_in_jitdump(const struct image *image, uint64_t position, struct frame_rule *rule)
{
    uint64_t base;
    struct cfi cfi = {jitdump_eh_frame(image, &base)};
    cfi_index(&cfi, 0);
    bool found = cfi_find(&cfi, base + position, rule);
    address_ranges_free(&cfi.entries);
    return found;
}

bool unwind_tables_find(struct image *image, uint64_t position, struct frame_rule *rule)
{
    if (image_kind(image) == IMAGE_JIT)
        return find_in_jitdump(image, position, rule);
    struct unwind_tables *tables = image_slot(image, IMAGE_SLOT_UNWIND, tables_create, tables_destroy);
    uint64_t address;
    if (!image_elf_address(image, position, &address))
        return false;
    if (cfi_find(&tables->eh_frame, address, rule))
        return true;
    pthread_mutex_lock(&tables->lock);
    if (!tables->debug_frame_sought)
        load_debug_frame(tables, image);
    tables->debug_frame_sought = true;
    pthread_mutex_unlock(&tables->lock);
    return cfi_find(&tables->debug_frame, address, rule) || exidx_find(&tables->code, address, rule);
}

bool unwind_tables_landing_pad(struct image *image, uint64_t position, uint64_t *pad)
{
    uint64_t address;
    if (image_kind(image) != IMAGE_PROGRAM || !image_elf_address(image, position, &address))
        return false;
    struct unwind_tables *tables = image_slot(image, IMAGE_SLOT_UNWIND, tables_create, tables_destroy);
    return lsda_landing_pad(&tables->code, &tables->eh_frame, address, pad) &&
           (!*pad || image_elf_position(image, *pad, pad));
}
