#include "script/printer.h"

#include "debuginfo/unwind.h"
#include "script/tracepoint.h"
#include "script/writers.h"

struct printer *printer_create(const struct plan *plan)
{
    struct printer *printer = xcalloc(1, sizeof(*printer));
    printer->plan = plan;
    printer->disassembler = disassembler_create(plan->settings->syntax, plan->warnings);
    printer->unwinder = unwinder_create(plan->arch);
    printer->tracepoints = tracepoint_printer_create(plan->recording, plan->warnings);
    printer->switched_off = plan->switch_on;
    return printer;
}

void printer_destroy(struct printer *printer)
{
    map_for_each (slot, &printer->threads) {
        struct thread_memory *thread = slot->value;
        vec_free(&thread->branches);
        vec_free(&thread->lost_callers);
        free(thread);
    }
    hashmap_free(&printer->threads);
    map_for_each (slot, &printer->cgroups)
        free(slot->value);
    hashmap_free(&printer->cgroups);
    hashmap_free(&printer->visited_images);
    for (size_t i = 0; i < REMEMBERED_CHAINS; i++) {
        vec_free(&printer->chains[i].frames);
        free(printer->chains[i].text);
    }
    vec_free(&printer->frames);
    vec_free(&printer->unwound);
    tracepoint_printer_destroy(printer->tracepoints);
    unwinder_destroy(printer->unwinder);
    disassembler_destroy(printer->disassembler);
    text_cache_free(&printer->cache);
    free(printer);
}

struct thread_memory *printer_thread(struct printer *printer, int32_t tid)
{
    struct thread_memory *thread = hashmap_get(&printer->threads, (uint32_t)tid);
    if (!thread)
        hashmap_put(&printer->threads, (uint32_t)tid, thread = xcalloc(1, sizeof(*thread)));
    return thread;
}

void line_visit(const struct line *line, uint8_t cpumode, uint64_t address)
{
    const struct mapping *mapping = task_mapping(line->task, cpumode, address);
    if (mapping)
        hashmap_put(&line->printer->visited_images, (uintptr_t)mapping->image, mapping->image);
}

static bool is_in_graph(const struct line *line)
{
    struct thread_memory *thread = printer_thread(line->printer, line->sample->tid);
    if (thread->in_graph) {
        thread->in_graph = line->sample->call_depth > thread->graph_depth;
    } else {
        const struct symbol *function = line_called_function(line).symbol;
        thread->in_graph =
            function && strmap_get(&line->printer->plan->filter->graph_functions, symbol_name(function));
        thread->graph_depth = line->sample->call_depth;
    }
    return thread->in_graph;
}

bool line_passes_gates(const struct line *line)
{
    struct printer *printer = line->printer;
    const struct plan *plan = printer->plan;
    if (plan->filter->graph_functions.count && !is_in_graph(line))
        return false;
    if (line->sample->event != (printer->switched_off ? plan->switch_on : plan->switch_off))
        return !printer->switched_off || !plan->switch_on;
    printer->switched_off = !printer->switched_off;
    return plan->settings->show_switches;
}
