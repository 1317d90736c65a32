/* The format is specified in tools/perf/Documentation/jitdump-specification.txt of the Linux sources. */
#include "image/jitdump.h"

#include "base/dwarf_numbers.h"
#include "base/file.h"
#include "image/private.h"

#include <inttypes.h>

enum {
    MAGIC = 0x4a695444,
    HEADER_SIZE = 40,
    PREFIX_SIZE = 16,
    FLAG_TSC_TIMES = 1,
    CODE_LOAD = 0,
    CODE_MOVE = 1,
    CODE_DEBUG_INFO = 2,
    CODE_UNWINDING_INFO = 4,
    MAX_TYPE = 255, /* the specification has five so far */
    LOAD_FIXED_SIZE = PREFIX_SIZE + 40,
    UNWINDING_FIXED_SIZE = PREFIX_SIZE + 24,
    EH_FRAME_HEADER_VERSION = 1,
};

struct jitdump_parser {
    struct jitdump dump;
    struct hashmap by_index; /* one more than the place in `loads` */
    struct bytes lines;      /* for the next load at line_address */
    uint64_t line_address;
    struct bytes eh_frame; /* for the next load */
    uint32_t eh_frame_gap;
};

/* A load that is in the file twice counts where it came first. */
static void add_load(struct jitdump_parser *parser, const struct jit_load *load)
{
    if (!load->code.size || load->address > UINT64_MAX - load->code.size)
        return;
    uintptr_t place = (uintptr_t)hashmap_get(&parser->by_index, load->index);
    const struct jit_load *known = place ? &parser->dump.loads.items[place - 1] : NULL;
    if (known && known->time == load->time && known->address == load->address && known->pid == load->pid)
        return;
    vec_push(&parser->dump.loads, *load);
    hashmap_put(&parser->by_index, load->index, (void *)(uintptr_t)parser->dump.loads.count);
}

static void read_load(struct jitdump_parser *parser, struct reader *body, uint64_t time)
{
    struct jit_load load = {.time = time,
                            .pid = read_u32(body),
                            .eh_frame = parser->eh_frame,
                            .eh_frame_gap = parser->eh_frame_gap};
    read_bytes(body, 12); /* tid and vma */
    load.address = read_u64(body);
    uint64_t size = read_u64(body);
    load.index = read_u64(body);
    load.name = read_string(body);
    load.code = (struct bytes){read_bytes(body, size), (size_t)size};
    load.first_address = load.address;
    if (parser->line_address == load.address)
        load.lines = parser->lines;
    parser->lines = parser->eh_frame = (struct bytes){0};
    if (!body->failed)
        add_load(parser, &load);
}

static void read_move(struct jitdump_parser *parser, struct reader *body, uint64_t time)
{
    uint32_t pid = read_u32(body);
    read_bytes(body, 20); /* tid, vma and the old address */
    uint64_t address = read_u64(body);
    read_u64(body); /* the size, which does not change */
    uintptr_t place = (uintptr_t)hashmap_get(&parser->by_index, read_u64(body));
    if (body->failed || !place)
        return;
    struct jit_load load = parser->dump.loads.items[place - 1];
    load.time = time;
    load.pid = pid;
    load.address = address;
    add_load(parser, &load);
}

/*
 * The specification puts .eh_frame_hdr first, but perf and the runtimes put it last. Its first byte tells: a
 * table starts with a length, which is a multiple of four.
 */
static void read_unwinding(struct jitdump_parser *parser, struct reader *body)
{
    uint64_t size = read_u64(body), header_size = read_u64(body);
    read_u64(body); /* how much of it the process has in memory */
    struct bytes data = {read_bytes(body, size), (size_t)size};
    parser->eh_frame = (struct bytes){0};
    if (!data.data || header_size >= size)
        return;
    parser->eh_frame_gap = data.data[0] == EH_FRAME_HEADER_VERSION ? (uint32_t)header_size : 0;
    parser->eh_frame = bytes_from(data, parser->eh_frame_gap, size - header_size);
}

static const char *read_record(struct jitdump_parser *parser, struct reader *file)
{
    uint32_t type = read_u32(file), size = read_u32(file);
    uint64_t time = read_u64(file);
    if (!file->failed && size < PREFIX_SIZE)
        return "has a record that is too short";
    if (!file->failed && type > MAX_TYPE)
        return "has a record of no known type";
    struct reader body = read_part(file, size - PREFIX_SIZE);
    if (file->failed)
        return "ends inside a record";
    if (type == CODE_LOAD) {
        read_load(parser, &body, time);
    } else if (type == CODE_MOVE) {
        read_move(parser, &body, time);
    } else if (type == CODE_DEBUG_INFO) {
        parser->line_address = read_u64(&body);
        read_u64(&body); /* the number of entries, which fill the record but for its padding */
        parser->lines = (struct bytes){body.next, reader_left(&body)};
    } else if (type == CODE_UNWINDING_INFO) {
        /* Damage here costs no more than the stacks through one function. */
        read_unwinding(parser, &body);
        return NULL;
    }
    return body.failed ? "has a record that is too short" : NULL;
}

static const char *read_header(struct jitdump *dump, struct reader *file)
{
    uint32_t magic = read_u32(file);
    file->swap = dump->swapped = magic == __builtin_bswap32(MAGIC);
    if (magic != MAGIC && !dump->swapped)
        return "is not a jitdump file";
    uint32_t version = read_u32(file), size = read_u32(file);
    uint32_t machine = read_u32(file);
    dump->address_size = machine == EM_386 || machine == EM_ARM || machine == EM_PPC ? 4 : 8;
    read_u32(file); /* padding */
    dump->pid = read_u32(file);
    read_u64(file); /* the time of creation */
    dump->tsc_times = read_u64(file) & FLAG_TSC_TIMES;
    read_bytes(file, MAX(size, HEADER_SIZE) - HEADER_SIZE);
    return file->failed ? "ends inside its header" : version > 2 ? "has a version that is too new" : NULL;
}

/* True if what is at OFFSET is beyond doubt a load, or the unwinding rules for one. */
static bool starts_record(const struct jitdump *dump, struct bytes contents, size_t offset)
{
    struct reader reader = reader_at(contents, offset, dump->swapped);
    uint32_t type = read_u32(&reader), size = read_u32(&reader);
    if (!read_u64(&reader) || size > contents.size - offset)
        return false;
    if (type == CODE_UNWINDING_INFO && size > UNWINDING_FIXED_SIZE) {
        uint64_t data_size = read_u64(&reader), room = size - UNWINDING_FIXED_SIZE;
        return data_size <= room && room - data_size < 8 && read_u64(&reader) < data_size;
    }
    if (type != CODE_LOAD || size <= LOAD_FIXED_SIZE || read_u32(&reader) != dump->pid)
        return false;
    read_bytes(&reader, 20); /* tid, vma and the address */
    uint64_t code_size = read_u64(&reader);
    return code_size && code_size < size - LOAD_FIXED_SIZE;
}

/*
 * When Python forks, both processes write what was in its buffer, and that starts inside a record. So after a
 * fault, FILE goes on at the next sound record. Returns false if there is none.
 */
static bool skip_fault(struct jitdump_parser *parser, struct bytes contents, struct reader *file)
{
    struct jitdump *dump = &parser->dump;
    size_t offset = dump->fault_offset + 1;
    while (offset < contents.size && !starts_record(dump, contents, offset))
        offset++;
    if (offset >= contents.size)
        return false;
    dump->skipped_size += offset - dump->fault_offset;
    parser->lines = parser->eh_frame = (struct bytes){0};
    *file = reader_at(contents, offset, dump->swapped);
    return true;
}

struct jitdump jitdump_parse(struct bytes contents)
{
    struct jitdump_parser parser = {0};
    struct reader file = reader_make(contents.data, contents.size, false);
    parser.dump.fault = read_header(&parser.dump, &file);
    while (!parser.dump.fault && reader_left(&file)) {
        parser.dump.fault_offset = contents.size - reader_left(&file);
        const char *fault = read_record(&parser, &file);
        if (fault && !skip_fault(&parser, contents, &file))
            parser.dump.fault = fault;
    }
    hashmap_free(&parser.by_index);
    return parser.dump;
}

bool is_jitdump_path(const char *path)
{
    const char *leaf = basename(path);
    if (strncmp(leaf, "jit-", 4) != 0)
        return false;
    size_t digits = strspn(leaf + 4, "0123456789");
    return digits && strcmp(leaf + 4 + digits, ".dump") == 0;
}

struct jitdump jitdump_read(struct image *file)
{
    int failure;
    pthread_mutex_lock(&file->lock);
    const struct stored_file *stored = image_runtime_file(file, &failure);
    pthread_mutex_unlock(&file->lock);
    if (!stored) {
        warnings_add(image_warnings(file), WARNING_MISSING_FILE, SUPPLY_REMEDY,
                     "JIT code and its names are missing: cannot read %s: %s", file->path,
                     open_failure_text(failure));
        return (struct jitdump){0};
    }
    if (!file_view_size(stored->file.view)) {
        warnings_add(image_warnings(file), WARNING_MISSING_FILE,
                     "a runtime may hold back what it logs, so run retread again when it has ended",
                     "JIT code and its names are missing: %s is empty", file->path);
        return (struct jitdump){0};
    }
    struct jitdump dump = jitdump_parse(stored_file_contents(stored));
    if (dump.skipped_size)
        warnings_add(image_warnings(file), WARNING_DAMAGED_FILE,
                     "no code is missing if they are there only because the runtime forked",
                     "%s has %zu bytes that are part of no record, which were skipped", file->path,
                     dump.skipped_size);
    if (dump.fault)
        warnings_add(image_warnings(file), WARNING_DAMAGED_FILE, NULL,
                     "%s %s (at byte %zu), so JIT code from there on is missing", file->path, dump.fault,
                     dump.fault_offset);
    return dump;
}

struct jit_line {
    uint64_t offset; /* in the function */
    const char *file;
    uint32_t line;
};

/* The details of an image of JIT code. */
struct jit_function {
    struct jit_load load;
    uint8_t address_size;
    bool swapped;
    VEC(struct jit_line) lines;
    struct image *origin; /* of saved code, whose load is empty; or NULL */
    uint64_t origin_position;
};

struct image *jitdump_image(struct image *file, const struct jitdump *dump, const struct jit_load *load)
{
    /* This is what perf inject calls the file that it makes for the function. */
    char *name = xasprintf("%.*sjitted-%" PRIu32 "-%" PRIu64 ".so", (int)(basename(file->path) - file->path),
                           file->path, dump->pid, load->index);
    struct image *image = image_new(file->store, &jit_class, NULL, name);
    free(name);
    image->start = load->address;
    image->size = load->code.size;
    image->code = load->code;
    image->details =
        arena_copy(&file->store->arena, &(struct jit_function){*load, dump->address_size, dump->swapped},
                   sizeof(struct jit_function));
    return image;
}

struct image *saved_code_image(struct image_store *store, uint64_t address, uint64_t size, struct bytes code,
                               struct image *origin, uint64_t position)
{
    struct jit_function details = {.origin = origin, .origin_position = position};
    const struct jit_function *earlier = origin && image_kind(origin) == IMAGE_JIT ? origin->details : NULL;
    if (earlier && !earlier->load.name) {
        details.origin = earlier->origin;
        details.origin_position = earlier->origin_position + position - origin->start;
    }
    struct image *image =
        image_new(store, &jit_class, NULL, details.origin ? details.origin->path : "//anon");
    image->start = address;
    image->size = size;
    image->code = (struct bytes){arena_copy(&store->arena, code.data, code.size), code.size};
    image->details = arena_copy(&store->arena, &details, sizeof(details));
    return image;
}

static void borrow_symbols(struct image *image, const struct jit_function *function)
{
    for (uint64_t offset = 0; function->origin && offset < image->size;) {
        const struct symbol *symbol = image_symbol_at(function->origin, function->origin_position + offset);
        if (symbol)
            symbol_table_add(&image->symbols, symbol->start - function->origin_position + image->start,
                             symbol->size, symbol->raw_name, symbol->binding, symbol->flags);
        offset = MAX(offset + 1, symbol ? symbol->start + symbol->size - function->origin_position : 0);
    }
}

static void load_symbols(struct image *image)
{
    const struct jit_function *function = image->details;
    if (!function->load.name) {
        borrow_symbols(image, function);
        return;
    }
    unsigned flags = SYMBOL_FUNCTION | (image->store->options.no_demangle ? 0 : SYMBOL_DEMANGLE);
    symbol_table_add(&image->symbols, image->start, image->size, function->load.name, STB_GLOBAL, flags);
}

static void load_lines(struct image *image)
{
    struct jit_function *function = image->details;
    struct reader entries =
        reader_make(function->load.lines.data, function->load.lines.size, function->swapped);
    for (const char *previous = "";;) {
        struct jit_line entry = {.offset = read_u64(&entries) - function->load.first_address};
        entry.line = read_u32(&entries);
        read_u32(&entries); /* the column */
        entry.file = read_string(&entries);
        if (entries.failed)
            return;
        previous = entry.file = strcmp(entry.file, "\xff") == 0 ? previous : entry.file;
        vec_push(&function->lines, entry);
    }
}

bool image_jit_line(struct image *image, uint64_t position, const char **file, uint32_t *line)
{
    if (image_kind(image) != IMAGE_JIT)
        return false;
    image_need(image, STAGE_DEBUG);
    const struct jit_function *function = image->details;
    if (function->origin)
        return image_jit_line(function->origin, position - image->start + function->origin_position, file,
                              line);
    const struct jit_line *best = NULL;
    vec_for_each (entry, &function->lines)
        if (entry->offset <= position - image->start && (!best || entry->offset >= best->offset))
            best = entry;
    if (best) {
        *file = best->file;
        *line = best->line;
    }
    return best != NULL;
}

struct cfi_section jitdump_eh_frame(const struct image *image, uint64_t *address)
{
    const struct jit_function *function = image->details;
    const struct jit_load *load = &function->load;
    /* The table counts as lying after the code, at the next multiple of eight bytes from its start. */
    struct cfi_section cfi = {
        .bytes = load->eh_frame,
        .address = load->first_address + (load->code.size + 7) / 8 * 8 + load->eh_frame_gap,
        .address_size = function->address_size,
        .swap = function->swapped,
        .is_eh_frame = true,
    };
    /* A sole entry of the code's size is the code's, even from a runtime that reckons that place otherwise.
     */
    struct cfi_description entry = CFI_NOTHING_READ;
    uint64_t start = load->first_address;
    size_t count = 0;
    for (struct reader section = reader_at(cfi.bytes, 0, cfi.swap); reader_left(&section);)
        if (cfi_read_description(&cfi, &section, &entry))
            start = !count++ && entry.size == load->code.size ? entry.start : load->first_address;
    *address = start - image->start;
    return cfi;
}

void jitdump_note_trace(struct image_store *store, uint32_t type)
{
    store->trace_type = type;
}

/* perf record refuses to change the clock for Intel PT and CoreSight, and SPE's times do not follow it. */
const char *jitdump_clock_remedy(const struct image_store *store)
{
    if (store->trace_type == AUXTRACE_INTEL_PT)
        return "set JITDUMP_USE_ARCH_TIMESTAMP=1, so that the runtime logs TSC times, as Intel PT does";
    bool is_fixed = store->trace_type == AUXTRACE_CORESIGHT || store->trace_type == AUXTRACE_ARM_SPE;
    return is_fixed ? NULL : "record with 'perf record -k mono'";
}

static void destroy(struct image *image)
{
    vec_free(&((struct jit_function *)image->details)->lines);
}

const struct image_class jit_class = {
    .kind = IMAGE_JIT,
    .load = {NULL, load_symbols, load_lines},
    .code = generated_code_at,
    .destroy = destroy,
};
