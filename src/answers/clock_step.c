#include "answers/clock_step.h"

#include "answers/phrases.h"

uint64_t clock_usual_step(struct number_tally *steps)
{
    tally_close(steps);
    return tally_percentile(steps, 50);
}

void say_time(struct text *out, uint64_t tick, uint64_t time, int width)
{
    CLEANUP(text_free) struct text text = {0};
    bool is_known = clock_can_time(tick, time);
    if (!is_known && tick)
        text_add_char(&text, '<');
    say_duration(&text, is_known ? time : time + tick);
    text_add_name(out, text_string(&text), width);
}
