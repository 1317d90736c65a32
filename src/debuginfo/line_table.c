/* DWARF 5, section 6.2. */
#include "debuginfo/line_table.h"

#include "base/text.h"

struct sequence {
    uint64_t address;
    size_t first, count; /* rows */
};

struct program {
    const struct dwarf_cu *cu;
    struct line_table *table;
    struct arena *arena;
    const char *compile_directory; /* may be NULL */
    struct encoding encoding;
    uint8_t address_step, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the standard opcodes */
    VEC(const char *) directories;
    struct text path;

    struct line_row row;
    VEC(struct line_row) rows; /* in the program's order */
    VEC(struct sequence) sequences;
    size_t sequence_start;
};

static void add_directory(struct text *path, const char *directory)
{
    if (directory) {
        text_add_string(path, directory);
        text_add_char(path, '/');
    }
}

static void add_file(struct program *program, const char *name, uint64_t directory_number)
{
    const char *directory =
        directory_number < program->directories.count ? program->directories.items[directory_number] : NULL;
    program->path.size = 0;
    if (name && name[0] != '/') {
        if (!directory || directory[0] != '/')
            add_directory(&program->path, program->compile_directory);
        add_directory(&program->path, directory);
    }
    text_add_string(&program->path, name ? name : "<unknown>");
    vec_push(&program->table->paths, arena_strdup(program->arena, text_string(&program->path)));
}

/* Before version 5 both lists count from one. */
static void read_old_names(struct program *program, struct reader *header)
{
    vec_push(&program->directories, NULL);
    for (const char *name; *(name = read_string(header));)
        vec_push(&program->directories, name);
    add_file(program, NULL, 0);
    for (const char *name; *(name = read_string(header));) {
        add_file(program, name, read_uleb(header));
        read_uleb(header); /* the time */
        read_uleb(header); /* the size */
    }
}

static void read_names(struct program *program, struct reader *header, bool are_files)
{
    unsigned field_count = read_u8(header);
    const struct reader formats = *header;
    for (unsigned i = 0; i < 2 * field_count; i++)
        read_uleb(header);
    uint64_t count = read_uleb(header);
    if (count > reader_left(header))
        header->failed = true;
    for (uint64_t i = 0; i < count && !header->failed; i++) {
        struct reader format = formats;
        const char *name = NULL;
        uint64_t directory = 0;
        for (unsigned field = 0; field < field_count; field++) {
            uint64_t content = read_uleb(&format);
            struct value value = value_read(header, &program->encoding, read_uleb(&format));
            if (content == DW_LNCT_path)
                name = value_string(program->cu, value);
            else if (content == DW_LNCT_directory_index)
                directory = value.number;
        }
        if (are_files)
            add_file(program, name, directory);
        else
            vec_push(&program->directories, name);
    }
}

static bool read_header(struct program *program, struct reader *body)
{
    unsigned version = program->encoding.version = read_u16(body);
    read_bytes(body, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    struct reader header = read_part(body, read_sized(body, program->encoding.offset_size));
    program->address_step = read_u8(&header);
    read_bytes(&header, version >= 4 ? 2 : 1); /* operations in an instruction, and the default is_stmt */
    program->line_base = (int8_t)read_u8(&header);
    program->line_range = read_u8(&header);
    program->opcode_base = read_u8(&header);
    program->operand_counts = read_bytes(&header, program->opcode_base - 1U);
    if (version >= 5) {
        read_names(program, &header, false);
        read_names(program, &header, true);
    } else {
        read_old_names(program, &header);
    }
    return !header.failed && version >= 2 && version <= 5 && program->line_range;
}

/* Of several rows at one address only the last counts. */
static void add_row(struct program *program)
{
    if (program->rows.count > program->sequence_start) {
        struct line_row *last = vec_last(&program->rows);
        if (last->address > program->row.address && program->row.file != NO_OWNER)
            return;
        program->row.address = MAX(program->row.address, last->address);
        program->rows.count -= last->address == program->row.address;
    }
    vec_push(&program->rows, program->row);
}

static void start_sequence(struct program *program)
{
    program->sequence_start = program->rows.count;
    program->row = (struct line_row){.line = 1, .file = 1};
}

static void end_sequence(struct program *program)
{
    program->row.file = NO_OWNER;
    add_row(program);
    size_t first = program->sequence_start, count = program->rows.count - first;
    uint64_t address = program->rows.items[first].address;
    if (count > 1 && address >= program->cu->file->lowest_code)
        vec_push(&program->sequences, (struct sequence){address, first, count});
    start_sequence(program);
}

static void run_extended(struct program *program, struct reader *body)
{
    struct reader operands = read_part(body, read_uleb(body));
    unsigned opcode = read_u8(&operands);
    if (opcode == DW_LNE_end_sequence) {
        end_sequence(program);
    } else if (opcode == DW_LNE_set_address) {
        program->row.address = read_sized(&operands, reader_left(&operands));
    } else if (opcode == DW_LNE_define_file) {
        const char *name = read_string(&operands);
        add_file(program, name, read_uleb(&operands));
    }
}

static void run_standard(struct program *program, struct reader *body, unsigned opcode)
{
    struct line_row *row = &program->row;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(program);
        break;
    case DW_LNS_advance_pc:
        row->address += read_uleb(body) * program->address_step;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)read_sleb(body);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)read_uleb(body) & INT32_MAX;
        break;
    case DW_LNS_const_add_pc:
        row->address += (255U - program->opcode_base) / program->line_range * program->address_step;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += read_u16(body);
        break;
    default:
        for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
            read_uleb(body);
    }
}

static void run(struct program *program, struct reader *body)
{
    start_sequence(program);
    while (reader_left(body)) {
        unsigned opcode = read_u8(body);
        if (opcode >= program->opcode_base) {
            unsigned special = opcode - program->opcode_base;
            program->row.address += special / program->line_range * program->address_step;
            program->row.line += (uint32_t)program->line_base + special % program->line_range;
            add_row(program);
        } else if (opcode) {
            run_standard(program, body, opcode);
        } else {
            run_extended(program, body);
        }
    }
}

static int compare_sequences(const void *left, const void *right)
{
    const struct sequence *a = left, *b = right;
    return a->address != b->address ? compare_u64(a->address, b->address) : compare_u64(a->first, b->first);
}

/* Functions that a linker has folded together leave sequences that overlap. The first is kept. */
static void join_sequences(struct program *program)
{
    struct line_table *table = program->table;
    vec_sort(&program->sequences, compare_sequences);
    vec_reserve(&table->rows, program->rows.count);
    vec_for_each (sequence, &program->sequences) {
        if (table->rows.count && vec_last(&table->rows)->address > sequence->address)
            continue;
        memcpy(table->rows.items + table->rows.count, program->rows.items + sequence->first,
               sequence->count * sizeof(struct line_row));
        table->rows.count += sequence->count;
    }
}

void line_table_read(struct line_table *table, const struct dwarf_cu *cu, const struct die *root,
                     struct arena *arena)
{
    if (!root->values[AT_STMT_LIST].form)
        return;
    struct program program = {
        .cu = cu,
        .table = table,
        .arena = arena,
        .compile_directory = value_string(cu, root->values[AT_COMP_DIR]),
        .encoding = cu->encoding,
    };
    struct reader body = section_contribution(cu->file, SECTION_LINE, root->values[AT_STMT_LIST].number,
                                              &program.encoding.offset_size);
    bool has_header = read_header(&program, &body);
    if (has_header)
        run(&program, &body);
    cu->file->damaged |= !has_header || body.failed;
    join_sequences(&program);
    vec_free(&program.directories);
    vec_free(&program.rows);
    vec_free(&program.sequences);
    text_free(&program.path);
}

void line_table_free(struct line_table *table)
{
    vec_free(&table->rows);
    vec_free(&table->paths);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    const struct line_row *row = vec_floor(&table->rows, address);
    return row && row->file != NO_OWNER ? row : NULL;
}

const char *line_table_path(const struct line_table *table, uint64_t number)
{
    return number < table->paths.count ? table->paths.items[number] : "<unknown>";
}
