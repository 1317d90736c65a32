#include "profile/sort_keys.h"

#include "decode/branch_stack/branch_stack.h"

#include <inttypes.h>

enum {
    NSEC_PER_USEC = 1000
};

/* perf's "pid" goes by thread too. */
static const struct sort_key all_keys[MOST_SORT_KEYS] = {
    {"pid", "    Pid:Command", KEY_OF_CONTEXT, VALUE_THREAD},
    {"comm", "Command", KEY_OF_CONTEXT, VALUE_COMM},
    {"dso", "Shared Object", KEY_OF_LOCATION, VALUE_DSO},
    {"symbol", "Symbol", KEY_OF_LOCATION, VALUE_SYMBOL},
    {"cpu", "CPU", KEY_OF_CONTEXT, VALUE_CPU},
    {"srcline", "Source:Line", KEY_OF_LOCATION, VALUE_LINE},
    {"srcfile", "Source File", KEY_OF_LOCATION, VALUE_FILE},
    {"time", "Time", KEY_OF_CONTEXT, VALUE_TIME},
    {"tid", "    Tid:Command", KEY_OF_CONTEXT, VALUE_THREAD},
    {"dso_from", "Source Shared Object", KEY_OF_BRANCH, VALUE_DSO},
    {"dso_to", "Target Shared Object", KEY_OF_BRANCH, VALUE_DSO, true},
    {"symbol_from", "Source Symbol", KEY_OF_BRANCH, VALUE_SYMBOL},
    {"symbol_to", "Target Symbol", KEY_OF_BRANCH, VALUE_SYMBOL, true},
    {"mispredict", "Branch Mispredicted", KEY_OF_BRANCH, VALUE_PREDICTION},
    {"cycles", "Basic Block Cycles", KEY_OF_BRANCH, VALUE_CYCLES},
};

static struct error *add_key(const char *name, sort_keys *keys)
{
    CLEANUP(text_free) struct text known = {0};
    for (const struct sort_key *key = all_keys; key < all_keys + ARRAY_SIZE(all_keys); key++) {
        if (*name && !strncasecmp(key->name, name, strlen(name))) {
            vec_for_each (earlier, keys)
                if (*earlier == key)
                    return NULL;
            vec_push(keys, key);
            return NULL;
        }
        text_printf(&known, "%s%s", known.size ? ", " : "", key->name);
    }
    return error_advise(error_new(ERROR_UNSUPPORTED, "--sort has no key '%s'", name), "choose among %s",
                        text_string(&known));
}

struct error *sort_keys_parse(const char *list, sort_keys *keys)
{
    struct error *error = NULL;
    char *copy = xstrdup(list);
    for (char *rest = copy, *name; !error && (name = strsep(&rest, ", "));)
        error = *name || !*list ? add_key(name, keys) : NULL;
    free(copy);
    return error || keys->count ? error : add_key("", keys);
}

struct path_detail sort_keys_detail(const sort_keys *keys, uint64_t interval)
{
    unsigned values = 0;
    vec_for_each (key, keys)
        values |= 1U << (*key)->value;
    return (struct path_detail){
        .cpus = values & 1 << VALUE_CPU,
        .lines = values & (1 << VALUE_LINE | 1 << VALUE_FILE),
        .predictions = values & 1 << VALUE_PREDICTION,
        .cycles = values & 1 << VALUE_CYCLES,
        .interval = values & 1 << VALUE_TIME ? interval : 0,
    };
}

bool sort_keys_need_branches(const sort_keys *keys)
{
    vec_for_each (key, keys)
        if ((*key)->kind == KEY_OF_BRANCH)
            return true;
    return false;
}

const struct location *sort_key_location(const struct sort_key *key, const struct paths *paths,
                                         const struct path_context *context, const struct location *location)
{
    if (key->value < VALUE_DSO)
        return NULL;
    return key->kind == KEY_OF_LOCATION
               ? location
               : &paths->locations.items[key->is_target ? context->to : context->from];
}

static void write_line(const struct location *location, struct text *out)
{
    if (location->file) {
        text_add_name(out, basename(location->file), 0);
        text_printf(out, ":%" PRIu64, location->line);
    } else if (location->symbol) {
        text_add_symbol(out, location->symbol);
        text_printf(out, "+%" PRIu64, location->address);
    } else if (location->image) {
        text_add_name(out, image_short_name(location->image), 0);
        text_printf(out, "[%" PRIx64 "]", location->address);
    } else {
        text_add_string(out, "??:0");
    }
}

static void write_symbol(const struct location *location, struct text *out)
{
    text_add_string(out, location->kernel ? "[k] " : "[.] ");
    if (location->inlined) {
        text_add_name(out, location->inlined, 0);
        text_add_string(out, " (inlined)");
    } else if (location->symbol) {
        text_add_symbol(out, location->symbol);
    } else {
        text_printf(out, "%#.16" PRIx64, location->address);
    }
}

static void write_context(enum key_value value, const struct paths *paths, const struct path_context *context,
                          struct text *out)
{
    if (value == VALUE_COMM) {
        text_add_name(out, context->comm, 0);
    } else if (value == VALUE_THREAD) {
        text_printf(out, "%7d:", context->tid);
        text_add_name(out, hashmap_get(&paths->comms, (uint32_t)context->tid), 0);
    } else if (value == VALUE_CPU) {
        text_printf(out, "%.3d", context->cpu);
    } else if (value == VALUE_TIME) {
        bool is_fine = context->time % NSEC_PER_USEC;
        text_printf(out, "%" PRIu64 ".%0*" PRIu64, context->time / NSEC_PER_SEC, is_fine ? 9 : 6,
                    context->time % NSEC_PER_SEC / (is_fine ? 1 : NSEC_PER_USEC));
    } else if (value == VALUE_PREDICTION) {
        text_add_string(out, context->prediction & BRANCH_PREDICTED ? "N"
                             : context->prediction                  ? "Y"
                                                                    : "N/A");
    } else if (context->cycles) {
        text_add_unsigned(out, context->cycles, 0);
    } else {
        text_add_char(out, '-');
    }
}

void sort_key_write(const struct sort_key *key, const struct paths *paths, const struct path_context *context,
                    const struct location *location, struct text *out)
{
    if (!(location = sort_key_location(key, paths, context, location)))
        write_context(key->value, paths, context, out);
    else if (key->value == VALUE_DSO)
        text_add_name(out, location->image ? image_short_name(location->image) : "[unknown]", 0);
    else if (key->value == VALUE_SYMBOL)
        write_symbol(location, out);
    else if (key->value == VALUE_LINE)
        write_line(location, out);
    else if (location->file)
        text_add_name(out, basename(location->file), 0);
}

void sort_key_identify(const struct sort_key *key, const struct paths *paths,
                       const struct path_context *context, const struct location *location, struct text *out)
{
    const struct location *described = sort_key_location(key, paths, context, location);
    if (key->value == VALUE_SYMBOL) {
        text_add_hex(
            out, described->symbol ? (uintptr_t)described->symbol : described->address + described->bias, 0);
        text_add_char(out, described->symbol ? '+' : '-');
        text_add_name(out, described->inlined ? described->inlined : "", 0);
    } else {
        sort_key_write(key, paths, context, location, out);
    }
    text_add_char(out, '\n');
}
