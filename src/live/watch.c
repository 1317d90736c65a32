#include "live/watch.h"

#include "base/clock.h"
#include "image/map_growth.h"
#include "perfdata/records.h"
#include "profile/fade.h"

#include <poll.h>

enum {
    CHANGES_BEFORE_FORGETTING = 1 << 14,
    /* The screen gets its turn after so long, even while more is coming. */
    LONGEST_TURN_NS = 80 * 1000 * 1000,
    FIRST_DELAY_NS = 400 * 1000 * 1000,
    /* So many records may have filled the pipe, whose writer then has more. */
    RECORDS_OF_A_FULL_PIPE = 2048,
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
        watch->lost += record_lost(record).count;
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

/* False if it has had to stop before it was done. */
static bool read_records(struct watch *watch)
{
    struct cursor *cursor = watch->pipeline->cursor;
    for (uint64_t start = coarse_time_ns(), count = 0; coarse_time_ns() - start < LONGEST_TURN_NS; count++) {
        struct cursor_entry entry;
        if (cursor_would_block(cursor)) {
            if (count < RECORDS_OF_A_FULL_PIPE)
                return true;
            poll(NULL, 0, 1);
            count = RECORDS_OF_A_FULL_PIPE / 2;
        } else if (cursor_next(cursor, &entry)) {
            take_record(watch, entry.record);
        } else {
            watch->has_ended = true;
            watch->error = error_first(cursor_take_error(cursor), watch->error);
            return true;
        }
    }
    return false;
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

bool watch_update(struct watch *watch)
{
    if (watch->has_ended)
        return false;
    if (perf_maps_follow(setup_of(watch)->images))
        renew_counter(watch);
    watch->is_behind = !read_records(watch);
    uint64_t now = coarse_time_ns(), passed = now - watch->refreshed;
    bool is_first_due =
        !watch->refreshes && watch->fresh_samples && passed >= FIRST_DELAY_NS && !watch->options->only_paths;
    if (passed < watch->delay && !is_first_due && !watch->has_ended)
        return false;
    /* What has ended stays as it was. */
    enum fading fading = watch->has_ended ? FADE_NONE : FADE_SOME;
    profile_fade(&watch->profile, fading, &watch->lots);
    refresh(watch, fading, FADE_NONE);
    watch->rate = watch->fresh_samples * NSEC_PER_SEC / MAX(passed, 1);
    watch->fresh_samples = 0;
    watch->refreshed = now;
    watch->refreshes++;
    return true;
}

void watch_clear(struct watch *watch)
{
    profile_fade(&watch->profile, FADE_ALL, &watch->lots);
    refresh(watch, FADE_ALL, FADE_ALL);
    watch->lost = 0;
}
