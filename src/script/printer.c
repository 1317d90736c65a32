#include "script/printer.h"

#include "fields/tracepoint.h"
#include "script/writers.h"

struct printer *printer_create(const struct plan *plan, const struct line_writers *writers)
{
    struct printer *printer = xcalloc(1, sizeof(*printer));
    printer->plan = plan;
    printer->writers = writers;
    resolver_init(&printer->resolver, &plan->resolver);
    printer->disassembler = disassembler_create(plan->settings->syntax, plan->warnings);
    printer->tracepoints = tracepoint_printer_create(plan->recording, plan->warnings);
    printer->gates = gates_make(&plan->gates);
    return printer;
}

void printer_destroy(struct printer *printer)
{
    map_for_each (slot, &printer->shown_sources)
        free(slot->value);
    hashmap_free(&printer->shown_sources);
    hashmap_free(&printer->visited_images);
    for (size_t i = 0; i < REMEMBERED_CHAINS; i++) {
        vec_free(&printer->chains[i].frames);
        free(printer->chains[i].text);
    }
    gates_free(&printer->gates);
    tracepoint_printer_destroy(printer->tracepoints);
    resolver_free(&printer->resolver);
    disassembler_destroy(printer->disassembler);
    text_free(&printer->dso);
    text_cache_free(&printer->cache);
    free(printer);
}

void line_visit(const struct line *line, uint8_t cpumode, uint64_t address)
{
    const struct mapping *mapping = task_mapping(line->task, cpumode, address);
    if (mapping)
        hashmap_put(&line->printer->visited_images, (uintptr_t)mapping->image, mapping->image);
}
