/* The public functions that say what is at an item's addresses. */
#include "debuginfo/source.h"
#include "library/cursor.h"

static uint8_t cpumode_of(const retread_cursor *cursor, const retread_item *item)
{
    const struct sample *sample = item_secrets(item).sample;
    return sample ? sample->cpumode : machine_cpumode(cursor->reader.session->setup.machine, item->address);
}

/* In a kernel with a file, perf counts from the start of that. */
static uint64_t position_for_perf(struct image *image, uint64_t position)
{
    return image_kind(image) == IMAGE_KERNEL ? image_dso_offset(image, position) : position;
}

static void add_file(retread_place *found, const struct place *place)
{
    const struct mapping *mapping = place->mapping;
    struct bytes build_id = image_build_id(mapping->image);
    found->file = mapping_name(mapping);
    found->file_offset = mapping_dso_offset(mapping, place->address);
    found->short_file = image_short_name(mapping->image);
    found->long_file = image_long_name(mapping->image);
    found->build_id = build_id.size ? build_id.data : NULL;
    found->build_id_size = build_id.size;
    found->mapping_start = mapping->start;
    found->mapping_end = mapping->end;
    found->position = position_for_perf(mapping->image, mapping_position(mapping, place->address));
    /* The kernel's mappings are parts of it, or all that is free. perf takes it to reach as far as its
     * symbols. */
    size_t count = 0;
    const struct symbol *symbols =
        image_kind(mapping->image) == IMAGE_KERNEL ? image_symbols(mapping->image, &count) : NULL;
    if (count && mapping->offset == mapping->start) {
        found->mapping_start = symbols[0].start;
        found->mapping_end = symbols[count - 1].start + symbols[count - 1].size;
    }
}

static void add_function(retread_place *found, const struct function_frame *function)
{
    const struct symbol *symbol = function->place.symbol;
    found->function = function->name ? function->name : symbol_name(symbol);
    found->function_offset = function->place.offset;
    found->function_start = found->position - function->place.offset;
    found->function_end = found->function_start + symbol->size;
    found->binding = symbol->binding;
    found->function_id = (uintptr_t)symbol;
    found->inlined = function->inlined;
}

static void give_place(const retread_cursor *cursor, struct function_frame function, uint64_t flags,
                       retread_place *result)
{
    struct place *place = &function.place;
    if (!place->symbol && !cursor->filter.as_perf)
        *place = place_in_function(*place);
    retread_place found = {0};
    if (place->mapping)
        add_file(&found, place);
    if (place->symbol)
        add_function(&found, &function);
    struct source_line source = function.source;
    if (!source.path && (flags & (RETREAD_RESOLVE_SOURCE | RETREAD_RESOLVE_SOURCE_TEXT)) &&
        !place_source(place, &source))
        source.line = 0;
    struct bytes text;
    if (source.line && place->mapping) {
        found.source = source.path;
        found.line = source.line;
        if ((flags & RETREAD_RESOLVE_SOURCE_TEXT) && source_text(place->mapping->image, source, &text)) {
            found.source_text = (const char *)text.data;
            found.source_text_size = text.size;
        }
    }
    give_sized(result, &found, sizeof(found));
}

void retread_resolve(retread_cursor *cursor, const retread_item *item, uint64_t address, uint64_t flags,
                     retread_place *result)
{
    const struct task *task = item_secrets(item).task;
    struct function_frame function = {{address}};
    if (task)
        function.place = place_find_anywhere(cursor->reader.session->setup.machine, task,
                                             cpumode_of(cursor, item), address);
    give_place(cursor, function, flags, result);
}

size_t retread_frames(retread_cursor *cursor, const retread_item *item, const retread_frame **frames)
{
    struct item_secrets secrets = item_secrets(item);
    cursor->frames.count = 0;
    if (item->kind == RETREAD_SAMPLE && !cursor->hides_call_chains && cursor_is_readable(cursor)) {
        resolver_collect_frames(&cursor->resolver, secrets.sample, secrets.task);
        vec_for_each (frame, &cursor->resolver.frames)
            vec_push(&cursor->frames, (retread_frame){frame->address, frame->cpumode, frame->with_inlines});
    }
    *frames = cursor->frames.items;
    return cursor->frames.count;
}

int retread_resolve_frame(retread_cursor *cursor, const retread_item *item, const retread_frame *frame,
                          size_t index, uint64_t flags, retread_place *place)
{
    const struct task *task = item_secrets(item).task;
    const struct frame own = {frame->address, (uint8_t)frame->cpumode, frame->with_inlines};
    struct function_frame functions[FRAME_MAX_FUNCTIONS];
    if (!task || (index && !own.with_inlines) ||
        index >= frame_functions(&cursor->resolver, task, &own, functions))
        return 0;
    give_place(cursor, functions[index], flags, place);
    return 1;
}

size_t retread_stack(retread_cursor *cursor, const retread_item *item, uint64_t *addresses, size_t capacity)
{
    struct item_secrets secrets = item_secrets(item);
    struct resolver *resolver = &cursor->resolver;
    resolver->frames.count = 0;
    if (item->kind == RETREAD_SAMPLE && cursor_is_readable(cursor))
        resolver_collect_frames(resolver, secrets.sample, secrets.task);
    for (size_t i = 0; i < MIN(resolver->frames.count, capacity); i++)
        addresses[i] = resolver->frames.items[i].address;
    if (resolver->frames.count)
        return resolver->frames.count;
    if (capacity)
        addresses[0] = item->address;
    const struct caller *callers = cursor->reader.callers.items;
    for (size_t i = 1, caller = secrets.caller; i < capacity && caller; caller = callers[caller - 1].outer)
        addresses[i++] = callers[caller - 1].address;
    return 1 + (size_t)item->depth;
}

/* As much of a sample as it takes to find ITEM's instruction. */
static struct sample instruction_sample(const retread_cursor *cursor, const retread_item *item)
{
    struct item_secrets secrets = item_secrets(item);
    return (struct sample){
        .ip = item->address,
        .cpumode = cpumode_of(cursor, item),
        .instruction = {item->code, item->code_size},
        .isa = secrets.isa,
    };
}

const char *retread_disassemble(retread_cursor *cursor, const retread_item *item)
{
    const struct task *task = item_secrets(item).task;
    const struct sample sample = instruction_sample(cursor, item);
    cursor->text.size = 0;
    if (task)
        add_sample_disassembly(&cursor->text, cursor->disassembler, &sample, task);
    return cursor->text.size ? text_string(&cursor->text) : NULL;
}

size_t retread_code(retread_cursor *cursor, const retread_item *item, const uint8_t **code)
{
    const struct task *task = item_secrets(item).task;
    const struct sample sample = instruction_sample(cursor, item);
    struct bytes found = task ? sample_instruction(&sample, task, cursor->code) : (struct bytes){0};
    *code = found.data;
    return found.size;
}
