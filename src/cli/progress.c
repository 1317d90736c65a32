#include "cli/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}

struct progress progress_start(const char *activity)
{
    uint64_t now = now_ns();
    return (struct progress){
        .activity = activity,
        .enabled = isatty(STDERR_FILENO) && !isatty(STDOUT_FILENO),
        .start_ns = now,
        .next_ns = now + NSEC_PER_SEC / 2,
    };
}

void progress_update(void *context, double fraction)
{
    struct progress *progress = context;
    if (!progress->enabled || fraction <= 0)
        return;
    uint64_t now = now_ns();
    if (now < progress->next_ns)
        return;
    progress->next_ns = now + NSEC_PER_SEC / 5;
    progress->shown = true;
    fraction = MIN(fraction, 1);
    double seconds_left = (double)(now - progress->start_ns) / 1e9 * (1 - fraction) / fraction;
    fprintf(stderr, "\rretread: %s: %.0f%%, %.0f s left" ERASE_TO_END, progress->activity, fraction * 100,
            seconds_left);
}

void progress_finish(struct progress *progress)
{
    if (progress->shown)
        fputs("\r" ERASE_TO_END, stderr);
    progress->shown = false;
}
