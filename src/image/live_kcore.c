/*
 * /proc/kcore shows all of the running kernel's memory as a core file of many terabytes. What is read here is
 * a small core file that is made from it. Its first segments have the kernel's code, and none of the data
 * that a bundle should not hold. The original segments follow, empty, to tell addresses and offsets.
 */
#include "base/file.h"
#include "image/kernel.h"

#include <link.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    LONGEST_FUNCTION = 256 << 10,
    LAST_FUNCTION = 2 * PAGE, /* is allowed for one whose end no other shows */
    MOST_PARTS = 30000,       /* of either kind, as the header counts segments in 16 bits */
};

struct code_range {
    uint64_t start, end;
};

struct code_part {
    uint64_t address, size;
    uint64_t offset, source_offset; /* in the small file and in /proc/kcore */
};

struct live_core {
    int fd;
    struct text headers;
    VEC(struct code_part) parts;
};

typedef VEC(struct code_range) code_ranges;
typedef VEC(ElfW(Phdr)) segment_list;

static void add_range(code_ranges *ranges, uint64_t start, uint64_t end)
{
    if (start < end && end < UINT64_MAX - PAGE)
        vec_push(ranges, (struct code_range){start / PAGE * PAGE, (end + PAGE - 1) / PAGE * PAGE});
}

/* TABLE is sorted. BPF programs are one table, but lie far apart. */
static void add_functions(code_ranges *ranges, const struct symbol_table *table)
{
    uint64_t start = 0, last = 0;
    vec_for_each (symbol, &table->symbols) {
        if (!(symbol->flags & SYMBOL_FUNCTION))
            continue;
        if (start && symbol->start - last > LONGEST_FUNCTION) {
            add_range(ranges, start, last + LAST_FUNCTION);
            start = 0;
        }
        start = start ? start : symbol->start;
        last = symbol->start;
    }
    if (start)
        add_range(ranges, start, last + LAST_FUNCTION);
}

static int compare_ranges(const void *a, const void *b)
{
    const struct code_range *left = a, *right = b;
    return COMPARE(left->start, right->start);
}

static code_ranges find_code(const struct image *image)
{
    const struct kernel *kernel = image->details;
    code_ranges ranges = {0};
    /* The functions after _etext were freed when the kernel had started. */
    if (kernel->text_end > kernel->reference_address)
        add_range(&ranges, kernel->reference_address, kernel->text_end);
    else
        add_functions(&ranges, &image->symbols);
    vec_for_each (table, &kernel->kallsyms.modules) {
        symbol_table_sort(*table);
        add_functions(&ranges, *table);
    }
    vec_sort(&ranges, compare_ranges);
    size_t kept = 0;
    vec_for_each (range, &ranges) {
        if (kept && range->start <= ranges.items[kept - 1].end)
            ranges.items[kept - 1].end = MAX(ranges.items[kept - 1].end, range->end);
        else
            ranges.items[kept++] = *range;
    }
    ranges.count = kept;
    return ranges;
}

static int read_segments(int fd, ElfW(Ehdr) * header, segment_list *segments)
{
    int result = read_all_at(fd, 0, header, sizeof(*header));
    if (result || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phentsize != sizeof(ElfW(Phdr)))
        return result && result != -FILE_CHANGED ? result : -ENOEXEC;
    for (size_t i = 0; !result && i < MIN(header->e_phnum, MOST_PARTS); i++) {
        ElfW(Phdr) segment;
        result = read_all_at(fd, header->e_phoff + i * sizeof(segment), &segment, sizeof(segment));
        if (!result && segment.p_type == PT_LOAD)
            vec_push(segments, segment);
    }
    return result;
}

static void find_parts(struct live_core *core, const struct image *image, const segment_list *segments)
{
    code_ranges ranges = find_code(image);
    vec_for_each (range, &ranges) {
        vec_for_each (segment, segments) {
            uint64_t start = MAX(range->start, segment->p_vaddr), skipped = start - segment->p_vaddr;
            if (start < range->end && skipped < segment->p_filesz && core->parts.count < MOST_PARTS)
                vec_push(&core->parts,
                         (struct code_part){start, MIN(range->end - start, segment->p_filesz - skipped),
                                            .source_offset = segment->p_offset + skipped});
        }
    }
    vec_free(&ranges);
}

/* Returns the size of the small file. */
static uint64_t lay_out(struct live_core *core, ElfW(Ehdr) header, const segment_list *segments)
{
    header.e_phoff = sizeof(header);
    header.e_phnum = (uint16_t)(core->parts.count + segments->count);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    text_add(&core->headers, &header, sizeof(header));
    uint64_t size = sizeof(header) + header.e_phnum * sizeof(ElfW(Phdr));
    vec_for_each (part, &core->parts) {
        part->offset = size;
        size += part->size;
        ElfW(Phdr) segment = {.p_type = PT_LOAD,
                              .p_flags = PF_R | PF_X,
                              .p_offset = (ElfW(Off))part->offset,
                              .p_vaddr = (ElfW(Addr))part->address,
                              .p_filesz = (size_t)part->size,
                              .p_memsz = (size_t)part->size};
        text_add(&core->headers, &segment, sizeof(segment));
    }
    vec_for_each (segment, segments) {
        ElfW(Phdr) empty = *segment;
        empty.p_filesz = empty.p_paddr = 0;
        text_add(&core->headers, &empty, sizeof(empty));
    }
    return size;
}

static int read_core(void *context, uint64_t offset, uint8_t *buffer, size_t size)
{
    const struct live_core *core = context;
    struct bytes headers = bytes_from(text_bytes(&core->headers), offset, size);
    if (headers.size)
        memcpy(buffer, headers.data, headers.size);
    vec_for_each (part, &core->parts) {
        uint64_t start = MAX(offset, part->offset), end = MIN(offset + size, part->offset + part->size);
        int result = start < end ? read_all_at(core->fd, part->source_offset + (start - part->offset),
                                               buffer + (start - offset), (size_t)(end - start))
                                 : 0;
        if (result)
            return result;
    }
    return 0;
}

static void close_core(void *context)
{
    struct live_core *core = context;
    close(core->fd);
    text_free(&core->headers);
    vec_free(&core->parts);
    free(core);
}

struct stored_file *open_live_kcore(const struct image *image, int *failure)
{
    int fd = open_regular_file(LIVE_KCORE);
    if (fd < 0) {
        *failure = fd;
        return NULL;
    }
    struct live_core *core = xcalloc(1, sizeof(*core));
    core->fd = fd;
    ElfW(Ehdr) header;
    segment_list segments = {0};
    struct file_view *view = NULL;
    *failure = read_segments(fd, &header, &segments);
    if (!*failure)
        find_parts(core, image, &segments);
    if (core->parts.count) {
        *failure = file_view_create(LIVE_KCORE, lay_out(core, header, &segments),
                                    (struct file_view_source){read_core, close_core, core}, &view);
    } else {
        *failure = *failure ? *failure : -ENODATA;
        close_core(core);
    }
    vec_free(&segments);
    return view ? stored_file_new(LIVE_KCORE, view) : NULL;
}
