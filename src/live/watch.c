#include "live/watch.h"

#include "base/clock.h"
#include "image/map_growth.h"
#include "perfdata/records.h"
#include "profile/fade.h"

#include <poll.h>

enum {
    CHANGES_BEFORE_FORGETTING = 1 << 14,
    TURN_NS = 100 * NSEC_PER_MS,
    FIRST_DELAY_NS = 400 * NSEC_PER_MS,
    RECORDS_BETWEEN_KEYS = 1024,
};

static const struct trace_setup *setup_of(const struct watch *watch)
{
    return &watch->pipeline->session->setup;
}

/* A counter remembers what addresses mean. */
static void renew_counter(struct watch *watch)
{
    if (watch->counter.paths)
        path_counter_destroy(watch->counter.paths);
    const struct path_counter_options *options = &watch->options->paths;
    watch->counter.paths = path_counter_create(&watch->profile, &watch->fresh, setup_of(watch)->machine,
                                               options->narrowing, options);
}

void watch_start(struct watch *watch)
{
    watch->profile.paths = &watch->shown;
    watch->counter = (struct sample_counter){&watch->profile, setup_of(watch)->machine, NULL,
                                             watch->options->paths.narrowing, watch->options->only_paths};
    count_list_events(&watch->profile, watch->pipeline);
    renew_counter(watch);
    watch->refreshed = coarse_time_ns();
}

struct error *watch_finish(struct watch *watch)
{
    path_counter_destroy(watch->counter.paths);
    paths_free(&watch->shown);
    paths_free(&watch->fresh);
    profile_free(&watch->profile);
    return watch->error;
}

static void forget_history(struct watch *watch)
{
    VEC(struct kept_place) kept = {0};
    vec_for_each (function, &watch->profile.functions)
        vec_push(&kept, (struct kept_place){&(*function)->task, &(*function)->mapping});
    machine_forget(setup_of(watch)->machine, kept.items, kept.count);
    vec_free(&kept);
    renew_counter(watch);
    watch->changes = 0;
}

static void take_record(struct watch *watch, const struct record *record)
{
    struct sample sample;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) {
        /* At its end perf writes the sum of the first kind as one of the second. */
        uint64_t *sum = &watch->losses[record->type == PERF_RECORD_LOST_SAMPLES];
        *sum += record_lost(record).count;
        watch->lost = MAX(watch->lost, *sum);
    } else if (record->type != PERF_RECORD_SAMPLE) {
        if (record_changes_tasks(record) && ++watch->changes == CHANGES_BEFORE_FORGETTING)
            forget_history(watch);
    } else if (sample_parse(record, &sample)) {
        count_sample(&watch->counter, &sample, session_record_task(watch->pipeline->session, record), true);
        watch->fresh_samples++;
    } else {
        watch->error = error_first(watch->error, record_left_out(record));
    }
}

/* Reads for one turn, or until KEYBOARD has something or a signal comes. */
static void read_records(struct watch *watch, int keyboard)
{
    struct cursor *cursor = watch->pipeline->cursor;
    for (uint64_t end = coarse_time_ns() + TURN_NS, now, count = 1; (now = coarse_time_ns()) < end; count++) {
        bool waits = watch->has_ended || cursor_would_block(cursor);
        int input = watch->has_ended ? -1 : recording_descriptor(setup_of(watch)->recording);
        struct pollfd awaited[] = {{keyboard, POLLIN}, {input, POLLIN}};
        if ((waits || count % RECORDS_BETWEEN_KEYS == 0) &&
            (poll(awaited, ARRAY_SIZE(awaited), waits ? (int)((end - now) / NSEC_PER_MS) + 1 : 0) < 0 ||
             awaited[0].revents))
            return;
        struct cursor_entry entry;
        if (waits)
            continue;
        if (cursor_next(cursor, &entry)) {
            take_record(watch, entry.record);
        } else {
            watch->has_ended = true;
            watch->error = error_first(cursor_take_error(cursor), watch->error);
            return;
        }
    }
}

static void refresh(struct watch *watch, enum fading old, enum fading new)
{
    struct paths paths = {0};
    paths_add_faded(&paths, &watch->shown, old, &watch->lots);
    paths_add_faded(&paths, &watch->fresh, new, &watch->lots);
    paths_free(&watch->shown);
    paths_free(&watch->fresh);
    watch->shown = paths;
    watch->fresh = (struct paths){0};
    renew_counter(watch);
}

bool watch_update(struct watch *watch, int keyboard)
{
    bool had_ended = watch->has_ended;
    if (!had_ended && perf_maps_follow(setup_of(watch)->images))
        renew_counter(watch);
    read_records(watch, keyboard);
    uint64_t passed = coarse_time_ns() - watch->refreshed;
    bool is_first_due =
        !watch->refreshes && watch->fresh_samples && passed >= FIRST_DELAY_NS && !watch->options->only_paths;
    if (had_ended || (passed < watch->delay && !is_first_due && !watch->has_ended))
        return false;
    watch_refresh(watch);
    return true;
}

void watch_refresh(struct watch *watch)
{
    uint64_t now = coarse_time_ns(), passed = now - watch->refreshed;
    /* What has ended stays as it was. */
    enum fading fading = watch->has_ended ? FADE_NONE : FADE_SOME;
    profile_fade(&watch->profile, fading, &watch->lots);
    refresh(watch, fading, FADE_NONE);
    watch->rate = watch->fresh_samples * NSEC_PER_SEC / MAX(passed, 1);
    watch->fresh_samples = 0;
    watch->refreshed = now;
    watch->refreshes++;
}

void watch_clear(struct watch *watch)
{
    profile_fade(&watch->profile, FADE_ALL, &watch->lots);
    refresh(watch, FADE_ALL, FADE_ALL);
    watch->lost = watch->losses[0] = watch->losses[1] = 0;
}
