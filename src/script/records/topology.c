/* --header -I: processors, caches and memory. */
#include "script/records/names.h"
#include "script/records/parts.h"

#include <inttypes.h>

enum {
    LIST_WIDTH = 99 /* perf cuts a node's list of memory blocks there */
};

static void add_siblings(struct text *out, struct reader *reader, const char *label)
{
    for (uint32_t count = read_u32(reader); count && reader_left(reader); count--)
        add_name_between(out, label, read_feature_string(reader), "\n");
}

/* The section has grown twice: it has sockets and threads, then IDs for each CPU, then the same for dies. */
void add_cpu_topology(struct text *out, const struct recording *recording, struct reader *reader)
{
    uint32_t cpus = recording_features(recording)->cpus_available;
    struct text threads = {0};
    add_siblings(out, reader, "# sibling sockets : ");
    add_siblings(&threads, reader, "# sibling threads : ");
    struct reader ids = read_part(reader, (uint64_t)cpus * 8);
    size_t before_dies = out->size;
    add_siblings(out, reader, "# sibling dies    : ");
    bool has_dies = out->size > before_dies;
    text_add(out, threads.data, threads.size);
    text_free(&threads);

    if (ids.failed)
        text_add_string(out, "# Core ID and Socket ID information is not available\n");
    for (uint32_t cpu = 0; reader_left(&ids); cpu++) {
        text_printf(out, "# CPU %u: Core ID %d, ", cpu, (int32_t)read_u32(&ids));
        if (has_dies)
            text_printf(out, "Die ID %d, ", (int32_t)read_u32(reader));
        text_printf(out, "Socket ID %d\n", (int32_t)read_u32(&ids));
    }
}

void add_numa_topology(struct text *out, UNUSED const struct recording *recording, struct reader *reader)
{
    for (uint32_t count = read_u32(reader); count && reader_left(reader); count--) {
        uint32_t node = read_u32(reader);
        uint64_t total = read_u64(reader), unused = read_u64(reader);
        text_printf(out, "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB\n# node%u", node,
                    total, unused, node);
        add_name_between(out, " cpu list : ", read_feature_string(reader), "\n");
    }
}

void add_caches(struct text *out, UNUSED const struct recording *recording, struct reader *reader)
{
    text_add_string(out, "# CPU cache info:\n");
    if (read_u32(reader) != 1) /* version */
        return;
    for (uint32_t count = read_u32(reader); count && reader_left(reader); count--) {
        text_printf(out, "#  L%u ", read_u32(reader));
        read_bytes(reader, 12); /* line size, sets and ways */
        text_add_name(out, read_feature_string(reader), -15);
        text_add_char(out, ' ');
        text_add_name(out, read_feature_string(reader), 8);
        add_name_between(out, " [", read_feature_string(reader), "]\n");
    }
}

static void add_memory_node(struct text *out, struct reader *reader, uint64_t block_size)
{
    text_printf(out, "#  %3" PRIu64 " [", read_u64(reader));
    read_u64(reader);
    uint64_t bits = read_u64(reader), blocks = 0;
    struct text ranges = {0};
    struct range_list list = {&ranges};
    for (uint64_t base = 0; base < bits && reader_left(reader); base += 64)
        for (uint64_t word = read_u64(reader); word; word &= word - 1, blocks++)
            if (ranges.size < LIST_WIDTH)
                range_list_add(&list, (int64_t)base + __builtin_ctzll(word));
    range_list_end(&list);
    text_add_size(out, blocks * block_size);
    text_printf(out, "]: %.*s\n", LIST_WIDTH, text_string(&ranges));
    text_free(&ranges);
}

void add_memory_topology(struct text *out, UNUSED const struct recording *recording, struct reader *reader)
{
    if (read_u64(reader) != 1) /* version */
        return;
    uint64_t block_size = read_u64(reader), count = read_u64(reader);
    text_printf(out, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n", count, block_size);
    for (; count && reader_left(reader); count--)
        add_memory_node(out, reader, block_size);
}

void add_hybrid_topology(struct text *out, UNUSED const struct recording *recording, struct reader *reader)
{
    text_add_string(out, "# hybrid cpu system:\n");
    for (uint32_t count = read_u32(reader); count && reader_left(reader); count--) {
        add_name_between(out, "# ", read_feature_string(reader), "");
        add_name_between(out, " cpu list : ", read_feature_string(reader), "\n");
    }
}
