/*
 * A client of libretread for the tests. It prints items, or checks the library against itself.
 *
 * usage: client list|count|seek|slices|spans|threads RECORDING [NAME=VALUE...]
 */
#include <inttypes.h>
#include <pthread.h>
#include <retread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BATCH = 1000,
    DEEPEST = 4096,
    THREADS = 4,
};

static const char *path;
static retread_options options = {sizeof(options)};
static retread_session *session;
static retread_query query = {sizeof(query), .threads = 1};
static size_t tries = 40, most_slices = 7;

static void check(retread_error *error)
{
    if (!error)
        return;
    fflush(stdout);
    fprintf(stderr, "error %d: %s; %s\n", error->kind, error->cause, error->remedy ? error->remedy : "");
    _Exit(1);
}

static void require(int holds, const char *what, size_t index)
{
    if (holds)
        return;
    fprintf(stderr, "%s differs at %zu\n", what, index);
    _Exit(2);
}

static retread_cursor *open_cursor(retread_query asked)
{
    retread_cursor *cursor;
    check(retread_cursor_open(session, &asked, &cursor));
    return cursor;
}

static size_t read_items(retread_cursor *cursor, retread_item *items, size_t capacity)
{
    size_t count;
    check(retread_read(cursor, items, sizeof(*items), capacity, &count));
    return count;
}

static void print_place(retread_cursor *cursor, const retread_item *item, uint64_t address)
{
    retread_place place = {sizeof(place)};
    retread_resolve(cursor, item, address, RETREAD_RESOLVE_SOURCE, &place);
    printf("\t%s\t%" PRIu64 "\t%s\t%s\t%" PRIu64, place.function ? place.function : "", place.function_offset,
           place.file ? place.file : "", place.source ? place.source : "", place.line);
}

static void print_fields(retread_cursor *cursor, const retread_item *item)
{
    retread_field field = {sizeof(field)};
    for (size_t i = 0; retread_tracepoint_field(cursor, item, i, &field); i++) {
        printf("%s%s=", i ? "," : "", field.name);
        if (field.kind == RETREAD_FIELD_UNSIGNED)
            printf("%" PRIu64, field.number);
        else if (field.kind == RETREAD_FIELD_SIGNED)
            printf("%+" PRId64, (int64_t)field.number);
        else if (field.kind == RETREAD_FIELD_STRING)
            printf("'%.*s'", (int)field.byte_count, (const char *)field.bytes);
        for (size_t j = 0; field.kind == RETREAD_FIELD_BYTES && j < field.byte_count; j++)
            printf("%02x", field.bytes[j]);
    }
}

static void print_item(retread_cursor *cursor, const retread_item *item)
{
    const char *text = retread_disassemble(cursor, item);
    printf("%u\t%u\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d\t%d\t%u\t%u\t%s\t%s\t%s",
           item->kind, item->flags, item->time, item->address, item->target, item->period, item->pid,
           item->tid, item->cpu, item->depth, item->error, item->comm ? item->comm : "",
           item->name ? item->name : "", text ? text : "");
    print_place(cursor, item, item->address);
    uint64_t stack[DEEPEST];
    size_t depth = retread_stack(cursor, item, stack, DEEPEST);
    for (size_t i = 0; i < depth && i < DEEPEST; i++)
        printf("%c%" PRIu64, i ? ',' : '\t', stack[i]);
    putchar('\t');
    print_fields(cursor, item);
    putchar('\n');
}

static void list(void)
{
    retread_cursor *cursor = open_cursor(query);
    static retread_item items[BATCH];
    for (size_t count; (count = read_items(cursor, items, BATCH));)
        for (size_t i = 0; i < count; i++)
            print_item(cursor, &items[i]);
    retread_cursor_close(cursor);
    const char *cause, *remedy;
    for (size_t i = 0; (cause = retread_warning(session, i, &remedy)); i++)
        fprintf(stderr, "warning: %s; %s\n", cause, remedy ? remedy : "");
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* All that can be learnt of ITEM, in one number. */
static uint64_t digest(retread_cursor *cursor, const retread_item *item)
{
    uint64_t stack[8] = {0}, hash = retread_stack(cursor, item, stack, 8);
    const uint64_t values[] = {item->kind,
                               item->flags,
                               item->time,
                               item->address,
                               item->target,
                               item->period,
                               (uint32_t)item->pid,
                               (uint32_t)item->tid,
                               (uint32_t)item->cpu,
                               item->depth,
                               item->code_size,
                               item->error,
                               item->comm ? strlen(item->comm) : 0};
    for (size_t i = 0; i < sizeof(values) / sizeof(values[0]); i++)
        hash = mix(hash, values[i]);
    for (size_t i = 0; i < 8; i++)
        hash = mix(hash, stack[i]);
    return hash;
}

struct digests {
    uint64_t *values, sum;
    size_t count, capacity;
};

static void read_all(retread_query asked, struct digests *all)
{
    retread_cursor *cursor = open_cursor(asked);
    retread_item items[BATCH];
    for (size_t count; (count = read_items(cursor, items, BATCH));) {
        if (all->count + count > all->capacity) {
            all->capacity = all->capacity * 2 + BATCH;
            uint64_t *grown = realloc(all->values, all->capacity * sizeof(uint64_t));
            require(grown != NULL, "memory", all->count);
            all->values = grown;
        }
        for (size_t i = 0; i < count; i++)
            all->sum += all->values[all->count++] = digest(cursor, &items[i]);
    }
    retread_cursor_close(cursor);
}

static void expect_next(retread_cursor *cursor, const struct digests *all, size_t index, size_t wanted)
{
    static retread_item items[20 * BATCH];
    size_t count = read_items(cursor, items, wanted);
    require(count == (wanted < all->count - index ? wanted : all->count - index), "the number of items",
            index);
    for (size_t i = 0; i < count; i++)
        require(digest(cursor, &items[i]) == all->values[index + i], "an item", index + i);
}

/* Takes positions with one cursor, and goes to them in a shuffled order with another. */
static void check_seeks(const struct digests *all)
{
    size_t count = tries < all->count ? tries : all->count, *indexes = calloc(count + 1, sizeof(*indexes));
    retread_position *positions = calloc(count + 1, sizeof(*positions)), again;
    retread_cursor *cursor = open_cursor(query);
    for (size_t i = 0, at = 0; i < count; i++) {
        size_t low = all->count * i / count, high = all->count * (i + 1) / count;
        indexes[i] = i == 0 ? 0 : i + 1 == count ? high - 1 : low + mix(i, 1) % (high - low);
        for (size_t step; at < indexes[i]; at += step)
            expect_next(cursor, all, at, step = indexes[i] - at < BATCH ? indexes[i] - at : BATCH);
        require(retread_tell(cursor, &positions[i]), "the end", at);
    }
    retread_cursor_close(cursor);

    /* A new session has to find the first far position without checkpoints. */
    retread_close(session);
    check(retread_open(path, &options, &session));
    retread_query other = query;
    other.threads = 3 - query.threads;
    cursor = open_cursor(other);
    for (size_t n = 0; n < count; n++) {
        size_t i = n % 2 ? count - 1 - n / 2 : n / 2;
        check(retread_seek(cursor, &positions[i]));
        require(retread_tell(cursor, &again) && !memcmp(&again, &positions[i], sizeof(again)), "a position",
                indexes[i]);
        expect_next(cursor, all, indexes[i], n % 8 ? 50 : 20 * BATCH);
    }
    retread_cursor_close(cursor);
    free(positions);
    free(indexes);
}

/* The last comes first, so that none finds a checkpoint that another has left. */
static void check_slices(void)
{
    retread_slice *slices = calloc(most_slices, sizeof(*slices));
    size_t count = retread_split(session, slices, most_slices);
    struct digests parts = {0}, all = {0};
    for (size_t i = count; i-- > 0;) {
        retread_query part = query;
        part.slice = slices[i];
        size_t before = parts.count;
        read_all(part, &parts);
        printf("%zu ", parts.count - before);
    }
    read_all(query, &all);
    require(parts.count == all.count && parts.sum == all.sum, "the sum of the slices", parts.count);
    printf("%zu\n", all.count);
    free(all.values);
    free(parts.values);
    free(slices);
}

static void read_span(void *parts, const void *span, size_t size)
{
    retread_query part = query;
    part.span = span;
    part.span_size = size;
    size_t before = ((struct digests *)parts)->count;
    read_all(part, parts);
    printf("%zu ", ((struct digests *)parts)->count - before);
}

/* They are found in a session of their own, so nothing that they might point to is in the one that reads. */
static void check_spans(void)
{
    struct digests parts = {0}, all = {0};
    retread_session *finder;
    check(retread_open(path, &options, &finder));
    check(retread_split_in_time(finder, most_slices, query.threads, read_span, &parts));
    retread_close(finder);
    read_all(query, &all);
    require(parts.count == all.count, "the sum of the spans", parts.count);
    for (size_t i = 0; i < all.count; i++)
        require(parts.values[i] == all.values[i], "an item of the spans", i);
    printf("%zu\n", all.count);
    free(all.values);
    free(parts.values);
}

static void *read_on_thread(void *all)
{
    read_all(query, all);
    return NULL;
}

static void check_threads(void)
{
    pthread_t threads[THREADS];
    struct digests all[THREADS] = {0};
    for (size_t i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, read_on_thread, &all[i]) == 0, "a thread", i);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < THREADS; i++) {
        require(all[i].count == all[0].count && all[i].sum == all[0].sum, "a thread's items", i);
        free(all[i].values);
    }
    printf("%zu\n", all[0].count);
}

static void take_setting(char *word)
{
    const char *name = strsep(&word, "=");
    const struct {
        const char *name, **text;
        uint64_t *number;
    } settings[] = {
        {"symfs", &options.symfs},      {"kallsyms", &options.kallsyms}, {"vmlinux", &options.vmlinux},
        {"open", NULL, &options.flags}, {"time", &query.time},           {"cpus", &query.cpus},
        {"pids", &query.pids},          {"tids", &query.tids},           {"comms", &query.comms},
        {"kinds", NULL, &query.kinds},  {"flags", NULL, &query.flags},   {"threads", NULL, &query.threads},
        {"tries", NULL, &tries},        {"slices", NULL, &most_slices},
    };
    for (size_t i = 0; i < sizeof(settings) / sizeof(settings[0]); i++) {
        if (strcmp(name, settings[i].name) != 0)
            continue;
        if (settings[i].text)
            *settings[i].text = word;
        else
            *settings[i].number = strtoull(word, NULL, 0);
        return;
    }
    require(0, name, 0);
}

/* Empties FILE after the first item, and says how many there are in all. */
static void read_across_cut(const char *file)
{
    retread_cursor *cursor = open_cursor(query);
    static retread_item items[BATCH];
    size_t total = read_items(cursor, items, 1);
    require(truncate(file, 0) == 0, "the cut", 0);
    for (size_t count; (count = read_items(cursor, items, BATCH));)
        total += count;
    printf("%zu\n", total);
    retread_cursor_close(cursor);
}

int main(int argc, char **argv)
{
    require(argc >= 3, "the number of arguments", (size_t)argc);
    for (int i = 3; i < argc; i++)
        take_setting(argv[i]);
    check(retread_open(path = argv[2], &options, &session));
    struct digests all = {0};
    if (strcmp(argv[1], "list") == 0) {
        list();
    } else if (strcmp(argv[1], "threads") == 0) {
        check_threads();
    } else if (strncmp(argv[1], "cut=", 4) == 0) {
        read_across_cut(argv[1] + 4);
    } else if (strcmp(argv[1], "slices") == 0) {
        check_slices();
    } else if (strcmp(argv[1], "spans") == 0) {
        check_spans();
    } else {
        read_all(query, &all);
        if (strcmp(argv[1], "seek") == 0)
            check_seeks(&all);
        printf("%zu\n", all.count);
    }
    free(all.values);
    retread_close(session);
    return 0;
}
