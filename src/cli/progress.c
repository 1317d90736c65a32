#include "cli/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"

struct progress progress_start(const char *activity)
{
    uint64_t now = coarse_time_ns();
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
    uint64_t now = coarse_time_ns();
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
