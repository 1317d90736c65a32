/* A dlfilter that prints what it is told. Its first argument says what to do with samples in leaf(). */
#include "script/dlfilter_abi.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct {
    struct plugin_services known;
    void *reserved[119];
} perf_dlfilter_fns;

plugin_start start;
plugin_stop stop;
plugin_filter filter_event_early, filter_event;

static const struct plugin_services *const services = &perf_dlfilter_fns.known;

int start(void **data, void *host)
{
    int count;
    char **arguments = services->arguments(host, &count);
    printf("start with %d arguments, ip %s\n", count, services->resolve_ip(host) ? "known" : "unknown");
    *data = arguments[0];
    return strcmp(arguments[0], "refuse") == 0 ? -1 : 0;
}

int stop(UNUSED void *data, UNUSED void *host)
{
    puts("stop");
    return 0;
}

static void print_place(const char *title, const struct plugin_place *place)
{
    printf(" %s=%s+%u@%" PRIx64 "[%" PRIx64 "-%" PRIx64 "],%d%d%d", title, place->symbol,
           place->symbol_offset, place->address, place->symbol_start, place->symbol_end, place->binding,
           place->is_64_bit, place->is_kernel);
}

/* Asks as a plug-in of version 0 does, whose structure ends before host_data. */
static void print_old_place(void *host, uint64_t address)
{
    struct plugin_place place = {.size = offsetof(struct plugin_place, host_data), .host_data = &place};
    if (services->resolve_address(host, address, &place) != 0 || place.host_data != &place)
        abort();
    print_place("old", &place);
}

int filter_event_early(UNUSED void *data, const struct plugin_sample *sample, void *host)
{
    const struct plugin_place *ip = services->resolve_ip(host);
    printf("early %u %s %d/%d %" PRIu64 " %s filtered=%d\n", sample->size, sample->event_name, sample->pid,
           sample->tid, sample->time, ip->comm, !!ip->filtered);
    return 0;
}

int filter_event(void *data, const struct plugin_sample *sample, void *host)
{
    const struct plugin_place *ip = services->resolve_ip(host);
    uint32_t length, line;
    uint8_t code[2];
    const uint8_t *instruction = services->instruction(host, &length);
    const char *file = strrchr(services->source_line(host, &line), '/');
    int32_t count = services->object_code(host, sample->addr, code, sizeof(code));
    printf("late config=%d insn=%u:%02x %s:%u code=%d:%02x", (int)services->attr(host)->config, length,
           instruction[0], file, line, count, code[0]);
    print_place("ip", ip);
    print_place("addr", services->resolve_addr(host));
    print_old_place(host, sample->ip + 1);
    putchar('\n');
    if (strcmp(ip->symbol, "leaf") != 0)
        return 0;
    return strcmp(data, "fail") == 0 ? -5 : strcmp(data, "drop") == 0;
}
