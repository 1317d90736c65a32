/* DynamoRIO's drcov, version 2: a table of modules as text, then one of the basic blocks that ran. */
#include "export/profile_format.h"

#include <endian.h>
#include <inttypes.h>

/* Little-endian. */
struct drcov_block {
    uint32_t start; /* from the base of the module */
    uint16_t size;
    uint16_t module;
};

struct drcov_tables {
    struct text modules, blocks;
    uint32_t module_count;
};

static void add_block(struct drcov_tables *tables, uint64_t start, uint64_t size)
{
    const struct drcov_block block = {htole32((uint32_t)start), htole16((uint16_t)size),
                                      htole16((uint16_t)tables->module_count)};
    text_add(&tables->blocks, &block, sizeof(block));
}

/* Within a level no branch was taken, but one that was not ends a basic block too. */
static void add_level(struct drcov_tables *tables, struct image *image, uint64_t base,
                      const struct count_level *level)
{
    uint64_t position, size = level[1].address - level->address, start = 0;
    struct bytes code = {0};
    if (image_elf_position(image, level->address, &position))
        code = image_code(image, position, size);
    for (uint64_t done = 0; done < size;) {
        struct insn insn;
        if (!insn_decode(level->isa, bytes_from(code, done, INSN_MAX_LENGTH), level->address + done, &insn))
            insn = (struct insn){.length = 1};
        done += insn.length;
        if (insn.kind != INSN_OTHER || done >= size || done - start > UINT16_MAX - INSN_MAX_LENGTH) {
            add_block(tables, level->address + start - base, done - start);
            start = done;
        }
    }
}

static void add_module(struct drcov_tables *tables, const struct edge_file *file)
{
    struct load_extent extent;
    if (!image_load_extent(file->image, &extent) || extent.end - extent.start > UINT32_MAX ||
        tables->module_count > UINT16_MAX) {
        warnings_add(image_warnings(file->image), WARNING_LEFT_OUT, NULL,
                     "%s is left out, as drcov holds only linked ELF files of up to 4 GB, and 65,536 of them",
                     image_name(file->image));
        return;
    }
    count_levels levels = {0};
    edge_file_levels(file, &levels);
    vec_for_each (level, &levels)
        if (level->count)
            add_level(tables, file->image, extent.start, level);
    vec_free(&levels);
    text_printf(&tables->modules,
                "%3" PRIu32 ", 0x%016" PRIx64 ", 0x%016" PRIx64
                ", 0x0000000000000000, 0x00000000, 0x00000000, ",
                tables->module_count++, extent.start, extent.end);
    text_add_name(&tables->modules, image_long_name(file->image), 0);
    text_add_char(&tables->modules, '\n');
}

static struct error *write_drcov(const struct profile_job *job, struct text *out)
{
    const struct edge_profile *profile = job->profile;
    struct drcov_tables tables = {0};
    vec_for_each (file, &profile->files)
        if ((*file)->ranges.count)
            add_module(&tables, *file);
    text_printf(out,
                "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %" PRIu32
                "\nColumns: id, base, end, entry, checksum, timestamp, path\n",
                tables.module_count);
    text_add(out, tables.modules.data, tables.modules.size);
    text_printf(out, "BB Table: %zu bbs\n", tables.blocks.size / sizeof(struct drcov_block));
    text_add(out, tables.blocks.data, tables.blocks.size);
    text_free(&tables.modules);
    text_free(&tables.blocks);
    return tables.module_count ? NULL : profile_empty_error(profile, "drcov");
}

static bool is_program_or_library(struct image *image)
{
    return image_kind(image) == IMAGE_PROGRAM;
}

const struct profile_format drcov_format = {"drcov", write_drcov, is_program_or_library, .is_binary = true};
